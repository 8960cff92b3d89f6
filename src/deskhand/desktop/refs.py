"""Refs: short names for elements, kept in state.db so that they are good in the next process too."""

import hashlib
import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from deskhand.desktop.element import Element
from deskhand.desktop.selectors import row_names
from deskhand.errors import Code, DeskhandError
from deskhand.masks import MASK
from deskhand.state import Schema, State

KEPT = 200_000  # older refs are forgotten, and then stale

_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
# Numbers start at random, so that a ref from another home or a deleted file is unlikely to mean anything.
_SCHEMA = Schema(
    "refs",
    (
        """CREATE TABLE refs (id INTEGER PRIMARY KEY AUTOINCREMENT, identity TEXT NOT NULL UNIQUE);
        INSERT INTO refs VALUES (46656 + abs(random() % 1000000), '')""",
    ),
)


class Identity(NamedTuple):
    """What must stay the same for a ref to hold."""

    window: str
    handle: str
    role: str
    name: str
    row: str
    hidden: bool  # it was not showing when the ref was given, so need not be when it is used

    @classmethod
    def of(cls, element: Element) -> "Identity":
        # A spreadsheet's cell has a value, and its name says its row.
        names = [] if element.role == "cell" and element.value is not None else row_names(element)
        row = hashlib.blake2s("\0".join(names).encode(), digest_size=8).hexdigest() if names else ""
        return cls(element.window.id, element.handle, element.role, element.name, row, not element.showing)

    @classmethod
    def load(cls, stored: str) -> "Identity":
        window, handle, role, row, hidden, name = stored.split("\n", 5)
        return cls(window, handle, role, name, row, hidden == "1")

    def stored(self) -> str:
        return f"{self.window}\n{self.handle}\n{self.role}\n{self.row}\n{self.hidden:d}\n{self.name}"

    def fits(self, element: Element) -> bool:
        now = Identity.of(element)
        if MASK in self.name:  # it quotes a password
            now = now._replace(name=self.name)
        return now[:-1] == self[:-1]


class Refs:
    def __init__(self, state: State, hide: Callable[[str], str] = str) -> None:
        """`hide` takes the passwords out of a name before it is stored."""
        state.require(_SCHEMA)
        self._hide = hide
        self._state = state

    def of(self, elements: Sequence[Element]) -> list[str]:
        """An element keeps its ref for as long as it stays the same."""
        identities = [it._replace(name=self._hide(it.name)).stored() for it in map(Identity.of, elements)]
        numbers = self._numbers(identities)
        if new := [identity for identity in dict.fromkeys(identities) if identity not in numbers]:
            with self._state.transaction() as db:
                db.execute("DELETE FROM refs WHERE id < (SELECT max(id) FROM refs) - ?", (KEPT,))
                db.executemany("INSERT OR IGNORE INTO refs (identity) VALUES (?)", zip(new))
            numbers |= self._numbers(new)
        return [_spelled(numbers[identity]) for identity in identities]

    def identity(self, ref: str) -> Identity:
        digits = ref.strip()[1:].lower()
        is_number = 0 < len(digits) <= 11 and all(digit in _DIGITS for digit in digits)
        sql = "SELECT identity FROM refs WHERE id = ? AND identity != ''"
        if is_number and (rows := self._state.query(sql, (int(digits, 36),))):
            return Identity.load(rows[0]["identity"])
        raise stale(f"{ref[:40]} is not a ref that a snapshot gave")

    def _numbers(self, identities: list[str]) -> dict[str, int]:
        sql = "SELECT identity, id FROM refs WHERE identity IN (SELECT value FROM json_each(?))"
        return {row[0]: row[1] for row in self._state.query(sql, (json.dumps(identities),))}


def is_ref(target: str) -> bool:
    return target.lstrip().startswith("@")


def stale(message: str) -> DeskhandError:
    return DeskhandError(Code.STALE_REF, message, "take a new ui_snapshot and use its refs")


def _spelled(number: int) -> str:
    digits = ""
    while number:
        number, digit = divmod(number, 36)
        digits = _DIGITS[digit] + digits
    return f"@{digits}"
