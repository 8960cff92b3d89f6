"""Sends keys and mouse events on X11, through the XTEST extension.

A character that the layout lacks is put on a spare key for a moment. A program looks a key up when it reads
the event, which may be much later, so no spare key is changed again until the program has caught up.
"""

import itertools
import time
from collections.abc import Callable, Iterator

from xcffib import xinput, xkb, xproto, xtest

from deskhand.desktop.geometry import Point
from deskhand.desktop.input import key_for, mouse_interruption
from deskhand.desktop.platforms.linux.keysyms import keysym
from deskhand.desktop.platforms.linux.procfs import is_busy
from deskhand.desktop.platforms.linux.x11.connection import XConnection, keycodes_by_keysym, translate_errors
from deskhand.desktop.platforms.linux.x11.watchdog import BUTTON_DOWN, KEY_DOWN, Watchdog
from deskhand.desktop.platforms.linux.x11.windows import focused_client
from deskhand.desktop.protocols import MouseButton
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

ANSWER_SECONDS = 10.0
_UNANSWERABLE_SECONDS = 0.1  # allowed to a program that cannot say when it has caught up
_IDLE_SAMPLES = 5
_BUSY_SECONDS = 3.0  # some, such as games, never sleep for long
_RELEASE_SECONDS = 2.0  # for a person who has just started deskhand with a shortcut
_MOTION = 6
_NO_KEY = 8  # a keycode that no key has, and that some programs drop
_BUTTONS = {"left": 1, "middle": 2, "right": 3}
_WHEEL = {(0, -1): 4, (0, 1): 5, (-1, 0): 6, (1, 0): 7}
_KEYBOARD = xkb.ID.UseCoreKbd


class XTestDevices:
    """Implements `InputDevices` with XTEST. A watchdog releases the keys if this process is killed."""

    @translate_errors()
    def __init__(self, display: str, before_key: Callable[[], None]) -> None:
        self._before_key = before_key  # lets the focus guard tell our keys from the person's
        self._x = x = XConnection(display)  # It needs one of its own, since it reads events.
        self._xtest, self._xkb = x.xcb(xtest.key), x.xcb(xkb.key)
        self._xkb.UseExtension(1, 0).reply()
        self._probe = x.hidden_window()
        self._watchdog = Watchdog(display)
        self._pings = itertools.count(1)
        self._layout: dict[int, tuple[int, bool]] = {}  # keysym -> keycode, and whether it needs Shift
        self._spare: list[int] = []
        self._borrowed: dict[int, int] = {}  # keysym -> keycode
        self._must_catch_up = False  # a key was sent that the program must have read before the next
        self._changed: set[int] = set()  # spare keycodes that have a symbol, borrowed still or not
        self._down: set[tuple[int, int]] = set()  # kind of event, keycode or button
        self._released = 0  # the mask of buttons let go since the last `settle`
        self._stop_keys: set[int] = set()
        self._stop_presses = 0  # presses of the stop key, less our own
        self._locks = (0, 0)  # Caps Lock and the layout's group, as the person had them
        self._pointer = (0, 0)

    @translate_errors()
    def begin(self) -> None:
        """Read the layout, turn off Caps Lock and the layout's group, and start watching for Esc."""
        # The server tells the layout of whichever keyboard was last used, and ours may differ.
        # The release of a key that is not down counts as use, and reaches no program.
        self._send(KEY_DOWN, _NO_KEY, down=False)
        keymap = self._x.keymap()
        self._spare = [keycode for keycode, row in keymap.items() if keycode != _NO_KEY and not any(row)]
        self._stop_keys = {keycode for keycode, row in keymap.items() if row[0] == keysym("escape")}
        self._layout = keycodes_by_keysym(keymap)
        state = self._xkb.GetState(_KEYBOARD).reply()
        self._locks = (state.lockedMods & xproto.ModMask.Lock, state.lockedGroup)
        if any(self._locks):
            self._lock(0, 0)
        self._listen(True)
        self._pointer = self.where()
        self._read_events(0)  # Presses from before now do not count.
        self._stop_presses = 0

    @translate_errors()
    def end(self) -> None:
        """Restore the keymap and the locks, once the program has read the keys that were borrowed."""
        try:
            if self._borrowed:
                self._catch_up()
        finally:
            self._restore_keymap()
            if any(self._locks):
                self._lock(*self._locks)
            self._listen(False)
            self._x.sync()

    @translate_errors()
    def interruption(self) -> str | None:
        """Say whether the person has pressed Esc or moved the mouse since `begin`."""
        where = self.where()  # Its round trip also brings in the key events so far.
        self._read_events(0)
        if self._stop_presses > 0:
            return msg("Esc was pressed")
        return mouse_interruption(self._pointer, where)

    @translate_errors()
    def keyboard_taken(self) -> bool:
        """Tell whether another client, such as a menu or a screen lock, has grabbed the keyboard."""
        # A hidden window can never get the grab, but the refusal says whether someone else has it.
        mode = xproto.GrabMode.Async
        refusal = self._x.core.GrabKeyboard(False, self._probe, xproto.Time.CurrentTime, mode, mode).reply()
        return bool(refusal.status == xproto.GrabStatus.AlreadyGrabbed)

    @translate_errors()
    def key(self, key: str, down: bool) -> None:
        """Press or release a key, borrowing a spare keycode if the layout lacks it."""
        if down:
            self._borrow([keysym(key)])
            self._press(*self._keycode(keysym(key)))
        elif self._has_key(keysym(key)):
            self._send(KEY_DOWN, self._keycode(keysym(key))[0], down=False)

    def typing(self, text: str) -> Iterator[int]:
        """Type a text, yielding 1 before each character. It first waits for held modifiers to be released."""
        symbols = [keysym(key_for(character)) for character in text]
        with translate_errors():
            if not self._down and not until(self._no_modifier_is_held, _RELEASE_SECONDS):
                message = msg(
                    "a key such as Ctrl is being held down, which would turn the text into shortcuts"
                )
                raise DeskhandError(Code.FAILED, message, msg("let go of it, then type again"))
            for index, symbol in enumerate(symbols):
                if not self._has_key(symbol):
                    self._borrow(symbols[index:])
                yield 1
                keycode, shifted = self._keycode(symbol)
                self._press(keycode, shifted)
                self._send(KEY_DOWN, keycode, down=False)

    @translate_errors()
    def where(self) -> Point:
        """Return the pointer's position on the root window."""
        reply = self._x.core.QueryPointer(self._x.root).reply()
        return reply.root_x, reply.root_y

    @translate_errors()
    def move(self, point: Point) -> None:
        """Move the pointer, and remember where it landed."""
        self._xtest.FakeInput(_MOTION, 0, 0, self._x.root, *point, 0)
        self._pointer = self.where()

    @translate_errors()
    def button(self, button: MouseButton, down: bool) -> None:
        """Press or release a mouse button."""
        if down and self._released:  # openbox drops a click that comes while it holds the last one.
            self._are_clicks_passed_on()
        self._send(BUTTON_DOWN, _BUTTONS[button], down=down)
        mask = xproto.ButtonMask._1 << (_BUTTONS[button] - 1)
        self._released = self._released & ~mask if down else self._released | mask

    @translate_errors()
    def wheel(self, right: int, down: int) -> None:
        """Scroll by one notch, which X11 sends as a click of buttons 4 to 7."""
        for pressed in (True, False):
            self._send(BUTTON_DOWN, _WHEEL[right, down], down=pressed)

    @translate_errors()
    def settle(self) -> bool:
        """Wait until the focused program has answered a _NET_WM_PING. Returns False if it does not."""
        x = self._x
        if self._released and not self._are_clicks_passed_on():  # Keys would overtake the clicks.
            return False
        window = focused_client(x)
        if not window or x.atom("_NET_WM_PING") not in x.numbers(window, "WM_PROTOCOLS"):
            if self._must_catch_up:
                self._await_idle(window and x.request_pid(window)())
            self._must_catch_up = False
            return True
        ping = [x.atom("_NET_WM_PING"), next(self._pings), window]
        x.send_client_message(window, "WM_PROTOCOLS", *ping, to_manager=False)
        deadline = time.monotonic() + ANSWER_SECONDS
        while time.monotonic() < deadline:
            if (
                self._read_events(0.05, ping)
                or not x.numbers(window, "WM_PROTOCOLS")
                or self._stop_presses > 0
            ):
                return True
        return False

    def close(self) -> None:
        """End the watchdog, and disconnect."""
        self._watchdog.close()
        self._x.close()

    def _await_idle(self, pid: int | None) -> None:
        """Wait until a process stays asleep, which shows that a program that takes no pings has caught up."""

        def is_idle() -> bool:
            for _ in range(_IDLE_SAMPLES):
                time.sleep(_UNANSWERABLE_SECONDS / _IDLE_SAMPLES)
                self._x.sync()  # It may sleep only because it waits for the server.
                if pid and is_busy(pid):
                    return False
            return True

        until(is_idle, _BUSY_SECONDS)

    def _no_modifier_is_held(self) -> bool:
        return not self._xkb.GetState(_KEYBOARD).reply().baseMods

    def _has_key(self, symbol: int) -> bool:
        return symbol in self._layout or symbol in self._borrowed

    def _keycode(self, symbol: int) -> tuple[int, bool]:
        """Return the keycode that has a keysym, and whether it needs Shift."""
        return self._layout.get(symbol) or (self._borrowed[symbol], False)

    def _borrow(self, symbols: list[int]) -> None:
        """Put the first keysym on a spare key, and as many of the rest as there is room for."""
        if self._has_key(symbols[0]):
            return
        if len(self._borrowed) == len(self._spare):
            self._catch_up()
            self._borrowed = {s: code for s, code in self._borrowed.items() if (KEY_DOWN, code) in self._down}
        free = [keycode for keycode in self._spare if keycode not in self._borrowed.values()]
        if not free:
            message = msg("the keyboard layout has no spare key for a character that it lacks")
            raise DeskhandError(Code.UNSUPPORTED, message, msg("use ui_set_value, or paste the text"))
        lacking = dict.fromkeys(symbol for symbol in symbols if not self._has_key(symbol))
        self._changed.update(free[: len(lacking)])
        self._watchdog.record_input(self._down, self._changed)
        for symbol, keycode in zip(lacking, free, strict=False):
            self._x.core.ChangeKeyboardMapping(1, keycode, 2, [symbol, symbol])
            self._borrowed[symbol] = keycode

    def _catch_up(self) -> None:
        if not self.settle():
            message = msg("the program stopped reading keys, so the last of them may come out wrong")
            raise DeskhandError(Code.TIMEOUT, message, msg("read the field once the program answers again"))

    def _restore_keymap(self) -> None:
        for keycode in self._changed:
            self._x.core.ChangeKeyboardMapping(1, keycode, 1, [0])
        self._borrowed, self._changed = {}, set()
        self._x.sync()
        self._watchdog.record_input(self._down, self._changed)

    def _press(self, keycode: int, shifted: bool) -> None:
        shift = self._layout[keysym("shift")][0]
        shifting = shifted and (KEY_DOWN, shift) not in self._down
        if shifting:
            self._send(KEY_DOWN, shift, down=True)
        if keycode in self._stop_keys:
            self._stop_presses -= 1
        # Java moves the focus a moment after it has read the key, and the next would overtake it.
        moves_focus = (keycode, False) in (self._layout.get(keysym(key)) for key in ("tab", "enter"))
        self._must_catch_up |= moves_focus or keycode in self._changed
        self._send(KEY_DOWN, keycode, down=True)
        if shifting:
            self._send(KEY_DOWN, shift, down=False)

    def _are_clicks_passed_on(self) -> bool:
        """Wait for the window manager, which holds a click back until it has looked at it."""
        x, released, self._released = self._x, self._released, 0
        return bool(until(lambda: not x.core.QueryPointer(x.root).reply().mask & released, ANSWER_SECONDS))

    def _send(self, kind: int, code: int, *, down: bool) -> None:
        if down:
            if kind == KEY_DOWN:
                self._before_key()
            self._down.add((kind, code))
            self._watchdog.record_input(self._down, self._changed)
        self._xtest.FakeInput(kind if down else kind + 1, code, 0, 0, 0, 0, 0)
        self._x.sync()
        if not down:
            self._down.discard((kind, code))
            self._watchdog.record_input(self._down, self._changed)

    def _read_events(self, seconds: float, ping: list[int] | None = None) -> bool:
        """Count presses of the stop key, until the ping's answer comes."""
        for event in self._x.events(seconds):
            if isinstance(event, xinput.RawKeyPressEvent):
                self._stop_presses += event.detail in self._stop_keys
            elif isinstance(event, xproto.ClientMessageEvent) and event.data.data32[:3] == ping:
                return True
        return False

    def _listen(self, on: bool) -> None:
        self._x.select_raw_events(xinput.XIEventMask.RawKeyPress if on else 0)
        # Qt answers a ping with the first of these masks, the other toolkits with the second.
        answers = xproto.EventMask.StructureNotify | xproto.EventMask.SubstructureNotify if on else 0
        self._x.core.ChangeWindowAttributes(self._x.root, xproto.CW.EventMask, [answers])

    def _lock(self, caps: int, group: int) -> None:
        self._xkb.LatchLockState(_KEYBOARD, xproto.ModMask.Lock, caps, True, group, 0, False, 0)
