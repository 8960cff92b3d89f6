"""Turns the service that a user names into an address, the variable of its key, and its list of models."""

import os
import re
from urllib.parse import urlsplit

from deskhand.config import Config
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.models import providers
from deskhand.models.services import SERVICES, Service, service_at

# For a server with no variable of its own, which must not be sent the provider's key from the environment.
OWN_KEY_VARIABLE = "DESKHAND_API_KEY"

_RESOURCE = "{resource}"
# Servers list these beside their chat models, with nothing but the name to tell them by.
_NOT_FOR_CHAT = re.compile(
    r"embed|rerank|moderation|whisper|transcri|realtime|audio|dall-e|image|sora|\bveo|\b(tts|asr)\b", re.I
)


def service_named(name: str) -> Service:
    """Return a service by its name, whatever the case, spaces and punctuation."""
    for service in SERVICES:
        if re.sub(r"\W|_", "", name.lower()) == re.sub(r"\W", "", service.name):
            return service
    names = ", ".join(service.name for service in SERVICES)
    hint = msg("the services are {names}; for any other, use --model openai:NAME --base-url URL", names=names)
    raise DeskhandError(Code.INVALID_ARGS, msg("{name!r} is not a known service", name=name[:80]), hint)


def needs_resource(service: Service) -> bool:
    """Tell whether each user has an address of their own there, and names their own deployments."""
    return _RESOURCE in service.base_url


def address_of(service: Service, given: str | None = None) -> str:
    """Return the service's usual address, or the given one, with the API's path added if it has none."""
    url = (given or "").strip() or (_ollama_url() if service.provider == "ollama" else service.base_url)
    if _RESOURCE in url:
        hint = msg(
            "pass your resource's name, or its address, as --base-url: {base_url}", base_url=service.base_url
        )
        raise DeskhandError(
            Code.INVALID_ARGS, msg("{title} has an address for each resource", title=service.title), hint
        )
    if needs_resource(service) and re.fullmatch(r"[A-Za-z0-9-]{2,64}", url):
        url = service.base_url.replace(_RESOURCE, url)
    providers.resolve(Config(), f"{service.provider}:any", url)  # raises unless it is an address
    parts = urlsplit(url)
    return url if parts.path.strip("/") else parts._replace(path=urlsplit(service.base_url).path).geturl()


def key_variable_at(provider: str, url: str) -> str | None:
    """Return the variable that holds the key for an address."""
    if provider == "ollama":
        return None
    usual = providers.resolve(Config(), f"{provider}:any", url).api_key_env
    return usual if usual and usual == service_at(url).key_variable else OWN_KEY_VARIABLE


def models_at(provider: str, url: str, key_variable: str | None) -> list[str]:
    """Ask a server for the names of its models. Those that are not for chat come last."""
    names = [model.name for model in providers.models_at(provider, url, key_variable)]
    return sorted(names, key=lambda name: bool(_NOT_FOR_CHAT.search(name)))


def _ollama_url() -> str:
    """Return Ollama's address. Its own variable may lack the scheme, the host or the port."""
    given = os.getenv("OLLAMA_HOST", "").strip().rstrip("/").replace("0.0.0.0", "127.0.0.1")
    if "://" in given or not given:
        return given or service_named("ollama").base_url
    host = f"127.0.0.1{given}" if given.startswith(":") else given
    return f"http://{host}" + ("" if re.search(r":\d+$", host) else ":11434")
