"""Marks messages for translation, and puts them into the person's language where they are shown.

One error goes to a model, to JSON and to the run's record, which stay English, and also to a person. So `msg`
returns the English text as a `str` that remembers its template and its values, and only a view calls
`translate`. CONTRIBUTING.md says how to mark a message.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from string import Formatter
from typing import TYPE_CHECKING, Any

from deskhand.language import language

if TYPE_CHECKING:
    from gettext import NullTranslations

LOCALES = Path(__file__).with_name("locale")

_FORMATTER = Formatter()


class Translatable(str):
    """Holds an English text, with the template and the parts that it was made of.

    `parts` has the text of each placeholder, in order. With an empty template, they just follow each other.
    `+` keeps all this. An f-string, `str()`, a slice and the methods of `str` give plain English.
    """

    template: str
    parts: tuple[str, ...]

    def __add__(self, other: str) -> str:
        return _build("", (self, other)) if isinstance(other, str) else NotImplemented

    def __radd__(self, other: str) -> str:
        return _build("", (other, self)) if isinstance(other, str) else NotImplemented


def msg(template: str, /, **values: object) -> str:
    """Mark a message, and return it in English, filled in as `str.format` would.

    A value is never translated, unless it is a marked message itself.
    """
    parts = []
    for _, name, spec, conversion in _parse(template):
        if name is not None:
            value = _FORMATTER.convert_field(values[name], conversion)
            parts.append(value if isinstance(value, Translatable) and not spec else format(value, spec or ""))
    return _build(template, parts)


def plural(one: str, many: str, count: int, /, **values: object) -> str:
    """Mark two messages, and return the one that fits a count. They may name it as `{count}`."""
    return msg(one if count == 1 else many, count=count, **values)


def joined(separator: str, texts: Iterable[str]) -> str:
    """Join texts as `str.join` does, and keep those that are marked. ", " and "; " are translated too."""
    between = {", ": msg(", "), "; ": msg("; ")}.get(separator, separator)
    return _build("", [part for text in texts for part in (between, text)][1:])


def edited(text: str, change: Callable[[str], str]) -> str:
    """Apply a change such as masking to a text. A message stays marked if only its values are changed."""
    english = change(str(text))
    if english == text:
        return text
    if not isinstance(text, Translatable):
        return english
    rebuilt = _build(text.template, [edited(part, change) for part in text.parts])
    return rebuilt if rebuilt == english else english


def without_suffix(text: str, suffix: str) -> str:
    """Remove an ending as `str.removesuffix` does. A message to which it was added with `+` stays marked."""
    *first, last = _sequence(text)
    return _build("", first) if first and last == suffix else edited(text, lambda it: it.removesuffix(suffix))


def translate(text: str) -> str:
    """Return a marked message in the person's language, and any other text as it is."""
    if not isinstance(text, Translatable):
        return text
    return str(text) if (code := language()) == "en" else _translated(text, _catalog(code))


def t(template: str, /, **values: object) -> str:
    """Mark a message and translate it at once, for a view's own words that go nowhere else."""
    return translate(msg(template, **values))


def translate_template(template: str) -> str:
    """Look up a text that is marked elsewhere and filled in by others: a script's, or a help page's."""
    return template if not template or (code := language()) == "en" else _catalog(code).gettext(template)


def translate_data(data: Any) -> Any:
    """Copy JSON-like data, with each marked message in it translated."""
    if isinstance(data, dict):
        return {key: translate_data(item) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [translate_data(item) for item in data]
    return translate(data) if isinstance(data, str) else data


def outline(data: Any) -> Any:
    """Return what to store beside a text or JSON-like data, so that `restore` can mark its messages again.

    It is None if nothing is marked. It has the templates and only the lengths of the values, so a password
    that is later erased from the text is in no second place.
    """
    if isinstance(data, Translatable):
        return [data.template, *(outline(part) or len(part) for part in data.parts)]
    if isinstance(data, dict | list | tuple):
        items = data.items() if isinstance(data, dict) else enumerate(data)
        return {str(key): found for key, item in items if (found := outline(item))} or None
    return None


def restore(data: Any, stored: Any) -> Any:
    """Mark the messages in stored data by its `outline`. A text that has none, or has changed, is English."""
    if isinstance(data, str) and isinstance(stored, list):
        with suppress(TypeError, ValueError):  # Erasing a password may have damaged the outline.
            if (message := _cut_out(data, 0, stored)) == data:
                return message
    elif isinstance(data, dict) and isinstance(stored, dict):
        return {key: restore(item, stored.get(str(key))) for key, item in data.items()}
    elif isinstance(data, list) and isinstance(stored, dict):
        return [restore(item, stored.get(str(at))) for at, item in enumerate(data)]
    return data


def _cut_out(text: str, start: int, stored: Any) -> str:
    """Return the part of a text that begins at `start`, as an outline or a length describes it."""
    if isinstance(stored, int):
        return text[start : start + stored]
    template, *inner = stored
    parts = []
    for literal, each in zip(_literals(template, len(inner)), inner, strict=False):
        parts.append(_cut_out(text, start + len(literal), each))
        start += len(literal) + len(parts[-1])
    return _build(template, parts)


def _build(template: str, parts: Iterable[str]) -> str:
    """Put a message together from its template and the texts of its placeholders."""
    parts = tuple(parts)
    if not template:  # A text that is added to in a loop must not nest ever deeper.
        parts = tuple(inner for part in parts for inner in _sequence(part))
        if not any(isinstance(part, Translatable) for part in parts):
            return "".join(parts)
    pairs = zip(_literals(template, len(parts)), (*parts, ""), strict=True)
    message = Translatable("".join(piece for pair in pairs for piece in pair))
    message.template, message.parts = template, parts
    return message


def _sequence(text: str) -> tuple[str, ...]:
    return text.parts if isinstance(text, Translatable) and not text.template else (text,)


def _literals(template: str, count: int) -> list[str]:
    """Return a template's own words: those before each of its `count` placeholders, and those after."""
    if not template:
        return [""] * (count + 1)
    literals = [""]
    for literal, name, _, _ in _parse(template):
        literals[-1] += literal
        if name is not None:
            literals.append("")
    return literals


@cache
def _parse(template: str) -> list[tuple[str, str | None, str | None, str | None]]:
    return list(_FORMATTER.parse(template))


def _translated(text: str, catalog: "NullTranslations") -> str:
    if not isinstance(text, Translatable):
        return text
    parts = [_translated(part, catalog) for part in text.parts]
    if not text.template:
        return "".join(parts)
    names = [name for _, name, _, _ in _parse(text.template) if name is not None]
    values = dict(zip(names, parts, strict=True))
    pieces = _parse(catalog.gettext(text.template))
    return "".join(literal + (values[name] if name else "") for literal, name, _, _ in pieces)


@cache
def _catalog(code: str) -> "NullTranslations":
    """Load a language's catalogues, one for each area, as one."""
    import gettext

    catalog = gettext.NullTranslations()
    for path in sorted((LOCALES / code / "LC_MESSAGES").glob("*.mo")):
        with path.open("rb") as file:
            catalog.add_fallback(gettext.GNUTranslations(file))
    return catalog
