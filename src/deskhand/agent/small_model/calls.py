"""Turns the action that a small model chose into the call of a real tool."""

import csv
import re
from dataclasses import replace
from pathlib import PurePath

from deskhand.agent.small_model import statements
from deskhand.agent.small_model.actions import ACTIONS, EverydayAction
from deskhand.agent.small_model.scene import TABLE_SUFFIXES, Scene, is_table
from deskhand.models.messages import Json, ToolCall
from deskhand.tables.columns import column_key
from deskhand.tools.documents.rows import MAX_CELLS

_DOCUMENT_SUFFIXES = (".docx", ".pdf")
_SOURCE_OF_ROWS = r"(\b(?:FROM|JOIN)\s+)"


def as_tool_call(call: ToolCall, scene: Scene) -> ToolCall:
    """Return the call that an action stands for. Anything else is left for the gate to judge."""
    action = next((it for it in ACTIONS if it.name == call.name), None)
    if not (action and isinstance(call.args, dict)):
        return call
    try:
        name, args = _translated(action, call.args, scene)
    except (KeyError, TypeError, AttributeError):  # only from a server that ignores the schema
        name, args = action.tool or action.name, call.args
    return replace(call, name=name, args=args)


def _translated(action: EverydayAction, args: Json, scene: Scene) -> tuple[str, Json]:
    match action.name:
        case "query_table" if "tables" not in args:
            return "query_table", args | _query(args["sql"], scene)
        case "save_query" | "split_table":
            output = re.sub(r"\{+([^{}]+)\}+", r"{{\1}}", args["path"])
            is_large = is_table(output) and not all(
                0 < it.total_rows * len(it.columns) < MAX_CELLS for it in scene.tables.values()
            )
            tool = "query_table" if is_large and "{" not in output else "save_rows"
            return tool, _query(args["sql"], scene) | {"output": output}
        case "rename_file":
            return "move_path", args
        case "write_file" | "append_text":
            return _write(args | ({"mode": "append"} if action.tool else {}))
        case "tidy_folder":
            return "move_files", args | ({"leave": ", ".join(args["leave"])} if "leave" in args else {})
        case "append_file":
            return "convert_file", args | {"mode": "append"}
        case "copy_path" if _changes_format(args["source"], args["destination"]):
            return "convert_file", args
        case "search_files":
            return "search_files", args | {"pattern": f"(?i){args['pattern'].removeprefix('(?i)')}"}
        case "fill_form" if args.get("limit") in ("all", _row_count(args["data"], scene)):
            return "fill_form", {name: value for name, value in args.items() if name != "limit"}
    return (action.tool, _table_change(action, args, scene)) if action.tool else (action.name, args)


def _row_count(path: str, scene: Scene) -> int:
    return next((table.total_rows for table in scene.tables.values() if table.path == path), 0) or -1


def _query(sql: str, scene: Scene) -> Json:
    """Return the arguments of a query, with the files of the tables that it names."""
    for name, table in scene.tables.items():
        short = (it for it, path in scene.mentions.shortened_names.items() if path == table.path)
        file_name = rf"[\"'`]?(?:{'|'.join(map(re.escape, (table.path, *short)))})[\"'`]?"
        # After a whole query, the model may go on to say which file it is about.
        sql = re.sub(rf"(\bFROM\b(?:(?!SELECT).)+?)\s+(?:FROM|IN)\s+{file_name};?$", r"\1", sql, flags=re.I)
        sql = re.sub(_SOURCE_OF_ROWS + file_name, rf"\g<1>{name}", sql, flags=re.I)
    sql = re.sub(r"\+(\s*'[^'\d]*'\s*)\+", r"||\1||", sql)  # as other dialects join texts
    words = set(re.findall(r"\w+", sql.casefold()))
    # With a name that is none of them, the error lists them.
    named = [name for name in scene.tables if name.casefold() in words] or list(scene.tables)[:10]
    tables = (scene.tables[name] for name in named)
    sources = (f"{it.path}#{it.sheet}" if it.sheet else it.path for it in tables)
    return {"sql": sql, "tables": dict(zip(named, sources, strict=True))}


def _table_change(action: EverydayAction, args: Json, scene: Scene) -> Json:
    """Return the arguments of `change_table`, to which the table is `t`."""
    table = scene.tables[args["table"]]

    def in_sql(name: str) -> str:
        own = re.escape(args["table"])
        own_name = rf'{_SOURCE_OF_ROWS}"?{own}\b"?|\b{own}(?=\.[\w`])'
        pieces = statements.TEXT.split(args[name])  # the odd ones are texts, which stay as they are
        pieces[::2] = (re.sub(own_name, lambda it: f"{it[1] or ''}t", it, flags=re.I) for it in pieces[::2])
        return "".join(pieces)

    change: Json
    match action.name:
        case "add_row":
            change = {"add_rows": statements.rows_to_insert(in_sql("sql"), table.columns)}
        case "update_rows":
            change = statements.values_to_set(in_sql("sql"), table.columns)
        case "add_column":
            is_blank = in_sql("value").strip().upper() in ("", "NULL", "''")
            is_there = column_key(args["column"]) in map(column_key, table.columns)
            change = {} if is_blank and is_there else {"set": {args["column"]: in_sql("value") or "NULL"}}
        case "rename_column":
            change = {"rename_columns": {args["column"]: args["to"]}}
        case "sort_rows":
            change = {
                "sort_by": statements.quoted(args["column"]) + " DESC" * (args["order"] == "descending")
            }
        case "delete_rows":
            change = {"delete_rows": in_sql("where")}
        case _:
            change = {"delete_columns": args["columns"]}
    return {name: it for name, it in {"path": table.path, "sheet": table.sheet, **change}.items() if it}


def _write(args: Json) -> tuple[str, Json]:
    """Return the call that writes text into a file of the kind that its name says."""
    suffix = PurePath(args["path"]).suffix.lower()
    if suffix in _DOCUMENT_SUFFIXES:  # in Markdown, single lines would run together
        return "write_document", args | {
            "content": re.sub(r"(?<=[^\n|])\n(?=[^\n])", "\n\n", args["content"])
        }
    if suffix != ".xlsx":
        return "write_file", args
    rows = list(filter(None, csv.reader(args["content"].splitlines(), skipinitialspace=True)))
    header = {} if args.get("mode") == "append" else {"columns": rows.pop(0) if rows else []}
    return "write_table", {name: it for name, it in args.items() if name != "content"} | header | {
        "rows": rows
    }


def _changes_format(source: str, destination: str) -> bool:
    """Tell whether a plain copy would give a file that no program opens under its new name."""
    old, new = (PurePath(path).suffix.lower() for path in (source, destination))
    formats = (*_DOCUMENT_SUFFIXES, *TABLE_SUFFIXES, ".txt", ".md")
    is_binary = not {old, new} <= {".txt", ".md", ".csv", ".tsv"}
    return old != new and old in formats and new in formats and is_binary
