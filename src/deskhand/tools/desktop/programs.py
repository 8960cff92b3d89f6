"""Starts and closes programs."""

import os
import shlex
import shutil
from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.tool import tool
from deskhand.shell import dialects
from deskhand.shell.windows import starting
from deskhand.tools.desktop.aiming import WindowName, desktop_of, window_intent, window_of
from deskhand.tools.desktop.doing import Opened, opened
from deskhand.tools.desktop.listing import LAUNCHES, WindowFacts, facts, window_line


class Launched(TypedDict):
    pid: int
    windows: list[WindowFacts]


class Closed(TypedDict):
    closed: bool
    dialogs: NotRequired[list[Opened]]


def _words(call: Call, app: str, args: list[str] | None) -> list[str]:
    """`app` is a program, or a program with its arguments. No shell sees it."""
    try:
        # On Windows a backslash is part of a path, and escapes nothing.
        written = app.replace("\\", "\\\\") if os.name == "nt" else app
        words = [app] if shutil.which(str(call.workspace.root / app)) else shlex.split(written)
    except ValueError as error:
        raise DeskhandError(Code.INVALID_ARGS, f"app: {error}", "pass its arguments in `args`") from None
    if not words or any("\0" in word for word in (*words, *(args or ()))):
        raise DeskhandError(Code.INVALID_ARGS, "that is not a program's name", "pass one such as mousepad")
    return [starting.registered(words[0]), *words[1:], *(args or ())]


def _launch_intent(call: Call, app: str, args: list[str] | None) -> Intent:
    words = _words(call, app, args)
    return Intent(app=os.path.basename(words[0]), command=dialects.join(words), concerns=(LAUNCHES,))


def _render_launched(data: Launched) -> str:
    return "\n".join(map(window_line, data["windows"]))


@tool(effect=Effect.DESKTOP, untrusted=True, intent=_launch_intent, render=_render_launched)
def ui_launch(
    call: Call,
    app: Annotated[str, Field(description="The program's command")],
    args: list[str] | None = None,
    timeout_ms: Annotated[int, Field(ge=1, le=600_000)] = 30_000,
) -> Launched:
    """Start a desktop program with its accessibility on, and wait for its window.

    Example: deskhand ui launch --app mousepad --args notes.txt --yes
    """
    from deskhand.desktop import programs

    keys = call.gate.config.key_variables()
    environment = {name: value for name, value in os.environ.items() if name not in keys}
    words, folder = _words(call, app, args), call.workspace.root
    launched = programs.launch(
        desktop_of(call), words, folder, environment, timeout_ms / 1000, call.checkpoint
    )
    return {"pid": launched.pid, "windows": [facts(window) for window in launched.windows]}


def _render_closed(data: Closed) -> str:
    dialogs = [f"{window_line(dialog)}\n{dialog['text']}" for dialog in data.get("dialogs", ())]
    return "closed" if data["closed"] else "\n".join(["not closed: it asks first", *dialogs])


@tool(effect=Effect.DESKTOP, untrusted=True, intent=window_intent, render=_render_closed)
def ui_close_app(call: Call, window: WindowName) -> Closed:
    """Ask a program to close all its windows. If it asks about unsaved work, that dialog is reported.

    Example: deskhand ui close-app --window Mousepad
    """
    from deskhand.desktop import programs

    if dialogs := programs.close(desktop_of(call), window_of(call, window), call.checkpoint):
        return {"closed": False, "dialogs": [opened(call, dialog) for dialog in dialogs]}
    return {"closed": True}
