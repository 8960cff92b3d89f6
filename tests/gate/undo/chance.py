"""Random trees and random changes to them."""

import os
import shlex

from tests.gate.undo.desk import delete, move, write
from tests.gate.undo.trees import LARGE, fill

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
)


def random_tree(chance, root):
    files = {}
    for number in range(chance.randint(5, 12)):
        folder = "".join(f"{chance.choice(('d', 'e', 'f g'))}/" for _ in range(chance.randint(0, 2)))
        content = chance.choice([None, "", "same", f"text {number}\n", f"text {number}\n", LARGE])
        files[folder + chance.choice(NAMES)] = content
    return fill(root, files)


def random_step(chance, root):
    """A step that may well fail; whatever it does must be undone."""
    folders, existing = ["."], []
    for folder, subfolders, files in os.walk(root):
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
        commands.append(chance.choice(_COMMANDS).format(large=LARGE, **quoted, **values))
    return "execute_command", {"command": "\n".join(commands)}
