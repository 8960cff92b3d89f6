"""Reads and writes a file's extended attributes and its access control list, alike on every system."""

import json
import os
import sys
from contextlib import suppress
from functools import partial

if sys.platform == "win32":
    from deskhand.files.ntfs import get_all, put, remove
elif sys.platform == "darwin":
    from deskhand.files.macos_attributes import get_all, put, remove
else:

    def get_all(path: str) -> dict[str, bytes]:
        """Return each attribute by its name. Linux keeps access control lists among them."""
        names = os.listxattr(path, follow_symlinks=False)
        return {name: os.getxattr(path, name, follow_symlinks=False) for name in names}

    put = partial(os.setxattr, follow_symlinks=False)
    remove = partial(os.removexattr, follow_symlinks=False)


def read(path: str) -> str | None:
    """Return the attributes of a file, folder or link as one text: "" for none, and None if unknown."""
    try:
        values = {name: value.hex() for name, value in sorted(get_all(path).items())}
    except OSError:  # the file system has none, or the file may not be read
        return None
    return json.dumps(values) if values else ""


def write(path: str, attributes: str) -> None:
    """Give a path the attributes that `read` returned, and no others, as far as this user may."""
    if (present := read(path)) == attributes:
        return
    wanted = json.loads(attributes or "{}")
    for name in json.loads(present or "{}").keys() - wanted.keys():
        with suppress(OSError):
            remove(path, name)
    for name, value in wanted.items():
        with suppress(OSError):
            put(path, name, bytes.fromhex(value))
