"""Checks afterwards that a job's rows are in the program's list, and that their document is saved."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Literal, NamedTuple

from deskhand.automation.document_status import OpenDocument
from deskhand.automation.record_list import Comparison, RecordList, RowValues, compare
from deskhand.automation.resume_ledger import Ledger, LedgerEntry, RowStatus
from deskhand.automation.row_loop import LateError, TableRow
from deskhand.automation.window_cache import WindowCache
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import Element
from deskhand.desktop.wait import until
from deskhand.i18n import msg

AUTOSAVE_SECONDS = 1.0  # For a program that saves its document by itself.
NEW_RECORD_HINT = msg('name the button that starts a new record, as in before=["New"]')

_EARLY_CHECKS = 2  # A field that is lost, or a form that overwrites, shows within the first rows.
_CATCH_UP_SECONDS = 2.0  # For a list that is brought up to date a little after the save.
_PAGING = re.compile(r"next( page)?|older|(load|show) more|weiter|suivant|下一页|[»›>]+", re.IGNORECASE)
_FILTER = re.compile(
    r"refresh|reload|search|find|filter|period|range|aktualisieren|suchen|刷新|搜索|查询", re.IGNORECASE
)
_PERIOD = re.compile(
    r"\b(last|this|past|current|next)\b.*\b(day|week|month|quarter|year)|today", re.IGNORECASE
)


class _ListMatch(NamedTuple):
    """Holds one of the program's lists, and how it compares with the job."""

    element: Element
    shown: RecordList
    result: Comparison


class JobCheck:
    """Checks one job. Make it before the first row, since it reads the lists that it will compare with."""

    def __init__(
        self,
        desktop: Desktop,
        cache: WindowCache,
        ledger: Ledger,
        document: OpenDocument,
        record_of: Callable[[TableRow], RowValues],
        typed: Sequence[str],
        notes: list[str],
        *,
        only_adds: bool = True,
    ) -> None:
        self._desktop, self._cache, self._ledger, self._document = desktop, cache, ledger, document
        self._record_of, self._typed = record_of, typed
        self._only_adds = only_adds  # If false, the job may be changing or deleting records.
        self._before = self._read_lists()
        self._entered: dict[int, TableRow] = {}
        self._seen_in_list: set[int] = set()
        self.checked: Literal["list", "screen"] = "screen"
        self.has_open_draft = False  # A half-filled row may be in the list already, and is typed over.
        self._notes = notes

    def review(self, rows: Sequence[TableRow]) -> None:
        """Make sure that the rows of earlier runs are still there, and that no row is there already."""
        ledger = self._ledger
        sent = {row.number: ledger.entries.get(row.number) or ledger.repeats.get(row.number) for row in rows}
        entries = {
            number: entry for number, entry in sent.items() if entry and entry.status != RowStatus.REPEAT
        }
        # Of equal rows, those that were seen saved get the list's lines first.
        earlier = sorted(
            (row for row in rows if row.number in entries),
            key=lambda row: entries[row.number].status == RowStatus.SENT,
        )
        shown = self._shown(earlier)
        names = self._whole_lists()
        lost = 0
        for row in earlier:
            entry, is_own = entries[row.number], row.number in ledger.entries
            # It is None if no list that would show the row is at hand.
            is_shown = row.number in shown.found or (False if entry.list_name in names else None)
            if entry.status == RowStatus.UNSAVED:
                lost += self._review_unsaved(row, entry, is_shown)
            elif entry.status == RowStatus.SENT and is_shown and shown.has_form_columns and is_own:
                is_unsaved = self._document.is_unsaved(entry.at)
                ledger.mark(row.number, RowStatus.UNSAVED if is_unsaved else RowStatus.SAVED)
                self._notes.append(
                    msg("{row} was unknown after an earlier run, and is in the program's list", row=row)
                )
            elif entry.status == RowStatus.UNVERIFIED and is_shown and is_own:
                ledger.mark(row.number, RowStatus.SAVED)
            elif entry.status == RowStatus.SAVED and is_shown is False and is_own:
                ledger.unknown_reasons[row.number] = msg("saved earlier, but no longer in the program's list")
        if lost:
            self._notes.append(
                msg(
                    "{count} rows were lost when their document was closed unsaved, and are due again",
                    count=lost,
                )
            )
        if earlier and len(shown.found) == len(earlier):
            self.checked = "list"
        # A document that was saved under another name has taken its rows along.
        moved = [row for row in rows if row.number in ledger.elsewhere and not sent[row.number]]
        ledger.repeats |= {number: ledger.elsewhere[number] for number in self._shown(moved).found}

    def add(self, row: TableRow) -> None:
        """Take note of a row that was saved. The first ones are checked at once."""
        self._entered[row.number] = row
        if len(self._entered) <= _EARLY_CHECKS and not row.is_last:
            self._note_unsaved()
            if self._before and (match := self._compare()):
                self._raise_faults(match, is_early=True)

    def verify(self, late_error: LateError | None) -> None:
        """Check every row of this call against the list. A complaint about a saved row comes first."""
        if late_error:
            raise late_error
        if not self._entered:
            return
        self._note_unsaved()
        self.checked = "screen"
        best = self._compare()
        if best and best.result.missing:
            until(lambda: (now := self._compare()) is None or not now.result.missing, _CATCH_UP_SECONDS)
            best = self._compare()
        if best:
            if not best.result.has_scrolled:
                self._ledger.found_in_list(best.result.found, best.shown.name)
            self._raise_faults(best, is_early=False)
            self.checked = "list" if len(best.result.found) == len(self._entered) else "screen"

    def report(self, *, is_stopped: bool = False) -> dict[str, object]:
        """Say how the rows were checked, and how many are in a document that is not saved."""
        unsaved = len(self.unsaved()) if is_stopped else self.count_unsaved(0)
        if unsaved:
            self._notes.append(
                msg(
                    "{count} rows are in a document that is still unsaved, so save it in the program",
                    count=unsaved,
                )
            )
        return {"checked": self.checked} | ({"unsaved": unsaved} if unsaved else {})

    def unsaved(self) -> dict[int, LedgerEntry]:
        """Return the rows that were last seen in a document that was not saved."""
        return {n: each for n, each in self._ledger.entries.items() if each.status == RowStatus.UNSAVED}

    def count_unsaved(self, seconds: float) -> int:
        """Count the rows whose document is not saved, after giving a save this long to finish."""
        unsaved = self.unsaved()
        latest = max((each.at for each in unsaved.values()), default=time.time())

        def is_saved() -> bool:
            self._document.refresh()
            return not self._document.is_unsaved(latest)

        if not unsaved or not until(is_saved, seconds):
            return len(unsaved)
        for number in unsaved:
            self._ledger.mark(number, RowStatus.SAVED)
        return 0

    def _review_unsaved(self, row: TableRow, entry: LedgerEntry, is_shown: bool | None) -> bool:
        """Work out what has become of a row whose document was unsaved. Returns whether it is lost."""
        document = self._document
        was_written = document.was_written(entry.at)
        is_same_start = entry.process == document.process
        is_still_open = is_same_start and document.is_unsaved(entry.at)
        if is_shown or (is_shown is None and (is_still_open or (is_same_start and was_written))):
            return False
        is_absent = was_written is False or (is_shown is False and was_written is None)
        if is_absent and not (is_still_open and document.is_marked_unsaved):
            self._ledger.forget(row.number)
            return True
        if row.number in self._ledger.entries:
            self._ledger.unknown_reasons[row.number] = msg(
                "entered into a document that may have been closed unsaved"
            )
        return False

    def _note_unsaved(self) -> None:
        entries = self._ledger.entries
        self._document.refresh()
        if self._document.is_unsaved(max(entries[number].at for number in self._entered)):
            self._ledger.saved_status = RowStatus.UNSAVED
            for number in self._entered:
                if entries[number].status in (RowStatus.SAVED, RowStatus.UNVERIFIED):
                    self._ledger.mark(number, RowStatus.UNSAVED)

    def _shown(self, rows: Sequence[TableRow]) -> Comparison:
        """Find the rows that one of the lists showed before this call entered any."""
        records = {row.number: self._record_of(row) for row in rows}
        results = (compare(None, each, records, self._typed) for each in self._before.values() if records)
        return max(results, key=lambda each: each.score, default=Comparison())

    def _compare(self) -> _ListMatch | None:
        """Compare the rows with the list that shows most of their cells. Returns None if there is none."""
        self._cache.observe(whole=True)
        records = {number: self._record_of(row) for number, row in self._entered.items()}
        elements = self._cache.lists()
        changed = []
        unchanged = []
        for name, after in self._read_lists().items():
            before = self._before.get(name)
            match = _ListMatch(elements[name], after, compare(before, after, records, self._typed))
            if after != before and (match.result.score or (before and match.result.has_form_columns)):
                changed.append(match)
            elif match.element.showing and match.result.has_form_columns:
                unchanged.append(match)
        # A list that has not changed may be of other things, such as templates, unless it is the form's own.
        is_own = len(unchanged) == 1 and unchanged[0].element.window.id == self._cache.window.id
        return max(changed or (unchanged if is_own else []), key=lambda each: each.result.score, default=None)

    def _raise_faults(self, match: _ListMatch, *, is_early: bool) -> None:
        result = match.result
        if not (self._only_adds or (result.found and not result.replaced)):
            return
        faults, hint = dict(result.wrong), ""
        if result.missing and not is_early:
            if self._is_explained(match):
                self._notes.append(
                    msg("the program's list is filtered or paged, so not all rows were found in it")
                )
            else:
                faults |= dict.fromkeys(
                    result.missing, msg("it seemed saved, but is not in the program's list")
                )
        is_overwritten = is_early and result.has_form_columns and self._seen_in_list & set(result.missing)
        self._seen_in_list.update(result.found)
        if self._only_adds and (result.replaced > self.has_open_draft or is_overwritten):
            hint = NEW_RECORD_HINT
            faults = dict.fromkeys(
                self._entered,
                msg("the program's list did not grow by every row, so the form has replaced a record"),
            )
        if faults:
            raise LateError([self._entered[number] for number in sorted(faults)], faults[min(faults)], hint)

    def _is_explained(self, match: _ListMatch) -> bool:
        """Return whether the list may lack rows that were saved: it is capped, paged or filtered."""
        result, root = match.result, self._desktop.read(match.element.window)
        is_oldest = sorted(result.missing) == list(self._entered)[: len(result.missing)]
        was_there = result.has_scrolled or self._seen_in_list & set(result.missing)
        if (is_oldest and result.found and was_there) or _hides_rows(root):
            return True
        # A filter that does not say what it is set to explains an empty list, or one of a single period.
        shown = [day for number in result.found for day in self._days(number)]
        lacking = [self._days(number) for number in result.missing]
        is_period = shown and all(days and not min(shown) <= days[0] <= max(shown) for days in lacking)
        return bool(not result.score or is_period) and _has_filter(root)

    def _days(self, number: int) -> list[date]:
        """Return a row's first date, if it has one."""
        return [cell.day for cell in self._record_of(self._entered[number]).values() if cell.day][:1]

    def _whole_lists(self) -> set[str]:
        """Name the lists that would show a saved row, since nothing filters them."""
        elements = self._cache.lists()
        wanted = {entry.list_name for entry in (self._ledger.entries | self._ledger.repeats).values()}
        lists = {each.name: elements[key] for key, each in self._before.items() if each.name in wanted}
        roots = {name: self._desktop.read(element.window) for name, element in lists.items()}
        return {name for name, root in roots.items() if not (_hides_rows(root) or _has_filter(root))}

    def _read_lists(self) -> Mapping[str, RecordList]:
        read = {name: RecordList.read(self._desktop, each) for name, each in self._cache.lists().items()}
        return {name: each for name, each in read.items() if each}


class DocumentCheck(JobCheck):
    """Checks only that a job's document is saved. It is for a job that checks each of its records itself."""

    def __init__(
        self, desktop: Desktop, cache: WindowCache, ledger: Ledger, document: OpenDocument, notes: list[str]
    ) -> None:
        super().__init__(desktop, cache, ledger, document, lambda _: {}, (), notes, only_adds=False)

    def _read_lists(self) -> Mapping[str, RecordList]:
        return {}

    def _compare(self) -> None:
        return None


def _hides_rows(root: Element) -> bool:
    """Return whether a window's list has more pages, or a filter that is set."""
    for each in root.walk():
        is_button = each.role in ("button", "link") and "disabled" not in each.states
        if is_button and _PAGING.fullmatch(each.name):
            return True
        if each.role == "combobox" and _PERIOD.search(each.value or ""):
            return True
        if each.role == "textbox" and each.value and _FILTER.search(each.name):
            return True
    return False


def _has_filter(root: Element) -> bool:
    """Return whether a window has a control that filters or refreshes its list, however that is set."""
    return any(
        each.role in ("button", "link", "combobox") and _FILTER.search(each.name) for each in root.walk()
    )
