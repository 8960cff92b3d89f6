"""Tells how this deskhand was installed: as a Python package, or as the file that `scripts/build` makes."""

import os
import sys
from pathlib import Path
from typing import Literal

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg


def own_file() -> Path | None:
    """Return the single file that the user started.

    Its launcher names it in an option, which no child process inherits.
    """
    path = sys._xoptions.get("deskhand")
    return Path(path) if isinstance(path, str) else None


def is_bundled() -> bool:
    """Tell whether this Python came inside deskhand. Unlike `own_file`, this works in child processes."""
    return os.path.exists(os.path.join(sys.prefix, "deskhand.bundle"))


def command() -> list[str]:
    """Return a command line that starts this deskhand from any folder with no PATH, even after an upgrade."""
    file = own_file()
    # With -P, no file in the current folder can pose as a module.
    return [str(file)] if file else [sys.executable, "-P", "-m", "deskhand"]


def missing_extra(extra: Literal["local", "ocr"], otherwise: str = "") -> DeskhandError:
    """Return the error for an optional part that is not installed. `otherwise` is a way to do without it."""
    part = {"local": msg("the embedded model's engine"), "ocr": "OCR"}[extra]
    if is_bundled():
        message, hint = (
            msg("{part} is not in this file", part=part),
            msg("use the file deskhand-full, which has it"),
        )
    else:
        message, hint = (
            msg("{part} is not installed", part=part),
            msg("install deskhand with its `{extra}` extra", extra=extra),
        )
    return DeskhandError(
        Code.UNSUPPORTED,
        message,
        msg("{hint}, or {otherwise}", hint=hint, otherwise=otherwise) if otherwise else hint,
    )


def model_beside() -> Path | None:
    """Return the first GGUF model by name beside the single file, which is a split model's first part."""
    file = own_file()
    models = file.parent.glob("*.[gG][gG][uU][fF]") if file else ()
    return min((model for model in models if "mmproj" not in model.name and model.is_file()), default=None)
