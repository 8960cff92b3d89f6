"""The actions on fields: focusing them, entering values and choosing options."""

from collections.abc import Sequence

from deskhand.desktop.action_context import ActionContext, unsupported
from deskhand.desktop.edit_session import stays_open
from deskhand.desktop.element import Delivery, Element
from deskhand.desktop.fields import choices, formats, text_entry
from deskhand.desktop.fields.focus import has_focus, take_focus
from deskhand.desktop.protocols import Action, ActionOutcome
from deskhand.desktop.quirks import Focusing, quirks_of
from deskhand.desktop.vision import actions


class FieldActions(ActionContext):
    def set_value(self, element: Element, text: str, *, leave: bool | None = None) -> Delivery:
        """Focus the field, set it, leave it and read it back. `element.value` is then what it shows.

        By default it is left unless that would end an edit that is still wanted, as in a search box.
        """
        if element.role == "combobox" and not element.entry and "editable" not in element.states:
            return self.choose(element, text)
        field = element.entry if element.role == "combobox" and element.entry else element
        self.ready(field)
        if element.is_seen:
            return actions.set_text(self, element, text)
        leave = not stays_open(element) if leave is None else leave
        combo = field.inside("combobox")
        with self.editing():
            chosen = combo and combo.entry is field and choices.choose_by_text(self, combo, text, leave=leave)
            delivery = chosen or formats.set_value(self, field, text, leave=leave)
        element.value = field.value
        return text_entry.check_password(self, field, text, delivery)

    def set_values(self, changes: Sequence[tuple[Element, str | float]]) -> None:
        """Enter plain text boxes and spin buttons of one window quickly, in order and unchecked.

        Each must be one that `text_entry.suits_a_batch`. Read them all back afterwards.
        """
        with self.editing():
            text_entry.set_many(self, changes)

    def type(self, element: Element, text: str) -> Delivery:
        self.ready(element)
        if element.is_seen:
            return actions.add_text(self, element, text)
        field = element.entry if element.role == "combobox" and element.entry else element
        delivery = text_entry.insert_text(self, field, text)
        if "\t" in text or "\n" in text:  # these may have left the field, or submitted and cleared it
            return delivery
        return text_entry.check_password(self, field, text, delivery)

    def focus(self, element: Element) -> Delivery:
        self.ready(element)
        if element.is_seen:
            return actions.focus(self, element)
        element = (element.role == "combobox" and element.entry) or element
        if self.desktop.is_active(element.window):
            outcome = ActionOutcome.DONE if "focused" in element.states else self.send(element, Action.FOCUS)
            if outcome is not ActionOutcome.UNAVAILABLE:
                return self.verify(element, outcome, lambda: has_focus(element), "focused")
        why = f"{element} can get the focus only by taking it from where it is, or by a real click"
        with self.real_input(element.window, why) as session:
            needs_a_click = quirks_of(element.window).focusing is Focusing.REAL_INPUT
            if needs_a_click and element.role not in ("textbox", "spinbutton"):
                raise unsupported(
                    element, "can get the focus only by being clicked", "use ui_click, or press Tab"
                )
            take_focus(self, session, element)
        return "verified" if self.wait_for(element, lambda: has_focus(element), 0.2) else "unverified"

    def choose(self, combo: Element, value: str) -> Delivery:
        self.ready(combo)
        if combo.is_seen:
            return actions.choose(self, combo, value)
        with self.editing():
            return choices.choose(self, combo, value)

    def options(self, element: Element) -> list[str]:
        return [option.name for option in choices.options(self, element)]
