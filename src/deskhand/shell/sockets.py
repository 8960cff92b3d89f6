"""Keeps a sandbox from the Unix sockets of the desktop, of deskhand and of every other service.

A read-only mount does not stop a connection, so a socket that is a file gets a stub. Abstract ones, such as
X11's, belong to the network. A command that is given the network needs Landlock's scopes or the filter
here.
"""

import errno
import os
import platform
import re
import stat
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from deskhand.errors import Code, DeskhandError

_AF_UNIX, _AF_NETLINK = 1, 16
_SOCK_STREAM, _SOCK_SEQPACKET = 1, 5
_IO_URING_SETUP = 425
_X32_CALLS = 0x40000000


class _Architecture(NamedTuple):
    """Holds the kernel's name for a processor, and its numbers for some system calls."""

    name: int
    socket: int
    socketpair: int
    shared_ipc: tuple[int, ...]  # System V's memory, semaphores and queues, and the kernel's key rings


_ARCHITECTURES = {
    "x86_64": _Architecture(0xC000003E, 41, 53, (29, 30, 31, 64, 65, 66, 68, 69, 70, 71, 220, 248, 249, 250)),
    "aarch64": _Architecture(0xC00000B7, 198, 199, (*range(186, 197), 217, 218, 219)),
}

# One instruction of a filter: the operation, the steps to skip if true and if false, and the operand.
_Step = tuple[int, int, int, int]
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_CALL, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW: _Step = (_RETURN, 0, 0, 0x7FFF0000)


def bound_files() -> set[Path]:
    """Return the real path of each socket file that a process on this machine has bound."""
    names = re.findall(rb"^(?:\S+ +){7}(/.*)$", Path("/proc/net/unix").read_bytes(), re.M)
    found = set()
    for name in set(names):
        with suppress(OSError):
            if stat.S_ISSOCK(os.stat(name).st_mode):
                found.add(Path(os.path.realpath(os.fsdecode(name))))
    return found


def can_filter() -> bool:
    """Tell whether the numbers of this processor's system calls are known."""
    return platform.machine() in _ARCHITECTURES


def seccomp_filter(*, network: bool = True, unix: bool = False, shared_ipc: bool = True) -> bytes:
    """Return a seccomp program that refuses what is not allowed. A connected pair of sockets always is."""
    if not can_filter():
        message = "on this processor, the sandbox needs Linux 6.12 or later to give a command the network"
        raise DeskhandError(Code.UNSUPPORTED, message, "pass sandbox: false")
    calls, refuse = _ARCHITECTURES[platform.machine()], _fail(errno.EPERM)
    program = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, calls.name), refuse]
    program += [(_LOAD, 0, 0, _CALL), (_IF_AT_LEAST, 0, 1, _X32_CALLS), refuse]
    for call in (_IO_URING_SETUP, *(() if shared_ipc else calls.shared_ipc)):  # io_uring can make sockets too
        program += _when(call, [refuse])
    by_family = [(_LOAD, 0, 0, _FIRST_ARGUMENT), *_when(_AF_UNIX, [_ALLOW if unix else refuse])]
    by_family += [*_when(_AF_NETLINK, [_ALLOW]), _ALLOW if network else _fail(errno.ENETUNREACH)]
    program += _when(calls.socket, by_family)
    if not unix:  # either end of a pair of datagram sockets can still send to any address
        by_type = [(_LOAD, 0, 0, _SECOND_ARGUMENT), (_AND, 0, 0, 0xF)]
        by_type += [*_when(_SOCK_STREAM, [_ALLOW]), *_when(_SOCK_SEQPACKET, [_ALLOW]), refuse]
        program += _when(calls.socketpair, by_type)
    return b"".join(struct.pack("HBBI", *step) for step in (*program, _ALLOW))


def _when(value: int, steps: list[_Step]) -> list[_Step]:
    """Run the steps, which end by returning, if what was last loaded equals the value."""
    return [(_IF_EQUAL, 0, len(steps), value), *steps]


def _fail(number: int) -> _Step:
    return (_RETURN, 0, 0, 0x00050000 | number)
