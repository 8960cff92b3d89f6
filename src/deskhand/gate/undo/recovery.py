"""Lets any command finish what a crash left undone, at the cost of one look into a folder."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deskhand.gate.gate import Gate


def recover(gate: "Gate") -> None:
    if any((gate.home / "undo" / "claims").glob("*")):
        gate.journal.claims.recover([str(gate.workspace.root)])
