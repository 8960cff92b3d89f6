"""Defines the tools that act on a window's elements, such as ui_click and ui_set_value."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from deskhand.desktop import scroll
from deskhand.desktop.actions import Actions
from deskhand.desktop.element import Delivery, Element
from deskhand.desktop.file_dialogs import choose_file
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import ReadablePath, tool
from deskhand.i18n import msg
from deskhand.tools.desktop.action_runner import ActionResult, locate, perform, render_action
from deskhand.tools.desktop.password_fields import SETS_VALUE, TYPES_TEXT
from deskhand.tools.desktop.targets import (
    TYPES_INTO_A_TERMINAL,
    Foreground,
    Target,
    WindowName,
    entering_intent,
    selecting_intent,
    target_intent,
    typing_intent,
    window_intent,
)

_UNCONFIRMED = msg("the field shows it; that the program has committed or saved it is unconfirmed")


@tool(
    effect=Effect.DESKTOP,
    core=True,
    untrusted=True,
    intent=target_intent,
    render=render_action,
    aliases={
        "ui_double_click": {"count": 2},
        "ui_triple_click": {"count": 3},
        "ui_right_click": {"button": "right"},
    },
)
def ui_click(
    call: Call,
    target: Target,
    window: WindowName | None = None,
    foreground: Foreground = False,
    button: Literal["left", "right"] = "left",
    count: Annotated[int, Field(ge=1, le=3)] = 1,
) -> ActionResult:
    """Click a button, link, tab or other element. It reports what changed.

    Example: deskhand ui click "button:Save" --window Orders
    Example: deskhand ui double-click "cell:report.pdf" --window Files --foreground
    Example: deskhand ui triple-click "textbox:Customer" --window Orders --foreground
    Example: deskhand ui right-click "cell:report.pdf" --window Files --foreground
    """
    return perform(call, locate(call, target, window, foreground), Actions.click, button, count)


@tool(
    effect=Effect.DESKTOP,
    core=True,
    untrusted=True,
    intent=entering_intent,
    render=render_action,
    aliases={"ui_clear": {"value": ""}},
    types=SETS_VALUE,
)
def ui_set_value(
    call: Call,
    target: Target,
    value: str,
    window: WindowName | None = None,
    foreground: Foreground = False,
    leave: Annotated[bool | None, Field(description="Leave the field, which commits it")] = None,
) -> ActionResult:
    """Replace the text or number in a field.

    Example: deskhand ui set-value "textbox:Customer" --value "Acme Ltd" --window Orders
    Example: deskhand ui clear "textbox:Customer" --window Orders
    """

    def set_it(actions: Actions, field: Element) -> Delivery:
        with actions.editing() as editing:
            delivery = actions.set_value(_authorize_typing(call, field), value, leave=leave)
        focus_notes.extend(editing.notes())
        return delivery

    focus_notes: list[str] = []
    result = _note_unconfirmed(call, perform(call, locate(call, target, window, foreground), set_it))
    call.notes += focus_notes
    return result


@tool(effect=Effect.DESKTOP, untrusted=True, intent=typing_intent, render=render_action, types=TYPES_TEXT)
def ui_type(
    call: Call,
    text: str,
    target: Target | None = None,
    window: WindowName | None = None,
    foreground: Foreground = False,
) -> ActionResult:
    """Add text at a field's caret. With no target it presses real keys, which works in any window.

    Example: deskhand ui type "textbox:Notes" --text "Call back" --window Orders
    """

    def type_it(actions: Actions, element: Element) -> Delivery:
        if target:
            return actions.type(_authorize_typing(call, element), text)
        focused = [part for part in element.walk() if "focused" in part.states]
        fields = [_authorize_typing(call, part) for part in focused if part.role in ("textbox", "terminal")]
        if fields and not foreground:
            return actions.type(fields[0], text)
        why = msg("no field is known to have the focus, so this needs real keys")
        with actions.real_input(element.window, why) as session:
            session.type(text)
            return "unverified" if session.answered else "uncertain"

    return _note_unconfirmed(call, perform(call, locate(call, target, window, foreground), type_it))


@tool(
    effect=Effect.DESKTOP,
    core=True,
    untrusted=True,
    intent=target_intent,
    render=render_action,
    aliases={"ui_uncheck": {"checked": False}},
)
def ui_check(
    call: Call,
    target: Target,
    checked: bool = True,
    window: WindowName | None = None,
    foreground: Foreground = False,
) -> ActionResult:
    """Turn a checkbox, switch or radio button on or off.

    Example: deskhand ui check "checkbox:Urgent" --window Orders
    """
    return perform(call, locate(call, target, window, foreground), Actions.check, checked)


@tool(effect=Effect.DESKTOP, untrusted=True, intent=target_intent, render=render_action)
def ui_toggle(
    call: Call, target: Target, window: WindowName | None = None, foreground: Foreground = False
) -> ActionResult:
    """Flip a checkbox or switch. ui_check is safer to repeat.

    Example: deskhand ui toggle "checkbox:Urgent" --window Orders
    """
    return perform(call, locate(call, target, window, foreground), Actions.check, None)


@tool(effect=Effect.DESKTOP, core=True, untrusted=True, intent=selecting_intent, render=render_action)
def ui_select(
    call: Call,
    target: Target,
    value: str | None = None,
    window: WindowName | None = None,
    foreground: Foreground = False,
) -> ActionResult:
    """Choose the option named `value` in a combobox, list, table or set of tabs.

    Example: deskhand ui select "combobox:Country" --value France --window Orders
    """

    def select(actions: Actions, element: Element) -> Delivery:
        with actions.editing() as editing:
            delivery = actions.select(element, value)
        call.notes += editing.notes()
        return delivery

    return perform(call, locate(call, target, window, foreground), select)


@tool(effect=Effect.DESKTOP, untrusted=True, intent=target_intent, render=render_action)
def ui_focus(
    call: Call, target: Target, window: WindowName | None = None, foreground: Foreground = False
) -> ActionResult:
    """Give an element the keyboard focus, before ui_press.

    Example: deskhand ui focus "textbox:Customer" --window Orders --foreground
    """
    return perform(call, locate(call, target, window, foreground), Actions.focus)


@tool(
    effect=Effect.DESKTOP,
    untrusted=True,
    intent=target_intent,
    render=render_action,
    aliases={"ui_collapse": {"expanded": False}},
)
def ui_expand(
    call: Call,
    target: Target,
    expanded: bool = True,
    window: WindowName | None = None,
    foreground: Foreground = False,
) -> ActionResult:
    """Open or close a section or a branch of a tree.

    Example: deskhand ui expand "button:Advanced" --window Settings
    """
    return perform(call, locate(call, target, window, foreground), Actions.expand, expanded)


@tool(effect=Effect.DESKTOP, untrusted=True, intent=target_intent, render=render_action)
def ui_scroll(
    call: Call,
    target: Target,
    direction: scroll.Direction = "down",
    pages: Annotated[float, Field(gt=0, le=1000)] = 1,
    window: WindowName | None = None,
    foreground: Foreground = False,
) -> ActionResult:
    """Scroll a list, text or page, or whatever holds the target.

    Example: deskhand ui scroll table --direction down --pages 2 --window Orders
    """

    def turn_pages(actions: Actions, element: Element) -> Delivery:
        delivery = scroll.scroll(actions, element, direction, pages)
        if delivery is None:
            call.notes.append(msg("it goes no further {direction}", direction=direction))
        return delivery or "verified"

    return perform(call, locate(call, target, window, foreground), turn_pages)


@tool(effect=Effect.DESKTOP, untrusted=True, intent=target_intent, render=render_action)
def ui_scroll_to(
    call: Call, target: Target, window: WindowName | None = None, foreground: Foreground = False
) -> ActionResult:
    """Scroll until an element that is out of view shows.

    Example: deskhand ui scroll-to "button:Accept" --window Terms
    """
    return perform(call, locate(call, target, window, foreground, hidden=True), scroll.scroll_to)


@tool(effect=Effect.DESKTOP, core=True, untrusted=True, intent=window_intent, render=render_action)
def ui_menu(call: Call, path: str, window: WindowName, foreground: Foreground = False) -> ActionResult:
    """Choose a menu item by its path, such as "File > Save As".

    Example: deskhand ui menu --path "File > Save As" --window Mousepad
    """
    target = locate(call, None, window, foreground)._replace(name=path.rpartition(">")[2])
    return perform(call, target, lambda actions, root: actions.menu(root.window, path))


def _choosing_intent(call: Call, path: Path, window: str) -> Intent:
    # The program will create a file that is not there. Before it replaces one that is, it asks.
    use = PathUse(path, Access.READ if path.exists() else Access.CREATE)
    return replace(window_intent(call, window), paths=(use,))


@tool(effect=Effect.DESKTOP, untrusted=True, intent=_choosing_intent, render=render_action)
def ui_choose_file(
    call: Call, path: ReadablePath, window: WindowName, foreground: Foreground = False
) -> ActionResult:
    """Enter a path in an open or save dialog, and confirm it.

    Example: deskhand ui choose-file --path notes.txt --window "Save As"
    """
    if not path.parent.is_dir():
        raise DeskhandError(
            Code.NOT_FOUND, msg("there is no folder {folder}", folder=path.parent), msg("make it first")
        )
    return perform(
        call,
        locate(call, None, window, foreground),
        lambda actions, root: choose_file(actions, root.window, path),
    )


def _authorize_typing(call: Call, element: Element) -> Element:
    """Put typing into a terminal to the policy. One inside another program shows only here, by its role."""
    if element.role == "terminal":
        call.authorize(Intent(app=element.window.app, ask_reasons=(TYPES_INTO_A_TERMINAL,)))
    return element


def _note_unconfirmed(call: Call, result: ActionResult) -> ActionResult:
    if result["delivery"] == "verified":
        call.notes.append(_UNCONFIRMED)
    return result
