"""Runs a command under bubblewrap."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import IO

from deskhand.errors import Code, DeskhandError
from deskhand.shell.covers import Cover, inside, store, store_folder
from deskhand.shell.process import Launch, Process
from deskhand.shell.view import View, homes, within

# bubblewrap takes 9,000 arguments, and slows with the square of its mounts.
MAX_MOUNTS = 2000

_ROOT, _TMP = Path("/"), Path("/tmp")
_TMPDIR = _TMP / "deskhand-tmp"
GIT_FILES = Path("/run/deskhand/git")
_ISOLATION = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
_BASE = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
_EMPTY: tuple[str, ...] = ("--tmpfs",)
_SESSION_VARIABLES = (
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "AT_SPI_BUS_ADDRESS"),
    *("XDG_RUNTIME_DIR", "SSH_AUTH_SOCK", "SESSION_MANAGER", "TMUX", "TMPDIR", "TEMP", "TMP"),
)
# Or else these retry for minutes before they say what is wrong.
_OFFLINE = {"npm_config_fetch_retries": "0", "PIP_RETRIES": "1", "UV_HTTP_RETRIES": "0"}
_SCRATCH_PREFIX = "deskhand-sandbox-"


@dataclass
class Confinement:
    """What a command gets. Paths are real; a deeper one overrides its folder."""

    network: bool = False
    writable: set[Path] = field(default_factory=set)
    read_only: set[Path] = field(default_factory=set)
    emptied: set[Path] = field(default_factory=set)  # folders
    stand_ins: dict[Path, bytes] = field(default_factory=dict)  # files, and what is shown in their place
    variables: dict[str, str] = field(default_factory=dict)  # set inside, so bubblewrap is not steered
    modes: dict[Path, int] = field(default_factory=dict)  # of the stand-ins that are not plain files
    git_files: dict[str, bytes] = field(default_factory=dict)  # shown in GIT_FILES; git includes "config"
    view: View = field(default_factory=View.of_system)  # what else it can read
    borrowed: set[Path] = field(default_factory=set)  # the user's folders in the view, which may hold secrets

    def covers(self) -> dict[Path, Cover]:
        return {path: Cover(text, self.modes.get(path, Cover.mode)) for path, text in self.stand_ins.items()}

    def shows(self, path: Path) -> bool:
        """Whether a real path is part of what the command sees, be it as a stand-in or an empty folder."""
        for place in (path, *path.parents):
            if place in self.writable or place in self.read_only or place in self.view.paths:
                return True
            if place in self.view.private:
                break
        return False


@dataclass(frozen=True)
class Fault:
    message: str
    fix: str


def trusted_program(name: str, writable: Iterable[Path]) -> str | None:
    """A program on PATH that no sandboxed command could have put there, as it could in a .venv."""
    return _find(name, tuple(os.get_exec_path()), frozenset(writable))


@lru_cache(maxsize=64)
def _find(name: str, path: tuple[str, ...], writable: frozenset[Path]) -> str | None:
    roots = tuple(os.path.normcase(f"{root}{os.sep}") for root in writable)
    entries = (os.path.realpath(entry) for entry in path if os.path.isabs(entry))
    safe = (entry for entry in entries if not os.path.normcase(f"{entry}{os.sep}").startswith(roots))
    if sys.platform == "win32":  # where `which` would look in the current folder first
        return next(filter(os.path.isfile, (os.path.join(entry, f"{name}.exe") for entry in safe)), None)
    return shutil.which(name, path=os.pathsep.join(safe))


def fault(writable: Iterable[Path]) -> Fault | None:
    """Why there is no sandbox, if there is none."""
    if sys.platform != "linux":
        return Fault(
            "deskhand has a sandbox only on Linux",
            "allow the commands you trust with `deskhand policy allow`",
        )
    if bwrap := trusted_program("bwrap", writable):
        return _probe(bwrap)
    return Fault("bubblewrap is not installed", "install it, as with `sudo apt install bubblewrap`")


@cache
def _probe(bwrap: str) -> Fault | None:
    complaint = _complaint([bwrap, *_ISOLATION, *_BASE, "/bin/sh", "-c", ":"])
    fix = (
        "allow unprivileged user namespaces: on Ubuntu 24.04 or later with an AppArmor profile for bwrap, "
        "in a container by its seccomp settings"
    )
    return Fault(f"bubblewrap cannot run here: {complaint}", fix) if complaint else None


def _complaint(argv: Sequence[str]) -> str | None:
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (os.fsdecode(done.stderr).strip() or f"exit code {done.returncode}") if done.returncode else None


class SetUpError(DeskhandError):
    """bubblewrap gave up before the command began."""


class Sandbox:
    """The commands that one of these starts share a private /tmp and a private loopback."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._closing = ExitStack()
        self._shown_in_tmp: set[Path] = set()
        self._mounted_in_tmp: set[str] = set()  # names that are in the private /tmp only as mount points
        self._join_loopback: list[str] | None = None
        self._lock = threading.Lock()

    def start(self, launch: Launch, confinement: Confinement, max_lines: int, *, is_job: bool) -> Process:
        from deskhand.shell import sockets

        roots = [self._workspace, *confinement.writable]
        bwrap = trusted_program("bwrap", roots) or "/usr/bin/bwrap"
        with self._lock:
            if is_job and not confinement.network and self._join_loopback is None:
                self._join_loopback = self._open_loopback(bwrap, trusted_program("nsenter", roots))
            join = [] if confinement.network else self._join_loopback or []
            options = [*_ISOLATION, *self._mounts(confinement, launch.cwd, sockets.bound_files())]
            options += self._variables(confinement)
        options += ["--chdir", str(launch.cwd), *(["--share-net"] if join or confinement.network else [])]
        files = []
        if confinement.network and sockets.has_landlock_scopes():
            launch = replace(launch, prepare=sockets.scope_this_thread)
        elif confinement.network:
            files.append(_as_file(sockets.seccomp_filter()))
            options += ["--seccomp", str(files[-1].fileno())]
        # From a file, so that a variable's value does not show in `ps`.
        files.append(_as_file(b"".join(os.fsencode(option) + b"\0" for option in options)))
        argv = [*join, bwrap, "--args", str(files[-1].fileno())]
        return _start(argv, replace(launch, files=files), max_lines, takes_input=is_job)

    def close(self) -> None:
        self._closing.close()

    @property
    def temporary_folder(self) -> Path:
        """The real folder that commands have as their private /tmp."""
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

    def _mounts(self, confinement: Confinement, cwd: Path, sockets: set[Path]) -> list[str]:
        view = confinement.view
        private_tmp = ("--bind", str(self.temporary_folder))
        mounts: dict[Path, tuple[str, ...]] = {
            _TMP: private_tmp,
            Path("/dev"): ("--dev",),
            Path("/proc"): ("--proc",),
            Path("/run"): _EMPTY,  # for its sockets, should all of / be granted
            **{path: _EMPTY for path in view.private if not within(path, confinement.writable)},
            **{path: ("--bind-try", str(path)) for path in confinement.writable},
            **{path: ("--ro-bind-try", str(path)) for path in confinement.read_only},
        }

        def is_shown(path: Path) -> bool:
            above = next((mounts[folder] for folder in path.parents if folder in mounts), _EMPTY)
            return above not in (_EMPTY, private_tmp, ("--dev",))

        for path in sorted(view.paths, key=str):
            if not (path in mounts or is_shown(path) or within(path, confinement.emptied)):
                mounts[path] = ("--ro-bind-try", str(path))
        stand_ins = confinement.covers()
        files = dict.fromkeys(sockets, Cover()) | stand_ins
        for path in (*sorted(confinement.emptied), *files):
            if path in mounts or is_shown(path):  # what is out of sight anyway needs no cover
                mounts[path] = ("--ro-bind", store(self._scratch, files[path])) if path in files else _EMPTY
        if confinement.git_files:
            git_files = {name: Cover(text) for name, text in confinement.git_files.items()}
            mounts[GIT_FILES] = ("--ro-bind", store_folder(self._scratch, git_files))
        made = dict.fromkeys((Path(os.path.realpath(Path.home())), cwd), _EMPTY)
        made |= {path: ("--symlink", target) for path, target in view.links.items()}
        mounts |= {
            path: how
            for path, how in made.items()
            if path != _ROOT and not (path in mounts or is_shown(path))
        }
        if mounts[_TMP] == private_tmp:
            # Or else a file that is written beside a workspace in /tmp would vanish with the sandbox.
            tops = {path.parts[2] for path in mounts if within(path.parent, [_TMP])}
            self._mounted_in_tmp |= tops
            mounts = dict.fromkeys((_TMP / name for name in tops), _EMPTY) | mounts
        for folder in (folder for folder in confinement.emptied if mounts.get(folder) == _EMPTY):
            if entries := inside(folder, stand_ins, mounts):
                mounts[folder] = ("--ro-bind", store_folder(self._scratch, entries))
        if len(mounts) > MAX_MOUNTS:
            message = (
                f"the sandbox would have to hide or protect {len(mounts):,} files; it can do {MAX_MOUNTS:,}"
            )
            raise DeskhandError(
                Code.LIMIT, message, "write the rule for their folder, or pass sandbox: false"
            )
        ordered = sorted(mounts.items(), key=lambda mount: len(mount[0].parts))
        sealed = [path for path, how in ordered if how == _EMPTY] + ([] if _ROOT in mounts else [_ROOT])
        return [
            *(word for path, how in ordered for word in (*how, str(path))),
            *(word for path in sealed for word in ("--remount-ro", str(path))),
        ]

    def _variables(self, confinement: Confinement) -> list[str]:
        # Not /tmp itself, where a name that a program wants may be taken by what shows through.
        with suppress(FileExistsError):
            (self.temporary_folder / _TMPDIR.name).mkdir()
        variables = {"TMPDIR": str(_TMP if _TMP in confinement.writable else _TMPDIR)}
        variables |= {} if confinement.network else _OFFLINE
        if Path("/proc/self").stat().st_uid == 0:  # without its powers, root cannot give files away
            variables["TAR_OPTIONS"] = "--no-same-owner"
        variables |= confinement.variables
        options = [word for name in _SESSION_VARIABLES for word in ("--unsetenv", name)]
        if confinement.git_files:
            given = variables.get("GIT_CONFIG_COUNT") or os.environ.get("GIT_CONFIG_COUNT", "")
            count = int(given) if given.isdecimal() else 0
            variables |= {
                "GIT_CONFIG_COUNT": str(count + 1),
                f"GIT_CONFIG_KEY_{count}": "include.path",
                f"GIT_CONFIG_VALUE_{count}": str(GIT_FILES / "config"),
            }
        return options + [word for pair in variables.items() for word in ("--setenv", *pair)]

    def _open_loopback(self, bwrap: str, nsenter: str | None) -> list[str]:
        """The words that put a command in a network that lasts, so that it can reach a job's server.

        Where that cannot be done there are none, and each command has a loopback of its own.
        """
        argv = [bwrap, "--unshare-user", "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/"]
        argv += ["/bin/sh", "-c", "echo $$; read _"]
        holder = Process(Launch(argv, Path("/"), {}, contained=True), 10, takes_input=True)
        self._closing.callback(holder.stop)
        holder.wait(30, lambda: bool(holder.output))
        pid = holder.output.take().text.strip()
        join = [nsenter or "", "--target", pid, "--user", "--net", "--preserve-credentials"]
        return (
            []
            if _complaint([*join, bwrap, *_ISOLATION, "--share-net", *_BASE, "/bin/sh", "-c", ":"])
            else join
        )

    @cached_property
    def _scratch(self) -> Path:
        for left in Path(tempfile.gettempdir()).glob(f"{_SCRATCH_PREFIX}*"):
            # One that nobody holds is from a deskhand that was killed.
            with suppress(OSError), ExitStack() as holding:
                if not left.is_symlink() and time.time() - left.stat().st_mtime > 60:
                    _hold(left, holding)
                    shutil.rmtree(left)
        made = tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, ignore_cleanup_errors=True)
        scratch = Path(self._closing.enter_context(made))
        _hold(scratch, self._closing)
        (scratch / "tmp").mkdir()
        return scratch


def _hold(folder: Path, until: ExitStack) -> None:
    if sys.platform == "linux":
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        until.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _start(bwrap: Sequence[str], launch: Launch, max_lines: int, *, takes_input: bool) -> Process:
    """Returns once the sandbox stands, so that its failure is not taken for the command's."""
    reading, writing = os.pipe()
    announce = [launch.argv[0], "--norc", "-pc", f'echo >&{writing}; exec "$@" {writing}>&-', "bash"]
    files = [*launch.files, open(writing, "wb")]  # noqa: SIM115
    launch = replace(launch, argv=[*bwrap, "--", *announce, *launch.argv], files=files, contained=True)
    with open(reading, "rb", buffering=0) as ready:
        process = Process(launch, max_lines, takes_input=takes_input)
        try:
            if ready.read(1):
                return process
            process.wait(5)
        except KeyboardInterrupt:
            process.stop()
            raise
    process.stop()
    message = f"the sandbox did not start: {process.output.take().text.strip()}"
    raise SetUpError(Code.FAILED, message, "`deskhand doctor` checks it; sandbox: false goes without")


def _as_file(content: bytes) -> IO[bytes]:
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    file.write(content)
    file.seek(0)
    return file
