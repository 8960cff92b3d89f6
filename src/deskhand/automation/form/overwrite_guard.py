"""Notices that a form is showing an existing record, which the next row would overwrite.

To tell such a record from a half-filled row of its own, deskhand stores a draft of what it last typed.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from enum import Enum, auto
from functools import partial

from deskhand.automation.driver import Driver
from deskhand.automation.fields import Field
from deskhand.automation.input_table import TableCell, identity, name_key
from deskhand.automation.list_check import NEW_RECORD_HINT
from deskhand.automation.record_list import MOST_ROWS, Line, RecordList, find_record
from deskhand.automation.response import ProgramResponse, SaveSignal, mask_cells, reports_addition
from deskhand.automation.resume_ledger import SCHEMA, digest
from deskhand.automation.row_loop import SaveOutcome
from deskhand.automation.window_cache import Observation, WindowCache
from deskhand.database import Database
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import Element, without_access_key
from deskhand.desktop.fields.values import is_blank, parse_number
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg


def _starting(words: str) -> re.Pattern[str]:
    return re.compile(rf"(button:)?_?({'|'.join(words.split())})", re.IGNORECASE)


_ADDS = _starting(r"add\b create\b insert\b hinzufügen anlegen ajouter créer añadir agregar 添加 追加")
_STARTS_NEW = _starting(
    r"new\b neu(er?|es)?\b nouve(au|lle)\b nuev[oa]\b nuov[oa]\b nov[oa]\b 新建 新增 新規"
)
_NEW_RECORD = re.compile(r"new( record| entry)?|neu|nouveau|nuevo|新建|新增")
_EDITS = _starting(r"edit\b modify\b change\b bearbeiten modifier editar 编辑 修改")
_PREVIOUS = _starting(r"prev first\b vorherig précédent anterior 上一条 [<◀]+$")
_NEXT = _starting(r"next\b last\b nächst suivant siguiente 下一条 [>▶]+$")
_MOVE_SECONDS = 2.0
_BLANK_SECONDS = 1.0  # How long a form gets to move on to a new record.

_MAY_HAVE_REPLACED = msg(
    "the form still showed the row before, and may have replaced it: if so, "
    "name the step that starts a new record in `before`, and pass `again`"
)


@dataclass
class FormDraft:
    """Holds the last row that went into one program's form, with its cells as digests."""

    form: str = ""  # The form's name in the ledger, since some titles change with what is typed.
    cells: list[str] = field(default_factory=list)
    earlier_cells: list[str] = field(default_factory=list)  # A form that keeps its values shows both rows.
    is_submitted: bool = False  # It was submitted, and not refused.
    process: str = ""  # A form in another start of the program holds nothing of it.
    confirmation: str = ""  # A digest of the words that the program says at once for every row.
    refusal: str = ""  # A digest of the last refusal that named no row, since its words may still be showing.
    # The label and the prompt of each field that is known only by its text, which typing replaces.
    places: dict[str, tuple[str, str]] = field(default_factory=dict)
    date_patterns: dict[str, str] = field(default_factory=dict)  # By label.

    @classmethod
    def load(cls, database: Database, program: str) -> "FormDraft":
        """Return a program's stored draft, or an empty one."""
        database.require(SCHEMA)
        found = database.query("SELECT draft FROM ledger_drafts WHERE program = ?", (program,))
        return cls(**json.loads(found[0]["draft"])) if found else cls()

    def store(self, database: Database, program: str) -> None:
        """Store this as the program's draft. The names of its fields are stored too."""
        database.query("REPLACE INTO ledger_drafts VALUES (?, ?)", (program, json.dumps(asdict(self))))

    def begin(self, form: str, texts: Iterable[str]) -> None:
        """Take note of the row that is about to be typed."""
        self.form = form
        self.earlier_cells = self.cells
        self.cells = [digest(identity(text)) for text in texts if text.strip()]

    def note_shown(self, values: Iterable[str]) -> None:
        """Take note of how the form shows the row, since a date or an amount may have been converted."""
        self.cells += [digest(identity(value)) for value in values if value.strip()]

    def has_trace(self, values: Iterable[str]) -> bool:
        """Return whether deskhand typed any of these."""
        return any(self.explains([value]) for value in values)

    def explains(self, values: Sequence[str]) -> bool:
        """Return whether deskhand typed what a form shows. Half is enough, as fields reformat text."""
        typed = {*self.cells, *self.earlier_cells}
        ours = sum(digest(identity(value)) in typed for value in values)
        return ours > 0 and ours * 2 >= len(values)


class FormContent(Enum):
    """Says what a form holds before a row is typed into it."""

    HARMLESS = auto()  # Nothing, its defaults, or what is left of an earlier row.
    LISTED_RECORD = auto()  # A record that the program's list shows.
    LIKELY_RECORD = auto()  # One that its buttons or its title suggest.


class OverwriteGuard:
    """Keeps a form job from typing a row over a record that exists."""

    def __init__(
        self, driver: Driver, cache: WindowCache, draft: FormDraft, submit: str, notes: list[str]
    ) -> None:
        self._driver, self._cache, self._draft = driver, cache, draft
        self._submit, self._notes = submit, notes
        self._harmless: set[tuple[object, ...]] = set()  # These contents turned out to be no record.
        self._has_made_room = False  # The form emptied a field, or closed, after the last row.
        self._is_typed_over = False  # The current row went into a form that still showed the row before.

    def holds_draft(self) -> bool:
        """Return whether deskhand typed what the form shows."""
        return self._draft.explains([field.value for field in filled_fields(self._cache.fields)])

    def require_new_record(self, *, was_opened: bool, has_begun: bool) -> None:
        """Raise if the form is showing a record that exists, since submitting would overwrite it.

        `was_opened` says that the steps before a row were just taken, and `has_begun` that a row was typed.
        """
        if _ADDS.match(self._submit):
            return
        was_opened = was_opened or self._leave_saved_record()
        self._is_typed_over = not was_opened and self._shows_saved_row(has_begun)
        if self._content_key() in self._harmless:
            return
        classify = partial(_classify, self._driver.desktop, self._cache, self._draft, was_opened=was_opened)
        content = classify()
        if content == FormContent.LISTED_RECORD and _STARTS_NEW.match(self._submit):
            self._browse_to_blank()  # A sheet's data form has its new record only past the last one.
            content = classify()
        if content != FormContent.HARMLESS and was_opened:
            until(lambda: self._cache.observe() and classify() == FormContent.HARMLESS, _BLANK_SECONDS)
            content = classify()
        if content != FormContent.HARMLESS:
            raise _overwrite_error(self._cache.fields, NEW_RECORD_HINT)
        self._harmless.add(self._content_key())

    def review(self, response: ProgramResponse, outcome: SaveOutcome) -> SaveOutcome:
        """Return a row's outcome, without its proof if the row may have replaced the one before."""
        self._has_made_room = bool(response.emptied()) or response.has_form_reset
        if not self._is_typed_over or SaveSignal.LIST in response.signals:
            return outcome
        # Only a new record gets a number of its own, or is called "added".
        is_new = any(
            reports_addition(mask_cells(each.text, response.cells)) or response.has_own_number(each.text)
            for each in response.messages
        )
        return outcome if is_new else outcome.unless(_MAY_HAVE_REPLACED)

    def _shows_saved_row(self, has_begun: bool) -> bool:
        """Return whether the form has stayed on the last row. One that keeps only a few values has not."""
        if self._has_made_room or not (self._draft.is_submitted and self.holds_draft()):
            return False
        return has_begun or _is_mostly_filled(self._cache.fields)

    def _leave_saved_record(self) -> bool:
        """Press the New button beside `submit` if the form shows the last row, and return whether it did.

        Nothing on the screen tells a form that merely keeps its values from one that would overwrite them.
        """
        submit = self._cache.button
        # A New button in a toolbar may start a document.
        if not (submit and submit.parent and self._draft.is_submitted) or submit.inside("toolbar"):
            return False
        beside = (each for each in _buttons(submit.parent.children) if each is not submit)
        button = next((each for each in beside if _NEW_RECORD.fullmatch(without_access_key(each.name))), None)
        if not (button and self.holds_draft()):
            return False
        self._driver.press(self._driver.control(button))
        until(lambda: self._cache.observe() and not self.holds_draft(), _BLANK_SECONDS)
        note = msg(
            "{button} was pressed between rows, since the form stays on the record that it has saved",
            button=button.name,
        )
        if note not in self._notes:
            self._notes.append(note)
        return True

    def _browse_to_blank(self) -> None:
        """Press the form's button for the next record until the form is blank, or stops moving."""
        button = next((each for each in _buttons(self._cache.root.walk()) if _NEXT.match(each.name)), None)

        def differs(earlier: Observation) -> bool:
            now = self._cache.observe()
            return (now.values, now.texts) != (earlier.values, earlier.texts)

        for _ in range(MOST_ROWS):
            earlier = self._cache.observe()
            if not button or not filled_fields(self._cache.fields):
                return
            self._driver.press(self._driver.control(button), seen_enabled=True)
            if not until(partial(differs, earlier), _MOVE_SECONDS):
                return

    def _content_key(self) -> tuple[object, ...]:
        """Sum up what the form holds: which fields are filled, and by whom."""
        labels = [field.label for field in filled_fields(self._cache.fields)]
        return (*labels, self.holds_draft(), self._draft.is_submitted) if labels else ()


def _buttons(elements: Iterable[Element]) -> list[Element]:
    return [each for each in elements if each.role == "button" and each.showing]


def _is_mostly_filled(fields: Sequence[Field]) -> bool:
    return len(filled_fields(fields)) * 2 > sum(field.is_typed for field in fields)


def filled_fields(fields: Sequence[Field]) -> list[Field]:
    """Find the typed fields that hold more than a blank form would: not zero, and not today."""
    return [field for field in fields if field.is_typed and is_filled(field.value)]


def is_filled(value: str) -> bool:
    """Return whether a value is more than a blank form would show."""
    if is_blank(value) or parse_number(value) == 0:
        return False
    return date.today() not in TableCell.alone(value).column.dates(value)


def _classify(desktop: Desktop, cache: WindowCache, draft: FormDraft, *, was_opened: bool) -> FormContent:
    """Work out what the form holds. `was_opened` says that the steps before a row have just been taken."""
    filled = filled_fields(cache.fields)
    is_ours = draft.explains([field.value for field in filled])
    if not filled or (is_ours and not draft.is_submitted):
        return FormContent.HARMLESS
    root = desktop.read_again(cache.root)
    buttons = [each.name for each in _buttons(root.walk())]
    has_new = any(map(_STARTS_NEW.match, buttons))
    browses = any(map(_PREVIOUS.match, buttons)) and any(map(_NEXT.match, buttons))
    is_full = _is_mostly_filled(cache.fields)
    # Defaults may well be those of some record, but they leave the field blank that names one.
    texts = [
        field
        for field in cache.fields
        if field.kind == "text" and not TableCell.alone(field.value).column.has_dates
    ]
    if texts and texts[0] not in filled and not browses:
        return FormContent.HARMLESS
    listed = _find_in_lists(desktop, cache, filled) if is_full or len(filled) > 1 else None
    if is_ours:
        # Many forms keep the last row's values. One that has stayed on the record can start a new one.
        is_on_record = browses or (listed is not None and _is_selected(desktop, *listed))
        if was_opened or not (has_new and is_on_record):
            return FormContent.HARMLESS
        return FormContent.LISTED_RECORD if listed else FormContent.LIKELY_RECORD
    if listed:
        return FormContent.LISTED_RECORD
    is_suspect = _EDITS.match(root.window.title) or (not was_opened and (browses or has_new))
    return FormContent.LIKELY_RECORD if is_full and is_suspect else FormContent.HARMLESS


def refuse_to_overwrite(desktop: Desktop, cache: WindowCache, own_cells: Sequence[str]) -> None:
    """Raise if a form that has a button for a new record is showing a listed one, which is not the job's."""
    draft = FormDraft()
    draft.begin("", own_cells)
    has_new = any(_STARTS_NEW.match(each.name) for each in cache.root.walk() if each.role == "button")
    if has_new and _classify(desktop, cache, draft, was_opened=False) == FormContent.LISTED_RECORD:
        raise _overwrite_error(cache.fields, msg("begin the flow with the button that starts a new record"))


def _overwrite_error(fields: Sequence[Field], hint: str) -> DeskhandError:
    """Make the error for a form that is showing a record."""
    shown = joined(", ", (repr(field.value[:40]) for field in filled_fields(fields)[:3]))
    return DeskhandError(
        Code.CONFLICT,
        msg("the form is showing a record ({shown}), which a row would overwrite", shown=shown),
        msg("{hint}, or empty the form", hint=hint),
    )


def _find_in_lists(desktop: Desktop, cache: WindowCache, filled: list[Field]) -> tuple[Element, Line] | None:
    record = {field.label: TableCell.alone(field.value) for field in filled}
    for element in cache.lists().values():
        whole = RecordList.read(desktop, element)
        if line := whole and find_record(whole, record):
            return element, line
    return None


def _is_selected(desktop: Desktop, table: Element, line: Line) -> bool:
    selected = (each for each in desktop.read_under(table).walk() if "selected" in each.states)
    texts = {name_key(part.name) for each in selected for part in each.walk() if part.name}
    return bool(texts) and texts <= {*map(name_key, line), name_key("".join(line))}
