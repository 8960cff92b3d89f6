"""Validates settings files and arguments with pydantic, and describes what is wrong with them."""

import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import Translatable, joined, msg

MAX_SETTINGS_BYTES = 1_000_000

Model = TypeVar("Model", bound=BaseModel)

_WORDING = {
    "extra_forbidden": msg("no such name"),
    "missing": msg("is required"),
    **dict.fromkeys(("path_type", "string_type"), msg("must be text")),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), msg("must be a whole number")),
    **dict.fromkeys(("float_type", "float_parsing"), msg("must be a number")),
    **dict.fromkeys(("bool_type", "bool_parsing"), msg("must be true or false")),
    **dict.fromkeys(("list_type", "tuple_type"), msg("must be a list")),
    "dict_type": msg("must be an object of names and values"),
}


def faults(error: ValidationError) -> str:
    """Describe each fault and where it is. The rejected value is left out, as it may be huge or secret."""
    lines = []
    for fault in error.errors()[:10]:
        # People count a list's items from 1.
        place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
        what = _describe(fault)
        lines.append(msg("{subject}: {detail}", subject=place, detail=what) if place else what)
    return joined("; ", lines)


def _describe(fault: ErrorDetails) -> str:
    """Say what is wrong with one value. A rare fault keeps pydantic's words, which are not translated."""
    context = fault.get("ctx", {})
    match fault["type"]:
        case "value_error":
            words = next(iter(context["error"].args), "")
            return words if isinstance(words, Translatable) else str(context["error"])
        case "literal_error" | "enum":
            return msg("Input should be {expected}", expected=context["expected"])
        case "greater_than":
            return msg("Input should be greater than {limit}", limit=context["gt"])
        case "greater_than_equal":
            return msg("Input should be greater than or equal to {limit}", limit=context["ge"])
        case "less_than_equal":
            return msg("Input should be less than or equal to {limit}", limit=context["le"])
        case "string_too_short" | "too_short" if context["min_length"] == 1:
            return msg("must not be empty")
    return _WORDING.get(fault["type"], fault["msg"])


def read_settings(path: Path, model: type[Model]) -> Model:
    """Read a TOML file into `model`. A missing file gives the defaults."""
    if not path.exists():
        return model()
    if path.stat().st_size > MAX_SETTINGS_BYTES:
        raise DeskhandError(
            Code.LIMIT,
            msg("{path} is over {limit:,} bytes", path=path, limit=MAX_SETTINGS_BYTES),
            msg("shorten it"),
        )
    try:
        values = tomllib.loads(text.read(path.read_bytes(), name=str(path)).text)
        if values.get("version", 1) != 1:
            message = msg(
                "{path} has version {version!r}; this deskhand reads version 1",
                path=path,
                version=values["version"],
            )
            raise DeskhandError(Code.UNSUPPORTED, message, msg("upgrade deskhand, or correct the version"))
        return model.model_validate(values)
    except ValidationError as error:
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("{subject}: {detail}", subject=path, detail=faults(error)),
            msg("correct the file"),
        ) from None
    except (ValueError, RecursionError) as error:
        hint = msg("correct the file; text goes in quotes, and a Windows path in single quotes")
        raise DeskhandError(
            Code.INVALID_ARGS, msg("{path} is not valid TOML: {error}", path=path, error=error), hint
        ) from None
