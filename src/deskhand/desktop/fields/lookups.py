"""Gives a value to a lookup field, which keeps only a text that has been matched with one of its records."""

import re
import time
from functools import partial
from typing import NamedTuple

from deskhand.desktop.action_context import READ_BACK_SECONDS, ActionContext
from deskhand.desktop.desktop import cell_text
from deskhand.desktop.element import Element
from deskhand.desktop.fields.focus import has_focus
from deskhand.desktop.fields.values import is_blank, names_record
from deskhand.desktop.protocols import Action
from deskhand.desktop.quirks import quirks_of
from deskhand.desktop.wait import until
from deskhand.errors import Code, suppress_codes

_MARKUP = re.compile(r"</?\w+>")
_SERVER_SECONDS = 10.0  # for a program that has opened its popup to fill it, and then to leave it alone
_REST_SECONDS = 0.25  # GTK drops the selection 0.1 s after each change of the suggestions.


class _Suggestions(NamedTuple):
    """Holds the rows of the first list in a popup, and the number of the one that is selected."""

    names: list[str]
    selected: int | None = None


def look_up(context: ActionContext, box: Element, text: str, earlier: str) -> None:
    """Have a focused box match its text: by its one suggestion of that name, or else by Tab.

    A box that suggests its `earlier` record, but not this text, gets that record back.
    """
    editing, window = context.desktop.editing, box.window
    if pick_suggestion(context, box, text) or not context.wait_for(box, partial(has_focus, box), 0):
        return
    if earlier and earlier != text:
        if pick_suggestion(context, box, earlier):
            return
        context.send(box, Action.SET_TEXT, text)
    if editing.send_keys(window, ["tab"]):
        context.wait_for(box, lambda: not has_focus(box) or context.desktop.blocker(window))


def drops_its_record(context: ActionContext, box: Element, text: str) -> bool:
    """Give a filled box another text, and return whether it empties itself before it takes that.

    A lookup lets go of its record at the first change, and may then show that it has none.
    """
    is_filled = box.role == "textbox" and not is_blank(box.value or "")
    if not (is_filled and quirks_of(box.window).may_wait_for_keys) or text == box.value:
        return False

    def takes_it() -> bool:
        context.send(box, Action.SET_TEXT, text)
        return context.wait_for(box, lambda: bool(box.value), 0)

    return not takes_it() and takes_it()  # A box that bars the text stays empty the second time too.


def pick_suggestion(context: ActionContext, box: Element, text: str) -> bool:
    """Wait for the box's suggestions, and choose the one that is this text. Returns whether it did."""
    editing = context.desktop.editing
    # GTK offers suggestions only once a key has changed the text.
    context.send(box, Action.SET_TEXT, f"{text} ")
    if not editing.send_keys(box.window, ["backspace"]):
        context.send(box, Action.SET_TEXT, text)
        return False
    read = partial(_suggestions, context, box)
    until(lambda: _places(text, read()), READ_BACK_SECONDS, editing.check)

    def is_answered() -> bool:  # Until its server answers, a popup may offer only Search and Create.
        names = read().names
        return not names or any(text.casefold() in name.casefold() for name in names)

    until(is_answered, _SERVER_SECONDS, editing.check)
    if not _select(context, box, text):
        return False
    editing.send_keys(box.window, ["enter"])
    return bool(until(lambda: not read().names, READ_BACK_SECONDS))


def _select(context: ActionContext, box: Element, text: str) -> bool:
    """Move the selection to the one suggestion of this name, and again whenever a late answer drops it."""
    editing, deadline = context.desktop.editing, time.monotonic() + _SERVER_SECONDS

    def changes_from(earlier: _Suggestions) -> bool:
        return bool(until(lambda: _suggestions(context, box) != earlier, _REST_SECONDS, editing.check))

    while time.monotonic() < deadline:
        shown = _suggestions(context, box)
        places = _places(text, shown)
        # With no row selected, GTK's own count may be anywhere, so one step tells where it is.
        steps = places[0] - shown.selected if places and shown.selected is not None else 1
        if len(places) == 1 and steps:
            if not editing.send_keys(box.window, ["down"] * steps + ["up"] * -steps):
                return False
            changes_from(shown)
        elif not changes_from(shown):
            return len(places) == 1
    return False


def _places(text: str, shown: _Suggestions) -> list[int]:
    return [at for at, name in enumerate(shown.names) if names_record(text, name)]


def _suggestions(context: ActionContext, box: Element) -> _Suggestions:
    """Read the first list in the program's open popup."""
    desktop = context.desktop
    with suppress_codes(Code.STALE_REF, Code.NOT_FOUND):
        for popup in (each for each in desktop.backend.windows(box.window) if each.role == "menu"):
            for table in (each for each in desktop.read(popup).walk() if each.role == "table"):
                names = [_MARKUP.sub("", row[0]) for row in desktop.grid(table, 0, 100).rows if row]
                return _Suggestions(names, _selected_row(table, names))
    return _Suggestions([])


def _selected_row(table: Element, names: list[str]) -> int | None:
    """Find the selected row by its name, since a long list's tree has only the rows in view."""
    cells = (each for each in table.walk() if each.role == "cell" and "selected" in each.states)
    name = next((_MARKUP.sub("", cell_text(cell)).strip() for cell in cells), None)
    return names.index(name) if name in names else None
