"""Moves the focus into a field and out again, since many programs take a value only on leaving."""

from collections.abc import Iterator
from itertools import islice

from deskhand.desktop import acting
from deskhand.desktop.acting import Acting
from deskhand.desktop.backend import Action, Outcome
from deskhand.desktop.element import Element
from deskhand.desktop.quirks import Focusing, quirks_of
from deskhand.desktop.screen.hands import Hands
from deskhand.errors import Code, DeskhandError

_MOST_EXITS = 6  # tried before the whole window is made to lose the focus
# The focus alone does nothing to these. It would select a radio button, a tab or a row in some toolkits.
_EXIT_ROLES = ("button", "checkbox", "textbox", "spinbutton")


def enter(act: Acting, field: Element) -> bool:
    """Give the field the focus, with real input if that is allowed and needed. Returns whether it has it."""
    editing, focusing = act.desktop.editing, quirks_of(field.window).focusing
    editing.left = None
    if editing.hold(field.window) and _focus_by_tree(act, field):
        return True
    if focusing is Focusing.UNKNOWN:
        editing.note_not_left()
        return False
    if not (act.foreground and field.showing):
        editing.note_not_left("" if act.foreground else "pass foreground=true to have them left")
        return False
    with act.hands(field.window, f"{field} takes the focus only from a real click") as hands:
        take_focus(act, hands, field)
    return True


def leave(act: Acting, field: Element) -> None:
    """Take the focus from a field that has it. Nothing is pressed, and nothing is typed into the field."""
    editing = act.desktop.editing
    if quirks_of(field.window).focusing is Focusing.REAL_INPUT:
        has_left = _leave_with_keys(act, field)
    else:
        has_left = any(_leave_for(act, field, exit_) for exit_ in exits(act, field))
    if not (has_left or editing.blur(field.window, lambda: _has_lost_focus(act, field))):
        editing.note_not_left()


def exits(act: Acting, field: Element) -> Iterator[Element]:
    """The elements that the focus could go to from a field, the safest and nearest first."""
    known = act.desktop.editing.exits.get(field.window.id)
    if known and known.handle != field.handle:
        yield known
    found = [part for role in _EXIT_ROLES for part in _neighbours(field) if part.role == role]
    yield from islice(found, _MOST_EXITS)


def take_focus(act: Acting, hands: Hands, element: Element) -> None:
    """Keys go out only once the element says that it has the focus."""
    act.desktop.editing.left = None
    if act.holds(element, lambda: has_focus(element), 0) or _focus_by_tree(act, element):
        return
    act.point(hands, element)
    if not quirks_of(element.window).hides_focus and not act.holds(element, lambda: has_focus(element)):
        raise DeskhandError(Code.FAILED, f"{element} did not take the focus", "look at what is in its way")


def has_focus(element: Element) -> bool:
    return any("focused" in part.states for part in element.walk())


def _focus_by_tree(act: Acting, element: Element) -> bool:
    return act.send(element, Action.FOCUS) is Outcome.DONE and act.holds(element, lambda: has_focus(element))


def _neighbours(field: Element) -> Iterator[Element]:
    """What shows around the field, from its own group outwards, as far as its page or its window."""
    inner = field
    for around in field.ancestors():
        if around.role != "combobox":  # whose own button counts as part of the field
            yield from (part for child in around.children if child is not inner for part in _usable(child))
        if around.role == "document" and quirks_of(field.window).web_fields:
            return
        inner = around


def _usable(element: Element) -> Iterator[Element]:
    if element.showing and element.role not in ("combobox", "menubar", "menu", "toolbar", "tablist", "tree"):
        if "disabled" not in element.states:
            yield element
        for child in element.children:
            yield from _usable(child)


def _leave_for(act: Acting, field: Element, exit_: Element) -> bool:
    outcome = act.send(exit_, Action.FOCUS)
    if outcome is Outcome.UNAVAILABLE:
        return False
    seconds = None if quirks_of(field.window).acts_later else 0
    if outcome is Outcome.DONE and not _has_lost_focus(act, field, seconds):
        return False
    editing = act.desktop.editing
    editing.exits[field.window.id], editing.left = exit_, (field, exit_)
    return True


def _has_lost_focus(act: Acting, field: Element, seconds: float | None = None) -> bool:
    seconds = acting.READ_BACK_SECONDS if seconds is None else seconds
    return act.holds(field, lambda: not has_focus(field), seconds) or "gone" in field.states


def _leave_with_keys(act: Acting, field: Element) -> bool:
    if not any(exits(act, field)):
        return False
    with act.hands(field.window, f"{field} can be left only with a real key") as hands:
        hands.press("ctrl+Tab" if "multiline" in field.states else "Tab")
    return True
