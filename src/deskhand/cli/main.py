"""Finds the command, runs it, and reports whatever goes wrong."""

import importlib
import io
import os
import sys
from contextlib import nullcontext
from typing import Any

import click

import deskhand
from deskhand.cli import options, output
from deskhand.cli.click_language import click_in_language, in_language
from deskhand.errors import Code, DeskhandError, explain
from deskhand.i18n import msg

# The module under `commands/` that defines each command, as `NAME_command`.
_MODULES = {
    **dict.fromkeys(("run", "stop"), "run"),
    **dict.fromkeys(("call", "batch", "tools"), "call"),
    **dict.fromkeys(("ui", "skills"), "ui"),
    **dict.fromkeys(("undo", "redo", "diff", "history", "prune"), "undo"),
    **dict.fromkeys(("report", "audit"), "report"),
    **dict.fromkeys(("init", "doctor", "uninstall"), "setup"),
    **{name: name for name in ("eval", "flow", "mcp", "policy", "schedule", "serve", "web")},
}
_ALWAYS_JSON = ("call", "batch", "ui")


class _LazyGroup(click.Group):
    """Imports a command's module only when that command is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the names of all commands."""
        return sorted(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Import and return the command of this name, if there is one."""
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"deskhand.cli.commands.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return in_language(command)


@click.group(
    cls=_LazyGroup,
    invoke_without_command=True,
    subcommand_metavar="[COMMAND [ARGS]...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.option("--continue", "-c", "reopen", is_flag=True, help="Reopen this workspace's last chat.")
@click.option("--model", metavar="PROVIDER:NAME", help="openai:, anthropic:, ollama: or embedded.")
@click.option("--base-url", metavar="URL", help="The address of the model's server.")
@click.option("--planner", metavar="PROVIDER:NAME", help="The model that plans.")
@click.option("--context-tokens", type=click.IntRange(1), metavar="N", help="The model's context window.")
@click.option("--max-steps", type=click.IntRange(1), metavar="N", help="Ask after N model calls (100).")
@options.workspace
@options.mode
@options.mcp_config
@click.version_option(deskhand.__version__, message="deskhand %(version)s")
@click.pass_context
def cli(
    context: click.Context,
    /,
    reopen: bool,
    workspace: str | None,
    mode: str | None,
    mcp_config: str | None,
    **choices: Any,
) -> int | None:
    """A local AI agent for your files, commands and desktop programs.

    With no command it opens the chat, which these options are for.
    """
    if not (command := context.invoked_subcommand):
        from deskhand.cli.chat.repl import chat
        from deskhand.models.roles import RunOptions

        return chat(RunOptions(**choices), reopen, workspace, mode, mcp_config)
    if any(context.params.values()):
        raise click.UsageError(
            msg("options go after the command, as in: deskhand {command} --workspace FOLDER", command=command)
        )
    return None


def run(argv: list[str], origin: object = None) -> int:
    """Run a command line and return its exit status. `origin` is set when the resident process runs it."""
    _prepare_streams()
    if "_DESKHAND_COMPLETE" in os.environ:
        _complete_paths_too()
    as_json = "--json" in argv or (bool(argv) and argv[0] in _ALWAYS_JSON)
    with_outline = bool(
        os.environ.pop(output.OUTLINE_VARIABLE, "")
    )  # The run's commands must not inherit it.
    words = click_in_language if not as_json or "--help" in argv or "-h" in argv else nullcontext
    try:
        with words():
            return in_language(cli).main(argv, "deskhand", standalone_mode=False, obj=origin) or 0
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Exception, KeyboardInterrupt) as error:
        with words():
            failure = _as_failure(error)
        output.print_error(failure, as_json=as_json, with_outline=with_outline)
        return failure.exit_status


def _as_failure(error: BaseException) -> DeskhandError:
    if isinstance(error, click.Abort):
        return explain(KeyboardInterrupt())
    if isinstance(error, click.ClickException):
        context = getattr(error, "ctx", None)
        hint = msg("see `{command} --help`", command=context.command_path if context else "deskhand")
        return DeskhandError(Code.INVALID_ARGS, error.format_message(), hint)
    if not isinstance(error, DeskhandError):
        import logging

        logging.getLogger(__name__).debug("the command failed", exc_info=error)
    return explain(error)


def _prepare_streams() -> None:
    """Make the standard streams UTF-8, and turn on logging if `DESKHAND_LOG_LEVEL` asks for it."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if level := os.getenv("DESKHAND_LOG_LEVEL"):
        import logging

        logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
        known = logging.getLevelNamesMapping()
        logging.getLogger("deskhand").setLevel(known.get(level.upper(), logging.WARNING))


def _complete_paths_too() -> None:
    """Make shell completion fall back on paths, which click's own would take away from the shell."""
    from click import shell_completion as shells
    from click.shell_completion import CompletionItem

    class OrPaths(shells.ShellComplete):
        """Adds the fallback to one shell's completion."""

        def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
            """Return click's completions, or else ask the shell to complete a path."""
            return super().get_completions(args, incomplete) or [CompletionItem(incomplete, type="file")]

    for shell in (shells.BashComplete, shells.ZshComplete, shells.FishComplete):
        shells.add_completion_class(type(shell.__name__, (OrPaths, shell), {}))
