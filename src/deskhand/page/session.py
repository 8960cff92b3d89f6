"""Holds what one `deskhand web` shares among its views: the board, the worker and the open folder."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deskhand import bootstrap, config
from deskhand.errors import Code, DeskhandError
from deskhand.gate.gate import Gate
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.workspace import is_too_wide
from deskhand.i18n import msg
from deskhand.models.roles import RunOptions
from deskhand.page import tools
from deskhand.page.board import Board
from deskhand.page.questions import OpenQuestions
from deskhand.page.worker import TaskWorker


@dataclass(frozen=True)
class PageOptions:
    """Holds the flags of `deskhand web` that say where and how to work."""

    workspace: str | None
    mode: str | None
    mcp_config: str | None
    models: RunOptions


class PageSession:
    """Owns the gate through which the page's own buttons act. Its mode is that of `deskhand call`."""

    def __init__(self, options: PageOptions) -> None:
        self.options = options
        self.board = Board()
        self.worker = TaskWorker(self.board)
        self.questions = OpenQuestions(self.board, self.worker)
        self.with_folder = ExitStack()  # What is closed when another folder is opened.
        self._gate: Gate | None = None
        self._listeners: list[Callable[[], None]] = []
        here = None if is_too_wide(Path.cwd()) else Path.cwd()
        if folder := options.workspace or os.getenv("DESKHAND_WORKSPACE") or here or config.load().workspace:
            self.open_folder(folder)
        self.publish()

    @property
    def gate(self) -> Gate:
        """Return the gate of the open folder."""
        if not self._gate:
            raise DeskhandError(Code.NOT_FOUND, msg("No folder is open."), msg("Choose a folder first."))
        return self._gate

    def open_gate(self, folder: str | Path, default_mode: Mode) -> Gate:
        """Open a gate that puts its questions to the page."""
        mode, approve, servers = self.options.mode, self.questions.approve, self.options.mcp_config
        return bootstrap.open_gate(folder, mode, approve, default_mode=default_mode, mcp_config=servers)

    def open_folder(self, folder: str | Path) -> None:
        """Work in another folder from now on."""
        gate = self.open_gate(folder, Mode.AUTO)
        gate.add(tools.PAGE_TOOLS)
        self.close()
        self._gate = self.with_folder.enter_context(gate)
        self.board.clear("draft/")
        for listener in self._listeners:
            listener()
        self.publish()

    def on_each_folder(self, listener: Callable[[], None]) -> None:
        """Have a function called for the folder that is open, and for each that is opened later."""
        self._listeners.append(listener)
        if self._gate:
            listener()

    def publish(self) -> None:
        """Put the folder and the model on the board."""
        root = self._gate and self._gate.workspace.root
        place: dict[str, Any] = {"folder": root and str(root), "name": root and root.name}
        self.board.put("session", place | {"model": self.options.models.model or config.load().model})

    def close(self) -> None:
        """Close all that belongs to the open folder."""
        self.with_folder.close()
