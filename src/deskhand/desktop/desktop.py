"""The desktop as tools see it: windows, and the trees in them."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from itertools import groupby
from typing import TYPE_CHECKING

from deskhand.desktop import labels, layout, windows
from deskhand.desktop.edit_session import EditSession
from deskhand.desktop.element import CELLS, Element, Window
from deskhand.desktop.geometry import Rect, ScreenWindow
from deskhand.desktop.input import InputSession
from deskhand.desktop.protocols import AccessibilityBackend, Grid
from deskhand.desktop.quirks import BROWSERS
from deskhand.desktop.screen import Screen, windows_unlisted
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.system.liveness import start_time

if TYPE_CHECKING:
    from PIL.Image import Image


class WindowCanvas:
    """Nothing is asked of the screen until it is needed, and the window's picture is taken only once."""

    def __init__(self, desktop: "Desktop", element: Element) -> None:
        self._desktop = desktop
        self._top = [element, *element.ancestors()][-1]

    def redraw(self, area: Rect) -> bool:
        # A window behind a modal dialog ignores the pointer.
        if self._native is None or self._native.minimized or self._top.window.blocker:
            return False
        # An expose event would be served from a cache, but what the pointer touches is really drawn.
        return self._desktop.screen.brush(self._native, self._in_pixels(area).center)

    def text_in(self, area: Rect) -> str:
        if self._picture is None:
            return ""
        import numpy as np

        from deskhand.desktop.vision import ocr

        x, y, width, height = pixels = self._in_pixels(area)
        if any(map(pixels.overlap, self._desktop.sight.memory(self._top.window).camera.covers)):
            return ""
        return ocr.read_line(np.asarray(self._picture.crop((x, y, x + width, y + height))))

    @cached_property
    def _native(self) -> ScreenWindow | None:
        return self._top.window.native or self._desktop.on_screen(self._top.window)

    @cached_property
    def _picture(self) -> "Image | None":
        from deskhand.desktop.vision.backend import has_ocr

        return self._desktop.sight.picture(self._top.window) if has_ocr() and self._native else None

    @cached_property
    def _scale(self) -> int:
        self._desktop.backend.locate([self._top])
        if not (self._native and self._top.box):
            return 1
        return max(1, round(self._native.bounds.width / max(1, self._top.box.width)))

    def _in_pixels(self, area: Rect) -> Rect:
        return Rect(*(length * self._scale for length in area))


if TYPE_CHECKING:
    from deskhand.desktop.vision.backend import SightBackend

_PAGE_SECONDS = 2.0
FROZEN_SECONDS = 5.0
START_UP_SECONDS = 3.0  # a new program's window can be on the screen before its tree is on offer


class Desktop:
    def __init__(self, backend: AccessibilityBackend, screen: Screen) -> None:
        self.backend = backend
        self.screen = screen
        self._tab_labels = labels.TabLabels()
        self.editing = EditSession(self)

    @cached_property
    def sight(self) -> "SightBackend":
        from deskhand.desktop.vision.backend import SightBackend

        return SightBackend(self.screen, self.on_screen)

    def close(self) -> None:
        self.backend.close()

    def surfaces(self) -> list[Window]:
        """Every window, and every open menu and tooltip."""
        on_screen: list[ScreenWindow] = []
        with suppress(DeskhandError):
            on_screen = self.screen.windows()
        try:
            told = self.backend.windows()
        except DeskhandError:
            if not on_screen:
                raise
            told = []
        return windows.merged(told, on_screen)

    def windows(self) -> list[Window]:
        return [window for window in self.surfaces() if not window.is_popup]

    def app_windows(self, window: Window) -> list[Window]:
        if not window.handle:
            return [other for other in self.windows() if other.pid == window.pid]
        return [other for other in windows.merged(self.backend.windows(window), []) if not other.is_popup]

    def find_window(self, name: str, *, patient: bool = True) -> Window | None:
        """Waits only for a program that may be the one meant, and does not answer."""
        found: Window | None = None

        def settled() -> bool:
            nonlocal found
            surfaces = self.surfaces()
            found = windows.named(surfaces, name)
            found = found or next((w for w in surfaces if not w.responding and not w.native), None)
            return found is None or (found.responding and bool(found.handle or not _is_new(found.pid)))

        until(settled, FROZEN_SECONDS if patient else 0)
        if found and not found.responding and not found.native:
            raise frozen(found)
        return found

    def window(self, name: str) -> Window:
        if found := self.find_window(name):
            return found
        raise DeskhandError(Code.NOT_FOUND, f'no window goes by "{name}"', "ui_list_windows shows them")

    def read(self, window: Window, hidden: bool = False) -> Element:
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
        """Read it with what is hidden, after opening each tab whose fields have no names while it is closed.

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
        """Whether a tab's page has been laid out, which can be a frame after the tab is selected."""
        fresh = (each for each in self.read(tab.window).walk() if each.handle == tab.handle)
        return any(part.role != "label" for each in fresh for part in each.children)

    def look(self, window: Window, hidden: bool = False, *, cells: bool = True) -> Element:
        """Its tree or, where that tells nothing, what OCR sees. A browser's is empty while it loads.

        Without `cells`, the caller has no use for tables, so they are not checked for stale text.
        """
        root = self.read(window, hidden)
        tables = [each for each in root.walk() if each.role == "table"] if cells else []
        stale = [table for table in tables if self.recheck_cells(table)]
        if stale:
            root = self.read(window, hidden)
        if root.has_content or "gone" in root.states or window.toolkit in BROWSERS:
            return root
        seen = self.sight.read(window)
        return seen if seen.box else root

    def read_again(self, root: Element) -> Element:
        """A window, in the way that it was read before."""
        return self.sight.read(root.window) if root.is_seen else self.read(root.window)

    def read_under(self, element: Element, hidden: bool = False) -> Element:
        if element.is_seen:
            return element
        return self._arranged(self.backend.read(element.window, element, hidden=hidden))

    def refresh(self, elements: Sequence[Element]) -> None:
        for (_, is_seen), together in groupby(elements, lambda each: (each.window.id, each.is_seen)):
            (self.sight if is_seen else self.backend).refresh(list(together))

    def refresh_values(self, fields: Sequence[Element]) -> None:
        """Quicker than `refresh`, for the text boxes, spin buttons and editable combo boxes of one window."""
        if fields and fields[0].is_seen:
            self.sight.refresh(fields)
        elif fields:
            self.backend.refresh_values([f.entry or f for f in fields])
        for field in fields:
            field.value = (field.entry or field).value

    def describe(self, fields: Sequence[Element]) -> None:
        """Fill in the `placeholder` and `description` of one window's fields, which a read leaves out."""
        if told := [field for field in fields if not field.is_seen]:
            self.backend.describe(told)

    def grid(self, table: Element, start: int, limit: int) -> Grid:
        """A table's or a list's rows, whether or not they are scrolled into view."""
        if grid := self.backend.grid(table, start, limit):
            return grid
        parts = list(self.read_under(table, hidden=True).walk())[1:]
        lines = [[cell for cell in row.children if cell.role in CELLS] for row in parts if row.role == "row"]
        lines = lines or [[item] for item in parts if item.role in ("option", "listitem", "treeitem")]
        titled = bool(lines and lines[0]) and all(cell.role == "columnheader" for cell in lines[0])
        texts = [[_text(cell) for cell in line] for line in lines]
        columns, rows = (texts[0], texts[1:]) if titled else ([], texts)
        counted = self.backend.grid(table, 0, 0) if limit else None  # a long list may have made only some
        return Grid(columns, rows[start : start + limit], max(len(rows), counted.total if counted else 0))

    def recheck_cells(self, table: Element, *, every_row: bool = False) -> bool:
        """Make later reads give the text that is drawn in the selected rows, or in every row in view.

        It takes a frame for each row, and is needed only for GTK 3. Returns whether any cell was stale.
        """
        is_drawn = table.showing and not table.is_seen
        return is_drawn and self.backend.recheck_cells(table, WindowCanvas(self, table), every_row=every_row)

    def row_count(self, table: Element) -> int:
        return self.grid(table, 0, 0).total

    def on_screen(self, window: Window) -> ScreenWindow | None:
        """The window as it is drawn now; None where the system does not tell."""
        if not self.screen.lists_windows():
            return None
        if window.native:
            return self.screen.current(window.native)
        if native := until(lambda: next((w.native for w in self.surfaces() if w.id == window.id), None), 2):
            return native
        raise DeskhandError(Code.NOT_FOUND, f"{window} is not on the screen", "ui_list_windows shows them")

    def screen_box(self, element: Element) -> Rect:
        return self.screen_boxes([element])[0] or _nowhere(element)

    def screen_boxes(self, elements: Sequence[Element]) -> list[Rect | None]:
        """Where the elements of one tree are on the screen."""
        if elements[0].is_seen:
            return self.sight.screen_boxes(elements)
        top = [elements[0], *elements[0].ancestors()][-1]
        if (native := self.on_screen(top.window)) is None:
            raise windows_unlisted()
        if top.window.handle is None:
            return [native.bounds for _ in elements]
        pages = {element: page for element in elements if (page := _web_page(element))}
        around = [part for page in set(pages.values()) for part in (page, page.parent) if part]
        self.backend.locate([top, *elements, *around])

        def place(element: Element) -> Rect | None:
            if not (element.box and top.box and element.showing):
                return None
            # Chromium measures a page in physical pixels, and the rest of its window in logical ones.
            if (page := pages.get(element)) and page.box and page.parent and page.parent.box:
                return element.box.mapped(page.box, native.place(page.parent.box, top.box))
            return native.place(element.box, top.box)

        return [place(element) for element in elements]

    @contextmanager
    def real_input(self, window: Window, checkpoint: Callable[[], None]) -> Iterator[InputSession]:
        def check() -> None:
            checkpoint()
            self.editing.check()

        self.editing.before_real_input(window)
        with self.screen.foreground(self.on_screen(window), check, lambda: self.is_active(window)) as session:
            yield session

    def blocker(self, window: Window) -> Window | None:
        """The modal dialog that keeps a person out of this window, if there is one."""
        return next((other.blocker for other in self.windows() if other.id == window.id), None)

    def is_active(self, window: Window) -> bool:
        return any(other.id == window.id and "active" in other.states for other in self.app_windows(window))

    def _arranged(self, root: Element) -> Element:
        layout.arrange(root, lambda elements: self.backend.locate(elements) if elements else None)
        labels.name_the_rest(root, self.describe)
        return root


def frozen(window: Window) -> DeskhandError:
    message = f"{window.app or f'process {window.pid}'} does not answer"
    return DeskhandError(Code.TIMEOUT, message, "it is busy or frozen; try again when it responds")


def _web_page(element: Element) -> Element | None:
    pages = [part for part in (element, *element.ancestors()) if part.role == "document"]
    return pages[-1] if pages and element.window.toolkit == "chromium" else None


def _nowhere(element: Element) -> Rect:
    raise DeskhandError(Code.NOT_FOUND, f"{element} is not on the screen", "ui_scroll_to brings it into view")


def _text(cell: Element) -> str:
    return cell.name or " ".join(filter(None, (part.value or part.name for part in cell.walk())))


def _is_new(pid: int | None) -> bool:
    started = start_time(pid)
    return started is not None and time.time() - started < START_UP_SECONDS
