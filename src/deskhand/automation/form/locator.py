"""Finds a form among its program's windows, opens it for each row, and finds the controls of its steps."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from deskhand.automation import control_search
from deskhand.automation.dialogs import ProgramWindows
from deskhand.automation.driver import (
    TRANSIENT_ERRORS,
    Driver,
    NamedControl,
    no_such_button,
)
from deskhand.automation.fields import Field, find_form_fields
from deskhand.automation.form.column_match import (
    Binding,
    FormPlan,
    MissingField,
    ValueSource,
    bind_fields,
    fields_around_submit,
    shows_most,
)
from deskhand.automation.form.grid_search import MissingGrid, find_grid, outside
from deskhand.automation.form.overwrite_guard import FormDraft
from deskhand.automation.input_table import name_key
from deskhand.automation.resume_ledger import digest
from deskhand.automation.window_cache import Observation, WindowCache, message_elements, text_of
from deskhand.desktop.element import MENU_ITEMS, Element, Window
from deskhand.desktop.quirks import is_browser
from deskhand.desktop.selectors import called
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError, suppress_codes
from deskhand.i18n import msg

_LEAVE_SECONDS = 1.0  # For a link to start loading another page, if it does.
_CANCELS = ("Cancel", "Close", "Abbrechen", "Annuler", "Cancelar", "取消")


@dataclass(frozen=True)
class Form:
    """Holds an open form, with a field for each source."""

    root: Element
    bindings: list[Binding]
    submit: NamedControl
    places: dict[str, tuple[str, str]]  # As a draft keeps them.

    @property
    def window(self) -> Window:
        """Return the window that the form is in."""
        return self.root.window

    @property
    def fields(self) -> list[Field]:
        """List the fields that get a value, in the form's own order."""
        return [binding.field for binding in self.bindings]


class FormLocator:
    """Keeps track of the form as it closes and reopens, and of where each step's control is."""

    form: Form

    def __init__(self, driver: Driver, windows: ProgramWindows, plan: FormPlan, draft: FormDraft) -> None:
        self._driver, self._windows, self._draft = driver, windows, draft
        self._plan = plan
        self._form_id: str | None = None
        # In an update, the fields that went by their placeholders until a record filled them.
        self._blank_places: dict[str, tuple[str, str]] = {}
        self.cache = WindowCache(driver.desktop)
        driver.caches.add(self.cache)
        self.background_texts: set[str] = set()  # What the windows showed before the form was opened.

    def track_background(self, *, with_named: bool) -> None:
        """Watch the program's other windows too, where its list or its status bar may be."""
        named = self._windows.named
        # A browser's other windows show other sites.
        for window in [named] if is_browser(named) else self._windows.all():
            if window.id == named.id and not with_named:
                continue  # It is the form, and is about to be read as that.
            if window.id in self._windows.background and window.handle and window.responding:
                root = self._driver.desktop.read(window)
                self.cache.track(root)
                self.background_texts.update(map(text_of, message_elements(root, set())))

    def adopt(self, windows: Sequence[Window], may_act: bool = True) -> None:
        """Make the first of these windows that has every field the form, or raise what the closest lacks."""
        faults: list[MissingField] = []
        for window in {window.id: window for window in windows}.values():
            try:
                self.form = form = self._read_form(window, may_act)
            except MissingField as fault:
                faults.append(fault)
                continue
            self._form_id = form.window.id
            self._windows.accept(form.window)
            self.cache.grid_parts = self._grid_parts
            self.cache.watch(form.root, form.fields, form.submit.button)
            return
        raise min(faults, key=lambda fault: len(fault.missing))

    def adopt_without_fields(self, window: Window) -> None:
        """Make a window the form for the sake of its `submit` alone, as when its list is edited in place."""
        root = self._driver.read(window)
        if (submit := self._driver.find_submit(self._plan.submit, root, ())) is None:
            raise no_such_button(self._plan.submit, root)
        self.form, self._form_id = Form(root, [], submit, {}), window.id
        self._windows.accept(window)
        self.cache.watch(root, [], submit.button)

    def _read_form(self, window: Window, may_act: bool) -> Form:
        """Find a field for each source in a window, and the control that submits them."""
        root = self._driver.read(window, hidden=True)
        fields = self._header_fields(root) if self._plan.lines else find_form_fields(root)
        nameless = _nameless_by_place(fields)
        _recall_labels(nameless, self._draft)
        for place in nameless.keys() & self._blank_places.keys():
            nameless[place].label, nameless[place].prompt = self._blank_places[place]
        fields = fields_around_submit(root, fields, self._plan.sources, self._plan.submit)
        bindings = _bind(self._driver, root, fields, self._plan.sources, may_act)
        root = bindings[0].field.control.root if bindings else root  # Opening tabs reads the window again.
        submit = self._driver.find_submit(self._plan.submit, root, [binding.field for binding in bindings])
        if submit is None:
            raise no_such_button(self._plan.submit, root)
        places = {place: (each.label, each.prompt) for place, each in nameless.items() if each.label}
        if self._plan.keys:
            self._blank_places |= places
        return Form(root, bindings, submit, places)

    def _header_fields(self, root: Element) -> list[Field]:
        """List the fields outside the grid of lines. Raises if the window has no such grid."""
        grid = find_grid(self._driver.desktop, root, self._plan.lines)
        # A program may lock a header field once there are lines, which an earlier run may have left.
        is_left_over = bool(grid.rows and self._draft.cells) and not self._draft.is_submitted
        fields = find_form_fields(root, with_readonly=is_left_over)
        usable = [each for each in fields if not each.has("readonly") or self._draft.has_trace([each.value])]
        return outside(usable, grid.parts)

    def _grid_parts(self, root: Element) -> list[Element]:
        with suppress(MissingGrid):
            if self._plan.lines and root.window.id == self._form_id:
                return find_grid(self._driver.desktop, root, self._plan.lines).parts
        return []

    def open(self, before: Sequence[str], *, is_open: bool) -> None:
        """Take the steps before a row, and wait until the form is there."""
        earlier = {window.id for window in self._windows.all()}
        previous = self.cache.last_observation() if is_open else None
        pressed = [control.button for control in self.press_each(before, is_before=True)]
        if previous and any(each and each.role == "link" for each in pressed):
            self._await_reload(previous)
        faults = [
            DeskhandError(
                Code.NOT_FOUND, msg("the form did not reopen"), msg('name what opens it: before=["New"]')
            )
        ]

        def is_found() -> bool:
            is_still_open = bool(self._form_id) and self.cache.observe().is_open
            windows = sorted(self._windows.all(), key=lambda window: window.id in earlier)
            windows = [window for window in windows if not is_still_open or window.id not in earlier]
            try:
                if windows:
                    self.adopt(windows)
                return bool(windows) or is_still_open
            except DeskhandError as error:
                if error.code not in TRANSIENT_ERRORS:
                    raise
                faults.append(error)
                return is_still_open

        if not until(is_found, self._plan.seconds):
            raise faults[-1 if before else 0]

    def is_submit(self, name: str) -> bool:
        """Return whether a step has the name of the control that saves a row."""
        return name_key(control_search.split_role(name)[1]) == name_key(
            control_search.split_role(self._plan.submit)[1]
        )

    def is_in_form(self, name: str) -> bool:
        """Return whether a step can be pressed in the open form's own window, without submitting it."""
        root = self._driver.read(self.form.window, hidden=">" in name)
        control = self._find_before(name, root)
        items = called(
            (each for each in root.walk() if each.role in MENU_ITEMS), name.rpartition(">")[2].strip()
        )
        pressed = [control.button] if control and control.button else items
        return control is not None and not (pressed and all("disabled" in each.states for each in pressed))

    def find(self, name: str, *, is_before: bool = False) -> NamedControl | None:
        """Find a step's control: on a dialog, else the form, else the window that was named, else any."""
        background, named = self._windows.background, self._windows.named.id
        windows = sorted(
            self._windows.all(), key=lambda w: (w.id in background, w.id != self._form_id, w.id != named)
        )
        find = self._find_before if is_before else self._driver.find_control
        items: list[NamedControl] = []  # A tab or a cell may have a button's name by chance.
        for window in windows:
            control = None
            with suppress_codes(*TRANSIENT_ERRORS):
                control = find(name, self._driver.read(window))
            if (
                control
                and control.button
                and control.button.role not in (*control_search.BUTTONS, *MENU_ITEMS)
            ):
                items.append(control)
            elif control:
                return control
        return items[0] if items else None

    def press_each(self, names: Sequence[str], *, is_before: bool = False) -> Iterator[NamedControl]:
        """Wait for each step's control and press it. Yields after each, or after a button and its item."""
        due = list(names)
        while due:
            control = self._await_control(due.pop(0), is_before=is_before)
            if self._driver.press_with_item(control, due[0] if due else None, self._plan.seconds):
                due.pop(0)
            yield control

    def _await_control(self, name: str, *, is_before: bool) -> NamedControl:
        control = until(lambda: self.find(name, is_before=is_before), self._plan.seconds)
        if control is None:
            windows = self._windows.all() or [self._windows.named]
            if is_before and self.is_submit(name):
                self.adopt(windows)  # The button was excluded, so a field that the form lacks is the cause.
            raise no_such_button(name, self._driver.read(min(windows, key=lambda w: w.id != self._form_id)))
        return control

    def cancel(self, finish: Sequence[str]) -> None:
        """Close a form that was opened for nothing, unless the steps that follow do."""
        root = self._driver.read(self.form.window)
        find = partial(self._driver.find_control, root=root, buttons_only=True)
        if any((found := find(name)) and found.button for name in finish[:1]):
            return
        control = next(filter(None, map(find, _CANCELS)), None)
        is_own_window = self.form.window.id != self._windows.named.id
        if control and (is_own_window or control.name != "Close"):
            self._driver.press(control)
            with suppress(DeskhandError):
                until(lambda: not self.cache.observe().is_open, self._plan.seconds / 10)

    def _find_before(self, name: str, root: Element) -> NamedControl | None:
        """Find the control of a step before a row. It is never the submit button, whatever its name."""
        if not self.is_submit(name):
            return self._driver.find_control(name, root)
        is_open = root.window.id == self._form_id and self.cache.observe().is_open
        if not is_open and not shows_most(self._plan.sources, find_form_fields(root)):
            return self._driver.find_control(name, root)
        excluded = control_search.find(root, (*control_search.BUTTONS, "menuitem"), self._plan.submit)
        return self._driver.find_control(name, root, excluded=excluded) if excluded else None

    def _await_reload(self, previous: Observation) -> None:
        """Wait for the page after a link. The old one stays a moment, and loses what is typed."""

        def has_changed() -> bool:
            now = self.cache.observe()
            return (now.generation, now.values) != (previous.generation, previous.values)

        with suppress(DeskhandError):
            until(has_changed, _LEAVE_SECONDS)
        self._driver.await_page(self.form.window, self._plan.seconds)


def _nameless_by_place(fields: Sequence[Field]) -> dict[str, Field]:
    """Know each field that has no label by its position, in a form of just this layout."""
    showing = [each for each in fields if each.is_showing]
    layout = digest(repr([(each.label, each.kind) for each in showing]))
    return {f"{layout} {at}": each for at, each in enumerate(showing) if each.is_typed and not each.label}


def _recall_labels(nameless: dict[str, Field], draft: FormDraft) -> None:
    """Give fields the labels that an earlier run has typed over, if the form is still that run's."""
    known = {nameless[place]: names for place, names in draft.places.items() if place in nameless}
    has_a_prompt = any(prompt and each.value == prompt for each, (_, prompt) in known.items())
    if has_a_prompt or draft.has_trace(each.value for each in known):
        for each, (label, prompt) in known.items():
            each.label, each.prompt = label, prompt


def _bind(
    driver: Driver, root: Element, fields: Sequence[Field], sources: Sequence[ValueSource], may_act: bool
) -> list[Binding]:
    """Match by the labels that are known, then also by placeholders, then also after opening each tab."""
    window = root.window
    with suppress(MissingField):
        return bind_fields(sources, fields, window.title)
    driver.desktop.describe([each.elements[0] for each in fields if each.is_visible and each.is_typed])
    try:
        return bind_fields(sources, fields, window.title)
    except MissingField as fault:
        # Tabs are opened only in what looks like the form, and not in a main window with many documents.
        tabs = [each for each in root.walk() if each.role == "tab" and each.showing]
        has_tabs = sum(not is_browser(window) or bool(tab.inside("document")) for tab in tabs) > 1
        if not has_tabs or len(fault.missing) == len(sources) > 2:
            raise
        if not may_act:
            fault.hint += msg("; a dry run opens no tab, and some show their labels only when open")
            raise
    driver.permit("ui_select", window.app)
    fields = find_form_fields(driver.desktop.read_every_tab(window, driver.act.select))
    return bind_fields(sources, fields, window.title)
