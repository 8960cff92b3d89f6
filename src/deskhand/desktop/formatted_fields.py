"""Spells a date, an amount or a phone number in the way that its field wants. Other text goes in as it is."""

import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal

from deskhand.desktop import date_fields, outline, text_entry
from deskhand.desktop.acting import Acting
from deskhand.desktop.backend import Outcome
from deskhand.desktop.dates import FieldFormat, column_formats, parse_iso
from deskhand.desktop.element import Delivery, Element
from deskhand.desktop.quirks import quirks_of
from deskhand.desktop.spellings import try_spelling
from deskhand.desktop.values import is_blank, parse_number, same_value, split_amount
from deskhand.errors import Code, DeskhandError

_HTML_NUMBER = re.compile(r"-?(?:\d+|\d*\.\d+)(?:[eE][+-]?\d+)?")
_CODE = re.compile(r"(?=.*\d)\+?[\dA-Z ()./-]{3,40}")  # what a mask may hold, such as a phone number
_ZERO_WITH_DECIMALS = re.compile(r"0([.,])0+")
# An empty currency field does not show its symbol, yet takes no amount without it.
_CURRENCY_FRAMES = ("${}", "{}\u00a0€", "€{}", "£{}")
_NONSENSE = "?"


def set_value(act: Acting, field: Element, text: str, *, leave: bool) -> Delivery:
    """Enter a value into a field that is typed into, and read it back."""
    text_entry.check_fit(field, text)
    if date_fields.is_date_picker(field):
        return date_fields.set_date(act, field, _date_for_picker(field, text), FieldFormat(is_date=True))
    if field.role == "spinbutton" and quirks_of(field.window).web_fields:
        return text_entry.set_text(act, field, _html_number(field, text), leave=leave)
    is_one_line = field.role in ("textbox", "spinbutton") and not field.states & {"multiline", "password"}
    if leave and is_one_line:
        if len(formats := column_formats([text])) == 1 and (day := formats[0].read(text)):
            return _set_date(act, field, text, day)
        respell = _set_respelled if field.role == "textbox" else _set_spinner_text
        if delivery := respell(act, field, text):
            return delivery
    return text_entry.set_text(act, field, text, leave=leave)


def _date_for_picker(field: Element, text: str) -> date | None:
    formats = column_formats([text])
    if len(formats) == 1 or not text.strip():
        return formats[0].read(text) if formats else None
    fault = "leaves the order of day and month unclear" if formats else "is none"
    message = f"{field} takes a date, and {text[:40]!r} {fault}"
    raise DeskhandError(Code.INVALID_ARGS, message, "write it as year-month-day, as in 2024-01-05")


def _html_number(field: Element, text: str) -> str:
    """A browser drops the characters that it does not expect, which turns 1.234,50 into 1.23450."""
    if not text.strip() or _HTML_NUMBER.fullmatch(text):
        return text
    if (number := parse_number(text)) is not None:
        return f"{number:f}"
    amount = split_amount(text)
    fault = "could be either of two" if amount and len(amount.readings) > 1 else "is none"
    message = f"{field} takes a number, and {text[:40]!r} {fault}"
    raise DeskhandError(Code.INVALID_ARGS, message, "write it plainly, as in 1200 or 12.5")


def spelled_like(text: str, zero: str) -> str:
    """Write an amount with the decimal mark of a field that showed a zero such as 0,00. Other text stays.

    Such a field may keep any text, and read it in its own way only when the form is submitted.
    """
    in_field = split_amount(zero)
    decimals = _ZERO_WITH_DECIMALS.fullmatch(in_field.digits) if in_field else None
    amount = split_amount(text) if decimals else None
    if not (decimals and amount) or amount.unit or amount.digits.isdecimal():
        return text
    number = parse_number(text)
    return text if number is None else f"{number:f}".replace(".", decimals[1])


def _set_date(act: Acting, field: Element, text: str, day: date) -> Delivery:
    """Convert an ISO date for a date field. Any other goes in as it is, unless the field refuses that."""
    is_to_be_converted = parse_iso(text) and date_fields.field_format(act, field, may_probe=False).is_date
    if field.role == "textbox" and not is_to_be_converted:
        # Most such fields are plain text boxes, and those are spared the probe.
        delivery = try_spelling(act, field, text, lambda: same_value(text, field.value or ""))
        if delivery and "invalid" not in field.states:
            return delivery
    known = date_fields.field_format(act, field, may_probe=True)
    if known.is_date:
        return date_fields.set_date(act, field, day, known)
    return text_entry.set_text(act, field, text, leave=True)


def _set_respelled(act: Acting, field: Element, text: str) -> Delivery | None:
    """Try the spellings of an amount or a code until the field holds its value. Returns None if none does."""
    number, earlier = parse_number(text), field.value or ""
    if column_formats([text]) or (number is None and not _CODE.fullmatch(text)):
        return None

    def holds_it() -> bool:
        shown = field.value or ""
        # A mask that only pads the text to its own length has not put the characters in their places.
        is_padded = len(shown) == len(earlier) and shown != text and shown.rstrip() == text
        return same_value(text, shown) and not (is_padded and _into_mask(text, _emptied(earlier)))

    if delivery := try_spelling(act, field, _first_spelling(text, earlier), holds_it):
        return delivery
    if act.desktop.blocker(field.window):  # the program has said what is wrong, and the caller should see it
        return act.verify(field, Outcome.DONE, holds_it, outline.quoted(text))
    for spelling in dict.fromkeys(_other_spellings(text, number, earlier)):
        delivery = try_spelling(act, field, spelling, holds_it)
        if delivery == "verified" and field.value == spelling:
            # The field may have kept this spelling only because it could make nothing of it.
            keeps_nonsense = try_spelling(act, field, _NONSENSE, lambda: field.value == _NONSENSE)
            return None if keeps_nonsense else try_spelling(act, field, spelling, holds_it)
        if delivery:
            return delivery
    return _set_after_fixed_start(act, field, text)


def _set_spinner_text(act: Acting, field: Element, text: str) -> Delivery | None:
    """Swing's spinner takes a number only as text, and one that shows 0 does not tell its decimal mark."""
    box, number = field.entry, parse_number(text, field.value or "")
    if box is None or number is None or number == int(number):
        return None

    def holds_it() -> bool:
        return act.holds(field, lambda: text_entry.holds_number(field, float(number)), 0)

    spellings = (f"{number:f}".replace(".", mark) for mark in ".,")
    return next(filter(None, (try_spelling(act, box, spelling, holds_it) for spelling in spellings)), None)


def _first_spelling(text: str, shown: str) -> str:
    """Follow a field that shows an empty mask or a zero. Any other may hold free text."""
    if shown.strip() and is_blank(shown):
        return _into_mask(text, shown) or text
    return spelled_like(text, shown)


def _other_spellings(text: str, number: Decimal | None, earlier: str) -> Iterator[str]:
    if _CODE.fullmatch(text):
        yield from filter(None, (_bare_code(text), _into_mask(text, _emptied(earlier))))
    if number is None:
        return
    in_field = split_amount(earlier)
    if in_field and in_field.unit:
        frames: tuple[str, ...] = ("{}", re.sub(r"[-−()]", "", re.sub(r"\d.*\d|\d", "{}", earlier)))
    else:
        frames = ("{}",) if in_field else ("{}", *_CURRENCY_FRAMES)
    for frame in frames:
        for mark in ".,":
            digits = f"{abs(number):f}".replace(".", mark)
            framed = frame.replace("{}", digits)
            yield from (
                (f"-{framed}", frame.replace("{}", f"-{digits}"), f"({framed})") if number < 0 else [framed]
            )


def _set_after_fixed_start(act: Acting, field: Element, text: str) -> Delivery | None:
    """A mask may begin with characters of its own, such as +1, which the emptied field still shows."""
    code = _bare_code(text)
    if not (re.fullmatch(r"[\d ()-]{7,}", text) and _bare_code(field.value or "").endswith(code)):
        return None
    try_spelling(act, field, "", lambda: True)
    start = field.value or ""
    if not re.search(r"\w\W*[-_.)]", start):  # no mask is left
        return None
    return try_spelling(act, field, code, lambda: _bare_code(field.value or "") == _bare_code(start) + code)


def _into_mask(text: str, mask: str) -> str | None:
    """Fill the places of an empty mask, such as (___) ___-____. Returns None if the text does not fit."""
    characters = list(_bare_code(text))
    place = "_" if "_" in mask else r"(?<!\)) "  # the blank after a parenthesis is part of the mask
    amount = split_amount(text)
    is_fraction = amount and re.search("[.,]", amount.digits)
    if is_fraction or text.startswith("-") or len(re.findall(place, mask)) != len(characters):
        return None
    return re.sub(place, lambda _: characters.pop(0), mask)


def _emptied(masked: str) -> str:
    return re.sub(r"\w", "_", masked)


def _bare_code(text: str) -> str:
    return re.sub(r"[\W_]", "", text)
