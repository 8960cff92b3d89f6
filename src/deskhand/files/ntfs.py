"""Implements `entries` and `attributes` on Windows. The code for a file's streams is not run."""

import ctypes
import errno
import os
import re
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import cast

assert sys.platform == "win32"

import _winapi  # noqa: E402

import pywintypes  # noqa: E402
import win32api  # noqa: E402
import win32file  # noqa: E402
import win32security  # noqa: E402

from deskhand.i18n import msg  # noqa: E402

_MARKS = stat.FILE_ATTRIBUTE_HIDDEN | stat.FILE_ATTRIBUTE_SYSTEM
_DELETE, _SHARE_ALL, _FOLDER_OR_LINK_ITSELF = 0x10000, 7, 0x2200000
_DISPOSITION_EX, _DELETE_EVEN_IF_READ_ONLY = 21, 0x13
_READ_ATTRIBUTES, _BASIC_INFO = 0x80, 0
_TICKS_BEFORE_1970 = 116_444_736_000_000_000  # of 100 ns, since 1601
_PATIENCE_SECONDS = 1.0  # virus scanners and indexers open each new file for a moment

MAX_STREAM_BYTES = 1_000_000

_RIGHTS = "rights"  # a stream's name starts with a colon, so the streams are written before the rights
_DACL = win32security.DACL_SECURITY_INFORMATION
_PROTECTED = win32security.PROTECTED_DACL_SECURITY_INFORMATION
_UNPROTECTED = win32security.UNPROTECTED_DACL_SECURITY_INFORMATION
_REVISION = win32security.SDDL_REVISION_1
_INHERITED_ENTRY = re.compile(r"\(\w+;(?:\w\w)*ID(?:\w\w)*;[^()]*\)")


def lstat(path: str) -> os.stat_result:
    """Describe an entry, with a junction as a link.

    Windows has no numbers for owners, so `st_uid` marks a junction and `st_gid` holds the hidden and system
    marks.
    """
    found = os.lstat(path)
    is_junction = found.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
    fields = SimpleNamespace(
        st_mode=stat.S_IFLNK | 0o777 if is_junction else found.st_mode,
        st_ino=(found.st_ino ^ found.st_ino >> 64) % 2**64,  # ReFS has 128 bits
        st_uid=int(is_junction),
        st_gid=found.st_file_attributes & _MARKS,
        **{name: getattr(found, name) for name in ("st_size", "st_nlink", "st_atime_ns", "st_mtime_ns")},
        st_ctime_ns=(stat.S_ISREG(found.st_mode) and _change_time(path)) or found.st_ctime_ns,
    )
    return cast(os.stat_result, fields)


def set_owner(path: str, owner: int, group: int) -> None:
    """Restore the hidden and system marks, which `lstat` carries in the place of the group."""
    if group >= 0 and not stat.S_ISLNK(lstat(path).st_mode):
        with suppress(pywintypes.error):
            win32api.SetFileAttributes(path, os.lstat(path).st_file_attributes & ~_MARKS | group)


def make_link(target: str, path: str, mode: int, owner: int) -> None:
    """Make a junction if `owner` marks one, and otherwise a symbolic link to a file or folder."""
    if owner:
        _winapi.CreateJunction(target.removeprefix("\\\\?\\"), path)
    else:
        os.symlink(target, path, target_is_directory=bool(mode & stat.S_IXUSR))


def inherit(new: str, old: str) -> None:
    """Give a new file the marks and access rights of the one that it replaces."""
    set_owner(new, 0, lstat(old).st_gid)
    with suppress(pywintypes.error):  # FAT has no rights, and a share may not let them be set
        win32security.SetFileSecurity(new, _DACL, win32security.GetFileSecurity(old, _DACL))


def spelled(path: str) -> str:
    """Return the path with its last name in the letter case that its folder lists."""
    folder, name = os.path.split(path)
    if name and not {"*", "?"} & set(name):
        with suppress(pywintypes.error, IndexError):
            return os.path.join(folder, win32api.FindFiles(path)[0][8])
    return path


def require_unused(path: str) -> None:
    """Wait a moment for other programs to close an entry, and raise EBUSY if they do not."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while _is_in_use(path):
        if time.monotonic() > deadline:
            raise OSError(errno.EBUSY, msg("is open in another program"), path)
        time.sleep(0.05)


def unlink(path: str) -> None:
    """Delete a file or link, even a read-only one."""
    if not os.lstat(path).st_file_attributes & stat.FILE_ATTRIBUTE_READONLY:
        os.unlink(path)
        return
    # To lift the mark first would lift it from every hard link of the file, which may be the user's own.
    with _opened(path) as handle:
        flags = ctypes.byref(ctypes.c_uint(_DELETE_EVEN_IF_READ_ONLY))
        delete = ctypes.windll.kernel32.SetFileInformationByHandle
        if delete(ctypes.c_void_p(handle), _DISPOSITION_EX, flags, 4):
            return
    os.chmod(path, stat.S_IWRITE)  # FAT knows no other way, and has no hard links
    os.unlink(path)


def rmdir(path: str) -> None:
    """Remove an empty folder, even one that Explorer has marked read-only to give it an icon."""
    if not os.lstat(path).st_mode & stat.S_IWRITE and not os.listdir(path):
        os.chmod(path, stat.S_IWRITE)
    os.rmdir(path)


def replace(source: str, target: str) -> None:
    """Rename `source` to `target`, in the place of whatever file or link is there."""
    require_unused(source)
    require_unused(target)
    with suppress(FileNotFoundError):
        # Windows puts nothing in the place of a read-only file or of a link to a folder.
        marks = os.lstat(target).st_file_attributes
        if marks & (stat.FILE_ATTRIBUTE_READONLY | stat.FILE_ATTRIBUTE_DIRECTORY):
            unlink(target)
    os.replace(source, target)


def _change_time(path: str) -> int:
    """Return when a file last changed in any way, or 0 if its volume does not say. Python gives its birth."""
    basic = (ctypes.c_int64 * 5)()  # FILE_BASIC_INFO, whose fourth field is ChangeTime
    with suppress(OSError), _opened(path, _READ_ATTRIBUTES) as handle:
        query = ctypes.windll.kernel32.GetFileInformationByHandleEx
        if query(ctypes.c_void_p(handle), _BASIC_INFO, basic, ctypes.sizeof(basic)) and basic[3]:
            return int(basic[3] - _TICKS_BEFORE_1970) * 100
    return 0


def _is_in_use(path: str) -> bool:
    try:
        with _opened(path):
            return False
    except OSError as error:
        return error.winerror == 32


@contextmanager
def _opened(path: str, access: int = _DELETE) -> Iterator[int]:
    handle = _winapi.CreateFile(path, access, _SHARE_ALL, 0, _winapi.OPEN_EXISTING, _FOLDER_OR_LINK_ITSELF, 0)
    try:
        yield handle
    finally:
        _winapi.CloseHandle(handle)


def get_all(path: str) -> dict[str, bytes]:
    """Return the streams and the rights. Inherited rights are left out, as they follow the folder."""
    if stat.S_ISLNK(lstat(path).st_mode):
        return {}
    found = {}
    with suppress(pywintypes.error):  # a folder has no stream as a rule, and FAT has none at all
        for size, name in win32file.FindStreams(path):
            if name != "::$DATA" and size <= MAX_STREAM_BYTES:
                with open(path + name, "rb") as stream:
                    found[name] = stream.read()
    with _as_os_error():
        descriptor = win32security.GetFileSecurity(path, _DACL)
        text = win32security.ConvertSecurityDescriptorToStringSecurityDescriptor(descriptor, _REVISION, _DACL)
    flags, bracket, rest = _INHERITED_ENTRY.sub("", text).partition("(")
    # A list that has inherited nothing must not gain its folder's rights when it is put back.
    is_protected = flags.startswith("D:P") or (bool(bracket) and not _INHERITED_ENTRY.search(text))
    if is_protected or bracket:
        found[_RIGHTS] = f"D:{'P' if is_protected else ''}{bracket}{rest}".encode()
    return found


def put(path: str, name: str, value: bytes) -> None:
    """Write one of a file's streams, or its access rights."""
    if name == _RIGHTS:
        _set_rights(path, value.decode())
    else:
        with _keeping_times(path), open(path + name, "wb") as stream:
            stream.write(value)


def remove(path: str, name: str) -> None:
    """Delete one of a file's streams, or leave it only the rights that it inherits."""
    if name == _RIGHTS:
        _set_rights(path, "D:")
    else:
        with _keeping_times(path):
            os.unlink(path + name)


def _set_rights(path: str, text: str) -> None:
    is_protected = text.startswith("D:P")
    with _as_os_error():
        descriptor = win32security.ConvertStringSecurityDescriptorToSecurityDescriptor(text, _REVISION)
        if is_protected and not os.path.isdir(path):
            win32security.SetFileSecurity(path, _DACL, descriptor)
            return
        # This call adds the inherited rights, and passes a folder's rights on to what it holds.
        kind = _DACL | (_PROTECTED if is_protected else _UNPROTECTED)
        rights = descriptor.GetSecurityDescriptorDacl()
        win32security.SetNamedSecurityInfo(path, win32security.SE_FILE_OBJECT, kind, None, None, rights, None)


@contextmanager
def _keeping_times(path: str) -> Iterator[None]:
    """Put a file's times back, which a change of one of its streams moves."""
    before = os.stat(path)
    yield
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except pywintypes.error as error:
        raise OSError(None, error.strerror, None, error.winerror) from error
