import pytest

from deskhand.bootstrap import open_gate
from tests.gate.undo.desk import Desk


@pytest.fixture
def open_desk(workspace, home):
    """Opens a desk, with these limits in its config."""
    gates = []

    def opened(folder=workspace, approve=lambda _question: True, tools=(), **limits):
        if limits:
            lines = (f"{name} = {value}" for name, value in limits.items())
            (home / "config.toml").write_text("\n".join(["[undo]", *lines]))
        gates.append(open_gate(folder, "auto", approve, tools=tools))
        return Desk(gates[-1])

    yield opened
    for gate in gates:
        gate.close()


@pytest.fixture
def desk(open_desk):
    return open_desk()
