"""Writes a workbook's dates and times, which it stores as a count of days, in ISO form."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

from deskhand.tables.cells import format_sections
from deskhand.tables.workbooks.number_formats import ShowNumber, general

_EPOCH, _EPOCH_1904 = datetime(1899, 12, 30), datetime(1904, 1, 1)
_DAY = 86_400
_FIRST_DAY, _LAST_DAY = -693_593, 2_957_000  # the years 1 to 9995


class DateParts(NamedTuple):
    """Says what a date format shows."""

    day: bool
    clock: bool
    elapsed: bool = False  # the hours go on past 24
    decimals: int = 0  # of a second


def date_parts(code: str) -> DateParts | None:
    """Return what a format shows of a date or time, or None if it is a format for numbers."""
    tokens = format_sections(code)[0]
    marks = "".join(token for token in tokens if len(token) == 1).lower()
    elapsed = any(re.fullmatch(r"\[(h+|m+|s+)]", token, re.I) for token in tokens)
    fraction = re.search(r"(?:s|^)[.,](0+)", marks)
    if not elapsed and (re.search(r"[0#?]", re.sub(r"s[.,]0+", "", marks)) or "general" in code.lower()):
        return None
    marks = re.sub("am/pm|a/p", "h", marks)
    clock = elapsed or bool(re.search("[hs]", marks))
    day = bool(re.search("[yd]|mmm|aaa", marks)) or ("m" in marks and not clock)
    return DateParts(day, clock, elapsed, len(fraction[1]) if fraction else 0) if day or clock else None


def date_format(parts: DateParts, is_1904: bool, pattern: str | None, stored: bool) -> ShowNumber:
    """Return the function that writes these parts of a date, or all that it holds if `stored`."""
    ticks = 10**parts.decimals
    day_text: Callable[[int], str] = lru_cache(maxsize=2**16)(
        lambda days: _day(days, is_1904).date().isoformat()
    )

    def show(value: float) -> str:
        if not _FIRST_DAY < value < _LAST_DAY:
            return general(value)
        is_duration = parts.elapsed or (not parts.day and (value < 0 or (stored and 1 <= value < 367)))
        seconds, rest = divmod(round((abs(value) if is_duration else value) * _DAY * ticks), ticks)
        fraction = f".{rest:0{parts.decimals}}" if rest else ""
        if is_duration:
            return f"{'-' * (value < 0)}{seconds // 3600}{_clock(seconds % 3600)[2:]}{fraction}"
        days, seconds = divmod(seconds, _DAY)
        if (days == 0 and not (is_1904 and parts.day)) or not (parts.day or stored):
            return _clock(seconds) + fraction
        if pattern:
            return (_day(days, is_1904) + timedelta(seconds=seconds)).strftime(pattern)
        if (seconds or rest) and (parts.clock or stored):
            return f"{day_text(days)}T{_clock(seconds)}{fraction}"
        return day_text(days)

    return show


def moment(value: float, parts: DateParts, is_1904: bool) -> datetime | time | timedelta:
    """Turn a count of days into the Python value that it stands for, to the millisecond."""
    if parts.elapsed:
        return timedelta(milliseconds=round(value * _DAY * 1000))
    days, rest = divmod(round(value * _DAY * 1000), _DAY * 1000)
    found = _day(days, is_1904) + timedelta(milliseconds=rest)
    return found.time() if days == 0 else found


def serial(iso: str) -> float:
    """Turn a date, a time or both in ISO form into a count of days."""
    if re.match(r"T?\d\d:", iso):
        found = datetime.combine(_EPOCH, time.fromisoformat(iso))
    else:
        found = datetime.fromisoformat(iso)
    days = (found.replace(tzinfo=None) - _EPOCH) / timedelta(days=1)
    return days - 1 if date(1900, 1, 1) <= found.date() < date(1900, 3, 1) else days


def _day(days: int, is_1904: bool) -> datetime:
    if is_1904:
        return _EPOCH_1904 + timedelta(days)
    return _EPOCH + timedelta(days + (0 < days < 60))  # Excel counts a 29 February 1900


@lru_cache(maxsize=_DAY)
def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
