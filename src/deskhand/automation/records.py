"""Groups a table's rows into records: a header, such as an invoice's, and a line for each row of its key."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from deskhand.automation.input_table import Column, InputTable, identity
from deskhand.automation.resume_ledger import KEY_LABEL
from deskhand.automation.row_loop import TableRow
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg
from deskhand.tables.grid import is_value
from deskhand.tables.totals import is_total_label

MAX_LINES = 1000


@dataclass(frozen=True)
class RecordLayout:
    """Says which of a table's columns name a record, which are its lines, and which are its header."""

    key: Sequence[str]
    lines: Sequence[str]
    header: Sequence[str]  # It includes the key.

    @classmethod
    def of(
        cls, table: InputTable, key: str | Sequence[str], lines: Sequence[str], ignore: Sequence[str] = ()
    ) -> "RecordLayout":
        """Check the columns that a caller has named. Those in `ignore` can still be part of the key."""
        keys = [*dict.fromkeys(map(table.column_named, [key] if isinstance(key, str) else key))]
        ignored = set(map(table.column_named, ignore))
        in_lines = [name for name in dict.fromkeys(map(table.column_named, lines)) if name not in ignored]
        if lines and not keys:
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("`lines` needs `key`, to tell which rows belong to one record"),
                msg(
                    "pass the column that names a record as `key`; the columns are: {columns}",
                    columns=joined(", ", table.columns),
                ),
            )
        if both := [name for name in keys if name in in_lines]:
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("column {column!r} is in both `key` and `lines`", column=both[0]),
                msg("`key` names the whole record, and `lines` are the columns of the form's grid"),
            )
        header = [name for name in table.columns if name in keys or name not in {*in_lines, *ignored}]
        return cls(keys, in_lines, header)

    def is_line(self, row: TableRow) -> bool:
        """Return whether a row names an item. With no header cells, its numbers may look like a total."""
        cells = [cell for name in self.lines if (cell := row.cells[name].strip())]
        has_item = len(cells) > 1 and not all(map(is_value, cells))
        return has_item and not any(map(is_total_label, row.cells.values()))


def group_records(table: InputTable, layout: RecordLayout) -> InputTable:
    """Return the table with one row for each record, which has the number of the record's first row.

    Its cells are the header's, wherever among the record's rows they were given, and its `lines` are those
    rows as the table has them. A record that must not be entered has a `fault`.
    """
    records = [_record(rows, layout) for rows in _rows_by_key(table.rows, layout)]
    columns = dict(table.columns)
    for name in layout.header:
        cells = list(columns[name].cells)
        for record in records:
            for line in record.lines:
                cells[line.number - 1] = record.cells[name]
        columns[name] = Column(name, cells, table.date_format)
    return replace(table, columns=columns, rows=records)


def filled_lines(record: TableRow, columns: Collection[str]) -> list[TableRow]:
    """List a record's rows that have a cell in these columns. Any other row only gives the header."""
    return [line for line in record.lines if any(line.cells[name].strip() for name in columns)]


def line_identities(
    records: Sequence[TableRow], columns: Mapping[str, Column], key: Sequence[str]
) -> dict[str, list[str]]:
    """Spell the columns of lines for the ledger, by their labels, and add each record's key.

    A record's first row stands for the cells of all its lines. They are sorted, so that a record is the same
    one after its table has been sorted.
    """
    if not columns:
        return {}
    own = [column.identities() for column in columns.values()]
    spelled = {label: [""] * len(own[0]) for label in (*columns, KEY_LABEL)}
    for record in records:
        lines = sorted([cells[line.number - 1] for cells in own] for line in record.lines)
        for at, label in enumerate(columns):
            spelled[label][record.number - 1] = json.dumps([line[at] for line in lines if any(line)])
        spelled[KEY_LABEL][record.number - 1] = json.dumps([record.cells[name].strip() for name in key])
    return spelled


def _rows_by_key(rows: Sequence[TableRow], layout: RecordLayout) -> list[list[TableRow]]:
    """Collect the rows of each key, adjacent or not. A row with no key continues the record above it."""
    groups: dict[tuple[str, ...], list[TableRow]] = {}
    above: tuple[str, ...] = ("",) * len(layout.key)
    for row in rows:
        key = tuple(" ".join(row.cells[name].split()) for name in layout.key)
        # A key of several columns may be given in part, as where only the year is left out.
        is_continued = all(part in ("", earlier) for part, earlier in zip(key, above, strict=True))
        above = above if is_continued else key
        groups.setdefault(above, []).append(row)
    return list(groups.values())


def _record(rows: list[TableRow], layout: RecordLayout) -> TableRow:
    cells = dict(rows[0].cells)
    faults = []
    if not any(cells[name].strip() for name in layout.key):
        faults.append(msg("it has no {key}, and no record is above it", key=joined(msg(" or "), layout.key)))
    for name in layout.header:
        first, *others = [row for row in rows if row.cells[name].strip()] or rows[:1]
        cells[name] = text = first.cells[name]
        if other := next((row for row in others if not _agree(row.cells[name], text)), None):
            faults.append(
                msg(
                    "its rows disagree on {column}: row {row} has {text!r} and row {other_row} has "
                    "{other_text!r}. If that column belongs in the grid, add it to `lines`",
                    column=name,
                    row=first.number,
                    text=text,
                    other_row=other.number,
                    other_text=other.cells[name],
                )
            )
    if len(rows) > MAX_LINES:
        faults.append(
            msg(
                "it has {count:,} lines, and a record may have at most {limit:,}",
                count=len(rows),
                limit=MAX_LINES,
            )
        )
    return TableRow(rows[0].number, cells, lines=tuple(rows), fault=faults[0] if faults else "")


def _agree(one: str, other: str) -> bool:
    """Return whether two cells hold one value. 2.5 is 2.50, but a code's leading zeros count."""
    one, other = one.strip(), other.strip()
    return one == other or (one.startswith("0") == other.startswith("0") and identity(one) == identity(other))
