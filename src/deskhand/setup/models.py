"""Finds the models that this computer can use, and tests whether one answers and calls tools."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from deskhand import installation
from deskhand.agent.repair.replies import repair_reply
from deskhand.config import Config
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg
from deskhand.models import providers
from deskhand.models.messages import Listener, Request, ToolSpec, UserMessage
from deskhand.models.model_list import if_quick
from deskhand.models.services import SERVICES, Service
from deskhand.setup import servers

# What the larger of the default models takes to run, and to download and convert.
EMBEDDED_MEMORY_BYTES = 6 * 10**9
EMBEDDED_DISK_BYTES = 6 * 10**9


@dataclass(frozen=True)
class ProviderOption:
    """Holds one line of the menu of providers."""

    text: str
    service: Service | None = None  # None for the embedded model
    url: str = ""  # the address, if it need not be asked for
    ready: bool = False  # it was found, so nothing need be asked but the model's name
    obstacle: str = ""  # why it cannot be chosen

    @property
    def provider(self) -> str:
        """Return the API that it speaks, as in `PROVIDER:NAME`."""
        return self.service.provider if self.service else providers.EMBEDDED


def provider_options() -> list[ProviderOption]:
    """Return the menu of providers. Those that are ready to use come first."""
    local = [it for it in SERVICES if not it.key_variable]
    hosted = [it for it in SERVICES if it.key_variable]
    with ThreadPoolExecutor(len(local)) as pool:
        running = list(pool.map(_local, local))
    with_keys = [_with_key(it) for it in hosted if os.getenv(it.key_variable or "", "").strip()]
    # OpenAI and Anthropic are always there, since other servers copy their APIs.
    copied = [
        ProviderOption(
            msg("{title}, or any server like it", title=it.title) if it.name == "openai" else it.title, it
        )
        for it in hosted
        if it.name == it.provider
    ]
    listed = {option.service for option in (*with_keys, *copied)}
    others = [ProviderOption(it.title, it, _fixed_address(it)) for it in hosted if it not in listed]
    found = [option for option in running if option.url]
    absent = [option for option in running if not option.url]
    options = [*found, *with_keys, _embedded(), *copied, *others, *absent]
    return sorted(options, key=lambda option: (bool(option.obstacle), not option.ready))


def _local(service: Service) -> ProviderOption:
    """Look for a server on this computer. It is sent no key from the environment."""
    with suppress(DeskhandError):
        url = servers.address_of(service)
        look = partial(servers.models_at, service.provider, url, None)
        # Any program may be on the other servers' ports, and may never answer.
        names = look() if service.provider == "ollama" else if_quick(look)
        if names:
            return ProviderOption(
                msg(
                    "{title}, running at {url} with {count} model(s)",
                    title=service.title,
                    url=url,
                    count=len(names),
                ),
                service,
                url,
                ready=True,
            )
        if service.provider == "ollama":
            return ProviderOption(
                msg(
                    "{title}, running at {url} with no model yet (`ollama pull qwen3:4b-instruct`)",
                    title=service.title,
                    url=url,
                ),
                service,
                url,
            )
    return ProviderOption(msg("{title} (not found running)", title=service.title), service)


def _with_key(service: Service) -> ProviderOption:
    text = msg(
        "{title}, with the key in {key_variable}", title=service.title, key_variable=service.key_variable
    )
    return ProviderOption(text, service, _fixed_address(service), ready=True)


def _fixed_address(service: Service) -> str:
    return "" if servers.needs_resource(service) else service.base_url


def _embedded() -> ProviderOption:
    text = msg("The embedded model: private and free, but small")
    try:
        providers.check(Config())
    except DeskhandError as error:
        # The error's own hint also names a flag, which is of no use among these questions.
        hint = installation.missing_extra("local").hint if error.code == Code.UNSUPPORTED else error.hint
        return ProviderOption(text, obstacle=joined("; ", [error.message, hint]))
    from huggingface_hub.constants import HF_HUB_CACHE

    from deskhand.models.embedded import weights

    if (memory := psutil.virtual_memory().total) < EMBEDDED_MEMORY_BYTES:
        return ProviderOption(text, obstacle=_shortfall(msg("memory"), EMBEDDED_MEMORY_BYTES, memory))
    if weights.default_on_disk():
        return ProviderOption(msg("{text}; it is on disk", text=text), ready=True)
    cache = Path(HF_HUB_CACHE).absolute()
    free = shutil.disk_usage(next(folder for folder in (cache, *cache.parents) if folder.exists())).free
    if free < EMBEDDED_DISK_BYTES:
        return ProviderOption(text, obstacle=_shortfall(msg("free disk"), EMBEDDED_DISK_BYTES, free))
    return ProviderOption(msg("{text}; a download of about 2 GB", text=text), ready=True)


def _shortfall(what: str, needed: int, present: int) -> str:
    return msg(
        "it needs {needed:.0f} GB of {what}, and there is {present:.1f} GB",
        needed=needed / 1000000000.0,
        what=what,
        present=present / 1000000000.0,
    )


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
        hint = msg("choose a model that is trained for tool calls, or set `guided = true` in config.toml")
        super().__init__(
            Code.MODEL_ERROR,
            msg("{model} answers, but called no tool: it said {reply!r}", model=model, reply=reply[:80]),
            hint,
        )


def probe_model(config: Config, listener: Listener | None = None) -> str:
    """Ask the configured model to call a tool, and say what works, or raise with the fix.

    A model is downloaded only if there is a `listener` to show the progress.
    """
    settings = providers.resolve(config)
    provider, _, name = settings.model.partition(":")
    if provider == providers.EMBEDDED and not listener and not _is_on_disk(config, name):
        return msg("{config}; tool calling is not tried until then", config=providers.check(config))
    with closing(providers.open_resolved(settings)) as model:
        reply = model.reply(_REQUEST, listener or Listener())
        if not any(call.name == _TOOL.name for call in repair_reply(reply, _REQUEST).calls):
            raise NoToolCallError(model.name, reply.text)
        return msg("{name} answers and calls tools", name=model.name)


def _is_on_disk(config: Config, name: str) -> bool:
    providers.check(config)  # the engine may be missing
    from deskhand.models.embedded import weights

    return bool(weights.on_disk(name) if name else weights.default_on_disk())
