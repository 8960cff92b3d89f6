"""Looks at the files, tables and windows that exist, so that a small model need invent none of them."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Self

from deskhand.agent.small_model.mentions import Mentions, words_of
from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Access
from deskhand.gate.run import Run
from deskhand.gate.tool import Data, Refers, untrusted_text

MAX_FILES = 300  # past this a path is free text
MAX_NAMES = 5  # that are then searched for
MAX_WINDOWS = 12
MAX_BUTTONS = 60
MAX_LINES = 200
MAX_TABLES = 6  # files whose columns are read
MAX_SHEETS = 4  # of each of those
MAX_WORKBOOK_BYTES = 5_000_000
MAX_CSV_BYTES = 200_000_000
MAX_TEXT_BYTES = 1000  # of the files that are shown unasked, in all
FILES_SHOWN = 15
COLUMNS_SHOWN = 30
ROWS_READ = 200
FEW_VALUES = 4  # a column with no more than these has them all shown
CELL_CHARACTERS = 30
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".dbf")

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


@dataclass(frozen=True)
class SceneTable:
    """Holds a table file or one of its sheets. It has no columns if it was not read."""

    path: str
    sheet: str | None = None  # None for the one that is read by default
    columns: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)  # the first ones
    total_rows: int = 0

    def is_spoken_of(self, mentions: Mentions) -> bool:
        """Tell whether a task has the name of a column, or the text of one of the first cells."""
        own = words_of(PurePosixPath(self.path).stem)
        return bool((words_of(" ".join(self.columns)) - own) & mentions.words) or any(
            _is_named(row, mentions) for row in self.rows
        )

    def heading(self, name: str) -> str:
        """Word the table's name, columns and size for the model."""
        names = ", ".join(map(_in_sql, self.columns[:COLUMNS_SHOWN]))
        return f"Table {name}({names}) in {self.path} has {self.total_rows} rows."

    def sample_values(self, mentions: Mentions) -> Iterator[str]:
        """Yield a line for each column that holds more than numbers, or for those whose cells the task names.

        Whole rows are not shown: a small model copies their cells into its conditions, or answers from them.
        """
        names_a_cell = any(_is_named(row, mentions) for row in self.rows)
        for at, column in enumerate(self.columns[:COLUMNS_SHOWN]):
            values = list(dict.fromkeys(row[at] for row in self.rows if at < len(row) and row[at]))
            named = [value for value in values if _is_named([value], mentions)]
            if names_a_cell and not named:
                continue
            if not all(map(_NUMBER.fullmatch, values)):
                shown = values if len(values) <= FEW_VALUES else named[:FEW_VALUES] or values[:2]
                listed = ", ".join(f"'{value[:CELL_CHARACTERS]}'" for value in shown)
                yield f"{_in_sql(column)}: {listed}" + ", …" * (len(shown) < len(values))
            elif at == 0 and values:  # the first column most often tells the rows apart, as years do
                last = f", …, {values[-1]}" if len(self.rows) == self.total_rows else ", …"
                yield f"{_in_sql(column)}: {values[0]}{last}"

    def first_and_last_rows(self) -> str:
        """Return a few rows as CSV: the first two, and the last if it was read."""
        last = self.rows[2:][-1:] if len(self.rows) == self.total_rows else []
        gap = [["…"]] if self.total_rows > 2 + len(last) else []
        csv.writer(out := io.StringIO(), lineterminator="\n").writerows(
            [cell[:CELL_CHARACTERS] for cell in row[:COLUMNS_SHOWN]] for row in (*self.rows[:2], *gap, *last)
        )
        return out.getvalue().rstrip()


@dataclass(frozen=True)
class Scene:
    """Holds the files, tables and windows that exist, and which of them a task points to."""

    files: list[str]  # those nearest to the task come first
    folders: list[str]
    sizes: dict[str, int]  # of the files
    complete: bool  # whether those are all the files and folders
    tables: dict[str, SceneTable]  # by their names in SQL
    windows: dict[str, list[str]]  # each with its buttons
    named_windows: list[str]
    mentions: Mentions

    @property
    def meant_tables(self) -> list[str]:
        """Return the tables that the task names, or else those whose columns or cells it speaks of."""
        paths = [
            *self.mentions.shortened_names.values(),
            *self.mentions.meant_files,
            *self.mentions.other_paths,
        ]
        named = [name for name, table in self.tables.items() if table.path in paths and table.columns]
        return named or [name for name, table in self.tables.items() if table.is_spoken_of(self.mentions)]

    @property
    def may_mean_entry(self) -> bool:
        """Tell whether the task names both a table's file and a window."""
        return bool(self.named_windows and _tables(self.mentions.meant_files))

    def for_task(self, task: str, run: Run) -> Self:
        """Return the same files and tables, as another task points to them."""
        return replace(self, mentions=Mentions(task, self.files, run.gate.workspace.root.name))

    def describe(self, texts: dict[str, str]) -> str:
        """Word the scene for the model, with the text of some files."""
        read = {name: table for name, table in self.tables.items() if table.columns}
        others = [path for path in self.files if all(table.path != path for table in read.values())]
        more = " and more" if len(others) > FILES_SHOWN else ""
        lines = [f"Files: {to_json(others[:FILES_SHOWN])}{more}"] if others or not read else []
        meant = self.meant_tables[:2] or list(read)[:1]
        # The likeliest table comes last, which is nearest to the task.
        for name in [*(it for it in read if it not in meant), *reversed(meant)]:
            lines.append(read[name].heading(name))
            lines += read[name].sample_values(self.mentions) if name in meant else ()
        lines += (
            [f"Open windows: {to_json(self.named_windows or list(self.windows))}"] if self.windows else []
        )
        lines += [f"{name} is {path}." for name, path in self.mentions.shortened_names.items()]
        lines += [f"\nThe text of {path}:\n{text.rstrip()}" for path, text in texts.items()]
        return untrusted_text("\n".join(lines))

    def choices(self, kind: Refers | Access, window: str | None = None) -> list[str] | None:
        """Return what an argument of this kind can be, or None if that is not known.

        A path that the task names is a choice even if it is missing, or it would become its neighbour.
        """
        named = [*self.mentions.other_paths, *self.mentions.other_folders]
        match kind:
            case Refers.FILE if self.complete:
                others = (it for it in named if it not in self.mentions.shortened_names)
                return list(dict.fromkeys([*self.files, *others]))
            case Refers.FOLDER if self.complete:
                return list(dict.fromkeys([".", *self.folders, *self.mentions.other_folders]))
            case Access.READ | Access.MOVE | Access.DELETE if self.complete:
                return list(dict.fromkeys([*self.files, *self.folders, *named]))
            case Refers.TABLE:
                meant = _tables([*self.mentions.named_files, *named]) or _tables(self.mentions.meant_files)
                return meant or (_tables(self.files) if self.complete else None)
            case Refers.WINDOW:
                return [window] if window else self.named_windows or list(self.windows)
            case Refers.BUTTON if window:
                return self.windows[window] or None
        return None

    def covers(self, glob: str) -> bool:
        """Tell whether the task speaks of a glob's folder or type, or of several of its files."""
        pattern = PurePosixPath(glob)
        meant = [path for path in self.mentions.meant_files if PurePosixPath(path).match(glob)]
        return len(meant) > 1 or any(map(self.mentions.says, (pattern.parent.name, pattern.suffix[1:])))

    def globs(self) -> list[str]:
        """Return the globs that fit several files: of each folder, all its files and those of each type."""
        fitting = [
            str(path.with_name(f"*{suffix}"))
            for path in map(PurePosixPath, self.files)
            for suffix in {"", path.suffix}
        ]
        return sorted({glob for glob in fitting if fitting.count(glob) > 1})


class SceneReader:
    """Reads scenes through the gate, so it finds nothing that the policy hides. It remembers tables."""

    def __init__(self) -> None:
        self._tables: dict[tuple[str, int, int], list[SceneTable]] = {}

    def read(self, run: Run, task: str) -> Scene:
        """List the files, tables and windows as they are now."""
        found = _invoke(run, "search_files", {"glob": "*", "limit": MAX_FILES})
        sizes = {match["path"]: match["size"] for match in found.get("matches", ()) if "size" in match}
        folders = [match["path"] for match in found.get("matches", ()) if "size" not in match]
        if found.get("truncated"):  # the files that the task names must not be among those left out
            for name in Mentions(task, (), "").other_paths[:MAX_NAMES]:
                named = _invoke(run, "search_files", {"glob": f"*{PurePosixPath(name).name}", "limit": 20})
                sizes |= {it["path"]: it["size"] for it in named.get("matches", ()) if "size" in it}
        mentions = Mentions(task, sizes, run.gate.workspace.root.name)
        files = list(dict.fromkeys([*mentions.meant_files, *sorted(sizes, key=lambda it: it.count("/"))]))
        elsewhere = [it for it in _tables(mentions.other_paths) if run.gate.workspace.locate(it).is_file()]
        tables: dict[str, SceneTable] = {}
        for number, path in enumerate([*elsewhere, *_tables(files)]):
            for table in self._sheets(run, path) if number < MAX_TABLES else [SceneTable(path)]:
                tables[_sql_name(table, tables)] = table
        complete = bool(found) and not found["truncated"]
        return Scene(files, folders, sizes, complete, tables, *_windows(run, mentions), mentions)

    def _sheets(self, run: Run, path: str) -> list[SceneTable]:
        """Return a file's tables with their columns, unless that needs approval or would take long."""
        if not _may_read(run, "read_table", path):
            return [SceneTable(path)]
        status = run.gate.workspace.resolve(path).stat()
        if status.st_size > (
            MAX_CSV_BYTES if path.lower().endswith((".csv", ".tsv")) else MAX_WORKBOOK_BYTES
        ):
            return [SceneTable(path)]
        if (key := (path, status.st_size, status.st_mtime_ns)) not in self._tables:
            first = _invoke(run, "read_table", {"path": path, "limit": ROWS_READ})
            read: dict[str | None, Data] = {None: first}
            for sheet in [it for it in first.get("sheets", ()) if it != first["sheet"]][: MAX_SHEETS - 1]:
                read[sheet] = _invoke(run, "read_table", {"path": path, "sheet": sheet, "limit": ROWS_READ})
            self._tables[key] = [
                SceneTable(path, sheet, data["columns"], data["rows"], data["total_rows"])
                for sheet, data in read.items()
                if data.get("columns")
            ]
        return self._tables[key] or [SceneTable(path)]


def short_texts(run: Run, scene: Scene) -> dict[str, str]:
    """Read the text files that the task names, if they are short. A small model edits without reading."""
    named = [path for path in scene.mentions.named_files if not _tables([path])]
    if sum(scene.sizes[path] for path in named) > MAX_TEXT_BYTES:
        return {}
    return {path: text for path in named if (text := _text(run, path))}


def unique_lines(run: Run, path: str) -> list[str]:
    """Return the lines that occur once in a file, or none if the file is long."""
    text = run.gate.masker.text(_text(run, path))
    lines = [line.strip() for line in text.splitlines()]
    return [line for line in lines if line and text.count(line) == 1] if len(lines) <= MAX_LINES else []


def _may_read(run: Run, tool: str, path: str) -> bool:
    """Tell whether a file can be read unasked. Nobody is asked about a read that the model did not want."""
    place = run.gate.workspace.locate(path)
    return place.is_file() and run.gate.workspace.holds(place) and run.gate.policy.may_read(tool, place)


def _text(run: Run, path: str) -> str:
    data = _invoke(run, "read_file", {"path": path}) if _may_read(run, "read_file", path) else {}
    return "" if data.get("truncated") else str(data.get("text", ""))


def _is_named(row: list[str], mentions: Mentions) -> bool:
    """Tell whether a task has the whole text of one of a row's cells. A number is too common to count."""
    texts = (cell for cell in row if len(cell) <= CELL_CHARACTERS and any(map(str.isalpha, cell)))
    return any(words_of(text) & mentions.words and mentions.says(text) for text in texts)


def _sql_name(table: SceneTable, taken: dict[str, SceneTable]) -> str:
    """Name a table after its file and sheet, in a way that needs no quotes in SQL."""
    words = " ".join(filter(None, [PurePosixPath(table.path).stem, table.sheet]))
    name = re.sub(r"\W+", "_", words).strip("_")
    name = name if name.isidentifier() else f"t_{name}"
    while name.casefold() in map(str.casefold, taken):
        name += "_2"
    return name


def _windows(run: Run, mentions: Mentions) -> tuple[dict[str, list[str]], list[str]]:
    """Return each window's buttons, and the windows of the programs that the task names."""
    listed = _invoke(run, "ui_list_windows", {}).get("windows", [])
    titles = [window["title"] for window in listed]
    programs = {
        window["pid"]
        for window in listed
        if any(map(mentions.says, {window["title"], window["title"].rpartition(" - ")[2], window["app"]}))
    }
    forms = [window for window in listed if window["pid"] in programs and _is_modal_form(run, window)]
    busy = {form["pid"] for form in forms}
    # Until such a form closes, its program's other windows take no input, so the task cannot mean them.
    blocked = [window for window in listed if window not in forms and window["pid"] in busy]
    windows, named = {}, []
    for window in sorted(listed, key=lambda window: window["pid"] not in programs)[:MAX_WINDOWS]:
        name = window["title"] if window["title"] and titles.count(window["title"]) == 1 else window["id"]
        found = _invoke(run, "ui_find", {"window": window["id"], "role": "button", "limit": MAX_BUTTONS})
        buttons = [] if found.get("truncated") else found.get("matches", [])
        windows[name] = list(dict.fromkeys(button["name"] for button in buttons if button["name"]))
        if window["pid"] in programs and window not in blocked:
            named.append(name)
    return windows, named


def _is_modal_form(run: Run, window: Data) -> bool:
    """Return whether a window is a modal dialog with a field to fill in, and not just a message."""
    query = {"window": window["id"], "role": "textbox", "limit": 1}
    return "modal" in window.get("states", ()) and bool(_invoke(run, "ui_find", query).get("matches"))


def is_table(path: str) -> bool:
    """Tell by its name whether a file is a table."""
    return path.lower().endswith(TABLE_SUFFIXES)


def _tables(paths: list[str]) -> list[str]:
    return list(filter(is_table, paths))


def _in_sql(column: str) -> str:
    """Spell a column's name. Backticks need no escape inside JSON, which a small model would forget."""
    return column if column.isidentifier() else f"`{column}`"


def _invoke(run: Run, name: str, args: Data) -> Data:
    try:
        return run.invoke(name, args)
    except DeskhandError as error:
        if error.code == Code.INTERRUPTED:
            raise
        return {}  # no desktop, a frozen window or a deny rule: there is nothing to offer
