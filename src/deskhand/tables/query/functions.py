"""Gives SQLite exact arithmetic, a spreadsheet's rounding, dates, and text in any script.

SQLite holds a fraction as a binary float. Each function here takes that for the decimal number that it is
written as, computes in decimals, and hands back the nearest float. Text is never taken for 0.
"""

import math
import operator
import re
import sqlite3
import statistics
import weakref
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache, partial, reduce
from typing import Any
from unicodedata import combining, normalize

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg
from deskhand.tables.columns import ambiguity_error
from deskhand.tables.values import MAX_DIGITS, CellKind, CellReading, ColumnProfile, Conventions

SqlValue = int | float | str | bytes | None
Exact = int | Decimal

ALPHABETICAL = "alphabetical"

DECIMALS = Context(prec=60, rounding=ROUND_HALF_UP)
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": DECIMALS.add,
    "-": DECIMALS.subtract,
    "*": DECIMALS.multiply,
    "/": DECIMALS.divide,
    "%": DECIMALS.remainder,
}
_MOST_WAITING = 10_000
_FEW_VALUES = 20
_TRUTH = {"true": 1, "yes": 1, "y": 1, "1": 1, "false": 0, "no": 0, "n": 0, "0": 0}
_TIME = re.compile(r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?")
_COMPACT_DATE = re.compile(r"((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})")
_WITH_UNIT = re.compile(r"(-?[0-9]+(?:\.[0-9]+)?) ?[^\W\d]+")


class UnfitValueError(Exception):
    """Says that a calculation met a value that it cannot take. The engine finds the column that holds it."""

    def __init__(self, value: SqlValue, wanted: CellKind, is_money: bool = False) -> None:
        super().__init__(value, wanted)
        self.value = str(value)
        self.wanted = wanted
        self.is_money = is_money


class SqlFunctions:
    """Holds the functions of one query, and what they have met while it ran."""

    def __init__(self, conventions: Conventions) -> None:
        self.failure: BaseException | None = None  # sqlite3 tells only that a function has failed
        self.met_empty = False  # an empty cell has emptied a sum or a difference
        self.divided_by_zero = False
        self.as_typed: list[dict[SqlValue, str]] = []  # for each column, how its values were spelled
        self.excused: set[str] = set()  # stray cells that the query names, and so deals with itself
        self.excuses_all = False
        self.totals: weakref.WeakSet[_Total] = weakref.WeakSet()
        self._profile = ColumnProfile(conventions)

    def install(self, database: sqlite3.Connection) -> None:
        """Add the functions and collations to a database. Some take the place of its own."""
        scalars: dict[str, Callable[..., SqlValue]] = {
            "calculate": self._calculate,
            "to_number": self._to_number,
            "as_date": self._as_date,
            "as_typed": lambda column, value: self.as_typed[column].get(value, value),
            "isnumber": partial(self._is_kind, CellKind.NUMBER),
            "isdate": partial(self._is_kind, CellKind.DATE),
            "fitting": lambda kind, value: value if self._is_kind(kind, value) else None,
            "checked": self._checked,
            "truth": _truth,
            "sort_key": lambda value: _alphabetical_key(value) if isinstance(value, str) else value,
            "round": self._round,
            "floor": partial(self._apply, math.floor),
            "ceil": partial(self._apply, math.ceil),
            "abs": partial(self._apply, abs),
            "year": partial(self._date_part, operator.attrgetter("year")),
            "quarter": partial(self._date_part, lambda day: (day.month + 2) // 3),
            "month": partial(self._date_part, operator.attrgetter("month")),
            "day": partial(self._date_part, operator.attrgetter("day")),
            "date_trunc": self._date_trunc,
            "like": _like,
            "upper": lambda value: None if value is None else as_text(value).upper(),
            "lower": lambda value: None if value is None else as_text(value).lower(),
            "concat": lambda *values: "".join(map(as_text, values)),
            "left_part": lambda value, count: as_text(value)[: int(count)],
            "right_part": lambda value, count: as_text(value)[-int(count) :] if count else "",
        }
        for name, function in scalars.items():
            # SQLite prefers its own function if only that one takes exactly so many arguments.
            for count in (-1, 1, 2, 3):
                database.create_function(name, count, self.guarded(function), deterministic=True)
        totals: dict[str, Any] = {"exact_sum": _Total, "exact_avg": _Average}
        for name, total in totals.items():
            database.create_window_function(name, 1, partial(total, self))
        for name, measure in (("median", statistics.median), ("stdev", _deviation)):
            database.create_aggregate(name, 1, partial(_Statistic, self, measure))  # type: ignore[arg-type]
        database.create_collation(ALPHABETICAL, partial(_compare_by, _alphabetical_key))
        database.create_collation("nocase", partial(_compare_by, str.lower))

    def guarded(self, function: Callable[..., SqlValue]) -> Callable[..., SqlValue]:
        """Wrap a function so that the reason for its failure is kept."""

        def run(*values: SqlValue) -> SqlValue:
            try:
                return function(*values)
            except BaseException as error:
                self.failure = error
                raise

        return run

    def free_memory(self) -> None:
        """Add up the values that long sums have collected."""
        for total in self.totals:
            if len(total.waiting) > _MOST_WAITING:
                total.add_up()

    def read(self, value: SqlValue) -> CellReading:
        """Read a text that a function was given. Raises if it has two readings."""
        reading = self._profile.read(as_text(value).strip())
        if reading.other:
            raise ambiguity_error(as_text(value))
        return reading

    def exact(self, value: SqlValue, currencies: dict[str, SqlValue] | None = None) -> Exact:
        """Return a value as an exact number. Money is refused unless the caller collects `currencies`."""
        if isinstance(value, float):
            return Decimal(repr(value))
        if isinstance(value, int):
            return value
        reading = self.read(value)
        if reading.plain.lower() in ("true", "false"):
            return _TRUTH[reading.plain.lower()]
        if reading.kind == CellKind.CODE and reading.plain.lstrip("-").isdecimal():
            return int(reading.plain)
        has_currency = reading.unit not in ("", "%")
        if reading.kind != CellKind.NUMBER or (has_currency and currencies is None):
            raise UnfitValueError(value, CellKind.NUMBER, has_currency)
        if has_currency and currencies is not None:
            currencies.setdefault(reading.unit, value)
            if len(currencies) > 1:
                raise UnfitValueError(value, CellKind.NUMBER, is_money=True)
        return Decimal(reading.plain)

    def _calculate(self, operators: str, result: Any, *operands: SqlValue) -> SqlValue:
        """Work out a chain of operations from the left. Dates take days, and two dates give days."""
        if result is None or None in operands:
            self.met_empty |= "+" in operators or "-" in operators
            return None
        result = self._operand(result)
        for sign, value in zip(operators, operands, strict=True):
            operand = self._operand(value)
            if isinstance(result, datetime) or isinstance(operand, datetime):
                result = _calculate_days(sign, result, operand)
            elif not operand and sign in "/%":
                self.divided_by_zero = True
                return None
            else:
                result = _OPERATORS[sign](result, operand)
        return _spell_date(result) if isinstance(result, datetime) else for_sqlite(result)

    def _operand(self, value: SqlValue) -> Exact | datetime:
        if isinstance(value, str) and (reading := self.read(value)).kind == CellKind.DATE:
            return datetime.fromisoformat(reading.plain).replace(tzinfo=None)
        return self.exact(value)

    def _is_kind(self, kind: str, value: SqlValue) -> bool:
        if not isinstance(value, str):
            return kind == CellKind.NUMBER and value is not None
        found = self._profile.read(value).kind
        return kind == (CellKind.NUMBER if found == CellKind.CODE else found)

    def _checked(self, kind: str, value: SqlValue) -> SqlValue:
        """Pass on a number or a date that is to be compared. SQLite would rank n/a above every number."""
        if value is None or self._is_kind(kind, value):
            return value
        if self.excuses_all or value in self.excused:
            return None
        raise UnfitValueError(value, CellKind(kind))

    def _to_number(self, value: SqlValue) -> SqlValue:
        """Do CAST to a number, which may drop a unit such as kg or a currency, but takes no word for 0."""
        if not isinstance(value, str):
            return value
        if with_unit := _WITH_UNIT.fullmatch(value):
            value = with_unit[1]
        # Such a text is mostly what REPLACE has made for SQL, where a point is always a decimal point.
        if re.fullmatch(r"-?[0-9]+\.[0-9]+", value):
            return float(value)
        return for_sqlite(self.exact(value, {})) if value.strip() else None

    def _round(self, value: SqlValue, places: SqlValue = 0) -> SqlValue:
        if value is None or places is None:
            return None
        # As in a spreadsheet, digits beyond the 15th do not decide a half.
        number = Decimal(f"{value:.15g}") if isinstance(value, float) else Decimal(self.exact(value))
        step = Decimal(1).scaleb(-max(-30, min(30, int(self.exact(places)))))
        return for_sqlite(number.quantize(step, context=DECIMALS))

    def _apply(self, function: Callable[[Any], Any], value: SqlValue) -> SqlValue:
        return None if value is None else for_sqlite(function(self.exact(value)))

    def _as_date(self, value: SqlValue) -> str | None:
        if value is None:
            return None
        if _TIME.fullmatch(text := as_text(value)):
            return text if text[2] == ":" else f"0{text}"
        if compact := _COMPACT_DATE.fullmatch(text):
            text = "-".join(compact.groups())
        if (reading := self.read(text)).kind != CellKind.DATE:
            raise UnfitValueError(value, CellKind.DATE)
        return reading.plain

    def _date_part(self, part: Callable[[datetime], SqlValue], value: SqlValue) -> SqlValue:
        plain = self._as_date(value)
        return part(datetime.fromisoformat(plain)) if plain else None

    def _date_trunc(self, unit: str, value: SqlValue) -> SqlValue:
        starts: dict[str, Callable[[datetime], datetime]] = {
            "year": lambda day: day.replace(month=1, day=1),
            "quarter": lambda day: day.replace(month=(day.month - 1) // 3 * 3 + 1, day=1),
            "month": lambda day: day.replace(day=1),
            "week": lambda day: day - timedelta(day.weekday()),
            "day": lambda day: day,
        }
        if not (start := starts.get(as_text(unit).lower())):
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("DATE_TRUNC has no unit {unit!r}", unit=unit),
                msg("use {units}", units=joined(", ", starts)),
            )
        return self._date_part(lambda day: start(day).date().isoformat(), value)


class _Total:
    """Adds numbers exactly, for SUM, also over a window."""

    def __init__(self, functions: SqlFunctions) -> None:
        self._functions = functions
        self.waiting: list[Any] = []
        self._currencies: dict[str, SqlValue] = {}
        self.total: Exact = 0
        self.count = 0
        self.step = self.waiting.append  # no Python code runs for a row
        functions.totals.add(self)

    def add_up(self) -> None:
        """Add the values that wait to the total, which frees their memory."""
        values = [value for value in self.waiting if value is not None]
        self.waiting.clear()
        self.count += len(values)
        kinds = set(map(type, values))
        if kinds == {int}:
            self.total = DECIMALS.add(self.total, sum(values))
        elif kinds in ({float}, {int, float}):
            self.total = DECIMALS.add(self.total, exact_sum(values))
        else:
            for value in values:
                self.total = DECIMALS.add(self.total, self._functions.exact(value, self._currencies))

    def inverse(self, value: SqlValue) -> None:
        """Take away a value that has left the window."""
        self.value()
        if value is not None:
            self.total = DECIMALS.subtract(self.total, self._functions.exact(value, self._currencies))
            self.count -= 1

    def value(self) -> SqlValue:
        """Return the result so far."""
        return self._functions.guarded(self._checked_result)()

    finalize = value

    def _checked_result(self) -> SqlValue:
        self.add_up()
        return for_sqlite(self._result()) if self.count else None

    def _result(self) -> Exact:
        return self.total


class _Average(_Total):
    """Averages numbers exactly, for AVG."""

    def _result(self) -> Exact:
        return DECIMALS.divide(self.total, self.count)


class _Statistic:
    """Works out a measure that needs all values, such as the median."""

    def __init__(self, functions: SqlFunctions, measure: Callable[[list[Decimal]], Decimal | None]) -> None:
        values: list[SqlValue] = []

        def result() -> SqlValue:
            numbers = [Decimal(functions.exact(value)) for value in values if value is not None]
            found = measure(numbers) if numbers else None
            return None if found is None else for_sqlite(found)

        self.step = values.append
        self.finalize = functions.guarded(result)


def _deviation(numbers: list[Decimal]) -> Decimal | None:
    return statistics.stdev(numbers) if len(numbers) > 1 else None


def exact_sum(values: list[float] | list[Decimal]) -> Decimal:
    """Add decimals, or floats as the decimals that they are written as.

    Each float is off its decimal by at most 1.2e-16 of its size. So the true sum of many is right in the 15
    digits that the sum of their sizes has, and the rest is noise. That is used while it leaves six decimals.
    """
    if isinstance(values[0], Decimal):
        return reduce(DECIMALS.add, values)
    if len(values) > _FEW_VALUES and 0 < (size := sum(map(math.fabs, values))) < 1e9:
        step = Decimal(1).scaleb(Decimal(size).adjusted() + 1 - MAX_DIGITS)
        return Decimal(math.fsum(values)).quantize(step, context=DECIMALS)
    return reduce(DECIMALS.add, map(Decimal, map(repr, values)))


def _calculate_days(sign: str, left: Exact | datetime, right: Exact | datetime) -> Exact | datetime:
    if isinstance(left, datetime) and isinstance(right, datetime) and sign == "-":
        return DECIMALS.divide(round((left - right).total_seconds()), 86_400)
    if isinstance(left, datetime) and not isinstance(right, datetime) and sign in "+-":
        return left + timedelta(float(right) if sign == "+" else -float(right))
    day = left if isinstance(left, datetime) else right
    assert isinstance(day, datetime)
    raise UnfitValueError(_spell_date(day), CellKind.NUMBER)


def _spell_date(day: datetime) -> str:
    return day.isoformat(" ", "seconds").removesuffix(" 00:00:00")


def for_sqlite(number: Exact) -> int | float:
    """Return a number as SQLite can hold it: whole, or as the nearest float."""
    return int(number) if -(2**63) < number < 2**63 and number == int(number) else float(number)


def as_text(value: SqlValue) -> str:
    """Spell a value of a result: a float with at most 15 digits and no exponent, and NULL as nothing."""
    if isinstance(value, float):
        short = f"{value + 0.0:.15g}"
        if abs(value) >= 1e12:  # its cents may be the 16th digit
            short = repr(value).removesuffix(".0")
        return f"{Decimal(short):f}" if "e" in short else short
    if isinstance(value, bytes):
        return value.hex()
    return "" if value is None else str(value)


def _like(pattern: SqlValue, value: SqlValue, escape: str = "") -> SqlValue:
    if pattern is None or value is None:
        return None
    return bool(_like_regex(as_text(pattern), escape).fullmatch(normalize("NFC", as_text(value))))


@lru_cache(maxsize=256)
def _like_regex(pattern: str, escape: str) -> re.Pattern[str]:
    pieces = [""]
    for token in re.findall(f"{re.escape(escape)}.|." if escape else ".", normalize("NFC", pattern), re.S):
        if token == "%":
            pieces.append("")
        else:
            pieces[-1] += "." if token == "_" else re.escape(token[-1])
    first, *others = pieces
    # Atomic groups keep a pattern with many % from taking exponential time.
    rest = "".join(f"(?>.*?{piece})" for piece in others[:-1]) + f".*{others[-1]}" if others else ""
    return re.compile(first + rest, re.IGNORECASE | re.DOTALL)


def _truth(value: SqlValue) -> SqlValue:
    if not isinstance(value, str):
        return value
    if value.lower() not in _TRUTH:
        hint = msg("compare the column with a text, as in = {value!r}", value=value[:100])
        raise DeskhandError(
            Code.INVALID_ARGS, msg("{value!r} is neither true nor false", value=value[:100]), hint
        )
    return _TRUTH[value.lower()]


@lru_cache(maxsize=10_000)
def _alphabetical_key(text: str) -> str:
    """Order digits and times by size, and words whatever their case and accents. Only equal texts tie."""
    if text.isdecimal():
        digits = text.lstrip("0")
        return f"\1{len(digits):06}{digits}\1{text}"
    letters = text if text.isascii() else "".join(it for it in normalize("NFKD", text) if not combining(it))
    return f"{'0' if text[1:2] == ':' and _TIME.fullmatch(text) else ''}{letters.casefold()}\1{text}"


def _compare_by(key: Callable[[str], Any], left: str, right: str) -> int:
    first, second = key(left), key(right)
    return int(first > second) - int(first < second)
