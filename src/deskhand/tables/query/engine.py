"""Runs a query in a database of its own, which it can only read, within limits of time and memory."""

import re
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from difflib import get_close_matches
from itertools import chain

import psutil

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg
from deskhand.tables.columns import (
    ColumnReader,
    ReadOptions,
    SourceColumn,
    SourceTable,
    TableFile,
    column_key,
    loose_key,
)
from deskhand.tables.query.functions import SqlFunctions, SqlValue, UnfitValueError, as_text
from deskhand.tables.query.rewrite import SqlWriter, literal
from deskhand.tables.query.storage import (
    NO_COLUMN,
    SingleRows,
    StoredColumn,
    create_table,
    mixed_currencies_error,
    plan_columns,
)
from deskhand.tables.query.summary import plan_summary
from deskhand.tables.query.syntax import SqlNode, Syntax, not_a_select, parse, tokenize
from deskhand.tables.query.usage import NEED_MEANING, SUMS, QueryUsage, Use, column_filter
from deskhand.tables.values import CellKind

_KIND_NAMES = {CellKind.NUMBER: msg("number"), CellKind.DATE: msg("date")}

MAX_SECONDS = 60  # of processor time, once the files are read
MAX_MEMORY = 2**30  # bytes beyond the tables themselves
MAX_VALUE_BYTES = 1_000_000
MAX_RESULT_CELLS = 10_000_000
MAX_RESULT_CHARACTERS = 500_000_000

# The columns that say where a row is from, each with the field of `TablePart` that it shows.
_LABELS = {"_file": "file", "filename": "file", "source_file": "file", "_sheet": "sheet"}
_KEEP_TEXT = (*SUMS, "COUNT", "MIN", "MAX", "ROUND")  # the functions that make no new text of a cell
_LARGEST_EXACT = 1e13  # with cents, it has the 15 digits that a float keeps
_STEPS_BETWEEN_CHECKS = 20_000
_ALLOWED = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_FORBIDDEN_FUNCTIONS = ("load_extension", "fts3_tokenizer")


@dataclass
class QueryResult:
    """Holds the result of a query. Its rows are worked out as they are taken."""

    columns: list[str]
    rows: Iterator[Sequence[SqlValue]]
    spellers: list[Callable[[SqlValue], str]]  # for each column, what makes text of its values
    sources: list[SourceColumn]  # the columns that it used
    notes: Callable[[], list[str]]  # complete after the last row

    def as_text(self, row: Sequence[SqlValue]) -> list[str]:
        """Spell a row."""
        return [spell(value) for spell, value in zip(self.spellers, row, strict=True)]

    def for_file(self, row: Sequence[SqlValue]) -> list[str | Decimal]:
        """Spell a row for a writer, which must not take a large sum for a long id."""
        pairs = zip(row, self.as_text(row), strict=True)
        return [
            Decimal(cell) if isinstance(value, float) and cell[-1].isdigit() else cell
            for value, cell in pairs
        ]


@contextmanager
def run_query(
    sql: str,
    files: Mapping[str, Sequence[TableFile]],
    options: ReadOptions,
    checkpoint: Callable[[], None],
    mask: Callable[[str], str],
) -> Iterator[QueryResult]:
    """Read the tables that a query names, and run it.

    `checkpoint` raises to interrupt it, and `mask` hides the keys in a text.
    """
    tokens = tokenize(sql)
    is_named = column_filter(tokens, with_star=False)
    reader = ColumnReader(options, checkpoint, column_filter(tokens))
    tables = {name: reader.read(found) for name, found in files.items() if is_named(name)}
    for table in tables.values():
        _add_origins(table, {column_key(token.text) for token in tokens if token.kind == Syntax.NAME})
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        query = _Query(sql, tokens, tables, list(files), options, checkpoint)
        query.mask_keys(mask)
        yield query.start(database)


def _add_origins(table: SourceTable, mentioned: set[str]) -> None:
    """Add the columns that say which file and sheet a row is from, if the query asks for them."""
    loosely_taken = set(map(loose_key, table.columns))
    for name, attribute in _LABELS.items():
        is_taken = name in table.columns or (name[0] != "_" and loose_key(name) in loosely_taken)
        if name in mentioned and not is_taken:
            table.add_label(name, [getattr(part, attribute) or "" for part in table.parts])


class _Query:
    """Takes one query from its tokens to its rows, and explains whatever goes wrong on the way."""

    def __init__(
        self,
        sql: str,
        tokens: list[SqlNode],
        tables: dict[str, SourceTable],
        table_names: list[str],
        options: ReadOptions,
        checkpoint: Callable[[], None],
    ) -> None:
        self._tables = tables
        self._table_names = table_names
        self._checkpoint = checkpoint
        self._functions = SqlFunctions(options.conventions)
        self._functions.excused = {token.text for token in tokens if token.kind == Syntax.STRING}
        self._functions.excuses_all = any(token.word in ("ISNUMBER", "ISDATE", "TYPEOF") for token in tokens)
        by_key = {column_key(name): table for name, table in tables.items()}
        names = {*by_key, *(key for table in tables.values() for key in table.columns)}
        try:
            self._query = parse(sql, tokens, names)
            self._usage = QueryUsage(self._query, by_key)
            self._stored = plan_columns(self._usage)
            self._summary = plan_summary(self._query, self._usage, self._stored)
            written = self._summary.calls if self._summary else {}
            writer = SqlWriter(sql, self._usage, self._stored, options.conventions, written)
            self._sql = writer.write(self._query)
            self._first_notes, self._sums = writer.notes, writer.sums
        except RecursionError:
            raise DeskhandError(
                Code.LIMIT, msg("the query is nested too deeply"), msg("split it up with WITH")
            ) from None
        self._process = psutil.Process()
        self._is_rounded = False
        self._seconds = 0.0
        self._deadline = 0.0
        self._most_memory = 0

    def mask_keys(self, mask: Callable[[str], str]) -> None:
        """Hide keys before the query can cut them up, after which they would not be known in its result."""
        changes_text = any(
            node.kind == Syntax.CAST
            or (node.kind == Syntax.OPERATION and node.text == "||")
            or (node.kind == Syntax.CALL and node.text.upper() not in _KEEP_TEXT)
            for node in self._query.walk()
        )
        for column in self._stored.values():
            if changes_text and column.uses != {Use.SHOWN} and not column.is_converted:
                column.mask = mask

    def start(self, database: sqlite3.Connection) -> QueryResult:
        """Fill the database, close it to all but reading, and begin the query."""
        self._functions.install(database)
        self._functions.as_typed = [column.as_typed for column in self._stored.values()]
        with self._explained():
            database.executescript("PRAGMA temp_store = MEMORY; PRAGMA journal_mode = OFF; BEGIN")
            for name, table in self._tables.items():
                used = [self._stored[it] for it in table.columns.values() if it in self._stored]
                layout = self._summary or SingleRows(used)
                batches = chain.from_iterable(map(layout.batches, table.parts))
                create_table(database, name, layout.definitions, batches, self._checkpoint)
            database.executescript("PRAGMA query_only = ON")  # which commits first
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        database.set_authorizer(self._authorize)
        database.set_progress_handler(self._functions.guarded(self._watch), _STEPS_BETWEEN_CHECKS)  # type: ignore[arg-type]
        self._most_memory = self._process.memory_info().rss + MAX_MEMORY
        with self._timed():
            cursor = database.execute(self._sql)
        names = [column[0] for column in cursor.description]
        # In `SELECT *, _file` the star has brought that column already.
        kept = [at for at, name in enumerate(names) if name not in _LABELS or name not in names[:at]]
        kept = [] if names == [NO_COLUMN] else kept
        rows = self._rows(cursor, len(names))
        if len(kept) < len(names):
            rows = ([row[at] for at in kept] for row in rows)
        columns = [names[at] for at in kept]
        return QueryResult(columns, rows, list(map(self._speller, columns)), list(self._stored), self._notes)

    def _speller(self, name: str) -> Callable[[SqlValue], str]:
        """Return what spells a result column as the column that it is, or is the sum of."""
        key = column_key(name)
        if len(summed := self._usage.columns(self._sums[key]) if key in self._sums else []) == 1:
            return as_text if "%" in summed[0].units else self._stored[summed[0]].speller()
        found = [it for source, it in self._stored.items() if column_key(source.name) == key]
        return found[0].speller() if len(found) == 1 and key not in self._usage.aliases else as_text

    def _rows(self, cursor: sqlite3.Cursor, width: int) -> Iterator[Sequence[SqlValue]]:
        cells = characters = 0
        while True:
            with self._timed():
                rows = cursor.fetchmany(100)
            if not rows:
                return
            cells += len(rows) * width
            characters += sum(len(it) for row in rows for it in row if isinstance(it, str | bytes))
            self._is_rounded |= any(
                type(it) is float and abs(it) >= _LARGEST_EXACT for row in rows for it in row
            )
            if cells > MAX_RESULT_CELLS or characters > MAX_RESULT_CHARACTERS:
                raise DeskhandError(
                    Code.LIMIT,
                    msg(
                        "the result has over {cells:,} cells or {characters:,} characters",
                        cells=MAX_RESULT_CELLS,
                        characters=MAX_RESULT_CHARACTERS,
                    ),
                    msg("check that each JOIN has its ON, or add WHERE, GROUP BY or LIMIT"),
                )
            yield from rows

    def _authorize(self, action: int, first: str | None, second: str | None, *_: str | None) -> int:
        is_internal = action == sqlite3.SQLITE_READ and (first or "").startswith(("sqlite_", "pragma_"))
        is_forbidden = action == sqlite3.SQLITE_FUNCTION and second in _FORBIDDEN_FUNCTIONS
        if action in _ALLOWED and not is_internal and not is_forbidden:
            return sqlite3.SQLITE_OK
        self._functions.failure = not_a_select()
        return sqlite3.SQLITE_DENY

    def _watch(self) -> None:
        """Stop the query if it is cancelled or over a limit. SQLite calls this as it works."""
        self._checkpoint()
        self._functions.free_memory()
        hint = msg("check that each JOIN has its ON and that a recursive WITH ends, or use fewer rows")
        if time.thread_time() > self._deadline:
            raise DeskhandError(
                Code.TIMEOUT, msg("the query took over {limit} seconds", limit=MAX_SECONDS), hint
            )
        if self._process.memory_info().rss > self._most_memory:
            raise DeskhandError(
                Code.LIMIT,
                msg("the query needs over {limit:,} MB of memory", limit=MAX_MEMORY // 2**20),
                hint,
            )

    @contextmanager
    def _timed(self) -> Iterator[None]:
        """Count only SQLite's own time against the limit, and not that of writing the rows to a file."""
        started = time.thread_time()
        self._deadline = started + MAX_SECONDS - self._seconds
        with self._explained():
            yield
        self._seconds += time.thread_time() - started

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, ValueError, MemoryError) as error:
            failure = self._functions.failure
            if isinstance(failure, DeskhandError | KeyboardInterrupt):
                raise failure from None
            if isinstance(failure, UnfitValueError):
                raise self._unfit_error(failure) from None
            raise self._sql_error(error, failure) from None

    def _sql_error(self, error: Exception, failure: BaseException | None) -> DeskhandError:
        code = getattr(error, "sqlite_errorcode", None)
        if code == sqlite3.SQLITE_INTERRUPT:  # Ctrl+C came as the progress handler was being entered
            return DeskhandError(
                Code.INTERRUPTED, msg("the query was interrupted"), msg("nothing was changed")
            )
        if code == sqlite3.SQLITE_TOOBIG or isinstance(error, MemoryError):
            message = msg("the query makes a value or a row of over {limit:,} bytes", limit=MAX_VALUE_BYTES)
            return DeskhandError(Code.LIMIT, message, msg("join fewer texts into one"))
        message = (
            msg("a function cannot take its arguments ({failure})", failure=failure)
            if failure
            else _as_message(str(error))
        )
        hint = joined(
            "; ",
            (
                msg(
                    "{name} has the columns {columns}",
                    name=name,
                    columns=text.name_some([_shown(it) for it in table.columns.values()], 100),
                )
                if table.columns
                else msg("{name} is empty", name=name)
                for name, table in self._tables.items()
            ),
        )
        if message.startswith("no such table") or not hint:
            hint = msg("the tables are: {table_names}", table_names=joined(", ", self._table_names))
        elif missing := re.match(r"no such column: (?:\w+\.)?(.*)", message):
            names = {key: it for table in self._tables.values() for key, it in table.columns.items()}
            close = get_close_matches(column_key(missing[1]), names, 1)
            hint = (msg("did you mean {column}? ", column=_shown(names[close[0]])) if close else "") + hint
            hint += msg("; a text goes in 'single quotes'")
        else:
            hint = msg("write SQLite's SQL, with a column's name in \"double quotes\"; {hint}", hint=hint)
        details = {
            "columns": {
                name: [it.name for it in table.columns.values()] for name, table in self._tables.items()
            }
        }
        return DeskhandError(Code.INVALID_ARGS, message, hint, details)

    def _unfit_error(self, unfit: UnfitValueError) -> DeskhandError:
        """Name the column and the file of a value that a calculation could not take."""
        value, kind = literal(unfit.value[:100]), _KIND_NAMES.get(unfit.wanted, unfit.wanted)
        candidates = sorted(self._stored.values(), key=lambda column: not column.uses & NEED_MEANING)
        for column in candidates:
            if not (place := column.source.place_of(unfit.value)):
                continue
            if unfit.is_money and len(column.currencies) > 1:
                return mixed_currencies_error(column)
            name = _shown(column.source)
            return DeskhandError(
                Code.INVALID_ARGS,
                msg(
                    "{value} in the column {name} of {place} is not a {kind}",
                    value=value,
                    name=name,
                    place=place,
                    kind=kind,
                ),
                msg(
                    "mend the cell, or leave such rows out with WHERE {name} <> {value} or WHERE "
                    "IS{kind}({name})",
                    name=name,
                    value=value,
                    kind=unfit.wanted.upper(),
                ),
                {"value": unfit.value[:100]},
            )
        hint = msg('a column\'s name goes in "double quotes", and || joins texts')
        return DeskhandError(
            Code.INVALID_ARGS,
            msg("the query computes on {value}, which is not a {kind}", value=value, kind=kind),
            hint,
        )

    def _notes(self) -> list[str]:
        notes = [*self._first_notes]
        for table in self._tables.values():
            notes += table.notes
            for key, source in table.columns.items():
                lacking = [part.place for part in table.parts if part.keys and key not in part.keys]
                if source in self._stored and lacking and not source.is_label:
                    notes.append(
                        msg(
                            "{column} is not in {places}, so it is empty there",
                            column=_shown(source),
                            places=text.name_some(lacking),
                        )
                    )
        for column in self._stored.values():
            notes += _column_notes(column)
        if self._functions.met_empty:
            notes.append(
                msg("+ or - with an empty cell gave an empty result; COALESCE(column, 0) counts it as 0")
            )
        if self._is_rounded:
            notes.append(msg("a number with decimals is exact to 15 digits, and some results have more"))
        if self._functions.divided_by_zero:
            notes.append(msg("a division by zero gave an empty result"))
        return notes


def _as_message(words: str) -> str:
    """Mark the usual errors of SQLite for translation. Their English stays as SQLite has it."""
    kind, _, name = words.partition(": ")
    if near := re.fullmatch(r'near "(.*)": syntax error', words):
        return msg('near "{text}": syntax error', text=near[1])
    return {
        "no such column": msg("no such column: {name}", name=name),
        "no such table": msg("no such table: {name}", name=name),
        "no such function": msg("no such function: {name}", name=name),
        "ambiguous column name": msg("ambiguous column name: {name}", name=name),
    }.get(kind, words)


def _column_notes(column: StoredColumn) -> Iterator[str]:
    source, name = column.source, _shown(column.source)
    if column.merged_count:
        yield msg("each merged number in {name} is counted once, in its first row", name=name)
    if column.has_masked:
        yield msg("the keys in {name} were masked before the query ran", name=name)
    if column.is_literal:
        yield msg(
            "{name} has numbers such as 1.1 and 1.10, which were told apart; {name} + 0 makes them equal",
            name=name,
        )
    if not column.is_converted:
        return
    if "%" in source.units and column.uses & NEED_MEANING:
        yield msg("the percentages in {name} count as fractions: 12% is 0.12", name=name)
    if column.currencies and source.kind == CellKind.NUMBER:
        yield msg(
            "the amounts in {name} are in {unit}",
            name=name,
            unit=next(unit for unit in source.units if unit != "%"),
        )
    if Use.SORTED in column.uses and (stray := next(source.strays(), None)):
        kind, cell, place = _KIND_NAMES.get(source.kind, source.kind), stray[0][:100], stray[1]
        yield msg(
            "{name} has cells that are no {kind}, such as {cell!r} in {place}",
            name=name,
            kind=kind,
            cell=cell,
            place=place,
        )


def _shown(column: SourceColumn) -> str:
    return '"' + column.name.replace('"', '""') + '"'
