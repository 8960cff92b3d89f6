"""A run that commit cb1438c left stuck on a refused signature resumes. `make_stuck_run.py` made it."""

import os
import sqlite3
from contextlib import closing

from fixtures.anthropic_server import AnthropicServer, thinking_in
from fixtures.scripted_model import call
from tests.stored.make_stuck_run import DUMP, WORKSPACE


def test_a_run_that_was_stuck_on_its_thinking_resumes(command, home, workspace):
    (workspace / "a.txt").write_text("first\n")
    with closing(sqlite3.connect(home / "state.db")) as database, database:
        database.executescript(DUMP.read_text())
        [(run, origin)] = database.execute("SELECT id, workspace FROM runs")
        assert os.fsdecode(origin) == WORKSPACE.as_posix()
        database.execute("UPDATE runs SET workspace = ?", (os.fsencode(workspace.resolve()),))
    with closing(
        AnthropicServer(call("copy_path", source="a.txt", destination="b.txt"), "Copied.")
    ) as server:
        done = command("run", "--resume", run, *server.flags(), "--mode", "auto")
    assert (done.status, done.stdout, server.refused) == (0, "Copied.\n", [])
    assert (workspace / "b.txt").read_text() == "first\n"
    assert len(server.requests[0]["messages"]) == 5  # the task, and both of the old steps
    assert [len(thinking_in(body)) for body in server.requests] == [0, 1]
