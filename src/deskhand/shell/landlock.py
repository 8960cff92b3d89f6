"""Confines a command with Landlock and seccomp, for machines where bubblewrap cannot run.

Landlock allows whole trees, and a folder's rights hold for everything in it. So it cannot hide or protect
anything inside a folder that the command may write. `gaps` lists such things, and the command then asks.

See https://docs.kernel.org/userspace-api/landlock.html. Each version of its ABI adds rights that it can
deny.
"""

import ctypes
import os
import stat
import struct
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from enum import IntFlag
from functools import cache
from pathlib import Path
from typing import IO

from deskhand.i18n import msg
from deskhand.shell import sockets, toolchains
from deskhand.shell.confinement import (
    GIT_FILES,
    Confinement,
    Stub,
    homes,
    store_stub,
    store_stub_folder,
    within,
)
from deskhand.shell.process import Launch
from deskhand.text import name_some

ABI_WITH_SCOPES = 6  # Linux 6.12: abstract sockets and signals
ABI_WITH_SOCKET_FILES = 9

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38
_O_PATH = 0o10000000
# How many rights there are, from each ABI on.
_RIGHT_COUNTS = {1: 13, 2: 14, 3: 15, 5: 16, ABI_WITH_SOCKET_FILES: 17}

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_SHARED_MEMORY = Path("/dev/shm")
_PR_SET_SECCOMP, _FILTER_MODE = 22, 2
_PR_SET_CHILD_SUBREAPER = 36
_CAPABILITIES_VERSION = 0x20080522
_MOST_NAMES = 3


class Right(IntFlag):
    """Names the uses of a file that Landlock can deny."""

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


class IpcScope(IntFlag):
    """Names the ways of reaching other processes that Landlock can deny."""

    ABSTRACT_SOCKETS = 1
    SIGNALS = 2


_OF_FILES = int(Right.EXECUTE | Right.WRITE_FILE | Right.READ_FILE | Right.TRUNCATE | Right.CONNECT)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def abi() -> int:
    """Return the version of Landlock in this kernel, or 0 if it has none or it is switched off."""
    return max(0, int(_libc().syscall(_CREATE_RULESET, None, 0, 1))) if sys.platform == "linux" else 0


class Ruleset:
    """Denies the scopes and, with `files`, each use of a file that is not allowed. Close `file` after."""

    def __init__(self, scopes: IpcScope, *, files: bool) -> None:
        version = abi()
        count = max(count for since, count in _RIGHT_COUNTS.items() if since <= version)
        self._handled = (1 << count) - 1 if files else 0
        attributes = struct.pack("QQQ", self._handled, 0, scopes if version >= ABI_WITH_SCOPES else 0)
        descriptor = _checked(
            _libc().syscall(_CREATE_RULESET, attributes, ctypes.c_size_t(len(attributes)), 0)
        )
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
                _checked(_libc().syscall(_ADD_RULE, self.file.fileno(), _PATH_BENEATH, rule, 0))
        finally:
            os.close(descriptor)

    def enforce(self) -> None:
        """Restrict the calling thread, and all that it starts, for good."""
        _checked(_libc().prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        _checked(_libc().syscall(_RESTRICT_SELF, self.file.fileno(), 0))


def _checked(result: int) -> int:
    """Return what a C function returned, or raise its error."""
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"the kernel refused to confine the command: {os.strerror(number)}")
    return result


def is_available() -> bool:
    """Tell whether this kernel and processor can confine a command without bubblewrap."""
    return abi() > 0 and sockets.can_filter()


def describe() -> str:
    """Say what this kernel's Landlock gives, and what bubblewrap would add."""
    asks = msg("where the workspace has a secret, and a job also where it has a git repository")
    if abi() < ABI_WITH_SCOPES:
        asks = msg("each time, as before Linux 6.12 it could end your other programs")
    return msg(
        "Landlock (ABI {abi}) confines commands. It closes your other files, and blocks the "
        "network and the desktop. A command that may write still asks {asks}. Bubblewrap would "
        "hide secrets without asking, and give commands a /tmp and a localhost of their own",
        abi=abi(),
        asks=asks,
    )


def gaps(confinement: Confinement, show: Callable[[Path], str], *, is_paused: bool) -> tuple[str, ...]:
    """List what the confinement calls for and Landlock cannot do, as reasons to ask.

    `is_paused` says that deskhand sees the command's calls, and can refuse those that Landlock ignores.
    """
    writable = _writable(confinement)
    guarded = {path for path in confinement.read_only if within(path, writable)}
    hidden = {path for path in _hidden(confinement) if within(path, writable) or ".git" in path.parts}
    found = []
    if hidden:
        found.append(msg("hide {names} from it", names=name_some(sorted(map(show, hidden)), _MOST_NAMES)))
    if guarded - hidden:
        found.append(
            msg(
                "keep it from changing {names}",
                names=name_some(sorted(map(show, guarded - hidden)), _MOST_NAMES),
            )
        )
    if writable and abi() < ABI_WITH_SCOPES:
        found.append(msg("keep it from ending your other programs"))
    if writable and not is_paused:
        found.append(msg("keep it from changing the permissions and times of your other files"))
    return tuple(
        msg("without bubblewrap, the sandbox cannot {gap} (see `deskhand doctor`)", gap=gap) for gap in found
    )


def changeable(confinement: Confinement) -> set[Path]:
    """Return the folders that the command may write, but for its temporary one."""
    shared = {_SHARED_MEMORY} if _may_share_memory(confinement) else set()
    return _writable(confinement) | shared | {found.own for found in confinement.caches}


def confine(launch: Launch, confinement: Confinement, scratch: Path) -> Launch:
    """Return the launch that runs the same command confined. `scratch` holds its `tmp` and the stubs."""
    has_own_sockets = abi() >= ABI_WITH_SOCKET_FILES
    program = sockets.seccomp_filter(network=confinement.network, unix=has_own_sockets, shared_ipc=False)
    instructions = ctypes.create_string_buffer(program, len(program))
    ruleset = Ruleset(IpcScope.ABSTRACT_SOCKETS | IpcScope.SIGNALS, files=True)
    try:
        _allow_files(ruleset, confinement)
        ruleset.allow(str(scratch / "tmp"), Right.READ | Right.WRITE | Right.CONNECT)
        variables = {**launch.environment, **_redirect_settings(ruleset, confinement, scratch, launch)}
        variables |= _redirect_caches(ruleset, confinement, variables)
    except BaseException:
        ruleset.file.close()
        raise
    capset = _libc().capset  # looked up now, as the loader's lock may be held at the fork

    def restrict() -> None:
        header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITIES_VERSION, 0))
        _checked(capset(header, bytes(24)))  # root's powers
        # Orphans stay below deskhand. Ubuntu lets it read the paused calls of its descendants only.
        _checked(_libc().prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
        ruleset.enforce()
        os.close(ruleset.file.fileno())
        filter_ = struct.pack("HP", len(program) // 8, ctypes.addressof(instructions))
        _checked(_libc().prctl(_PR_SET_SECCOMP, _FILTER_MODE, filter_, 0, 0))

    # Not in a thread of ours: a command may read the memory and variables of whatever shares its rules.
    return replace(launch, environment=variables, files=[*launch.files, ruleset.file], in_child=restrict)


def _allow_files(ruleset: Ruleset, confinement: Confinement) -> None:
    # Git stops at a file of its own that it cannot read, so that is a gap instead.
    hidden = {str(path) for path in _hidden(confinement) if ".git" not in path.parts}
    private = set(map(str, confinement.visible.private))
    closed, unlisted = hidden | private, _folders_above(private)
    split = _folders_above(closed)

    def allow_reading(path: str) -> None:
        if path not in split:
            ruleset.allow(path, Right.READ)
            return
        if path not in unlisted:
            ruleset.allow(path, Right.LIST)
        with suppress(OSError):
            for name in os.listdir(path):
                if (inner := os.path.join(path, name)) not in closed:
                    allow_reading(inner)

    shown = {path for path in confinement.visible.paths if not within(path, confinement.emptied)}
    for path in map(str, shown | confinement.read_only | confinement.writable):
        if path not in hidden:
            allow_reading(path)
    for folder in _writable(confinement):
        ruleset.allow(str(folder), Right.READ | Right.WRITE)
    ruleset.allow("/proc", Right.READ)  # Landlock itself closes other processes' memory, variables and files
    for device in _DEVICES:
        ruleset.allow(device, Right.READ_FILE | Right.WRITE_FILE | Right.TRUNCATE)
    # Python's locks live here. With no right to list it, a command finds only the names that it made.
    if _may_share_memory(confinement):
        ruleset.allow(str(_SHARED_MEMORY), Right.READ_FILE | Right.WRITE)


def _may_share_memory(confinement: Confinement) -> bool:
    kept = (*homes(), *confinement.writable, *confinement.emptied)
    return not any(within(path, [_SHARED_MEMORY]) for path in kept)


def _redirect_settings(
    ruleset: Ruleset, confinement: Confinement, scratch: Path, launch: Launch
) -> dict[str, str]:
    """Return variables that lead programs to what bubblewrap would mount in their usual places."""
    variables = {}
    for name, file in toolchains.movable_settings_files(launch.environment):
        if (text := confinement.stubs.get(Path(os.path.realpath(file)))) is not None:
            if name == "GIT_CONFIG_GLOBAL":
                text = toolchains.with_absolute_includes(text, os.path.dirname(file))
            variables[name] = store_stub(scratch, Stub(text))
            ruleset.allow(variables[name], Right.READ)
    if confinement.git_files:
        # The config names the files beside it, so it goes into a folder of its own.
        folder = store_stub_folder(scratch, confinement.git_stubs())
        variables |= confinement.git_path(folder, launch.environment)
        config = confinement.git_files["config"].replace(bytes(GIT_FILES), os.fsencode(folder))
        moved = store_stub(scratch, Stub(config))
        variables |= {name: moved for name, it in launch.environment.items() if it == f"{GIT_FILES}/config"}
        ruleset.allow(folder, Right.READ)
        ruleset.allow(moved, Right.READ)
    # The JVM does not read TMPDIR.
    given = launch.environment.get("JAVA_TOOL_OPTIONS", "")
    java = f'-XX:-UsePerfData "-Djava.io.tmpdir={scratch}/tmp" {given}'
    return variables | {"JAVA_TOOL_OPTIONS": java.strip()}


def _redirect_caches(ruleset: Ruleset, confinement: Confinement, given: Mapping[str, str]) -> dict[str, str]:
    """Return variables that lead package managers to the workspace's own caches."""
    variables: dict[str, str] = {}
    for found in confinement.caches:
        with suppress(OSError):  # on a full disk the cache is read-only, and the command still runs
            if folder := found.substitute():
                variables |= found.move_to(folder, given)
                ruleset.allow(
                    str(folder.parent if "/" in found.kind.name else folder), Right.READ | Right.WRITE
                )
    return variables


def _writable(confinement: Confinement) -> set[Path]:
    return confinement.writable - confinement.read_only


def _hidden(confinement: Confinement) -> set[Path]:
    return confinement.emptied | {
        path for path, stub in confinement.stubs.items() if not _only_adds(path, stub)
    }


def _only_adds(path: Path, stub: bytes) -> bool:
    """Tell whether a stub leaves nothing out. Those of git's own files may only add settings."""
    with suppress(OSError):
        return (
            ".git" in path.parts and path.stat().st_size <= len(stub) and stub.startswith(path.read_bytes())
        )
    return False


def _folders_above(paths: Iterable[str]) -> set[str]:
    return {str(folder) for path in paths for folder in Path(path).parents}


def has_scopes() -> bool:
    """Tell whether this kernel's Landlock can close abstract sockets and signals."""
    return abi() >= ABI_WITH_SCOPES


def scope_this_thread() -> None:
    """Let this thread, and what it starts, reach only abstract sockets of their own making."""
    ruleset = Ruleset(IpcScope.ABSTRACT_SOCKETS, files=False)
    with ruleset.file:
        ruleset.enforce()
