"""Says for each row of a job's table what became of it, and knows such a sheet when it is given back."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from deskhand.automation.input_table import RESULT_COLUMNS, InputTable
from deskhand.automation.resume_ledger import Ledger, RowStatus
from deskhand.i18n import msg


class SheetStatus(StrEnum):
    """Names what the column `status` can hold."""

    SAVED = "saved"
    UNVERIFIED = "unverified"  # It was entered, and the program gave no proof of a save.
    REFUSED = "refused"
    UNKNOWN = "unknown"  # It was submitted, and may or may not be in the program.
    SKIPPED = "skipped"  # It is no record, a flow left it out, or another table's job has saved it.
    NOT_ENTERED = "not entered"


class RowVerdict(NamedTuple):
    """Holds the two cells that the sheet adds to a row."""

    status: SheetStatus
    reason: str = ""


_BY_LEDGER = {
    RowStatus.SAVED: RowVerdict(SheetStatus.SAVED),
    RowStatus.UNSAVED: RowVerdict(SheetStatus.SAVED, msg("the program's document is not saved yet")),
    RowStatus.UNVERIFIED: RowVerdict(SheetStatus.UNVERIFIED, msg("the program gave no proof of a save")),
    RowStatus.REPEAT: RowVerdict(SheetStatus.SKIPPED, msg("another table's job has saved it")),
    RowStatus.SENT: RowVerdict(SheetStatus.UNKNOWN, msg("it was submitted; look for it in the program")),
    None: RowVerdict(SheetStatus.NOT_ENTERED, msg("the job stopped before it")),
}


def verdicts_of(
    table: InputTable,
    ledger: Ledger,
    refused: Mapping[int, str],
    reasons: Mapping[int, str],
    skipped: Mapping[int, str],
) -> list[RowVerdict]:
    """Judge every row of the source by the ledger, so that earlier calls count too.

    `refused` has the program's words for this call's refusals, and `reasons` says why other rows are in
    doubt or were not entered. `skipped` has the reasons that a flow gave.
    The lines of a record share its verdict.
    """
    found: dict[int, RowVerdict] = {}
    past_limit = {row.number: msg("it is past the limit") for row in table.past_limit}
    reasons = {**past_limit, **ledger.unknown_reasons, **reasons}
    for row in table.all_rows:
        verdict = _BY_LEDGER[ledger.status(row.number)]
        if row.number in refused:
            verdict = RowVerdict(SheetStatus.REFUSED, refused[row.number])
        elif row.number in skipped:
            verdict = RowVerdict(SheetStatus.SKIPPED, skipped[row.number])
        elif row.number in reasons and verdict.status not in (SheetStatus.SAVED, SheetStatus.SKIPPED):
            verdict = RowVerdict(verdict.status, reasons[row.number])
        found |= dict.fromkeys((each.number for each in (row, *row.lines)), verdict)
    for number, fault in table.left_out.items():
        found[number] = RowVerdict(SheetStatus.SKIPPED, msg("it {fault}", fault=fault))
    no_record = RowVerdict(SheetStatus.SKIPPED, msg("it is not a record"))
    return [found.get(number, no_record) for number in range(1, len(table.source) + 1)]


def find_status_column(header: Sequence[str], rows: Sequence[Sequence[str]]) -> int | None:
    """Return where a sheet of results has `status`, which `reason` follows. Any other table gives None.

    A table may have such columns of its own, as one of requests that were approved or refused.
    """
    at = max((at for at in range(len(header)) if tuple(header[at : at + 2]) == RESULT_COLUMNS), default=None)
    if at is None:
        return None
    words = {row[at].strip().casefold() for row in rows} - {""}
    is_ours = words <= set(SheetStatus) or words & {SheetStatus.SAVED, SheetStatus.NOT_ENTERED}
    return at if is_ours else None


def without_verdict(cells: Sequence[str], at: int) -> list[str]:
    """Return a header or a row without the two cells that the sheet added at this place."""
    return [*cells[:at], *cells[at + len(RESULT_COLUMNS) :]]
