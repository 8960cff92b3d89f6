"""Spells a date, an amount or a phone number in the way that its field wants. Other text goes in as it is."""

import re
from collections.abc import Iterator
from datetime import date, time
from decimal import Decimal
from itertools import zip_longest

from deskhand.desktop import snapshot
from deskhand.desktop.action_context import ActionContext
from deskhand.desktop.element import Delivery, Element
from deskhand.desktop.fields import date_entry, text_entry
from deskhand.desktop.fields.dates import (
    ISO,
    FieldFormat,
    column_formats,
    day_and_time,
    parse_time,
    time_like,
)
from deskhand.desktop.fields.text_entry import try_spelling, try_spellings
from deskhand.desktop.fields.values import (
    is_blank,
    is_filled_mask,
    is_unclear_amount,
    mask_marks,
    no_number,
    parse_number,
    same_value,
    split_amount,
)
from deskhand.desktop.protocols import ActionOutcome
from deskhand.desktop.quirks import quirks_of
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_HTML_NUMBER = re.compile(r"-?(?:\d+|\d*\.\d+)(?:[eE][+-]?\d+)?")
_CODE = re.compile(r"(?=.*\d)\+?[\dA-Z ()./-]{3,40}")  # what a mask may hold, such as a phone number
_ZERO_WITH_DECIMALS = re.compile(r"0([.,])0+")
# An empty currency field does not show its symbol, yet takes no amount without it.
_CURRENCY_FRAMES = ("${}", "{}\u00a0€", "€{}", "£{}")
_NONSENSE = "?"


def set_value(context: ActionContext, field: Element, text: str, *, leave: bool) -> Delivery:
    """Enter a value into a field that is typed into, and read it back."""
    text_entry.check_fit(field, text)
    if date_entry.is_date_picker(field):
        day_text, at = day_and_time(text)
        return date_entry.set_date(
            context, field, _date_for_picker(field, day_text), FieldFormat(is_date=True), at
        )
    if field.role == "spinbutton" and quirks_of(field.window).web_fields:
        return text_entry.set_text(context, field, _html_number(field, text), leave=leave)
    is_one_line = field.role in ("textbox", "spinbutton") and not field.states & {"multiline", "password"}
    if leave and is_one_line:
        if delivery := _set_with_time(context, field, text):
            return delivery
        if not text and field.role == "textbox" and (delivery := _empty(context, field)):
            return delivery
        if len(formats := column_formats([text])) == 1 and (day := formats[0].read(text)):
            return _set_date(context, field, text, day)
        respell = _set_respelled if field.role == "textbox" else _set_spinner_text
        earlier = field.value or ""
        delivery = respell(context, field, text) or text_entry.set_text(context, field, text, leave=True)
        if delivery == "verified" and text and _has_lost_mask(context, field, earlier):
            return _set_into_mask(context, field, text, earlier)
        return delivery
    return text_entry.set_text(context, field, text, leave=leave)


def _has_lost_mask(context: ActionContext, field: Element, earlier: str) -> bool:
    """Tell whether the text has taken the place of a mask, rather than gone into it."""
    shown = field.value or ""
    if not quirks_of(field.window).tree_overwrites_masks or _emptied(shown) == _emptied(earlier):
        return False
    if is_blank(earlier):
        return not mask_marks(earlier) <= set(shown)
    if not is_filled_mask(earlier) or set(re.findall(r"[^\w ]", earlier)) <= set(shown):
        return False
    # A plain box may have held a phone number too. Only a mask leaves blanks when it is emptied.
    if try_spelling(context, field, "", lambda: field.value and is_blank(field.value)):
        return True
    text_entry.set_text(context, field, shown, leave=True)
    return False


def _date_for_picker(field: Element, text: str) -> date | None:
    formats = column_formats([text])
    if len(formats) == 1 or not text.strip():
        return formats[0].read(text) if formats else None
    if formats:
        message = msg(
            "{field} takes a date, and {text!r} leaves the order of day and month unclear",
            field=field,
            text=text[:40],
        )
    else:
        message = msg("{field} takes a date, and {text!r} is not a date", field=field, text=text[:40])
    raise DeskhandError(Code.INVALID_ARGS, message, msg("write it as year-month-day, as in 2024-01-05"))


def _html_number(field: Element, text: str) -> str:
    """Write a number as HTML does. A browser drops other characters, which turns 1.234,50 into 1.23450."""
    if not text.strip() or _HTML_NUMBER.fullmatch(text):
        return text
    if (number := parse_number(text)) is not None:
        return f"{number:f}"
    raise no_number(str(field), text)


def spelled_like(text: str, zero: str) -> str:
    """Write an amount with the decimal mark of a field that showed a zero such as 0,00. Other text stays.

    Such a field may keep any text, and read it in its own way only when the form is submitted.
    """
    mark = _zero_mark(zero)
    amount = split_amount(text) if mark else None
    if not (mark and amount) or amount.unit or amount.digits.isdecimal():
        return text
    number = parse_number(text)
    return text if number is None else f"{number:f}".replace(".", mark)


def check_amount(field: Element, text: str, zero: str) -> None:
    """Refuse an amount such as 1.250 for a field that showed a zero such as 0,00."""
    if (mark := _zero_mark(zero)) and is_unclear_amount(text, mark):
        raise no_number(str(field), text)


def _check_grouping(context: ActionContext, field: Element, text: str) -> None:
    """Refuse an amount such as 1.250 if the field writes 1250 like that. No read-back could tell."""
    if not is_unclear_amount(text, ",") or is_unclear_amount(text, "."):
        return
    earlier, digits = field.value or "", re.sub(r"[^\d.]", "", text)
    groups_so = try_spelling(context, field, digits.replace(".", ""), lambda: digits in (field.value or ""))
    try_spelling(context, field, earlier, lambda: True)
    if groups_so:
        raise no_number(str(field), text)


def _zero_mark(shown: str) -> str | None:
    """Give the decimal mark of a field that shows a zero such as 0,00."""
    in_field = split_amount(shown)
    decimals = _ZERO_WITH_DECIMALS.fullmatch(in_field.digits) if in_field else None
    return decimals[1] if decimals else None


def _empty(context: ActionContext, field: Element) -> Delivery | None:
    """Empty a field that has a mask or holds a number. Returns None for one that is emptied as any other."""
    earlier = field.value or ""
    is_mask = is_filled_mask(earlier) or mask_marks(earlier)
    if not (is_mask or split_amount(earlier) or column_formats([earlier])):
        return None

    def is_empty() -> bool:
        return is_blank(field.value or "")

    def is_zero() -> bool:
        amount = split_amount(field.value or "")
        return bool(amount and amount.readings[0] == 0)

    if delivery := try_spelling(context, field, "", lambda: is_empty() or is_zero()):
        has_lost_its_mask = is_mask and field.value and field.value.isspace()
        blank_mask = re.sub(r"\w", " ", earlier)
        return try_spelling(context, field, blank_mask, is_empty) if has_lost_its_mask else delivery
    if context.desktop.blocker(field.window) or field.value != earlier:
        return None
    if parse_number(earlier) is None:
        message = msg(
            "{field} cannot be emptied: its program puts {earlier} back",
            field=field,
            earlier=snapshot.quoted(earlier),
        )
        raise DeskhandError(Code.NOT_VERIFIED, message, msg("give it a value"), {"value": earlier})
    # It takes numbers only, so it gets a zero, as a spin button does.
    zeros = _other_spellings("0", Decimal(0), earlier)
    return try_spellings(context, field, zeros, is_zero)


def _set_with_time(context: ActionContext, field: Element, text: str) -> Delivery | None:
    """Convert a time of day, with or without a date, for a field that shows one. Returns None otherwise."""
    day_text, at = day_and_time(text)
    shown = field.value or ""
    if at is None:
        return None
    if not day_text:
        return _set_time(context, field, text, at) if parse_time(shown) else None
    formats = column_formats([day_text])
    if len(formats) != 1 or not date_entry.field_format(context, field, may_probe=False).has_time:
        return None
    known = date_entry.field_format(context, field, may_probe=True)
    day = formats[0].read(day_text)
    return date_entry.set_date(context, field, day, known, at) if known.is_date else None


def _set_time(context: ActionContext, field: Element, text: str, at: time) -> Delivery | None:
    """Enter a time of day. A text box may hold free text, so there the text is first tried as it is."""
    box = field.entry or field
    converted = time_like(at, field.value or "")

    def holds_it() -> bool:
        return parse_time(box.value or "") == at

    spellings = dict.fromkeys([text, converted] if field.role == "textbox" else [converted])
    delivery = try_spellings(context, box, spellings, holds_it)
    field.value = box.value
    return delivery


def _set_date(context: ActionContext, field: Element, text: str, day: date) -> Delivery:
    """Convert an ISO date for a date field. Any other goes in as it is, unless the field refuses that."""
    is_to_be_converted = ISO.read(text) and date_entry.field_format(context, field, may_probe=False).is_date
    if field.role == "textbox" and not is_to_be_converted:
        # Most such fields are plain text boxes, and those are spared the probe.
        delivery = try_spelling(context, field, text, lambda: same_value(text, field.value or ""))
        if delivery and "invalid" not in field.states:
            return delivery
    known = date_entry.field_format(context, field, may_probe=True)
    if known.is_date:
        return date_entry.set_date(context, field, day, known)
    return text_entry.set_text(context, field, text, leave=True)


def _set_respelled(context: ActionContext, field: Element, text: str) -> Delivery | None:
    """Try the spellings of an amount or a code until the field holds its value. Returns None if none does."""
    number, earlier = parse_number(text), field.value or ""
    check_amount(field, text, earlier)
    _check_grouping(context, field, text)
    if column_formats([text]) or (number is None and not _CODE.fullmatch(text)):
        return None

    def is_padded() -> bool:
        """Tell whether a mask has only padded the text to its length, rather than placed it."""
        shown = field.value or ""
        is_longer = shown.endswith(" ") and len(shown) > len(text)
        marks = (
            (mark, now) for mark, now in zip_longest(earlier, shown, fillvalue=" ") if not mark.isalnum()
        )
        return is_filled_mask(earlier) and is_longer and any(mark != now for mark, now in marks)

    def holds_it() -> bool:
        return same_value(text, field.value or "") and not is_padded()

    if delivery := try_spelling(context, field, _first_spelling(text, earlier), holds_it):
        return delivery
    if context.desktop.blocker(field.window):
        # The program has said what is wrong, and the caller should see it.
        return context.verify(field, ActionOutcome.DONE, holds_it, snapshot.quoted(text))
    if is_padded():
        return _set_into_mask(context, field, text, earlier)
    for spelling in dict.fromkeys(_other_spellings(text, number, earlier)):
        delivery = try_spelling(context, field, spelling, holds_it)
        if delivery == "verified" and field.value == spelling:
            # The field may have kept this spelling only because it could make nothing of it.
            keeps_nonsense = try_spelling(context, field, _NONSENSE, lambda: field.value == _NONSENSE)
            return None if keeps_nonsense else try_spelling(context, field, spelling, holds_it)
        if delivery:
            return delivery
    return _set_after_fixed_start(context, field, text)


def _set_into_mask(context: ActionContext, field: Element, text: str, earlier: str) -> Delivery:
    """Fit the text to the mask that the field's earlier value showed, or put that value back."""
    masked = _into_mask(text, _emptied(earlier)) if _CODE.fullmatch(text) else None
    if masked and (delivery := try_spelling(context, field, masked, lambda: field.value == masked)):
        return delivery
    try_spelling(context, field, earlier, lambda: True)
    message = msg(
        "{text} does not fit the mask {mask} of {field}",
        text=snapshot.quoted(text),
        mask=_emptied(earlier),
        field=field,
    )
    raise DeskhandError(Code.NOT_VERIFIED, message, msg("fill each of its places"), {"value": field.value})


def _set_spinner_text(context: ActionContext, field: Element, text: str) -> Delivery | None:
    """Enter a fraction with each decimal mark in turn, since Swing's spinner takes a number only as text."""
    box, number = field.entry, parse_number(text, field.value or "")
    if box is None or number is None or number == int(number):
        return None

    def holds_it() -> bool:
        return context.wait_for(field, lambda: text_entry.holds_number(field, float(number)), 0)

    spellings = (f"{number:f}".replace(".", mark) for mark in ".,")
    return try_spellings(context, box, spellings, holds_it)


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
            negatives = [f"-{framed}", frame.replace("{}", f"-{digits}"), f"({framed})"]
            yield from negatives if number < 0 else [framed]


def _set_after_fixed_start(context: ActionContext, field: Element, text: str) -> Delivery | None:
    """Enter a code into a mask that begins with characters of its own, such as +1."""
    code = _bare_code(text)
    if not (re.fullmatch(r"[\d ()-]{7,}", text) and _bare_code(field.value or "").endswith(code)):
        return None
    try_spelling(context, field, "", lambda: True)
    start = field.value or ""
    if not re.search(r"\w\W*[-_.)]", start):  # no mask is left
        return None
    return try_spelling(
        context, field, code, lambda: _bare_code(field.value or "") == _bare_code(start) + code
    )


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
