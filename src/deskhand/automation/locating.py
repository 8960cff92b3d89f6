"""Finds the form among a program's windows: at the start, and again each time it reopens."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from deskhand.automation.fields import Field, find_fields
from deskhand.automation.mapping import Entry, Source, Unmatched, match
from deskhand.automation.steps import Presser, Step, no_such_button
from deskhand.automation.watching import Watcher
from deskhand.desktop.element import Element, Window
from deskhand.errors import DeskhandError

# What programs add to a title as they go: an unsaved mark, a count, a record's number.
_PASSING = re.compile(r"[*•]|\([^()]*\d[^()]*\)|\[[^\[\]]*\d[^\[\]]*\]|#\s*\d+")


@dataclass(frozen=True)
class Form:
    root: Element
    entries: list[Entry]
    submit: Step
    watcher: Watcher

    @property
    def window(self) -> Window:
        return self.root.window


def form_name(window: Window) -> str:
    """What the ledger calls a form. It is stored, and must be the same after the program restarts."""
    return f"{window.app}: {steady_title(window.title)}"


def steady_title(title: str) -> str:
    return " ".join(_PASSING.sub("", title).split())


def locate(
    presser: Presser,
    windows: Sequence[Window],
    sources: Sequence[Source],
    submit: str,
    *,
    may_act: bool = True,
) -> Form:
    """The first of these windows that has every field. Otherwise raises what the likeliest one lacks."""
    faults: list[DeskhandError] = []
    for window in windows:
        root = presser.read(window, hidden=True)
        try:
            entries = _entries(presser, root, sources, may_act)
        except Unmatched as fault:
            faults.append(fault)
            continue
        step = presser.find(submit, root)
        if step is None:
            raise no_such_button(submit, root)
        watcher = Watcher(presser.desktop, root, [entry.field for entry in entries], step.button)
        return Form(root, entries, step, watcher)
    raise min(faults, key=lambda fault: len(fault.details["columns"]))


def _entries(presser: Presser, root: Element, sources: Sequence[Source], may_act: bool) -> list[Entry]:
    fields = find_fields(root)
    tabs = [each for each in root.walk() if each.role == "tab" and each.showing]
    try:
        return match(sources, fields, root.window.title)
    except Unmatched as fault:
        if len(tabs) < 2:
            raise
        if not may_act:
            fault.hint += "; a dry run opens no tab, and some show their labels only when open"
            raise
    return match(sources, _from_each_tab(presser, tabs, fields), root.window.title)


def _from_each_tab(presser: Presser, tabs: list[Element], fields: list[Field]) -> list[Field]:
    """A page may be built only once it is opened, and a label is known by its place only while it shows."""
    presser.permit("ui_select")
    known = {field.elements[0].handle: field for field in fields}
    shown = {handle for handle, field in known.items() if not field.has("hidden")}
    closed = [tab for tab in tabs if not tab.states & {"selected", "disabled"}]
    opened = [tab for tab in tabs if "selected" in tab.states]
    for tab in closed:
        presser.act.select(tab)
        for field in find_fields(presser.desktop.read(tab.window, hidden=True)):
            handle = field.elements[0].handle
            if handle not in shown and not field.has("hidden"):
                field.tabs = field.tabs or [tab]
                known[handle] = field
                shown.add(handle)
    for tab in opened:
        presser.act.select(tab)
    return list(known.values())
