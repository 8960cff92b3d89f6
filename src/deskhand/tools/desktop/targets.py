"""Resolves a call's `window` and `target` by way of the policy, and opens the gate's desktop."""

import io
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import Field

from deskhand.desktop import action_context, edit_session, selectors, windows
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import Element, Window
from deskhand.desktop.locator import Locator, Refs, is_ref, stale_ref
from deskhand.desktop.platforms.factory import open_accessibility_backend
from deskhand.desktop.protocols import Sight
from deskhand.desktop.screen import Screen
from deskhand.desktop.vision.actions import sight_of
from deskhand.desktop.wait import until
from deskhand.desktop.windows import is_terminal
from deskhand.errors import Code, DeskhandError, suppress_codes
from deskhand.gate.gate import Gate
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.run import Call, Run
from deskhand.gate.tool import Refers
from deskhand.i18n import msg

if TYPE_CHECKING:
    from PIL.Image import Image

    from deskhand.desktop.platforms.linux.notifications import Notifications
    from deskhand.desktop.vision.finder import VisualFinder

WindowName = Annotated[str, Refers.WINDOW, Field(min_length=1, description="Title, app or id")]
Target = Annotated[str, Refers.TARGET, Field(description="A @ref, or role:name such as button:Save")]
Foreground = Annotated[bool, Field(description="Allow the real mouse and keyboard")]
TYPES_INTO_A_TERMINAL = msg("it types into a terminal")
WINDOW_SECONDS = 2.0  # an action waits this long for its window to open


class _PreparedWindow(NamedTuple):
    """Carries the window that a call's intent found to its tool, in `Call.prepared`."""

    name: str | None  # the call's `window` argument
    found: Window | DeskhandError  # the tool raises an error, so that the policy has its say first


def open_screen(gate: Gate) -> Screen:
    """Make the gate's one screen."""
    # From the first use of the desktop, since an action's notification comes before anyone asks for it.
    with suppress(DeskhandError):
        gate.resource(open_notifications)
    return Screen()


def open_notifications(_gate: Gate) -> "Notifications":
    """Start the gate's one watch on notifications."""
    if sys.platform != "linux":
        raise DeskhandError(Code.UNSUPPORTED, msg("notifications work only on Linux so far"))
    from deskhand.desktop.platforms.linux.notifications import Notifications

    return Notifications()


def open_sight(finder: windows.WindowFinder) -> Sight:
    """Make a desktop's sight, which is imported only here because it needs PIL."""
    from deskhand.desktop.vision.backend import SightBackend

    return SightBackend(finder)


def open_desktop(gate: Gate) -> Desktop:
    """Make the gate's one desktop."""
    return Desktop(open_accessibility_backend(), gate.resource(open_screen), open_sight)


def desktop_of(call: Call | Run) -> Desktop:
    """Return the gate's desktop."""
    return call.gate.resource(open_desktop)


def screen_of(call: Call) -> Screen:
    """Return the gate's screen."""
    return call.gate.resource(open_screen)


def notifications_of(call: Call) -> "Notifications":
    """Return the gate's watch on notifications."""
    return call.gate.resource(open_notifications)


def refs_of(call: Call) -> Refs:
    """Return the store of refs, which keeps no password in a name."""
    return Refs(call.gate.database, call.gate.passwords.text)


def locator_of(call: Call) -> Locator:
    """Return a locator that looks in trees and with OCR, but asks no vision model."""
    return Locator(desktop_of(call), refs_of(call))


def require_foreground(foreground: bool, what: str) -> None:
    """Raise NEEDS_FOREGROUND, saying `what` the call would do, unless real input is allowed."""
    if not foreground:
        raise DeskhandError(
            Code.NEEDS_FOREGROUND,
            msg("this would {action}", action=what),
            action_context.FOREGROUND_HINT,
            arguments=(action_context.FOREGROUND,),
        )


def window_intent(call: Call, window: str | None) -> Intent:
    """State the intent of a call that works on a whole window."""
    return target_intent(call, None, window)


def target_intent(call: Call, target: str | None, window: str | None) -> Intent:
    """Find the call's window, keep it for the tool, and name its app to the policy."""
    found: Window | DeskhandError
    try:
        found = _find_window(call, window, target)
    except DeskhandError as error:
        found = error
    call.prepared = _PreparedWindow(window, found)
    return Intent(app=found.app) if isinstance(found, Window) else Intent()


def typing_intent(call: Call, target: str | None, window: str | None) -> Intent:
    """State the intent of typing, which needs approval if the window is a terminal's."""
    intent = target_intent(call, target, window)
    return replace(intent, ask_reasons=(TYPES_INTO_A_TERMINAL,)) if is_terminal(intent.app or "") else intent


def entering_intent(call: Call, target: str | None, window: str | None, leave: bool | None) -> Intent:
    """State the intent of setting a field, which warns if that will take the keyboard focus."""
    intent = typing_intent(call, target, window)
    return intent if leave is False else _with_focus_warning(call, intent)


def selecting_intent(call: Call, target: str, value: str | None, window: str | None) -> Intent:
    """State the intent of choosing an option, which may take the focus as setting a field does."""
    intent = target_intent(call, target, window)
    return intent if value is None else _with_focus_warning(call, intent)


def _with_focus_warning(call: Call, intent: Intent) -> Intent:
    found = prepared_window(call)
    warning = edit_session.focus_warning(desktop_of(call), found) if found else None
    return replace(intent, warnings=(warning,)) if warning else intent


def window_of(call: Call, window: str | None, target: str | None = None) -> Window:
    """Return the very window that the policy was told of. Any other is put to the policy first."""
    prepared = call.prepared
    if not isinstance(prepared, _PreparedWindow) or prepared.name != window:
        found = _find_window(call, window, target)
        call.authorize(Intent(app=found.app))
        return found
    if isinstance(prepared.found, DeskhandError):
        raise prepared.found
    return prepared.found


def prepared_window(call: Call) -> Window | None:
    """Return the window that the call's intent found, if it found one."""
    found = call.prepared.found if isinstance(call.prepared, _PreparedWindow) else None
    return found if isinstance(found, Window) else None


def element_of(
    call: Call, target: str, window: str | None, *, hidden: bool = False, foreground: bool = False
) -> Element:
    """Return the call's target. An action waits for it to show, and a read is answered at once.

    With `foreground`, which is what it takes to act on it, a target that the tree lacks is sought by sight.
    """
    desktop, found = desktop_of(call), window_of(call, window, target)
    seconds = action_context.READY_SECONDS if _is_action(call) else 0
    if foreground and not found.handle:
        desktop.sight.uncover(found)
    locator = Locator(desktop, refs_of(call), _finder(call) if foreground else None)
    return locator.one(found, target, seconds, call.checkpoint, hidden=hidden)


def _finder(call: Call) -> "VisualFinder":
    from deskhand.desktop.vision.finder import TaughtPlaces, VisualFinder

    ask = partial(_ask_model, call) if call.gate.config.vision else None
    return VisualFinder(sight_of(desktop_of(call)), refs_of(call).of, TaughtPlaces(call.gate.database), ask)


def _ask_model(call: Call, picture: "Image", question: str) -> str:
    from deskhand.models.roles import consult

    picture.save(file := io.BytesIO(), "PNG")
    return consult(call, question, purpose="vision", image=file.getvalue())


def is_permitted(call: Call, app: str, effect: Effect = Effect.READ) -> bool:
    """Return whether the policy, or the person if it asks, lets this call use an app that it came upon."""
    with suppress_codes(Code.DENIED):
        call.authorize(Intent(effect=effect, app=app))
        return True
    return False


def may_see(call: Call, window: Window) -> bool:
    """Return whether a window that this call came upon, rather than named, may be read unasked."""
    intent = Intent(effect=Effect.READ, app=window.app)
    return call.gate.policy.decide(call.tool, intent, call.gate.mode).action == "allow"


def searchable(call: Call) -> list[Window]:
    """List the windows that have a tree and may be read unasked."""
    return [w for w in desktop_of(call).windows() if w.handle and may_see(call, w)]


def _is_action(call: Call) -> bool:
    return call.gate.find(call.tool)[0].effect != Effect.READ


def _find_window(call: Call, window: str | None, target: str | None) -> Window:
    desktop = desktop_of(call)
    seconds = WINDOW_SECONDS if _is_action(call) else 0
    if target and is_ref(target):
        found = desktop.find_window(refs_of(call).identity(target).window)
        if found is None:
            raise stale_ref(msg("the window of {target} has closed", target=target))
        if window is not None and not windows.named([found], window):
            message = msg(
                '{target} is in {found}, not in "{window}"', target=target, found=found, window=window
            )
            raise DeskhandError(Code.INVALID_ARGS, message, msg("leave out `window`: a ref names its own"))
        return found
    wanted = selectors.Selector.parse(target) if target is not None else None
    if window is not None:
        return until(lambda: desktop.find_window(window), seconds, call.checkpoint) or desktop.window(window)
    if target is None:
        return _active_window(desktop.windows())
    showing = until(lambda: _windows_showing(call, target), seconds, call.checkpoint)
    if not showing:
        raise DeskhandError(
            Code.NOT_FOUND,
            msg("no window shows a {wanted}", wanted=wanted),
            msg("pass `window`, to see what is near"),
        )
    return showing[0]


def _windows_showing(call: Call, target: str) -> list[Window]:
    candidates = searchable(call)
    if len(candidates) < 2:
        return candidates
    found = [element for window in candidates for element in locator_of(call).matches(window, target)]
    if len(found) > 1:
        raise selectors.ambiguous(found, selectors.Selector.parse(target), refs_of(call).of)
    return [element.window for element in found]


def _active_window(open_windows: list[Window]) -> Window:
    focused = [window for window in open_windows if window.native and window.native.focused]
    active = focused or [window for window in open_windows if "active" in window.states] or open_windows
    if len(active) == 1:
        return active[0]
    if not active:
        raise DeskhandError(Code.NOT_FOUND, msg("no window is open"), msg("ui_launch starts a program"))
    raise DeskhandError(
        Code.AMBIGUOUS_TARGET,
        msg("no one window is active"),
        msg("pass `window`; ui_list_windows shows them"),
    )
