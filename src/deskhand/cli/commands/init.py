import sys

import click

from deskhand.cli import options


@click.command("init")
@click.option("--model", metavar="PROVIDER:NAME", help="openai:, anthropic:, ollama: or embedded.")
@click.option("--base-url", metavar="URL", help="The address of the model's server.")
@click.option("--api-key-env", metavar="VARIABLE", help="The variable that holds the key.")
@click.option("--key-stdin", is_flag=True, help="Read the key from stdin, and keep it in the keyring.")
@click.option("--workspace", metavar="FOLDER", help="Where to work when started in a home or system folder.")
@options.mode
@click.option("--no-test", is_flag=True, help="Store the choice without trying the model.")
@options.as_json
def command(key_stdin: bool, no_test: bool, as_json: bool, **given: str | None) -> None:
    """Choose the model and the workspace. With no flags, at a terminal, it asks.

    \b
      deskhand init
      deskhand init --model ollama:qwen3:4b --workspace ~/Documents
      deskhand init --model openai:NAME --base-url https://example.com/v1 --key-stdin < key.txt
    """
    from dataclasses import replace

    from deskhand.cli import asking, output
    from deskhand.cli.setup import choice, probe, questions
    from deskhand.errors import DeskhandError

    if asking.has_terminal() and not (key_stdin or no_test or as_json or any(given.values())):
        questions.set_up(None)
        return
    chosen = choice.Choice(**given)
    if key_stdin:
        typed = click.prompt("Key", hide_input=True, err=True) if sys.stdin.isatty() else None
        key = choice.checked_key(typed or sys.stdin.read(2 * choice.MAX_KEY_CHARACTERS))
        variable = chosen.api_key_env or (choice.OWN_KEY_VARIABLE if chosen.base_url else None)
        chosen = replace(chosen, key=key, api_key_env=variable)
    chosen.address()
    said = []
    if not no_test and (chosen.model or chosen.base_url or chosen.api_key_env or chosen.key):
        try:
            said.append(f"{chosen.test()}.")
        except probe.CallsNoTool as error:
            said.append(f"warning: {error.message}\nhint: {error.hint}")
        except DeskhandError as error:
            error.hint += ". Nothing was stored; --no-test stores it all the same"
            raise
    said += chosen.save()
    if as_json:
        stored = chosen.settings().model_dump(include={"model", "workspace", "mode"})
        output.print_data(None, stored | {"config": str(choice.config_file()), "notes": said})
    else:
        output.print_text("\n".join(said))
