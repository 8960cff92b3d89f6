"""Describes what a sandboxed command may read and write, and makes the stubs for hidden files."""

import hashlib
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from deskhand.shell.caches import Cache

GIT_FILES = Path("/run/deskhand/git")
STUB_NOTICE = "# deskhand hides this file. To ask for it, name it in the command."

_SYSTEM = (
    *("/usr", "/etc", "/opt", "/sys", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"),
    *("/var/cache", "/var/lib", "/var/log", "/nix", "/gnu", "/snap"),
    *("/run/current-system", "/run/opengl-driver", "/etc/resolv.conf"),  # the last may lead into /run
)
_ORDINARY_USERS = range(1000, 60000)
_MOST_LINKS = 40  # as in Linux


@dataclass
class VisiblePaths:
    """Holds the files and folders that are shown read-only. Everything else is not there."""

    paths: set[Path] = field(default_factory=set)  # real paths
    links: dict[Path, str] = field(default_factory=dict)  # the symbolic links that lead to them
    private: set[Path] = field(default_factory=set)  # homes, drives and data inside a system folder

    @classmethod
    def of_system(cls) -> "VisiblePaths":
        """Return the system's own folders, less the homes and drives that lie inside them."""
        system = _system()
        # /opt is the one system folder where people mount drives of data.
        drives = (
            Path(point)
            for point, kind in mount_points()
            if point.startswith("/opt/") and not kind.startswith("squashfs")
        )
        inside = (path for path in (*homes(), *drives) if within(os.path.dirname(path), system.paths))
        return cls(set(system.paths), dict(system.links), {*filter(os.path.isdir, inside), *system.private})

    def update(self, other: "VisiblePaths") -> None:
        """Show all that `other` shows too."""
        self.paths |= other.paths
        self.links |= other.links

    def add(self, path: str | Path, untrusted: Iterable[Path] = ()) -> Path | None:
        """Show a path, and return its real place.

        Returns None and shows nothing if it is missing, holds a whole home, or is reached through an
        `untrusted` folder, where a command could have made a link to anywhere.
        """
        if not os.path.isabs(path) or not os.path.exists(path):
            return None
        real, links = resolve_links(path)
        if holds_a_home(real) or any(within(step, untrusted) for step in (real, *links)):
            return None
        self.paths.add(real)
        self.links |= links
        return real


def within(path: str | Path, folders: Iterable[Path]) -> bool:
    """Tell whether a path is one of the folders or lies below one. It compares text, which is fast."""
    text = f"{path}/"
    return any(text.startswith(f"{folder}/") or folder == "/" for folder in map(str, folders))


def resolve_links(path: str | Path) -> tuple[Path, dict[Path, str]]:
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
    """Return the home folders of this user, of root and of the other people with an account."""
    return _homes(os.path.expanduser("~"))


def holds_a_home(folder: Path) -> bool:
    """Tell whether a folder is somebody's home, or lies above one."""
    return folder in _homes_and_above(homes())


@cache
def _homes_and_above(folders: frozenset[Path]) -> frozenset[Path]:
    return folders.union(*(folder.parents for folder in folders))


@cache
def _system() -> VisiblePaths:
    visible = VisiblePaths()
    for real, links in map(resolve_links, filter(os.path.exists, _SYSTEM)):
        visible.paths.add(real)
        visible.links |= links
    visible.paths = {path for path in visible.paths if visible.paths.isdisjoint(path.parents)}
    # Root may read these though others may not, and Docker's volumes are among them.
    with suppress(OSError):
        for entry in list(os.scandir("/var/lib")):
            is_closed = entry.is_dir(follow_symlinks=False) and not entry.stat().st_mode & stat.S_IROTH
            if is_closed and os.access(entry.path, os.X_OK):
                visible.private.add(Path(entry.path))
    return visible


@cache
def _homes(own: str) -> frozenset[Path]:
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
    people = (home for home in real if not re.fullmatch(r"/usr(/s?bin)?|/etc|/opt|/var/lib", str(home)))
    return frozenset({*people, Path(os.path.realpath(own))})


def mount_points() -> Iterator[tuple[str, str]]:
    """Yield each mount point with the type of its file system."""
    with suppress(OSError):
        for escaped, kind in re.findall(
            rb"(?m)^[^ ]* ([^ ]+) ([^ ]+)", Path("/proc/self/mounts").read_bytes()
        ):
            point = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), escaped)
            yield os.fsdecode(point), os.fsdecode(kind)


@dataclass(frozen=True)
class Stub:
    """Holds what is mounted in the place of a hidden file.

    `mode` also gives the type: a file, a socket, or inside a folder a link or an empty folder.
    """

    content: bytes = b""
    mode: int = stat.S_IFREG | 0o644


def store_stub(scratch: Path, stub: Stub) -> str:
    """Return the path of such a file below `scratch`, made if there is none yet."""
    return f"{store_stub_folder(scratch, {'file': stub})}/file"


def store_stub_folder(scratch: Path, entries: Mapping[str, Stub]) -> str:
    """Return the path of a folder with just these entries, by their paths inside it."""
    folder = scratch / hashlib.sha256(ascii(sorted(entries.items())).encode()).hexdigest()
    if not folder.exists():
        # On a full disk it must not be left half made.
        unfinished = scratch / "unfinished"
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir()
        for name, stub in entries.items():
            (unfinished / name).parent.mkdir(parents=True, exist_ok=True)
            _write_stub(unfinished / name, stub)
        unfinished.rename(folder)
    return str(folder)


def stubs_inside(folder: Path, stubs: Mapping[Path, Stub], mounts: Iterable[Path]) -> dict[str, Stub]:
    """Return the entries of an emptied folder that has stubs in it, with a place for each mount below."""
    prefix = f"{folder}/"
    entries = {path: stub for path, stub in stubs.items() if str(path).startswith(prefix)}
    for path in (path for path in mounts if entries and str(path).startswith(prefix)):
        entries[path] = Stub(mode=stat.S_IFDIR) if os.path.isdir(path) else Stub()
    return {str(path).removeprefix(prefix): stub for path, stub in entries.items()}


def _write_stub(path: Path, stub: Stub) -> None:
    if stat.S_ISDIR(stub.mode):
        path.mkdir(exist_ok=True)
    elif stat.S_ISLNK(stub.mode):
        path.symlink_to(os.fsdecode(stub.content))
    elif stat.S_ISSOCK(stub.mode) and hasattr(os, "mknod"):
        os.mknod(path, stub.mode)
    else:
        path.write_bytes(stub.content)
        path.chmod(stat.S_IMODE(stub.mode))


@dataclass
class Confinement:
    """Holds all that a sandbox gives one command. Paths are real, and a deeper one overrides its folder."""

    network: bool = False
    writable: set[Path] = field(default_factory=set)
    read_only: set[Path] = field(default_factory=set)
    emptied: set[Path] = field(default_factory=set)  # folders
    stubs: dict[Path, bytes] = field(default_factory=dict)  # files, and what is shown in their place
    variables: dict[str, str] = field(default_factory=dict)  # set inside, so bubblewrap is not steered
    modes: dict[Path, int] = field(default_factory=dict)  # of the stubs that are not plain files
    git_files: dict[str, bytes] = field(default_factory=dict)  # shown in GIT_FILES; git includes "config"
    visible: VisiblePaths = field(default_factory=VisiblePaths.of_system)  # what else it can read
    borrowed: set[Path] = field(default_factory=set)  # the user's folders in sight, which may hold secrets
    caches: list[Cache] = field(default_factory=list)  # those in sight that it may add to

    def stub_files(self) -> dict[Path, Stub]:
        """Return each stub with its mode, by the path that it hides."""
        return {path: Stub(text, self.modes.get(path, Stub.mode)) for path, text in self.stubs.items()}

    def git_stubs(self) -> dict[str, Stub]:
        """Return git's files with their modes. Those in `bin` can be run."""
        return {
            name: Stub(text, Stub.mode | (0o111 if name.startswith("bin/") else 0))
            for name, text in self.git_files.items()
        }

    def git_path(self, folder: str, environment: Mapping[str, str]) -> dict[str, str]:
        """Return a PATH that starts with the programs among the git files, if there are any."""
        path = self.variables.get("PATH") or environment.get("PATH", os.defpath)
        return {"PATH": f"{folder}/bin:{path}"} if "bin/git" in self.git_files else {}

    def shows(self, path: Path) -> bool:
        """Tell whether a real path is part of what the command sees, be it as a stub or an empty folder."""
        for place in (path, *path.parents):
            if place in self.writable or place in self.read_only or place in self.visible.paths:
                return True
            if place in self.visible.private:
                break
        return False
