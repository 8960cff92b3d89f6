"""Catches names that Windows reads as something else: a device, a stream, another file or another machine."""

import ntpath
import re
from collections.abc import Callable

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\..*)?")
_FORBIDDEN = re.compile(r'[\x00-\x1f<>:"|?*]')


def plain(path: str) -> str:
    """Remove the prefix for long paths, which would hide where a path leads."""
    path = re.sub(r"(?i)^\\\\[?.]\\(?=[a-z]:\\)", "", path.replace("/", "\\"))
    return re.sub(r"(?i)^\\\\[?.]\\unc\\", r"\\\\", path)


def check(path: str) -> None:
    """Refuse a path in which a name is one that Windows forbids or would change."""
    for name in ntpath.splitdrive(plain(path))[1].split("\\"):
        if found := _FORBIDDEN.search(name):
            fault = msg("Windows allows no {character!r} in a name", character=found[0])
        elif _DEVICE.fullmatch(name):
            fault = msg("Windows keeps that name for a device")
        elif name.endswith((".", " ")) and name not in (".", ".."):
            fault = msg("Windows would drop the dot or space at its end")
        else:
            continue
        raise DeskhandError(Code.INVALID_ARGS, f"{name[:80]!r}" + ": " + fault, msg("choose another name"))


def without_forbidden(text: str) -> str:
    """Put `_` for each character that would end a name, or that Windows allows in none."""
    return re.sub(r"[/\\]", "_", _FORBIDDEN.sub("_", text))


def acceptable(name: str) -> str:
    """Change a name that Windows keeps for a device, or would drop the end of."""
    name = name.rstrip(". ") or "_"
    return f"_{name}" if _DEVICE.fullmatch(name) else name


def meant(path: str, known_servers: Callable[[], set[str]]) -> str:
    """Return the file that Windows would open.

    An unknown server is refused, since merely looking at one sends it the user's log-on.
    """
    drive, rest = ntpath.splitdrive(path := plain(path))
    if path.startswith("\\??\\") or server(path) in (".", "?"):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("{path} is a device, not a file", path=path[:80]),
            msg("name an ordinary file"),
        )
    if server(path) and server(path) not in known_servers():
        raise DeskhandError(
            Code.DENIED,
            msg("{drive} is on a server that no drive letter and no workspace leads to", drive=drive),
            msg("the user can map it to a drive letter"),
        )
    names = (name.partition(":")[0] for name in rest.split("\\"))
    return drive + "\\".join(name if name in (".", "..") else name.rstrip(". ") for name in names)


def server(path: str) -> str:
    """Return the server of a UNC path in lower case, or "" for any other path."""
    return path[2:].partition("\\")[0].lower() if path.startswith("\\\\") else ""
