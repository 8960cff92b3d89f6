"""Parses a SELECT into expressions, and leaves the keywords between them as they come.

It rejects almost nothing: whatever it does not know passes through, and SQLite judges it.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise
from unicodedata import normalize

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.columns import column_key

MAX_SQL_CHARACTERS = 20_000
LONGEST_NAME = 8  # words, in a column's name that is written without quotes

ARITHMETIC = ("+", "-", "*", "/", "%")
EQUALITY = ("=", "==", "<>", "!=", "IS", "IS NOT", "IN", "NOT IN")
ORDERING = ("<", "<=", ">", ">=", "BETWEEN", "NOT BETWEEN")
PATTERNS = ("LIKE", "NOT LIKE", "GLOB", "NOT GLOB")

_TOKEN = re.compile(
    r"""(?P<space>\s+|--[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<string>'(?:[^']|'')*')
    |(?P<quoted>"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]|“[^”]*”)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!\w))
    |(?P<word>\w(?:[\w$]|[^\x00-\x7f\s，（）；])*)
    |(?P<mark><>|<=|>=|!=|==|\|\||::|<<|>>|->>|->|.)""",
    re.VERBOSE | re.DOTALL,
)
_WIDE_MARKS = {"，": ",", "（": "(", "）": ")", "；": ";"}
_KEYWORDS = frozenset(
    re.findall(
        r"\w+",
        """ALL AND AS ASC BETWEEN BY CASE COLLATE CROSS CURRENT DESC DISTINCT ELSE END ESCAPE EXCEPT EXCLUDE
        EXISTS FILTER FIRST FOLLOWING FROM FULL GLOB GROUP GROUPS HAVING ILIKE IN INNER INTERSECT IS ISNULL
        JOIN LAST LEFT LIKE LIMIT MATERIALIZED NATURAL NOT NOTNULL NULLS OFFSET ON OR ORDER OUTER OVER
        PARTITION PRECEDING RANGE RECURSIVE RIGHT ROW ROWS SELECT THEN UNBOUNDED UNION USING VALUES WHEN WHERE
        WINDOW WITH""",
    )
)
_CLAUSES = ["WITH", "SELECT", "FROM", "JOIN", "ON", "USING", "WHERE", "GROUP", "HAVING", "WINDOW", "ORDER"]
_CLAUSES += ["LIMIT", "UNION", "EXCEPT", "INTERSECT", "PARTITION", "ROWS", "RANGE", "GROUPS"]
_CONSTANTS = ("NULL", "TRUE", "FALSE", "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP")
_START_OPERANDS = ("ALL", "CASE", "DISTINCT", "EXISTS", "NOT", "SELECT", "WITH")
_BEFORE_OPERANDS = frozenset(
    ("SELECT", "DISTINCT", "WHERE", "BY", "ON", "AND", "OR", "WHEN", "THEN", "ELSE", "HAVING", "AS", "FROM")
) | {"JOIN", ",", "(", ".", "=", "<>", "!=", "<", ">", "<=", ">=", "+", "-", "/", "||"}
_PRECEDENCE = {"||": 5, "->": 5, "->>": 5, "*": 4, "/": 4, "%": 4, "+": 3, "-": 3}
_PRECEDENCE |= dict.fromkeys(("&", "|", "<<", ">>"), 2)
_PRECEDENCE |= dict.fromkeys((*EQUALITY, *ORDERING, *PATTERNS), 1)
_TIGHTEST = 6


class Syntax(Enum):
    """Names the kinds of node."""

    KEYWORD = auto()  # also a comma, or any other mark between expressions
    CONSTANT = auto()
    NAME = auto()
    STAR = auto()
    STRING = auto()
    NUMBER = auto()
    GROUP = auto()  # whatever is in parentheses
    CALL = auto()
    CAST = auto()  # `text` is the type
    CASE = auto()
    OPERATION = auto()  # `text` is the operator, and `parts` are its operands


@dataclass(eq=False)
class SqlNode:
    """Holds a token or an expression. `start` and `end` say where it is in the query."""

    kind: Syntax
    text: str
    start: int
    end: int
    parts: list["SqlNode"] = field(default_factory=list)
    tail: list["SqlNode"] = field(default_factory=list)  # FILTER, OVER, COLLATE or ESCAPE, and what follows
    qualifier: str = ""  # the t of t.name
    quote: str = ""  # the mark that opened a quoted name

    def is_keyword(self, *words: str) -> bool:
        """Tell whether this is one of some keywords or marks."""
        return self.kind == Syntax.KEYWORD and self.text in words

    @property
    def word(self) -> str:
        """Return a keyword, a mark or an unquoted name in capitals, and "" for anything else."""
        return self.text.upper() if self.kind in (Syntax.KEYWORD, Syntax.NAME) and not self.quote else ""

    @property
    def is_query(self) -> bool:
        """Tell whether this is a SELECT in parentheses."""
        return self.kind == Syntax.GROUP and any(part.is_keyword("SELECT") for part in self.parts)

    def walk(self) -> Iterator["SqlNode"]:
        """Yield this node and all that are inside it."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed([*node.parts, *node.tail])


def tokenize(sql: str) -> list[SqlNode]:
    """Split a query into tokens, with every word as a name. Refuses anything but one SELECT."""
    if len(sql) > MAX_SQL_CHARACTERS:
        raise DeskhandError(
            Code.LIMIT,
            msg("the query is over {limit:,} characters", limit=MAX_SQL_CHARACTERS),
            msg("shorten it"),
        )
    tokens = [_token(found) for found in _TOKEN.finditer(sql) if found.lastgroup != "space"]
    while tokens and tokens[-1].is_keyword(";"):
        tokens.pop()
    if not tokens or tokens[0].word not in ("SELECT", "WITH") or any(it.is_keyword(";") for it in tokens):
        raise not_a_select()
    if mark := next((it.text for it in tokens if it.is_keyword("'", '"', "`")), None):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("a {mark} in the query is never closed", mark=mark),
            msg("write a quote in a text twice: 'O''Neil'"),
        )
    return tokens


def not_a_select() -> DeskhandError:
    """Build the error for a statement that would do more than read the tables."""
    return DeskhandError(
        Code.INVALID_ARGS,
        msg("sql must be one SELECT, which reads only the tables that are named in `tables`"),
        msg("pass `output` to save its rows; edit_table and write_table change a file"),
    )


def _token(found: re.Match[str]) -> SqlNode:
    text, (start, end) = found[0], found.span()
    match found.lastgroup:
        case "string":
            return SqlNode(Syntax.STRING, normalize("NFC", text[1:-1].replace("''", "'")), start, end)
        case "quoted":
            name = text[1:-1].replace(text[-1] * 2, text[-1])
            return SqlNode(Syntax.NAME, name, start, end, quote=text[0].replace("“", '"'))
        case "number":
            return SqlNode(Syntax.NUMBER, text, start, end)
        case "word":
            return SqlNode(Syntax.NAME, text, start, end)
    return SqlNode(Syntax.KEYWORD, _WIDE_MARKS.get(text, text), start, end)


def parse(sql: str, tokens: list[SqlNode], names: Collection[str]) -> SqlNode:
    """Parse a query as a group. `names` are the keys of the tables and columns, which need no quotes."""
    parser = _SqlParser(_mark_keywords(_join_names(sql, tokens, names), names))
    return SqlNode(Syntax.GROUP, "", 0, len(sql), parser.sequence(""))


def _join_names(sql: str, tokens: list[SqlNode], names: Collection[str]) -> list[SqlNode]:
    """Make one name of the tokens that spell one, as in `SELECT Unit Price FROM sales.csv`."""
    joined, at = [], 0
    while at < len(tokens):
        first, length = tokens[at], 1
        for count in range(min(LONGEST_NAME, len(tokens) - at), 1, -1) if first.kind == Syntax.NAME else ():
            run = tokens[at : at + count]
            spelled = sql[first.start : run[-1].end]
            # "Order By", "a - b" and "SUM(x)" could be SQL as well as names, and are taken as SQL.
            is_sql = {"BY", "AS", ",", *ARITHMETIC} & {it.word for it in run} or run[1].start == first.end
            if column_key(spelled) in names and (not is_sql or run[1].word in (".", "/")):
                if run[1].word == "/" and column_key(first.text) in names:
                    continue
                first, length = SqlNode(Syntax.NAME, spelled, first.start, run[-1].end, quote="`"), count
                break
        joined.append(first)
        at += length
    return joined


def _mark_keywords(tokens: list[SqlNode], names: Collection[str]) -> list[SqlNode]:
    """Tell keywords from names. A column may be called Order, From or End where only a column can stand."""
    for at, token in enumerate(tokens):
        word = token.word
        before = tokens[at - 1].text if at and tokens[at - 1].kind == Syntax.KEYWORD else ""
        after = tokens[at + 1].word if at + 1 < len(tokens) else ""
        if word in _CONSTANTS and before != ".":
            token.kind = Syntax.CONSTANT
        elif token.kind == Syntax.NAME and word in _KEYWORDS:
            is_operand = (
                before in _BEFORE_OPERANDS and word not in _START_OPERANDS and after not in ("BY", "(")
            )
            is_name = is_operand and (
                column_key(word) in names or (before == "AS" and word != "MATERIALIZED")
            )
            is_name |= word in ("FIRST", "LAST") and before != "NULLS"
            if not is_name and not (word in ("LEFT", "RIGHT") and after == "("):
                token.kind, token.text = Syntax.KEYWORD, word.replace("ILIKE", "LIKE")
    return tokens


class _SqlParser:
    """Builds expressions from tokens, by the precedence of SQLite's operators."""

    def __init__(self, tokens: list[SqlNode]) -> None:
        self._tokens = tokens
        self._at = 0

    def sequence(self, closer: str) -> list[SqlNode]:
        """Read expressions and keywords up to a closing keyword or mark, and pass that."""
        nodes: list[SqlNode] = []
        while self._at < len(self._tokens):
            if self._peek().is_keyword(closer):
                self._next()
                return nodes
            nodes.append(self._expression(1))
        if closer:
            raise DeskhandError(
                Code.INVALID_ARGS, msg("the query lacks a closing {closer}", closer=closer), msg("add it")
            )
        return nodes

    def _peek(self, ahead: int = 0) -> SqlNode:
        at = self._at + ahead
        return self._tokens[at] if at < len(self._tokens) else SqlNode(Syntax.KEYWORD, "", 0, 0)

    def _next(self) -> SqlNode:
        if self._at == len(self._tokens):
            raise DeskhandError(
                Code.INVALID_ARGS, msg("the query ends in the middle of an expression"), msg("finish it")
            )
        self._at += 1
        return self._tokens[self._at - 1]

    def _node(self, kind: Syntax, text: str, first: SqlNode, parts: list[SqlNode]) -> SqlNode:
        return SqlNode(kind, text, first.start, self._tokens[self._at - 1].end, parts)

    def _expression(self, weakest: int) -> SqlNode:
        left = self._operand()
        while left.kind not in (Syntax.KEYWORD, Syntax.STAR):
            operator = self._operator()
            if _PRECEDENCE.get(operator, 0) < weakest:
                break
            self._at += len(operator.split())
            parts = [left, self._expression(_PRECEDENCE[operator] + 1)]
            if operator.endswith("BETWEEN") and self._peek().is_keyword("AND"):
                self._next()
                parts.append(self._expression(2))
            tail = [self._next(), self._operand()] if self._peek().is_keyword("ESCAPE") else []
            left = self._node(Syntax.OPERATION, operator, left, parts)
            left.tail = tail
        return left

    def _operator(self) -> str:
        first, second = self._peek(), self._peek(1)
        if first.kind != Syntax.KEYWORD:
            return ""
        both = f"{first.text} {second.text}"
        return both if second.kind == Syntax.KEYWORD and both in _PRECEDENCE else first.text

    def _operand(self) -> SqlNode:
        node = self._primary(self._next())
        while node.kind != Syntax.KEYWORD and self._peek().is_keyword("::", "COLLATE"):
            if (mark := self._next()).text == "::":
                node = self._node(Syntax.CAST, _type_name([self._primary(self._next())]), node, [node])
            else:
                node.tail += [mark, self._next()]
        return node

    def _primary(self, token: SqlNode) -> SqlNode:
        if token.kind == Syntax.NAME:
            return self._named(token)
        if token.is_keyword("("):
            return self._node(Syntax.GROUP, "", token, self.sequence(")"))
        if token.is_keyword("CASE"):
            return self._node(Syntax.CASE, "", token, _with_comparisons(self.sequence("END")))
        if token.is_keyword("-", "+"):
            inner = self._expression(_TIGHTEST)
            if inner.kind == Syntax.NUMBER and inner.text[0] not in "+-":
                return self._node(Syntax.NUMBER, token.text + inner.text, token, [])
            zero = SqlNode(Syntax.NUMBER, "0", token.start, token.start)
            return self._node(Syntax.OPERATION, token.text, token, [zero, inner])
        return self._node(Syntax.STAR, "*", token, []) if token.is_keyword("*") else token

    def _named(self, token: SqlNode) -> SqlNode:
        """Read what begins with a name: a column, `t.*`, a call, or `DATE '2024-01-31'`."""
        if self._peek().is_keyword("."):
            self._next()
            last = self._next()
            node = self._node(Syntax.STAR if last.is_keyword("*") else Syntax.NAME, last.text, token, [])
            node.qualifier, node.quote = token.text, last.quote
            return node
        if token.word in ("DATE", "TIMESTAMP") and self._peek().kind == Syntax.STRING:
            return self._node(Syntax.CAST, "DATETIME", token, [self._next()])
        if token.quote or not self._peek().is_keyword("("):
            return token
        self._next()
        return self._call(token, self.sequence(")"))

    def _call(self, name: SqlNode, parts: list[SqlNode]) -> SqlNode:
        if name.word in ("CAST", "TRY_CAST") and len(parts) > 2 and parts[1].is_keyword("AS"):
            return self._node(Syntax.CAST, _type_name(parts[2:]), name, parts[:1])
        if name.word == "EXTRACT" and len(parts) == 3 and parts[1].is_keyword("FROM"):
            return self._node(Syntax.CALL, parts[0].text, name, parts[2:])
        tail = []
        while self._peek().is_keyword("FILTER", "OVER"):
            tail += [self._next(), self._operand() if self._peek().is_keyword("(") else self._next()]
        call = self._node(Syntax.CALL, name.text, name, parts)
        call.tail = tail
        return call


def _with_comparisons(parts: list[SqlNode]) -> list[SqlNode]:
    """Turn `CASE column WHEN value` into `CASE WHEN column = value`, so that it compares as `=` does."""
    if not parts or parts[0].kind != Syntax.NAME:
        return parts
    return [
        SqlNode(Syntax.OPERATION, "=", part.start, part.end, [parts[0], part])
        if before.is_keyword("WHEN")
        else part
        for before, part in pairwise(parts)
    ]


def _type_name(nodes: list[SqlNode]) -> str:
    """Spell a type, such as DECIMAL(10,2)."""
    size = "".join(part.text for part in nodes[-1].parts if part.kind == Syntax.NUMBER or part.word == ",")
    return re.sub(r"\W", "", nodes[0].text).upper() + (f"({size})" if size else "")


def split_at_commas(nodes: list[SqlNode]) -> list[list[SqlNode]]:
    """Split a list of arguments, results or terms into its items."""
    items: list[list[SqlNode]] = [[]]
    for node in nodes:
        if node.is_keyword(","):
            items.append([])
        else:
            items[-1].append(node)
    return items


def clauses(nodes: list[SqlNode]) -> Iterator[tuple[str, list[SqlNode], list[SqlNode]]]:
    """Split a SELECT or a window into clauses. Yields each one's name, keywords and body."""
    head: list[SqlNode] = []
    body: list[SqlNode] = []
    for node in nodes:
        if node.is_keyword(*_CLAUSES):
            if head or body:
                yield head[0].text if head else "", head, body
            head, body = [node], []
        elif head and not body and node.is_keyword("BY", "DISTINCT", "ALL", "RECURSIVE"):
            head.append(node)
        else:
            body.append(node)
    yield head[0].text if head else "", head, body


def split_alias(item: list[SqlNode]) -> tuple[list[SqlNode], SqlNode | None]:
    """Split a result column or a table into what it is and the name that it is given."""
    if len(item) > 1 and item[-1].kind in (Syntax.NAME, Syntax.STRING):
        if item[-2].is_keyword("AS"):
            return item[:-2], item[-1]
        if item[-2].kind != Syntax.KEYWORD:
            return item[:-1], item[-1]
    return item, None
