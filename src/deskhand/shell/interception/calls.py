"""Reads a paused system call: what it does, and to which files."""

import ctypes
import errno
import os
import struct
import sys
from collections.abc import Sequence
from typing import NamedTuple

from deskhand.shell.interception.syscalls import OPENAT2, WRITING_FLAGS, Operation, Place, Signature

# mypy: disable-error-code="attr-defined"
# Only Linux loads this module, but the code for every system names its types.

RENAME_NOREPLACE, RENAME_EXCHANGE = 1, 2

_AT_FDCWD = -100 & 0xFFFFFFFF
_AT_SYMLINK_NOFOLLOW, _AT_SYMLINK_FOLLOW = 0x100, 0x400
_RESOLVE_IN_ROOT = 0x10
_PATH_MAX = 4096
_USUAL_PATH_BYTES = 256
_MAX_LINKS = 40
_ENCODING = sys.getfilesystemencoding()
_EXCLUSIVE = os.O_CREAT | os.O_EXCL
_MOVES = (Operation.DELETE, Operation.RENAME)
_NAME_EDITS = (Operation.CREATE, *_MOVES)

libc = ctypes.CDLL(None, use_errno=True)


class FileCall(NamedTuple):
    """The paths are absolute and have no links in their folders, as the command sees them."""

    operation: Operation
    path: str
    destination: str  # of a rename or a hard link
    flags: int
    thread: int


class CallReader:
    """Turns the arguments of paused calls into `FileCall`s. One thread at a time may use it."""

    def __init__(self) -> None:
        self._buffer = ctypes.create_string_buffer(_PATH_MAX)
        self._view = memoryview(self._buffer)
        self._local = (ctypes.c_size_t * 2)(ctypes.addressof(self._buffer), _PATH_MAX)
        self._remote = (ctypes.c_size_t * 2)()
        self._real_folders: set[str] = set()  # seen to have no link in their path, each with its parents

    def forget_folders(self) -> None:
        """Look at each folder again, since another program may have put a link in its place."""
        self._real_folders.clear()

    def read(self, thread: int, signature: Signature, arguments: Sequence[int]) -> FileCall | None:
        """Return None for a call that changes nothing. An OSError is what the call should fail with."""
        operation, place, destination, flags_at, follows = signature
        flags = 0 if flags_at is None else arguments[flags_at]
        is_rooted = False
        if signature is OPENAT2:
            flags, _, resolve = struct.unpack("QQQ", self.memory(thread, arguments[2], 24).ljust(24, b"\0"))
            if not flags & WRITING_FLAGS:
                return None
            is_rooted = bool(resolve & _RESOLVE_IN_ROOT)
        if operation is Operation.OPEN:
            if flags & os.O_TMPFILE == os.O_TMPFILE or flags & os.O_PATH:
                return None
            if flags & _EXCLUSIVE == _EXCLUSIVE:
                operation = Operation.CREATE
            follows = operation is Operation.OPEN and not flags & os.O_NOFOLLOW
        elif operation is Operation.LINK:
            follows = bool(flags & _AT_SYMLINK_FOLLOW)
        elif follows:
            follows = not flags & _AT_SYMLINK_NOFOLLOW
        path = self._locate(thread, place, arguments, follows, operation in _NAME_EDITS, is_rooted)
        target = self._locate(thread, destination, arguments, False, True, False) if destination else ""
        # A link can take a folder's place only after that has been moved or removed.
        if operation in _MOVES and (path in self._real_folders or target in self._real_folders):
            self.forget_folders()
        return FileCall(operation, path, target, flags, thread)

    def memory(self, thread: int, address: int, size: int) -> bytes:
        """Read up to `size` bytes of a process's memory."""
        self._remote[0], self._remote[1] = address, size
        count = libc.process_vm_readv(thread, self._local, 1, self._remote, 1, 0)
        if count < 0:
            raise _error(ctypes.get_errno())
        return self._view[:count].tobytes()

    def _locate(
        self,
        thread: int,
        place: Place,
        arguments: Sequence[int],
        follows: bool,
        edits_names: bool,
        is_rooted: bool,
    ) -> str:
        name = "" if place.path is None else self._text(thread, arguments[place.path])
        # A final slash makes a link stand for its folder, but never where a name is made or removed.
        follows = follows or (name.endswith("/") and not edits_names)
        if name.startswith("/") and not is_rooted:
            return self._resolve(thread, name, follows)
        start = _AT_FDCWD if place.descriptor is None else arguments[place.descriptor] & 0xFFFFFFFF
        try:
            folder = os.readlink(
                f"/proc/{thread}/cwd" if start == _AT_FDCWD else f"/proc/{thread}/fd/{start}"
            )
        except FileNotFoundError:
            raise _error(errno.EBADF) from None
        if is_rooted:
            return _walk(thread, name, follows, root=folder)
        return self._resolve(thread, f"{folder.rstrip('/')}/{name}", follows) if name else folder

    def _resolve(self, thread: int, path: str, follows: bool) -> str:
        """Resolve the links in an absolute path. Nearly always there are none, which is quick to see."""
        folder, _, name = path.rpartition("/")
        if name in ("", ".", "..") or not (folder in self._real_folders or self._is_real(thread, folder)):
            return _walk(thread, path, follows)
        if follows and _link_target(f"/proc/{thread}/root{path}"):
            return _walk(thread, path, follows)
        return path

    def _is_real(self, thread: int, folder: str) -> bool:
        try:
            descriptor = os.open(f"/proc/{thread}/root{folder}", os.O_PATH | os.O_DIRECTORY)
        except OSError:
            return False
        try:
            if os.readlink(f"/proc/self/fd/{descriptor}") != folder:
                return False
        finally:
            os.close(descriptor)
        while folder and folder not in self._real_folders:
            self._real_folders.add(folder)
            folder = folder.rpartition("/")[0]
        return True

    def _text(self, thread: int, address: int) -> str:
        if not address:
            return ""
        for size in (_USUAL_PATH_BYTES, _PATH_MAX):
            text, end, _ = self.memory(thread, address, size).partition(b"\0")
            if end:
                return text.decode(_ENCODING, "surrogateescape")
        raise _error(errno.ENAMETOOLONG)


def _walk(thread: int, path: str, follows: bool, root: str = "") -> str:
    """Resolve a path one name at a time, as the kernel will for this thread."""
    real, links = root, 0
    waiting = path.rstrip("/").split("/")[::-1]
    while waiting:
        name = waiting.pop()
        if name in ("", "."):
            continue
        if name == "..":
            real = real.rpartition("/")[0] if real != root else root
            continue
        step = f"{real}/{name}"
        if step in ("/proc/self", "/proc/thread-self"):  # read from here, these would mean deskhand
            real = "/proc/self"
            continue
        seen_at = (
            f"/proc/{thread}{step[10:]}" if step.startswith("/proc/self/") else f"/proc/{thread}/root{step}"
        )
        if not ((waiting or follows) and (target := _link_target(seen_at))):
            real = step
            continue
        if (links := links + 1) > _MAX_LINKS:
            raise _error(errno.ELOOP)
        real = root if target.startswith("/") else real
        waiting += target.rstrip("/").split("/")[::-1]
    return real or "/"


def _link_target(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:
            raise
        return ""


def _error(number: int) -> OSError:
    return OSError(number, os.strerror(number))
