"""Selects or opens one row of a list as a person's click would, wherever the row is scrolled to."""

from deskhand.desktop.actions import Actions
from deskhand.desktop.element import Element
from deskhand.desktop.geometry import Point
from deskhand.desktop.lists.scrollers import pretend_click, scroller_of
from deskhand.desktop.lists.view import LiveList
from deskhand.desktop.protocols import Action
from deskhand.desktop.quirks import is_browser, quirks_of
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_CORRECTIONS = 5
_EDGE = 20  # pixels at a list's edges, where a scroll bar may lie over its cells
_ROWS_UNDER_TITLES = 2  # A row that is scrolled under the titles, or a row of filters, is still in the box.


def click_row(view: LiveList, number: int, count: int = 1) -> None:
    """Click a row once or twice, on its first text. Programs often give other columns another meaning."""
    context = view.context
    cells = context.desktop.row_cells(view.table, number)
    if not cells:
        raise DeskhandError(
            Code.STALE_REF, msg("{table} no longer has that row", table=view.table), msg("run this again")
        )
    view.permit("ui_click")
    if quirks_of(view.table.window).takes_sent_clicks:
        context.desktop.backend.locate(cells)
        cells = [cell for cell in cells if cell.box and cell.box.width > 0] or cells  # Columns may be hidden.
    plain = [cell for cell in cells if not any(part.role in ("link", "button") for part in cell.walk())]
    cell = next((each for each in plain if each.name), cells[0])
    if quirks_of(view.table.window).takes_sent_clicks:
        point = _bring_into_view(view, cell, number)
        if point and pretend_click(view, "left", [(point, point)] * count):
            return
    if is_browser(view.table.window):
        context.send(cell, Action.REVEAL)
        context.wait_for(cell, lambda: cell.showing)
    if not view.needs_real_clicks:
        try:
            Actions(context.desktop, context.foreground, context.checkpoint).click(cell, "left", count)
            return
        except DeskhandError as error:
            if error.code != Code.NOT_VERIFIED:
                raise
            view.needs_real_clicks = True
    _bring_into_view(view, cell, number)
    with context.real_input(cell.window, msg("this list selects a row only for a real click")) as session:
        context.mouse_click(session, cell, "left", count)


def _bring_into_view(view: LiveList, cell: Element, number: int) -> Point | None:
    """Scroll to a cell, and return a point in it. Returns None if it cannot be brought clear of the edges."""
    desktop, table = view.context.desktop, view.table
    scroller, total = scroller_of(view), desktop.row_count(table)
    place = number / max(1, total - 1)
    for attempt in range(_CORRECTIONS + 1):
        desktop.refresh([cell])
        desktop.backend.locate([table, cell])
        if not ((frame := table.box) and (box := cell.box)):
            return None
        y, is_at_end = box.center[1], bool(attempt) and place in (0, 1)
        top = frame.y + (_ROWS_UNDER_TITLES * box.height if scroller and scroller.place() else 0)
        bottom = frame.y + frame.height - (_EDGE if scroller and not is_at_end else 0)
        if top <= y < bottom:
            break
        if not scroller or attempt == _CORRECTIONS:
            return None
        if attempt:
            place += (y - frame.center[1]) / max(1, total * box.height - frame.height)
        scroller.move(place := min(1, max(0, place)))
    view_box, cell_box = desktop.screen_boxes([table, cell])
    shown = view_box and cell_box and cell_box.overlap(view_box.grown(0, -_EDGE, 0, 0))
    return shown.center if shown else None
