"""Works out safe paths for files that are named after a table's cells, as in `letters/{{ name }}.docx`."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.files import windows_names
from deskhand.gate.run import Call
from deskhand.i18n import msg

MAX_NAME_BYTES = 200  # of the values in one name, which leaves room for the rest of it


class PlannedFile(NamedTuple):
    """Holds one file to make."""

    number: int  # of its row
    path: Path
    values: dict[str, str]  # by placeholder


def _column_key(name: str) -> str:
    """Reduce a name to what counts in it: letter case, spaces, underscores and curled quotes do not."""
    plain = unicodedata.normalize("NFKC", name).casefold().replace("’", "'")
    return re.sub(r"[\s_\u200b]", "", plain)


def column_of(name: str, columns: Sequence[str], where: str) -> int:
    """Return the index of the column that a placeholder names."""
    found = [at for at, column in enumerate(columns) if column == name]
    found = found or [at for at, column in enumerate(columns) if _column_key(column) == _column_key(name)]
    if len(found) == 1:
        return found[0]
    name, listed = name[:80], text.name_some(columns, 100)
    if found:
        message = msg(
            "{{{{ {name} }}}} in {where} fits {count} columns of the table, which has: {listed}",
            name=name,
            where=where,
            count=len(found),
            listed=listed,
        )
    else:
        message = msg(
            "{{{{ {name} }}}} in {where} is no column of the table, which has: {listed}",
            name=name,
            where=where,
            listed=listed,
        )
    raise DeskhandError(
        Code.INVALID_ARGS,
        message,
        msg("a placeholder holds one column's name and nothing else; change it, or the table's header"),
        {"columns": list(columns)},
    )


def _file_name(pieces: Sequence[str], values: Mapping[str, str], number: int) -> str:
    """Fill one name of the output path, whose odd pieces are placeholders. Any system accepts the result."""
    if len(pieces) == 1:
        return pieces[0]
    filled = list(pieces)
    for at in range(1, len(pieces), 2):
        value = windows_names.without_forbidden(" ".join(values[pieces[at]].split()))
        filled[at] = value.encode(errors="replace")[: MAX_NAME_BYTES // (len(pieces) // 2)].decode(
            errors="ignore"
        )
    name = "".join(filled).strip()
    if name in ("", os.path.splitext(f"_{pieces[-1]}")[1]):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg(
                "row {number} has nothing under {column}, which leaves its file or folder with no name",
                number=number,
                column=pieces[1],
            ),
            msg("fill in that cell, or add a word or another column to `output`"),
        )
    # A leading dot would hide the file or lead out of the folder, and ~ names a home or a lock file.
    return windows_names.acceptable(name if pieces[0] else re.sub(r"^[.~]", "_", name))


def planned_files(call: Call, output: str, rows: Mapping[int, dict[str, str]]) -> Iterator[PlannedFile]:
    """Work out each row's path, which stays below the part of `output` that has no placeholder."""
    from deskhand.documents.writer.template import PLACEHOLDER

    # Only a slash outside the placeholders parts two names, as a column's name may hold one.
    pieces = PLACEHOLDER.split(output)
    names: list[list[str]] = [[]]
    for at, piece in enumerate(pieces):
        first, *others = [piece] if at % 2 else piece.replace(os.sep, "/").split("/")
        names[-1].append(first)
        names += ([other] for other in others)
    fixed = next((at for at, name in enumerate(names) if len(name) > 1), len(names) - 1)
    folder = call.workspace.resolve("".join(f"{name[0]}/" for name in names[:fixed]) or ".")
    for number, values in rows.items():
        filled = [_file_name(name, values, number) for name in names[fixed:]]
        path = call.workspace.resolve(folder.joinpath(*filled), follow_link=False)
        if not path.is_relative_to(folder):
            message = msg(
                "the path of row {number} leads out of {folder}",
                number=number,
                folder=call.workspace.show(folder),
            )
            raise DeskhandError(Code.INVALID_ARGS, message, msg("write to a folder that holds no links"))
        yield PlannedFile(number, path, values)


def require_free(call: Call, files: Sequence[PlannedFile]) -> None:
    """Refuse if a file exists, or if two rows have one name on a disk that ignores letter case."""
    seen: dict[str, int] = {}
    for number, path, _ in files:
        if (first := seen.setdefault(unicodedata.normalize("NFC", str(path)).casefold(), number)) != number:
            raise DeskhandError(
                Code.CONFLICT,
                msg(
                    "rows {first} and {number} would both be {path}",
                    first=first,
                    number=number,
                    path=call.workspace.show(path),
                ),
                msg(
                    "nothing was written; put a column that tells them apart into `output`, such as a number"
                ),
            )
    if taken := [call.workspace.show(file.path) for file in files if os.path.lexists(file.path)]:
        message = msg("nothing was written, as these exist already: {paths}", paths=text.name_some(taken))
        raise DeskhandError(Code.CONFLICT, message, msg("choose another folder in `output`, or delete them"))


@contextmanager
def all_or_none(files: Sequence[PlannedFile]) -> Iterator[list[Path]]:
    """Give a list for the paths that get written. On a failure, remove those and the folders that are new."""
    parents = {folder for parent in {it.path.parent for it in files} for folder in (parent, *parent.parents)}
    new_folders = sorted((folder for folder in parents if not os.path.lexists(folder)), reverse=True)
    written: list[Path] = []
    try:
        yield written
    except BaseException:
        for remove in (*(path.unlink for path in written), *(folder.rmdir for folder in new_folders)):
            with suppress(OSError):
                remove()
        raise
