"""The gate's one screen, and its one watch on notifications."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from deskhand.desktop.screen import Screen
from deskhand.errors import Code, DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.gate import Gate
from deskhand.gate.intent import Effect, Intent

if TYPE_CHECKING:
    from deskhand.desktop.platforms.linux.notifications import Notifications


def open_screen(gate: Gate) -> Screen:
    # From the first use of the desktop, since an action's notification comes before anyone asks for it.
    with suppress(DeskhandError):
        gate.resource(open_notifications)
    return Screen()


def open_notifications(_gate: Gate) -> "Notifications":
    if sys.platform != "linux":
        raise DeskhandError(Code.UNSUPPORTED, "notifications work only on Linux so far")
    from deskhand.desktop.platforms.linux.notifications import Notifications

    return Notifications()


def screen_of(call: Call) -> Screen:
    return call.gate.resource(open_screen)


def require_foreground(foreground: bool, what: str) -> None:
    if not foreground:
        hint = "pass foreground=true to use the real mouse and keyboard"
        raise DeskhandError(Code.NEEDS_FOREGROUND, f"this would {what}", hint)


def is_permitted(call: Call, app: str, effect: Effect = Effect.READ) -> bool:
    """Whether the policy, or the person if it asks, lets this call take in an app that it came upon."""
    try:
        call.authorize(Intent(effect=effect, app=app))
    except DeskhandError as error:
        if error.code != Code.DENIED:
            raise
        return False
    return True
