"""Asks a server which models it has, and how large a model's context window is."""

import json
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlencode

from deskhand.errors import DeskhandError
from deskhand.models.http import Transport
from deskhand.models.messages import Json, value_at
from deskhand.web.proxies import is_on_this_machine

MAX_PAGES = 20
LOOKUP_SECONDS = 1.5  # a run waits no longer than this for what it can do without
WINDOWS = range(256, 100_000_001)  # any other number is a placeholder or a mistake

# Where an entry of a list may give the window. If it gives several, the smallest holds.
_WINDOW_FIELDS = (
    "max_model_len",  # vLLM
    "context_length",  # OpenRouter, Kimi
    "top_provider.context_length",  # OpenRouter
    "context_window",  # Groq
    "max_context_length",  # Mistral
    "loaded_context_length",  # LM Studio
    "max_input_tokens",  # Anthropic
    "meta.n_ctx",  # llama.cpp
)
# What the servers that tell the window only through an API of their own put in `owned_by`.
LLAMA_CPP, _LM_STUDIO, _OLLAMA = "llamacpp", "organization_owner", "library"

_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class ListedModel:
    """Holds what a server's list says of one model."""

    name: str
    context_tokens: int | None = None
    owner: str = ""
    aliases: tuple[str, ...] = ()


def list_models(transport: Transport, path: str) -> list[ListedModel]:
    """Return the models that a server lists at `path`, from all its pages. Raises if it cannot be asked."""
    found: dict[str, ListedModel] = {}
    query = ""
    for _ in range(MAX_PAGES):
        page = transport.get(path + query)
        known = len(found)
        found |= {model.name: model for model in map(_listed, _entries(page)) if model}
        if len(found) == known or not (value_at(page, "has_more") and value_at(page, "last_id")):
            break
        query = "?" + urlencode({"after_id": page["last_id"]})
    return list(found.values())


def if_quick(lookup: Callable[[], _Answer]) -> _Answer | None:
    """Return what a lookup gives, or None if the server refuses it or takes over `LOOKUP_SECONDS`."""
    answers: list[_Answer] = []

    def ask() -> None:
        with suppress(DeskhandError, RuntimeError):  # the latter if the connection was closed meanwhile
            answers.append(lookup())

    # A socket's timeout would not cover a name that is slow to resolve, or a reply that trickles in.
    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(LOOKUP_SECONDS)
    return answers[0] if answers else None


def context_window(
    transport: Transport, headers: dict[str, str], listed: list[ListedModel], name: str, default: int
) -> int | None:
    """Return a model's window as the list gives it, or else as the server's own API does.

    A server that gives only the most that the model could take may lower `default`, but not raise it.
    """
    entry = next((model for model in listed if name in (model.name, *model.aliases)), None)
    if entry is None and len(listed) == 1 and listed[0].owner == LLAMA_CPP:  # it answers to any name
        entry = listed[0]
    if entry and entry.context_tokens:
        return entry.context_tokens
    owners = {model.owner for model in listed}
    lookups: list[Callable[[Transport, str, int], int | None]]
    if _OLLAMA in owners:
        lookups = [_ollama_window]
    elif LLAMA_CPP in owners:
        lookups = [_llama_cpp_window]
    elif _LM_STUDIO in owners:
        lookups = [_lm_studio_window]
    elif is_on_this_machine(transport.base_url):
        lookups = [_llama_cpp_window, _lm_studio_window]
    else:
        return None
    with closing(Transport(transport.base_url.removesuffix("/v1"), headers, "")) as server:
        return next(filter(None, (lookup(server, name, default) for lookup in lookups)), None)


def ollama_limit(server: Transport, name: str) -> int | None:
    """Return the window that one of Ollama's models was trained for, which is the most that it can take."""
    has_models = (listing := _get(server, "/api/tags")) is None or _entries(listing)
    return _trained_window(_ollama_details(server, name)) if has_models else None


def _llama_cpp_window(server: Transport, name: str, _default: int) -> int | None:
    field = "default_generation_settings.n_ctx"
    size = value_at(_get(server, "/props"), field)
    if size == 0:  # a server of several models answers only for one that is named
        size = value_at(_get(server, "/props?" + urlencode({"model": name})), field)
    return _smallest(size)


def _lm_studio_window(server: Transport, name: str, default: int) -> int | None:
    """Return the window that a model was loaded with, which is often far below the most that it can take."""
    for path in ("/api/v1/models", "/api/v0/models"):
        for entry in _entries(_get(server, path)):
            loaded = _entries(entry.get("loaded_instances"))
            named = [instance for instance in loaded if instance.get("id") == name]
            if named or name in (entry.get("key"), entry.get("id")):
                sizes = [value_at(instance, "config.context_length") for instance in named or loaded]
                in_use = _smallest(*sizes, entry.get("loaded_context_length"))
                return in_use or _smallest(entry.get("max_context_length"), default)
    return None


def _ollama_window(server: Transport, name: str, default: int) -> int | None:
    """Return the window behind Ollama's copies of other APIs, through which a request cannot set it."""
    details = _ollama_details(server, name)
    for line in str(value_at(details, "parameters")).splitlines():
        match line.split():
            case ["num_ctx", size] if size.isdecimal():
                return _smallest(int(size), _trained_window(details))
    running = (it for it in _entries(_get(server, "/api/ps")) if it.get("name") in (name, f"{name}:latest"))
    in_use = _smallest(*(model.get("context_length") for model in running))
    return in_use or _smallest(_trained_window(details), default)


def _ollama_details(server: Transport, name: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(server.try_post(f"{server.base_url}/api/show", {"model": name}) or "")
    return None


def _trained_window(details: Any) -> int | None:
    facts = value_at(details, "model_info")
    if not isinstance(facts, dict):
        return None
    return _smallest(facts.get(f"{facts.get('general.architecture')}.context_length"))


def _listed(entry: Json) -> ListedModel | None:
    name = entry.get("id") or entry.get("name")
    if not (isinstance(name, str) and name.isprintable()):
        return None
    aliases = entry["aliases"] if isinstance(entry.get("aliases"), list) else []
    window = _smallest(*(value_at(entry, field) for field in _WINDOW_FIELDS))
    return ListedModel(name, window, str(entry.get("owned_by") or ""), tuple(map(str, aliases)))


def _entries(listing: Any) -> list[Json]:
    """Return the objects of a list, which may be bare or under `data` or `models`."""
    found = value_at(listing, "data") or value_at(listing, "models") or listing
    return [entry for entry in found if isinstance(entry, dict)] if isinstance(found, list) else []


def _get(server: Transport, path: str) -> Any:
    with suppress(DeskhandError):
        return server.get(path)
    return None


def _smallest(*sizes: Any) -> int | None:
    return min((size for size in sizes if isinstance(size, int) and size in WINDOWS), default=None)
