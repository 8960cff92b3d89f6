"""Finds what in a window says that rows are still being loaded: busy states, spinners, bars and words."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from deskhand.desktop.element import Element
from deskhand.desktop.protocols import ValueRange
from deskhand.i18n import msg

_VERB = r"(loading|fetching|please wait|lädt|laden|wird geladen|chargement|cargando|(正在)?加载中?)"
_WITH_DOTS = re.compile(
    rf"{_VERB}( [\w ,]{{1,30}})?\s*(\.\.\.|…)|(loading|fetching) more( \w+)?|(正在)?加载中", re.IGNORECASE
)
# Without its dots, "Loading" may as well be the status of a shipment.
_BARE = re.compile(rf"{_VERB}( (data|rows|results|items))?|spinner", re.IGNORECASE)
_WORDED = frozenset({"label", "paragraph", "status", "alert", "img", "button", "cell", "heading"})


class LoadSign(NamedTuple):
    """Names one sign of loading. One that is not certain counts only if it was not there before."""

    handle: str
    what: str
    is_certain: bool


def is_loading(row: Sequence[str]) -> bool:
    """Return whether a row stands in for rows that are still being loaded."""
    texts = [text for text in row if text]
    if len(row) > 1 and len(set(texts)) == 1 and _BARE.fullmatch(texts[0]):
        return True
    return bool(texts) and sum(bool(_WITH_DOTS.fullmatch(text)) for text in texts) * 2 >= len(texts)


def signs_among(parts: Iterable[Element], range_of: Callable[[Element], ValueRange | None]) -> set[LoadSign]:
    """Return the signs of loading among the elements around a list's records."""
    return {sign for part in parts for sign in _signs_of(part, range_of)}


def _signs_of(part: Element, range_of: Callable[[Element], ValueRange | None]) -> Iterator[LoadSign]:
    if "busy" in part.states:
        yield LoadSign(part.handle, msg("a busy state"), True)
    if "animated" in part.states:  # GTK 3 does not tell whether a spinner turns.
        yield LoadSign(part.handle, msg("a spinner"), False)
    elif part.role == "progressbar":
        limits = range_of(part)
        if "mixed" in part.states or (limits and limits.least == limits.most):  # It has no end to reach.
            yield LoadSign(part.handle, msg("a spinner"), True)
        elif not limits or limits.now < limits.most:
            yield LoadSign(part.handle, msg("a progress bar"), False)
            if limits and limits.now > limits.least:
                yield LoadSign(part.handle, msg("a progress bar that has moved"), False)
    elif part.role in _WORDED:
        text = (part.value or part.name).strip()
        if (is_certain := bool(_WITH_DOTS.fullmatch(text))) or _BARE.fullmatch(text):
            yield LoadSign(part.handle, f'"{text}"', is_certain)
