"""Tells which lines of a table belong to one row, where no ruled line says so."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from deskhand.documents.layout import Phrase, RuledLine

# An amount or a date. Those do not wrap, so two of them in a column are two rows.
_FIGURE = re.compile(
    r"[-+−–(]?\s?(?:[A-Z]{0,2}[$€£¥￥₹]|[A-Z]{3} |(?:Rs|Rp|RM|Fr|kr)\.? ?)?"
    r"\s?[-+−–(]?\.?\d(?:[\d.,'/:-]|\s(?=\d{3}\b))*"
    r"\s?(?:%|[$€£¥元円₽]|kr\.?|zł|Kč|Ft|[A-Z]{3}|CR|DR)?[-)]?"
)
# Not a number whose thousands are parted by a space, as in 1 234.50.
_AMOUNTS = re.compile(
    r"(?<!\S)[-($€£¥]*\d(?:[\d,.]*[.,]\d\d?\)?\s+|[\d,]*\s+(?!\d{3}\b))[-($€£¥]*\d[\d,.]*[.,]\d\d?\)?(?!\S)"
)
_LIST_MARK = re.compile(r"[\Wo]|\(?\w{1,3}[.)]|\d+(\.\d+)+\.?|\[symbol\]")
_TIGHT = 0.6  # of the text's height: the most room between the lines of one cell


def is_figure(text: str) -> bool:
    """Tell whether a cell holds an amount, a count or a date."""
    return len(text) < 40 and _FIGURE.fullmatch(text) is not None


def is_list_item(line: Sequence[Phrase]) -> bool:
    """Tell whether a line is only a bullet or a number, and the text that hangs from it."""
    is_near = len(line) == 2 and line[1].left - line[0].right < 4 * line[1].words[0].size
    return is_near and _LIST_MARK.fullmatch(line[0].text) is not None and not is_figure(line[1].text)


def holds_two_amounts(text: str) -> bool:
    """Tell whether a cell's text is made of amounts that must belong to different cells."""
    return all(map(is_figure, text.split())) and _AMOUNTS.search(text) is not None


class TableLine:
    """Holds one line of text in a table, with its phrases by their columns."""

    def __init__(self, cells: dict[int, Phrase]) -> None:
        self.cells = cells
        self.top = min(cell.top for cell in cells.values())
        self.bottom = max(cell.bottom for cell in cells.values())
        self.size = min(cell.words[0].size for cell in cells.values())
        self.figures = {column for column, cell in cells.items() if is_figure(cell.text)}
        self.orders = [word.order for cell in cells.values() for word in cell.words]


def figure_columns(lines: Sequence[TableLine]) -> set[int]:
    """Return the columns that mostly hold amounts, counts or dates."""
    columns = {column for line in lines for column in line.figures}
    return {
        column
        for column in columns
        if 2 * sum(column in it.figures for it in lines) >= sum(column in it.cells for it in lines[1:])
    }


def group_rows(lines: Sequence[TableLine], rules: Sequence[RuledLine] = ()) -> list[list[TableLine]]:
    """Group lines into rows by the best sign there is: rules, the order of drawing, or the spacing."""
    figures = figure_columns(lines)
    edges: dict[int, float] = {}
    for column, cell in (it for line in lines for it in line.cells.items()):
        edges[column] = max(edges.get(column, cell.right), cell.right)
    ruled = [
        any(a.top + a.size / 2 < rule.at < b.bottom - b.size / 2 for rule in rules)
        for a, b in pairwise(lines)
    ]
    parts = _split(lines, ruled)
    if len(parts) > 3 and not any(_clashes(part, figures) for part in parts[1:-1]) and _is_even(parts):
        return [
            row
            for part in parts
            for row in (_by_spacing(part, figures, edges) if _clashes(part, figures) else [part])
        ]
    drawn = _by_order(lines, ruled, figures, edges)
    if 1 < len(drawn) < len(lines) and not any(_clashes(row, figures) or _is_stack(row) for row in drawn):
        return drawn
    return [row for part in parts for row in _by_spacing(part, figures, edges)]


def joined_header(rows: list[list[TableLine]], figures: set[int]) -> list[list[TableLine]]:
    """Make one row of the first rows, if they are only the lines of headings that wrap."""
    header, *rest = rows
    while rest and rest[1:] and not any(it.figures & figures for it in [*header, *rest[0]]):
        above, line = header[-1], rest[0][0]
        is_rest = (0 in above.cells) != (0 in line.cells) or 0 not in line.cells
        is_close = line.top - above.bottom < _TIGHT * line.size
        if not (is_close and is_rest and figures & above.cells.keys() & line.cells.keys()):
            break
        header = header + rest.pop(0)
    return [header, *rest]


def row_cells(row: Sequence[TableLine], width: int) -> list[str]:
    """Return a row's text for each column."""
    return [unwrapped([it.cells[column].text for it in row if column in it.cells]) for column in range(width)]


def unwrapped(lines: Sequence[str]) -> str:
    """Join a cell's lines. No space follows a hyphen in a word, or stands between Chinese characters."""
    text = ""
    for line in lines:
        is_joined = re.search(r"\w-$", text[-2:]) or (text[-1:] >= "\u2e80" <= line[:1] < "\uac00")
        text += line if is_joined or not text else f" {line}"
    return text


def _split(lines: Sequence[TableLine], breaks: Sequence[bool]) -> list[list[TableLine]]:
    rows = [[lines[0]]]
    for line, is_new in zip(lines[1:], breaks, strict=True):
        if is_new:
            rows.append([])
        rows[-1].append(line)
    return rows


def _clashes(row: Sequence[TableLine], figures: set[int]) -> bool:
    return any(sum(column in line.figures for line in row) > 1 for column in figures)


def _is_stack(row: Sequence[TableLine]) -> bool:
    """Tell whether lines look like several rows, as each of them fills the same columns."""
    return (
        len(row) > 2
        and all(line.cells.keys() == row[0].cells.keys() for line in row)
        and len(row[0].cells) > 1
    )


def _is_even(parts: list[list[TableLine]]) -> bool:
    return not any(map(_is_stack, parts))


def _by_order(
    lines: Sequence[TableLine], ruled: list[bool], figures: set[int], edges: dict[int, float]
) -> list[list[TableLine]]:
    """Group lines on the assumption that the file draws one whole cell after another."""
    if any(order < 0 for line in lines for order in line.orders):
        return []
    breaks, last = [], -1
    for (above, line), is_ruled in zip(pairwise(lines), ruled, strict=True):
        last = max(last, *above.orders)
        runs_on = line.top - above.bottom < _TIGHT * line.size and any(
            cell.words[0].order == above.cells[column].words[-1].order + 1
            for column, cell in line.cells.items()
            if column in above.cells
            and column not in figures
            and (column or (len(above.cells) == 1 and _wraps(above.cells[0], cell, edges[0])))
        )
        breaks.append(is_ruled or not (min(line.orders) < last or runs_on))
        last = -1 if breaks[-1] else last
    return _split(lines, breaks)


def _by_spacing(
    lines: Sequence[TableLine], figures: set[int], edges: dict[int, float]
) -> list[list[TableLine]]:
    gaps = [line.top - above.bottom for above, line in pairwise(lines)]
    fullest = max(len(line.cells) for line in lines)
    before_full = [
        gap
        for gap, line in zip(gaps, lines[1:], strict=True)
        if line.figures & figures or len(line.cells) == fullest
    ]
    usual = median(before_full) if before_full else 0.0
    rows, raised = [[lines[0]]], _above_their_figures(lines, figures, edges)
    for gap, next_gap, line in zip(gaps, [*gaps[1:], math.inf], lines[1:], strict=False):
        if line in raised or rows[-1][-1] in raised:
            rows += [[]] * (rows[-1][-1] not in raised)
            rows[-1].append(line)
            continue
        # Where cells are centred in a tall row, its lines interlock.
        leans_down = next_gap < -0.2 * line.size < gap
        is_close = gap < -0.2 * line.size or gap < min(usual - 0.3 * line.size, _TIGHT * line.size)
        wraps = gap < min(usual + 0.3 * line.size, 1.5 * _TIGHT * line.size) and _goes_on(
            rows[-1], line, figures, edges
        )
        if leans_down or not (is_close or wraps) or _clashes([*rows[-1], line], figures):
            rows.append([])
        rows[-1].append(line)
    return rows


def _above_their_figures(
    lines: Sequence[TableLine], figures: set[int], edges: dict[int, float]
) -> set[TableLine]:
    """Return the lines that belong to the row below, as spreadsheets put text at the bottom of a cell."""
    anchors = [-1, *(at for at, line in enumerate(lines) if line.figures & figures)]
    raised: set[TableLine] = set()
    for start, end in pairwise(anchors):
        first = end
        while first - 1 > start and _is_drawn_on(lines[first - 1], lines[first]):
            first -= 1
        if first < end or end < 2:
            raised.update(lines[first:end])
            continue
        gaps = {at: lines[at].top - lines[at - 1].bottom for at in range(max(start, 0) + 1, end + 1)}
        first, row = max(gaps, key=gaps.__getitem__), lines[end]
        slack = (0.3 if min(row.orders) < 0 else 0.05) * row.size  # OCR places lines less exactly
        if gaps[end] < min(gaps[first] - slack, _TIGHT * row.size) and all(
            column in row.cells and column not in figures and _wraps(cell, row.cells[column], edges[column])
            for column, cell in lines[end - 1].cells.items()
        ):
            raised.update(lines[first:end])
    return raised


def _is_drawn_on(above: TableLine, line: TableLine) -> bool:
    """Tell whether each cell of a line goes straight on into the next line in the order of drawing."""
    return line.top - above.bottom < _TIGHT * line.size and all(
        column in line.cells and column > 0 and line.cells[column].words[0].order == cell.words[-1].order + 1
        for column, cell in above.cells.items()
    )


def _goes_on(row: list[TableLine], line: TableLine, figures: set[int], edges: dict[int, float]) -> bool:
    """Tell whether a line holds only the rest of some of the cells above it."""
    above = {column: cell for each in row for column, cell in each.cells.items()}
    if line.figures & figures or not line.cells.keys() < above.keys():
        return False
    if min(above) not in line.cells and any(each.figures & figures for each in row):
        return True
    return all(_wraps(above[column], cell, edges[column]) for column, cell in line.cells.items())


def _wraps(above: Phrase, below: Phrase, edge: float) -> bool:
    """Tell whether a line goes on from the one above. Text wraps only where its next word did not fit."""
    is_full = above.right + below.words[0].right - below.left > edge
    is_headed = below.left - above.left > 0.3 * below.words[0].size and below.text[0].isupper()
    return is_full and not is_headed and (" " in above.text or not above.text.isascii())
