"""Finds the header under which rows are to be added, and the place of each of their columns."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.cell_types import CellValue

HEADER_SAMPLE_ROWS = 60  # how far down the header is looked for

RowTexts = Mapping[int, str]  # the cells that are not empty, by their columns from 1


class HeaderMatch(NamedTuple):
    """Holds a header's last row, its names by column, and the column for each cell of a new row."""

    row: int
    names: RowTexts
    places: list[int]

    def placed(self, rows: Sequence[Sequence[CellValue]]) -> list[dict[int, CellValue]]:
        """Return the cells of each new row by the columns that they go into."""
        for number, row in enumerate(rows, 1):
            require_width(row, number, len(self.places))
        return [dict(zip(self.places, row, strict=False)) for row in rows]


def require_width(row: Sequence[CellValue], number: int, width: int) -> None:
    """Refuse a row that has more cells than there are columns."""
    if len(row) > width:
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg(
                "row {number} has {count} cells, but there are {width} columns",
                number=number,
                count=len(row),
                width=width,
            ),
            msg("name every column in `columns`, and give each row as a list of its cells"),
        )


def match_header(rows: Mapping[int, RowTexts], columns: Sequence[str] | None, name: str) -> HeaderMatch:
    """Find the first row that names all the columns. With none given, it is the first of the widest rows."""
    if not columns:
        row = max(rows, key=lambda number: len(rows[number]))
        return HeaderMatch(row, rows[row], list(range(min(rows[row]), max(rows[row]) + 1)))
    width = max(map(max, rows.values()))
    matches = [HeaderMatch(row, names, _places(names, columns, width)) for row, names in _headers(rows)]
    best = max(matches, key=lambda match: sum(map(bool, match.places)))
    if all(best.places):
        return best
    names = list((best.names if any(best.places) else max(rows.values(), key=len)).values())
    missing = [repr(column) for column, place in zip(columns, best.places, strict=True) if not place]
    raise DeskhandError(
        Code.INVALID_ARGS,
        msg("{name} has no column {missing}", name=name, missing=text.name_some(missing)),
        msg(
            "its columns are: {columns}. To add one, set its header's cell with edit_table",
            columns=text.name_some(names, 50),
        ),
        {"columns": names},
    )


def _headers(rows: Mapping[int, RowTexts]) -> Iterator[tuple[int, RowTexts]]:
    """Yield each row, then each joined to the one above it, as in `Billing Street`, and last no header."""
    yield from rows.items()
    for number, lower in rows.items():
        if upper := rows.get(number - 1):
            groups = {
                at: upper.get(max((each for each in upper if each <= at), default=0), "") for at in lower
            }
            yield number, {**upper, **{at: f"{groups[at]} {lower[at]}".strip() for at in lower}}
    yield 0, {at: f"column {at}" for at in range(1, max(map(max, rows.values())) + 1)}


def _places(names: RowTexts, columns: Sequence[str], width: int) -> list[int]:
    """Return each column's place, or 0. A name that occurs twice takes its places in order."""
    free: dict[str, list[int]] = {}
    for at in range(1, width + 1):
        free.setdefault(_key(names.get(at, f"column {at}")), []).append(at)
    places = []
    for column in columns:
        alike = free.get(_key(column), [])
        places.append(next((at for at in alike if names.get(at) == column), alike[0] if alike else 0))
        if alike:
            alike.remove(places[-1])
    return places


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
