"""Reads and writes a file's extended attributes. Linux keeps access control lists among them."""

import json
import os
import sys
from contextlib import suppress


def read(path: str) -> str | None:
    """Return the attributes of a file, folder or link as one text: "" for none, and None if unknown."""
    if sys.platform != "linux":
        return None
    try:
        names = sorted(os.listxattr(path, follow_symlinks=False))
        values = {name: os.getxattr(path, name, follow_symlinks=False).hex() for name in names}
    except OSError:  # the file system has none, or the file may not be read
        return None
    return json.dumps(values) if values else ""


def write(path: str, attributes: str) -> None:
    """Give a path the attributes that `read` returned, and no others, as far as this user may."""
    if sys.platform != "linux" or (present := read(path)) == attributes:
        return
    wanted = json.loads(attributes or "{}")
    for name in json.loads(present or "{}").keys() - wanted.keys():
        with suppress(OSError):
            os.removexattr(path, name, follow_symlinks=False)
    for name, value in wanted.items():
        with suppress(OSError):
            os.setxattr(path, name, bytes.fromhex(value), follow_symlinks=False)
