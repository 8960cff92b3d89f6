"""deskhand's public API. Each name loads on first use, which keeps the command's start fast."""

__version__ = "0.1.0"

TYPE_CHECKING = False  # importing `typing` for this would slow every start
if TYPE_CHECKING:
    from deskhand.api import Toolbox as Toolbox
    from deskhand.api_agent import Agent as Agent
    from deskhand.errors import DeskhandError as DeskhandError
    from deskhand.gate.intent import Effect as Effect
    from deskhand.gate.run import Call as Call
    from deskhand.gate.tool import ReadablePath as ReadablePath
    from deskhand.gate.tool import WritablePath as WritablePath
    from deskhand.gate.tool import tool as tool

_MODULES = {
    "Agent": "api_agent",
    "Call": "gate.run",
    "DeskhandError": "errors",
    "Effect": "gate.intent",
    "ReadablePath": "gate.tool",
    "Toolbox": "api",
    "WritablePath": "gate.tool",
    "tool": "gate.tool",
}
__all__ = [*_MODULES, "events"]  # noqa: PLE0604


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'deskhand' has no attribute {name!r}")
    import importlib

    if name == "events":
        return importlib.import_module("deskhand.events")
    return getattr(importlib.import_module(f"deskhand.{_MODULES[name]}"), name)
