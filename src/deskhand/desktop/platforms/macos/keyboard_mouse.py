"""Sends keys and mouse events on macOS, through CGEvent.

xa11y's own input would not do: it presses a held button at (0, 0), and does not tell where the pointer is.
"""

import time
from collections.abc import Iterator
from typing import Any

from deskhand.desktop.geometry import Point
from deskhand.desktop.input import key_for, mouse_interruption
from deskhand.desktop.platforms.macos.frameworks import AppKit, Quartz, require
from deskhand.desktop.protocols import MouseButton
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_SETTLE_SECONDS = 0.05  # macOS does not tell when a program has read an event
_LINES_A_NOTCH = 3
_FLAGS = {"shift": 0x20000, "ctrl": 0x40000, "alt": 0x80000, "altgr": 0x80000, "super": 0x100000}
# Codes are places on the keyboard. These are the characters in those places on a US one.
_PLAIN = "asdfhgzxcv\0bqweryt123465=97-80]ou[ip\0lj'k;\\,/nm.\0 `"
_SHIFTED = 'ASDFHGZXCV\0BQWERYT!@#$^%+(&_*)}OU{IP\0LJ"K:|<?NM>\0\0~'
_FUNCTION_KEYS = bytes.fromhex("7a 78 63 76 60 61 62 64 65 6d 67 6f 69 6b 71 6a 40 4f 50 5a")
_CODES = {
    **{key: code for keys in (_PLAIN, _SHIFTED) for code, key in enumerate(keys)},
    **{f"f{number}": code for number, code in enumerate(_FUNCTION_KEYS, 1)},
    "enter": 0x24,
    "tab": 0x30,
    "backspace": 0x33,
    "escape": 0x35,
    "super": 0x37,
    "shift": 0x38,
    "capslock": 0x39,
    "alt": 0x3A,
    "ctrl": 0x3B,
    "altgr": 0x3D,
    "insert": 0x72,
    "home": 0x73,
    "pageup": 0x74,
    "delete": 0x75,
    "end": 0x77,
    "pagedown": 0x79,
    "left": 0x7B,
    "right": 0x7C,
    "down": 0x7D,
    "up": 0x7E,
}
# The button's number, and the events for down, up and dragged.
_BUTTONS = {"left": (0, 1, 2, 6), "right": (1, 3, 4, 7), "middle": (2, 25, 26, 27)}


class CGEventDevices:
    """Implements `InputDevices` by posting CGEvents."""

    def __init__(self) -> None:
        self._keys: set[str] = set()
        self._buttons: list[MouseButton] = []
        self._pointer: Point = (0, 0)
        # The last click's button, its time, and its number in a row of quick clicks.
        self._last_click: tuple[MouseButton | None, float, int] = (None, 0.0, 0)

    def begin(self) -> None:
        """Check the Accessibility permission, and remember where the pointer is."""
        require("Accessibility")
        self._pointer = self.where()
        self._last_click = (None, 0.0, 0)

    def end(self) -> None:
        """Do nothing, since nothing was changed in order to type."""

    def interruption(self) -> str | None:
        """Say whether the person is holding Esc or has moved the mouse."""
        is_down = Quartz.CGEventSourceKeyState(Quartz.kCGEventSourceStateHIDSystemState, _CODES["escape"])
        if is_down and "escape" not in self._keys:
            return msg("Esc was pressed")
        return mouse_interruption(self._pointer, self.where())

    def keyboard_taken(self) -> bool:
        """Tell whether the screen is locked."""
        session = Quartz.CGSessionCopyCurrentDictionary()
        return not session or bool(session.get("CGSSessionScreenIsLocked"))

    def key(self, key: str, down: bool) -> None:
        """Press or release a key. Raises UNSUPPORTED for a named key that a Mac lacks."""
        if key not in _CODES and len(key) > 1:
            if down:
                raise DeskhandError(
                    Code.UNSUPPORTED, msg("a Mac has no {key} key", key=key), msg("use the program's menus")
                )
            return
        self._keys = self._keys | {key} if down else self._keys - {key}
        self._stroke(key, down)

    def typing(self, text: str) -> Iterator[int]:
        """Type a text as Unicode key events, yielding 1 before each character."""
        for key in map(key_for, text):
            yield 1
            self._stroke(key, down=True)
            self._stroke(key, down=False)

    def where(self) -> Point:
        """Return the pointer's position."""
        place = Quartz.CGEventGetLocation(Quartz.CGEventCreate(None))
        return round(place.x), round(place.y)

    def move(self, point: Point) -> None:
        """Move the pointer, as a drag if a button is held."""
        number, *_, kind = _BUTTONS[self._buttons[0]] if self._buttons else (0, Quartz.kCGEventMouseMoved)
        self._pointer, self._last_click = point, (None, 0.0, 1)
        self._post(Quartz.CGEventCreateMouseEvent(None, kind, point, number))
        self.settle()  # A pointer still in its old place would look as if the person had moved it.

    def button(self, button: MouseButton, down: bool) -> None:
        """Press or release a mouse button, counting quick clicks as a double or triple one."""
        last, when, count = self._last_click
        if down:  # A program knows a double click by this count, and not by the time.
            follows = last == button and time.monotonic() - when < AppKit.NSEvent.doubleClickInterval()
            count = count + 1 if follows else 1
            self._last_click = (button, time.monotonic(), count)
        self._buttons = [each for each in self._buttons if each != button] + ([button] if down else [])
        number, press, release, _ = _BUTTONS[button]
        event = Quartz.CGEventCreateMouseEvent(None, press if down else release, self._pointer, number)
        Quartz.CGEventSetIntegerValueField(event, Quartz.kCGMouseEventClickState, count)
        self._post(event)

    def wheel(self, right: int, down: int) -> None:
        """Scroll by one notch, which is three lines."""
        lines = (-down * _LINES_A_NOTCH, -right * _LINES_A_NOTCH)
        self._post(Quartz.CGEventCreateScrollWheelEvent(None, Quartz.kCGScrollEventUnitLine, 2, *lines))

    def settle(self) -> bool:
        """Pause briefly, since macOS does not tell when a program has read an event."""
        time.sleep(_SETTLE_SECONDS)
        return True

    def _stroke(self, key: str, down: bool) -> None:
        event = Quartz.CGEventCreateKeyboardEvent(None, _CODES.get(key, 0), down)
        if len(key) == 1:  # The event then gives this character on any layout.
            Quartz.CGEventKeyboardSetUnicodeString(event, len(key.encode("utf-16-le")) // 2, key)
        self._post(event, shifted=len(key) == 1 and key in _SHIFTED)

    def _post(self, event: Any, *, shifted: bool = False) -> None:
        # The system's own record of the modifiers lags behind the events that we post.
        keys = self._keys | {"shift"} if shifted else self._keys
        held = {_FLAGS[key] for key in keys if key in _FLAGS}
        Quartz.CGEventSetFlags(event, sum(held))
        Quartz.CGEventPost(Quartz.kCGHIDEventTap, event)
