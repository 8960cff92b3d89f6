"""Finds the form among a program's windows: at the start, and again each time it reopens."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from deskhand.automation import controls
from deskhand.automation.driver import PASSING_ERRORS, Control, Driver, no_such_button
from deskhand.automation.fields import Field, find_form_fields
from deskhand.automation.form.draft import Draft
from deskhand.automation.form.mapping import Binding, MissingField, Source, has_each, has_namesakes, match
from deskhand.automation.ledger import digest
from deskhand.desktop.element import BROWSERS, Element, Window
from deskhand.desktop.wait import until
from deskhand.errors import DeskhandError

_ENOUGH_VISIBLE = 3  # fields, to take a long form for open whose other fields are scrolled away


@dataclass(frozen=True)
class Form:
    """An open form, with a field for each source."""

    root: Element
    bindings: list[Binding]
    submit: Control
    places: dict[str, tuple[str, str]]  # as a draft keeps them

    @property
    def window(self) -> Window:
        return self.root.window

    @property
    def fields(self) -> list[Field]:
        return [binding.field for binding in self.bindings]


def locate(
    driver: Driver,
    windows: Sequence[Window],
    sources: Sequence[Source],
    submit: str,
    draft: Draft,
    *,
    may_act: bool = True,
) -> Form:
    """Find the first of these windows that has every field. Otherwise raise what the likeliest one lacks."""
    faults: list[MissingField] = []
    for window in windows:
        root = driver.read(window, hidden=True)
        fields = find_form_fields(root)
        nameless = _nameless_by_place(fields)
        _recall_labels(nameless, draft)
        try:
            bindings = _bind(driver, root, _around_submit(root, fields, sources, submit), sources, may_act)
        except MissingField as fault:
            faults.append(fault)
            continue
        root = [root, *bindings[0].field.control.ancestors()][-1]  # as last read
        if control := driver.find_submit(submit, root, [binding.field for binding in bindings]):
            places = {place: (each.label, each.prompt) for place, each in nameless.items() if each.label}
            return Form(root, bindings, control, places)
        raise no_such_button(submit, root)
    raise min(faults, key=lambda fault: len(fault.missing))


def await_page(driver: Driver, window: Window, seconds: float) -> None:
    """Wait until a browser has loaded its page. One that never finishes is then taken as it is."""

    def is_loaded() -> bool:
        try:
            root = driver.read(window)
        except DeskhandError as error:
            if error.code not in PASSING_ERRORS:
                raise
            return False
        pages = [each for each in root.walk() if each.role == "document"]
        has_content = root.is_seen or any(page.tells for page in pages)
        return has_content and not any("busy" in page.states for page in pages)

    if window.toolkit in BROWSERS:
        until(is_loaded, seconds)


def _nameless_by_place(fields: Sequence[Field]) -> dict[str, Field]:
    """Know each field that has no label by its position, in a form of just this layout."""
    showing = [each for each in fields if each.is_showing]
    layout = digest(repr([(each.label, each.kind) for each in showing]))
    return {f"{layout} {at}": each for at, each in enumerate(showing) if each.is_typed and not each.label}


def _recall_labels(nameless: dict[str, Field], draft: Draft) -> None:
    """Give fields the labels that an earlier run has typed over, if the form is still that run's."""
    known = {nameless[place]: names for place, names in draft.places.items() if place in nameless}
    has_a_prompt = any(prompt and each.value == prompt for each, (_, prompt) in known.items())
    if has_a_prompt or draft.has_trace(each.value for each in known):
        for each, (label, prompt) in known.items():
            each.label, each.prompt = label, prompt


def _around_submit(root: Element, fields: list[Field], sources: Sequence[Source], submit: str) -> list[Field]:
    """Leave out namesakes outside the form, such as a list's filters.

    The form is the smallest part of the window that has the submit button and a field for every source.
    """
    buttons = controls.find(root, controls.BUTTONS, submit)
    if len(buttons) != 1 or not has_namesakes(sources, fields):
        return fields
    for holder in buttons[0].ancestors():
        inside = [each for each in fields if holder in each.control.ancestors()]
        if has_each(sources, inside):
            return inside
    return fields


def _bind(
    driver: Driver, root: Element, fields: Sequence[Field], sources: Sequence[Source], may_act: bool
) -> list[Binding]:
    """Match by the labels that are known, then also by placeholders, then also after opening each tab."""
    window = root.window
    with suppress(MissingField):
        return _match_visible(sources, fields, window.title)
    driver.desktop.describe([each.elements[0] for each in fields if each.is_visible and each.is_typed])
    try:
        return _match_visible(sources, fields, window.title)
    except MissingField as fault:
        # Tabs are opened only in what looks like the form, and not in a main window with many documents.
        tabs = [each for each in root.walk() if each.role == "tab" and each.showing]
        has_tabs = sum(window.toolkit not in BROWSERS or bool(tab.inside("document")) for tab in tabs) > 1
        if not has_tabs or len(fault.missing) == len(sources) > 2:
            raise
        if not may_act:
            fault.hint += "; a dry run opens no tab, and some show their labels only when open"
            raise
    driver.permit("ui_select", window.app)
    fields = find_form_fields(driver.desktop.read_every_tab(window, driver.act.select))
    return _match_visible(sources, fields, window.title)


def _match_visible(sources: Sequence[Source], fields: Sequence[Field], title: str) -> list[Binding]:
    """A form that is a hidden page of its window has all its fields, and is still not open."""
    bindings = match(sources, fields, title)
    showing = sum(binding.field.is_visible for binding in bindings)
    if showing < _ENOUGH_VISIBLE and showing * 2 < len(bindings):
        raise MissingField(title, [source for source, field in bindings if not field.is_visible], fields)
    return bindings
