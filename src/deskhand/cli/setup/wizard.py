"""Guides the first run: it asks for a model and a workspace, tests the model, and stores the answers."""

import os
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import click

from deskhand import api_keys
from deskhand.cli import approval, output
from deskhand.errors import Code, DeskhandError
from deskhand.gate.workspace import is_too_wide
from deskhand.i18n import msg, translate
from deskhand.models import providers
from deskhand.models.messages import Listener
from deskhand.models.services import Service
from deskhand.setup import models, servers
from deskhand.setup.choices import SetupChoices, checked_key, folder_for_work
from deskhand.setup.models import ProviderOption

MODELS_SHOWN = 15
MAX_NAME_CHARACTERS = 500

Value = TypeVar("Value")


def set_up(workspace: str | None) -> Path:
    """Ask the questions, and return the chosen workspace. `workspace` is the one to suggest."""
    SetupChoices().settings()  # a broken file is reported before any question
    _say(msg("Welcome to deskhand. It needs a model to think with, and a folder to work in."))
    while not (choice := _tested_model()):
        pass
    here = Path.cwd()
    suggested = workspace or str(Path("~/deskhand") if is_too_wide(here) else here)
    _say(
        "\n"
        + msg(
            "deskhand works in the folder that you start it in. Started in your home folder, it "
            "uses this one."
        )
    )
    folder = _ask(msg("Workspace"), folder_for_work, suggested)
    _say(
        "", *replace(choice, workspace=str(folder)).save(), msg("`deskhand init` asks all this again.") + "\n"
    )
    return folder


def _tested_model() -> SetupChoices | None:
    """Ask for a model and test it. Return None if the user should choose again."""
    option = _choose_provider()
    choice = None
    try:
        choice = (
            _choose_server(option.service, option) if option.service else SetupChoices(providers.EMBEDDED)
        )
        _say(msg("Testing it…"))
        works = choice.test(Listener(notice=_say, progress=output.print_progress))
        _say(msg("{sentence}.", sentence=works))
    except DeskhandError as error:
        _say(str(error))
        if not (choice and approval.confirm(msg("Keep this choice all the same?"))):
            return None
    return choice


def _choose_provider() -> ProviderOption:
    found = models.provider_options()
    available = [option for option in found if not option.obstacle]
    _say("", *(f"{n:3}. " + option.text for n, option in enumerate(available, 1)))
    _say(
        *(
            "     " + msg("Not offered: the embedded model, as {obstacle}.", obstacle=it.obstacle)
            for it in found
            if it.obstacle
        ),
        "",
    )

    def read(given: str) -> ProviderOption:
        by_number = {str(n): option for n, option in enumerate(available, 1)}
        if given in by_number:
            return by_number[given]
        with suppress(DeskhandError, StopIteration):
            service = None if given.lower() == providers.EMBEDDED else servers.service_named(given)
            return next(option for option in available if option.service == service)
        hint = msg("type a number from 1 to {count}", count=len(available))
        raise DeskhandError(Code.INVALID_ARGS, msg("{given!r} is not on the list", given=given[:80]), hint)

    return _ask(msg("Provider"), read, "1")


def _choose_server(service: Service, option: ProviderOption) -> SetupChoices:
    url = option.url or _address(service)
    # With `local_only`, a remote server is refused before it is sent a key or asked for its models.
    SetupChoices(f"{service.provider}:any", url).address()
    variable = servers.key_variable_at(service.provider, url)
    key = None
    if variable and not option.ready and not os.getenv(variable, "").strip():
        key = _key(url, is_optional=variable == servers.OWN_KEY_VARIABLE)
    if servers.needs_resource(service):  # its list holds the models that could be deployed
        name = _ask(msg("Deployment's name"), _require_name, None)
    else:
        with api_keys.temporary(url, key) if key else nullcontext():
            name = _model_name(service.provider, url, variable)
    return SetupChoices(f"{service.provider}:{name}", url, variable, key)


def _address(service: Service) -> str:
    read = partial(servers.address_of, service)
    if servers.needs_resource(service):
        return _ask(msg("Your resource's name or address"), lambda given: read(_require_name(given)), None)
    usual = service.base_url
    with suppress(DeskhandError):  # OLLAMA_HOST may hold anything
        usual = read(None)
    return _ask(msg("Address"), read, usual)


def _key(url: str, *, is_optional: bool) -> str | None:
    is_stored = False
    with suppress(DeskhandError):
        is_stored = bool(api_keys.find(url))
    if is_stored:
        question = msg("Key (not shown; Enter keeps the stored one)")
    else:
        question = msg("Key (not shown; Enter if it needs none)") if is_optional else msg("Key (not shown)")
    return _ask(question, lambda given: given and checked_key(given), "", hidden=True) or None


def _model_name(provider: str, url: str, variable: str | None) -> str:
    try:
        names = servers.models_at(provider, url, variable)
    except DeskhandError as error:  # not every server lists its models
        _say(msg("The server gave no list of models: {error}", error=error))
        if not approval.confirm(msg("Name a model there all the same?")):
            raise DeskhandError(Code.MODEL_ERROR, msg("no model was chosen"), msg("choose again")) from None
        names = []
    return _choose_model(names) if names else _ask(msg("Model's name"), _require_name, None)


def _choose_model(names: list[str]) -> str:
    """Ask for one of a server's models. Part of a name narrows the list; typed twice, it is the name."""
    matching, searched = names, None
    while True:
        shown = {str(n): name for n, name in enumerate(matching[:MODELS_SHOWN], 1)}
        _say(*(f"{n:>3}. {name}" for n, name in shown.items()))
        if hidden := len(matching) - len(shown):
            _say("     " + msg("and {hidden:,} more; type part of a name to search", hidden=hidden))
        given = _ask(msg("Model, by number or name"), _require_name, None if hidden else matching[0])
        if given in shown or given in names or given == searched:
            return shown.get(given, given)
        words = given.lower().split()
        if found := [name for name in names if all(word in name.lower() for word in words)]:
            matching, searched = found, given
        elif not given.isdecimal() and approval.confirm(
            msg("The server does not list {given!r}. Use it?", given=given)
        ):
            return given


def _require_name(given: str) -> str:
    if not (0 < len(given) <= MAX_NAME_CHARACTERS and given.isprintable()):
        message = msg("a name has 1 to {limit} printable characters", limit=MAX_NAME_CHARACTERS)
        raise DeskhandError(Code.INVALID_ARGS, message, msg("type it again"))
    return given


def _ask(question: str, read: Callable[[str], Value], default: str | None, *, hidden: bool = False) -> Value:
    """Repeat a question until `read` accepts the answer."""
    while True:
        given = click.prompt(
            translate(question), default, hide_input=hidden, show_default=bool(default), err=True
        )
        try:
            return read(given.strip())
        except DeskhandError as error:
            _say(msg("{subject}: {detail}", subject=error.message, detail=error.hint))


def _say(*lines: str) -> None:
    for line in lines:
        output.print_stderr(line)
