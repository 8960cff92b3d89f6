"""Reads `config.toml`, and lays the `DESKHAND_*` variables over it."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from deskhand.errors import Code, DeskhandError
from deskhand.home import home
from deskhand.i18n import msg
from deskhand.validation import faults, read_settings

# Those of `models/services.py`, which the gate lies below and cannot import. A test keeps the two the same.
SERVICE_KEY_VARIABLES = frozenset(
    f"{service}_API_KEY"
    for service in (
        *("OPENAI", "ANTHROPIC", "DEEPSEEK", "DASHSCOPE", "MOONSHOT", "ZAI"),
        *("OPENROUTER", "GEMINI", "AZURE_OPENAI", "GROQ", "XAI", "MISTRAL"),
    )
)


class Settings(BaseModel):
    """Serves as the base of every settings file: frozen, and strict about unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class UndoLimits(Settings):
    """Limits how much undo keeps, and for how long."""

    max_megabytes: PositiveInt = Field(
        default=5000, description="Past this size, older runs expire, recent ones after a day's notice"
    )
    max_days: PositiveInt = Field(default=30, description="A run expires this long after its last change")
    max_files: PositiveInt = Field(
        default=200_000, description="The most that undo scans; past it, a call that needs a scan asks"
    )


def _require_variable_name(name: str) -> str:
    if not name.isidentifier():  # a key put here by mistake would be shown in errors
        raise ValueError(msg("must be the name of a variable, such as MY_API_KEY, and not the key itself"))
    return name


class _ServerSettings(Settings):
    """Holds what the default model and a named one both may set."""

    base_url: str | None = Field(default=None, description="The address of the model's server")
    api_key_env: Annotated[str, AfterValidator(_require_variable_name)] | None = Field(
        default=None, description="The variable that holds the key"
    )
    context_tokens: PositiveInt | None = Field(default=None, description="The model's context window")
    guided: bool | None = Field(default=None, description="Whether it gets the help for small models")
    reasoning: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = Field(
        default=None,
        description="How much the model thinks first; by default, its server decides",
    )
    max_output_tokens: PositiveInt | None = Field(
        default=None, description="The most tokens in one reply, its reasoning included"
    )


class ModelSettings(_ServerSettings):
    """Holds one named model under `[models]`."""

    model: str = Field(description="PROVIDER:NAME")
    local: bool | None = Field(
        default=None, description="Whether it counts as local, where its address misleads"
    )


class SearchSettings(Settings):
    """Names the service that `web_search` asks."""

    service: Literal["searxng", "brave", "tavily"] = Field(description="Which service it is")
    url: str | None = Field(default=None, description="Its address, which only SearXNG needs")
    api_key_env: Annotated[str, AfterValidator(_require_variable_name)] | None = Field(
        default=None, description="The variable that holds the key; BRAVE_API_KEY or TAVILY_API_KEY if unset"
    )

    @property
    def key_variable(self) -> str | None:
        """Return the variable that holds the key. A provider's own is never sent to another address."""
        return self.api_key_env or (None if self.url else f"{self.service.upper()}_API_KEY")

    @model_validator(mode="after")
    def _require_address(self) -> Self:
        if (self.url or self.service == "searxng") and not (self.url or "").startswith(
            ("http://", "https://")
        ):
            raise ValueError(msg('url must be the address of the service, such as "http://localhost:8888"'))
        return self


class Config(_ServerSettings):
    """Holds all of `config.toml`."""

    version: Literal[1] = 1
    language: Literal["en", "zh"] | None = Field(
        default=None, description="The language that a person reads; by default, the system's"
    )
    workspace: str | None = Field(
        default=None, description="Used when started in a home, root or system folder"
    )
    mode: Literal["read-only", "ask", "auto"] | None = Field(default=None, description="What may run unasked")
    model: str | None = Field(
        default=None, description="The model that works: PROVIDER:NAME, or a name in `models`"
    )
    planner: str | None = Field(default=None, description="The model that plans")
    vision: str | None = Field(default=None, description="The model that is asked where a target is")
    models: dict[str, ModelSettings] = Field(default={}, description="Named models")
    local_only: bool = Field(default=False, description="Refuse every remote model")
    max_steps: PositiveInt = Field(default=100, description="Model calls in one run")
    max_minutes: PositiveFloat = Field(default=60, description="The time of one run")
    search: SearchSettings | None = Field(default=None, description="The service that `web_search` asks")
    undo: UndoLimits = Field(default=UndoLimits(), description="The undo store's limits")

    def key_variables(self) -> set[str]:
        """Return the names of the environment variables that hold providers' keys."""
        named = (self.api_key_env, *(model.api_key_env for model in self.models.values()))
        for_search = self.search.key_variable if self.search else None
        return {*SERVICE_KEY_VARIABLES, *filter(None, (*named, for_search))}

    def reply_settings(self, named: ModelSettings | None = None) -> dict[str, Any]:
        """Return the settings that suit any provider: a variable's, or a named model's, or the file's own."""
        found = {}
        for name in ("reasoning", "max_output_tokens"):
            own = None if os.getenv(_variable_for(name)) else getattr(named, name, None)
            found[name] = own or getattr(self, name)
        return found


def path() -> Path:
    """Return the path of `config.toml`."""
    return home() / "config.toml"


def stored() -> Config:
    """Return what the file says, whatever the variables do."""
    return read_settings(path(), Config)


def load() -> Config:
    """Return the configuration. A variable such as `DESKHAND_MODEL` overrides the file's value."""
    overrides = {name: value for name in Config.model_fields if (value := os.getenv(_variable_for(name)))}
    overrides.pop("version", None)
    try:
        return Config.model_validate(stored().model_dump() | overrides)
    except ValidationError as error:
        message = msg("a DESKHAND_* variable is wrong: {error}", error=faults(error))
        raise DeskhandError(Code.INVALID_ARGS, message, msg("correct or unset it")) from None


def _variable_for(setting: str) -> str:
    return f"DESKHAND_{setting.upper()}"
