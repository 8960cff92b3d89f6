"""Lends a window the keyboard focus on X11, or only the belief in it, and keeps the person's keys out.

Keys are caught by passive grabs. An active grab would make the program think that it has lost the focus.
The server drops the grabs of a client that dies, and the watchdog puts the focus right.
"""

import itertools
import select
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import xcffib
from xcffib import xinput, xproto

from deskhand.desktop.geometry import ScreenWindow
from deskhand.desktop.platforms.linux.keysyms import keysym
from deskhand.desktop.platforms.linux.x11.connection import (
    XConnection,
    keycodes_by_keysym,
    reply_or_none,
    translate_errors,
)
from deskhand.desktop.platforms.linux.x11.watchdog import Watchdog
from deskhand.desktop.platforms.linux.x11.windows import activate, focused_client, send_focus_event
from deskhand.desktop.wait import until

_MANAGER_SECONDS = 5.0  # for a window manager to move the focus
_PING_SECONDS = 1.0  # A program that takes longer is busy with work of its own, which may last.
_MOST_RETURNS = 3
_IDLE_SECONDS = 0.05
_KEY_PRESS, _KEY_RELEASE = 2, 3
_ASYNC = xproto.GrabMode.Async
_BY_A_GRAB = (xproto.NotifyMode.Grab, xproto.NotifyMode.Ungrab)
_WITHIN = (xproto.NotifyDetail.Inferior, xproto.NotifyDetail.Pointer)


class X11FocusGuard:
    """Implements `FocusGuard`. A thread follows the guarded programs' windows until `release`."""

    @translate_errors()
    def __init__(self, display: str) -> None:
        self._x = XConnection(display)  # It needs one of its own, since it reads events.
        self._lock = threading.RLock()
        self._watchdog: Watchdog | None = None
        self._faked_focus: int | None = None  # the window that believes that it has the focus
        self._lifts = 0
        self._moves = 0
        self._pings = itertools.count(1)
        self._reset()

    def _reset(self) -> None:
        """Start afresh with the state that lasts from the first `guard` until `release`."""
        self._ending: threading.Event | None = None  # Setting it ends the thread.
        self._clients: set[int] = set()  # the X clients whose windows are guarded
        self._windows: set[int] = set()
        self._popups: set[int] = set()  # the open popups of guarded programs
        self._previous_focus: int | None = None  # the window to give the focus back to
        self._has_keyboard = False  # If so, a key counts whichever window it goes to.
        self._presses = 0  # raw key presses, less our own
        self._caught = False
        self._has_restored_focus = False  # The focus was given back when the person typed.
        self._keycodes: dict[int, tuple[int, bool]] = {}  # The layout may be another next time.

    @translate_errors()
    def guard(self, window: ScreenWindow) -> None:
        """Grab the keys on every window of this window's X client, now and as more are created."""
        x, client = self._x, self._client_of(window.number)
        with self._lock:
            if self._ending is None:
                self._select(x.root, xproto.EventMask.SubstructureNotify)
                x.select_raw_events(xinput.XIEventMask.RawKeyPress)
                self._ending = threading.Event()
                threading.Thread(
                    target=self._watch, args=(self._ending,), name="focus guard", daemon=True
                ).start()
            if client not in self._clients:
                self._clients.add(client)
                managed = x.numbers(x.root, "_NET_CLIENT_LIST")
                for each in (*managed, *x.core.QueryTree(x.root).reply().children):
                    self._guard_window(each)
                self._remember_focus()
            self._guard_window(window.number)
            x.sync()

    @translate_errors()
    def typed(self) -> bool:
        """Tell whether the person has pressed a key that was, or may have been, caught."""
        with self._lock:
            self._read_events()
            return self._has_typed()

    def expect_key(self) -> None:
        """Discount the next raw key press, since it is our own."""
        with self._lock:
            if self._ending is not None:
                self._presses -= 1

    @translate_errors()
    def moves(self) -> int:
        """Return how often a guarded window has gained or lost the real focus."""
        with self._lock:
            self._catch_up()
            return self._moves

    @translate_errors()
    def has_focus(self, window: ScreenWindow) -> bool:
        """Tell whether the server sends the keys to this window."""
        return focused_client(self._x) == window.number

    @translate_errors()
    def pretend(self, window: ScreenWindow) -> None:
        """Send the window a FocusIn event, and leave the real focus where it is."""
        with self._lock:
            if self._faked_focus != window.number:
                self._stop_pretending()
            self._faked_focus = window.number
            self._update_watchdog()
            send_focus_event(self._x, self._faked_focus, focused=True)

    @translate_errors()
    def borrow(self, window: ScreenWindow) -> bool:
        """Activate the window, remembering which had the focus. Returns whether it got the focus."""
        with self._lock:
            self._claim_keyboard()
            activate(self._x, window.number)
        return bool(until(lambda: self.has_focus(window), _MANAGER_SECONDS))

    @contextmanager
    def away(self, window: ScreenWindow) -> Iterator[None]:
        """Make the window believe, while the block runs, that it has lost the focus."""
        x = self._x
        with translate_errors():
            send_focus_event(x, window.number, focused=False)
            if real := self.has_focus(window):  # GTK 4 believes no event that was merely sent
                x.core.GrabKeyboard(False, x.root, xproto.Time.CurrentTime, _ASYNC, _ASYNC).reply()
        try:
            yield
        finally:
            with translate_errors():
                if real:
                    x.core.UngrabKeyboard(xproto.Time.CurrentTime)
                send_focus_event(x, window.number, focused=True)

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """Release the grabs while the block runs, so that our own keys arrive."""
        with self._lock, translate_errors():
            if self._ending is not None:
                self._claim_keyboard()
            self._lifts += 1
            self._ungrab()
        try:
            yield
        finally:
            with self._lock, translate_errors():
                self._lifts -= 1
                for window in self._windows:
                    self._grab(window)
                self._x.sync()

    @translate_errors()
    def send_key(self, window: ScreenWindow, key: str, *, shift: bool) -> None:
        """Send a key's press and release straight to the window, with SendEvent."""
        self._send(window, key, (_KEY_PRESS, _KEY_RELEASE), shift=shift)

    @translate_errors()
    def move_key(self, window: ScreenWindow, key: str, *, down: bool) -> None:
        """Send only a key's press, or only its release, straight to the window."""
        self._send(window, key, (_KEY_PRESS if down else _KEY_RELEASE,), shift=False)

    @translate_errors()
    def has_key(self, key: str) -> bool:
        """Tell whether the layout has this character, with or without Shift."""
        return key.isprintable() and keysym(key) in self._layout()

    @translate_errors()
    def has_popup(self) -> bool:
        """Tell whether a guarded program shows an override-redirect window that is no tooltip."""
        with self._lock:
            self._catch_up()
            tooltip = self._x.atom("_NET_WM_WINDOW_TYPE_TOOLTIP")
            return any(tooltip not in self._x.numbers(each, "_NET_WM_WINDOW_TYPE") for each in self._popups)

    @translate_errors()
    def release(self) -> bool:
        """End the grabs and give the focus back. Returns whether it had to be given back, and was."""
        with self._lock:
            if self._ending is None:
                return False
            self._ending.set()
            try:
                return self._restore_focus() or self._has_restored_focus
            finally:
                self._stop_pretending()
                self._ungrab()
                for window in (*self._windows, self._x.root):
                    self._select(window, 0)
                self._x.select_raw_events(0)
                self._catch_up()
                self._reset()
                self._update_watchdog()

    def close(self) -> None:
        """End the thread and the watchdog, and disconnect."""
        with self._lock:
            if self._ending:
                self._ending.set()
            if self._watchdog:
                self._watchdog.close()
            self._x.close()

    def _layout(self) -> dict[int, tuple[int, bool]]:
        """Return the layout, which is read once for each time that windows are guarded."""
        self._keycodes = self._keycodes or keycodes_by_keysym(self._x.keymap())
        return self._keycodes

    def _send(self, window: ScreenWindow, key: str, kinds: tuple[int, ...], *, shift: bool) -> None:
        x = self._x
        keycode, needs_shift = self._layout()[keysym(key)]
        for kind in kinds:
            event = struct.pack(
                "=BBxx4xII12xHBx", kind, keycode, x.root, window.number, shift or needs_shift, True
            )
            x.core.SendEvent(False, window.number, 0, event)
        x.sync()

    def _watch(self, ending: threading.Event) -> None:
        """Handle events in the background, since a new window must be guarded before it shows."""
        with suppress(xcffib.XcffibException, OSError):  # The job itself will find that the desktop is gone.
            while True:
                with self._lock:
                    if ending.is_set():
                        return
                    self._read_events()
                    descriptor = self._x.xcb.get_file_descriptor()
                select.select([descriptor], [], [], _IDLE_SECONDS)

    def _catch_up(self) -> None:
        """Handle every event that the server has made so far."""
        self._x.sync()
        self._read_events()

    def _read_events(self) -> None:
        for event in self._x.events():
            self._handle(event)
        if self._previous_focus and self._has_typed() and not self._has_restored_focus:
            # Do it at once, since the job may take a while to end, and their next keys would be lost too.
            self._has_restored_focus = True
            if self._is_guarded(focused_client(self._x)):
                activate(self._x, self._previous_focus)
        self._x.xcb.flush()

    def _has_typed(self) -> bool:
        return self._caught or self._presses > 0

    def _handle(self, event: Any) -> None:
        if isinstance(event, xinput.RawKeyPressEvent):
            # An open menu gets keys in spite of the grabs.
            is_grabbed = self._has_keyboard or bool(self._popups)
            self._presses += is_grabbed or self._is_guarded(focused_client(self._x))
        elif isinstance(event, xproto.KeyPressEvent):
            self._caught = True
        elif isinstance(event, xproto.CreateNotifyEvent | xproto.MapNotifyEvent):
            self._guard_window(event.window)
            is_popup = isinstance(event, xproto.MapNotifyEvent) and event.override_redirect
            if is_popup and self._is_guarded(event.window):
                self._popups.add(event.window)
        elif isinstance(event, xproto.UnmapNotifyEvent):
            self._popups.discard(event.window)
        elif isinstance(event, xproto.DestroyNotifyEvent):
            self._windows.discard(event.window)
        elif isinstance(event, xproto.FocusInEvent | xproto.FocusOutEvent):
            self._moves += event.detail not in _WITHIN and event.mode not in _BY_A_GRAB

    def _client_of(self, window: int) -> int:
        """Return the X client that made a window, with which the window's id starts."""
        return window & ~int(self._x.xcb.setup.resource_id_mask)

    def _is_guarded(self, window: int | None) -> bool:
        return window is not None and self._client_of(window) in self._clients

    def _guard_window(self, window: int) -> None:
        if self._is_guarded(window) and window not in self._windows:
            self._windows.add(window)
            self._select(window, xproto.EventMask.FocusChange | xproto.EventMask.StructureNotify)
            self._grab(window)

    def _grab(self, window: int) -> None:
        if not self._lifts:
            self._x.core.GrabKey(False, window, xproto.ModMask.Any, xproto.Grab.Any, _ASYNC, _ASYNC)

    def _ungrab(self) -> None:
        for window in self._windows:
            self._x.core.UngrabKey(xproto.Grab.Any, window, xproto.ModMask.Any)
        self._x.core.UngrabKeyboard(xproto.Time.CurrentTime)  # A key that was caught may still be down.
        self._x.sync()

    def _select(self, window: int, events: int) -> None:
        self._x.core.ChangeWindowAttributes(window, xproto.CW.EventMask, [events])

    def _claim_keyboard(self) -> None:
        self._catch_up()  # Keys that came before this went where the person meant them to.
        self._has_keyboard = True
        self._stop_pretending()
        self._remember_focus()

    def _remember_focus(self) -> None:
        focused = focused_client(self._x)
        if focused and not self._is_guarded(focused):
            self._previous_focus = focused
            self._update_watchdog()

    def _stop_pretending(self) -> None:
        if self._faked_focus and focused_client(self._x) != self._faked_focus:
            send_focus_event(self._x, self._faked_focus, focused=False)
        self._faked_focus = None

    def _restore_focus(self) -> bool:
        x, previous = self._x, self._previous_focus
        focused = focused_client(x)
        if previous is None or (focused and not self._is_guarded(focused)):
            return False
        if not reply_or_none(x.core.GetGeometry(previous)):  # It has closed.
            return False
        for _ in range(_MOST_RETURNS):
            activate(x, previous)
            if not until(lambda: focused_client(x) == previous, _MANAGER_SECONDS):
                return False
            # A busy program may only now act on the window manager's earlier offer of the focus.
            if focused:
                self._await_program(focused)
            if not self._is_guarded(focused_client(x)):
                return True
        return False

    def _await_program(self, window: int) -> None:
        """Wait until the window's program has answered a ping, and so has handled all events before it."""
        x = self._x
        if x.atom("_NET_WM_PING") not in x.numbers(window, "WM_PROTOCOLS"):
            return
        # Qt answers with the first of these masks, the other toolkits with the second.
        self._select(x.root, xproto.EventMask.StructureNotify | xproto.EventMask.SubstructureNotify)
        ping = [x.atom("_NET_WM_PING"), next(self._pings), window]
        x.send_client_message(window, "WM_PROTOCOLS", *ping, to_manager=False)
        deadline = time.monotonic() + _PING_SECONDS
        while time.monotonic() < deadline and x.numbers(window, "WM_PROTOCOLS"):
            for event in x.events(_IDLE_SECONDS):
                if isinstance(event, xproto.ClientMessageEvent) and event.data.data32[:3] == ping:
                    return
                self._handle(event)

    def _update_watchdog(self) -> None:
        """Tell the watchdog what there would be to undo."""
        previous = self._previous_focus if self._has_keyboard else None
        if self._watchdog is None and (previous or self._faked_focus):
            self._watchdog = Watchdog(self._x.display)
        if self._watchdog:
            self._watchdog.record_focus(previous, self._faked_focus)
