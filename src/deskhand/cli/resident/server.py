"""Runs forwarded `deskhand ui` commands, and exits when it is idle, replaced or out of date."""

import os
import signal
import socket
import sys
import threading
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import deskhand
from deskhand.cli import main
from deskhand.cli.resident import caller, wire
from deskhand.cli.resident.gates import WarmGates
from deskhand.cli.verbs import Origin

if sys.platform == "win32":
    from deskhand.cli.resident import pipes as transport
else:
    from deskhand.cli.resident import sockets as transport

IDLE_SECONDS = 600
TICK_SECONDS = 0.25


class Resident:
    def __init__(self, listener: transport.Listener, path: Path) -> None:
        self._listener = listener
        self._path = path
        self._gates = WarmGates()
        self._identity = self._current_identity()
        self._workers: list[threading.Thread] = []
        self._last_used = time.monotonic()

    def serve(self) -> None:
        try:
            while self._is_wanted():
                self._gates.release_orphaned_input()
                with suppress(TimeoutError):
                    self._accept()
        finally:
            # The socket's file stays: removing it could race with a client that has just made a new one.
            self._listener.close()
            for worker in self._workers:
                worker.join(60)
            self._gates.close()

    def _is_wanted(self) -> bool:
        self._workers = [worker for worker in self._workers if worker.is_alive()]
        if self._workers:
            self._last_used = time.monotonic()
        idle = time.monotonic() - self._last_used > IDLE_SECONDS
        return not idle and self._current_identity() == self._identity

    def _current_identity(self) -> object:
        """Changes when deskhand is installed anew, or the socket is removed or replaced."""
        try:
            return [
                (status.st_ino, status.st_mtime_ns)
                for status in map(os.stat, (Path(deskhand.__file__), self._path))
            ]
        except OSError:
            return None

    def _accept(self) -> None:
        connection = self._listener.accept(TICK_SECONDS)
        if self._current_identity() != self._identity:
            connection.close()
            return
        self._last_used = time.monotonic()
        self._workers.append(threading.Thread(target=self._run, args=(connection,), daemon=True))
        self._workers[-1].start()

    def _run(self, connection: "wire.Connection") -> None:
        with closing(connection), suppress(OSError, EOFError):
            if not self._listener.admits(connection):
                return
            argv, folder, settings, parent, terminals = wire.receive(connection)
            wire.send(connection, "accepted")  # fails if the client has given up, and then nothing runs
            client = caller.Caller(connection, terminals)
            caller.current.set(client)
            origin = Origin(Path(folder), settings, partial(self._gates.lend, parent), client.gone)
            client.send("exit", main.run(argv, origin))
            connection.shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    caller.route_standard_streams()
    Resident(transport.Listener(int(sys.argv[1]), sys.argv[2]), Path(sys.argv[2])).serve()
