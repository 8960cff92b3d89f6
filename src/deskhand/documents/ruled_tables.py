"""Finds the tables on a page whose columns are parted by ruled lines."""

from bisect import bisect, bisect_left, insort
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from deskhand.documents.content import DocumentTable
from deskhand.documents.layout import PageLayout, Phrase, PlacedWord, RuledLine, lines_of, phrases_of
from deskhand.documents.table_rows import (
    TableLine,
    figure_columns,
    group_rows,
    is_figure,
    is_list_item,
    row_cells,
    unwrapped,
)

MAX_GRID_CELLS = 50_000  # more lines than this are a drawing

_Place = tuple[int, int]  # a row and a column


class PlacedTable(NamedTuple):
    """Holds a table of one page, with the left and right of each column, and its top and bottom."""

    table: DocumentTable
    columns: list[tuple[float, float]]
    top: float
    bottom: float


def joined(lines: Sequence[RuledLine], near: float) -> list[RuledLine]:
    """Join the pieces in which lines are drawn, and give lines that are nearly level the same level."""
    levels: list[RuledLine] = []
    for line in sorted(lines):
        levels.append(line._replace(at=levels[-1].at) if levels and line.at - levels[-1].at < near else line)
    whole: list[RuledLine] = []
    for line in sorted(levels):
        if whole and whole[-1].at == line.at and line.start < whole[-1].end + near:
            whole[-1] = whole[-1]._replace(end=max(whole[-1].end, line.end))
        else:
            whole.append(line)
    return [line for line in whole if line.end - line.start > 2 * near]


def ruled_tables(page: PageLayout, near: float) -> Iterator[tuple[PlacedTable, set[PlacedWord]]]:
    """Yield each ruled table with its words, inner ones first. Lines closer than `near` touch."""
    taken: set[PlacedWord] = set()
    grids = [
        _RuledGrid(*lines, near)
        for lines in _networks(joined(page.horizontal, near), joined(page.vertical, near), near)
    ]
    for grid in sorted(grids, key=lambda it: (it.xs[-1] - it.xs[0]) * (it.ys[-1] - it.ys[0])):
        words = [word for word in page.words if grid.holds(word) and word not in taken]
        if words and (table := grid.read(words, list(filter(grid.holds, page.sideways)))):
            taken.update(words)
            yield table, set(words)


def _networks(
    across: list[RuledLine], down: list[RuledLine], near: float
) -> Iterator[tuple[list[RuledLine], list[RuledLine]]]:
    """Yield each set of horizontal and vertical lines that touch one another."""
    levels = [line.at for line in across]
    networks: list[tuple[set[RuledLine], list[RuledLine]]] = []
    for wall in down:
        beside = across[bisect_left(levels, wall.start - near) : bisect(levels, wall.end + near)]
        crossed, walls = {it for it in beside if it.start - near <= wall.at <= it.end + near}, [wall]
        for other in [it for it in networks if not crossed.isdisjoint(it[0])]:
            networks.remove(other)
            crossed, walls = crossed | other[0], walls + other[1]
        if crossed:
            networks.append((crossed, walls))
    yield from ((sorted(crossed), walls) for crossed, walls in networks)


class _RuledGrid:
    """Holds the cells that a network of lines makes. Its outer lines may be missing."""

    def __init__(self, across: list[RuledLine], down: list[RuledLine], near: float) -> None:
        self._near = near
        self.xs, self.ys = self._levels(down, across), self._levels(across, down)
        # Where several walls begin, so does a row, even with no line above it.
        ends = Counter(round(end / near) * near for wall in down for end in (wall.start, wall.end))
        for level in (level for level, count in ends.items() if count > 1):
            if all(abs(level - it) > 2 * near for it in self.ys):
                insort(self.ys, level)
        self._floors = {at: list(same) for at, same in groupby(across, lambda line: line.at)}
        self._walls = {at: list(same) for at, same in groupby(sorted(down), lambda line: line.at)}

    def _levels(self, lines: list[RuledLine], crossing: list[RuledLine]) -> list[float]:
        levels = sorted({line.at for line in lines})
        start, end = min(line.start for line in crossing), max(line.end for line in crossing)
        return (
            [start] * (start < levels[0] - 2 * self._near)
            + levels
            + [end] * (end > levels[-1] + 2 * self._near)
        )

    def holds(self, word: PlacedWord) -> bool:
        """Tell whether a word's middle is inside the grid."""
        return (
            self.xs[0] < (word.left + word.right) / 2 < self.xs[-1] and self.ys[0] < word.middle < self.ys[-1]
        )

    def _place(self, word: PlacedWord | Phrase) -> _Place:
        return bisect(self.ys, (word.top + word.bottom) / 2) - 1, bisect(
            self.xs, (word.left + word.right) / 2
        ) - 1

    def _owners(self) -> dict[_Place, _Place]:
        """Return for each place the top left of the merged cell that it is in."""
        owners: dict[_Place, _Place] = {}
        above: list[tuple[int, int]] = []
        for row, (top, bottom) in enumerate(pairwise(self.ys)):
            y, last = (top + bottom) / 2, len(self.xs) - 1
            walls = [
                n
                for n in range(1, last)
                if any(it.start < y < it.end for it in self._walls.get(self.xs[n], ()))
            ]
            spans = list(pairwise([0, *walls, last]))
            for first, end in spans:
                x = (self.xs[first] + self.xs[end]) / 2
                goes_on = (first, end) in above and not any(
                    it.start < x < it.end for it in self._floors.get(top, ())
                )
                owner = owners[row - 1, first] if goes_on else (row, first)
                owners |= {(row, column): owner for column in range(first, end)}
            above = spans
        return owners

    def read(self, words: list[PlacedWord], sideways: list[PlacedWord]) -> PlacedTable | None:
        """Return the table, or None if the lines do not part its columns."""
        if len(self.xs) < 3 or len(self.ys) < 2 or len(self.xs) * len(self.ys) > MAX_GRID_CELLS:
            return None
        owners = self._owners()
        inside: dict[_Place, list[PlacedWord]] = {}
        for word in words:
            inside.setdefault(owners[self._place(word)], []).append(word)
        cells: dict[_Place, list[Phrase]] = {}
        parted = {owner for owner, own in inside.items() if self._fill(cells, owner, own, owners)}
        if _has_unruled_columns(cells):
            return None
        for word in sideways:
            cells.setdefault(owners[self._place(word)], []).append(Phrase([word]))
        columns = sorted({column for _, column in cells})
        rows, starts = self._rows(cells, columns)
        # One line in boxes may be only the header of a table that has no other lines.
        if len(columns) < 2 or len(rows) < 2 or len(cells) * 10 < len(rows) * len(columns):
            return None
        ends = {owner: place for place, owner in owners.items() if owner in cells and owner not in parted}
        merged = [
            (starts[top], columns.index(left), starts[bottom + 1] - 1, bisect(columns, right) - 1)
            for (top, left), (bottom, right) in ends.items()
            if starts[top + 1] - starts[top] == 1
        ]
        table = DocumentTable(rows, [it for it in merged if it[:2] != it[2:]])
        spans = [(self.xs[column], self.xs[column + 1]) for column in columns]
        return PlacedTable(table, spans, self.ys[0], self.ys[-1])

    def _fill(
        self,
        cells: dict[_Place, list[Phrase]],
        owner: _Place,
        words: list[PlacedWord],
        owners: dict[_Place, _Place],
    ) -> bool:
        """Put a cell's lines into `cells`. Returns True if it is several cells with no lines between them."""
        lines = lines_of(words)
        phrases = [phrase for line in lines for phrase in phrases_of(line)]
        places = [self._place(phrase) for phrase in phrases]
        fitting = sum(
            self.xs[column] - self._near < it.left and it.right < self.xs[column + 1] + self._near
            for it, (_, column) in zip(phrases, places, strict=True)
        )
        by_column = (
            fitting == len(phrases)
            and len(phrases) > len(lines)
            and len({column for _, column in places}) > 1
        )
        by_row = len({row for it, (row, _) in zip(phrases, places, strict=True) if is_figure(it.text)}) > 1
        # Or a column of names has no lines of its own, beside columns that have.
        bands = sum(it == owner and place[1] == owner[1] for place, it in owners.items()) if lines[4:] else 0
        by_row |= bool(bands) and len({row for row, _ in places}) == len(lines) >= 0.8 * bands
        if not (by_column or by_row):
            cells.setdefault(owner, []).extend(Phrase(line) for line in lines)
            return False
        for phrase, (row, column) in zip(phrases, places, strict=True):
            cells.setdefault((row if by_row else owner[0], column if by_column else owner[1]), []).append(
                phrase
            )
        return True

    def _rows(
        self, cells: dict[_Place, list[Phrase]], columns: list[int]
    ) -> tuple[list[list[str]], list[int]]:
        """Return the rows, and for each band between two lines the number of its first row."""
        bands = [[cells.get((row, column), []) for column in columns] for row in range(len(self.ys) - 1)]
        texts = [_band_lines(band) for band in bands]
        figures = figure_columns([line for lines in texts for line in lines])
        stacked = [_holds_rows(lines, figures) for lines in texts]
        # In a table with a line under every row, a cell with two figures is just that.
        is_open = 2 * sum(len(lines) for lines, it in zip(texts, stacked, strict=True) if it) >= sum(
            map(len, texts[1:])
        )
        rows: list[list[str]] = []
        starts = [0]
        for band, lines, is_stacked in zip(bands, texts, stacked, strict=True):
            if is_stacked and is_open:
                rows += (row_cells(row, len(columns)) for row in group_rows(lines))
            elif lines:
                rows.append([unwrapped([phrase.text for phrase in cell]) for cell in band])
            starts.append(len(rows))
        return rows, starts


def _band_lines(band: list[list[Phrase]]) -> list[TableLine]:
    columns = {word: column for column, cell in enumerate(band) for phrase in cell for word in phrase.words}
    return [
        TableLine({column: Phrase(list(words)) for column, words in groupby(line, columns.__getitem__)})
        for line in lines_of(columns)
    ]


def _holds_rows(lines: list[TableLine], figures: set[int]) -> bool:
    """Tell whether the lines between two rules are several rows."""
    full = [line for line in lines if len(line.cells) > 1]
    is_list = len(full) > 4 and len(full) == len(lines) and len({len(line.cells) for line in full}) == 1
    return is_list or any(sum(column in line.figures for line in full) > 1 for column in figures)


def _has_unruled_columns(cells: dict[_Place, list[Phrase]]) -> bool:
    """Tell whether many lines of a column or of a cell are several cells with no rule between them."""
    columns: dict[int, list[list[Phrase]]] = {}
    for (_, column), lines in cells.items():
        parts = [phrases_of([word._replace(is_apart=False) for word in line.words]) for line in lines]
        if _are_rows(parts) and len(parts) > 3:
            return True
        columns.setdefault(column, []).extend(parts)
    return any(map(_are_rows, columns.values()))


def _are_rows(lines: list[list[Phrase]]) -> bool:
    split = [line for line in lines if len(line) > 1 and not is_list_item(line)]
    with_figures = sum(any(is_figure(it.text) for it in line[1:]) for line in split)
    return (with_figures >= 2 and 3 * with_figures > len(lines)) or len(split) > max(0.9 * len(lines), 3)
