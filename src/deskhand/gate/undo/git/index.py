"""Compares git index files by what is staged. `git status` rewrites the rest, which is only a cache."""

import re
import struct

_HEADER = struct.Struct(">4sII")
_ENTRY = struct.Struct(">24xI12x20sH")  # the mode, the object and the flags, between fields of the cache
_EXTENSION = struct.Struct(">4sI")
_NAMING_OBJECTS = (b"TREE", b"REUC", b"link")
_CHECKSUM_BYTES = 20
_EXTENDED = 0x4000
_PREFIX_LENGTH = re.compile(b"[\x80-\xff]*[\x00-\x7f]")  # version 4 says how much of the last path to drop


def same_staged(one: bytes | None, other: bytes | None) -> bool:
    """Tell whether two index files stage the same. False if one is absent or cannot be understood."""
    if one is None or other is None:
        return False
    try:
        return one == other or _parse(one) == _parse(other)
    except (struct.error, ValueError):
        return False


def _parse(index: bytes) -> list[object]:
    """List the entries, and the extensions that name objects."""
    signature, version, count = _HEADER.unpack_from(index)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError("not an index")
    entries: list[object] = []
    start = _HEADER.size
    for _ in range(count):
        mode, name, flags = _ENTRY.unpack_from(index, start)
        path = start + _ENTRY.size + (2 if flags & _EXTENDED else 0)
        if version == 4 and (prefix := _PREFIX_LENGTH.match(index, path)):
            path = prefix.end()
        end = index.index(b"\0", path)
        entries.append((mode, name, flags, index[start + _ENTRY.size : end]))
        start = end + 1 if version == 4 else start + (end - start + 8) // 8 * 8
    while start < len(index) - _CHECKSUM_BYTES:
        kind, size = _EXTENSION.unpack_from(index, start)
        start += _EXTENSION.size + size
        entries += [index[start - size : start]] if kind in _NAMING_OBJECTS else []
    return entries
