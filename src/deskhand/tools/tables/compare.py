"""Holds the tool `compare_tables`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NotRequired, TypeVar

from pydantic import Field, NonNegativeInt
from typing_extensions import TypedDict

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.run import Call
from deskhand.gate.tool import Refers, tool
from deskhand.i18n import joined, msg
from deskhand.redaction import passwords
from deskhand.tools.tables.output import OutputPath, check_output, output_intent, save_table
from deskhand.tools.tables.sources import (
    MOST_CHARACTERS,
    DayFirst,
    DecimalMark,
    FoundFiles,
    add_notes,
    find_files,
    require_files,
)

if TYPE_CHECKING:
    from deskhand.tables.columns import TableFile
    from deskhand.tables.comparison import TableComparison

MAX_COMPARED_CELLS = 10_000_000
_MOST_LISTED = 200  # of each kind; `output` takes them all

_Item = TypeVar("_Item")


class DifferentRow(TypedDict):
    """Holds a row's key, and the `left` and `right` value of each column that differs."""

    key: dict[str, str]
    columns: dict[str, dict[str, str]]


class DuplicateKey(TypedDict):
    """Holds a key that repeats, and how many rows have it on each side."""

    key: dict[str, str]
    left: int
    right: int


class TableDifferences(TypedDict):
    """Holds the first differences of each kind, and the number of all."""

    same: int
    missing: list[dict[str, str]]
    extra: list[dict[str, str]]
    different: list[DifferentRow]
    total_missing: int
    total_extra: int
    total_different: int
    truncated: bool
    unconfirmed: NotRequired[list[dict[str, str]]]
    total_unconfirmed: NotRequired[int]
    duplicates: NotRequired[list[DuplicateKey]]
    output: NotRequired[str]


def _spell(cells: dict[str, str]) -> str:
    return ", ".join(f"{name}={cell}" for name, cell in cells.items())


def _as_lines(data: TableDifferences) -> str:
    heading = msg(
        "{same} same, {missing} missing (only in left), {extra} extra (only in right), {different} different",
        same=data["same"],
        missing=data["total_missing"],
        extra=data["total_extra"],
        different=data["total_different"],
    )
    if "total_unconfirmed" in data:
        heading = msg("{counts}, {count} unconfirmed", counts=heading, count=data["total_unconfirmed"])
    if "output" in data:
        heading = msg("{counts}; written to {output}", counts=heading, output=data["output"])
    lines = [heading]
    lines += [msg("missing: {row}", row=_spell(row)) for row in data["missing"]]
    lines += [msg("extra: {row}", row=_spell(row)) for row in data["extra"]]
    lines += [msg("unconfirmed: {row}", row=_spell(row)) for row in data.get("unconfirmed", [])]
    for row in data["different"]:
        changes = (f"{name} {it['left']!r} -> {it['right']!r}" for name, it in row["columns"].items())
        lines.append(
            msg("different: {key}: {changes}", key=_spell(row["key"]), changes=joined("; ", changes))
        )
    return joined("\n", lines)


def _intent(call: Call, left: str, right: str, sheet: str | None, output: Path | None) -> Intent:
    found = [find_files(call, given, sheet, output) for given in (left, right)]
    source = msg("the differences between {left} and {right}", left=left, right=right)
    intent = output_intent(call, output, (use for it in found for use in it.reads), source)
    call.prepared = found
    return replace(intent, excerpts=True)


@tool(effect=Effect.READ, intent=_intent, render=_as_lines)
def compare_tables(
    call: Call,
    left: Annotated[str, Refers.TABLE, Field(description="a.csv, or b.xlsx#Sheet")],
    right: Annotated[str, Refers.TABLE],
    key: Annotated[str | list[str], Field(description="the column, or columns, that name a row")],
    output: OutputPath = None,
    decimal: DecimalMark = None,
    day_first: DayFirst = None,
    sheet: str | None = None,
    header: NonNegativeInt | None = None,
    encoding: str | None = None,
    include_hidden: bool = False,
    include_totals: bool = False,
) -> TableDifferences:
    """Compare or reconcile two CSV or Excel tables by a key: which rows are missing, extra or different."""
    from deskhand.tables.columns import ColumnReader, ReadOptions, column_key
    from deskhand.tables.comparison import compare
    from deskhand.tables.values import Conventions

    if not key:
        raise DeskhandError(
            Code.INVALID_ARGS, msg("key is empty"), msg("name the column that tells the rows apart")
        )
    found: list[FoundFiles] = call.prepared
    files = [require_files(given, it) for given, it in zip((left, right), found, strict=True)]
    check_output(call, output)
    options = ReadOptions(Conventions(decimal, day_first), header, encoding, include_hidden, include_totals)
    reader = ColumnReader(options, call.checkpoint, most_cells=MAX_COMPARED_CELLS)
    first, second = map(reader.read, files)
    if isinstance(key, str):
        key = [key] if column_key(key) in first.columns else [name.strip() for name in key.split(",")]
    result = compare(first, second, (left, right), key, call.checkpoint)
    unconfirmed = _set_aside(call, result, files)
    data = _first_differences(result, unconfirmed)
    if output:
        report = _report(result, unconfirmed)
        save_table(call, output, ["status", *result.key, "column", "left", "right"], report)
        data["output"] = call.workspace.show(output)
    add_notes(call, [*first.notes, *second.notes, *_notes(result, left, right)])
    if data["truncated"] and not output:
        call.notes.append(msg("only the first differences are listed: pass `output` for all"))
    call.redact(_passwords(data))
    return data


def _set_aside(call: Call, result: "TableComparison", files: list[list["TableFile"]]) -> "TableComparison":
    """Move the rows that an export lacks into a comparison of their own, if its list may have had more."""
    from deskhand.desktop.lists.open_ended import is_recorded

    left, right = ([it.name for it in side if is_recorded(call.gate.database, it.path)] for side in files)
    aside = replace(result, missing=result.missing if right else [], extra=result.extra if left else [])
    result.missing, result.extra = [] if right else result.missing, [] if left else result.extra
    if aside.missing or aside.extra:
        call.notes.append(
            msg(
                "{files} came from a list that may have more rows than were exported, "
                "so the rows that it lacks are unconfirmed: look for them in the program",
                files=text.name_some(left + right),
            )
        )
    return aside


def _first_differences(result: "TableComparison", unconfirmed: "TableComparison") -> TableDifferences:
    def named(names: list[str], cells: Iterable[str]) -> dict[str, str]:
        return dict(zip(names, cells, strict=True))

    missing = _first(named(result.left_columns, row) for _, row in result.missing)
    extra = _first(named(result.right_columns, row) for _, row in result.extra)
    different = _first(
        DifferentRow(
            key=named(result.key, key),
            columns={name: {"left": left, "right": right} for name, left, right in changes},
        )
        for key, changes in result.different
    )
    totals = len(result.missing), len(result.extra), len(result.different)
    data = TableDifferences(
        same=result.same,
        missing=missing,
        extra=extra,
        different=different,
        total_missing=totals[0],
        total_extra=totals[1],
        total_different=totals[2],
        truncated=len(missing) + len(extra) + len(different) < sum(totals),
    )
    if total := len(unconfirmed.missing) + len(unconfirmed.extra):
        sides = (result.left_columns, unconfirmed.missing), (result.right_columns, unconfirmed.extra)
        data["unconfirmed"] = _first(named(names, row) for names, rows in sides for _, row in rows)
        data["total_unconfirmed"] = total
        data["truncated"] |= len(data["unconfirmed"]) < total
    if result.duplicates:
        data["duplicates"] = _first(
            DuplicateKey(key=named(result.key, key), left=left, right=right)
            for key, left, right in result.duplicates
        )
    return data


def _first(items: Iterable[_Item]) -> list[_Item]:
    kept, characters = [], 0
    for item in islice(items, _MOST_LISTED):
        kept.append(item)
        characters += len(str(item))
        if characters > MOST_CHARACTERS // 3:
            break
    return kept


def _report(result: "TableComparison", unconfirmed: "TableComparison") -> Iterator[list[str]]:
    """Yield a row for each row that only one table has, and for each cell that differs."""
    for rows, missing, extra in ((result, "missing", "extra"), (unconfirmed, "unconfirmed", "unconfirmed")):
        for key, row in rows.missing:
            yield [missing, *key, "", _other_cells(result, result.left_columns, row), ""]
        for key, row in rows.extra:
            yield [extra, *key, "", "", _other_cells(result, result.right_columns, row)]
    for key, changes in result.different:
        yield from (["different", *key, *change] for change in changes)


def _other_cells(result: "TableComparison", names: list[str], row: tuple[str, ...]) -> str:
    return _spell(
        {name: cell for name, cell in zip(names, row, strict=True) if cell and name not in result.key}
    )


def _notes(result: "TableComparison", left: str, right: str) -> Iterator[str]:
    for label, names in ((left, result.only_left), (right, result.only_right)):
        if names:
            yield msg(
                "only {label} has these columns, which were not compared: {names}",
                label=label,
                names=text.name_some(names, 30),
            )
    if result.duplicates:
        keys = text.name_some([" / ".join(key)[:100] or msg("(empty)") for key, _, _ in result.duplicates])
        yield (
            msg(
                "duplicate keys: {keys}. Their equal rows were paired first, and the others in order; "
                "add a column to `key` to tell them apart",
                keys=keys,
            )
        )


def _passwords(data: TableDifferences) -> Iterator[str]:
    for row in (*data["missing"], *data["extra"], *data.get("unconfirmed", [])):
        yield from (cell for name, cell in row.items() if passwords.is_label(name))
    for changed in data["different"]:
        for name, values in changed["columns"].items():
            yield from values.values() if passwords.is_label(name) else ()
