"""Loads libxcb. Call it before importing anything that uses xcffib."""

import ctypes.util
from importlib import import_module

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg


def load() -> None:
    """Import xcffib with the library name that works without development packages, or raise UNSUPPORTED."""
    # xcffib asks ldconfig for the name, and without that tries one that only development packages have.
    find = ctypes.util.find_library
    ctypes.util.find_library = lambda name: "libxcb.so.1" if name == "xcb" else find(name)
    try:
        import_module("xcffib")
    except OSError as error:
        raise DeskhandError(
            Code.UNSUPPORTED, msg("libxcb is not installed"), msg("install libxcb1")
        ) from error
    finally:
        ctypes.util.find_library = find
