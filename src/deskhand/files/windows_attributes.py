"""What `attributes` keeps on Windows: a file's own access rights, and its small streams (not run)."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

assert sys.platform == "win32"

import pywintypes  # noqa: E402
import win32file  # noqa: E402
import win32security  # noqa: E402

from deskhand.files import entries  # noqa: E402

MAX_STREAM_BYTES = 1_000_000

_RIGHTS = "rights"  # a stream's name starts with a colon, so the streams are written before the rights
_DACL = win32security.DACL_SECURITY_INFORMATION
_PROTECTED = win32security.PROTECTED_DACL_SECURITY_INFORMATION
_UNPROTECTED = win32security.UNPROTECTED_DACL_SECURITY_INFORMATION
_REVISION = win32security.SDDL_REVISION_1
_INHERITED_ENTRY = re.compile(r"\(\w+;(?:\w\w)*ID(?:\w\w)*;[^()]*\)")


def get_all(path: str) -> dict[str, bytes]:
    """Return the streams and the rights. Inherited rights are left out, as they follow the folder."""
    if entries.is_link(path):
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
    if name == _RIGHTS:
        _set_rights(path, value.decode())
        return
    with _keeping_times(path), open(path + name, "wb") as stream:
        stream.write(value)


def remove(path: str, name: str) -> None:
    if name == _RIGHTS:
        _set_rights(path, "D:")
        return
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
