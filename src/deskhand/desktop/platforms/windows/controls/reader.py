"""Builds the tree of a window's classic controls."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from deskhand.desktop.element import Element, Window
from deskhand.desktop.platforms.windows import handles
from deskhand.desktop.platforms.windows.api import user32
from deskhand.desktop.platforms.windows.controls import classes, menus
from deskhand.desktop.platforms.windows.controls.nodes import GONE, Control, Frame, Node


def read(window: Window, under: Element | None, *, hidden: bool) -> Element:
    hwnd = int(window.handle, 16)
    node: Node = under.native if under else classes.control(hwnd) if window.is_popup else Frame(hwnd)
    if under and under.role == "group":  # what a group box holds is beside it, not inside it
        whole = read(window, None, hidden=hidden)
        if found := next((each for each in whole.walk() if each.handle == under.handle), None):
            return found
    children: dict[int, list[int]] = defaultdict(list)
    for each in handles.descendants(node.hwnd) if isinstance(node, Control) else ():
        if hidden or user32.IsWindowVisible(each):
            children[handles.parent(each)].append(each)
    surroundings = _Surroundings()

    def build(node: Node, role: str = "") -> Element:
        element = Element(window, node.handle, role, native=node)
        surroundings.update(element)
        for child in map(
            build, _inside(node, children[node.hwnd], hidden) if "gone" not in element.states else ()
        ):
            # A tree's item may be out of view while its children show.
            if "gone" not in child.states and (hidden or child.showing or child.children):
                element.adopt(child)
        _gather_groups(element)
        return element

    root = build(node, under.role if under else window.role)
    if under:
        root.parent = under.parent
        root.name, root.labelled = (under.name, True) if under.labelled else (root.name, False)
    return root


def refresh(elements: Sequence[Element]) -> None:
    surroundings = _Surroundings()
    for element in elements:
        surroundings.update(element)


def locate(elements: Sequence[Element]) -> None:
    for element in elements:
        element.box = element.native.box()


def _inside(node: Node, controls: list[int], hidden: bool) -> Iterator[Node]:
    yield from node.parts(hidden=hidden)
    if isinstance(node, Control) and node.holds_controls:
        yield from map(classes.control, controls)
    if isinstance(node, Frame):
        yield from menus.of_window(node.hwnd)


class _Surroundings:
    """What many elements share, asked once for one look at a window."""

    def __init__(self) -> None:
        self._states: dict[int, frozenset[str]] = {}
        self._focus: int | None = None

    def update(self, element: Element) -> None:
        node: Node = element.native
        facts = node.facts()
        if node.hwnd not in self._states:
            self._states[node.hwnd] = node.shared_states() if user32.IsWindow(node.hwnd) else GONE.states
        element.states = facts.states | self._states[node.hwnd]
        if "gone" in element.states:
            return
        self._focus = handles.focus(node.hwnd) if self._focus is None else self._focus
        if self._focus == node.hwnd and (isinstance(node, Control) or "selected" in facts.states):
            element.states |= {"focused"}
        element.role = element.role or facts.role
        element.name = element.name if element.labelled else facts.name
        element.value, element.number = facts.value, facts.number


def _gather_groups(holder: Element) -> None:
    """A group box is only a line drawn around its neighbours."""
    groups = [child for child in holder.children if child.role == "group" and not child.children]
    if not groups:
        return
    locate(controls := [child for child in holder.children if isinstance(child.native, Control)])
    for child in controls:
        around = [
            (group.box.width * group.box.height, group)
            for group in groups
            if group.box and child.box and group.box != child.box and group.showing == child.showing
            if group.box.overlap(child.box) == child.box
        ]
        if around:
            min(around, key=lambda each: each[0])[1].adopt(child)
