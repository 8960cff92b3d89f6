"""Puts text and numbers into fields."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from deskhand.desktop import field_focus, focus, outline
from deskhand.desktop.acting import Acting, unfit, unread
from deskhand.desktop.backend import Action, Outcome, Step
from deskhand.desktop.element import CHECKABLE, NOT_TEXT, Delivery, Element
from deskhand.desktop.field_focus import take_focus
from deskhand.desktop.quirks import Focusing, quirks_of
from deskhand.desktop.screen.hands import Hands
from deskhand.desktop.values import parse_number, same_number, same_value, split_amount
from deskhand.errors import Code, DeskhandError

LONGEST_TEXT = 10_000_000


class _Setting(NamedTuple):
    """How a value goes into a field, and how the field is known to hold it."""

    action: Action
    value: str | float
    holds: Callable[[], bool]
    meant: str


def set_text(act: Acting, field: Element, text: str, *, leave: bool, read_back: bool = True) -> Delivery:
    """Focus the field, set it, leave it and read it back. Without `leave`, the focus is not moved."""
    check_fit(field, text)
    if field.role == "cell":
        return _set_cell(act, field, text)
    setting = _setting(act, field, text)
    act.desktop.editing.guard(field.window)
    entered = leave and field.role != "slider" and field_focus.enter(act, field)

    def retype(hands: Hands) -> None:
        take_focus(act, hands, field)
        hands.press("ctrl+a BackSpace")
        hands.type(typable(field, text))

    outcome = act.send(field, setting.action, setting.value, retype)
    if entered and outcome is Outcome.DONE:
        field_focus.leave(act, field)
    if not read_back or "password" in field.states or field.role == "terminal":
        return unread(outcome)
    delivery = act.verify(field, outcome, setting.holds, setting.meant)
    return "unverified" if "password" in field.states else delivery


def set_many(act: Acting, changes: Sequence[tuple[Element, str | float]]) -> None:
    """Focus and set each field in one batch, and leave the last. What needs more care is left out."""
    changes = [(field, value) for field, value in changes if _suits_a_batch(field, value)]
    if not changes:
        return
    editing, (first, _), (last, _) = act.desktop.editing, changes[0], changes[-1]
    quirks = quirks_of(first.window)
    if quirks.acts_later or (quirks.focusing is Focusing.REAL_INPUT and act.foreground):
        return
    settings = [Step(f, Action.SET_TEXT if isinstance(v, str) else Action.SET_NUMBER, v) for f, v in changes]
    if not field_focus.enter(act, first):
        act.desktop.backend.put(settings)
        return
    steps = [step for setting in settings for step in (Step(setting.element, Action.FOCUS), setting)]
    act.desktop.backend.put(steps[1:])
    field_focus.leave(act, last)
    editing.check()


def _suits_a_batch(field: Element, value: str | float) -> bool:
    return not (focus.stays_open(field) or (isinstance(value, str) and NOT_TEXT.search(value)))


def _setting(act: Acting, field: Element, text: str) -> _Setting:
    # A web page's number field is text, which can be empty; a toolkit's always holds a number.
    spins = field.role == "spinbutton" and field.number is not None and not quirks_of(field.window).web_fields
    number = parse_number(text.strip() or "0", field.value or "")
    if (spins or field.role == "slider") and number is not None:
        # A spin button's text would show at once, but reach the program only when it loses the focus.
        limits = None if text else act.desktop.backend.range(field)
        meant = min(max(float(number), limits.least), limits.most) if limits else float(number)
        return _Setting(Action.SET_NUMBER, meant, lambda: holds_number(field, meant), f"{meant:.10g}")
    if field.role == "slider" or (spins and parse_number(field.value or "") is not None):
        amount = split_amount(text)
        fault = "could be either of two" if amount and len(amount.readings) > 1 else "is none"
        message = f"{field} takes a number, and {text[:40]!r} {fault}"
        raise DeskhandError(Code.INVALID_ARGS, message, "write it plainly, as in 1200 or 12.5")

    def holds_text() -> bool:
        # GTK 4 shows that a field is a password's only once there is text in it.
        return "password" in field.states or same_value(text, field.value or "")

    return _Setting(Action.SET_TEXT, text, holds_text, outline.quoted(text))


def insert_text(act: Acting, field: Element, text: str) -> Delivery:
    """At the caret, in place of the selection."""
    check_fit(field, text)
    if field.role == "cell":
        return _set_cell(act, field, text)

    def type_in(hands: Hands) -> None:
        take_focus(act, hands, field)
        hands.type(text)

    before = field.value
    if field.role == "spinbutton":  # its program hears only of keys
        with act.hands(field.window, f"{field} takes typed keys only; ui_set_value needs none") as hands:
            type_in(hands)
        return "unverified"
    outcome = act.send(field, Action.INSERT_TEXT, text, type_in)
    if outcome is Outcome.SILENT or field.role != "textbox" or "password" in field.states:
        return unread(outcome)
    shown = _lines(text) if "multiline" in field.states else text.rstrip("\n\t")

    def holds_it() -> bool:
        return "password" in field.states or (shown in _lines(field.value) and field.value != before)

    if shown and shown in _lines(before) and not act.holds(field, holds_it, 0.3):
        return "unverified"  # it may have replaced a selection of the same text
    delivery = act.verify(field, outcome, lambda: not shown or holds_it(), f"holding {outline.quoted(shown)}")
    return "unverified" if "password" in field.states else delivery


def holds_number(field: Element, number: float) -> bool:
    """GTK keeps 1.5 in a field for whole numbers, but shows 2, and its program will read 2."""
    shown = split_amount(field.value or "") if field.role == "spinbutton" else None
    shows_it = not shown or bool(shown.unit) or any(same_number(one, number) for one in shown.readings)
    return same_number(field.number, number) and shows_it


def check_fit(field: Element, text: str) -> None:
    if len(text) > LONGEST_TEXT:
        raise DeskhandError(Code.LIMIT, f"the text is over {LONGEST_TEXT:,} characters", "open it as a file")
    if NOT_TEXT.search(text):
        raise DeskhandError(Code.INVALID_ARGS, "the text holds a NUL or half a character", "take that out")
    if "readonly" in field.states:
        raise unfit(field, "is read-only", "choose a field that can be edited")
    if (
        field.role not in ("textbox", "spinbutton", "slider", "cell", "terminal")
        and "editable" not in field.states
    ):
        hint = "use ui_check" if field.role in CHECKABLE else "choose a textbox, or use ui_select or ui_click"
        raise unfit(field, "takes no text", hint)


def _set_cell(act: Acting, cell: Element, text: str) -> Delivery:
    if cell.value is None:
        raise unfit(cell, "is not a spreadsheet's", "double-click it, then set the field that opens")
    with act.hands(cell.window, "a spreadsheet takes its values as typed keys") as hands:
        take_focus(act, hands, cell)
        hands.type(typable(cell, text))
        # Delete drops what the sheet offers as a completion, or else empties the cell.
        hands.press("Delete Return" if text else "Delete")
    if text.startswith("="):  # the cell shows a result, which cannot be compared
        act.holds(cell, lambda: cell.value)
        return "unverified"

    def holds_it() -> bool:
        return same_value(text, cell.value or "")

    return act.verify(cell, Outcome.DONE, holds_it, outline.quoted(text))


def typable(field: Element, text: str) -> str:
    """A typed tab would leave the field, and a line break submit its form."""
    if "\t" in text or ("multiline" not in field.states and _lines(text).count("\n")):
        message = f"{field} can be set only by typing, and a tab or a line break would leave it"
        raise DeskhandError(Code.INVALID_ARGS, message, "take those out of the value")
    return _lines(text)


def _lines(text: str | None) -> str:
    return (text or "").replace("\r\n", "\n")
