"""Validates settings files and arguments with pydantic, and describes what is wrong with them."""

import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from deskhand import text
from deskhand.errors import Code, DeskhandError

MAX_SETTINGS_BYTES = 1_000_000

Model = TypeVar("Model", bound=BaseModel)


def faults(error: ValidationError) -> str:
    """Describe each fault and where it is. The rejected value is left out, as it may be huge or secret."""
    wording = {"extra_forbidden": "no such name", "missing": "is required", "path_type": "must be text"}
    lines = []
    for fault in error.errors()[:10]:
        # People count a list's items from 1.
        place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
        what = wording.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        lines.append(f"{place}: {what}" if place else what)
    return "; ".join(lines)


def read_settings(path: Path, model: type[Model]) -> Model:
    """Read a TOML file into `model`. A missing file gives the defaults."""
    if not path.exists():
        return model()
    if path.stat().st_size > MAX_SETTINGS_BYTES:
        raise DeskhandError(Code.LIMIT, f"{path} is over {MAX_SETTINGS_BYTES:,} bytes", "shorten it")
    try:
        values = tomllib.loads(text.read(path.read_bytes(), name=str(path)).text)
        if values.get("version", 1) != 1:
            message = f"{path} has version {values['version']!r}; this deskhand reads version 1"
            raise DeskhandError(Code.UNSUPPORTED, message, "upgrade deskhand, or correct the version")
        return model.model_validate(values)
    except ValidationError as error:
        raise DeskhandError(Code.INVALID_ARGS, f"{path}: {faults(error)}", "correct the file") from None
    except (ValueError, RecursionError) as error:
        hint = "correct the file; text goes in quotes, and a Windows path in single quotes"
        raise DeskhandError(Code.INVALID_ARGS, f"{path} is not valid TOML: {error}", hint) from None
