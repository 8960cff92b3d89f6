"""Holds what the adapters of all models behind an HTTP API share."""

import base64
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from deskhand.config import ModelSettings
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.models import model_list, schemas
from deskhand.models.failures import RequestRefused
from deskhand.models.http import Transport, without_suffixes
from deskhand.models.messages import Json, Listener, Reply, Request, ToolResult, Unavailable
from deskhand.models.services import service_at
from deskhand.web.addresses import without_login


class ServedModel(ABC):
    """Does what all HTTP providers share. Each fills in the class variables, `body` and `read`."""

    provider: ClassVar[str]
    default_url: ClassVar[str]
    default_context_tokens: ClassVar[int]
    key_variable: ClassVar[str | None] = None
    chat_path: ClassVar[str]
    list_path: ClassVar[str]
    # Users put these after the address, though the paths hold them.
    spare_suffixes: ClassVar[tuple[str, ...]] = ()
    constrained = False

    def __init__(self, model: str, base_url: str, key: str | None, settings: ModelSettings) -> None:
        self.model = model
        self.settings = settings
        self.service = service_at(base_url)
        self.name = f"{self.provider}:{model}"
        self.base_url: str | None = without_login(base_url)
        self._key = key
        # Servers' manuals often give the whole address of the chat endpoint.
        root = without_suffixes(base_url, (self.chat_path, *self.spare_suffixes))
        self.transport = Transport(root, self.headers(key), _key_hint(key, settings.api_key_env))
        self._strict = "mistral" in f"{model} {base_url}".lower()
        self._takes_images = True

    @cached_property
    def context_tokens(self) -> int:
        """Return the size of the context window: the one that is set, or the server's, or the default."""
        return (
            self.settings.context_tokens
            or model_list.if_quick(self.served_context_tokens)
            or self.default_context_tokens
        )

    def served_context_tokens(self) -> int | None:
        """Ask the server for the size of the model's context window. Returns None if it does not tell."""
        listed = []
        with suppress(DeskhandError):  # a server with no list may still have an API of its own
            listed = self.list_models()
        return model_list.context_window(
            self.transport, self.headers(self._key), listed, self.model, self.default_context_tokens
        )

    def list_models(self) -> list[model_list.ListedModel]:
        """Ask the server which models it has."""
        return model_list.list_models(self.transport, self.list_path)

    @property
    def max_output_tokens(self) -> int | None:
        """Return the most tokens that a reply is allowed, or None if the server decides."""
        return self.settings.max_output_tokens

    def reply(self, request: Request, listener: Listener) -> Reply:
        """Send a request, and send it again without whatever feature the server turns out to lack."""
        while True:
            shown = request if self._takes_images else _without_images(request)
            body = self.body(schemas.outgoing(shown, strict=self._strict))
            try:
                reply = self.transport.exchange(
                    self.chat_path, body, lambda got: self.read(got, listener), listener
                )
                return schemas.incoming(reply, request)
            except (RequestRefused, Unavailable) as error:
                if not self.recover(error, request, listener):
                    raise

    def recover(self, error: DeskhandError, request: Request, listener: Listener) -> bool:
        """Change what is sent after an error, and tell the user if it matters. Return False to give up."""
        if not isinstance(error, RequestRefused):
            return False
        # OpenAI's sentence may leave out which parameter it is about.
        named = re.search(r'"param":\s*"([\w.]{1,80})"', error.body)
        about = f" ({named[1]})" if named and named[1] not in error.message else ""
        return self.adapt_to(error.message + about, request)

    def adapt_to(self, refusal: str, request: Request) -> bool:
        """Stop sending what the server has just refused. Return False if there is nothing to leave out."""
        if not self._strict and re.search(r"(?:\b|_)ids?\b|after role .tool", refusal, re.I):
            self._strict = True
            return True
        if self._takes_images and _without_images(request) != request:
            self._takes_images = False
            return True
        return False

    def close(self) -> None:
        """Close the connection."""
        self.transport.close()

    def headers(self, key: str | None) -> dict[str, str]:
        """Return the headers of every request, which carry the key."""
        return {"authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def body(self, request: Request) -> Json:
        """Translate a request into the provider's format."""

    @abstractmethod
    def read(self, chunks: Iterator[Json], listener: Listener) -> Reply | None:
        """Translate the streamed objects into a reply. Return None if they end before it does."""


def _key_hint(key: str | None, variable: str | None) -> str:
    """Say what to do if the server does not accept the key, or wants one."""
    if variable:
        return (
            msg("correct {variable}", variable=variable) if key else msg("set {variable}", variable=variable)
        )
    if key:
        return msg(
            "correct DESKHAND_API_KEY_ENV, or `api_key_env` in config.toml, to the name of the key's variable"
        )
    return msg("set DESKHAND_API_KEY_ENV, or `api_key_env` in config.toml, to the name of the key's variable")


def refusal_text(error: DeskhandError) -> str:
    """Return all that a server said in an error, with the code and the parameter that it may name."""
    return f"{error.message} {error.body}" if isinstance(error, RequestRefused) else error.message


def withheld_error(reason: str) -> DeskhandError:
    """Return the error for a reply that the provider stopped. Its start is neither an answer nor a call."""
    return DeskhandError(
        Code.MODEL_ERROR,
        msg("the provider stopped the model's reply ({reason}), so none of it was used", reason=reason),
        msg("reword the task, or use another model"),
    )


def parse_arguments(given: Any) -> Json | str:
    """Return a call's arguments as an object, or as the text that failed to be one."""
    if given is None or isinstance(given, dict):
        return given or {}
    if not isinstance(given, str):
        return json.dumps(given)
    try:
        parsed = json.loads(
            given.strip() or "{}", strict=False, parse_constant=str, object_pairs_hook=_without_conflicts
        )
    except (ValueError, RecursionError):
        return given
    return parsed if isinstance(parsed, dict) else given


def _without_conflicts(pairs: list[tuple[str, Any]]) -> Json:
    found = dict(pairs)
    if any(found[name] != value for name, value in pairs):
        raise ValueError("a name has two values")
    return found


def encoded_image(result: ToolResult) -> str | None:
    """Return a result's PNG in base64, if it has one and the file is still there."""
    if result.image is None or not Path(result.image).is_file():
        return None
    return base64.b64encode(Path(result.image).read_bytes()).decode()


def _without_images(request: Request) -> Request:
    messages = (
        replace(message, image=None, text=f"{message.text}\n(You cannot see pictures.)")
        if isinstance(message, ToolResult) and message.image
        else message
        for message in request.messages
    )
    return replace(request, messages=tuple(messages))
