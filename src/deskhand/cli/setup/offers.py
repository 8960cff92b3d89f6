"""Looks for the models that this computer can use as it is."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from deskhand.config import Config, ModelSettings
from deskhand.errors import DeskhandError
from deskhand.models import providers
from deskhand.models.anthropic import Anthropic
from deskhand.models.http import ServedModel
from deskhand.models.ollama import Ollama
from deskhand.models.openai import OpenAI

# What the larger of the default models takes to run, and to download and convert.
EMBEDDED_MEMORY_BYTES = 6 * 10**9
EMBEDDED_DISK_BYTES = 6 * 10**9


@dataclass(frozen=True)
class Offer:
    provider: str
    text: str
    url: str = ""  # what the question about the address suggests
    ready: bool = False  # it was found, so nothing need be asked but the model's name
    obstacle: str = ""  # why it cannot be chosen


def offers() -> list[Offer]:
    """Those that were found come first."""
    found = [_ollama(), *_with_keys(), _embedded()]
    others = [
        Offer(
            "openai", "OpenAI, or any server like it (llama.cpp, LM Studio, OpenRouter…)", OpenAI.default_url
        ),
        Offer("anthropic", "Anthropic", Anthropic.default_url),
    ]
    return sorted([*found, *others], key=lambda offer: (bool(offer.obstacle), not offer.ready))


def models_at(provider: str, url: str, key_variable: str | None) -> list[str]:
    settings = ModelSettings(model=f"{provider}:any", base_url=url, api_key_env=key_variable, guided=False)
    with closing(providers.opened(settings)) as model:
        assert isinstance(model, ServedModel)
        listing = model.transport.get(model.list_path)
    listed = listing.get("data") or listing.get("models") if isinstance(listing, dict) else None
    names = (
        (it.get("id") or it.get("name") for it in listed if isinstance(it, dict))
        if isinstance(listed, list)
        else ()
    )
    return [name for name in names if isinstance(name, str) and name.isprintable()]


def _ollama() -> Offer:
    url = _ollama_url()
    with suppress(DeskhandError):
        providers.resolve(Config(), "ollama:any", url)
        if names := models_at("ollama", url, None):
            return Offer("ollama", f"Ollama, running at {url} with {len(names)} model(s)", url, ready=True)
        return Offer("ollama", f"Ollama, running at {url} with no model yet (`ollama pull qwen3:4b`)", url)
    return Offer("ollama", "Ollama (not found running)", url)


def _ollama_url() -> str:
    """Ollama's own variable may lack the scheme, the host or the port."""
    given = os.getenv("OLLAMA_HOST", "").strip().rstrip("/").replace("0.0.0.0", "127.0.0.1")
    if "://" in given or not given:
        return given or Ollama.default_url
    host = f"127.0.0.1{given}" if given.startswith(":") else given
    return f"http://{host}" + ("" if re.search(r":\d+$", host) else ":11434")


def _with_keys() -> Iterator[Offer]:
    for kind, maker in ((Anthropic, "Anthropic"), (OpenAI, "OpenAI")):
        if os.getenv(kind.key_variable or "", "").strip():
            yield Offer(
                kind.provider, f"{maker}, with the key in {kind.key_variable}", kind.default_url, ready=True
            )


def _embedded() -> Offer:
    text = "The embedded model: private and free, but small"
    try:
        providers.check(Config())
    except DeskhandError as error:
        return Offer("embedded", text, obstacle=f"{error.message}; {error.hint.partition(', or ')[0]}")
    from huggingface_hub.constants import HF_HUB_CACHE

    from deskhand.models.embedded import weights

    if (memory := psutil.virtual_memory().total) < EMBEDDED_MEMORY_BYTES:
        return Offer("embedded", text, obstacle=_lack("memory", EMBEDDED_MEMORY_BYTES, memory))
    if weights.default_on_disk():
        return Offer("embedded", f"{text}; it is on disk", ready=True)
    cache = Path(HF_HUB_CACHE).absolute()
    free = shutil.disk_usage(next(folder for folder in (cache, *cache.parents) if folder.exists())).free
    if free < EMBEDDED_DISK_BYTES:
        return Offer("embedded", text, obstacle=_lack("free disk", EMBEDDED_DISK_BYTES, free))
    return Offer("embedded", f"{text}; a download of about 3 GB", ready=True)


def _lack(what: str, needed: int, present: int) -> str:
    return f"it needs {needed / 1e9:.0f} GB of {what}, and there is {present / 1e9:.1f} GB"
