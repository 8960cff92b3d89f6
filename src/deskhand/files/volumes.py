"""Tells how much room a volume has, and duplicates a file in as little of it as the volume allows."""

import errno
import os
import shutil
import sys
from contextlib import suppress

OUT_OF_ROOM = {errno.ENOSPC, errno.EDQUOT}

_MARGIN_SHARE = 20  # a twentieth of the volume, within the bounds below
_MIN_MARGIN_BYTES = 4_000_000
_MAX_MARGIN_BYTES = 2_000_000_000
_MAX_NEARLY_FULL_BYTES = 256_000_000
_CHUNK_BYTES = 1 << 20
_FICLONE = 0x40049409  # `fcntl` names it only from Python 3.12


def spare_bytes(path: str) -> int:
    """Return how much may be written to the volume of `path` while a margin stays free for the user."""
    usage = shutil.disk_usage(path)
    return usage.free - _margin(usage.total, _MAX_MARGIN_BYTES)


def is_nearly_full(path: str) -> bool:
    """Tell whether the volume of `path` has next to no free space."""
    usage = shutil.disk_usage(path)
    is_measured = usage.total > 0  # some network and memory file systems report no size
    return is_measured and usage.free < _margin(usage.total, _MAX_NEARLY_FULL_BYTES)


def allocated_bytes(found: os.stat_result) -> int:
    """Return the room that a copy of a file needs: its size, less its holes."""
    if sys.platform == "win32":
        return found.st_size
    return min(found.st_size, found.st_blocks * 512)


def clone(source: str, target: str) -> bool:
    """Make a new file that shares the blocks of `source`. Returns False if the file system cannot."""
    if sys.platform == "linux":
        import fcntl

        with open(source, "rb") as original, open(target, "xb", opener=_private) as new, suppress(OSError):
            fcntl.ioctl(new, _FICLONE, original.fileno())
            return True
        os.unlink(target)
    elif sys.platform == "darwin":
        import ctypes

        # Not run: written from the manual page of clonefile(2).
        if ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0) == 0:
            os.chflags(target, 0)  # a clone of a locked file is locked, and could never be removed
            os.chmod(target, 0o600)
            return True
    return False


def copy(source: str, target: str) -> None:
    """Copy a file's content into a new file that only its owner can read. Holes stay holes."""
    found = os.stat(source)
    os.close(_private(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL))
    if allocated_bytes(found) < found.st_size:
        _copy_around_holes(source, target, found.st_size)
    else:
        shutil.copyfile(source, target)


def _copy_around_holes(source: str, target: str, size: int) -> None:
    if sys.platform == "win32":
        raise AssertionError("no file has holes there, by `allocated_bytes`")
    with open(source, "rb", buffering=0) as original, open(target, "r+b") as new:
        position = 0
        while position < size:
            try:
                position = original.seek(position, os.SEEK_DATA)
            except OSError as error:
                if error.errno != errno.ENXIO:  # only a hole is left
                    raise
                break
            end = original.seek(position, os.SEEK_HOLE)
            new.seek(position)
            while chunk := os.pread(original.fileno(), min(_CHUNK_BYTES, end - position), position):
                position += new.write(chunk)
        new.truncate(size)


def _margin(total: int, most: int) -> int:
    return max(_MIN_MARGIN_BYTES, min(total // _MARGIN_SHARE, most))


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
