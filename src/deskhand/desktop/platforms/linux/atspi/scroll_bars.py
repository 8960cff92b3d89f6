"""Finds an element's scroll bars, which a tree that was read before may not include."""

from collections.abc import Iterator

from deskhand.desktop.element import Element
from deskhand.desktop.platforms.linux.atspi import constants as atspi
from deskhand.desktop.platforms.linux.atspi.application import Accessible, AtspiApplication, app_of
from deskhand.desktop.platforms.linux.atspi.constants import AtspiState

_MAX_CHILDREN = 20


def around(element: Element) -> Iterator[Element]:
    """Yield the scroll bars of an element and of its ancestors, the nearest first."""
    app = app_of(element)
    for holder in (element, *element.ancestors()):
        if holder.native.flags & AtspiState.MANAGES_DESCENDANTS or holder.role in ("row", "cell"):
            continue
        paths = [holder.native.path]
        for _ in range(2 if app.quirks.wraps_scroll_bars else 1):
            found = app.query([(path, atspi.CHILDREN) for path in paths])
            children = [path for each in found for _, path in (each or ())[:_MAX_CHILDREN]]
            roles = [atspi.ROLES.get(role) for role in app.query([(path, atspi.ROLE) for path in children])]
            yield from (
                _bar(app, holder, path)
                for path, role in zip(children, roles, strict=True)
                if role == "scrollbar"
            )
            paths = [path for path, role in zip(children, roles, strict=True) if role is None]


def _bar(app: AtspiApplication, holder: Element, path: str) -> Element:
    state, box, parts = app.query([(path, m) for m in (atspi.STATE, app.extents, atspi.CHILDREN)])
    flags = atspi.state_bits(state)
    vertical = flags & AtspiState.VERTICAL or (app.quirks.wraps_scroll_bars and box and box[3] > box[2])
    path = parts[0][1] if parts and app.quirks.scroll_value_in_child else path
    states = frozenset({"vertical"} if vertical else ())
    return Element(
        holder.window, path, "scrollbar", states=states, parent=holder, native=Accessible(path, 0, flags)
    )
