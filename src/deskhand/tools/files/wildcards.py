"""Finds the files that a path argument with wildcards stands for, for the tools that change many at once."""

import os
from pathlib import Path

from deskhand.errors import Code, DeskhandError
from deskhand.files.globs import find_paths
from deskhand.gate.run import Call
from deskhand.gate.tool import WILDCARD
from deskhand.i18n import msg

MAX_FILES = 10_000


def fitting_files(call: Call, argument: str) -> list[Path] | None:
    """Return the files that an argument fits, or None if it is a plain path. Links are not followed.

    As in a shell, a wildcard fits no name that starts with a dot. A file with the very name comes first.
    """
    given = os.fspath(call.args[argument])
    if not WILDCARD.search(given) or os.path.lexists(call.workspace.locate(given, follow_link=False)):
        return None
    parts = Path(given).parts
    first = next((at for at, part in enumerate(parts) if WILDCARD.search(part)), 0)
    folder, pattern = call.workspace.resolve(Path(*parts[:first])), parts[first:]
    dotted = {at - len(pattern) for at, part in enumerate(pattern) if part.startswith(".")}

    def is_hidden(path: Path) -> bool:
        names = path.relative_to(folder).parts
        return any(name.startswith(".") and at not in dotted for at, name in enumerate(names, -len(names)))

    found = [it for it in find_paths(folder, "/".join(pattern)) if it.is_file() and not is_hidden(it)]
    if not found:
        hint = msg("a glob fits only files, and **/ also looks in the folders below")
        raise DeskhandError(Code.NOT_FOUND, msg("no file fits {given}", given=given), hint)
    if len(found) > MAX_FILES:
        raise DeskhandError(
            Code.LIMIT,
            msg("{given} fits over {limit:,} files", given=given, limit=MAX_FILES),
            msg("narrow the glob"),
        )
    return list(dict.fromkeys(call.workspace.resolve(path, follow_link=False) for path in found))
