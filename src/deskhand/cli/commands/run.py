"""Defines `run`, which has the agent do one task, and `stop`, which ends one."""

from contextlib import closing, nullcontext
from typing import Any

import click

from deskhand.cli import options, output
from deskhand.errors import Code, DeskhandError, ResumableError
from deskhand.i18n import msg


@click.command("run")
@click.argument("task", default="", metavar="TASK")
@click.option("--model", metavar="PROVIDER:NAME", help="openai:, anthropic:, ollama: or embedded (default).")
@click.option(
    "--planner", metavar="PROVIDER:NAME", help="A model that plans first, and helps out on failure."
)
@click.option("--plan", is_flag=True, help="Look round first, and propose a plan for approval.")
@click.option("--brief", metavar="FILE", help="A TOML file with the goal, scope and checks.")
@click.option("--base-url", metavar="URL", help="The address of the model's server.")
@click.option("--resume", metavar="RUN", help="Go on with this run; TASK, if given, is a correction.")
@click.option("--context-tokens", type=click.IntRange(1), metavar="N", help="The model's context window.")
@click.option("--max-steps", type=click.IntRange(1), metavar="N", help="Stop after N model calls (100).")
@click.option(
    "--max-minutes", type=click.FloatRange(0, min_open=True), metavar="N", help="Stop after N minutes (60)."
)
@click.option("--background", is_flag=True, help="Go on without this terminal. What would ask is denied.")
@options.workspace
@options.mode
@options.mcp_config
@click.option("--json", "as_json", is_flag=True, help="Print an event on each line, then the envelope.")
def run_command(
    task: str,
    plan: bool,
    brief: str | None,
    resume: str | None,
    background: bool,
    workspace: str | None,
    mode: str | None,
    mcp_config: str | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Have the agent do one task.

    \b
      deskhand run "gather every TODO in these Markdown files into report.md"
      deskhand run --model ollama:qwen3:4b-instruct --mode auto "sort Downloads by file type"
      deskhand run --plan "clear out the old temporary files"
    """
    if background:
        from deskhand.cli.background import start

        start(as_json)
        return

    from deskhand.agent.conversation import keep_mode_of, run_task
    from deskhand.agent.plans import Brief
    from deskhand.cli import agent_questions
    from deskhand.cli.run_view import RunView
    from deskhand.events import Event
    from deskhand.gate.policy.approval import Answer, Question
    from deskhand.models.roles import RunOptions

    given = Brief.read(brief) if brief else None
    view = RunView()
    run_id = resume

    def show(event: Event) -> None:
        nonlocal run_id
        run_id = event.run
        if as_json:
            output.print_json(event.as_dict(), events)
        else:
            view(event)

    with (
        options.open_gate(workspace, mode, mcp_config, default_mode="ask") as gate,
        output.reserved_stdout() if as_json else nullcontext() as events,
    ):
        if ask := gate.approve:

            def approve(question: Question) -> Answer | bool:
                view.before_question()
                return ask(question)

            gate.approve = approve
        if resume and not mode:
            keep_mode_of(gate, resume)
        try:
            result = run_task(
                gate,
                "run",
                task,
                resume,
                RunOptions(**choices),
                show,
                user=agent_questions.at_terminal(),
                plan=plan,
                brief=given,
            )
        except KeyboardInterrupt:
            hint = msg("go on with `deskhand run --resume {run_id}`", run_id=run_id) if run_id else ""
            raise DeskhandError(Code.INTERRUPTED, msg("interrupted"), hint, run=run_id) from None
        except DeskhandError as error:
            is_temporary = error.code in (Code.MODEL_ERROR, Code.TIMEOUT)
            if is_temporary and error.run and not isinstance(error, ResumableError):
                error.hint += msg("; then go on with `deskhand run --resume {run}`", run=error.run)
            raise
    if as_json:
        output.print_data(result.run, {"answer": result.answer})


@click.command("stop")
@click.argument("run")
@options.as_json
def stop_command(run: str, as_json: bool) -> None:
    """Stop a background or scheduled run, as Ctrl+C would.

    \b
      deskhand stop 3f9a1c07be
    """

    from deskhand.cli import background
    from deskhand.database import Database
    from deskhand.home import home

    with closing(Database(home())) as database:
        outcome = background.stop(database, run)
    message = msg("Stopped run {run}. `deskhand report {run}` tells how far it got.", run=run)
    output.print_result(as_json, run, {"outcome": outcome}, message)
