"""Finds which column each name in a query means, and what the query does with each column."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.columns import SourceColumn, SourceTable, column_key, loose_key
from deskhand.tables.query.syntax import (
    ARITHMETIC,
    LONGEST_NAME,
    ORDERING,
    PATTERNS,
    SqlNode,
    Syntax,
    clauses,
    split_alias,
    split_at_commas,
)
from deskhand.tables.values import CellKind


class Use(Enum):
    """Names what a query does with a value."""

    SHOWN = auto()
    MATCHED = auto()  # counted, grouped or tested for equality
    SPELLED = auto()  # searched or cut up as text
    SORTED = auto()
    COMPARED = auto()  # by size or date
    CALCULATED = auto()
    SUMMED = auto()
    MULTIPLIED = auto()  # by another column, within a sum


NEED_MEANING = frozenset((Use.SORTED, Use.COMPARED, Use.CALCULATED, Use.SUMMED, Use.MULTIPLIED))

SUMS = ("SUM", "TOTAL", "AVG", "MEDIAN", "STDEV", "STDDEV")
DATE_PARTS = ("YEAR", "QUARTER", "MONTH", "DAY")
TEXT_FUNCTIONS = ("REPLACE", "SUBSTR", "SUBSTRING", "LEFT", "RIGHT", "LENGTH", "INSTR", "LTRIM", "RTRIM")
_DATE_FUNCTIONS = ("DATE", "DATETIME", "DATE_TRUNC")
_NUMBER_FUNCTIONS = (*SUMS, *DATE_PARTS, "COUNT", "ROUND", "ABS", "FLOOR", "CEIL", "LENGTH", "JULIANDAY")
_PASS_ON = ("COALESCE", "IFNULL", "NULLIF", "TRIM", "LAG", "LEAD", "FIRST_VALUE", "LAST_VALUE")
_NEED_NO_MEANING = ("COUNT", "TYPEOF", "UPPER", "LOWER", "CONCAT", "GROUP_CONCAT", "STRING_AGG")
_LITERALS = (Syntax.STRING, Syntax.NUMBER)
_CHECKS = ("ISNUMBER", "ISDATE")
_TEXT_TYPES = ("TEXT", "VARCHAR", "CHAR", "STRING", "NVARCHAR")
_ISO_PIECES = ("1 4", "1 7", "1 10", "6 2", "6 5", "9 2", "4", "7", "10")  # as SUBSTR or LEFT cut them


def column_filter(tokens: list[SqlNode], with_star: bool = True) -> Callable[[str], bool]:
    """Return a test of whether a query may use a column, which works before any file has been read."""
    for before, token in pairwise(tokens):
        is_star = token.is_keyword("*") and before.word in ("SELECT", "DISTINCT", "ALL", ",", ".")
        if with_star and (is_star or token.word == "NATURAL"):
            return lambda _name: True
    words = [token.text for token in tokens]
    runs = {
        loose_key("".join(words[at : at + length]))
        for at in range(len(words))
        for length in range(1, LONGEST_NAME + 1)
    }
    return lambda name: loose_key(name) in runs


@dataclass
class _Scope:
    """Holds the tables that the names in one SELECT can come from."""

    tables: dict[str, SourceTable] = field(default_factory=dict)  # by the name that they have here
    has_subquery: bool = False  # it also reads the result of another SELECT
    outer: "_Scope | None" = None


class QueryUsage:
    """Holds what the names in a query mean, and how its columns are used."""

    def __init__(self, query: SqlNode, tables: Mapping[str, SourceTable]) -> None:
        """Analyse a query. The keys of `tables` are spelled by `column_key`."""
        self.tables = tables
        self.uses: dict[SourceColumn, set[Use]] = defaultdict(set)
        self.use_of: dict[SqlNode, Use] = {}  # what is done to each name where it stands
        self.equated: list[tuple[SqlNode, SqlNode]] = []
        self.joined: list[list[SourceColumn]] = []  # columns whose values must be able to equal each other
        self.named: dict[SqlNode, list[SourceColumn]] = {}
        self.aliases: dict[str, list[SqlNode]] = defaultdict(list)
        self._defined: dict[SqlNode, list[SqlNode]] = {}  # the expressions that an alias stands for
        self._seen: set[tuple[SqlNode, Use]] = set()
        self._collect_aliases(query)
        self._resolve(query, _Scope())
        self._visit(query, Use.SHOWN)
        self.joined += [self.columns(left) + self.columns(right) for left, right in self.equated]

    def columns(self, node: SqlNode) -> list[SourceColumn]:
        """Return the columns whose values an expression passes on unchanged."""
        return [column for origin in self._origins(node, set()) for column in self.named.get(origin, ())]

    def kind(self, node: SqlNode) -> CellKind | None:
        """Return what an expression gives, or None if that is not known."""
        kinds: set[CellKind | None] = set()
        for origin in self._origins(node, set()):
            kinds |= {column.kind for column in self.named.get(origin, ())}
            word = origin.text.upper()
            if origin.kind == Syntax.NUMBER or (origin.kind == Syntax.CALL and word in _NUMBER_FUNCTIONS):
                kinds.add(CellKind.NUMBER)
            elif origin.kind in (Syntax.CALL, Syntax.CAST) and word in _DATE_FUNCTIONS:
                kinds.add(CellKind.DATE)
            elif origin.kind == Syntax.OPERATION and word in ("*", "/"):
                kinds.add(CellKind.NUMBER)
        return kinds.pop() if len(kinds) == 1 else None

    def is_merged(self, node: SqlNode) -> bool:
        """Tell whether an expression uses columns, and all of them have merged cells."""
        columns = [column for part in node.walk() for column in self.columns(part)]
        return bool(columns) and all(column.has_merged_cells for column in columns)

    def _origins(self, node: SqlNode, seen: set[SqlNode]) -> Iterator[SqlNode]:
        if node in seen:
            return
        seen.add(node)
        inner = self._defined.get(node, [])
        if node.is_query:
            inner = [items[0][0] for items in _result_lists(node) if items[0]]
        elif node.kind == Syntax.GROUP and len(node.parts) == 1:
            inner = node.parts
        elif node.kind == Syntax.CALL and node.text.upper() in (*_PASS_ON, "MIN", "MAX"):
            inner = node.parts[:1]
        yield node
        for part in inner:
            yield from self._origins(part, seen)

    def _collect_aliases(self, query: SqlNode) -> None:
        for group in (node for node in query.walk() if node.is_query):
            # The first SELECT of a UNION names the columns of all.
            for items in zip(*_result_lists(group), strict=False):
                expression, alias = split_alias(items[0])
                values = [item[0] for item in items if item]
                if alias:
                    self.aliases[column_key(alias.text)] += values
                elif len(values) > 1 and expression and expression[0].kind == Syntax.NAME:
                    self.aliases[column_key(expression[0].text)] += values
                self.equated += [(values[0], other) for other in values[1:]]
            for body in (body for keyword, _, body in clauses(group.parts) if keyword == "WITH"):
                # In `WITH s(a, b) AS (SELECT ...)`, what looks like a call names the columns.
                for head, *_, last in (item for item in split_at_commas(body) if len(item) > 1):
                    names = [node for node in head.parts if not node.is_keyword(",")]
                    for name, *results in zip(names, *_result_lists(last), strict=False):
                        self.aliases[column_key(name.text)] += [item[0] for item in results if item]

    def _resolve(self, node: SqlNode, scope: _Scope, prefers_alias: bool = False) -> None:
        if node.is_query:
            self._resolve_query(node, scope)
        elif node.kind == Syntax.NAME:
            self._resolve_name(node, scope, prefers_alias)
        elif node.kind == Syntax.CALL and node.text.upper() in (*SUMS, "MIN", "MAX"):
            for part in node.parts:  # SUM('Amount') and SUM(2024) can only mean the column
                is_literal = part.kind == Syntax.STRING or (part.kind == Syntax.NUMBER and part.text != "1")
                if is_literal and len(node.parts) == 1 and self._find(part, scope):
                    part.kind, part.quote = Syntax.NAME, "`"
        elif node.kind == Syntax.CALL and len(node.parts) == 1 and node.parts[0].kind == Syntax.STAR:
            return
        elif node.kind == Syntax.OPERATION and node.text != "||" and node.parts[1].kind in _LITERALS:
            self._refuse_quoted_name(node.parts[0], scope)
        elif node.kind == Syntax.STAR:
            table = scope.tables.get(column_key(node.qualifier))
            tables = [table] if table else [] if node.qualifier else scope.tables.values()
            self.named[node] = [column for table in tables for column in table.columns.values()]
        if not node.is_query:
            for part in (*node.parts, *node.tail):
                self._resolve(part, scope, prefers_alias and node.kind != Syntax.CALL)

    def _resolve_query(self, query: SqlNode, outer: _Scope) -> None:
        selects: list[list[tuple[str, list[SqlNode]]]] = [[]]
        for keyword, _, body in clauses(query.parts):
            if keyword == "SELECT":
                selects.append([])
            selects[-1].append((keyword, body))
        for select in selects:
            scope = _Scope(outer=outer, has_subquery=len(selects) > 2)
            for keyword, body in select:
                for item in split_at_commas(body) if keyword in ("FROM", "JOIN") else ():
                    self._add_table(item, scope)
            for keyword, body in select:
                self._resolve_clause(keyword, body, scope)

    def _resolve_clause(self, keyword: str, body: list[SqlNode], scope: _Scope) -> None:
        if any(node.is_keyword("NATURAL") for node in body):
            for key in {key for table in scope.tables.values() for key in table.columns}:
                self._join([table.columns[key] for table in scope.tables.values() if key in table.columns])
        for item in split_at_commas(body):
            if item and keyword in ("GROUP", "ORDER"):
                self._refuse_quoted_name(item[0], scope)
            for node in split_alias(item)[0] if keyword == "SELECT" else item:
                if keyword not in ("FROM", "JOIN", "WITH") or node.kind == Syntax.GROUP:
                    self._resolve(node, scope, keyword in ("ORDER", "HAVING"))
                for name in node.parts if keyword == "USING" else ():
                    self._join(self.columns(name))

    def _refuse_quoted_name(self, node: SqlNode, scope: _Scope) -> None:
        """Refuse `GROUP BY 'Region'` and `'Price' > 5`, which SQLite would run on that word."""
        if node.kind == Syntax.STRING and (self._find(node, scope) or column_key(node.text) in self.aliases):
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("'{text}' in single quotes is a text, not the column", text=node.text),
                msg('write "{text}" wherever the column is meant', text=node.text),
            )

    def _join(self, columns: list[SourceColumn]) -> None:
        self.joined.append(columns)
        for column in columns:
            self.uses[column].add(Use.MATCHED)

    def _add_table(self, item: list[SqlNode], scope: _Scope) -> None:
        nodes = [node for node in item if node.kind != Syntax.KEYWORD]
        if nodes and (table := self.tables.get(column_key(nodes[0].text))):
            scope.tables[column_key(nodes[-1].text)] = table
        else:
            scope.has_subquery = True

    def _resolve_name(self, node: SqlNode, scope: _Scope, prefers_alias: bool) -> None:
        self.named[node] = self._find(node, scope)
        may_be_alias = prefers_alias or scope.has_subquery or not self.named[node]
        if may_be_alias and column_key(node.qualifier) not in scope.tables:
            self._defined[node] = self.aliases.get(column_key(node.text), [])

    def _find(self, node: SqlNode, scope: _Scope) -> list[SourceColumn]:
        table = scope.tables.get(column_key(node.qualifier))
        tables = [table] if table else [] if node.qualifier else list(scope.tables.values())
        if not table and scope.has_subquery:
            tables = list(self.tables.values())
        key = column_key(node.text)
        found = [table.columns[key] for table in tables if key in table.columns]
        if not found and key not in self.aliases:
            loose = loose_key(key)
            found = [it for table in tables for it in table.columns.values() if loose_key(it.name) == loose]
            found = found if len({column_key(it.name) for it in found}) == 1 else []
        return found or (self._find(node, scope.outer) if scope.outer else [])

    def _visit(self, node: SqlNode, use: Use, is_direct: bool = True) -> None:
        """Note a use of an expression. It is not direct if it came by way of an alias or a position."""
        if is_direct:
            self.use_of[node] = use
        elif (node, use) in self._seen:
            return
        self._seen.add((node, use))
        for column in self.named.get(node, ()):
            self.uses[column].add(use)
        for expression in self._defined.get(node, ()):
            self._visit(expression, use, False)
        if node.kind == Syntax.GROUP:
            self._visit_group(node, use, is_direct)
        else:
            for part, its_use in self._uses_of_parts(node, use):
                self._visit(part, its_use, is_direct)
        for part in node.tail:
            self._visit(part, Use.MATCHED, is_direct)

    def _visit_group(self, group: SqlNode, use: Use, is_direct: bool) -> None:
        results: list[list[SqlNode]] = []
        if group.is_query and any(
            it.is_keyword("DISTINCT", "UNION", "EXCEPT", "INTERSECT") for it in group.parts
        ):
            use = Use.MATCHED if use == Use.SHOWN else use
        for keyword, _, body in clauses(group.parts):
            items = split_at_commas(body)
            results = items if keyword == "SELECT" else results
            its_use = {"": use, "SELECT": use, "ORDER": Use.SORTED}.get(keyword, Use.MATCHED)
            for node in body:
                self._visit(node, its_use, is_direct)
            for first in (item[0] for item in items if item and keyword in ("ORDER", "GROUP")):
                if first.kind == Syntax.NUMBER and first.text.isdecimal():
                    self._visit_position(results, int(first.text), its_use)

    def _visit_position(self, results: list[list[SqlNode]], position: int, use: Use) -> None:
        """Note the use of a result column in `ORDER BY 2`."""
        places: list[SqlNode | SourceColumn] = []
        for first in (item[0] for item in results if item):
            places += self.named.get(first, []) if first.kind == Syntax.STAR else [first]
        for place in places[position - 1 : position]:
            if isinstance(place, SqlNode):
                self._visit(place, use, False)
            else:
                self.uses[place].add(use)

    def _uses_of_parts(self, node: SqlNode, use: Use) -> Iterator[tuple[SqlNode, Use]]:
        passed_on = Use.MATCHED if use == Use.SHOWN else use
        if node.kind == Syntax.CASE:
            for before, part in zip([node, *node.parts], node.parts, strict=False):
                yield part, passed_on if before.is_keyword("THEN", "ELSE") else Use.MATCHED
            return
        if node.kind == Syntax.OPERATION:
            its_use = self._use_by_operator(node, use)
        elif node.kind == Syntax.CAST:
            its_use = Use.SPELLED if node.text.startswith(_TEXT_TYPES) else _in_calculation(use)
        else:
            its_use = self._use_by_function(node, passed_on)
        yield from ((part, its_use) for part in node.parts)

    def _use_by_operator(self, node: SqlNode, use: Use) -> Use:
        left, right = node.parts[:2]
        if node.text in ARITHMETIC:
            # A merged price holds for each of its rows when it is multiplied by their quantities.
            is_scaled = node.text in ("+", "-") or Syntax.NUMBER in (left.kind, right.kind)
            if is_scaled or self.is_merged(node):
                return _in_calculation(use)
            return Use.MULTIPLIED if use == Use.SUMMED else Use.CALCULATED
        if node.text in ORDERING:
            return Use.COMPARED
        if node.text in PATTERNS:
            is_iso = right.text[:4].isdecimal() and right.text[4:5] == "-"
            return Use.SORTED if is_iso and self.kind(left) == CellKind.DATE else Use.SPELLED
        if node.text != "||":
            is_list = right.kind == Syntax.GROUP and not right.is_query
            self.equated += [(left, other) for other in (right.parts if is_list else [right])]
        return Use.MATCHED

    def _use_by_function(self, node: SqlNode, passed_on: Use) -> Use:
        name = node.text.upper()
        if name in SUMS:
            return Use.SUMMED
        if name in (*_PASS_ON, "IIF", "IF"):
            return passed_on
        if name in _NEED_NO_MEANING:
            return Use.MATCHED
        if name in TEXT_FUNCTIONS:
            piece = " ".join(part.text for part in node.parts if part.kind == Syntax.NUMBER)
            is_iso = piece in _ISO_PIECES and name != "RIGHT" and (" " in piece or name == "LEFT")
            return Use.COMPARED if is_iso and self.kind(node.parts[0]) == CellKind.DATE else Use.SPELLED
        if name in ("ROUND", "ABS"):
            return _in_calculation(passed_on)
        return Use.CALCULATED if name in _CHECKS else Use.COMPARED


def _in_calculation(use: Use) -> Use:
    return use if use in (Use.SUMMED, Use.MULTIPLIED) else Use.CALCULATED


def _result_lists(query: SqlNode) -> list[list[list[SqlNode]]]:
    """Return the result columns of each SELECT that a query joins with UNION or the like."""
    return [split_at_commas(body) for keyword, _, body in clauses(query.parts) if keyword == "SELECT"]
