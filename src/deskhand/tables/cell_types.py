"""Decides what a value becomes in a file: text in a CSV, and a number, a date or text in a workbook.

Text becomes a number or a date only if the workbook then shows it as it was given.
"""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple

CellValue = str | int | float | bool | Decimal | date | time | None

GENERAL, TEXT = "General", "@"
DATE, DATE_AND_TIME, TIME = "yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss", "hh:mm:ss"
EPOCH = datetime(1899, 12, 30)

_MAX_DIGITS = 15  # a spreadsheet keeps no more
_GENERAL_WIDTH = 10  # the General format rounds a longer number, or shows it with an exponent
_ID_DIGITS = 11  # as many as a mobile number has
_FIRST_DAY = datetime(1900, 3, 1)  # Excel and Calc count the days before it differently

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(?:\.(\d{1,20}))?(%?)", re.A)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:T(?!00:00:00)\d\d:\d\d:\d\d)?|\d\d:\d\d:\d\d", re.A)
_LOOKS_NUMERIC = re.compile(r"\+?\d+", re.A)
_CODE_COLUMN = re.compile(
    r"phone|(\b|_)(tel|mobile|fax|zip|plz|post(al)?[ _]?code|ean|upc|isbn|barcode)(\b|_)"
    r"|telefon|电话|手机|传真|邮编|身份证|账号|卡号",
    re.I,
)
_AMOUNT_COLUMN = re.compile(r"amount|total|sum|price|revenue|sales|cost|balance|bytes|额|价|合计|收入", re.I)


class TypedCell(NamedTuple):
    """Holds a value as a workbook stores it, and the number format that shows it as it was given."""

    stored: str  # the text, or the digits of a number
    kind: str  # "n" for a number, "b" for a truth value, "s" for text and "" for an empty cell
    number_format: str = GENERAL


def as_text(value: CellValue) -> str:
    """Spell a value as `read_table` would."""
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return "TRUE" if value else "FALSE"
        case float() if math.isfinite(value):
            # A spreadsheet shows 15 digits, which hides the noise in 0.1 + 0.2.
            digits = f"{value + 0.0:.15g}"
            return f"{Decimal(digits):f}" if 1e-20 < abs(value) < 1e20 else digits
        case Decimal():
            return f"{value:f}"
        case datetime():
            return value.isoformat(timespec="seconds").removesuffix("T00:00:00")
    return str(value)


def typed(value: CellValue, *, is_code: bool = False) -> TypedCell:
    """Choose a value's type and format. With `is_code`, a string of digits stays text."""
    text = value if isinstance(value, str) else as_text(value)
    if not text:
        return TypedCell("", "")
    if isinstance(value, float) and math.isfinite(value):
        return TypedCell(
            repr(value), "n", "0" if value.is_integer() and 1e10 <= abs(value) < 1e15 else GENERAL
        )
    if text[0] not in "-+0123456789":
        return TypedCell(str(int(text == "TRUE")), "b") if text in ("TRUE", "FALSE") else TypedCell(text, "s")
    number = None if is_code and isinstance(value, str) else _NUMBER.fullmatch(text)
    if cell := _number(number) if number else _moment(text):
        return cell
    return TypedCell(text, "s", TEXT if _LOOKS_NUMERIC.fullmatch(text) else GENERAL)


def holds_codes(name: str, values: Sequence[CellValue]) -> bool:
    """Tell whether a column's digits name things, as phone numbers and ids do, rather than count them."""
    texts = [value for value in values if isinstance(value, str) and value]
    if not texts or any(_NUMBER.fullmatch(text) and not text.isdigit() for text in texts):
        return False
    if _AMOUNT_COLUMN.search(name):
        return False
    if _CODE_COLUMN.search(name):
        return True
    digits = [text for text in texts if _LOOKS_NUMERIC.fullmatch(text)]
    if len(digits) == len(texts) and any(typed(text).kind == "s" for text in digits):
        return True
    return min(map(len, digits), default=0) >= _ID_DIGITS


def _number(number: re.Match[str]) -> TypedCell | None:
    text = number[0]
    whole, decimals, percent = number.groups("")
    digits = (whole + decimals).lstrip("0")
    if len(digits) > _MAX_DIGITS or (not digits and text[0] == "-"):
        return None
    places = "0." + "0" * len(decimals) if decimals else "0"
    if percent:
        return TypedCell(f"{Decimal(text[:-1]).scaleb(-2):f}", "n", f"{places}%")
    is_general = len(text) <= _GENERAL_WIDTH and not decimals.endswith("0") and not decimals.startswith("000")
    return TypedCell(text, "n", GENERAL if is_general else places)


def _moment(text: str) -> TypedCell | None:
    """Convert an ISO date or time to the days that a workbook counts."""
    if not _MOMENT.fullmatch(text):
        return None
    is_time = text[2] == ":"
    try:
        moment = (
            datetime.combine(EPOCH, time.fromisoformat(text)) if is_time else datetime.fromisoformat(text)
        )
    except ValueError:
        return None
    if not is_time and moment < _FIRST_DAY:
        return None
    days = repr((moment - EPOCH) / timedelta(days=1)).removesuffix(".0")
    return TypedCell(days, "n", TIME if is_time else DATE_AND_TIME if "T" in text else DATE)
