"""Adds up the rows of a simple grouped query before SQLite gets them, as SQLite would first sort them all.

Rows that agree in all other columns of the query become one row, which holds their count and their sums.
The query then adds up those.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial, reduce
from itertools import chain, compress, repeat
from operator import mul
from typing import Any

from deskhand.tables.batches import JOINT
from deskhand.tables.columns import SourceColumn, TablePart, column_key
from deskhand.tables.query.functions import DECIMALS, SqlValue, exact_sum, for_sqlite
from deskhand.tables.query.storage import StoredColumn, quote
from deskhand.tables.query.syntax import SqlNode, Syntax, clauses
from deskhand.tables.query.usage import DATE_PARTS, TEXT_FUNCTIONS, QueryUsage

# For each aggregate: what a summed-up row holds for it, and how the query gets its result from those.
_AGGREGATES: dict[str, tuple[tuple[Callable[[Any], Any], ...], str]] = {
    "COUNT": ((len,), "coalesce(sum({0}), 0)"),
    "SUM": ((exact_sum,), "exact_sum({0})"),
    "AVG": ((exact_sum, len), "calculate('/', exact_sum({0}), sum({1}))"),
    "MIN": ((min,), "min({0})"),
    "MAX": ((max,), "max({0})"),
}
_SCALARS = {*TEXT_FUNCTIONS, *DATE_PARTS, "ROUND", "ABS", "STRFTIME", "DATE", "DATE_TRUNC"}
_SCALARS |= {"UPPER", "LOWER", "TRIM", "COALESCE", "IFNULL", "NULLIF"}
_ROWS_IN_A_GROUP = 500
_MOST_WAITING = 400_000  # values, before they are added up

Factors = tuple[SourceColumn, ...]  # the columns whose product is aggregated; none for COUNT(*)


@dataclass
class RowSummary:
    """Says how the rows of a query's only table are summed up."""

    keys: list[StoredColumn]
    measures: dict[tuple[Factors, Callable[[Any], Any]], str]  # each with the name of its column
    calls: dict[SqlNode, str]  # the SQL that takes the place of each aggregate
    stored: Mapping[SourceColumn, StoredColumn]

    @property
    def definitions(self) -> list[str]:
        """Return the columns for CREATE TABLE."""
        return [*(key.definition for key in self.keys), *self.measures.values()]

    @cached_property
    def _in_cents(self) -> bool:
        """Tell whether all numbers can be taken as whole ones, which are faster than floats or decimals."""
        return all(it.places is not None for factors, _ in self.measures for it in factors)

    def batches(self, part: TablePart) -> Iterator[list[Sequence[SqlValue]]]:
        """Yield the summed-up rows of one file, as columns."""
        products = list(dict.fromkeys(factors for factors, _ in self.measures if factors))
        sources = list(dict.fromkeys(chain((it.source for it in self.keys), *products)))
        columns = [
            self.stored[it].batches(part, as_cents=self._in_cents and at >= len(self.keys))
            for at, it in enumerate(sources)
        ]
        groups: dict[str, list[Any]] = defaultdict(list)  # for each row in turn, its number of each product
        waiting, has_gaps, width = 0, False, len(self.keys)
        for size, *batch in zip(part.batch_sizes, *columns, strict=True):
            keys = batch[0] if width == 1 else map(JOINT.join, zip(*batch[:width], strict=True))
            lists = map(groups.__getitem__, keys if width else repeat("", size))
            is_full = all(map(all, batch[width:]))
            numbers = [
                _numbers([batch[sources.index(it)] for it in each], is_full, self._in_cents)
                for each in products
            ]
            if len(numbers) > 1:  # either way, no Python code runs for each row
                deque(map(list.extend, lists, zip(*numbers, strict=True)), maxlen=0)
            else:
                deque(map(list.append, lists, numbers[0] if numbers else repeat(1)), maxlen=0)
            waiting, has_gaps = waiting + size, has_gaps or not is_full
            # Few values fit into the processor's cache, but each group should get enough to be worth a row.
            if waiting > min(_ROWS_IN_A_GROUP * len(groups), _MOST_WAITING // max(len(products), 1)):
                yield self._add_up(groups, products, has_gaps)
                groups.clear()
                waiting, has_gaps = 0, False
        if groups:
            yield self._add_up(groups, products, has_gaps)

    def _add_up(
        self, groups: dict[str, list[Any]], products: list[Factors], has_gaps: bool
    ) -> list[Sequence[SqlValue]]:
        columns: list[Sequence[SqlValue]] = []
        columns += zip(*(key.split(JOINT) for key in groups), strict=True) if self.keys else ()
        step = max(len(products), 1)
        for factors, measure in self.measures:
            start = products.index(factors) if factors else 0
            lists = (values[start::step] if step > 1 else values for values in groups.values())
            if has_gaps and factors:
                lists = ([it for it in values if it is not None] for values in lists)
            if self._in_cents and measure is not len:
                scale = 10 ** sum(it.places or 0 for it in factors)
                whole = sum if measure is exact_sum else measure
                columns.append([_divide(whole(values), scale) if values else None for values in lists])
            else:
                columns.append([for_sqlite(measure(values)) if values else None for values in lists])
        return columns


def _divide(number: int, scale: int) -> int | float:
    return number / scale if number % scale else for_sqlite(number // scale)


def _numbers(factors: list[list[str]], is_full: bool, in_cents: bool) -> Iterable[float | Decimal | None]:
    """Return each row's number, or the exact product of its numbers. It is None where a cell is empty."""
    if not is_full:
        filled = list(map(all, zip(*factors, strict=True)))
        numbers = iter(_numbers([list(compress(cells, filled)) for cells in factors], True, in_cents))
        return [next(numbers) if is_filled else None for is_filled in filled]
    if in_cents:
        whole: list[Iterable[int]] = [map(int, cells) for cells in factors]
        return reduce(partial(map, mul), whole)
    if len(factors) == 1:
        return map(float, factors[0])
    decimals: list[Iterable[Decimal]] = [map(Decimal, cells) for cells in factors]
    return reduce(partial(map, DECIMALS.multiply), decimals)


def plan_summary(
    query: SqlNode, usage: QueryUsage, stored: Mapping[SourceColumn, StoredColumn]
) -> RowSummary | None:
    """Plan the summary for a query of one table. Returns None if the query may need its single rows."""
    nodes = list(query.walk())[1:]
    sources = [body for keyword, _, body in clauses(query.parts) if keyword == "FROM"]
    if len(usage.tables) != 1 or len(sources) != 1 or any(it.is_keyword(",") for it in sources[0]):
        return None
    if column_key(sources[0][0].text if sources[0] else "") not in usage.tables or any(
        it.is_query
        or it.word in ("ROWID", "OID", "_ROWID_")
        or it.is_keyword("JOIN", "WITH", "OVER", "FILTER", "UNION", "EXCEPT", "INTERSECT")
        for it in nodes
    ):
        return None
    summary = RowSummary([], {}, {}, stored)
    for call in (it for it in nodes if it.kind == Syntax.CALL and it.text.upper() not in _SCALARS):
        factors = _factors(call, usage, stored)
        if factors is None or call.text.upper() not in _AGGREGATES or call.tail:
            return None
        measures, template = _AGGREGATES[call.text.upper()]
        names = (
            summary.measures.setdefault((factors, it), quote(f" {len(summary.measures)}")) for it in measures
        )
        summary.calls[call] = template.format(*names)
    inside = {node for call in summary.calls for node in call.walk()}
    keys = dict.fromkeys(it for node in nodes if node not in inside for it in usage.named.get(node, ()))
    # A column that is also filtered on, as in `WHERE amount > 0`, would leave almost as many rows.
    if not summary.calls or any(it in keys for factors, _ in summary.measures for it in factors):
        return None
    summary.keys = [stored[it] for it in keys]
    return None if any(it.kind == Syntax.STAR and it not in inside for it in nodes) else summary


def _factors(call: SqlNode, usage: QueryUsage, stored: Mapping[SourceColumn, StoredColumn]) -> Factors | None:
    """Return the columns of numbers that a call such as SUM(a * b) multiplies, or None if it does more."""
    if len(call.parts) != 1:
        return None
    if call.parts[0].kind == Syntax.STAR:
        return () if call.text.upper() == "COUNT" else None
    factors = []
    for node in call.parts[0].walk():
        if node.kind == Syntax.OPERATION and node.text == "*":
            continue
        named = usage.named.get(node, []) if node.kind == Syntax.NAME else []
        if len(named) != 1 or not stored[named[0]].is_numeric or next(named[0].strays(), None):
            return None
        factors += named
    return tuple(factors)
