"""Finds the form among a program's windows: at the start, and again each time it reopens."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from deskhand.automation.driver import Control, Driver, no_such_button
from deskhand.automation.fields import Field, find_fields
from deskhand.automation.form.mapping import Binding, MissingField, Source, match
from deskhand.desktop.element import Element, Window

_ENOUGH_VISIBLE = 3  # fields, to take a long form for open whose other fields are scrolled away


@dataclass(frozen=True)
class Form:
    """An open form, with a field for each source."""

    root: Element
    bindings: list[Binding]
    submit: Control

    @property
    def window(self) -> Window:
        return self.root.window

    @property
    def fields(self) -> list[Field]:
        return [binding.field for binding in self.bindings]


def locate(
    driver: Driver, windows: Sequence[Window], sources: Sequence[Source], submit: str, *, may_act: bool = True
) -> Form:
    """Find the first of these windows that has every field. Otherwise raise what the likeliest one lacks."""
    faults: list[MissingField] = []
    for window in windows:
        root = driver.read(window, hidden=True)
        try:
            bindings = _bind(driver, root, sources, may_act)
        except MissingField as fault:
            faults.append(fault)
            continue
        root = [root, *bindings[0].field.control.ancestors()][-1]  # as last read
        if control := driver.find_control(submit, root):
            return Form(root, bindings, control)
        raise no_such_button(submit, root)
    raise min(faults, key=lambda fault: len(fault.missing))


def _bind(driver: Driver, root: Element, sources: Sequence[Source], may_act: bool) -> list[Binding]:
    """Match by the labels that are known, then also by placeholders, then also after opening each tab."""
    fields, window = find_fields(root), root.window
    with suppress(MissingField):
        return _match_visible(sources, fields, window.title)
    driver.desktop.describe([each.elements[0] for each in fields if each.is_visible and each.is_typed])
    try:
        return _match_visible(sources, fields, window.title)
    except MissingField as fault:
        # Tabs are opened only in what looks like the form, and not in a main window with many documents.
        has_tabs = sum(each.role == "tab" and each.showing for each in root.walk()) > 1
        if not has_tabs or len(fault.missing) == len(sources) > 2:
            raise
        if not may_act:
            fault.hint += "; a dry run opens no tab, and some show their labels only when open"
            raise
    driver.permit("ui_select", window.app)
    fields = find_fields(driver.desktop.read_every_tab(window, driver.act.select))
    return _match_visible(sources, fields, window.title)


def _match_visible(sources: Sequence[Source], fields: Sequence[Field], title: str) -> list[Binding]:
    """A form that is a hidden page of its window has all its fields, and is still not open."""
    bindings = match(sources, fields, title)
    showing = sum(binding.field.is_visible for binding in bindings)
    if showing < _ENOUGH_VISIBLE and showing * 2 < len(bindings):
        raise MissingField(title, [source for source, field in bindings if not field.is_visible], fields)
    return bindings
