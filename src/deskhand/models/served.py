"""What the providers that are reached over HTTP have in common."""

import base64
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from deskhand.errors import Code, DeskhandError
from deskhand.models import schemas
from deskhand.models.http import Refused, Transport
from deskhand.models.messages import Json, Listener, Reply, Request, ToolResult

_NAME_THE_KEY = "DESKHAND_API_KEY_ENV, or `api_key_env` in config.toml, to the name of the key's variable"


class ServedModel(ABC):
    """A provider fills in the class variables and translates a request and a reply."""

    provider: ClassVar[str]
    default_url: ClassVar[str]
    default_context_tokens: ClassVar[int]
    key_variable: ClassVar[str | None] = None
    chat_path: ClassVar[str]
    list_path: ClassVar[str]
    guided = False

    def __init__(
        self, model: str, base_url: str, key: str | None, key_variable: str | None, context_tokens: int | None
    ) -> None:
        self.model = model
        self.name = f"{self.provider}:{model}"
        self.base_url: str | None = re.sub(r"//[^/]*@", "//", base_url)
        self.context_tokens = context_tokens or self.default_context_tokens
        key_hint = f"{'correct' if key else 'set'} {key_variable or _NAME_THE_KEY}"
        address = base_url.rstrip("/").removesuffix(self.chat_path)  # servers' manuals often give it whole
        self.transport = Transport(self.root(address), self.headers(key), key_hint)
        self._strict = "mistral" in f"{model} {base_url}".lower()
        self._sees = True

    def reply(self, request: Request, listener: Listener) -> Reply:
        while True:
            shown = request if self._sees else _without_images(request)
            body = self.body(schemas.outgoing(shown, strict=self._strict))
            try:
                reply = self.transport.exchange(
                    self.chat_path, body, lambda got: self.read(got, listener), listener
                )
                return schemas.incoming(reply, request)
            except Refused as refusal:
                if not self.accommodate(refusal.message, request):
                    raise

    def accommodate(self, refusal: str, request: Request) -> bool:
        """Drop, from now on, what a server has just refused. False if there is nothing to drop."""
        if not self._strict and re.search(r"(?:\b|_)ids?\b|after role .tool", refusal, re.I):
            self._strict = True
            return True
        if self._sees and _without_images(request) != request:
            self._sees = False
            return True
        return False

    def close(self) -> None:
        self.transport.close()

    def root(self, base_url: str) -> str:
        return base_url

    def headers(self, key: str | None) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def body(self, request: Request) -> Json: ...

    @abstractmethod
    def read(self, chunks: Iterator[Json], listener: Listener) -> Reply | None:
        """The reply, or None if the stream ends before it does."""


def withheld(reason: str) -> DeskhandError:
    """What came before such an ending is neither an answer nor a call to make."""
    message = f"the provider stopped the model's reply ({reason}), so none of it was used"
    return DeskhandError(Code.MODEL_ERROR, message, "reword the task, or use another model")


def arguments(given: Any) -> Json | str:
    """A call's arguments as an object, or as the text that failed to be one."""
    if not isinstance(given, str):
        return given if isinstance(given, dict) else {} if given is None else json.dumps(given)
    try:
        parsed = json.loads(
            given.strip() or "{}", strict=False, parse_constant=str, object_pairs_hook=_distinct
        )
    except (ValueError, RecursionError):
        return given
    return parsed if isinstance(parsed, dict) else given


def _distinct(pairs: list[tuple[str, Any]]) -> Json:
    found = dict(pairs)
    if any(found[name] != value for name, value in pairs):
        raise ValueError("a name has two values")
    return found


def sendable(args: Json | str) -> Json:
    """Servers refuse a history whose arguments are not an object. The call's result says what was wrong."""
    return args if isinstance(args, dict) else {}


def picture(result: ToolResult) -> str | None:
    """The result's PNG in base64, if it has one and the file is still there."""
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
