"""Keeps a sandbox from the Unix sockets of the desktop, of deskhand and of every other service.

A read-only mount does not stop a connection. Sockets that are files get covered. Abstract ones, such as
X11's, belong to the network, so a command that is given the network needs one of the two fences here.
"""

import ctypes
import errno
import os
import platform
import re
import stat
import struct
from contextlib import suppress
from pathlib import Path

from deskhand.errors import Code, DeskhandError

_LANDLOCK_CREATE_RULESET, _LANDLOCK_RESTRICT_SELF = 444, 446
_LANDLOCK_ABI_WITH_SCOPES = 6
_SCOPE_ABSTRACT_UNIX_SOCKET = 1
_PR_SET_NO_NEW_PRIVS = 38

_AF_UNIX = 1
_IO_URING_SETUP = 425
_X32_CALLS = 0x40000000
# The kernel's name for each architecture, and its number for socket().
_ARCHITECTURES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}


def bound_files() -> set[Path]:
    names = re.findall(rb"^(?:\S+ +){7}(/.*)$", Path("/proc/net/unix").read_bytes(), re.M)
    found = set()
    for name in set(names):
        with suppress(OSError):
            if stat.S_ISSOCK(os.stat(name).st_mode):
                found.add(Path(os.path.realpath(os.fsdecode(name))))
    return found


def has_landlock_scopes() -> bool:
    return bool(ctypes.CDLL(None).syscall(_LANDLOCK_CREATE_RULESET, None, 0, 1) >= _LANDLOCK_ABI_WITH_SCOPES)


def scope_this_thread() -> None:
    """From now on, this thread and what it starts reach only abstract sockets of their own making."""
    libc = ctypes.CDLL(None, use_errno=True)
    attributes = struct.pack("QQQ", 0, 0, _SCOPE_ABSTRACT_UNIX_SOCKET)
    ruleset = libc.syscall(_LANDLOCK_CREATE_RULESET, attributes, len(attributes), 0)
    if ruleset < 0:
        raise OSError(ctypes.get_errno(), "Landlock refused to make a rule set")
    try:
        if libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or libc.syscall(_LANDLOCK_RESTRICT_SELF, ruleset, 0):
            raise OSError(ctypes.get_errno(), "Landlock refused to confine the command")
    finally:
        os.close(ruleset)


def seccomp_filter() -> bytes:
    """For kernels before 6.12: a program that refuses to make any Unix socket but a connected pair."""
    if platform.machine() not in _ARCHITECTURES:
        message = "on this processor, the sandbox needs Linux 6.12 or later to give a command the network"
        raise DeskhandError(Code.UNSUPPORTED, message, "pass sandbox: false")
    architecture, socket_call = _ARCHITECTURES[platform.machine()]
    load, if_equal, if_at_least, answer = 0x20, 0x15, 0x35, 0x06
    program = [  # operation, steps to skip if true, if false, operand
        (load, 0, 0, 4),
        (if_equal, 0, 6, architecture),
        (load, 0, 0, 0),
        (if_at_least, 4, 0, _X32_CALLS),
        (if_equal, 3, 0, _IO_URING_SETUP),  # it can make sockets too
        (if_equal, 0, 3, socket_call),
        (load, 0, 0, 16),
        (if_equal, 0, 1, _AF_UNIX),
        (answer, 0, 0, 0x00050000 | errno.EPERM),
        (answer, 0, 0, 0x7FFF0000),
    ]
    return b"".join(struct.pack("HBBI", *step) for step in program)
