"""Finds the models that this computer can use, and tests whether one answers and calls tools."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from deskhand import installation
from deskhand.agent.repair.replies import repair_reply
from deskhand.config import Config, ModelSettings
from deskhand.errors import Code, DeskhandError
from deskhand.models import providers
from deskhand.models.anthropic import Anthropic
from deskhand.models.messages import Listener, Request, ToolSpec, UserMessage
from deskhand.models.ollama import Ollama
from deskhand.models.openai import OpenAI
from deskhand.models.served import ServedModel

# What the larger of the default models takes to run, and to download and convert.
EMBEDDED_MEMORY_BYTES = 6 * 10**9
EMBEDDED_DISK_BYTES = 6 * 10**9


@dataclass(frozen=True)
class ProviderOption:
    """Holds one line of the menu of providers."""

    provider: str
    text: str
    url: str = ""  # what the question about the address suggests
    ready: bool = False  # it was found, so nothing need be asked but the model's name
    obstacle: str = ""  # why it cannot be chosen


def provider_options() -> list[ProviderOption]:
    """Return the menu of providers. Those that are ready to use come first."""
    found = [_ollama(), *_with_keys(), _embedded()]
    others = [
        ProviderOption(
            "openai", "OpenAI, or any server like it (llama.cpp, LM Studio, OpenRouter…)", OpenAI.default_url
        ),
        ProviderOption("anthropic", "Anthropic", Anthropic.default_url),
    ]
    return sorted([*found, *others], key=lambda option: (bool(option.obstacle), not option.ready))


def models_at(provider: str, url: str, key_variable: str | None) -> list[str]:
    """Ask a server for the names of its models."""
    settings = ModelSettings(model=f"{provider}:any", base_url=url, api_key_env=key_variable, guided=False)
    with closing(providers.open_resolved(settings)) as model:
        assert isinstance(model, ServedModel)
        listing = model.transport.get(model.list_path)
    listed = listing.get("data") or listing.get("models") if isinstance(listing, dict) else None
    entries = listed if isinstance(listed, list) else []
    names = (entry.get("id") or entry.get("name") for entry in entries if isinstance(entry, dict))
    return [name for name in names if isinstance(name, str) and name.isprintable()]


def _ollama() -> ProviderOption:
    url = _ollama_url()
    with suppress(DeskhandError):
        providers.resolve(Config(), "ollama:any", url)
        if names := models_at("ollama", url, None):
            return ProviderOption(
                "ollama", f"Ollama, running at {url} with {len(names)} model(s)", url, ready=True
            )
        return ProviderOption(
            "ollama", f"Ollama, running at {url} with no model yet (`ollama pull qwen3:4b-instruct`)", url
        )
    return ProviderOption("ollama", "Ollama (not found running)", url)


def _ollama_url() -> str:
    """Return Ollama's address. Its own variable may lack the scheme, the host or the port."""
    given = os.getenv("OLLAMA_HOST", "").strip().rstrip("/").replace("0.0.0.0", "127.0.0.1")
    if "://" in given or not given:
        return given or Ollama.default_url
    host = f"127.0.0.1{given}" if given.startswith(":") else given
    return f"http://{host}" + ("" if re.search(r":\d+$", host) else ":11434")


def _with_keys() -> Iterator[ProviderOption]:
    for kind, maker in ((Anthropic, "Anthropic"), (OpenAI, "OpenAI")):
        if os.getenv(kind.key_variable or "", "").strip():
            yield ProviderOption(
                kind.provider, f"{maker}, with the key in {kind.key_variable}", kind.default_url, ready=True
            )


def _embedded() -> ProviderOption:
    text = "The embedded model: private and free, but small"
    try:
        providers.check(Config())
    except DeskhandError as error:
        # The error's own hint also names a flag, which is of no use among these questions.
        hint = installation.missing_extra("local").hint if error.code == Code.UNSUPPORTED else error.hint
        return ProviderOption("embedded", text, obstacle=f"{error.message}; {hint}")
    from huggingface_hub.constants import HF_HUB_CACHE

    from deskhand.models.embedded import weights

    if (memory := psutil.virtual_memory().total) < EMBEDDED_MEMORY_BYTES:
        return ProviderOption("embedded", text, obstacle=_shortfall("memory", EMBEDDED_MEMORY_BYTES, memory))
    if weights.default_on_disk():
        return ProviderOption("embedded", f"{text}; it is on disk", ready=True)
    cache = Path(HF_HUB_CACHE).absolute()
    free = shutil.disk_usage(next(folder for folder in (cache, *cache.parents) if folder.exists())).free
    if free < EMBEDDED_DISK_BYTES:
        return ProviderOption("embedded", text, obstacle=_shortfall("free disk", EMBEDDED_DISK_BYTES, free))
    return ProviderOption("embedded", f"{text}; a download of about 3 GB", ready=True)


def _shortfall(what: str, needed: int, present: int) -> str:
    return f"it needs {needed / 1e9:.0f} GB of {what}, and there is {present / 1e9:.1f} GB"


_TOOL = ToolSpec(
    "save_note",
    "Save a note.",
    {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)
_REQUEST = Request(
    "You do what the user asks by calling tools.",
    (UserMessage('Call save_note with the text "hello".'),),
    (_TOOL,),
)


class NoToolCallError(DeskhandError):
    """Reports that a model answered the test in words, with no tool call."""

    def __init__(self, model: str, reply: str) -> None:
        hint = "choose a model that is trained for tool calls, or set `guided = true` in config.toml"
        super().__init__(
            Code.MODEL_ERROR, f"{model} answers, but called no tool: it said {reply[:80]!r}", hint
        )


def probe_model(config: Config, listener: Listener | None = None) -> str:
    """Ask the configured model to call a tool, and say what works, or raise with the fix.

    A model is downloaded only if there is a `listener` to show the progress.
    """
    settings = providers.resolve(config)
    provider, _, name = settings.model.partition(":")
    if provider == providers.EMBEDDED and not listener and not _is_on_disk(config, name):
        return f"{providers.check(config)}; tool calling is not tried until then"
    with closing(providers.open_resolved(settings)) as model:
        reply = model.reply(_REQUEST, listener or Listener())
        if not any(call.name == _TOOL.name for call in repair_reply(reply, _REQUEST).calls):
            raise NoToolCallError(model.name, reply.text)
        return f"{model.name} answers and calls tools"


def _is_on_disk(config: Config, name: str) -> bool:
    providers.check(config)  # the engine may be missing
    from deskhand.models.embedded import weights

    return bool(weights.on_disk(name) if name else weights.default_on_disk())
