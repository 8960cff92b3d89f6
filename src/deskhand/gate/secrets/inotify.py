"""Linux's inotify, for the names that come and go in folders."""

import ctypes
import os
import struct
from contextlib import suppress
from pathlib import Path

_MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x40, 0x80, 0x100, 0x200
_ENDED = 0x8000
_OVERFLOW, _ONLY_FOLDER, _DO_NOT_FOLLOW, _IS_FOLDER = 0x4000, 0x1000000, 0x2000000, 0x40000000
_WANTED = _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _ONLY_FOLDER | _DO_NOT_FOLLOW
_NONBLOCK_AND_CLOEXEC = 0o4000 | 0o2000000
_HEADER = struct.Struct("iIII")

# A folder's watch, a name that came or went in it, and whether that is a folder. With no name, the
# watched folder itself is gone.
Event = tuple[int, str, bool]


def most_watches() -> int:
    """Return how many watches to take. The user's editor and other programs share the limit."""
    with suppress(OSError, ValueError):
        return int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // 4
    return 0


class Inotify:
    """The kernel queues an event before the call that caused it returns, so none can arrive late."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._descriptor: int = self._libc.inotify_init1(_NONBLOCK_AND_CLOEXEC)
        self._room = most_watches() if self._descriptor >= 0 else 0
        self.folders: dict[int, str] = {}  # by watch

    def watch(self, folder: str) -> int | None:
        """Start to watch a folder. Returns None if there is no watch to be had."""
        if len(self.folders) >= self._room:
            return None
        watch: int = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _WANTED)
        # A folder that is known under another path has one watch, which can report only one of them.
        if watch < 0 or self.folders.setdefault(watch, folder) != folder:
            return None
        return watch

    def unwatch(self, watch: int) -> None:
        del self.folders[watch]
        self._libc.inotify_rm_watch(self._descriptor, watch)

    def events(self) -> set[Event] | None:
        """Take all that has happened since the last call. Returns None if the kernel dropped some."""
        found: set[Event] = set()
        with suppress(BlockingIOError):
            while self._descriptor >= 0:
                data, offset = os.read(self._descriptor, 65536), 0
                while offset < len(data):
                    watch, mask, _, length = _HEADER.unpack_from(data, offset)
                    if mask & _OVERFLOW:
                        return None
                    offset += _HEADER.size + length
                    name = os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
                    found.add((watch, name, bool(mask & (_IS_FOLDER | _ENDED))))
        return found

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor, self._room = -1, 0
