"""Makes the stubs that a command sees in the place of secret files, and keeps git from storing them.

Git runs a clean filter on each file that it reads from the work tree. Inside the sandbox, that filter turns
a tracked file's stub back into what the index holds, so git sees no change. It fails on any other stub,
which git also ignores.

Git commands that only read also get a stub for each stored version of a secret. A `git` wrapper comes first
on the sandbox's PATH, and runs them in a throwaway git folder, which links to the real one and adds replace
refs. Every other command goes straight to git: a checkout or merge that followed those refs would write the
stub over the secret.
"""

import hashlib
import os
import re
import shlex
import stat
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from deskhand.gate.policy import sensitive
from deskhand.gate.secrets.cache import stamp
from deskhand.redaction import credentials
from deskhand.shell import repositories
from deskhand.shell.confinement import GIT_FILES, STUB_NOTICE, Stub

INCLUDE = f"\n[include]\n\tpath = {GIT_FILES}/config\n".encode()
_UNREADABLE = "-diff export-ignore"  # git calls it binary, and leaves it out of archives
_FILTERED = "filter=deskhand"
_SUBMODULE = 0o160000
# Past this a stub is shorter than its file. `git status` then lists it, but nothing is staged.
_MOST_PADDING = 1_000_000
_MOST_REFRESHED = 500  # they must fit in one argument
_ENTRY = re.compile(rb"(\d+) (\w+) 0\t([^\0]+)\0[^\0]*?  size: (\d+)")

_SHA1_DIGITS = 40
_READERS = (
    "show|log|whatchanged|diff|diff-tree|diff-index|diff-files|range-diff|format-patch|archive|cat-file"
    "|grep|blame|annotate|stash:show|stash:list|reflog:show"
)
_GIT_WRAPPER = r"""
files=${0%/bin/git} options=()
while [[ $1 == -* ]]; do
    case $1 in -C|-c|--git-dir|--work-tree|--namespace|--config-env) options+=("$1"); shift;; esac
    options+=("${@:1:1}"); shift
done
ask() { "$git" "${options[@]}" "$@" 2> /dev/null; }
reads() { [[ $1 =~ ^($readers)$ || $1:$2 =~ ^($readers)$ ]]; }
# Git ignores an alias that has the name of a command.
is_alias_that_reads() {
    read -r verb next _ <<< "$(ask config --get "alias.$1")"
    reads "$verb" "$next" && [[ $'\n'$(ask --list-cmds=main,others)$'\n' != *$'\n'"$1"$'\n'* ]]
}
case $1 in status|add|commit|rev-parse|ls-files|config|branch) exec "$git" "${options[@]}" "$@";; esac
{ reads "$@" || is_alias_that_reads "$1"; } &&
    own=$(ask rev-parse --absolute-git-dir) &&
    common=$(ask rev-parse --path-format=absolute --git-common-dir) && [[ $common == /* ]] ||
    exec "$git" "${options[@]}" "$@"
top=$(ask rev-parse --show-toplevel)

view=$(mktemp -d) || exit 128
trap 'rm -rf "$view"' EXIT
links=() entries=("$own"/*)
[[ $own == "$common" ]] || entries+=("$common"/*)
for entry in "${entries[@]}"; do
    case ${entry##*/} in
        HEAD|index|commondir|gitdir|packed-refs|refs|logs) ;;
        *) [[ $entry == "$own/${entry##*/}" || ! -e $own/${entry##*/} ]] && links+=("$entry");;
    esac
done
ln -s "${links[@]}" "$common/refs" "$view" && cp "$own/HEAD" "$view" || exit 128
if [[ $own == "$common" ]]; then
    ln -s "$own/logs" "$view"
else
    mkdir "$view/logs" && ln -s "$own/logs/HEAD" "$common/logs/refs" "$view/logs"
fi
[[ ! -f $own/index ]] || cp -p "$own/index" "$view" || exit 128
# Without its first line, the file need not be sorted.
cat "$files/$(ask rev-parse --show-object-format)" > "$view/packed-refs" || exit 128
[[ ! -f $common/packed-refs ]] || sed '/^#/d' "$common/packed-refs" >> "$view/packed-refs" || exit 128

options+=(--git-dir="$view" ${top:+--work-tree="$top"} -c core.useReplaceRefs=true -c core.fsmonitor=false)
unset GIT_NO_REPLACE_OBJECTS GIT_REPLACE_REF_BASE GIT_COMMON_DIR
export GIT_ALTERNATE_OBJECT_DIRECTORIES=$files/objects:$GIT_ALTERNATE_OBJECT_DIRECTORIES
[[ $GIT_INDEX_FILE ]] || closed_in "$top" | ask -C "$top" update-index --assume-unchanged -z --stdin
"$git" "${options[@]}" "$@"
"""


@dataclass(frozen=True)
class TrackedFile:
    """Holds a file's entry in git's index."""

    blob: str
    size: int  # git takes a file of any other size for changed, without reading it
    mode: int


def stub_for(path: Path, tracked: TrackedFile | None) -> Stub:
    """Return a file's stub. That of a settings file keeps all but its credentials."""
    if tracked is None:
        return Stub(_content(path, None))
    if tracked.mode == _SUBMODULE:
        return Stub(mode=stat.S_IFDIR)
    if stat.S_ISLNK(tracked.mode) and path.is_symlink():
        return Stub(os.fsencode(os.readlink(path)), tracked.mode)
    return Stub(_content(path, tracked), stat.S_IFREG | (stat.S_IMODE(tracked.mode) or 0o644))


def _content(path: Path, tracked: TrackedFile | None) -> bytes:
    notice, kept = f"{STUB_NOTICE}\n", ""
    # The filter tells one tracked file's stub from another's by this.
    tag = f"#{tracked.blob[:8]}\n" if tracked else ""
    if sensitive.is_settings(path) and sensitive.is_secret(path):
        kept = credentials.strip_settings(os.fsdecode(sensitive.start_of(path)))
    if kept.lstrip().startswith("<"):
        tag = f"<!--{tag}-->" if tag else ""
        notice = f"<!-- {STUB_NOTICE} -->\n"
    if tracked is None:
        return os.fsencode(kept + notice)
    size = min(tracked.size or (path.stat().st_size if path.is_file() else 0), _MOST_PADDING)
    choices = (os.fsencode(text) for text in (kept + tag + notice, kept + tag, kept))
    fitting = next((it for it in choices if kept and len(it) <= size), os.fsencode(tag + notice))
    return fitting[:size].ljust(size, b"\n")


def by_repository(files: Iterable[Path]) -> dict[Path, list[Path]]:
    """Group files by the top of their work tree. A file in no repository is left out."""
    grouped: dict[Path, list[Path]] = {}
    for file in sorted(files):
        if tree := repositories.enclosing(file.parent):
            grouped.setdefault(tree, []).append(file)
    return grouped


def tracked_among(git: str, files: Iterable[Path]) -> dict[Path, TrackedFile]:
    """Return the index entry of each file, or of each file in a folder, that git tracks."""
    found: dict[Path, TrackedFile] = {}
    for tree, inside in by_repository(files).items():
        index = tree / ".git/index"
        version = stamp(index.stat()) if os.path.isfile(index) else 0
        read = _entries if version else _entries.__wrapped__  # With no stamp, the cache cannot be trusted.
        found |= read(git, tree, tuple(inside), version)
    return found


@lru_cache(maxsize=64)
def _entries(git: str, tree: Path, files: tuple[Path, ...], _version: int) -> dict[Path, TrackedFile]:
    wanted = set(files)
    names = (str(file.relative_to(tree)) for file in files if wanted.isdisjoint(file.parents))
    listed = repositories.run_git(git, tree, "ls-files", "-z", "--stage", "--debug", "--", *names)
    return {
        tree / os.fsdecode(name): TrackedFile(blob.decode(), int(size), int(mode, 8))
        for mode, blob, name, size in _ENTRY.findall(listed)
    }


def git_files(
    git: str,
    stubs: dict[Path, bytes],
    tracked: dict[Path, TrackedFile],
    in_history: set[str],
    namesakes: set[Path],
) -> dict[str, bytes]:
    """Return the config, ignore and attributes files for the sandbox's git.

    `in_history` are secrets' paths from the top of their repository. `namesakes` are files that commands may
    see. Patterns go by the name alone where they can, as a command may copy or move a folder.
    """
    names = {file.name for file in stubs}
    untracked = stubs.keys() - tracked.keys()
    ignored_names = {file.name for file in untracked if sensitive.SECRET_NAME.fullmatch(file.name)}
    ignored_names -= {file.name for file in tracked}
    ignore = [_glob(name) for name in sorted(ignored_names)]
    ignore += [f"!{it}" for it in _patterns(file for file in namesakes if file.name in ignored_names)]
    ignore += [_users_file(git, "excludesFile", "ignore"), *_patterns(untracked)]
    attributes = [f"{repositories.quoted(_glob(name))} {_FILTERED}" for name in sorted(names)]
    attributes += [_users_file(git, "attributesFile", "attributes"), _attributes(stubs)]
    attributes += [f"{repositories.quoted('/' + _glob(name))} {_UNREADABLE}" for name in sorted(in_history)]
    config = (
        f"[core]\nexcludesFile = {GIT_FILES}/ignore\nattributesFile = {GIT_FILES}/attributes\n"
        f'[filter "deskhand"]\nclean = /bin/sh {GIT_FILES}/clean %f\nsmudge = cat\nrequired = true\n'
    )
    clean = _clean_filter(shlex.quote(git), stubs, tracked)
    files = {"config": [config], "ignore": ignore, "attributes": attributes, "clean": clean}
    return {name: os.fsencode("\n".join(lines) + "\n") for name, lines in files.items()}


def attribute_overrides(git: str, tracked: Iterable[Path]) -> dict[Path, bytes]:
    """Return an `info/attributes` for each repository whose own attributes would take the filter off.

    git-crypt and Git LFS set a filter of their own, and only that file ranks above a `.gitattributes`.
    """
    found = {}
    for tree, files in by_repository(tracked).items():
        if not (storage := repositories.storage(tree)):
            continue
        own = storage / "info/attributes"
        folders = {folder for file in files for folder in file.parents if folder.is_relative_to(tree)}
        sources = (own, *(folder / ".gitattributes" for folder in folders))
        if not any(b"filter" in sensitive.start_of(source) for source in sources):
            continue
        request = b"".join(bytes(file.relative_to(tree)) + b"\0" for file in files)
        reply = repositories.run_git(git, tree, "check-attr", "-z", "--stdin", "filter", request=request)
        if set(reply.split(b"\0")[2::3]) - {b"unspecified"} and not os.path.islink(own.parent):
            own.parent.mkdir(exist_ok=True)
            if not os.path.lexists(own):  # a mount needs a file to lie on
                own.touch()
            if not own.is_symlink():
                found[own] = b"\n".join([sensitive.start_of(own), os.fsencode(_attributes(files)), b""])
    return found


def refresh_commands(git: str, tracked: Iterable[Path]) -> list[str]:
    """Return a command for each repository that makes its index note the stubs as unchanged.

    `git reset --hard` goes by a file's inode alone, and would fail on trying to replace a stub.
    """
    refresh = ("--literal-pathspecs", "add", "--refresh", "--")
    return [
        shlex.join([git, "-C", str(tree), *refresh, *map(str, files[:_MOST_REFRESHED])])
        for tree, files in by_repository(tracked).items()
    ]


def _clean_filter(git: str, stubs: dict[Path, bytes], tracked: dict[Path, TrackedFile]) -> list[str]:
    """Return the lines of the filter script, which knows a stub by its checksum."""
    blobs = {text: tracked[file].blob if file in tracked else "" for file, text in stubs.items()}
    cases = [f"{hashlib.sha256(text).hexdigest()}*) blob={blob};;" for text, blob in blobs.items()]
    return [
        'copy=$(mktemp) && cat > "$copy" && sum=$(sha256sum < "$copy") || exit 1',
        'exec < "$copy"; rm "$copy"',
        *("case $sum in", *cases, "*) exec cat;;", "esac"),
        f'{git} cat-file blob ":0:$1" 2> /dev/null && exit',
        f'[ -z "$blob" ] || exec {git} cat-file blob "$blob"',
        'echo "$1 is a secret file. To add it, name it in the command, which asks" >&2; exit 1',
    ]


def _attributes(files: Iterable[Path]) -> str:
    return "\n".join(
        f"{repositories.quoted(pattern)} {_FILTERED} {_UNREADABLE}" for pattern in _patterns(files)
    )


def _patterns(files: Iterable[Path]) -> list[str]:
    """Return patterns for just these files. With no repository yet, one may start in any folder above."""
    patterns = []
    for file in sorted(files):
        tree = repositories.enclosing(file.parent)
        patterns += ["/" + _glob(str(file.relative_to(top))) for top in ([tree] if tree else file.parents)]
    return patterns


def _glob(name: str) -> str:
    return re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[ !#]", r"\\\g<0>", name))


def _users_file(git: str, setting: str, usual_name: str) -> str:
    """Read the user's global ignore or attributes file, whose place ours takes."""
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
    configs = (Path(os.environ.get("GIT_CONFIG_GLOBAL") or Path.home() / ".gitconfig"), folder / "config")
    text = b"".join(map(sensitive.start_of, configs)).lower()
    moved = b""
    if setting.lower().encode() in text or b"[include" in text:
        words = ("config", "--global", "--includes", "--path", f"core.{setting}")
        moved = repositories.run_git(git, Path("/"), *words).strip()
    return os.fsdecode(sensitive.start_of(Path(os.fsdecode(moved)) if moved else folder / usual_name))


def git_wrapper_files(git: str, bash: str, blobs: Iterable[str], closed: Iterable[Path]) -> dict[str, bytes]:
    """Return the `git` wrapper and what it needs, by their paths among the sandbox's git files.

    `blobs` are the ids of the versions to replace. `closed` are tracked files that git cannot open, and is
    to take for unchanged.
    """
    made = {}
    refs: dict[str, list[str]] = {"sha1": [], "sha256": []}
    for blob in sorted(blobs):
        # Versions differ, so that a diff still lists the file, but 256 objects do for any number of them.
        text = f"{STUB_NOTICE}\n#{blob[:2]}\n".encode()
        stored = b"blob %d\0%b" % (len(text), text)
        algorithm = "sha1" if len(blob) == _SHA1_DIGITS else "sha256"
        name = hashlib.new(algorithm, stored).hexdigest()
        made[f"objects/{name[:2]}/{name[2:]}"] = stored
        refs[algorithm].append(f"{name} refs/replace/{blob}\n")
    cases = "".join(
        f"{shlex.quote(str(tree))}) printf '%s\\0' {shlex.join(map(str, inside))};;\n"
        for tree, inside in by_repository(closed).items()
    )
    head = f"#!{bash} -p\ngit={shlex.quote(git)} readers='{_READERS}'\n"
    head += f"closed_in() {{ case $1 in\n{cases}esac; }}"
    return {name: zlib.compress(stored) for name, stored in made.items()} | {
        "bin/git": os.fsencode(head + _GIT_WRAPPER),
        **{algorithm: "".join(lines).encode() for algorithm, lines in refs.items()},
    }
