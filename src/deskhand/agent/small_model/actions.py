"""Defines the fixed set of everyday actions that a small model chooses from, and their arguments' forms.

An action is a tool cut down to one use and a few arguments, as a small model fills in all that it is shown.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import PurePath

from deskhand.agent.small_model.scene import Scene, is_table
from deskhand.agent.tool_selection import short_spec
from deskhand.gate.intent import Access
from deskhand.gate.tool import Refers, Takes, Tool
from deskhand.models.constrained import GRAMMAR_PATTERN
from deskhand.models.messages import Json, ToolSpec
from deskhand.tools.files.read import WORKBOOK_SUFFIXES

_TEXT: Json = {"type": "string"}
# One statement, with no comment to ramble on in, and no amount such as 5$. Quotes may hold those marks.
_SQL = r"""([^"\\;'`$-]|-[^"\\;'`$-]|'[^"\\']*'|`[^"\\`]*`)+;?"""


@dataclass(frozen=True)
class EverydayAction:
    """Holds an action's name, its arguments in the order that they are written, and the tool behind it."""

    name: str
    arguments: tuple[str, ...]
    tool: str = ""  # if it is not the action's name
    optional: tuple[str, ...] = ()
    changes_files: bool = True


ACTIONS = (
    EverydayAction("read_file", ("path",), changes_files=False),
    EverydayAction("list_directory", ("path",), changes_files=False),
    EverydayAction("search_files", ("pattern",), changes_files=False),
    EverydayAction("query_table", ("sql",), changes_files=False),
    EverydayAction("save_query", ("sql", "path"), "save_rows"),
    EverydayAction("split_table", ("sql", "path"), "save_rows"),
    EverydayAction("add_row", ("table", "sql"), "change_table"),
    EverydayAction("update_rows", ("table", "sql"), "change_table"),
    EverydayAction("sort_rows", ("table", "column", "order"), "change_table"),
    EverydayAction("delete_rows", ("table", "where"), "change_table"),
    EverydayAction("add_column", ("table", "column", "value"), "change_table"),
    EverydayAction("rename_column", ("table", "column", "to"), "change_table"),
    EverydayAction("delete_columns", ("table", "columns"), "change_table"),
    EverydayAction("write_file", ("path", "content")),
    EverydayAction("append_text", ("path", "content"), "write_file"),
    EverydayAction("edit_file", ("path", "old", "new")),
    EverydayAction("convert_file", ("source", "destination")),
    EverydayAction("convert_encoding", ("path", "encoding", "to"), optional=("encoding",)),
    EverydayAction("append_file", ("source", "destination"), "convert_file"),
    EverydayAction("copy_path", ("source", "destination")),
    EverydayAction("move_path", ("source", "destination")),
    EverydayAction("rename_file", ("source", "destination"), "move_path"),
    EverydayAction("delete_path", ("path",)),
    EverydayAction("make_directory", ("path",)),
    EverydayAction("tidy_folder", ("folder", "by", "leave"), "move_files", optional=("leave",)),
    EverydayAction("fill_form", ("window", "data", "submit", "limit")),
    EverydayAction("execute_command", ("command",), changes_files=False),
    EverydayAction("for_each", ("instruction", "glob")),
    EverydayAction("find_tools", ("query",), changes_files=False),
)


def action_forms(action: EverydayAction, tool: Tool, scene: Scene, advice: str) -> Iterator[ToolSpec]:
    """Yield the forms that an action's arguments may take in this scene. There are none if it cannot apply.

    `advice` is what the last error said of calling again. An argument that it mentions is added.
    """
    required = [name for name in action.arguments if name not in action.optional]
    if "table" in action.arguments or "sql" in action.arguments:
        forms = _table_forms(action, scene)
    else:
        is_own = not action.tool  # otherwise the action settles the tool's other arguments
        specs = narrowed_specs(tool, scene, advice if is_own else "", set(action.arguments))
        forms = (_adjusted(action, spec.schema["properties"], scene) for spec in specs)
    for form in forms:
        ordered = {name: form[name] for name in action.arguments} | form
        if all(ordered[name].get("enum", True) for name in required):
            yield ToolSpec(action.name, "", {"properties": ordered, "required": required})


def narrowed_specs(
    tool: Tool, scene: Scene, hints: str, wanted: set[str] | None = None
) -> Iterator[ToolSpec]:
    """Yield a tool's short spec with its arguments narrowed, once for each window if it takes a button.

    Nothing is yielded if a required argument could name nothing.
    """
    marks: dict[str, Refers | Access] = {} if "__" in tool.name else tool.marked(Access) | tool.marked(Refers)
    if Refers.WINDOW in marks.values() and not scene.windows:
        return
    short = short_spec(tool, hints, wanted)
    shown, required = short.schema["properties"], short.schema["required"]
    takes_glob = tool.marked(Takes) if marks else {}
    for window in scene.choices(Refers.WINDOW) or () if Refers.BUTTON in marks.values() else [None]:
        choices = {name: scene.choices(marks[name], window) for name in shown if name in marks}
        if not any(choices.get(name) == [] for name in required):
            narrowed = {
                name: {"enum": among + (scene.globs() if name in takes_glob else [])}
                for name, among in choices.items()
                if among
            }
            yield ToolSpec(
                tool.name, short.description, {"properties": shown | narrowed, "required": required}
            )


def _adjusted(action: EverydayAction, form: Json, scene: Scene) -> Json:
    """Narrow what the tool's own marks leave open."""
    files: Json = {"enum": scene.choices(Refers.FILE)} if scene.complete else _TEXT
    match action.name:
        case "read_file" if scene.complete:  # a table is queried, or the model would do its own sums
            left_out = {table.path for table in scene.tables.values() if table.columns}
            if scene.mentions.likely_sources or scene.meant_tables:  # then the others are files to make
                left_out |= set(scene.mentions.new_files)
            return form | {"path": {"enum": [it for it in files["enum"] or () if it not in left_out]}}
        case "for_each" if scene.complete:
            globs = [it for it in scene.globs() if not scene.mentions.meant_files or scene.covers(it)]
            return form | {"glob": {"enum": globs}}
        case "append_text" | "edit_file" | "convert_encoding":
            return form | {"path": _editable(scene, with_globs=action.name == "edit_file")}
        case "append_file":
            return form | {"source": files, "destination": _editable(scene, with_globs=False)}
        case "convert_file":
            return form | {"source": files, "destination": _new_path(scene, scene.mentions.new_files)}
        case "write_file":  # rows that come from a table are saved by a query, and not typed out again
            has_source = any(map(is_table, scene.mentions.likely_sources))
            names = [it for it in scene.mentions.new_files if not (has_source and is_table(it))]
            return form | {"path": _new_path(scene, names)}
        case "tidy_folder":  # in free text, it would list every suffix that it knows
            globs = sorted({f"*{suffix}" for path in scene.files if (suffix := PurePath(path).suffix)})
            choices = [*globs, *(PurePath(path).name for path in scene.mentions.meant_files)]
            return form | {"leave": {"type": "array", "items": {"enum": choices} if choices else _TEXT}}
        case "fill_form":
            return form | {"limit": _row_limit(form["data"].get("enum", ()), scene)}
    return form


def _row_limit(paths: Collection[str], scene: Scene) -> Json:
    """Return the schema of how many rows to enter. A small model takes "all" wherever that is offered."""
    totals = [it.total_rows for it in scene.tables.values() if it.path in paths and not it.sheet]
    numbers = [number for number in scene.mentions.numbers if number > 0]
    if not (totals and all(totals)):
        return {"anyOf": [{"const": "all"}, {"enum": numbers} if numbers else {"type": "integer"}]}
    return {"enum": list(dict.fromkeys([*numbers, *totals]))} if numbers else {"type": "integer"}


def _new_path(scene: Scene, names: list[str]) -> Json:
    """Return the schema of a file to make. If the task names new files, it is one of these."""
    if not scene.mentions.new_files or any("/" in name for name in scene.mentions.new_files):
        return _TEXT  # a name with a folder is often only an example
    folders = ["", *(f"{folder}/" for folder in scene.mentions.possible_folders)]
    longer = (it for name in names for it in scene.mentions.spellings(name) if it != name)
    return {"enum": [*(folder + name for name in names for folder in folders), *longer]}


def _editable(scene: Scene, *, with_globs: bool) -> Json:
    """Return the schema of a file whose text can be changed. Tables have actions of their own."""
    if not scene.complete:
        return _TEXT
    paths = [*(scene.choices(Refers.FILE) or ()), *(scene.globs() if with_globs else ())]
    mentions = scene.mentions
    has_no_text = mentions.meant_files and all(map(_holds_no_text, mentions.meant_files))
    return {
        "enum": []
        if has_no_text and not mentions.other_paths
        else [it for it in paths if not _holds_no_text(it)]
    }


def _holds_no_text(path: str) -> bool:
    return path.lower().endswith((".pdf", *WORKBOOK_SUFFIXES))


def _text_like(pattern: str) -> Json:
    """Return the schema of a text that fits a pattern, which must let no double quote or backslash in."""
    return {"type": "string", GRAMMAR_PATTERN: f"^{pattern}$"}


def _table_forms(action: EverydayAction, scene: Scene) -> Iterator[Json]:
    """Yield an action's form for each table that it could change, with that table's own columns."""
    free = dict.fromkeys(action.arguments, _TEXT)
    if "table" not in free:
        free["sql"] = _text_like(f"(SELECT|WITH) {_SQL}")
        if action.name == "save_query":
            free["path"] = _new_path(scene, scene.mentions.new_files)
        elif action.name == "split_table":
            free["path"] = _text_like(r'[^"\\{}]*[{][^"\\{}]+[}][^"\\{}]+')
        yield from [free] if scene.tables else []
        return
    cells = {cell for table in scene.tables.values() for row in table.rows for cell in row}
    if any(is_table(name) and name not in cells for name in scene.mentions.new_files):
        return  # the outcome belongs in the new table
    for name in scene.meant_tables or scene.tables:
        columns = scene.tables[name].columns
        column = {"enum": columns} if columns else _TEXT
        narrowed: dict[str, Json] = {
            "add_row": {"sql": _text_like(f"INSERT INTO {name} {_SQL}")},
            "update_rows": {"sql": _text_like(f"UPDATE {name} SET {_SQL}")},
            "sort_rows": {"column": column, "order": {"enum": ["ascending", "descending"]}},
            "rename_column": {"column": column},
            "delete_columns": {"columns": {"type": "array", "items": column}},
        }
        yield free | {"table": {"const": name}} | narrowed.get(action.name, {})
