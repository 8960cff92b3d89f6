"""Lists windows through the window server, and arranges them through the accessibility API."""

from typing import Any, Literal

from deskhand.desktop.geometry import Rect, ScreenWindow, WindowState
from deskhand.desktop.platforms.macos.frameworks import AppKit, Quartz, objc, require
from deskhand.desktop.platforms.xa11y.backend import WorkerProcess
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

# By window level: normal, floating, modal panel, and pop-up menu. The rest are the system's own.
_KINDS: dict[int, Literal["window", "dialog", "popup"]] = {
    0: "window",
    3: "window",
    8: "dialog",
    101: "popup",
}
_SLACK = 2


class MacWindows:
    """Implements `WindowManager` on macOS."""

    def __init__(self) -> None:
        self.worker = WorkerProcess()

    def all(self) -> list[ScreenWindow]:
        """List the windows on the screen, front first, and then the titled ones that are off it."""
        require("Screen Recording")  # Without it no window has a title.
        with objc.autorelease_pool():
            # Only the list of those on the screen is in order. Untitled ones off it are programs' spares.
            shown = _listed(Quartz.kCGWindowListOptionOnScreenOnly)
            away = [
                info
                for info in _listed(Quartz.kCGWindowListOptionAll)
                if not info.get("kCGWindowIsOnscreen") and info.get("kCGWindowName")
            ]
            # NSWorkspace learns which program is in front only from a run loop, and we have none.
            front = next((info for info in shown if info["kCGWindowLayer"] in (0, 8)), None)
            return [_window(info, focused=info is front) for info in (*shown, *away)]

    def focused(self) -> str | None:
        """Return the id of the frontmost normal or modal window."""
        return next((window.id for window in self.all() if window.focused), None)

    def focus(self, window: ScreenWindow) -> None:
        """Activate a window."""
        self._perform(window, "activate")

    def set_frame(self, window: ScreenWindow, frame: Rect) -> None:
        """Move a window, and then resize it."""
        self._perform(window, "move_to", frame.x, frame.y)
        moved = next((each for each in self.all() if each.id == window.id), window)
        self._perform(moved, "resize_to", frame.width, frame.height)

    def set_state(self, window: ScreenWindow, state: WindowState) -> None:
        """Set a window's state. macOS has no maximized one, so that means filling the visible frame."""
        if state == "minimized":
            self._perform(window, "minimize")
            return
        if window.minimized:
            self._perform(window, "restore")
        area = _visible_frame(window.frame)
        if state == "maximized":
            self.set_frame(window, area)
        elif window.maximized and not window.minimized:
            self.set_frame(window, area.grown(*[-area.width // 8] * 2, *[-area.height // 8] * 2))

    def close(self, window: ScreenWindow) -> None:
        """Close a window through the accessibility API."""
        self._perform(window, "close")

    def _perform(self, window: ScreenWindow, *call: object) -> None:
        if not self.worker.request("act", window, path=[], name=None, calls=[call]):
            raise DeskhandError(
                Code.UNSUPPORTED,
                msg('"{title}" does not allow that', title=window.title),
                msg("use its own menus"),
            )


def _listed(option: int) -> list[Any]:
    found = Quartz.CGWindowListCopyWindowInfo(option | Quartz.kCGWindowListExcludeDesktopElements, 0) or ()
    return [
        info
        for info in found
        if info["kCGWindowLayer"] in _KINDS and info["kCGWindowAlpha"] and min(_frame(info)[2:]) > 1
    ]


def _frame(info: Any) -> Rect:
    return Rect(*(round(info["kCGWindowBounds"][key]) for key in ("X", "Y", "Width", "Height")))


def _window(info: Any, *, focused: bool) -> ScreenWindow:
    frame, kind = _frame(info), _KINDS[info["kCGWindowLayer"]]
    return ScreenWindow(
        id=f"{int(info['kCGWindowNumber']):#x}",
        title=str(info.get("kCGWindowName") or ""),
        app=str(info.get("kCGWindowOwnerName") or "").lower(),
        pid=int(info["kCGWindowOwnerPID"]),
        bounds=frame,
        frame=frame,
        focused=focused,
        minimized=not info.get("kCGWindowIsOnscreen"),
        maximized=all(abs(a - b) <= _SLACK for a, b in zip(frame, _visible_frame(frame), strict=True)),
        kind=kind,
        modal=kind == "dialog",
    )


def _visible_frame(frame: Rect) -> Rect:
    """Return the area beside the Dock and the menu bar, on the display that holds a frame's middle.

    AppKit counts upwards from the first display's lower edge.
    """
    screens = AppKit.NSScreen.screens()
    areas = [
        Rect(*map(round, (x, screens[0].frame().size.height - y - height, width, height)))
        for (x, y), (width, height) in (screen.visibleFrame() for screen in screens)
    ]
    return next((area for area in areas if area.holds(*frame.center)), areas[0] if areas else frame)
