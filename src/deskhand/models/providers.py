"""Opens the model that a `PROVIDER:NAME` stands for."""

import os
from urllib.parse import urlsplit

from deskhand.config import Config
from deskhand.errors import Code, DeskhandError
from deskhand.models.anthropic import Anthropic
from deskhand.models.embedded.engine import Embedded, require_extra
from deskhand.models.guided import Guided
from deskhand.models.messages import Model
from deskhand.models.ollama import Ollama
from deskhand.models.openai import OpenAI
from deskhand.models.served import ServedModel

EMBEDDED = "embedded"
_SERVED: dict[str, type[ServedModel]] = {kind.provider: kind for kind in (OpenAI, Anthropic, Ollama)}


def open_model(
    config: Config, spec: str | None = None, base_url: str | None = None, context_tokens: int | None = None
) -> Model:
    """What is not given comes from `config`. Nothing is sent, fetched or loaded until the first request."""
    provider, name = _split(spec or config.model or EMBEDDED)
    if config.model and _split(config.model)[0] != provider:
        config = Config()  # its address and key are another provider's
    context_tokens = context_tokens or config.context_tokens
    if provider != EMBEDDED:
        return _served(provider, name, base_url or config.base_url, config.api_key_env, context_tokens)
    if base_url:
        hint = "name the server's model too, as in --model openai:NAME"
        raise DeskhandError(Code.INVALID_ARGS, "the embedded model has no address", hint)
    return Guided(Embedded(name, context_tokens))


def check(config: Config) -> str:
    """Says that the configured model is within reach, or raises. It spends no token and downloads nothing."""
    provider, name = _split(config.model or EMBEDDED)
    if provider == EMBEDDED:
        require_extra()
        from deskhand.models.embedded import weights

        name = name or weights.default_on_disk() or weights.DEFAULTS[0]
        return f"embedded:{name}, {'on disk' if weights.on_disk(name) else 'which the first run downloads'}"
    model = _served(provider, name, config.base_url, config.api_key_env, None)
    try:
        model.transport.get(model.list_path)
    finally:
        model.close()
    return f"{model.name}, whose server answers"


def _split(spec: str) -> tuple[str, str]:
    provider, _, name = spec.strip().partition(":")
    provider = provider.lower()
    if provider != EMBEDDED and not (provider in _SERVED and name):
        providers = ", ".join([*_SERVED, EMBEDDED])
        hint = f"write PROVIDER:NAME, such as ollama:qwen3:4b; the providers are {providers}"
        raise DeskhandError(Code.INVALID_ARGS, f"{spec!r} does not name a model", hint)
    return provider, name


def _served(
    provider: str, name: str, base_url: str | None, key_variable: str | None, context_tokens: int | None
) -> ServedModel:
    kind = _SERVED[provider]
    key_variable = key_variable or kind.key_variable
    key = os.getenv(key_variable, "").strip() if key_variable else ""
    if key_variable and not key and not base_url:
        message = f"{provider} needs a key, and {key_variable} is not set"
        raise DeskhandError(Code.MODEL_ERROR, message, "set it, or name a local server with --base-url")
    if not (key.isascii() and key.isprintable()):
        message = f"{key_variable} holds a character that no key has"
        raise DeskhandError(Code.INVALID_ARGS, message, "copy the key again")
    return kind(name, _checked(base_url or kind.default_url), key or None, key_variable, context_tokens)


def _checked(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url
    except ValueError:
        pass
    hint = "write it whole, such as http://localhost:8080/v1"
    raise DeskhandError(Code.INVALID_ARGS, f"{url!r} is not a server's address", hint)
