"""Holds the displays, screenshots and clipboard of macOS.

Every position is in points, from the top left corner of the main display.
"""

import subprocess
from typing import TYPE_CHECKING, get_args

from deskhand.desktop.geometry import Display, Rect
from deskhand.desktop.platforms.clipboard import check_size
from deskhand.desktop.platforms.macos.frameworks import (
    AppKit,
    Grant,
    Quartz,
    how_to_grant,
    is_granted,
    require,
)
from deskhand.desktop.platforms.macos.keyboard_mouse import CGEventDevices
from deskhand.desktop.platforms.macos.windows import MacWindows
from deskhand.desktop.protocols import ClipboardContent
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

if TYPE_CHECKING:
    from PIL.Image import Image

_PASSWORD_MARK = "org.nspasteboard.ConcealedType"
_MAX_DISPLAYS = 32


class Pasteboard:
    """Implements `Clipboard` with the general NSPasteboard."""

    def read(self) -> ClipboardContent:
        """Return the pasteboard's text, unless it is marked as concealed."""
        board = AppKit.NSPasteboard.generalPasteboard()
        if _PASSWORD_MARK in (board.types() or ()):
            return ClipboardContent(None, concealed=True)
        if (text := board.stringForType_(AppKit.NSPasteboardTypeString)) is None:
            return ClipboardContent(None)
        check_size(len(text.encode(errors="replace")))
        return ClipboardContent(str(text))

    def write(self, text: str | None, secret: bool = False) -> None:
        """Replace the pasteboard's content, and mark a secret as concealed."""
        board = AppKit.NSPasteboard.generalPasteboard()
        board.clearContents()
        if secret:
            board.setString_forType_("", _PASSWORD_MARK)
        if text is not None and not board.setString_forType_(text, AppKit.NSPasteboardTypeString):
            raise DeskhandError(
                Code.FAILED, msg("macOS did not take the text for the clipboard"), msg("try again")
            )


class MacScreen:
    """Implements `ScreenBackend` on macOS."""

    def __init__(self) -> None:
        self.windows = MacWindows()
        self.devices = CGEventDevices()
        self.clipboard = Pasteboard()

    @property
    def abilities(self) -> dict[str, str]:
        """Report which permissions are granted, and how to grant the others."""
        grants = {
            grant: "granted" if is_granted(grant) else f"missing: {how_to_grant(grant)}"
            for grant in get_args(Grant)
        }
        return {"system": "macOS", **grants, "clipboard": "yes", "stop": "hold Esc or move the mouse"}

    def displays(self) -> list[Display]:
        """List the active displays."""
        _, numbers, count = Quartz.CGGetActiveDisplayList(_MAX_DISPLAYS, None, None)
        return [_display(number) for number in numbers[:count]]

    def capture(self, area: Rect) -> "Image":
        """Take a screenshot of an area. It needs the Screen Recording permission."""
        from PIL import ImageGrab

        require("Screen Recording")
        try:
            return ImageGrab.grab((area.x, area.y, area.x + area.width, area.y + area.height))
        except (OSError, subprocess.CalledProcessError):
            raise DeskhandError(
                Code.FAILED, msg("macOS gave no picture of the screen"), msg("unlock it")
            ) from None

    def alive(self) -> bool:
        """Return True, since there is no connection to lose."""
        return True

    def close(self) -> None:
        """End the xa11y worker that arranges windows."""
        self.windows.worker.close()


def _display(number: int) -> Display:
    (x, y), (width, height) = Quartz.CGDisplayBounds(number)
    scale = Quartz.CGDisplayModeGetPixelWidth(Quartz.CGDisplayCopyDisplayMode(number)) / width
    bounds = Rect(round(x), round(y), round(width), round(height))
    return Display(f"display {number}", bounds, scale, bool(Quartz.CGDisplayIsMain(number)))
