"""Reads and writes extended attributes and the access control list on macOS, for `attributes`. Not run."""

import ctypes
import os
from ctypes import c_char_p, c_int, c_size_t, c_ssize_t, c_uint32, c_void_p
from typing import Any

from deskhand.i18n import msg

_ACL = "com.apple.system.Security"  # the name under which the system stores it, and which it never lists
# The system writes these whenever a program makes or opens a file, so they are no change of the user's.
_BOOKKEEPING = {b"", b"com.apple.provenance", b"com.apple.macl", b"com.apple.lastuseddate#PS"}
_NO_FOLLOW, _EXTENDED_ACL = 1, 0x100

_libc = ctypes.CDLL(None, use_errno=True)


def _function(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(_libc, name)
    function.restype, function.argtypes = result, arguments
    return function


_list = _function("listxattr", c_ssize_t, c_char_p, c_void_p, c_size_t, c_int)
_get = _function("getxattr", c_ssize_t, c_char_p, c_char_p, c_void_p, c_size_t, c_uint32, c_int)
_set = _function("setxattr", c_int, c_char_p, c_char_p, c_char_p, c_size_t, c_uint32, c_int)
_remove = _function("removexattr", c_int, c_char_p, c_char_p, c_int)
_get_acl = _function("acl_get_link_np", c_void_p, c_char_p, c_int)
_set_acl = _function("acl_set_link_np", c_int, c_char_p, c_int, c_void_p)
_acl_to_text = _function("acl_to_text", c_void_p, c_void_p, c_void_p)
_acl_from_text = _function("acl_from_text", c_void_p, c_char_p)
_empty_acl = _function("acl_init", c_void_p, c_int)
_free = _function("acl_free", c_int, c_void_p)


def get_all(path: str) -> dict[str, bytes]:
    """Return each attribute by its name, with the access control list as text."""
    file = os.fsencode(path)
    names = set(_fetch(_list, (file,), (_NO_FOLLOW,)).split(b"\0")) - _BOOKKEEPING
    found = {os.fsdecode(name): _fetch(_get, (file, name), (0, _NO_FOLLOW)) for name in names}
    if acl := _get_acl(file, _EXTENDED_ACL):
        if text := _acl_to_text(acl, None):
            found[_ACL] = ctypes.string_at(text)
            _free(text)
        _free(acl)
    return found


def put(path: str, name: str, value: bytes) -> None:
    """Set one extended attribute, or the access control list from its text."""
    if name == _ACL:
        _apply_acl(path, _acl_from_text(value))
    else:
        _checked(_set(os.fsencode(path), os.fsencode(name), value, len(value), 0, _NO_FOLLOW))


def remove(path: str, name: str) -> None:
    """Remove one extended attribute, or empty the access control list."""
    if name == _ACL:
        _apply_acl(path, _empty_acl(0))
    else:
        _checked(_remove(os.fsencode(path), os.fsencode(name), _NO_FOLLOW))


def _fetch(function: Any, before: tuple[bytes, ...], after: tuple[int, ...]) -> bytes:
    """Call a function once for the size of its answer, and again for the answer."""
    buffer = ctypes.create_string_buffer(_checked(function(*before, None, 0, *after)))
    size = _checked(function(*before, buffer, len(buffer), *after)) if len(buffer) else 0
    return buffer.raw[:size]


def _apply_acl(path: str, acl: int | None) -> None:
    if not acl:
        raise OSError(ctypes.get_errno(), msg("the access control list cannot be made"))
    try:
        _checked(_set_acl(os.fsencode(path), _EXTENDED_ACL, acl))
    finally:
        _free(acl)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
