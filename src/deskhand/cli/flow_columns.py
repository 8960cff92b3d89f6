"""Matches a flow's parameters to a table's columns with the person at the terminal, and changes its file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from deskhand import text
from deskhand.automation.flow.column_names import suggest_columns, with_columns
from deskhand.automation.flow.file import MAX_BYTES, parse_flow
from deskhand.automation.flow.steps import Flow
from deskhand.automation.input_table import InputTable, name_key
from deskhand.cli import approval, output
from deskhand.files.read import read_bytes
from deskhand.files.write import write_atomically
from deskhand.gate.run import Run
from deskhand.gate.tool import Data
from deskhand.i18n import msg, translate

_ROWS_READ = 200
_FIXED = "-"


def read_sample(run: Run, path: str, sheet: str | None) -> InputTable:
    """Read the first rows of a table."""
    read = run.invoke("read_table", {"path": path, "limit": _ROWS_READ} | ({"sheet": sheet} if sheet else {}))
    return InputTable.of(read["columns"], read["rows"], None, None)


def match_columns(
    run: Run, path: Path, table: InputTable, given: Mapping[str, str], key: Sequence[str], *, accepts: bool
) -> Data:
    """Settle each parameter's column and write the file. A suggestion needs a person's yes, or `accepts`."""
    stored = text.read(read_bytes(path, MAX_BYTES), name=path.name)
    flow = parse_flow(stored.text, path.name, run.gate.find)
    names = {name_key(name): name for name in flow.parameters}
    chosen = {names.get(name_key(name), name): it and table.column_named(it) for name, it in given.items()}
    free = [column for name, column in table.columns.items() if name not in chosen.values()]
    suggested = {name: it for name, it in suggest_columns(flow, free).items() if name not in chosen}
    chosen |= {name: it for name, it in suggested.items() if accepts or name_key(name) == name_key(it)}
    key = [*map(table.column_named, key)]
    if approval.has_terminal() and not accepts:
        chosen |= _ask_columns(flow, table, chosen, suggested)
        if flow.loops and not (key or flow.key):
            output.print_stderr(msg("Rows with the same key are one record, with a line for each."))
            key = [_ask(msg("The column that names a record"), next(iter(table.columns)), table)]
    renamed = {name: column for name, column in chosen.items() if name_key(name) != name_key(column)}
    if renamed or key:
        changed = with_columns(flow, renamed, key)
        parse_flow(changed, path.name, run.gate.find)  # The file is never left in a state that does not run.
        write_atomically(path, stored.bom + text.encode(changed, stored.encoding))
    return {
        "columns": {name: column for name, column in chosen.items() if column},
        "fixed": [name for name, column in chosen.items() if not column],
        "suggested": {name: column for name, column in suggested.items() if name not in chosen},
        "unmatched": [name for name in flow.parameters if name not in chosen and name not in suggested],
        "key": list(key or flow.key),
    }


def describe_match(data: Data) -> list[str]:
    """Say in a line for each parameter where its value comes from now."""
    lines = [
        msg("{name} takes the column {column}.", name=name, column=column)
        for name, column in data["columns"].items()
    ]
    lines += [msg("{name} keeps its recorded value.", name=name) for name in data["fixed"]]
    lines += [
        msg("{name} has no column. Name one with --column {name}=COLUMN.", name=name)
        for name in data["unmatched"]
    ]
    lines += [
        msg("{name} seems to be the column {column}.", name=name, column=column)
        for name, column in data["suggested"].items()
    ]
    return lines + [msg("`deskhand flow match` with --yes accepts that.")] * bool(data["suggested"])


def _ask_columns(
    flow: Flow, table: InputTable, chosen: Mapping[str, str], suggested: Mapping[str, str]
) -> dict[str, str]:
    due = [name for name in flow.parameters if name not in chosen and name_key(name) in flow.defaults]
    if due:
        listed = ", ".join(f"{number} {name}" for number, name in enumerate(table.columns, 1))
        output.print_stderr(
            msg(
                "The columns are: {listed}. Give a name or a number, or {fixed} to keep the value.",
                listed=listed,
                fixed=_FIXED,
            )
        )
    answers: dict[str, str] = {}
    for name in due:
        value = flow.defaults[name_key(name)][:40]
        question = msg("The column for {name}, recorded as {value!r}", name=name, value=value)
        taken = {*chosen.values(), *answers.values()} - {""}
        offer = suggested[name] if suggested.get(name, "") not in {"", *taken} else _FIXED
        while (answer := _ask(question, offer, table, may_fix=True)) in taken:
            output.print_stderr(msg("Another parameter takes {answer} already.", answer=answer))
        answers[name] = answer
    return answers


def _ask(question: str, offer: str, table: InputTable, *, may_fix: bool = False) -> str:
    """Ask until the answer is a column's name or number. Returns nothing for a value that is to stay."""
    answers = {str(number): name for number, name in enumerate(table.columns, 1)}
    answers |= {name_key(name): name for name in table.columns}
    while True:
        answer = str(click.prompt(translate(question), default=offer, err=True)).strip()
        if may_fix and answer == _FIXED:
            return ""
        if name_key(answer) in answers:
            return answers[name_key(answer)]
        output.print_stderr(msg("There is no column {answer!r}.", answer=answer))
