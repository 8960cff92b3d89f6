import pytest


@pytest.fixture
def run(box, workspace):
    """Return a function that runs a flow, given as text."""

    def run(text, **args):
        (workspace / "flow.yaml").write_text(text, encoding="utf-8")
        return box.invoke("run_flow", {"flow": "flow.yaml", **args})

    return run
