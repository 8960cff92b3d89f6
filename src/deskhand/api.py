"""Lets a Python program call the tools."""

import os
from typing import Any, Self

from deskhand.bootstrap import open_gate
from deskhand.gate.policy.approval import Approver
from deskhand.gate.run import Run


class Toolbox:
    """Calls any tool with no model. All calls on one toolbox are one run, and are undone together."""

    def __init__(
        self,
        workspace: str | os.PathLike[str] | None = None,
        mode: str | None = None,
        approve: Approver | None = None,
    ) -> None:
        self._gate = open_gate(workspace, mode, approve)
        self._run = Run(self._gate, "python")

    @property
    def run(self) -> str:
        """Return the run's id, which `deskhand undo` takes."""
        return self._run.id

    def invoke(self, name: str, args: dict[str, Any] | None = None) -> dict[str, Any]:
        """Call a tool and return its data, or raise `DeskhandError`."""
        return self._run.invoke(name, {} if args is None else args)

    def close(self) -> None:
        """End the run, and close the connections and background jobs that it opened."""
        self.__exit__(None, None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if not self._gate.closed:
            with self._gate:
                self._run.end(error)
