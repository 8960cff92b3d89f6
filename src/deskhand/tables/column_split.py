"""Splits a piece of a text table straight into columns, which is three times as fast as parsing its rows."""

from deskhand.tables.body import TableBody

_END_OF_CELL = "\x1f"
_QUOTED = "\0"  # stands for a quoted cell while the separators around it are replaced


def split_columns(text: str, separator: str, body: TableBody) -> list[list[str]] | None:
    """Return the cells of each column, from text that starts and ends with a record of this table.

    Returns None if the text must be parsed: it has a row of another width, a quote or a line break inside
    a cell, or a row that may be no record.
    """
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    if "\r" in text or not text.endswith("\n"):
        return None
    if '"' in text:
        marked, separator = _without_quotes(text, separator), _END_OF_CELL
    else:
        marked = text.replace("\n", f"{separator}\n{separator}")
    # Each line end is now a cell of its own, so the rows are of one width if these form the last column.
    cells, stride, lines = marked.split(separator), body.width + 1, text.count("\n")
    if len(cells) != lines * stride + 1 or cells[body.width :: stride].count("\n") != lines:
        return None
    columns = [cells[at:-1:stride] for at in range(body.width)]
    return columns if body.has_only_records(columns) else None


def _without_quotes(text: str, separator: str) -> str:
    """End each cell and each line end with `_END_OF_CELL`. Returns "" if a quote is inside a cell."""
    parts = text.split('"')
    if _END_OF_CELL in text or _QUOTED in text or len(parts) % 2 == 0:
        return ""
    outside = _QUOTED.join(parts[::2]).replace(separator, _END_OF_CELL)
    outside = outside.replace("\n", f"{_END_OF_CELL}\n{_END_OF_CELL}")
    opened = outside.count(_END_OF_CELL + _QUOTED) + outside.startswith(_QUOTED)
    if not opened == outside.count(_QUOTED + _END_OF_CELL) == len(parts) // 2:
        return ""
    parts[::2] = outside.split(_QUOTED)
    return "".join(parts)
