"""Types a date or a time into a picker that has a separate part for each number, as a browser's has."""

from datetime import date, time
from functools import partial

from deskhand.desktop import field_focus, snapshot
from deskhand.desktop.acting import Acting
from deskhand.desktop.dates import split_time
from deskhand.desktop.element import Delivery, Element
from deskhand.desktop.protocols import ActionOutcome
from deskhand.desktop.times import parse_time
from deskhand.errors import Code, DeskhandError

# The day comes after the month, since a browser may cut it down to the length of the month that it shows.
_ORDER_OF_TYPING = ("year", "month", "day", "hour", "minute", "second", "half")


def is_date_picker(element: Element) -> bool:
    """Tell whether this is one field with the parts of a date, a time or both. Its value is in ISO form."""
    return bool(element.parts)


def set_picker(act: Acting, picker: Element, day: date | None, at: time | None = None) -> Delivery:
    """Type each part that differs, and leave the picker. With neither a day nor a time it is emptied."""
    act.desktop.refresh([picker])
    if day and at is None and "hour" in picker.parts:
        at = parse_time(split_time(picker.value or "")[1]) or time()
    _check_fit(picker, day, at)
    wanted = _part_texts(picker, day, at)
    if _type_parts(act, picker, wanted):
        # A browser moves the focus on by itself, so on a busy machine a key can miss its part.
        _type_parts(act, picker, wanted)
        field_focus.leave(act, picker)

    def holds_it() -> bool:
        return all(_part_holds(picker, name, wanted.get(name, "")) for name in picker.parts)

    meant = " ".join(each.isoformat() for each in (day, at) if each)
    return act.verify(picker, ActionOutcome.DONE, holds_it, snapshot.quoted(meant))


def _type_parts(act: Acting, picker: Element, wanted: dict[str, str]) -> bool:
    """Type each part that does not hold its text. Returns whether there was one."""
    has_typed = False
    for name in (name for name in _ORDER_OF_TYPING if name in picker.parts):
        text = wanted.get(name, "")
        if not _part_holds(picker, name, text):
            keys = [text[0].lower()] if name == "half" and text else list(text)
            _press_keys(act, picker, name, keys or ["backspace"])
            act.holds(picker, partial(_part_holds, picker, name, text))
            has_typed = True
    return has_typed


def _check_fit(picker: Element, day: date | None, at: time | None) -> None:
    if day and "year" not in picker.parts:
        fault = "takes only a time of day"
    elif at and not day and "year" in picker.parts:
        fault = "needs a date"
    elif at and at != time() and "hour" not in picker.parts:
        fault = "takes no time of day"
    elif at and at.second and "second" not in picker.parts:
        fault = "takes no seconds"
    else:
        return
    raise DeskhandError(Code.INVALID_ARGS, f"{picker} {fault}", "give it just the parts that it shows")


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


def _press_keys(act: Acting, picker: Element, name: str, keys: list[str]) -> None:
    """A part takes neither text nor a number through the tree, but it does take keys sent as messages."""
    part = picker.parts[name]
    if field_focus.enter(act, part) and act.desktop.editing.send_keys(picker.window, keys):
        return
    with act.hands(picker.window, f"{picker} takes its value only as typed keys") as hands:
        field_focus.take_focus(act, hands, part)
        hands.press(" ".join(keys))
