"""Reads a list that has only some of its rows at a time, by joining views where they overlap."""

from collections.abc import Callable
from functools import partial

from deskhand.desktop.element import Element
from deskhand.desktop.lists.load_signs import is_loading
from deskhand.desktop.lists.scrollers import Scroller, scroller_of
from deskhand.desktop.lists.view import ListRows, LiveList, Rows, incomplete
from deskhand.desktop.lists.virtual_grid import VirtualGrid
from deskhand.desktop.protocols import Action, ActionOutcome
from deskhand.desktop.quirks import quirks_of
from deskhand.i18n import msg

_STRAY_ROWS = 8  # A list may keep its selected and its focused rows, beside the rows around its view.
_MOST_TITLE_ROWS = 2
_MOST_IDLE_STEPS = 4  # A list whose cells keep changing has ended if no row comes.
_SMALLEST_STEP = 1e-7
_NO_OVERLAP = msg("its rows could not be followed as it scrolled")


def join(rows: Rows, fresh: Rows, least: int = 1) -> Rows | None:
    """Return what `fresh` adds to `rows`, whose end it must repeat by at least `least` rows.

    Returns None if it does not, or if equal rows leave it open how far the list has moved.
    """
    fitting = [n for n in range(min(len(rows), len(fresh)), least - 1, -1) if _overlaps(rows, fresh, n)]
    if not fitting or (len(fitting) > 1 and fitting[1] * 2 >= fitting[0]):
        return None
    return fresh[fitting[0] :]


def _overlaps(rows: Rows, fresh: Rows, count: int) -> bool:
    return rows[-count] == fresh[0] and rows[-count:] == fresh[:count]


def read_web_list(view: LiveList) -> ListRows:
    """Read a page's list from its top, bringing its last row to the top of the view until no more come."""
    grid = VirtualGrid.of(view)

    def reveal(numbers: list[int], edge: str) -> tuple[int, Rows] | None:
        cells = [
            cell
            for number in numbers
            for cell in (
                grid.row_cells(number) if grid else view.context.desktop.row_cells(view.table, number)
            )
        ]
        # A cell at the side may be out of view, and bring in other columns.
        return _reveal(view, cells[len(cells) // 2], edge) if cells and not view.has_arrived() else None

    def goes_on() -> bool:
        before = reveal(_filled(shown)[-1:], "top")
        return bool(before and _await_rows_below(view, before, len(rows), stated))

    if view.end.seems_busy and not _records(view.context.desktop.grid(view.table, 0, 3).rows):
        view.await_more(lambda: _records(view.context.desktop.grid(view.table, 0, 3).rows), 0)
    # Rows above the view are seldom fetched from a server, so they come sooner.
    while top := reveal(
        [0] if grid else _filled(view.context.desktop.grid(view.table, 0, 3).rows)[:1], "bottom"
    ):
        if not view.await_change(top, view.quiet_seconds / 2):
            break
    read = grid.read if grid else view.read
    columns, shown = read()
    rows, idle = _records(shown), 0
    stated = view.context.desktop.backend.stated_size(view.table)[0] - bool(columns)
    while len(rows) != stated and idle < _MOST_IDLE_STEPS and goes_on():
        if not grid and (grown := _grown(view, shown)):
            shown, added = shown + grown, _records(grown)
        elif step := view.wait(partial(_joined, read, rows), view.quiet_seconds):
            shown, added = step
        else:
            raise incomplete(view.table, _NO_OVERLAP)
        rows += added
        idle = 0 if added else idle + 1
        view.count(len(rows))
    # The stated count takes in the rows of titles, of which there may be several.
    view.claimed = max(view.claimed, stated - _MOST_TITLE_ROWS)
    return ListRows(columns, rows)


def _reveal(view: LiveList, cell: Element, edge: str) -> tuple[int, Rows] | None:
    """Scroll a cell to an edge of the view. Returns the fingerprint from before, or None if that failed."""
    before = view.await_rows()
    view.permit("ui_scroll")
    if view.context.send(cell, Action.REVEAL, edge) is ActionOutcome.UNAVAILABLE:
        view.end.doubt = msg("it could not be scrolled")
        return None
    return before


def _await_rows_below(view: LiveList, before: tuple[int, Rows], count: int, stated: int) -> bool:
    """Return whether a list that was scrolled to its last row gets other rows."""
    is_promised = count < stated - _MOST_TITLE_ROWS
    view.await_more(lambda: view.fingerprint() not in (before, None), count, is_promised=is_promised)
    now = view.await_rows()
    if now[1][:3] == before[1][:3]:
        view.end.note_growth(before[0], now[0])
    else:  # It drops rows as it gains others, so its growth tells nothing of its batches.
        view.end.batches.clear()
    return now != before


def _grown(view: LiveList, shown: Rows) -> Rows:
    """Return the new rows of a list that has kept all that it had, without reading those again."""
    head, last = view.context.desktop.grid(view.table, 0, 3), _filled(shown)[-1]
    if head.total <= len(shown) or head.rows != shown[:3] or last != len(shown) - 1:
        return []
    tail = view.read(last).rows
    return tail[1:] if tail[:1] == shown[last:] else []


def _joined(read: Callable[[], ListRows], rows: Rows) -> tuple[Rows, Rows] | None:
    shown = read().rows
    fresh = _records(shown)
    if fresh and rows and fresh[-1] == rows[-1] and (added := join(rows[:-1], fresh[:-1])):
        rows.pop()  # It is a footer, which stays below whichever rows there are.
        return shown, [*added, fresh[-1]]
    added = join(rows, fresh)
    return None if added is None else (shown, added)


def _filled(rows: Rows) -> list[int]:
    return [number for number, row in enumerate(rows) if any(row)]


def _records(rows: Rows) -> Rows:
    """Leave out the rows that only take up the room of others."""
    return [row for row in rows if any(row) and not is_loading(row)]


def read_recycled_list(view: LiveList) -> ListRows:
    """Read a desktop program's list whose rows are widgets, of which it may have only those near the view."""
    scroller = scroller_of(view)
    if scroller is None and view.end.seems_busy and not _stays(view, view.read().rows):
        scroller = scroller_of(view)
    if scroller is None:
        return view.read()
    place = scroller.place()
    try:
        return _scroll_through(view, scroller)
    finally:
        if not view.has_arrived():
            scroller.move(place)


def _scroll_through(view: LiveList, scroller: Scroller) -> ListRows:
    def read_at(place: float) -> ListRows:
        scroller.move(place)
        view.wait(lambda: False, quirks_of(view.table.window).layout_seconds)
        return view.read()

    columns, top = read_at(0)
    total = view.context.desktop.row_count(view.table)
    strays = min(_STRAY_ROWS, len(top) // 8)
    rows, place, step = top[: len(top) - strays], 0.0, len(top) / max(total, 1) / 2
    if view.has_arrived() or (total <= len(top) and read_at(1).rows == top and _stays(view, top)):
        return ListRows(columns, top)
    while True:
        target = min(1, place + step)
        shown = read_at(target).rows
        fresh = shown[strays : len(shown) - strays * (target < 1)]
        added = join(rows, fresh, len(fresh) // 8 or 1)
        if added is None and not _is_within(fresh, rows):
            if (step := step / 2) < _SMALLEST_STEP or abs(scroller.place() - place) < _SMALLEST_STEP:
                raise incomplete(view.table, _NO_OVERLAP)
            continue
        rows += added or []
        view.count(len(rows))
        if view.has_arrived() or (target == 1 and _stays(view, shown)):
            view.claimed = max(view.claimed, total)
            return ListRows(columns, rows)
        place, step = scroller.place(), step * (1.5 if len(added or []) * 3 < len(fresh) else 1)


def _is_within(fresh: Rows, rows: Rows) -> bool:
    """Return whether a view holds only rows that were read, as it does until the list has moved enough."""
    recent = rows[-2 * len(fresh) :]
    places = [at for at, row in enumerate(recent) if fresh and row == fresh[0]]
    return sum(recent[at : at + len(fresh)] == fresh for at in places) == 1


def _stays(view: LiveList, shown: Rows) -> bool:
    """Return whether a list that is at its end keeps these rows, and loads no more."""
    count = partial(view.context.desktop.row_count, view.table)
    before = count()
    if not view.await_more(lambda: view.read().rows != shown, before):
        return True
    view.end.note_growth(before, count())
    return False
