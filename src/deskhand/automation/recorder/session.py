"""The loop of a recording: look, hear, and look again before the program gets what was heard."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from deskhand.automation.driver import PASSING_ERRORS
from deskhand.automation.flow.landmarks import fixtures, namesakes, pictured_area, selector_of
from deskhand.automation.recorder.deeds import Deed
from deskhand.automation.recorder.input_queue import CapturedEvent, InputQueue
from deskhand.automation.recorder.interpreter import Interpreter
from deskhand.automation.recorder.views import Key, View, key_of
from deskhand.desktop.element import Element, Window
from deskhand.desktop.endings import has_ended
from deskhand.desktop.geometry import Rect
from deskhand.desktop.locator import why_empty
from deskhand.desktop.session import Desktop
from deskhand.desktop.terminals import is_terminal
from deskhand.errors import Code, DeskhandError, explain

log = logging.getLogger(__name__)

MAX_DEEDS = 2_000

_STIRRED_SECONDS = 3.0  # after input, for this long the program is looked at often
_OFTEN, _SELDOM = 0.04, 0.25
_MOST_READS = 4
_BLANK_SECONDS = 2.0  # between tries at a picture


@dataclass
class Recording:
    deeds: list[Deed]
    titles: dict[str, list[str]] = field(default_factory=dict)  # by window, each that it has had
    controls: dict[str, dict[str, str]] = field(default_factory=dict)  # by window and handle, the selector
    icons: dict[Key, str] = field(default_factory=dict)  # pictures of controls that have no name
    cut_short: str = ""  # why, if it was


class Recorder:
    def __init__(self, desktop: Desktop, window: Window) -> None:
        if is_terminal(window.app):
            hint = "write its commands as execute_command steps"
            raise DeskhandError(Code.UNSUPPORTED, "a terminal does not say what is a password", hint)
        if window.pid is None or why_empty(desktop.read(window)):
            hint = "start it with accessibility on (`deskhand ui launch`), or write the flow by hand"
            raise DeskhandError(Code.UNSUPPORTED, f"{window} does not tell what is in it", hint)
        self._desktop, self._pid = desktop, window.pid
        self._inputs = InputQueue()
        self._view = View.of(desktop, self._pid)
        self._interpreter = Interpreter(self._view, lambda root: desktop.read(root.window, hidden=True))
        self._recording = Recording(self._interpreter.deeds)
        self._blank: dict[Key, float] = {}  # when a control's picture last came out blank
        self._taken = 0.0  # when the input came that was last dealt with
        self._is_seen = True  # there has been a look since the last input

    def stop(self) -> None:
        self._inputs.stopped.set()

    def record(self, on_start: Callable[[], None], on_deeds: Callable[[list[Deed]], None]) -> Recording:
        """Until `stop`, a click on the badge, or the program's end."""
        inputs, deeds = self._inputs, self._recording.deeds
        stirred = 0.0
        with inputs.capture(self._pid):
            self._adopt(self._view)
            on_start()
            while not inputs.stopped.is_set() and len(deeds) < MAX_DEEDS and self._is_running():
                is_lively = time.monotonic() - stirred < _STIRRED_SECONDS or self._view.has_menu
                if captured := inputs.get(_OFTEN if is_lively else _SELDOM):
                    self._take(captured)
                    stirred = time.monotonic()
                else:
                    self._look()
                on_deeds(deeds)
            while captured := inputs.get(0):
                self._take(captured)
        self._look(until_still=True)
        self._interpreter.finish()
        if inputs.failure:
            self._recording.cut_short = explain(inputs.failure).message
        elif len(deeds) >= MAX_DEEDS:
            self._recording.cut_short = f"it holds {MAX_DEEDS:,} actions, which is the most"
        return self._recording

    def _take(self, captured: CapturedEvent) -> None:
        try:
            if captured.is_held and self._interpreter.needs_look(captured.event):
                self._look(until_still=True, captured=captured)
            self._interpreter.hear(captured.event, captured.at)
        except DeskhandError as error:
            if error.code not in PASSING_ERRORS:
                raise
        finally:
            self._is_seen, self._taken = False, captured.at
            captured.released.set()

    def _look(self, *, until_still: bool = False, captured: CapturedEvent | None = None) -> None:
        """Keys that were typed before may still be on their way, so a look that counts is taken twice."""
        try:
            view = View.of(self._desktop, self._pid)
            is_as_seen = self._is_seen and _state(view) == _state(self._view)
            for _ in range(_MOST_READS if until_still and not is_as_seen else 0):
                earlier, view = view, View.of(self._desktop, self._pid)
                if _state(earlier) == _state(view):
                    break
            # What the program does in answer must not be seen before the input that it answers.
            inputs = self._inputs
            latest = inputs.last_command_at if self._interpreter.is_typing else inputs.last_event_at
            if not captured.is_held if captured else latest > self._taken:
                return
            self._adopt(view)
            inputs.note_read(view.begun, view.clickable)
        except DeskhandError as error:
            if error.code not in PASSING_ERRORS:
                raise

    def _adopt(self, view: View) -> None:
        self._view, self._is_seen = view, True
        for key, root in view.roots.items():
            titles = self._recording.titles.setdefault(key, [])
            titles += [] if root.window.title in titles else [root.window.title]
            controls = fixtures(root)
            self._recording.controls.setdefault(key, {}).update({e.handle: selector_of(e) for e in controls})
            for element in (each for each in controls if not each.name and len(namesakes(each)) > 1):
                if key_of(element) not in self._recording.icons and element in view.boxes:
                    self._keep_picture(element, view.boxes[element])
        self._interpreter.see(view)
        log.debug(
            "saw %s", f"a menu of {[e.name for e in view.menu_items()]}" if view.has_menu else "no menu"
        )

    def _keep_picture(self, element: Element, box: Rect) -> None:
        """As it looks at rest: in the window that is in front, and not under the pointer."""
        from deskhand.desktop.vision.patches import Patch

        if time.monotonic() - self._blank.get(key_of(element), 0) < _BLANK_SECONDS:
            return
        native, pointer = element.window.native, self._desktop.screen.pointer()
        area = pictured_area(element, box, native.bounds) if native and native.focused else None
        if area and not self._view.has_menu and not (pointer and area.grown(8, 8, 8, 8).holds(*pointer)):
            patch = Patch(self._desktop.screen.capture(area).convert("RGB"))
            if patch.is_blank:  # its window may be yet to paint
                self._blank[key_of(element)] = time.monotonic()
            else:
                self._recording.icons[key_of(element)] = patch.text()

    def _is_running(self) -> bool:
        return bool(self._view.roots) or not has_ended(self._pid)


def _state(view: View) -> object:
    values = {key: each.value for key, each in view.fields.items()}
    return values, view.focused and key_of(view.focused), list(view.roots)
