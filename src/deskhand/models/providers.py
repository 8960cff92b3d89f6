"""Opens the model that a `PROVIDER:NAME`, or a name in the configuration, stands for."""

import os
import re
from contextlib import closing, suppress
from urllib.parse import urlsplit

import httpx2

from deskhand import api_keys
from deskhand.config import Config, ModelSettings
from deskhand.config import stored as stored_config
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg
from deskhand.models.anthropic import Anthropic
from deskhand.models.constrained import wrap
from deskhand.models.embedded.engine import Embedded, require_extra
from deskhand.models.messages import Model
from deskhand.models.model_list import ListedModel
from deskhand.models.ollama import Ollama
from deskhand.models.openai import OpenAI
from deskhand.models.openai_apis import open_openai
from deskhand.models.served import ServedModel
from deskhand.models.services import service_at
from deskhand.web.addresses import without_login
from deskhand.web.proxies import is_on_this_machine
from deskhand.web.proxy_settings import ProxyFailure, proxy_for

EMBEDDED = "embedded"
_SERVED: dict[str, type[ServedModel]] = {kind.provider: kind for kind in (OpenAI, Anthropic, Ollama)}


def open_model(
    config: Config, spec: str | None = None, base_url: str | None = None, context_tokens: int | None = None
) -> Model:
    """Open a model, with defaults from `config`. Nothing is sent or loaded until the first request."""
    return open_resolved(resolve(config, spec, base_url, context_tokens))


def open_resolved(settings: ModelSettings) -> Model:
    """Open the model that `resolve` has described, constrained if it needs to be."""
    provider, name = _split(settings.model)
    model = Embedded(name, settings) if provider == EMBEDDED else _open_served(settings)
    return wrap(model, settings.guided)


def resolve(
    config: Config, spec: str | None = None, base_url: str | None = None, context_tokens: int | None = None
) -> ModelSettings:
    """Return all that is needed to reach a model. Every model passes here, so `local_only` always holds."""
    found = _configured(config, (spec or config.model or EMBEDDED).strip(), base_url)
    provider, name = _split(found.model)
    window = context_tokens or found.context_tokens
    if provider == EMBEDDED:
        if base_url:
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("the embedded model has no address"),
                msg("name the server's model too, as in --model openai:NAME"),
            )
        return found.model_copy(update={"context_tokens": window, "local": True})
    is_own_address = not base_url or _bare(base_url) == _bare(_address(found))
    url = _valid_url(_address(found) if is_own_address else str(base_url))
    local = found.local if is_own_address else None
    if local is None:  # Ollama passes the requests for its cloud models on
        local = is_on_this_machine(url) and not re.search(r"[:-]cloud$", name)
    if config.local_only and not local:
        raise DeskhandError(
            Code.DENIED,
            msg(
                "{model} at {host} is a remote model, and local_only is set",
                model=found.model,
                host=urlsplit(url).hostname,
            ),
            msg("use a local model; for a server of your own, name it under [models] with local = true"),
        )
    if config.local_only:
        _refuse_proxy(found.model, url)
    return found.model_copy(update={"base_url": url, "context_tokens": window, "local": local})


def check(config: Config, spec: str | None = None) -> str:
    """Say that a model is within reach, or raise. It spends no token and downloads nothing."""
    settings = resolve(config, spec)
    provider, name = _split(settings.model)
    if provider == EMBEDDED:
        require_extra()
        from deskhand.models.embedded import weights

        name = name or weights.default_on_disk() or weights.DEFAULTS[0]
        if weights.on_disk(name):
            return msg("embedded:{name}, on disk", name=name)
        return msg("embedded:{name}, which the first run downloads", name=name)
    with closing(_open_served(settings)) as model:
        model.transport.get(model.list_path)
    return msg("{name}, whose server answers", name=model.name)


def models_at(provider: str, url: str, key_variable: str | None = None) -> list[ListedModel]:
    """Ask a server for its models, with the key in `key_variable` or the one that is stored for it."""
    settings = ModelSettings(model=f"{provider}:any", base_url=_valid_url(url), api_key_env=key_variable)
    with closing(_open_served(settings)) as model:
        return model.list_models()


def _refuse_proxy(model: str, url: str) -> None:
    """Raise DENIED if a local model's requests would pass through a proxy, which may be anywhere."""
    with suppress(ProxyFailure, httpx2.InvalidURL):  # opening the model reports these
        address = httpx2.URL(url)
        if proxy := proxy_for(address):
            raise DeskhandError(
                Code.DENIED,
                msg(
                    "{model} would be reached through {proxy}, and local_only is set",
                    model=model,
                    proxy=str(proxy),
                ),
                msg("add {host} to NO_PROXY", host=address.host),
            )


def _configured(config: Config, spec: str, base_url: str | None) -> ModelSettings:
    """Return a model's entry under `[models]`, or else make one from the top-level settings."""
    if named := config.models.get(spec) or _entry_at(config, spec, base_url):
        if named.base_url:  # the provider's usual key is not for another address
            usual = _service_key_variable(base_url or named.base_url)
        else:
            usual = _usual_key_variable(named.model, base_url)
        key_variable = _own_key_variable(named, base_url) or usual
        return named.model_copy(update={"api_key_env": key_variable, **config.reply_settings(named)})
    provider = _split(spec, tuple(config.models))[0]
    reply_settings = config.reply_settings()
    if config.model and (config.model in config.models or _split(config.model)[0] != provider):
        config = Config()  # its address and key are another provider's
    return ModelSettings(
        model=spec,
        base_url=config.base_url,
        api_key_env=_own_key_variable(config, base_url)
        or _usual_key_variable(spec, base_url or config.base_url),
        context_tokens=config.context_tokens,
        guided=config.guided,
        **reply_settings,
    )


def _entry_at(config: Config, spec: str, base_url: str | None) -> ModelSettings | None:
    """Find the entry for a model that is given by name and address, as a stored run gives it."""

    def fits(settings: ModelSettings) -> bool:
        return settings.model == spec and _bare(_address(settings)) == _bare(base_url or "")

    if not base_url or (config.model == spec and fits(ModelSettings(model=spec, base_url=config.base_url))):
        return None
    return next(filter(fits, config.models.values()), None)


def _split(spec: str, names: tuple[str, ...] = ()) -> tuple[str, str]:
    """Split `PROVIDER:NAME`. The error for anything else lists the configured `names`."""
    provider, _, name = spec.strip().partition(":")
    provider = provider.lower()
    if provider != EMBEDDED and not (provider in _SERVED and name):
        providers = joined(", ", [*_SERVED, EMBEDDED])
        hint = msg(
            "write PROVIDER:NAME, such as ollama:qwen3:4b-instruct; the providers are {providers}",
            providers=providers,
        )
        hint += msg(". Or use a name from config.toml: {names}", names=", ".join(names)) if names else ""
        raise DeskhandError(Code.INVALID_ARGS, msg("{spec!r} does not name a model", spec=spec), hint)
    return provider, name


def _usual_key_variable(spec: str, url: str | None) -> str | None:
    """Return the variable of the provider's key, or that of the service's own if `url` is another's."""
    kind = _SERVED.get(_split(spec)[0])
    if kind and may_share_key(kind.default_url, url):
        return kind.key_variable
    return _service_key_variable(url) if url else None


def _service_key_variable(url: str) -> str | None:
    """Return the variable in which the service at `url` keeps its key, unless that would go unencrypted."""
    return service_at(url).key_variable if urlsplit(_valid_url(url)).scheme == "https" else None


def _own_key_variable(settings: Config | ModelSettings, url: str | None) -> str | None:
    """Return the variable that was named for the key, unless it was named for another server than `url`."""
    if settings.api_key_env == os.getenv("DESKHAND_API_KEY_ENV"):
        return settings.api_key_env
    own_url = settings.base_url
    if (
        isinstance(settings, Config)
        and settings.api_key_env
        and own_url == os.getenv("DESKHAND_BASE_URL", "")
    ):
        own_url, url = stored_config().base_url, url or own_url  # the key was named beside the file's address
    return settings.api_key_env if not own_url or may_share_key(own_url, url) else None


def may_share_key(own_url: str, url: str | None) -> bool:
    """Tell whether the key of one server may go to `url`: the same server, or one on this machine."""
    if not url or is_on_this_machine(_valid_url(url)):
        return True
    return urlsplit(_bare(own_url).lower())[:2] == urlsplit(_bare(url).lower())[:2]


def _address(settings: ModelSettings) -> str:
    kind = _SERVED.get(_split(settings.model)[0])
    return settings.base_url or (kind.default_url if kind else "")


def _bare(url: str) -> str:
    return without_login(url).rstrip("/")


def _open_served(settings: ModelSettings) -> ServedModel:
    provider, name = _split(settings.model)
    kind = _SERVED[provider]
    url = _address(settings)
    variable = settings.api_key_env
    key = (os.getenv(variable, "").strip() if variable else "") or api_keys.find(url) or ""
    service = service_at(url)
    if variable and not key and url.rstrip("/") == service.base_url and service.key_variable:
        raise DeskhandError(
            Code.MODEL_ERROR,
            msg("{name} needs a key, and {variable} is not set", name=service.name, variable=variable),
            msg("set it, run `deskhand init`, or name a local server with --base-url"),
        )
    if not (key.isascii() and key.isprintable()):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("{variable} holds a character that no key has", variable=variable),
            msg("copy the key again"),
        )
    return (open_openai if kind is OpenAI else kind)(name, url, key or None, settings)


def _valid_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url
    raise DeskhandError(
        Code.INVALID_ARGS,
        msg("{url!r} is not a server's address", url=without_login(url)),
        msg("write it whole, such as http://localhost:8080/v1"),
    )
