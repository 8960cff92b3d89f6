"""Reads trees and performs actions through xa11y, which runs in a worker process.

A call into a stuck program can be given up only by killing the process that made it. Windows are listed by
the screen backend, which no stuck program can hold up.
"""

import hashlib
import json
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import IO, Any, cast

from deskhand.desktop.element import FIELDS, ITEMS, Element, Window
from deskhand.desktop.geometry import Rect, ScreenWindow
from deskhand.desktop.protocols import (
    Action,
    ActionOutcome,
    Canvas,
    FieldEdit,
    Grid,
    ScreenBackend,
    ValueRange,
    not_responding,
)
from deskhand.errors import Code, DeskhandError, suppress_codes
from deskhand.i18n import msg

TIMEOUT_SECONDS = 5.0  # of silence; the worker sends an empty line for each step

_START_SECONDS = 60.0
_ROLES = {"window": "window", "dialog": "dialog", "popup": "menu"}


class WorkerProcess:
    """Runs `worker.py`, starting it on first use and again after it was killed."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._process: subprocess.Popen[bytes] | None = None
        self._lines: SimpleQueue[bytes] = SimpleQueue()

    def request(self, function: str, window: ScreenWindow, **arguments: Any) -> Any:
        """Call the function of this name in `worker.py`, and return its result.

        Raises TIMEOUT, and kills the worker, if that falls silent.
        """
        address = {"pid": window.pid, "id": window.id, "title": window.title, "frame": window.frame}
        with self._lock:
            try:
                with suppress(OSError):  # It has ended, which reading will tell.
                    pipe = self._started()
                    pipe.write(json.dumps([function, address, arguments]).encode() + b"\n")
                    pipe.flush()
                while (line := self._lines.get(timeout=TIMEOUT_SECONDS)) and not line.strip():
                    pass
            except Empty:
                self.close()
                raise not_responding(window.app) from None
            except BaseException:
                self.close()  # Its late reply would be taken for the next one.
                raise
            answer = json.loads(line or '{"spent": true}')
            if answer["spent"]:
                self.close()
        if "error" in answer:
            raise DeskhandError(*answer["error"])
        if "result" not in answer:
            message = msg("the accessibility library crashed on {app}", app=window.app)
            raise DeskhandError(Code.FAILED, message, msg("look with ui_screenshot before you try again"))
        return answer["result"]

    def close(self) -> None:
        """Kill the worker, if it is running."""
        with self._lock:
            if process := self._process:
                self._process = None
                process.kill()
                process.wait()
                with suppress(OSError):
                    assert process.stdin
                    process.stdin.close()

    def _started(self) -> IO[bytes]:
        if not self._process:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            self._lines = SimpleQueue()
            threading.Thread(target=_relay, args=(self._process.stdout, self._lines), daemon=True).start()
            if not self._lines.get(timeout=_START_SECONDS):
                hint = msg("install deskhand again; this needs the package xa11y")
                raise DeskhandError(Code.UNSUPPORTED, msg("the accessibility library did not load"), hint)
        assert self._process.stdin
        return self._process.stdin


def _relay(pipe: IO[bytes], lines: SimpleQueue[bytes]) -> None:
    with pipe:
        for line in pipe:
            lines.put(line)
    lines.put(b"")


@dataclass(slots=True)
class Xa11yNode:
    """Holds an element's path from its window. It is the element's `native`."""

    path: list[str]
    name: str = ""  # the element's own name, which a label may stand in for
    range: ValueRange | None = None
    press_selects: bool = False  # Selecting it would only highlight it.


class Xa11yBackend:
    """Implements `AccessibilityBackend` with xa11y. It closes the screen backend that it is given."""

    def __init__(self, screen: ScreenBackend) -> None:
        self._screen = screen
        self._worker = WorkerProcess()

    def windows(self, beside: Window | None = None) -> list[Window]:
        """List the screen's windows whose process is known, or those beside one."""
        natives = [each for each in self._screen_windows() if not beside or each.pid == beside.pid]
        return [window_of(native, "portable") for native in natives if native.pid]

    def read(self, window: Window, under: Element | None, *, hidden: bool) -> Element:
        """Read a fresh tree. A window that xa11y cannot find has no children."""

        def build(path: list[str], properties: dict[str, Any]) -> Element:
            handle = hashlib.blake2s(json.dumps(path).encode(), digest_size=8).hexdigest()
            element = _updated(
                Element(window, handle, properties["role"], native=Xa11yNode(path)), properties
            )
            # A text box's viewport claims the focus with it, and would still do so after it was left.
            for key, below in properties["children"].items() if properties["role"] != "textbox" else ():
                if hidden or "hidden" not in below["states"]:
                    element.adopt(build([*path, key], below))
            return element

        path = under.native.path if under else []
        native = self._native(window)
        if native and (properties := self._worker.request("read", native, path=path, hidden=hidden)):
            root = build(path, properties)
        else:
            states = frozenset({"gone"} if under or not native else ())
            root = Element(
                window, window.id, window.role, window.title, states=states, native=Xa11yNode(path)
            )
        root.role, root.parent = (under.role, under.parent) if under else (window.role, None)
        if under and under.labelled:
            root.take_label(under.name)
        return root

    def refresh(self, elements: Sequence[Element]) -> None:
        """Look each element up by its path again, and mark those that are gone."""
        native, paths = self._native(elements[0].window), [element.native.path for element in elements]
        found = self._worker.request("refresh", native, paths=paths) if native else [None] * len(elements)
        for element, properties in zip(elements, found, strict=True):
            if properties:
                _updated(element, properties)
            else:
                element.states = frozenset({"gone"})

    def refresh_values(self, fields: Sequence[Element]) -> None:
        """Refresh the fields whole, since all their properties are read together."""
        self.refresh(fields)

    def describe(self, fields: Sequence[Element]) -> None:
        """Leave the fields as they are, since this backend reads no placeholders."""

    def locate(self, elements: Sequence[Element]) -> None:
        """Refresh the elements, which brings their bounds too."""
        self.refresh(elements)

    def act(self, element: Element, action: Action, value: str | float = "") -> ActionOutcome:
        """Perform an action with the first of xa11y's methods that the element supports."""
        if action is Action.CHOOSE:
            return self._choose(element, int(value))
        if not (calls := _calls_for(element, action, value)):
            return ActionOutcome.UNAVAILABLE
        if not (native := self._native(element.window)):
            raise DeskhandError(
                Code.STALE_REF,
                msg("{element} is gone", element=element),
                msg("take a new ui_snapshot and use its refs"),
            )
        with suppress_codes(Code.TIMEOUT):
            done = self._worker.request(
                "act", native, path=element.native.path, name=element.native.name, calls=calls
            )
            return ActionOutcome.DONE if done else ActionOutcome.UNAVAILABLE
        return ActionOutcome.SILENT

    def put(self, steps: Sequence[FieldEdit]) -> None:
        """Make the edits one after another, since xa11y has no batches."""
        for element, action, value in steps:
            self.act(element, action, value)

    def range(self, element: Element) -> ValueRange | None:
        """Return an element's current, least and greatest value, if it has them."""
        self.refresh([element])
        return cast(Xa11yNode, element.native).range

    def holds_less(self, field: Element, text: str) -> bool:
        """Return False, since a password's length is not read."""
        return False

    def scroll_bars(self, element: Element) -> Iterator[Element]:
        """Yield the scroll bars among the children of an element and of its ancestors."""
        for holder in (element, *element.ancestors()):
            yield from (child for child in holder.children if child.role == "scrollbar")

    def recheck_cells(self, table: Element, canvas: Canvas, *, every_row: bool) -> bool:
        """Return False, since no cell's text is cached."""
        return False

    def cells_in_view(self, table: Element) -> None:
        """Return None, since no cell's text is cached."""

    def copied_rows(self, table: Element) -> list[int]:
        """Return no rows, since no cell's text is cached."""
        return []

    def recheck_rows(self, table: Element, canvas: Canvas, rows: Sequence[int], frame_seconds: float) -> bool:
        """Return False, since no cell's text is cached."""
        return False

    def grid(self, table: Element, start: int, limit: int) -> Grid | None:
        """Return None, since a table's children are all that xa11y knows of it."""
        return None

    def read_row(self, table: Element, number: int) -> list[Element] | None:
        """Return None, since rows are found among a table's children."""
        return None

    def read_around(self, table: Element) -> Element:
        """Read the table's whole window."""
        return self.read(table.window, None, hidden=True)

    def stated_size(self, table: Element) -> tuple[int, int]:
        """Return no counts, since xa11y tells none."""
        return 0, 0

    def close(self) -> None:
        """End the worker, and close the screen backend."""
        self._worker.close()
        self._screen.close()

    def _choose(self, combo: Element, index: int) -> ActionOutcome:
        options = [part for part in self.read(combo.window, combo, hidden=True).walk() if part.role in ITEMS]
        return self.act(options[index], Action.SELECT) if index < len(options) else ActionOutcome.UNAVAILABLE

    def _screen_windows(self) -> list[ScreenWindow]:
        return self._screen.windows.all() if self._screen.windows else []

    def _native(self, window: Window) -> ScreenWindow | None:
        """Return the screen's window as it is now, since the worker finds it by its title and frame."""
        return next((each for each in self._screen_windows() if each.id == window.handle), None)


def window_of(native: ScreenWindow, toolkit: str, *, responding: bool = True) -> Window:
    """Build a `Window` for the accessibility tree from a window on the screen."""
    states = frozenset(
        state for state, holds in (("active", native.focused), ("modal", native.modal)) if holds
    )
    id = f"w{native.pid}-{native.id.removeprefix('0x')}"
    return Window(
        id,
        native.title,
        native.app,
        native.pid,
        _ROLES[native.kind],
        states,
        toolkit,
        native.id,
        responding=responding,
    )


def _updated(element: Element, properties: dict[str, Any]) -> Element:
    now, least, most = properties["range"]
    element.native.name = properties["name"]
    element.native.press_selects = properties["press_selects"]
    element.native.range = None if None in (now, least, most) else ValueRange(now, least, most, 0)
    if not element.labelled:
        element.name = properties["name"].rstrip(":： ") if element.role in FIELDS else properties["name"]
    element.value = properties["value"]
    element.number = now
    element.states = frozenset(properties["states"])
    element.box = Rect(*properties["box"]) if properties["box"] else None
    return element


def _calls_for(element: Element, action: Action, value: str | float) -> list[list[Any]]:
    """Return the xa11y methods that may perform an action, each with its arguments, in the order to try."""
    calls: dict[Action, list[list[Any]]] = {
        # Pressing a cell with a check box would only start to edit it.
        Action.CLICK: [["toggle"], ["press"]] if element.role == "cell" else [["press"], ["toggle"]],
        Action.CONTEXT_MENU: [["show_menu"]],
        Action.DISCLOSE: [["collapse" if "expanded" in element.states else "expand"], ["press"]],
        Action.FOCUS: [["focus"]],
        Action.SELECT: [["press"], ["select"]] if element.native.press_selects else [["select"], ["press"]],
        Action.SET_TEXT: [["set_value", value]],
        Action.INSERT_TEXT: [["type_text", value]],
        Action.SET_NUMBER: [["set_numeric_value", value]],
        # On macOS xa11y does nothing for this, and calls that a success.
        Action.REVEAL: [] if sys.platform == "darwin" else [["scroll_into_view"]],
    }
    return calls.get(action, [])
