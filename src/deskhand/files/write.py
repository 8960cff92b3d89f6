"""Writes files atomically. Nothing changes in place, as the undo store may hold a link to the old content."""

import errno
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from deskhand.files import attributes, entries
from deskhand.files.read import require_regular
from deskhand.i18n import msg

TEMPORARY_GLOB = ".deskhand-*.tmp"


def write_atomically(path: Path, data: bytes, *, replace: bool = True, mode: int | None = None) -> None:
    """Write a file so that readers see the old one or the new, never a part. It keeps its permissions."""
    with staged(path, replace=replace, mode=mode) as temporary:
        temporary.write_bytes(data)


def write_under_names(path: Path, other_names: Sequence[Path], data: bytes) -> None:
    """Replace a file and its other hard links, which stay one file. All are staged before any is replaced."""
    with ExitStack() as stack:
        links = [stack.enter_context(staged_entry(name, replace=True)) for name in other_names]
        with staged(path) as temporary:
            temporary.write_bytes(data)
            for link in links:
                os.link(temporary, link)


@contextmanager
def staged(path: Path, *, replace: bool = True, mode: int | None = None) -> Iterator[Path]:
    """Yield an empty file beside `path`, which takes its place if the block ends well."""
    if replace:
        path = Path(os.path.realpath(path))
    old = _replaceable(path) if replace else None
    # A private file's new content must not be readable by others even for a moment.
    first_mode = 0o666 if old is None and mode is None else 0o600
    with staged_entry(path, replace=replace) as temporary:
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, first_mode)
        try:
            yield temporary
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
        if old:
            _inherit(temporary, path, old)
        if mode is not None:
            temporary.chmod(mode)


@contextmanager
def staged_entry(path: Path, *, replace: bool = False) -> Iterator[Path]:
    """Yield a free name beside `path`. What is made there becomes `path`, whole or not at all."""
    if not replace:
        require_free(path)
    make_parents(path)
    temporary = path.with_name(TEMPORARY_GLOB.replace("*", os.urandom(6).hex()))
    try:
        yield temporary
        if not replace:
            require_free(path)
        entries.replace(str(temporary), str(path))
    except BaseException as error:
        with suppress(OSError):
            remove(temporary)
        if isinstance(error, OSError) and str(error.filename) == str(temporary):
            error.filename = str(path)
        raise


def require_free(path: Path) -> None:
    """Raise FileExistsError if anything has this name, even a broken link."""
    if os.path.lexists(path):
        raise FileExistsError(errno.EEXIST, msg("already exists"), str(path))


def make_parents(path: Path) -> None:
    """Make the folders above a path, with a plain error if a file is in the way."""
    try:
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
    except FileExistsError as error:
        raise NotADirectoryError(errno.ENOTDIR, msg("is a file, not a folder"), error.filename) from None


def remove(path: Path) -> None:
    """Delete a file, a link or a whole folder."""
    if path.is_dir() and not entries.is_link(path):
        entries.remove_tree(str(path))
    else:
        entries.require_unused(str(path))
        entries.unlink(str(path))


def _replaceable(path: Path) -> os.stat_result | None:
    """Return the `stat` of the file that is to be replaced, if any. Raises if it may not be."""
    try:
        old = path.stat()
    except FileNotFoundError:
        return None
    require_regular(path, old)
    # A rename needs only the folder's permission, and would get around the file's own.
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, msg("the file is read-only"), str(path))
    return old


def _inherit(temporary: Path, path: Path, old: os.stat_result) -> None:
    """Give a new file the owner, attributes and mode of the one that it replaces."""
    if sys.platform == "win32":
        from deskhand.files import ntfs

        ntfs.inherit(str(temporary), str(path))
    else:
        with suppress(OSError):  # only root may give a file away
            os.chown(temporary, old.st_uid, old.st_gid)
    if (extended := attributes.read(str(path))) is not None:
        attributes.write(str(temporary), extended)
    temporary.chmod(stat.S_IMODE(old.st_mode))
