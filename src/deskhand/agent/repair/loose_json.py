"""Reads JSON as weak models write it. Unlike a general repairer, it never completes and never guesses."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

MAX_DEPTH = 50

# Atomic groups, since Python before 3.11.5, as in Debian 12, gets a possessive repeat of a group wrong.
_GAP = re.compile(r"(?>(?:\s+|//[^\n]*|#[^\n]*|/\*.*?\*/)*)", re.S)
_STRING = re.compile(r"""("{3}|'{3}|"|')((?>(?:\\.|(?!\1)[^\\])*))\1""", re.S)
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|.)|\"", re.S)
_WORD = re.compile(r"[A-Za-z_][\w-]*")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,30})(?:\.\d+)?(?:[eE][-+]?\d{1,2})?(?![\w.])", re.ASCII)
_JSON_WORDS = {"true": True, "false": False, "null": None}
_PYTHON_WORDS = {"True": True, "False": False, "None": None}


class Unreadable(ValueError):
    """Says, in words for the model, what is wrong with its JSON."""


@dataclass
class LooseJsonReader:
    """Reads values and tokens from a text, and notes each departure from strict JSON in `repairs`."""

    text: str
    at: int = 0
    repairs: dict[str, None] = field(default_factory=dict)  # in the order they were met

    def value(self, depth: int = 0) -> Any:
        """Read the next value of any type."""
        if depth > MAX_DEPTH:
            raise Unreadable("it is nested too deeply")
        if self.take("{"):
            return self.members("}", ":", depth)
        if self.take("["):
            items: list[Any] = []
            while self._has_more("]", bool(items)):
                items.append(self.value(depth + 1))
            return items
        if string := self.match(_STRING):
            return self._decoded(string[1], string[2])
        if number := self.match(_NUMBER):
            return json.loads(number[0])
        word = _WORD.match(self.text, self.at)
        if not word or word[0] not in _JSON_WORDS | _PYTHON_WORDS:
            raise self.expected("a value (text goes in double quotes)")
        if word[0] in _PYTHON_WORDS:
            self.repairs["Python's True, False or None"] = None
        self.at = word.end()
        return (_JSON_WORDS | _PYTHON_WORDS)[word[0]]

    def members(self, closing: str, sign: str, depth: int = 0) -> dict[str, Any]:
        """Read names and values, with `sign` between them, up to and including `closing`."""
        found: dict[str, Any] = {}
        while self._has_more(closing, bool(found)):
            name = self._name(sign)
            value = self.value(depth + 1)
            if found.setdefault(name, value) != value:
                raise Unreadable(f"{name[:40]} is given twice")
        return found

    def take(self, token: str) -> bool:
        """Move past a token if it comes next, and return whether it did."""
        self._skip()
        if found := self.text.startswith(token, self.at):
            self.at += len(token)
        return found

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Move past a match of the pattern if one comes next, and return it."""
        self._skip()
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def is_at_end(self) -> bool:
        """Return whether only space and comments are left."""
        self._skip()
        return self.at == len(self.text)

    def expected(self, what: str) -> Unreadable:
        """Return the error for a text that lacks `what` at this place."""
        if self.is_at_end() or (self.text[self.at] in "\"'" and not _STRING.match(self.text, self.at)):
            return Unreadable("it stops before it is complete")
        return Unreadable(f"{what} was expected at: {self.text[self.at : self.at + 30]}")

    def _has_more(self, closing: str, after_item: bool) -> bool:
        if self.take(closing):
            return False
        if after_item and not self.take(","):
            raise self.expected(f'a comma or {closing} (a quote inside text is written \\")')
        if after_item and self.take(closing):
            self.repairs["a trailing comma"] = None
            return False
        return True

    def _name(self, sign: str) -> str:
        if string := self.match(_STRING):
            name = self._decoded(string[1], string[2])
        elif word := self.match(_WORD):
            name = word[0]
            self.repairs["names without quotes"] = None
        else:
            raise self.expected("an argument's name")
        if not self.take(sign):
            raise self.expected(sign)
        return name

    def _skip(self) -> None:
        """Move past space and comments."""
        gap = _GAP.match(self.text, self.at)
        assert gap
        if gap[0].strip():
            # In "color="#fff"", a quote that was meant as text ends the string, and a comment follows.
            if (before := self.text[self.at - 1 : self.at]) in ("'", '"') and before in gap[0]:
                raise Unreadable('a quote inside text is written \\"')
            self.repairs["a comment"] = None
        self.at = gap.end()

    def _decoded(self, quote: str, body: str) -> str:
        """Decode a string's escapes, unless its backslashes could mean two things."""
        if quote != '"':
            self.repairs["single or triple quotes"] = None
        escapes = {found[1:] for found in _ESCAPE.findall(body)} - {"", "'", '"'}
        stray = {escape for escape in escapes if len(escape) == 1 and escape not in "\\/bfnrt"}
        if stray and escapes - stray:  # is the \n of C:\data\new a line break?
            raise Unreadable("a backslash inside text is written \\\\")
        if stray:
            self.repairs["a backslash that was not doubled"] = None
        spelled = {'"': '\\"', "\\'": "'"} | {f"\\{escape}": f"\\\\{escape}" for escape in stray}
        strict = _ESCAPE.sub(lambda found: spelled.get(found[0], found[0]), body)
        return str(json.loads(f'"{strict}"', strict=False))
