import os
from unittest.mock import patch

import pytest

from deskhand.schedule import registry, schedulers

CRONTAB = """#!/bin/sh
[ -e "$0.broken" ] && { echo "permission denied" >&2; exit 1; }
[ "$1" = - ] && exec cat > "$0.table"
[ -e "$0.table" ] || { echo "no crontab for you" >&2; exit 1; }
cat "$0.table"
"""


@pytest.fixture
def crontab(tmp_path, monkeypatch):
    """The file of a stand-in for `crontab`, so that no test changes the developer's own schedules."""
    (program := tmp_path / "bin/crontab").parent.mkdir()
    program.write_text(CRONTAB)
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(registry, "SCHEDULERS", {"cron": schedulers.Cron()})
    monkeypatch.setattr(schedulers.Cron, "is_available", lambda _: True)
    with patch.dict(os.environ):  # a schedule's run sets variables
        yield program.with_suffix(".table")
