"""Sends real keys and mouse input to one window, and checks before each event that it will arrive there.

A key is one character, or one of `NAMED`, on every system.
"""

import difflib
import re
import threading
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

from deskhand.desktop import shortcuts
from deskhand.desktop.geometry import Point
from deskhand.desktop.protocols import InputDevices, MouseButton
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

MAX_TEXT = 100_000
MAX_CHORDS = 1_000

MODIFIERS = ("ctrl", "shift", "alt", "super", "altgr")
NAMED = (
    *MODIFIERS,
    *("enter", "tab", "escape", "backspace", "delete", "insert", "home", "end", "pageup", "pagedown"),
    *("left", "up", "right", "down", "menu", "print", "pause", "capslock", "numlock", "scrolllock"),
    *(f"f{number}" for number in range(1, 25)),
)
_SPELLINGS = {
    **dict.fromkeys(("control", "controll", "ctl"), "ctrl"),
    **dict.fromkeys(("cmd", "command", "meta", "win", "windows", "superl"), "super"),
    **dict.fromkeys(("return", "kpenter"), "enter"),
    **{f"arrow{way}": way for way in ("left", "up", "right", "down")},
    "shiftl": "shift",
    "altl": "alt",
    "option": "alt",
    "esc": "escape",
    "del": "delete",
    "ins": "insert",
    "pgup": "pageup",
    "prior": "pageup",
    "pgdn": "pagedown",
    "next": "pagedown",
    "printscreen": "print",
    "space": " ",
    "plus": "+",
    "minus": "-",
    "equal": "=",
    "comma": ",",
    "period": ".",
    "slash": "/",
    **{name: name for name in NAMED},
}

Input = tuple[Literal["key"], str] | tuple[Literal["button"], MouseButton]
_DRAG_STEPS = 12
_DRAG_STEP_SECONDS = 0.02  # toolkits merge movements that come faster, and then see no drag
# A line or a Tab may move the focus, and no more should be on its way by then.
_PIECES = re.compile(r"[^\n\t]{0,63}[\n\t]|[^\n\t]{1,64}")
HOLD_SECONDS = 30.0
_LOOK_SECONDS = 0.05
_JITTER = 4  # screen points that a mouse at rest may drift


def parse_chords(keys: str) -> list[list[str]]:
    """Split keys such as `ctrl+a Delete` into chords: [["ctrl", "a"], ["delete"]]."""
    words = re.sub(r"(?<=\w\w) \+ (?=\S)", "+", keys).split()
    if not words:
        raise DeskhandError(
            Code.INVALID_ARGS, msg("no keys were given"), msg("name them as in ctrl+s, or space")
        )
    if len(words) > MAX_CHORDS:
        raise DeskhandError(
            Code.LIMIT, msg("more than {limit:,} keys at once", limit=MAX_CHORDS), msg("send them in parts")
        )
    return [_chord(word) for word in words]


def typable_text(text: str) -> str:
    """Return the text with each line end as one newline. Raises if keys cannot type all of it."""
    if len(text) > MAX_TEXT:
        message = msg("more than {limit:,} characters to type", limit=MAX_TEXT)
        hint = msg("paste them: ui_clipboard_set, then ui_press {keys}", keys=shortcuts.current().paste)
        raise DeskhandError(Code.LIMIT, message, hint)
    text = re.sub(r"\r\n?", "\n", text)
    for position, character in enumerate(text, 1):
        if character not in "\n\t" and not _is_typable(character):
            message = msg(
                "character {position} of the text is a control code, which no key types", position=position
            )
            raise DeskhandError(
                Code.INVALID_ARGS, message, msg("remove it; ui_press sends keys such as Escape")
            )
    return text


def key_for(character: str) -> str:
    """Return the name of the key that types a character."""
    return {"\n": "enter", "\t": "tab"}.get(character, character)


def mouse_interruption(left_at: Point, now: Point) -> str | None:
    """Say that the person has moved the mouse, if the pointer is no longer where deskhand left it."""
    distance = max(abs(now[0] - left_at[0]), abs(now[1] - left_at[1]))
    return msg("the mouse was moved") if distance > _JITTER else None


def _chord(word: str) -> list[str]:
    names = re.split(r"(?<=[^+])\+", word)
    keys = [_key(name, word) for name in names]
    # People write Ctrl+S for ctrl+s, and do not mean Shift.
    return [key.lower() if len(keys) > 1 and key.isascii() else key for key in keys]


def _key(name: str, word: str) -> str:
    if len(name) == 1 and _is_typable(name):
        return name
    if key := _SPELLINGS.get(re.sub("[_-]", "", name.lower())):
        return key
    near = difflib.get_close_matches(name[:20].lower(), _SPELLINGS, n=1)
    hint = msg("did you mean {key}? ", key=near[0]) if near else ""
    hint += msg("Join keys with +, as in ctrl+shift+s; ui_type types text")
    raise DeskhandError(Code.INVALID_ARGS, msg("{word!r} is not a key or a chord", word=word[:40]), hint)


def _is_typable(character: str) -> bool:
    return unicodedata.category(character) not in ("Cc", "Cs")


class HeldInputs:
    """Tracks the keys and buttons that are down, so that each press gets its release."""

    def __init__(self, devices: InputDevices) -> None:
        self._devices = devices
        self.down: list[Input] = []

    def press(self, what: Input) -> None:
        """Press a key or a button, unless it is down already."""
        if what not in self.down:
            self.down.append(what)
            self._send(what, down=True)

    def release(self, what: Input) -> None:
        """Release a key or a button, if it is down."""
        if what in self.down:
            self.down.remove(what)
            self._send(what, down=False)

    def release_all(self) -> None:
        """Release everything, the last pressed first."""
        while self.down:
            self.release(self.down[-1])

    def _send(self, what: Input, *, down: bool) -> None:
        if what[0] == "key":
            self._devices.key(what[1], down)
        else:
            self._devices.button(what[1], down)


@dataclass
class InputSession:
    """Sends keys and mouse input to one window.

    Each check raises if input must stop. Whoever opened the session then releases everything.
    """

    _devices: InputDevices
    _pressed: HeldInputs
    _check: Callable[[], None]
    _check_focus: Callable[[], None]
    _check_point: Callable[[Point], None]
    answered: bool = True  # whether the program went on answering

    def press(self, chords: str) -> None:
        """Press and release each of the chords, such as `ctrl+a Delete`."""
        parsed = parse_chords(chords)
        for done, chord in enumerate(parsed):
            with _counting(done, len(parsed), msg("keys")), self._holding([("key", key) for key in chord]):
                pass
            self._settle()

    def key_down(self, chords: str) -> None:
        """Press the keys and leave them down."""
        for chord in parse_chords(chords):
            for key in chord:
                self._press(("key", key))
        self._settle()

    def type(self, text: str) -> None:
        """Type text, stopping as soon as the window loses the focus."""
        text = typable_text(text)
        done = 0
        for piece in _PIECES.findall(text):
            for count in self._devices.typing(piece):
                with _counting(done, len(text), msg("characters")):
                    self._check()
                    self._check_focus()
                done += count
            self._settle()

    def move(self, x: int, y: int) -> None:
        """Move the pointer to a screen point."""
        self._go((x, y))
        self._settle()

    def click(self, x: int, y: int, button: MouseButton = "left", count: int = 1) -> None:
        """Click at a screen point, unless the button is being held down."""
        self._go((x, y))
        self._check()  # once: a slow look between two clicks would make them single ones
        for _ in range(0 if ("button", button) in self._pressed.down else count):
            self._pressed.press(("button", button))
            self._pressed.release(("button", button))
        self._settle()

    def button_down(self, x: int, y: int, button: MouseButton = "left") -> None:
        """Press a button at a screen point, and leave it down."""
        self._go((x, y))
        self._press(("button", button))
        self._settle()

    def drag(self, start: Point, end: Point, button: MouseButton = "left") -> None:
        """Hold a button down while the pointer moves in steps from one point to another."""
        self._go(start)
        with self._holding([("button", button)]):
            # Twice to the end: a drop target answers the first arrival, and needs a move after that.
            for step in (*range(1, _DRAG_STEPS + 1), _DRAG_STEPS):
                self._settle()
                time.sleep(_DRAG_STEP_SECONDS)
                self._check()
                x, y = (a + (b - a) * step // _DRAG_STEPS for a, b in zip(start, end, strict=True))
                self._devices.move((x, y))
            self._settle()
        self._settle()

    def wheel(self, right: int, down: int) -> None:
        """Turn the wheel by these numbers of notches. Negative ones go left and up."""
        across = [(1 if right > 0 else -1, 0)] * abs(right)
        along = [(0, 1 if down > 0 else -1)] * abs(down)
        for notch in across + along:
            self._check()
            self._devices.wheel(*notch)
        self._settle()

    def _go(self, point: Point) -> None:
        self._check_point(point)
        self._check()
        self._devices.move(point)

    def _press(self, what: Input) -> None:
        self._check()
        if what[0] == "key":
            self._check_focus()
        self._pressed.press(what)

    @contextmanager
    def _holding(self, inputs: list[Input]) -> Iterator[None]:
        fresh = [what for what in inputs if what not in self._pressed.down]
        for what in fresh:
            self._press(what)
        yield
        for what in reversed(fresh):
            self._pressed.release(what)

    def _settle(self) -> None:
        # A program that is stuck would cost the whole wait each time.
        self.answered = self.answered and self._devices.settle()


@contextmanager
def _counting(done: int, total: int, unit: str) -> Iterator[None]:
    """Add to an error how much of the input had been sent before it."""
    try:
        yield
    except DeskhandError as error:
        error.message += msg("; {done} of {total} {unit} were sent", done=done, total=total, unit=unit)
        error.details |= {"sent": done, "total": total}
        raise


class InputLock:
    """Reserves the keyboard and the mouse for deskhand, and notices when the person takes them back.

    It lasts while a caller is inside `turn`, or while a key or a button is still held after one.
    """

    def __init__(self, devices: InputDevices) -> None:
        self.devices = devices
        self.pressed = HeldInputs(devices)
        self.check_focus: Callable[[], None] = lambda: None  # of the window that held keys are meant for
        self._lock = threading.RLock()
        self._depth = 0
        self._begun = False
        self._interruption: str | None = None
        self._deadline = 0.0
        self._guard: threading.Thread | None = None

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Hold the lock, so that other threads wait. An error releases every key and button."""
        with self._lock:
            if not self._begun:
                self.devices.begin()
                self._begun, self._interruption = True, None
            self._depth += 1
            before = set(self.pressed.down)
            try:
                yield
            except BaseException:
                self.pressed.release_all()
                raise
            finally:
                self._depth -= 1
                if set(self.pressed.down) - before:
                    self._guard_held()
                self._end_if_idle()

    def check(self) -> None:
        """Raise INTERRUPTED if the person has taken over, and keep raising until the outermost turn ends."""
        with self._lock:
            if not self._begun:
                return
            self._interruption = self._interruption or self.devices.interruption()
            if self._interruption:
                hint = msg("the person has taken over: ask them before you go on")
                raise DeskhandError(
                    Code.INTERRUPTED,
                    msg("stopped because {interruption}", interruption=self._interruption),
                    hint,
                )

    def release(self, inputs: list[Input] | None = None) -> list[Input]:
        """Release these keys and buttons, or all of them. Returns those that were down."""
        with self._lock:
            held = [what for what in reversed(self.pressed.down) if inputs is None or what in inputs]
            for what in held:
                self.pressed.release(what)
            self._end_if_idle()
            return held

    def _end_if_idle(self) -> None:
        if self._begun and not self._depth and not self.pressed.down:
            self._begun = False
            self.devices.end()

    def _guard_held(self) -> None:
        self._deadline = time.monotonic() + HOLD_SECONDS
        if self._guard is None:
            self._guard = threading.Thread(target=self._watch_held, name="held keys", daemon=True)
            self._guard.start()

    def _watch_held(self) -> None:
        while True:
            time.sleep(_LOOK_SECONDS)
            with self._lock:
                if not self._may_stay_down():
                    self._guard = None
                    with suppress(DeskhandError):  # the desktop is gone, and the keys with it
                        self.release()
                    return

    def _may_stay_down(self) -> bool:
        if not self.pressed.down or time.monotonic() > self._deadline:
            return False
        try:
            self.check()
            if any(kind == "key" for kind, _ in self.pressed.down):
                self.check_focus()
        except DeskhandError:
            return False
        return True
