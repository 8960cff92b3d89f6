"""Writes a tree as a snapshot, with a line for each element that a person would say they see.

It also compares two snapshots, so that whoever acted need not look again.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import COLLECTIONS, CONTROLS, FIELDS, Element, Window, plain
from deskhand.desktop.selectors import RefsOf
from deskhand.desktop.wait import until
from deskhand.i18n import msg

_LONGEST_TEXT = 500
_JSON = json.JSONEncoder(ensure_ascii=False)
_REF_LENGTH = 7
_STATES = (
    *("focused", "checked", "mixed", "selected", "expanded", "collapsed", "disabled", "readonly"),
    *("password", "required", "invalid", "modal", "hidden", "seen", "checked-unknown"),
)
_CONTAINERS = COLLECTIONS | {"toolbar", "menubar", "menu", "tablist", "row", "document", "dialog", "alert"}
_NAMED_FOR_THEIR_TEXT = (*CONTROLS - {"tab"}, "heading")
_LABELLED = FIELDS | {"checkbox", "switch", "group"}
_NEVER_SHOWN = frozenset({"generic", "scrollbar", "separator"})
_TEXT = frozenset({"label", "paragraph", "heading", "listitem", "img", "row", "progressbar", "meter"})

_MOST_LINES = 15
_SETTLE_SECONDS = 0.2  # some programs, browsers above all, update their tree a little after they act


@dataclass(slots=True)
class SnapshotLine:
    """Holds an element that is worth a line, and the lines below it."""

    element: Element
    text: str  # what follows the ref
    below: "list[SnapshotLine]"

    def all(self) -> "Iterator[SnapshotLine]":
        """Yield this line and all below it, in reading order."""
        yield self
        for line in self.below:
            yield from line.all()


class _PrintedLine(NamedTuple):
    """Holds a line that fits the budget, with its indentation and the count of lines left out below it."""

    depth: int
    line: SnapshotLine
    left_out: int
    is_tail: bool = False  # it stands below the line's children, for those left out


class SnapshotText(NamedTuple):
    """Holds a snapshot's text, and whether it was cut to fit."""

    text: str
    truncated: bool


def lines(root: Element, *, interactive: bool = False) -> SnapshotLine:
    """Pick the elements of a tree that are worth a line. With `interactive`, plain text is left out."""
    said_by_fields = _labels_of_fields(root)

    def under(element: Element, said: str) -> list[SnapshotLine]:
        found: list[SnapshotLine] = []
        for child in element.children:
            if child.role == "cell" and child.value == "" and "focused" not in child.states:
                continue  # a spreadsheet's empty cell
            if child.role == "menu" and element.role == "combobox" and not child.showing and root.showing:
                found += under(child, said) if len(child.children) > 1 else []
                continue
            below = under(child, child.name or said)
            is_text = child.role not in CONTROLS and not below
            if _matters(child, below, said, said_by_fields) and not (interactive and is_text):
                found.append(SnapshotLine(child, _facts(child), below))
            else:
                found += below
        return found

    return SnapshotLine(root, _facts(root), under(root, ""))


def render(
    top: SnapshotLine, refs_of: RefsOf, budget: int, *, skeleton: bool = False, with_top: bool = True
) -> SnapshotText:
    """Write the lines as indented text, with refs. Without `with_top`, the top's own line is left out.

    Over budget, each container keeps its first children only, so that every part stays in sight.
    """
    depth = 1 if skeleton else 10_000
    most = max(len(line.below) for line in top.all())
    entries = list(_entries(top, 0, depth, most))
    truncated = False
    while _length(entries) > budget and most > 0:
        most, truncated = most * 3 // 4, True
        entries = list(_entries(top, 0, depth, most))
    wanting = [
        e.line.element for e in entries if e.left_out or (e.depth and e.line.element.role not in _TEXT)
    ]
    refs = dict(zip(wanting, refs_of(wanting), strict=True))
    written = [_written(entry, refs.get(entry.line.element, "")) for entry in entries]
    return SnapshotText("\n".join(written if with_top else written[1:]), truncated)


def describe(element: Element, ref: str = "") -> str:
    """Write one element as its line in a snapshot would be."""
    return _head(element) + (f" {ref}" if ref else "") + _facts(element)


def quoted(text: str, longest: int = _LONGEST_TEXT) -> str:
    """Quote a text as JSON does, and cut a long one short."""
    if len(text) > longest:
        return f"{quoted(text[:longest], longest)}… ({len(text):,} characters)"
    return _JSON.encode(text)


def _labels_of_fields(root: Element) -> set[Element]:
    """Return the nearest label with each field's name. The same word elsewhere is text, and must stay."""
    by_name: dict[str, list[tuple[int, Element]]] = defaultdict(list)
    fields = []
    for place, element in enumerate(root.walk()):
        if element.name and element.role == "label":
            by_name[plain(element.name)].append((place, element))
        elif element.name and element.role in _LABELLED:
            fields.append((place, plain(element.name)))
    nearest = set()
    for place, name in fields:
        if free := [(abs(at - place), at, label) for at, label in by_name[name] if label not in nearest]:
            nearest.add(min(free)[2])
    return nearest


def _matters(element: Element, below: list[SnapshotLine], said: str, said_by_fields: set[Element]) -> bool:
    role, name = element.role, element.name
    if role in CONTROLS:
        # GTK 4 shows a combo box's insides, and Swing a spinner's.
        if role == "textbox":
            return not element.inside("spinbutton")
        return not (role == "button" and element.inside("combobox", "spinbutton"))
    if role in _NEVER_SHOWN:
        return False
    if role == "label":
        named_for_it = name in said and element.inside(*_NAMED_FOR_THEIR_TEXT) is not None
        return bool(name) and name != said and not named_for_it and element not in said_by_fields
    if role in _CONTAINERS:
        return len(below) > (role == "row") or role in ("table", "listbox", "document") or bool(name)
    return bool(element.value) or (bool(name) and name != said)


def _head(element: Element) -> str:
    return f"{element.role} {quoted(element.name)}" if element.name else element.role


def _facts(element: Element) -> str:
    value = f" = {quoted(element.value)}" if element.value else ""
    return value + _marks(element.states)


@cache
def _marks(states: frozenset[str]) -> str:
    shown = [state for state in _STATES if state in states]
    return f" [{', '.join(shown)}]" if shown else ""


def _entries(line: SnapshotLine, depth: int, deepest: int, most: int) -> Iterator[_PrintedLine]:
    shown = line.below[:most] if depth < deepest else []
    left_out = sum(1 for rest in line.below[len(shown) :] for _ in rest.all())
    yield _PrintedLine(depth, line, 0 if shown else left_out)
    for below in shown:
        yield from _entries(below, depth + 1, deepest, most)
    if shown and left_out:
        yield _PrintedLine(depth + 1, line, left_out, is_tail=True)


def _length(entries: list[_PrintedLine]) -> int:
    return sum(len(_written(entry, "@" * (_REF_LENGTH - 1))) + 1 for entry in entries)


def _written(entry: _PrintedLine, ref: str) -> str:
    indent, line = "  " * entry.depth, entry.line
    if entry.is_tail:
        return f"{indent}… {entry.left_out} more in {ref}"
    inside = f" ({entry.left_out} inside)" if entry.left_out else ""
    return f"{indent}{_head(line.element)}{f' {ref}' if ref else ''}{line.text}{inside}"


class Changes(NamedTuple):
    """Holds the elements and windows that an action changed, added or removed."""

    changed: list[Element]
    added: list[Element]
    removed: list[Element]
    opened: list[Window]
    closed: list[Window]

    def lines(self, refs_of: RefsOf) -> list[str]:
        """Write a line for each of the first changes, and count the rest."""
        marked = [("~", e) for e in self.changed] + [("+", e) for e in self.added]
        marked = marked[:_MOST_LINES]
        controls = [element for _, element in marked if element.role in CONTROLS]
        refs = dict(zip(controls, refs_of(controls), strict=True))
        lines = [msg("closed {window}", window=window) for window in self.closed]
        lines += [f"{mark} {describe(element, refs.get(element, ''))}" for mark, element in marked]
        lines += [f"- {element}" for element in self.removed[: max(0, _MOST_LINES - len(lines))]]
        more = len(self.changed) + len(self.added) + len(self.removed) + len(self.closed) - len(lines)
        return [*lines, msg("… and {count:,} more", count=more)] if more > 0 else lines


class ChangeWatcher:
    """Remembers how a window and its program looked before an action, to tell what the action changed."""

    def __init__(self, desktop: Desktop, before: Element) -> None:
        self._desktop = desktop
        self._window = before.window
        self._root = before
        self._before = _appearances(before)
        self._windows = self._app_windows()

    def changes(self, *, expected: bool) -> Changes:
        """Return what has changed. If a change is `expected`, give the window a moment to show one."""
        found = Changes([], [], [], [], [])

        def probe() -> bool:
            nonlocal found
            found = self._compare()
            return any(found)

        until(probe, _SETTLE_SECONDS if expected else 0)
        return found

    def _app_windows(self) -> list[Window]:
        # A dialog without a tree shows only in the list of all windows.
        return [window for window in self._desktop.windows() if window.pid == self._window.pid]

    def _compare(self) -> Changes:
        still_open = any(other.id == self._window.id for other in self._desktop.app_windows(self._window))
        before = self._before
        after = _appearances(self._desktop.read_again(self._root)) if still_open else before
        windows = self._app_windows()
        answering = all(window.responding for window in windows)
        return Changes(
            [new for handle, (new, look) in after.items() if handle in before and before[handle][1] != look],
            [new for handle, (new, _) in after.items() if handle not in before],
            [old for handle, (old, _) in before.items() if handle not in after],
            _besides(windows, self._windows) if answering else [],
            _besides(self._windows, windows) if answering else [],
        )


def _besides(windows: list[Window], others: list[Window]) -> list[Window]:
    return [window for window in windows if not any(window.ids & other.ids for other in others)]


def _appearances(root: Element) -> dict[str, tuple[Element, object]]:
    shown = (line.element for line in lines(root).all())
    return {
        e.handle: (e, (e.name, e.value, e.states - {"focused", "default"}))
        for e in shown
        if e.showing and e.role != "row"
    }
