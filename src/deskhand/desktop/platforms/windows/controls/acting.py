"""Acts on a classic control, and tells a handler that has opened a dialog from one that is stuck."""

import threading
from concurrent.futures import Future
from typing import Any

from deskhand.desktop.platforms.windows import handles, messages, windows
from deskhand.desktop.platforms.windows.api import user32
from deskhand.desktop.platforms.windows.controls import classes, remote
from deskhand.desktop.platforms.windows.controls.nodes import Label, Node
from deskhand.desktop.protocols import Action, ActionOutcome
from deskhand.errors import Code, DeskhandError

_LOOK_SECONDS = 0.05


def act(node: Node, action: Action, value: Any) -> ActionOutcome:
    if is_blocked(node):
        window = handles.top(node.hwnd)
        message = f'"{handles.title(window)}" takes no input while its dialog is open{_words(window)}'
        raise DeskhandError(Code.FAILED, message, "answer the dialog first; ui_list_windows shows it")
    messages.send(node.hwnd, messages.WM_NULL)  # a program that is stuck already is sent nothing
    thread = handles.owner(node.hwnd).thread
    before = _shown(thread)
    done: Future[ActionOutcome] = Future()
    # A message is not answered until the dialog that it opened is closed, so another thread waits for that.
    threading.Thread(target=_deliver, args=(node, action, value, done), daemon=True).start()
    while True:
        try:
            return done.result(_LOOK_SECONDS)
        except TimeoutError:
            if _shown(thread) - before and messages.answers(node.hwnd):
                return ActionOutcome.DONE


def is_blocked(node: Node) -> bool:
    """Messages would reach it, but its program does not expect them."""
    return bool(user32.IsWindow(node.hwnd)) and not user32.IsWindowEnabled(handles.top(node.hwnd))


def _words(window: int) -> str:
    """What its dialog says, if that is a message box."""
    dialogs = [each for each in _shown(handles.owner(window).thread) if user32.IsWindowEnabled(each)]
    labels = (each for dialog in dialogs for each in map(classes.control, handles.descendants(dialog)))
    words = " ".join(label.facts().name for label in labels if isinstance(label, Label)).strip()
    return f': "{words[:300]}"' if words else ""


def _deliver(node: Node, action: Action, value: Any, done: Future[ActionOutcome]) -> None:
    try:
        with remote.visit():
            done.set_result(ActionOutcome.DONE if node.act(action, value) else ActionOutcome.UNAVAILABLE)
    except Exception as error:
        if isinstance(error, DeskhandError) and error.code == Code.TIMEOUT:
            done.set_result(ActionOutcome.SILENT)
        else:
            done.set_exception(error)


def _shown(thread: int) -> set[int]:
    return set(filter(windows.is_shown, handles.thread_windows(thread)))
