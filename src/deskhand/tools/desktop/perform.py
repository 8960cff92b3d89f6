"""What every action tool does around its action: aim, check that the way is clear, and report."""

from collections.abc import Callable
from typing import NotRequired

from typing_extensions import TypedDict

from deskhand.desktop import programs
from deskhand.desktop.actions import Actions
from deskhand.desktop.element import Delivery, Element, FoundBy, Window
from deskhand.desktop.snapshot import Changes, ChangeWatcher
from deskhand.desktop.vision.actions import takes_real_input
from deskhand.errors import Code, DeskhandError
from deskhand.gate.call import Call
from deskhand.tools.desktop import password_fields
from deskhand.tools.desktop.targets import desktop_of, element_of, refs_of, window_of
from deskhand.tools.desktop.windows import OpenedWindow, opened_window, window_line


class ActionResult(TypedDict):
    delivery: Delivery
    found_by: NotRequired[FoundBy]
    changes: NotRequired[list[str]]
    opened: NotRequired[list[OpenedWindow]]


def render_action(data: ActionResult) -> str:
    opened = [f"opened {window_line(window)}\n{window['text']}".strip() for window in data.get("opened", ())]
    said = [*data.get("changes", ()), *opened]
    how = "" if data.get("found_by", "tree") == "tree" else f" (target found by: {data['found_by']})"
    return "\n".join([data["delivery"] + how, *(said or (["no change seen"] if "changes" in data else []))])


def do(
    call: Call,
    target: str | None,
    window: str | None,
    foreground: bool,
    action: Callable[[Actions, Element], Delivery],
    *,
    hidden: bool = False,
    chosen: str = "",
) -> ActionResult:
    """With no target, the action gets the window's own element. `chosen` is then the menu item's name."""
    desktop, found = desktop_of(call), window_of(call, window, target)
    if target is None:
        return _carry_out(call, desktop.read(found), chosen, foreground, action)
    if not found.handle and found.responding:
        Actions(desktop, foreground).require_foreground(takes_real_input(found))
    element = element_of(call, target, window, hidden=hidden, foreground=foreground)
    return {**_carry_out(call, element, element.name, foreground, action), "found_by": element.found_by}


def _carry_out(
    call: Call, element: Element, name: str, foreground: bool, action: Callable[[Actions, Element], Delivery]
) -> ActionResult:
    """Acts and reports, unless the program dies of it."""
    desktop = desktop_of(call)
    if element.window.blocker:
        Actions(desktop, foreground, call.checkpoint).await_clear_way(element.window)
    password_fields.before_pasting(call, element, str(call.args.get("keys", name)))
    with programs.detect_crash(desktop, element.window) as process:
        try:
            done = _act_and_report(call, element, foreground, action)
        except DeskhandError as error:
            if error.code != Code.TIMEOUT:  # asking a frozen program would take as long again
                process.check(element, name)
            raise
        if done["delivery"] != "uncertain":
            process.check(element, name)
    return done


def _act_and_report(
    call: Call, element: Element, foreground: bool, action: Callable[[Actions, Element], Delivery]
) -> ActionResult:
    desktop, found = desktop_of(call), element.window
    root = [element, *element.ancestors()][-1]
    if not element.showing or element.found_by not in ("tree", "ocr"):
        root = desktop.read_again(root)
    if not found.handle and element is not root:
        call.notes += [
            f"its {each} is open, and may keep input out of it" for each in _dialogs_of(call, found)
        ]
    watch = ChangeWatcher(desktop, root)
    password_fields.judge(call, element)
    try:
        delivery = action(Actions(desktop, foreground, call.checkpoint), element)
    except DeskhandError as error:
        password_fields.judge(call, element, again=error.code != Code.TIMEOUT)
        is_secret = call.secret or (call.typed and call.typed.is_password)
        if is_secret and error.code in (Code.NOT_VERIFIED, Code.NOT_FOUND, Code.AMBIGUOUS_TARGET):
            hint = "look at the window; the field may have a maximum length, or refuse some characters"
            raise DeskhandError(error.code, f"{element} did not take the secret", hint) from None
        raise
    if delivery == "uncertain":
        call.notes.append("it was sent, but the program has not answered; look before you send it again")
        return {"delivery": delivery}
    password_fields.judge(call, element, again=True)
    if call.secret:
        return {"delivery": delivery}
    try:
        return _report(call, delivery, watch.changes(expected=delivery != "verified"))
    except DeskhandError as error:  # the action is done, so this must not look like its failure
        call.notes.append(f"what changed could not be read: {error.message}")
        return {"delivery": delivery}


def _report(call: Call, delivery: Delivery, changes: Changes) -> ActionResult:
    done: ActionResult = {"delivery": delivery, "changes": changes.lines(refs_of(call).of)}
    if changes.opened:
        done["opened"] = [opened_window(call, window) for window in changes.opened]
    return done


def _dialogs_of(call: Call, window: Window) -> list[Window]:
    """A program with no tree seldom says which of them is modal."""
    return [
        each
        for each in desktop_of(call).app_windows(window)
        if each.native and each.native.owner == window.id
    ]
