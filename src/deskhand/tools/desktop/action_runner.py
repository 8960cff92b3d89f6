"""Does what every action tool does around its action: locate the target, guard it, and report the changes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Concatenate, NamedTuple, NotRequired, ParamSpec

from typing_extensions import TypedDict

from deskhand.desktop import programs
from deskhand.desktop.actions import Actions
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import Delivery, Element, FoundBy
from deskhand.desktop.snapshot import ChangeWatcher
from deskhand.desktop.vision.actions import takes_real_input
from deskhand.errors import Code, DeskhandError
from deskhand.gate.run import Call
from deskhand.i18n import joined, msg
from deskhand.tools.desktop import password_fields
from deskhand.tools.desktop.targets import desktop_of, element_of, refs_of, window_of
from deskhand.tools.desktop.windows import OpenedWindow, delivery_in_words, opened_window, window_line

Arguments = ParamSpec("Arguments")


class ActionTarget(NamedTuple):
    """Holds the element that a call acts on, and the actions that the call may take."""

    element: Element
    actions: Actions
    name: str  # the element's, or that of the menu item which is to be chosen in a window
    found_by: FoundBy | None = None  # None if the call named no target


class Delivered(TypedDict):
    """Says whether an action reached its program, and was read back."""

    delivery: Delivery


class ActionResult(Delivered):
    """Adds how the target was found, and what the action changed."""

    found_by: NotRequired[FoundBy]
    changes: NotRequired[list[str]]
    opened: NotRequired[list[OpenedWindow]]


def render_action(data: ActionResult) -> str:
    """Write an action's result as its delivery, with a line for each change."""
    opened = [
        msg("opened {window}", window=window_line(window)) + f"\n{window['text']}".rstrip()
        for window in data.get("opened", ())
    ]
    said = [*data.get("changes", ()), *opened]
    headline = delivery_in_words(data["delivery"])
    if (how := data.get("found_by", "tree")) != "tree":
        headline = msg("{delivery} (target found by: {how})", delivery=headline, how=how)
    if "changes" in data and not said:
        said = [msg("no change seen")]
    return joined("\n", [headline, *said])


def locate(
    call: Call, target: str | None, window: str | None, foreground: bool, *, hidden: bool = False
) -> ActionTarget:
    """Find the call's target, waiting for it to show. With no target, take the window's own element."""
    actions = Actions(desktop_of(call), foreground, call.checkpoint)
    found = window_of(call, window, target)
    if target is None:
        return ActionTarget(actions.desktop.read(found), actions, "")
    if not found.handle and found.responding:
        actions.require_foreground(takes_real_input(found))
    element = element_of(call, target, window, hidden=hidden, foreground=foreground)
    return ActionTarget(element, actions, element.name, element.found_by)


def perform(
    call: Call,
    target: ActionTarget,
    action: Callable[Concatenate[Actions, Element, Arguments], Delivery],
    *args: Arguments.args,
    **kwargs: Arguments.kwargs,
) -> ActionResult:
    """Take the action on the target, and report what changed. Raises FAILED if the program dies of it."""
    element, actions, name, found_by = target
    if element.window.blocker:
        actions.await_clear_way(element.window)
    password_fields.before_pasting(call, element, str(call.args.get("keys", name)))
    with programs.detect_crash(actions.desktop, element.window) as detector:
        try:
            watcher = _watch_changes(call, actions.desktop, element)
            with _guard_password(call, element):
                delivery = action(actions, element, *args, **kwargs)
            result = _report(call, element, delivery, watcher)
        except DeskhandError as error:
            if error.code != Code.TIMEOUT:  # asking a frozen program would take as long again
                detector.check(element, name)
            raise
        if delivery != "uncertain":
            detector.check(element, name)
    return {**result, "found_by": found_by} if found_by else result


def _watch_changes(call: Call, desktop: Desktop, element: Element) -> ChangeWatcher:
    """Note how the element's window looks before the action."""
    window, root = element.window, element.root
    if not element.showing or element.is_bare_place:
        root = desktop.read_again(root)
    if not window.handle and element is not root:
        # A program with no tree seldom says which of its dialogs is modal.
        dialogs = [w for w in desktop.app_windows(window) if w.native and w.native.owner == window.id]
        call.notes += [
            msg("its {dialog} is open, and may keep input out of it", dialog=dialog) for dialog in dialogs
        ]
    return ChangeWatcher(desktop, root)


@contextmanager
def _guard_password(call: Call, element: Element) -> Iterator[None]:
    """Find out whether the action types a password, and keep a secret out of the action's error."""
    password_fields.judge(call, element)
    try:
        yield
    except DeskhandError as error:
        password_fields.judge(call, element, again=error.code != Code.TIMEOUT)
        is_secret = call.secret or (call.typed and call.typed.is_password)
        if is_secret and error.code in (Code.NOT_VERIFIED, Code.NOT_FOUND, Code.AMBIGUOUS_TARGET):
            hint = msg("look at the window; the field may have a maximum length, or refuse some characters")
            raise DeskhandError(
                error.code, msg("{element} did not take the secret", element=element), hint
            ) from None
        raise


def _report(call: Call, element: Element, delivery: Delivery, watcher: ChangeWatcher) -> ActionResult:
    """Describe what the action changed, unless that cannot be read or could show a secret."""
    if delivery == "uncertain":
        call.notes.append(msg("it was sent, but the program has not answered; look before you send it again"))
        return {"delivery": delivery}
    password_fields.judge(call, element, again=True)
    if call.secret:
        return {"delivery": delivery}
    try:
        changes = watcher.changes(expected=delivery != "verified")
        result: ActionResult = {"delivery": delivery, "changes": changes.lines(refs_of(call).of)}
        if changes.opened:
            result["opened"] = [opened_window(call, window) for window in changes.opened]
    except DeskhandError as error:  # the action is done, so this must not look like its failure
        call.notes.append(msg("what changed could not be read: {reason}", reason=error.message))
        return {"delivery": delivery}
    return result
