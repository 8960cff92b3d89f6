"""Tells a table's records from its totals, units, notes and rows with errors."""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, compress, filterfalse, repeat
from operator import contains, itemgetter
from typing import NamedTuple

from deskhand.tables.grid import GridLine, is_value, value_columns
from deskhand.text import DAMAGED, name_some

_SAMPLE_ROWS = 60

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
    rf"\W*(({_BEFORE})[- ]?)?({_TOTAL_WORDS}|gesamtergebnis)( ({_AFTER}))?({_SCOPE})?\W*"
    r"|.+ ((sub-?)?total|summe|totaal|итог)\W*|.+(合计|总计|小计|汇总|合計|小計|總計|集計|합계|소계)\W*"
    r"|(sub-?total|sous-total|zwischensumme|summe|итого) .+",
    re.I,
)
_MENTIONS_TOTAL = re.compile(rf"{_TOTAL_WORDS}|\b(all|alle|overall|ergebnis|result)\b|[计計Σ∑]", re.I)
_SPACED_IDEOGRAPHS = re.compile(r"(?<=[\u4e00-\ud7a3])\s+(?=[\u4e00-\ud7a3]\W*$)")
_OTHER_SUMMARY = re.compile(
    r"(average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|平均值?"
    r"|übertrag|(carried|brought) forward)\W*",
    re.I,
)
_UNIT_WORD = (
    r"[kcmµμ]?(g|m[23²³]?|l|s|wh?|v|pa|hz)|t|h|min|hours?|days?|lbs?|oz|ft|°[cf]?|%|[$€£¥￥]|usd|eur|gbp|chf|cny"
    r"|rmb|jpy|pln|czk|sek|nok|dkk|inr|brl|cad|aud|zł|kč|kr|euros?|pcs?|pieces?|pièces?|each|ea|units?|unités?"
    r"|unidad(es)?|uds?|einheit|stk|stück|stuks|pz|szt|ks|std|years?|шт|кг|руб|单位|単位|万?元|円|个|個|件|台|箱|吨|千克|公斤"
)
_UNIT = re.compile(rf"[(\[（].*[)\]）]|(in |en )?({_UNIT_WORD})(\s?/\s?\w+)?[.:]?", re.I)
# Excel and Calc write their errors in the user's language, also into a CSV file.
_ERROR = re.compile(
    r"#(N/[AD]|N\.?[VBD]|N/B|NAME\?|NOM(E|BRE)?[?!]|NAAM\?|¿NOMBRE\?|ИМЯ\?|Н/Д|PUUTTUU!|SAKNAS!|GETTING_DATA"
    r"|¡?(DIV|DEEL|ДЕЛ|DZIEL)/0!|¡?(REF|VALUE|NUM|NULL|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN|ERROR|WERT"
    r"|BEZUG|ZAHL|ÜBERLAUF|VALEUR|NUL|VALORE?|NULO|NÚM|RIF|WAARDE|VERW|GETAL|ARG|ADR|ЗНАЧ|ССЫЛКА|ЧИСЛО)!|#{3,})"
    r"|(Err|Fehler):5\d\d"
)
_NOTE = re.compile(
    r"(notes?|sources?|remarks?|legend|quelle|hinweis|anmerkung|stand|fuente|fonte|notas?|remarque|bron|uwagi?"
    r"|примечание|источник|注意?|备注|说明|(数据|资料)?来源|制表人?|审核人?|填表人|備考|出典)\s?\d?\s?[:：]"
    r"|(page|seite|página|pagina) \d+( ?(of|von|de|di|sur|/) ?\d+)?$|第\s?\d+\s?页"
    r"|((report )?(generated|printed|exported|prepared|created|approved|erstellt|gedruckt))"
    r"( (on|by|at|am|von)\b|:| \d)"
    r"|\W*end of (the )?(report|file|list|data)|\(?\d+ (rows?|records?)( affected| selected| found)?\W*$"
    r"|[*†※©]|copyright\b|(打印|导出|制表)(时间|日期)",
    re.I,
)


class NonRecord(NamedTuple):
    """Names a row that is no ordinary record, and says why."""

    number: int  # the first row under the header is 1
    fault: str


def is_note(text: str) -> bool:
    """Tell whether a cell starts as a footnote or a page's footer does."""
    return bool(_NOTE.match(text))


def is_total_label(text: str) -> bool:
    """Tell whether a cell says Total, Subtotal or the like, in any common language."""
    return len(text) < 120 and bool(_TOTAL.fullmatch(_SPACED_IDEOGRAPHS.sub("", text.strip())))


def is_total(row: Sequence[str]) -> bool:
    """Tell whether a row is a word such as Total and some sums, whatever the rows around it hold."""
    cells = [cell for cell in map(str.strip, row) if cell.strip("-–—/")]
    words = [at for at, cell in enumerate(cells) if not is_value(cell)]
    if not words or not is_total_label(cells[words[-1]]):
        return False
    if len(cells) == 1:
        return len(row) > 1
    if words[-1] == len(cells) - 1:
        return len(words) == 1 and len(cells) < len(row)
    # A whole row of other cells, such as `2024-01-31, Total, 52.10`, may be a payment to that company.
    # `North, Total, 13` is a subtotal, but `Ann, Sum, 30` is a person.
    is_subtotal = words == [0, 1] and not re.fullmatch("s[ou]m+a?", cells[1], re.I)
    return words[-1] == 0 or len(cells) < len(row) or is_subtotal


def starts_with_units(rows: Sequence[list[str]]) -> bool:
    """Tell whether the first row only has words such as `kg` or `(EUR)`, over columns of numbers."""
    numeric = value_columns([GridLine(0, row) for row in rows[1:_SAMPLE_ROWS]])
    cells = {at: cell.strip() for at, cell in enumerate(rows[0] if rows else ()) if cell.strip(" -–")}
    over_numbers = [cell for at, cell in cells.items() if at in numeric]
    others = [cell for at, cell in cells.items() if at not in numeric]
    if not over_numbers or any(map(is_value, over_numbers)):
        return False
    return all(map(_UNIT.fullmatch, over_numbers)) or all(map(_UNIT.fullmatch, others))


def find_totals(rows: Sequence[list[str]]) -> Iterator[int]:
    """Yield the index of each total or subtotal, which its label or its arithmetic gives away."""
    sample = [GridLine(0, row) for row in rows[:_SAMPLE_ROWS]]
    numeric = value_columns(sample)
    usual = [
        at
        for at in range(len(rows[0]) if rows else 0)
        if sum(bool(it.cell(at)) for it in sample) * 2 > len(sample)
    ]
    whole, group = _RunningSums(), _RunningSums()
    for index, row in enumerate(rows):
        amounts = {at: amount for at in numeric if (amount := _amount(row[at])) is not None}
        is_last = index == len(rows) - 1
        if is_total(row) or any(_adds_up(row, amounts, sums, usual, is_last) for sums in (group, whole)):
            yield index
            group = _RunningSums()
        else:
            whole.add(amounts)
            group.add(amounts)


def find_non_records(rows: Sequence[list[str]]) -> list[NonRecord]:
    """List the rows that must not be entered unasked: units, totals, headings and those with errors."""
    faults = dict.fromkeys(find_totals(rows), "looks like a total, not a record")
    if starts_with_units(rows):
        faults[0] = "looks like the columns' units, not a record"
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    has_full_rows = sum(count > 2 for count in filled) * 2 > len(rows)
    for index, row in enumerate(rows):
        text = "".join(row)
        if ("#" in text or ":5" in text) and (
            error := next(filter(_ERROR.fullmatch, map(str.strip, row)), "")
        ):
            faults.setdefault(index, f"holds the formula error {error}")
        elif DAMAGED in text:
            faults.setdefault(index, f"holds a damaged character ({DAMAGED})")
        elif _OTHER_SUMMARY.fullmatch(GridLine(0, row).first) and _only_values_follow(row):
            faults.setdefault(index, "looks like a summary, not a record")
        elif filled[index] == 1 < len(row) and (has_full_rows or is_note(text.strip())):
            faults.setdefault(index, "has only one cell, and looks like a heading or a note, not a record")
    return [NonRecord(index + 1, fault) for index, fault in sorted(faults.items())]


class RecordFilter:
    """Takes totals and a row of units out of a table's batches, for a caller that computes on them.

    The first batch is checked by its arithmetic too, and later ones by their labels alone.
    """

    def __init__(self, columns: Sequence[str]) -> None:
        self._has_labels = len(columns) > 1
        self._seen = 0
        self._left_out: list[str] = []

    def records(self, batch: list[list[str]]) -> list[list[str]]:
        """Return the next batch without its totals and units."""
        if not self._has_labels:
            return batch
        if self._seen:
            found = {at for at in _with_total_words(batch) if is_total(batch[at])}
        else:
            found = {*find_totals(batch), *([0] if starts_with_units(batch) else [])}
        self._left_out += [
            f"{self._seen + at + 1} ({GridLine(0, batch[at]).first[:40]})" for at in sorted(found)
        ]
        self._seen += len(batch)
        return [row for at, row in enumerate(batch) if at not in found] if found else batch

    def passes(self, columns: list[list[str]]) -> bool:
        """Tell whether rows that are given as columns surely hold no total. If not, use `records`."""
        if self._has_labels:
            # A row with no empty cell is a total only if its label is in one of the first two.
            labels = columns[:2] if all(map(all, columns)) else columns
            if not self._seen or any(map(_has_total_label, labels)):
                return False
        self._seen += len(columns[0])
        return True

    @property
    def notes(self) -> list[str]:
        """Say which rows were left out so far."""
        return [f"left out as totals or units: row {name_some(self._left_out)}"] if self._left_out else []


def _with_total_words(rows: list[list[str]]) -> Iterable[int]:
    """Return the rows that may have a total's label. It runs no Python code for each row."""
    # A row with no empty cell is a total only if its label is in one of the first two.
    cells = chain(map(itemgetter(0), rows), map(itemgetter(1), rows), *filterfalse(all, rows))
    found: set[int] = set()
    for stem in _stems_in(cells):
        lines = map(str.lower, map("".join, rows))
        found.update(compress(range(len(rows)), map(contains, lines, repeat(stem))))
    return found


def _has_total_label(cells: list[str]) -> bool:
    return any(
        stem in cell.lower() and is_total_label(cell) for stem in _stems_in(cells) for cell in set(cells)
    )


def _stems_in(cells: Iterable[str]) -> Iterable[str]:
    text = "".join(cells).encode(errors="replace").translate(None, b"0123456789-.,/:").decode().lower()
    return filter(text.__contains__, _STEMS)


class _RunningSums:
    """Adds up each column of some records."""

    def __init__(self) -> None:
        self.count = 0
        self.sums: dict[int, Decimal] = {}

    def add(self, amounts: dict[int, Decimal]) -> None:
        """Add a record's amounts."""
        self.count += bool(amounts)
        for at, amount in amounts.items():
            self.sums[at] = self.sums.get(at, 0) + amount


def _adds_up(
    row: list[str], amounts: dict[int, Decimal], above: _RunningSums, usual: list[int], is_last: bool
) -> bool:
    """Tell whether a row's numbers are the sums of those above it, and hardly by chance."""
    matches = [amount for at, amount in amounts.items() if amount and amount == above.sums.get(at)]
    if not matches:
        return False
    words = [cell for cell in row if cell.strip() and not is_value(cell)]
    has_gaps = any(not row[at].strip() for at in usual)
    if any(map(_MENTIONS_TOTAL.search, words)) and (above.count > 1 or any(map(is_total_label, words))):
        return True
    if above.count < 2:
        return False
    if has_gaps and not words:
        return True
    # Small whole numbers add up by chance: 1, 2, 3. And an order of 100, 200 and 300 is no rarity.
    is_striking = any(len(amount.normalize().as_tuple().digits) > 2 for amount in matches)
    if len(words) > 1 or not (is_striking or (len(matches) > 1 and above.count > 2)):
        return False
    return has_gaps or (is_last and above.count > 2)


def _only_values_follow(row: list[str]) -> bool:
    _, *rest = filter(str.strip, row)
    return bool(rest) and all(map(is_value, rest))


def _amount(text: str) -> Decimal | None:
    """Read a cell as a number. A last mark with three digits after it is taken to group them."""
    found = re.fullmatch(r"(\D{0,5})(\d[\d.,'’\s]{0,30}?)(?:[.,](\d\d?|\d{4,15}))?\D{0,5}", text.strip())
    if not found or not is_value(text):
        return None
    sign = "-" if set(found[1]) & set("-−(") else ""
    return Decimal(f"{sign}{re.sub(r'[^0-9]', '', found[2]) or 0}.{found[3] or 0}")
