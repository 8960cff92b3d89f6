"""Tells a table's records from its totals, units, notes and rows with errors."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from deskhand.i18n import msg
from deskhand.tables.grid import GridLine, is_value, value_columns
from deskhand.tables.totals import SAMPLE_ROWS, find_later_totals, find_totals, has_total_word
from deskhand.text import DAMAGED, name_some

_SUMMED_ROWS = 5000  # of a longer batch, which a workbook gives, the rest is checked by its labels

_UNIT_WORD = (
    r"[kcmµμ]?(g|m[23²³]?|l|s|wh?|v|pa|hz)|t|h|min|hours?|days?|lbs?|oz|ft|°[cf]?|%|[$€£¥￥]|usd|eur|gbp|chf|cny"
    r"|rmb|jpy|pln|czk|sek|nok|dkk|inr|brl|cad|aud|zł|kč|kr|euros?|pcs?|pieces?|pièces?|each|ea|units?|unités?"
    r"|unidad(es)?|uds?|einheit|stk|stück|stuks|pz|szt|ks|std|years?|шт|кг|руб|单位|単位|万?元|円|个|個|件|台|箱|吨|千克|公斤"
)
_UNIT = re.compile(rf"[(\[（].*[)\]）]|(in |en )?({_UNIT_WORD})(\s?/\s?\w+)?[.:]?", re.I)
_MISSING = re.compile(r"#.*|n/?a|nan|null|tb[acd]", re.I)
_UNITS_LABEL = re.compile(r"[(\[（].*[)\]）]|(units?|unités?|unidad(es)?|einheit(en)?|单位|単位)\W*", re.I)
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


def starts_with_units(rows: Sequence[list[str]]) -> bool:
    """Tell whether the first row only has words such as `kg` or `(EUR)`, over columns of numbers."""
    numeric = value_columns([GridLine(0, row) for row in rows[1:SAMPLE_ROWS]])
    cells = {at: cell.strip() for at, cell in enumerate(rows[0] if rows else ()) if cell.strip(" -–")}
    over_numbers = [cell for at, cell in cells.items() if at in numeric]
    others = [cell for at, cell in cells.items() if at not in numeric]
    if not over_numbers or any(is_value(cell) or len(cell) > 20 for cell in over_numbers):
        return False
    if any(map(_MISSING.fullmatch, over_numbers)):
        return False
    if all(map(_UNITS_LABEL.fullmatch, others)):
        return True
    # One such word beside a name is a record, such as a shirt in size L.
    return len(set(over_numbers)) > 1 and all(map(_UNIT.fullmatch, over_numbers))


def find_non_records(rows: Sequence[list[str]]) -> list[NonRecord]:
    """List the rows that must not be entered unasked: units, totals, headings and those with errors."""
    totals = find_totals(rows)
    faults = dict.fromkeys(_find_headings(rows), msg("looks like a heading or a note, not a record"))
    faults |= dict.fromkeys(totals.sure, msg("looks like a total, not a record"))
    faults |= dict.fromkeys(
        totals.doubtful, msg("is labelled as a total, though it is not the sum of those above")
    )
    if starts_with_units(rows):
        faults[0] = msg("looks like the columns' units, not a record")
    for index, row in enumerate(rows):
        if damage := find_damage(row):
            faults.setdefault(index, damage)
    return [NonRecord(index + 1, fault) for index, fault in sorted(faults.items())]


def find_damage(row: Sequence[str]) -> str:
    """Describe a row's formula error or damaged character. Returns an empty text if it has neither."""
    text = "".join(row)
    if ("#" in text or ":5" in text) and (error := next(filter(_ERROR.fullmatch, map(str.strip, row)), "")):
        return msg("holds the formula error {error}", error=error)
    return msg("holds a damaged character ({damaged})", damaged=DAMAGED) if DAMAGED in text else ""


def _find_headings(rows: Sequence[list[str]]) -> list[int]:
    """Find the headings and notes among the rows with one cell. A contact with only a name is neither."""
    lines = [GridLine(index, row) for index, row in enumerate(rows)]
    single = [line for line in lines if line.filled == 1 < len(line.cells) and not is_value(line.first)]
    records = [line for line in lines[:SAMPLE_ROWS] if line.filled > 1]
    if not single or not records:
        return []
    places = [*(line.number for line in single), len(rows)]
    start_sections = places[0] == 0 and len(single) > 1 and all(b - a > 1 for a, b in pairwise(places))
    if start_sections and all(line.filled > 2 for line in records):
        return places[:-1]
    numeric = value_columns(records)
    has_capitals = any(line.first.isupper() for line in records)
    return [
        line.number
        for line in single
        if is_note(line.first)
        or line.first.endswith((":", "："))
        or (len(line.first) > 2 and not any(map(str.isalnum, line.first)))
        or (line.cell(0).isupper() and len(line.first) > 4 and not has_capitals)
        or (0 in numeric and line.cell(0))
    ]


class RecordFilter:
    """Takes totals and a row of units out of a table's batches, for a caller that computes on them.

    The first batch is checked by its arithmetic too, and later ones by their labels alone.
    """

    def __init__(self, columns: Sequence[str]) -> None:
        self._has_labels = len(columns) > 1
        self._seen = 0
        self._left_out: list[str] = []
        self._doubtful: list[str] = []

    def records(self, batch: list[list[str]]) -> list[list[str]]:
        """Return the next batch without its totals and units."""
        if not self._has_labels:
            return batch
        summed = 0 if self._seen else _SUMMED_ROWS
        totals = find_totals(batch[:summed])
        found = {*totals.sure, *(summed + at for at in find_later_totals(batch[summed:]))}
        if not self._seen and starts_with_units(batch):
            found.add(0)
        for names, indexes in ((self._left_out, sorted(found)), (self._doubtful, totals.doubtful)):
            names += [f"{self._seen + at + 1} ({GridLine(0, batch[at]).first[:40]})" for at in indexes]
        self._seen += len(batch)
        return [row for at, row in enumerate(batch) if at not in found] if found else batch

    def passes(self, columns: list[list[str]]) -> bool:
        """Tell whether rows that are given as columns surely hold no total. If not, use `records`."""
        if self._has_labels:
            # A row with no empty cell is a total only if its label is in one of the first two.
            labels = columns[:2] if all(map(all, columns)) else columns
            if not self._seen or any(map(has_total_word, labels)):
                return False
        self._seen += len(columns[0])
        return True

    @property
    def notes(self) -> list[str]:
        """Say which rows were left out so far, and which were kept in doubt."""
        notes = []
        if self._left_out:
            notes.append(msg("left out as totals or units: row {rows}", rows=name_some(self._left_out)))
        if self._doubtful:
            notes.append(
                msg(
                    "kept as records, since they are labelled as totals but do not add up: row {rows}",
                    rows=name_some(self._doubtful),
                )
            )
        return notes
