"""Edits a text box with keys that are sent to its window as messages, with no use of the keyboard.

Qt takes any text through the tree, but asks no validator and does not tell the program of an edit.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from deskhand.desktop.action_context import READ_BACK_SECONDS, ActionContext
from deskhand.desktop.edit_session import EditCache, TextFilter
from deskhand.desktop.element import Element
from deskhand.desktop.fields.focus import has_focus
from deskhand.desktop.fields.values import is_unclear_amount, no_number, parse_number, same_value
from deskhand.desktop.protocols import Action, ActionOutcome, FieldEdit
from deskhand.desktop.quirks import quirks_of
from deskhand.desktop.wait import until
from deskhand.errors import DeskhandError

_LONGEST_TYPED = 200  # characters
_REJECTION_SECONDS = 0.3  # a key that has changed nothing within this time was rejected
_EXTRA = "!"  # every Latin keyboard has it, and few validators take it
# A validator of numbers keeps only its decimal mark and the zero, since no number starts with a group mark.
_PROBE = f"{_EXTRA}.,aA0"
_NO_PLAIN_BUTTON = frozenset({"checkable", "checked", "expanded", "collapsed", "disabled"})
_DECIMAL_MARKS = {TextFilter.POINT: ".", TextFilter.COMMA: ","}


def is_needed(context: ActionContext, box: Element) -> bool:
    """Tell whether this box notices an edit only from keys, and can be seen to take those that are sent."""
    is_readable_line = box.role == "textbox" and not box.states & {"multiline", "password"}
    if not (is_readable_line and quirks_of(box.window).tree_text_is_no_edit):
        return False
    editing = context.desktop.editing
    if editing.learned.filters.get(editing.learned.key(box)) is TextFilter.NO_EFFECT:
        return False
    return bool(editing.guard(box.window))


def has_taken_keys(context: ActionContext, box: Element) -> bool:
    """Tell whether sent keys have reached the box, so that real ones would do no better."""
    learned = context.desktop.editing.learned
    return learned.filters.get(learned.key(box), TextFilter.NO_EFFECT) is not TextFilter.NO_EFFECT


def set_text(context: ActionContext, box: Element, text: str, *, leave: bool) -> ActionOutcome:
    """Replace the text of a box that has the focus. What its validator rejects stays out."""
    editing = context.desktop.editing
    if not (editing.hold(box.window) and context.wait_for(box, partial(has_focus, box), _REJECTION_SECONDS)):
        return context.send(box, Action.SET_TEXT, text)  # keys would reach another field
    known = editing.learned.filters
    key = editing.learned.key(box)
    earlier = box.value or ""
    if key not in known:
        if (outcome := context.send(box, Action.SET_TEXT, "")) is not ActionOutcome.DONE:
            return outcome
        known[key] = _find_filter(context, box)
    if known[key] is TextFilter.NO_EFFECT:
        return context.send(box, Action.SET_TEXT, text)
    if mark := _DECIMAL_MARKS.get(known[key]):
        if is_unclear_amount(text, mark):
            _set_and_edit(context, box, earlier, [])
            raise no_number(str(box), text)
        text = _with_mark(text, mark)
    if known[key] is TextFilter.NONE or not text:
        _set_and_edit(context, box, text, [])
    elif not (len(text) <= _LONGEST_TYPED and editing.has_keys(text) and _type(context, box, text)):
        _set_and_validate(context, box, text, earlier)
    _close_suggestions(context, box, leave=leave)
    return ActionOutcome.DONE


def put(context: ActionContext, steps: list[FieldEdit]) -> None:
    """Carry out a batch as the backend's `put` does, with a key for each box that needs one."""
    filters = context.desktop.editing.learned.filters
    waiting: list[FieldEdit] = []
    for step in steps:
        box, text = step.element, str(step.value)
        if step.action is not Action.SET_TEXT or not is_needed(context, box):
            waiting.append(step)
            continue
        if filters.get(EditCache.key(box)) is TextFilter.NONE:
            _set_and_edit(context, box, text, waiting)
            _close_suggestions(context, box, leave=True)
        else:
            if waiting:
                context.desktop.backend.put(waiting)
            set_text(context, box, text, leave=True)
        waiting = []
    if waiting:
        context.desktop.backend.put(waiting)


def announce_edit(context: ActionContext, box: Element) -> None:
    """Send a key that changes no text, for a program that looks at its field only when a key comes."""
    editing = context.desktop.editing
    is_line = box.role == "textbox" and "multiline" not in box.states
    if is_line and quirks_of(box.window).may_wait_for_keys and has_focus(box) and editing.is_held(box.window):
        editing.send_keys(box.window, ["end"])


def press_button(context: ActionContext, button: Element) -> ActionOutcome:
    """Press a push button with the space bar, in a window that is being edited, where that is quicker."""
    editing, window = context.desktop.editing, button.window
    is_plain = button.role == "button" and button.showing and not button.states & _NO_PLAIN_BUTTON
    if not (is_plain and quirks_of(window).clicks_slowly and editing.is_held(window)):
        return ActionOutcome.UNAVAILABLE
    if button.inside("toolbar") or editing.was_disturbed(window):
        return ActionOutcome.UNAVAILABLE
    focused = context.send(button, Action.FOCUS) is ActionOutcome.DONE and context.wait_for(
        button, partial(has_focus, button), 0
    )
    if not focused:
        return ActionOutcome.UNAVAILABLE
    editing.move_key(window, " ", down=True)
    try:
        is_down = _await_state(context, button, pressed=True)
    finally:
        editing.move_key(window, " ", down=False)
    with suppress(DeskhandError):
        # It says that it is up only once its handler has run, or has opened a dialog.
        if is_down and _await_state(context, button, pressed=False):
            return ActionOutcome.DONE
    return ActionOutcome.SILENT


def _await_state(context: ActionContext, button: Element, *, pressed: bool) -> bool:
    """Wait for a button to go down or come up. A click that has begun is not interrupted."""

    def has_moved() -> bool:
        context.desktop.refresh([button])
        return "gone" in button.states or ("pressed" in button.states) == pressed

    return bool(until(has_moved, READ_BACK_SECONDS))


def _find_filter(context: ActionContext, box: Element) -> TextFilter:
    """Type characters of several kinds into the emptied box, and see which it keeps."""
    context.desktop.refresh_values([box])
    if box.value:
        return TextFilter.OTHER  # it shows a mask
    probe = "".join(filter(context.desktop.editing.has_keys, _PROBE))
    context.desktop.editing.send_keys(box.window, list(probe))
    _await_keys(context, box, lambda shown: shown.endswith(probe[-1]))
    if not box.value:
        return TextFilter.NO_EFFECT
    if box.value == probe:
        return TextFilter.NONE
    return next((each for each, mark in _DECIMAL_MARKS.items() if box.value == f"{mark}0"), TextFilter.OTHER)


def _with_mark(text: str, mark: str) -> str:
    """Write an amount with the decimal mark of its validator, which may take the other for a group mark."""
    number = None if text.strip().isdecimal() else parse_number(text)
    return text if number is None else f"{number:f}".replace(".", mark)


def _set_and_edit(context: ActionContext, box: Element, text: str, steps_before: list[FieldEdit]) -> None:
    """Set the text with one character too many, and delete that with a key. This suits any script."""
    desktop = context.desktop
    desktop.backend.put([*steps_before, FieldEdit(box, Action.SET_TEXT, text + _EXTRA)])
    desktop.refresh([box])
    if not has_focus(box):  # the key would reach another field
        desktop.backend.put([FieldEdit(box, Action.SET_TEXT, text)])
    elif (shown := box.value or "").endswith(_EXTRA) and shown != text:
        desktop.editing.send_keys(box.window, ["backspace"])
        _await_text(context, box, lambda now: now != shown, READ_BACK_SECONDS)
    elif text and desktop.editing.has_keys(text[-1]) and shown == text:  # it has no room for more
        desktop.editing.send_keys(box.window, ["backspace"])
        _await_text(context, box, lambda now: now != text, READ_BACK_SECONDS)
        desktop.editing.send_keys(box.window, [text[-1]])
        _await_text(context, box, lambda now: now == text, READ_BACK_SECONDS)
    else:
        desktop.backend.put([FieldEdit(box, Action.SET_TEXT, text)])


def _type(context: ActionContext, box: Element, text: str) -> bool:
    """Type the whole text. Returns False at a completer, whose text would hide which keys have arrived."""
    editing = context.desktop.editing
    context.send(box, Action.SET_TEXT, "")
    context.desktop.refresh_values([box])
    if box.value:  # a mask, whose caret is now at its end
        editing.send_keys(box.window, ["home", *text])
    else:
        editing.send_keys(box.window, [text[0]])
        if _await_text(context, box, bool, _REJECTION_SECONDS) and len(box.value or "") > 1:
            return False
        editing.send_keys(box.window, list(text[1:]))
    bare = re.sub(r"\W", "", text)
    _await_keys(
        context, box, lambda shown: same_value(text, shown) and re.sub(r"\W", "", shown).endswith(bare)
    )
    return True


def _set_and_validate(context: ActionContext, box: Element, text: str, earlier: str) -> None:
    """Enter text that cannot be typed. Qt lets any key through while its text is invalid."""
    _set_and_edit(context, box, text, [])
    context.desktop.editing.send_keys(box.window, [_EXTRA])
    if _await_text(context, box, lambda shown: shown == text + _EXTRA, _REJECTION_SECONDS):
        # Either the text is invalid, or the validator takes that character anywhere.
        context.send(box, Action.SET_TEXT, "")
        context.desktop.editing.send_keys(box.window, [_EXTRA])
        takes_extra = _await_text(context, box, lambda shown: _EXTRA in shown, _REJECTION_SECONDS)
        _set_and_edit(context, box, text if takes_extra else earlier, [])
    elif box.value != text:  # even a rejected key sets a completer off
        _set_and_edit(context, box, text, [])


def _await_keys(context: ActionContext, box: Element, is_done: Callable[[str], bool]) -> None:
    """Wait until the text is as expected, or has stopped changing."""
    while True:
        shown = box.value
        if _await_text(context, box, is_done, _REJECTION_SECONDS) or box.value == shown:
            return


def _await_text(context: ActionContext, box: Element, test: Callable[[str], bool], seconds: float) -> bool:
    def passes() -> bool:
        context.desktop.editing.check()
        context.desktop.refresh_values([box])
        return test(box.value or "")

    return bool(until(passes, seconds, context.checkpoint))


def _close_suggestions(context: ActionContext, box: Element, *, leave: bool) -> None:
    """Close a completer's list, which holds the keyboard and keeps its box from noticing that it is left."""
    editing = context.desktop.editing
    if editing.has_popup():
        editing.send_keys(box.window, ["tab" if leave else "escape"])
        until(lambda: not editing.has_popup(), READ_BACK_SECONDS, context.checkpoint)
