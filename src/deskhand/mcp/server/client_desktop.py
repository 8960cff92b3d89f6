"""Finds the desktop of the client that started the server, for `serve --client-desktop`."""

import os
from contextlib import suppress

_DISPLAYS = {"DISPLAY", "WAYLAND_DISPLAY"}
_DESKTOP_VARIABLES = {
    *_DISPLAYS,
    *("XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "AT_SPI_BUS_ADDRESS"),
    *("XDG_RUNTIME_DIR", "XDG_CURRENT_DESKTOP", "SWAYSOCK"),
}


def join_client_desktop() -> None:
    """Adopt the Linux desktop of the nearest ancestor process that has one, unless one was passed.

    The SDKs start a server with a bare environment, which names no desktop.
    """
    if _DISPLAYS & os.environ.keys():
        return
    import psutil

    for parent in psutil.Process().parents():
        with suppress(psutil.Error, OSError):  # another user's, or gone
            if _DISPLAYS & (variables := parent.environ()).keys():
                for name in _DESKTOP_VARIABLES & variables.keys():
                    os.environ.setdefault(name, variables[name])
                return
