"""Adds up the rows of a simple grouped query before SQLite gets them, as SQLite would first sort them all.

Rows that agree in all other columns of the query become one row, which holds their count and their sums.
The query then adds up those.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial, reduce
from itertools import chain, compress
from typing import Any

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
_VALUES_IN_A_GROUP = 1000
_MOST_WAITING = 600_000  # values, before they are added up

Factors = tuple[SourceColumn, ...]  # the columns whose product is aggregated; none for COUNT(*)
_Groups = dict[Any, list[Any]]  # the numbers of each key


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

    def batches(self, part: TablePart) -> Iterator[list[Sequence[SqlValue]]]:
        """Yield the summed-up rows of one file, as columns."""
        products = dict.fromkeys(factors for factors, _ in self.measures if factors)
        sources = list(dict.fromkeys(chain((it.source for it in self.keys), *products)))
        columns = [self.stored[it].batches(part) for it in sources]
        rows: Counter[Any] = Counter()
        values: dict[Factors, _Groups] = {it: defaultdict(list) for it in products}
        waiting, width = 0, len(self.keys)
        for size, *batch in zip(part.batch_sizes, *columns, strict=True):
            keys = batch[0] if width == 1 else list(zip(*batch[:width], strict=True)) or [()] * size
            rows.update(keys)
            for factors, groups in values.items():
                _collect(groups, keys, [batch[sources.index(it)] for it in factors])
            # Few values fit into the processor's cache, but each group should get enough to be worth a row.
            waiting += size
            if waiting > min(_VALUES_IN_A_GROUP * len(rows), _MOST_WAITING // (1 + len(values))):
                yield self._add_up(rows, values)
                waiting = 0
        if rows:
            yield self._add_up(rows, values)

    def _add_up(self, rows: Counter[Any], values: dict[Factors, _Groups]) -> list[Sequence[SqlValue]]:
        columns: list[Sequence[SqlValue]] = []
        columns += [list(rows)] if len(self.keys) == 1 else zip(*rows, strict=True)
        for factors, measure in self.measures:
            if factors:
                columns.append(
                    [for_sqlite(measure(it)) if it else None for it in map(values[factors].get, rows)]
                )
            else:
                columns.append(list(rows.values()))
        rows.clear()
        for groups in values.values():
            groups.clear()
        return columns


def _collect(groups: _Groups, keys: Sequence[Any], factors: list[list[str]]) -> None:
    """Append each row's number or product to the list of its key. It runs no Python code for each row."""
    if not all(map(all, factors)):
        filled = list(map(all, zip(*factors, strict=True)))
        keys, factors = list(compress(keys, filled)), [list(compress(it, filled)) for it in factors]
    numbers: list[Iterator[Any]] = [map(float if len(factors) == 1 else Decimal, it) for it in factors]
    products = reduce(partial(map, DECIMALS.multiply), numbers)
    deque(map(list.append, map(groups.__getitem__, keys), products), maxlen=0)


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
