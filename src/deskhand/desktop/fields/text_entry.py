"""Puts text and numbers into fields."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from deskhand.desktop import shortcuts, snapshot
from deskhand.desktop.action_context import FOREGROUND, ActionContext, unchecked_delivery, unsupported
from deskhand.desktop.element import CHECKABLE, NOT_TEXT, Delivery, Element
from deskhand.desktop.fields import lookups, sent_keys
from deskhand.desktop.fields.focus import (
    focus_if_free,
    tab_out,
    take_focus,
    visit,
    visit_at_once,
)
from deskhand.desktop.fields.values import (
    LONGEST_FORMATTED,
    is_blank,
    mask_marks,
    no_number,
    parse_number,
    same_number,
    same_value,
    split_amount,
)
from deskhand.desktop.input import InputSession
from deskhand.desktop.protocols import Action, ActionOutcome, FieldEdit
from deskhand.desktop.quirks import quirks_of
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

LONGEST_TEXT = 10_000_000
OUTSIDE_THE_TREE = msg(
    "a field that its program leaves out of the tree cannot be read back, "
    "but takes ui_mouse_click and ui_type with {foreground}",
    foreground=FOREGROUND,
)

_TAKE_TEXT = ("textbox", "spinbutton", "slider", "cell", "terminal")
_REACTION_SECONDS = 0.3  # for a field to show that it has received a text

_DIGITS_OF_A_CODE = re.compile(r"[0+]\d+|\d{16,}")  # as a number, it would lose its start or its end

LATE_ANSWER_SECONDS = 0.3  # for a program that rewrites a field, or complains, a moment after it is left


class PlannedEdit(NamedTuple):
    """Holds how a value goes into a field, and how the field is known to hold it."""

    step: FieldEdit
    holds: Callable[[], bool]
    meant: str
    is_trial: bool = False  # it is not read back, and other spellings of the value may follow


def set_text(context: ActionContext, field: Element, text: str, *, leave: bool) -> Delivery:
    """Focus the field, set it, leave it if that is asked for, and read it back."""
    check_fit(field, text)
    if field.role == "cell":
        return _set_cell(context, field, text)
    edit = _plan_edit(context, field, text)
    return apply_edit(context, field, text, edit, leave=leave and field.role != "slider")


def try_text(context: ActionContext, field: Element, text: str) -> Delivery:
    """Set the field and leave it, unchecked. If it does not change, it is taken to have refused the text."""
    check_fit(field, text)
    edit = _plan_edit(context, field, text)._replace(is_trial=True)
    return apply_edit(context, field, text, edit, leave=True)


def apply_edit(
    context: ActionContext, field: Element, text: str, edit: PlannedEdit, *, leave: bool
) -> Delivery:
    """Make the edit through the tree, and read it back. A field that ignores it gets `text` as real keys."""
    attempt = _EditAttempt(context, field, text, edit, leave=leave)
    if attempt.needs_keys:
        context.require_foreground(attempt.why_keys)
    put = context.desktop.backend.put
    is_routine = leave and attempt.is_routine and visit_at_once(context, [edit.step], put, [field])
    if is_routine and not edit.is_trial and edit.holds() and not field.states & {"password", "gone"}:
        return "verified"
    outcome = ActionOutcome.DONE if is_routine and edit.is_trial else attempt.make()
    if edit.is_trial or "password" in field.states or field.role == "terminal":
        return unchecked_delivery(outcome)
    try:
        delivery = context.verify(field, outcome, edit.holds, edit.meant)
    except DeskhandError as error:
        lacks_its_start = error.code == Code.NOT_VERIFIED and text.endswith(field.value or "")
        if not (lacks_its_start and quirks_of(field.window).drops_first_keys):
            raise
        delivery = context.verify(field, attempt.make(), edit.holds, edit.meant)
    if delivery == "verified":
        attempt.remember()
    return "unverified" if "password" in field.states else delivery


class _EditAttempt:
    """Puts one value into one field: through the tree, with sent keys, or with real keys."""

    def __init__(
        self, context: ActionContext, field: Element, text: str, edit: PlannedEdit, *, leave: bool
    ) -> None:
        self._context, self._field = context, field
        self._text, self._edit, self._leave = text, edit, leave
        self._before = field.value
        self._is_text = edit.step.action is Action.SET_TEXT
        # A combo box is told its choice itself, but it is the text box inside that gets the focus.
        self._box = edit.step.element if self._is_text else field
        self._learned = context.desktop.editing.learned
        self._key = self._learned.key(field)
        has_ignored_the_tree = self._key in self._learned.takes_only_keys
        self.needs_keys = self._is_text and (quirks_of(field.window).takes_only_keys or has_ignored_the_tree)
        self.why_keys = msg("{field} does not take text through its program's tree", field=field)
        self._takes_sent_keys = self._is_text and sent_keys.is_needed(context, self._box)
        is_for_the_tree = self._is_text and not (self.needs_keys or self._takes_sent_keys)
        wants_a_key = quirks_of(field.window).may_wait_for_keys  # which a batch does not send
        self._is_lookup = self._key in self._learned.lookups
        self._may_look_up = is_for_the_tree and wants_a_key and bool(text) and "multiline" not in field.states
        self.is_routine = is_for_the_tree and not wants_a_key and self._key in self._learned.takes_tree

    def make(self) -> ActionOutcome:
        """Enter the value, and enter it again with real keys if the field puts its old text back."""
        if not self._leave:
            focus_if_free(self._context, self._box)
            return self._change()
        outcome = visit(self._context, self._box, self._box, self._change)
        could_use_keys = self._is_text and self._context.foreground and not self.needs_keys
        is_to_be_checked = outcome is ActionOutcome.DONE and not self._edit.is_trial
        if is_to_be_checked and self._may_look_up and not self._is_lookup and self._was_emptied():
            self._is_lookup = True
            outcome = visit(self._context, self._box, self._box, self._change)
        if is_to_be_checked and could_use_keys and not self._is_lookup and self._was_put_back():
            self.needs_keys = True
            return visit(self._context, self._box, self._box, self._change)
        return outcome

    def remember(self) -> None:
        """Note the way that worked, for the rows that follow."""
        if self._is_lookup:
            self._learned.lookups.add(self._key)
        if self._is_text:
            (self._learned.takes_only_keys if self.needs_keys else self._learned.takes_tree).add(self._key)

    def _change(self) -> ActionOutcome:
        if not self.needs_keys:
            if self._takes_sent_keys:
                text = str(self._edit.step.value)
                outcome = sent_keys.set_text(self._context, self._box, text, leave=self._leave)
            else:
                outcome = self._context.send(*self._edit.step)
                if self._is_text and outcome is ActionOutcome.DONE:
                    sent_keys.announce_edit(self._context, self._box)
            is_answered = self._takes_sent_keys and sent_keys.has_taken_keys(self._context, self._box)
            was_ignored = outcome is ActionOutcome.DONE and not is_answered and self._was_ignored()
            self.needs_keys = was_ignored or outcome is ActionOutcome.UNAVAILABLE
            if not self.needs_keys:
                if self._is_lookup and self._leave and self._may_look_up:
                    lookups.look_up(self._context, self._box, self._text, self._before or "")
                return outcome
        self._context.require_foreground(self.why_keys)
        keys = typable(self._field, self._text)
        with self._context.real_input(self._field.window, self.why_keys) as session:
            take_focus(self._context, session, self._box)
            _retype(self._context, session, self._field, keys)
            if self._leave and "multiline" not in self._field.states:
                tab_out(self._context, session, self._box)
        return ActionOutcome.DONE

    def _was_emptied(self) -> bool:
        """Return whether leaving the field has emptied it, as it does a lookup field that got no Tab."""
        context, field = self._context, self._field
        is_empty = context.wait_for(field, lambda: not field.value, 0) and "password" not in field.states
        return is_empty and not context.desktop.blocker(field.window)

    def _was_put_back(self) -> bool:
        """Return whether the old text is back, as in fields that show any text but keep only typed keys."""
        context, field = self._context, self._field
        if context.wait_for(field, self._edit.holds, _REACTION_SECONDS) or "gone" in field.states:
            return False
        return field.value == self._before and not context.desktop.blocker(field.window)

    def _was_ignored(self) -> bool:
        """Return whether the field needs keys, rather than having taken or refused this one text."""
        context, field, before = self._context, self._field, self._before
        is_readable = "password" not in field.states and field.role != "terminal"
        may_be_password = quirks_of(field.window).hides_passwords and not field.value
        if not (self._is_text and is_readable) or may_be_password or self._edit.is_trial:
            return False

        def has_reacted() -> bool:
            # A field that blocks new text may still let the old text be deleted.
            return self._edit.holds() or field.value not in (before, "")

        if context.wait_for(field, has_reacted, _REACTION_SECONDS):
            if mask_marks(before) <= set(field.value or "") or not self._text:
                return False
            # The tree wrote over a mask that only keys obey.
            context.send(self._box, Action.SET_TEXT, before or "")
            return True
        return "gone" not in field.states and (context.foreground or not self._takes_other_text())

    def _takes_other_text(self) -> bool:
        """Try a digit and a letter. If one of them goes in, put back what was there before."""
        context, field, shown = self._context, self._field, self._field.value
        for sample in ("2" if shown == "1" else "1", "a"):
            context.send(self._box, Action.SET_TEXT, sample)
            if context.wait_for(field, lambda: field.value not in (shown, ""), _REACTION_SECONDS):
                context.send(self._box, Action.SET_TEXT, self._before or "")
                return True
        return False


def _retype(context: ActionContext, session: InputSession, field: Element, text: str) -> None:
    """Replace the text with real keys, and wait for a field that cannot be left with a Tab to take them."""
    session.press(f"{shortcuts.current().select_all} BackSpace")
    if "multiline" in field.states:
        context.wait_for(field, lambda: is_blank(field.value or ""))
        session.type(text)
        _await_text(context, field, text)
    elif quirks_of(field.window).web_fields or len(text) > LONGEST_FORMATTED or "password" in field.states:
        session.type(text)
    else:
        for character in text:  # a mask may place its caret only once it is idle, and lose faster keys
            session.type(character)
            context.desktop.refresh_values([field])


def _await_text(context: ActionContext, field: Element, text: str) -> None:
    """Wait until the field holds exactly this text, or has stopped changing."""
    while _lines(shown := field.value) != text and context.wait_for(field, partial(_differs, field, shown)):
        pass


def _differs(field: Element, shown: str | None) -> bool:
    return field.value != shown


def _plan_edit(context: ActionContext, field: Element, text: str) -> PlannedEdit:
    # A web page's number field is text, which can be empty; a toolkit's always holds a number.
    spins = field.role == "spinbutton" and field.number is not None and not quirks_of(field.window).web_fields
    number = parse_number(text.strip() or "0", field.value or "")
    if (spins or field.role == "slider") and number is not None:
        # A spin button's text would show at once, but reach the program only when it loses the focus.
        limits = None if text else context.desktop.backend.range(field)
        meant = min(max(float(number), limits.least), limits.most) if limits else float(number)
        return PlannedEdit(_number_step(field, meant), lambda: holds_number(field, meant), f"{meant:.10g}")
    if field.role == "slider" or (spins and parse_number(field.value or "") is not None):
        raise no_number(str(field), text)

    def holds_text() -> bool:
        # GTK 4 shows that a field is a password's only once there is text in it.
        return "password" in field.states or same_value(text, field.value or "")

    return PlannedEdit(
        FieldEdit(field.text_box("spinbutton"), Action.SET_TEXT, text), holds_text, snapshot.quoted(text)
    )


def _number_step(field: Element, number: float) -> FieldEdit:
    if (box := field.text_box("spinbutton")) is field:
        return FieldEdit(field, Action.SET_NUMBER, number)
    written = f"{number:.10f}".rstrip("0").rstrip(".")
    uses_comma = re.search(r",\d{1,2}$", field.value or "")
    return FieldEdit(box, Action.SET_TEXT, written.replace(".", ",") if uses_comma else written)


def insert_text(context: ActionContext, field: Element, text: str) -> Delivery:
    """Insert text at the caret, in place of the selection, and read it back."""
    check_fit(field, text)
    if field.role == "cell":
        return _set_cell(context, field, text)

    def type_in(session: InputSession) -> None:
        take_focus(context, session, field)
        session.type(text)

    before = field.value
    if field.role == "spinbutton":  # its program notices only keys
        why = msg("{field} takes typed keys only; ui_set_value needs none", field=field)
        with context.real_input(field.window, why) as session:
            type_in(session)
        return "unverified"
    outcome = context.send(field, Action.INSERT_TEXT, text, type_in)
    if outcome is ActionOutcome.SILENT or field.role != "textbox" or "password" in field.states:
        return unchecked_delivery(outcome)
    shown = _lines(text) if "multiline" in field.states else text.rstrip("\n\t")

    def holds_it() -> bool:
        return "password" in field.states or (shown in _lines(field.value) and field.value != before)

    if shown and shown in _lines(before) and not context.wait_for(field, holds_it, 0.3):
        return "unverified"  # it may have replaced a selection of the same text
    delivery = context.verify(
        field, outcome, lambda: not shown or holds_it(), msg("holding {text}", text=snapshot.quoted(shown))
    )
    return "unverified" if "password" in field.states else delivery


def check_password(context: ActionContext, field: Element, text: str, delivery: Delivery) -> Delivery:
    """Fail if a password field has cut the text. Its length can be read, though its text cannot."""
    if delivery != "unverified" or "password" not in field.states:
        return delivery
    is_whole = context.read_back(field, lambda: not context.desktop.backend.holds_less(field, text))
    if is_whole is None:
        return "uncertain"
    if is_whole or "gone" in field.states:
        return delivery
    message = msg("{field} holds fewer characters than the password has", field=field)
    hint = msg("the field has a maximum length or refuses some characters; use a password that fits")
    raise DeskhandError(Code.NOT_VERIFIED, message, hint, {"value": None})


def holds_number(field: Element, number: float) -> bool:
    """Return whether a field both holds and shows a number. GTK may keep 1.5, but show and hand out 2."""
    shown = split_amount(field.value or "") if field.role == "spinbutton" else None
    shows_it = not shown or bool(shown.unit) or any(same_number(one, number) for one in shown.readings)
    return same_number(field.number, number) and shows_it


def check_fit(field: Element, text: str) -> None:
    """Raise an error if the field takes no text, or if no field could take this text."""
    if len(text) > LONGEST_TEXT:
        raise DeskhandError(
            Code.LIMIT,
            msg("the text is over {limit:,} characters", limit=LONGEST_TEXT),
            msg("open it as a file"),
        )
    if NOT_TEXT.search(text):
        raise DeskhandError(
            Code.INVALID_ARGS, msg("the text holds a NUL or half a character"), msg("take that out")
        )
    if "readonly" in field.states:
        raise unsupported(field, msg("is read-only"), msg("choose a field that can be edited"))
    if field.role not in _TAKE_TEXT and "editable" not in field.states:
        hints = {
            "label": msg("choose a textbox; {advice}", advice=OUTSIDE_THE_TREE),
            **dict.fromkeys(CHECKABLE, msg("use ui_check")),
        }
        error = unsupported(
            field,
            msg("takes no text"),
            hints.get(field.role, msg("choose a textbox, or use ui_select or ui_click")),
        )
        error.arguments = (FOREGROUND,) if field.role == "label" else ()
        raise error


def _set_cell(context: ActionContext, cell: Element, text: str) -> Delivery:
    if cell.value is None:
        raise unsupported(
            cell, msg("is not a spreadsheet's"), msg("double-click it, then set the field that opens")
        )
    before = cell.value
    _type_into_cell(context, cell, text)
    if text.startswith("="):  # the cell shows a result, which cannot be compared
        context.wait_for(cell, lambda: cell.value)
        return "unverified"

    def holds_it() -> bool:
        return same_value(text, cell.value or "")

    if _DIGITS_OF_A_CODE.fullmatch(text):
        context.wait_for(cell, lambda: holds_it() or cell.value != before)
        if not holds_it():  # the sheet made a number of it, which an apostrophe prevents
            _type_into_cell(context, cell, f"'{text}")
    return context.verify(cell, ActionOutcome.DONE, holds_it, snapshot.quoted(text))


def _type_into_cell(context: ActionContext, cell: Element, text: str) -> None:
    keys = typable(cell, text)
    with context.real_input(cell.window, msg("a spreadsheet takes its values as typed keys")) as session:
        take_focus(context, session, cell)
        session.type(keys)
        # Delete drops what the sheet offers as a completion, or else empties the cell.
        session.press("Delete Return" if text else "Delete")


def typable(field: Element, text: str) -> str:
    """Return the text to type into a field. Refuses a tab or a line break, which would leave the field."""
    if "\t" in text or ("multiline" not in field.states and _lines(text).count("\n")):
        message = msg(
            "{field} can be set only by typing, and a tab or a line break would leave it", field=field
        )
        raise DeskhandError(Code.INVALID_ARGS, message, msg("take those out of the value"))
    return _lines(text)


def _lines(text: str | None) -> str:
    return (text or "").replace("\r\n", "\n")


def answer_seconds(field: Element) -> float:
    """Return how long to wait for a field to be rewritten. Only a web page's tree lags behind."""
    return LATE_ANSWER_SECONDS if quirks_of(field.window).web_fields else 0.0


def try_spelling(
    context: ActionContext, field: Element, text: str, holds: Callable[[], object]
) -> Delivery | None:
    """Set the field and leave it. Returns None, without a long wait, if it does not hold the value then."""
    try:
        if try_text(context, field, text) == "uncertain":
            return "uncertain"
    except DeskhandError as error:
        if error.code != Code.NOT_VERIFIED:
            raise
        return None  # the field would not be left with this text
    holds_it = context.read_back(field, holds, answer_seconds(field))
    if holds_it is None:
        return "uncertain"
    # GTK 4 shows that a field is a password's only once there is text in it.
    if field.states & {"gone", "password"}:
        return "unverified"
    return "verified" if holds_it else None


def try_spellings(
    context: ActionContext, field: Element, spellings: Iterable[str], holds: Callable[[], object]
) -> Delivery | None:
    """Try spellings in turn until the field holds the value. Returns None if it takes none of them."""
    deliveries = (try_spelling(context, field, text, holds) for text in spellings)
    return next(filter(None, deliveries), None)
