"""Loads the user's own tools: decorated functions in the files under `tools/` in deskhand's home."""

import inspect
import logging
import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic_core import to_jsonable_python

from deskhand.errors import Code, DeskhandError
from deskhand.gate.gate import Gate
from deskhand.gate.tool import Tool
from deskhand.i18n import msg

log = logging.getLogger(__name__)

GROUP = "own"


class OwnTools:
    """Supplies the user's tools to a gate. Their files run once, when they are first needed."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._tools: dict[str, Tool] = {}
        self._broken: dict[Path, str] | None = None
        self._lock = threading.Lock()

    def tools(self, wanted: str | None) -> list[Tool]:
        """Return the tools that loaded. Raises an error if `wanted` is defined in a file that did not."""
        broken = self._load()
        if wanted and wanted not in self._tools:
            for path, problem in broken.items():
                if path.is_file() and f"def {wanted}(".encode() in path.read_bytes():
                    raise DeskhandError(Code.INVALID_ARGS, problem, msg("correct the file"))
        return list(self._tools.values())

    def problems(self) -> list[str]:
        """Return a message for each file that could not be loaded."""
        return list(self._load().values())

    def _load(self) -> dict[Path, str]:
        """Run the files if they have not run yet, and return the problem of each broken one."""
        with self._lock:
            if self._broken is None:
                self._broken = {}
                for path in sorted((self._gate.home / "tools").glob("[!._]*.py")):
                    try:
                        self._tools |= {tool.name: tool for tool in self._tools_in(path)}
                    except (Exception, SystemExit) as error:
                        self._broken[path] = _problem(path, error)
                        log.warning("%s", self._broken[path])
            return self._broken

    def _tools_in(self, path: Path) -> list[Tool]:
        """Run one file, and return its tools once their names and signatures have been checked."""
        module = ModuleType(f"deskhand_own_{path.stem}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module  # dataclasses and pydantic look for it there
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        tools = [replace(tool, group=GROUP, core=True) for tool in tools_in(module)]
        taken = {name for tool in self._gate.tools.values() for name in (tool.name, *tool.aliases)}
        for tool in tools:
            place = (str(path), tool.function.__code__.co_firstlineno, None, None)
            if tool.name in taken or tool.name in self._tools:
                raise SyntaxError(msg("there is already a tool named {name}", name=tool.name), place)
            if inspect.iscoroutinefunction(tool.function):
                raise SyntaxError(
                    msg("{name} must be a plain function, without `async`", name=tool.name), place
                )
            try:
                _ = tool.input_schema
            except Exception as error:
                reason = str(error).partition("\n")[0].partition(". ")[0]
                raise SyntaxError(
                    msg("the arguments of {name} have no JSON form: {reason}", name=tool.name, reason=reason),
                    place,
                ) from None
        return [replace(tool, function=_contained(tool.function)) for tool in tools]


def tools_in(module: ModuleType) -> list[Tool]:
    """Return the tools that a module defines, without those that it imports."""
    found = (value for value in vars(module).values() if isinstance(value, Tool))
    return [tool for tool in found if tool.function.__module__ == module.__name__]


def _contained(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a tool so that its result is always JSON, and `sys.exit` in it does not end deskhand."""

    @wraps(function)
    def contained(**args: Any) -> Any:
        try:
            return to_jsonable_python(
                function(**args), inf_nan_mode="null", bytes_mode="base64", fallback=str
            )
        except SystemExit as error:
            if not error.code:
                return None
            raise DeskhandError(
                Code.FAILED, msg("{name} exited: {code}", name=function.__name__, code=error.code)
            ) from None

    return contained


def _problem(path: Path, error: BaseException) -> str:
    """Describe why a file did not load, with the line in that file."""
    if isinstance(error, SyntaxError) and error.filename == str(path):
        line, reason = error.lineno, error.msg
    else:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line, reason = frames[-1].lineno if frames else None, f"{type(error).__name__}: {error}"
    return msg(
        "{path}, line {line}: {reason}; its tools are left out", path=path, line=line or 1, reason=reason
    )
