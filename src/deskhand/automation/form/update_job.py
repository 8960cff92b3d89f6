"""Changes existing records: find each by its key, open it, enter what differs, save, and look at it again."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import product

from deskhand.automation.document_status import OpenDocument
from deskhand.automation.driver import Driver, NamedControl
from deskhand.automation.fields import find_form_fields, option_key
from deskhand.automation.form.column_match import Binding, FormPlan, ValueSource
from deskhand.automation.form.job import FormJob
from deskhand.automation.form.locator import Form
from deskhand.automation.form.record_closer import RecordCloser
from deskhand.automation.form.record_opener import SHOW_SECONDS, RecordOpener
from deskhand.automation.form.record_search import ListedRecord, RecordSearch
from deskhand.automation.input_table import Column, TableCell, identity, name_key, parse_switch
from deskhand.automation.list_check import DocumentCheck
from deskhand.automation.record_keys import shows_value, spellings
from deskhand.automation.response import ProgramResponse, SaveSignal, Tone, mask_cells
from deskhand.automation.resume_ledger import Ledger, RowStatus
from deskhand.automation.row_loop import RowRefused, SaveOutcome, TableRow
from deskhand.automation.save_detector import SaveDetector
from deskhand.database import Database
from deskhand.desktop.element import Window
from deskhand.desktop.fields.values import same_value
from deskhand.desktop.lists import stale_lines
from deskhand.desktop.lists.rows import click_row
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError, suppress_codes
from deskhand.i18n import msg
from deskhand.redaction import passwords

_UPDATED = re.compile(r"\b(updated|aktualisiert|mise? à jour|actualizad)|已更新", re.IGNORECASE)
_MOST_LISTED = 100  # rows without a record, in a dry run
SILENT_MS = 3000  # The wait for an answer, once a program has saved a record without any.


class _UpdateDetector(SaveDetector):
    """Also takes "Updated" for a save, which in a job that adds records would be a bad sign."""

    look_at_list: Callable[[ProgramResponse, TableRow], None]

    def judge(self, response: ProgramResponse, row: TableRow, *, is_final: bool) -> SaveOutcome | None:
        self.look_at_list(response, row)
        return super().judge(response, row, is_final=is_final)

    def tone(self, words: str, response: ProgramResponse) -> Tone:
        tone = super().tone(words, response)
        is_updated = self.expect is None and _UPDATED.search(mask_cells(words, response.cells))
        return Tone.SUCCESS if tone == Tone.NEUTRAL and is_updated else tone


class UpdateJob(FormJob):
    """Changes the records that a table's rows name. A blank cell leaves its field as it is."""

    def __init__(
        self,
        driver: Driver,
        database: Database,
        window: Window,
        plan: FormPlan,
        notes: list[str],
        rows: Sequence[TableRow],
        edition: str,
    ) -> None:
        """Prepare a job. `edition` changes whenever the table's file does."""
        super().__init__(driver, database, window, plan, notes)
        detector = _UpdateDetector(
            plan.expect, accept_unverified=plan.accept_unverified, timeout_ms=plan.timeout_ms
        )
        detector.look_at_list = self._note_evidence
        self._detector = driver.detectors[plan.submit] = detector
        self._rows, self._edition = rows, edition
        self._search = RecordSearch(driver, plan.keys, plan.seconds, notes)
        self._closer = RecordCloser(driver, self._locator, self._windows, plan.seconds)
        self._opener = RecordOpener(driver, self._locator, self._closer, self._search, plan)
        self._changes: dict[ValueSource, str] = {}  # What the row changes, with what each field held before.
        self._entered: dict[ValueSource, str] = {}  # How the form showed those changes.
        self._is_left_open = False  # The form shows a record that is not to be saved.
        self._is_read = False
        self._may_act = True
        self._in_list: list[bool] = []  # For each record that was changed, whether the list shows that.

    @property
    def form(self) -> Form:
        """Return the form, with only the fields that the row changes. Until it opens, the list stands in."""
        if not self._opener.has_form:
            root = self._search.view.table.root
            return Form(root, [], NamedControl(self._plan.submit, root.window), {})
        form = self._locator.form
        return replace(form, bindings=[each for each in form.bindings if each.source in self._changes])

    @property
    def mapping(self) -> dict[str, str]:
        """Return the title of each key's column in the list, and the label of each other column's field."""
        labels = {source: source.label for source in (*self._plan.keys, *self._plan.sources)}
        if self._opener.has_form:
            labels |= {source: field.label for source, field in self._locator.form.bindings}
        return {source.column.name: label for source, label in labels.items() if not source.is_constant}

    def ledger_cells(
        self, rows: Sequence[TableRow], spelled: Mapping[str, Column] | None = None
    ) -> dict[str, list[str]]:
        """Return the cells that the ledger knows each row by. No form is needed, so none is opened."""
        sources = [each for each in (*self._plan.keys, *self._plan.sources) if not each.is_constant]
        return {
            ("key " if each in self._plan.keys else "") + name_key(each.label): (
                spelled[each.column.name] if spelled else each.entered
            ).identities()
            for each in sources
            if not passwords.is_label(each.label)
        }

    def start(self, *, may_act: bool) -> None:
        """Find the list of records, after closing a form that is in its way."""
        driver, windows, self._may_act = self._driver, self._windows, may_act
        driver.await_page(windows.named, self._plan.seconds)
        self._locator.track_background(with_named=True)
        self._detector.idle_texts = set(self._locator.background_texts)
        is_open = self._opener.adopt(may_act=False) is None
        if may_act:
            self._close_notices(add_notes=True)
        if (
            is_open
            and may_act
            and not (self._shows_list() and self._closer.is_beside(self._search.view.table))
        ):
            self._closer.require_no_edit(self._draft)
            self._closer.cancel()
            self._notes.append(msg("a record's form was open, and was closed unsaved"))
            is_open = False
        self._choose_list()
        table = self._search.view.table
        self._opener.is_beside_list = is_open and self._closer.is_beside(table)
        self._document = OpenDocument(driver.desktop, table.window)
        self._document.follow(table.root)
        constants = {name_key(s.label): s.column.identities()[0] for s in self._plan.sources if s.is_constant}
        # A table with the same keys and other columns makes other changes.
        constants["*columns"] = " ".join(sorted(name_key(source.label) for source in self._plan.sources))
        # The ledger keeps no trace of a password, so only the very same file is the same job.
        if any(passwords.is_label(source.label) for source in self._plan.sources):
            constants["edition"] = self._edition
        titles = "|".join(filter(None, driver.desktop.grid(table, 0, 1).columns))
        self.target = self._document.target(f"{table.window.app}: update {titles}", constants, "")

    def _choose_list(self) -> None:
        named = self._windows.named
        self._search.choose_list(sorted(self._windows.all(), key=lambda w: w.id != named.id), self._rows)

    def _shows_list(self) -> bool:
        """Return whether the list of records shows. If not, the form must have a way to be cancelled."""
        try:
            self._choose_list()
        except DeskhandError as error:
            if error.code != Code.NOT_FOUND or not self._closer.can_cancel():
                raise
            return False
        return True

    def begin(self, ledger: Ledger, rows: Sequence[TableRow]) -> None:
        """Work out which rows of earlier runs are due again, and which someone has changed since."""
        self._ledger = ledger
        ledger.forget_overtaken()
        self._check = DocumentCheck(self._driver.desktop, self._cache, ledger, self._document, self._notes)
        self._check.review(rows)
        # A change can be made twice with no harm, so a row in doubt is simply made sure of.
        for row in rows:
            if ledger.status(row.number) == RowStatus.SENT:
                ledger.forget(row.number)
        listed = [row for row in rows if (entry := ledger.entries.get(row.number)) and entry.list_name]
        for row in listed:
            self._read_list()
            with suppress(RowRefused):
                if not self._agrees(row, self._search.index.lines[self._search.only_match(row)]):
                    reason = msg("saved earlier, but the program's list has other values now")
                    ledger.unknown_reasons[row.number] = reason

    def _read_list(self) -> None:
        if not self._is_read:
            self._search.await_list()
            self._search.read(self._rows, may_act=self._may_act)
            self._is_read = True

    @cached_property
    def _rows_by_record(self) -> dict[int, list[TableRow]]:
        found: dict[int, list[TableRow]] = {}
        for row in self._rows:
            with suppress(RowRefused):
                found.setdefault(self._search.only_match(row), []).append(row)
        return found

    def _require_one_record(self, row: TableRow) -> None:
        """Refuse a row that names no single record, or whose change another row would overwrite."""
        self._read_list()
        rivals = self._rows_by_record.get(self._search.only_match(row), [])
        for other, source in product(rivals, self._plan.sources):
            texts = {source.cell(each).text for each in (row, other)}
            if is_given(source, row) and is_given(source, other) and len(set(map(identity, texts))) > 1:
                message = msg(
                    "row {row} gives the same record another {label}", row=other.number, label=source.label
                )
                raise RowRefused(Code.CONFLICT, message, msg("keep one of these rows"))

    def _agrees(self, row: TableRow, line: Sequence[str]) -> bool:
        """Return whether a line shows each of a row's cells that the list has a column for."""
        given = [source for source in self._plan.sources if is_given(source, row)]
        places = {source: self._search.index.titled([source.label, source.column.name]) for source in given}
        return all(
            at is None or (at < len(line) and _is_spelled(source.cell(row), line[at]))
            for source, at in places.items()
        )

    def preview(self, row: TableRow | None) -> dict[str, object]:
        """Say which rows name no single record, and what the first would change. Nothing is pressed."""
        self._read_list()
        unmatched = []
        for each in self._rows:
            try:
                self._require_one_record(each)
            except RowRefused as error:
                unmatched.append({"row": each.number, "detail": error.message})
        self._notes.append(msg("a dry run looks for the keys only in the rows that the list has loaded"))
        given = [source for source in self._plan.sources if row and is_given(source, row)]
        self._changes = dict.fromkeys(given, "")
        if self._opener.has_form:
            found = super().preview(row)
        else:
            self._notes.append(msg("no record's form is open, so the columns were not matched to its fields"))
            shown = {s.label: s.cell(row).text for s in given if row and not passwords.is_label(s.label)}
            found = {"formats": {}, "first_record": shown}
        return found | {"unmatched": unmatched[:_MOST_LISTED], "unmatched_rows": len(unmatched)}

    def prepare(self, row: TableRow) -> None:
        """Open the row's record, and enter the cells that differ from it."""
        with self._while_running():
            self._leave_record()
            self._changes = {}
            self._require_one_record(row)
            self._record = self._search.find(row)
            self._count = self._driver.desktop.row_count(self._search.view.table)
            self._is_left_open = True
            self._open(row, self._record)
            bindings = self._locator.form.bindings
            self._driver.permit_fields(self._locator.form.fields)
            self._driver.conceal_passwords({field: source.column for source, field in bindings})
            given = [each for each in bindings if is_given(each.source, row)]
            # A form that stays open may be showing what an earlier run typed and never saved.
            due = [each for each in given if self._opener.is_beside_list or not _holds(each, row)]
            self._changes = {source: field.value for source, field in due}
            for _, field in bindings:
                field.default = ""  # What it showed at first is this record's, and is no sign of clearing.
            observation = self._close_open_notices(row)
            if not self._has_begun:
                self._detector.idle_texts |= set(observation.texts.values())
                self._has_begun = True
            if due:
                self._fill(row, observation)
            self._entered = {source: field.value for source, field in due if not field.has("password")}

    def send(self, row: TableRow) -> SaveOutcome:
        """Save the record, and make sure that it then has the row's values."""
        with self._while_running():
            if not self._changes or self._is_unchanged(row):
                self._changes = {}
                self._leave_record()
                return SaveOutcome(msg("the record has these values already"), is_proven=True)
            self._search.note_edit()
            try:
                outcome = super().send(row)
            except DeskhandError as error:
                if not (self._is_silence(error) and self._look_again(row)):
                    raise
                self._in_list.append(False)
                self._plan = self._plan.with_timeout(SILENT_MS)
                return SaveOutcome(msg("it has the new values when it is opened again"), is_proven=True)
            list(self._locator.press_each(self._pending))
            return self._confirm(row, outcome)

    def after_row(self, row: TableRow) -> None:
        """Take note of a changed record, whose document may now be unsaved."""
        self._driver.raise_late_error()
        self._document.refresh()
        if self._changes or self._document.is_marked_unsaved:
            self._check.add(row)
        if (
            self._changes
            and self._in_list[-1]
            and (now := self._listed_now(row))
            and self._agrees(row, now.line)
        ):
            self._ledger.found_in_list([row.number], self.target.form)
        if self._changes and row.is_last:
            self._check_after_last_row(self._cache.last_observation())

    def verify(self) -> None:
        """Stop at a complaint about a record that was taken for changed."""
        super().verify()
        self._check.checked = "list" if self._in_list and all(self._in_list) else "screen"

    def finish(self) -> None:
        """Close a form that is left open, and take the steps of `finish`."""
        self._leave_record()
        super().finish()

    def _open(self, row: TableRow, record: ListedRecord) -> None:
        try:
            self._opener.open(row, record)
        except DeskhandError as error:
            for dialog in self._windows.dialogs():
                if dialog.closer:  # The program has said why it does not open the record.
                    raise RowRefused(
                        Code.FAILED, msg('the program said "{words}"', words=dialog.words)
                    ) from error
            raise

    def _is_silence(self, error: DeskhandError) -> bool:
        """Return whether an error only says that a running program gave no answer to `submit`."""
        is_plain = type(error) is DeskhandError and error.code == Code.NOT_VERIFIED and not error.details
        return is_plain and bool(self._windows.all())

    def _is_unchanged(self, row: TableRow) -> bool:
        """Return whether the record had the row's values, though its form spells them otherwise."""
        if self._entered != self._changes:
            return False
        return not self._opener.is_beside_list or self._is_listed(row, self._record)

    def _note_evidence(self, response: ProgramResponse, row: TableRow) -> None:
        """Count it as the list's answer when the record's line changes to the row's values."""
        now = None if SaveSignal.LIST in response.signals else self._listed_now(row)
        if now and now.line != self._record.line and self._is_listed(row, now):
            response.signals[SaveSignal.LIST] = time.monotonic()

    def _listed_now(self, row: TableRow) -> ListedRecord | None:
        with suppress_codes(Code.TIMEOUT, Code.STALE_REF, Code.NOT_FOUND):
            if self._search.view.find_again() and len(found := self._search.nearby(row)) == 1:
                return found[0]
        return None

    def _is_listed(self, row: TableRow, record: ListedRecord) -> bool:
        """Return whether the list has a column for every change, and the record's line shows them all."""
        index = self._search.index
        labels = {source: field.label for source, field in self._locator.form.bindings}
        for source in self._changes:
            at = index.titled([labels[source], source.column.name])
            if at is None or at >= len(record.line) or not _is_spelled(source.cell(row), record.line[at]):
                return False
        return True

    def _confirm(self, row: TableRow, outcome: SaveOutcome) -> SaveOutcome:
        """Prove a save by the list or else by opening the record again, and see that none was added."""
        self._is_left_open = False
        if not self._opener.is_beside_list and self._cache.observe().is_open and self._closer.can_cancel():
            self._closer.cancel()  # It has a button such as Apply, and stays open.
        self._search.await_list()
        if self._driver.desktop.row_count(self._search.view.table) > self._count:
            self._require_no_addition()
        now = self._listed_now(row)
        self._in_list.append(bool(now and self._is_listed(row, now)))
        if self._in_list[-1]:
            return SaveOutcome(msg("the program's list shows the new values"), is_proven=True)
        if self._look_again(row):
            self._note_stale_line(row)
            return SaveOutcome(msg("it has the new values when it is opened again"), is_proven=True)
        return outcome

    def _note_stale_line(self, row: TableRow) -> None:
        """Keep a later export from writing the record's line, if the list still gives an old value for it."""
        old = [text for source, text in self._changes.items() if text != self._entered.get(source, text)]
        if not (old and (now := self._listed_now(row))):
            return
        # A list may give an amount its sign by another field, such as Expense.
        spelled = [TableCell.alone(sign + text) for text in old if text.strip() for sign in ("", "-")]
        index, changed = self._search.index, [b for b in self.form.bindings if self._changes[b.source] in old]
        titled = [index.titled([field.label, source.column.name]) for source, field in changed]
        others = [index.titled([field.label]) for field in find_form_fields(self.form.root)]
        stale = [
            at
            for at, (text, earlier) in enumerate(zip(now.line, self._record.line, strict=False))
            if text == earlier and (at in titled or at not in others)
            if any(shows_value(cell, text) for cell in spelled) or (at in titled and not text and "" in old)
        ]
        keys = [at for part in self._search.columns.places for at in part]
        if stale := [at for at in stale if at not in keys]:
            stale_lines.remember(self._database, self._search.view.table.window, now.line, keys + stale)
            note = msg("the program's list does not show these changes until it is reopened or refreshed")
            self._notes += [note] if note not in self._notes else []

    def _require_no_addition(self) -> None:
        before = len(self._search.index.lines)
        self._search.read(self._rows)
        if len(self._search.index.lines) > before:
            raise DeskhandError(
                Code.NOT_VERIFIED,
                msg("the program's list has grown, so the row may have been saved as a new record"),
                msg("delete it if so, and name the button that saves changes as `submit`"),
            )

    def _look_again(self, row: TableRow) -> bool:
        """Open a saved record again, and raise unless it has the new values. False if that cannot be done."""
        keys = {name_key(key.label) for key in self._plan.keys}
        if not self._entered or any(name_key(source.label) in keys for source in self._changes):
            return False  # A password cannot be read, and a record that was renamed has another key.
        if not self._opener.is_beside_list and self._cache.observe().is_open:
            return False
        try:
            record = self._search.find(row)
            if self._opener.is_beside_list and not self._select_another(row, record):
                return False
            self._opener.open(row, record)
        except RowRefused:  # The change may have taken it out of a filtered list.
            return False

        def differing() -> list[Binding]:
            self._cache.observe()
            entered = [each for each in self._locator.form.bindings if each.source in self._entered]
            return [
                b
                for b in entered
                if not (_holds(b, row) or same_value(self._entered[b.source], b.field.value))
            ]

        until(lambda: not differing(), SHOW_SECONDS / 3)
        wrong = [(source, field.label, field.value) for source, field in differing()]
        self._is_left_open = not self._opener.is_beside_list
        if not wrong:
            self._leave_record()
            return True
        source, label, shown = wrong[0]
        message = msg(
            "when the record is opened again, {label} shows {shown!r}, not {entered!r}",
            label=label,
            shown=shown,
            entered=self._entered[source],
        )
        changed = [each for each, value in self._entered.items() if value != self._changes[each]]
        is_as_before = [(s, value) for s, _, value in wrong] == [(s, self._changes[s]) for s in changed]
        raise (RowRefused if is_as_before else DeskhandError)(Code.NOT_VERIFIED, message)

    def _select_another(self, row: TableRow, record: ListedRecord) -> bool:
        """Have the form show another record, so that it loads this one anew."""
        view = self._search.view
        if self._driver.desktop.row_count(view.table) < 2 or self._plan.before:
            return False
        click_row(view, record.number - 1 if record.number else 1)
        return bool(
            until(lambda: not self._opener.adopt() and self._opener.difference(row, record), SHOW_SECONDS / 3)
        )

    def _leave_record(self) -> None:
        """Get out of a record that was refused or needed no change, and leave it as it was."""
        if not (self._is_left_open and self._opener.has_form):
            return
        self._is_left_open = False
        self._close_notices()
        if not self._cache.observe().is_open:
            return
        if not self._opener.is_beside_list:
            if self._closer.can_cancel():
                self._closer.cancel()
        elif changed := [b for b in self.form.bindings if b.field.value != self._changes[b.source]]:
            # Such a form may save by itself when another record is selected.
            with suppress(RowRefused):
                self._driver.writer.write({f: TableCell.alone(self._changes[s]) for s, f in changed})

    def _close_notices(self, *, add_notes: bool = False) -> None:
        self._driver.close_notices(self._windows.dialogs(), self._plan.seconds, add_notes=add_notes)


def is_given(source: ValueSource, row: TableRow) -> bool:
    """Return whether a row has a cell for a field. `values` can turn a cell into an empty one."""
    return source.is_constant or bool(source.column.cells[row.number - 1].strip())


def _holds(binding: Binding, row: TableRow) -> bool:
    """Return whether a field is sure to hold a row's cell."""
    field, text = binding.field, binding.source.cell(row).text
    if field.has("password"):
        return False
    if field.kind == "check":
        return parse_switch(text) == (field.value == "yes") and field.value != "mixed"
    return text == field.value if field.is_typed else option_key(text) == option_key(field.value)


def _is_spelled(cell: TableCell, shown: str) -> bool:
    """Return whether a list shows a cell. Another letter case is another value, but another format is not."""
    is_text = all(isinstance(each, str) for each in spellings(cell))
    return cell.text.strip() == shown.strip() if is_text else shows_value(cell, shown)
