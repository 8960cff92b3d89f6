"""Reads and writes dates and times as text, and finds the formats that a column of dates can be in."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, time
from functools import lru_cache
from itertools import takewhile

from deskhand.tables.cells import date_pattern

LONGEST_DATE = 60  # characters
FIRST_SHORT_YEAR = 1950  # two digits stand for a year from 1950 to 2049, as they do in Windows
_SAFE_SHORT_YEARS = range(2000, 2030)  # toolkits agree on the century of these alone

# English comes first, and is the one that is written. German, French, Spanish, Italian, Portuguese and Dutch
# are read too.
_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_PART = re.compile(r"(%.|YYYY|YY|MMMM|MMM|MM|M|DD|D)")
_PART_OF_DIRECTIVE = {
    "%Y": "YYYY", "%y": "YY", "%B": "MMMM", "%b": "MMM", "%m": "MM", "%-m": "M",
    "%d": "DD", "%-d": "D", "%e": "D", "%F": "YYYY-MM-DD", "%D": "MM/DD/YY",
}  # fmt: skip
_WEEKDAY = re.compile(
    r"^(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? "
    # Other languages' abbreviations count only before digits, since "mar" is a month too.
    r"|(?:mo|di|mi|do|fr|sa|so|lun|mar|mer|mié|jeu|jue|gio|ven|vie|sam|s[aá]b|dim|dom)\.?,? (?=\d+[./-]\d))",
    re.I,
)
_MIDNIGHT = re.compile(r"(?:T|,? )(?:0?0:00(?::00(?:\.0+)?)?(?:Z|\+00:?00)?|12:00(?::00)? ?AM)$", re.I)
_WEEKDAY_OR_TIME_DIRECTIVES = re.compile(r"^%[aA]\W*|(?:T|,? )%[HITRX].*")
_ORDINAL_ENDING = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b", re.I)
_TIME_AFTER_DATE = re.compile(r"(?:T|,?\s+)(?:[^\W\d]{2}\s?)?\d{1,2}:\d\d.*")
_NUMERIC = re.compile(r"(\d{1,4})( ?[./-] ?| )(\d{1,2})(\2)(\d{1,4})(\.?)")
_EAST_ASIAN = re.compile(r"(\d{2,4})( ?[年년] ?)(\d{1,2})( ?[月월] ?)(\d{1,2})( ?[日일])")
_NAMED = re.compile(r"(\d{1,4}|[^\W\d_]{3,})(\W{1,3})(\d{1,2}|[^\W\d_]{3,})(\W{1,3})(\d{1,4})()")

_TIME = re.compile(r"(T|,?\s*)(\d{1,2}):(\d\d)(?::(\d\d))?(?:(\s?)([AP]M))?\s*", re.I)


@dataclass(frozen=True)
class DateFormat:
    """Holds one way to write a date, such as MM/DD/YY or D MMM YYYY."""

    pattern: str

    @classmethod
    def parse(cls, pattern: str) -> "DateFormat":
        """Make a format from a spelling such as DD.MM.YYYY, or from a strftime pattern."""
        spelled = pattern.upper()
        if "%" not in spelled and _PART.search(spelled) and not re.search("[A-Z]", _PART.sub("", spelled)):
            return cls(spelled)
        directives = date_pattern(pattern) or ""
        return cls(re.sub("%-?.", lambda found: _PART_OF_DIRECTIVE.get(found[0], found[0]), directives))

    @property
    def order(self) -> str:
        """Return the order of its parts, such as "DMY"."""
        return "".join(part[0] for part in _PART.findall(self.pattern) if part[0] != "%")

    def swapped(self) -> "DateFormat":
        """Return this format with the day and the month in each other's place."""
        pieces = _PART.split(self.pattern)
        day, month = (next(i for i in range(1, len(pieces), 2) if pieces[i][0] == letter) for letter in "DM")
        pieces[day], pieces[month] = pieces[month], pieces[day]
        return DateFormat("".join(pieces))

    def shows_century(self, day: date) -> bool:
        """Tell whether every program reads the year of this date rightly from this format."""
        return day.year in _SAFE_SHORT_YEARS or "YYYY" in self.pattern

    def spellings(self, day: date) -> list[str]:
        """List the ways to write a date for a field that has this format, the likeliest first."""
        if self.shows_century(day):
            formats = [self]
        else:
            # A field that takes only two digits reads them as a year of this century.
            formats = [DateFormat(self.pattern.replace("YY", "YYYY")), *([self] if day.year >= 2000 else [])]
        texts = [each.write(day) for each in formats]
        if "MMM" in self.pattern:  # the field's language is not known
            names = _MONTH_NAMES[day.month - 1].title().split()
            shortened = [
                short for name in names for short in (name[:3], f"{name[:3]}.", f"{name[:4]}.", name)
            ]
            texts += [re.sub(r"[A-Z][a-z]+\.?", name, texts[0]) for name in shortened]
        return list(dict.fromkeys(texts))

    def write(self, day: date) -> str:
        """Write a date in this format, with English month names."""
        month_name = _MONTH_NAMES[day.month - 1].split()[0].title()
        parts = {
            "YYYY": f"{day.year:04}", "YY": f"{day.year % 100:02}",
            "MMMM": month_name, "MMM": month_name[:3], "MM": f"{day.month:02}", "M": str(day.month),
            "DD": f"{day.day:02}", "D": str(day.day),
        }  # fmt: skip
        return _PART.sub(lambda part: parts.get(part[0]) or day.strftime(part[0]), self.pattern)

    def read(self, text: str) -> date | None:
        """Read a date in this format, however it is padded. A time other than midnight makes it no date."""
        found = _reader(self.pattern).fullmatch(_bare(text))
        if not found:
            return None
        year = int(found["Y"])
        if len(found["Y"]) == 2:
            year = FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100
        month = int(found["M"]) if found["M"].isdecimal() else month_number(found["M"])
        try:
            return date(year, month or 0, int(found["D"]))
        except ValueError:
            return None

    def __str__(self) -> str:
        return self.pattern


ISO = DateFormat("YYYY-MM-DD")


@dataclass(frozen=True)
class FieldFormat:
    """Holds what is known of the dates that a field takes."""

    is_date: bool = False  # the field is known to want a date
    format: DateFormat | None = None  # None if that is unclear, or if it is no date field
    has_time: bool = False  # it shows a time of day after the date


def split_time(text: str) -> tuple[str, str]:
    """Cut a text into a date and the time of day that follows it, which may be empty."""
    found = _TIME_AFTER_DATE.search(text) if len(text) <= LONGEST_DATE else None
    return (text[: found.start()], found[0]) if found else (text, "")


def column_formats(cells: Iterable[str]) -> list[DateFormat]:
    """Find every format that reads all the filled cells as dates, and gives other dates than those before it.

    No format means that these are not dates. More than one means that the order of their parts is unclear.
    """
    filled = list(filter(str.strip, cells))
    readings: dict[DateFormat, list[date]] = {}
    for candidate in possible_formats(filled[0]) if filled else ():
        days = [day for day in takewhile(bool, map(candidate.read, filled)) if day]
        if len(days) == len(filled):
            readings[candidate] = days
    distinct: dict[tuple[date, ...], DateFormat] = {}
    for candidate, days in readings.items():
        if not _is_far_fetched(candidate, readings):
            distinct.setdefault(tuple(days), candidate)
    return list(distinct.values())


def possible_formats(text: str) -> list[DateFormat]:
    """List the formats in which this one text is a date, each padded and punctuated as the text is."""
    bare = _bare(text)
    if found := _NUMERIC.fullmatch(bare):
        orders = ["DMY", "MDY", "YMD"]
    elif found := _EAST_ASIAN.fullmatch(bare):
        orders = ["YMD"]
    elif (found := _NAMED.fullmatch(bare)) and found[1].isalpha() != found[3].isalpha():
        orders = ["MDY"] if found[1].isalpha() else ["DMY", "YMD"]
    else:
        return []
    parts, marks = found.groups()[::2], found.groups()[1::2]
    is_padded = all(len(part) > 1 for part in parts)
    formats = []
    for order in orders:
        names = [_part_name(letter, part, is_padded) for letter, part in zip(order, parts, strict=True)]
        formats.append(DateFormat("".join(name + mark for name, mark in zip(names, marks, strict=True))))
    return [candidate for candidate in formats if candidate.read(text)]


@lru_cache(maxsize=256)
def month_number(name: str) -> int | None:
    """Find the month, from 1, that has this name or this abbreviation of three letters or more."""
    start = name.casefold()
    numbers = [
        number
        for number, names in enumerate(_MONTH_NAMES, 1)
        if any(whole.startswith(start) for whole in names.split())
    ]
    return numbers[0] if len(numbers) == 1 and len(start) >= 3 else None


def _part_name(letter: str, written: str, is_padded: bool) -> str:
    if letter == "Y":
        return "YYYY" if len(written) == 4 else "YY"
    if written.isalpha():
        return "MMM" if len(written) == 3 else "MMMM"
    return letter * 2 if is_padded or written.startswith("0") else letter


def _is_far_fetched(candidate: DateFormat, readings: dict[DateFormat, list[date]]) -> bool:
    """Tell whether a year-first format lacks evidence, as most DD/MM/YY dates read as YY/MM/DD too."""
    others = [days for other, days in readings.items() if other.order != "YMD"]
    if candidate.order != "YMD" or not others:
        return False
    years = len({day.year for day in readings[candidate]})
    other_years = min(len({day.year for day in days}) for days in others)
    looks_like_iso = candidate.pattern == "YY-MM-DD"
    return years > other_years or (years == other_years and not looks_like_iso)


def _bare(text: str) -> str:
    """Take off what adds nothing to a date: blanks, the weekday, a time of midnight and the "th" of 5th."""
    text = " ".join(text.split())
    if len(text) > LONGEST_DATE:
        return ""
    return _ORDINAL_ENDING.sub("", _MIDNIGHT.sub("", _WEEKDAY.sub("", text)))


@lru_cache(maxsize=256)
def _reader(pattern: str) -> re.Pattern[str]:
    """Build the expression that finds the groups Y, M and D in a date."""
    pieces = _PART.split(_WEEKDAY_OR_TIME_DIRECTIVES.sub("", pattern))
    marks, parts = pieces[::2], pieces[1::2]
    if sorted(part[0] for part in parts) != ["D", "M", "Y"]:
        return re.compile("(?!)")  # a format such as MM/YYYY reads no whole date
    has_name = "MMM" in pattern
    is_compact = not has_name and not all(marks[1:3])

    def part_expression(part: str) -> str:
        if part.startswith("MMM"):
            return r"[^\W\d_]{3,}"
        if is_compact:
            return rf"\d{{{max(len(part), 2)}}}"
        return {"YYYY": r"\d{4}", "YY": r"\d{4}|\d{2}"}.get(part, r"\d{1,2}")

    def mark_expression(mark: str) -> str:
        if has_name:
            return r"\W{0,3}"
        return f" ?{re.escape(mark.strip())} ?" if mark.strip() else mark

    expression = mark_expression(marks[0])
    for part, mark in zip(parts, marks[1:], strict=True):
        expression += f"(?P<{part[0]}>{part_expression(part)})"
        expression += ("" if is_compact else r"(?!\d)") + mark_expression(mark)
    return re.compile(expression)


def parse_time(text: str) -> time | None:
    """Read a time such as 14:30 or 2:30:15 PM, also with the T or the comma that joins it to a date."""
    found = _TIME.fullmatch(text)
    if not found:
        return None
    _, hour, minute, second, _, half = found.groups()
    if half and not 1 <= int(hour) <= 12:
        return None
    hours = int(hour) % 12 + {"AM": 0, "PM": 12}[half.upper()] if half else int(hour)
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
