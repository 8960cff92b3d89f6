"""Opens the chat, after set-up if this is the first time."""

import os
import sys
from pathlib import Path

from deskhand.agent.conversation import Conversation, keep_mode_of, last_chat
from deskhand.assemble import open_gate
from deskhand.cli import asking
from deskhand.cli.chat import piped, terminal
from deskhand.cli.chat.session import Session
from deskhand.cli.chat.view import ChatView
from deskhand.errors import Code, DeskhandError
from deskhand.gate.policy.decisions import Mode
from deskhand.models.roles import RunOptions
from deskhand.places import home


def chat(
    choices: RunOptions, reopen: bool, workspace: str | None, mode: str | None, mcp_config: str | None
) -> int:
    attended = asking.has_terminal()
    folder: str | Path | None = workspace
    if attended and not (
        reopen or choices.model or os.getenv("DESKHAND_MODEL") or (home() / "config.toml").exists()
    ):
        from deskhand.cli.setup.questions import set_up

        folder = set_up(workspace or os.getenv("DESKHAND_WORKSPACE"))
    with open_gate(folder, mode, asking.approver(), default_mode=Mode.ASK, mcp_config=mcp_config) as gate:
        drawable = attended and sys.stdout.isatty() and os.getenv("TERM") != "dumb"
        view = ChatView(gate) if drawable else piped.PlainView()
        gate.approve = terminal.approver(view) if attended else None
        with Conversation(
            gate, "chat", choices, view, terminal.attendant(view) if attended else None
        ) as talk:
            session = Session(gate, talk, view)
            if reopen:
                if not (run := last_chat(gate)):
                    message = f"there is no chat in {gate.workspace.root} to continue"
                    raise DeskhandError(
                        Code.NOT_FOUND, message, "start one with `deskhand`, or name its --workspace"
                    )
                if not mode:
                    keep_mode_of(gate, run)
                talk.reopen(run)
                session.stopped = attended and talk.unfinished
            return terminal.converse(session, view) if attended else piped.converse(session)
