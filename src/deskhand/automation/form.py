"""Enters one row after another into a form: open, fill, read back, submit, and wait for evidence."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from deskhand.automation import wording
from deskhand.automation.awaiting import Wait
from deskhand.automation.evidence import Habits, Reaction
from deskhand.automation.locating import Form, form_name, locate
from deskhand.automation.mapping import Source, Unmatched
from deskhand.automation.program import PASSING, Program, ended, has_ended, is_modal
from deskhand.automation.rows import Belated, NotSent, Refused, Row
from deskhand.automation.steps import Presser
from deskhand.automation.watching import Look
from deskhand.desktop.element import Window
from deskhand.desktop.waiting import until
from deskhand.errors import Code, DeskhandError

WAIT_SECONDS = 10.0
ACCEPT_SECONDS = 0.5  # for evidence that the caller does not expect to come
ENABLE_SECONDS = 5.0
PASSES = 3  # one field may overwrite another, as a postcode fills in a town

_TOOLS = {"text": "ui_set_value", "number": "ui_set_value", "choice": "ui_select"}
_NEVER_SENT = (Code.DENIED, Code.NEEDS_FOREGROUND, Code.NOT_FOUND, Code.INVALID_ARGS)


@dataclass(frozen=True)
class Plan:
    sources: Sequence[Source]
    submit: str
    before: Sequence[str] = ()
    after: Sequence[str] = ()
    expect: str | None = None
    accept_unverified: bool = False
    seconds: float | None = None


class FormFiller:
    """A `Destination` for the row loop."""

    form: Form

    def __init__(self, presser: Presser, window: Window, plan: Plan, notes: list[str]) -> None:
        self._presser = presser
        self._program = Program(presser, window, plan.seconds or WAIT_SECONDS)
        self._plan = plan
        self._notes = notes
        self._habits = Habits(plan.expect)
        self._look: Look | None = None  # the last one, unless something has been done since
        self._opened = False  # whether the steps before the next row are done
        self._pending: list[str] = []  # the steps after the last row that are not
        self._saved: list[str] | None = None  # the cells of the last row, if that was taken for saved
        self.on_renamed: Callable[[str], None] = lambda _name: None

    def start(self, *, may_act: bool) -> None:
        """Find the form and match its fields. If only the steps before a row open it, they are taken."""
        windows = self._program.windows()
        try:
            self._adopt(
                [self._program.window, *windows] if self._plan.before else [self._program.window], may_act
            )
        except Unmatched as fault:
            if not self._plan.before:
                raise
            if not may_act:
                fault.hint = f"a dry run presses nothing, so open the form first; or {fault.hint}"
                raise
            self._dismiss_notices(windows)
            self._open(None)
        for entry in self.form.entries:
            self._presser.permit(_TOOLS.get(entry.field.kind, "ui_check"))

    def prepare(self, row: Row) -> None:
        with self._while_running():
            self._prepare(row)

    def send(self, row: Row) -> str | None:
        with self._while_running():
            return self._send(row)

    def finish(self) -> None:
        for name in self._pending:
            self._look = None
            self._program.press(name, self.form.window)

    @contextmanager
    def _while_running(self) -> Iterator[None]:
        try:
            yield
        except DeskhandError as error:
            if isinstance(error, Belated) or not has_ended(self.form.window.pid):
                raise
            raise ended(self.form.window) from error

    def _prepare(self, row: Row) -> None:
        look, self._look = self._look or self._see(), None
        if self._dismiss_notices(look.others, form_closed=look.form is None):
            look = self._see()
        if not self._opened and (look.form is None or (self._plan.before and not self._is_left_open())):
            self._open(self.form if look.form else None)
            look = self._see()
        self._opened = False
        if self._habits.idle_texts is None:
            self._habits.idle_texts = set(look.texts.values())
        try:
            self._look = self._await_button(self._fill(row), look)
        finally:
            self._saved = None

    def _send(self, row: Row) -> str | None:
        plan = self._plan
        cells = [entry.source.cell(row) for entry in self.form.entries]
        reaction = Reaction(self._look or self._see(), cells, self._habits)
        self._look = None
        try:
            self._presser.press(self.form.submit, seen_enabled=True)
        except DeskhandError as error:
            if error.code in _NEVER_SENT:
                raise NotSent(error.code, error.message, error.hint, error.details) from error
            raise
        wait = Wait(self._program, self.form.window, self._see, reaction, plan.after)
        hasty = plan.accept_unverified and not plan.seconds and self._habits.signs is None
        evidence = wait.for_evidence(ACCEPT_SECONDS if hasty else self._program.seconds)
        self._look, self._pending = wait.look, wait.pending
        if evidence or (plan.accept_unverified and wait.look and wait.look.form and not reaction.is_busy):
            self._saved = cells
            return evidence
        raise self._no_evidence(reaction)

    def _see(self, whole: bool = False, brief: bool = False) -> Look:
        look = self.form.watcher.look(whole=whole, brief=brief)
        if look.form:
            self.on_renamed(form_name(look.form))
        return look

    def _adopt(self, windows: Sequence[Window], may_act: bool = True) -> Form:
        self.form = locate(self._presser, windows, self._plan.sources, self._plan.submit, may_act=may_act)
        self._program.accept(self.form.window)
        return self.form

    def _dismiss_notices(self, windows: Sequence[Window], *, form_closed: bool = False) -> bool:
        dialogs = self._program.dialogs(windows, form_closed=form_closed)
        for dialog in dialogs if self._saved else ():
            if wording.tone(wording.without(dialog.words, self._saved or ())) != wording.Tone.SUCCESS:
                message = f'it seemed saved, but then the program said "{dialog.words}"'
                raise Belated(Code.NOT_VERIFIED, message, "", {"words": dialog.words})
        notices = self._program.dismiss_notices(dialogs)
        if self._habits.idle_texts is None:  # later ones are in the rows' results
            self._notes += [f'closed a notice that was open: "{words}"' for words in notices]
        return bool(notices)

    def _is_left_open(self) -> bool:
        """Whether a form that another window opens is still there, as it is after a refusal."""
        closes = is_modal(self.form.window) or "closed" in (self._habits.signs or ())
        return closes and not self._presser.find(self._plan.before[0], self.form.root)

    def _open(self, form: Form | None) -> None:
        """Take the steps before a row, and find the form again if it is a new one. `form` is the open one."""
        earlier = {window.id for window in self._program.windows()}
        for name in self._plan.before:
            if form and (step := self._presser.find(name, form.root)):
                self._presser.press(step)
            else:
                self._program.press(name, form.window if form else self._program.window)
        self._opened = True
        faults = [
            DeskhandError(Code.NOT_FOUND, "the form did not reopen", 'name what opens it: before=["New"]')
        ]

        def found() -> Form | None:
            standing = form if form and form.watcher.is_standing() else None
            windows = sorted(self._program.windows(), key=lambda window: window.id in earlier)
            windows = [window for window in windows if not standing or window.id not in earlier]
            try:
                return self._adopt(windows) if windows else standing
            except DeskhandError as error:
                if error.code not in PASSING:
                    raise
                faults.append(error)
                return standing

        if not until(found, self._program.seconds):
            raise faults[-1 if self._plan.before else 0]

    def _fill(self, row: Row) -> Look:
        """Sets what it can in one batch. The rest, and whatever then reads back wrong, goes one by one."""
        cells = {field: source.cell(row) for source, field in self.form.entries}
        direct = {field: change for field, cell in cells.items() if (change := field.direct(cell))}
        self._presser.act.set_values(
            [change for field, change in direct.items() if not field.shows(change[1])]
        )
        meant = {field: value for field, (_, value) in direct.items()}
        wrong = [field for field in cells if field not in direct]
        for _ in range(PASSES):
            for field in wrong:
                field.put(self._presser.act, cells[field])
                meant[field] = field.value
            look = self._see(brief=True)
            if self._saved and self._dismiss_notices(look.others):
                look = self._see()
            wrong = [field for field in cells if not field.shows(meant[field])]
            dialogs = self._program.dialogs(look.others)
            if dialogs or not wrong:
                break
        if dialogs:
            message = f'before it was submitted, the program said "{dialogs[0].words}"'
            raise Refused(Code.FAILED, message, "", {"words": dialogs[0].words})
        if wrong:
            message = f"{wrong[0].label} reads {wrong[0].value!r}, not {meant[wrong[0]]!r}"
            raise Refused(Code.NOT_VERIFIED, message)
        return look

    def _await_button(self, look: Look, blank: Look) -> Look:
        """Some forms refuse a row by keeping their button disabled."""
        if not look.blocked:
            return look
        until(lambda: not self._see().blocked, min(ENABLE_SECONDS, self._program.seconds))
        look = self._see(whole=True)
        if look.blocked:
            news = [
                f': "{text}"' for key, text in look.texts.items() if text and text != blank.texts.get(key)
            ]
            raise Refused(Code.FAILED, f"{self.form.submit.button} stays disabled{''.join(news[:1])}")
        return look

    def _no_evidence(self, reaction: Reaction) -> DeskhandError:
        if not self._program.windows():
            return DeskhandError(Code.NOT_VERIFIED, "the program closed before it showed a save", "start it")
        said = f'; it said "{reaction.words[0]}"' if reaction.words else ""
        return DeskhandError(
            Code.NOT_VERIFIED,
            f"it was submitted, but {self._program.seconds:g} s brought no evidence of a save{said}",
            "`expect` names words that mean saved, `timeout_ms` waits longer, `accept_unverified` goes on",
        )
