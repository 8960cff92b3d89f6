"""Finds the command, runs it, and reports whatever goes wrong."""

import importlib
import io
import os
import sys

import click

import deskhand
from deskhand.cli import commands
from deskhand.errors import Code, DeskhandError, explain

_ALWAYS_JSON = ("call", "batch", "ui")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        files = os.listdir(commands.__path__[0])
        return sorted({name.partition(".")[0] for name in files if not name.startswith(("_", "."))})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(deskhand.__version__, message="deskhand %(version)s")
def cli() -> None:
    """A local AI agent for your files, commands and desktop programs."""


def run(argv: list[str], origin: object = None) -> int:
    """Run a command line and return its exit status. A command may return its own."""
    _prepare_streams()
    try:
        return cli.main(argv, "deskhand", standalone_mode=False, obj=origin) or 0
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Exception, KeyboardInterrupt) as error:
        from deskhand.cli import output

        failure = _as_failure(error)
        output.print_error(failure, as_json="--json" in argv or (bool(argv) and argv[0] in _ALWAYS_JSON))
        return failure.exit_status


def _as_failure(error: BaseException) -> DeskhandError:
    if isinstance(error, click.Abort):
        return explain(KeyboardInterrupt())
    if isinstance(error, click.ClickException):
        context = getattr(error, "ctx", None)
        hint = f"see `{context.command_path if context else 'deskhand'} --help`"
        return DeskhandError(Code.INVALID_ARGS, error.format_message(), hint)
    if not isinstance(error, DeskhandError):
        import logging

        logging.getLogger(__name__).debug("the command failed", exc_info=error)
    return explain(error)


def _prepare_streams() -> None:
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
