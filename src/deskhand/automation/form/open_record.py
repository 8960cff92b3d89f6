"""Notices that a form is showing a record that exists, which the next row would overwrite."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from enum import Enum, auto
from functools import partial

from deskhand.automation.columns import TableCell, identity, name_key
from deskhand.automation.driver import Driver, NamedControl
from deskhand.automation.fields import Field
from deskhand.automation.ledger import SCHEMA, digest
from deskhand.automation.records import MOST_ROWS, Line, RecordList, find_record
from deskhand.automation.response import ProgramResponse, SaveSignal, mask_cells, reports_addition
from deskhand.automation.window_cache import WindowCache
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import Element, plain
from deskhand.desktop.fields.values import is_blank, parse_number
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.state import State


@dataclass
class FormDraft:
    """The last row that went into one program's form. Its cells are kept as digests."""

    form: str = ""  # the form's name in the ledger, since some titles change with what is typed
    cells: list[str] = field(default_factory=list)
    earlier_cells: list[str] = field(default_factory=list)  # a form that keeps its values shows both rows
    is_submitted: bool = False  # and was not refused
    process: str = ""  # a form in another start of the program holds nothing of it
    confirmation: str = ""  # a digest of the words that the program says at once for every row
    refusal: str = ""  # a digest of the last refusal that named no row, since its words may still be showing
    # The label and the prompt of each field that is known only by its text, which typing replaces.
    places: dict[str, tuple[str, str]] = field(default_factory=dict)
    date_patterns: dict[str, str] = field(default_factory=dict)  # by label

    @classmethod
    def load(cls, state: State, program: str) -> "FormDraft":
        state.require(SCHEMA)
        found = state.query("SELECT draft FROM ledger_drafts WHERE program = ?", (program,))
        return cls(**json.loads(found[0]["draft"])) if found else cls()

    def store(self, state: State, program: str) -> None:
        state.query("REPLACE INTO ledger_drafts VALUES (?, ?)", (program, json.dumps(asdict(self))))

    def begin(self, form: str, texts: Iterable[str]) -> None:
        """Take note of the row that is about to be typed."""
        self.form, self.is_submitted = form, False
        self.earlier_cells, self.cells = (
            self.cells,
            [digest(identity(text)) for text in texts if text.strip()],
        )

    def note_shown(self, values: Iterable[str]) -> None:
        """Take note of how the form shows the row, since a date or an amount may have been converted."""
        self.cells += [digest(identity(value)) for value in values if value.strip()]

    def has_trace(self, values: Iterable[str]) -> bool:
        """Tell whether deskhand typed any of these."""
        return any(self.explains([value]) for value in values)

    def explains(self, values: Sequence[str]) -> bool:
        """Tell whether deskhand typed what a form shows. Half is enough, since fields reformat their text."""
        typed = {*self.cells, *self.earlier_cells}
        ours = sum(digest(identity(value)) in typed for value in values)
        return ours > 0 and ours * 2 >= len(values)


def _starting(words: str) -> re.Pattern[str]:
    return re.compile(rf"(button:)?_?({'|'.join(words.split())})", re.IGNORECASE)


ADDS = _starting(r"add\b create\b insert\b hinzufügen anlegen ajouter créer añadir agregar 添加 追加")
STARTS_NEW = _starting(r"new\b neu(er?|es)?\b nouve(au|lle)\b nuev[oa]\b nuov[oa]\b nov[oa]\b 新建 新增 新規")
_NEW_RECORD = re.compile(r"new( record| entry)?|neu|nouveau|nuevo|新建|新增")
_EDITS = _starting(r"edit\b modify\b change\b bearbeiten modifier editar 编辑 修改")
_PREVIOUS = _starting(r"prev first\b vorherig précédent anterior 上一条 [<◀]+$")
_NEXT = _starting(r"next\b last\b nächst suivant siguiente 下一条 [>▶]+$")
_MOVE_SECONDS = 2.0

MAY_HAVE_REPLACED = (
    "the form still showed the row before, and may have replaced it: "
    "if so, name the step that starts a new record in `before`, and pass `again`"
)


class FormContent(Enum):
    """What a form holds before a row is typed into it."""

    HARMLESS = auto()  # nothing, its defaults, or what is left of an earlier row
    LISTED_RECORD = auto()  # a record that the program's list shows
    LIKELY_RECORD = auto()  # one that its buttons or its title suggest


def filled_fields(fields: list[Field]) -> list[Field]:
    """Find the typed fields that hold more than a blank form would: not zero, and not today."""

    def is_filled(value: str) -> bool:
        if is_blank(value) or parse_number(value) == 0:
            return False
        return date.today() not in TableCell.alone(value).column.dates(value)

    return [field for field in fields if field.is_typed and is_filled(field.value)]


def classify(desktop: Desktop, cache: WindowCache, draft: FormDraft, *, was_opened: bool) -> FormContent:
    """Work out what the form holds. `was_opened` says that the steps before a row have just been taken."""
    fields = list(cache.fields)
    filled = filled_fields(fields)
    is_ours = draft.explains([field.value for field in filled])
    if not filled or (is_ours and not draft.is_submitted):
        return FormContent.HARMLESS
    root = desktop.read_again(cache.root)
    buttons = [each.name for each in root.walk() if each.role == "button" and each.showing]
    has_new = any(map(STARTS_NEW.match, buttons))
    browses = any(map(_PREVIOUS.match, buttons)) and any(map(_NEXT.match, buttons))
    is_full = len(filled) * 2 > sum(field.is_typed for field in fields)
    # Defaults may well be those of some record, but they leave the field blank that names one.
    texts = [
        field
        for field in fields
        if field.kind == "text" and not TableCell.alone(field.value).column.has_dates
    ]
    if texts and texts[0] not in filled and not browses:
        return FormContent.HARMLESS
    listed = _find_in_lists(desktop, cache, filled) if is_full or len(filled) > 1 else None
    if is_ours:
        # Many forms keep the last row's values. One that has stayed on the record can start a new one.
        is_on_record = browses or (listed is not None and _is_selected(desktop, *listed))
        is_at_risk = has_new and is_on_record and not was_opened
        return (
            FormContent.HARMLESS
            if not is_at_risk
            else FormContent.LISTED_RECORD
            if listed
            else FormContent.LIKELY_RECORD
        )
    if listed:
        return FormContent.LISTED_RECORD
    is_suspect = _EDITS.match(root.window.title) or (not was_opened and (browses or has_new))
    return FormContent.LIKELY_RECORD if is_full and is_suspect else FormContent.HARMLESS


def shows_new_record(response: ProgramResponse) -> bool:
    """Tell whether the program's answer is that to a new record: a longer list, a new number, or "added"."""

    def is_about_new(words: str) -> bool:
        own_words = mask_cells(words, response.cells)
        return reports_addition(own_words) or response.has_own_number(words)

    said = [each.text for each in response.messages]
    return SaveSignal.LIST in response.signals or any(map(is_about_new, said))


def new_button_beside(submit: Element) -> Element | None:
    """Find the button that starts a new record. One in a toolbar, or named further, may start a document."""
    beside = submit.parent.children if submit.parent and not submit.inside("toolbar") else []
    buttons = (each for each in beside if each.role == "button" and each is not submit and each.showing)
    return next((each for each in buttons if _NEW_RECORD.fullmatch(plain(each.name))), None)


def refuse_to_overwrite(desktop: Desktop, cache: WindowCache, own_cells: Sequence[str]) -> None:
    """Raise if a form that has a button for a new record is showing a listed one, which is not the job's."""
    draft = FormDraft()
    draft.begin("", own_cells)
    has_new = any(STARTS_NEW.match(each.name) for each in cache.root.walk() if each.role == "button")
    if has_new and classify(desktop, cache, draft, was_opened=False) == FormContent.LISTED_RECORD:
        raise overwrite_error(cache.fields, "begin the flow with the button that starts a new record")


def overwrite_error(fields: Sequence[Field], hint: str) -> DeskhandError:
    """Make the error for a form that is showing a record."""
    shown = ", ".join(repr(field.value[:40]) for field in filled_fields(list(fields))[:3])
    message = f"the form is showing a record ({shown}), which a row would overwrite"
    return DeskhandError(Code.CONFLICT, message, f"{hint}, or empty the form")


def browse_to_blank(driver: Driver, cache: WindowCache) -> None:
    """Press the form's button for the next record until it is blank, or no longer moves."""
    buttons = (each for each in cache.root.walk() if each.role == "button" and each.showing)
    button = next((each for each in buttons if _NEXT.match(each.name)), None)

    def shown() -> object:
        observation = cache.observe()
        return observation.values, observation.texts

    def differs(earlier: object) -> bool:
        return shown() != earlier

    for _ in range(MOST_ROWS):
        earlier = shown()
        if not button or not filled_fields(list(cache.fields)):
            return
        driver.permit("ui_click", button.window.app)
        driver.press(NamedControl(button.name, button.window, button), seen_enabled=True)
        if not until(partial(differs, earlier), _MOVE_SECONDS):
            return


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
