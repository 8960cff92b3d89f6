"""Keeps the columns of a PDF page's tables, in which only its place tells what a value is."""

import re
from contextlib import suppress
from typing import Any

_GAP = re.compile(r" {4,}")
_MOST_WORDS_IN_A_CELL = 3


def page_text(page: Any) -> str:
    """Return a page's text as it is laid out if it has a table, and otherwise in the order of reading."""
    flowing: str = page.extract_text()
    with suppress(Exception):  # the layout mode fails on pages that the plain one can read
        lines = page.extract_text(extraction_mode="layout", layout_mode_space_vertically=False).splitlines()
        if _has_table(lines):
            # The layout leaves out rotated text, and what is drawn from another object, such as a stamp.
            placed = "".join("".join(lines).split())
            rest = [line for line in flowing.splitlines() if any(it not in placed for it in line.split())]
            margin = min(len(line) - len(line.lstrip()) for line in lines if line.strip())
            spelled = {"".join(line.split()): line.strip() for line in flowing.splitlines()}
            return "\n".join([*(_respelled(line[margin:].rstrip(), spelled) for line in lines), *rest])
    return flowing


def _respelled(line: str, spelled: dict[str, str]) -> str:
    """Give a line of prose its own spaces back, which the layout doubles or drops."""
    words = line.split()
    if _GAP.search(line.strip()) or sum(map(str.isalpha, words)) * 2 <= len(words):
        return line
    return line[: -len(line.lstrip())] + spelled.get("".join(words), line.lstrip())


def _has_table(lines: list[str]) -> bool:
    """Tell a table's rows from the lines of prose, also where that is set in two columns."""
    split = [cells for line in lines if len(cells := _GAP.split(line.strip())) > 1]
    rows = sum(any(len(cell.split()) <= _MOST_WORDS_IN_A_CELL for cell in cells) for cells in split)
    return rows >= 2 and rows * 2 > len(split)
