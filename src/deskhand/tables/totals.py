"""Finds a table's totals and subtotals, by their labels, their empty cells and their arithmetic."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cache
from itertools import chain, compress, dropwhile, filterfalse, islice, pairwise, repeat, takewhile
from operator import contains, itemgetter
from typing import NamedTuple

from deskhand.tables.grid import GridLine, is_value, value_columns

SAMPLE_ROWS = 60

_TOTAL_WORDS = (
    "total|totals|totale|totales|totali|totais|totaux|totaal|totalt|sum|summe|summa|suma|soma|somma|somme"
    "|gesamt|gesamtbetrag|razem|ogółem|celkem|spolu|mezisoučet|součet|összesen|yhteensä|i alt|toplam|ukupno"
    "|skupaj|kokku|jumlah|tổng|tổng cộng|итого|итог|всего|всього|разом|общо|σύνολο|المجموع|الإجمالي"
    '|סה״כ|סה"כ|कुल|รวม|合计|总计|小计|共计|累计|总额|汇总|合計|小計|總計|総計|集計|합계|소계|총계'
)
# Every total's label holds one of these, which can be looked for far faster than the pattern.
_STEMS = {word[:4] for word in _TOTAL_WORDS.split("|") if not word.startswith(("summ", "suma"))}
_BEFORE = "grand|sub|sous|sotto|gran|net|page|running|zwischen|gesamt|end|ins|teil"
_BEFORE += "|del|tussen|eind|ara|genel|под|общий"
_AFTER = (
    r"g[ée]n[ée]rale?|geral|complessivo|parziale|parcial|końcowa|ht|ttc|netto|brutto|net|gross|due|amount"
)
_SCOPE = r"\s?[(（].*[)）]|\s?[:：].*| (for|of|für|pour|по|in[ck]l|ex[ck]l)\b.+| \d[\d-]*( \w+)?"
_TOTAL = re.compile(
    rf"\W*(({_BEFORE})[- ]?)?({_TOTAL_WORDS}|gesamtergebnis)( ({_AFTER})){{0,2}}({_SCOPE})?\W*"
    r"|(sub-?total|sous-total|zwischensumme|summe|итого) .+|.+ (sub-?total|summe|итог)\W*"
    r"|.+(合计|总计|小计|合計|小計|總計|합계|소계)\W*",
    re.I,
)
_PERSONAL_NAME = re.compile("s[ou]m+a?", re.I)
# "North Total" and "Total sales" are totals, but "Colgate Total" and "Total Care Ltd" are not.
_TOTAL_WORD = re.compile(rf"\b({_TOTAL_WORDS}|all|alle|overall|ergebnis|result)\b|汇总|集計|^[计計Σ∑]$", re.I)
_ENDS_IN_TOTAL = re.compile(r".+ (total|totaal)\W*|.+(汇总|集計)", re.I)
_SPACED_IDEOGRAPHS = re.compile(r"(?<=[\u4e00-\ud7a3])\s+(?=[\u4e00-\ud7a3]\W*$)")
_AVERAGE = re.compile(r"(average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|平均值?)\W*", re.I)
_CARRIED = re.compile(r"(übertrag|(balance )?(carried|brought) forward)\W*", re.I)
_AMOUNT = re.compile(r"(\D{0,5})(\d[\d.,'’\s]{0,30}?)(?:[.,](\d\d?|\d{4,15}))?\D{0,5}")
_MOST_WORDS = 3  # the cells of a total that are not numbers
_MOST_CHARGES = 4  # such as tax and shipping, between an invoice's subtotal and its total


class Totals(NamedTuple):
    """Holds the indexes of a table's totals, and of the rows that have only the label of one."""

    sure: list[int]
    doubtful: list[int]


def is_total_label(text: str) -> bool:
    """Tell whether a cell says Total, Subtotal or the like, in any common language."""
    return len(text) < 120 and bool(_TOTAL.fullmatch(_SPACED_IDEOGRAPHS.sub("", text.strip())))


def is_total(row: Sequence[str]) -> bool:
    """Tell whether a row is a word such as Total and some sums, for where the rows above are not at hand."""
    cells = _filled_cells(row)
    words = [cell for cell in cells if not is_value(cell)]
    if len(words) != 1 or len(row) == 1:
        return False
    if _PERSONAL_NAME.fullmatch(words[0]) or _ENDS_IN_TOTAL.fullmatch(words[0]):
        return len(cells) * 2 <= len(row) > 2
    return is_total_label(words[0]) and (words[0] == cells[0] or not row[0].strip())


def find_totals(rows: Sequence[list[str]]) -> Totals:
    """Find the totals among rows that start at the table's top."""
    found = Totals([], [])
    if not rows or len(rows[0]) < 2:
        return found
    search = _TotalSearch(rows)
    for index in range(len(rows)):
        verdict = search.judge(index)
        if verdict is not False:
            (found.sure if verdict else found.doubtful).append(index)
    found.sure.extend(search.charges(found.sure))
    found.sure.sort()
    return found


def find_later_totals(rows: list[list[str]]) -> list[int]:
    """Find the totals by their labels alone, in rows far down a long table."""
    return sorted(
        at
        for at in _with_total_words(rows)
        if is_total(rows[at]) or (at and _names_group(rows[at], rows[at - 1]))
    )


def has_total_word(cells: list[str]) -> bool:
    """Tell quickly whether any of many cells may be a total's label."""
    return any(
        stem in cell.lower() and _may_be_label(cell) for stem in _stems_in(cells) for cell in set(cells)
    )


class _TotalSearch:
    """Judges a table's rows from the top down. It adds up records only when a row may be their total."""

    def __init__(self, rows: Sequence[list[str]]) -> None:
        self._rows = rows
        sample = rows[:SAMPLE_ROWS]
        self._numeric = value_columns([GridLine(0, row) for row in sample])
        records = list(takewhile(lambda row: not is_total(row), dropwhile(is_total, sample))) or sample
        self._usual = [
            at for at in range(len(rows[0])) if sum(bool(it[at].strip()) for it in records) * 2 > len(records)
        ]
        self._whole, self._group = _RunningSums(), _RunningSums()
        self._added = 0  # the index of the first row that is not in the sums yet
        self._is_value, self._may_be_label = cache(is_value), cache(_may_be_label)

    def judge(self, index: int) -> bool | None:
        """Tell whether a row is a total. Returns None if only its label says so."""
        row, is_last = self._rows[index], index == len(self._rows) - 1
        words = list(islice(filterfalse(self._is_value, _filled_cells(row)), _MOST_WORDS + 1))
        if len(words) > _MOST_WORDS:
            return False
        label = next(filter(self._may_be_label, words), "")
        is_nameless = self._usual and not row[self._usual[0]].strip()
        if not label and (len(words) > 1 or not (is_last or is_nameless)):
            return False
        for record in self._rows[self._added : index]:
            amounts = self._amounts(record)
            self._whole.add(amounts)
            self._group.add(amounts)
        self._added = index
        verdict = self._judge_label(index, label, words) if label else self._is_bare_sum(row, words, is_last)
        if verdict:
            self._group, self._added = _RunningSums(), index + 1
        return verdict

    def charges(self, totals: list[int]) -> list[int]:
        """Return the rows such as VAT between the last totals, which leave the same cells empty as they."""
        found: list[int] = []
        for top, bottom in pairwise(totals[-3:] if totals[-1:] == [len(self._rows) - 1] else ()):
            gaps, between = self._gaps(self._rows[top]), range(top + 1, bottom)
            if gaps and len(between) <= _MOST_CHARGES:
                found += between if all(self._gaps(self._rows[at]) == gaps for at in between) else ()
        return found

    def _judge_label(self, index: int, label: str, words: list[str]) -> bool | None:
        """Judge a row with a word such as Total or Average. The plainer the label, the less must fit."""
        row = self._rows[index]
        amounts, gaps = self._amounts(row), len(self._gaps(row))
        is_first, is_last = _filled_cells(row)[0] == label, index == len(self._rows) - 1
        is_alone = len(words) == 1 and (is_first or not row[0].strip())
        if _CARRIED.fullmatch(label):
            return is_alone
        if _AVERAGE.fullmatch(label):
            follows_total = self._whole.count and not self._group.count
            return is_alone and bool(amounts) and bool(gaps or follows_total or self._is_mean(amounts))
        if index and _names_group(row, self._rows[index - 1]) and (gaps or is_total_label(label)):
            return True
        sums = self._matches(amounts)
        if is_total_label(label) and not _PERSONAL_NAME.fullmatch(label):
            if sums and (is_first or gaps or self._group.count > 1):
                return True
            if is_alone:  # A list of petrol stations has a full row for Total, too.
                return True if gaps or is_last or index == 0 or label.lower() != "total" else None
            is_placed = (is_first and is_last) or (gaps > 0 and len(words) == 2)
            return None if is_placed and self._exceeds(amounts) else False
        is_total_like = is_total_label(label) or bool(_ENDS_IN_TOTAL.fullmatch(label))
        if is_alone and ((sums and gaps) or (is_total_like and amounts and gaps > 1)):
            return True
        is_likely = (is_alone and (is_last or is_total_like)) or any(map(_is_striking, sums))
        if sums and self._whole.count > 1 and is_likely:
            return True
        is_placed = is_last or gaps > 0 or not _PERSONAL_NAME.fullmatch(label)
        return None if is_total_like and is_alone and is_placed and self._exceeds(amounts) else False

    def _is_bare_sum(self, row: list[str], words: list[str], is_last: bool) -> bool:
        """Tell whether a row with no known label adds up the rows above it, and hardly by chance."""
        amounts = self._amounts(row)
        sums = self._matches(amounts, least=2)
        if not sums or len(sums) * 2 < len(amounts):
            return False
        gaps = self._gaps(row)
        if not words:
            is_likely = is_last or len(sums) == len(amounts)
            return gaps[:1] == self._usual[:1] and is_likely and max(map(abs, sums)) > 2
        # Small whole numbers add up by chance: 1, 2, 3. And an order of 100, 200 and 300 is no rarity.
        is_striking = any(map(_is_striking, sums)) or (len(sums) > 1 and self._whole.count > 2)
        return is_striking and (len(gaps) > 1 or (is_last and (bool(gaps) or self._whole.count > 2)))

    def _matches(self, amounts: dict[int, Decimal], least: int = 1) -> list[Decimal]:
        """Return the amounts that are the sums of their columns, but for the rounding of shown values."""
        return [
            amount
            for at, amount in amounts.items()
            if amount
            and any(it.counts[at] >= least and it.is_sum(at, amount) for it in (self._group, self._whole))
        ]

    def _exceeds(self, amounts: dict[int, Decimal]) -> bool:
        """Tell whether each amount is at least its sum, as in a total that counts filtered rows too."""
        sums = self._group.sums
        return bool(sums and amounts) and all(
            abs(it) >= abs(sums.get(at, Decimal())) for at, it in amounts.items()
        )

    def _is_mean(self, amounts: dict[int, Decimal]) -> bool:
        whole = self._whole
        return whole.count > 1 and all(
            abs(whole.sums.get(at, 0) / Decimal(whole.count) - amount) <= _last_place(amount) / 2
            for at, amount in amounts.items()
        )

    def _gaps(self, row: list[str]) -> list[int]:
        """Return the columns that a row leaves empty, though records fill them."""
        return [at for at in self._usual if not row[at].strip(" -–—/")]

    def _amounts(self, row: list[str]) -> dict[int, Decimal]:
        return {at: amount for at in self._numeric if (amount := _amount(row[at])) is not None}


class _RunningSums:
    """Adds up each column of some records."""

    def __init__(self) -> None:
        self.count = 0
        self.counts: Counter[int] = Counter()  # of each column's amounts that are not zero
        self.sums: dict[int, Decimal] = {}

    def add(self, amounts: dict[int, Decimal]) -> None:
        """Add a record's amounts."""
        self.count += bool(amounts)
        for at, amount in amounts.items():
            self.counts[at] += bool(amount)
            self.sums[at] = self.sums.get(at, 0) + amount

    def is_sum(self, column: int, amount: Decimal) -> bool:
        """Tell whether an amount is a column's sum. One with cents may be off by two of them."""
        slack = 2 * _last_place(amount) if _last_place(amount) < Decimal("0.1") and abs(amount) > 1 else 0
        return column in self.sums and abs(self.sums[column] - amount) <= slack


def _filled_cells(row: Sequence[str]) -> list[str]:
    return [cell for cell in map(str.strip, row) if cell.strip("-–—/")]


def _may_be_label(text: str) -> bool:
    return len(text) < 60 and bool(
        _TOTAL_WORD.search(text) or is_total_label(text) or _AVERAGE.match(text) or _CARRIED.match(text)
    )


def _names_group(row: list[str], above: list[str]) -> bool:
    """Tell whether a row's only words are a total's label and a name from the row above: `North Total`."""
    words = " ".join(cell for cell in _filled_cells(row) if not is_value(cell))
    name, labels = _TOTAL_WORD.subn("", words)
    return labels == 1 and name.strip(" :-") in set(_filled_cells(above[:3])) and words not in above


def _is_striking(amount: Decimal) -> bool:
    """Tell whether an amount has too many digits to be the sum of others by chance."""
    digits = amount.normalize().as_tuple().digits
    return len(digits) > 3 or (len(digits) == 3 and digits[-1] != 5)


def _last_place(amount: Decimal) -> Decimal:
    return Decimal(1).scaleb(int(amount.as_tuple().exponent))


def _amount(text: str) -> Decimal | None:
    """Read a cell as a number. A last mark with three digits after it is taken to group them."""
    found = _AMOUNT.fullmatch(text.strip())
    if not found or not is_value(text):
        return None
    sign = "-" if set(found[1]) & set("-−(") else ""
    return Decimal(f"{sign}{re.sub(r'[^0-9]', '', found[2]) or 0}.{found[3] or ''}")


def _with_total_words(rows: list[list[str]]) -> Iterable[int]:
    """Return the rows that may have a total's label. It runs no Python code for each row."""
    # A row with no empty cell is a total only if its label is in one of the first two.
    cells = chain(map(itemgetter(0), rows), map(itemgetter(1), rows), *filterfalse(all, rows))
    found: set[int] = set()
    for stem in _stems_in(cells):
        lines = map(str.lower, map("".join, rows))
        found.update(compress(range(len(rows)), map(contains, lines, repeat(stem))))
    return found


def _stems_in(cells: Iterable[str]) -> Iterable[str]:
    text = "".join(cells).encode(errors="replace").translate(None, b"0123456789-.,/:").decode().lower()
    # That a letter is missing shows many times as fast as that a word is.
    return (stem for stem in _STEMS if stem[0] in text and stem[-1] in text and stem in text)
