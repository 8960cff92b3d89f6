"""Defines `eval`, which runs regression tasks and saves runs as such tasks."""

from contextlib import closing
from typing import Any

import click

from deskhand.cli import options, output
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg


class _RunsByDefault(click.Group):
    """Lets `deskhand eval ARGS` stand for `deskhand eval run ARGS`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Put `run` before arguments that name no subcommand."""
        is_named = args and args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if is_named else ["run", *args])


@click.group("eval", cls=_RunsByDefault)
def eval_command() -> None:
    """Measure a model on regression tasks, or save a run as one.

    \b
      deskhand eval --model ollama:qwen3:4b-instruct
      deskhand eval save 3f9a1c07be tasks/report.toml
      deskhand eval tasks
    """


@eval_command.command("run")
@click.argument("places", nargs=-1, metavar="[FOLDER|FILE]...")
@click.option("--model", metavar="PROVIDER:NAME", help="Default: the configured one.")
@click.option("--base-url", metavar="URL", help="The address of the model's server.")
@click.option("--context-tokens", type=click.IntRange(1), metavar="N", help="The model's context window.")
@click.option("--wording", metavar="LANGUAGE", help="Ask in the tasks' wording in this language, such as zh.")
@click.option("--programs", is_flag=True, help="Also run tasks that start a program on this desktop.")
@options.as_json
def run(
    places: tuple[str, ...],
    model: str | None,
    base_url: str | None,
    context_tokens: int | None,
    wording: str | None,
    programs: bool,
    as_json: bool,
) -> None:
    """Run tasks in scratch workspaces (the default). With none named, the shipped ones.

    \b
      deskhand eval --model ollama:qwen3:4b-instruct
      deskhand eval tasks --json
    """
    from dataclasses import asdict
    from pathlib import Path

    from deskhand import config, events
    from deskhand.bootstrap import built_in_tools
    from deskhand.evals.task_file import SHIPPED, read_tasks
    from deskhand.evals.trial import run_trial
    from deskhand.models.providers import open_model

    def say(text: str) -> None:
        click.echo(output.printable(text), err=as_json)

    def notice(event: events.Event) -> None:
        if isinstance(event, events.Notice):
            output.print_stderr(event.text)

    tasks = [task for place in places or [SHIPPED] for task in read_tasks(Path(place).expanduser())]
    if wording:
        if lacking := [name for name, task in tasks if wording not in task.wordings]:
            hint = msg('add wordings.{wording} = "…" to its file', wording=wording)
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("the task {lacking} has no wording in {wording}", lacking=lacking[0], wording=wording),
                hint,
            )
        tasks = [(name, task.in_language(wording)) for name, task in tasks]
    skipped = [name for name, task in tasks if task.program and not programs]
    if len(skipped) == len(tasks):
        raise DeskhandError(
            Code.INVALID_ARGS, msg("each of these tasks starts a program"), msg("pass --programs")
        )
    results: list[dict[str, Any]] = []
    width = max(len(name) for name, _ in tasks)
    with closing(open_model(config.load(), model, base_url, context_tokens)) as opened:
        for name, task in tasks:
            if task.program and not programs:
                say(msg("skip  {name}  starts a program; pass --programs", name=name.ljust(width)))
                continue
            outcome = run_trial(task, opened, built_in_tools(), notice)
            results.append({"name": name, **asdict(outcome)})
            say(
                (msg("pass") if outcome.passed else msg("FAIL")) + f"  {name:{width}}  " + _cost(results[-1:])
            )
            for reason in [outcome.stopped] if outcome.stopped else outcome.faults[:3]:
                say(" " * 8 + reason)
    passed = sum(result["passed"] for result in results)
    data = {
        "model": opened.name,
        "passed": passed,
        "total": len(results),
        "tasks": results,
        "skipped": skipped,
    }
    summary = msg(
        "{model} passed {passed} of {count} ({share:.0%}): {cost}",
        model=opened.name,
        passed=passed,
        count=len(results),
        share=passed / len(results),
        cost=_cost(results),
    )
    if passed < len(results):
        raise DeskhandError(Code.FAILED, summary, details=data)
    output.print_result(as_json, None, data, summary)


@eval_command.command("save")
@click.argument("run_id", metavar="RUN")
@click.argument("file", required=False)
@options.as_json
def save(run_id: str, file: str | None, as_json: bool) -> None:
    """Write a good run as a task: its starting files, its prompt, and checks. FILE defaults to RUN.toml.

    \b
      deskhand eval save 3f9a1c07be tasks/report.toml
    """
    from pathlib import Path

    from deskhand.cli.reports.export import workspace_of
    from deskhand.evals.from_run import task_of_run
    from deskhand.files.write import write_atomically

    with options.open_gate(str(workspace_of(run_id)), asks=False) as gate:
        text, notes = task_of_run(gate, run_id)
    path = Path(file or f"{run_id}.toml").expanduser().absolute()
    write_atomically(path, text.encode(), replace=False)
    saved = msg(
        "Saved {path}. It holds the workspace's files. Read its checks: they may ask too much.", path=path
    )
    message = joined("\n", [saved, *(msg("note: {note}", note=note) for note in notes)])
    output.print_result(as_json, run_id, {"file": str(path), "notes": notes}, message)


def _cost(results: list[dict[str, Any]]) -> str:
    total = {
        key: sum(result[key] for result in results)
        for key in ("steps", "input_tokens", "output_tokens", "seconds")
    }
    return msg("{steps} steps, {input_tokens:,} tokens in, {output_tokens:,} out, {seconds:.1f} s", **total)
