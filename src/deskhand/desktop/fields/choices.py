"""Chooses an option of a combo box."""

from functools import partial

from deskhand.desktop import selectors, shortcuts, snapshot
from deskhand.desktop.action_context import READ_BACK_SECONDS, ActionContext, unsupported
from deskhand.desktop.element import ITEMS, Delivery, Element
from deskhand.desktop.fields import focus, text_entry
from deskhand.desktop.fields.values import same_value
from deskhand.desktop.input import InputSession
from deskhand.desktop.protocols import Action, ActionOutcome, FieldEdit
from deskhand.desktop.quirks import Choosing, quirks_of
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg

_MOST_LISTED = 30
_MOST_UNLISTED = 2000  # options that are gone through one by one, where a combo box does not list them all
_FEWEST_OF_A_LONG_LIST = 100


def options(context: ActionContext, holder: Element) -> list[Element]:
    """List the options of a combo box or a list. GTK 4 has none while they are closed."""
    parts = context.desktop.read_under(holder, hidden=True).walk()
    return [part for part in parts if part.role in ITEMS]


def choose(context: ActionContext, combo: Element, value: str) -> Delivery:
    """Choose the option of a combo box that has this name, and read the choice back."""
    if entry := combo.entry:
        listed = options(context, combo)
        text = one_of(listed, value, combo).name if listed else value
        delivery = choose_by_text(context, combo, text, leave=True)
        delivery = delivery or text_entry.set_text(context, entry, text, leave=True)
        combo.value = entry.value
        return delivery
    if combo.value == value and "expanded" not in combo.states:
        return "verified"
    context.desktop.editing.guard(combo.window)
    if not (listed := options(context, combo)):
        return _choose_while_open(context, combo, value)
    option = _enabled(one_of(listed, value, combo))
    choosing, editing = quirks_of(combo.window).choosing, context.desktop.editing
    # Qt 5 does not say that it is open, but an option can have the focus only once it has been.
    may_be_open = any("focused" in each.states for each in listed) or "expanded" in combo.states
    if choosing is Choosing.BY_ARROWS and may_be_open and _is_open(context, combo):
        context.send(combo, Action.DISCLOSE)  # its open list has the keyboard, and keeps a choice to itself
    if combo.value == option.name:
        return "verified"

    def with_keys(session: InputSession) -> None:
        context.send(combo, Action.DISCLOSE)
        _step_to(option, listed, session)

    if choosing is Choosing.BY_OPTION:
        outcome = context.send(option, Action.SELECT, otherwise=with_keys)
    elif choosing is Choosing.BY_REAL_KEYS:
        context.require_foreground(msg("{combo} takes a choice only from real input", combo=combo))
        outcome = focus.visit(
            context, combo, combo, partial(_open_and_step_to, context, combo, option, listed)
        )
    elif choosing is Choosing.BY_ARROWS and editing.guard(combo.window) and focus.can_focus(context, combo):
        outcome = focus.visit(context, combo, combo, partial(step_to_option, context, combo, option, listed))
    else:
        outcome = context.send(combo, Action.CHOOSE, _index(option, listed), with_keys)
    return _verify(context, combo, outcome, option)


def choose_by_text(context: ActionContext, combo: Element, text: str, *, leave: bool) -> Delivery | None:
    """Choose the option of an editable combo box that has this text. Returns None if it is to be typed."""
    entry = combo.entry
    if not (entry and text and quirks_of(combo.window).combo_text_is_no_choice):
        return None
    if (index := _index_of_text(context, combo, text)) is None:
        return None
    step = FieldEdit(combo, Action.CHOOSE, index)
    edit = text_entry.PlannedEdit(step, lambda: same_value(text, entry.value or ""), snapshot.quoted(text))
    return text_entry.apply_edit(context, entry, text, edit, leave=leave)


def one_of(choices: list[Element], value: str, holder: Element) -> Element:
    """Return the one choice with this name, or raise an error that lists the choices."""
    found = [choice for choice in choices if choice.name == value] or selectors.called(choices, value)
    if len(found) > 1:
        raise selectors.ambiguous(found, selectors.Selector("choice", value), None)
    if found:
        return found[0]
    names = [choice.name for choice in choices]
    shown = joined(", ", map(snapshot.quoted, names[:_MOST_LISTED])) + (", …" if names[_MOST_LISTED:] else "")
    message = msg("{holder} has no choice {value}", holder=holder, value=snapshot.quoted(value))
    raise DeskhandError(
        Code.NOT_FOUND, message, msg("it has: {items}", items=shown or msg("none")), {"options": names[:1000]}
    )


def _index(option: Element, listed: list[Element]) -> int:
    counts_separators = quirks_of(option.window).counts_separators
    return (option.parent.children if option.parent and counts_separators else listed).index(option)


def _index_of_text(context: ActionContext, combo: Element, text: str) -> int | None:
    if quirks_of(combo.window).hides_options:
        names = _try_each_option(context, combo)
        return names.index(text) if text in names else None
    learned, listed = context.desktop.editing.learned, options(context, combo)
    if listed:
        learned.option_names[learned.key(combo)] = [option.name for option in listed]
        learned.free_texts.add(text)
        learned.first_options[learned.key(combo)] = listed[0]
    option = next((option for option in listed if option.name == text), None)
    # The index of an option in a submenu would mean another one.
    return _index(option, listed) if option and not option.inside("option") else None


def _try_each_option(context: ActionContext, combo: Element) -> list[str]:
    """Learn the options that a combo box does not list, as a person could with the arrow keys."""
    learned = context.desktop.editing.learned
    known, key = learned.option_names, learned.key(combo)
    if key not in known:
        names: list[str] = []
        for index in range(_MOST_UNLISTED):
            if context.send(combo, Action.CHOOSE, index) is not ActionOutcome.DONE:
                break
            context.desktop.refresh_values([combo])
            if names and names[-1] == combo.value:  # an index past the end changes nothing
                break
            names.append(combo.value or "")
        known[key] = names
    return known[key]


def _is_open(context: ActionContext, combo: Element) -> bool:
    """Return whether the list is open. Not every toolkit says so, but it is then a popup on the screen."""
    popups = (each for each in context.desktop.screen.windows() if each.kind == "popup")
    return "expanded" in combo.states or any(popup.pid == combo.window.pid for popup in popups)


def _open_and_step_to(
    context: ActionContext, combo: Element, option: Element, listed: list[Element]
) -> ActionOutcome:
    with context.real_input(
        combo.window, msg("{combo} takes a choice only from real input", combo=combo)
    ) as session:
        focus.take_focus(context, session, combo)
        if not _is_open(context, combo):
            session.press(shortcuts.current().open_list)
        # While it is closed, Return would submit the form.
        if not context.wait_for(combo, lambda: _is_open(context, combo)):
            raise DeskhandError(
                Code.FAILED, msg("{combo} did not open", combo=combo), msg("look at what is in its way")
            )
        _step_to(option, listed, session)
        context.wait_for(combo, lambda: combo.value == option.name and not _is_open(context, combo))
    return ActionOutcome.DONE


def step_to_option(
    context: ActionContext, combo: Element, option: Element, listed: list[Element]
) -> ActionOutcome:
    """Step through the closed combo box. It skips disabled options and separators, and does not say which."""
    if not focus.has_focus(combo):  # the keys would reach another field
        raise DeskhandError(
            Code.FAILED,
            msg("{element} did not take the focus", element=combo),
            msg("look at what is in its way"),
        )
    names, wanted = [each.name for each in listed], listed.index(option)

    def place() -> int:
        shown = (combo.value or "").strip()
        return names.index(shown) if shown in names else -1

    def step(key: str) -> bool:
        before = combo.value
        context.desktop.editing.send_keys(combo.window, [key])
        return context.wait_for(combo, lambda: combo.value != before)

    first, downwards = place(), place() < wanted
    for _ in listed:
        if place() == wanted or (place() < wanted) != downwards or not step("down" if downwards else "up"):
            break
    if place() != wanted:  # it is disabled, so go back
        for _ in listed:
            if place() == first or not step("up" if downwards else "down"):
                break
    return ActionOutcome.DONE


def _choose_while_open(context: ActionContext, combo: Element, value: str) -> Delivery:
    if combo.value is None:
        hint = msg("open it with ui_click, look with ui_screenshot, and choose with ui_press")
        raise unsupported(combo, msg("tells neither its options nor its value"), hint)
    if combo.value.casefold() == value.casefold():
        return "verified"
    with context.real_input(
        combo.window, msg("{combo} takes a choice only from real input", combo=combo)
    ) as session:
        context.mouse_click(session, combo)
        until(partial(options, context, combo), READ_BACK_SECONDS, context.checkpoint)
        try:
            option = _walk_to(context, session, combo, value)
        except DeskhandError as error:
            if error.code != Code.INTERRUPTED:
                context.mouse_click(session, combo)  # a click outside the list closes it
            raise
        session.press("Return")
    return _verify(context, combo, ActionOutcome.DONE, option)


def _walk_to(context: ActionContext, session: InputSession, combo: Element, value: str) -> Element:
    """Move down an open list to an option. A long list has elements only for the rows around the cursor."""
    session.press("Home")
    seen = options(context, combo)
    place = 0
    while len(seen) >= _FEWEST_OF_A_LONG_LIST and not any(each.name == value for each in seen):
        _press_down(session, seen[place:-1])
        place = len(seen) - 1
        around = options(context, combo)
        names = [each.name for each in around]
        if seen[place].name not in names[:-1] or len(seen) > _MOST_UNLISTED:
            break
        seen += around[names.index(seen[place].name) + 1 :]
    option = _enabled(one_of(seen, value, combo))
    if seen.index(option) < place:
        session.press("Home")
        place = 0
    _press_down(session, seen[place : seen.index(option)])
    return option


def _press_down(session: InputSession, passed: list[Element]) -> None:
    for option in passed:
        if "disabled" not in option.states:
            session.press("Down")


def _enabled(option: Element) -> Element:
    if "disabled" in option.states:
        raise unsupported(option, msg("is disabled"), msg("choose another"))
    return option


def _step_to(option: Element, listed: list[Element], session: InputSession) -> None:
    session.press("Home")
    _press_down(session, listed[: listed.index(option)])
    session.press("Return")


def _verify(context: ActionContext, combo: Element, outcome: ActionOutcome, option: Element) -> Delivery:
    return context.verify(
        combo, outcome, lambda: (combo.value or "").strip() == option.name, snapshot.quoted(option.name)
    )
