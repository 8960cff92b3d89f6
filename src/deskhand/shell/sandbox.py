"""Runs a command in a sandbox: bubblewrap, or Landlock where that cannot run."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import IO

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.shell import caches, landlock, sockets
from deskhand.shell.confinement import (
    GIT_FILES,
    Confinement,
    Stub,
    homes,
    store_stub,
    store_stub_folder,
    stubs_inside,
    within,
)
from deskhand.shell.environment import trusted_program
from deskhand.shell.process import CommandProcess, Launch

# bubblewrap takes 9,000 arguments, and slows with the square of its mounts.
MAX_MOUNTS = 2000

_TMP = Path("/tmp")
_TMPDIR = _TMP / "deskhand-tmp"
_ISOLATION = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
_BASE = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
_SESSION_VARIABLES = (
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "AT_SPI_BUS_ADDRESS"),
    *("XDG_RUNTIME_DIR", "SSH_AUTH_SOCK", "SESSION_MANAGER", "TMUX", "TMPDIR", "TEMP", "TMP"),
)
# Or else these retry for minutes before they say what is wrong.
_OFFLINE = {"npm_config_fetch_retries": "0", "PIP_RETRIES": "1", "UV_HTTP_RETRIES": "0"}
_SCRATCH_PREFIX = "deskhand-sandbox-"
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


# Bubblewrap's options for one mount, less its place.
Mount = tuple[str, ...]

_EMPTY: Mount = ("--tmpfs",)


@dataclass(frozen=True)
class SandboxFault:
    """Says why bubblewrap cannot be used, and how to mend that."""

    message: str
    fix: str


def bubblewrap_fault(writable: Iterable[Path]) -> SandboxFault | None:
    """Return why bubblewrap cannot be used, or None if it can."""
    if sys.platform != "linux":
        return SandboxFault(
            msg("deskhand has a sandbox only on Linux"),
            msg("allow the commands you trust with `deskhand policy allow`"),
        )
    if bwrap := trusted_program("bwrap", writable):
        return _probe(bwrap)
    fix = msg("install it, as with `sudo apt install bubblewrap`")
    if _apparmor_restricts():
        fix = msg("{first}, and {then}", first=fix, then=_apparmor_steps("/usr/bin/bwrap"))
    return SandboxFault(msg("bubblewrap is not installed"), fix)


def _apparmor_steps(bwrap: str) -> str:
    profile = f"abi <abi/4.0>, profile bwrap {bwrap} flags=(unconfined) {{ userns, }}"
    return msg(
        "allow it in AppArmor: run `{write}`, then `{load}`",
        write=f"echo '{profile}' | sudo tee /etc/apparmor.d/bwrap",
        load="sudo apparmor_parser -r /etc/apparmor.d/bwrap",
    )


@cache
def _probe(bwrap: str) -> SandboxFault | None:
    problem = _trial_error([bwrap, *_ISOLATION, *_BASE, "/bin/sh", "-c", ":"])
    fix = _apparmor_steps(os.path.realpath(bwrap))
    if problem and not _apparmor_restricts():
        fix = msg(
            "bubblewrap needs unprivileged user namespaces. Check `sysctl "
            "user.max_user_namespaces`, and in a container its seccomp settings. On Ubuntu 24.04 "
            "or later, {fix}",
            fix=fix,
        )
    return (
        SandboxFault(msg("bubblewrap cannot run here: {problem}", problem=problem), fix) if problem else None
    )


def _apparmor_restricts() -> bool:
    with suppress(OSError):
        return _APPARMOR_SWITCH.read_text().strip() == "1"
    return False


def _trial_error(argv: Sequence[str]) -> str | None:
    """Run a trial command, and return why it failed, or None if it did not."""
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    problem = os.fsdecode(done.stderr).strip() or f"exit code {done.returncode}"
    return problem if done.returncode else None


class SetUpError(DeskhandError):
    """Says that bubblewrap gave up before the command began."""

    stderr = ""  # what bubblewrap printed


class Sandbox:
    """Starts confined commands, which share a private /tmp and, under bubblewrap, a loopback."""

    def __init__(self, workspace: Path, granted: Callable[[], Iterable[Path]]) -> None:
        self._workspace = workspace
        self._granted = granted
        self._has_overlays = True  # until a mount of one fails
        self._closing = ExitStack()
        self._shown_in_tmp: set[Path] = set()
        self._mounted_in_tmp: set[str] = set()  # names that are in the private /tmp only as mount points
        self._join_loopback: list[str] | None = None
        self._lock = threading.Lock()

    @cached_property
    def bubblewrap_fault(self) -> SandboxFault | None:
        """Return why bubblewrap cannot be used.

        It is found once, so that a command which passed the policy as sandboxed cannot run without.
        """
        return bubblewrap_fault([self._workspace, *self._granted()])

    @cached_property
    def uses_landlock(self) -> bool:
        """Tell whether Landlock takes the place of bubblewrap on this machine."""
        return sys.platform == "linux" and self.bubblewrap_fault is not None and landlock.is_available()

    def start(
        self,
        launch: Launch,
        confinement: Confinement,
        max_lines: int,
        *,
        is_job: bool,
        may_go_on: bool = False,
    ) -> CommandProcess:
        """Start a command in its confinement. Raises `SetUpError` if bubblewrap cannot build that.

        A job, and a command that `may_go_on` as one, gets a loopback that later commands share.
        """
        if self.uses_landlock:
            kept = {name: it for name, it in launch.environment.items() if name not in _SESSION_VARIABLES}
            with self._lock:
                variables = self._variables(confinement) | {"TMPDIR": str(self.temporary_folder)}
                launch = replace(launch, environment=kept | variables)
                launch = landlock.confine(launch, confinement, self._scratch)
            return CommandProcess(launch, max_lines, takes_input=is_job)
        if (is_job or may_go_on) and not confinement.network:
            self._share_loopback([self._workspace, *confinement.writable])
        try:
            return self._start_bubblewrap(launch, confinement, max_lines, is_job)
        except SetUpError as error:
            # They take bubblewrap 0.11, Linux 5.11 and a file system that can hold their upper layer.
            if not (self._has_overlays and "overlay" in error.stderr):
                raise
        self._has_overlays = False
        return self._start_bubblewrap(launch, confinement, max_lines, is_job)

    def _share_loopback(self, roots: list[Path]) -> None:
        with self._lock:
            if self._join_loopback is None:
                bwrap = trusted_program("bwrap", roots) or "/usr/bin/bwrap"
                self._join_loopback = self._open_loopback(bwrap, trusted_program("nsenter", roots))

    def _start_bubblewrap(
        self, launch: Launch, confinement: Confinement, max_lines: int, is_job: bool
    ) -> CommandProcess:
        roots = [self._workspace, *confinement.writable]
        bwrap = trusted_program("bwrap", roots) or "/usr/bin/bwrap"
        with self._lock:
            join = [] if confinement.network else self._join_loopback or []
            mounts = _Mounts(confinement, launch.cwd, self._scratch, self._mount_caches(confinement))
            self._mounted_in_tmp |= mounts.names_in_tmp
        # Not /tmp itself, where a name that a program wants may be taken by what shows through.
        with suppress(FileExistsError):
            (self.temporary_folder / _TMPDIR.name).mkdir()
        variables = {"TMPDIR": str(_TMP if _TMP in confinement.writable else _TMPDIR)}
        options = [*_ISOLATION, *mounts.options()]
        options += [word for name in _SESSION_VARIABLES for word in ("--unsetenv", name)]
        variables |= self._variables(confinement) | confinement.git_path(str(GIT_FILES), launch.environment)
        for name, value in variables.items():
            options += ["--setenv", name, value]
        options += ["--chdir", str(launch.cwd), *(["--share-net"] if join or confinement.network else [])]
        files = []
        if confinement.network and landlock.has_scopes():
            launch = replace(launch, prepare=landlock.scope_this_thread)
        elif confinement.network:
            files.append(_as_file(sockets.seccomp_filter()))
            options += ["--seccomp", str(files[-1].fileno())]
        # From a file, so that a variable's value does not show in `ps`.
        files.append(_as_file(b"".join(os.fsencode(option) + b"\0" for option in options)))
        argv = [*join, bwrap, "--args", str(files[-1].fileno())]
        return _start(argv, replace(launch, files=files), max_lines, takes_input=is_job)

    def close(self) -> None:
        """Remove the scratch folder and the overlays' work folders, and end the shared loopback."""
        self._closing.close()

    @property
    def temporary_folder(self) -> Path:
        """Return the real folder that commands have as their /tmp, or under Landlock as $TMPDIR."""
        return self._scratch / "tmp"

    def show_from_tmp(self, words: Iterable[str]) -> set[Path]:
        """Note what a command names in the real /tmp, and return all that was named. It shows through."""
        with self._lock:
            taken = {path.parts[2] for path in self._shown_in_tmp} | self._mounted_in_tmp
            for path in (Path(os.path.normpath(word)) for word in words if word.startswith("/tmp/")):
                if (
                    (os.path.isdir(path) or os.path.isfile(path))
                    and os.path.realpath(path) == str(path) != str(_TMP)
                    and not any(within(path, [home]) or within(home, [path]) for home in homes())
                    and not (name := path.parts[2]).startswith(_SCRATCH_PREFIX)
                    and (name in taken or not os.path.lexists(self.temporary_folder / name))
                ):
                    self._shown_in_tmp.add(path)
            return {path for path in self._shown_in_tmp if os.path.realpath(path) == str(path)}

    def _mount_caches(self, confinement: Confinement) -> dict[Path, tuple[str, ...]]:
        mounts = {}
        for found in confinement.caches:
            with suppress(OSError):  # on a full disk the cache is read-only, and the command still runs
                if self._has_overlays:
                    work = found.own / "work" / os.urandom(8).hex()
                    if found.is_used:
                        self._closing.callback(caches.remove, work)
                    mounts[found.place] = found.overlay(work)
                elif folder := found.substitute():
                    mounts[found.place] = ("--bind", str(folder))
        return mounts

    def _variables(self, confinement: Confinement) -> dict[str, str]:
        variables = {} if confinement.network else dict(_OFFLINE)
        if Path("/proc/self").stat().st_uid == 0:  # without its powers, root cannot give files away
            variables["TAR_OPTIONS"] = "--no-same-owner"
        variables |= confinement.variables
        if confinement.git_files:
            given = variables.get("GIT_CONFIG_COUNT") or os.environ.get("GIT_CONFIG_COUNT", "")
            count = int(given) if given.isdecimal() else 0
            variables |= {
                "GIT_CONFIG_COUNT": str(count + 1),
                f"GIT_CONFIG_KEY_{count}": "include.path",
                f"GIT_CONFIG_VALUE_{count}": str(GIT_FILES / "config"),
            }
        return variables

    def _open_loopback(self, bwrap: str, nsenter: str | None) -> list[str]:
        """Return the words that put a command in a lasting network, where it can reach a job's server.

        Where that cannot be done there are none, and each command has a loopback of its own.
        """
        argv = [bwrap, "--unshare-user", "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/"]
        argv += ["/bin/sh", "-c", "echo $$; read _"]
        holder = CommandProcess(Launch(argv, Path("/"), {}, contained=True), 10, takes_input=True)
        self._closing.callback(holder.stop)
        holder.wait(30, lambda: bool(holder.output))
        pid = holder.output.take().text.strip()
        join = [nsenter or "", "--target", pid, "--user", "--net", "--preserve-credentials"]
        trial = [*join, bwrap, *_ISOLATION, "--share-net", *_BASE, "/bin/sh", "-c", ":"]
        return [] if _trial_error(trial) else join

    @cached_property
    def _scratch(self) -> Path:
        for left in Path(tempfile.gettempdir()).glob(f"{_SCRATCH_PREFIX}*"):
            # One that nobody holds is from a deskhand that was killed.
            with suppress(OSError), ExitStack() as holding:
                if not left.is_symlink() and time.time() - left.stat().st_mtime > 60:
                    _lock_folder(left, holding)
                    shutil.rmtree(left)
        made = tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, ignore_cleanup_errors=True)
        scratch = Path(self._closing.enter_context(made))
        _lock_folder(scratch, self._closing)
        (scratch / "tmp").mkdir()
        return scratch


def _lock_folder(folder: Path, until: ExitStack) -> None:
    if sys.platform == "linux":
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        until.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _start(bwrap: Sequence[str], launch: Launch, max_lines: int, *, takes_input: bool) -> CommandProcess:
    """Start bubblewrap and wait until it is set up, so that its failure is not taken for the command's."""
    ours, theirs = socket.socketpair()
    number = theirs.detach()
    script = f'echo >&{number}; read -u {number} && exec "$@" {number}>&-'
    argv = [*bwrap, "--", launch.argv[0], "--norc", "-pc", script, "bash", *launch.argv]
    files = [*launch.files, open(number, "wb")]  # noqa: SIM115
    launch = replace(launch, argv=argv, files=files, contained=True, sets_up=True)
    with ours:
        process = CommandProcess(launch, max_lines, takes_input=takes_input)
        try:
            if ours.recv(1):
                process.end_set_up()
                ours.sendall(b"\n")
                return process
            process.wait(5)
        except KeyboardInterrupt:
            process.stop()
            raise
    process.stop()
    stderr = process.output.take().text.strip()
    hint = "`deskhand doctor` checks it; sandbox: false goes without"
    error = SetUpError(Code.FAILED, f"the sandbox did not start: {stderr}", hint)
    error.stderr = stderr
    raise error


def _as_file(content: bytes) -> IO[bytes]:
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    file.write(content)
    file.seek(0)
    return file


class _Mounts:
    """Turns a confinement into bubblewrap's mounts. The root starts empty, and `scratch` holds the stubs."""

    def __init__(
        self, confinement: Confinement, cwd: Path, scratch: Path, caches: Mapping[Path, Mount]
    ) -> None:
        self._confinement = confinement
        self._scratch = scratch
        self._private_tmp: Mount = ("--bind", str(scratch / "tmp"))
        private = (path for path in confinement.visible.private if not within(path, confinement.writable))
        self._mounts: dict[str, Mount] = {
            "/tmp": self._private_tmp,
            "/dev": ("--dev",),
            "/proc": ("--proc",),
            "/run": _EMPTY,  # for its sockets, should all of / be granted
            **dict.fromkeys(map(str, private), _EMPTY),
            **{str(path): how for path, how in caches.items()},
            **{path: ("--bind-try", path) for path in map(str, confinement.writable)},
            **{path: ("--ro-bind-try", path) for path in map(str, confinement.read_only)},
        }
        self._show_visible()
        self._hide()
        self._add_missing(cwd)
        self.names_in_tmp = self._seal_tmp()
        self._fill_emptied()

    def options(self) -> list[str]:
        """Return bubblewrap's options for all the mounts. Raises LIMIT if there are too many."""
        if (count := len(self._mounts)) > MAX_MOUNTS:
            message = f"the sandbox would have to hide or protect {count:,} files; it can do {MAX_MOUNTS:,}"
            raise DeskhandError(
                Code.LIMIT, message, "write the rule for their folder, or pass sandbox: false"
            )
        ordered = sorted(self._mounts.items())  # a folder comes before what it holds
        sealed = [path for path, how in ordered if how == _EMPTY] + ([] if "/" in self._mounts else ["/"])
        return [
            *(word for path, how in ordered for word in (*how, path)),
            *(word for path in sealed for word in ("--remount-ro", path)),
        ]

    def _is_there(self, path: str) -> bool:
        """Tell whether the path has a mount of its own, or lies in a real folder that has."""
        if path in self._mounts:
            return True
        while path and (path or "/") not in self._mounts:
            path = path.rpartition("/")[0]
        return self._mounts.get(path or "/", _EMPTY) not in (_EMPTY, self._private_tmp, ("--dev",))

    def _show_visible(self) -> None:
        for path in sorted(map(str, self._confinement.visible.paths)):
            if not (self._is_there(path) or within(path, self._confinement.emptied)):
                self._mounts[path] = ("--ro-bind-try", path)

    def _hide(self) -> None:
        """Mount a stub or an empty folder over what is hidden, unless it is out of sight anyway."""
        confinement = self._confinement
        for folder in filter(self._is_there, sorted(map(str, confinement.emptied))):
            self._mounts[folder] = _EMPTY
        for file, stub in (dict.fromkeys(sockets.bound_files(), Stub()) | confinement.stub_files()).items():
            if self._is_there(str(file)):
                self._mounts[str(file)] = ("--ro-bind", store_stub(self._scratch, stub))
        if confinement.git_files:
            self._mounts[str(GIT_FILES)] = (
                "--ro-bind",
                store_stub_folder(self._scratch, confinement.git_stubs()),
            )

    def _add_missing(self, cwd: Path) -> None:
        """Make the home, the starting folder and the visible links, where no mount brings them."""
        wanted = dict.fromkeys((os.path.realpath(os.path.expanduser("~")), str(cwd)), _EMPTY)
        wanted |= {
            str(path): ("--symlink", target) for path, target in self._confinement.visible.links.items()
        }
        self._mounts |= {
            path: how for path, how in wanted.items() if path != "/" and not self._is_there(path)
        }

    def _seal_tmp(self) -> set[str]:
        """Make the folders around a mount in /tmp read-only, or a file put there would vanish with it."""
        if self._mounts["/tmp"] != self._private_tmp:
            return set()
        names = {path.split("/")[2] for path in self._mounts if path.startswith("/tmp/")}
        self._mounts = {f"/tmp/{name}": _EMPTY for name in names} | self._mounts
        return names

    def _fill_emptied(self) -> None:
        """Give a hidden folder the stubs for the files in it that git tracks."""
        folders = [path for path in self._confinement.emptied if self._mounts.get(str(path)) == _EMPTY]
        if folders and (stubs := self._confinement.stub_files()):
            mounted = {Path(path): how for path, how in self._mounts.items()}
            for folder in folders:
                if entries := stubs_inside(folder, stubs, mounted):
                    self._mounts[str(folder)] = ("--ro-bind", store_stub_folder(self._scratch, entries))
