"""Sends keys and mouse events on Windows, through SendInput."""

import ctypes
import struct
import threading
from collections.abc import Iterator

from deskhand.desktop.geometry import Point
from deskhand.desktop.input import key_for, mouse_interruption
from deskhand.desktop.platforms.windows import hwnds
from deskhand.desktop.platforms.windows.api import (
    WH_KEYBOARD_LL,
    CStruct,
    HookProc,
    kernel32,
    physical_pixels,
    user32,
    wide,
)
from deskhand.desktop.protocols import MouseButton
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_OWN_INPUT = 0x6465736B  # marks the input that deskhand sends
_WM_QUIT = 0x12
_LLKHF_UP = 0x80
_EVENT = struct.Struct("IIIIN")

_MAX_AWAITED = 16
_MOUSE_INPUT, _KEYBOARD_INPUT = "I0PiiiIIN", "I0PHHIIN8x"
_EXTENDED, _KEY_UP, _UNICODE = 1, 2, 4
_MOVE, _WHEEL, _SIDE_WHEEL, _NOTCH = 0x1, 0x800, 0x1000, 120
_BUTTON_DOWN = {"left": 0x2, "right": 0x8, "middle": 0x20}  # each one's release is the next bit
_SM_SWAPBUTTON = 23
_NO_KEY = 0xFFFF
_DESKTOP_READOBJECTS = 1
KEYS = {
    "shift": 0x10,
    "ctrl": 0x11,
    "alt": 0x12,
    "enter": 0x0D,
    "tab": 0x09,
    "escape": 0x1B,
    "backspace": 0x08,
    "pause": 0x13,
    "capslock": 0x14,
    "scrolllock": 0x91,
    **{f"f{number}": 0x6F + number for number in range(1, 25)},
}
# Without the flag these would be the number pad's, or the left-hand key.
EXTENDED_KEYS = {
    "pageup": 0x21,
    "pagedown": 0x22,
    "end": 0x23,
    "home": 0x24,
    "left": 0x25,
    "up": 0x26,
    "right": 0x27,
    "down": 0x28,
    "print": 0x2C,
    "insert": 0x2D,
    "delete": 0x2E,
    "super": 0x5B,
    "menu": 0x5D,
    "numlock": 0x90,
    "altgr": 0xA5,
}
_SHIFT_STATES = {0x100: "shift", 0x200: "ctrl", 0x400: "alt"}


class _StopKeyHook:
    """Notices the person pressing Esc, with a low-level hook on a thread of its own.

    It keeps no other key.
    """

    def __init__(self) -> None:
        self.pressed = False
        self._listening = threading.Event()
        self._thread = threading.Thread(target=self._listen, name="stop key", daemon=True)
        self._thread.start()
        self._listening.wait()

    def close(self) -> None:
        """End the thread, which removes the hook."""
        # The request fails until the thread has its queue.
        while self._thread.is_alive():
            user32.PostThreadMessageW(self._thread.native_id, _WM_QUIT, 0, 0)
            self._thread.join(0.05)

    def _listen(self) -> None:
        callback = HookProc(self._on_key)
        hook = user32.SetWindowsHookExW(WH_KEYBOARD_LL, callback, kernel32.GetModuleHandleW(None), 0)
        self._listening.set()
        while user32.GetMessageW(CStruct("8P"), 0, 0, 0) > 0:  # Windows calls the hook from in here
            pass
        user32.UnhookWindowsHookEx(hook)

    def _on_key(self, code: int, kind: int, event: int) -> int:
        if code >= 0:
            key, _, flags, _, mark = _EVENT.unpack(ctypes.string_at(event, _EVENT.size))
            self.pressed |= key == KEYS["escape"] and not flags & _LLKHF_UP and mark != _OWN_INPUT
        return user32.CallNextHookEx(0, code, kind, event)


class SendInputDevices:
    """Implements `InputDevices` with SendInput."""

    def __init__(self) -> None:
        self._stop_key: _StopKeyHook | None = None
        self._pointer: Point = (0, 0)
        self._down: set[str] = set()
        self._unread = 0

    def begin(self) -> None:
        """Remember where the pointer is, and start watching for Esc."""
        self._pointer = self.where()
        self._stop_key = _StopKeyHook()

    def end(self) -> None:
        """Stop watching for Esc."""
        if self._stop_key:
            self._stop_key.close()
        self._stop_key = None

    def interruption(self) -> str | None:
        """Say whether the person has pressed Esc or moved the mouse since `begin`."""
        if self._stop_key and self._stop_key.pressed:
            return msg("Esc was pressed")
        return mouse_interruption(self._pointer, self.where())

    def keyboard_taken(self) -> bool:
        """Tell whether the lock screen or an administrator prompt is up, on a desktop that we cannot open."""
        desktop = user32.OpenInputDesktop(0, False, _DESKTOP_READOBJECTS)
        return not (desktop and user32.CloseDesktop(desktop))

    def key(self, key: str, down: bool) -> None:
        """Press or release a key, with the modifiers that the foreground window's layout needs for it."""
        if down:
            hwnds.check_reachable(user32.GetForegroundWindow())
        self._down = self._down | {key} if down else self._down - {key}
        if key in KEYS or key in EXTENDED_KEYS:
            self._send(_named_key_event(key, down))
            return
        found = _virtual_key(key)
        if found == _NO_KEY:
            self._send(*(_unicode_events(key) if down else ()))
            return
        shifts = [
            name for bit, name in _SHIFT_STATES.items() if down and found & bit and name not in self._down
        ]
        self._send(
            *(_named_key_event(name, down=True) for name in shifts),
            _key_event(found & 0xFF, 0 if down else _KEY_UP),
            *(_named_key_event(name, down=False) for name in shifts),
        )

    def typing(self, text: str) -> Iterator[int]:
        """Type a text as Unicode characters, which no layout, Caps Lock or input method changes."""
        hwnds.check_reachable(user32.GetForegroundWindow())
        for key in map(key_for, text):
            yield 1
            if key in KEYS:
                self._send(_named_key_event(key, True), _named_key_event(key, False))
            else:
                self._send(*_unicode_events(key))

    @physical_pixels()
    def where(self) -> Point:
        """Return the cursor's position in physical pixels."""
        point = CStruct("2i")
        user32.GetCursorPos(point)
        return point.values[0], point.values[1]

    def move(self, point: Point) -> None:
        """Move the cursor, and remember where it landed."""
        # SendInput's own places are 65,536ths of the screen, and round to the wrong pixel.
        with physical_pixels():
            user32.SetCursorPos(*point)
        self._send(_mouse_event(_MOVE))
        self._pointer = self.where()

    def button(self, button: MouseButton, down: bool) -> None:
        """Press or release a mouse button, allowing for swapped buttons."""
        if button != "middle" and user32.GetSystemMetrics(_SM_SWAPBUTTON):
            button = "right" if button == "left" else "left"
        self._send(_mouse_event(_BUTTON_DOWN[button] << (0 if down else 1)))

    def wheel(self, right: int, down: int) -> None:
        """Scroll by one notch."""
        self._send(
            _mouse_event(_SIDE_WHEEL, right * _NOTCH) if right else _mouse_event(_WHEEL, -down * _NOTCH)
        )

    def settle(self) -> bool:
        """Give the foreground program time to read what was sent. Returns False if it does not respond."""
        unread, self._unread = self._unread, 0
        return hwnds.catch_up(user32.GetForegroundWindow(), min(unread, _MAX_AWAITED))

    def _send(self, *events: bytes) -> None:
        self._unread += len(events)
        if events and user32.SendInput(len(events), b"".join(events), len(events[0])) != len(events):
            hint = msg("unlock the screen; over Remote Desktop, keep its window open and not minimized")
            raise DeskhandError(Code.FAILED, msg("Windows refused the input"), hint)


def _virtual_key(character: str) -> int:
    """Return the virtual key and shift state that give a character in the foreground window's layout."""
    layout = user32.GetKeyboardLayout(hwnds.creator(user32.GetForegroundWindow()).thread)
    found = user32.VkKeyScanExW(ord(character), layout) & 0xFFFF if ord(character) <= 0xFFFF else _NO_KEY
    if found == _NO_KEY and character.isascii() and character.isalnum():
        return ord(character.upper())  # Ctrl+S is the same key on a Russian layout, which has no S.
    return found


def nudge() -> None:
    """Send a mouse event that changes nothing, so that this process is the one that gave the last input."""
    event = _mouse_event(0)
    user32.SendInput(1, event, len(event))


def _mouse_event(flags: int, amount: int = 0) -> bytes:
    return struct.pack(_MOUSE_INPUT, 0, 0, 0, amount, flags, 0, _OWN_INPUT)


def _key_event(code: int, flags: int) -> bytes:
    return struct.pack(_KEYBOARD_INPUT, 1, code, user32.MapVirtualKeyW(code, 0), flags, 0, _OWN_INPUT)


def _named_key_event(key: str, down: bool) -> bytes:
    flags = (_EXTENDED if key in EXTENDED_KEYS else 0) | (0 if down else _KEY_UP)
    return _key_event(KEYS.get(key) or EXTENDED_KEYS[key], flags)


def _unicode_events(character: str) -> list[bytes]:
    return [
        struct.pack(_KEYBOARD_INPUT, 1, 0, unit, _UNICODE | up, 0, _OWN_INPUT)
        for (unit,) in struct.iter_unpack("H", wide(character)[:-2])
        for up in (0, _KEY_UP)
    ]
