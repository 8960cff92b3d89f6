"""Finds the tables on a page whose columns are parted only by white space.

A table grows from the line that agrees best with its neighbours, for as long as the lines fit its columns.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median

from deskhand.documents.content import DocumentTable
from deskhand.documents.layout import Phrase, PlacedWord, RuledLine, is_short, lines_of, phrases_of
from deskhand.documents.ruled_tables import PlacedTable
from deskhand.documents.table_rows import (
    TableLine,
    figure_columns,
    group_rows,
    is_figure,
    is_list_item,
    joined_header,
    row_cells,
    unwrapped,
)
from deskhand.i18n import msg

_WIDEST_GAP = 3.0  # between two rows, in heights of the text
_MOST_LINES_BETWEEN_ROWS = 8
_DASHES = re.compile(r"[-=_─═+|]{3,}")

_Line = list[Phrase]
_Span = tuple[float, float]


def unruled_tables(words: Sequence[PlacedWord], rules: Sequence[RuledLine]) -> Iterator[PlacedTable]:
    """Yield the tables among words. One with a single row may be the end of a table on the page before."""
    lines, rules = [], list(rules)
    for line in filter(None, map(_without_leaders, lines_of(words))):
        phrases = phrases_of(line)
        if all(_DASHES.fullmatch(word.text) for word in line):  # a rule, as a typewriter draws it
            rules.append(RuledLine(line[0].middle, line[0].left, line[-1].right))
        else:
            lines.append([Phrase(line)] if is_list_item(phrases) else phrases)
    taken: set[int] = set()
    for seed in sorted(range(len(lines)), key=lambda at: -_agreement(lines, at)):
        if seed not in taken and len(lines[seed]) > 1:
            block = _TableBlock(lines, seed)
            block.grow(1, taken)
            block.grow(-1, taken)
            block.add_header(taken)
            taken.update(block.lines)
            if table := block.table(rules, taken):
                yield table


def _without_leaders(line: list[PlacedWord]) -> list[PlacedWord]:
    """Drop the dots that lead from a name to its figures."""
    words = []
    for is_dots, group in groupby(line, lambda word: not word.text.strip(".…·")):
        run = list(group)
        if not (is_dots and sum(len(word.text) for word in run) > 3):
            words += run
    for at, word in enumerate(words):
        if word.text.endswith(("....", "……")) and (text := word.text.rstrip(".…")):
            right = min(word.right, word.left + 0.55 * word.size * len(text))
            words[at] = word._replace(text=text, right=right)
    return words


def _is_amount(phrase: Phrase) -> bool:
    """Tell whether a phrase is a figure, and not a year that may name a column."""
    return is_figure(phrase.text) and not re.fullmatch(r"(19|20)\d\d", phrase.text)


def _overlaps(phrase: Phrase | PlacedWord, span: _Span) -> bool:
    return phrase.left < span[1] and span[0] < phrase.right


def _agreement(lines: list[_Line], at: int) -> float:
    """Score a line by how many of its phrases stand over exactly one phrase of a line nearby."""
    best = 0
    for other in (lines[it] for it in range(max(at - 3, 0), min(at + 4, len(lines))) if it != at):
        hits = [
            [n for n, it in enumerate(other) if _overlaps(it, (own.left, own.right))] for own in lines[at]
        ]
        best = max(best, sum(len(hit) == 1 and hits.count(hit) == 1 for hit in hits))
    return 1.5 * best - 0.5 * len(lines[at]) + 0.1 * any(is_figure(it.text) for it in lines[at])


def _gap(one: _Line, other: _Line) -> float:
    """Return the room between two lines, in heights of the text."""
    upper, lower = sorted((one, other), key=lambda line: line[0].top)
    size = min(one[0].words[0].size, other[0].words[0].size)
    return (min(it.top for it in lower) - max(it.bottom for it in upper)) / size


class _TableBlock:
    """Holds neighbouring lines, and the columns that they share."""

    def __init__(self, page: list[_Line], seed: int) -> None:
        self._page, self._seed = page, seed
        self.lines = {seed: page[seed]}
        self._columns: list[_Span] = [(it.left, it.right) for it in page[seed]]
        self._widest_gap = 0.0

    def _under(self, phrase: Phrase | PlacedWord) -> list[int]:
        return [number for number, span in enumerate(self._columns) if _overlaps(phrase, span)]

    def _split(self, phrase: Phrase) -> list[Phrase]:
        """Split a phrase that runs over several columns, if each gutter has a gap wider than a space."""
        if len(self._under(phrase)) < 2 or any(len(self._under(word)) > 1 for word in phrase.words):
            return [phrase]
        groups = [[phrase.words[0]]]
        for before, word in pairwise(phrase.words):
            last = [number for each in groups[-1] for number in self._under(each)]
            if last and self._under(word) not in ([], last[-1:]):
                if word.left - before.right < 0.35 * word.size and not is_figure(word.text):
                    return [phrase]
                groups.append([])
            groups[-1].append(word)
        return [Phrase(group) for group in groups]

    def _figure_spans(self) -> list[_Span]:
        """Return the columns that so far mostly hold figures."""
        counts = [0] * len(self._columns)
        for line in list(self.lines.values())[:30]:
            for phrase in line:
                for number in self._under(phrase)[:1]:
                    counts[number] += 2 if is_figure(phrase.text) else -1
        return [span for span, count in zip(self._columns, counts, strict=True) if count > 0]

    def _is_header(self, line: _Line) -> bool:
        """Tell whether a line has words where the rows have figures."""
        if len(line) < 2 or any(map(_is_amount, line)):
            return False
        spans = self._figure_spans()
        named = sum(
            any(_overlaps(it, span) and not is_figure(it.text) and it.text[1:] != "" for it in line)
            for span in spans
        )
        return bool(spans) and (
            2 * named > len(spans)
            or (len(line) >= len(self._columns) and named < len(spans) and not all(map(self._under, line)))
        )

    def grow(self, step: int, taken: set[int]) -> None:
        """Take in the lines below (`step` is 1) or above (-1) for as long as they belong to the table."""
        waiting: dict[int, _Line] = {}  # lines that count only if a row follows them
        edge = max(self.lines) if step > 0 else min(self.lines)
        at, has_header = edge + step, step < 0 and self._is_header(self.lines[edge])
        while 0 <= at < len(self._page) and at not in taken and len(waiting) <= _MOST_LINES_BETWEEN_ROWS:
            line = [part for phrase in self._page[at] for part in self._split(phrase)]
            gap, is_header = _gap(line, self._page[at - step]), self._is_header(line)
            if (self._ends_at(line, gap) and not self._leads_to_row(at, gap, step)) or (
                is_header and step > 0 and gap > self._widest_gap + 0.3 and self.lines.keys() - {self._seed}
            ):
                break
            spanning = [it for it in line if len(self._under(it)) > 1]
            if has_header and (gap > 0.6 or spanning):
                break
            if self._is_row(line, spanning, step):
                self._add(waiting | {at: line})
                waiting = {}
                has_header = step < 0 and is_header
            elif (
                sum(len(self._under(it)) > 1 for each in waiting.values() for it in each) + len(spanning) > 1
            ):
                break
            else:
                waiting[at] = line
            at += step
        self._add_wrapped(waiting, step)

    def add_header(self, taken: set[int]) -> None:
        """Look further for a header if the table begins with figures: past a gap or a section's name."""
        top, between = min(self.lines), {}
        if not self._figure_spans() or not any(map(_is_amount, self.lines[top])):
            return
        for at in range(top - 1, max(top - 4, -1), -1):
            if at in taken or _gap(self._page[at], self._page[at + 1]) > _WIDEST_GAP:
                return
            between[at] = line = [part for it in self._page[at] for part in self._split_heading(it)]
            if len(line) > 1:
                if self._is_header(line) and len(line) >= 0.7 * len(self._columns):
                    self._add(between)
                    self.grow(-1, taken)
                return

    def _split_heading(self, phrase: Phrase) -> list[Phrase]:
        """Split headings that nearly touch, at the widest space between the middles of their columns."""
        words, middles = phrase.words, [sum(self._columns[it]) / 2 for it in self._under(phrase)]
        cuts = [0]
        for left, right in pairwise(middles):
            places = [at for at in range(cuts[-1] + 1, len(words)) if left < words[at].left < right]
            cuts += sorted(places, key=lambda at: words[at - 1].right - words[at].left)[:1]
        return [Phrase(words[start:end]) for start, end in pairwise([*cuts, len(words)])]

    def _is_total(self, line: _Line) -> bool:
        """Tell whether a line under a wide table is only a name and an amount, such as "VAT 20%  4.00"."""
        return (
            len(line) == 2 < len(self._columns) - 1
            and not is_figure(line[0].text)
            and is_figure(line[1].text)
        )

    def _ends_at(self, line: _Line, gap: float) -> bool:
        """Tell whether a line is too far away. A whole row may be further than a part of one."""
        is_whole = all(len(self._under(it)) == 1 for it in line) and len(line) >= max(
            0.7 * len(self._columns), 2
        )
        is_settled = len(self.lines) > 1 and not is_whole and not self._is_header(line)
        return gap > (min(1.3 * self._widest_gap + 0.9, _WIDEST_GAP) if is_settled else _WIDEST_GAP)

    def _leads_to_row(self, at: int, gap: float, step: int) -> bool:
        """Tell whether a whole row comes soon after a gap, past a section's name or a tall row's top."""
        for line in self._page[at::step][:_MOST_LINES_BETWEEN_ROWS] if gap <= _WIDEST_GAP else ():
            places = [self._under(it) for it in line]
            if any(len(it) > 1 for it in places) or not places[0]:
                return False
            if len(line) > 1:
                is_whole = places[0] == [0] and len(line) >= max(0.7 * len(self._columns), 3)
                return is_whole and _is_amount(line[-1])
        return False

    def _is_row(self, line: _Line, spanning: list[Phrase], step: int) -> bool:
        placed = {self._under(it)[0] for it in line if len(self._under(it)) == 1}
        if spanning:  # a long text may run on over empty cells
            return (
                len(spanning) == 1
                and step > 0
                and is_figure(line[-1].text)
                and line[-1] not in spanning
                and bool(placed)
            )
        return len(line) > 1 and (len(placed) > 1 or self._is_header(line) or len(line) == len(self._columns))

    def _add(self, lines: dict[int, _Line]) -> None:
        for at, line in lines.items():
            neighbour = at - 1 if at > self._seed else at + 1
            self._widest_gap = max(self._widest_gap, _gap(line, self._page[neighbour]))
            self.lines[at] = line
            for phrase in line[self._is_total(line) :] if len(line) > 1 else ():
                if not (under := self._under(phrase)):
                    self._columns = sorted([*self._columns, (phrase.left, phrase.right)])
                elif len(under) == 1:
                    left, right = self._columns[under[0]]
                    self._columns[under[0]] = min(left, phrase.left), max(right, phrase.right)

    def _add_wrapped(self, waiting: dict[int, _Line], step: int) -> None:
        """Take in the lines at the table's edge that only finish its cells."""
        for at, line in waiting.items():
            neighbour = self._page[at - step]
            is_same_size = abs(line[0].words[0].size / neighbour[0].words[0].size - 1) < 0.25
            if (
                _gap(line, neighbour) > 0.6
                or not is_same_size
                or any(len(self._under(it)) != 1 for it in line)
            ):
                return
            if step < 0 and self._under(line[0]) == [0] and _gap(line, neighbour) > 0:
                return  # a title
            self._add({at: line})

    def _column_of(self, phrase: Phrase) -> int:
        distances = [max(left - phrase.right, phrase.left - right) for left, right in self._columns]
        return (self._under(phrase) or [distances.index(min(distances))])[0]

    def _table_lines(self) -> list[TableLine]:
        return [
            TableLine(
                {
                    column: Phrase([word for phrase in phrases for word in phrase.words])
                    for column, phrases in groupby(self.lines[at], self._column_of)
                }
            )
            for at in sorted(self.lines)
        ]

    def _join_headings(self, lines: list[TableLine]) -> None:
        """Join a column that has only a heading to its neighbour that has none.

        A heading at the left of its cell does not stand over the figures at the right of theirs.
        """
        figures = figure_columns(lines)
        first = next((n for n, line in enumerate(lines) if line.figures & figures), 1) or 1
        headed, filled = (
            {it for line in part for it in line.cells} for part in (lines[:first], lines[first:])
        )
        empty = headed - filled
        for column in sorted(filled - headed, reverse=True):
            sides = (column - 1, column + 1) if column in figures else (column + 1, column - 1)
            if (other := next((it for it in sides if it in empty), None)) is not None:
                empty.remove(other)
                low = min(column, other)
                self._columns[low : low + 2] = [(self._columns[low][0], self._columns[low + 1][1])]

    def table(self, rules: Sequence[RuledLine], taken: set[int]) -> PlacedTable | None:
        """Return the lines as a table, or None if they are prose."""
        if len(self.lines) > 1:
            self._join_headings(self._table_lines())
        lines = self._table_lines()
        left, right = self._columns[0][0], self._columns[-1][1]
        rows = group_rows(
            lines, [it for it in rules if min(it.end, right) - max(it.start, left) > 0.7 * (right - left)]
        )
        if len(self._columns) < 2 or not _look_like_rows(rows, figure_columns(lines), len(self._columns)):
            return None
        rows = joined_header(rows, figure_columns(lines))
        table = DocumentTable([row_cells(row, len(self._columns)) for row in rows], doubt=self._doubt(lines))
        if not any(_is_amount(cell) for line in rows[0] for cell in line.cells.values()):
            self._name_groups(table.rows[0], taken)
        return PlacedTable(table, self._columns, lines[0].top, lines[-1].bottom)

    def _name_groups(self, header: list[str], taken: set[int]) -> None:
        """Put the names of groups of columns, which stand above the header, before names that repeat."""
        at = min(self.lines)
        while len(set(names := list(filter(None, header)))) < len(names) and at and at - 1 not in taken:
            line = self._page[at - 1]
            groups = [it for it in line if it.left > self._columns[0][1]]
            is_near = _gap(line, self._page[at]) < 1.5 and line[-1].left < self._columns[-1][1]
            if not (is_near and groups and all(len(self._under(it)) < 2 for it in line if it not in groups)):
                return
            for group, columns in zip(groups, self._shared_out(groups, header), strict=True):
                for column in columns:
                    header[column] = unwrapped([group.text, header[column]]).strip()
            at -= 1
            taken.add(at)

    def _shared_out(self, groups: list[Phrase], header: list[str]) -> list[list[int]]:
        """Return the columns of each group: equal shares of those that repeat, or else the nearest."""
        repeated = [at for at, name in enumerate(header) if at and header.count(name) > 1]
        size = len(repeated) // len(groups)
        shares = [repeated[n * size : (n + 1) * size] for n in range(len(groups))]
        if (
            size
            and size * len(groups) == len(repeated)
            and all(
                _overlaps(group, (self._columns[share[0]][0], self._columns[share[-1]][1]))
                for group, share in zip(groups, shares, strict=True)
            )
        ):
            return shares
        shares = [[] for _ in groups]
        for column, (left, right) in enumerate(self._columns):
            distances = [abs(it.left + it.right - left - right) for it in groups]
            nearest = distances.index(min(distances))
            if column in repeated or _overlaps(groups[nearest], (left, right)):
                shares[nearest].append(column)
        return shares

    def _doubt(self, lines: list[TableLine]) -> str:
        """Say why the columns cannot be trusted, if that is so."""
        figures = figure_columns(lines)
        rows = [it for it in self.lines.values() if len(it) > 1 and not self._is_total(it)]
        for line in rows:
            for phrase in line:
                under = self._under(phrase)
                if any(
                    is_figure(word.text) and figures & {*self._under(word)} - {*under[:1]}
                    for word in phrase.words
                ):
                    return msg('"{text}" runs over several columns', text=phrase.text[:60])
        wide = [it for line in rows for it in line if len(self._under(it)) > 1]
        if len(wide) > 1 and 5 * len(wide) > len(lines):
            return msg('"{text}" runs over several columns', text=wide[0].text[:60])
        crowded = [
            (one, other)
            for line in self.lines.values()
            for one, other in pairwise(line)
            if self._column_of(one) == self._column_of(other)
            and other.left - one.right > 1.5 * one.words[0].size
        ]
        for one, other in crowded:
            if is_figure(one.text) or is_figure(other.text) or 3 * len(crowded) > len(lines):
                return msg(
                    '"{text}" and "{other_text}" stand apart but under one heading',
                    text=one.text[:40],
                    other_text=other.text[:40],
                )
        return ""


def _look_like_rows(rows: list[list[TableLine]], figures: set[int], width: int) -> bool:
    """Tell a table from prose in columns, notes in a margin, and lines that happen to have gaps."""
    filled = [{column for line in row for column in line.cells} for row in rows]
    if figures and sum(len(columns) > 3 for columns in filled) > 2:  # however many notes stand between them
        return True
    if sum(len(columns) > 1 for columns in filled) < min(len(rows), max(0.6 * len(rows), 2)):
        return False
    if any(2 * sum(column in it.figures for row in rows for it in row) >= len(rows) for column in figures):
        return True
    # With no figures to go by, most cells must be filled, and those of some column short.
    cells = [
        [it.cells[column] for row in rows for it in row if column in it.cells] for column in range(width)
    ]
    has_keys = any(len(own) >= 0.8 * len(rows) and median(map(is_short, own)) > 0.5 for own in cells)
    is_full = sum(map(len, filled)) >= 0.7 * width * len(rows) and len(filled[0]) >= width - (width > 2)
    return has_keys and is_full and (len(rows) > 2 or width > 2)
