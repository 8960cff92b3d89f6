"""The gates that the resident process keeps open. They share one connection to the desktop."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from deskhand import config
from deskhand.assemble import open_gate
from deskhand.errors import DeskhandError
from deskhand.gate.gate import Gate
from deskhand.gate.workspace import Workspace
from deskhand.system.liveness import has_ended
from deskhand.tools.desktop.targets import open_desktop, open_screen

MAX_SPARE_GATES = 4


class WarmGates:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._first: Gate | None = None  # owns the connections, so it is closed last
        self._gates: dict[object, Gate] = {}  # the one used longest ago comes first
        self._users: Counter[Gate] = Counter()
        self._input_owner: int | None = None

    @contextmanager
    def lend(self, client: int, workspace: Workspace, mode: str | None) -> Iterator[Gate]:
        """A gate for one call. `client` is the process on whose behalf the call is made."""
        with self._lock:
            gate = self._gate(workspace, mode)
            self._users[gate] += 1
        screen = gate.resource(open_screen)
        was_held = screen.held()
        try:
            yield gate
        finally:
            with self._lock:
                self._users -= Counter([gate])
                if screen.held() and not was_held:
                    self._input_owner = client

    def release_orphaned_input(self) -> None:
        """Let go of held keys and buttons if the process that pressed them has ended."""
        if self._input_owner is None or self._first is None:
            return
        screen = self._first.resource(open_screen)
        if screen.held() and not has_ended(self._input_owner):
            return
        self._input_owner = None
        if screen.held():
            with suppress(DeskhandError):
                screen.release()

    def close(self) -> None:
        for gate in (*self._gates.values(), self._first):
            if gate:
                gate.close()

    def _gate(self, workspace: Workspace, mode: str | None) -> Gate:
        key = (workspace, mode, config.load().model_dump_json())
        if not (gate := self._gates.pop(key, None)):
            gate = open_gate(workspace, mode)
            self._first = self._first or gate
            gate.borrow(self._first, open_screen)
            gate.borrow(self._first, open_desktop)
            for old_key, old in list(self._gates.items())[:-MAX_SPARE_GATES]:
                if old is not self._first and old not in self._users:
                    self._gates.pop(old_key).close()
        self._gates[key] = gate
        gate.forget()  # each command line is a chat of its own
        return gate
