"""Puts dates into text fields and date pickers in the format that each wants, and reads them back."""

import re
from dataclasses import replace
from datetime import date, time
from functools import partial

from deskhand.desktop import snapshot
from deskhand.desktop.action_context import ActionContext
from deskhand.desktop.element import Delivery, Element
from deskhand.desktop.fields import focus, text_entry
from deskhand.desktop.fields.date_probe import PROBE_MONTH_AND_DAY, DateProbe
from deskhand.desktop.fields.dates import (
    ISO,
    DateFormat,
    FieldFormat,
    column_formats,
    parse_time,
    possible_formats,
    split_time,
    time_like,
)
from deskhand.desktop.fields.values import is_blank, same_value
from deskhand.desktop.protocols import ActionOutcome
from deskhand.desktop.quirks import element_quirks
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

# The day comes after the month, since a browser may cut it down to the length of the month that it shows.
_ORDER_OF_TYPING = ("year", "month", "day", "hour", "minute", "second", "half")

# A pattern such as DD.MM.YYYY, in the letters of a dozen languages: tt.mm.jjjj, jj/mm/aaaa, дд.мм.гггг.
_PATTERN = re.compile(r"(?<!\w)(([^\W\d])\2{0,3})([./ -])(([^\W\d])\5{0,3})\3(([^\W\d])\7{0,3})(?!\w)", re.I)
_ORDER_OF_LETTERS = {
    **dict.fromkeys(
        ["dmy", "tmj", "dmj", "jma", "dma", "gma", "dmå", "dmr", "pkv", "gay", "дмг", "дмр"], "DMY"
    ),
    **dict.fromkeys(["mdy", "mda", "mja", "mtj"], "MDY"),
    **dict.fromkeys(["ymd", "jmt", "jmd", "amj", "amd", "åmd", "rmd", "éhn", "гмд"], "YMD"),
}
_EXAMPLE = re.compile(r"(?:\D{0,15}\s)?(\d[\d./-]{4,8}\d)")
_EMPTY_MASK = re.compile(r"([_ ]*)([./-])[_ ]*\2[_ ]*")


def is_date_picker(element: Element) -> bool:
    """Tell whether this is one field with the parts of a date, a time or both. Its value is in ISO form."""
    return bool(element.parts)


def field_format(context: ActionContext, field: Element, *, may_probe: bool) -> FieldFormat:
    """Find out whether a field wants a date, and in which format. Our own locale is never evidence.

    With `may_probe`, dates are tried in a field that does not tell, and then its text is put back.
    """
    if is_date_picker(field):
        return FieldFormat(is_date=True, format=ISO, has_time="hour" in field.parts)
    box = field.text_box("combobox", "spinbutton")
    if box.role not in ("textbox", "spinbutton") or box.states & {"multiline", "password"}:
        return FieldFormat()
    reads_slowly = element_quirks(box).reads_slowly
    if not reads_slowly:
        context.desktop.refresh([box])
        context.desktop.describe([box])
    shown, clock = split_time(box.value or "")
    formats = possible_formats(shown)
    if field.role == "spinbutton" and not formats:
        return FieldFormat()
    if hinted := _hinted_format(field, box):
        return FieldFormat(is_date=True, format=hinted, has_time=bool(clock))
    found = FieldFormat(is_date=bool(formats or _EMPTY_MASK.fullmatch(shown)), has_time=bool(clock))
    clear = formats[0] if len(formats) == 1 and not _may_be_left_by_a_probe(shown) else None
    is_beyond_doubt = clear and (clear.order == "YMD" or "MMM" in clear.pattern or field.role == "spinbutton")
    if is_beyond_doubt or not may_probe or reads_slowly or "readonly" in box.states:
        return replace(found, format=clear or _likely_format(shown))
    with context.editing():
        probe = DateProbe(context, box)
        if clear and probe.takes_what_it_holds():
            return replace(found, format=clear)
        found = probe.run()
    field.value = box.value
    if not (found.format or clear) and (likely := _likely_format(shown)):
        return replace(found, is_date=True, format=likely)
    # A box that shows today wants a date, even if it keeps any text and today does not tell the order.
    return replace(found, is_date=True) if _formats_as_today(shown) else found


def set_date(
    context: ActionContext, field: Element, day: date | None, known: FieldFormat, at: time | None = None
) -> Delivery:
    """Enter a date, or empty the field for None. Without `at`, a field with a time of day keeps its time."""
    context.ready(field)
    box = field.text_box("combobox", "spinbutton")
    if box is not field:
        context.desktop.refresh([box])
    with context.editing():
        if is_date_picker(field):
            text_entry.check_fit(field, "")
            return set_picker(context, field, day, at)
        delivery = _set_text(context, field, box, day, known, at)
        if day and known.format and not known.format.shows_century(day):
            # If the focus came back, the field would read its two digits anew, perhaps as another century.
            context.desktop.editing.refocus = None
    field.value = box.value
    return delivery


def shown_date(field: Element, known: FieldFormat) -> date | None:
    """Read the date that a field showed when it was last refreshed."""
    return _read(field.value or "", known)


def text_for(day: date, known: FieldFormat) -> str | None:
    """Give the text to set a text field to. Returns None if only `set_date` can enter the date."""
    return known.format.spellings(day)[0] if known.format and not known.has_time else None


def _set_text(
    context: ActionContext,
    field: Element,
    box: Element,
    day: date | None,
    known: FieldFormat,
    at: time | None,
) -> Delivery:
    if day is None:
        if field.role == "spinbutton":
            message = msg("{field} always holds a date, and cannot be emptied", field=field)
            raise DeskhandError(Code.INVALID_ARGS, message, msg("give it a date"))
        return context.actions_for(box).set_spelling(box, [""], lambda: same_value("", box.value or ""))
    if known.format is None:
        message = msg(
            "{field} takes a date, but does not show whether the day or the month comes first", field=field
        )
        raise DeskhandError(Code.INVALID_ARGS, message, msg("write the date as the program wants it"))
    clock = split_time(box.value or "")[1] if known.has_time else ""
    clock = time_like(at, clock) if at else clock
    spellings = [text + clock for text in known.format.spellings(day)]

    def holds_it() -> bool:
        has_the_time = at is None or parse_time(split_time(box.value or "")[1]) == at
        return _read(box.value or "", known) == day and has_the_time

    return context.actions_for(box).set_spelling(box, spellings, holds_it)


def _read(text: str, known: FieldFormat) -> date | None:
    """Read a date, also where the field has rewritten it in the same order or in one beyond doubt."""
    text = split_time(text)[0]
    if known.format is None or is_blank(text):
        return None
    formats = possible_formats(text)
    alike = [each for each in formats if each.order == known.format.order or len(formats) == 1]
    return known.format.read(text) or (alike[0].read(text) if alike else None)


def _hinted_format(field: Element, box: Element) -> DateFormat | None:
    """Find a pattern in the field's texts, or an example that only one format reads."""
    hints = (box.placeholder, box.value or "", field.name, *field.aliases, box.description)
    for hint in hints:
        patterns = {pattern for found in _PATTERN.finditer(hint) if (pattern := _spelled_format(found))}
        if len(patterns) == 1:
            return patterns.pop()
    for hint in (box.placeholder, box.description):
        if (example := _EXAMPLE.fullmatch(hint)) and len(formats := possible_formats(example[1])) == 1:
            return formats[0]
    return None


def _spelled_format(found: re.Match[str]) -> DateFormat | None:
    runs, mark = (found[1], found[4], found[6]), found[3]
    order = _ORDER_OF_LETTERS.get("".join(run[0] for run in runs).casefold())
    if order is None:
        return None
    lengths = dict(zip(order, map(len, runs), strict=True))
    parts = {
        "D": "D" * min(lengths["D"], 2),
        "M": "M" * lengths["M"],
        "Y": "YY" if lengths["Y"] == 2 else "YYYY",
    }
    return DateFormat(mark.join(parts[letter] for letter in order))


def _likely_format(shown: str) -> DateFormat | None:
    """Weigh weaker evidence: a default that is today, or a date that only a rare format reads otherwise."""
    formats = possible_formats(shown)
    as_today = _formats_as_today(shown)
    if len(as_today) > 1 and "." in shown:  # no country writes the month first with dots
        as_today = [each for each in as_today if each.order == "DMY"]
    if len(as_today) == 1:
        return as_today[0]
    common = [each for each in formats if each.order != "YMD"]
    is_likely = len(common) == 1 and column_formats([shown]) == common
    return common[0] if is_likely and not _may_be_left_by_a_probe(shown) else None


def _formats_as_today(shown: str) -> list[DateFormat]:
    return [each for each in possible_formats(shown) if each.read(shown) == date.today()]


def _may_be_left_by_a_probe(shown: str) -> bool:
    """Tell whether this could be the date that a killed probe left behind, perhaps in the wrong order."""
    days = (each.read(shown) for each in possible_formats(shown) if each.order != "YMD")
    return any(day and (day.month, day.day) == PROBE_MONTH_AND_DAY for day in days)


def set_picker(context: ActionContext, picker: Element, day: date | None, at: time | None = None) -> Delivery:
    """Type each part that differs, and leave the picker. With neither a day nor a time it is emptied."""
    context.desktop.refresh([picker])
    if day and at is None and "hour" in picker.parts:
        at = parse_time(split_time(picker.value or "")[1]) or time()
    _check_picker_fit(picker, day, at)
    wanted = _part_texts(picker, day, at)
    if _type_parts(context, picker, wanted):
        # A browser moves the focus on by itself, so on a busy machine a key can miss its part.
        _type_parts(context, picker, wanted)
        focus.leave(context, picker)

    def holds_it() -> bool:
        return all(_part_holds(picker, name, wanted.get(name, "")) for name in picker.parts)

    meant = " ".join(each.isoformat() for each in (day, at) if each)
    return context.verify(picker, ActionOutcome.DONE, holds_it, snapshot.quoted(meant))


def _type_parts(context: ActionContext, picker: Element, wanted: dict[str, str]) -> bool:
    """Type each part that does not hold its text. Returns whether there was one."""
    has_typed = False
    for name in (name for name in _ORDER_OF_TYPING if name in picker.parts):
        text = wanted.get(name, "")
        if not _part_holds(picker, name, text):
            keys = [text[0].lower()] if name == "half" and text else list(text)
            _press_keys(context, picker, name, keys or ["backspace"])
            context.wait_for(picker, partial(_part_holds, picker, name, text))
            has_typed = True
    return has_typed


def _check_picker_fit(picker: Element, day: date | None, at: time | None) -> None:
    if day and "year" not in picker.parts:
        message = msg("{picker} takes only a time of day", picker=picker)
    elif at and not day and "year" in picker.parts:
        message = msg("{picker} needs a date", picker=picker)
    elif at and at != time() and "hour" not in picker.parts:
        message = msg("{picker} takes no time of day", picker=picker)
    elif at and at.second and "second" not in picker.parts:
        message = msg("{picker} takes no seconds", picker=picker)
    else:
        return
    raise DeskhandError(Code.INVALID_ARGS, message, msg("give it just the parts that it shows"))


def _part_texts(picker: Element, day: date | None, at: time | None) -> dict[str, str]:
    texts = {"year": f"{day.year:04}", "month": f"{day.month:02}", "day": f"{day.day:02}"} if day else {}
    if at:
        hour = (at.hour % 12 or 12) if "half" in picker.parts else at.hour
        texts |= {"hour": f"{hour:02}", "minute": f"{at.minute:02}", "second": f"{at.second:02}"}
        texts["half"] = "PM" if at.hour >= 12 else "AM"
    return texts


def _part_holds(picker: Element, name: str, text: str) -> bool:
    shown = picker.parts[name].value or ""
    return int(shown) == int(text) if shown.isdecimal() and text.isdecimal() else shown == text


def _press_keys(context: ActionContext, picker: Element, name: str, keys: list[str]) -> None:
    """Type into one part of a picker, which takes nothing through the tree but does take sent keys."""
    part = picker.parts[name]
    if focus.enter(context, part) and context.desktop.editing.send_keys(picker.window, keys):
        return
    with context.real_input(
        picker.window, msg("{picker} takes its value only as typed keys", picker=picker)
    ) as session:
        focus.take_focus(context, session, part)
        session.press(" ".join(keys))
