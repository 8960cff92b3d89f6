"""Reads a time of day, and writes one in the way that a field shows its own."""

import re
from datetime import time

from deskhand.desktop.dates import split_time

_TIME = re.compile(r"(T|,?\s*)(\d{1,2}):(\d\d)(?::(\d\d))?(?:(\s?)([AP]M))?\s*", re.I)


def parse_time(text: str) -> time | None:
    """Read a time such as 14:30 or 2:30:15 PM, also with the T or the comma that joins it to a date."""
    found = _TIME.fullmatch(text)
    if not found:
        return None
    _, hour, minute, second, _, half = found.groups()
    if half and not 1 <= int(hour) <= 12:
        return None
    hours = int(hour) % 12 + (12 if half.upper() == "PM" else 0) if half else int(hour)
    try:
        return time(hours, int(minute), int(second or 0))
    except ValueError:
        return None


def day_and_time(text: str) -> tuple[str, time | None]:
    """Cut the time of day off a text's end. The rest is empty for a lone time, and all of it without one."""
    if at := parse_time(text):
        return "", at
    day, clock = split_time(text)
    at = parse_time(clock)
    return (day, at) if at else (text, None)


def time_like(at: time, shown: str) -> str:
    """Write a time with the clock and the spacing of the one shown. Seconds are never dropped."""
    found = _TIME.fullmatch(shown)
    if not found:
        return f" {at:%H:%M:%S}" if at.second else f" {at:%H:%M}"
    joint, shown_hour, _, shown_second, space, shown_half = found.groups()
    seconds = f":{at.second:02}" if shown_second or at.second else ""
    if not shown_half:
        return f"{joint}{at:%H:%M}{seconds}"
    width = 2 if shown_hour.startswith("0") else 1
    half = "PM" if at.hour >= 12 else "AM"
    half = half.lower() if shown_half.islower() else half
    return f"{joint}{at.hour % 12 or 12:0{width}}:{at.minute:02}{seconds}{space}{half}"
