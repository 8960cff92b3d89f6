"""Finds scroll bars, which each toolkit keeps somewhere else, and no tree of ours holds in full."""

from collections.abc import Iterator

from deskhand.desktop.element import Element
from deskhand.desktop.platforms.linux.atspi import constants as atspi
from deskhand.desktop.platforms.linux.atspi.application import Accessible, AtspiApplication
from deskhand.desktop.platforms.linux.atspi.constants import AtspiState

_MOST_CHILDREN = 20


def around(program: AtspiApplication, element: Element) -> Iterator[Element]:
    for holder in (element, *element.ancestors()):
        if holder.native.flags & AtspiState.MANAGES_DESCENDANTS or holder.role in ("row", "cell"):
            continue
        paths = [holder.native.path]
        for _ in range(2 if program.toolkit == "qt" else 1):  # Qt wraps each bar in a box
            found = program.ask([(path, atspi.CHILDREN) for path in paths])
            children = [path for each in found for _, path in (each or ())[:_MOST_CHILDREN]]
            roles = [atspi.ROLES.get(role) for role in program.ask([(path, atspi.ROLE) for path in children])]
            yield from (
                _bar(program, holder, p) for p, r in zip(children, roles, strict=True) if r == "scrollbar"
            )
            paths = [path for path, role in zip(children, roles, strict=True) if role is None]


def _bar(program: AtspiApplication, holder: Element, path: str) -> Element:
    state, box, parts = program.ask([(path, m) for m in (atspi.STATE, program.extents, atspi.CHILDREN)])
    flags = atspi.state_bits(state)
    # Qt does not say which way a bar lies.
    vertical = flags & AtspiState.VERTICAL or (program.toolkit == "qt" and box and box[3] > box[2])
    path = parts[0][1] if parts and program.toolkit == "gtk4" else path  # its value is in its one part
    states = frozenset({"vertical"} if vertical else ())
    return Element(
        holder.window, path, "scrollbar", states=states, parent=holder, native=Accessible(path, 0, flags)
    )
