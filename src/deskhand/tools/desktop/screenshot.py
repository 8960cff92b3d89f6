"""Defines the tool that takes pictures of the screen."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from deskhand.desktop.element import CONTROLS, Window
from deskhand.desktop.geometry import Rect
from deskhand.desktop.snapshot import quoted
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.run import Call
from deskhand.gate.tool import NewPath, tool
from deskhand.i18n import joined, msg
from deskhand.tools.desktop.targets import (
    Target,
    WindowName,
    desktop_of,
    element_of,
    is_permitted,
    refs_of,
    target_intent,
    window_of,
)
from deskhand.tools.desktop.windows import Area, area

if TYPE_CHECKING:
    from deskhand.desktop.screenshots import ScreenImage

MAX_MARKS = 200


class Mark(TypedDict):
    """Describes an element whose ref is drawn on a screenshot."""

    ref: str
    role: str
    name: str


class Screenshot(TypedDict):
    """Describes a screenshot that was taken, and where it is kept."""

    id: str
    image: str
    width: int
    height: int
    area: Area  # the screen points that it shows
    path: NotRequired[str]
    marks: NotRequired[list[Mark]]


def folder_of(call: Call) -> Path:
    """Return the folder in which screenshots are kept."""
    return call.gate.home / "screenshots"


def _intent(call: Call, target: str | None, window: str | None, path: Path | None) -> Intent:
    intent = Intent() if target is None and window is None else target_intent(call, target, window)
    return replace(intent, effect=Effect.WRITE if path else Effect.READ)


def _render(data: Screenshot) -> str:
    head = f"screenshot {data['id']}, {data['width']}x{data['height']}"
    head += f", saved as {data['path']}" if "path" in data else ""
    marks = (f"{mark['role']} {quoted(mark['name'])} {mark['ref']}" for mark in data.get("marks", ()))
    return joined("\n", [f"{head}; to click a point of it, pass this id as `screenshot`", *marks])


@tool(effect=Effect.READ, core=True, untrusted=True, intent=_intent, render=_render)
def ui_screenshot(
    call: Call,
    target: Target | None = None,
    window: WindowName | None = None,
    marks: Annotated[bool, Field(description="Draw refs on it")] = False,
    path: Annotated[NewPath, Field(description="Also save the PNG here")] | None = None,
    max_size: Annotated[int, Field(ge=16)] = 1920,
) -> Screenshot:
    """Take a picture of the screen, a window or an element. Use it only when a snapshot does not tell.

    Example: deskhand ui screenshot --window Orders --marks --path orders.png
    """
    from deskhand.desktop.screenshots import ScreenImage

    if path and path.exists():
        raise DeskhandError(
            Code.CONFLICT, msg("{path} exists", path=call.workspace.show(path)), msg("choose another name")
        )
    named = None if target is None and window is None else window_of(call, window, target)
    shown = _area(call, named, target, window)
    hidden = _hidden(call, shown)
    screen = desktop_of(call).screen
    before = screen.windows()
    picture = ScreenImage(screen.capture(shown), shown)
    if hidden:
        for windows in (before, screen.windows()):  # one may have moved meanwhile
            picture.cover(windows, lambda each: each.id in hidden)
    picture.shrink(max_size)
    drawn = _mark(call, picture, named or window_of(call, None)) if marks else None
    kept = picture.keep(folder_of(call))
    width, height = picture.image.size
    data: Screenshot = {
        "id": kept.stem,
        "image": str(kept),
        "width": width,
        "height": height,
        "area": area(shown),
    }
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(kept.read_bytes())
        data["path"] = call.workspace.show(path)
    if drawn is not None:
        data["marks"] = drawn
    return data


def _area(call: Call, named: Window | None, target: str | None, window: str | None) -> Rect:
    desktop = desktop_of(call)
    if named is None:
        return desktop.screen.area()
    if (native := desktop.on_screen(named)) is None:
        message = msg("this compositor does not say where its windows are")
        raise DeskhandError(
            Code.UNSUPPORTED, message, msg("leave out `window` and `target` to take the whole screen")
        )
    wanted = native.frame if target is None else desktop.screen_box(element_of(call, target, window))
    shown = None if native.minimized else wanted.overlap(native.frame)
    if not (shown := shown and shown.overlap(desktop.screen.area())):
        hint = msg("bring it into view with ui_restore, ui_move_window or ui_scroll_to")
        raise DeskhandError(
            Code.NOT_FOUND, msg("{target} is not on the screen", target=target or named), hint
        )
    stack = desktop.screen.windows()
    in_front = stack[: next((index for index, each in enumerate(stack) if each.id == native.id), 0)]
    if any(not each.minimized and each.kind != "popup" and each.frame.overlap(shown) for each in in_front):
        call.notes.append(msg("another window covers part of it; ui_focus_window brings it to the front"))
    return shown


def _hidden(call: Call, shown: Rect) -> set[str]:
    """Return the screen's ids of the windows in an area that the policy keeps from view."""
    desktop = desktop_of(call)
    are_listed = desktop.screen.lists_windows()
    there = [
        each
        for each in desktop.surfaces()
        if not are_listed or (each.native and not each.native.minimized and each.native.frame.overlap(shown))
    ]
    guarded = {app for app in {each.app for each in there} if not is_permitted(call, app)}
    if guarded and not are_listed:
        message = msg(
            "the policy guards an app that is open, and this compositor does not say where its window is"
        )
        raise DeskhandError(Code.DENIED, message, msg("close that app first"))
    if guarded:
        call.notes.append(msg("some windows are blacked out, because the policy guards their apps"))
    return {each.native.id for each in there if each.native and each.app in guarded}


def _mark(call: Call, picture: "ScreenImage", window: Window) -> list[Mark]:
    desktop = desktop_of(call)
    controls = [each for each in desktop.look(window).walk() if each.role in CONTROLS and each.showing]
    placed = zip(controls, desktop.screen_boxes(controls) if controls else [], strict=True)
    seen = [(element, box) for element, box in placed if box and picture.area.holds(*box.center)]
    if len(seen) > MAX_MARKS:
        call.notes.append(
            msg(
                "only {limit} of {count} elements are marked; pass a target to see a part",
                limit=MAX_MARKS,
                count=len(seen),
            )
        )
    seen = seen[:MAX_MARKS]
    refs = refs_of(call).of([element for element, _ in seen])
    picture.mark([(ref, box) for ref, (_, box) in zip(refs, seen, strict=True)])
    return [{"ref": ref, "role": e.role, "name": e.name} for ref, (e, _) in zip(refs, seen, strict=True)]
