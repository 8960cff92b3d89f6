"""Opens the backends that suit this system. Each is imported only when it is opened."""

import os
import sys

from deskhand.desktop.protocols import AccessibilityBackend, ScreenBackend
from deskhand.errors import Code, DeskhandError


def open_accessibility_backend() -> AccessibilityBackend:
    """Connect to this system's accessibility API."""
    if sys.platform == "win32":
        from deskhand.desktop.platforms.windows.controls.backend import WindowsDesktop

        return WindowsDesktop()
    if sys.platform == "darwin":
        from deskhand.desktop.platforms.xa11y.backend import Portable

        return Portable()
    from deskhand.desktop.platforms.linux.atspi.backend import Atspi

    return Atspi()


def open_screen_backend() -> ScreenBackend:
    """Connect to the windowing system that this process runs under."""
    if sys.platform == "win32":
        from deskhand.desktop.platforms.windows.backend import Win32

        return Win32()
    if sys.platform == "darwin":
        from deskhand.desktop.platforms.macos.backend import MacOS

        return MacOS()
    # Wayland comes first, because its X server, if it has one, knows only some of the windows.
    if os.getenv("WAYLAND_DISPLAY"):
        from deskhand.desktop.platforms.linux.wayland.backend import connect_wayland

        return connect_wayland(dict(os.environ))
    if display := os.getenv("DISPLAY"):
        from deskhand.desktop.platforms.linux.x11 import libxcb

        libxcb.load()
        from deskhand.desktop.platforms.linux.x11.backend import X11

        return X11(display)
    message = "there is no desktop here: neither DISPLAY nor WAYLAND_DISPLAY is set"
    raise DeskhandError(Code.UNSUPPORTED, message, "run deskhand inside a graphical session")
