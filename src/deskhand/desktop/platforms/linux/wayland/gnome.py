"""Sends input and takes screenshots on GNOME, through mutter's remote desktop service."""

import ctypes
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from deskhand.desktop.geometry import Point, Rect, enclosing
from deskhand.desktop.input import key_for
from deskhand.desktop.platforms.linux.keysyms import keysym
from deskhand.desktop.platforms.linux.wayland import compositor
from deskhand.desktop.platforms.linux.wayland.compositor import (
    BUTTONS,
    NEW_DEVICE_SECONDS,
    Compositor,
    WaylandDevices,
    pace,
)
from deskhand.desktop.platforms.linux.wayland.mutter import MutterSession
from deskhand.desktop.platforms.linux.wayland.wire import WaylandConnection
from deskhand.desktop.protocols import MouseButton
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

if TYPE_CHECKING:
    from PIL.Image import Image

_REACHABLE_LEVELS = 3  # plain, Shift and AltGr: mutter presses no other modifiers

_KEYCODE_OF_V = 47
_READING_TURNS = 3
_LOCK_SECONDS = 2.0


class GnomeScreen(Compositor):
    """Implements `ScreenBackend` on GNOME, which lists no windows."""

    windows = None

    def __init__(self, env: dict[str, str], wire: WaylandConnection) -> None:
        super().__init__(env, wire)
        self._open: MutterSession | None = None
        self._lock = threading.Lock()
        self.devices = RemoteDevices(env, self._session)
        self.abilities = {
            "system": "Wayland (GNOME)",
            "windows": "no: only those with a tree are listed",
            "input": "yes: keys for the active window, the mouse by screen point",
            "screenshots": compositor.program_status("gst-launch-1.0"),
            "clipboard": "yes",
            "stop": "press Caps Lock, keep moving the mouse, or stop the sharing in the top bar",
        }

    @property
    def clipboard(self) -> MutterSession:
        """Return the remote desktop session, which is also the clipboard."""
        return self._session()

    def capture(self, area: Rect) -> "Image":
        """Take one frame of a screencast of the area, through GStreamer."""
        with self._session().screencast(area) as node:
            pipeline = f"pipewiresrc path={node} num-buffers=1 ! videoconvert ! pngenc ! fdsink"
            return compositor.screenshot_from(self._env, "gst-launch-1.0", "--quiet", *pipeline.split())

    def close(self) -> None:
        """End the remote desktop session, and disconnect."""
        if self._open:
            self._open.close()
        super().close()

    def _session(self) -> MutterSession:
        """Return the session, opening a new one if the last has ended or the displays have changed."""
        area = enclosing(display.bounds for display in self.displays())
        with self._lock:
            if self._open and (self._open.ended or self._open.area != area):
                self._open.close()
                self._open = None
            self._open = self._open or MutterSession(area)
            return self._open


class RemoteDevices(WaylandDevices):
    """Implements `InputDevices`. Characters that the layout lacks are pasted, as mutter cannot press them."""

    def __init__(self, env: dict[str, str], open_session: Callable[[], MutterSession]) -> None:
        self._env, self._open_session = env, open_session
        self._current: MutterSession | None = None
        self._down: set[str] = set()
        self._layouts: list[set[int]] = []
        self._caps_lock = False  # as the person had it
        self._pressed_caps_lock = False

    def begin(self) -> None:
        """Make sure that the session's devices exist, read the layouts, and turn Caps Lock off."""
        if (session := self._open_session()) is not self._current:
            self._current = session
            self._down.clear()
            # mutter makes each device when it is first used.
            self._call("NotifyPointerMotionRelative", "dd", 0.0, 0.0)
            self._tap("shift")
            time.sleep(NEW_DEVICE_SECONDS)
        self._layouts = _keyboard_layouts(self._env)
        self._caps_lock = session.get("CapsLockState")
        self._pressed_caps_lock = False
        self._set_caps_lock(session, on=False)
        session.user_input.note_own_input()

    def end(self) -> None:
        """Put Caps Lock back as the person had it, unless the job itself toggled it."""
        if self._current and not self._current.ended:
            meant = self._pressed_caps_lock and self._current.get("CapsLockState")
            self._set_caps_lock(self._current, on=self._caps_lock != meant)

    def interruption(self) -> str | None:
        """Say whether the person has ended the sharing, pressed Caps Lock or kept giving input."""
        assert self._current
        if self._current.ended:
            return msg("the sharing of the desktop was ended")
        # The only key of the person's that mutter tells of.
        if not self._pressed_caps_lock and self._current.get("CapsLockState"):
            return msg("Caps Lock was pressed")
        if self._down:  # A held key repeats, which counts as input.
            self._current.user_input.note_own_input()
            return None
        return self._current.user_input.interruption()

    def key(self, key: str, down: bool) -> None:
        """Press or release a key. Raises UNSUPPORTED for one that no layout has."""
        if down and not any(keysym(key) in layout for layout in self._layouts):
            message = msg("the keyboard layout has no key {key!r}, and GNOME presses no other", key=key)
            raise DeskhandError(Code.UNSUPPORTED, message, msg("ui_type types any character"))
        self._pressed_caps_lock |= key == "capslock"
        self._down = self._down | {key} if down else self._down - {key}
        self._press(key, down)

    def typing(self, text: str) -> Iterator[int]:
        """Type a text key by key, or paste it whole if the layout lacks any of its characters."""
        if not all(map(self._has_key, text)):
            body = text.rstrip("\n\t")
            yield from self._paste(body)
            text = text[len(body) :]
        for character in text:
            yield 1
            self._tap(key_for(character))

    def move(self, point: Point) -> None:
        """Move the pointer to a screen point, in the pixels of the session's stream."""
        self._last_point = point
        assert self._current
        area, pixels = self._current.area, compositor.pixel_density(self._env)
        x, y = (point[0] - area.x) * pixels, (point[1] - area.y) * pixels
        self._call("NotifyPointerMotionAbsolute", "sdd", self._current.stream, x, y)
        pace()

    def button(self, button: MouseButton, down: bool) -> None:
        """Press or release a mouse button."""
        self._call("NotifyPointerButton", "ib", BUTTONS[button], down)
        pace()

    def wheel(self, right: int, down: int) -> None:
        """Scroll by one notch."""
        self._call("NotifyPointerAxisDiscrete", "ui", 1 if right else 0, right or down)
        pace()

    def _set_caps_lock(self, session: MutterSession, *, on: bool) -> None:
        if session.get("CapsLockState") != on:
            self._tap("capslock")
            until(lambda: session.get("CapsLockState") == on, _LOCK_SECONDS)

    def _has_key(self, character: str) -> bool:
        # In every layout, since mutter does not tell which one is active.
        return all(keysym(key_for(character)) in layout for layout in self._layouts)

    def _paste(self, text: str) -> Iterator[int]:
        assert self._current
        with self._current.temporary_text(text) as await_paste:
            yield len(text)
            self._press("ctrl", True)
            for down in (True, False):
                if self._has_key("v"):
                    self._press("v", down)
                else:  # On a Cyrillic or Greek layout, programs go by the key's place.
                    self._call("NotifyKeyboardKeycode", "ub", _KEYCODE_OF_V, down)
            self._press("ctrl", False)
            await_paste()
            # GTK drops a paste that it is still reading when the clipboard changes. The caller's check of
            # the focus is answered by the program itself, so each one shows that it has had time to read.
            for _ in range(_READING_TURNS):
                pace(5)
                yield 0

    def _tap(self, key: str) -> None:
        if self._current and not self._current.ended:
            self._current.tap(keysym(key))
            self._current.user_input.note_own_input()
        pace()

    def _press(self, key: str, down: bool) -> None:
        self._call("NotifyKeyboardKeysym", "ub", keysym(key), down)

    def _call(self, member: str, signature: str, *arguments: object) -> None:
        if self._current and not self._current.ended:  # Its end has released everything.
            self._current.call(member, signature, *arguments)
            self._current.user_input.note_own_input()


def _keyboard_layouts(env: dict[str, str]) -> list[set[int]]:
    """Return the keysyms that each of the person's layouts has, read from the compositor's keymap."""
    with closing(WaylandConnection(env)) as wire:
        seat = wire.bind(wire.offered("wl_seat")[0])
        wire.send(seat, 1, wire.new())  # a keyboard, whose first event brings the keymap
        wire.sync()
        keymap = b"".join(os.pread(each, os.fstat(each).st_size, 0) for each in wire.descriptors[:1])  # type: ignore[attr-defined, unused-ignore]
    return _parse_keymap(keymap) if keymap else []


def _parse_keymap(source: bytes) -> list[set[int]]:
    xkb = ctypes.CDLL("libxkbcommon.so.0")  # the compositor itself needs it
    xkb.xkb_context_new.restype = xkb.xkb_keymap_new_from_string.restype = ctypes.c_void_p
    context = ctypes.c_void_p(xkb.xkb_context_new(0))
    keymap = ctypes.c_void_p(xkb.xkb_keymap_new_from_string(context, source, 1, 0))
    symbols = ctypes.POINTER(ctypes.c_uint32)()
    found = []
    for layout in range(xkb.xkb_keymap_num_layouts(keymap) if keymap else 0):
        levels: dict[int, int] = {}  # of the first key that has each keysym, which is the one mutter takes
        for keycode in range(xkb.xkb_keymap_min_keycode(keymap), xkb.xkb_keymap_max_keycode(keymap) + 1):
            for level in range(xkb.xkb_keymap_num_levels_for_key(keymap, keycode, layout)):
                if xkb.xkb_keymap_key_get_syms_by_level(
                    keymap, keycode, layout, level, ctypes.byref(symbols)
                ):
                    levels.setdefault(symbols[0], level)
        found.append({symbol for symbol, level in levels.items() if level < _REACHABLE_LEVELS})
    xkb.xkb_keymap_unref(keymap)
    xkb.xkb_context_unref(context)
    return found
