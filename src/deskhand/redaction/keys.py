"""Replaces known keys in text that is recorded, shown, or given to a model."""

import os
import re
from collections.abc import Iterable
from typing import Any, ClassVar

from deskhand.i18n import Translatable, edited

MASK = "[masked-key]"
SHORTEST_KEY = 12

SECRET_VARIABLE = re.compile(
    r"^(?!GIT_CONFIG_KEY_)(?:.*_)?(?:API_?KEY|KEY|TOKEN|SECRET|CREDENTIALS?)(?:_|$)"
    r"|PASS(?:WORD|WD|PHRASE)(?:_|$)|_(?:PASS|PWD)$",
    re.I,
)

# These say how data is ordered or found, or where a secret is.
_NO_SECRET_VARIABLE = re.compile(
    r"(?:^|_)(?:SORT(?:ING)?|ORDER|GROUP|JOIN|LOOKUP|INDEX|PARTITION|SHARD|RANGE|FOREIGN|UNIQUE|ROW|COLUMN|FIELD"
    r"|RECORD|MERGE|MATCH|DEDUPE?|CACHE|ROUTING|OBJECT|PROJECT|ISSUE|HOT|SHORTCUT)(?:_BY)?_KEY$"
    r"|_(?:NAME|COLUMNS?|FIELDS?|FILE|PATH|DIR|TYPE|LIMIT|LENGTH|FORMAT|PREFIX)$",
    re.I,
)
_PLAIN_KEY_VARIABLE = re.compile(
    r"(?!.*(?:API|SECRET|PRIVATE|ACCESS|AUTH|SIGN|CRYPT|MASTER|TOKEN|PASS|CREDENTIAL)).*KEY", re.I
)
# Words as a column or a setting is named: customer_name, Invoice Number, orderDate, address_line_2.
_NAME_OF_DATA = re.compile(r"[A-Za-z][a-z]{1,15}(?:[_ .,][A-Za-z][a-z]{0,15}|[A-Z][a-z]{2,15}|_\d{1,4})+")

# Each starts with a literal, which keeps the search fast, and then looks behind for the start of a word.
_KEY_SHAPES = [
    re.compile(shape)
    for shape in (
        # A key has a long random stretch, which a product code such as sk-2024-blue-large-shirt lacks.
        r"sk-(?<![\w-]sk-)(?=[\w-]{0,200}\d)(?=(?:proj|ant|svcacct)-|[\da-f]{8}-[\da-f]{4}-"
        r"|[\w-]{0,200}?(?:[A-Za-z\d]{16}|[a-z][A-Z]\d|\d[a-z][A-Z]))[\w-]{20,}",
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
_KEY_STARTS = tuple(re.split(r"[^\w-]", shape.pattern)[0] for shape in _KEY_SHAPES)
_WORD_START = re.compile(r"(?<![A-Za-z0-9])\S")
_KEY_WORD = re.compile(r"[\w-]*", re.ASCII)
_OPEN_PRIVATE_KEY = re.compile(r"-----BEGIN(?!.*-----END).{0,20000}\Z", re.S)
_LONGEST_SHAPED_KEY = 1000


def is_secret_variable(name: str, value: str) -> bool:
    """Tell whether a variable holds a secret. `API_KEY` does, and `SORT_KEY=customer_name` does not."""
    if not value or not SECRET_VARIABLE.search(name) or _NO_SECRET_VARIABLE.search(name):
        return False
    names_data = _PLAIN_KEY_VARIABLE.match(name) and _NAME_OF_DATA.fullmatch(value)
    return not names_data or bool(re.search("(?i)secret|key|token|pass", value))


def secret_variables() -> set[str]:
    """Return this process's variables that are named as secrets, and do not just say where one is."""
    return {
        name
        for name, value in os.environ.items()
        if is_secret_variable(name, value) and not os.path.isabs(value)
    }


def has_key(text: str) -> bool:
    """Tell whether the text holds a key of a well-known shape."""
    return any(shape.search(text) for shape in _KEY_SHAPES)


class Masker:
    """Masks keys known by their shape, and the values of variables that are named as secrets."""

    _keys: ClassVar[tuple[str, ...]] = ()  # a key that one part of the process knows is a key everywhere

    def __init__(self, key_variables: Iterable[str] = ()) -> None:
        for name in {*key_variables, *secret_variables()}:
            self.add(os.getenv(name, ""))

    def add(self, key: str) -> None:
        """Mask this key from now on, everywhere in the process."""
        # Masking a short value would shred ordinary text.
        if len(key) >= SHORTEST_KEY:
            Masker._keys = tuple(sorted({*self._keys, key}, key=len, reverse=True))

    def text(self, text: str, *, keep_lines: bool = False) -> str:
        """Return the text with each known key, and each that has a known shape, replaced by the mask.

        With `keep_lines`, a key of several lines leaves its line ends, so later lines keep their numbers.
        """
        if len(text) < SHORTEST_KEY:
            return text
        if isinstance(text, Translatable):
            return edited(text, lambda plain: self.text(plain, keep_lines=keep_lines))
        for key in self._keys:
            text = text.replace(key, _mask_with_line_ends(key) if keep_lines else MASK)
        for shape in _KEY_SHAPES:
            text = shape.sub((lambda found: _mask_with_line_ends(found[0])) if keep_lines else MASK, text)
        return text

    def start_of_open_key(self, text: str) -> int:
        """Return where a key may begin that more text would complete, or else the text's length."""
        if private_key := _OPEN_PRIVATE_KEY.search(text):
            return private_key.start()
        longest = max([_LONGEST_SHAPED_KEY, *map(len, self._keys)])
        for word in _WORD_START.finditer(text, max(len(text) - longest, 0)):
            rest = text[word.start() :]
            has_shape = rest.startswith(_KEY_STARTS) and _KEY_WORD.fullmatch(rest)
            if has_shape or any(key.startswith(rest) for key in (*self._keys, *_KEY_STARTS)):
                return word.start()
        return len(text)

    def data(self, value: Any) -> Any:
        """Return a copy of JSON-like data with the keys in every string masked."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {name: self.data(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(item) for item in value]
        return value


def _mask_with_line_ends(key: str) -> str:
    return MASK + "".join(re.findall("[\r\n]", key))
