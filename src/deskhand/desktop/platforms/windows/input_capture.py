"""Records input on Windows. A low-level hook gets each event before the program, and holds it meanwhile."""

import ctypes
import struct

from deskhand.desktop.geometry import Point
from deskhand.desktop.input import MODIFIERS
from deskhand.desktop.input_capture import (
    BADGE,
    ClickEvent,
    DropEvent,
    InputSink,
    KeyEvent,
    WheelEvent,
    is_drag,
)
from deskhand.desktop.platforms.windows import hwnds, windows
from deskhand.desktop.platforms.windows.api import (
    WH_KEYBOARD_LL,
    WH_MOUSE_LL,
    CStruct,
    HookProc,
    kernel32,
    physical_pixels,
    user32,
    wide,
)
from deskhand.desktop.platforms.windows.keyboard_mouse import EXTENDED_KEYS, KEYS
from deskhand.desktop.protocols import MouseButton
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

HOLD_SECONDS = 0.25  # Windows silently removes a hook that takes 300 ms

_KEY_DOWN = (0x100, 0x104)
_BUTTON_DOWN: dict[int, MouseButton] = {0x201: "left", 0x204: "right", 0x207: "middle"}
_LEFT_UP, _WHEEL = 0x202, 0x20A
_MODIFIERS = {"ctrl": (0x11,), "alt": (0x12,), "super": (0x5B, 0x5C), "shift": (0x10,)}
_MODIFIER_KEYS = (0x10, 0x11, 0x12, 0x5B, 0x5C, *range(0xA0, 0xA6))
_NAMES = {number: name for name, number in (KEYS | EXTENDED_KEYS).items() if name not in MODIFIERS}
_MAPVK_VK_TO_CHAR = 2
_TOPMOST_TOOL_UNFOCUSED = 0x8 | 0x80 | 0x8000000
_VISIBLE_POPUP_CENTRED = 0x10000000 | 0x80000000 | 0x800000 | 0x201
_BADGE_WIDTH, _BADGE_HEIGHT = 420, 28
_POLL_MS = 50


@physical_pixels()
def listen(pid: int, sink: InputSink) -> None:
    """Report the input that goes to a process, until the sink is stopped."""
    for hwnd in hwnds.top_windows():
        if hwnds.creator(hwnd).pid == pid:
            hwnds.check_reachable(hwnd)  # A hook gets none of an elevated program's input.
    place = ((user32.GetSystemMetrics(0) - _BADGE_WIDTH) // 2, 0, _BADGE_WIDTH, _BADGE_HEIGHT)
    looks = (_TOPMOST_TOOL_UNFOCUSED, wide("Static"), wide(BADGE), _VISIBLE_POPUP_CENTRED)
    badge = user32.CreateWindowExW(*looks, *place, 0, 0, 0, None)
    source, module = _InputHooks(pid, sink, badge), kernel32.GetModuleHandleW(None)
    callbacks = {WH_KEYBOARD_LL: HookProc(source.on_key), WH_MOUSE_LL: HookProc(source.on_mouse)}
    hooks = [user32.SetWindowsHookExW(kind, callback, module, 0) for kind, callback in callbacks.items()]
    try:
        if not all(hooks):
            raise DeskhandError(
                Code.FAILED, msg("Windows refused to let deskhand record input"), msg("check its policies")
            )
        user32.SetTimer(badge, 1, _POLL_MS, None)
        sink.ready()
        message = CStruct("8P")
        while not sink.stopped.is_set() and user32.GetMessageW(message, 0, 0, 0) > 0:  # calls the hooks
            user32.DispatchMessageW(message)
    finally:
        for hook in hooks:
            user32.UnhookWindowsHookEx(hook)
        user32.DestroyWindow(badge)


class _InputHooks:
    """Holds the hook procedures that report one program's clicks and keys to the sink."""

    def __init__(self, pid: int, sink: InputSink, badge: int) -> None:
        self._pid, self._sink, self._badge = pid, sink, badge
        self._pressed: Point | None = None

    def on_mouse(self, code: int, kind: int, event: int) -> int:
        """Handle a WH_MOUSE_LL event, and pass it on."""
        if code >= 0 and kind in (*_BUTTON_DOWN, _LEFT_UP, _WHEEL):
            self._mouse(kind, struct.unpack("ii", ctypes.string_at(event, 8)))
        return user32.CallNextHookEx(0, code, kind, event)

    def on_key(self, code: int, kind: int, event: int) -> int:
        """Handle a WH_KEYBOARD_LL event, and pass it on."""
        if code >= 0 and kind in _KEY_DOWN and hwnds.creator(user32.GetForegroundWindow()).pid == self._pid:
            (number,) = struct.unpack("I", ctypes.string_at(event, 4))
            if number not in _MODIFIER_KEYS:
                key = KeyEvent(_name(number), _modifiers())
                self._sink.put(key, HOLD_SECONDS if key.is_worth_holding else 0)
        return user32.CallNextHookEx(0, code, kind, event)

    def _mouse(self, kind: int, point: Point) -> None:
        if kind == _LEFT_UP:
            if self._pressed and is_drag(self._pressed, point):
                self._sink.put(DropEvent(point))
            self._pressed = None
            return
        if kind in _BUTTON_DOWN and hwnds.outline(self._badge).holds(*point):
            self._sink.stopped.set()
            return
        # Not WindowFromPoint, which would wait for a program that is waiting for this hook.
        shown = (each for each in hwnds.top_windows() if windows.is_shown(each))
        front = next((each for each in shown if hwnds.frame(each).holds(*point)), 0)
        if not front or hwnds.creator(front).pid != self._pid:
            return
        if kind == _WHEEL:
            self._sink.put(WheelEvent(point))
            return
        self._pressed = point
        for window in windows.describe_windows([front]):
            self._sink.put(
                ClickEvent(point, _BUTTON_DOWN[kind], window.kind == "popup", window.id), HOLD_SECONDS
            )


def _name(number: int) -> str:
    if name := _NAMES.get(number):
        return name
    character = user32.MapVirtualKeyW(number, _MAPVK_VK_TO_CHAR)
    return chr(character).lower() if 0x20 <= character < 0x10000 else ""


def _modifiers() -> tuple[str, ...]:
    """Return the modifiers that are held. AltGr looks like Ctrl with Alt, and is left out as it types."""
    down = [name for name, keys in _MODIFIERS.items() if any(map(_is_down, keys))]
    return tuple(
        name for name in down if name == "shift" or not ("ctrl" in down and _is_down(EXTENDED_KEYS["altgr"]))
    )


def _is_down(key: int) -> bool:
    return bool(user32.GetAsyncKeyState(key) & 0x8000)
