"""Works a program for forms and flows alike: fills in fields, presses controls and waits for the response.

It keeps its elements rather than call a tool for each step, and holds each step to that tool's policy.
"""

import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

from deskhand.automation import controls
from deskhand.automation.columns import Column, TableCell
from deskhand.automation.field_entry import FieldWriter, ReadBack
from deskhand.automation.fields import Field
from deskhand.automation.response import ProgramResponse
from deskhand.automation.rows import RowRefused, TableRow
from deskhand.automation.save_detector import SaveDetector
from deskhand.automation.window_cache import Observation, WindowCache
from deskhand.desktop.actions import Actions
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import MENU_ITEMS, Element, Window, plain
from deskhand.desktop.protocols import ActionOutcome
from deskhand.desktop.selectors import matching
from deskhand.desktop.wait import until
from deskhand.desktop.windows import is_terminal
from deskhand.errors import Code, DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.policy.decisions import Mode
from deskhand.redaction import passwords

Found = TypeVar("Found")

# What reading a window gives while its program is busy, or as the window closes.
TRANSIENT_ERRORS = (Code.TIMEOUT, Code.STALE_REF, Code.NOT_FOUND)
REREAD_SECONDS = 0.4  # between whole reads of a program that keeps us waiting

_PASSES = 3  # one field may overwrite another, as a postcode fills in a town
_KEYS = re.compile(
    r"((ctrl|control|alt|shift|super|cmd)\+)+\S+|enter|return|escape|tab|f\d\d?", re.IGNORECASE
)


@dataclass(frozen=True)
class NamedControl:
    """Something to press: a button or the like, a menu item by its path, or keys."""

    name: str
    window: Window
    button: Element | None = None

    @property
    def is_keys(self) -> bool:
        return not self.button and bool(_KEYS.fullmatch(self.name))


class Driver:
    """Takes the steps of one call."""

    def __init__(self, call: Call, desktop: Desktop, *, foreground: bool) -> None:
        self._call = call
        self._concealed: set[Column] = set()
        self.desktop = desktop
        self.foreground = foreground
        # A step is never cut short by a cancelled call, which stops between rows.
        self.act = Actions(desktop, foreground)
        self.writer = FieldWriter(self.act)
        self.permit = cache(self._permit)
        self.allows = cache(self._allows)

    @contextmanager
    def session(self) -> Iterator[Callable[[], None]]:
        """Hold the focus and watch the person for a whole job. Gives what raises once the job should stop."""
        with ExitStack() as stack:
            if self.foreground:
                stack.enter_context(self.desktop.screen.watching())
            stack.callback(lambda: self._call.notes.extend(editing.notes()))
            editing = stack.enter_context(self.act.editing())

            def checkpoint() -> None:
                self._call.checkpoint()
                editing.check()
                self.desktop.screen.check()

            yield checkpoint

    def read(self, window: Window, *, hidden: bool = False) -> Element:
        """Read a window: by sight if it has no tree, or with real input if its tree is empty."""
        return self.desktop.read_usable(window, hidden=hidden, foreground=self.foreground)

    def conceal_passwords(self, columns: Mapping[Field, Column]) -> None:
        """Keep each column that goes into a password field out of errors, results and the record."""
        for field, column in columns.items():
            if column not in self._concealed and (field.has("password") or passwords.is_label(field.label)):
                self._concealed.add(column)
                self._call.redact(column.cells if field.kind == "text" else ())

    def fill(
        self, cache: WindowCache, cells: Mapping[Field, TableCell], inspect: Callable[[Observation], None]
    ) -> Observation:
        """Enter the cells, and read them all back. `inspect` raises if the program has objected meanwhile."""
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
                    inspect(cache.observe())  # its own words say more than a failed read-back
                raise
            observation = cache.observe(brief=True)
            self.conceal_passwords(columns)  # GTK 4 shows a field to be a password's only now
            inspect(observation)
            due = {field: cell for field, cell in cells.items() if not checks[field]()}
            if not due:
                return observation
        field, cell = next(iter(due.items()))
        message = f"{field.label} reads {field.value!r}, not {cell.text!r}"
        raise RowRefused(Code.NOT_VERIFIED, message, "", {"field": field.label})

    def find_control(
        self, name: str, root: Element, *, excluded: Collection[Element] = (), buttons_only: bool = False
    ) -> NamedControl | None:
        """Find what a step's name stands for in a window: a control that shows, a menu path, or keys.

        It is never one of `spared`. With `buttons_only`, it is no tab, list row or item of a menu bar.
        """
        found = controls.find_in_open_menu(root, name) or controls.find(
            root, controls.BUTTONS, name, excluded
        )
        if not found and (control := self._find_path_or_keys(name, root)):
            return control
        if not found and not buttons_only:
            found = controls.find(root, controls.OTHERS, name, excluded) or self._find_by_tooltip(
                name, root, excluded
            )
        if not found:
            return None
        return self._control(name, controls.choose(found, name, self.desktop.backend.locate))

    def find_submit(self, name: str, root: Element, fields: Sequence[Field]) -> NamedControl | None:
        """Find what submits these fields. Of several buttons, that is the one nearest to them."""
        if found := controls.find(root, (*controls.BUTTONS, "menuitem"), name):
            elements = [each.control for each in fields]
            return self._control(name, controls.nearest(found, elements, self.desktop.backend.locate))
        control, found = self._find_path_or_keys(name, root), self._find_by_tooltip(name, root, ())
        return control or (self._control(name, found[0]) if len(found) == 1 else None)

    def _find_by_tooltip(self, name: str, root: Element, excluded: Collection[Element]) -> list[Element]:
        """An icon's tooltip is all that a person can read of it, and may end in its shortcut."""
        buttons = [each for each in matching(root, "button") if each.showing and each not in excluded]
        self.desktop.describe(buttons)
        return [each for each in buttons if plain(re.sub(r"\(.*\)$", "", each.description)) == plain(name)]

    def _control(self, name: str, element: Element) -> NamedControl:
        self.permit("ui_click", element.window.app)
        if element.role in MENU_ITEMS:
            self.permit("ui_menu", element.window.app)
        return NamedControl(name, element.window, element)

    def _find_path_or_keys(self, name: str, root: Element) -> NamedControl | None:
        window = root.window
        first, is_path, _ = name.partition(">")
        if is_path and any(each.role != "label" for each in matching(root, None, first.strip())):
            self.permit("ui_menu", window.app)
            return NamedControl(name, window)
        if not _KEYS.fullmatch(name):
            return None
        self.act.require_foreground(f"pressing {name} takes real input")
        self.permit("ui_press", window.app)
        return NamedControl(name, window)

    def press(self, control: NamedControl, *, seen_enabled: bool = False) -> None:
        """Press a control. With `seen_enabled`, the caller has just read its button."""
        if control.button:
            if not seen_enabled or self.act.push(control.button) is ActionOutcome.UNAVAILABLE:
                self.act.click(control.button)
        elif control.is_keys:
            self._call.invoke(
                "ui_press", {"keys": control.name, "window": control.window.id, "foreground": True}
            )
        else:
            self.act.menu(control.window, control.name)

    def await_response(
        self,
        cache: WindowCache,
        detector: SaveDetector,
        response: ProgramResponse,
        row: TableRow,
        decide: Callable[[Observation, bool], Found],
        seconds: float,
    ) -> Found | None:
        """Observe until `decide` gives something. It is told whether the windows were read whole.

        `seconds` is the wait for a response. One that leaves the verdict open gets the time for that too.
        """
        reread_at = time.monotonic()
        # A form that only clears and speaks, as it has before, keeps its fields as they are.
        is_routine = cache.is_plain and detector.only_clears
        judged: float | None = None  # the state of the response when it was last read whole for being settled

        def probe() -> Found | None:
            nonlocal reread_at, judged
            is_newly_settled = detector.is_settled(response) and judged != response.changed_at
            whole = is_newly_settled or time.monotonic() - reread_at > REREAD_SECONDS
            judged = response.changed_at if is_newly_settled else judged
            try:
                observation = cache.observe(whole=whole, brief=is_routine and not whole)
            except DeskhandError as error:
                if error.code not in TRANSIENT_ERRORS:
                    raise
                return None
            reread_at = time.monotonic() if whole else reread_at
            return decide(observation, whole)

        found = until(probe, seconds)
        if not found and (response.signals or response.messages or response.emptied()):
            found = until(probe, detector.seconds_to_outcome(response, row) + 2 * REREAD_SECONDS)
        return found

    def _permit(self, tool: str, app: str) -> None:
        """Put a step to the policy as the tool that does the same. It asks, or raises, as that tool would."""
        intent = Intent(effect=Effect.DESKTOP, app=app)
        if self._call.gate.policy.decide(tool, intent, Mode.AUTO).action != "allow":
            self._call.run.authorize(replace(self._call, tool=tool, parent=self._call), intent)

    def _allows(self, tool: str, app: str) -> bool:
        """Tell whether a step may be taken with no further question. If not, it must go through its tool."""
        gate = self._call.gate
        action = gate.policy.decide(tool, Intent(effect=Effect.DESKTOP, app=app), gate.mode).action
        return not is_terminal(app) and (action == "allow" or (action == "ask" and self._call.approved))


def no_such_button(name: str, root: Element) -> DeskhandError:
    """Make the error for a control that a window lacks."""
    names = list(dict.fromkeys(each.name for each in matching(root, "button") if each.name and each.showing))
    return DeskhandError(
        Code.NOT_FOUND,
        f'"{root.window.title}" has no button {name!r}. Its buttons: {", ".join(names) or "none"}',
        'name one of them, a menu item as "File > Save", or keys as "ctrl+s"',
        {"buttons": names},
    )


def program_ended(window: Window) -> DeskhandError:
    """Make the error for a program that has ended. What a call into it reported says nothing."""
    return DeskhandError(Code.NOT_VERIFIED, f"the program {window.app} has ended", "start it again")
