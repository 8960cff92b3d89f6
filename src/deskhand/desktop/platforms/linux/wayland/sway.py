"""Lists and arranges windows through sway's own socket."""

import json
import socket
import struct
from collections.abc import Iterator
from typing import Any

from deskhand.desktop.geometry import Rect, ScreenWindow, WindowState
from deskhand.errors import Code, DeskhandError

SECONDS = 15
_HEADER = struct.Struct("=6sII")
_COMMAND, _TREE, _BINDING_STATE = 0, 4, 12
_MODE = "deskhand: Esc stops"  # the bar shows it


class Sway:
    def __init__(self, path: str) -> None:
        self._path = path

    def all(self) -> list[ScreenWindow]:
        windows = [_window(node) for node in _views(self._ask(_TREE))]
        return sorted(windows, key=lambda window: (window.minimized, not window.maximized))

    def focused(self) -> str | None:
        return next((window.id for window in self.all() if window.focused), None)

    def focus(self, window: ScreenWindow) -> None:
        self._tell(window, "focus")

    def set_frame(self, window: ScreenWindow, frame: Rect) -> None:
        # Only a floating window has a place of its own.
        size = f"resize set {frame.width} px {frame.height} px"
        self._tell(window, f"floating enable, {size}, move absolute position {frame.x} px {frame.y} px")

    def set_state(self, window: ScreenWindow, state: WindowState) -> None:
        if state == "minimized":
            self._tell(window, "move scratchpad")
            return
        if window.minimized:
            self.focus(window)
        if state == "maximized" or not window.minimized:
            self._tell(window, f"fullscreen {'enable' if state == 'maximized' else 'disable'}")

    def close(self, window: ScreenWindow) -> None:
        self._tell(window, "kill")  # sway's word for asking a window to close

    def arm_stop_key(self) -> None:
        """Enter a binding mode that Esc leaves, which leaves the person's own bindings as they are."""
        self._run(f'mode "{_MODE}" bindsym --no-warn Escape mode default')
        self._run(f'mode "{_MODE}" bindsym --no-warn Shift+Escape mode default')
        self._run(f'mode "{_MODE}"')

    def disarm_stop_key(self) -> None:
        if self.stop_key_armed():
            self._run("mode default")

    def stop_key_armed(self) -> bool:
        return bool(self._ask(_BINDING_STATE)["name"] == _MODE)

    def _tell(self, window: ScreenWindow, command: str) -> None:
        self._run(f"[con_id={int(window.id)}] {command}")

    def _run(self, command: str) -> None:
        for result in self._ask(_COMMAND, command):
            if not result["success"]:
                raise DeskhandError(Code.FAILED, f"sway refused: {result.get('error')}", "look again")

    def _ask(self, kind: int, payload: str = "") -> Any:
        try:
            with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:  # type: ignore[attr-defined, unused-ignore]
                connection.settimeout(SECONDS)
                connection.connect(self._path)
                connection.sendall(_HEADER.pack(b"i3-ipc", len(payload), kind) + payload.encode())
                _, length, _ = _HEADER.unpack(replies.read(_HEADER.size))
                return json.loads(replies.read(length).decode(errors="replace"))
        except (OSError, struct.error) as error:
            raise DeskhandError(Code.FAILED, f"sway does not answer: {error}", "check SWAYSOCK") from error


def _views(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Front first: floating windows lie over tiled ones, the last on top."""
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
