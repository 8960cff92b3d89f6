"""Operates a program for forms and flows: fills in fields, presses controls, closes dialogs and waits.

For speed, the driver acts on elements that it has kept, and does not call a tool for each step. It therefore
does two of those tools' jobs itself: it puts each kind of step to the policy, and it records the steps.
"""

import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TypeVar
from weakref import WeakSet

from deskhand.automation import control_search
from deskhand.automation.dialogs import Dialog, is_modal, read_dialogs
from deskhand.automation.field_entry import CellWriter, ReadBack
from deskhand.automation.fields import Field
from deskhand.automation.input_table import Column, TableCell
from deskhand.automation.response import ProgramMessage, ProgramResponse, Tone
from deskhand.automation.row_loop import LateError, RowRefused, TableRow
from deskhand.automation.save_detector import SaveDetector
from deskhand.automation.window_cache import Observation, WindowCache
from deskhand.database import StorageError
from deskhand.desktop import menus, shortcuts
from deskhand.desktop.actions import Actions
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import MENU_ITEMS, Element, Window, plain
from deskhand.desktop.protocols import ActionOutcome
from deskhand.desktop.quirks import element_quirks, is_browser
from deskhand.desktop.selectors import matching
from deskhand.desktop.vision.actions import choose_in_open_menu
from deskhand.desktop.wait import until
from deskhand.desktop.windows import is_terminal
from deskhand.errors import Code, DeskhandError, suppress_codes
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.run import Call
from deskhand.gate.tool import Data
from deskhand.i18n import joined, msg
from deskhand.redaction import passwords

Found = TypeVar("Found")

# What reading a window gives while its program is busy, or as the window closes.
TRANSIENT_ERRORS = (Code.TIMEOUT, Code.STALE_REF, Code.NOT_FOUND)
REREAD_SECONDS = 0.4  # Between whole reads of a program that keeps us waiting.

_PASSES = 3  # One field may overwrite another, as a postcode fills in a town.
_REST_SECONDS = 0.3
_RESTING_PERCENT = 5  # This is a share of one processor.
_TOOLS_BY_KIND = {"check": "ui_check", "radio": "ui_check", "choice": "ui_select"}
_KEYS = re.compile(
    r"((ctrl|control|alt|shift|super|cmd|command|option)\+)+\S+|enter|return|escape|tab|f\d\d?", re.IGNORECASE
)


@dataclass(frozen=True)
class NamedControl:
    """Holds something to press: a button or the like, a menu item by its path, or keys."""

    name: str
    window: Window
    button: Element | None = None

    @property
    def is_keys(self) -> bool:
        """Return whether the name is a key or a shortcut, such as `ctrl+s`."""
        return not self.button and bool(_KEYS.fullmatch(self.name))


def _remedy_for_a_cell(call: Call) -> str:
    """Say how to enter something else for a cell, in the terms of whoever started the job."""
    if call.tool != "fill_form":  # A flow's `values` are its parameters.
        return msg("correct the cell")
    if call.run.entry_point in ("page", "preview") and not call.parent:
        return msg("choose “Enter something else for a cell” under “More settings”")
    return msg("`values` can map it")


class Driver:
    """Takes the steps of one call to `fill_form` or `run_flow`."""

    def __init__(self, call: Call, open_desktop: Callable[[], Desktop], *, foreground: bool) -> None:
        self._call = call
        self._open_desktop = open_desktop
        self._concealed: set[Column] = set()
        self.caches: WeakSet[WindowCache] = WeakSet()  # Every step invalidates these.
        self.detectors: dict[object, SaveDetector] = {}  # By the control or the step that each judges.
        self._totals: Counter[tuple[str, str, str]] = Counter()  # The key is the step, program and control.
        self.foreground = foreground
        self.permit = cache(self._permit)
        self.allows = cache(self._allows)

    @cached_property
    def desktop(self) -> Desktop:
        """Connect to the desktop on first use, since a flow of file steps needs none."""
        return self._open_desktop()

    @cached_property
    def act(self) -> Actions:
        """Return the desktop's actions. They ignore a cancelled call, because a job stops between rows."""
        return Actions(self.desktop, self.foreground)

    @cached_property
    def writer(self) -> CellWriter:
        """Return the writer that enters the cells, and remembers each field's format."""
        return CellWriter(self.act, _remedy_for_a_cell(self._call))

    @contextmanager
    def session(self) -> Iterator[Callable[[], None]]:
        """Hold the focus and watch for the user's input throughout a job, and then record its steps.

        Yields a checkpoint, which raises once the job should stop.
        """
        with ExitStack() as stack:
            stack.callback(self._record_totals)
            if self.foreground:
                stack.enter_context(self.desktop.screen.watching())
            stack.callback(lambda: self._call.notes.extend(editing.notes()))
            editing = stack.enter_context(self.act.editing())

            def checkpoint() -> None:
                self._call.checkpoint()
                editing.check()
                self.desktop.screen.check()

            yield checkpoint

    def invalidate(self) -> None:
        """Note that something has been done, so that every window must be observed again."""
        for each in self.caches:
            each.invalidate()

    def invoke(self, tool: str, args: Data, secrets: tuple[str, ...] = ()) -> Data:
        """Take a step through its own tool, which checks and records it."""
        self.invalidate()
        return self._call.invoke(tool, args, secrets=secrets)

    def read(self, window: Window, *, hidden: bool = False) -> Element:
        """Read a window: by sight if it has no tree, or with real input if its tree is empty."""
        return self.desktop.read_usable(window, hidden=hidden, foreground=self.foreground)

    def permit_fields(self, fields: Sequence[Field]) -> None:
        """Put the setting of these fields to the policy, before any of them is touched."""
        for field in fields:
            self.permit(_TOOLS_BY_KIND.get(field.kind, "ui_set_value"), field.control.window.app)

    def conceal_passwords(self, columns: Mapping[Field, Column]) -> None:
        """Keep each column that goes into a password field out of errors, results and the audit log."""
        for field, column in columns.items():
            if column not in self._concealed and (field.has("password") or passwords.is_label(field.label)):
                self._concealed.add(column)
                self._call.redact(column.cells if field.kind == "text" else ())

    def note_field(self, window: Window) -> None:
        """Count a field that is set outside `fill`, such as a grid's cell."""
        self.invalidate()
        self._totals["set_fields", window.app, ""] += 1

    def fill(
        self,
        cache: WindowCache,
        cells: Mapping[Field, TableCell],
        before: Observation,
        row_texts: Sequence[str],
        check_dialogs: Callable[[Observation], None],
    ) -> Observation:
        """Enter the cells and read them all back. Raises if the program objects meanwhile, to any row.

        `before` is what the window showed, and `row_texts` are all the cells of the row that is being typed.
        """

        def inspect(observation: Observation) -> None:
            for detector in self.detectors.values():
                detector.check_late_errors(before, observation, row_texts)
            check_dialogs(observation)
            self.raise_late_error()

        self.invalidate()
        self._totals["set_fields", cache.window.app, ""] += len(cells)
        columns = {field: cell.column for field, cell in cells.items()}
        self.conceal_passwords(columns)
        self.writer.learn_dates(cells)
        checks: dict[Field, ReadBack] = {}
        due = cells
        for attempt in range(_PASSES):
            try:
                checks |= self.writer.write(due, one_by_one=attempt > 0)
            except DeskhandError as error:
                self.conceal_passwords(columns)
                if error.code != Code.INTERRUPTED:
                    inspect(cache.observe())  # Its own words say more than a failed read-back.
                raise
            observation = cache.observe(brief=True)
            self.conceal_passwords(columns)  # GTK 4 shows a field to be a password's only now
            inspect(observation)
            due = {field: cell for field, cell in cells.items() if not checks[field]()}
            if not due:
                return observation
        field, cell = next(iter(due.items()))
        raise RowRefused(
            Code.NOT_VERIFIED,
            msg(
                "{label} reads {value!r}, not {text!r}", label=field.label, value=field.value, text=cell.text
            ),
            "",
            {"field": field.label},
        )

    @property
    def late_error(self) -> LateError | None:
        """Return the program's complaint about an earlier row, if it has made one."""
        return next((each.late_error for each in self.detectors.values() if each.late_error), None)

    def raise_late_error(self) -> None:
        """Stop the job if the program has complained about an earlier row."""
        if late_error := self.late_error:
            raise late_error

    def judge_error_dialog(
        self,
        words: str,
        cells: Sequence[str],
        detector: SaveDetector,
        response: ProgramResponse | None = None,
        *,
        or_last: bool = False,
        hint: str = "",
    ) -> None:
        """Raise the current row's error for a dialog, or keep it as `late_error` if it is an earlier row's.

        `response` is what `detector` has seen since the row was submitted, which may show it to be in.
        """
        if any(
            each.attribute_to_earlier_row(words, cells, or_last=or_last) for each in self.detectors.values()
        ):
            return
        if response is None:
            raise RowRefused(
                Code.FAILED, msg('the program said "{words}"', words=words), hint, {"words": words}
            )
        complaint = ProgramMessage(words, Tone.FAILURE, time.monotonic(), is_dialog=True)
        raise detector.refusal_error(complaint, response, hint)

    def find_control(
        self, name: str, root: Element, *, excluded: Collection[Element] = (), buttons_only: bool = False
    ) -> NamedControl | None:
        """Find what a step's name stands for in a window: a control that shows, a menu path, or keys.

        It is never one of `excluded`. With `buttons_only`, it is no tab, list row or item of a menu bar.
        """
        found = control_search.find_in_open_menu(root, name) or control_search.find(
            root, control_search.BUTTONS, name, excluded
        )
        if not found and (control := self._find_path_or_keys(name, root)):
            return control
        if not found and not buttons_only:
            found = control_search.find(root, control_search.OTHERS, name, excluded) or self._find_by_tooltip(
                name, root, excluded
            )
        if not found:
            return None
        return self.control(control_search.choose(found, name, self.desktop.backend.locate), name)

    def find_submit(self, name: str, root: Element, fields: Sequence[Field]) -> NamedControl | None:
        """Find what submits these fields. Of several buttons, that is the one nearest to them."""
        if found := control_search.find(root, (*control_search.BUTTONS, "menuitem"), name):
            elements = [each.control for each in fields]
            return self.control(control_search.nearest(found, elements, self.desktop.backend.locate), name)
        control, found = self._find_path_or_keys(name, root), self._find_by_tooltip(name, root, ())
        return control or (self.control(found[0], name) if len(found) == 1 else None)

    def _find_by_tooltip(self, name: str, root: Element, excluded: Collection[Element]) -> list[Element]:
        """Find buttons by their tooltip, which is all that an icon says. It may end in a shortcut."""
        buttons = [each for each in matching(root, "button") if each.showing and each not in excluded]
        self.desktop.describe(buttons)
        return [each for each in buttons if plain(re.sub(r"\(.*\)$", "", each.description)) == plain(name)]

    def control(self, element: Element, name: str = "") -> NamedControl:
        """Put the pressing of an element to the policy, and return it under the name that its step gave."""
        self.permit("ui_click", element.window.app)
        if element.role in MENU_ITEMS:
            self.permit("ui_menu", element.window.app)
        return NamedControl(name or element.name, element.window, element)

    def _find_path_or_keys(self, name: str, root: Element) -> NamedControl | None:
        first, is_path, _ = name.partition(">")
        if is_path and any(each.role != "label" for each in matching(root, None, first.strip())):
            self.permit("ui_menu", root.window.app)
            return NamedControl(name, root.window)
        if not _KEYS.fullmatch(name):
            return None
        self.act.require_foreground(msg("pressing {name} takes real input", name=name))
        self.permit("ui_press", root.window.app)
        return NamedControl(name, root.window)

    def press(self, control: NamedControl, *, seen_enabled: bool = False) -> None:
        """Press a control. With `seen_enabled`, the caller has just read its button."""
        if control.is_keys:
            self.invoke("ui_press", {"keys": control.name, "window": control.window.id, "foreground": True})
            return
        self.invalidate()
        self._totals["press_control", control.window.app, control.name] += 1
        if not control.button:
            self.act.menu(control.window, control.name)
        elif not seen_enabled or self.act.push(control.button) is ActionOutcome.UNAVAILABLE:
            self.act.click(control.button)

    def press_with_item(self, control: NamedControl, item: str | None, seconds: float) -> bool:
        """Press a control once no dialog blocks it, and choose `item` if it opens a menu.

        Returns whether the item was chosen. If not, it is the caller's next step.
        """
        window, button = control.window, control.button
        self._await_unblocked(window, seconds)
        if not (item and button and button.role == "button") or element_quirks(button).is_flat:
            self.press(control)
            return False
        # Qt lists a button's menu only while it is closed.
        if menus.called(menus.closed_items(self.act, button), item):
            self.permit("ui_menu", window.app)
            self.press(NamedControl(f"{button.name} > {item}", window))
            return True
        self.press(control)
        if menu := menus.treeless_menu(self.act, button):
            self.permit("ui_menu", window.app)
            self._totals["press_control", window.app, item] += 1
            choose_in_open_menu(self.act, button, menu, item)
        return bool(menu)

    def close_dialog(self, dialog: Dialog, button: Element, seconds: float, step: str | None = None) -> None:
        """Press a dialog's button, and wait until the dialog has gone. `step` is the step that named it."""
        # A button's own name may quote a cell, so it stays out of the audit log.
        self.press(self.control(button, step or "(a notice's button)"))
        if not until(
            lambda: dialog.window.id not in [each.id for each in self.desktop.app_windows(dialog.window)],
            seconds,
        ):
            raise DeskhandError(
                Code.TIMEOUT,
                msg('the dialog "{words}" does not close', words=dialog.words),
                msg("close it by hand"),
            )

    def close_notices(self, dialogs: Sequence[Dialog], seconds: float, *, add_notes: bool = False) -> bool:
        """Close the messages that are in the way, and return whether there were any. A question raises."""
        notices = [each for each in dialogs if is_modal(each.window) or not each.has_fields]
        for dialog in notices:
            if (button := dialog.dismiss_button) is None:
                raise DeskhandError(
                    Code.CONFLICT,
                    msg('a dialog is in the way: "{words}"', words=dialog.words),
                    msg("answer it first"),
                )
            self.close_dialog(dialog, button, seconds)
            if add_notes:
                self._call.notes.append(msg('closed a notice that was open: "{words}"', words=dialog.words))
        return bool(notices)

    def await_response(
        self,
        cache: WindowCache,
        detector: SaveDetector,
        response: ProgramResponse,
        row: TableRow,
        known_windows: Collection[str],
        decide: Callable[[list[Dialog], bool], Found],
        seconds: float,
    ) -> Found | None:
        """Add observations to a response until `decide` returns a true value, and return that.

        `decide` gets the dialogs that are not among `known_windows`, and whether the windows were read whole.
        `seconds` is the wait for any response. One that leaves the outcome open gets the time to settle too.
        """
        reread_at = time.monotonic()
        # A form that only clears and shows a message, as it has before, keeps its fields as they are.
        is_routine = cache.is_plain and detector.only_clears
        settled_at: float | None = None  # The settled state for which the windows were last read whole.

        def probe() -> Found | None:
            nonlocal reread_at, settled_at
            whole = time.monotonic() - reread_at > REREAD_SECONDS
            if detector.is_settled(response) and settled_at != response.changed_at:
                whole, settled_at = True, response.changed_at
            observation = None
            with suppress_codes(*TRANSIENT_ERRORS):
                observation = cache.observe(whole=whole, brief=is_routine and not whole)
            if observation is None:
                return None
            if whole:
                reread_at = time.monotonic()
            dialogs = read_dialogs(self.desktop, observation.others, known_windows)
            response.add(observation)
            return decide(dialogs, whole)

        found = until(probe, seconds)
        if not found and (response.signals or response.messages or response.emptied()):
            found = until(probe, detector.seconds_to_outcome(response, row) + 2 * REREAD_SECONDS)
        return found

    def await_page(self, window: Window, seconds: float) -> None:
        """Wait until a browser has loaded its page. One that never finishes is then taken as it is."""

        def is_loaded() -> bool:
            with suppress_codes(*TRANSIENT_ERRORS):
                root = self.read(window)
                pages = [each for each in root.walk() if each.role == "document"]
                has_content = element_quirks(root).is_flat or any(page.has_content for page in pages)
                return has_content and not any("busy" in page.states for page in pages)
            return False

        if is_browser(window):
            until(is_loaded, seconds)

    def _await_unblocked(self, window: Window, seconds: float) -> None:
        """Wait until no modal dialog blocks a window. A program does not expect a click behind one."""
        is_clear = not window.blocker or until(lambda: not self.desktop.blocker(window), seconds)
        if not is_clear and (dialog := self.desktop.blocker(window)):
            raise DeskhandError(
                Code.CONFLICT,
                msg("the modal {dialog} keeps {window} blocked", dialog=dialog, window=window),
                msg('name the button that closes it first, as in ["Close", "File > Save"]'),
            )

    def _record_totals(self) -> None:
        """Add the totals of the steps to the audit, as parts of the job's call. They hold no cell."""
        call, audit = self._call, self._call.gate.audit
        with suppress(StorageError):  # It must not take the place of the job's own outcome.
            for (step, program, control), count in self._totals.items():
                named = {"control": control} if control else {}
                args = {"program": program, **named, "count": count}
                entry = audit.start_call(call.run.id, call.step, call.id, step, args)
                audit.end_call(entry, Effect.DESKTOP, "", None)

    def _permit(self, tool: str, app: str) -> None:
        """Put a step to the policy as the tool that does the same. It asks, or raises, as that tool would."""
        intent = Intent(effect=Effect.DESKTOP, app=app)
        if self._call.gate.policy.decide(tool, intent, Mode.AUTO).action != "allow":
            self._call.run.authorize(replace(self._call, tool=tool, parent=self._call), intent)

    def _allows(self, tool: str, app: str) -> bool:
        """Return whether a step needs no further question. If it does, it must go through its tool."""
        gate = self._call.gate
        action = gate.policy.decide(tool, Intent(effect=Effect.DESKTOP, app=app), gate.mode).action
        return not is_terminal(app) and (action == "allow" or (action == "ask" and self._call.approved))


def await_idle(window: Window, seconds: float) -> None:
    """Wait until a window's program has stopped working. Some write their file in the background."""
    import psutil

    if window.pid is not None and not is_browser(window):
        with suppress(psutil.Error):
            process = psutil.Process(window.pid)
            until(lambda: process.cpu_percent(_REST_SECONDS) < _RESTING_PERCENT, seconds)


def no_such_button(name: str, root: Element) -> DeskhandError:
    """Make the error for a control that a window lacks."""
    names = list(dict.fromkeys(each.name for each in matching(root, "button") if each.name and each.showing))
    return DeskhandError(
        Code.NOT_FOUND,
        msg(
            '"{title}" has no button {name!r}. Its buttons: {buttons}',
            title=root.window.title,
            name=name,
            buttons=joined(", ", names) or msg("none"),
        ),
        msg(
            'name one of them, a menu item as "File > Save", or keys as "{keys}"',
            keys=shortcuts.current().save,
        ),
        {"buttons": names},
    )


def program_ended(window: Window) -> DeskhandError:
    """Make the error for a program that has ended. What a call into it reported says nothing."""
    return DeskhandError(
        Code.NOT_VERIFIED, msg("the program {app} has ended", app=window.app), msg("start it again")
    )
