"""Gives the rest of deskhand the screen: displays, window placement, the clipboard and real input."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING

from deskhand.desktop.geometry import Display, Point, Rect, ScreenWindow, WindowState, enclosing, window_at
from deskhand.desktop.input import Input, InputLock, InputSession
from deskhand.desktop.platforms.factory import open_screen_backend
from deskhand.desktop.protocols import (
    TREE_WORKS,
    Clipboard,
    FocusGuard,
    MouseButton,
    ScreenBackend,
    WindowManager,
)
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg

if TYPE_CHECKING:
    from PIL.Image import Image

SECONDS = 5.0  # for a window manager to do as it was asked
_AT_REST = 0.3  # seconds without a move, after which an animation counts as over


class Screen:
    """Wraps a screen backend, and waits for each request to take effect.

    It connects on first use, and again if the desktop was restarted. Threads may share it.
    """

    def __init__(self, connect: Callable[[], ScreenBackend] = open_screen_backend) -> None:
        self._connect = connect
        self._connected: ScreenBackend | None = None
        self._input_lock: InputLock | None = None
        self._lock = threading.RLock()

    def abilities(self) -> dict[str, str]:
        """Describe what works on this desktop, or why it cannot be reached."""
        try:
            return self._backend().abilities
        except DeskhandError as error:
            return {"system": f"none: {error.message}"}

    def displays(self) -> list[Display]:
        """List the displays that are in use."""
        return self._backend().displays()

    def area(self) -> Rect:
        """Return the rectangle that all the displays span together."""
        return enclosing(display.bounds for display in self.displays())

    def capture(self, area: Rect | None = None) -> "Image":
        """Take a screenshot of an area, or of all the displays."""
        return self._backend().capture(area or self.area())

    def offscreen(self, window: ScreenWindow) -> AbstractContextManager[Callable[[Rect], "Image"] | None]:
        """Give a way to picture areas of a window, also if it is covered, or None where there is none."""
        offscreen = getattr(self._backend(), "offscreen", None)
        return offscreen(window) if offscreen and not window.minimized else nullcontext()

    def clipboard(self) -> Clipboard:
        """Return the system's clipboard."""
        return self._backend().clipboard

    def selection(self) -> Clipboard | None:
        """Return the text that is selected in any program as a clipboard, where it is on offer, as on X11."""
        return getattr(self._backend(), "selection", None)

    def focus_guard(self) -> FocusGuard | None:
        """Return the focus guard, or None on a system that lets no program catch another's keys."""
        return getattr(self._backend(), "focus_guard", None)

    def brush(self, window: ScreenWindow, point: Point) -> bool:
        """Make a window believe that the pointer touched a point in it. Returns False if it cannot."""
        if brush := getattr(self._backend(), "brush", None):
            brush(window, point)
        return brush is not None

    def pretend_click(
        self, window: ScreenWindow, button: MouseButton, drags: list[tuple[Point, Point]]
    ) -> bool:
        """Tell a window that a button went down and came up at each pair of points. False if it cannot."""
        if click := getattr(self._backend(), "pretend_click", None):
            click(window, button, drags)
        return click is not None

    def lists_windows(self) -> bool:
        """Return whether the system says which windows it has, and where they are."""
        return self._backend().windows is not None

    def windows(self) -> list[ScreenWindow]:
        """List the windows from front to back. The list is empty where the system does not tell."""
        windows = self._backend().windows
        return windows.all() if windows else []

    def current(self, window: ScreenWindow) -> ScreenWindow:
        """Return the window as it is at this moment. Raises NOT_FOUND if it has closed."""
        if found := next((other for other in self.windows() if other.id == window.id), None):
            return found
        raise DeskhandError(
            Code.NOT_FOUND,
            msg('"{title}" has closed', title=window.title),
            msg("ui_list_windows shows the rest"),
        )

    def close_window(self, window: ScreenWindow) -> None:
        """Ask a window to close, without waiting for it."""
        self._windows().close(window)

    def focus(self, window: ScreenWindow) -> ScreenWindow:
        """Bring a window to the front. Returns the window that got the focus: itself, or its modal dialog."""
        self._windows().focus(self.current(window))
        until(lambda: self.current(window).focused or self._focused_dialog(window), SECONDS)
        # A dialog that had the focus already may be about to lose it, and the answer should last.
        until(lambda: self.current(window).focused, 0.3)
        now = self.current(window)
        focused = now if now.focused else self._focused_dialog(window)
        if focused:
            return focused
        hint = msg("close what keeps the focus, such as a menu or a dialog, and try again")
        raise DeskhandError(Code.FAILED, msg('"{title}" did not get the focus', title=window.title), hint)

    def set_frame(self, window: ScreenWindow, frame: Rect) -> ScreenWindow:
        """Ask for a place and a size. Returns the window as it then is, which its limits may decide."""
        self._windows().set_frame(window, frame)
        if frame != window.frame:
            until(lambda: self.current(window).frame != window.frame, SECONDS / 2)
        until(lambda: self.current(window).frame == frame, 0.3)
        return self.current(window)

    def set_state(self, window: ScreenWindow, state: WindowState) -> ScreenWindow:
        """Minimize, maximize or restore a window, and return it as it then is.

        `normal` brings a minimized window back as it was, and unmaximizes any other.
        """

        def reached() -> bool:
            now = self.current(window)
            if state == "normal":
                return not now.minimized and (window.minimized or not now.maximized)
            return now.minimized if state == "minimized" else now.maximized and not now.minimized

        windows = self._windows()
        focused = next((other for other in windows.all() if other.focused and other.id != window.id), None)
        windows.set_state(window, state)
        if not until(reached, SECONDS):
            hint = msg("the program or the window manager does not allow it")
            raise DeskhandError(
                Code.NOT_VERIFIED,
                msg('"{title}" did not become {state}', title=window.title, state=state),
                hint,
            )
        if window.maximized != self.current(window).maximized:
            until(lambda: self.current(window).frame != window.frame, 0.5)
        elif window.minimized or state == "minimized":  # it may fly to or from the edge of the screen
            until(lambda: self._rests(window), SECONDS)
        # Window managers focus a window that comes back, but the person may be typing elsewhere.
        if focused and window.minimized and until(lambda: windows.focused() != focused.id, 0.5):
            self.focus(focused)
        return self.current(window)

    def watching(self) -> AbstractContextManager[None]:
        """Keep the keyboard and the mouse over several actions, so that a stop between two counts too."""
        return self._lock_on_input().turn()

    def check(self) -> None:
        """Raise INTERRUPTED if the person has taken the keyboard or the mouse back."""
        if self._input_lock:
            self._input_lock.check()

    @contextmanager
    def foreground(
        self,
        window: ScreenWindow | None,
        checkpoint: Callable[[], None] = lambda: None,
        focused: Callable[[], bool] | None = None,
    ) -> Iterator[InputSession]:
        """Bring a window to the front, and open an input session for it.

        Where the system does not tell its windows, `focused` says whether the one meant has the focus.
        With neither, only the mouse can be used.
        """
        input_lock, guard = self._lock_on_input(), self.focus_guard()

        def check() -> None:
            checkpoint()
            input_lock.check()

        with input_lock.turn(), guard.lifted() if guard else nullcontext():
            check()
            check_focus = self._keep_focus(window) if window else partial(_check_told_focus, focused)
            if window or focused:
                input_lock.check_focus = check_focus
            yield InputSession(
                input_lock.devices, input_lock.pressed, check, check_focus, partial(self._check_point, window)
            )

    def pointer(self) -> Point | None:
        """Return where the mouse pointer is, if that is known."""
        return self._lock_on_input().devices.where()

    def held(self) -> bool:
        """Return whether a key or a button is being held down."""
        return bool(self._input_lock and self._input_lock.pressed.down)

    def release(self, inputs: list[Input] | None = None) -> list[Input]:
        """Release these keys and buttons, or all that are held. Returns those that were down."""
        return self._input_lock.release(inputs) if self._input_lock else []

    def close(self) -> None:
        """Release what is held down, and disconnect."""
        with suppress(DeskhandError):  # the desktop may have gone first
            self.release()
        with self._lock:
            self._disconnect()

    def _backend(self) -> ScreenBackend:
        with self._lock:
            if self._connected and not self._connected.alive():
                self._disconnect()
            self._connected = self._connected or self._connect()
            return self._connected

    def _disconnect(self) -> None:
        if self._connected:
            self._connected.close()
        self._connected = self._input_lock = None

    def _lock_on_input(self) -> InputLock:
        with self._lock:
            backend = self._backend()
            self._input_lock = self._input_lock or InputLock(backend.devices)
            return self._input_lock

    def _windows(self) -> WindowManager:
        if windows := self._backend().windows:
            return windows
        raise windows_unlisted()

    def _rests(self, window: ScreenWindow) -> bool:
        frame = self.current(window).frame
        return not until(lambda: self.current(window).frame != frame, _AT_REST)

    def _focused_dialog(self, window: ScreenWindow) -> ScreenWindow | None:
        windows = {other.id: other for other in self.windows()}
        link = focused = next((other for other in windows.values() if other.focused), None)
        while link and link.owner != window.id:
            link = windows.pop(link.owner or "", None)
        return focused if link else None

    def _keep_focus(self, window: ScreenWindow) -> Callable[[], None]:
        """Focus the window, and return a check that keys would still reach it."""
        windows, input_lock = self._windows(), self._lock_on_input()
        # An open menu never has the focus: its program takes the whole keyboard for it.
        if window.kind != "popup" and windows.focused() != window.id:
            window = self.focus(window)
        meant = windows.focused() if window.kind == "popup" else window.id

        def reachable() -> bool:
            # A window manager takes the keyboard while the first key of one of its shortcuts is down.
            if input_lock.pressed.down or not input_lock.devices.keyboard_taken():
                return True
            return any(other.kind == "popup" and other.pid == window.pid for other in windows.all())

        def check() -> None:
            if not until(reachable, 1):
                message = msg("another program has taken the keyboard, with a menu or a screen lock")
                raise DeskhandError(Code.FAILED, message, msg("close that first"))
            if windows.focused() != meant:
                raise _lost_focus(msg('"{title}" lost the focus', title=window.title))

        return check

    def _check_point(self, window: ScreenWindow | None, point: Point) -> None:
        self.check_on_screen(point)
        if window is None or not (cover := self._cover(window, point)):
            return
        if cover.owner != window.id and window.kind != "popup":
            self._windows().focus(window)
        if not until(lambda: not self._cover(window, point), 1):
            message = msg(
                '{point} is on "{cover}", not on "{title}"',
                point=point,
                cover=cover.title or cover.app,
                title=window.title,
            )
            raise DeskhandError(
                Code.FAILED, message, msg("close or move what is in the way, then look again")
            )

    def check_on_screen(self, point: Point) -> None:
        """Raise INVALID_ARGS if the point is on no display."""
        displays = self.displays()
        if not any(display.bounds.holds(*point) for display in displays):
            spans = joined(
                ", ",
                (
                    msg("{width}x{height} at ({x}, {y})", width=w, height=h, x=x, y=y)
                    for x, y, w, h in (each.bounds for each in displays)
                ),
            )
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("{point} is on no display", point=point),
                msg("the displays are {displays}", displays=spans),
            )

    def _cover(self, window: ScreenWindow, point: Point) -> ScreenWindow | None:
        """Return the other window that a click at this point would reach, if there is one."""
        top = window_at(self.windows(), *point)
        if top is None:
            message = msg('{point} is outside "{title}"', point=point, title=window.title)
            raise DeskhandError(Code.FAILED, message, msg("scroll it into view, or look again"))
        return None if top.id == window.id or (top.kind == "popup" and top.pid == window.pid) else top


def windows_unlisted() -> DeskhandError:
    """Make the error for a compositor that keeps its windows to itself."""
    message = msg("this compositor neither says where its windows are nor lets other programs arrange them")
    return DeskhandError(Code.UNSUPPORTED, message, TREE_WORKS)


def _check_told_focus(focused: Callable[[], bool] | None) -> None:
    if not focused or not focused():
        raise _lost_focus(msg("the window does not have the focus"))


def _lost_focus(message: str) -> DeskhandError:
    return DeskhandError(
        Code.FAILED, message, msg("look at what has the focus now, before you send the rest")
    )
