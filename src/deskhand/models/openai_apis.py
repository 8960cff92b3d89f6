"""Chooses between OpenAI's two APIs for an `openai:` model: by its address, or when its server asks."""

import re
from functools import cached_property
from urllib.parse import parse_qs, unquote, urlsplit

from deskhand.config import ModelSettings
from deskhand.errors import DeskhandError
from deskhand.i18n import msg
from deskhand.models import model_list
from deskhand.models.messages import Listener, Reply, Request
from deskhand.models.openai import OpenAI
from deskhand.models.responses import Responses
from deskhand.models.served import ServedModel, refusal_text

_ASKS_FOR_RESPONSES = re.compile(
    "|".join(
        (
            # OpenAI, and the gateways that pass its words on: BerriAI/litellm#34569
            r"v1/responses|(?<![\w/])/responses\b|\bresponses\W{0,2}(?:api|endpoint)",
            # GitHub Copilot; OpenAI for a model that is not for chat
            r"unsupported_api_for_model",
            r"(?:not |un)(?:support|accessible|available)[^.]{0,40}chat.?completion",
            # Azure: langchain-ai/langchain-azure#228
            r"chatCompletion operation does not work|requested operation is unsupported",
        )
    ),
    re.I,
)
_OFFERS_NO_REASONING = re.compile(r"reasoning_effort\W+to\W+none")
_AZURE_DEPLOYMENT = re.compile(r"(?P<root>.*/openai)/deployments/(?P<name>[^/]+)")
_FIRST_AZURE_VERSION_WITH_RESPONSES = "2025-03-01"
_NO_SUCH_ENDPOINT = re.compile(r"HTTP (?:404|405|501)\b")


def open_openai(model: str, base_url: str, key: str | None, settings: ModelSettings) -> ServedModel:
    """Open an `openai:` model. OpenAI's own newer models call tools only through Responses."""
    is_openais = f".{urlsplit(base_url).hostname}".endswith(f".{urlsplit(OpenAI.default_url).hostname}")
    return (Responses if is_openais else ChatOrResponses)(model, base_url, key, settings)


class ChatOrResponses(OpenAI):
    """Uses Chat Completions, unless the address ends in `/responses` or the server asks for that API."""

    spare_suffixes = (Responses.chat_path,)

    def __init__(self, model: str, base_url: str, key: str | None, settings: ModelSettings) -> None:
        super().__init__(model, base_url, key, settings)
        self._address = base_url
        self._uses_responses = urlsplit(base_url).path.rstrip("/").endswith(Responses.chat_path)
        self._lacks_responses = False
        self._responses: Responses | None = None

    def reply(self, request: Request, listener: Listener) -> Reply:
        """Send a request through the API that this server takes."""
        if self._uses_responses:
            if self.checks_template and self._is_llama_cpp:
                self.checks_template = False
                self._require_tools_in_template()
            # llama.cpp serves both APIs, and decodes under a schema only in Chat Completions.
            if not (request.schema and self._is_llama_cpp):
                return self._opened_responses().reply(request, listener)
        try:
            return super().reply(request, listener)
        except DeskhandError as error:
            if not self._asks_for_responses(error):
                raise
            return self._switch(error, request, listener)

    def recover(self, error: DeskhandError, request: Request, listener: Listener) -> bool:
        """Give up no feature to stay on Chat Completions, if the server asks for Responses."""
        return not self._asks_for_responses(error) and super().recover(error, request, listener)

    def close(self) -> None:
        """Close the connections of both APIs."""
        super().close()
        if self._responses:
            self._responses.close()

    def _asks_for_responses(self, error: DeskhandError) -> bool:
        return not self._lacks_responses and bool(_ASKS_FOR_RESPONSES.search(refusal_text(error)))

    def _switch(self, asked: DeskhandError, request: Request, listener: Listener) -> Reply:
        """Go over to Responses. A gateway may pass on OpenAI's advice to, and lack that API itself."""
        try:
            reply = self._opened_responses().reply(request, listener)
        except DeskhandError as error:
            if not _NO_SUCH_ENDPOINT.search(error.message):
                raise
            self._lacks_responses = True
            if _OFFERS_NO_REASONING.search(refusal_text(asked)):
                listener.notice(
                    msg(
                        "this server lacks the Responses API, so {model} is tried without reasoning",
                        model=self.model,
                    )
                )
                self.settings = self.settings.model_copy(update={"reasoning": "none"})
            return super().reply(request, listener)
        self._uses_responses = True
        return reply

    def _opened_responses(self) -> Responses:
        if self._responses is None:
            self._responses = Responses(*_for_responses(self.model, self._address), self._key, self.settings)
        return self._responses

    @cached_property
    def _is_llama_cpp(self) -> bool:
        listed = model_list.if_quick(self.list_models) or ()
        return any(model.owner == model_list.LLAMA_CPP for model in listed)


def _for_responses(model: str, base_url: str) -> tuple[str, str]:
    """Return a model's name and address for Responses. Azure takes a deployment in the body, not the path."""
    address = urlsplit(base_url)
    deployment = _AZURE_DEPLOYMENT.match(address.path)
    if not deployment:
        return model, base_url
    version = parse_qs(address.query).get("api-version", [""])[0]
    if version[:1].isdigit() and version >= _FIRST_AZURE_VERSION_WITH_RESPONSES:
        address = address._replace(path=deployment["root"])
    else:
        address = address._replace(path=f"{deployment['root']}/v1", query="")
    return unquote(deployment["name"]), address.geturl()
