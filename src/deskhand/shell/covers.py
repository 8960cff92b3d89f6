"""Makes the files and folders that the sandbox mounts in place of hidden ones."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cover:
    """`mode` also gives the type: a file, a socket, or inside a folder a link or an empty folder."""

    content: bytes = b""
    mode: int = stat.S_IFREG | 0o644


def store(scratch: Path, cover: Cover) -> str:
    """Return the path of such a file below `scratch`, made if there is none yet."""
    return f"{store_folder(scratch, {'file': cover})}/file"


def store_folder(scratch: Path, entries: Mapping[str, Cover]) -> str:
    """Return the path of a folder with just these entries, by their paths inside it."""
    folder = scratch / hashlib.sha256(ascii(sorted(entries.items())).encode()).hexdigest()
    if not folder.exists():
        # On a full disk it must not be left half made.
        shutil.rmtree(unfinished := scratch / "unfinished", ignore_errors=True)
        unfinished.mkdir()
        for name, cover in entries.items():
            (unfinished / name).parent.mkdir(parents=True, exist_ok=True)
            _make(unfinished / name, cover)
        unfinished.rename(folder)
    return str(folder)


def inside(folder: Path, covers: Mapping[Path, Cover], mounts: Iterable[Path]) -> dict[str, Cover]:
    """Return the entries of an emptied folder that has covers in it, with a place for each mount below."""
    prefix = f"{folder}/"
    entries = {path: cover for path, cover in covers.items() if str(path).startswith(prefix)}
    for path in (path for path in mounts if entries and str(path).startswith(prefix)):
        entries[path] = Cover(mode=stat.S_IFDIR) if os.path.isdir(path) else Cover()
    return {str(path).removeprefix(prefix): cover for path, cover in entries.items()}


def _make(path: Path, cover: Cover) -> None:
    if stat.S_ISDIR(cover.mode):
        path.mkdir(exist_ok=True)
    elif stat.S_ISLNK(cover.mode):
        path.symlink_to(os.fsdecode(cover.content))
    elif stat.S_ISSOCK(cover.mode) and hasattr(os, "mknod"):
        os.mknod(path, cover.mode)
    else:
        path.write_bytes(cover.content)
        path.chmod(stat.S_IMODE(cover.mode))
