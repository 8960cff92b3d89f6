"""Lists Windows' displays and takes screenshots. Every position is in physical pixels, at any scale."""

from ctypes import c_int, c_ssize_t
from typing import TYPE_CHECKING

from deskhand.desktop.geometry import Display, Rect
from deskhand.desktop.platforms.windows import hwnds
from deskhand.desktop.platforms.windows.api import CStruct, callback_type, from_wide, physical_pixels, user32
from deskhand.desktop.platforms.windows.clipboard import Win32Clipboard
from deskhand.desktop.platforms.windows.keyboard_mouse import SendInputDevices
from deskhand.desktop.platforms.windows.windows import Win32Windows
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

if TYPE_CHECKING:
    from PIL.Image import Image

_EnumProc = callback_type(c_int, *[c_ssize_t] * 4)


class Win32Screen:
    """Implements `ScreenBackend` on Windows."""

    def __init__(self) -> None:
        self.windows = Win32Windows()
        self.devices = SendInputDevices()
        self.clipboard = Win32Clipboard()
        self.abilities = {
            "system": "Windows",
            **dict.fromkeys(("windows", "input", "screenshots", "clipboard"), "yes"),
            "stop": "press Esc or move the mouse",
        }

    @physical_pixels()
    def displays(self) -> list[Display]:
        """List the monitors, each with its own scale."""
        found: list[Display] = []

        def visit(monitor: int, *_: int) -> bool:
            info = CStruct.sized("I4i16xI64s")
            user32.GetMonitorInfoW(monitor, info)
            _size, *edges, primary, name = info.values
            scale = hwnds.monitor_dpi(monitor) / 96
            found.append(Display(from_wide(name).lstrip("\\."), hwnds.rect(*edges), scale, bool(primary & 1)))
            return True

        user32.EnumDisplayMonitors(0, None, _EnumProc(visit), 0)
        return found

    @physical_pixels()
    def capture(self, area: Rect) -> "Image":
        """Take a screenshot of an area, including layered windows."""
        from PIL import ImageGrab

        edges = (area.x, area.y, area.x + area.width, area.y + area.height)
        try:
            return ImageGrab.grab(edges, include_layered_windows=True, all_screens=True)
        except OSError:
            hint = msg("unlock the screen; over Remote Desktop, keep its window open and not minimized")
            raise DeskhandError(Code.FAILED, msg("Windows gave no picture of the screen"), hint) from None

    def alive(self) -> bool:
        """Return True, since there is no connection to lose."""
        return True

    def close(self) -> None:
        """Remove the hook for the stop key, if it is still installed."""
        self.devices.end()
