"""The part of the file system that a sandboxed command can read. Everything else is not there."""

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

_SYSTEM = (
    *("/usr", "/etc", "/opt", "/sys", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"),
    *("/var/cache", "/var/lib", "/var/log", "/nix", "/gnu", "/snap"),
    *("/run/current-system", "/run/opengl-driver", "/etc/resolv.conf"),  # the last may lead into /run
)
_ORDINARY_USERS = range(1000, 60000)
_MOST_LINKS = 40  # as in Linux


@dataclass
class View:
    """Files and folders that are shown read-only, each at its own place."""

    paths: set[Path] = field(default_factory=set)  # real paths
    links: dict[Path, str] = field(default_factory=dict)  # the symbolic links that lead to them
    private: set[Path] = field(default_factory=set)  # homes, drives and data inside a system folder

    @classmethod
    def of_system(cls) -> "View":
        system = _system()
        inside = (path for path in (*homes(), *_drives()) if within(os.path.dirname(path), system.paths))
        return cls(set(system.paths), dict(system.links), {*filter(os.path.isdir, inside), *system.private})

    def update(self, other: "View") -> None:
        self.paths |= other.paths
        self.links |= other.links

    def add(self, path: str | Path, untrusted: Iterable[Path] = ()) -> Path | None:
        """Show a path, and return its real place.

        Returns None and shows nothing if it is missing, holds a whole home, or is reached through an
        `untrusted` folder, where a command could have made a link to anywhere.
        """
        if not os.path.isabs(path) or not os.path.exists(path):
            return None
        real, links = trace(path)
        if holds_a_home(real) or any(within(step, untrusted) for step in (real, *links)):
            return None
        self.paths.add(real)
        self.links |= links
        return real


def within(path: str | Path, folders: Iterable[Path]) -> bool:
    """Whether a path is one of the folders or lies below one. It compares text, which is fast."""
    text = f"{path}/"
    return any(text.startswith(f"{folder}/") or folder == "/" for folder in map(str, folders))


def trace(path: str | Path) -> tuple[Path, dict[Path, str]]:
    """Resolve an absolute path. Returns its real place, and each link on the way with its target."""
    real, links = "", {}
    left = os.fspath(path).split("/")[::-1]
    followed = 0
    while left:
        name = left.pop()
        if name in ("", ".", ".."):
            real = real.rpartition("/")[0] if name == ".." else real
            continue
        step = f"{real}/{name}"
        if followed < _MOST_LINKS and os.path.islink(step):
            followed += 1
            target = links[Path(step)] = os.readlink(step)
            left += target.split("/")[::-1]
            real = "" if target.startswith("/") else real
        else:
            real = step
    return Path(real or "/"), links


def homes() -> frozenset[Path]:
    """The home folders of this user, of root and of the other people with an account."""
    return _homes(os.path.expanduser("~"))


def holds_a_home(folder: Path) -> bool:
    return folder in _homes_and_above(homes())


@cache
def _homes(own: str) -> frozenset[Path]:
    return _accounts() | {Path(os.path.realpath(own))}


@cache
def _homes_and_above(folders: frozenset[Path]) -> frozenset[Path]:
    return folders.union(*(folder.parents for folder in folders))


@cache
def _system() -> View:
    view = View()
    for real, links in map(trace, filter(os.path.exists, _SYSTEM)):
        view.paths.add(real)
        view.links |= links
    view.paths = {path for path in view.paths if view.paths.isdisjoint(path.parents)}
    # Root may read these though others may not, and Docker's volumes are among them.
    with suppress(OSError):
        for entry in list(os.scandir("/var/lib")):
            is_closed = entry.is_dir(follow_symlinks=False) and not entry.stat().st_mode & stat.S_IROTH
            if is_closed and os.access(entry.path, os.X_OK):
                view.private.add(Path(entry.path))
    return view


@cache
def _accounts() -> frozenset[Path]:
    found = {"/root"}
    if sys.platform != "win32":
        # Not `pwd.getpwall`, which may ask a directory server for all of its users.
        with suppress(OSError):
            for line in Path("/etc/passwd").read_text(errors="replace").splitlines():
                entry = re.fullmatch(r"[^:]*:[^:]*:(\d+):[^:]*:[^:]*:(/[^:]+):.*", line)
                if entry and int(entry[1]) in _ORDINARY_USERS:
                    found.add(entry[2])
    real = (Path(os.path.realpath(home)) for home in found)
    # A service's account may name a folder such as /usr/sbin, which is nobody's home.
    return frozenset(
        home for home in real if not re.fullmatch(r"/usr(/s?bin)?|/etc|/opt|/var/lib", str(home))
    )


def _drives() -> Iterator[Path]:
    """What is mounted below /opt, the one system folder where people mount drives of data."""
    with suppress(OSError), open("/proc/self/mounts", "rb") as mounts:
        for place in re.findall(rb"^\S+ (/opt/\S+) (?!squashfs)", mounts.read(), re.M):
            yield Path(os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), place)))
