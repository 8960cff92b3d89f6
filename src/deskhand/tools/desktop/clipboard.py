"""Defines the tools that read and change the clipboard's text."""

from typing_extensions import TypedDict

from deskhand.desktop import shortcuts
from deskhand.desktop.platforms.clipboard import SECONDS, check_size
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.run import Call
from deskhand.gate.tool import tool
from deskhand.i18n import msg
from deskhand.tools.desktop.action_runner import Delivered
from deskhand.tools.desktop.targets import desktop_of, screen_of


class ClipboardText(TypedDict):
    """Holds the clipboard's text."""

    text: str


@tool(effect=Effect.DESKTOP, untrusted=True, render=lambda data: data["text"])
def ui_clipboard_get(call: Call) -> ClipboardText:
    """Read the clipboard's text, as after ctrl+c in a window that has no tree.

    Example: deskhand ui clipboard-get
    """
    copied = screen_of(call).clipboard().read()
    if copied.concealed:
        message = msg("the clipboard holds a password, which is never read out")
        raise DeskhandError(
            Code.DENIED, message, msg("ui_press {keys} pastes it unseen", keys=shortcuts.current().paste)
        )
    if copied.pid:
        for app in {window.app for window in desktop_of(call).windows() if window.pid == copied.pid}:
            call.authorize(Intent(app=app))
    if copied.text is None:
        call.notes.append(msg("the clipboard holds no text"))
    return {"text": copied.text or ""}


@tool(effect=Effect.DESKTOP, render=lambda _: msg("the text is on the clipboard"))
def ui_clipboard_set(call: Call, text: str) -> Delivered:
    """Put text on the clipboard, in place of what is there. ui_press ctrl+v (Mac: cmd+v) pastes it.

    Example: deskhand ui clipboard-set --text "Acme Ltd"
    """
    try:
        check_size(len(text.encode()))
    except UnicodeEncodeError:
        raise DeskhandError(
            Code.INVALID_ARGS, msg("the text is not valid Unicode"), msg("pass it as UTF-8")
        ) from None
    return _write(call, text or None)


@tool(effect=Effect.DESKTOP, render=lambda _: msg("the clipboard is empty"))
def ui_clipboard_clear(call: Call) -> Delivered:
    """Empty the clipboard.

    Example: deskhand ui clipboard-clear
    """
    return _write(call, None)


def _write(call: Call, text: str | None) -> Delivered:
    clipboard = screen_of(call).clipboard()
    secret = call.secret and text is not None
    clipboard.write(text, secret)
    meant = (None, True) if secret else (text, False)
    if not until(lambda: clipboard.read()[:2] == meant, SECONDS / 2, call.checkpoint):
        message = msg("the clipboard reads back with other text")
        raise DeskhandError(Code.NOT_VERIFIED, message, msg("a clipboard manager may have changed it"))
    return {"delivery": "unverified" if secret else "verified"}
