"""Presses real keys."""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from deskhand.desktop.actions import Actions
from deskhand.desktop.element import Delivery, Element
from deskhand.desktop.input import Input, InputSession
from deskhand.desktop.keys import chords
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.tool import tool
from deskhand.tools.desktop.aiming import (
    TYPES_INTO_A_TERMINAL,
    WindowName,
    desktop_of,
    typing_intent,
    window_of,
)
from deskhand.tools.desktop.doing import Done, Foreground, do, render_done
from deskhand.tools.desktop.password_fields import PRESSES_KEYS
from deskhand.tools.desktop.screens import require_foreground, screen_of

Keys = Annotated[str, Field(description="Such as ctrl+s or Enter; spaces separate several")]


class Released(TypedDict):
    delivery: Delivery
    released: list[str]


def _keys_intent(call: Call, window: str | None) -> Intent:
    return typing_intent(call, None, window)


@tool(
    effect=Effect.DESKTOP,
    core=True,
    untrusted=True,
    intent=_keys_intent,
    render=render_done,
    types=PRESSES_KEYS,
)
def ui_press(
    call: Call, keys: Keys, window: WindowName | None = None, foreground: Foreground = False
) -> Done:
    """Press a key or a shortcut in a window. It needs foreground.

    Example: deskhand ui press --keys ctrl+s --window Orders --foreground
    """
    return _send(call, keys, window, foreground, InputSession.press)


@tool(effect=Effect.DESKTOP, untrusted=True, intent=_keys_intent, render=render_done, types=PRESSES_KEYS)
def ui_key_down(
    call: Call, keys: Keys, window: WindowName | None = None, foreground: Foreground = False
) -> Done:
    """Hold keys down, as for a ctrl-click, until ui_key_up or for 30 seconds.

    Example: deskhand ui key-down --keys shift --window Orders --foreground
    """
    return _send(call, keys, window, foreground, InputSession.key_down)


@tool(effect=Effect.DESKTOP)
def ui_key_up(
    call: Call, keys: Keys | None = None, window: WindowName | None = None, foreground: Foreground = False
) -> Released:
    """Release keys that ui_key_down holds. With no `keys`, release every held key and button.

    Example: deskhand ui key-up --keys shift
    """
    # `window` and `foreground` let it take the arguments of its ui_key_down. Letting go needs neither.
    return release(call, None if keys is None else [("key", key) for chord in chords(keys) for key in chord])


def release(call: Call, inputs: list[Input] | None) -> Released:
    released = [name for _, name in screen_of(call).release(inputs)]
    if not released:
        call.notes.append("nothing was held any more")
    return {"delivery": "unverified", "released": released}


def _send(
    call: Call, keys: str, window: str | None, foreground: bool, send: Callable[[InputSession, str], None]
) -> Done:
    def act(_actions: Actions, root: Element) -> Delivery:
        if any(part.role == "terminal" and "focused" in part.states for part in root.walk()):
            call.authorize(Intent(app=root.window.app, concerns=(TYPES_INTO_A_TERMINAL,)))
        with desktop.hands(root.window, call.checkpoint) as hands:
            send(hands, keys)
        return "unverified" if hands.answered else "uncertain"

    chords(keys)  # a wrong name is refused before the focus moves
    desktop, meant = desktop_of(call), window_of(call, window)
    require_foreground(foreground, "press real keys")
    dialog = desktop.blocker(meant)
    return do(call, None, dialog.id if dialog else window, foreground, act)
