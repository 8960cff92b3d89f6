"""Reads "weekdays at 9:30" and its like, as far as every system's scheduler can follow them."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count
from unicodedata import normalize

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.schedule import chinese_times

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
LAST_DAY = 28  # of every month
MAX_CHARACTERS = 200

_HINT = msg(
    'write it like "every day at 18:00", "weekdays at 9:30am", "every mon and thu at '
    '7:00", "every month on the 1st at 8:00", "every 2 hours" or "every 15 minutes"'
)
_SPELLINGS = {
    r"\bhourly\b": "every hour",
    r"\b(?:12 )?noon\b": "12:00",
    r"\bmidnight\b": "0:00",
    r"([ap])\.m\.?": r"\1m",
    r"^(at [\d:.]+(?: ?[ap]m)?),? (.+)": r"\2 \1",
    r"\b(?:every week|weekly) on\b": "every",
    r" ?[-\u2013] ?| (?:to|through) ": "-",
}
_INTERVAL = re.compile(r"every (?:(\d{1,4}) ?)?(minute|min|hour)s?")
_AT = re.compile(r"(?P<days>.+?),? (?:at )?(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d))? ?(?P<half>am|pm)?")
_MONTHLY = re.compile(r"(?:every month|monthly) on (?:the |day )?(\d\d?)(?:st|nd|rd|th)?")
_REPEATED = re.compile(
    rf"\bevery (?:\d+ (?:minutes|hours)|day|morning|evening|night|week|month|hour|{'|'.join(DAYS)})"
    r"|\b(?:daily|weekly|monthly|weekdays|weekends) (?:at|on)\b|(?:^|to |please |you )schedule\b"
    f"|{chinese_times.REPEATED}",
    re.I,
)
_GROUPS = {"day": range(7), "daily": range(7), "weekday": range(5), "weekend": range(5, 7)}


@dataclass(frozen=True)
class When:
    """Holds a recurrence in local time: a time of day, or an interval that starts again at each midnight."""

    hour: int = 0
    minute: int = 0
    weekdays: tuple[int, ...] = ()  # Monday is 0; none means all
    day: int | None = None  # of the month
    every_minutes: int | None = None

    @property
    def hours(self) -> list[int]:
        """Return the hours of the day in which it runs."""
        return list(range(0, 24, max(self.every_minutes // 60, 1))) if self.every_minutes else [self.hour]

    @property
    def minutes(self) -> list[int]:
        """Return the minutes, within each of those hours, at which it runs."""
        return list(range(0, 60, self.every_minutes)) if self.every_minutes else [self.minute]

    def next_after(self, now: datetime) -> datetime:
        """Return the first time after `now` at which it runs."""
        days = (now + timedelta(days=ahead) for ahead in count())
        moments = (
            day.replace(hour=hour, minute=minute, second=0, microsecond=0)
            for day in days
            if self.day in (None, day.day) and day.weekday() in (self.weekdays or range(7))
            for hour in self.hours
            for minute in self.minutes
        )
        return next(moment for moment in moments if moment > now)


def speaks_of_repeating(task: str) -> bool:
    """Tell whether a task asks for something regular, so that the model is offered `schedule`."""
    return bool(_REPEATED.search(task))


def parse(given: str) -> When:
    """Read a recurrence from English or Chinese words, or raise INVALID_ARGS with examples."""
    if len(given) > MAX_CHARACTERS:
        raise _parse_error(given, msg("it is over {limit} characters", limit=MAX_CHARACTERS))
    words = " ".join(normalize("NFKC", given).lower().split())
    if not words.isascii():
        words = chinese_times.in_english(words)
    for spelling, plain in _SPELLINGS.items():
        words = re.sub(spelling, plain, words)
    if match := _INTERVAL.fullmatch(words):
        return _interval(int(match[1] or 1) * (60 if match[2] == "hour" else 1), given)
    if not (match := _AT.fullmatch(words)) or not (match["minute"] or match["half"]):
        raise _parse_error(given, msg("it names no time of day, such as 18:00 or 6pm, and no interval"))
    hour, minute = int(match["hour"]), int(match["minute"] or 0)
    if minute > 59 or hour not in (range(1, 13) if match["half"] else range(24)):
        raise _parse_error(given, msg("there is no such time of day"))
    if match["half"]:
        hour = hour % 12 + (12 if match["half"] == "pm" else 0)
    if monthly := _MONTHLY.fullmatch(match["days"]):
        if not 1 <= int(monthly[1]) <= LAST_DAY:
            raise _parse_error(
                given, msg("only the days 1 to {last_day} come in every month", last_day=LAST_DAY)
            )
        return When(hour, minute, day=int(monthly[1]))
    return When(hour, minute, _weekdays(match["days"], given))


def _interval(minutes: int, given: str) -> When:
    divides_an_hour = minutes > 0 and 60 % minutes == 0
    divides_a_day_in_hours = minutes > 0 and minutes % 60 == 0 and 1440 % minutes == 0
    if not (divides_an_hour or divides_a_day_in_hours):
        raise _parse_error(given, msg("the minutes must divide an hour, or the hours a day"))
    return When() if minutes == 1440 else When(every_minutes=minutes)


def _weekdays(words: str, given: str) -> tuple[int, ...]:
    """Return the numbers of the days that names, groups and ranges stand for. None at all means every day."""
    names = [word for word in re.split(r"[ ,]+", words) if word not in ("every", "each", "on", "and", "")]
    days: set[int] = set()
    for name in names or [words]:
        first, dash, last = name.partition("-")
        found = _GROUPS.get(name.removesuffix("s"))
        if found is None:
            start = _day(first, given)
            further = (_day(last, given) - start) % 7 if dash else 0
            found = range(start, start + further + 1)
        if days & (named := {day % 7 for day in found}):  # "daily on weekdays" is not every day
            raise _parse_error(given, msg("it names a day twice"))
        days |= named
    return () if len(days) == 7 else tuple(sorted(days))


def _day(name: str, given: str) -> int:
    stem = name.removesuffix("s")
    for number, day in enumerate(DAYS):
        if len(stem) > 2 and day.startswith(stem):
            return number
    raise _parse_error(given, msg("{name!r} is no day of the week", name=name))


def _parse_error(given: str, why: str) -> DeskhandError:
    return DeskhandError(
        Code.INVALID_ARGS,
        msg("cannot schedule {given!r}: {why}", given=given[:MAX_CHARACTERS], why=why),
        _HINT,
    )
