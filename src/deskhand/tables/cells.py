"""Writes a workbook's numbers, dates and truth values as the text that a person would have typed.

Ledgers of earlier releases hold digests of what `plain_text` and `cell_text` give, so neither may change.
"""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Literal

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

# Whether to give stored values. With "amounts", a number that its format makes a code stays as it is shown.
Raw = bool | Literal["amounts"]

_SPELLED = {"YYYY": "%Y", "YY": "%y", "MM": "%m", "DD": "%d"}
_ZERO_PADDED = re.compile(r"0+(\\?[- ]0+)*")
_LITERAL = re.compile(r'"[^"]*"|\\.')
# A format's parts: a literal, a colour or condition, padding, or any other mark.
_TOKEN = re.compile(r'"[^"]*"|\\.|\[[^]]*]|[_*].|General|.', re.I)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?\d+(?:\.\d+)?)]")
_DIGIT_PLACES = ("0", "#", "?", "@", "general")
_CURRENCY = re.compile(r"[A-Z]{0,3}[$¢-¥₠-⃀￥]|USD|EUR|GBP|CHF|CNY|RMB|JPY|kr\.?|Rs\.?|Rp|zł|Kč")


def date_pattern(date_format: str | None) -> str | None:
    """Return a strftime pattern, given either one or a spelling such as DD.MM.YYYY."""
    if date_format is None or "%" in date_format:
        return date_format
    pattern = re.sub("|".join(_SPELLED), lambda part: _SPELLED[part[0].upper()], date_format, flags=re.I)
    if "%" not in pattern or re.search(r"(?<!%)[A-Za-z]", pattern):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("{date_format!r} is not a date format", date_format=date_format),
            msg("write it as DD.MM.YYYY, or as %d.%m.%Y %H:%M"),
        )
    return pattern


def cell_text(value: object, number_format: str, dates: str | None) -> str:
    """Spell a value. A number that its format makes a code of, such as INV-0042, is that code."""
    text = plain_text(value, number_format, dates)
    if isinstance(value, int | float) and text.isdigit() and not _ZERO_PADDED.fullmatch(number_format):
        return _code(text, _section_for(value, number_format)) or text
    return text


def plain_text(value: object, number_format: str, dates: str | None) -> str:
    """Spell a value. Of a number's format, only leading zeros and a percent sign count."""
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


def _section_for(value: float, number_format: str) -> tuple[str, ...]:
    """Choose the part of a format, such as `[<=9999999]###-####;(###) ###-####`, for a value of 0 or more."""
    sections = format_sections(number_format)
    if "[" not in number_format or not _CONDITION.search(number_format):
        return sections[2] if value == 0 and len(sections) > 2 else sections[0]
    for section in sections:
        condition = _CONDITION.search("".join(section))
        if not condition:
            return section
        limit = float(condition[2])
        relations = {"<": value < limit, "=": value == limit, ">": value > limit}
        if any(relations[sign] for sign in condition[1]):
            return section
    return ()


@lru_cache(maxsize=256)
def format_sections(number_format: str) -> list[tuple[str, ...]]:
    """Split a number format at its semicolons, and each section into tokens."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return [tuple(section) for section in sections]


def _code(digits: str, section: tuple[str, ...]) -> str | None:
    """Fit digits into a format such as `"INV-"0000`. Returns None if it shows an amount or a quantity."""
    if not (mask := _code_mask(section)):
        return None
    left, shown = list(digits), []
    first = next(at for at, (is_place, _) in enumerate(mask) if is_place)
    for at, (is_place, text) in reversed(list(enumerate(mask))):
        if not is_place:
            shown.append(text)
        elif left or text == "0":
            shown.append(left.pop() if left else "0")
        if at == first:
            shown.append("".join(left))
    return "".join(reversed(shown)).strip()


@lru_cache(maxsize=256)
def _code_mask(section: tuple[str, ...]) -> list[tuple[bool, str]]:
    """List a code's digit places and literals, each with whether it is a place. Empty if it is no code."""
    is_money = any(re.match(r"\[\$[^-]", token) for token in section)
    is_fraction = "/" in section and "?" in section
    is_scientific = re.search("[Ee][-+]", "".join(token for token in section if len(token) == 1))
    if is_money or is_fraction or is_scientific or {".", ","} & set(section):
        return []
    mask = [
        (token.lower() in _DIGIT_PLACES, token[1:] if token[0] == "\\" else token.strip('"'))
        for token in section
        if token[0] not in "[_*"
    ]
    places = [at for at, (is_place, _) in enumerate(mask) if is_place]
    if not places:
        return []
    prefix = "".join(text for _, text in mask[: places[0]]).strip(" +")
    suffix = "".join(text for _, text in mask[places[-1] + 1 :]).strip()
    between = "".join(text for is_place, text in mask[places[0] : places[-1]] if not is_place)
    is_padded = section.count("0") > 1
    if _CURRENCY.fullmatch(prefix) or _CURRENCY.fullmatch(suffix):
        return []
    # Text that only follows a number is its unit, and spaces alone group its digits.
    return mask if re.search(r"\w", prefix) or "#" in prefix or is_padded or between.strip(" '’,.") else []
