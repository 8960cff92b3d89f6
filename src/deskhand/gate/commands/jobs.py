"""Keeps the commands that go on in the background, and sends them input."""

import itertools
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import AskReasons
from deskhand.i18n import joined, msg
from deskhand.shell.process import CommandProcess

MAX_RUNNING = 20
MAX_KEPT = 100
_INPUT_SECONDS = 10


@dataclass
class BackgroundJob:
    """Holds a background command's process, and what it was allowed when it started."""

    command: str
    process: CommandProcess
    ask_reasons: AskReasons  # what it was allowed, and so what its input can make use of
    explain: Callable[[str], list[str]]  # what the sandbox blocked, going by some output
    run: str  # that started it
    step: int
    is_awaited: bool = False  # it was run to be waited for, and has outlasted its time
    _writing: threading.Lock = field(default_factory=threading.Lock)

    def send(self, data: bytes, *, close: bool) -> None:
        """Write to the job's input, and with `close` end that. Raises if the job does not take it."""
        pipe = self.process.input
        closed = DeskhandError(
            Code.CONFLICT,
            msg("the job has ended or its input is closed"),
            msg("read_job gives its last output"),
        )
        if pipe is None or pipe.closed or not self.process.running:
            raise closed
        delivered = threading.Event()

        def write() -> None:
            with self._writing, suppress(OSError, ValueError):
                rest = data
                while rest:
                    rest = rest[pipe.write(rest) :]
                if close:
                    pipe.close()
                delivered.set()

        # A job that does not read would block the writer for good.
        writer = threading.Thread(target=write, daemon=True)
        writer.start()
        writer.join(_INPUT_SECONDS)
        if writer.is_alive():
            message = msg("the job is not reading its input; the rest will reach it if it does")
            raise DeskhandError(
                Code.TIMEOUT, message, msg("do not send it again; read_job shows what it is doing")
            )
        if not delivered.is_set():
            raise closed


class BackgroundJobs:
    """Numbers a gate's jobs, and limits how many run and how many ended ones are kept."""

    def __init__(self) -> None:
        self._jobs: dict[int, BackgroundJob] = {}
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()

    def add(self, start: Callable[[], BackgroundJob]) -> int:
        """Start a job if there is room for it, and return its number."""
        with self._lock:
            ended = [number for number, job in self._jobs.items() if not job.process.running]
            if len(self._jobs) - len(ended) >= MAX_RUNNING:
                raise DeskhandError(
                    Code.LIMIT,
                    msg("{limit} jobs are running", limit=MAX_RUNNING),
                    msg("stop one with stop_job"),
                )
            job = start()
            number = next(self._numbers)
            kept = {other: it for other, it in self._jobs.items() if other not in ended[:-MAX_KEPT]}
            self._jobs = kept | {number: job}
            return number

    def get(self, number: int) -> BackgroundJob:
        """Return a job by its number, or raise NOT_FOUND with those that run."""
        if job := self._jobs.get(number):
            return job
        running = [f"{n} ({job.command[:60]})" for n, job in self._jobs.items() if job.process.running]
        hint = (
            msg("running: {running}", running=joined(", ", running))
            if running
            else msg("a job ends with the chat, task or call that started it")
        )
        raise DeskhandError(Code.NOT_FOUND, msg("there is no job {number}", number=number), hint)

    def running(self) -> list[BackgroundJob]:
        """Return the jobs that have not ended."""
        return [job for job in self._jobs.values() if job.process.running]

    def close(self) -> None:
        """Stop all jobs at once, and wait for them."""
        with self._lock:
            stoppers = [threading.Thread(target=job.process.stop) for job in self._jobs.values()]
            for stopper in stoppers:
                stopper.start()
            for stopper in stoppers:
                stopper.join()
