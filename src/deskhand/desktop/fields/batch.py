"""Enters several plain fields in one batch, and tells which fields and values suit that."""

import re
from collections.abc import Sequence
from functools import partial

from deskhand.desktop.action_context import ActionContext
from deskhand.desktop.edit_session import stays_open
from deskhand.desktop.element import NOT_TEXT, Element
from deskhand.desktop.fields import focus, sent_keys
from deskhand.desktop.fields.dates import day_and_time
from deskhand.desktop.fields.text_entry import LONGEST_TEXT
from deskhand.desktop.fields.values import is_filled_mask, is_unclear_amount, mask_marks
from deskhand.desktop.protocols import Action, FieldEdit
from deskhand.desktop.quirks import Focusing, element_quirks, quirks_of


def set_values(context: ActionContext, changes: Sequence[tuple[Element, str | float]]) -> None:
    """Enter text boxes and spin buttons of one window in order, and leave the last.

    Each must be one that `suits_a_batch`. Nothing is checked, so read them all back afterwards.
    """
    edits = [
        FieldEdit(field, Action.SET_TEXT if isinstance(value, str) else Action.SET_NUMBER, value)
        for field, value in changes
    ]
    with context.editing() as editing:
        in_combos = (str(value) for field, value in changes if field.inside("combobox"))
        editing.learned.free_texts.update(in_combos)
        if edits:
            focus.visit_all(context, edits, partial(sent_keys.put, context))


def suits_a_batch(context: ActionContext, field: Element, value: str | float) -> bool:
    """Tell whether `set_values` would set this field, rather than leave it out."""
    quirks = quirks_of(field.window)
    prefers_real_input = quirks.focusing is Focusing.REAL_INPUT or quirks.may_wait_for_keys
    # A focus message waits for its answer, so a batch of them would gain nothing.
    if quirks.acts_later or quirks.takes_focus_messages or (context.foreground and prefers_real_input):
        return False
    if element_quirks(field).takes_only_real_input or stays_open(field) or mask_marks(field.value):
        return False
    if isinstance(value, str) and _may_need_respelling(value, field.value or ""):
        return False
    learned = context.desktop.editing.learned
    if learned.key(field) in learned.takes_only_keys:
        return False
    combo = field.inside("combobox")
    if combo and quirks.combo_text_is_no_choice and not _is_no_option(context, combo, str(value)):
        return False
    return not (isinstance(value, str) and (NOT_TEXT.search(value) or len(value) > LONGEST_TEXT))


def _may_need_respelling(text: str, shown: str) -> bool:
    """Return whether a field could show this text as it is, and yet take it for something else."""
    if is_filled_mask(shown) and re.sub(r"\w", "_", shown) != re.sub(r"\w", "_", text):
        return True
    return is_unclear_amount(text, ",") or bool(day_and_time(text)[1] and day_and_time(shown)[1])


def _is_no_option(context: ActionContext, combo: Element, text: str) -> bool:
    """Return whether the text was none of the options when they were last read, and they seem unchanged."""
    learned = context.desktop.editing.learned
    names, first = learned.option_names.get(learned.key(combo)), learned.first_options.get(learned.key(combo))
    if names is None or text in names:
        return False
    return not first or (
        text not in learned.free_texts and context.wait_for(first, lambda: first.name == names[0], 0)
    )
