"""A window's pixels, for a backend whose tree cannot be trusted on some point."""

from functools import cached_property
from typing import TYPE_CHECKING

from deskhand.desktop.element import Element
from deskhand.desktop.geometry import Rect, ScreenWindow

if TYPE_CHECKING:
    from PIL.Image import Image

    from deskhand.desktop.session import Desktop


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
        return ocr.line(np.asarray(self._picture.crop((x, y, x + width, y + height))))

    @cached_property
    def _native(self) -> ScreenWindow | None:
        return self._top.window.native or self._desktop.on_screen(self._top.window)

    @cached_property
    def _picture(self) -> "Image | None":
        from deskhand.desktop.vision.seeing import has_ocr

        return self._desktop.sight.picture(self._top.window) if has_ocr() and self._native else None

    @cached_property
    def _scale(self) -> int:
        self._desktop.backend.locate([self._top])
        if not (self._native and self._top.box):
            return 1
        return max(1, round(self._native.bounds.width / max(1, self._top.box.width)))

    def _in_pixels(self, area: Rect) -> Rect:
        return Rect(*(length * self._scale for length in area))
