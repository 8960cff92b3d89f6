"""The names of keys. A key is one character, or one of `NAMED`, on every system."""

import difflib
import re
import unicodedata

from deskhand.errors import Code, DeskhandError

MAX_TEXT = 100_000
MAX_CHORDS = 1_000

MODIFIERS = ("ctrl", "shift", "alt", "super", "altgr")
NAMED = (
    *MODIFIERS,
    *("enter", "tab", "escape", "backspace", "delete", "insert", "home", "end", "pageup", "pagedown"),
    *("left", "up", "right", "down", "menu", "print", "pause", "capslock", "numlock", "scrolllock"),
    *(f"f{number}" for number in range(1, 25)),
)
_SPELLINGS = {
    **dict.fromkeys(("control", "controll", "ctl"), "ctrl"),
    **dict.fromkeys(("cmd", "command", "meta", "win", "windows", "superl"), "super"),
    **dict.fromkeys(("return", "kpenter"), "enter"),
    **{f"arrow{way}": way for way in ("left", "up", "right", "down")},
    "shiftl": "shift",
    "altl": "alt",
    "option": "alt",
    "esc": "escape",
    "del": "delete",
    "ins": "insert",
    "pgup": "pageup",
    "prior": "pageup",
    "pgdn": "pagedown",
    "next": "pagedown",
    "printscreen": "print",
    "space": " ",
    "plus": "+",
    "minus": "-",
    "equal": "=",
    "comma": ",",
    "period": ".",
    "slash": "/",
    **{name: name for name in NAMED},
}


def chords(keys: str) -> list[list[str]]:
    """`ctrl+a Delete` as [["ctrl", "a"], ["delete"]]."""
    words = re.sub(r"(?<=\w\w) \+ (?=\S)", "+", keys).split()
    if not words:
        raise DeskhandError(Code.INVALID_ARGS, "no keys were given", "name them as in ctrl+s, or space")
    if len(words) > MAX_CHORDS:
        raise DeskhandError(Code.LIMIT, f"more than {MAX_CHORDS:,} keys at once", "send them in parts")
    return [_chord(word) for word in words]


def typable(text: str) -> str:
    """The text with each line end as one newline, if keys can type all of it."""
    if len(text) > MAX_TEXT:
        message = f"more than {MAX_TEXT:,} characters to type"
        raise DeskhandError(Code.LIMIT, message, "paste them: ui_clipboard_set, then ui_press ctrl+v")
    text = re.sub(r"\r\n?", "\n", text)
    for position, character in enumerate(text, 1):
        if character not in "\n\t" and not _is_typable(character):
            message = f"character {position} of the text is a control code, which no key types"
            raise DeskhandError(Code.INVALID_ARGS, message, "remove it; ui_press sends keys such as Escape")
    return text


def key_for(character: str) -> str:
    return {"\n": "enter", "\t": "tab"}.get(character, character)


def _chord(word: str) -> list[str]:
    names = re.split(r"(?<=[^+])\+", word)
    keys = [_key(name, word) for name in names]
    # People write Ctrl+S for ctrl+s, and do not mean Shift.
    return [key.lower() if key.isascii() else key for key in keys] if len(keys) > 1 else keys


def _key(name: str, word: str) -> str:
    if len(name) == 1 and _is_typable(name):
        return name
    if key := _SPELLINGS.get(re.sub("[_-]", "", name.lower())):
        return key
    near = difflib.get_close_matches(name[:20].lower(), _SPELLINGS, n=1)
    hint = f"did you mean {near[0]}? " if near else ""
    hint += "Join keys with +, as in ctrl+shift+s; ui_type types text"
    raise DeskhandError(Code.INVALID_ARGS, f"{word[:40]!r} is not a key or a chord", hint)


def _is_typable(character: str) -> bool:
    return unicodedata.category(character) not in ("Cc", "Cs")
