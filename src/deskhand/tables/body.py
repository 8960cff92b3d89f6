"""Follows a table down from its header, and leaves out notes, repeated headers and other tables."""

import re
from collections.abc import Callable, Sequence
from itertools import compress, takewhile
from operator import itemgetter, not_

from deskhand.tables.column_names import is_column_name
from deskhand.tables.grid import Block, GridLine, is_value, is_year, join_blocks, value_columns
from deskhand.tables.non_records import is_note
from deskhand.tables.totals import is_total, is_total_label

_PART_ROWS = 5000
_MOST_HELD = 40  # more short lines in a row than this are records with empty cells
_NO_VALUE = re.compile(r"[-–—?.]+|n\.?/?[ad]\.?|nan|null|none|tb[acd]|unknown|pending|k\.\s?a\.|无|#.+", re.I)
_SENTENCE = re.compile(r"(\S+ ){3}|\S+ \S.*[.!]$|.*[。，：；]|[\u4e00-\u9fff]{12}")


class TableBody:
    """Takes the blocks under a header, and gives back those of their rows that belong to the table.

    A line that may be a note or another header is held until the lines after it have told which it is.
    `fit` gives a row the table's width. With `is_literal`, only empty rows are left out.
    """

    def __init__(
        self,
        header: Sequence[GridLine],
        title: Sequence[GridLine],
        sample: Sequence[GridLine],
        width: int,
        fit: Callable[[int, list[str]], list[str]],
        *,
        is_literal: bool,
    ) -> None:
        self.width, self._fit, self._is_literal = width, fit, is_literal
        self._header = [_stripped(line.cells) for line in header]
        self._names = {cell for cells in self._header for cell in cells if cell}
        self._named = max(map(len, self._header), default=0)
        self._title = {line.text for line in title}
        self.names = header[0].cells if header else []
        # Where most rows follow an empty one, a gap means nothing.
        self.is_spaced = len(sample) > 2 and sum(line.after_gap for line in sample[1:]) * 2 > len(sample)
        start = [*sample[:1], *takewhile(lambda line: not line.after_gap, sample[1:])]
        self._sample = sample if self.is_spaced else start
        self._values = value_columns(self._sample)
        # A column by whose cell a repeated header shows.
        self._key = next((at for at in range(width) if header and header[0].cell(at)), 0)
        self._key_names = {line.cell(self._key).strip() for line in header} - {""}
        self._full = max((line.filled for line in (*header, *self._sample)), default=0)
        self._records_look_like_notes = any(
            is_note(line.first) and line.filled == self._full > 1 for line in self._sample[:-1]
        )
        self._held: list[GridLine] = []
        self._after_gap = False
        self._last: list[str] = []
        self.repeated_headers = 0
        self.footer: list[GridLine] = []
        self.next_header: GridLine | None = None  # of another table, at which this one has ended
        self.possible_header: GridLine | None = None  # which was kept as a record

    def pass_over(self, skip: Callable[["TableBody"], int]) -> int:
        """Let a source skip the next ordinary records, unless a line is held. Returns their count."""
        if self._held or not (count := skip(self)):
            return 0
        self._after_gap, self._last = False, []
        return count

    def is_record(self, cells: list[str]) -> bool:
        """Tell whether a row that is not empty is a record, whatever stands around it."""
        if self._is_literal:
            return True
        line = GridLine(0, cells)
        return not (self._is_aside(line) or (not self.is_spaced and self._may_be_header(line)))

    def has_only_records(self, columns: list[list[str]]) -> bool:
        """Tell whether rows that are given as columns are all ordinary records, without looking at each."""
        keys = list(map(str.strip, columns[self._key]))
        if not all(keys) or any(name in keys for name in self._key_names):
            return False
        return all(self.is_record([cells[at] for cells in columns]) for at in (0, -1))

    def take(self, block: Block) -> Block:
        """Return the table's rows among these, and any that were held before them."""
        if len(block.rows) > _PART_ROWS:  # so that one odd row slows only its own part
            parts = [slice(at, at + _PART_ROWS) for at in range(0, len(block.rows), _PART_ROWS)]
            return join_blocks([self.take(Block(block.numbers[it], block.rows[it])) for it in parts])
        if plain := self._plain_records(block):
            self._after_gap, self._last = False, plain.rows[-1]
            return plain
        kept: list[tuple[int, list[str]]] = []
        for number, cells in zip(*block, strict=True):
            if self.next_header:
                break
            if not "".join(cells).strip():
                self._after_gap = not self.is_spaced
                continue
            is_usual = len(cells) - cells.count("") == self._full and not (self._after_gap or self._held)
            if self._is_literal or (
                is_usual and self._names.isdisjoint(map(str.strip, cells[: self._key + 1]))
            ):
                kept.append((number, cells))
            else:
                self._weigh(GridLine(number, cells, self._after_gap), kept)
            self._after_gap = False
        return self._block(kept)

    def finish(self) -> Block:
        """Decide on the lines that are still held at the table's end, and return the records among them."""
        held, self._held = self._held, []
        start = next((at for at in range(len(held)) if self._starts_footer(held, at)), len(held))
        self.footer += held[start:]
        return self._block([(line.number, line.cells) for line in held[:start]])

    def _plain_records(self, block: Block) -> Block | None:
        """Return a block's rows if all are ordinary records or empty, without looking at each one."""
        rows = block.rows
        widths = set(map(len, rows))
        if self._held or self.next_header or not rows or max(widths) > self.width:
            return None
        if widths != {self.width}:
            for row in compress(rows, map(self.width.__ne__, map(len, rows))):
                row.extend([""] * (self.width - len(row)))
        keys = list(map(str.strip, map(itemgetter(self._key), rows)))
        suspects = [rows[0], rows[-1]]
        if not all(keys):
            texts = list(map(str.strip, map("".join, rows)))
            block = Block(list(compress(block.numbers, texts)), list(compress(rows, texts)))
            if not self.is_spaced:
                suspects += compress(rows[1:], map(not_, texts))
        if any(name in keys for name in self._key_names):
            return None
        is_plain = all(self.is_record(row) for row in suspects if any(map(str.strip, row)))
        return block if is_plain and any(map(str.strip, rows[-1])) else None

    def _block(self, kept: list[tuple[int, list[str]]]) -> Block:
        rows = [cells if len(cells) == self.width else self._fit(number, cells) for number, cells in kept]
        self._last = rows[-1] if rows else self._last
        return Block([number for number, _ in kept], rows)

    def _weigh(self, line: GridLine, kept: list[tuple[int, list[str]]]) -> None:
        """Keep a line, hold it or drop it, and settle the lines that are held before it."""
        held = self._held
        if self._full > 1 and _stripped(line.cells) in self._header:
            self.repeated_headers += _stripped(line.cells) == self._header[0]
            while held and (held[-1].text in self._title or is_note(held[-1].first)):
                held.pop()
            return
        signs = self._signs_of_header(held[-1], line) if held and not line.after_gap else 0
        if signs == 1:
            self.possible_header = self.possible_header or held[-1]
        elif signs:
            self.next_header = held.pop()
            # What stands between the last gap and that header is the other table's title.
            gap = max((at for at, each in enumerate(held) if each.after_gap), default=len(held))
            if not (self.next_header.after_gap and held[gap:] and self._is_marked(held[gap])):
                del held[gap:]
            return
        is_apart = line.after_gap or any(each.after_gap for each in held)
        if len(held) < _MOST_HELD and (self._is_aside(line) or (is_apart and self._may_be_header(line))):
            if line.filled > 1 and held and held[-1].filled > 1 and not self._is_aside(line):
                self._release(kept)
                if not line.after_gap:
                    kept.append((line.number, line.cells))
                    return
            held.append(line)
        else:
            self._release(kept)
            kept.append((line.number, line.cells))

    def _release(self, kept: list[tuple[int, list[str]]]) -> None:
        kept += [(line.number, line.cells) for line in self._held]
        self._held.clear()

    def _is_aside(self, line: GridLine) -> bool:
        """Tell whether a line may be a note or a title: it has one cell, or some that start as notes do."""
        filled = line.filled
        return self._full > 1 and (filled == 1 or (filled != self._full and self._is_marked(line)))

    def _is_marked(self, line: GridLine) -> bool:
        return not self._records_look_like_notes and is_note(line.first)

    def _may_be_header(self, line: GridLine) -> bool:
        cells = [cell for cell in map(str.strip, line.cells) if cell]
        has_years = bool(self._names.intersection(cells))
        return len(cells) == len(set(cells)) > 1 and not any(
            (is_value(cell) and not (has_years and is_year(cell)))
            or _NO_VALUE.fullmatch(cell)
            or (at == 0 and is_total_label(cell))
            for at, cell in enumerate(cells)
        )

    def _signs_of_header(self, line: GridLine, below: GridLine) -> int:
        """Count the signs that a held line is the header of another table. A record may show one too."""
        if self._is_aside(line) or below.filled < 2:
            return 0
        filled = {at for at in range(len(line.cells)) if line.cell(at)}
        above = {at: [row.cell(at) for row in self._sample] for at in filled}
        names = sum(
            line.cell(at).strip() in self._names
            or (is_column_name(line.cell(at)) and not any(map(is_column_name, above[at])))
            for at in filled
        )
        words_among_values = [at for at in filled & self._values if all(map(is_value, above[at]))]
        values_among_words = [
            at
            for at in filled
            if is_value(below.cell(at)) and all(it and not is_value(it) for it in above[at])
        ]
        is_wider = max(filled) >= self._named
        signs = bool(names) + (names * 2 > len(filled)) + 2 * is_wider
        signs += len(words_among_values) + len(values_among_words)
        has_title = len(self._held) > 1 and self._held[-2].filled == 1
        is_narrower = max(len(_stripped(it.cells)) for it in (line, below)) < self._named
        return signs and signs + has_title + is_narrower

    def _starts_footer(self, held: Sequence[GridLine], at: int) -> bool:
        """Tell whether a held line is a note, and not a last record that has only one cell."""
        line = held[at]
        if line.filled > 1 or is_value(line.first):
            return self._is_marked(line)
        if self._is_marked(line) or line.text in self._title or (at == 0 and is_total(self._last)):
            return True
        if not any(map(str.isalnum, line.first)):  # a rule, or the end of a Markdown block
            return True
        column = line.cells.index(next(cell for cell in line.cells if cell.strip()))
        above = [row.cell(column) for row in self._sample if row.filled > 1]
        if column in self._values and line.after_gap:
            return True
        is_sentence = _SENTENCE.match(line.first) and not any(map(_SENTENCE.match, above))
        is_long = len(line.first) > 2 * max(map(len, above), default=0) + 20
        return bool(above and is_sentence and (line.after_gap or is_long or column in self._values))


def _stripped(cells: list[str]) -> list[str]:
    stripped = [cell.strip() for cell in cells]
    while stripped and not stripped[-1]:
        stripped.pop()
    return stripped
