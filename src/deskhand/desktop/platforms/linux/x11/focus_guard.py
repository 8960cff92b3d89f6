"""Lends a window the keyboard focus on X11, or only the belief in it, and keeps the person's keys out.

Keys are caught by passive grabs. An active grab would make the program think that it has lost the focus.
The server drops the grabs of a client that dies, and the watchdog puts the focus right.
"""

import select
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import xcffib
from xcffib import xinput, xproto

from deskhand.desktop.geometry import ScreenWindow
from deskhand.desktop.platforms.linux.keysyms import keysym
from deskhand.desktop.platforms.linux.x11.connection import XConnection, reply_or_none, translate_errors
from deskhand.desktop.platforms.linux.x11.watchdog import Watchdog
from deskhand.desktop.platforms.linux.x11.windows import activate, focused_client, send_focus_event
from deskhand.desktop.wait import until

_MANAGER_SECONDS = 5.0  # for a window manager to move the focus
_IDLE_SECONDS = 0.05
_KEY_PRESS, _KEY_RELEASE = 2, 3
_ASYNC = xproto.GrabMode.Async
_BY_A_GRAB = (xproto.NotifyMode.Grab, xproto.NotifyMode.Ungrab)
_WITHIN = (xproto.NotifyDetail.Inferior, xproto.NotifyDetail.Pointer)


class X11FocusGuard:
    @translate_errors()
    def __init__(self, display: str) -> None:
        self._x = x = XConnection(display)  # its own, since it reads events
        self._xinput = x.xcb(xinput.key)
        self._xinput.XIQueryVersion(2, 2).reply()
        self._lock = threading.RLock()
        self._watchdog: Watchdog | None = None
        self._ending: threading.Event | None = None
        self._programs: set[int] = set()  # the X clients whose windows are guarded
        self._windows: set[int] = set()
        self._home: int | None = None  # the window to give the focus back to
        self._told: int | None = None  # the window that believes that it has the focus
        self._has_keyboard = False  # so that a key counts, whichever window it goes to
        self._lifts = 0
        self._presses = 0  # less our own
        self._caught = False
        self._has_yielded = False  # the focus was sent home when the person typed
        self._moves = 0
        self._keycodes: dict[int, tuple[int, bool]] = {}
        self._popups: set[int] = set()  # those of guarded programs that are open

    @translate_errors()
    def guard(self, window: ScreenWindow) -> None:
        x, program = self._x, self._program_of(int(window.id, 16))
        with self._lock:
            if self._ending is None:
                self._begin()
            if program not in self._programs:
                self._programs.add(program)
                managed = x.numbers(x.root, "_NET_CLIENT_LIST")
                for each in (*managed, *x.core.QueryTree(x.root).reply().children):
                    self._cover(each)
                self._note_home()
            self._cover(int(window.id, 16))
            x.sync()

    @translate_errors()
    def typed(self) -> bool:
        with self._lock:
            self._hear()
            return self._has_typed()

    def expect_key(self) -> None:
        with self._lock:
            self._presses -= self._ending is not None

    @translate_errors()
    def moves(self) -> int:
        with self._lock:
            self._x.sync()
            self._hear()
            return self._moves

    @translate_errors()
    def has_focus(self, window: ScreenWindow) -> bool:
        return focused_client(self._x) == int(window.id, 16)

    @translate_errors()
    def pretend(self, window: ScreenWindow) -> None:
        with self._lock:
            if self._told != int(window.id, 16):
                self._stop_pretending()
            self._told = int(window.id, 16)
            self._note()
            send_focus_event(self._x, self._told, focused=True)

    @translate_errors()
    def borrow(self, window: ScreenWindow) -> bool:
        with self._lock:
            self._claim_keyboard()
            activate(self._x, int(window.id, 16))
        return bool(until(lambda: self.has_focus(window), _MANAGER_SECONDS))

    @contextmanager
    def away(self, window: ScreenWindow) -> Iterator[None]:
        x, xid = self._x, int(window.id, 16)
        with translate_errors():
            send_focus_event(x, xid, focused=False)
            if real := self.has_focus(window):  # GTK 4 believes no event that was merely sent
                x.core.GrabKeyboard(False, x.root, xproto.Time.CurrentTime, _ASYNC, _ASYNC).reply()
        try:
            yield
        finally:
            with translate_errors():
                if real:
                    x.core.UngrabKeyboard(xproto.Time.CurrentTime)
                send_focus_event(x, xid, focused=True)

    @contextmanager
    def lifted(self) -> Iterator[None]:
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
        self._send(window, key, (_KEY_PRESS, _KEY_RELEASE), shift=shift)

    @translate_errors()
    def move_key(self, window: ScreenWindow, key: str, *, down: bool) -> None:
        self._send(window, key, (_KEY_PRESS if down else _KEY_RELEASE,), shift=False)

    @translate_errors()
    def has_key(self, key: str) -> bool:
        return key.isprintable() and keysym(key) in self._layout()

    @translate_errors()
    def has_popup(self) -> bool:
        with self._lock:
            self._x.sync()
            self._hear()
            tooltip = self._x.atom("_NET_WM_WINDOW_TYPE_TOOLTIP")
            return any(tooltip not in self._x.numbers(each, "_NET_WM_WINDOW_TYPE") for each in self._popups)

    @translate_errors()
    def release(self) -> bool:
        with self._lock:
            if self._ending is None:
                return False
            self._ending.set()
            try:
                return self._give_back() or self._has_yielded
            finally:
                self._stop_pretending()
                self._ungrab()
                for window in (*self._windows, self._x.root):
                    self._select(window, 0)
                self._listen_for_keys(on=False)
                self._x.sync()
                self._hear()
                self._programs, self._windows, self._popups = set(), set(), set()
                self._keycodes = {}  # the layout may be another next time
                self._ending = self._home = None
                self._has_keyboard = self._caught = self._has_yielded = False
                self._presses = 0
                self._note()

    def close(self) -> None:
        with self._lock:
            if self._ending:
                self._ending.set()
            if self._watchdog:
                self._watchdog.close()
            self._x.close()

    def _layout(self) -> dict[int, tuple[int, bool]]:
        """Map each keysym to its keycode, and to whether it needs Shift, as digits do in France."""
        if not self._keycodes:
            first, last = self._x.xcb.setup.min_keycode, self._x.xcb.setup.max_keycode
            layout = self._x.core.GetKeyboardMapping(first, last - first + 1).reply()
            symbols = list(layout.keysyms)
            for level in (0, 1):
                for keycode, symbol in enumerate(symbols[level :: layout.keysyms_per_keycode], first):
                    self._keycodes.setdefault(symbol, (keycode, bool(level)))
        return self._keycodes

    def _send(self, window: ScreenWindow, key: str, kinds: tuple[int, ...], *, shift: bool) -> None:
        x, xid = self._x, int(window.id, 16)
        keycode, needs_shift = self._layout()[keysym(key)]
        for kind in kinds:
            event = struct.pack("=BBxx4xII12xHBx", kind, keycode, x.root, xid, shift or needs_shift, True)
            x.core.SendEvent(False, xid, 0, event)
        x.sync()

    def _begin(self) -> None:
        self._select(self._x.root, xproto.EventMask.SubstructureNotify)
        self._listen_for_keys(on=True)
        self._ending = threading.Event()
        threading.Thread(target=self._watch, args=(self._ending,), name="focus guard", daemon=True).start()

    def _watch(self, ending: threading.Event) -> None:
        """A new window must be guarded before it shows, whatever the job is waiting for just then."""
        with suppress(xcffib.XcffibException, OSError):  # the job itself will find that the desktop is gone
            while True:
                with self._lock:
                    if ending.is_set():
                        return
                    self._hear()
                    descriptor = self._x.xcb.get_file_descriptor()
                select.select([descriptor], [], [], _IDLE_SECONDS)

    def _hear(self) -> None:
        for event in self._x.events():
            self._take(event)
        if self._home and self._has_typed() and not self._has_yielded:
            # At once, since the job may take a while to end, and their next keys would be lost too.
            self._has_yielded = True
            if self._is_guarded(focused_client(self._x)):
                activate(self._x, self._home)
        self._x.xcb.flush()

    def _has_typed(self) -> bool:
        return self._caught or self._presses > 0

    def _take(self, event: Any) -> None:
        if isinstance(event, xinput.RawKeyPressEvent):
            # An open menu gets keys in spite of the grabs.
            is_grabbed = self._has_keyboard or bool(self._popups)
            self._presses += is_grabbed or self._is_guarded(focused_client(self._x))
        elif isinstance(event, xproto.KeyPressEvent):
            self._caught = True
        elif isinstance(event, xproto.CreateNotifyEvent | xproto.MapNotifyEvent):
            self._cover(event.window)
            is_popup = isinstance(event, xproto.MapNotifyEvent) and event.override_redirect
            if is_popup and self._is_guarded(event.window):
                self._popups.add(event.window)
        elif isinstance(event, xproto.UnmapNotifyEvent):
            self._popups.discard(event.window)
        elif isinstance(event, xproto.DestroyNotifyEvent):
            self._windows.discard(event.window)
        elif isinstance(event, xproto.FocusInEvent | xproto.FocusOutEvent):
            self._moves += event.detail not in _WITHIN and event.mode not in _BY_A_GRAB

    def _program_of(self, window: int) -> int:
        """A window's id starts with that of the client that made it."""
        return window & ~int(self._x.xcb.setup.resource_id_mask)

    def _is_guarded(self, window: int | None) -> bool:
        return window is not None and self._program_of(window) in self._programs

    def _cover(self, window: int) -> None:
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
        self._x.core.UngrabKeyboard(xproto.Time.CurrentTime)  # a key that was caught may still be down
        self._x.sync()

    def _select(self, window: int, events: int) -> None:
        self._x.core.ChangeWindowAttributes(window, xproto.CW.EventMask, [events])

    def _listen_for_keys(self, *, on: bool) -> None:
        mask = xinput.EventMask.synthetic(  # type: ignore[no-untyped-call]
            xinput.Device.AllMaster, 1, [xinput.XIEventMask.RawKeyPress if on else 0]
        )
        self._xinput.XISelectEvents(self._x.root, 1, [mask])

    def _claim_keyboard(self) -> None:
        self._x.sync()
        self._hear()  # keys that came before this went where the person meant them to
        self._has_keyboard = True
        self._stop_pretending()
        self._note_home()

    def _note_home(self) -> None:
        focused = focused_client(self._x)
        if focused and not self._is_guarded(focused):
            self._home = focused
            self._note()

    def _stop_pretending(self) -> None:
        if self._told and focused_client(self._x) != self._told:
            send_focus_event(self._x, self._told, focused=False)
        self._told = None

    def _give_back(self) -> bool:
        x, home = self._x, self._home
        focused = focused_client(x)
        if home is None or (focused and not self._is_guarded(focused)):
            return False
        if not reply_or_none(x.core.GetGeometry(home)):  # it has closed
            return False
        activate(x, home)
        return bool(until(lambda: focused_client(x) == home, _MANAGER_SECONDS))

    def _note(self) -> None:
        """Tell the watchdog what there would be to undo."""
        home = self._home if self._has_keyboard else None
        if self._watchdog is None and (home or self._told):
            self._watchdog = Watchdog(self._x.display)
        if self._watchdog:
            self._watchdog.note_focus(home, self._told)
