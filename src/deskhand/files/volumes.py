"""Tells how much room a volume has, and duplicates a file in as little of it as the volume allows."""

import errno
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import FileIO

OUT_OF_ROOM = {errno.ENOSPC, errno.EDQUOT}

_MARGIN_SHARE = 20  # a twentieth of the volume, within the bounds below
_MIN_MARGIN_BYTES = 4_000_000
_MAX_MARGIN_BYTES = 2_000_000_000
_MAX_NEARLY_FULL_BYTES = 256_000_000
_CHUNK_BYTES = 1 << 20
_MAX_FLUSHED_SINGLY = 64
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


def same_bytes(one: str, other: str, size: int) -> bool:
    """Tell whether two files start with the same `size` bytes. False if one of them cannot be read."""
    with suppress(OSError), FileIO(one) as first, FileIO(other) as second:
        # Where both have a hole there is nothing to read.
        for start, length in sorted({*_chunks(first, size), *_chunks(second, size)}):
            first.seek(start)
            second.seek(start)
            if first.read(length) != second.read(length):
                return False
        return True
    return False


def flush(paths: Sequence[str]) -> None:
    """Write files and their names to the disk, so that they outlast a power cut."""
    folders = {os.path.dirname(path) for path in paths}
    if sys.platform == "linux" and len(paths) > _MAX_FLUSHED_SINGLY:
        import ctypes

        for folder in {os.stat(folder).st_dev: folder for folder in folders}.values():
            descriptor = os.open(folder, os.O_RDONLY)
            ctypes.CDLL(None).syncfs(descriptor)
            os.close(descriptor)
        return
    for path in (*paths, *folders):
        with suppress(OSError):  # Windows opens no folder, and some file systems flush none
            descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _copy_around_holes(source: str, target: str, size: int) -> None:
    with FileIO(source) as original, open(target, "r+b") as new:
        for start, length in _chunks(original, size):
            original.seek(start)
            new.seek(start)
            new.write(original.read(length))
        new.truncate(size)


def _chunks(file: FileIO, size: int) -> Iterator[tuple[int, int]]:
    """Yield the start and the length of each piece of a file's first `size` bytes, leaving out holes."""
    start = 0
    while start < size:
        end = size
        if sys.platform != "win32":
            try:
                start = file.seek(start, os.SEEK_DATA)
                end = min(size, file.seek(start, os.SEEK_HOLE))
            except OSError as error:
                if error.errno == errno.ENXIO:  # only a hole is left
                    return
                if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # the file system knows no holes
                    raise
        yield from ((at, min(_CHUNK_BYTES, end - at)) for at in range(start, end, _CHUNK_BYTES))
        start = max(start, end)


def _margin(total: int, most: int) -> int:
    return max(_MIN_MARGIN_BYTES, min(total // _MARGIN_SHARE, most))


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
