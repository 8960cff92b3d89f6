"""Matches selectors against elements, and explains a selector with no match or several.

A selector is `role:name`, or several parts joined by `>>`, of which each narrows the one before it:
`group:Billing >> textbox:City`, `row:Acme >> column=Total`, `button:Edit >> nth=2`.
"""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from deskhand.desktop.element import (
    CELLS,
    COLLECTIONS,
    CONTROLS,
    MENU_ITEMS,
    ROLE_NAMES,
    Element,
    plain,
    without_access_key,
)
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg

RefsOf = Callable[[Sequence[Element]], list[str]]

ROLES = frozenset(
    {
        *(CONTROLS | COLLECTIONS),
        *("alert", "alertdialog", "dialog", "document", "form", "generic", "group", "heading", "img"),
        *("label", "listitem", "menu", "menubar", "meter", "paragraph", "progressbar", "row", "scrollbar"),
        *("separator", "status", "tablist", "toolbar", "tooltip", "window"),
    }
)
_KINDS = {
    "menuitem": MENU_ITEMS,
    "menu": {"menu", "menuitem"},
    "dialog": {"dialog", "alertdialog"},
    "text": {"label"},
    "searchbox": {"textbox"},
    "gridcell": {"cell"},
    "grid": {"table"},
    "image": {"img"},
}
_DATA = CELLS | {"option", "treeitem", "listitem", "link"}  # where an underscore or a dot is meant
_MOST_LISTED = 10
_ROWS = ("row", "listitem", "option", "treeitem")
_JOINT = re.compile(r"\s>>\s")
_KEYWORD = re.compile(r"\s*(nth|column)\s*=(.*)", re.IGNORECASE | re.DOTALL)
_NTH = re.compile(r"-?[1-9][0-9]{0,5}")
MAX_PARTS = 16


class SelectorPart(NamedTuple):
    """Holds one part of a selector: a role and a name, a column's title, or a position from 1."""

    role: str | None = None
    name: str | None = None
    column: str | None = None
    nth: int | None = None  # -1 is the last


class SelectorChain(NamedTuple):
    """Holds the parts of a selector that has several."""

    text: str
    parts: tuple[SelectorPart, ...]


class Selector(NamedTuple):
    """Holds the role and the name to look for. None matches any. A chain says which of those is meant."""

    role: str | None
    name: str | None
    chain: SelectorChain | None = None

    @classmethod
    def parse(cls, text: str) -> "Selector":
        """Parse `role:name`, or a chain. A role alone takes any name, and `:name` takes any role."""
        first, *rest = pieces = split(text)
        if len(pieces) > MAX_PARTS:
            raise DeskhandError(
                Code.LIMIT, msg("a selector may have {limit} parts", limit=MAX_PARTS), msg("leave some out")
            )
        if not rest and "\\>>" not in text:
            return cls(*_role_and_name(text))
        parts = (SelectorPart(*_role_and_name(_unescaped(first))), *map(_parse_part, rest))
        last = next(part for part in reversed(parts) if part.nth is None)
        return cls("cell" if last.column else last.role, last.name, SelectorChain(text, parts))

    @property
    def row_parts(self) -> list[SelectorPart]:
        """List the parts that pick a row. They also find the rows that are scrolled out of view."""
        if self.chain:
            return [part for part in self.chain.parts if part.role == "row"]
        return [SelectorPart("row", self.name)] if self.role == "row" and self.name else []

    def __str__(self) -> str:
        if self.chain:
            return msg('match for "{text}"', text=self.chain.text)
        role = ROLE_NAMES.get(self.role, self.role) if self.role else msg("element")
        return role if self.name is None else msg('{role} named "{name}"', role=role, name=self.name)


def split(text: str) -> list[str]:
    """Split a selector into its parts. A `>>` that no part follows belongs to a name."""
    first, *rest = _JOINT.split(text)
    pieces = [first]
    for piece in rest:
        if _KEYWORD.fullmatch(piece) or _starts_with_role(piece):
            pieces.append(piece)
        else:
            pieces[-1] += f" >> {piece}"
    return pieces


def is_chain(text: str) -> bool:
    """Return whether a text is a selector of several parts."""
    first, *rest = split(text)
    return bool(rest) and _starts_with_role(first)


def escaped(name: str) -> str:
    """Return a name in such a form that no part of it is taken for another part of a selector."""
    return re.sub(r"(?<!\S)(?=>>(?!\S))", r"\\", name)


def _unescaped(piece: str) -> str:
    return piece.replace("\\>>", ">>")


def _starts_with_role(piece: str) -> bool:
    role, colon, name = piece.strip().partition(":")
    return role.strip().lower() in ROLES | _KINDS.keys() or bool(colon and name and not role)


def _role_and_name(text: str) -> tuple[str | None, str | None]:
    role, colon, name = text.partition(":")
    if not colon and role.strip().lower() not in ROLES | _KINDS.keys():
        hint = msg('pass a ref from ui_snapshot, such as @k3f9, or role:name, such as "button:Save"')
        raise DeskhandError(
            Code.INVALID_ARGS, msg('"{text}" is neither a ref nor a selector', text=text), hint
        )
    return known_role(role), name if colon else None


def _parse_part(piece: str) -> SelectorPart:
    if not (keyword := _KEYWORD.fullmatch(piece)):
        return SelectorPart(*_role_and_name(_unescaped(piece)))
    value = _unescaped(keyword[2]).strip()
    if keyword[1].lower() == "column" and value:
        return SelectorPart(column=value)
    if keyword[1].lower() == "nth" and _NTH.fullmatch(value):
        return SelectorPart(nth=int(value))
    hint = msg("write nth=1 for the first match, nth=-1 for the last, or column= and a column's title")
    raise DeskhandError(
        Code.INVALID_ARGS, msg('"{piece}" is no part of a selector', piece=piece.strip()), hint
    )


def known_role(role: str | None) -> str | None:
    """Return a role in lower case, or None if it is empty. Raises INVALID_ARGS for an unknown one."""
    role = (role or "").strip().lower()
    if role and role not in ROLES and role not in _KINDS:
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg('there is no role "{role}"', role=role),
            msg("roles: {roles}", roles=joined(", ", sorted(ROLES))),
        )
    return role or None


def matching(
    root: Element, role: str | None = None, name: str | None = None, chain: SelectorChain | None = None
) -> list[Element]:
    """List the elements of a tree that have this role and this name, or that the chain leads to."""
    if chain:
        # A name such as "Home >> Form" only looks like a chain.
        first, whole_name = chain.parts[0], chain.text.partition(":")[2]
        whole = [] if first.name is None else _with_role_and_name(root.walk(), first.role, whole_name)
        return whole or _follow(root, chain.parts)[0]
    found = _with_role_and_name(root.walk(), role, name)
    return found if found or role != "row" else _rows(root.walk(), name)


def _follow(root: Element, parts: Sequence[SelectorPart]) -> tuple[list[Element], int]:
    """Return what a chain leads to, and how many of its parts had a match."""
    found = [root]
    for at, part in enumerate(parts):
        if part.nth:
            showing = list(filter(is_in_reach, found))
            index = part.nth - 1 if part.nth > 0 else len(showing) + part.nth
            found = showing[index : index + 1] if index >= 0 else []
        elif part.column:
            found = _in_column(_within(root, found, or_self=True), part.column)
        elif part.role == "row":
            found = _rows(_within(root, found, or_self=True), part.name)
        else:
            found = _with_role_and_name(_within(root, found, or_self=not at), part.role, part.name)
        if not found:
            return [], at
    return found, len(parts)


def is_in_reach(element: Element) -> bool:
    """Return whether an element shows, or is only scrolled out of view in a table or a list that shows."""
    holder = None if element.showing else element.inside("table", "tree", "listbox")
    if not (holder and holder.showing) or element.inside("combobox"):
        return element.showing
    row = element.inside("row")
    return element.role in ("row", "cell", "option", "treeitem") or bool(row and not row.showing)


def row_holders(root: Element, wanted: Selector) -> dict[Element, int]:
    """Count the rows that the tree holds of each table and list in which a selector looks for one."""
    parts = wanted.chain.parts if wanted.chain else ()
    scopes = _follow(root, list(takewhile(lambda part: part.role != "row", parts)))[0]
    holders = (
        row.inside("table", "tree", "listbox") for row in _rows(_within(root, scopes, or_self=True), None)
    )
    return Counter(each for each in holders if each and each.showing)


def _within(root: Element, scopes: Sequence[Element], *, or_self: bool) -> list[Element]:
    """List what lies inside any of these elements, in reading order."""
    holders = set(scopes)
    inside: set[Element] = set()
    found = []
    for each in root.walk():
        if each.parent in holders or each.parent in inside:
            inside.add(each)
        if each in inside or (or_self and each in holders):
            found.append(each)
    return found


def _rows(elements: Iterable[Element], text: str | None) -> list[Element]:
    """List the rows of tables and lists in which something has this whole text. Titles are no row."""
    rows = [each for each in elements if each.role in _ROWS and not _is_titles(each)]
    rows = [
        each
        for each in rows
        if not each.inside("combobox") and not (each.parent and each.parent.role == "row")
    ]
    if text is None:
        return rows
    wanted = _folded(text)
    found = [row for row in rows if any(wanted in _folded_texts(part) for part in row.walk())]
    # A row that only holds the row with that text, as a page's layout table does, is not meant.
    outer = {above for row in found for above in row.ancestors()}
    return [row for row in found if row not in outer]


def _folded_texts(element: Element) -> list[str]:
    return [_folded(text) for text in (element.name, element.value) if text]


def _is_titles(row: Element) -> bool:
    return bool(row.children) and all(
        cell.role == "columnheader" for cell in row.children[1:] or row.children
    )


def _in_column(elements: Iterable[Element], title: str) -> list[Element]:
    """List the cells, of the rows among these elements, that lie under this title."""
    places: dict[Element | None, list[int]] = {}  # By table.
    cells = []
    for row in (each for each in elements if each.role == "row" and not _is_titles(each)):
        if (table := row.inside("table", "tree")) not in places:
            titles = called((each for each in (table or row).walk() if each.role == "columnheader"), title)
            own = (each for each in titles if each.inside("table", "tree") is table)
            places[table] = [each.parent.children.index(each) for each in own if each.parent]
        cells += [row.children[at] for at in places[table] if at < len(row.children)]
    return cells


def _with_role_and_name(elements: Iterable[Element], role: str | None, name: str | None) -> list[Element]:
    roles = _KINDS.get(role, {role}) if role else None
    found = [element for element in elements if roles is None or element.role in roles]
    if name is None:
        return found
    found = called(found, name)
    # A field and its label share a name, and nobody means the label.
    return found if role else [element for element in found if element.role != "label"] or found


def called(elements: Iterable[Element], name: str) -> list[Element]:
    """List the elements with this whole name. Mnemonics and an ellipsis are ignored if none has it as it is.

    A field's aliases count only if nothing but plain text has the name.
    """
    elements = list(elements)
    folded, bare = _folded(name), plain(name)
    exact = [element for element in elements if _folded(element.name) == folded]
    decorated = [element for element in elements if bare and element.role not in _DATA]
    alike = (
        exact
        or [element for element in decorated if plain(element.name) == bare]
        or [element for element in decorated if without_access_key(element.name) == bare]
    )
    if any(element.role != "label" for element in alike):
        return alike
    return alike + [e for e in elements if bare and any(plain(alias) == bare for alias in e.aliases)]


def ambiguous(found: list[Element], wanted: Selector, refs_of: RefsOf | None) -> DeskhandError:
    """Make the error for a selector with several matches, which lists them and where they are."""
    shown = found[:_MOST_LISTED]
    refs = refs_of(shown) if refs_of else [""] * len(shown)
    lines = ["  " + ref + "  " + whereabouts(element) for ref, element in zip(refs, shown, strict=True)]
    matches = [{"ref": ref, "role": e.role, "name": e.name} for ref, e in zip(refs, shown, strict=True)]
    if wanted.chain:
        heading = msg('there are {count} matches for "{text}"', count=len(found), text=wanted.chain.text)
    else:
        heading = msg("there are {count} of {wanted}", count=len(found), wanted=wanted)
    message = joined("\n", [heading, *lines])
    hint = msg("pass one of these refs") if refs_of else msg("name it more exactly")
    if wanted.role != "choice":
        hint += msg(
            ', or narrow it, as in "group:Billing >> textbox:City", "row:Acme >> button" or "button >> nth=2"'
        )
    return DeskhandError(Code.AMBIGUOUS_TARGET, message, hint, {"matches": matches})


def not_found(root: Element, wanted: Selector) -> DeskhandError:
    """Make the error for a selector with no match, which suggests the nearest names."""
    if wanted.chain:
        return _chain_not_found(root, wanted, wanted.chain)
    named = {f"{e.role}:{e.name[:80]}": e for e in root.walk() if e.name and e.role in CONTROLS}
    near = [key for key, e in named.items() if wanted.name and plain(wanted.name) in plain(e.name)][:5]
    near = near or difflib.get_close_matches(f"{wanted.role}:{wanted.name}"[:100], named, 5, 0.5)
    hint = msg("nearest: {near}", near=joined(", ", near)) if near else msg("ui_snapshot shows what is there")
    return DeskhandError(
        Code.NOT_FOUND,
        msg("{window} shows no {wanted}", window=root.window, wanted=wanted),
        hint,
        {"nearest": near},
    )


def _chain_not_found(root: Element, wanted: Selector, chain: SelectorChain) -> DeskhandError:
    """Make the error for a chain with no match, which names the part at which it breaks."""
    at = min(_follow(root, chain.parts)[1], len(chain.parts) - 1)
    part, before = chain.parts[at], _follow(root, chain.parts[:at])[0]
    if part.nth:
        hint = msg("{count} show before that part", count=sum(map(is_in_reach, before)))
    elif part.column:
        titles = [each.name for each in root.walk() if each.role == "columnheader" and each.name]
        hint = (
            msg("the columns are: {columns}", columns=joined(", ", titles))
            if titles
            else msg("no column has a title")
        )
    elif part.role == "row":
        hint = msg("a row goes by the whole text of one of its cells")
    else:
        hint = not_found(before[0], Selector(part.role, part.name)).hint
    message = msg(
        '{window} shows no {wanted}: nothing fits "{text}"',
        window=root.window,
        wanted=wanted,
        text=split(chain.text)[at].strip(),
    )
    return DeskhandError(Code.NOT_FOUND, message, hint)


def whereabouts(element: Element) -> str:
    """Describe enough of what is around an element to tell it from its namesakes."""
    around = [above for above in element.ancestors() if above.name or above.role in ("toolbar", "menubar")]
    beside = [name for name in row_names(element) if name != element.name][:3]
    path = " > ".join(map(str, [*reversed(around[:2]), element]))
    return msg("{path} in the row of {beside}", path=path, beside=joined(", ", beside)) if beside else path


def row_names(element: Element) -> list[str]:
    """List the texts of the row that an element is, or is in."""
    row: Element | None = element
    while row and row.role not in ("row", "listitem", "option"):
        row = row.parent
    return [part.name for part in row.walk() if part.name] if row else []


def _folded(name: str) -> str:
    return " ".join(name.split()).rstrip(":： ").casefold()
