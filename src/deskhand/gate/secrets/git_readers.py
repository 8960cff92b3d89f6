"""Makes git commands that only read see a stand-in for each stored version of a secret.

A `git` script comes first on the sandbox's PATH. It runs a reading command in a throwaway git folder, which
links to the real one and adds replace refs. Every other command goes straight to git: a checkout or merge
that followed those refs would write the stand-in over the secret.
"""

import hashlib
import os
import shlex
import zlib
from collections.abc import Iterable
from pathlib import Path

from deskhand.gate.secrets.stand_ins import by_repository
from deskhand.shell import blocked

_SHA1_DIGITS = 40
_READERS = (
    "show|log|whatchanged|diff|diff-tree|diff-index|diff-files|range-diff|format-patch|archive|cat-file"
    "|grep|blame|annotate|stash:show|stash:list|reflog:show"
)
_SCRIPT = r"""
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


def files(git: str, bash: str, blobs: Iterable[str], closed: Iterable[Path]) -> dict[str, bytes]:
    """Return the script and what it needs, by their paths among the sandbox's git files.

    `blobs` are the ids of the versions to replace. `closed` are tracked files that git cannot open, and is
    to take for unchanged.
    """
    made = {}
    refs: dict[str, list[str]] = {"sha1": [], "sha256": []}
    for blob in sorted(blobs):
        # Versions differ, so that a diff still lists the file, but 256 objects do for any number of them.
        text = f"{blocked.STAND_IN}\n#{blob[:2]}\n".encode()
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
        "bin/git": os.fsencode(head + _SCRIPT),
        **{algorithm: "".join(lines).encode() for algorithm, lines in refs.items()},
    }
