"""One program on the accessibility bus, and our connections to it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from deskhand.desktop.platforms.linux.atspi.constants import APPLICATION, COMPONENT, ROLE, ROOT, TEXT
from deskhand.desktop.platforms.linux.atspi.dbus import NO_REPLY, DBusConnection, Method
from deskhand.errors import Code, DeskhandError

TIMEOUT_SECONDS = 8.0
_HANDLER_SECONDS = 0.05


class TextRun(NamedTuple):
    """The part of an element's text that lies between two of its children."""

    number: int  # how many children come before it
    start: int
    end: int


@dataclass(slots=True)
class Accessible:
    """What AT-SPI says of an element."""

    path: str
    role: int
    flags: int
    cell: tuple[str, int, int] | None = None  # its table's path, its row and its column
    in_sheet: bool = False
    actions: list[str | None] | None = None
    label: str = ""  # the text of the label that names it
    chosen: str = ""  # the path of a combo box's option that was last seen selected
    in_page: bool = False  # it is a web page, or a part of one
    run: TextRun | None = None  # set where the element is only a part of the text at `path`


class AtspiApplication:
    """Each has connections of its own, so that one that is frozen holds up no other."""

    def __init__(self, bus_address: str, bus_name: str, pid: int | None, name: str, toolkit: str) -> None:
        self.bus_name = bus_name
        self.pid = pid
        self.name = name
        self.toolkit = toolkit  # gtk3, gtk4, qt, swing, gecko, chromium, …
        self.window_paths: list[str] = []  # as last listed
        # For each table cell that was found stale: the text that GTK 3 gives, and the text that it draws.
        self.drawn_texts: dict[str, tuple[str, str]] = {}
        self._bus_address = bus_address
        self._lock = threading.RLock()
        self._direct_address = ""
        self._reading: DBusConnection | None = None
        self._acting: DBusConnection | None = None

    @cached_property
    def coordinates(self) -> int:
        """GTK 4 knows only positions in its window (1), and Qt 5 gets just those wrong."""
        return 1 if self.toolkit == "gtk4" else 0

    @cached_property
    def extents(self) -> Method:
        return Method(COMPONENT, "GetExtents", "u", (self.coordinates,))

    @cached_property
    def whole_text(self) -> Method:
        # GTK 4 clamps -1 to 0; the others refuse an end past the text.
        return Method(TEXT, "GetText", "ii", (0, 2**31 - 1 if self.toolkit == "gtk4" else -1))

    def ask(self, questions: Sequence[tuple[str, Method]]) -> list[Any]:
        """Each answer, or None where the element, or the whole program, has none to give."""
        if not questions:
            return []
        try:
            answers = self._reader().ask([(self.bus_name, *q) for q in questions], TIMEOUT_SECONDS)
        except TimeoutError:
            self.close()
            raise self._frozen() from None
        except OSError:
            self.close()
            return [None] * len(questions)
        if any(answer is NO_REPLY for answer in answers):
            raise self._frozen()
        return answers

    def true_text(self, path: str, told: str | None) -> str:
        """Return the name that an element told, unless it is a table cell's and known to be stale."""
        stale, drawn = self.drawn_texts.get(path, (None, ""))
        return (drawn if told == stale else told or "").strip()

    def ask_one(self, path: str, method: Method) -> Any:
        return self.ask([(path, method)])[0]

    def tell(self, changes: Sequence[tuple[str, Method]]) -> Any:
        """Send changes, once, and wait for their handlers. The last one's answer, or SILENT if none comes."""
        with self._lock:
            try:
                connection = self._actor()
            except TimeoutError:
                raise self._frozen() from None
            except OSError:
                return None
            # GTK 3 answers a click before it runs the handler, so one more question follows it.
            questions = [(self.bus_name, *each) for each in (*changes, (ROOT, ROLE))]
            try:
                answers = connection.ask(questions, _HANDLER_SECONDS, cache=False)
                if NO_REPLY in answers[-2:]:
                    # A program has one thread, so it answers these after the handler has returned, or
                    # from inside a modal dialog. The first may overtake a change that it has not read.
                    self.ask_one(ROOT, ROLE)
                    self.ask_one(ROOT, ROLE)
                    connection.owing()
            except TimeoutError:
                self.close()  # half a message may have gone
                return NO_REPLY
            except OSError:
                return True  # it ended the program
            except DeskhandError:
                return NO_REPLY
        return True if answers[-2] is NO_REPLY else answers[-2]

    def close(self) -> None:
        with self._lock:
            for connection in (self._reading, self._acting):
                if connection:
                    connection.close()
            self._reading = self._acting = None

    def _reader(self) -> DBusConnection:
        if reading := self._reading:
            return reading
        with self._lock:
            self._reading = self._reading or self._connect()
            return self._reading

    def _connect(self) -> DBusConnection:
        bus = DBusConnection(self._bus_address, TIMEOUT_SECONDS)
        question = (self.bus_name, ROOT, Method(APPLICATION, "GetApplicationBusAddress"))
        (address,) = bus.ask([question], TIMEOUT_SECONDS)
        if address is NO_REPLY:
            bus.close()
            raise TimeoutError
        try:
            direct = DBusConnection(address or "", TIMEOUT_SECONDS, direct=True)
        except OSError:  # Qt and GTK 4 offer none, and a sandboxed program's is out of reach
            return bus
        bus.close()
        self._direct_address = address
        return direct

    def _actor(self) -> DBusConnection:
        """GTK 3 reads no more from a connection while a dialog that was opened through it is up."""
        reading = self._reader()
        if not self._direct_address:
            return reading
        if self._acting and self._acting.owing():
            self._acting.close()
            self._acting = None
        self._acting = self._acting or DBusConnection(self._direct_address, TIMEOUT_SECONDS, direct=True)
        return self._acting

    def _frozen(self) -> DeskhandError:
        hint = "it is busy or frozen; try again when it responds"
        return DeskhandError(Code.TIMEOUT, f"{self.name} does not answer", hint)
