"""Tests and stores what was chosen at set-up, whether by questions or by `init`'s flags."""

import os
import re
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import tomlkit
from pydantic import ValidationError

from deskhand import api_keys, config, text
from deskhand.errors import Code, DeskhandError
from deskhand.files.write import write_atomically
from deskhand.gate.workspace import is_too_wide
from deskhand.i18n import msg
from deskhand.models import providers
from deskhand.models.messages import Listener
from deskhand.setup import models, servers
from deskhand.validation import faults
from deskhand.web.addresses import without_login
from deskhand.web.proxies import is_on_this_machine

MAX_KEY_CHARACTERS = 10_000

_SERVER_SETTINGS = ("base_url", "api_key_env", "context_tokens", "guided", "reasoning", "max_output_tokens")


@dataclass(frozen=True)
class SetupChoices:
    """Holds the settings that were chosen. One that is None stays as it is stored."""

    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    key: str | None = None
    workspace: str | None = None
    mode: str | None = None

    def at_service(self, name: str) -> "SetupChoices":
        """Return these choices with a service's API, address and key variable filled in."""
        service = servers.service_named(name)
        url = servers.address_of(service, self.base_url)
        own_variable = service.key_variable if is_on_this_machine(url) else None  # a gateway to the service
        variable = self.api_key_env or own_variable or servers.key_variable_at(service.provider, url)
        if not self.model:
            hint = msg(
                "add --model NAME; `deskhand init --service {name} --list-models` shows the names",
                name=service.name,
            )
            raise DeskhandError(Code.INVALID_ARGS, msg("--service needs a model"), hint)
        model = f"{service.provider}:{self.model.removeprefix(f'{service.provider}:')}"
        return replace(self, model=model, base_url=url, api_key_env=variable)

    def with_key(self, key: str) -> "SetupChoices":
        """Return these choices with a key to store, which another service's variable must not override."""
        variable = self.api_key_env
        if self.base_url and not variable:
            provider = providers.resolve(self.settings()).model.partition(":")[0].lower()
            variable = servers.key_variable_at(provider, self.base_url) if self.address() else None
        return replace(self, key=key, api_key_env=variable)

    def settings(self) -> config.Config:
        """Return the stored configuration with these choices laid over it."""
        stored = config.stored()
        given = {name: value for name, value in vars(self).items() if value and name != "key"}
        if self._changes_server(stored):
            given = dict.fromkeys(_SERVER_SETTINGS) | given
        if self.workspace:
            given["workspace"] = str(folder_for_work(self.workspace))
        try:
            return config.Config.model_validate(stored.model_dump() | given)
        except ValidationError as error:
            raise DeskhandError(Code.INVALID_ARGS, faults(error), msg("see `deskhand init --help`")) from None

    def address(self) -> str | None:
        """Return the address of the model's server, if it has one. A wrong name or address is raised."""
        return providers.resolve(self.settings(), base_url=self.base_url).base_url

    def test(self, listener: Listener | None = None) -> str:
        """Try the chosen model with the chosen key, without storing either, and say what works."""
        with api_keys.temporary(self._key_address(), self.key) if self.key else nullcontext():
            return models.probe_model(self.settings(), listener)

    def list_models(self) -> list[str]:
        """Ask the chosen server, or else the stored one, for the names of its models."""
        found = providers.resolve(self.settings())
        if not found.base_url:
            hint = msg("name one with --service or --base-url")
            raise DeskhandError(
                Code.INVALID_ARGS, msg("the embedded model has no server to list models"), hint
            )
        with api_keys.temporary(found.base_url, self.key) if self.key else nullcontext():
            return servers.models_at(found.model.partition(":")[0].lower(), found.base_url, found.api_key_env)

    def save(self) -> list[str]:
        """Store the settings and the key, and say where each went. The file's comments stay."""
        path, chosen = config.path(), self.settings()
        before = config.stored().model_dump()
        source = text.decode(path.read_bytes()) if path.exists() else "version = 1\n"
        document = tomlkit.parse(source.replace("\r\n", "\n"))
        for name, value in chosen.model_dump().items():
            if value is None:
                document.pop(name, None)
            elif value != before[name]:
                document[name] = value
        try:
            data = tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in source else "\n").encode()
        except UnicodeError:
            raise DeskhandError(
                Code.INVALID_ARGS, msg("a name is not valid Unicode"), msg("choose another")
            ) from None
        if self.workspace and chosen.workspace:
            Path(chosen.workspace).mkdir(parents=True, exist_ok=True)
        notes = (
            [msg("The key is in {store}.", store=api_keys.store(self._key_address(), self.key))]
            if self.key
            else []
        )
        if self.key and os.getenv(variable := providers.resolve(chosen).api_key_env or "", "").strip():
            notes.append(msg("While {variable} is set, the key in it is used instead.", variable=variable))
        write_atomically(path, data, mode=0o600)
        return [*notes, msg("The settings are in {path}.", path=path)]

    def _changes_server(self, stored: config.Config) -> bool:
        """Tell whether these choices name another provider or server than the stored settings are for."""
        if self.model and self.model.partition(":")[0] != (stored.model or "").partition(":")[0]:
            return True
        before = stored.base_url or ""
        with suppress(DeskhandError):
            before = providers.resolve(stored).base_url or ""
        return bool(self.base_url and before) and _origin(before) != _origin(self.base_url or "")

    def _key_address(self) -> str:
        if not (address := self.address()):
            hint = msg("name a server's model too, as in --model openai:NAME")
            raise DeskhandError(Code.INVALID_ARGS, msg("the embedded model takes no key"), hint)
        return address


def _origin(url: str) -> list[str]:
    """Return the scheme, host and port of an address, which has yet to be validated."""
    return re.split(r"[/?#]+", without_login(url.lower()))[:2]


def checked_key(given: str) -> str:
    """Return a typed or piped key without the space around it, or raise if it cannot be a key."""
    key = given.lstrip("\ufeff").strip()
    if not (0 < len(key) <= MAX_KEY_CHARACTERS and key.isascii() and key.isprintable()):
        message = msg("the key is empty, over 10,000 characters, or holds a character that no key has")
        raise DeskhandError(Code.INVALID_ARGS, message, msg("copy it again"))
    return key


def folder_for_work(given: str) -> Path:
    """Resolve the name of a workspace, or raise if it is a file or as wide as a home folder."""
    folder = Path(os.path.realpath(os.path.expanduser(given)))
    if is_too_wide(folder):
        message = msg(
            "{folder} is a home, root or system folder, and all of it would be the workspace", folder=folder
        )
        raise DeskhandError(Code.INVALID_ARGS, message, msg("name a folder inside it"))
    if folder.exists() and not folder.is_dir():
        raise DeskhandError(
            Code.INVALID_ARGS, msg("{folder} is not a folder", folder=folder), msg("name another")
        )
    return folder
