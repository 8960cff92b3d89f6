"""Guesses which programs a command runs, from its text and from the scripts that it names."""

import os
import re
from pathlib import Path

from deskhand.gate.policy import sensitive
from deskhand.shell.parse import parts

_INTERPRETER = re.compile(r"(?:ba|da|z)?sh|source|\.|python[\d.]*|node|ruby|perl")
_RECIPES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "task": ("Taskfile.yml",),
}
_WORD = re.compile(r"(?<![\w.-])[a-z][\w-]*")


def words_of(command: str, cwd: Path) -> set[str]:
    """Return the words that may be the names of programs. It errs on the side of too many."""
    return {
        word.rstrip("0123456789") for word in _WORD.findall("\n".join([command, *scripts_of(command, cwd)]))
    }


def scripts_of(command: str, cwd: Path) -> list[str]:
    """Return the text of the scripts and recipes that the command names."""
    scripts = [cwd / word for word in re.findall(r"(?<![^\s;&|(])\.?\w*/[\w./-]+", command)]
    scripts = [path for path in scripts[:20] if os.access(path, os.X_OK)]
    texts = []
    for part in parts(command):
        program = part.words[0] if part.words else ""
        scripts += [cwd / name for name in _RECIPES.get(program, ())]
        scripts += [cwd / name for name in part.paths[:3] if _INTERPRETER.fullmatch(program)]
    for path in scripts:
        if not sensitive.is_secret(path) and b"\0" not in (text := sensitive.start_of(path)):
            texts.append(os.fsdecode(text))
    return texts
