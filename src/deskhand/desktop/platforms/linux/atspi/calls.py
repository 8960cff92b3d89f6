"""Sends one change to a program, and returns once its handler has run."""

import time

from deskhand.desktop.element import CONTROLS, Element
from deskhand.desktop.platforms.linux.atspi import vocabulary as atspi
from deskhand.desktop.platforms.linux.atspi.bus import SILENT, Method, getter
from deskhand.desktop.platforms.linux.atspi.program import PATIENCE_SECONDS, Node, Program
from deskhand.desktop.platforms.linux.atspi.vocabulary import ACTION, State
from deskhand.desktop.protocols import ActionOutcome
from deskhand.desktop.wait import until
from deskhand.errors import DeskhandError

CLICKS = ("click", "press", "toggle", "check", "uncheck", "jump", "select", "open", "showmenu")

_GTK4_PRESS_SECONDS = 0.25
_QT_PRESS_SECONDS = 0.094  # its timer of 100 ms may fire 5% early
_QT_POLL_SECONDS = 0.0003
_FETCH_SECONDS = 2.0


def tell(program: Program, path: str, method: Method) -> ActionOutcome:
    answer = program.tell([(path, method)])
    if answer is SILENT:
        return ActionOutcome.SILENT
    return ActionOutcome.DONE if answer else ActionOutcome.UNAVAILABLE


def state(program: Program, path: str) -> int:
    return atspi.bits(program.ask_one(path, atspi.STATE))


def perform(program: Program, element: Element, wanted: tuple[str, ...]) -> ActionOutcome:
    """Does the first of these actions that the element has.

    Actions are chosen by name, never by index: the first action of a GTK 4 text view deletes a line.
    """
    path = element.native.path
    names = action_names(program, element)
    name = next((name for name in wanted if name in names), None)
    if name is None:
        return ActionOutcome.UNAVAILABLE
    sent = time.monotonic()
    outcome = tell(program, path, Method(ACTION, "DoAction", "i", (names.index(name),)))
    try:
        if outcome is ActionOutcome.DONE:
            _await_handler(program, element, name, sent)
    except DeskhandError:
        return ActionOutcome.SILENT
    return outcome


def action_names(program: Program, element: Element) -> list[str | None]:
    node: Node = element.native
    # Only a button's stay the same: a check box's may be named for what it would do next.
    if not node.actions or element.role != "button":
        # Firefox fetches a page's actions only once it has been asked for one.
        seconds = _FETCH_SECONDS if program.toolkit == "gecko" and element.role in CONTROLS else 0
        count = until(lambda: program.ask_one(node.path, getter(ACTION, "NActions")), seconds) or 0
        found = program.ask([(node.path, Method(ACTION, "GetName", "i", (index,))) for index in range(count)])
        node.actions = [name if name is None else name.lower() for name in found]
    return node.actions


def _await_handler(program: Program, element: Element, name: str, sent: float) -> None:
    """GTK 4 and Qt draw a button down before they run its handler, and lose a click meanwhile."""
    path, is_button = element.native.path, element.role in ("button", "checkbox", "radio")
    if program.toolkit == "qt" and is_button and name == "press":
        _await_qt_release(program, path, sent)
    elif program.toolkit == "gtk4" and is_button and name == "click":
        # It shows no state for this. Its timer began before it answered, so is due by the next question.
        time.sleep(_GTK4_PRESS_SECONDS)
        state(program, path)
    elif program.toolkit == "swing":  # the action was only queued, and this question queues behind it
        state(program, path)


def _await_qt_release(program: Program, path: str, sent: float) -> None:
    while state(program, path) & State.PRESSED and (waited := time.monotonic() - sent) < PATIENCE_SECONDS:
        time.sleep(max(_QT_PRESS_SECONDS - waited, _QT_POLL_SECONDS))
