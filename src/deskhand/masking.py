"""Replaces known keys in text that is recorded, shown, or given to a model."""

import os
import re
from collections.abc import Iterable
from typing import Any, ClassVar

MASK = "[masked-key]"
SHORTEST_KEY = 12

SECRET_VARIABLE = re.compile(
    r"^(?!GIT_CONFIG_KEY_)(?:.*_)?(?:API_?KEY|KEY|TOKEN|SECRET|CREDENTIALS?)(?:_|$)"
    r"|PASS(?:WORD|WD|PHRASE)(?:_|$)|_(?:PASS|PWD)$",
    re.I,
)

# Each starts with a literal, which keeps the search fast, and then looks behind for the start of a word.
_KEY_SHAPES = [
    re.compile(shape)
    for shape in (
        r"sk-(?<![\w-]sk-)(?=[\w-]{0,200}\d)[\w-]{20,}",
        r"gh(?<!\wgh)[pousr]_[A-Za-z0-9]{30,}",
        r"github_pat_\w{30,}",
        r"npm_[A-Za-z0-9]{36}",
        r"pypi-AgE[\w-]{50,}",
        r"glpat-[\w-]{20,}",
        r"hf_(?<!\whf_)[A-Za-z0-9]{30,}",
        r"xox[abprs]-[\w-]{20,}",
        r"AKIA[0-9A-Z]{16}\b",
        r"AIza[\w-]{35}",
        r"sk_live_[A-Za-z0-9]{20,}",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s|\\[rn])+[A-Za-z0-9+/][A-Za-z0-9+/=\s\\:,]{40,}",
    )
]


def secret_variables() -> set[str]:
    """The variables of this process that are named as secrets, and do not merely say where one is."""
    return {
        name
        for name, value in os.environ.items()
        if value and SECRET_VARIABLE.search(name) and not os.path.isabs(value)
    }


def has_key(text: str) -> bool:
    """Whether the text holds a key of a well-known shape."""
    return any(shape.search(text) for shape in _KEY_SHAPES)


class Masker:
    """Masks keys known by their shape, and the values of variables that are named as secrets."""

    _keys: ClassVar[tuple[str, ...]] = ()  # a key that one part of the process knows is a key everywhere

    def __init__(self, key_variables: Iterable[str] = ()) -> None:
        for name in {*key_variables, *secret_variables()}:
            self.add(os.getenv(name, ""))

    def add(self, key: str) -> None:
        # Masking a short value would shred ordinary text.
        if len(key) >= SHORTEST_KEY:
            Masker._keys = tuple(sorted({*self._keys, key}, key=len, reverse=True))

    def text(self, text: str) -> str:
        if len(text) < SHORTEST_KEY:
            return text
        for key in self._keys:
            text = text.replace(key, MASK)
        for shape in _KEY_SHAPES:
            text = shape.sub(MASK, text)
        return text

    def data(self, value: Any) -> Any:
        """A copy of JSON-like data with every string masked."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {name: self.data(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(item) for item in value]
        return value
