import io
import sys

import pytest

from deskhand.cli.main import run
from tests.conftest import Finished


@pytest.fixture
def command(workspace, monkeypatch, capsys):
    """Like `cli`, but in this process, which saves a second of start-up."""
    monkeypatch.chdir(workspace)

    def invoke(*words, stdin=b""):
        capsys.readouterr()
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        status = run([str(word) for word in words])
        return Finished(status, *capsys.readouterr())

    return invoke
