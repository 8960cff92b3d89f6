"""Connects to the accessibility bus, lists its applications' windows, and gathers the backend."""

import os
import threading
import zlib
from collections.abc import Sequence
from contextlib import closing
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
)
from deskhand.desktop.platforms.linux.atspi import constants as atspi
from deskhand.desktop.platforms.linux.atspi.application import (
    TIMEOUT_SECONDS,
    AtspiApplication,
    WindowHandle,
    app_of,
)
from deskhand.desktop.platforms.linux.atspi.constants import ROOT, AtspiRole, AtspiState
from deskhand.desktop.platforms.linux.atspi.dbus import (
    DAEMON,
    NO_REPLY,
    DBusConnection,
    Method,
    getter,
    setter,
)
from deskhand.desktop.platforms.linux.atspi.focus_events import FocusEvents
from deskhand.desktop.platforms.linux.procfs import process_name
from deskhand.desktop.protocols import ValueRange
from deskhand.desktop.quirks import ComboValue
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_PROMPT_SECONDS = 0.5  # how long a listing waits for a program before it lists the others
_LAUNCHER = ("org.a11y.Bus", "/org/a11y/bus")
_REGISTRY = ("org.a11y.atspi.Registry", ROOT, atspi.CHILDREN)
_APPLICATION_PROPERTIES = (
    atspi.NAME,
    getter(atspi.APPLICATION, "ToolkitName"),
    getter(atspi.APPLICATION, "Version"),
)
_WINDOW_PROPERTIES = (atspi.STATE, atspi.ROLE, atspi.NAME)
_WINDOW_STATES = {"active": AtspiState.ACTIVE, "modal": AtspiState.MODAL}
_WINDOW_ROLES = {
    "dialog": "dialog",
    "alert": "alertdialog",
    "menu": "menu",
    "list": "menu",
    "tooltip": "tooltip",
}


class AtspiBackend:
    """Implements `AccessibilityBackend` over AT-SPI. It connects when windows are first listed."""

    # These need no state of the backend's, since each element knows its application.
    act = staticmethod(actions.act)
    put = staticmethod(actions.put)
    refresh_values = staticmethod(properties.refresh_values)
    describe = staticmethod(properties.describe)
    locate = staticmethod(properties.locate)
    holds_less = staticmethod(properties.holds_less)
    scroll_bars = staticmethod(scroll_bars.around)
    grid = staticmethod(tables.grid)
    stated_size = staticmethod(tables.stated_size)
    read_row = staticmethod(reader.read_row)
    read_around = staticmethod(reader.read_around)
    recheck_cells = staticmethod(stale_cells.recheck)
    cells_in_view = staticmethod(stale_cells.cells_in_view)
    copied_rows = staticmethod(stale_cells.copied_rows)
    recheck_rows = staticmethod(stale_cells.recheck_rows)

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._address = self._guid = ""
        self._bus: DBusConnection | None = None
        self._apps: dict[str, AtspiApplication] = {}

    def windows(self, beside: Window | None = None) -> list[Window]:
        """List every application's windows, or those beside one. Reconnects once if the bus has restarted."""
        if beside:
            return self._windows_of(beside.handle.app)
        with self._lock:
            try:
                return self._all_windows()
            except OSError:
                self.close()  # The bus may have restarted since we connected.
            try:
                return self._all_windows()
            except OSError as error:
                self.close()
                message = msg(
                    "there is no desktop with an accessibility bus here ({cause})",
                    cause=error.strerror or error,
                )
                hint = msg("run deskhand inside a graphical session that has at-spi2-core")
                raise DeskhandError(Code.UNSUPPORTED, message, hint) from None

    def read(self, window: Window, under: Element | None, *, hidden: bool) -> Element:
        """Read a fresh tree. A whole window's tree includes its application's open menus."""
        app = window.handle.app
        others = [] if under or window.is_popup else self._windows_of(app, but=window.handle.path)
        popups = [other.handle.path for other in others if other.role == "menu"]
        return reader.TreeReader(app, window, hidden=hidden).read(under, popups)

    def refresh(self, elements: Sequence[Element]) -> None:
        """Update the names, values and states of one window's elements."""
        app = app_of(elements[0])
        properties.refresh(app, elements)
        if app.quirks.combo_value is ComboValue.LABEL:  # The label that was read before may be gone.
            for combo in elements:
                if combo.role == "combobox" and not combo.entry:
                    combo.value = self.read(combo.window, combo, hidden=False).value

    def range(self, element: Element) -> ValueRange | None:
        """Read an element's Value interface. Returns None if it has none."""
        names = ("CurrentValue", "MinimumValue", "MaximumValue", "MinimumIncrement")
        now, least, most, step = app_of(element).query(
            [(element.native.path, getter(atspi.VALUE, n)) for n in names]
        )
        return None if None in (now, least, most) else ValueRange(now, least, most, step or 0)

    def watch_focus(self, window: Window) -> FocusEvents:
        """Start following the focus in a window's application."""
        return FocusEvents(self._address, window)

    def close(self) -> None:
        """Close every connection. The next listing connects again."""
        with self._lock:
            for each in filter(None, (self._bus, *self._apps.values())):
                each.close()
            self._bus = None
            self._apps = {}

    def _all_windows(self) -> list[Window]:
        if self._bus is None:
            self._address = os.environ.get("AT_SPI_BUS_ADDRESS") or _enable_accessibility()
            self._bus = DBusConnection(self._address, TIMEOUT_SECONDS)
            self._guid = self._bus.guid
        bus = self._bus
        (listed,) = bus.query([_REGISTRY], TIMEOUT_SECONDS)
        if listed is None or listed is NO_REPLY:
            raise ConnectionError("its registry does not answer")
        names = [name for name, _ in listed]
        for gone in self._apps.keys() - names:
            self._apps.pop(gone).close()
        overdue = bus.overdue_destinations()
        self._register(bus, [name for name in names if name not in self._apps and name not in overdue])

        overdue = bus.overdue_destinations()
        apps = [self._apps[name] for name in names if name in self._apps and name not in overdue]
        children = bus.query([(each.bus_name, ROOT, atspi.CHILDREN) for each in apps], _PROMPT_SECONDS)
        tops = [
            WindowHandle(app, path)
            for app, found in zip(apps, children, strict=True)
            if found is not NO_REPLY
            for _, path in found or ()
        ]
        calls = [(app.bus_name, path, method) for app, path in tops for method in _WINDOW_PROPERTIES]
        windows = self._describe(tops, bus.query(calls, _PROMPT_SECONDS))
        overdue = bus.overdue_destinations()
        answered = {window.handle.app.bus_name for window in windows}
        windowless = {each.bus_name for each, found in zip(apps, children, strict=True) if found == []}
        silent = [name for name in names if name in overdue and name not in answered | windowless]
        return windows + [self._unresponsive(bus, name) for name in silent]

    def _register(self, bus: DBusConnection, names: list[str]) -> None:
        """Look up the name, process and toolkit of applications that are new on the bus."""
        found = bus.query(
            [(name, ROOT, method) for name in names for method in _APPLICATION_PROPERTIES], _PROMPT_SECONDS
        )
        for bus_name, name, toolkit, version in zip(names, found[::3], found[1::3], found[2::3], strict=True):
            if NO_REPLY not in (name, toolkit, version) and name is not None:
                pid = _pid(bus, bus_name)
                self._apps[bus_name] = AtspiApplication(
                    self._address,
                    bus_name,
                    pid,
                    name or process_name(pid),
                    _toolkit(toolkit, version),
                )

    def _unresponsive(self, bus: DBusConnection, bus_name: str) -> Window:
        """Build the untitled window that stands for an application that does not reply."""
        known = self._apps.get(bus_name)
        pid = known.pid if known else _pid(bus, bus_name)
        return Window(f"w{pid}", "", known.name if known else "", pid, responding=False)

    def _windows_of(self, app: AtspiApplication, but: str = "") -> list[Window]:
        # The windows are usually the same as last time, and then one round trip is enough.
        known = [path for path in app.window_paths if path != but]
        *found, children = app.query([*product(known, _WINDOW_PROPERTIES), (ROOT, atspi.CHILDREN)])
        app.window_paths = [path for _, path in children or ()]
        paths = [path for path in app.window_paths if path != but]
        if paths != known:
            found = app.query([*product(paths, _WINDOW_PROPERTIES)])
        return self._describe([WindowHandle(app, path) for path in paths], found)

    def _describe(self, tops: list[WindowHandle], found: list[Any]) -> list[Window]:
        windows = []
        for top, state, number, title in zip(tops, found[::3], found[1::3], found[2::3], strict=True):
            if NO_REPLY in (state, number, title):
                continue
            bits = atspi.state_bits(state)
            if not bits & (AtspiState.SHOWING | AtspiState.VISIBLE):
                continue
            role = _WINDOW_ROLES.get(atspi.ROLES.get(number, ""), "window")
            if number == AtspiRole.WINDOW and not title:
                role = "menu"
            states = frozenset(name for name, flag in _WINDOW_STATES.items() if bits & flag)
            app = top.app
            checksum = zlib.crc32(f"{self._guid}{app.bus_name}{top.path}".encode()) >> 8
            id = f"w{app.pid}-{checksum:06x}"
            windows.append(Window(id, title or "", app.name, app.pid, role, states, app.toolkit, top))
        return windows


def _toolkit(name: str | None, version: str | None) -> str:
    """Turn AT-SPI's ToolkitName and Version into a key of the table of quirks."""
    name = (name or "").lower()
    if name == "gtk" and (version or "").startswith("4"):
        return "gtk4"
    if name in ("gtk", "gail", "vcl"):  # The last two reach us through GTK 3's bridge.
        return "gtk3"
    return "swing" if name.startswith("j2se") else name


def _pid(bus: DBusConnection, name: str) -> int | None:
    (pid,) = bus.query(
        [(*DAEMON, Method(DAEMON[0], "GetConnectionUnixProcessID", "s", (name,)))], TIMEOUT_SECONDS
    )
    return pid if isinstance(pid, int) else None


def _enable_accessibility() -> str:
    """Ask applications to offer their trees, and return the bus's address. No screen reader is started."""
    runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"  # type: ignore[attr-defined, unused-ignore]
    address = os.environ.get("DBUS_SESSION_BUS_ADDRESS") or f"unix:path={runtime}/bus"
    with closing(DBusConnection(address, TIMEOUT_SECONDS)) as session:
        methods = (Method("org.a11y.Bus", "GetAddress"), getter("org.a11y.Status", "IsEnabled"))
        found, enabled = session.query([(*_LAUNCHER, method) for method in methods], TIMEOUT_SECONDS)
        if not isinstance(found, str):
            raise ConnectionError("the session has no org.a11y.Bus")
        if enabled is False:
            switch = setter("org.a11y.Status", "IsEnabled", "b", True)
            session.query([(*_LAUNCHER, switch)], TIMEOUT_SECONDS, cache=False)
        return found
