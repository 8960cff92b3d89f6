"""Enters a path in an open or save dialog, and confirms it."""

from pathlib import Path

from deskhand.desktop import shortcuts
from deskhand.desktop.action_context import READY_SECONDS
from deskhand.desktop.actions import Actions
from deskhand.desktop.element import Delivery, Element, Window, plain
from deskhand.desktop.protocols import Action, ActionOutcome
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_ACCEPT = ("open", "save", "select", "choose", "ok")


def choose_file(actions: Actions, dialog: Window, path: Path) -> Delivery:
    """Enter a path in an open or save dialog, and confirm it.

    A question that follows, such as "Replace?", is left to the caller.
    """
    desktop = actions.desktop
    before = {window.id for window in desktop.windows()}
    root = desktop.read(dialog)
    is_chooser = any(part.role in ("table", "listbox", "tree") for part in root.walk()) or not root.children
    if dialog.role != "dialog" or not is_chooser:
        message = msg("{dialog} is not a file dialog", dialog=dialog)
        raise DeskhandError(
            Code.INVALID_ARGS, message, msg("open the dialog first, and pass its title or id")
        )
    field = _path_field(root)
    choosers = [part for part in root.walk() if part.role == "dialog" and part is not root]
    outcomes = (actions.send(chooser, Action.SHOW_PATH) for chooser in choosers)
    if not field and ActionOutcome.DONE in outcomes:
        field = until(lambda: _path_field(desktop.read(dialog)), READY_SECONDS, actions.checkpoint)

    def answered() -> bool:
        now = {window.id for window in desktop.windows() if window.pid == dialog.pid}
        return dialog.id not in now or bool(now - before)

    if go_to_folder := shortcuts.current().go_to_folder:
        _choose_through_sheet(actions, root, path, go_to_folder)
    elif field:
        actions.set_value(field, str(path), leave=False)
        _confirm_file(actions, root, field)
    else:
        why = msg("{dialog} shows no field for a path, so it needs real keys", dialog=dialog)
        with actions.real_input(dialog, why) as session:
            session.press("ctrl+l ctrl+a")
            session.type(str(path))
            # Delete drops an offered completion. Return comes last, since Chromium makes it mean Cancel.
            saves = "save" in dialog.title.lower() or not path.exists()
            session.press("Delete alt+s" if saves else "Delete alt+o")
            if not until(answered, READY_SECONDS, actions.checkpoint):
                session.press("Return")
    if until(answered, READY_SECONDS, actions.checkpoint):
        return "unverified"
    hint = msg("check that the path exists and is of the kind that the dialog asks for")
    raise DeskhandError(
        Code.NOT_VERIFIED,
        msg("{dialog} is still open: it did not take {path}", dialog=dialog, path=path),
        hint,
    )


def _choose_through_sheet(actions: Actions, root: Element, path: Path, keys: str) -> None:
    """Enter a path on macOS, whose own fields would search for it, or take it whole for the file's name."""
    desktop, dialog = actions.desktop, root.window
    known_windows = {window.id for window in desktop.windows()} - {dialog.id}
    known_fields = {part.handle for part in root.walk()}
    # Only a dialog that saves has a field for the name, which starts with the focus.
    name_field = _path_field(root)
    saves = name_field is not None and "focused" in name_field.states

    def sheets_field() -> Element | None:
        windows = [each for each in desktop.windows() if each.pid == dialog.pid]
        # The sheet is a window of its own, which gets the keys, and a part of the dialog's tree too.
        windows.sort(key=lambda each: each.id == dialog.id)
        for window in (each for each in windows if each.id not in known_windows):
            for part in desktop.read(window).walk():
                is_new = window.id != dialog.id or part.handle not in known_fields
                if is_new and part.role in ("textbox", "combobox") and "focused" in part.states:
                    return part
        return None

    why = msg("{dialog} takes a path only from real keys", dialog=dialog)
    with actions.real_input(dialog, why) as session:
        session.press(keys)
    if not (field := until(sheets_field, READY_SECONDS, actions.checkpoint)):
        raise DeskhandError(
            Code.FAILED,
            msg("{dialog} did not ask for a folder", dialog=dialog),
            msg("look at it with ui_snapshot"),
        )
    with actions.real_input(field.window, why) as session:
        session.press(shortcuts.current().select_all)
        session.type(str(path.parent if saves else path))
        session.press("Return")
    # While the sheet stays, the dialog's button would confirm whatever was chosen before.
    if not until(lambda: not sheets_field(), READY_SECONDS, actions.checkpoint):
        raise DeskhandError(
            Code.NOT_VERIFIED,
            msg("{dialog} did not take {path}", dialog=dialog, path=path),
            msg("check that the path exists"),
        )
    if name_field and saves:
        actions.set_value(name_field, path.name, leave=False)
    _confirm_file(actions, desktop.read(dialog), name_field or root)


def _path_field(root: Element) -> Element | None:
    fields = [e for e in root.walk() if e.role == "textbox" and not e.states & {"readonly", "multiline"}]
    return next((field for field in fields if "focused" in field.states), fields[0] if fields else None)


def _confirm_file(actions: Actions, root: Element, field: Element) -> None:
    buttons = [part for part in root.walk() if part.role == "button"]
    named = [button for button in buttons if plain(button.name) in _ACCEPT]
    default = [button for button in buttons if "default" in button.states and plain(button.name) != "cancel"]
    if named or default:
        actions.click((named or default)[0])
    else:
        actions.send(field, Action.OPEN, otherwise=lambda session: session.press("Return"))
