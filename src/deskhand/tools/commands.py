"""Shell commands."""

from pathlib import Path
from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.tool import InspectedPath, tool
from deskhand.shell import environment
from deskhand.shell.process import Launch, Process, shell_argv


class Finished(TypedDict):
    exit_code: int | None
    output: str
    truncated: NotRequired[bool]


def _intent(command: str) -> Intent:
    return Intent(command=command)


def _render(data: Finished) -> str:
    return f"exit code {data['exit_code']}\n{data['output']}".rstrip()


@tool(effect=Effect.COMMAND, core=True, intent=_intent, render=_render)
def execute_command(
    call: Call,
    command: str,
    cwd: InspectedPath = Path("."),
    timeout_ms: Annotated[int, Field(ge=1, le=86_400_000)] = 30_000,
    max_output_lines: Annotated[int, Field(ge=1, le=100_000)] = 200,
) -> Finished:
    """Run a bash command and wait for it. Use it for what no other tool does."""
    variables = environment.for_commands(call.gate.config.key_variables())
    process = Process(Launch(shell_argv(command), cwd, variables), max_output_lines)
    try:
        in_time = process.wait(timeout_ms / 1000, call.checkpoint)
    finally:
        process.stop()
    output = process.output.take()
    if not in_time:
        message = f"the command was ended after {timeout_ms:,} ms"
        raise DeskhandError(Code.TIMEOUT, message, "raise timeout_ms", {"output": output.text})
    result = Finished(exit_code=process.exit_code, output=output.text)
    if output.truncated:
        result["truncated"] = True
    return result
