"""Turns what the cells of an XLSX sheet store into their texts, one by one or a column at a time."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from deskhand.tables.workbooks.number_formats import ShowNumber, general

_REMEMBERED_NUMBERS = 4096
# Numbers that are stored just as they are shown when they have no format, each with a space after it.
_PLAIN_NUMBERS = re.compile(r"(?:(?:[1-9][0-9]*+|0|(?=\S{,16} )-?(?:[1-9][0-9]*+|0)\.[0-9]++(?<!0))? )*+")


class CellConverter:
    """Converts the cells of one type and style. An empty cell stays empty."""

    def __init__(self, cell: Callable[[str], str]) -> None:
        self.cell = cell

    def column(self, stored: Sequence[str]) -> Iterable[str]:
        """Convert many cells."""
        return map(self.cell, stored)


class StringConverter(CellConverter):
    """Converts cells that store the number of one of the workbook's shared strings."""

    def __init__(self, strings: list[str]) -> None:
        super().__init__(lambda stored: stored.strip() and strings[int(stored)])
        self._strings = strings

    def column(self, stored: Sequence[str]) -> Iterable[str]:
        """Convert many cells, with no call for each."""
        strings = self._strings
        with suppress(ValueError):
            return [number and strings[int(number)] for number in stored]
        return super().column(stored)


class NumberConverter(CellConverter):
    """Converts the numbers of one format."""

    def __init__(self, show: ShowNumber) -> None:
        self._show, self._texts = show, _NumberTexts(show)
        super().__init__(self._texts.__getitem__)

    def column(self, stored: Sequence[str]) -> Iterable[str]:
        """Convert many cells. If they do not repeat, looking each one up would only cost time."""
        show, texts = self._show, self._texts
        if len(texts) < _REMEMBERED_NUMBERS or all(number in texts for number in stored[-4:]):
            return super().column(stored)
        with suppress(ValueError, ArithmeticError):
            if show is not general:
                return [number and show(float(number)) for number in stored]
            if _PLAIN_NUMBERS.fullmatch(" ".join(stored) + " "):
                return stored
            joined = "%.15g " * len(stored) % tuple(map(float, stored))
            if "e" not in joined and "-0 " not in joined:  # `general` writes these otherwise
                return joined.split()
        return super().column(stored)


class _NumberTexts(dict[str, str]):
    """Maps numbers as stored to their texts in one format, and remembers the first ones, as most repeat."""

    def __init__(self, show: ShowNumber) -> None:
        super().__init__({"": ""})
        self._show = show

    def __missing__(self, stored: str) -> str:
        if self._show is general and stored.isdigit() and stored[0] != "0":
            text = stored  # with all its digits, which a float would round
        else:
            try:
                text = self._show(float(stored))
            except (ValueError, ArithmeticError):  # some writers store text, or NaN, as a number
                text = stored.strip()
        if len(self) < _REMEMBERED_NUMBERS:
            self[stored] = text
        return text
