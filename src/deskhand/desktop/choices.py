"""Chooses an option of a combo box."""

from functools import partial

from deskhand.desktop import outline, selectors, text_entry
from deskhand.desktop.acting import READ_BACK_SECONDS, Acting, unfit
from deskhand.desktop.backend import Action, Outcome
from deskhand.desktop.element import ITEMS, Delivery, Element
from deskhand.desktop.quirks import quirks_of
from deskhand.desktop.screen.hands import Hands
from deskhand.desktop.waiting import until
from deskhand.errors import Code, DeskhandError

_MOST_LISTED = 30


def options(act: Acting, holder: Element) -> list[Element]:
    """GTK 4 lists none while they are closed."""
    return [part for part in act.desktop.read_under(holder, hidden=True).walk() if part.role in ITEMS]


def choose(act: Acting, combo: Element, value: str) -> Delivery:
    if combo.value == value:
        return "verified"
    quirks, listed = quirks_of(combo.window), options(act, combo)
    if combo.entry and not (listed and quirks.editable_combo_chooses):
        text = one_of(listed, value, combo).name if listed else value
        delivery = text_entry.set_text(act, combo.entry, text, leave=True)
        combo.value = combo.entry.value
        return delivery
    if not listed:
        return _choose_while_open(act, combo, value)
    option = _enabled(one_of(listed, value, combo))
    if combo.value == option.name:
        return "verified"

    def with_keys(hands: Hands) -> None:
        act.send(combo, Action.DISCLOSE)
        _step_to(option, listed, hands)

    if quirks.options_select_themselves:
        return _verify(act, combo, act.send(option, Action.SELECT, otherwise=with_keys), option)
    counted = option.parent.children if option.parent and quirks.counts_separators else listed
    return _verify(act, combo, act.send(combo, Action.CHOOSE, counted.index(option), with_keys), option)


def one_of(choices: list[Element], value: str, holder: Element) -> Element:
    found = [choice for choice in choices if choice.name == value] or selectors.called(choices, value)
    if len(found) > 1:
        raise selectors.ambiguous(found, selectors.Selector("choice", value), None)
    if found:
        return found[0]
    names = [choice.name for choice in choices]
    shown = ", ".join(map(outline.quoted, names[:_MOST_LISTED])) + (", …" if names[_MOST_LISTED:] else "")
    message = f"{holder} has no choice {outline.quoted(value)}"
    raise DeskhandError(Code.NOT_FOUND, message, f"it has: {shown or 'none'}", {"options": names[:1000]})


def _choose_while_open(act: Acting, combo: Element, value: str) -> Delivery:
    if combo.value is None:
        hint = "open it with ui_click, look with ui_screenshot, and choose with ui_press"
        raise unfit(combo, "tells neither its options nor its value", hint)
    if combo.value.casefold() == value.casefold():
        return "verified"
    with act.hands(combo.window, f"{combo} takes a choice only from real input") as hands:
        act.point(hands, combo)
        listed = until(partial(options, act, combo), READ_BACK_SECONDS, act.checkpoint) or []
        try:
            option = _enabled(one_of(listed, value, combo))
        except DeskhandError:
            act.point(hands, combo)  # a click outside the list closes it
            raise
        _step_to(option, listed, hands)
    return _verify(act, combo, Outcome.DONE, option)


def _enabled(option: Element) -> Element:
    if "disabled" in option.states:
        raise unfit(option, "is disabled", "choose another")
    return option


def _step_to(option: Element, listed: list[Element], hands: Hands) -> None:
    steps = sum("disabled" not in other.states for other in listed[: listed.index(option)])
    hands.press(" ".join(["Home", *["Down"] * steps, "Return"]))


def _verify(act: Acting, combo: Element, outcome: Outcome, option: Element) -> Delivery:
    return act.verify(
        combo, outcome, lambda: (combo.value or "").strip() == option.name, outline.quoted(option.name)
    )
