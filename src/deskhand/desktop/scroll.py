"""Scrolls by moving scroll bars, and with the wheel only where there are none."""

from typing import Literal, NamedTuple

from deskhand.desktop.action_context import ActionContext, unchecked_delivery, unsupported
from deskhand.desktop.element import COLLECTIONS, Delivery, Element
from deskhand.desktop.geometry import Rect
from deskhand.desktop.protocols import Action, ActionOutcome, ValueRange
from deskhand.desktop.quirks import quirks_of
from deskhand.i18n import msg

Direction = Literal["up", "down", "left", "right"]

_STEPS_A_PAGE = 9
_NOTCHES_A_PAGE = 5
_ROWS_A_NOTCH = 3
_MOST_PAGES = 2000


class _ScrollBar(NamedTuple):
    """Holds a scroll bar, its range, and how far it moves for one page."""

    element: Element
    range: ValueRange
    page: float


def scroll(context: ActionContext, element: Element, direction: Direction, pages: float) -> Delivery | None:
    """Scroll the element, or what holds it, by some pages. Returns None if it was at that end already."""
    vertical = direction in ("up", "down")
    sign = -1 if direction in ("up", "left") else 1
    if quirks_of(element.window).scrolls_by_page:
        for holder in (element, *element.ancestors()):
            if (outcome := context.send(holder, Action.PAGE, direction)) is not ActionOutcome.UNAVAILABLE:
                for _ in range(round(pages) - 1 if outcome is ActionOutcome.DONE else 0):
                    context.send(holder, Action.PAGE, direction)
                return unchecked_delivery(outcome)
    if bar := _bar(context, element, vertical=vertical):
        meant = min(max(bar.range.now + sign * pages * bar.page, bar.range.least), bar.range.most)
        outcome = context.send(bar.element, Action.SET_NUMBER, meant)
        if outcome is ActionOutcome.SILENT:
            return "uncertain"
        if outcome is ActionOutcome.DONE:
            return "verified" if context.desktop.backend.range(bar.element) != bar.range else None
    why = msg("{element} has no scroll bar to move, so it needs the wheel", element=element)
    with context.real_input(element.window, why) as session:
        notches = sign * max(1, round(pages * _NOTCHES_A_PAGE))
        session.move(*context.desktop.screen_box(element).center)
        session.wheel(*((0, notches) if vertical else (notches, 0)))
    return "unverified"


def scroll_to(context: ActionContext, element: Element) -> Delivery:
    """Scroll until the element shows: by asking for it, by paging through, or with the wheel."""
    bar = None if quirks_of(element.window).web_fields else _bar(context, element, vertical=True)

    def in_view() -> bool:
        if not (bar and element.showing):
            return element.showing
        around_bar = {above.handle for above in bar.element.ancestors()}
        view = next(above for above in element.ancestors() if above.handle in around_bar)
        context.desktop.backend.locate([element, view])
        return bool(element.box and view.box and view.box.holds(view.box.x, element.box.center[1]))

    if context.wait_for(element, in_view, 0):
        return "verified"
    outcome = context.send(element, Action.REVEAL)
    if bar and outcome is ActionOutcome.UNAVAILABLE:
        # Most toolkits do not say where something out of view is, so the pages are gone through in turn.
        pause = quirks_of(element.window).layout_seconds
        for page in range(min(_MOST_PAGES, int((bar.range.most - bar.range.least) / bar.page) + 2)):
            outcome = context.send(
                bar.element, Action.SET_NUMBER, min(bar.range.least + page * bar.page, bar.range.most)
            )
            if context.wait_for(element, in_view, pause):
                return "verified"
        context.send(bar.element, Action.SET_NUMBER, bar.range.now)
    if outcome is ActionOutcome.UNAVAILABLE and (view := element.inside(*COLLECTIONS)) and view.showing:
        outcome = wheel_to(context, element, view)
    if outcome is ActionOutcome.UNAVAILABLE:
        raise unsupported(
            element, msg("is in nothing that scrolls"), msg("open the tab, menu or section that holds it")
        )
    return context.verify(element, outcome, in_view, msg("in view"))


def wheel_to(context: ActionContext, item: Element, view: Element) -> ActionOutcome:
    """Turn the wheel until an item shows. Qt lists no scroll bars, but does say where its items are."""
    why = msg("{element} has no scroll bar to move, so it needs the wheel", element=view)
    with context.real_input(view.window, why) as session:
        session.move(*context.desktop.screen_box(view).center)
        for _ in range(_MOST_PAGES // 10):
            shows = context.wait_for(item, lambda: item.showing, 0.1)
            context.desktop.backend.locate([item, view])
            if shows or not (item.box and view.box):
                break
            rows = (item.box.y - view.box.center[1]) / max(1, item.box.height)
            if not (notches := int(rows / _ROWS_A_NOTCH)):
                break
            session.wheel(0, max(-100, min(100, notches)))
    return ActionOutcome.DONE


def _bar(context: ActionContext, element: Element, *, vertical: bool) -> _ScrollBar | None:
    """Find the nearest scroll bar, in or around the element, that has somewhere to go."""
    for bar in context.desktop.backend_for(element).scroll_bars(element):
        limits = context.desktop.backend.range(bar)
        if ("vertical" in bar.states) == vertical and limits and limits.most > limits.least:
            page = _STEPS_A_PAGE * (limits.step or (limits.most - limits.least) / 100)
            context.desktop.backend.locate([bar])
            box = bar.box or Rect(0, 0, 0, 0)
            length = box.height if vertical else box.width
            return _ScrollBar(bar, limits, min(page, 0.9 * length) if length > 1 else page)
    return None
