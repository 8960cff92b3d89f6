import json
import sys
from pathlib import Path

import pytest


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def configure(home):
    """Writes mcp.json. A server is given as its entry, or as the quirks of the mock server."""

    def write(**servers):
        entries = {name: mock(*s.split()) if isinstance(s, str) else s for name, s in servers.items()}
        (home / "mcp.json").write_text(json.dumps({"mcpServers": entries}))

    return write


def scripted(replies, **entry):
    """The entry of a server that answers as `replies` says. `scripted_server.py` describes them."""
    script = str(Path(__file__).with_name("scripted_server.py"))
    return {
        "command": sys.executable,
        "args": ["-S", script],
        "env": {"REPLIES": json.dumps(replies)},
        **entry,
    }


def mock(*quirks, **entry):
    script = str(Path(__file__).with_name("mock_server.py"))
    return {"command": sys.executable, "args": ["-S", script, *quirks], **entry}
