"""Defines `init`, `doctor` and `uninstall`: the commands that set deskhand up, check it and remove it."""

import sys

import click

from deskhand.cli import options, output
from deskhand.cli.columns import padded
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg, t, translate


@click.command("init")
@click.option(
    "--service",
    metavar="NAME",
    help="A service whose address is known: deepseek, qwen, kimi, glm, openrouter, gemini, azure, lmstudio, "
    "vllm and others.",
)
@click.option(
    "--model",
    metavar="PROVIDER:NAME",
    help="openai:, anthropic:, ollama: or embedded. With --service, just NAME.",
)
@click.option("--list-models", is_flag=True, help="Print the server's models, and store nothing.")
@click.option("--base-url", metavar="URL", help="The address of the model's server.")
@click.option("--api-key-env", metavar="VARIABLE", help="The variable that holds the key.")
@click.option("--key-stdin", is_flag=True, help="Read the key from stdin, and keep it in the keyring.")
@click.option("--workspace", metavar="FOLDER", help="Where to work when started in a home or system folder.")
@options.mode
@click.option("--no-test", is_flag=True, help="Store the choice without trying the model.")
@options.as_json
def init_command(
    service: str | None, list_models: bool, key_stdin: bool, no_test: bool, as_json: bool, **given: str | None
) -> None:
    """Choose the model and the workspace. With no flags, at a terminal, it asks.

    \b
      deskhand init
      deskhand init --model ollama:qwen3:4b-instruct --workspace ~/Documents
      deskhand init --service deepseek --list-models
      deskhand init --service deepseek --model NAME
      deskhand init --model openai:NAME --base-url https://example.com/v1 --key-stdin < key.txt
    """
    from dataclasses import replace

    from deskhand import config
    from deskhand.cli import approval
    from deskhand.cli.setup import wizard
    from deskhand.setup import choices, models

    if approval.has_terminal() and not (
        service or list_models or key_stdin or no_test or as_json or any(given.values())
    ):
        wizard.set_up(None)
        return
    chosen = choices.SetupChoices(**given)
    if list_models and not chosen.model and (service or chosen.base_url):
        chosen = replace(chosen, model="any" if service else "openai:any")  # only its provider matters
    if service:
        chosen = chosen.at_service(service)
    if key_stdin:
        typed = click.prompt(t("Key"), hide_input=True, err=True) if sys.stdin.isatty() else None
        chosen = chosen.with_key(choices.checked_key(typed or sys.stdin.read(2 * choices.MAX_KEY_CHARACTERS)))
    if list_models:
        names = chosen.list_models()
        output.print_result(
            as_json, None, {"models": names}, joined("\n", names) or msg("The server lists no models.")
        )
        return
    chosen.address()
    notes = []
    if not no_test and (chosen.model or chosen.base_url or chosen.api_key_env or chosen.key):
        try:
            notes.append(msg("{sentence}.", sentence=chosen.test()))
        except models.NoToolCallError as error:
            notes.append(
                msg("warning: {message}", message=error.message) + "\n" + msg("hint: {hint}", hint=error.hint)
            )
        except DeskhandError as error:
            error.hint += msg(". Nothing was stored; --no-test stores it all the same")
            raise
    notes += chosen.save()
    stored = chosen.settings().model_dump(include={"model", "workspace", "mode"})
    data = stored | {"config": str(config.path()), "notes": notes}
    output.print_result(as_json, None, data, joined("\n", notes))


@click.command("doctor")
@options.workspace
@options.mcp_config
@options.as_json
def doctor_command(workspace: str | None, mcp_config: str | None, as_json: bool) -> None:
    """Check the set-up, and say how to mend what is wrong.

    \b
      deskhand doctor
      deskhand doctor --workspace ~/Documents --json
    """
    from dataclasses import asdict

    from deskhand.cli.setup import doctor

    findings = []
    for finding in doctor.diagnose(workspace, mcp_config):
        findings.append(finding)
        if not as_json:
            status = {"ok": t("ok"), "warning": t("warning"), "failed": t("failed")}[finding.status]
            output.print_text(padded(status, 9) + padded(translate(finding.name), 14) + finding.summary)
            if finding.fix:
                output.print_text(" " * 23 + msg("fix: {fix}", fix=finding.fix))
    data = {"checks": [asdict(finding) for finding in findings]}
    if failed := [finding.name for finding in findings if finding.status == "failed"]:
        raise DeskhandError(
            Code.FAILED,
            msg("needs mending: {failed}", failed=joined(", ", failed)),
            msg("each check gives its fix"),
            data,
        )
    if as_json:
        output.print_data(None, data)


@click.command("uninstall")
@click.option("--keep-data", is_flag=True, help="Keep deskhand's home, keys and converted models.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@options.as_json
def uninstall_command(keep_data: bool, yes: bool, as_json: bool) -> None:
    """Remove all that deskhand left on this machine.

    That is its schedules, its entry in other MCP clients, its home with settings, memory, flows and the
    means to undo, its keys, and the unpacked program. It lists them and asks first. Your workspaces stay.
    """
    from deskhand import installation
    from deskhand.cli import approval
    from deskhand.cli.setup import uninstall
    from deskhand.gate.policy.approval import Answer
    from deskhand.gate.policy.choices import understand

    found = uninstall.find(keep_data=keep_data)
    listing = joined("", ("\n  " + leftover.what for leftover in found)) or " " + msg("nothing")
    if found and not yes:
        warning = msg("This removes, for good:") + listing
        if not approval.has_terminal():
            raise DeskhandError(
                Code.DENIED, msg("there is nobody to ask. {warning}", warning=warning), "pass --yes"
            )
        output.print_stderr(warning + "\n" + msg("Remove them?") + " [y/N] ", end="")
        if understand(sys.stdin.readline()) != Answer("once"):
            raise DeskhandError(Code.DENIED, msg("nothing was removed"))
    uninstall.end_own_processes()
    for leftover in found:
        leftover.remove()

    file = installation.own_file()
    last = msg("delete {file}", file=file) if file else msg("uninstall the Python package deskhand")
    message = msg("Removed:") + listing + "\n" + msg("To finish, {last}.", last=last)
    output.print_result(
        as_json, None, {"removed": [leftover.what for leftover in found], "program": file}, message
    )
