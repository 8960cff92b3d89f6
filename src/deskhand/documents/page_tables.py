"""Finds the tables on pages that only place words and lines, and joins those that go on over pages."""

from dataclasses import replace
from statistics import median

from deskhand.documents.content import DocumentTable
from deskhand.documents.layout import PageLayout, Phrase, lines_of, phrases_of
from deskhand.documents.ruled_tables import PlacedTable, joined, ruled_tables
from deskhand.documents.table_rows import holds_two_amounts, is_figure, unwrapped
from deskhand.documents.unruled_tables import unruled_tables
from deskhand.i18n import msg

_MOST_LINES_IN_A_MARGIN = 4  # a running header or footer, between the parts of a table


class PageTables:
    """Gathers the tables of a document's pages, which it must get in order."""

    def __init__(self) -> None:
        self.tables: list[DocumentTable] = []
        self._open: list[
            tuple[PlacedTable, int, bool]
        ] = []  # each with its first page, and whether it ends the page

    def add(self, page: PageLayout | None, number: int) -> None:
        """Take the tables of the next page."""
        earlier, self._open = self._open, []
        if not (page and page.words):
            return
        if last := next((whole for whole, _, was_last in reversed(earlier) if was_last), None):
            page = _finish_row(last, page)
        levels = [line[0].middle for line in lines_of(page.words)]
        for found in _tables_on(page):
            begins_page = sum(level < found.top for level in levels) <= _MOST_LINES_IN_A_MARGIN
            ends_page = sum(level > found.bottom for level in levels) <= _MOST_LINES_IN_A_MARGIN
            for whole, first, was_last in reversed(earlier):
                if _append(whole, found, is_adjacent=was_last and begins_page):
                    whole.table.place = msg("pages {first}-{last}", first=first, last=number)
                    self._open.append((whole, first, ends_page))
                    earlier = []
                    break
            else:
                if len(found.table.rows) > 1:
                    found.table.place = msg("page {number}", number=number)
                    self.tables.append(found.table)
                    self._open.append((found, number, ends_page))
                    earlier = earlier if len(found.table.rows) <= _MOST_LINES_IN_A_MARGIN else []


def _finish_row(whole: PlacedTable, page: PageLayout) -> PageLayout:
    """Move the lines that begin a page into the last row of an unruled table, if they finish its cells."""
    rows, figures = whole.table.rows, _figure_columns(whole.table.rows)
    starts = {
        at: left for at, (left, _) in enumerate(whole.columns) if at and at not in figures and rows[-1][at]
    }
    rest: list[tuple[int, Phrase]] = []
    for number, line in enumerate(map(phrases_of, lines_of(page.words))):
        size = line[0].words[0].size
        placed = [(at, it) for it in line for at, left in starts.items() if abs(left - it.left) < 0.15 * size]
        is_heading = not rest and any(it.text.split()[0] in rows[0][at].split() for at, it in placed)
        if len(placed) == len(line) and not is_heading:
            rest += placed
        elif rest and 2 * len(line) >= len(whole.columns) and line[0].top - rest[-1][1].bottom < 3 * size:
            above = rest[-1][1]
            is_drawn_on = any(it.words[0].order == above.words[-1].order + 1 for _, it in placed)
            if is_drawn_on or line[0].top < above.bottom - 0.2 * size:
                return page  # they begin the next row, whose text is at the bottom or middle of its cells
            break
        elif (
            rest
            or number >= _MOST_LINES_IN_A_MARGIN
            or (placed and not is_heading)
            or any(is_figure(it.text) for it in line[:-1])
        ):
            return page
    else:
        return page
    for at, phrase in rest:
        rows[-1][at] = unwrapped([rows[-1][at], phrase.text])
    moved = {word for _, phrase in rest for word in phrase.words}
    return replace(page, words=[word for word in page.words if word not in moved])


def _tables_on(page: PageLayout) -> list[PlacedTable]:
    near = 0.3 * median(word.size for word in page.words)
    ruled = list(ruled_tables(page, near))
    taken = {word for _, words in ruled for word in words}
    rest = [word for word in page.words if word not in taken]
    tables = [*(table for table, _ in ruled), *unruled_tables(rest, joined(page.horizontal, near))]
    for found in tables:
        cells = [cell for row in found.table.rows for cell in row]
        if crowded := next(filter(holds_two_amounts, cells), None):
            found.table.doubt = msg('"{text}" is several amounts in one cell', text=crowded[:60])
        elif 10 * sum("\ufffd" in cell for cell in cells) > len(cells):
            found.table.doubt = msg("its font does not say which characters it draws")
    return sorted(tables, key=lambda table: table.top)


def _append(whole: PlacedTable, part: PlacedTable, *, is_adjacent: bool) -> bool:
    """Add a part to a table if it is its continuation, and tell whether it is."""
    table, rows = whole.table, part.table.rows
    repeated = next(
        (n for n, pair in enumerate(zip(table.rows, rows, strict=False)) if pair[0] != pair[1]),
        min(len(rows), 1),
    )
    repeated = next((n for n in range(1, repeated) if any(map(is_figure, rows[n]))), repeated)
    places = list(range(len(whole.columns)))
    if not repeated:
        places = _matching_columns(whole, part)
        if not (is_adjacent and places):
            return False
        rows = [
            [dict(zip(places, row, strict=True)).get(it, "") for it in range(len(whole.columns))]
            for row in rows
        ]
        # A title may stand above the header on the first page only.
        repeated = int(rows[0] in table.rows[:4] and not any(map(is_figure, rows[0])))
        if not repeated and _is_another_header(table.rows, rows):
            return False
    rows = rows[repeated:]
    if rows and _is_rest_of_row(table.rows, rows[0]):
        table.rows[-1] = [
            unwrapped(list(filter(None, it))) for it in zip(table.rows[-1], rows.pop(0), strict=True)
        ]
        repeated += 1
    shift = len(table.rows) - repeated
    table.merged += (
        (top + shift, places[left], bottom + shift, places[right])
        for top, left, bottom, right in part.table.merged
        if top >= repeated
    )
    table.rows += rows
    table.doubt = table.doubt or part.table.doubt
    return True


def _matching_columns(whole: PlacedTable, part: PlacedTable) -> list[int]:
    """Return the column of the table that each column of a part stands under, or nothing if they differ."""
    hits = [
        [
            n
            for n, (start, end) in enumerate(whole.columns)
            if min(end, right) - max(start, left) > 0.1 * min(right - left, end - start)
        ]
        for left, right in part.columns
    ]
    places = [hit[0] for hit in hits if len(hit) == 1]
    is_match = len(set(places)) == len(hits) and 2 * len(places) > len(whole.columns)
    return places if is_match else []


def _figure_columns(rows: list[list[str]]) -> list[int]:
    last = rows[1:][-10:]
    return [n for n in range(len(rows[0])) if 2 * sum(is_figure(row[n]) for row in last) > len(last)]


def _is_another_header(rows: list[list[str]], part: list[list[str]]) -> bool:
    figures = {*_figure_columns(rows), *_figure_columns(part)}
    return any(part[0][n] for n in figures) and not any(map(is_figure, part[0]))


def _is_rest_of_row(rows: list[list[str]], row: list[str]) -> bool:
    """Tell whether a page begins with the end of a cell that the page before had no room for."""
    figures = _figure_columns(rows)
    is_sparse = 2 * sum(map(bool, row)) < len(row)
    return (bool(figures) or is_sparse) and not row[0] and not any(row[n] for n in figures)
