"""The actions on fields: focusing them, entering values and choosing options."""

from deskhand.desktop import choices, text_entry
from deskhand.desktop.acting import Acting, unfit
from deskhand.desktop.backend import Action, Outcome
from deskhand.desktop.element import Delivery, Element
from deskhand.desktop.sight import working


class FieldActions(Acting):
    def set_value(self, element: Element, text: str) -> Delivery:
        if element.role == "combobox" and not element.entry and "editable" not in element.states:
            return self.choose(element, text)
        self.ready(element)
        if element.is_seen:
            return working.set_text(self, element, text)
        field = element.entry if element.role == "combobox" and element.entry else element
        delivery = text_entry.set_text(self, field, text)
        element.value = field.value
        return delivery

    def type(self, element: Element, text: str) -> Delivery:
        self.ready(element)
        if element.is_seen:
            return working.add_text(self, element, text)
        field = element.entry if element.role == "combobox" and element.entry else element
        return text_entry.insert_text(self, field, text)

    def focus(self, element: Element) -> Delivery:
        self.ready(element)
        if element.is_seen:
            return working.focus(self, element)
        element = (element.role == "combobox" and element.entry) or element
        if self.desktop.is_active(element.window):
            outcome = Outcome.DONE if "focused" in element.states else self.send(element, Action.FOCUS)
            if outcome is not Outcome.UNAVAILABLE:
                return self.verify(element, outcome, lambda: _has_focus(element), "focused")
        why = f"{element} can get the focus only by taking it from where it is, or by a real click"
        with self.hands(element.window, why) as hands:
            if element.window.toolkit == "gtk4" and element.role not in ("textbox", "spinbutton"):
                raise unfit(element, "can get the focus only by being clicked", "use ui_click, or press Tab")
            text_entry.take_focus(self, hands, element)
        return "verified" if self.holds(element, lambda: _has_focus(element), 0.2) else "unverified"

    def choose(self, combo: Element, value: str) -> Delivery:
        self.ready(combo)
        return (working.choose if combo.is_seen else choices.choose)(self, combo, value)

    def options(self, element: Element) -> list[str]:
        return [option.name for option in choices.options(self, element)]


def _has_focus(element: Element) -> bool:
    return any("focused" in part.states for part in element.walk())
