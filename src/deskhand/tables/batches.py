"""Recognises a batch of cells that are all spelled in one usual way, and so need not be read one by one.

A batch is kept as one string with `JOINT` between its cells, which takes a tenth of the memory of a list.
"""

import re
from functools import cache
from typing import NamedTuple

from deskhand.tables.values import CellKind

JOINT = "\0"

_PLAIN_NUMBERS = re.compile(r"(?:-?+(?:[1-9][0-9]{0,14}+|0)(?:\.[0-9]++)?+\0|\0)*+")
_THREE_DECIMALS = re.compile(r"\.(?<![0-9]{4}\.)(?<![-\0]0\.)[0-9]{3}\0")  # 1.234 may be a thousand
_OTHER_DECIMALS = re.compile(r"\.(?:(?<=[0-9]{4}\.)|(?<=[-\0]0\.)|(?![0-9]{3}\0))")
_AMOUNT = re.compile(r"-?([$€£¥]?)[0-9.,]+([.,])[0-9]{2}((?: ?[$€£¥])?)")
_ISO_DATES = re.compile(
    r"(?:[12][0-9]{3}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|(?<!02-)30|(?<!0[2469]-)(?<!11-)31)"
    r"(?:[ T](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9])?+\0|\0)*+"
)


class UniformBatch(NamedTuple):
    """Says what a batch holds, and how to spell it plainly."""

    kind: CellKind
    samples: list[str]  # cells that show all that the batch tells of its column
    replacements: tuple[tuple[str, str], ...] = ()
    is_ambiguous: bool = False  # the replacements hold only if the column has decimal points
    places: int | None = None  # the decimals that each of its numbers has

    def respell(self, batch: str) -> str:
        """Return the batch with its cells as `CellReading.plain` spells them."""
        for old, new in self.replacements:
            batch = batch.replace(old, new)
        return batch


def recognise(batch: str) -> UniformBatch | None:
    """Tell whether a batch has only plain numbers, amounts of one style or ISO dates, and empty cells."""
    if not (first := batch.lstrip(JOINT).partition(JOINT)[0]):
        return None
    text = JOINT + batch + JOINT
    if (amount := _AMOUNT.fullmatch(first)) and _amounts(*amount.groups()).fullmatch(text):
        prefix, mark, suffix = amount.groups()
        dropped = filter(None, (prefix, suffix, "," if mark == "." else "."))
        return UniformBatch(CellKind.NUMBER, [first], (*((it, "") for it in dropped), (",", ".")), places=2)
    if _PLAIN_NUMBERS.fullmatch(text):
        if "." not in text:
            return UniformBatch(CellKind.NUMBER, [first], places=0)
        found = _THREE_DECIMALS.search(text), _OTHER_DECIMALS.search(text)
        samples = [first, *(_cell_at(text, it.start()) for it in found if it)]
        return UniformBatch(CellKind.NUMBER, samples, is_ambiguous=bool(found[0]))
    if _ISO_DATES.fullmatch(text):
        replacements = ("T", " "), (" 00:00:00", "")
        clock = re.search(r"[ T](?!00:00:00)", text)
        return UniformBatch(CellKind.DATE, [_cell_at(text, clock.start()) if clock else first], replacements)
    return None


@cache
def _amounts(prefix: str, mark: str, suffix: str) -> re.Pattern[str]:
    """Match amounts with two decimals, such as $1,234.50 or 1.234,50 €."""
    group = "," if mark == "." else "[.]"
    whole = rf"(?:[1-9][0-9]{{0,2}}+(?:[0-9]{{1,12}}+|(?:{group}[0-9]{{3}})*+)|0)"
    return re.compile(rf"(?:-?+{re.escape(prefix)}{whole}[{mark}][0-9]{{2}}{re.escape(suffix)}\0|\0)*+")


def _cell_at(text: str, at: int) -> str:
    return text[text.rfind(JOINT, 0, at) + 1 : text.find(JOINT, at)]
