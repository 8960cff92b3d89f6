"""Chooses an option of a combo box."""

from functools import partial

from deskhand.desktop import selectors, snapshot
from deskhand.desktop.action_context import READ_BACK_SECONDS, ActionContext, unsupported
from deskhand.desktop.element import ITEMS, Delivery, Element
from deskhand.desktop.fields import focus, text_entry
from deskhand.desktop.fields.values import same_value
from deskhand.desktop.input import InputSession
from deskhand.desktop.protocols import Action, ActionOutcome, FieldEdit
from deskhand.desktop.quirks import Choosing, quirks_of
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError

_MOST_LISTED = 30
_MOST_UNLISTED = 2000  # options that are gone through one by one, where a combo box does not list them all
_FEWEST_OF_A_LONG_LIST = 100


def options(act: ActionContext, holder: Element) -> list[Element]:
    """GTK 4 lists none while they are closed."""
    parts = act.desktop.read_under(holder, hidden=True).walk()
    return [part for part in parts if part.role in ITEMS]


def choose(act: ActionContext, combo: Element, value: str) -> Delivery:
    if entry := combo.entry:
        listed = options(act, combo)
        text = one_of(listed, value, combo).name if listed else value
        delivery = choose_by_text(act, combo, text, leave=True)
        delivery = delivery or text_entry.set_text(act, entry, text, leave=True)
        combo.value = entry.value
        return delivery
    if combo.value == value and "expanded" not in combo.states:
        return "verified"
    act.desktop.editing.guard(combo.window)
    if not (listed := options(act, combo)):
        return _choose_while_open(act, combo, value)
    option = _enabled(one_of(listed, value, combo))
    choosing, editing = quirks_of(combo.window).choosing, act.desktop.editing
    # Qt 5 does not say that it is open, but an option can have the focus only once it has been.
    may_be_open = any("focused" in each.states for each in listed) or "expanded" in combo.states
    if choosing is Choosing.BY_ARROWS and may_be_open and _is_open(act, combo):
        act.send(combo, Action.DISCLOSE)  # its open list has the keyboard, and keeps a choice to itself
    if combo.value == option.name:
        return "verified"

    def with_keys(hands: InputSession) -> None:
        act.send(combo, Action.DISCLOSE)
        _step_to(option, listed, hands)

    if choosing is Choosing.BY_OPTION:
        outcome = act.send(option, Action.SELECT, otherwise=with_keys)
    elif choosing is Choosing.BY_REAL_KEYS:
        act.require_foreground(f"{combo} takes a choice only from real input")
        outcome = focus.visit(act, combo, combo, partial(_open_and_step_to, act, combo, option, listed))
    elif choosing is Choosing.BY_ARROWS and editing.guard(combo.window) and focus.can_focus(act, combo):
        outcome = focus.visit(act, combo, combo, partial(_arrow_to, act, combo, option, listed))
    else:
        outcome = act.send(combo, Action.CHOOSE, _index(option, listed), with_keys)
    return _verify(act, combo, outcome, option)


def choose_by_text(act: ActionContext, combo: Element, text: str, *, leave: bool) -> Delivery | None:
    """Choose the option of an editable combo box that has this text. Returns None if it is to be typed."""
    entry = combo.entry
    if not (entry and text and quirks_of(combo.window).combo_text_is_no_choice):
        return None
    if (index := _index_of_text(act, combo, text)) is None:
        return None
    step = FieldEdit(combo, Action.CHOOSE, index)
    setting = text_entry.PlannedEdit(step, lambda: same_value(text, entry.value or ""), snapshot.quoted(text))
    return text_entry.apply_edit(act, entry, text, setting, leave=leave)


def one_of(choices: list[Element], value: str, holder: Element) -> Element:
    found = [choice for choice in choices if choice.name == value] or selectors.called(choices, value)
    if len(found) > 1:
        raise selectors.ambiguous(found, selectors.Selector("choice", value), None)
    if found:
        return found[0]
    names = [choice.name for choice in choices]
    shown = ", ".join(map(snapshot.quoted, names[:_MOST_LISTED])) + (", …" if names[_MOST_LISTED:] else "")
    message = f"{holder} has no choice {snapshot.quoted(value)}"
    raise DeskhandError(Code.NOT_FOUND, message, f"it has: {shown or 'none'}", {"options": names[:1000]})


def _index(option: Element, listed: list[Element]) -> int:
    counts_separators = quirks_of(option.window).counts_separators
    return (option.parent.children if option.parent and counts_separators else listed).index(option)


def _index_of_text(act: ActionContext, combo: Element, text: str) -> int | None:
    if quirks_of(combo.window).hides_options:
        names = _try_each_option(act, combo)
        return names.index(text) if text in names else None
    learned, listed = act.desktop.editing.learned, options(act, combo)
    if listed:
        learned.option_names[learned.key(combo)] = [option.name for option in listed]
        learned.free_texts.add(text)
        learned.first_options[learned.key(combo)] = listed[0]
    option = next((option for option in listed if option.name == text), None)
    # The index of an option in a submenu would mean another one.
    return _index(option, listed) if option and not option.inside("option") else None


def _try_each_option(act: ActionContext, combo: Element) -> list[str]:
    """Learn the options that a combo box does not list, as a person could with the arrow keys."""
    learned = act.desktop.editing.learned
    known, key = learned.option_names, learned.key(combo)
    if key not in known:
        names: list[str] = []
        while (
            len(names) < _MOST_UNLISTED and act.send(combo, Action.CHOOSE, len(names)) is ActionOutcome.DONE
        ):
            act.desktop.refresh_values([combo])
            if names and names[-1] == combo.value:  # an index past the end changes nothing
                break
            names.append(combo.value or "")
        known[key] = names
    return known[key]


def _is_open(act: ActionContext, combo: Element) -> bool:
    """Not every toolkit says so, but an open list is a window on the screen."""
    popups = (each for each in act.desktop.screen.windows() if each.kind == "popup")
    return "expanded" in combo.states or any(popup.pid == combo.window.pid for popup in popups)


def _open_and_step_to(
    act: ActionContext, combo: Element, option: Element, listed: list[Element]
) -> ActionOutcome:
    with act.hands(combo.window, f"{combo} takes a choice only from real input") as hands:
        focus.take_focus(act, hands, combo)
        if not _is_open(act, combo):
            hands.press("alt+Down")
        # While it is closed, Return would submit the form.
        if not act.holds(combo, lambda: _is_open(act, combo)):
            raise DeskhandError(Code.FAILED, f"{combo} did not open", "look at what is in its way")
        _step_to(option, listed, hands)
        act.holds(combo, lambda: combo.value == option.name and not _is_open(act, combo))
    return ActionOutcome.DONE


def _arrow_to(act: ActionContext, combo: Element, option: Element, listed: list[Element]) -> ActionOutcome:
    """Step through the closed combo box. It skips disabled options and separators, and does not say which."""
    if not focus.has_focus(combo):  # the keys would reach another field
        raise DeskhandError(Code.FAILED, f"{combo} did not take the focus", "look at what is in its way")
    names, wanted = [each.name for each in listed], listed.index(option)

    def place() -> int:
        shown = (combo.value or "").strip()
        return names.index(shown) if shown in names else -1

    def step(key: str) -> bool:
        before = combo.value
        act.desktop.editing.send_keys(combo.window, [key])
        return act.holds(combo, lambda: combo.value != before)

    first, downwards = place(), place() < wanted
    for _ in listed:
        if place() == wanted or (place() < wanted) != downwards or not step("down" if downwards else "up"):
            break
    if place() != wanted:  # it is disabled, so go back
        for _ in listed:
            if place() == first or not step("up" if downwards else "down"):
                break
    return ActionOutcome.DONE


def _choose_while_open(act: ActionContext, combo: Element, value: str) -> Delivery:
    if combo.value is None:
        hint = "open it with ui_click, look with ui_screenshot, and choose with ui_press"
        raise unsupported(combo, "tells neither its options nor its value", hint)
    if combo.value.casefold() == value.casefold():
        return "verified"
    with act.hands(combo.window, f"{combo} takes a choice only from real input") as hands:
        act.point(hands, combo)
        until(partial(options, act, combo), READ_BACK_SECONDS, act.checkpoint)
        try:
            option = _walk_to(act, hands, combo, value)
        except DeskhandError as error:
            if error.code != Code.INTERRUPTED:
                act.point(hands, combo)  # a click outside the list closes it
            raise
        hands.press("Return")
    return _verify(act, combo, ActionOutcome.DONE, option)


def _walk_to(act: ActionContext, hands: InputSession, combo: Element, value: str) -> Element:
    """Move down an open list to an option. A long list has elements only for the rows around the cursor."""
    hands.press("Home")
    seen = options(act, combo)
    place = 0
    while len(seen) >= _FEWEST_OF_A_LONG_LIST and not any(each.name == value for each in seen):
        _press_down(hands, seen[place:-1])
        place = len(seen) - 1
        around = options(act, combo)
        names = [each.name for each in around]
        if seen[place].name not in names[:-1] or len(seen) > _MOST_UNLISTED:
            break
        seen += around[names.index(seen[place].name) + 1 :]
    option = _enabled(one_of(seen, value, combo))
    if seen.index(option) < place:
        hands.press("Home")
        place = 0
    _press_down(hands, seen[place : seen.index(option)])
    return option


def _press_down(hands: InputSession, passed: list[Element]) -> None:
    for option in passed:
        if "disabled" not in option.states:
            hands.press("Down")


def _enabled(option: Element) -> Element:
    if "disabled" in option.states:
        raise unsupported(option, "is disabled", "choose another")
    return option


def _step_to(option: Element, listed: list[Element], hands: InputSession) -> None:
    hands.press("Home")
    _press_down(hands, listed[: listed.index(option)])
    hands.press("Return")


def _verify(act: ActionContext, combo: Element, outcome: ActionOutcome, option: Element) -> Delivery:
    return act.verify(
        combo, outcome, lambda: (combo.value or "").strip() == option.name, snapshot.quoted(option.name)
    )
