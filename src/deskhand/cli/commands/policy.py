"""Defines `policy`, which explains decisions and adds allow rules."""

import os
from typing import Any

import click

from deskhand.cli import options, output
from deskhand.i18n import joined, msg


@click.group("policy")
def policy_command() -> None:
    """See which rule decides a call, or add a rule."""


@policy_command.command()
@click.argument("tool")
@click.argument("arguments", metavar="[JSON]", default="{}")
@options.workspace
@options.mode
@options.mcp_config
@options.as_json
def explain(tool: str, arguments: str, as_json: bool, **flags: Any) -> None:
    """Say whether a call would run, ask or be denied, and why. Nothing is run.

    \b
      deskhand policy explain execute_command '{"command": "git push"}' --mode ask
    """

    args = options.parse_json_object(arguments, '{"path": "notes.txt"}')
    with options.open_run("policy", asks=False, **flags) as run:
        decision = run.explain(tool, args)
    data: dict[str, Any] = {"action": decision.action, "rule": decision.rule, "reasons": decision.reasons}
    verdict = joined(
        "\n  ", [msg("{action}, by {rule}", action=decision.action, rule=decision.rule), *decision.reasons]
    )
    if decision.tries_first:
        data["tries_first"] = True
        verdict = msg("try it unasked in a read-only sandbox. If it needs more: {verdict}", verdict=verdict)
    output.print_result(
        as_json,
        None,
        data,
        verdict + "\n" + msg("hint: {hint}", hint=decision.hint) if decision.hint else verdict,
    )


@policy_command.command()
@click.option("--tool", metavar="GLOB", help="A tool's name.")
@click.option(
    "--path", metavar="GLOB", help="A file, or a folder with all it holds; from the current folder."
)
@click.option("--suffix", metavar=".EXT", help="The end of a file's name.")
@click.option("--command", metavar="WORDS", help="The first words of a command.")
@click.option("--domain", metavar="NAME", help="A web domain, with its subdomains.")
@click.option("--app", metavar="GLOB", help="A desktop program.")
@click.option("--only", metavar="REASON", help="Lift just this reason to ask, such as network or outside.")
@click.option("--workspace", metavar="FOLDER", help="Let the rule hold only in this workspace.")
@click.option("--exact", is_flag=True, help="Match the whole command line, file or host, with no wildcards.")
@options.as_json
def allow(as_json: bool, exact: bool, **given: str | None) -> None:
    """Add an allow rule to policy.toml. All that is given must match.

    \b
      deskhand policy allow --command "npm install" --only network
      deskhand policy allow --path ~/Reports --only outside
    """

    from pydantic import ValidationError

    from deskhand.gate.policy import approval, rules
    from deskhand.home import home
    from deskhand.validation import faults

    fields = {name: value for name, value in given.items() if value is not None}
    # To pass over an empty value, as from a variable that is not set, would widen the rule.
    if empty := [name for name, value in fields.items() if not value.strip()]:
        raise click.UsageError(msg("--{empty} is empty; give it a value, or leave it out", empty=empty[0]))
    if not fields.keys() - {"workspace", "only"}:
        raise click.UsageError(
            msg("say what to allow: --tool, --path, --suffix, --command, --domain or --app")
        )
    # In the file, a relative path would open that name in every workspace.
    base = os.path.abspath(os.path.expanduser(fields.get("workspace", ".")))
    if "workspace" in fields:
        fields["workspace"] = rules.spell_path(base)
    if "path" in fields:
        folder = base if exact else approval.escape_path(base)  # its name is no pattern
        path = os.path.normpath(os.path.join(folder, os.path.expanduser(fields["path"])))
        fields["path"] = rules.spell_path(path)
    file = home() / "policy.toml"
    try:
        rule = rules.Rule.model_validate({"action": "allow", "exact": exact or None, **fields})
    except ValidationError as error:
        raise click.UsageError("--" + faults(error)) from None
    rules.append(file, [rule])
    message = (
        msg("Added to {file}: {rule}", file=file, rule=rule)
        + "\n"
        + msg("It allows {what}", what=approval.in_words(rule))
    )
    output.print_result(
        as_json, None, {"file": str(file), "rule": rule.model_dump(exclude_none=True)}, message
    )
