"""A workbook's numbers, dates and truth values as the text that a person would have typed."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from deskhand.errors import Code, DeskhandError

_SPELLED = {"YYYY": "%Y", "YY": "%y", "MM": "%m", "DD": "%d"}
_ZERO_PADDED = re.compile(r"0+(\\?[- ]0+)*")
_LITERAL = re.compile(r'"[^"]*"|\\.')


def date_pattern(date_format: str | None) -> str | None:
    """A strftime pattern, from one or from a spelling such as DD.MM.YYYY."""
    if date_format is None or "%" in date_format:
        return date_format
    pattern = re.sub("|".join(_SPELLED), lambda part: _SPELLED[part[0].upper()], date_format, flags=re.I)
    if "%" not in pattern or re.search(r"(?<!%)[A-Za-z]", pattern):
        message = f"{date_format!r} is not a date format"
        raise DeskhandError(Code.INVALID_ARGS, message, "write it as DD.MM.YYYY, or as %d.%m.%Y %H:%M")
    return pattern


def cell_text(value: object, number_format: str, dates: str | None) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "TRUE" if value else "FALSE"
        case int() | float():
            return _number(value, number_format)
        case date() if dates:
            return value.strftime(dates)
        case datetime():
            return value.isoformat(timespec="seconds").removesuffix("T00:00:00")
        case date() | time():
            return value.isoformat()
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def _number(value: float, number_format: str) -> str:
    # A spreadsheet shows 15 digits, which hides the noise in 0.1 + 0.2.
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    if "%" in _LITERAL.sub("", number_format):
        return f"{(number * 100).normalize():f}%"
    text = f"{number:f}"
    if text.isdigit() and _ZERO_PADDED.fullmatch(number_format):
        digits = list(text)
        masked = [(digits.pop() if digits else "0") if mark == "0" else mark for mark in number_format[::-1]]
        return "".join([*digits, *reversed(masked)]).replace("\\", "")
    return text
