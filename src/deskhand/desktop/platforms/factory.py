"""Opens the backends that suit this system. Each is imported only when it is opened."""

import os
import sys

from deskhand.desktop.protocols import AccessibilityBackend, ScreenBackend
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg


def open_accessibility_backend() -> AccessibilityBackend:
    """Connect to this system's accessibility API."""
    if sys.platform == "win32":
        from deskhand.desktop.platforms.windows.accessibility.backend import Win32Backend

        return Win32Backend(open_screen_backend())
    if sys.platform == "darwin":
        from deskhand.desktop.platforms.xa11y.backend import Xa11yBackend

        return Xa11yBackend(open_screen_backend())
    from deskhand.desktop.platforms.linux.atspi.backend import AtspiBackend

    return AtspiBackend()


def open_screen_backend() -> ScreenBackend:
    """Connect to the windowing system that this process runs under."""
    if sys.platform == "win32":
        from deskhand.desktop.platforms.windows.screen import Win32Screen

        return Win32Screen()
    if sys.platform == "darwin":
        from deskhand.desktop.platforms.macos.screen import MacScreen

        return MacScreen()
    # Wayland comes first, because its X server, if it has one, knows only some of the windows.
    if os.getenv("WAYLAND_DISPLAY"):
        return _open_wayland(dict(os.environ))
    if display := os.getenv("DISPLAY"):
        from deskhand.desktop.platforms.linux.x11 import libxcb

        libxcb.load()
        from deskhand.desktop.platforms.linux.x11.screen import X11Screen

        return X11Screen(display)
    message = msg("there is no desktop here: neither DISPLAY nor WAYLAND_DISPLAY is set")
    raise DeskhandError(Code.UNSUPPORTED, message, msg("run deskhand inside a graphical session"))


def _open_wayland(env: dict[str, str]) -> ScreenBackend:
    """Choose the backend by the protocols that the compositor offers."""
    from deskhand.desktop.platforms.linux.wayland import compositor, wire, wlroots

    connection = wire.WaylandConnection(env)
    if connection.offered(wlroots.KEYBOARD) and connection.offered(wlroots.POINTER):
        return wlroots.WlrootsScreen(env, connection)
    if connection.offered("gtk_shell1"):  # Only mutter offers this one.
        from deskhand.desktop.platforms.linux.wayland.gnome import GnomeScreen

        return GnomeScreen(env, connection)
    return compositor.UnsupportedCompositor(env, connection)
