"""Reads the elements of windows, from their accessibility trees or by sight."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import TYPE_CHECKING

from deskhand.desktop import labels, layout
from deskhand.desktop.edit_session import EditSession
from deskhand.desktop.element import CELLS, SEEN_HANDLE, Element, Window
from deskhand.desktop.geometry import Rect, ScreenWindow
from deskhand.desktop.input import InputSession
from deskhand.desktop.protocols import AccessibilityBackend, ElementBackend, Grid, Sight
from deskhand.desktop.quirks import element_quirks, is_browser, may_need_a_flag, quirks_of
from deskhand.desktop.screen import Screen
from deskhand.desktop.wait import until
from deskhand.desktop.windows import WindowFinder, frozen
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

if TYPE_CHECKING:
    from PIL.Image import Image

_PAGE_SECONDS = 2.0
_NO_PAGE = msg(
    "no page can be read: it is still loading, or this program's accessibility is off. To turn it on, close "
    "the program and start it with ui_launch, or with ACCESSIBILITY_ENABLED=1 and "
    "--force-renderer-accessibility"
)


class Desktop(WindowFinder):
    """Joins an accessibility backend, the screen and sight into the one desktop that tools use."""

    def __init__(
        self, backend: AccessibilityBackend, screen: Screen, open_sight: Callable[[WindowFinder], Sight]
    ) -> None:
        super().__init__(backend, screen)
        self._open_sight = open_sight
        self._tab_labels = labels.TabLabels()
        self.editing = EditSession(self)

    @cached_property
    def sight(self) -> Sight:
        """Return the backend that reads pixels. It is opened on first use, as it is slow to load."""
        return self._open_sight(self)

    def backend_for(self, element: Element) -> ElementBackend:
        """Return the backend that found the element, and so can update it and act on it."""
        return self.sight if element.is_seen else self.backend

    def close(self) -> None:
        """Close the accessibility backend. The screen is closed by its own owner."""
        self.backend.close()

    def has_keyboard(self, window: Window) -> bool:
        """Return whether a window is active, and the screen agrees where it tells.

        A busy program learns late that it has lost the focus. One that is held for edits counts as active.
        """
        if not self.is_active(window):
            return False
        with suppress(DeskhandError):
            if not self.editing.is_held(window) and (native := self.on_screen(window)):
                return native.focused or native.kind == "popup"
        return True

    def read(self, window: Window, hidden: bool = False) -> Element:
        """Read a window's tree in reading order, with named fields. `hidden` adds what does not show."""
        if not window.responding:
            raise frozen(window)
        if window.handle is None:
            return Element(window, window.id, window.role, window.title)
        root = self.backend.read(window, None, hidden=hidden)
        if root.name == window.tree_title:
            root.name = window.title
        pages = labels.tab_pages(root) if hidden else []
        self._arranged(root)
        for page in pages:
            self._tab_labels.exchange(page)
        return root

    def read_every_tab(self, window: Window, select: Callable[[Element], object]) -> Element:
        """Read a window with what is hidden, after opening each tab whose fields have no names while closed.

        The tabs are left as they were. Later reads know the labels too, also in a new copy of the dialog.
        """
        opened: set[str] = set()

        def visit(root: Element, within: Element | None) -> None:
            closed = [tab for tab in labels.unlabelled_tabs(root) if tab.handle not in opened]
            if within:
                closed = [tab for tab in closed if any(a.handle == within.handle for a in tab.ancestors())]
            opened.update(tab.handle for tab in closed)
            bars = dict.fromkeys(tab.parent for tab in closed if tab.parent)
            current = [tab for bar in bars for tab in bar.children if "selected" in tab.states]
            try:
                for tab in closed:
                    select(tab)
                    until(partial(self._shows_page, tab), _PAGE_SECONDS)
                    visit(self.read(window, hidden=True), tab)
            finally:
                for tab in current:
                    select(tab)
                    until(partial(self._shows_page, tab), _PAGE_SECONDS)

        root = self.read(window, hidden=True)
        visit(root, None)
        return self.read(window, hidden=True) if opened else root

    def _shows_page(self, tab: Element) -> bool:
        """Return whether a tab's page has been laid out, which can be a frame after the tab is selected."""
        fresh = (each for each in self.read(tab.window).walk() if each.handle == tab.handle)
        return any(part.role != "label" for each in fresh for part in each.children)

    def look(self, window: Window, hidden: bool = False, *, cells: bool = True) -> Element:
        """Read a window's tree or, if that is empty, what OCR sees. A browser's is only empty while it loads.

        Without `cells`, the caller has no use for tables, so they are not checked for stale text.
        """
        root = self.read(window, hidden)
        tables = [each for each in root.walk() if each.role == "table"] if cells else []
        stale = [table for table in tables if self.recheck_cells(table)]
        if stale:
            root = self.read(window, hidden)
        if root.has_content or "gone" in root.states or is_browser(window):
            return root
        seen = self.sight.read(window)
        return seen if seen.box else root

    def look_for(self, window: Window, handle: str, *, cells: bool) -> Element:
        """Look at a window by the means that gave out this handle."""
        return self.sight.read(window) if handle.startswith(SEEN_HANDLE) else self.look(window, cells=cells)

    def is_covered(self, element: Element) -> bool:
        """Return whether the read that found an element missed a part of its window that is out of view."""
        return element.is_seen and self.sight.is_covered(element.window)

    def why_empty(self, root: Element) -> str:
        """Explain why a window or its web page shows no elements, and what to do. Empty if it shows some."""
        window = root.window
        if root.has_content:
            is_main_window = window.role == "window" and "modal" not in window.states
            if not (is_main_window and element_quirks(root).pages_need_a_flag):
                return ""
            pages = (part for part in root.walk() if part.role == "document" and part is not root)
            return "" if any(page.children for page in pages) else _NO_PAGE
        if may_need_a_flag(window):
            return _NO_PAGE
        if is_browser(window):
            return msg("no page can be read yet: the browser is still starting, and ui_wait waits for it")
        cause = msg("its tree is empty") if window.handle else msg("it offers no accessibility tree")
        return msg(
            "{cause}: its accessibility is off, or it draws its own controls, as Tk and games do. ui_launch "
            "starts a program with accessibility on (Electron needs --force-renderer-accessibility). "
            "{why_unseen}; ui_screenshot, and ui_mouse_click and ui_type with foreground, work in any window",
            cause=cause,
            why_unseen=self.sight.why_unseen(),
        )

    def read_usable(self, window: Window, *, hidden: bool, foreground: bool) -> Element:
        """Read what can be worked in a window: by sight if it has no tree, or if real input is allowed."""
        if not window.handle:
            self.sight.require_ocr(window)
            if foreground:
                self.sight.uncover(window)
        elif not foreground:
            return self.read(window, hidden)
        return self.look(window, hidden)

    def read_again(self, root: Element) -> Element:
        """Read a window afresh, by the means that gave this root."""
        return self.sight.read(root.window) if root.is_seen else self.read(root.window)

    def read_under(self, element: Element, hidden: bool = False) -> Element:
        """Read the part of the tree below an element. In a flat list there is nothing more."""
        if element_quirks(element).is_flat:
            return element
        return self._arranged(self.backend.read(element.window, element, hidden=hidden))

    def refresh(self, elements: Sequence[Element]) -> None:
        """Bring the name, value and states of the elements up to date."""
        for (_, backend), together in groupby(elements, lambda e: (e.window.id, self.backend_for(e))):
            backend.refresh(list(together))

    def refresh_values(self, fields: Sequence[Element]) -> None:
        """Update only the values of one window's text boxes, spin buttons and editable combo boxes."""
        if fields:
            self.backend_for(fields[0]).refresh_values([f.entry or f for f in fields])
        for field in fields:
            field.value = (field.entry or field).value

    def describe(self, fields: Sequence[Element]) -> None:
        """Fill in the `placeholder` and `description` of one window's fields, which a read leaves out."""
        for backend, together in groupby(fields, self.backend_for):
            backend.describe(list(together))

    def grid(self, table: Element, start: int, limit: int) -> Grid:
        """Read a table's or a list's rows, whether or not they are scrolled into view."""
        if grid := self.backend.grid(table, start, limit):
            return grid
        titles, lines = self._rows_in_tree(table)
        columns, *rows = [[cell_text(cell) for cell in line] for line in (titles, *lines)]
        counted = self.backend.grid(table, 0, 0) if limit else None  # a long list may have made only some
        return Grid(columns, rows[start : start + limit], max(len(rows), counted.total if counted else 0))

    def row_cells(self, table: Element, number: int) -> list[Element]:
        """Return the cells of the row that `grid` gives this number, or none if there is no such row."""
        cells = self.backend.read_row(table, number)
        if cells is None:
            cells = next(iter(self._rows_in_tree(table)[1][number:]), [])
        return cells

    def _rows_in_tree(self, table: Element) -> tuple[list[Element], list[list[Element]]]:
        """Read a table's titles, and the cells of each of its other rows, from its children."""
        parts = list(self.read_under(table, hidden=True).walk())[1:]
        lines = [[cell for cell in row.children if cell.role in CELLS] for row in parts if row.role == "row"]
        lines = lines or [[item] for item in parts if item.role in ("option", "listitem", "treeitem")]
        # The titles come first, or on macOS last.
        ends = (0, -1) if lines else ()
        titled = [end for end in ends if {cell.role for cell in lines[end]} == {"columnheader"}]
        return lines.pop(titled[0]) if titled else [], lines

    def recheck_cells(self, table: Element, *, every_row: bool = False) -> bool:
        """Make later reads give the text that is drawn in the selected rows, or in every row in view.

        It takes a frame for each row, and is needed only for GTK 3. Returns whether any cell was stale.
        """
        canvas = WindowCanvas(self, table.root)
        return table.showing and self.backend_for(table).recheck_cells(table, canvas, every_row=every_row)

    def row_count(self, table: Element) -> int:
        """Count the rows of a table or a list."""
        return self.grid(table, 0, 0).total

    def screen_box(self, element: Element) -> Rect:
        """Return where an element is on the screen, or raise NOT_FOUND."""
        if box := self.screen_boxes([element])[0]:
            return box
        hint = msg("ui_scroll_to brings it into view")
        raise DeskhandError(Code.NOT_FOUND, msg("{element} is not on the screen", element=element), hint)

    def screen_boxes(self, elements: Sequence[Element]) -> list[Rect | None]:
        """Return where the elements of one tree are on the screen, with None for those that are not on it."""
        if elements[0].is_seen:
            return self.sight.screen_boxes(elements)
        top = elements[0].root
        native = self.require_on_screen(top.window)
        if top.window.handle is None:
            return [native.bounds for _ in elements]
        pages = {element: page for element in elements if (page := _scaled_page(element))}
        around = [part for page in set(pages.values()) for part in (page, page.parent) if part]
        self.backend.locate([top, *elements, *around])

        def place(element: Element) -> Rect | None:
            if not (element.box and top.box and element.showing):
                return None
            page = pages.get(element)
            if page and page.box and page.parent and page.parent.box:
                return element.box.mapped(page.box, native.place(page.parent.box, top.box))
            return native.place(element.box, top.box)

        return [place(element) for element in elements]

    @contextmanager
    def real_input(self, window: Window, checkpoint: Callable[[], None]) -> Iterator[InputSession]:
        """Bring a window to the front, and open an input session that stops if the person types."""

        def check() -> None:
            checkpoint()
            self.editing.check()

        self.editing.before_real_input(window)
        with self.screen.foreground(self.on_screen(window), check, lambda: self.is_active(window)) as session:
            yield session

    def _arranged(self, root: Element) -> Element:
        layout.arrange(root, lambda elements: self.backend.locate(elements) if elements else None)
        labels.name_the_rest(root, self.describe)
        return root


@dataclass
class WindowCanvas:
    """Implements `Canvas` for one window. It asks the screen only when needed, and takes one picture."""

    _desktop: Desktop
    _root: Element

    def redraw(self, area: Rect) -> bool:
        """Touch the area with a pretended pointer, so that its program draws it again."""
        # A window behind a modal dialog ignores the pointer.
        if self._native is None or self._native.minimized or self._root.window.blocker:
            return False
        # An expose event would be served from a cache, but what the pointer touches is really drawn.
        return self._desktop.screen.brush(self._native, self._in_pixels(area).center)

    def text_in(self, area: Rect) -> str:
        """Return the line that OCR reads in the area, or nothing if it is covered."""
        return self._read_line(self._in_pixels(area)) if self._read_line else ""

    @contextmanager
    def offscreen(self) -> Iterator[Callable[[Rect], "Image"] | None]:
        """Yield a way to take pictures of areas, also where they are covered, or None if there is none."""
        if self._native is None:
            yield None
            return
        with self._desktop.screen.offscreen(self._native) as take:
            yield (lambda area: take(self._in_pixels(area))) if take else None

    @cached_property
    def _native(self) -> ScreenWindow | None:
        return self._root.window.native or self._desktop.on_screen(self._root.window)

    @cached_property
    def _read_line(self) -> Callable[[Rect], str] | None:
        return self._desktop.sight.line_reader(self._root.window) if self._native else None

    @cached_property
    def _scale(self) -> int:
        self._desktop.backend.locate([self._root])
        if not (self._native and self._root.box):
            return 1
        return max(1, round(self._native.bounds.width / max(1, self._root.box.width)))

    def _in_pixels(self, area: Rect) -> Rect:
        return Rect(*(length * self._scale for length in area))


def _scaled_page(element: Element) -> Element | None:
    """Return the web page around an element, if its toolkit measures pages in other units than windows."""
    pages = [part for part in (element, *element.ancestors()) if part.role == "document"]
    return pages[-1] if pages and quirks_of(element.window).pages_in_physical_pixels else None


def cell_text(cell: Element) -> str:
    """Return the text of a cell or of a list's item."""
    if cell.role == "cell" and cell.value is not None:  # Its name then says only where it is.
        return cell.value
    return cell.name or " ".join(filter(None, (part.value or part.name for part in cell.walk())))
