"""Reads a window's tree one level at a time, with all of a level's calls in flight together."""

import re
from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import Any, NamedTuple

from deskhand.desktop.element import CELLS, FIELDS, MENU_ITEMS, Element, Window
from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.linux.atspi import constants as atspi
from deskhand.desktop.platforms.linux.atspi import properties, tables, web
from deskhand.desktop.platforms.linux.atspi.application import Accessible, AtspiApplication, app_of
from deskhand.desktop.platforms.linux.atspi.constants import AtspiRole, AtspiState
from deskhand.desktop.quirks import AtspiQuirks, ComboValue
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

MAX_ELEMENTS = 100_000

_FORM_CONTROLS = FIELDS | {"checkbox", "switch", "radio"}
_MAX_PAGES = 40  # a container with more children is a list, and no stack
_CHILDLESS = frozenset({"textbox", "spinbutton", "slider", "scrollbar", "separator", "img", "terminal"})
_MARKUP = re.compile(r"</?\w+[^>]*>")
_PRESSABLE = frozenset({"button", "checkbox", "radio", "switch"})
_NAMED_BY_CONTENT = properties.NAMED_BY_CONTENT | CELLS
_LABELLED = FIELDS | _PRESSABLE | {"table", "listbox"}


class _Pending(NamedTuple):
    """Holds an accessible whose path is known, and which has not been queried yet."""

    parent: Element
    path: str
    cell: tuple[str, int, int] | None = None


class TreeReader:
    """Reads one tree, once. With `hidden`, it includes the elements that are not showing."""

    def __init__(
        self,
        app: AtspiApplication,
        window: Window,
        *,
        hidden: bool,
        cells: dict[str, tables.CellRange] | None = None,
        abridged: str = "",
    ) -> None:
        self._app = app
        self._abridged = abridged  # The path of a table, of which only the first and last rows are read.
        self._chosen_cells = cells or {}  # By a table's path, the only cells to read of it.
        self._window = window
        self._hidden = hidden
        self._quirks = app.quirks
        self._covered = web.is_covered(app, window)
        self._seen = {atspi.NULL}  # A missing cell or child has this path, and so is never read.
        self._elements: list[Element] = []
        self._texts: dict[Element, str] = {}  # the text between the children of Firefox's containers
        self._child_paths: dict[Element, list[str]] = {}

    def read(self, under: Element | None, popups: Sequence[str]) -> Element:
        """Return the tree under an element, or the whole window's with these popups as its children."""
        window = self._window
        if under:
            root = Element(
                window,
                under.handle,
                under.role,
                under.name,
                parent=under.parent,
                labelled=under.labelled,
                native=under.native,
            )
        else:
            root = Element(
                window, window.handle.path, window.role, native=Accessible(window.handle.path, 0, 0)
            )
        properties.refresh(self._app, [root])
        self._seen.add(root.native.path)
        self._descend(self._expand([root]))
        self._descend([_Pending(root, popup) for popup in popups])
        self._settle_rows()
        for parent, text in self._texts.items():
            web.insert_text(parent, text, self._child_paths[parent])
        if self._quirks.is_browser:
            web.find_scripted_controls(self._app, self._elements)
        self._fill_in_names()
        if self._quirks.list_boxes_lay_out_forms:
            _flatten_form_lists(self._quirks, [root, *self._elements])
        self._put_pages_under_tabs()
        properties.read_dependent_values(self._app, [root, *self._elements])
        return root

    def _descend(self, queue: list[_Pending]) -> None:
        while queue:
            if len(self._seen) > MAX_ELEMENTS:
                message = msg(
                    "{window} holds over {limit:,} elements", window=self._window, limit=MAX_ELEMENTS
                )
                raise DeskhandError(Code.LIMIT, message, msg("read one part of it, with `root`"))
            level = self._identify(queue)
            if self._quirks.showing_only_on_windows:
                level = self._hide(level, self._left_pages(level))
            elif self._covered:
                level = self._hide(level, self._other_tabs(level))
            self._elements += level
            queue = self._expand(level, [r for e in level for r in properties.queries_for(self._app, e)])

    def _identify(self, queue: list[_Pending]) -> list[Element]:
        """Query the states and roles of pending accessibles, and return elements for those wanted."""
        fresh = []
        for pending in queue:
            if pending.path not in self._seen:
                self._seen.add(pending.path)
                fresh.append(pending)
        paths = [pending.path for pending in fresh]
        flags = self._app.states(paths)
        if self._covered:
            flags = web.as_if_uncovered(self._app, paths, flags)
        boxes: list[Any] = [None] * len(fresh)
        if self._quirks.showing_only_on_windows:
            boxes = self._app.query([(path, self._app.extents) for path in paths])
        wanted = []
        for pending, bits, box in zip(fresh, flags, boxes, strict=True):
            if not bits & AtspiState.DEFUNCT:
                shown = properties.is_showing(pending.parent, bits, box)
                shown = shown and not properties.is_closed_list(pending.parent, bits)
                if shown or self._hidden or self._always_wants(pending.parent, bits):
                    wanted.append((pending, bits, box, shown))
        unknown = [pending.path for pending, *_ in wanted if not pending.parent.native.in_sheet]
        roles = dict(zip(unknown, self._app.query([(path, atspi.ROLE) for path in unknown]), strict=True))
        return [self._make(*each, roles.get(each[0].path, AtspiRole.CELL) or 0) for each in wanted]

    def _left_pages(self, level: list[Element]) -> set[Element]:
        """Return the pages that a GTK 4 stack has left, and the rows that a list has scrolled away.

        Both keep their last place, on top of what shows there now.
        """
        parents = dict.fromkeys(element.parent for element in level if element.parent and element.showing)
        pages = [page for parent in parents for page in _overlapping(parent.children)]
        rows = [e for e in level if e.role in ("row", "option") and e.showing]
        return properties.find_unmapped(self._app, pages + rows * (len(rows) > _MAX_PAGES))

    def _other_tabs(self, level: list[Element]) -> set[Element]:
        """Return the pages in a browser's background tabs."""
        pages = [e for e in level if e.native.in_page and e.parent and not e.parent.native.in_page]
        current = self._app.related([self._window.handle.path], atspi.EMBEDS) if pages else []
        return {page for page in pages if page.native.path not in current}

    def _hide(self, level: list[Element], pages: set[Element]) -> list[Element]:
        """Mark pages as hidden, and return the elements of the level that are still wanted."""
        for page in pages:
            page.states |= {"hidden"}
            if page.parent and not self._hidden:
                page.parent.children.remove(page)
        return level if self._hidden else [element for element in level if element not in pages]

    def _always_wants(self, parent: Element, flags: int) -> bool:
        """Tell whether to read a child that says that it is hidden.

        A browser tells a combo box's value only through its closed list, and a viewport may be wrong.
        """
        if self._quirks.is_browser:
            return parent.role == "combobox"
        return parent.native.role == AtspiRole.SCROLL_PANE and bool(flags & AtspiState.VISIBLE)

    def _make(self, pending: _Pending, flags: int, box: Any, shown: bool, number: int) -> Element:
        parent, quirks = pending.parent, self._quirks
        if quirks.time_fields_are_panels and web.is_time_field(number, flags, parent):
            number = AtspiRole.DATE_EDITOR
        node = Accessible(pending.path, number, flags, pending.cell)
        node.in_sheet = bool(pending.cell and parent.native.in_sheet)
        node.in_page = parent.native.in_page or number == AtspiRole.WEB_DOCUMENT
        is_rendered_cell = pending.cell and quirks.draws_with_renderers
        role = "cell" if is_rendered_cell else _role(number, flags, parent, quirks)
        handle = "{}#{},{}".format(*pending.cell) if pending.cell else pending.path
        element = Element(self._window, handle, role, parent=parent, box=box and Rect(*box), native=node)
        # Other containers list their children in the order in which they were made.
        element.in_order = quirks.is_browser or (quirks.boxes_in_order and number == AtspiRole.FILLER)
        element.in_order |= quirks.recycles_rows and number == AtspiRole.LIST
        if node.in_sheet and pending.cell:
            element.take_label(f"{tables.column_name(pending.cell[2])}{pending.cell[1] + 1}")
        if number == AtspiRole.VIEWPORT:  # In GTK 3 it stops saying that it shows once it is scrolled.
            shown = parent.showing and bool(flags & AtspiState.VISIBLE)
        element.states = properties.states_of(self._app, element, shown)
        parent.children.append(element)
        return element

    def _expand(
        self, level: list[Element], queries: Sequence[properties.PropertyQuery] = ()
    ) -> list[_Pending]:
        """Return the children of a level. The level's own property queries go in the same batch."""
        queue: list[_Pending] = []

        def set_children(element: Element, children: list[tuple[str, str]] | None) -> None:
            paths = [path for _, path in children or ()]
            if self._abridged and self._abridged in (e.native.path for e in (element, *element.ancestors())):
                paths = self._without_inner_rows(paths)
            self._child_paths[element] = paths
            queue.extend(_Pending(element, path) for path in self._child_paths[element])

        def set_text(element: Element, text: str | None) -> None:
            self._texts[element] = text or ""

        parents = []
        for element in filter(self._may_have_children, level):
            span = self._chosen_cells.get(element.native.path)
            if not span and tables.makes_cells_on_demand(self._app, element):
                span = tables.cells_to_read(self._app, element, hidden=self._hidden)
            if span:
                queue += self._cells(element, span)
            else:
                parents.append(element)
        children = [(parent, atspi.CHILDREN, set_children) for parent in parents]
        texts = [(e, self._app.whole_text, set_text) for e in parents if web.holds_text(self._app, e)]
        # A Qt tool button has its menu as a child, but counts it only if it is a split button.
        buttons = [e for e in parents if e.role == "button" and self._quirks.buttons_hold_menus]
        menus = [(e, atspi.FIRST_CHILD, lambda e, menu: set_children(e, menu and [menu])) for e in buttons]
        properties.run_queries(self._app, [*queries, *menus, *children, *texts])
        return queue

    def _without_inner_rows(self, paths: list[str]) -> list[str]:
        """Keep a table's first and last row, and what lies near its ends and is no row, such as a pager."""
        ends = list(dict.fromkeys(paths[:_MAX_PAGES] + paths[-_MAX_PAGES:]))
        roles = self._app.query([(path, atspi.ROLE) for path in ends])
        rows = [
            p for p, role in zip(ends, roles, strict=True) if atspi.ROLES.get(role) in ("row", "listitem")
        ]
        return [path for path in ends if path not in rows[1:-1]]

    def _may_have_children(self, element: Element) -> bool:
        role, node, quirks = element.role, element.native, self._quirks
        if node.in_sheet or not (element.showing or self._hidden):
            return False
        if role in _CHILDLESS:
            # A date field's parts take its input, and so does the text box in Swing's spinner.
            return node.role == AtspiRole.DATE_EDITOR or (
                quirks.spinners_hold_text_boxes and role == "spinbutton"
            )
        if role == "label":
            return web.holds_text(self._app, element) or (
                quirks.labels_have_children and node.role == AtspiRole.LABEL
            )
        if quirks.draws_with_renderers and role in (*CELLS, "option"):
            return False
        if role in _PRESSABLE:
            # An expander holds what it hides, GTK 4 keeps the text below, and Qt a button's menu.
            is_expander = bool(node.flags & AtspiState.EXPANDABLE)
            return is_expander or quirks.buttons_have_children or (self._hidden and quirks.buttons_hold_menus)
        if quirks.items_are_leaves and role in (*MENU_ITEMS, *CELLS, "tab", "option"):
            return role in MENU_ITEMS and (self._hidden or bool(node.flags & AtspiState.FOCUSED))
        if role in MENU_ITEMS and quirks.selection_opens_submenus:
            return node.role == AtspiRole.MENU and (self._hidden or bool(node.flags & AtspiState.SELECTED))
        return True

    def _cells(self, table: Element, span: tables.CellRange) -> Iterator[_Pending]:
        """Give a table a row element for each row in the range, and yield the cells of each."""
        path, sheet = table.native.path, tables.is_sheet(table)
        # Swing's titles are labels beside the table.
        is_titled = not sheet and table.role != "listbox" and not self._quirks.draws_with_renderers
        is_titled = is_titled and path not in self._chosen_cells
        numbers = [*([tables.HEADER_ROW] if is_titled else []), *span.rows]
        cells = tables.cell_paths(self._app, path, numbers, span.columns)
        rows = dict.fromkeys(numbers, table)
        if table.role != "listbox":
            for number in numbers:
                node = Accessible(path, 0, AtspiState.SENSITIVE, in_sheet=sheet)
                rows[number] = Element(
                    self._window,
                    f"{path}#{number}",
                    "row",
                    states=table.states & {"hidden"},
                    parent=table,
                    native=node,
                )
            table.children += rows.values()
        for (number, column), cell in zip(product(numbers, span.columns), cells, strict=True):
            yield _Pending(rows[number], cell, (path, number, column))

    def _settle_rows(self) -> None:
        """Drop the made-up rows that got no cells, and hide those whose cells are all hidden."""
        for table in (e for e in self._elements if e.role in ("table", "tree")):
            table.children = [row for row in table.children if row.role != "row" or row.children]
            for row in table.children:
                if row.role == "row" and not any(cell.showing for cell in row.children):
                    row.states |= {"hidden"}

    def _fill_in_names(self) -> None:
        """Name the elements that have no usable name for their content, their label or their tooltip."""
        for element in self._elements:
            if element.role in _NAMED_BY_CONTENT and (self._quirks.buttons_have_children or not element.name):
                properties.name_by_content(element)
        if not self._quirks.is_browser:
            self._name_by_labels()
        nameless = [e for e in self._elements if e.role in _PRESSABLE and not e.name]
        if self._quirks.switches_are_toggle_buttons:
            toggles = [
                e
                for e in self._elements
                if e.native.role == AtspiRole.TOGGLE_BUTTON and (e.labelled or not e.name)
            ]
            properties.run_queries(self._app, [(e, atspi.FIRST_ACTION, _mark_switch) for e in toggles])
        properties.run_queries(
            self._app, [(e, atspi.DESCRIPTION, _name_by_tooltip) for e in nameless if e.role != "switch"]
        )

    def _name_by_labels(self) -> None:
        """Name fields and buttons for the labels that a LABELLED_BY relation ties to them."""
        garbled = self._quirks.garbles_label_names
        # GTK 3 names a combo box for its value, so its name is never trusted.
        doubtful = [
            element
            for element in self._elements
            if element.role in _LABELLED
            and (not element.name or element.role == "combobox" or (garbled and element.role in FIELDS))
        ]
        if self._quirks.names_from_labels:
            doubtful = [element for element in doubtful if element.role == "combobox"]
        labels = self._related(doubtful, atspi.LABELLED_BY)
        method = self._app.whole_text if garbled else atspi.NAME
        names = self._app.query([(path, method) for path in labels.values()])
        for element, name in zip(labels, names, strict=True):
            if name and name.strip():
                element.native.label = name
                element.take_label(name.strip())

    def _related(self, elements: list[Element], relation: int) -> dict[Element, str]:
        found = self._app.query([(element.native.path, atspi.RELATIONS) for element in elements])
        return {
            element: targets[0][1]
            for element, relations in zip(elements, found, strict=True)
            for kind, targets in relations or ()
            if kind == relation and targets
        }

    def _put_pages_under_tabs(self) -> None:
        """Make each page a child of its tab, as in GTK 3. In GTK 4 this also tells which page is showing."""
        if self._quirks.tabs_control_pages:
            pages = self._controlled_pages()
        else:
            stacks = (e for e in self._elements if e.native.role == AtspiRole.LAYERED_PANE)
            pages = [pair for stack in stacks for pair in _stacked_pages(stack)]
        for tab, page in pages:
            if page in tab.ancestors():
                continue
            tab.adopt(page)
            if self._quirks.tabs_control_pages and "selected" not in tab.states:
                for element in page.walk():
                    element.states |= {"hidden"}
                if not self._hidden:
                    tab.children.remove(page)

    def _controlled_pages(self) -> list[tuple[Element, Element]]:
        """Pair each tab with the page that its CONTROLLER_FOR relation leads to."""
        by_path = {element.native.path: element for element in self._elements}
        targets = self._related([e for e in self._elements if e.role == "tab"], atspi.CONTROLLER_FOR)
        # A tab may point to a holder that is not in the tree, whose one child is the page.
        inside = self._app.query([(path, atspi.CHILDREN) for path in targets.values()])
        pages = []
        for (tab, path), children in zip(targets.items(), inside, strict=True):
            page_path = children[0][1] if children and path not in by_path else path
            if page_path in by_path:
                pages.append((tab, by_path[page_path]))
        return pages


def read_row(table: Element, number: int) -> list[Element] | None:
    """Read one row of a table whose cells are asked for by place. Returns None for any other table."""
    if (span := tables.row_range(table, number)) is None:
        return None
    reader = TreeReader(app_of(table), table.window, hidden=True, cells={table.native.path: span})
    return [part for part in reader.read(table, ()).walk() if part.native.cell]


def read_around(table: Element) -> Element:
    """Read the page that holds a table, with only the first and the last of the table's own rows."""
    reader = TreeReader(app_of(table), table.window, hidden=True, abridged=table.native.path)
    return reader.read(table.inside("document"), ())


def _role(number: int, flags: int, parent: Element, quirks: AtspiQuirks) -> str:
    """Return the ARIA role of an accessible, which for some depends on the parent."""
    role = atspi.ROLES.get(number, "generic")
    if role == "menuitem" and (parent.role == "combobox" or parent.inside("combobox")):
        return "option"
    in_menu = parent.role in ("menubar", "menu", "menuitem")
    if number == AtspiRole.MENU and quirks.merges_submenus and in_menu:
        return "menuitem"
    if quirks.headers_are_fillers and parent.role == "row" and number == AtspiRole.FILLER:
        return "columnheader"
    if role == "list" and not quirks.is_browser:
        return "generic" if parent.role == "table" else "listbox"  # GTK 4 keeps a table's rows in a list
    if quirks.draws_with_renderers and role == "label" and parent.role in ("listbox", "tree", "treeitem"):
        return "option" if parent.role == "listbox" else "treeitem"
    if role == "listitem" and (flags & AtspiState.SELECTABLE or parent.role == "listbox"):
        return "option"
    return "label" if role == "cell" and parent.role == "cell" else role


def _overlapping(siblings: list[Element]) -> list[Element]:
    """Return the showing siblings that cover another's middle, or whose middle another covers."""
    placed = [(element, element.box) for element in siblings if element.box and element.showing]
    if not 1 < len(placed) <= _MAX_PAGES:
        return []
    pairs = (pair for pair in permutations(placed, 2) if pair[0][1].holds(*pair[1][1].center))
    return list(dict.fromkeys(element for pair in pairs for element, _ in pair))


def _mark_switch(element: Element, action: str | None) -> None:
    """Give a toggle button the role of a switch if its action says that it is one."""
    if action == "toggle":
        element.role, element.states = "switch", element.states - {"pressed"}


def _name_by_tooltip(element: Element, description: str | None) -> None:
    if description:
        element.take_label(_MARKUP.sub("", description).strip().partition("\n")[0])


def _stacked_pages(stack: Element) -> list[tuple[Element, Element]]:
    """Pair the pages of a Qt stack with the tabs in the bar beside it."""
    beside = stack.parent.children if stack.parent else []
    tabs = [tab for bar in beside if bar.role == "tablist" for tab in bar.children if tab.role == "tab"]
    if len(tabs) != len(stack.children):  # Only the page that is showing was read.
        tabs = [tab for tab in tabs if "selected" in tab.states]
    return list(zip(tabs, stack.children, strict=True)) if len(tabs) == len(stack.children) else []


def _flatten_form_lists(quirks: AtspiQuirks, elements: Sequence[Element]) -> None:
    """Make a plain list of each list box that lays out fields, and name each field for its row's title."""
    for box in (element for element in elements if element.role == "listbox"):
        if box.inside("combobox"):
            if quirks.combo_value is ComboValue.LABEL:
                _hide_value_list(box)
        elif _controls_in(box):
            box.role = "list"
            for row in (child for child in box.children if child.role == "option"):
                _name_by_title(row)


def _controls_in(holder: Element) -> list[Element]:
    parts = (part for part in holder.walk() if part.showing or not holder.showing)
    return [part for part in parts if part.role in _FORM_CONTROLS and not part.inside(*FIELDS)]


def _name_by_title(row: Element) -> None:
    controls = _controls_in(row)
    if any(control.role in FIELDS for control in controls):
        row.role, row.name = "listitem", ""
    labels = (part for part in row.walk() if part.role == "label" and part.showing == row.showing)
    title = next(
        (label for label in labels if label.name and not label.inside("button", *_FORM_CONTROLS)), None
    )
    if title and len(controls) == 1 and not controls[0].name:
        controls[0].take_label(title.name)


def _hide_value_list(box: Element) -> None:
    """Make plain boxes of the one-item list in which AdwComboRow shows its value.

    Its options are in another list, which scrolls.
    """
    if box.parent and box.parent.native.role != AtspiRole.SCROLL_PANE:
        for part in (box, *box.children):
            part.role = "generic"
