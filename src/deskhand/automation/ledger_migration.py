"""Finds a table's rows in a ledger of version 1, which knew a row by a digest of its cells as then read."""

import hashlib
import json
from collections import Counter
from contextlib import suppress
from pathlib import Path

from deskhand import text
from deskhand.automation.columns import JobTable
from deskhand.errors import DeskhandError
from deskhand.files.reading import read_bytes
from deskhand.tables.cells import date_pattern
from deskhand.tables.reading import parse_table
from deskhand.tables.table import MAX_BYTES, Table
from deskhand.tables.workbooks import read_plain_sheet


def version_1_keys(
    path: Path, sheet: str | None, date_format: str | None, encoding: str | None
) -> dict[str, int]:
    """Give each row's number in the table as it is read today, by its key in version 1."""
    data = read_bytes(path, MAX_BYTES)
    table = parse_table(data, path.name, sheet=sheet, date_format=date_format, encoding=encoding)
    numbers = {line: number for number, line in enumerate(table.line_numbers, 1)}
    keys = _keys(table)
    with suppress(DeskhandError):  # version 1 could not read it either
        if table.sheet is None:
            used = encoding or text.guess_common_encoding(data)
            keys |= _keys(parse_table(data, path.name, encoding=used))
        else:
            keys |= _keys(read_plain_sheet(data, path.name, table.sheet, date_pattern(date_format)))
    return {key: numbers[line] for key, line in keys.items() if line in numbers}


def _keys(table: Table) -> dict[str, int]:
    """Index the rows' lines by all their cells, and their count among equal rows."""
    seen: Counter[str] = Counter()
    keys = {}
    rows = JobTable.of(table.columns, table.rows, 0, None).cells
    for line, row in zip(table.line_numbers, rows, strict=True):
        cells = sorted((column.casefold(), cell.strip()) for column, cell in row.items() if cell.strip())
        key = hashlib.sha256(json.dumps(cells).encode()).hexdigest()[:32]
        seen[key] += 1
        keys[f"{key}-{seen[key]}"] = line
    return keys
