"""Random trees and random changes to them."""

import os
import shlex
import sys

from tests.gate.undo.desk import delete, move, write
from tests.gate.undo.trees import LARGE, fill, git, whole_picture

NAMES = ("a", "b", "c.txt", "sp ace", "-dash", "é", "it's\t", ".hidden", "node_modules")

_COMMANDS = (
    "rm -rf {old}",
    "mv -T {old} {new}",
    "mv -T {old} {other}",
    "cp -aT {old} {new}",
    "mkdir -p {new}",
    "echo {word} > {new}",
    "[ -f {old} -a ! -L {old} ] && echo {word} >> {old}",
    "[ -f {old} -a ! -L {old} ] && echo {word} > {old}",
    "[ ! -L {old} ] && chmod {mode} {old}",
    "[ -d {old} -o ! -s {old} -o -L {old} ] && touch -h -d @{time} {old}",
    "ln -sT {word} {new}",
    "ln -srT {old} {new}",
    "truncate -s {large} {new}",
    "rm -rf {old} && mkdir {old}",
    "rm -rf {old} && echo {word} > {old}",
    "mv -T {old} ./swap && mv -T {other} {old} && mv -T ./swap {other}",
    # In place, whatever its size: with a new time, with the old one, and through a second name.
    "[ -f {old} -a ! -L {old} ] && printf {word} 1<> {old}",
    '[ -f {old} -a ! -L {old} ] && t=$(stat -c %y {old}) && printf {word} 1<> {old} && touch -d "$t" {old}',
    "[ -f {old} -a ! -L {old} ] && ln {old} {new} && echo {word} >> {new}",
    "[ -f {old} -a ! -L {old} ] && : <> {old}",
    "[ ! -L {old} ] && setfattr -n user.note -v {word} {old}",
    "[ ! -L {old} ] && setfattr -x user.tag {old}",
    "[ ! -L {old} ] && setfacl -m u:$(id -u):r {old}",
)
_GIT = "git --git-dir=.git -c user.name=Test -c user.email=test@example.com"
_GIT_COMMANDS = (
    "echo {word} >> tracked && git commit -qam {word}",
    "echo {word} >> tracked && git add tracked",
    "echo {word} >> tracked && git stash -q",
    "git stash pop -q",
    "git stash drop -q",
    "git branch -qD topic",
    "git checkout -qb {word}",
    "git reset -q --hard HEAD~",
    "git status",
    "git gc -q --prune=now",
)


def random_tree(chance, root):
    files = {}
    for number in range(chance.randint(5, 12)):
        folder = "".join(f"{chance.choice(('d', 'e', 'f g'))}/" for _ in range(chance.randint(0, 2)))
        content = chance.choice([None, "", "same", f"text {number}\n", f"text {number}\n", LARGE])
        files[folder + chance.choice(NAMES)] = content
    fill(root, files)
    for name in files:
        if sys.platform == "linux" and chance.random() < 0.3:
            os.setxattr(root / name, "user.tag", b"kept")
    if chance.random() < 0.5:
        git(root, "init", "-q", "--template=")
        for words in (("add", "tracked"), ("commit", "-qam", "one"), ("branch", "topic"), ("stash", "-q")):
            (root / "tracked").write_text(words[0])
            git(root, *words)
    return whole_picture(root)


def random_step(chance, root):
    """A step that may well fail; whatever it does must be undone."""
    folders, existing = ["."], []
    for folder, subfolders, files in os.walk(root):
        if ".git" in subfolders and chance.random() < 0.8:
            subfolders.remove(".git")
        here = os.path.join(".", os.path.relpath(folder, root))
        folders.append(here)
        existing += [os.path.join(here, name) for name in (*subfolders, *files)]
    folders, existing = sorted(folders), sorted(existing) or ["./a"]

    def fresh():
        return os.path.join(chance.choice(folders), f"{chance.choice(NAMES)}{chance.randint(0, 999)}")

    old, word = chance.choice(existing), f"w{chance.randint(0, 99)}"
    if chance.random() < 0.5:
        target = chance.choice([fresh(), f"{fresh()}/below"])
        inside = os.path.realpath(root / old).startswith(str(root))
        steps = [
            write(old if inside else target, word),
            write(target, word),
            ("edit_file", {"path": old, "old": "text", "new": word}),
            ("copy_path", {"source": old if inside else "a", "destination": target}),
            move(old, target),
            delete(old),
        ]
        return chance.choice(steps)
    commands = []
    for _ in range(chance.randint(1, 4)):
        paths = {"old": chance.choice(existing), "other": chance.choice(existing), "new": fresh()}
        values = {"word": word, "mode": chance.choice((700, 750, 755)), "time": chance.randint(1, 2**30)}
        quoted = {name: shlex.quote(path) for name, path in paths.items()}
        command = chance.choice(_COMMANDS)
        if (root / ".git").is_dir() and chance.random() < 0.4:
            command = chance.choice(_GIT_COMMANDS).replace("git ", f"{_GIT} ")
        commands.append(command.format(large=LARGE, **quoted, **values))
    # Outside the sandbox, a scan finds the changes.
    return "execute_command", {"command": "\n".join(commands), "sandbox": chance.random() < 0.8}
