"""Types a date into a picker whose day, month and year are separate parts, as a browser's are."""

from datetime import date
from functools import partial

from deskhand.desktop import field_focus, outline
from deskhand.desktop.acting import Acting
from deskhand.desktop.backend import Outcome
from deskhand.desktop.element import Delivery, Element


def is_date_picker(element: Element) -> bool:
    """Tell whether this is one field with a day, a month and a year inside. Its value is an ISO date."""
    return "year" in element.parts


def set_picker(act: Acting, picker: Element, day: date | None) -> Delivery:
    """Type each part that differs, and leave the picker. None empties it."""
    wanted = {"year": day.year, "month": day.month, "day": day.day} if day else {}
    act.desktop.refresh([picker])
    typed_last = None
    # The day comes last, since a browser may cut it down to the length of the month that it shows.
    for name in ("year", "month", "day"):
        number = wanted.get(name, 0)
        if not _part_holds(picker, name, number):
            digits = f"{number:04}" if name == "year" else f"{number:02}"
            _press_keys(act, picker, name, list(digits) if number else ["backspace"])
            act.holds(picker, partial(_part_holds, picker, name, number))
            typed_last = name
    if typed_last:
        field_focus.leave(act, picker)
    text = day.isoformat() if day else ""
    return act.verify(picker, Outcome.DONE, lambda: picker.value == text, outline.quoted(text))


def _part_holds(picker: Element, name: str, number: int) -> bool:
    return (picker.parts[name].value or "").lstrip("0") == str(number).lstrip("0")


def _press_keys(act: Acting, picker: Element, name: str, keys: list[str]) -> None:
    """A part takes neither text nor a number through the tree, but it does take keys sent as messages."""
    part = picker.parts[name]
    if field_focus.enter(act, part) and act.desktop.editing.send_keys(picker.window, keys):
        return
    with act.hands(picker.window, f"{picker} takes a date only as typed keys") as hands:
        field_focus.take_focus(act, hands, part)
        hands.press(" ".join(keys))
