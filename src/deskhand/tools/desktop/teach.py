"""Defines the tool that has a person point at a place that nothing else can find."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from deskhand.desktop.element import plain
from deskhand.desktop.selectors import Selector
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect
from deskhand.gate.run import Call
from deskhand.gate.tool import tool
from deskhand.i18n import msg
from deskhand.tools.desktop.targets import WindowName, desktop_of, window_intent, window_of


class Taught(TypedDict):
    """Holds the selector that finds a taught place."""

    target: str  # the selector that finds it


@tool(effect=Effect.DESKTOP, intent=window_intent, render=lambda data: msg("done for {target}", **data))
def ui_teach(
    call: Call,
    target: Annotated[str, Field(max_length=200, description="A name for it; textbox:NAME for a field")],
    window: WindowName,
    forget: Annotated[bool, Field(description="Drop what was taught under this name")] = False,
    foreground: Annotated[bool, Field(description="Bring the window to the front first")] = False,
    timeout_ms: Annotated[int, Field(ge=0, le=600_000)] = 60_000,
) -> Taught:
    """Have the person point at a place, and name it. Use it for an icon that no snapshot shows.

    Example: deskhand ui teach Print --window Orders
    """
    from deskhand.desktop.vision.finder import REST_SECONDS, TaughtPlaces, watch_pointing

    role, name, chain = Selector.parse(target if ":" in target else f":{target}")
    if chain or not (name and plain(name)):
        raise DeskhandError(
            Code.INVALID_ARGS, msg("the place needs a name"), msg('pass one, such as "Print"')
        )
    desktop = desktop_of(call)
    found = window_of(call, window)
    places = TaughtPlaces(call.gate.database)
    taught: Taught = {"target": f"{role or 'button'}:{name}"}
    if forget:
        if not places.forget(found, name):
            message = msg('nothing called "{name}" was taught for {app}', name=name, app=found.app)
            raise DeskhandError(Code.NOT_FOUND, message, msg("check the name and the window"))
        return taught
    if foreground:
        desktop.sight.uncover(found)

    def ask() -> None:
        call.progress(
            0,
            1,
            msg(
                "move the pointer onto {name} in {window}, and hold still for {seconds} s",
                name=name,
                window=found,
                seconds=REST_SECONDS,
            ),
        )

    places.keep(found, name, watch_pointing(desktop, found, role, timeout_ms / 1000, call.checkpoint, ask))
    return taught
