"""Loops over a table's rows so that each goes in once, whatever stops the job and however often it is run."""

import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple, NotRequired, Protocol

from typing_extensions import TypedDict

from deskhand.automation.resume_ledger import Ledger, RowStatus
from deskhand.errors import Code, DeskhandError, ToolArgument, explain
from deskhand.i18n import joined, msg, plural
from deskhand.text import name_some

OnError = Literal["stop", "skip"]
Unknown = Literal["stop", "retry", "skip"]
Repeats = Literal["stop", "skip", "enter"]
Status = Literal["saved", "unverified", "skipped", "refused"]

_MOST_NAMED = 10
_SKIP_UNKNOWN = ToolArgument("unknown", "skip")
_DECIDE = msg(
    'look in the program, then run this again with {skip} if it is there, or "retry" if not',
    skip=_SKIP_UNKNOWN,
)


class TableRow(NamedTuple):
    """Holds one row of a table."""

    number: int  # The first under the header is 1.
    cells: Mapping[str, str]  # By column.
    is_last: bool = False  # It is the last that this call enters.
    lines: "tuple[TableRow, ...]" = ()  # Where it stands for a record with lines: all the rows of its key.
    fault: str = ""  # Why it is to be refused untried.

    @property
    def label(self) -> str:
        """Return the start of its first cell, by which a person knows it."""
        return next((cell for cell in self.cells.values() if cell.strip()), "")[:40]

    def __str__(self) -> str:
        return msg("row {number} ({label})", number=self.number, label=self.label)


class SaveOutcome(NamedTuple):
    """Says what is known of a row that the program has not refused."""

    evidence: str = msg("no evidence was seen")
    is_proven: bool = False  # By the program's answer, or by the time that has passed without a complaint.

    def unless(self, doubt: str) -> "SaveOutcome":
        """Take the proof away, if there is a reason for doubt."""
        return (
            SaveOutcome(msg("{evidence}, but {doubt}", evidence=self.evidence, doubt=doubt))
            if doubt and self.is_proven
            else self
        )


class RowResult(TypedDict):
    """Holds one row's entry in a job's result."""

    row: int
    status: Status
    detail: str


class JobSummary(TypedDict):
    """Counts a job's rows, and lists what became of each."""

    saved: int  # By this call.
    unverified: NotRequired[int]  # Those of them that are without proof.
    skipped: int  # Saved before.
    skipped_unverified: NotRequired[int]  # Those of them that are without proof.
    skipped_by_flow: NotRequired[int]  # Those of them that a flow's `skip` left out, and are not saved.
    refused: int
    rows: list[RowResult]


class RowRefused(DeskhandError):
    """Reports that a row is certainly not in, by its own fault. The next row may do better."""


class RowNotSent(DeskhandError):
    """Reports that a row is certainly not in, though sending it had begun."""


class RowSkipped(DeskhandError):
    """Reports that a flow has chosen to leave a row out. The next run looks at it again."""

    def __init__(self, reason: str) -> None:
        super().__init__(Code.CONFLICT, reason)


class LateError(DeskhandError):
    """Reports that something has cast doubt on rows that were taken for saved."""

    def __init__(self, rows: Sequence[TableRow], message: str, hint: str = "", words: str = "") -> None:
        super().__init__(Code.NOT_VERIFIED, message, hint, {"words": words} if words else {})
        self.rows = rows


class Destination(Protocol):
    """Takes the rows. It is a form job or a flow's replay."""

    def prepare(self, row: TableRow) -> None:
        """Do all that can be done twice without harm."""

    def send(self, row: TableRow) -> SaveOutcome:
        """Do what must happen only once, and return the evidence that the row was saved."""

    def after_row(self, row: TableRow) -> None:
        """Do what follows a row that is in."""

    def verify(self) -> None:
        """Check this call's rows once more, after the last one or after a stop."""

    def finish(self) -> None:
        """Do what follows the last row."""

    def report(self, *, is_stopped: bool = False) -> Mapping[str, object]:
        """Return the fields of the result that say how the rows were checked."""


@dataclass(frozen=True)
class RowLoop:
    """Enters the rows that the ledger does not have."""

    ledger: Ledger
    progress: Callable[[int, int, str], None]
    checkpoint: Callable[[], None]
    on_error: OnError | None = "stop"  # None where the caller has no such choice
    unknown: Unknown = "stop"
    repeats: Repeats = "stop"
    on_refusal: Callable[[TableRow, DeskhandError], None] = lambda _row, _error: None
    on_skip: Callable[[TableRow, str], None] = lambda _row, _reason: None

    def preview(self, rows: Sequence[TableRow]) -> dict[str, object]:
        """Count what `run` would find, with nothing changed."""
        repeats = sum(row.number in self.ledger.repeats for row in rows)
        counts = Counter(self.ledger.status(row.number) for row in rows)
        missing, unknown = counts.pop(None, 0), counts.pop(RowStatus.SENT, 0)
        skipped = repeats if self.repeats == "skip" else 0
        found = {
            "saved": 0,
            "skipped": counts.total() + skipped,
            "unknown": unknown,
            "missing": missing - skipped,
        }
        return {**found, **({"repeats": repeats} if repeats else {}), **_counted(rows)}

    def first_due(self, rows: Sequence[TableRow]) -> TableRow | None:
        """Return the first row that has not been sent, or None if all have."""
        return next((row for row in rows if not self.ledger.status(row.number)), None)

    def run(self, rows: Sequence[TableRow], destination: Destination) -> dict[str, object]:
        """Enter the rows, and return the job's result. An error has the result so far in its details."""
        try:
            return {**self._enter_all(rows, destination), **destination.report(), **_counted(rows)}
        except DeskhandError as error:
            error.details.update(destination.report(is_stopped=True), **_counted(rows))
            raise

    def _enter_all(self, rows: Sequence[TableRow], destination: Destination) -> JobSummary:
        """Enter the rows that are missing. An error names its row, and has the summary so far."""
        self._resolve_repeats(rows)
        self._resolve_unknown(rows)
        last = max((row.number for row in rows if not self.ledger.status(row.number)), default=0)
        summary = JobSummary(saved=0, skipped=0, refused=0, rows=[])
        current: TableRow | None = None
        try:
            for done, current in enumerate(rows, 1):
                if status := self.ledger.status(current.number):
                    detail = msg("saved before")
                    if status == RowStatus.UNVERIFIED:
                        detail = msg("entered before, with no proof that it was saved")
                        summary["skipped_unverified"] = summary.get("skipped_unverified", 0) + 1
                    _count(summary, current, "skipped", detail)
                    continue
                with _interrupt_deferred():
                    self._enter(destination, current._replace(is_last=current.number == last), summary)
                self.progress(done, len(rows), _progress_text(summary["rows"][-1]))
            current = None
            destination.verify()
            destination.finish()
        except (DeskhandError, KeyboardInterrupt) as error:
            raise self._stop_error(explain(error), current, destination, summary) from error
        self._count_unverified(summary)
        return summary

    def _count_unverified(self, summary: JobSummary) -> None:
        """Count the rows that are still without proof, now that the program's list has been read."""
        for each in summary["rows"]:
            if each["status"] == "unverified" and self.ledger.entries[each["row"]].list_name:
                each["status"], each["detail"] = "saved", msg("the program's list shows it")
        if count := sum(each["status"] == "unverified" for each in summary["rows"]):
            summary["unverified"] = count

    def _enter(self, destination: Destination, row: TableRow, summary: JobSummary) -> None:
        try:
            self.checkpoint()
            if row.fault:
                raise RowRefused(Code.INVALID_ARGS, row.fault)
            destination.prepare(row)
            self.checkpoint()
            self.ledger.mark(row.number, RowStatus.SENT)
            outcome = destination.send(row)
        except RowSkipped as skip:
            self.ledger.forget(row.number)
            summary["skipped_by_flow"] = summary.get("skipped_by_flow", 0) + 1
            _count(summary, row, "skipped", skip.message)
            self.on_skip(row, skip.message)
            return
        except (RowRefused, RowNotSent) as error:
            self.ledger.forget(row.number)
            if isinstance(error, RowNotSent):
                raise
            _count(summary, row, "refused", error.message)
            self.on_refusal(row, error)
            if self.on_error != "skip":
                raise
            return
        status = self.ledger.saved_status
        lacks_proof = status == RowStatus.SAVED and not outcome.is_proven
        self.ledger.mark(row.number, RowStatus.UNVERIFIED if lacks_proof else status)
        _count(summary, row, "saved" if outcome.is_proven else "unverified", outcome.evidence)
        destination.after_row(row)

    def _resolve_repeats(self, rows: Sequence[TableRow]) -> None:
        repeated = [row for row in rows if row.number in self.ledger.repeats]
        if repeated and self.repeats == "stop":
            skip, enter = ToolArgument("repeats", "skip"), ToolArgument("repeats", "enter")
            raise DeskhandError(
                Code.CONFLICT,
                msg(
                    "an earlier job entered {rows} here, along with rows that this table lacks",
                    rows=name_rows(repeated),
                ),
                msg(
                    "pass {skip} if these are the same records, or {enter} if they are new ones",
                    skip=skip,
                    enter=enter,
                ),
                {"row": repeated[0].number, "saved": 0, "repeats": [row.number for row in repeated]},
                arguments=(skip, enter),
            )
        for row in repeated if self.repeats == "skip" else ():
            is_in = self.ledger.repeats[row.number].status != RowStatus.SENT
            self.ledger.mark(row.number, RowStatus.REPEAT if is_in else RowStatus.SENT)

    def _resolve_unknown(self, rows: Sequence[TableRow]) -> None:
        unknown_rows = [row for row in rows if self.ledger.status(row.number) == RowStatus.SENT]
        if unknown_rows and self.unknown == "stop":
            first = unknown_rows[0].number
            why = self.ledger.unknown_reasons.get(
                first, msg("sent earlier, and may or may not have been saved")
            )
            raise DeskhandError(
                Code.NOT_VERIFIED,
                plural(
                    "{rows} was {why}",
                    "{rows} were {why}",
                    len(unknown_rows),
                    rows=name_rows(unknown_rows),
                    why=why,
                ),
                _DECIDE,
                {"row": first, "saved": 0, "unknown": True},
                arguments=(_SKIP_UNKNOWN,),
            )
        for row in unknown_rows:
            if self.unknown == "skip":
                self.ledger.mark(row.number, self.ledger.saved_status)
            else:
                self.ledger.forget(row.number)

    def _stop_error(
        self, error: DeskhandError, row: TableRow | None, destination: Destination, summary: JobSummary
    ) -> DeskhandError:
        """Build the error that ends the job, once the rows so far have had their last check."""
        late_errors = [error] if isinstance(error, LateError) else []
        if row and error.code != Code.INTERRUPTED:
            try:
                destination.verify()
            except DeskhandError as late:  # Any other error is ignored, as the program may be what failed.
                if isinstance(late, LateError):
                    late_errors.append(late)
        faults = [text for each in late_errors if (text := self._mark_unknown(each, summary))]
        self._count_unverified(summary)
        if isinstance(error, LateError):
            row = error.rows[0]
        status = self.ledger.status(row.number) if row else None
        if not isinstance(error, LateError):
            if row and status in (None, RowStatus.SENT):
                where = str(row)
            else:
                where = msg("after {row}", row=row) if row else msg("after the last row")
            faults.insert(0, msg("{subject}: {detail}", subject=where, detail=error.message))
        is_unknown = bool(late_errors) or status == RowStatus.SENT
        if is_unknown:
            next_step = _DECIDE
        elif isinstance(error, RowRefused):
            next_step = msg("mend the row and run this again, which enters only what is missing")
            next_step += msg('; or pass on_error="skip"') if self.on_error else ""
        else:
            next_step = msg("running this again enters only what is missing")
        place = {"row": row.number} if row else {}
        return DeskhandError(
            error.code,
            msg("{faults} ({saved} saved by this call)", faults=joined("; ", faults), saved=summary["saved"]),
            joined("; ", filter(None, (error.hint, next_step))),
            {**error.details, **summary, **place, "unknown": is_unknown},
            arguments=(*error.arguments, _SKIP_UNKNOWN) if is_unknown else error.arguments,
        )

    def _mark_unknown(self, error: LateError, summary: JobSummary) -> str:
        """Make rows unknown that were counted as saved. Returns what to say of them."""
        rows = [row for row in error.rows if self.ledger.status(row.number) not in (None, RowStatus.SENT)]
        numbers = {row.number for row in rows}
        for number in numbers:
            self.ledger.mark(number, RowStatus.SENT)
        summary["rows"] = [each for each in summary["rows"] if each["row"] not in numbers]
        summary["saved"] -= len(numbers)
        return msg("{subject}: {detail}", subject=name_rows(rows), detail=error.message) if rows else ""


def name_rows(rows: Sequence[TableRow]) -> str:
    """Name rows in a message, by their numbers and first cells."""
    return name_some([str(row) for row in rows], _MOST_NAMED)


def _progress_text(result: RowResult) -> str:
    row = result["row"]
    return {
        "saved": msg("row {row} saved", row=row),
        "unverified": msg("row {row} unverified", row=row),
        "skipped": msg("row {row} skipped", row=row),
        "refused": msg("row {row} refused", row=row),
    }[result["status"]]


def _counted(rows: Sequence[TableRow]) -> dict[str, str]:
    """Return the field of a result which says that its counts are of records with lines, if they are."""
    return {"counted": "records"} if any(row.lines for row in rows) else {}


@contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """Hold Ctrl+C back until the current row is done, or it would be unknown. A second one gets through."""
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


def _count(summary: JobSummary, row: TableRow, status: Status, detail: str) -> None:
    summary["saved" if status == "unverified" else status] += 1
    summary["rows"].append(RowResult(row=row.number, status=status, detail=detail))
