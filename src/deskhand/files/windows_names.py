"""Catches names that Windows reads as something else: a device, a stream, another file or another machine."""

import ntpath
import re
from collections.abc import Callable

from deskhand.errors import Code, DeskhandError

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
            fault = f"Windows allows no {found[0]!r} in a name"
        elif _DEVICE.fullmatch(name):
            fault = "Windows keeps that name for a device"
        elif name.endswith((".", " ")) and name not in (".", ".."):
            fault = "Windows would drop the dot or space at its end"
        else:
            continue
        raise DeskhandError(Code.INVALID_ARGS, f"{name[:80]!r}: {fault}", "choose another name")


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
            Code.INVALID_ARGS, f"{path[:80]} is a device, not a file", "name an ordinary file"
        )
    if server(path) and server(path) not in known_servers():
        raise DeskhandError(
            Code.DENIED,
            f"{drive} is on a server that no drive letter and no workspace leads to",
            "the user can map it to a drive letter",
        )
    names = (name.partition(":")[0] for name in rest.split("\\"))
    return drive + "\\".join(name if name in (".", "..") else name.rstrip(". ") for name in names)


def server(path: str) -> str:
    """Return the server of a UNC path in lower case, or "" for any other path."""
    return path[2:].partition("\\")[0].lower() if path.startswith("\\\\") else ""
