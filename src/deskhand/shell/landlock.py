"""Linux's Landlock, with which a process gives up access to files, sockets and other processes.

See https://docs.kernel.org/userspace-api/landlock.html. Each version of its ABI adds rights that it can deny.
"""

import ctypes
import os
import stat
import struct
import sys
from enum import IntFlag
from functools import cache
from typing import IO

ABI_WITH_SCOPES = 6  # Linux 6.12: abstract sockets and signals
ABI_WITH_SOCKET_FILES = 9

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38
_O_PATH = 0o10000000


class Right(IntFlag):
    EXECUTE = 1 << 0
    WRITE_FILE = 1 << 1
    READ_FILE = 1 << 2
    LIST = 1 << 3
    REMOVE = 1 << 4 | 1 << 5
    MAKE = 1 << 7 | 1 << 8 | 1 << 9 | 1 << 10 | 1 << 12  # folders, files, sockets, pipes and links
    MOVE = 1 << 13
    TRUNCATE = 1 << 14
    CONNECT = 1 << 16
    READ = EXECUTE | READ_FILE | LIST
    WRITE = WRITE_FILE | REMOVE | MAKE | MOVE | TRUNCATE


class Scope(IntFlag):
    ABSTRACT_SOCKETS = 1
    SIGNALS = 2


_OF_FILES = int(Right.EXECUTE | Right.WRITE_FILE | Right.READ_FILE | Right.TRUNCATE | Right.CONNECT)
# How many rights there are, from each ABI on.
_RIGHT_COUNTS = {1: 13, 2: 14, 3: 15, 5: 16, ABI_WITH_SOCKET_FILES: 17}


@cache
def libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def abi() -> int:
    """The version of Landlock in this kernel, or 0 if it has none or it is switched off."""
    return max(0, int(libc().syscall(_CREATE_RULESET, None, 0, 1))) if sys.platform == "linux" else 0


class Ruleset:
    """Denies the scopes and, with `files`, each use of a file that is not allowed. Close `file` after."""

    def __init__(self, scopes: Scope, *, files: bool) -> None:
        version = abi()
        count = max(count for since, count in _RIGHT_COUNTS.items() if since <= version)
        self._handled = (1 << count) - 1 if files else 0
        attributes = struct.pack("QQQ", self._handled, 0, scopes if version >= ABI_WITH_SCOPES else 0)
        descriptor = checked(libc().syscall(_CREATE_RULESET, attributes, ctypes.c_size_t(len(attributes)), 0))
        self.file: IO[bytes] = open(descriptor, "rb", buffering=0)  # noqa: SIM115

    def allow(self, path: str, rights: int) -> None:
        """Allow the rights on a file, or on all below a folder. A link or a missing path is passed over."""
        if sys.platform != "linux":
            return
        try:
            descriptor = os.open(path, _O_PATH | os.O_NOFOLLOW)
        except OSError:
            return
        try:
            mode = os.fstat(descriptor).st_mode
            allowed = int(rights) & self._handled & (-1 if stat.S_ISDIR(mode) else _OF_FILES)
            if allowed and not stat.S_ISLNK(mode):
                rule = struct.pack("=Qi", allowed, descriptor)
                checked(libc().syscall(_ADD_RULE, self.file.fileno(), _PATH_BENEATH, rule, 0))
        finally:
            os.close(descriptor)

    def enforce(self) -> None:
        """Restrict the calling thread, and all that it starts, for good."""
        checked(libc().prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        checked(libc().syscall(_RESTRICT_SELF, self.file.fileno(), 0))


def checked(result: int) -> int:
    """Return what a C function returned, or raise its error."""
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"the kernel refused to confine the command: {os.strerror(number)}")
    return result
