"""Filters and sorts files by name, size and age."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Literal

from deskhand.errors import Code, DeskhandError
from deskhand.files.globs import compile_glob
from deskhand.files.walking import Found

Order = Literal["name", "largest", "smallest", "newest", "oldest"]

_QUANTITY = re.compile(r"\s*(\d{1,18}(?:\.\d+)?)\s*([a-z]*)\s*")
_BYTES = {"": 1, "b": 1, "byte": 1, "bytes": 1} | {
    prefix + ending: base**power
    for power, prefix in enumerate("kmgt", 1)
    for ending, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_SECONDS = {
    spelling: seconds
    for unit, short, seconds in (
        ("second", "s", 1),
        ("minute", "min", 60),
        ("hour", "h", 3600),
        ("day", "d", 86400),
        ("week", "w", 7 * 86400),
        ("month", "mo", 30 * 86400),
        ("year", "y", 365 * 86400),
    )
    for spelling in (unit, f"{unit}s", short)
}


def selector(
    glob: str | None = None,
    min_size: str | None = None,
    max_size: str | None = None,
    newer_than: str | None = None,
    older_than: str | None = None,
) -> Callable[[Found], bool]:
    """Whether an entry meets every condition given. Only files have a size."""
    fits = compile_glob(glob) if glob else lambda _: True
    if not (min_size or max_size or newer_than or older_than):
        return lambda found: fits(found[0])
    least, most = _size(min_size) if min_size else 0, _size(max_size) if max_size else float("inf")
    earliest = _moment(newer_than) if newer_than else float("-inf")
    latest = _moment(older_than) if older_than else float("inf")

    def selects(found: Found) -> bool:
        if not fits(found[0]) or (status := status_of(found[1])) is None:
            return False
        if (min_size or max_size) and not found[1].is_file(follow_symlinks=False):
            return False
        return least <= status.st_size <= most and earliest <= status.st_mtime <= latest

    return selects


def ordered(found: Iterable[Found], order: Order) -> Iterator[Found]:
    if order == "name":
        return iter(found)

    def key(item: Found) -> float:
        if (status := status_of(item[1])) is None:
            return 0
        if order in ("newest", "oldest"):
            return status.st_mtime
        return 0 if item[1].is_dir(follow_symlinks=False) else status.st_size

    return iter(sorted(found, key=key, reverse=order in ("largest", "newest")))


def status_of(entry: os.DirEntry[str]) -> os.stat_result | None:
    """None for an entry that has gone since its folder was read."""
    try:
        return entry.stat(follow_symlinks=False)
    except OSError:
        return None


def _size(given: str) -> float:
    if (match := _QUANTITY.fullmatch(given.lower())) and match[2] in _BYTES:
        return float(match[1]) * _BYTES[match[2]]
    raise DeskhandError(Code.INVALID_ARGS, f"{given[:40]!r} is not a size", "write it as 500, 20kB or 1.5GB")


def _moment(given: str) -> float:
    if (match := _QUANTITY.fullmatch(given.lower())) and match[2] in _SECONDS:
        return time.time() - float(match[1]) * _SECONDS[match[2]]
    try:
        return datetime.fromisoformat(given.strip()).timestamp()
    except (ValueError, OverflowError, OSError):
        hint = "write it as 30min, 12h, 7d, 2w, 6mo, 1y or 2025-01-31"
        raise DeskhandError(Code.INVALID_ARGS, f"{given[:40]!r} is not an age or a date", hint) from None
