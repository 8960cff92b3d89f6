"""Making trees, and reading them back without any of deskhand's code."""

import hashlib
import os
import stat
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

LARGE = 20_000_000  # more than the store's database takes
HUGE = 300_000_000
LONG_AGO = 1_500_000_000_123_456_789


def picture(root):
    """Kind, permissions, time and content of everything in a tree, `.git` aside."""
    found = {".": _entry(root)}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for name in (*folders, *files):
            found[os.path.relpath(Path(folder, name), root)] = _entry(Path(folder, name))
    return found


def whole_picture(root):
    """The same with extended attributes and with `.git`, where an index counts by what it stages."""
    found = {}
    for path in (root, *root.rglob("*")):
        names = os.listxattr(path, follow_symlinks=False) if sys.platform == "linux" else ()
        attributes = {name: os.getxattr(path, name, follow_symlinks=False) for name in names}
        found[os.path.relpath(path, root)] = (*_entry(path), attributes)
    if (index := root / ".git/index").is_file() and (staged := _staged(index)):
        found[".git/index"] = (stat.filemode(index.lstat().st_mode), 0, staged)
    return found


def git(folder, *words, **variables):
    """Run git outside deskhand, as the user would, and return what it prints."""
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    done = subprocess.run(
        ["git", *identity, *words], cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def _staged(index):
    with tempfile.TemporaryDirectory() as empty, suppress(AssertionError):
        git(empty, "init", "-q", "--template=")
        return ["staged", git(empty, "ls-files", "--stage", GIT_INDEX_FILE=str(index))]


def _entry(path):
    info = path.lstat()
    content = os.readlink(path) if stat.S_ISLNK(info.st_mode) else None
    if stat.S_ISREG(info.st_mode):
        with path.open("rb") as file:
            start = file.read(1_000_000)
            file.seek(max(0, info.st_size - 1000))
            content = info.st_size, hashlib.sha1(start + file.read()).hexdigest()
    return stat.filemode(info.st_mode), info.st_mtime_ns, content


def fill(root, files):
    """Text makes a file, a number a sparse file of that size, None a folder."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.mkdir()
        else:
            path.write_bytes(os.fsencode(content if isinstance(content, str) else name))
        if isinstance(content, int):
            os.truncate(path, content)
    for path in (root, *root.rglob("*")):
        os.utime(path, ns=(LONG_AGO, LONG_AGO), follow_symlinks=os.name == "nt")
    return picture(root)


def bytes_used(folder, *besides):
    """The apparent size of a folder's files, without those that are links to the given inodes."""
    found = (path.lstat() for path in folder.rglob("*"))
    return sum(info.st_size for info in found if info.st_ino not in besides)


def without_folder_times(tree):
    """A step that only moves folders' times is not one that undo stops at."""
    return {
        name: (entry[0], *entry[3:]) if entry[0].startswith("d") else entry for name, entry in tree.items()
    }
