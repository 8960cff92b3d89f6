"""Reads the INSERT and UPDATE statements that a small model writes, as arguments of `change_table`."""

import re
from collections.abc import Iterator

from deskhand.errors import DeskhandError
from deskhand.models.messages import Json
from deskhand.tables.columns import column_key
from deskhand.tables.query.syntax import SqlNode, tokenize

TEXT = re.compile(r"('[^']*')")

_INSERT = re.compile(
    r"\s*INSERT INTO [^\s(]+\s*(?:\((?P<columns>(?:`[^`]*`|[^()])*)\))?\s*"
    r"(?P<rows>(?:VALUES|SELECT|WITH)\b.*?)[\s;]*",
    re.I | re.S,
)
_ONE_ROW = re.compile(r"VALUES\s*\((?P<values>.*)\)", re.I | re.S)
_AGGREGATE = re.compile(r"\b(?:SUM|AVG|AVERAGE|MIN|MAX|COUNT)\(", re.I)
_UPDATE = re.compile(r"\s*UPDATE \S+\s+SET\b(?P<rest>.*)", re.I | re.S)


def quoted(name: str) -> str:
    """Return a column's name as SQL spells it."""
    return '"' + name.replace('"', '""') + '"'


def rows_to_insert(sql: str, columns: list[str]) -> str:
    """Return a SELECT for the rows of an INSERT, in the table's order of columns. Other SQL is kept."""
    if not (insert := _INSERT.fullmatch(sql)):
        return sql
    rows = insert["rows"]
    code = TEXT.sub("", rows)
    if (one := _ONE_ROW.fullmatch(rows)) and _AGGREGATE.search(code) and "SELECT" not in code.upper():
        rows = f"SELECT {one['values']} FROM t"
    if not insert["columns"]:
        return f"SELECT * FROM ({rows})" if rows[:6].upper() == "VALUES" else rows
    named = [column_key(name.strip(' "`')) for name in insert["columns"].split(",")]
    own = list(map(column_key, columns))
    if not set(named) <= set(own):
        return sql
    picked = (f"c{named.index(name)}" if name in named else "NULL" for name in own)
    given = ", ".join(f"c{at}" for at in range(len(named)))
    return f"WITH given({given}) AS ({rows}) SELECT {', '.join(picked)} FROM given"


def values_to_set(sql: str, columns: list[str]) -> Json:
    """Return the `set` and `where` of an UPDATE. For other SQL they are missing, so the call is refused."""
    if not (update := _UPDATE.fullmatch(sql)):
        return {}
    text = f"SELECT {update['rest']}"
    try:
        tokens = tokenize(text)[1:]
    except DeskhandError:
        return {}

    def spelled(part: list[SqlNode]) -> str:
        return text[part[0].start : part[-1].end] if part else ""

    assignments, *conditions = _split(tokens, "WHERE")
    values = {}
    for assignment in _split(assignments, ","):
        name, *_ = _split(assignment, "=")
        column = spelled(name).removeprefix("t.").strip("`\"[]'")
        # `set` would add a column that is not there. Reading it instead gives the error that lists them.
        is_unknown = columns and column_key(column) not in map(column_key, columns)
        values[column] = f"`{column}`" if is_unknown else spelled(assignment[len(name) + 1 :])
    if len(conditions) > 1 or [] in conditions or not all((*values, *values.values())):
        return {}
    return {"set": values, "where": spelled(conditions[0]) if conditions else None}


def _split(tokens: list[SqlNode], word: str) -> Iterator[list[SqlNode]]:
    """Yield the parts between a word or mark, where that is outside all parentheses."""
    part: list[SqlNode] = []
    depth = 0
    for token in tokens:
        depth += token.is_keyword("(") - token.is_keyword(")")
        if token.word == word and not depth:
            yield part
            part = []
        else:
            part.append(token)
    yield part
