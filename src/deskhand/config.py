"""`config.toml`, with `DESKHAND_*` variables laid over it."""

import os
from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, ValidationError

from deskhand.errors import Code, DeskhandError
from deskhand.places import home
from deskhand.validation import faults, read_settings


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class UndoLimits(Settings):
    max_megabytes: PositiveInt = 5000
    max_days: PositiveInt = 30
    max_files: PositiveInt = 200_000


class ModelSettings(Settings):
    model: str  # PROVIDER:NAME
    base_url: str | None = None
    api_key_env: str | None = None
    context_tokens: PositiveInt | None = None
    guided: bool | None = None
    local: bool | None = None  # where the address misleads: a server of one's own, or a tunnel to another's


class Config(Settings):
    version: Literal[1] = 1
    workspace: str | None = None
    mode: Literal["read-only", "ask", "auto"] | None = None
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    context_tokens: PositiveInt | None = None
    guided: bool | None = None
    planner: str | None = None
    vision: str | None = None
    models: dict[str, ModelSettings] = {}
    local_only: bool = False
    max_steps: PositiveInt = 100
    max_minutes: PositiveFloat = 60
    undo: UndoLimits = UndoLimits()

    def key_variables(self) -> set[str]:
        """The environment variables that hold providers' keys."""
        named = (self.api_key_env, *(model.api_key_env for model in self.models.values()))
        return {"OPENAI_API_KEY", "ANTHROPIC_API_KEY", *filter(None, named)}


def load() -> Config:
    stored = read_settings(home() / "config.toml", Config)
    overrides = {
        name: value for name in Config.model_fields if (value := os.getenv(f"DESKHAND_{name.upper()}"))
    }
    overrides.pop("version", None)
    try:
        return Config.model_validate(stored.model_dump() | overrides)
    except ValidationError as error:
        message = f"a DESKHAND_* variable is wrong: {faults(error)}"
        raise DeskhandError(Code.INVALID_ARGS, message, "correct or unset it") from None
