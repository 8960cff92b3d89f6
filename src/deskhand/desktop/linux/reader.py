"""Reads a tree one level at a time, with all of a level's questions in flight together."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from deskhand.desktop.element import CELLS, FIELDS, MENU_ITEMS, Element, Window
from deskhand.desktop.linux import details, tables
from deskhand.desktop.linux import vocabulary as atspi
from deskhand.desktop.linux.program import Node, Program
from deskhand.desktop.linux.refreshing import (
    NAMED_BY_CONTENT,
    is_closed_list,
    name_by_content,
    refresh,
    shows,
    states_of,
)
from deskhand.desktop.linux.vocabulary import Role, State
from deskhand.desktop.screen.shapes import Rect
from deskhand.errors import Code, DeskhandError

MOST_ELEMENTS = 100_000

_CHILDLESS = frozenset({"textbox", "spinbutton", "slider", "scrollbar", "separator", "img", "terminal"})
_MARKUP = re.compile(r"</?\w+[^>]*>")
_PRESSABLE = frozenset({"button", "checkbox", "radio", "switch"})


class _Lead(NamedTuple):
    """An element that is known of, and not yet asked about."""

    parent: Element
    path: str
    cell: tuple[str, int, int] | None = None


class Reader:
    def __init__(self, program: Program, window: Window, *, hidden: bool) -> None:
        self._program = program
        self._window = window
        self._hidden = hidden
        self._gtk4 = program.toolkit == "gtk4"
        self._seen = {atspi.NULL}
        self._elements: list[Element] = []

    def read(self, under: Element | None, popups: Sequence[str]) -> Element:
        root = Element(self._window, self._window.handle[1], self._window.role)
        root.native = Node(root.handle, 0, 0)
        if under:
            root.handle, root.role, root.parent = under.handle, under.role, under.parent
            root.name, root.labelled, root.native = under.name, under.labelled, under.native
        refresh(self._program, [root])
        self._seen.add(root.native.path)
        self._descend(self._expand([root]))
        self._descend([_Lead(root, popup) for popup in popups])
        self._settle_rows()
        self._name_the_nameless()
        self._put_pages_under_tabs()
        details.finish(self._program, [root, *self._elements])
        return root

    def _descend(self, leads: list[_Lead]) -> None:
        while leads:
            if len(self._seen) > MOST_ELEMENTS:
                message = f"{self._window} holds over {MOST_ELEMENTS:,} elements"
                raise DeskhandError(Code.LIMIT, message, "read one part of it, with `root`")
            level = self._meet(leads)
            self._elements += level
            leads = self._expand(level, [r for e in level for r in details.requests_for(self._program, e)])

    def _meet(self, leads: list[_Lead]) -> list[Element]:
        """The elements among these that are wanted, with their roles and states."""
        fresh = []
        for lead in leads:
            if lead.path not in self._seen:
                self._seen.add(lead.path)
                fresh.append(lead)
        ask = self._program.ask
        flags = [atspi.bits(found) for found in ask([(lead.path, atspi.STATE) for lead in fresh])]
        boxes: list[Any] = [None] * len(fresh)
        if self._gtk4:
            boxes = ask([(lead.path, self._program.extents) for lead in fresh])
        wanted = [
            (lead, bits, box, shown)
            for lead, bits, box in zip(fresh, flags, boxes, strict=True)
            if not bits & State.DEFUNCT
            if (shown := shows(lead.parent, bits, box) and not is_closed_list(lead.parent, bits))
            or self._hidden
            or self._always_wants(lead.parent, bits)
        ]
        unknown = [lead.path for lead, *_ in wanted if not lead.parent.native.in_sheet]
        roles = dict(zip(unknown, ask([(path, atspi.ROLE) for path in unknown]), strict=True))
        return [self._make(*each, roles.get(each[0].path, Role.CELL) or 0) for each in wanted]

    def _always_wants(self, parent: Element, flags: int) -> bool:
        """Chromium tells a combo box's value only through its closed list, and a viewport may be wrong."""
        if self._program.toolkit == "chromium":
            return parent.role == "combobox"
        return parent.native.role == Role.SCROLL_PANE and bool(flags & State.VISIBLE)

    def _make(self, lead: _Lead, flags: int, box: Any, shown: bool, number: int) -> Element:
        parent = lead.parent
        node = Node(lead.path, number, flags, lead.cell)
        node.in_sheet = bool(lead.cell and parent.native.in_sheet)
        role = _role(number, flags, parent, self._program.toolkit)
        handle = "{}#{},{}".format(*lead.cell) if lead.cell else lead.path
        element = Element(self._window, handle, role, parent=parent, box=box and Rect(*box), native=node)
        # Other containers list their children in the order in which they were made.
        toolkit = self._program.toolkit
        element.in_order = toolkit == "chromium" or (toolkit == "gtk3" and number == Role.FILLER)
        if node.in_sheet and lead.cell:
            element.take_label(f"{tables.letters(lead.cell[2])}{lead.cell[1] + 1}")
        if number == Role.VIEWPORT:  # in GTK 3 it stops saying that it shows once it is scrolled
            shown = parent.showing and bool(flags & State.VISIBLE)
        element.states = states_of(element, shown)
        parent.children.append(element)
        return element

    def _expand(self, level: list[Element], requests: Sequence[details.Request] = ()) -> list[_Lead]:
        leads: list[_Lead] = []

        def take_children(element: Element, children: list[tuple[str, str]] | None) -> None:
            leads.extend(_Lead(element, child[1]) for child in children or ())

        parents = []
        for element in filter(self._may_have_children, level):
            on_demand = element.native.flags & State.MANAGES_DESCENDANTS
            if on_demand and (span := tables.span(self._program, element, hidden=self._hidden)):
                leads += self._cells(element, span)
            else:
                parents.append(element)
        details.answer(self._program, [*requests, *((e, atspi.CHILDREN, take_children) for e in parents)])
        return leads

    def _may_have_children(self, element: Element) -> bool:
        role, node, toolkit = element.role, element.native, self._program.toolkit
        if role in _CHILDLESS or node.in_sheet or not (element.showing or self._hidden):
            return False
        if role == "label":
            return toolkit == "chromium" and node.role == Role.LABEL
        if role in _PRESSABLE:
            # An expander holds what it hides, GTK 4 keeps the text below, and Qt a button's menu.
            return self._gtk4 or bool(node.flags & State.EXPANDABLE) or (self._hidden and toolkit == "qt")
        if toolkit == "qt" and role in (*MENU_ITEMS, *CELLS, "tab", "option"):
            return role in MENU_ITEMS and (self._hidden or bool(node.flags & State.FOCUSED))
        if role in MENU_ITEMS and toolkit == "gtk3":
            return node.role == Role.MENU and (self._hidden or bool(node.flags & State.SELECTED))
        return True

    def _cells(self, table: Element, span: tables.Span) -> Iterator[_Lead]:
        path, sheet = table.native.path, tables.is_sheet(table)
        numbers = [*([] if sheet or table.role == "listbox" else [tables.HEADER_ROW]), *span.rows]
        places = list(product(numbers, span.columns))
        cells = self._program.ask([(path, tables.cell_at(*place)) for place in places])
        rows = dict.fromkeys(numbers, table)
        if table.role != "listbox":
            for number in numbers:
                node = Node(path, 0, State.SENSITIVE, in_sheet=sheet)
                rows[number] = Element(self._window, f"{path}#{number}", "row", parent=table, native=node)
                rows[number].states = table.states & {"hidden"}
            table.children += rows.values()
        for (number, column), cell in zip(places, cells, strict=True):
            if cell:
                yield _Lead(rows[number], cell[1], (path, number, column))

    def _settle_rows(self) -> None:
        """A row that we made up shows as its cells do."""
        for table in (e for e in self._elements if e.role == "table"):
            table.children = [row for row in table.children if row.role != "row" or row.children]
            for row in table.children:
                if row.role == "row" and not any(cell.showing for cell in row.children):
                    row.states |= {"hidden"}

    def _name_the_nameless(self) -> None:
        for element in self._elements:
            if element.role in NAMED_BY_CONTENT | CELLS and (self._gtk4 or not element.name):
                name_by_content(element)
        # GTK 3 names a combo box for its value, and GTK 4 garbles the name that it takes from a label.
        doubtful = [
            element
            for element in self._elements
            if element.role in FIELDS or element.role in (*_PRESSABLE, "table", "listbox")
            if not element.name or element.role == "combobox" or (self._gtk4 and element.role in FIELDS)
        ]
        if self._program.toolkit == "qt":  # which has named the rest for their labels already
            doubtful = [element for element in doubtful if element.role == "combobox"]
        labels = self._related(doubtful, atspi.LABELLED_BY)
        text = self._program.whole_text if self._gtk4 else atspi.NAME
        for element, name in zip(
            labels, self._program.ask([(p, text) for p in labels.values()]), strict=True
        ):
            if name and name.strip():
                element.native.label = name
                element.take_label(name.strip())
        nameless = [e for e in self._elements if e.role in _PRESSABLE and not e.name]
        if self._program.toolkit == "gtk3":
            toggles = [
                e
                for e in self._elements
                if e.native.role == Role.TOGGLE_BUTTON and (e.labelled or not e.name)
            ]
            details.answer(self._program, [(e, atspi.FIRST_ACTION, _tell_a_switch) for e in toggles])
        details.answer(
            self._program, [(e, atspi.DESCRIPTION, _name_by_tooltip) for e in nameless if e.role != "switch"]
        )

    def _related(self, elements: list[Element], relation: int) -> dict[Element, str]:
        found = self._program.ask([(element.native.path, atspi.RELATIONS) for element in elements])
        return {
            element: targets[0][1]
            for element, relations in zip(elements, found, strict=True)
            for kind, targets in relations or ()
            if kind == relation and targets
        }

    def _put_pages_under_tabs(self) -> None:
        """As GTK 3 has them. GTK 4 also needs this to tell which page is showing."""
        tabs = [element for element in self._elements if element.role == "tab"]
        if self._gtk4:
            by_path = {element.native.path: element for element in self._elements}
            controlled = self._related(tabs, atspi.CONTROLLER_FOR)
            # A tab points to a holder that is not in the tree, whose one child is the page.
            inside = self._program.ask([(path, atspi.CHILDREN) for path in controlled.values()])
            paths = zip(controlled.items(), inside, strict=True)
            found = [
                (tab, by_path.get(path) or (each and by_path.get(each[0][1]))) for (tab, path), each in paths
            ]
            pages = [(tab, page) for tab, page in found if page]
        else:
            stacks = (e for e in self._elements if e.native.role == Role.LAYERED_PANE)
            pages = [pair for stack in stacks for pair in _qt_pages(stack)]
        for tab, page in pages:
            if page in tab.ancestors():
                continue
            tab.adopt(page)
            if self._gtk4 and "selected" not in tab.states:
                for element in page.walk():
                    element.states |= {"hidden"}
                if not self._hidden:
                    tab.children.remove(page)


def _role(number: int, flags: int, parent: Element, toolkit: str) -> str:
    role = atspi.ROLES.get(number, "generic")
    if role == "menuitem" and (parent.role == "combobox" or parent.inside("combobox")):
        return "option"
    if number == Role.MENU and toolkit == "gtk3" and parent.role in ("menubar", "menu", "menuitem"):
        return "menuitem"  # GTK 3 makes one element of an item and its submenu
    if role == "list" and toolkit != "chromium":
        return "listbox"
    if role == "listitem" and (flags & State.SELECTABLE or parent.role == "listbox"):
        return "option"
    return "label" if role == "cell" and parent.role == "cell" else role


def _tell_a_switch(element: Element, action: str | None) -> None:
    """GTK 3 calls a switch a toggle button."""
    if action == "toggle":
        element.role, element.states = "switch", element.states - {"pressed"}


def _name_by_tooltip(element: Element, description: str | None) -> None:
    if description:
        element.take_label(_MARKUP.sub("", description).strip().partition("\n")[0])


def _qt_pages(stack: Element) -> list[tuple[Element, Element]]:
    beside = stack.parent.children if stack.parent else []
    tabs = [tab for bar in beside if bar.role == "tablist" for tab in bar.children if tab.role == "tab"]
    if len(tabs) != len(stack.children):  # only the page that is showing was read
        tabs = [tab for tab in tabs if "selected" in tab.states]
    return list(zip(tabs, stack.children, strict=True)) if len(tabs) == len(stack.children) else []
