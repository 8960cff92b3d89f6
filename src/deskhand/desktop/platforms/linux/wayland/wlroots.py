"""Works the screen on sway and other wlroots compositors.

Input goes through a virtual keyboard and pointer, screenshots through grim, and the clipboard through
wl-clipboard. Only sway lists its windows, over its own socket.
"""

import json
import os
import socket
import struct
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from deskhand.desktop import input
from deskhand.desktop.geometry import Point, Rect, ScreenWindow, WindowState, enclosing
from deskhand.desktop.platforms import clipboard
from deskhand.desktop.platforms.linux.keysyms import keysym
from deskhand.desktop.platforms.linux.wayland import compositor
from deskhand.desktop.platforms.linux.wayland.compositor import (
    BUTTONS,
    NEW_DEVICE_SECONDS,
    Compositor,
    IdleTimer,
    UserInputDetector,
    WaylandDevices,
    pace,
)
from deskhand.desktop.platforms.linux.wayland.wire import WaylandConnection
from deskhand.desktop.protocols import ClipboardContent, MouseButton
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

if TYPE_CHECKING:
    from PIL.Image import Image


KEYBOARD, POINTER = "zwp_virtual_keyboard_manager_v1", "zwlr_virtual_pointer_manager_v1"

_MASKS = {"shift": 1, "ctrl": 4, "alt": 8, "super": 64, "altgr": 128}
# Where a US keyboard has each key (Linux's codes), for programs that go by place rather than by symbol.
_ROWS = {2: "1234567890-=", 16: "qwertyuiop[]", 30: "asdfghjkl;'`", 43: "\\zxcvbnm,./"}
_KEYCODES = {
    **{key: first + index for first, row in _ROWS.items() for index, key in enumerate(row)},
    "escape": 1,
    "backspace": 14,
    "tab": 15,
    "enter": 28,
    "ctrl": 29,
    "shift": 42,
    "alt": 56,
    " ": 57,
    "capslock": 58,
    "numlock": 69,
    "scrolllock": 70,
    "f11": 87,
    "f12": 88,
    "print": 99,
    "altgr": 100,
    "home": 102,
    "up": 103,
    "pageup": 104,
    "left": 105,
    "right": 106,
    "end": 107,
    "down": 108,
    "pagedown": 109,
    "insert": 110,
    "delete": 111,
    "pause": 119,
    "super": 125,
    "menu": 127,
    **{f"f{number}": 58 + number for number in range(1, 11)},
}
_SHIFTED = dict(zip("1234567890-=[];'`\\,./", '!@#$%^&*()_+{}:"~|<>?', strict=True))
_LENDABLE = [_KEYCODES[key] for row in _ROWS.values() for key in row]

_IPC_SECONDS = 15
_IPC_HEADER = struct.Struct("=6sII")
_COMMAND, _TREE, _BINDING_STATE = 0, 4, 12  # types of IPC message
_MODE = "deskhand: Esc stops"  # sway's bar shows it


class WlrootsScreen(Compositor):
    """Implements `ScreenBackend` on a compositor that has wlroots' virtual input protocols."""

    def __init__(self, env: dict[str, str], wire: WaylandConnection) -> None:
        super().__init__(env, wire)
        self.windows = SwayWindows(env["SWAYSOCK"]) if env.get("SWAYSOCK") else None
        self.clipboard = WlClipboard(env)
        self.abilities = {
            "system": "Wayland (sway)" if self.windows else "Wayland (wlroots)",
            "windows": "yes" if self.windows else "no: only those with a tree are listed",
            "input": "yes",
            "screenshots": compositor.program_status("grim"),
            "clipboard": compositor.program_status("wl-copy"),
            "stop": "press Esc, or keep moving the mouse" if self.windows else "keep moving the mouse",
        }

    @cached_property
    def devices(self) -> "VirtualDevices":
        """Return the virtual keyboard and pointer, which are created on first use."""
        return VirtualDevices(self._env, self.windows)

    def capture(self, area: Rect) -> "Image":
        """Take a screenshot of an area with grim."""
        region = f"{area.x},{area.y} {area.width}x{area.height}"
        return compositor.screenshot_from(self._env, "grim", "-t", "ppm", "-g", region, "-")

    def close(self) -> None:
        """Remove the virtual devices, and disconnect."""
        if "devices" in vars(self):
            self.devices.close()
        super().close()


class VirtualDevices(WaylandDevices):
    """Implements `InputDevices`. Its keyboard has its own keymap, so the person's layout does not matter."""

    def __init__(self, env: dict[str, str], sway: "SwayWindows | None") -> None:
        self._env, self._sway = env, sway
        self._wire = wire = WaylandConnection(env)
        seat = wire.bind(wire.offered("wl_seat")[0])
        managers = [wire.bind(wire.offered(name)[0]) for name in (KEYBOARD, POINTER)]
        self._keyboard, self._pointer = wire.new(), wire.new()
        wire.send(managers[0], 0, seat, self._keyboard)
        wire.send(managers[1], 0, seat, self._pointer)
        self._user_input = UserInputDetector(IdleTimer(wire, seat))
        self._keycodes: dict[str, int] = {}
        self._down: dict[str, int] = {}
        self._send_keymap([])
        time.sleep(NEW_DEVICE_SECONDS)

    def begin(self) -> None:
        """Start watching for the person's input, and on sway for Esc."""
        self._user_input.note_own_input()
        if self._sway:
            self._sway.arm_stop_key()

    def end(self) -> None:
        """Give Esc back to the person's own bindings."""
        if self._sway:
            self._sway.disarm_stop_key()

    def interruption(self) -> str | None:
        """Say whether the person has pressed Esc or kept giving input."""
        if self._sway and not self._sway.stop_key_armed():
            return msg("Esc was pressed")
        return self._user_input.interruption()

    def key(self, key: str, down: bool) -> None:
        """Press or release a key. Our own Esc does not count as the stop key."""
        if down and key not in self._keycodes:
            self._send_keymap([key])
        # Our own Esc must reach the program, so sway leaves the binding mode for it.
        ours = down and key == "escape"
        if ours:
            self.end()
        self._send(key, down)
        self._flush()
        if ours:
            self.begin()

    def typing(self, text: str) -> Iterator[int]:
        """Type a text, yielding 1 before each character, and sending a new keymap when one is needed."""
        strokes = [input.key_for(character) for character in text]
        for index, key in enumerate(strokes):
            if key not in self._keycodes:
                self._send_keymap(strokes[index:])
            yield 1
            self._send(key, True)
            self._send(key, False)
            self._flush()
            pace()

    def move(self, point: Point) -> None:
        """Move the pointer to a screen point."""
        self._last_point = point
        whole = enclosing(display.bounds for display in compositor.list_displays(self._env))
        # Counted in halves, so as to aim at the middle of the point, which rounding cannot leave.
        x, y = 2 * (point[0] - whole.x) + 1, 2 * (point[1] - whole.y) + 1
        self._send_pointer(1, _now(), x, y, 2 * whole.width, 2 * whole.height)

    def button(self, button: MouseButton, down: bool) -> None:
        """Press or release a mouse button."""
        self._send_pointer(2, _now(), BUTTONS[button], down)

    def wheel(self, right: int, down: int) -> None:
        """Scroll by one notch."""
        self._send_pointer(7, _now(), 1 if right else 0, (right or down) * 15 * 256, right or down)

    def close(self) -> None:
        """Disconnect, which removes both devices."""
        self._wire.close()

    def _send_pointer(self, opcode: int, *arguments: int) -> None:
        self._wire.send(self._pointer, opcode, *arguments)
        self._wire.send(self._pointer, 4)  # ends the frame
        self._flush()
        pace()

    def _flush(self) -> None:
        self._wire.sync()
        self._user_input.note_own_input()

    def _send(self, key: str, down: bool) -> None:
        keycode = self._down.setdefault(key, self._keycodes[key]) if down else self._down.pop(key, 0)
        self._wire.send(self._keyboard, 1, _now(), keycode, down)
        if key in _MASKS:
            self._send_modifiers()

    def _send_modifiers(self) -> None:
        self._wire.send(self._keyboard, 2, sum(_MASKS.get(key, 0) for key in self._down), 0, 0, 0)

    def _send_keymap(self, wanted: list[str]) -> None:
        """Send a US keymap in which the keycodes that these keys do not need are lent to those it lacks."""
        wanted = list(dict.fromkeys([*self._down, *wanted]))[: len(_LENDABLE)]
        needed = {self._down.get(key) or _KEYCODES.get(key) for key in wanted}
        free = [keycode for keycode in _LENDABLE if keycode not in needed]
        lacking = [key for key in wanted if key not in _KEYCODES and key not in self._down]
        lent = dict(zip(lacking, free, strict=False)) | self._down
        self._keycodes = {
            key: keycode for key, keycode in _KEYCODES.items() if keycode not in lent.values()
        } | lent
        keymap = _keymap(self._keycodes).encode() + b"\0"
        with open(os.memfd_create("keymap"), "wb", buffering=0) as file:  # type: ignore[attr-defined, unused-ignore]
            file.write(keymap)
            self._wire.send(self._keyboard, 0, 1, len(keymap))
            # A program forgets the modifiers with the old keymap, and hears of them only when they change.
            self._wire.send(self._keyboard, 2, 0, 0, 0, 0)
            self._send_modifiers()
            self._wire.sync([file.fileno()])


@dataclass
class WlClipboard:
    """Implements `Clipboard` with the programs wl-paste and wl-copy."""

    _env: dict[str, str]

    def read(self) -> ClipboardContent:
        """Return the clipboard's text, unless it is marked as a password."""
        offered = self._paste("--list-types").decode(errors="replace").split("\n")
        return clipboard.read_offered(offered, lambda kind: self._paste("--no-newline", "--type", kind))

    def write(self, text: str | None, secret: bool = False) -> None:
        """Copy a text, or clear the clipboard. A secret is refused, since wl-copy cannot mark it."""
        if secret:
            message = msg("wl-copy cannot mark text as a password, so a clipboard history would keep it")
            raise DeskhandError(Code.UNSUPPORTED, message, msg("pass the secret to ui_type or ui_set_value"))
        options = ["--clear"] if text is None else ["--type", clipboard.TEXT_TYPES[0]]
        done = subprocess.run(
            [compositor.require_program("wl-copy"), *options],
            input=(text or "").encode(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=self._env,
            cwd="/",
            start_new_session=True,
        )
        if done.returncode:
            raise DeskhandError(Code.FAILED, msg("wl-copy failed"), msg("run it yourself to see why"))

    def _paste(self, *options: str) -> bytes:
        command = [compositor.require_program("wl-paste"), *options]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=self._env
        ) as paste:
            assert paste.stdout
            try:
                return clipboard.drain(paste.stdout.fileno())
            finally:
                paste.kill()


def _keymap(keycodes: dict[str, int]) -> str:
    def levels(key: str) -> str:
        shifted = _SHIFTED.get(key) or (key.upper() if len(key) == 1 and key.isascii() else key)
        return f"{keysym(key):#010x}, {keysym(shifted):#010x}"

    codes = " ".join(f"<K{keycode}> = {keycode + 8};" for keycode in keycodes.values())
    symbols = " ".join(f"key <K{keycode}> {{ [ {levels(key)} ] }};" for key, keycode in keycodes.items())
    names = {"shift": "Shift", "ctrl": "Control", "alt": "Mod1", "super": "Mod4", "altgr": "Mod5"}
    modifiers = " ".join(f"modifier_map {name} {{ <K{keycodes[key]}> }};" for key, name in names.items())
    return (
        f"xkb_keymap {{ xkb_keycodes {{ minimum = 8; maximum = 255; {codes} }};"
        ' xkb_types { include "complete" }; xkb_compatibility { include "complete" };'
        f" xkb_symbols {{ {symbols} {modifiers} }}; }};"
    )


def _now() -> int:
    return int(time.monotonic() * 1000)


@dataclass
class SwayWindows:
    """Implements `WindowManager` over sway's IPC socket, and provides the stop key."""

    _socket_path: str

    def all(self) -> list[ScreenWindow]:
        """List the windows, with fullscreen ones first and those out of sight last."""
        windows = [_window(node) for node in _views(self._ask(_TREE))]
        return sorted(windows, key=lambda window: (window.minimized, not window.maximized))

    def focused(self) -> str | None:
        """Return the id of the focused window."""
        return next((window.id for window in self.all() if window.focused), None)

    def focus(self, window: ScreenWindow) -> None:
        """Focus a window, which also brings it back from the scratchpad."""
        self._command(window, "focus")

    def set_frame(self, window: ScreenWindow, frame: Rect) -> None:
        """Make a window float, and give it this place and size."""
        # Only a floating window has a place of its own.
        size = f"resize set {frame.width} px {frame.height} px"
        self._command(window, f"floating enable, {size}, move absolute position {frame.x} px {frame.y} px")

    def set_state(self, window: ScreenWindow, state: WindowState) -> None:
        """Set a window's state. Minimized means the scratchpad, and maximized means fullscreen."""
        if state == "minimized":
            self._command(window, "move scratchpad")
            return
        if window.minimized:
            self.focus(window)
        if state == "maximized" or not window.minimized:
            self._command(window, f"fullscreen {'enable' if state == 'maximized' else 'disable'}")

    def close(self, window: ScreenWindow) -> None:
        """Ask a window to close."""
        self._command(window, "kill")  # Despite its name, this only asks.

    def arm_stop_key(self) -> None:
        """Enter a binding mode that Esc leaves, which leaves the person's own bindings as they are."""
        self._run(f'mode "{_MODE}" bindsym --no-warn Escape mode default')
        self._run(f'mode "{_MODE}" bindsym --no-warn Shift+Escape mode default')
        self._run(f'mode "{_MODE}"')

    def disarm_stop_key(self) -> None:
        """Leave our binding mode, if sway is still in it."""
        if self.stop_key_armed():
            self._run("mode default")

    def stop_key_armed(self) -> bool:
        """Tell whether sway is still in our binding mode, so that Esc has not been pressed."""
        return bool(self._ask(_BINDING_STATE)["name"] == _MODE)

    def _command(self, window: ScreenWindow, command: str) -> None:
        self._run(f"[con_id={window.number}] {command}")

    def _run(self, command: str) -> None:
        for result in self._ask(_COMMAND, command):
            if not result["success"]:
                raise DeskhandError(
                    Code.FAILED, msg("sway refused: {reason}", reason=result.get("error")), msg("look again")
                )

    def _ask(self, kind: int, payload: str = "") -> Any:
        try:
            with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:  # type: ignore[attr-defined, unused-ignore]
                connection.settimeout(_IPC_SECONDS)
                connection.connect(self._socket_path)
                connection.sendall(_IPC_HEADER.pack(b"i3-ipc", len(payload), kind) + payload.encode())
                _, length, _ = _IPC_HEADER.unpack(replies.read(_IPC_HEADER.size))
                return json.loads(replies.read(length).decode(errors="replace"))
        except (OSError, struct.error) as error:
            raise DeskhandError(
                Code.FAILED, msg("sway does not answer: {error}", error=error), msg("check SWAYSOCK")
            ) from error


def _views(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the windows under a node, front first. Floating windows lie over tiled ones, the last on top."""
    if "pid" in node:
        yield node
    for child in (*reversed(node["floating_nodes"]), *node["nodes"]):
        yield from _views(child)


def _window(node: dict[str, Any]) -> ScreenWindow:
    outer, inner = (Rect(*(node[name][side] for side in Rect._fields)) for name in ("rect", "window_rect"))
    title_bar = node["deco_rect"]["height"]
    x11 = node.get("window_properties", {})
    return ScreenWindow(
        id=str(node["id"]),
        title=node["name"] or "",
        app=(node["app_id"] or x11.get("class") or "").lower(),
        pid=node["pid"],
        bounds=inner._replace(x=outer.x + inner.x, y=outer.y + inner.y),
        frame=outer.grown(0, 0, title_bar, 0),
        focused=node["focused"],
        minimized=not node["visible"],
        maximized=bool(node["fullscreen_mode"]),
    )
