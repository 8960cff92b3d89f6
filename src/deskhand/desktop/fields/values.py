"""Reads amounts, and tells a value that a program only reformatted from one that it changed."""

import math
import re
import unicodedata
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import accumulate

from deskhand.desktop.fields.dates import column_formats, day_and_time, month_number
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

LONGEST_FORMATTED = 100  # characters; a longer text is no amount, date or masked value

_PLAIN = re.compile(r"\d+[.,]?\d*|[.,]\d+")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# Groups of three digits, or of two before the last three as in India.
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'’ ])(?:(?:\d{3}\1)*|(?:\d{2}\1)+)\d{3}(?:(?!\1)[.,]\d+)?")
_AROUND_DIGITS = re.compile(r"(\D*?)((?:(?<![^\W\d])[.,])?\d(?:[\d.,'’ ]*\d)?[.,]?)(\D*)")
_TYPOGRAPHY = str.maketrans("−–（）％，．", "--()%,.", "\u200e\u200f\u061c")
_CURRENCY = re.compile(
    r"[A-Z]{0,2}[$¢£¤¥\u20a0-\u20c0￥]|USD|EUR|GBP|CHF|JPY|CNY|RMB|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|INR"
    r"|BRL|MXN|ZAR|HKD|SGD|KRW|TRY|RUB|UAH|S?Fr\.?|kr\.?|Rs\.?|zł|Kč|Ft|lei|руб\.?|元|円|원"
)
_UNIT = re.compile(r"[%‰]|°[CF]?|[mk]?g|t|lbs?|oz|[mck]?m[²³]?|in|ft|mi|m?[lL]|m?s|min|h|px|pt|pcs\.?|kWh?")
_SCIENTIFIC = re.compile(r"-?\d(?:[.,]\d+)?[eE][+-]\d\d")
_PADDING = re.compile(r"\b0(?=\d\b)")
_CODE_AND_NAME = re.compile(r"\[([^\[\]]+)\] (.+)")
_MASK_MARKS = " ()./:_-"
_MASKABLE = re.compile(r"\+?[\dA-Z ()./:-]+")
_SHORTEST_MASK = 4
_SHORTEST_PHONE_NUMBER = 7


@dataclass(frozen=True)
class Amount:
    """Holds a number as it is written, taken apart into sign, digits and unit."""

    sign: str  # "-", "+" or empty
    digits: str  # with their decimal mark and grouping
    unit: str  # whatever else stands before or after them, such as a currency

    @property
    def has_known_unit(self) -> bool:
        """Tell whether it has no unit, or a currency or a common measure."""
        return not self.unit or bool(_CURRENCY.fullmatch(self.unit) or _UNIT.fullmatch(self.unit))

    @property
    def readings(self) -> list[Decimal]:
        """List the numbers that it can stand for. 1,200 has two, and the one with decimals comes first."""
        spellings = [self.digits] if _PLAIN.fullmatch(self.digits) else []
        if grouped := _GROUPED.fullmatch(self.digits):
            spellings.append(self.digits.replace(grouped[1], ""))
        return [Decimal(self.sign + spelling.replace(",", ".")) for spelling in spellings]


def split_amount(text: str) -> Amount | None:
    """Take apart a text that holds one number. Parentheses and a minus at the end make it negative too."""
    if len(text) > LONGEST_FORMATTED:
        return None
    found = _AROUND_DIGITS.fullmatch(" ".join(text.translate(_TYPOGRAPHY).split()))
    if not found:
        return None
    before, digits, after = found.groups()
    signs = re.findall("[+-]", before) + re.findall("-", after)
    if "(" in before and ")" in after:
        signs.append("-")
        before, after = before.replace("(", "", 1), after.replace(")", "", 1)
    unit = " ".join(f"{before.replace('+', '')} {after}".replace("-", "").split())
    amount = Amount("".join(signs), digits, unit)
    return amount if len(signs) <= 1 and amount.readings else None


def parse_number(text: str, shown: str = "") -> Decimal | None:
    """Read an amount. Returns None if the text is no number, or could be either of two.

    `shown` is what the field shows that the amount is meant for. The amount may have a currency, a common
    unit, or the very words that this field puts around its own number.
    """
    amount = split_amount(text)
    if amount is None or could_be_thousands(amount.digits, shown):
        return None
    if not amount.has_known_unit:
        in_field = split_amount(shown)
        if in_field is None or in_field.unit != amount.unit:
            return None
    return amount.readings[0]


def could_be_thousands(text: str, shown: str) -> bool:
    """Tell whether digits such as 1,200 could be two numbers. 1.200 is clear if the field writes so."""
    shows_three_decimals = re.search(r"\.\d{3}(?![.,]\d)", shown)
    return bool(_THOUSANDS.fullmatch(text)) and not ("." in text and shows_three_decimals)


def is_unclear_amount(text: str, mark: str) -> bool:
    """Tell whether a field with this decimal mark could take the text for another number than was meant."""
    amount = split_amount(text)
    return bool(amount and amount.has_known_unit and could_be_thousands(amount.digits, f"0{mark}000"))


def no_number(field: str, text: str) -> DeskhandError:
    """Make the error for a text that a field for numbers cannot be given."""
    amount = split_amount(text)
    if amount and len(amount.readings) > 1:
        message = msg(
            "{field} takes a number, and {text!r} could be either of two numbers", field=field, text=text[:40]
        )
    else:
        message = msg("{field} takes a number, and {text!r} is not a number", field=field, text=text[:40])
    return DeskhandError(Code.INVALID_ARGS, message, msg("write it plainly, as in 1200 or 12.5"))


def same_number(one: float | Decimal | None, other: float | Decimal | None) -> bool:
    """Compare two numbers, of which one may have passed through a program's floating point."""
    if one is None or other is None:
        return False
    # Browsers keep numbers in single precision, but a cent is never a rounding error.
    return math.isclose(one, other, rel_tol=1e-7, abs_tol=1e-9) and abs(float(one) - float(other)) < 0.004


def same_value(wanted: str, shown: str) -> bool:
    """Tell whether a field or a cell that shows `shown` holds the value `wanted`.

    A date whose order is unclear, such as 01/05/24, matches only one that is written in the same order.
    """
    wanted, shown = _normalized(wanted), _normalized(shown)
    if names_record(wanted, shown):
        return True
    if max(len(wanted), len(shown)) > LONGEST_FORMATTED:
        return False
    if not wanted:
        return is_blank(shown)
    if wanted == shown.rstrip("_ "):
        return True
    if wanted_dates := _dates_by_order(wanted):
        return _same_date(wanted_dates, _dates_by_order(shown))
    (wanted_day, wanted_time), (shown_day, shown_time) = day_and_time(wanted), day_and_time(shown)
    if wanted_time and shown_time:
        return wanted_time == shown_time and same_value(wanted_day, shown_day)
    names_a_month = any(month_number(word) for word in re.findall(r"[^\W\d]+", wanted))
    if names_a_month and _PADDING.sub("", wanted) == _PADDING.sub("", shown):
        return True  # a day without a year, such as 5 Jan and 05 Jan
    if _SCIENTIFIC.fullmatch(shown):  # as Qt 6 rewrites a number in a validated text box
        shown = f"{Decimal(shown.replace(',', '.')):f}"
    wanted_amount, shown_amount = split_amount(wanted), split_amount(shown)
    if wanted_amount and shown_amount and wanted_amount.has_known_unit and shown_amount.has_known_unit:
        return _same_amount(wanted_amount, shown_amount)
    return _same_under_mask(wanted, shown)


def names_record(wanted: str, shown: str) -> bool:
    """Tell whether `shown` is the text, or a record such as "[W1] Widget" with that code or name."""
    coded = _CODE_AND_NAME.fullmatch(shown)
    return wanted == shown or bool(coded and wanted in coded.groups())


def is_blank(shown: str) -> bool:
    """Tell whether a field shows nothing but blanks, or the punctuation and placeholders of an empty mask."""
    return not shown.strip().strip(_MASK_MARKS)


def mask_marks(shown: str | None) -> set[str]:
    """Return the punctuation of an empty mask such as (___) ___-____. Any other text has none."""
    is_mask = shown and len(shown) >= _SHORTEST_MASK and is_blank(shown) and re.search("[ _]", shown)
    return set(shown or "") - set(" _\n") if is_mask else set()


def is_filled_mask(shown: str) -> bool:
    """Tell whether a text could be a mask with digits in its places, such as (555) 123-4567."""
    return bool(_MASKABLE.fullmatch(shown) and re.search(r"\d[()/-]+ ?\d", shown))


def _normalized(text: str) -> str:
    text = unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\u00a0", " ").replace("\u202f", " ").strip()


def _dates_by_order(text: str) -> dict[str, date | None]:
    return {candidate.order: candidate.read(text) for candidate in column_formats([text])}


def _same_date(wanted: dict[str, date | None], shown: dict[str, date | None]) -> bool:
    if len(wanted) == len(shown) == 1:
        return list(wanted.values()) == list(shown.values())
    return wanted == shown


def _same_amount(wanted: Amount, shown: Amount) -> bool:
    # A field may add a unit, and may leave out the currency that all its amounts are in.
    drops_currency = not shown.unit and _CURRENCY.fullmatch(wanted.unit)
    if wanted.unit and wanted.unit != shown.unit and not drops_currency:
        return False
    if re.match(r"0\d", wanted.digits) and not shown.digits.startswith(re.split(r"\D", wanted.digits)[0]):
        return False  # the zeros of 007 are part of it
    is_phone_number = (
        wanted.digits.replace(" ", "").isdecimal() and len(wanted.digits) >= _SHORTEST_PHONE_NUMBER
    )
    if is_phone_number and wanted.sign == "+" and shown.sign != "+":
        return False
    if len(wanted.readings) > 1:
        # Which of its two numbers was meant is unknown, so only the same digits are sure to hold it.
        same_digits = re.fullmatch(re.escape(wanted.digits) + "0*", shown.digits)
        return bool(same_digits) and wanted.readings[0] == shown.readings[0]
    return wanted.readings[0] in shown.readings


def _same_under_mask(wanted: str, shown: str) -> bool:
    """Compare two codes or phone numbers that may differ in their punctuation."""
    shown = shown.rstrip(_MASK_MARKS)
    if not (_MASKABLE.fullmatch(wanted) and _MASKABLE.fullmatch(shown) and re.search(r"\d", wanted)):
        return False
    wanted_groups, shown_groups = re.findall(r"[+\w]+", wanted), re.findall(r"[+\w]+", shown)
    if "".join(wanted_groups) != "".join(shown_groups) or wanted.startswith("-") != shown.startswith("-"):
        return False
    if any(_is_signed_or_fraction(text) for text in (wanted, shown)):
        return False
    if set(accumulate(map(len, wanted_groups))) <= set(accumulate(map(len, shown_groups))):
        return True  # the mask only added punctuation, or used other marks
    # Regrouping keeps a phone number, but changes a version, an IP address or a range such as 1-12.
    is_dotted = "." in wanted and ("." in shown or min(map(len, wanted_groups)) < 2)
    return len("".join(wanted_groups)) >= _SHORTEST_PHONE_NUMBER and not is_dotted


def _is_signed_or_fraction(text: str) -> bool:
    amount = split_amount(text)
    if amount is None or not amount.has_known_unit:
        return False
    return amount.sign == "-" or bool(re.fullmatch(r"[\d ]*\.\d+", amount.digits))
