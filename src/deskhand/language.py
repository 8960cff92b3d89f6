"""Finds the language in which a person reads deskhand: the one that is set, or else the system's."""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from deskhand.home import home_path

LANGUAGES = ("en", "zh")
USED_BY_A_PERSON = ("page", "preview", "chat", "run")  # The entry points whose runs make names in it.


def language() -> str:
    """Return "en" or "zh". A setting that is wrong is passed over here, and `config.load` reports it."""
    for chosen in (os.getenv("DESKHAND_LANGUAGE"), _stored_language(os.getenv("DESKHAND_HOME"))):
        if chosen in LANGUAGES:
            return chosen
    return "zh" if _system_locale().lower().startswith("zh") else "en"


def language_tag() -> str:
    """Return the language as HTML names it, by which a browser picks Simplified Chinese glyphs."""
    return "zh-CN" if language() == "zh" else "en"


@cache
def _stored_language(_home: str | None) -> str | None:
    """Read `language` from `config.toml`, once for each home. `--help` needs it, and loads no pydantic."""
    with suppress(OSError, ValueError):
        text = (home_path() / "config.toml").read_text("utf-8-sig")
        if "language" in text:
            import tomllib

            return tomllib.loads(text).get("language")
    return None


def _system_locale() -> str:
    """Return a name such as zh_CN.UTF-8 or zh-Hans, from gettext's variables or else from the desktop."""
    if os.getenv("LC_ALL") in ("C", "POSIX"):  # the usual way to ask any program for English
        return "C"
    names = (os.getenv(variable) for variable in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
    return next(filter(None, names), None) or _desktop_locale()


@cache
def _desktop_locale() -> str:
    """Return the display language of Windows or macOS, which need not set any variable."""
    name = ""
    if sys.platform == "win32":
        import ctypes
        import locale

        name = locale.windows_locale.get(ctypes.windll.kernel32.GetUserDefaultUILanguage(), "")
    elif sys.platform == "darwin":  # not run
        import plistlib

        with suppress(OSError, ValueError, LookupError):
            preferences = (Path.home() / "Library/Preferences/.GlobalPreferences.plist").read_bytes()
            name = plistlib.loads(preferences)["AppleLanguages"][0]
    return name
