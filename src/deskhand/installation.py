"""How this deskhand was installed: as a Python package, or as the file that `scripts/build` makes."""

import os
import sys
from pathlib import Path
from typing import Literal

from deskhand.errors import Code, DeskhandError


def own_file() -> Path | None:
    """The file that the user started. Its launcher says so in an option, which no command inherits."""
    path = sys._xoptions.get("deskhand")
    return Path(path) if isinstance(path, str) else None


def is_bundled() -> bool:
    """Whether this Python came inside deskhand. Unlike `own_file`, deskhand's own children know it too."""
    return os.path.exists(os.path.join(sys.prefix, "deskhand.bundle"))


def command() -> list[str]:
    """What starts this deskhand from any folder with no PATH, and still does after an upgrade."""
    file = own_file()
    # With -P, no file in the current folder can pose as a module.
    return [str(file)] if file else [sys.executable, "-P", "-m", "deskhand"]


def missing_extra(extra: Literal["local", "ocr"], otherwise: str = "") -> DeskhandError:
    """The error for a part that was left out. `otherwise` is a way to do without it."""
    part = {"local": "the embedded model's engine", "ocr": "OCR"}[extra]
    if is_bundled():
        message, hint = f"{part} is not in this file", "use the file deskhand-full, which has it"
    else:
        message, hint = f"{part} is not installed", f"install deskhand with its `{extra}` extra"
    return DeskhandError(Code.UNSUPPORTED, message, f"{hint}, or {otherwise}" if otherwise else hint)


def model_beside() -> Path | None:
    """The GGUF model in the folder of the single file: the first by name, so a split one's first part."""
    file = own_file()
    models = file.parent.glob("*.[gG][gG][uU][fF]") if file else ()
    return min((model for model in models if "mmproj" not in model.name and model.is_file()), default=None)
