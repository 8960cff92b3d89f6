"""Finds the element that a ref or a selector stands for, in a tree that is read afresh.

A ref is a short name for an element. Refs are kept in state.db, so that they hold in the next process too.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from deskhand.database import Database, Schema
from deskhand.desktop import selectors
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import CONTROLS, Element, Window
from deskhand.desktop.quirks import element_quirks
from deskhand.desktop.selectors import Selector, row_names
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.redaction.keys import MASK

KEPT = 200_000  # older refs are forgotten, and then stale

_MANY_ROWS = 50  # A table of which fewer rows were read has no more.
_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
# Numbers start at random, so that a ref from another home or a deleted file is unlikely to mean anything.
_SCHEMA = Schema(
    "refs",
    (
        """CREATE TABLE refs (id INTEGER PRIMARY KEY AUTOINCREMENT, identity TEXT NOT NULL UNIQUE);
        INSERT INTO refs VALUES (46656 + abs(random() % 1000000), '')""",
    ),
)

COVERED = msg("a part of the window is out of view, and ui_focus_window brings it to the front")


class RefIdentity(NamedTuple):
    """Holds what must stay the same about an element for its ref to hold."""

    window: str
    handle: str
    role: str
    name: str
    row: str
    hidden: bool  # it was not showing when the ref was given, so need not be when it is used

    @classmethod
    def of(cls, element: Element) -> "RefIdentity":
        """Return the identity that an element has at this moment."""
        # A spreadsheet's cell has a value, and its name says its row.
        names = [] if element.role == "cell" and element.value is not None else row_names(element)
        row = hashlib.blake2s("\0".join(names).encode(), digest_size=8).hexdigest() if names else ""
        return cls(element.window.id, element.handle, element.role, element.name, row, not element.showing)

    @classmethod
    def load(cls, stored: str) -> "RefIdentity":
        """Read an identity from the text that `stored` wrote."""
        window, handle, role, row, hidden, name = stored.split("\n", 5)
        return cls(window, handle, role, name, row, hidden == "1")

    def stored(self) -> str:
        """Write the identity as the text that the database keeps."""
        return f"{self.window}\n{self.handle}\n{self.role}\n{self.row}\n{self.hidden:d}\n{self.name}"

    def fits(self, element: Element) -> bool:
        """Return whether this is still the element's identity, whether or not it shows."""
        now = RefIdentity.of(element)
        if MASK in self.name:  # it quotes a password
            now = now._replace(name=self.name)
        return now[:-1] == self[:-1]


class Refs:
    """Gives out refs, and looks up what each one stood for."""

    def __init__(self, database: Database, hide: Callable[[str], str] = str) -> None:
        """Open the table of refs. `hide` takes the passwords out of a name before it is stored."""
        database.require(_SCHEMA)
        self._hide = hide
        self._database = database

    def of(self, elements: Sequence[Element]) -> list[str]:
        """Return a ref for each element. An element keeps its ref for as long as it stays the same."""
        identities = [it._replace(name=self._hide(it.name)).stored() for it in map(RefIdentity.of, elements)]
        numbers = self._numbers(identities)
        if new := [identity for identity in dict.fromkeys(identities) if identity not in numbers]:
            with self._database.transaction() as db:
                db.execute("DELETE FROM refs WHERE id < (SELECT max(id) FROM refs) - ?", (KEPT,))
                db.executemany("INSERT OR IGNORE INTO refs (identity) VALUES (?)", zip(new))
            numbers |= self._numbers(new)
        return [_spelled(numbers[identity]) for identity in identities]

    def identity(self, ref: str) -> RefIdentity:
        """Return what a ref was given for, or raise STALE_REF."""
        digits = ref.strip()[1:].lower()
        is_number = 0 < len(digits) <= 11 and all(digit in _DIGITS for digit in digits)
        sql = "SELECT identity FROM refs WHERE id = ? AND identity != ''"
        if is_number and (rows := self._database.query(sql, (int(digits, 36),))):
            return RefIdentity.load(rows[0]["identity"])
        raise stale_ref(msg("{ref} is not a ref that a snapshot gave", ref=ref[:40]))

    def _numbers(self, identities: list[str]) -> dict[str, int]:
        sql = "SELECT identity, id FROM refs WHERE identity IN (SELECT value FROM json_each(?))"
        return {row[0]: row[1] for row in self._database.query(sql, (json.dumps(identities),))}


def is_ref(target: str) -> bool:
    """Return whether a target is a ref, rather than a selector."""
    return target.lstrip().startswith("@")


def stale_ref(message: str) -> DeskhandError:
    """Make the error for a ref whose element has changed or gone."""
    return DeskhandError(Code.STALE_REF, message, msg("take a new ui_snapshot and use its refs"))


def _spelled(number: int) -> str:
    digits = ""
    while number:
        number, digit = divmod(number, 36)
        digits = _DIGITS[digit] + digits
    return f"@{digits}"


class FallbackFinder(Protocol):
    """Looks for a target that a read of its window lacks."""

    def is_known(self, window: Window, wanted: Selector) -> bool:
        """Return whether it has found the target before, so that there is no need to wait for the tree."""

    def find(self, window: Window, wanted: Selector, missing: DeskhandError) -> Element:
        """Find the target, or raise `missing` with the reason why it could not."""


@dataclass
class Locator:
    """Resolves refs and selectors to elements, and explains why one matches nothing."""

    desktop: Desktop
    refs: Refs
    finder: FallbackFinder | None = None

    def matches(self, window: Window, target: str, *, hidden: bool = False) -> list[Element]:
        """List the matches that are showing. Failing that, with `hidden` or for a ref, list the others."""
        return self._search(window, target, hidden=hidden or is_ref(target))[1]

    def one(
        self,
        window: Window,
        target: str,
        seconds: float = 0,
        checkpoint: Callable[[], None] = lambda: None,
        *,
        hidden: bool = False,
    ) -> Element:
        """Return the only match, waiting up to `seconds` for a selector to have one."""
        if is_ref(target):
            return self._by_ref(window, target, hidden=hidden)
        root, found = self._search(window, target, hidden=hidden)
        wanted, finder = Selector.parse(target), self.finder
        may_appear = window.handle or root.box  # a window with neither cannot be read at all
        if not found and may_appear and not (finder and finder.is_known(window, wanted)) and seconds:
            found = until(lambda: self.matches(window, target, hidden=hidden), seconds, checkpoint) or []
        if len(found) > 1:
            raise selectors.ambiguous(found, wanted, self.refs.of)
        if found:
            return found[0]
        missing = self._not_found(root, target)
        if finder is None or self._is_known_to_tree(root, wanted):
            raise missing
        return finder.find(window, wanted, missing)

    def _is_known_to_tree(self, root: Element, wanted: Selector) -> bool:
        """Return whether the tree has such a control, even a hidden one. No finder is then asked."""
        if element_quirks(root).misses_elements:
            return False
        if not wanted.name:
            return root.has_content
        known = selectors.matching(self.desktop.read(root.window, hidden=True), None, wanted.name)
        return any(each.role in CONTROLS for each in known)

    def _search(self, window: Window, target: str, *, hidden: bool) -> tuple[Element, list[Element]]:
        identity = self.refs.identity(target) if is_ref(target) else None
        wanted = None if identity else Selector.parse(target)

        def among(root: Element) -> list[Element]:
            if wanted:
                found = selectors.matching(root, *wanted)
                return [each for each in found if each is root or each.showing or root is not shown]
            return [element for element in root.walk() if identity and identity.fits(element)]

        if wanted and wanted.row_parts:
            return self._search_rows(window, wanted, hidden=hidden)
        role = identity.role if identity else wanted and wanted.role
        cells = role in (None, "cell", "gridcell", "row", "label", "text") or bool(wanted and wanted.chain)
        shown = self.desktop.look_for(window, identity.handle if identity else "", cells=cells)
        if "gone" in shown.states:
            return shown, []
        found = among(shown)
        if hidden and not found:
            found = among(self.desktop.read(window, hidden=True))
        return shown, found

    def _search_rows(
        self, window: Window, wanted: Selector, *, hidden: bool
    ) -> tuple[Element, list[Element]]:
        """Search the rows that are out of view too, so that scrolling does not change which one is meant."""
        root = self.desktop.look(window, hidden=True)
        matches = selectors.matching(root, *wanted)
        found = list(filter(selectors.is_in_reach, matches)) or (matches if hidden else [])
        if found and all(part.name for part in wanted.row_parts):
            return root, found
        for holder, count in selectors.row_holders(root, wanted).items():
            is_sheet = any(part.role == "cell" and part.value is not None for part in holder.walk())
            if count > _MANY_ROWS and not is_sheet and (total := self.desktop.row_count(holder)) > count + 1:
                message = msg(
                    "{holder} has {total:,} rows, and a selector can search only {count:,} of them",
                    holder=holder,
                    total=total,
                    count=count,
                )
                raise DeskhandError(Code.LIMIT, message, msg("narrow the list with the program's own search"))
        return root, found

    def _by_ref(self, window: Window, ref: str, *, hidden: bool) -> Element:
        identity = self.refs.identity(ref)
        root, found = self._search(window, ref, hidden=True)
        was = msg('{ref} was {role} "{name}"', ref=ref, role=identity.role, name=identity.name[:80])
        if not found:
            now = next((element for element in root.walk() if element.handle == identity.handle), None)
            same = now and (now.role, now.name) == (identity.role, identity.name)
            if same:
                raise stale_ref(msg("{was}, and its row has changed", was=was))
            raise stale_ref(
                msg("{was}, and is now {now}", was=was, now=now)
                if now
                else msg("{was}, and is now gone", was=was)
            )
        if not (found[0].showing or identity.hidden or hidden):
            hint = msg("bring it back into view, with ui_scroll_to or its tab, or take a new ui_snapshot")
            raise DeskhandError(Code.STALE_REF, msg("{was}, and is no longer showing", was=was), hint)
        return found[0]

    def _not_found(self, root: Element, target: str) -> DeskhandError:
        window, wanted = root.window, Selector.parse(target)
        if "gone" in root.states:
            return DeskhandError(
                Code.NOT_FOUND,
                msg("{window} has closed", window=window),
                msg("ui_list_windows shows the rest"),
            )
        if reason := self.desktop.why_empty(root):
            return DeskhandError(
                Code.NOT_FOUND, msg("{window} shows no {wanted}", window=window, wanted=wanted), reason
            )
        error = selectors.not_found(root, wanted)
        if self.desktop.is_covered(root):
            error.hint = COVERED + "; " + error.hint
        if unseen := selectors.matching(self.desktop.read(window, hidden=True), *wanted)[:1]:
            (ref,) = self.refs.of(unseen)
            error.hint = msg(
                "{element} is there but not showing; its ref is {ref}",
                element=selectors.whereabouts(unseen[0]),
                ref=ref,
            )
        return error
