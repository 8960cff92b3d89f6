"""Spells a parsed query for SQLite, so that it means what its writer would expect of a spreadsheet."""

import re
from collections.abc import Mapping

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.columns import SourceColumn, ambiguity_error, column_key
from deskhand.tables.query.functions import ALPHABETICAL
from deskhand.tables.query.storage import StoredColumn, quote
from deskhand.tables.query.syntax import (
    ARITHMETIC,
    EQUALITY,
    ORDERING,
    PATTERNS,
    SqlNode,
    Syntax,
    clauses,
    split_alias,
    split_at_commas,
)
from deskhand.tables.query.usage import SUMS, QueryUsage, Use
from deskhand.tables.values import CellKind, ColumnProfile, Conventions, read_cell

# The functions that run under another name.
_FUNCTIONS = {
    "SUM": "exact_sum",
    "TOTAL": "exact_sum",
    "AVG": "exact_avg",
    "STDDEV": "stdev",
    "IF": "iif",
    "LEFT": "left_part",
    "RIGHT": "right_part",
    "STRING_AGG": "group_concat",
}
_AGGREGATES = (*SUMS, "COUNT", "MIN", "MAX", "GROUP_CONCAT", "STRING_AGG")
_DATE_ARGUMENT = {"DATE": 0, "DATETIME": 0, "JULIANDAY": 0, "STRFTIME": 2}  # its place, with commas counted
_DATE_FIELDS = "YmdHMSfjJswW%"  # those that every SQLite knows; it gives NULL for others
_ISO_START = re.compile(r"[0-9]{4}(-[0-9]{2}.*)?")
_NUMBER_TYPE = re.compile(r"REAL|FLOAT|DOUBLE|DEC|NUM|MONEY")


def literal(text: str) -> str:
    """Quote a string for SQL."""
    return "'" + text.replace("'", "''") + "'"


class SqlWriter:
    """Writes the SQL that runs in the place of a query."""

    def __init__(
        self,
        sql: str,
        usage: QueryUsage,
        stored: Mapping[SourceColumn, StoredColumn],
        conventions: Conventions,
        written_calls: Mapping[SqlNode, str],
    ) -> None:
        self._written_calls = written_calls
        self.notes: list[str] = []
        self.sums: dict[str, SqlNode] = {}  # what SUM, MIN or MAX takes, by the name of its result
        self._sql = sql
        self._usage = usage
        self._stored = stored
        self._conventions = conventions
        self._results: dict[str, SqlNode] = {}  # while HAVING is written, the result columns by alias

    def write(self, query: SqlNode) -> str:
        """Return the SQL for a whole query."""
        return self._clauses(query)

    def _all(self, nodes: list[SqlNode]) -> str:
        return " ".join(map(self._node, nodes))

    def _node(self, node: SqlNode) -> str:
        match node.kind:
            case Syntax.NAME:
                written = self._name(node)
            case Syntax.STAR:
                written = f"{quote(node.qualifier)}.*" if node.qualifier else "*"
            case Syntax.STRING:
                written = literal(node.text)
            case Syntax.GROUP:
                written = f"({self._clauses(node)})"
            case Syntax.CASE:
                is_searched = any(it.is_keyword("WHEN") for it in node.parts[:1])
                written = f"CASE {(self._condition if is_searched else self._all)(node.parts)} END"
            case Syntax.CAST:
                written = self._cast(node)
            case Syntax.CALL:
                return self._written_calls.get(node) or self._call(node)
            case Syntax.OPERATION:
                return self._operation(node)
            case _:
                written = node.text
        return f"{written} {self._all(node.tail)}".rstrip()

    def _clauses(self, group: SqlNode) -> str:
        written = []
        results: list[list[SqlNode]] = []
        is_compound = any(node.is_keyword("UNION", "EXCEPT", "INTERSECT") for node in group.parts)
        for keyword, head, body in clauses(group.parts):
            written += [node.text for node in head]
            if keyword == "SELECT":
                results = split_at_commas(body)
                written.append(", ".join(map(self._result, results)))
            elif keyword == "ORDER":
                written.append(
                    ", ".join(self._term(it, results, is_compound) for it in split_at_commas(body))
                )
            elif keyword == "HAVING":
                written.append(self._having(body, results))
            elif keyword in ("WHERE", "ON"):
                written.append(self._condition(body))
            elif keyword == "WITH":  # what looks like a call is a name with its columns
                written += [
                    f"{quote(it.text)}({self._all(it.parts)})" if it.kind == Syntax.CALL else self._node(it)
                    for it in body
                ]
            else:
                written.append(self._all(body))
        return " ".join(written).strip()

    def _condition(self, nodes: list[SqlNode]) -> str:
        """Write conditions, in which a column of words such as TRUE or yes may stand alone."""
        written = []
        for at, node in enumerate(nodes):
            is_test = not at or nodes[at - 1].is_keyword("WHEN", "AND", "OR", "NOT")
            is_alone = is_test and all(it.is_keyword("THEN", "AND", "OR") for it in nodes[at + 1 : at + 2])
            is_word = is_alone and self._usage.kind(node) == CellKind.TEXT
            written.append(f"truth({self._node(node)})" if is_word else self._node(node))
        return " ".join(written)

    def _result(self, item: list[SqlNode]) -> str:
        """Write a result column. One that has no name is named as it was written, not as it is rewritten."""
        expression, alias = split_alias(item)
        if not alias and (len(item) != 1 or item[0].kind in (Syntax.STAR, Syntax.KEYWORD)):
            return self._all(item)
        first = item[0]
        name = alias.text if alias else self._sql[first.start : first.end]
        if first.kind == Syntax.NAME and not alias:
            name = next((column.name for column in self._usage.named.get(first, ())), first.text)
        if (
            first.kind == Syntax.CALL
            and first.text.upper() in ("SUM", "MIN", "MAX")
            and len(first.parts) == 1
        ):
            self.sums[column_key(name)] = first.parts[0]
        return f"{self._all(expression)} AS {quote(name)}"

    def _having(self, body: list[SqlNode], results: list[list[SqlNode]]) -> str:
        """Write HAVING, where `amount` means `SUM(amount) AS amount` and not some row's amount."""
        named = (split_alias(item) for item in results)
        outer, self._results = (
            self._results,
            {column_key(it.text): value[0] for value, it in named if it and value},
        )
        written = self._all(body)
        self._results = outer
        return written

    def _term(self, item: list[SqlNode], results: list[list[SqlNode]], is_compound: bool) -> str:
        """Write a term of ORDER BY. Words sort as in a dictionary, and empty cells come last."""
        if not item:
            return ""
        first = item[0]
        meant = first if is_compound else _result_meant(first, results)
        kind = self._usage.kind(meant or first)
        has_collation = any(node.is_keyword("COLLATE") for node in first.walk())
        if has_collation or is_compound or not meant:
            written = self._node(first) + ("" if has_collation else f" COLLATE {ALPHABETICAL}")
        elif kind not in (CellKind.NUMBER, CellKind.DATE):
            written = f"sort_key({self._node(meant)})"  # far fewer calls than a collation takes
        elif self._has_strays(meant):
            written = f"fitting('{kind}', {self._node(meant)})"
        else:
            written = self._node(first)
        has_nulls = any(node.is_keyword("NULLS") for node in item)
        return f"{written} {self._all(item[1:])}" + ("" if has_nulls else " NULLS LAST")

    def _has_strays(self, node: SqlNode) -> bool:
        return any(next(column.strays(), None) for column in self._usage.columns(node))

    def _name(self, node: SqlNode) -> str:
        if not node.qualifier and (result := self._results.get(column_key(node.text))):
            return f"({self._without_aliases([result])})"
        named = self._usage.named.get(node, [])
        written = quote(named[0].name if named else node.text)
        written = f"{quote(node.qualifier)}.{written}" if node.qualifier else written
        use, kind = self._usage.use_of.get(node), self._usage.kind(node)
        if kind not in (CellKind.NUMBER, CellKind.DATE):
            return written
        if use == Use.SPELLED:
            for column in self._usage.columns(node):
                written = f"as_typed({list(self._stored).index(column)}, {written})"
        return f"checked('{kind}', {written})" if use == Use.COMPARED and self._has_strays(node) else written

    def _without_aliases(self, nodes: list[SqlNode]) -> str:
        outer, self._results = self._results, {}
        written = self._all(nodes)
        self._results = outer
        return written

    def _cast(self, node: SqlNode) -> str:
        value = self._node(node.parts[0])
        if node.text.startswith(("DATE", "TIMESTAMP")):
            return f"date(as_date({value}))" if node.text == "DATE" else f"as_date({value})"
        if "INT" in node.text or "SIGNED" in node.text:
            return f"CAST(to_number({value}) AS INTEGER)"
        if _NUMBER_TYPE.match(node.text):
            places = re.search(r",(\d+)\)", node.text)
            return f"round(to_number({value}), {places[1]})" if places else f"to_number({value})"
        return f"CAST({value} AS {node.text})"

    def _call(self, node: SqlNode) -> str:
        name = node.text.upper()
        parts = list(
            map(self._without_aliases if name in _AGGREGATES else self._all, ([it] for it in node.parts))
        )
        if name == "STRFTIME" and node.parts:
            parts[0] = self._date_format(node.parts[0])
        # SQLite gives NULL for what is no date. A number may be one, by a modifier such as 'unixepoch'.
        if (at := _DATE_ARGUMENT.get(name, len(parts))) < len(parts) and self._usage.columns(node.parts[at]):
            kind = self._usage.kind(node.parts[at])
            if kind != CellKind.DATE and (kind != CellKind.NUMBER or at == len(parts) - 1):
                parts[at] = f"as_date({parts[at]})"
        arguments = " ".join(parts)
        function = _FUNCTIONS.get(name, name.lower())
        if function.startswith("exact_") and self._may_have_empty_frame(node):
            native = function.removeprefix("exact_")
            return f"round({native}(calculate('', {arguments})) {self._all(node.tail)}, 9)"
        return f"{function}({arguments}) {self._all(node.tail)}".rstrip()

    def _date_format(self, node: SqlNode) -> str:
        if self._is_misquoted(node) and "%" in node.text:
            node.kind = Syntax.STRING
        fields = re.findall("%(.)", node.text) if node.kind == Syntax.STRING else []
        if unknown := next((it for it in fields if it not in _DATE_FIELDS), None):
            hint = msg("use %Y, %m, %d, %H, %M, %S, %j (day of the year), %w (weekday) or %W (week)")
            raise DeskhandError(
                Code.INVALID_ARGS, msg("STRFTIME has no field %{unknown}", unknown=unknown), hint
            )
        return self._node(node)

    def _may_have_empty_frame(self, call: SqlNode) -> bool:
        """Tell whether a window may hold no row, where sqlite3 crashes in a function written in Python."""
        if not any(node.is_keyword("OVER") for node in call.tail):
            return False
        words = [node.text for node in call.walk() if node.kind == Syntax.KEYWORD]
        is_named = not any(node.kind == Syntax.GROUP and not node.is_query for node in call.tail[-1:])
        is_based = any(part.kind == Syntax.NAME for part in call.tail[-1].parts[:1])
        is_one_sided = words.count("PRECEDING") > 1 or words.count("FOLLOWING") > 1
        return is_named or is_based or is_one_sided or "FILTER" in words or "EXCLUDE" in words

    def _operation(self, node: SqlNode) -> str:
        left, right = node.parts[:2]
        if node.text in ARITHMETIC:
            return self._calculation(node)
        if node.text == "||":
            return f"concat({', '.join(map(self._node, _chain(node, ('||',))[1]))})"
        if node.text in PATTERNS:
            if self._is_misquoted(right) and "%" in right.text:
                self._take_as_text(right)
            operator = node.text.removeprefix("NOT ")
            test = f"{self._node(left)} {operator} {self._all([right, *node.tail])}"
            return f"(({test}) IS NOT 1)" if node.text.startswith("NOT") else test
        if node.text in (*EQUALITY, *ORDERING):
            return self._comparison(node)
        return f"{self._node(left)} {node.text} {self._node(right)}"

    def _calculation(self, node: SqlNode) -> str:
        operators, operands = _chain(node, ARITHMETIC)
        written = list(map(self._node, operands))
        if {"+", "-"} & set(operators) and not self._usage.is_merged(node):
            for at, operand in enumerate(operands):  # the rest of a merged cell is empty, and adds nothing
                if self._usage.is_merged(operand) and self._usage.use_of.get(operand) == Use.SUMMED:
                    written[at] = f"coalesce({written[at]}, 0)"
        return f"calculate('{operators}', {', '.join(written)})"

    def _comparison(self, node: SqlNode) -> str:
        """Write a comparison, with each literal spelled as the column beside it is stored."""
        left, *others = node.parts
        operator = node.text
        if operator.endswith("IN"):
            listed = others[0]
            is_list = listed.kind == Syntax.GROUP and not listed.is_query
            values = " ".join(self._beside(it, left) for it in listed.parts) if is_list else ""
            test = f"{self._beside(left, listed)} IN {f'({values})' if is_list else self._node(listed)}"
            return test if operator == "IN" else f"(({test}) IS NOT 1)"  # an empty cell is in no list
        first = self._beside(left, others[-1], operator in ORDERING)
        rest = " AND ".join(self._beside(it, left, operator in ORDERING) for it in others)
        if others[0].kind == Syntax.STRING and operator in ("=", "==", "<>", "!="):
            # An empty cell is NULL in the database, yet it equals '' and differs from any other text.
            if not others[0].text:
                return f"coalesce({first}, '') {operator} ''"
            operator = "=" if operator in ("=", "==") else "IS NOT"
        return f"{first} {operator} {rest}"

    def _beside(self, node: SqlNode, other: SqlNode, is_ordered: bool = False) -> str:
        """Write one side of a comparison so that it fits the other."""
        kind, other_kind = self._usage.kind(node), self._usage.kind(other)
        columns = self._usage.columns(other)
        typed = self._sql[node.start : node.end]
        if self._is_misquoted(node) and any(column.place_of(node.text) for column in columns):
            self._take_as_text(node)
        is_bare_date = node.kind == Syntax.OPERATION and read_cell(typed).kind == other_kind == CellKind.DATE
        if node.kind == Syntax.STRING or is_bare_date:
            if is_ordered and columns and not is_bare_date:
                self._require_kind(node.text, other_kind, columns[0])
            value = self._value(typed if is_bare_date else node.text, other_kind, columns)
            return f"{value} {self._all(node.tail)}"
        if node.kind == Syntax.NUMBER and other_kind == CellKind.DATE and columns:
            raise _unfit_literal(node.text, CellKind.DATE, columns[0])
        if kind == CellKind.TEXT and self._is_truth_value(other, node):
            return f"truth({self._node(node)})"
        if node.kind == Syntax.NUMBER and other_kind == CellKind.CODE and not is_ordered:
            return literal(node.text)
        written = self._node(node)
        if kind == CellKind.DATE and self._has_times(node) and self._is_whole_day(other):
            return f"date({written})"  # so that <= '2024-01-31' takes in all of that day
        is_digits = node.kind == Syntax.CALL and node.text.upper() in ("STRFTIME", "SUBSTR", "SUBSTRING")
        is_text = is_ordered and kind in (CellKind.TEXT, CellKind.CODE)
        return (
            f"to_number({written})" if other_kind == CellKind.NUMBER and (is_digits or is_text) else written
        )

    def _require_kind(self, text: str, kind: CellKind | None, column: SourceColumn) -> None:
        """Refuse a text as a bound for numbers or dates, which SQLite would compare letter by letter."""
        found = read_cell(text.strip()).kind
        is_number = found in (CellKind.NUMBER, CellKind.CODE)
        is_date = found == CellKind.DATE or _ISO_START.fullmatch(text)
        if text and ((kind == CellKind.NUMBER and not is_number) or (kind == CellKind.DATE and not is_date)):
            raise _unfit_literal(literal(text), kind, column)

    def _is_truth_value(self, node: SqlNode, words: SqlNode) -> bool:
        """Tell whether a node is TRUE or FALSE, or 1 or 0 beside a column that starts with those words."""
        if node.kind == Syntax.NUMBER and node.text in ("0", "1"):
            cells = (
                cell for it in self._usage.columns(words) for file in it.files for cell in file.each_cell()
            )
            return next(filter(None, cells), "").upper() in ("TRUE", "FALSE")
        return node.kind == Syntax.CONSTANT and node.text.upper() in ("TRUE", "FALSE")

    def _value(self, text: str, kind: CellKind | None, columns: list[SourceColumn]) -> str:
        """Write a string that is compared with numbers or dates as one of them."""
        if not all(self._stored[column].is_converted for column in columns):
            return literal(text)
        files = [file for column in columns for file in column.files]
        proofs = {proof for file in files for proof in file.profile.proofs}
        reading = ColumnProfile(self._conventions, proofs=proofs).read(text.strip())
        if kind == CellKind.NUMBER and reading.kind == CellKind.CODE and not columns and text.isdecimal():
            return str(int(text))  # MONTH(day) = '01'
        if reading.kind != kind or kind not in (CellKind.NUMBER, CellKind.DATE):
            return literal(text)
        if reading.other:
            raise ambiguity_error(text, place=msg("the query"))
        return reading.plain if kind == CellKind.NUMBER else literal(reading.plain)

    def _has_times(self, node: SqlNode) -> bool:
        return any(file.profile.has_times for column in self._usage.columns(node) for file in column.files)

    def _is_whole_day(self, node: SqlNode) -> bool:
        return (
            node.kind == Syntax.STRING and ":" not in node.text and read_cell(node.text).kind == CellKind.DATE
        )

    def _take_as_text(self, node: SqlNode) -> None:
        node.kind = Syntax.STRING
        self.notes.append(
            msg(
                '"{name}" is no column, so it was taken as the text {text}',
                name=node.text,
                text=literal(node.text),
            )
        )

    def _is_misquoted(self, node: SqlNode) -> bool:
        """Tell whether a name in double quotes is no column, and so may be meant as a string."""
        is_known = self._usage.named.get(node) or column_key(node.text) in self._usage.aliases
        return node.kind == Syntax.NAME and node.quote == '"' and not node.qualifier and not is_known


def _unfit_literal(written: str, kind: CellKind, column: SourceColumn) -> DeskhandError:
    if kind == CellKind.DATE:
        message = msg(
            '"{name}" holds dates, and is compared with {written}, which is not a date',
            name=column.name,
            written=written,
        )
        hint = msg("write a date as '2024-01-31', or use YEAR() or MONTH()")
    else:
        message = msg(
            '"{name}" holds numbers, and is compared with {written}, which is not a number',
            name=column.name,
            written=written,
        )
        hint = msg("write it as 1234.5")
    return DeskhandError(Code.INVALID_ARGS, message, hint)


def _result_meant(term: SqlNode, results: list[list[SqlNode]]) -> SqlNode | None:
    """Return the expression that a term of ORDER BY stands for, or None if only SQLite can tell."""
    named = list(map(split_alias, results))
    if term.kind == Syntax.NUMBER:
        position = int(term.text) if term.text.isdecimal() else 0
        has_star = any(node.kind == Syntax.STAR for item in results[:position] for node in item)
        found = named[position - 1][0] if 0 < position <= len(named) and not has_star else []
    else:
        key = column_key(term.text) if term.kind == Syntax.NAME and not term.qualifier else None
        # SQLite also finds `name` among results such as `a.name`, where an expression would be ambiguous.
        names = ((alias or value[0], value) for value, alias in named if value)
        fitting = (
            value for name, value in names if name.kind != Syntax.CALL and column_key(name.text) == key
        )
        found = next(fitting, [term])
    is_stable = not any(
        it.kind == Syntax.CALL and it.text.upper() == "RANDOM" for node in found for it in node.walk()
    )
    return found[0] if len(found) == 1 and is_stable else None


def _chain(node: SqlNode, operators: tuple[str, ...]) -> tuple[str, list[SqlNode]]:
    """Flatten `a + b - c` into its operators and operands, as SQLite nests only so many calls."""
    signs = ""
    operands: list[SqlNode] = []
    while node.kind == Syntax.OPERATION and node.text in operators and len(operands) < 100:
        signs = node.text + signs
        operands.append(node.parts[1])
        node = node.parts[0]
    return signs, [node, *reversed(operands)]
