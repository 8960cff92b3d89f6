"""Runs the page's tasks, one at a time and in the main thread, so that Stop is just what Ctrl+C is."""

import _thread
import logging
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from deskhand.errors import Code, DeskhandError, explain
from deskhand.i18n import msg
from deskhand.page.board import Board

TICK_SECONDS = 0.2  # On Windows, no signal ends a wait.

log = logging.getLogger(__name__)


@dataclass
class PageTask:
    """Holds one piece of work. The board has the latest task of each kind under `task/KIND`."""

    kind: str
    work: Callable[[], Any]
    is_stopped: bool = False


def error_data(error: BaseException) -> dict[str, Any]:
    """Describe an error for the page, with the arguments that its hint names."""
    failure = explain(error)
    if failure.code == Code.INTERNAL:
        log.debug("an action of the page failed", exc_info=error)
    return failure.as_dict() | {"arguments": [each._asdict() for each in failure.arguments]}


class TaskWorker:
    """Takes a task from any thread, and runs it in the thread that called `serve`."""

    def __init__(self, board: Board) -> None:
        self.is_closing = False
        self._board = board
        self._lock = threading.Lock()
        self._queue: queue.SimpleQueue[PageTask] = queue.SimpleQueue()
        self._task: PageTask | None = None
        self._is_working = False
        self._expects_stop = False  # The next SIGINT is the Stop button's, and not the terminal's.

    def start(self, kind: str, work: Callable[[], Any], **about: Any) -> None:
        """Have a task run. `about` goes on the board with it. Raises CONFLICT while another one runs."""
        with self._lock:
            if self._task:
                message = msg("Another job is still running.")
                raise DeskhandError(Code.CONFLICT, message, msg("Wait until it ends, or stop it."))
            self._task = PageTask(kind, work)
            self._board.put(f"task/{kind}", {"id": os.urandom(4).hex(), "running": True, **about})
            self._queue.put(self._task)

    def stop(self) -> None:
        """Interrupt the task, but only once: a second interrupt would cut a form's row short."""
        with self._lock:
            if not self._task or self._task.is_stopped:
                return
            self._task.is_stopped = True
            self._board.update(f"task/{self._task.kind}", stopping=True)
            if self._is_working:
                self._expects_stop = True
                _interrupt_main_thread()

    def report(self, **fields: Any) -> None:
        """Add fields to what the board says of the running task."""
        with self._lock:
            if self._task:
                self._board.update(f"task/{self._task.kind}", **fields)

    def progress(self, done: int, total: int | None, message: str) -> None:
        """Say how far the running task has got."""
        self.report(progress={"done": done, "total": total, "message": message})

    def serve(self, on_ready: Callable[[], None]) -> None:
        """Run tasks until Ctrl+C, SIGTERM or SIGHUP."""
        signal.signal(signal.SIGINT, self._on_interrupt)
        for name in ("SIGTERM", "SIGHUP"):
            if number := getattr(signal, name, None):
                signal.signal(number, self._on_terminate)
        on_ready()
        while not self.is_closing:
            with suppress(queue.Empty):
                self._run(self._queue.get(timeout=TICK_SECONDS))
                continue
            self._expects_stop = False

    def _run(self, task: PageTask) -> None:
        try:
            try:
                with self._lock:
                    self._is_working = True
                    if task.is_stopped:
                        raise KeyboardInterrupt
                outcome = {"result": task.work()}
            finally:
                self._is_working = False
        except (Exception, KeyboardInterrupt) as error:
            outcome = {"error": error_data(error)}
        with self._lock:
            self._task = None
            self._board.update(f"task/{task.kind}", running=False, **outcome)

    def _on_interrupt(self, *_: object) -> None:
        self.is_closing |= not self._expects_stop
        self._expects_stop = False
        if self._is_working:
            raise KeyboardInterrupt

    def _on_terminate(self, *_: object) -> None:
        """End as at Ctrl+C, which a form job holds back until its row is done."""
        self.is_closing = True
        signal.raise_signal(signal.SIGINT)


def _interrupt_main_thread() -> None:
    if sys.platform == "win32":
        _thread.interrupt_main()
    else:  # A real signal also ends a wait for a model's server.
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
