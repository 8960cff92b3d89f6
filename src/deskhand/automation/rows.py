"""The loop over a table's rows: each goes in once, whatever stops the job and however often it is run."""

import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, Protocol

from typing_extensions import TypedDict

from deskhand.automation.ledger import Fate, Ledger, row_keys
from deskhand.errors import Code, DeskhandError, explain

Row = Mapping[str, str]
OnError = Literal["stop", "skip"]
Unknown = Literal["stop", "retry", "skip"]
Status = Literal["saved", "unverified", "skipped", "refused"]


class RowResult(TypedDict):
    row: int  # the first under the header is 1
    status: Status
    detail: str


class Tally(TypedDict):
    saved: int  # by this call
    skipped: int  # saved before
    refused: int
    rows: list[RowResult]


class Refused(DeskhandError):
    """The row is certainly not in, and the fault is its own: the next row may do better."""


class NotSent(DeskhandError):
    """The row is certainly not in, though sending it had begun."""


class Belated(DeskhandError):
    """A complaint that came between two rows, and may be about the one that was taken for saved."""


class Destination(Protocol):
    def prepare(self, row: Row) -> None:
        """Do all that can be done twice without harm."""

    def send(self, row: Row) -> str | None:
        """Do what cannot. Returns the evidence that it worked, or None if the caller asked for none."""

    def finish(self) -> None:
        """Tidy up after a row that is in."""


@dataclass(frozen=True)
class RowLoop:
    ledger: Ledger
    progress: Callable[[int, int, str], None]
    checkpoint: Callable[[], None]
    on_error: OnError | None = "stop"  # None where the caller has no such choice
    unknown: Unknown = "stop"
    again: bool = False

    def foresee(self, rows: Sequence[Row]) -> dict[str, int]:
        """What `run` would find, with nothing changed."""
        fates = {} if self.again else self.ledger.fates()
        counts = Counter(fates.get(key) for key in row_keys(rows))
        return {
            "saved": 0,
            "skipped": counts[Fate.SAVED],
            "unknown": counts[Fate.SENT],
            "missing": counts[None],
        }

    def run(self, rows: Sequence[Row], destination: Destination) -> Tally:
        """An error names its row, and has the tally so far in its details."""
        if self.again:
            self.ledger.clear()
        keys = list(row_keys(rows))
        done = self._settle(rows, keys)
        tally = Tally(saved=0, skipped=0, refused=0, rows=[])
        for number, (row, key) in enumerate(zip(rows, keys, strict=True), 1):
            if key in done:
                _count(tally, number, "skipped", "saved before")
                continue
            try:
                with _interrupt_deferred():
                    self._enter(destination, row, key, number, tally)
            except (DeskhandError, KeyboardInterrupt) as error:
                if isinstance(error, Belated):
                    last = next(each for each in reversed(tally["rows"]) if each["status"] != "skipped")
                    tally["rows"].remove(last)
                    tally["saved"] -= 1
                    at = last["row"]
                    self.ledger.mark(keys[at - 1], Fate.SENT)
                    raise self._stopped(error, rows[at - 1], keys[at - 1], at, tally) from error
                raise self._stopped(explain(error), row, key, number, tally) from error
            self.progress(number, len(rows), f"row {number} {tally['rows'][-1]['status']}")
        return tally

    def _enter(self, destination: Destination, row: Row, key: str, number: int, tally: Tally) -> None:
        try:
            self.checkpoint()
            destination.prepare(row)
            self.checkpoint()
            self.ledger.mark(key, Fate.SENT)
            evidence = destination.send(row)
        except (Refused, NotSent) as error:
            self.ledger.forget(key)
            if isinstance(error, NotSent):
                raise
            _count(tally, number, "refused", error.message)
            if self.on_error != "skip":
                raise
            return
        self.ledger.mark(key, Fate.SAVED)
        _count(tally, number, "saved" if evidence else "unverified", evidence or "no evidence was seen")
        destination.finish()

    def _settle(self, rows: Sequence[Row], keys: list[str]) -> set[str]:
        """The keys of the rows that are in, once the caller has decided on those that may be."""
        fates = self.ledger.fates()
        for number, key in enumerate(keys, 1):
            if fates.get(key) != Fate.SENT:
                continue
            if self.unknown == "stop":
                message = (
                    f"{_name(rows[number - 1], number)} was sent earlier, and may or may not have been saved"
                )
                details = {"row": number, "saved": 0, "unknown": True}
                raise DeskhandError(Code.NOT_VERIFIED, message, _DECIDE, details)
            if self.unknown == "skip":
                self.ledger.mark(key, Fate.SAVED)
                fates[key] = Fate.SAVED
            else:
                self.ledger.forget(key)
        return {key for key, fate in fates.items() if fate == Fate.SAVED}

    def _stopped(self, error: DeskhandError, row: Row, key: str, number: int, tally: Tally) -> DeskhandError:
        fate = self.ledger.fates().get(key)
        if fate == Fate.SENT:
            next_step = _DECIDE
        elif isinstance(error, Refused):
            next_step = "mend the row and run this again, which enters only what is missing"
            next_step += '; or pass on_error="skip"' if self.on_error else ""
        else:
            next_step = "running this again enters only what is missing"
        where = ("after " if fate == Fate.SAVED else "") + _name(row, number)
        return DeskhandError(
            error.code,
            f"{where}: {error.message} ({tally['saved']} saved by this call)",
            "; ".join(filter(None, (error.hint, next_step))),
            {**error.details, **tally, "row": number, "unknown": fate == Fate.SENT},
        )


_DECIDE = (
    'look in the program, then run this again with unknown="skip" if the row is there, or "retry" if not'
)


def records(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> tuple[list[str], list[Row]]:
    """A table's columns and rows by name. The second of two columns named Date is `Date (2)`."""
    names: list[str] = []
    seen: Counter[str] = Counter()
    for column in columns:
        seen[column] += 1
        names.append(column if seen[column] == 1 else f"{column} ({seen[column]})")
    return names, [dict(zip(names, row, strict=True)) for row in rows]


@contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """Ctrl+C waits for the row in hand, whose fate would otherwise be unknown. A second one does not."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, handler))
    try:
        yield
    finally:
        interrupted = signal.signal(signal.SIGINT, handler) is handler
    if interrupted:
        handler(signal.SIGINT, None)


def _count(tally: Tally, number: int, status: Status, detail: str) -> None:
    tally["saved" if status == "unverified" else status] += 1
    tally["rows"].append(RowResult(row=number, status=status, detail=detail))


def _name(row: Row, number: int) -> str:
    return f"row {number} ({next((cell for cell in row.values() if cell.strip()), '')[:40]})"
