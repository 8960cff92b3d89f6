"""Guides the first run: it asks for a model and a workspace, tests the model, and stores the answers."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import click

from deskhand import api_keys
from deskhand.cli import output
from deskhand.cli.setup import models
from deskhand.cli.setup.choices import OWN_KEY_VARIABLE, SetupChoices, checked_key, folder_for_work
from deskhand.cli.setup.models import ProviderOption
from deskhand.config import Config
from deskhand.errors import Code, DeskhandError
from deskhand.gate.workspace import is_too_wide
from deskhand.models import providers
from deskhand.models.messages import Listener

MODELS_SHOWN = 15

Value = TypeVar("Value")


def set_up(workspace: str | None) -> Path:
    """Ask the questions, and return the chosen workspace. `workspace` is the one to suggest."""
    SetupChoices().settings()  # a broken file is reported before any question
    _say("Welcome to deskhand. It needs a model to think with, and a folder to work in.")
    while not (choice := _tested_model()):
        pass
    here = Path.cwd()
    suggested = workspace or str(Path("~/deskhand") if is_too_wide(here) else here)
    _say(
        "\ndeskhand works in the folder that you start it in. Started in your home folder, it uses this one."
    )
    folder = _ask("Workspace", folder_for_work, suggested)
    _say("", *replace(choice, workspace=str(folder)).save(), "`deskhand init` asks all this again.\n")
    return folder


def _tested_model() -> SetupChoices | None:
    """Ask for a model and test it. Return None if the user should choose again."""
    option = _choose_provider()
    choice = None
    try:
        choice = (
            SetupChoices(providers.EMBEDDED)
            if option.provider == providers.EMBEDDED
            else _choose_server(option)
        )
        _say("Testing it…")
        _say(f"{choice.test(Listener(notice=_say, progress=output.print_progress))}.")
    except DeskhandError as error:
        _say(str(error))
        if not (choice and click.confirm("Keep this choice all the same?", err=True)):
            return None
    return choice


def _choose_provider() -> ProviderOption:
    found = models.provider_options()
    available = [option for option in found if not option.obstacle]
    _say("", *(f"  {n}. {option.text}" for n, option in enumerate(available, 1)))
    _say(*(f"     Not offered: the embedded model, as {it.obstacle}." for it in found if it.obstacle), "")
    number: int = click.prompt("Provider", 1, type=click.IntRange(1, len(available)), err=True)
    return available[number - 1]


def _choose_server(option: ProviderOption) -> SetupChoices:
    def settings_at(url: str | None) -> tuple[str, str | None]:
        found = providers.resolve(Config(), f"{option.provider}:any", url)
        return str(found.base_url), found.api_key_env

    usual_url, variable = settings_at(None)
    url = option.url if option.ready else _ask("Address", lambda given: settings_at(given)[0], option.url)
    if variable and url != usual_url:
        variable = OWN_KEY_VARIABLE
    key = None
    if variable and not os.getenv(variable, "").strip():
        question = "Key (not shown)" if url == usual_url else "Key (not shown; Enter if it needs none)"
        key = _ask(question, lambda given: given and checked_key(given), "", hidden=True) or None
    with api_keys.temporary(url, key) if key else nullcontext():
        name = _model_name(option.provider, url, variable)
    return SetupChoices(f"{option.provider}:{name}", url, variable, key)


def _model_name(provider: str, url: str, variable: str | None) -> str:
    try:
        names = models.models_at(provider, url, variable)
    except DeskhandError as error:  # not every server lists its models
        _say(str(error))
        if not click.confirm("Name a model there all the same?", err=True):
            raise DeskhandError(Code.MODEL_ERROR, "no model was chosen", "choose again") from None
        names = []
    shown = names[:MODELS_SHOWN]
    _say(*(f"  {n}. {name}" for n, name in enumerate(shown, 1)))
    if len(names) > len(shown):
        _say(f"     and {len(names) - len(shown):,} more; type any name")
    numbered = {str(n): name for n, name in enumerate(shown, 1)}
    question = "Model, by number or name" if names else "Model's name"
    default = names[0] if 0 < len(names) <= MODELS_SHOWN else None
    return _ask(question, lambda given: numbered.get(given, given), default)


def _ask(question: str, read: Callable[[str], Value], default: str | None, *, hidden: bool = False) -> Value:
    """Repeat a question until `read` accepts the answer."""
    while True:
        given = click.prompt(question, default, hide_input=hidden, show_default=bool(default), err=True)
        try:
            return read(given.strip())
        except DeskhandError as error:
            _say(f"{error.message}: {error.hint}")


def _say(*lines: str) -> None:
    for line in lines:
        output.print_stderr(line)
