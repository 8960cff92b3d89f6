"""Tells whether what a call types or pastes goes into a password field."""

import re
from contextlib import suppress

from deskhand.desktop.element import Element
from deskhand.desktop.windows import is_terminal
from deskhand.errors import DeskhandError
from deskhand.gate.redaction import TypedText
from deskhand.gate.run import Call
from deskhand.gate.tool import TypedArgument
from deskhand.redaction import passwords
from deskhand.tools.desktop.targets import desktop_of, locator_of, may_see, prepared_window, screen_of

_PASTES = re.compile(r"(?i)(?:ctrl|control|cmd|command|super|meta)\+(?:shift\+)?v\b|shift\+ins|^\W*paste\b")
_CHARACTER_KEY = re.compile(r"(?i)(?<!\S)(?:(shift)\+)?(\S)(?!\S)")


def takes_password(element: Element, text: str = "") -> bool:
    """Return whether a field takes a password or, for a window, any field that this text may reach."""
    if element.role == "textbox" or element.parent:
        is_labelled_so = element.role == "textbox" and passwords.is_label(element.name)
        return is_labelled_so or "password" in element.states
    fields = [part for part in element.walk() if part.role == "textbox" and part.showing]
    focused = [part for part in fields if "focused" in part.states]
    moves_on = re.search(r"(?i)[\t\n].|\btab .", text, re.S)
    return any(map(takes_password, fields if moves_on or not focused else focused))


def judge(call: Call, element: Element, *, again: bool = False) -> None:
    """Keep what the call types out of the audit log, if the element takes a password.

    GTK 4 shows that a field is a password's only once there is text in it, so it is judged `again` then.
    """
    if call.typed is None or call.typed.is_password:
        return
    if _has_no_fields(element):
        _judge_by_screen(call, call.typed, element, again)
        return
    if again and not element.parent:
        with suppress(DeskhandError):
            desktop_of(call).refresh(
                [it for it in element.walk() if it.role == "textbox" and "focused" in it.states]
            )
    call.note_field(takes_password(element, call.typed.text))


def _has_no_fields(element: Element) -> bool:
    """Tell whether keys go to a terminal, or to a window with no tree."""
    if element.parent:
        return element.role == "terminal"
    is_in_terminal = any(it.role == "terminal" and "focused" in it.states for it in element.walk())
    return is_in_terminal or not element.window.handle


def _judge_by_screen(call: Call, typed: TypedText, element: Element, again: bool) -> None:
    """Take a text for a password if the window asks for one, and the text does not show once it is typed."""
    if not again:
        call.note_field(None if _asks_for_password(call, element) else False)
    elif typed.is_password is None:
        shown = "".join("".join(_lines(call, element)).split())
        hidden = [it for it in re.split(r"[\t\r\n]+", typed.text) if "".join(it.split()) not in shown]
        call.note_field(bool(hidden))


def _asks_for_password(call: Call, element: Element) -> bool:
    lines = _lines(call, element)
    if is_terminal(element.window.app) or element.window.handle:
        lines = lines[-3:]  # OCR may split the prompt's line, and reads the cursor as a character
    return any(map(passwords.is_label, [element.window.title, *lines]))


def _lines(call: Call, element: Element) -> list[str]:
    """Read a terminal's text, or by OCR a window's."""
    with suppress(DeskhandError):
        parts = list(desktop_of(call).look(element.window).walk())[1:]
        texts = [it.value or "" for it in parts if it.role == "terminal"]
        texts = texts or [f"{it.name} {it.value or ''}" for it in parts]
        return [line for text in texts for line in text.splitlines() if line.strip()]
    return []


def before_pasting(call: Call, element: Element, command: str) -> None:
    """Keep the clipboard's text out of the audit log, if these keys or this item paste it as a password."""
    root = element.root
    if not _PASTES.search(command):
        return
    is_password = _asks_for_password(call, root) if _has_no_fields(root) else takes_password(root, command)
    if is_password:
        with suppress(DeskhandError):
            call.redact([screen_of(call).clipboard().read().text or ""])


def _look(call: Call) -> bool | None:
    """Judge the field of a call that has not got as far as its field. Returns None if it cannot be seen."""
    window, target = prepared_window(call), call.args.get("target")
    if not (call.typed and window and window.handle and window.responding and may_see(call, window)):
        return None
    with suppress(DeskhandError):
        found = locator_of(call).matches(window, str(target)) if target else [desktop_of(call).read(window)]
        if found and not any(map(_has_no_fields, found)):
            return any(takes_password(each, call.typed.text) for each in found)
    return None


def _typed_text(text: str) -> list[str]:
    return [text, *re.split(r"[\t\r\n]+", text)] if text else []


def _pressed_text(keys: str) -> list[str]:
    letters = "".join(key.upper() if shift else key for shift, key in _CHARACTER_KEY.findall(keys))
    return [keys, letters] if letters else []


SETS_VALUE = TypedArgument("value", lambda text: [text] if text else [], _look)
TYPES_TEXT = TypedArgument("text", _typed_text, _look)
PRESSES_KEYS = TypedArgument("keys", _pressed_text, _look)
