"""Lists the system calls that can change a file, builds the filter that pauses them, and reads them."""

import ctypes
import errno
import os
import struct
import sys
from collections.abc import Sequence
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

# mypy: disable-error-code="attr-defined"
# Only Linux loads this module, but the code for every system names its types.


class Operation(Enum):
    """Names what a system call does to a file."""

    OPEN = auto()  # for writing, or to create or truncate
    CREATE = auto()  # a folder, a symbolic link or a pipe
    DELETE = auto()
    RENAME = auto()
    LINK = auto()
    SET_TIMES = auto()
    SET_ATTRIBUTES = auto()  # permissions, owner or extended attributes


class PathArguments(NamedTuple):
    """Says which arguments name a file: a descriptor, a path, or a path from a descriptor."""

    descriptor: int | None
    path: int | None


class Signature(NamedTuple):
    """Says what a system call does, and where its files and flags are among its arguments."""

    operation: Operation
    place: PathArguments
    destination: PathArguments | None = None
    flags: int | None = None  # the argument that holds them
    follows_link: bool = False  # at the end of the path, unless the flags say otherwise


_PATH, _SECOND_PATH = PathArguments(None, 0), PathArguments(None, 1)
_DESCRIPTOR, _AT = PathArguments(0, None), PathArguments(0, 1)

_CHANGE = Signature(Operation.SET_ATTRIBUTES, _PATH, follows_link=True)
_CHANGE_LINK = Signature(Operation.SET_ATTRIBUTES, _PATH)
_CHANGE_OPEN_FILE = Signature(Operation.SET_ATTRIBUTES, _DESCRIPTOR)
_CHANGE_AT = Signature(Operation.SET_ATTRIBUTES, _AT, follows_link=True)
_OVERWRITE = Signature(Operation.OPEN, _PATH, follows_link=True)
_SET_TIMES = Signature(Operation.SET_TIMES, _PATH, follows_link=True)
_SET_TIMES_AT = Signature(Operation.SET_TIMES, _AT, follows_link=True)

# Its flags lie in the caller's memory, where the filter cannot test them.
OPENAT2 = Signature(Operation.OPEN, _AT, follows_link=True)

X86_64, I386, ARM64 = 0xC000003E, 0x40000003, 0xC00000B7

# Each call with its signature and its numbers on x86-64, 32-bit x86 and arm64. The arm64 column is not run.
_CALLS: dict[str, tuple[Signature, int | None, int | None, int | None]] = {
    "openat": (Signature(Operation.OPEN, _AT, flags=2, follows_link=True), 257, 295, 56),
    "open": (Signature(Operation.OPEN, _PATH, flags=1, follows_link=True), 2, 5, None),
    "openat2": (OPENAT2, 437, 437, 437),
    "creat": (_OVERWRITE, 85, 8, None),
    "truncate": (_OVERWRITE, 76, 92, 45),
    "truncate64": (_OVERWRITE, None, 193, None),
    "mkdir": (Signature(Operation.CREATE, _PATH), 83, 39, None),
    "mkdirat": (Signature(Operation.CREATE, _AT), 258, 296, 34),
    "mknod": (Signature(Operation.CREATE, _PATH), 133, 14, None),
    "mknodat": (Signature(Operation.CREATE, _AT), 259, 297, 33),
    "symlink": (Signature(Operation.CREATE, _SECOND_PATH), 88, 83, None),
    "symlinkat": (Signature(Operation.CREATE, PathArguments(1, 2)), 266, 304, 36),
    "unlink": (Signature(Operation.DELETE, _PATH), 87, 10, None),
    "unlinkat": (Signature(Operation.DELETE, _AT), 263, 301, 35),
    "rmdir": (Signature(Operation.DELETE, _PATH), 84, 40, None),
    "rename": (Signature(Operation.RENAME, _PATH, _SECOND_PATH), 82, 38, None),
    "renameat": (Signature(Operation.RENAME, _AT, PathArguments(2, 3)), 264, 302, 38),
    "renameat2": (Signature(Operation.RENAME, _AT, PathArguments(2, 3), flags=4), 316, 353, 276),
    "link": (Signature(Operation.LINK, _PATH, _SECOND_PATH), 86, 9, None),
    "linkat": (Signature(Operation.LINK, _AT, PathArguments(2, 3), flags=4), 265, 303, 37),
    "utime": (_SET_TIMES, 132, 30, None),
    "utimes": (_SET_TIMES, 235, 271, None),
    "futimesat": (_SET_TIMES_AT, 261, 299, None),
    "utimensat": (_SET_TIMES_AT._replace(flags=3), 280, 320, 88),
    "utimensat_time64": (_SET_TIMES_AT._replace(flags=3), None, 412, None),
    "chmod": (_CHANGE, 90, 15, None),
    "fchmod": (_CHANGE_OPEN_FILE, 91, 94, 52),
    "fchmodat": (_CHANGE_AT, 268, 306, 53),
    "fchmodat2": (_CHANGE_AT._replace(flags=3), 452, 452, 452),
    "chown": (_CHANGE, 92, 182, None),
    "chown32": (_CHANGE, None, 212, None),
    "lchown": (_CHANGE_LINK, 94, 16, None),
    "lchown32": (_CHANGE_LINK, None, 198, None),
    "fchown": (_CHANGE_OPEN_FILE, 93, 95, 55),
    "fchown32": (_CHANGE_OPEN_FILE, None, 207, None),
    "fchownat": (_CHANGE_AT._replace(flags=4), 260, 298, 54),
    "setxattr": (_CHANGE, 188, 226, 5),
    "lsetxattr": (_CHANGE_LINK, 189, 227, 6),
    "fsetxattr": (_CHANGE_OPEN_FILE, 190, 228, 7),
    "setxattrat": (_CHANGE_AT._replace(flags=2), 463, 463, 463),
    "removexattr": (_CHANGE, 197, 235, 14),
    "lremovexattr": (_CHANGE_LINK, 198, 236, 15),
    "fremovexattr": (_CHANGE_OPEN_FILE, 199, 237, 16),
    "removexattrat": (_CHANGE_AT._replace(flags=2), 466, 466, 466),
}

# By architecture and number.
SIGNATURES = {
    (architecture, number): signature
    for signature, *numbers in _CALLS.values()
    for architecture, number in zip((X86_64, I386, ARM64), numbers, strict=True)
    if number is not None
}

# O_WRONLY, O_RDWR, O_CREAT and O_TRUNC.
WRITING_FLAGS = 0o1 | 0o2 | 0o100 | 0o1000

# io_uring_setup and open_by_handle_at reach files with no path to read. They are answered as by a kernel
# that lacks them, and so is every call newer than this table. Programs then use the ordinary calls.
_ABSENT = {X86_64: (425, 304), I386: (425, 342), ARM64: (425, 265)}
_NEWEST_KNOWN = 470

_LOAD, _JUMP_IF_EQUAL, _JUMP_IF_GREATER, _JUMP_IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x25, 0x45, 0x06
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16
_ALLOW, _NOTIFY, _ENOSYS = 0x7FFF0000, 0x7FC00000, 0x00050000 | 38

# The opcode, how many instructions to skip if its test holds and if it fails, and the operand.
Instruction = tuple[int, int, int, int]


@cache
def filter_program() -> bytes:
    """Build the classic BPF program. Opening a file only to read it is never paused."""
    program: list[Instruction] = [(_LOAD, 0, 0, _ARCHITECTURE_OFFSET)]
    for architecture in _ABSENT:
        tests = _tests_for(architecture)
        program += [(_JUMP_IF_EQUAL, 0, len(tests), architecture), *tests]
    program.append((_RETURN, 0, 0, _ENOSYS))
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)


def _tests_for(architecture: int) -> list[Instruction]:
    tests = [(_LOAD, 0, 0, _NUMBER_OFFSET), (_JUMP_IF_GREATER, 0, 1, _NEWEST_KNOWN), (_RETURN, 0, 0, _ENOSYS)]
    for number in _ABSENT[architecture]:
        tests += [(_JUMP_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _ENOSYS)]
    for (its_architecture, number), signature in SIGNATURES.items():
        if its_architecture != architecture:
            continue
        outcome = [(_RETURN, 0, 0, _NOTIFY)]
        if signature.operation == Operation.OPEN and signature.flags is not None:
            flags = (_LOAD, 0, 0, _ARGUMENTS_OFFSET + 8 * signature.flags)
            outcome = [flags, (_JUMP_IF_ANY_BIT, 0, 1, WRITING_FLAGS), *outcome, (_RETURN, 0, 0, _ALLOW)]
        tests += [(_JUMP_IF_EQUAL, 0, len(outcome), number), *outcome]
    return [*tests, (_RETURN, 0, 0, _ALLOW)]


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
    """Holds a paused call. Its paths are absolute, as the command sees them, with folders resolved."""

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
        """Read a paused call, or return None if it changes nothing. It should fail with any OSError."""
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
        place: PathArguments,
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
