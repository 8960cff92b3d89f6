"""Finds the files that a table's path or glob names, for the tools that compute on tables."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from pydantic import Field

from deskhand.errors import Code, DeskhandError
from deskhand.files.globs import find_paths
from deskhand.gate.intent import Access, PathUse
from deskhand.gate.policy.sensitive import is_secret_link
from deskhand.gate.run import Call
from deskhand.i18n import msg

if TYPE_CHECKING:
    from deskhand.tables.columns import TableFile

DecimalMark = Annotated[Literal[".", ","] | None, Field(description="if 1.234 is ambiguous")]
DayFirst = Annotated[bool | None, Field(description="if 01/02/2024 is ambiguous")]

MAX_FILES = 1000
MOST_ROWS = 1000  # in a result; `output` takes them all
MOST_CHARACTERS = 100_000
MOST_NOTES = 20

_WILDCARD = re.compile(r"[*?[{]")
_SHEET = re.compile(r"(.+?\.[A-Za-z0-9*]{1,4})[#!](.+)")
_NOT_TABLES = ("~$", ".")  # lock files of Excel and LibreOffice, and the ._ files of macOS


class FoundFiles(NamedTuple):
    """Holds the files of one table, and what the policy must see of them."""

    files: list["TableFile"]
    reads: list[PathUse]


def find_files(call: Call, given: str, sheet: str | None, output: Path | None) -> FoundFiles:
    """Resolve `sales.csv`, `2024/*.xlsx` or `book.xlsx#Sheet`. A file that has the very name comes first."""
    from deskhand.tables.columns import TableFile

    workspace = call.workspace
    if not os.path.lexists(workspace.locate(given)) and (named := _SHEET.fullmatch(given)):
        given, sheet = named[1], named[2]
    names = [given]
    if _WILDCARD.search(given) and not os.path.lexists(workspace.locate(given)):
        names = [str(path) for path in _matches(call, given) if workspace.resolve(path) != output]
    paths = dict.fromkeys(map(workspace.resolve, names))
    links = filter(is_secret_link, (workspace.locate(name, follow_link=False) for name in names))
    reads = [PathUse(path, Access.READ) for path in dict.fromkeys([*paths, *links])]
    return FoundFiles([TableFile(path, workspace.show(path), sheet) for path in paths], reads)


def _matches(call: Call, glob: str) -> list[Path]:
    parts = Path(glob).parts
    first = next(at for at, part in enumerate(parts) if _WILDCARD.search(part))
    folder = call.workspace.resolve(Path(*parts[:first]))
    # Windows programs write .CSV and .XLSX, so the letter case of a suffix never counts.
    pattern = re.sub(
        r"(?<=\.)[A-Za-z]+$",
        lambda suffix: "".join(f"[{it.lower()}{it.upper()}]" for it in suffix[0]),
        "/".join(parts[first:]),
    )
    return [
        path
        for path in find_paths(folder, pattern)
        if path.is_file() and not any(it.startswith(_NOT_TABLES) for it in path.relative_to(folder).parts)
    ]


def require_files(given: str, found: FoundFiles) -> list["TableFile"]:
    """Return a table's files. Raises if a glob fits none or too many."""
    if not found.files:
        hint = msg("list_directory shows what is there; **/ also looks in the folders below")
        raise DeskhandError(Code.NOT_FOUND, msg("no file fits {given}", given=given), hint)
    if len(found.files) > MAX_FILES:
        raise DeskhandError(
            Code.LIMIT,
            msg("{given} fits over {limit:,} files", given=given, limit=MAX_FILES),
            msg("narrow the glob"),
        )
    return found.files


def add_notes(call: Call, notes: Iterable[str]) -> None:
    """Add notes to a call's result, but not one for each of a thousand files."""
    distinct = list(dict.fromkeys(notes))
    if len(distinct) > MOST_NOTES:
        half = MOST_NOTES // 2
        distinct[half:-half] = [
            msg(
                "{count:,} more notes are left out; use fewer files to see them",
                count=len(distinct) - MOST_NOTES,
            )
        ]
    call.notes += distinct
