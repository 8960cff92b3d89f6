import json
import subprocess

import pytest


@pytest.fixture
def rules(home):
    """Writes policy.toml, or another policy file, from dicts."""

    def write(*tables, to=home / "policy.toml"):
        blocks = (
            "[[rule]]\n" + "".join(f"{k} = {json.dumps(str(v))}\n" for k, v in t.items()) for t in tables
        )
        to.write_text("\n".join(blocks))

    return write


@pytest.fixture
def commit(workspace):
    """Commits all that is in the workspace."""

    def commit_all():
        for command in ("init -q", "add -A", "-c user.name=t -c user.email=t@example.com commit -qm files"):
            subprocess.run(["git", *command.split()], cwd=workspace, check=True)

    return commit_all
