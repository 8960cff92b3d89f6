"""Saves a run as a flow, from its calls in the audit log."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from deskhand.audit import CUT, CallRecord
from deskhand.automation.flow import placeholders
from deskhand.automation.flow.repair import anchors_of, selector_of, stable_controls
from deskhand.automation.flow.writer import flow_text
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import Element, Window
from deskhand.desktop.locator import Locator, Refs, is_ref
from deskhand.desktop.windows import named
from deskhand.errors import Code, DeskhandError
from deskhand.gate.gate import Gate
from deskhand.gate.intent import Effect
from deskhand.gate.redaction import SECRET
from deskhand.gate.tool import Data, Refers
from deskhand.i18n import msg, t
from deskhand.language import USED_BY_A_PERSON, language
from deskhand.redaction.keys import MASK
from deskhand.shell.command_parts import parts

_HIDDEN = re.compile(rf"\A{re.escape(SECRET)}\Z|{re.escape(MASK)}")  # A whole value, or a key within one.
_WINDOW_ID = re.compile(r"w\d+-[0-9a-f]{6}")
_TIED_TO_ITS_RUN = ("undo", "redo", "write_job", "stop_job")
_TABLE = "{{ table }}"
# These answer a question about one table's rows. For another table they could leave out or double some.
_FOR_ONE_TABLE = ("limit", "unknown", "repeats", "again")


def flow_of_run(
    gate: Gate, desktop: Callable[[], Desktop], run: str, *, any_table: bool = False
) -> tuple[str, int]:
    """Return a flow of what a run did, without its reads and failed tries, and its number of steps.

    With `any_table`, the name of the table that the run entered becomes the parameter `table`.
    """
    record = gate.audit.run(run)
    calls = [call for call in gate.audit.calls(run) if _is_work(call)]
    if not calls:
        raise DeskhandError(
            Code.NOT_FOUND,
            msg("run {run} changed nothing", run=run),
            msg("`deskhand history` lists the runs"),
        )
    windows: list[Window] = []
    if any(call.effect == Effect.DESKTOP for call in calls):
        with suppress(DeskhandError):
            windows = desktop().windows()
    titles = {window.id: window.title for window in windows}
    steps: list[Data] = []
    controls: dict[str, list[str]] = {}
    secrets: list[str] = []
    for call in calls:
        args = _with_parameters(placeholders.literal(_stable_arguments(gate, call, titles)), secrets)
        steps.append({call.tool: args})
        if (element := _target(gate, desktop, windows, call)) and (found := anchors_of(element)):
            steps[-1]["fallbacks"] = placeholders.literal(found)
            controls[args["window"]] = placeholders.literal(
                [*map(selector_of, stable_controls(element.root))]
            )
    steps = _with_expectations(steps)
    description = _open_to_any_table(steps, run) if any_table else record.task
    return flow_text({"description": description, "secrets": secrets}, steps, controls), len(steps)


def _open_to_any_table(steps: list[Data], run: str) -> str:
    """Make the steps that enter a table take its name as a parameter. Returns the flow's description."""
    jobs = [step["fill_form"] for step in steps if "data" in step.get("fill_form", ())]
    tables = {job["data"] for job in jobs}
    if len(tables) != 1:
        message = msg("run {run} did not enter exactly one table into a form", run=run)
        raise DeskhandError(Code.INVALID_ARGS, message, msg("leave out --any-table"))
    name, suffix = os.path.splitext(tables.pop())
    for job in jobs:
        job["data"] = _TABLE + suffix
        if results := job.get("results"):  # Each table gets a sheet of its own.
            is_named_for_it = results.startswith(name)
            job["results"] = _TABLE + (
                results[len(name) :] if is_named_for_it else f" {os.path.basename(results)}"
            )
        for argument in _FOR_ONE_TABLE:
            job.pop(argument, None)
    return t(
        "Enters a table. As “table”, give its name without {suffix}, such as {name}.",
        suffix=suffix,
        name=name,
    )


def _with_parameters(args: Data, secrets: list[str]) -> Any:
    """Put a parameter wherever the audit log hides a secret, and add its name to `secrets`."""

    def parameter(_hidden: re.Match[str]) -> str:
        secrets.append(f"secret{len(secrets) + 1}")
        return f"{{{{ {secrets[-1]} }}}}"

    return placeholders.each_text(args, lambda text: _HIDDEN.sub(parameter, text))


def _target(
    gate: Gate, desktop: Callable[[], Desktop], windows: list[Window], call: CallRecord
) -> Element | None:
    """Find the element that a call acted on, if its window is still open."""
    target, name = call.args.get("target"), call.args.get("window")
    if call.effect != Effect.DESKTOP or not target:
        return None
    with suppress(DeskhandError):
        refs = Refs(gate.database)
        window = named(windows, refs.identity(target).window if is_ref(target) else name or "\0")
        if window and window.handle:
            return Locator(desktop(), refs).one(window, target)
    return None


def _with_expectations(steps: list[Data]) -> list[Data]:
    """Turn each wait that follows an action into that action's `expect`."""
    kept: list[Data] = []
    for step in steps:
        last = kept[-1] if kept else {}
        tool = next(iter(last), "")
        if "ui_wait" in step and tool.startswith("ui_") and tool != "ui_wait" and "expect" not in last:
            waited, window = step["ui_wait"], last[tool].get("window")
            if "window" in waited or window is None:
                last["expect"] = {k: v for k, v in waited.items() if (k, v) != ("window", window)} or waited
                continue
        kept.append(step)
    return kept


def _is_work(call: CallRecord) -> bool:
    if call.parent is not None or call.outcome != "ok" or call.args.get("dry_run"):
        return False
    if call.tool == "execute_command":
        return not all(part.reads_only for part in parts(call.args["command"]))
    return call.effect != Effect.READ or call.tool == "ui_wait"


def _stable_arguments(gate: Gate, call: CallRecord, titles: dict[str, str]) -> Data:
    """Return a call's arguments, with selectors and titles in place of short-lived refs and ids."""
    args = {name: value for name, value in call.args.items() if value is not None and name != "foreground"}
    if call.tool in _TIED_TO_ITS_RUN or any(isinstance(v, str) and v.endswith(CUT) for v in args.values()):
        raise _unsavable(call, msg("it refers to that run, or was too long to be recorded whole"))
    sorts_by_type = call.tool == "move_files" and args.get("by") == "type"
    if sorts_by_type and call.way in USED_BY_A_PERSON and language() != "en":
        args.setdefault("language", language())  # A flow would make English folders, and miss these later.
    tool = gate.tools.get(call.tool) or (call.tool.startswith("ui_") and gate.find(call.tool)[0])
    if not tool:
        return args
    for name in (name for name, mark in tool.marked(Refers).items() if mark == Refers.TARGET):
        if is_ref(args.get(name, "")):
            identity = Refs(gate.database).identity(args[name])
            args[name] = f"{identity.role}:{identity.name}" if identity.name else identity.role
            args.setdefault("window", identity.window)
    if _WINDOW_ID.fullmatch(window := str(args.get("window", ""))):
        if titles.get(window):
            args["window"] = titles[window]
        elif "window" in tool.input_schema.get("required", ()) or "target" not in args:
            raise _unsavable(call, msg("it names its window by an id, and that window has closed"))
        else:
            del args["window"]  # A selector then finds it, as long as one window alone has a match.
    return args


def _unsavable(call: CallRecord, why: str) -> DeskhandError:
    return DeskhandError(
        Code.UNSUPPORTED,
        msg("step {step}, {tool}: {why}", step=call.step, tool=call.tool, why=why),
        msg("write this flow by hand"),
    )
