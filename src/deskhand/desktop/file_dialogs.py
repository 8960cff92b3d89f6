"""Chooses a path in an open or save dialog."""

from pathlib import Path

from deskhand.desktop.acting import READY_SECONDS
from deskhand.desktop.actions import Actions
from deskhand.desktop.element import Delivery, Element, Window, plain
from deskhand.desktop.protocols import Action, ActionOutcome
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError

_ACCEPT = ("open", "save", "select", "choose", "ok")


def choose(act: Actions, dialog: Window, path: Path) -> Delivery:
    """Enters the path and confirms it. A question that follows, such as "Replace?", is left to the caller."""
    desktop = act.desktop
    before = {window.id for window in desktop.windows()}
    root = desktop.read(dialog)
    is_chooser = any(part.role in ("table", "listbox", "tree") for part in root.walk()) or not root.children
    if dialog.role != "dialog" or not is_chooser:
        message = f"{dialog} is not a file dialog"
        raise DeskhandError(Code.INVALID_ARGS, message, "open the dialog first, and pass its title or id")
    field = _path_field(root)
    choosers = [part for part in root.walk() if part.role == "dialog" and part is not root]
    if not field and any(act.send(chooser, Action.SHOW_PATH) is ActionOutcome.DONE for chooser in choosers):
        field = until(lambda: _path_field(desktop.read(dialog)), READY_SECONDS, act.checkpoint)

    def answered() -> bool:
        now = {window.id for window in desktop.windows() if window.pid == dialog.pid}
        return dialog.id not in now or bool(now - before)

    if field:
        act.set_value(field, str(path), leave=False)
        _confirm(act, root, field)
    else:
        with act.hands(dialog, f"{dialog} shows no field for a path, so it needs real keys") as hands:
            hands.press("ctrl+l ctrl+a")
            hands.type(str(path))
            # Delete drops an offered completion. Return comes last, since Chromium makes it mean Cancel.
            saves = "save" in dialog.title.lower() or not path.exists()
            hands.press("Delete alt+s" if saves else "Delete alt+o")
            if not until(answered, READY_SECONDS, act.checkpoint):
                hands.press("Return")
    if until(answered, READY_SECONDS, act.checkpoint):
        return "unverified"
    hint = "check that the path exists and is of the kind that the dialog asks for"
    raise DeskhandError(Code.NOT_VERIFIED, f"{dialog} is still open: it did not take {path}", hint)


def _path_field(root: Element) -> Element | None:
    fields = [e for e in root.walk() if e.role == "textbox" and not e.states & {"readonly", "multiline"}]
    return next((field for field in fields if "focused" in field.states), fields[0] if fields else None)


def _confirm(act: Actions, root: Element, field: Element) -> None:
    buttons = [part for part in root.walk() if part.role == "button"]
    buttons = [button for button in buttons if plain(button.name) in _ACCEPT] or [
        button for button in buttons if "default" in button.states and plain(button.name) != "cancel"
    ]
    if buttons:
        act.click(buttons[0])
    else:
        act.send(field, Action.OPEN, otherwise=lambda hands: hands.press("Return"))
