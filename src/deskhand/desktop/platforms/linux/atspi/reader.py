"""Reads a tree one level at a time, with all of a level's questions in flight together."""

import re
from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import Any, NamedTuple

from deskhand.desktop.element import CELLS, FIELDS, MENU_ITEMS, Element, Window
from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.linux.atspi import constants as atspi
from deskhand.desktop.platforms.linux.atspi import properties, tables, web
from deskhand.desktop.platforms.linux.atspi.application import Accessible, AtspiApplication
from deskhand.desktop.platforms.linux.atspi.constants import AtspiRole, AtspiState
from deskhand.desktop.platforms.linux.atspi.properties import (
    NAMED_BY_CONTENT,
    find_unmapped,
    is_closed_list,
    is_showing,
    name_by_content,
    refresh,
    states_of,
)
from deskhand.desktop.quirks import BROWSERS
from deskhand.errors import Code, DeskhandError

_CONTROLS = FIELDS | {"checkbox", "switch", "radio"}
MOST_ELEMENTS = 100_000
_MOST_PAGES = 40  # a container with more children is a list, and no stack
_CHILDLESS = frozenset({"textbox", "spinbutton", "slider", "scrollbar", "separator", "img", "terminal"})
_MARKUP = re.compile(r"</?\w+[^>]*>")
_PRESSABLE = frozenset({"button", "checkbox", "radio", "switch"})


def _flatten_form_lists(elements: Sequence[Element]) -> None:
    """Make a plain list of each list box that holds fields, and name each field for its row's title."""
    for box in elements:
        if box.role != "listbox":
            continue
        if box.inside("combobox"):
            _hide_face(box)
        elif _controls_in(box):
            box.role = "list"
            for row in box.children:
                _name_by_title(row)


def _controls_in(holder: Element) -> list[Element]:
    parts = (part for part in holder.walk() if part.showing or not holder.showing)
    return [part for part in parts if part.role in _CONTROLS and not part.inside(*FIELDS)]


def _name_by_title(row: Element) -> None:
    if row.role != "option":
        return
    controls = _controls_in(row)
    if any(control.role in FIELDS for control in controls):
        row.role, row.name = "listitem", ""
    labels = (part for part in row.walk() if part.role == "label" and part.showing == row.showing)
    title = next((label for label in labels if label.name and not label.inside("button", *_CONTROLS)), None)
    if title and len(controls) == 1 and not controls[0].name:
        controls[0].take_label(title.name)


def _hide_face(box: Element) -> None:
    """AdwComboRow shows its value in a list of one item. Its options are in another list, which scrolls."""
    if box.window.toolkit == "gtk4" and box.parent and box.parent.native.role != AtspiRole.SCROLL_PANE:
        for part in (box, *box.children):
            part.role = "generic"


class _Lead(NamedTuple):
    """An element that is known of, and not yet asked about."""

    parent: Element
    path: str
    cell: tuple[str, int, int] | None = None


class TreeReader:
    def __init__(self, program: AtspiApplication, window: Window, *, hidden: bool) -> None:
        self._program = program
        self._window = window
        self._hidden = hidden
        self._gtk4 = program.toolkit == "gtk4"
        self._covered = web.is_covered(program, window)
        self._seen = {atspi.NULL}
        self._elements: list[Element] = []
        self._texts: dict[Element, str] = {}  # of Firefox's containers
        self._child_paths: dict[Element, list[str]] = {}

    def read(self, under: Element | None, popups: Sequence[str]) -> Element:
        root = Element(self._window, self._window.handle[1], self._window.role)
        root.native = Accessible(root.handle, 0, 0)
        if under:
            root.handle, root.role, root.parent = under.handle, under.role, under.parent
            root.name, root.labelled, root.native = under.name, under.labelled, under.native
        refresh(self._program, [root])
        self._seen.add(root.native.path)
        self._descend(self._expand([root]))
        self._descend([_Lead(root, popup) for popup in popups])
        self._settle_rows()
        for parent, text in self._texts.items():
            web.insert_text(parent, text, self._child_paths[parent])
        if self._program.toolkit in BROWSERS:
            web.find_scripted_controls(self._program, self._elements)
        self._name_the_nameless()
        if self._program.toolkit in ("gtk3", "gtk4"):
            _flatten_form_lists([root, *self._elements])
        self._put_pages_under_tabs()
        properties.read_dependent_values(self._program, [root, *self._elements])
        return root

    def _descend(self, leads: list[_Lead]) -> None:
        while leads:
            if len(self._seen) > MOST_ELEMENTS:
                message = f"{self._window} holds over {MOST_ELEMENTS:,} elements"
                raise DeskhandError(Code.LIMIT, message, "read one part of it, with `root`")
            level = self._meet(leads)
            if self._gtk4:
                level = self._hide(level, self._left_pages(level))
            elif self._covered:
                level = self._hide(level, self._other_tabs(level))
            self._elements += level
            leads = self._expand(level, [r for e in level for r in properties.queries_for(self._program, e)])

    def _meet(self, leads: list[_Lead]) -> list[Element]:
        """The elements among these that are wanted, with their roles and states."""
        fresh = []
        for lead in leads:
            if lead.path not in self._seen:
                self._seen.add(lead.path)
                fresh.append(lead)
        ask = self._program.ask
        flags = [atspi.state_bits(found) for found in ask([(lead.path, atspi.STATE) for lead in fresh])]
        if self._covered:
            flags = web.as_if_uncovered(self._program, [lead.path for lead in fresh], flags)
        boxes: list[Any] = [None] * len(fresh)
        if self._gtk4:
            boxes = ask([(lead.path, self._program.extents) for lead in fresh])
        wanted = [
            (lead, bits, box, shown)
            for lead, bits, box in zip(fresh, flags, boxes, strict=True)
            if not bits & AtspiState.DEFUNCT
            if (shown := is_showing(lead.parent, bits, box) and not is_closed_list(lead.parent, bits))
            or self._hidden
            or self._always_wants(lead.parent, bits)
        ]
        unknown = [lead.path for lead, *_ in wanted if not lead.parent.native.in_sheet]
        roles = dict(zip(unknown, ask([(path, atspi.ROLE) for path in unknown]), strict=True))
        return [self._make(*each, roles.get(each[0].path, AtspiRole.CELL) or 0) for each in wanted]

    def _left_pages(self, level: list[Element]) -> set[Element]:
        """Return the pages that a GTK 4 stack has left. They lie on top of the one that it shows."""
        parents = dict.fromkeys(element.parent for element in level if element.parent and element.showing)
        pages = [page for parent in parents for page in _overlapping(parent.children)]
        return find_unmapped(self._program, pages)

    def _other_tabs(self, level: list[Element]) -> set[Element]:
        """Return the pages in a browser's background tabs."""
        pages = [e for e in level if e.native.in_page and e.parent and not e.parent.native.in_page]
        current = web.current_pages(self._program, self._window) if pages else set()
        return {page for page in pages if page.native.path not in current}

    def _hide(self, level: list[Element], pages: set[Element]) -> list[Element]:
        """Mark pages as hidden, and return the elements of the level that are still wanted."""
        for page in pages:
            page.states |= {"hidden"}
            if page.parent and not self._hidden:
                page.parent.children.remove(page)
        return level if self._hidden else [element for element in level if element not in pages]

    def _always_wants(self, parent: Element, flags: int) -> bool:
        """A browser tells a combo box's value only through its closed list, and a viewport may be wrong."""
        if self._program.toolkit in BROWSERS:
            return parent.role == "combobox"
        return parent.native.role == AtspiRole.SCROLL_PANE and bool(flags & AtspiState.VISIBLE)

    def _make(self, lead: _Lead, flags: int, box: Any, shown: bool, number: int) -> Element:
        parent = lead.parent
        if self._program.toolkit == "gecko" and web.is_time_field(number, flags, parent):
            number = AtspiRole.DATE_EDITOR
        node = Accessible(lead.path, number, flags, lead.cell)
        node.in_sheet = bool(lead.cell and parent.native.in_sheet)
        node.in_page = parent.native.in_page or number == AtspiRole.WEB_DOCUMENT
        role = _role(number, flags, parent, self._program.toolkit)
        if lead.cell and self._program.toolkit == "swing":  # which gives a cell the role of what draws it
            role = "cell"
        handle = "{}#{},{}".format(*lead.cell) if lead.cell else lead.path
        element = Element(self._window, handle, role, parent=parent, box=box and Rect(*box), native=node)
        # Other containers list their children in the order in which they were made.
        toolkit = self._program.toolkit
        element.in_order = toolkit in BROWSERS or (toolkit == "gtk3" and number == AtspiRole.FILLER)
        if node.in_sheet and lead.cell:
            element.take_label(f"{tables.column_name(lead.cell[2])}{lead.cell[1] + 1}")
        if number == AtspiRole.VIEWPORT:  # in GTK 3 it stops saying that it shows once it is scrolled
            shown = parent.showing and bool(flags & AtspiState.VISIBLE)
        element.states = states_of(element, shown)
        parent.children.append(element)
        return element

    def _expand(self, level: list[Element], requests: Sequence[properties.PropertyQuery] = ()) -> list[_Lead]:
        leads: list[_Lead] = []

        def take_children(element: Element, children: list[tuple[str, str]] | None) -> None:
            self._child_paths[element] = [path for _, path in children or ()]
            leads.extend(_Lead(element, path) for path in self._child_paths[element])

        def take_text(element: Element, text: str | None) -> None:
            self._texts[element] = text or ""

        parents = []
        for element in filter(self._may_have_children, level):
            on_demand = tables.makes_cells_on_demand(element)
            if on_demand and (span := tables.cells_to_read(self._program, element, hidden=self._hidden)):
                leads += self._cells(element, span)
            else:
                parents.append(element)
        children = [(parent, atspi.CHILDREN, take_children) for parent in parents]
        texts = [(e, self._program.whole_text, take_text) for e in parents if web.holds_text(e)]
        # A Qt tool button has its menu as a child, but counts it only if it is a split button.
        buttons = [e for e in parents if e.role == "button" and self._program.toolkit == "qt"]
        menus = [(e, atspi.FIRST_CHILD, lambda e, menu: take_children(e, menu and [menu])) for e in buttons]
        properties.run_queries(self._program, [*requests, *menus, *children, *texts])
        return leads

    def _may_have_children(self, element: Element) -> bool:
        role, node, toolkit = element.role, element.native, self._program.toolkit
        if node.in_sheet or not (element.showing or self._hidden):
            return False
        if role in _CHILDLESS:
            # A date field's parts take its input, and so does the text box in Swing's spinner.
            return node.role == AtspiRole.DATE_EDITOR or (toolkit == "swing" and role == "spinbutton")
        if role == "label":
            return web.holds_text(element) or (toolkit == "chromium" and node.role == AtspiRole.LABEL)
        if toolkit == "swing" and role in (*CELLS, "option"):
            return False
        if role in _PRESSABLE:
            # An expander holds what it hides, GTK 4 keeps the text below, and Qt a button's menu.
            return (
                self._gtk4 or bool(node.flags & AtspiState.EXPANDABLE) or (self._hidden and toolkit == "qt")
            )
        if toolkit == "qt" and role in (*MENU_ITEMS, *CELLS, "tab", "option"):
            return role in MENU_ITEMS and (self._hidden or bool(node.flags & AtspiState.FOCUSED))
        if role in MENU_ITEMS and toolkit == "gtk3":
            return node.role == AtspiRole.MENU and (self._hidden or bool(node.flags & AtspiState.SELECTED))
        return True

    def _cells(self, table: Element, span: tables.CellRange) -> Iterator[_Lead]:
        path, sheet = table.native.path, tables.is_sheet(table)
        # Swing's titles are labels beside the table.
        is_titled = not sheet and table.role != "listbox" and self._program.toolkit != "swing"
        numbers = [*([tables.HEADER_ROW] if is_titled else []), *span.rows]
        places = list(product(numbers, span.columns))
        cells = self._program.ask([(path, tables.cell_at(*place)) for place in places])
        rows = dict.fromkeys(numbers, table)
        if table.role != "listbox":
            for number in numbers:
                node = Accessible(path, 0, AtspiState.SENSITIVE, in_sheet=sheet)
                rows[number] = Element(self._window, f"{path}#{number}", "row", parent=table, native=node)
                rows[number].states = table.states & {"hidden"}
            table.children += rows.values()
        for (number, column), cell in zip(places, cells, strict=True):
            if cell:
                yield _Lead(rows[number], cell[1], (path, number, column))

    def _settle_rows(self) -> None:
        """A row that we made up shows as its cells do."""
        for table in (e for e in self._elements if e.role in ("table", "tree")):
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
        elif self._program.toolkit in BROWSERS:  # which have named them all
            doubtful = []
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
                if e.native.role == AtspiRole.TOGGLE_BUTTON and (e.labelled or not e.name)
            ]
            properties.run_queries(self._program, [(e, atspi.FIRST_ACTION, _tell_a_switch) for e in toggles])
        properties.run_queries(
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
            stacks = (e for e in self._elements if e.native.role == AtspiRole.LAYERED_PANE)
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
    in_menu = parent.role in ("menubar", "menu", "menuitem")
    if number == AtspiRole.MENU and toolkit in ("gtk3", "swing") and in_menu:
        return "menuitem"  # these make one element of an item and its submenu
    if toolkit == "gtk4" and parent.role == "row" and number == AtspiRole.FILLER:
        return "columnheader"
    if role == "list" and toolkit not in BROWSERS:
        return "generic" if parent.role == "table" else "listbox"  # GTK 4 keeps a table's rows in a list
    if toolkit == "swing" and role == "label" and parent.role in ("listbox", "tree", "treeitem"):
        return "option" if parent.role == "listbox" else "treeitem"
    if role == "listitem" and (flags & AtspiState.SELECTABLE or parent.role == "listbox"):
        return "option"
    return "label" if role == "cell" and parent.role == "cell" else role


def _overlapping(siblings: list[Element]) -> list[Element]:
    """Return those that are showing and that cover a sibling's middle, or whose middle a sibling covers."""
    placed = [(element, element.box) for element in siblings if element.box and element.showing]
    if not 1 < len(placed) <= _MOST_PAGES:
        return []
    pairs = (pair for pair in permutations(placed, 2) if pair[0][1].holds(*pair[1][1].center))
    return list(dict.fromkeys(element for pair in pairs for element, _ in pair))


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
