"""Runs a recording: holds each input back, reads the program as the user saw it, and then lets it through."""

import logging
import math
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from deskhand.automation.driver import TRANSIENT_ERRORS
from deskhand.automation.flow.repair import pictured_area, same_named, selector_of, stable_controls
from deskhand.automation.recorder.actions import RecordedAction, RecordedCommand
from deskhand.automation.recorder.interpreter import InputInterpreter
from deskhand.automation.recorder.program_view import ElementKey, ProgramView, key_of, place_of
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import Element, Window
from deskhand.desktop.geometry import Rect
from deskhand.desktop.input_capture import ClickEvent, InputEvent, InputSource, KeyEvent
from deskhand.desktop.windows import is_terminal
from deskhand.errors import Code, DeskhandError, explain, suppress_codes
from deskhand.i18n import msg
from deskhand.system.liveness import has_ended

log = logging.getLogger(__name__)

MAX_ACTIONS = 2_000

_ACTIVE_SECONDS = 3.0  # After input, for this long the program is read often.
_ACTIVE_POLL_SECONDS, _IDLE_POLL_SECONDS = 0.04, 0.25
_MOST_READS = 4
_BLANK_SECONDS = 2.0  # Between tries at a picture.
_SETTLE_SECONDS = 0.05  # How long a program takes to show what an input did.
_FRESH_SECONDS = 1.0


@dataclass
class CapturedEvent:
    """Holds an input event that waits for the recorder, with the time at which it came."""

    event: InputEvent
    at: float
    held_until: float
    released: threading.Event

    @property
    def is_held(self) -> bool:
        """Return whether the program has yet to get it, so its windows still show what the user saw."""
        return time.monotonic() < self.held_until and not self.released.is_set()


class InputQueue:
    """Passes events from the platform's capture thread to the recorder. It is the `InputSink`."""

    def __init__(self) -> None:
        self.stopped = threading.Event()
        self.last_event_at = 0.0
        self.last_command_at = 0.0  # The time of the last input that may do more than type.
        self.failure: Exception | None = None
        self._ready = threading.Event()
        self._events: queue.SimpleQueue[CapturedEvent] = queue.SimpleQueue()
        self._delivered_at = self._read_at = 0.0
        self._read_windows: Collection[str] = ()

    def ready(self) -> None:
        """Let `capture` go on, since the source has started."""
        self._ready.set()

    def put(self, event: InputEvent, hold: float = 0) -> None:
        """Queue an event, and block the source for up to `hold` seconds until the recorder releases it."""
        now, released = time.monotonic(), threading.Event()
        # X11 delivers a delayed button release wherever the pointer is by then, so hold only when needed.
        if (
            isinstance(event, ClickEvent)
            and event.window in self._read_windows
            and self._read_at > max(self._delivered_at + _SETTLE_SECONDS, now - _FRESH_SECONDS)
        ):
            hold = 0
        self._delivered_at, self.last_event_at = math.inf, now
        if not isinstance(event, KeyEvent) or event.may_command:
            self.last_command_at = now
        self._events.put(CapturedEvent(event, now, now + hold, released))
        released.wait(hold)
        self._delivered_at = time.monotonic()

    def note_read(self, at: float, windows: Collection[str]) -> None:
        """Note that the recorder knows these windows as they were at this time."""
        self._read_windows, self._read_at = windows, at

    def get(self, seconds: float) -> CapturedEvent | None:
        """Return the next event, or None if none comes in time."""
        try:
            return self._events.get(timeout=seconds)
        except queue.Empty:
            return None

    @contextmanager
    def capture(self, pid: int) -> Iterator[None]:
        """Capture the input of a process on another thread, for the length of the `with` block."""
        thread = threading.Thread(target=self._run, args=(_platform_source(), pid), name="input", daemon=True)
        thread.start()
        try:
            self._ready.wait()
            if self.failure:
                raise self.failure
            yield
        finally:
            self.stopped.set()
            thread.join()

    def _run(self, source: InputSource, pid: int) -> None:
        try:
            source(pid, self)
        except Exception as error:
            self.failure = error
        finally:
            self.stopped.set()
            self._ready.set()


def _platform_source() -> InputSource:
    if sys.platform == "win32":
        from deskhand.desktop.platforms.windows import input_capture

        return input_capture.listen
    if sys.platform == "linux" and not os.getenv("WAYLAND_DISPLAY"):
        from deskhand.desktop.platforms.linux.x11 import libxcb

        libxcb.load()
        from deskhand.desktop.platforms.linux.x11.input_capture import listen

        return listen
    raise DeskhandError(
        Code.UNSUPPORTED,
        msg("only X11 and Windows let one program capture another's input"),
        msg("have the agent do it once, then use `flow save`"),
    )


@dataclass
class Recording:
    """Holds the recorded actions, and what a flow needs to find their windows and controls again."""

    actions: list[RecordedAction]
    left_out: list[RecordedCommand]  # Input after which nothing was seen to change.
    titles: dict[str, list[str]] = field(default_factory=dict)  # By window, each that it has had.
    controls: dict[str, dict[str, str]] = field(default_factory=dict)  # By window and handle, the selector.
    icons: dict[ElementKey, str] = field(default_factory=dict)  # Pictures of controls that have no name.
    cut_short: str = ""  # Why it ended early, if it did.


class Recorder:
    """Records what a person does in one program."""

    def __init__(self, desktop: Desktop, window: Window) -> None:
        if is_terminal(window.app):
            raise DeskhandError(
                Code.UNSUPPORTED,
                msg("a terminal does not say what is a password"),
                msg("write its commands as execute_command steps"),
            )
        if window.pid is None or desktop.why_empty(desktop.read(window)):
            raise DeskhandError(
                Code.UNSUPPORTED,
                msg("{window} does not tell what is in it", window=window),
                msg("start it with accessibility on (`deskhand ui launch`), or write the flow by hand"),
            )
        self._desktop, self._pid = desktop, window.pid
        self._inputs = InputQueue()
        self._view = ProgramView.of(desktop, self._pid)
        self._interpreter = InputInterpreter(self._view, lambda root: desktop.read(root.window, hidden=True))
        self._recording = Recording(self._interpreter.actions, self._interpreter.left_out)
        self._blank: dict[ElementKey, float] = {}  # When a control's picture last came out blank.
        self._taken = 0.0  # When the input came that was last dealt with.
        self._is_up_to_date = True  # There has been a read since the last input.

    def stop(self) -> None:
        """End the recording. A signal handler or another thread may call this."""
        self._inputs.stopped.set()

    def record(
        self, on_start: Callable[[], None], on_actions: Callable[[list[RecordedAction]], None]
    ) -> Recording:
        """Record until `stop` is called, the badge is clicked or the program ends."""
        inputs, actions = self._inputs, self._recording.actions
        active_at = 0.0
        with inputs.capture(self._pid):
            self._adopt(self._view)
            on_start()
            while not inputs.stopped.is_set() and len(actions) < MAX_ACTIONS and self._is_running():
                is_active = time.monotonic() - active_at < _ACTIVE_SECONDS or self._view.has_menu
                if captured := inputs.get(_ACTIVE_POLL_SECONDS if is_active else _IDLE_POLL_SECONDS):
                    self._take(captured)
                    active_at = time.monotonic()
                else:
                    self._read_program()
                on_actions(actions)
            while captured := inputs.get(0):
                self._take(captured)
        self._read_program(until_still=True)
        self._interpreter.finish()
        if inputs.failure:
            self._recording.cut_short = explain(inputs.failure).message
        elif len(actions) >= MAX_ACTIONS:
            self._recording.cut_short = msg(
                "it holds {limit:,} actions, which is the most", limit=MAX_ACTIONS
            )
        return self._recording

    def _take(self, captured: CapturedEvent) -> None:
        """Interpret one event, reading the program first if it is still held back, and then release it."""
        try:
            with suppress_codes(*TRANSIENT_ERRORS):
                if captured.is_held and self._interpreter.needs_read(captured.event):
                    self._read_program(until_still=True, captured=captured)
                self._interpreter.handle(captured.event, captured.at)
        finally:
            self._is_up_to_date = False
            self._taken = captured.at
            captured.released.set()

    def _read_program(self, *, until_still: bool = False, captured: CapturedEvent | None = None) -> None:
        """Read the program's windows. With `until_still`, read until earlier keys have arrived."""
        with suppress_codes(*TRANSIENT_ERRORS):
            view = ProgramView.of(self._desktop, self._pid)
            is_unchanged = self._is_up_to_date and _state(view) == _state(self._view)
            for _ in range(_MOST_READS if until_still and not is_unchanged else 0):
                earlier, view = view, ProgramView.of(self._desktop, self._pid)
                if _state(earlier) == _state(view):
                    break
            # What the program does in answer must not be seen before the input that it answers.
            latest = (
                self._inputs.last_command_at if self._interpreter.edits.typing else self._inputs.last_event_at
            )
            is_before_input = captured.is_held if captured else latest <= self._taken
            if is_before_input:
                self._adopt(view)
                self._inputs.note_read(view.begun, view.clickable)

    def _adopt(self, view: ProgramView) -> None:
        self._view, self._is_up_to_date = view, True
        for key, root in view.roots.items():
            titles = self._recording.titles.setdefault(key, [])
            if root.window.title not in titles:
                titles.append(root.window.title)
            controls = stable_controls(root)
            self._recording.controls.setdefault(key, {}).update({e.handle: selector_of(e) for e in controls})
            for element in (each for each in controls if not each.name and len(same_named(each)) > 1):
                if key_of(element) not in self._recording.icons and element in view.boxes:
                    self._keep_picture(element, view.boxes[element])
        self._interpreter.observe(view)
        if place := place_of(view.editor.cell if view.editor else None):
            log.debug("saw an editor in row %d under %s", place.row + 1, place.title)
        log.debug(
            "saw %s", f"a menu of {[e.name for e in view.menu_items()]}" if view.has_menu else "no menu"
        )

    def _is_running(self) -> bool:
        return bool(self._view.roots) or not has_ended(self._pid)

    def _keep_picture(self, element: Element, box: Rect) -> None:
        """Keep a control's picture as it looks at rest: in front, and not under the pointer."""
        from deskhand.desktop.vision.patches import Patch

        if time.monotonic() - self._blank.get(key_of(element), 0) < _BLANK_SECONDS:
            return
        native, pointer = element.window.native, self._desktop.screen.pointer()
        area = pictured_area(element, box, native.bounds) if native and native.focused else None
        if area and not self._view.has_menu and not (pointer and area.grown(8, 8, 8, 8).holds(*pointer)):
            patch = Patch(self._desktop.screen.capture(area).convert("RGB"))
            if patch.is_blank:  # Its window may be yet to paint.
                self._blank[key_of(element)] = time.monotonic()
            else:
                self._recording.icons[key_of(element)] = patch.text()


def _state(view: ProgramView) -> object:
    values = {key: each.value for key, each in view.fields.items()}
    rows = [[cell.value or cell.name for row in rows for cell in row.children] for rows in view.rows.values()]
    return (
        values,
        rows,
        view.editor and view.editor[1:],
        view.focused and key_of(view.focused),
        list(view.roots),
    )
