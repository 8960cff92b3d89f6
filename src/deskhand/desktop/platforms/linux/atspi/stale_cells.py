"""Finds the cells of a GTK 3 table whose text has changed since GTK last told it.

GTK 3 keeps a copy of each cell's text, and renews it only when the program announces a changed row. Many
programs just redraw. Nothing renews the copy from outside, but one question is answered by the column's
renderer, which holds the row that was drawn last: it tells the length of the text. So we have one row
redrawn and compare the lengths. The new text of a stale cell can only be read from the screen.
"""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from deskhand.desktop.element import Element
from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.linux.atspi import constants as atspi
from deskhand.desktop.platforms.linux.atspi import scroll_bars, tables
from deskhand.desktop.platforms.linux.atspi.application import AtspiApplication, app_of
from deskhand.desktop.platforms.linux.atspi.dbus import Method
from deskhand.desktop.protocols import Canvas, CellsInView, ColumnInView
from deskhand.desktop.wait import until

UNREADABLE = "(changed; the new text cannot be read)"

_Lengths = list[int | None]  # one for each renderer of text in a row; None if its cell has gone

_IN_WINDOW = 1
_OFFSET_PAST_THE_END = Method(atspi.TEXT, "GetOffsetAtPoint", "iiu", (100_000, 100_000, _IN_WINDOW))
_BOX = Method(atspi.COMPONENT, "GetExtents", "u", (_IN_WINDOW,))
_INTERFACES = Method(atspi.ACCESSIBLE, "GetInterfaces")
_SELECTED_ROWS = Method(atspi.TABLE, "GetSelectedRows")
_TWO_FRAMES_SECONDS = 0.035
_SLOWEST_FRAME_SECONDS = 0.3
_MAX_SELECTED = 3
_LEAST_RUN = 12  # Fewer numbers than this may rise by chance.
_EDGE = 24  # by which a column that is scrolled to the left edge may miss it, as one with expanders does
_MAX_NEIGHBOURS = 3
_NOT_A_DIGIT = re.compile(r"\D")


def recheck(table: Element, canvas: Canvas, *, every_row: bool) -> bool:
    """Check the selected rows, where edits are made, or all rows in view. Return whether any text changed."""
    app = app_of(table)
    if not _keeps_copies(table):
        return False
    selected = app.query_one(table.native.path, _SELECTED_ROWS) or []
    if not (selected or every_row) or not (span := tables.cells_to_read(app, table, hidden=False)):
        return False
    selected = [number for number in selected if number in span.rows][:_MAX_SELECTED]
    checker = _StaleCellChecker(app, table.native.path, span, canvas)
    if not (every_row or any(map(checker.is_suspect, selected))):
        return False
    # One stale row shows that the program does not announce changes, so the others may be stale too.
    before = dict(app.drawn_texts)
    checker.correct(span.rows, selected if every_row else ())
    return checker.has_corrections() if every_row else app.drawn_texts != before


def recheck_rows(table: Element, canvas: Canvas, rows: Sequence[int], frame_seconds: float) -> bool:
    """Check these rows, which are in view, and the selected ones. Return whether a row in view is stale."""
    app = app_of(table)
    selected = app.query_one(table.native.path, _SELECTED_ROWS) or []
    if not (rows or selected or app.drawn_texts) or not (
        span := tables.cells_to_read(app, table, hidden=False)
    ):
        return False
    selected = [number for number in selected if number in span.rows][:_MAX_SELECTED]
    checker = _StaleCellChecker(app, table.native.path, span, canvas)
    checker.correct(sorted({*rows, *selected}), selected, max(frame_seconds, _TWO_FRAMES_SECONDS))
    return checker.has_corrections()


def copied_rows(table: Element) -> list[int]:
    """List the rows of which GTK may hold an earlier copy. It must be asked before the rows are read.

    A selection shows that the cursor has been in the list, and it leaves a copy wherever it has been. Other
    copies were made for a reader. The bridge numbers each cell when it first hands it out, so the cells that
    are new get rising numbers in whatever order they are asked for, and the old ones have lower numbers.
    """
    app, path = app_of(table), table.native.path
    if not _keeps_copies(table) or not (counted := tables.grid(table, 0, 0)):
        return []
    rows = list(range(counted.total))
    if app.query_one(path, _SELECTED_ROWS):
        return rows
    asked = random.sample(rows, len(rows))
    numbers = [
        int(_NOT_A_DIGIT.sub("", cell.rpartition("/")[2]) or 0)
        for cell in tables.cell_paths(app, path, asked, [0])
    ]
    turns = sorted(rows, key=numbers.__getitem__)
    start = max((at for at in rows[1:] if turns[at] < turns[at - 1]), default=0)
    return rows if len(rows) - start < _LEAST_RUN else sorted(asked[turn] for turn in turns[:start])


def cells_in_view(table: Element) -> CellsInView | None:
    """Locate the rows and columns that show whole. Returns None for a table that keeps no copies."""
    app, path = app_of(table), table.native.path
    if not _keeps_copies(table) or not (span := tables.cells_to_read(app, table, hidden=False)):
        return None
    frame = _frame(app, table, span.columns)
    # A cell that is out of view has no box, so the middle row tells of the columns.
    cells = tables.cell_paths(app, path, span.rows[len(span.rows) // 2 :][:1], span.columns)
    boxes = {at: box for at, box in enumerate(_boxes(app, cells)) if box and box.x >= frame.x}
    right = frame.x + frame.width
    is_first = {at: box.x <= frame.x + _EDGE for at, box in boxes.items()}
    shown = [at for at, box in boxes.items() if box.x + box.width <= right or is_first[at]]
    if not shown:
        return CellsInView(frame, {}, {}, None)
    parts = [
        [part for _, part in found or ()] or [cells[at]]
        for at, found in zip(shown, app.query([(cells[at], atspi.CHILDREN) for at in shown]), strict=True)
    ]
    offered = iter(app.query([(part, _INTERFACES) for each in parts for part in each]))
    columns = {}
    for at, each in zip(shown, parts, strict=True):
        texts = sum(atspi.TEXT in (next(offered) or ()) for _ in each)
        box = boxes[at]._replace(width=min(boxes[at].width, right - boxes[at].x))
        columns[at] = ColumnInView(box, texts, texts < len(each))
    rows = zip(span.rows, _boxes(app, tables.cell_paths(app, path, span.rows, shown[:1])), strict=True)
    whole = {n: box for n, box in rows if box and frame.y <= box.y <= frame.y + frame.height - box.height}
    last, following = boxes[shown[-1]], shown[-1] + 1
    return CellsInView(
        frame, whole, columns, (following, last.x + last.width) if following < len(cells) else None
    )


def _keeps_copies(table: Element) -> bool:
    app = app_of(table)
    return (
        app.quirks.caches_cell_text
        and tables.makes_cells_on_demand(app, table)
        and not tables.is_sheet(table)
    )


def _boxes(app: AtspiApplication, paths: Sequence[str]) -> list[Rect | None]:
    found = app.query([(path, _BOX) for path in paths])
    return [Rect(*box) if box and box[0] > -(2**30) and box[2] > 0 else None for box in found]


def _frame(app: AtspiApplication, table: Element, columns: range) -> Rect:
    """Return the part of a table that shows rows: inside the pane that scrolls it, and below its titles."""
    pane = next((bar.parent for bar in scroll_bars.around(table) if bar.parent), table)
    titles = tables.cell_paths(app, table.native.path, [tables.HEADER_ROW], columns)
    shown = [
        title
        for title, bits in zip(titles, app.states(titles), strict=True)
        if bits & atspi.AtspiState.SHOWING
    ]
    own, outer, *boxes = _boxes(app, [table.native.path, pane.native.path, *shown])
    if not (own and outer and (frame := own.overlap(outer))):
        return Rect(0, 0, 0, 0)
    top = max([frame.y, *(box.y + box.height for box in boxes if box)])
    return frame.grown(0, 0, frame.y - top, 0)


class _RenderedRow:
    """Holds one row's renderers, and a strip across it that makes GTK draw this row alone."""

    def __init__(self, app: AtspiApplication, table: str, number: int, columns: range) -> None:
        cells = tables.cell_paths(app, table, [number], columns)
        self.paths: list[str] = []
        for cell, parts in zip(cells, app.query([(cell, atspi.CHILDREN) for cell in cells]), strict=True):
            self.paths += [path for _, path in parts] if parts else [cell]
        offered = zip(self.paths, app.query([(path, _INTERFACES) for path in self.paths]), strict=True)
        self.paths = [path for path, interfaces in offered if atspi.TEXT in (interfaces or ())]
        found = app.query([(path, method) for path in self.paths for method in (atspi.NAME, _BOX)])
        self.copies: list[str] = [name or "" for name in found[::2]]
        self.boxes = [Rect(*box) if box and box[0] >= 0 and box[2] > 0 else None for box in found[1::2]]
        self.strip = next((Rect(box.x, box.center[1], box.width, 1) for box in self.boxes if box), None)


@dataclass
class _StaleCellChecker:
    """Compares the cached text of a table's rows with the lengths that its renderers draw."""

    _app: AtspiApplication
    _table: str
    _span: tables.CellRange
    _canvas: Canvas

    def is_suspect(self, number: int) -> bool:
        """Test quickly whether a row may be stale. Nothing is drawn if the renderers already match it."""
        row = self._row(number)
        held = self._held(row)
        if row.strip is None or not self._differing(row, held) or not self._canvas.redraw(row.strip):
            return False
        return bool(self._differing(row, self._changed(row, held, _SLOWEST_FRAME_SECONDS) or held))

    def correct(
        self, rows: Sequence[int], doubted: Sequence[int], seconds: float = _TWO_FRAMES_SECONDS
    ) -> None:
        """Correct each of the rows that has a wrong length, and compare the doubted ones with the screen."""
        for number in rows:
            row = self._row(number)
            if row.strip is None:
                continue
            held = self._held(row)
            drawn = self._draw(row, held, seconds) or held
            stale: list[int] = []
            if self._differing(row, drawn):
                if (proof := self._draw_again(number, row)) is None:
                    return  # nothing is drawn, as in a minimized window
                drawn, beside = proof
                if self._changed(row, drawn, 3 * _TWO_FRAMES_SECONDS):
                    return  # GTK is measuring a list that was just filled, with the same renderers
                columns = list(zip(drawn, beside, strict=True))
                # Columns that share a renderer all tell of the last one, so none of them is believed.
                stale = [at for at in self._differing(row, drawn) if columns.count(columns[at]) == 1]
            if stale or number in doubted:
                self._correct(row, drawn, stale)

    def has_corrections(self) -> bool:
        """Tell whether a row in view was found stale, now or at an earlier look."""
        known = self._app.drawn_texts
        rows = (self._row(number) for number in self._span.rows if known)
        return any(
            known[path][0] == copy != known[path][1]
            for row in rows
            for path, copy in zip(row.paths, row.copies, strict=True)
            if path in known
        )

    def _row(self, number: int) -> _RenderedRow:
        return _RenderedRow(self._app, self._table, number, self._span.columns)

    def _held(self, row: _RenderedRow) -> _Lengths:
        """Return the length of the text that each renderer holds now."""
        return self._app.query([(path, _OFFSET_PAST_THE_END) for path in row.paths])

    def _differing(self, row: _RenderedRow, drawn: _Lengths) -> list[int]:
        lengths = {at: length for at, length in enumerate(drawn) if length is not None and length >= 0}
        if len(lengths) > 1 and len(set(lengths.values())) == 1:  # One renderer may draw every column.
            return []
        return [
            at
            for at, length in lengths.items()
            if length != len(self._app.true_text(row.paths[at], row.copies[at]))
        ]

    def _draw(self, row: _RenderedRow, before: _Lengths, seconds: float) -> _Lengths | None:
        """Have a row drawn, and return what the renderers then hold. Returns None if that did not change."""
        if not (row.strip and self._canvas.redraw(row.strip)):
            return None
        return self._changed(row, before, seconds)

    def _changed(self, row: _RenderedRow, before: _Lengths, seconds: float) -> _Lengths | None:
        # The frame may come between two questions of the batch that notices it, so ask once more.
        return self._held(row) if until(lambda: self._held(row) != before, seconds) else None

    def _draw_again(self, number: int, row: _RenderedRow) -> tuple[_Lengths, _Lengths] | None:
        """Draw a neighbour and then the row, to rule out other drawing. Return the lengths of both."""
        if len(self._span.rows) == 1:
            return self._held(row), self._held(row)
        nearest = sorted(self._span.rows, key=lambda other: abs(other - number))
        for other in nearest[1 : _MAX_NEIGHBOURS + 1]:
            neighbour = self._row(other)
            held = self._held(row)
            if beside := self._draw(neighbour, held, _SLOWEST_FRAME_SECONDS):
                again = self._draw(row, beside, _SLOWEST_FRAME_SECONDS)
                return (again, beside) if again else None
            if self._differing(neighbour, held):  # It would have changed them, had it been drawn.
                break
        return None

    def _correct(self, row: _RenderedRow, drawn: _Lengths, stale: list[int]) -> None:
        """Read an edited row from the screen. A cell in it may have changed and kept its length."""
        for place, (length, box) in enumerate(zip(drawn, row.boxes, strict=True)):
            if length is None or not (length > 0 or place in stale):
                continue
            copy = row.copies[place]
            seen = self._canvas.text_in(box) if box and length else ""
            text = _with_length(seen, length, copy)
            if place in stale and seen and _squeezed(seen) == _squeezed(copy):
                text = copy
            elif place in stale and text is None:
                text = copy if length == len(copy) else UNREADABLE
            elif place not in stale and not (
                text and _is_another_text(text, self._app.true_text(row.paths[place], copy))
            ):
                continue
            self._app.drawn_texts[row.paths[place]] = (copy, text or "")


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _with_length(seen: str, length: int, copy: str) -> str | None:
    """Return what OCR saw if it has the right length. OCR drops spaces, so try those of the old text."""
    if len(seen) == length:
        return seen
    spaced = _squeezed(seen)
    for place in (place for place, character in enumerate(copy) if character == " "):
        spaced = f"{spaced[:place]} {spaced[place:]}"
    is_amount = not any(map(str.isalpha, seen))
    return spaced if seen and is_amount and len(spaced) == length else None


def _is_another_text(seen: str, known: str) -> bool:
    """Tell whether two texts of one length differ by more than OCR's usual mistakes."""
    new, old = _NOT_A_DIGIT.sub("", seen), _NOT_A_DIGIT.sub("", known)
    if len(new) == len(old) and new != old:
        return True
    return known.isascii() and SequenceMatcher(None, seen.casefold(), known.casefold()).ratio() < 0.5
