"""Works the elements of an accessibility tree, one at a time or as a batch of fields."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from deskhand.desktop import action_context, scroll, snapshot
from deskhand.desktop.action_context import ActionContext, focus_needs_a_click
from deskhand.desktop.edit_session import stays_open
from deskhand.desktop.element import COLLECTIONS, NOT_TEXT, Delivery, Element
from deskhand.desktop.fields import choices, focus, formats, sent_keys, text_entry
from deskhand.desktop.fields.dates import day_and_time
from deskhand.desktop.fields.focus import has_focus, take_focus
from deskhand.desktop.fields.text_entry import LONGEST_TEXT, PlannedEdit
from deskhand.desktop.fields.values import is_filled_mask, is_unclear_amount, mask_marks
from deskhand.desktop.geometry import Point
from deskhand.desktop.locator import stale_ref
from deskhand.desktop.protocols import Action, ActionOutcome, FieldEdit
from deskhand.desktop.quirks import Focusing, quirks_of
from deskhand.errors import Code, DeskhandError


@dataclass
class TreeActions:
    """Implements `ElementActions` for the elements of an accessibility tree."""

    context: ActionContext

    def ready(self, element: Element) -> None:
        """Wait until the element is enabled."""
        seconds = action_context.READY_SECONDS
        if self.context.wait_for(element, lambda: "disabled" not in element.states, seconds):
            return
        if "gone" in element.states:
            raise stale_ref(f"{element} is gone")
        message = f"{element} stayed disabled for {seconds:g} s, so nothing was done"
        raise DeskhandError(Code.TIMEOUT, message, "do first what enables it", {"disabled": True})

    def click_point(self, element: Element) -> Point:
        """Scroll the element into view, and return the middle of the part that shows."""
        desktop = self.context.desktop
        if element.inside("menu", "menubar", "combobox"):
            return desktop.screen_box(element).center
        if quirks_of(element.window).shows_out_of_view or not element.showing:
            scroll.scroll_to(self.context, element)
        box = desktop.screen_box(element)
        if view := element.inside(*COLLECTIONS):
            # The middle of a wide cell may lie beyond the edge of its table, over something else.
            (edges,) = desktop.screen_boxes([view])
            box = box.overlap(edges or box) or box
        return box.center

    def focus(self, element: Element) -> Delivery:
        """Focus the element through the tree if its window is active, and otherwise with real input."""
        context, element = self.context, element.text_box("combobox")
        if context.desktop.is_active(element.window):
            is_focused = "focused" in element.states
            outcome = ActionOutcome.DONE if is_focused else context.send(element, Action.FOCUS)
            if outcome is not ActionOutcome.UNAVAILABLE:
                return context.verify(element, outcome, lambda: has_focus(element), "focused")
        why = f"{element} can get the focus only by taking it from where it is, or by a real click"
        with context.real_input(element.window, why) as session:
            needs_a_click = quirks_of(element.window).focusing is Focusing.REAL_INPUT
            if needs_a_click and element.role not in ("textbox", "spinbutton"):
                raise focus_needs_a_click(element)
            take_focus(context, session, element)
        return "verified" if context.wait_for(element, lambda: has_focus(element), 0.2) else "unverified"

    def set_value(self, field: Element, text: str, *, leave: bool | None) -> Delivery:
        """Choose the option that has this text if there is one, or else enter it as the field spells it."""
        context, box = self.context, field.text_box("combobox")
        leave = not stays_open(field) if leave is None else leave
        combo, delivery = box.inside("combobox"), None
        with context.editing():
            if combo and combo.entry is box:
                delivery = choices.choose_by_text(context, combo, text, leave=leave)
            delivery = delivery or formats.set_value(context, box, text, leave=leave)
        field.value = box.value
        return text_entry.check_password(context, box, text, delivery)

    def set_spelling(self, box: Element, spellings: Sequence[str], holds: Callable[[], bool]) -> Delivery:
        """Try each spelling briefly. If the box takes none, enter the likeliest with the full read-back."""
        likeliest, *others = spellings
        if others and (delivery := text_entry.try_spellings(self.context, box, spellings, holds)):
            return delivery
        text_entry.check_fit(box, likeliest)
        edit = PlannedEdit(FieldEdit(box, Action.SET_TEXT, likeliest), holds, snapshot.quoted(likeliest))
        return text_entry.apply_edit(self.context, box, likeliest, edit, leave=True)

    def type(self, field: Element, text: str) -> Delivery:
        """Insert text at the caret, in place of the selection."""
        box = field.text_box("combobox")
        delivery = text_entry.insert_text(self.context, box, text)
        if "\t" in text or "\n" in text:  # these may have left the field, or submitted and cleared it
            return delivery
        return text_entry.check_password(self.context, box, text, delivery)

    def choose(self, combo: Element, value: str) -> Delivery:
        """Choose an option in the way that the combo box's toolkit takes."""
        with self.context.editing():
            return choices.choose(self.context, combo, value)


def set_many(context: ActionContext, changes: Sequence[tuple[Element, str | float]]) -> None:
    """Focus and set each field in one batch, and leave the last. Each must be one that `suits_a_batch`."""
    edits = [
        FieldEdit(field, Action.SET_TEXT if isinstance(value, str) else Action.SET_NUMBER, value)
        for field, value in changes
    ]
    in_combos = (str(value) for field, value in changes if field.inside("combobox"))
    context.desktop.editing.learned.free_texts.update(in_combos)
    put = partial(sent_keys.put, context)
    if not edits or focus.visit_at_once(context, edits, put):
        return
    first, last = edits[0].element, edits[-1].element

    def change() -> ActionOutcome:
        can_focus = has_focus(first) and context.desktop.editing.is_held(first.window)
        put(focus.with_focus(edits)[1:] if can_focus else edits)
        return ActionOutcome.DONE

    focus.visit(context, first, last, change)


def suits_a_batch(context: ActionContext, field: Element, value: str | float) -> bool:
    """Tell whether `set_many` would set this field, rather than leave it out."""
    quirks = quirks_of(field.window)
    prefers_real_input = quirks.focusing is Focusing.REAL_INPUT or quirks.may_wait_for_keys
    # A focus message waits for its answer, so a batch of them would gain nothing.
    if quirks.acts_later or quirks.takes_focus_messages or (context.foreground and prefers_real_input):
        return False
    if field.is_seen or stays_open(field) or mask_marks(field.value):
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
