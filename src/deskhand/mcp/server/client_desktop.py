"""Finds the client's Linux desktop. The SDKs start a server with a bare environment, which names none."""

import os
from contextlib import suppress

import psutil

_DISPLAYS = {"DISPLAY", "WAYLAND_DISPLAY"}
_VARIABLES = {
    *_DISPLAYS,
    *("XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "AT_SPI_BUS_ADDRESS"),
    *("XDG_RUNTIME_DIR", "XDG_CURRENT_DESKTOP", "SWAYSOCK"),
}


def join() -> None:
    """Take the desktop of the nearest process above this one that has any, unless one was passed."""
    if _DISPLAYS & os.environ.keys():
        return
    for parent in psutil.Process().parents():
        with suppress(psutil.Error, OSError):  # another user's, or gone
            if _DISPLAYS & (variables := parent.environ()).keys():
                for name in _VARIABLES & variables.keys():
                    os.environ.setdefault(name, variables[name])
                return
