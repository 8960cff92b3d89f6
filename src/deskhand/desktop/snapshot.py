"""A tree as text: a line for each element that a person would say they see."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from deskhand.desktop.element import COLLECTIONS, CONTROLS, FIELDS, Element, plain
from deskhand.desktop.selectors import RefsOf

_LONGEST_TEXT = 500
_JSON = json.JSONEncoder(ensure_ascii=False)
_REF_LENGTH = 7
_STATES = (
    *("focused", "checked", "mixed", "selected", "expanded", "collapsed", "disabled", "readonly"),
    *("password", "required", "invalid", "modal", "hidden", "seen"),
)
_CONTAINERS = COLLECTIONS | {"toolbar", "menubar", "menu", "tablist", "row", "document", "dialog", "alert"}
_NAMED_FOR_THEIR_TEXT = (*CONTROLS - {"tab"}, "heading")
_LABELLED = FIELDS | {"checkbox", "switch", "group"}
_NEVER_SHOWN = frozenset({"generic", "scrollbar", "separator"})
_TEXT = frozenset({"label", "paragraph", "heading", "listitem", "img", "row", "progressbar", "meter"})


@dataclass(slots=True)
class Line:
    element: Element
    text: str  # what follows the ref
    below: "list[Line]"

    def all(self) -> "Iterator[Line]":
        yield self
        for line in self.below:
            yield from line.all()


class _Entry(NamedTuple):
    depth: int
    line: Line
    left_out: int
    is_tail: bool = False  # it stands below the line's children, for those left out


class Outline(NamedTuple):
    text: str
    truncated: bool


def lines(root: Element, *, interactive: bool = False) -> Line:
    said_by_fields = _labels_of_fields(root)

    def under(element: Element, said: str) -> list[Line]:
        found: list[Line] = []
        for child in element.children:
            if child.role == "cell" and child.value == "" and "focused" not in child.states:
                continue  # a spreadsheet's empty cell
            if child.role == "menu" and element.role == "combobox" and not child.showing and root.showing:
                found += under(child, said) if len(child.children) > 1 else []
                continue
            below = under(child, child.name or said)
            if _matters(child, below, said, said_by_fields) and not (interactive and _is_text(child, below)):
                found.append(Line(child, _facts(child), below))
            else:
                found += below
        return found

    return Line(root, _facts(root), under(root, ""))


def render(top: Line, refs_of: RefsOf, budget: int, *, skeleton: bool = False) -> Outline:
    """Over budget, each container keeps its first children only, so that every part stays in sight."""
    depth = 1 if skeleton else 10_000
    most = max(len(line.below) for line in top.all())
    entries = list(_entries(top, 0, depth, most))
    truncated = False
    while _length(entries) > budget and most > 0:
        most, truncated = most * 3 // 4, True
        entries = list(_entries(top, 0, depth, most))
    wanting = [e.line.element for e in entries if e.left_out or (e.depth and _takes_ref(e.line.element))]
    refs = dict(zip(wanting, refs_of(wanting), strict=True))
    return Outline(
        "\n".join(_written(entry, refs.get(entry.line.element, "")) for entry in entries), truncated
    )


def describe(element: Element, ref: str = "") -> str:
    return _head(element) + (f" {ref}" if ref else "") + _facts(element)


def quoted(text: str, longest: int = _LONGEST_TEXT) -> str:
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


def _matters(element: Element, below: list[Line], said: str, said_by_fields: set[Element]) -> bool:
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


def _is_text(element: Element, below: list[Line]) -> bool:
    return element.role not in CONTROLS and not below


def _takes_ref(element: Element) -> bool:
    return element.role not in _TEXT


def _head(element: Element) -> str:
    return f"{element.role} {quoted(element.name)}" if element.name else element.role


def _facts(element: Element) -> str:
    value = f" = {quoted(element.value)}" if element.value else ""
    return value + _marks(element.states)


@cache
def _marks(states: frozenset[str]) -> str:
    shown = [state for state in _STATES if state in states]
    return f" [{', '.join(shown)}]" if shown else ""


def _entries(line: Line, depth: int, deepest: int, most: int) -> Iterator[_Entry]:
    shown = line.below[:most] if depth < deepest else []
    left_out = sum(1 for rest in line.below[len(shown) :] for _ in rest.all())
    yield _Entry(depth, line, 0 if shown else left_out)
    for below in shown:
        yield from _entries(below, depth + 1, deepest, most)
    if shown and left_out:
        yield _Entry(depth + 1, line, left_out, is_tail=True)


def _length(entries: list[_Entry]) -> int:
    return sum(len(_written(entry, "@" * (_REF_LENGTH - 1))) + 1 for entry in entries)


def _written(entry: _Entry, ref: str) -> str:
    indent, line = "  " * entry.depth, entry.line
    if entry.is_tail:
        return f"{indent}… {entry.left_out} more in {ref}"
    inside = f" ({entry.left_out} inside)" if entry.left_out else ""
    return f"{indent}{_head(line.element)}{f' {ref}' if ref else ''}{line.text}{inside}"
