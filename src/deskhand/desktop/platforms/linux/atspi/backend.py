"""Finds the accessibility bus and the programs on it."""

import os
import threading
import zlib
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from deskhand.desktop.element import Element, Window
from deskhand.desktop.platforms.linux.atspi import (
    actions,
    properties,
    reader,
    scroll_bars,
    stale_cells,
    tables,
    web,
)
from deskhand.desktop.platforms.linux.atspi import constants as atspi
from deskhand.desktop.platforms.linux.atspi.application import TIMEOUT_SECONDS, AtspiApplication
from deskhand.desktop.platforms.linux.atspi.constants import ROOT, AtspiRole, AtspiState
from deskhand.desktop.platforms.linux.atspi.dbus import (
    DAEMON,
    NO_REPLY,
    DBusConnection,
    Method,
    getter,
    setter,
)
from deskhand.desktop.platforms.linux.procfs import process_name
from deskhand.desktop.protocols import Action, ActionOutcome, Canvas, FieldEdit, Grid, ValueRange
from deskhand.errors import Code, DeskhandError

_PROMPT_SECONDS = 0.5  # how long a listing waits for a program before it lists the others
_LAUNCHER = ("org.a11y.Bus", "/org/a11y/bus")
_REGISTRY = ("org.a11y.atspi.Registry", ROOT, atspi.CHILDREN)
_INTRODUCTION = (atspi.NAME, getter(atspi.APPLICATION, "ToolkitName"), getter(atspi.APPLICATION, "Version"))
_WINDOW_FACTS = (atspi.STATE, atspi.ROLE, atspi.NAME)
_WINDOW_ROLES = {
    "dialog": "dialog",
    "alert": "alertdialog",
    "menu": "menu",
    "list": "menu",
    "tooltip": "tooltip",
}


class AtspiBackend:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._address = ""
        self._bus: DBusConnection | None = None
        self._guid = ""
        self._programs: dict[str, AtspiApplication] = {}

    def windows(self, beside: Window | None = None) -> list[Window]:
        if beside:
            return self._windows_of(beside.handle[0])
        with self._lock:
            try:
                return self._all_windows()
            except OSError:
                self.close()  # the bus may have restarted since we connected
            try:
                return self._all_windows()
            except OSError as error:
                self.close()
                message = f"there is no desktop with an accessibility bus here ({error.strerror or error})"
                hint = "run deskhand inside a graphical session that has at-spi2-core"
                raise DeskhandError(Code.UNSUPPORTED, message, hint) from None

    def read(self, window: Window, under: Element | None, *, hidden: bool) -> Element:
        program = window.handle[0]
        others = [] if under or window.is_popup else self._windows_of(program, but=window.handle[1])
        popups = [other.handle[1] for other in others if other.role == "menu"]
        return reader.TreeReader(program, window, hidden=hidden).read(under, popups)

    def refresh(self, elements: Sequence[Element]) -> None:
        program = _program(elements[0])
        properties.refresh(program, elements)
        for combo in elements if program.toolkit == "gtk4" else ():
            if combo.role == "combobox" and not combo.entry:  # it makes a new label for each choice
                combo.value = self.read(combo.window, combo, hidden=False).value

    def refresh_values(self, fields: Sequence[Element]) -> None:
        program = _program(fields[0])
        properties.run_queries(
            program, [each for field in fields for each in properties.value_queries(program, field)]
        )
        properties.find_passwords(program, fields)
        web.read_dates(program, fields)

    def describe(self, fields: Sequence[Element]) -> None:
        properties.describe(_program(fields[0]), fields)

    def locate(self, elements: Sequence[Element]) -> None:
        properties.locate(_program(elements[0]), elements)

    def act(self, element: Element, action: Action, value: str | float = "") -> ActionOutcome:
        return actions.act(_program(element), element, action, value)

    def put(self, steps: Sequence[FieldEdit]) -> None:
        actions.put(_program(steps[0].element), steps)

    def range(self, element: Element) -> ValueRange | None:
        names = ("CurrentValue", "MinimumValue", "MaximumValue", "MinimumIncrement")
        now, least, most, step = _program(element).ask(
            [(element.native.path, getter(atspi.VALUE, n)) for n in names]
        )
        return None if None in (now, least, most) else ValueRange(now, least, most, step or 0)

    def holds_less(self, field: Element, text: str) -> bool:
        return properties.holds_less(_program(field), field, text)

    def scroll_bars(self, element: Element) -> Iterator[Element]:
        return scroll_bars.around(_program(element), element)

    def grid(self, table: Element, start: int, limit: int) -> Grid | None:
        return tables.grid(_program(table), table, start, limit)

    def recheck_cells(self, table: Element, canvas: Canvas, *, every_row: bool) -> bool:
        return stale_cells.recheck(_program(table), table, canvas, every_row=every_row)

    def close(self) -> None:
        with self._lock:
            for each in (self._bus, *self._programs.values()):
                if each:
                    each.close()
            self._bus, self._programs = None, {}

    def _connected(self) -> DBusConnection:
        if self._bus is None:
            self._address = os.environ.get("AT_SPI_BUS_ADDRESS") or _switch_on()
            self._bus = DBusConnection(self._address, TIMEOUT_SECONDS)
            self._guid = self._bus.guid
        return self._bus

    def _all_windows(self) -> list[Window]:
        bus = self._connected()
        (listed,) = bus.ask([_REGISTRY], TIMEOUT_SECONDS)
        if listed is None or listed is NO_REPLY:
            raise ConnectionError("its registry does not answer")
        names = [name for name, _ in listed]
        for gone in self._programs.keys() - names:
            self._programs.pop(gone).close()
        self._meet(bus, [name for name in names if name not in self._programs])

        owing = bus.owing()
        programs = [self._programs[name] for name in names if name in self._programs and name not in owing]
        children = bus.ask([(each.bus_name, ROOT, atspi.CHILDREN) for each in programs], _PROMPT_SECONDS)
        tops = [
            (program, path)
            for program, found in zip(programs, children, strict=True)
            if found is not NO_REPLY
            for _, path in found or ()
        ]
        questions = [(program.bus_name, path, method) for program, path in tops for method in _WINDOW_FACTS]
        windows = self._describe(tops, bus.ask(questions, _PROMPT_SECONDS))
        owing = bus.owing()
        answered = {window.handle[0].bus_name for window in windows}
        heard = {each.bus_name for each, found in zip(programs, children, strict=True) if found == []}
        silent = [name for name in names if name in owing and name not in answered | heard]
        return windows + [self._silent(bus, name) for name in silent]

    def _meet(self, bus: DBusConnection, names: list[str]) -> None:
        owing = bus.owing()
        names = [name for name in names if name not in owing]
        found = bus.ask([(name, ROOT, method) for name in names for method in _INTRODUCTION], _PROMPT_SECONDS)
        for bus_name, name, toolkit, version in zip(names, found[::3], found[1::3], found[2::3], strict=True):
            if NO_REPLY not in (name, toolkit, version) and name is not None:
                pid, kind = _pid(bus, bus_name), _toolkit(toolkit or "", version or "")
                self._programs[bus_name] = AtspiApplication(
                    self._address, bus_name, pid, name or process_name(pid), kind
                )

    def _silent(self, bus: DBusConnection, bus_name: str) -> Window:
        known = self._programs.get(bus_name)
        pid = known.pid if known else _pid(bus, bus_name)
        return Window(f"w{pid}", "", known.name if known else "", pid, responding=False)

    def _windows_of(self, program: AtspiApplication, but: str = "") -> list[Window]:
        # They are usually the same as last time, and then one round trip is enough.
        known = [path for path in program.window_paths if path != but]
        *facts, children = program.ask([*product(known, _WINDOW_FACTS), (ROOT, atspi.CHILDREN)])
        program.window_paths = [path for _, path in children or ()]
        paths = [path for path in program.window_paths if path != but]
        if paths != known:
            facts = program.ask([*product(paths, _WINDOW_FACTS)])
        return self._describe([(program, path) for path in paths], facts)

    def _describe(self, tops: list[tuple[AtspiApplication, str]], facts: list[Any]) -> list[Window]:
        windows = []
        for top, state, number, title in zip(tops, facts[::3], facts[1::3], facts[2::3], strict=True):
            program, path = top
            if NO_REPLY in (state, number, title) or not atspi.state_bits(state) & (
                AtspiState.SHOWING | AtspiState.VISIBLE
            ):
                continue
            role = _WINDOW_ROLES.get(atspi.ROLES.get(number, ""), "window")
            if number == AtspiRole.WINDOW and not title:
                role = "menu"
            flags = {"active": AtspiState.ACTIVE, "modal": AtspiState.MODAL}
            states = frozenset(name for name, flag in flags.items() if atspi.state_bits(state) & flag)
            mark = zlib.crc32(f"{self._guid}{program.bus_name}{path}".encode()) >> 8
            named = (f"w{program.pid}-{mark:06x}", title or "", program.name, program.pid)
            windows.append(Window(*named, role, states, program.toolkit, top))
        return windows


def _program(element: Element) -> AtspiApplication:
    program: AtspiApplication = element.window.handle[0]
    return program


def _toolkit(name: str, version: str) -> str:
    if name.lower() in ("gtk", "gail", "vcl"):  # the last two reach us through GTK 3's bridge
        return "gtk4" if name.lower() == "gtk" and version.startswith("4") else "gtk3"
    return "swing" if name.lower().startswith("j2se") else name.lower()


def _pid(bus: DBusConnection, name: str) -> int | None:
    (pid,) = bus.ask(
        [(*DAEMON, Method(DAEMON[0], "GetConnectionUnixProcessID", "s", (name,)))], TIMEOUT_SECONDS
    )
    return pid if isinstance(pid, int) else None


def _switch_on() -> str:
    """Asks programs to offer their trees, and returns the bus's address. No screen reader is started."""
    runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"  # type: ignore[attr-defined, unused-ignore]
    address = os.environ.get("DBUS_SESSION_BUS_ADDRESS") or f"unix:path={runtime}/bus"
    session = DBusConnection(address, TIMEOUT_SECONDS)
    try:
        methods = (Method("org.a11y.Bus", "GetAddress"), getter("org.a11y.Status", "IsEnabled"))
        found, enabled = session.ask([(*_LAUNCHER, method) for method in methods], TIMEOUT_SECONDS)
        if not isinstance(found, str):
            raise ConnectionError("the session has no org.a11y.Bus")
        if enabled is False:
            switch = setter("org.a11y.Status", "IsEnabled", "b", True)
            session.ask([(*_LAUNCHER, switch)], TIMEOUT_SECONDS, cache=False)
        return found
    finally:
        session.close()
