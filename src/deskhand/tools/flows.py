"""Defines the tools that list and run flows."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, NonNegativeInt

from deskhand import text
from deskhand.automation.resume_ledger import Ledger, job_lock
from deskhand.automation.row_loop import Repeats, RowLoop, TableRow, Unknown
from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError, explain
from deskhand.files.read import read_bytes
from deskhand.gate.gate import Gate
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import Data, tool
from deskhand.i18n import joined, msg
from deskhand.tools.desktop.targets import desktop_of
from deskhand.tools.jobs.arguments import NonRecords, ResultsPath, read_rows, table_paths
from deskhand.tools.jobs.summary import summary
from deskhand.tools.tables.read import DateFormat, HeaderRow, Raw, TablePath

if TYPE_CHECKING:
    from deskhand.automation.flow.steps import Flow

MAX_DEPTH = 5

# The description of `flow` holds all that a model needs to write one. Braces keep its example valid where a
# client joins the lines.
EXAMPLE = """{key: Invoice, steps: [
{ui_set_value: {window: Sales, target: "textbox:Number", value: "{{ Invoice }}"}},
{if: {window: Sales, text: "exists already"}, then: [{skip: "it is there"}]},
{for_each_line: [
{ui_click: {window: Sales, target: "button:Add line"}},
{ui_set_value: {window: Sales, target: "row >> nth={{ line_number }} >> column=Item", value: "{{ Item }}"}}]},
{ui_click: {window: Sales, target: "button:Save"}, expect: {text: Saved}},
{ui_wait: {window: Sales, text: Saved}, keep: "Saved invoice {{ id }}"},
{write_file: {path: ids.txt, content: "{{ id }} ", mode: append}}]}"""
_LANGUAGE = (
    f"It looks like this:\n{EXAMPLE}\n"
    "A step is any tool with its arguments, and no @ref. {{ name }} is a column, one of `values`, or kept. "
    "`expect` and `if` take ui_wait's arguments, `if` may have an `else`, and saving needs an `expect`. "
    "`keep: name` keeps all the text that a step such as ui_get read. "
    "Rows with one `key` are one record, and for_each_line repeats for each, counting in {{ line_number }}. "
    "A target may be narrowed: group:Billing >> textbox:City, row:Acme >> button:Edit, button >> nth=2."
)


def saved_flow(gate: Gate, name: str) -> Path | None:
    """Return the file of a saved flow, or None if the name has a folder or a suffix."""
    return None if not name or set(name) & set("/\\.\0") else gate.home / "flows" / f"{name}.yaml"


def _path(call: Call, flow: str) -> Path:
    return saved_flow(call.gate, flow) or call.workspace.resolve(flow)


def _load(call: Call, flow: str) -> "Flow":
    from deskhand.automation.flow.file import MAX_BYTES, parse_flow

    path = _path(call, flow)
    if saved_flow(call.gate, flow) and not path.exists():
        raise DeskhandError(
            Code.NOT_FOUND, msg("no saved flow is named {flow!r}", flow=flow), msg("list_flows shows them")
        )
    name = flow if saved_flow(call.gate, flow) else call.workspace.show(path)
    return parse_flow(text.read(read_bytes(path, MAX_BYTES), name=name).text, name, call.gate.find)


def _conceal_secrets(call: Call, flow: "Flow", columns: Mapping[str, Sequence[str]]) -> None:
    from deskhand.automation.input_table import name_key

    call.redact(it for name, cells in columns.items() if name_key(name) in flow.secrets for it in cells)


def _intent(
    call: Call,
    flow: str,
    values: dict[str, str] | None,
    data: Path | None,
    results: Path | None,
    dry_run: bool,
) -> Intent:
    path = _path(call, flow)
    own = saved_flow(call.gate, flow) or path == call.run.user_flow
    paths = (*([] if own else [PathUse(path, Access.READ)]), *table_paths(data, results, dry_run))
    if values and (own or (call.workspace.holds(path) and call.may_read(path))):
        with suppress(DeskhandError, OSError):  # now, since the call may be denied
            _conceal_secrets(call, _load(call, flow), {name: [value] for name, value in values.items()})

    def preview() -> str:
        from deskhand.automation.flow.steps import outline

        return joined("\n", outline(_load(call, flow).body))

    return Intent(effect=Effect.READ if dry_run else None, paths=paths, edits=True, preview=preview)


def render_run(data: Data) -> str:
    """Render a flow's result: the calls of a dry run, a table's counts, or the number of steps."""
    if "calls" in data:
        mapping = [f"{column} -> {place}" for column, place in data.get("mapping", {}).items()]
        rows = (
            [msg("Then the same for each row; {count} are to do.", count=data["missing"])]
            if "missing" in data
            else []
        )
        return joined("\n", [*mapping, *map(_call_line, data["calls"]), *rows])
    if "rows" in data:
        return summary(data)
    skip = [msg("The rest was skipped: {reason}", reason=data["skip"])] if "skip" in data else []
    kept = [f"{name}: {value}" for name, value in data.get("kept", {}).items()]
    # The counts come first, as some views show only a result's first line.
    jobs = [line for job in data.get("jobs", ()) for line in (summary(job), *job.get("notes", ()))]
    return joined("\n", [*jobs, msg("Ran {steps} steps.", steps=data["steps"]), *skip, *kept])


def _call_line(call: Data) -> str:
    """Render one call of a dry run, after what it depends on."""
    when = [f"for line {call['for_line']}"] if "for_line" in call else []
    when += [f"{word} {to_json(shown)}" for word in ("if", "unless") for shown in call.get(word, ())]
    keep = f", and keep {call['keep']}" if "keep" in call else ""
    return "".join(f"{each}: " for each in when) + f"{call['tool']} {to_json(call['args'])}{keep}"


@tool(effect=Effect.OTHER, untrusted=True, intent=_intent, render=render_run)
def run_flow(
    call: Call,
    flow: Annotated[
        str, Field(min_length=1, description=f"A saved flow's name, or a .yaml file. {_LANGUAGE}")
    ],
    values: Annotated[dict[str, str] | None, Field(description="for its parameters")] = None,
    data: TablePath | None = None,
    key: Annotated[str | list[str] | None, Field(description="the column that names a record")] = None,
    limit: NonNegativeInt | None = None,
    results: ResultsPath = None,
    sheet: str | None = None,
    date_format: DateFormat = None,
    encoding: str | None = None,
    header: HeaderRow = None,
    include_hidden: bool = False,
    raw: Raw = False,
    non_records: NonRecords = "stop",
    unknown: Unknown = "stop",
    repeats: Repeats = "stop",
    again: bool = False,
    dry_run: bool = False,
    foreground: bool = False,
    repair: Annotated[bool, Field(description="if a target is gone, have a model suggest one")] = False,
) -> Data:
    """Run a flow: steps from list_flows, or from a file that you write. With `data`, once for each row."""
    from deskhand.automation.driver import Driver
    from deskhand.automation.earlier_readings import EarlierReadings
    from deskhand.automation.flow.arguments import record_layout
    from deskhand.automation.flow.replay import Replay
    from deskhand.automation.input_table import name_key
    from deskhand.tools.jobs.outcome import JobOutcome

    _limit_depth(call)
    if results and not data:
        raise DeskhandError(
            Code.INVALID_ARGS, msg("`results` lists the rows of a table"), msg("pass one as `data`")
        )
    loaded = _load(call, flow)
    options = {
        "sheet": sheet,
        "date_format": date_format,
        "encoding": encoding,
        "header": header,
        "include_hidden": include_hidden,
        "raw": raw,
    }
    keys = [key] if isinstance(key, str) else key or loaded.key
    layout_of = partial(record_layout, loaded, values or (), keys)
    table = data and read_rows(call, data, limit, non_records, options, layout_of=layout_of)
    driver = Driver(call, partial(desktop_of, call), foreground=foreground)
    columns = table.columns if table else None
    _conceal_secrets(call, loaded, {name: [value] for name, value in (values or {}).items()})
    _conceal_secrets(call, loaded, {name: column.cells for name, column in (columns or {}).items()})
    replay = Replay(call, loaded, values or {}, driver, columns, may_ask_model=repair)
    if not dry_run:
        replay.require_foreground()
    replay.require_values(list(columns or ()), keys)
    result: Data = {"steps": len(loaded.steps)}
    session = driver.session() if loaded.desktop_steps and not dry_run else nullcontext(call.checkpoint)
    if not (data and table):
        if dry_run:
            return result | replay.preview(TableRow(1, {}))
        with session:
            return replay.run_once() | replay.repair_offer()

    state, path, earlier = call.gate.database, _path(call, flow), EarlierReadings(data, options)
    outcome = JobOutcome(call, data, table, options, results)
    with (
        job_lock(state, f"{path} {data}", msg("{name} is already running on this table", name=loaded.name)),
        session as checkpoint,
    ):
        ledger = Ledger(
            state,
            call.run.id,
            replay.target(path),
            replay.cells(table, keys),
            earlier.version_1_keys,
            other_cells=lambda: [
                {name_key(name): column.identities() for name, column in each.items()}
                for each in ([] if loaded.loops else earlier.columns())
            ],
            again=again,
            dry_run=dry_run,
        )
        replay.begin(ledger, table.rows, may_act=not dry_run)
        loop = RowLoop(ledger, call.progress, checkpoint, None, unknown, repeats)
        if dry_run:
            first = loop.first_due(table.rows) or next(iter(table.rows), None)
            if first and first.fault:
                call.notes.append(msg("{row} would be refused: {fault}", row=first, fault=first.fault))
            return result | loop.preview(table.rows) | replay.preview(first)
        return result | outcome.run(loop, replay) | replay.repair_offer()


def _render_list(data: Data) -> str:
    lines = [
        f"{flow['name']}({', '.join(flow['parameters'])}) {flow['description']}" for flow in data["flows"]
    ]
    return joined("\n", lines) or msg("No flow is saved.")


@tool(effect=Effect.READ, render=_render_list)
def list_flows(call: Call) -> Data:
    """List the saved flows, which do a known job without your taking each step."""
    flows = []
    for path in sorted((call.gate.home / "flows").glob("*.yaml")):
        try:
            flow = _load(call, path.stem)
            flows.append({"name": flow.name, "description": flow.description, "parameters": flow.parameters})
        except (DeskhandError, OSError) as error:
            call.notes.append(
                msg("{name} cannot be used: {reason}", name=path.name, reason=explain(error).message)
            )
    return {"flows": flows}


def _limit_depth(call: Call) -> None:
    outer: Call | None = call
    for _ in range(MAX_DEPTH):
        outer = outer.parent if outer else None
    if outer:
        raise DeskhandError(
            Code.LIMIT,
            msg("flows are nested over {limit} deep", limit=MAX_DEPTH),
            msg("does one run itself?"),
        )
