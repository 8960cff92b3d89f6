"""Make `stuck-run-v1.sql`: the database of a run that commit cb1438c could neither finish nor resume.

    python -m tests.stored.make_stuck_run PATH/TO/THAT/deskhand

Its list of tools changed after `find_tools`, so Claude refused the thinking that it sent back.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from fixtures.anthropic_server import AnthropicServer
from fixtures.scripted_model import call
from tests.stored.archive import ORIGIN

DUMP = Path(__file__).with_name("stuck-run-v1.sql")
HOME, WORKSPACE = ORIGIN / "home", ORIGIN / "workspace"


def main(command):
    WORKSPACE.mkdir(parents=True)
    (WORKSPACE / "a.txt").write_text("first\n")
    script = call("read_file", path="a.txt"), call("find_tools", query="copy a file"), "Never said."
    try:
        with closing(AnthropicServer(*script)) as server:
            run = [command, "run", *server.flags(), "--mode", "auto"]
            options = {"cwd": WORKSPACE, "env": os.environ | {"DESKHAND_HOME": str(HOME)}}
            subprocess.run([*run, "Copy a.txt to b.txt"], check=False, **options)
            with closing(sqlite3.connect(HOME / "state.db")) as database:
                [(stuck,)] = database.execute("SELECT id FROM runs")
                subprocess.run([*run, "--resume", stuck], check=False, **options)
                assert (len(server.requests), len(server.refused)) == (2, 2)
                DUMP.write_text("\n".join(database.iterdump()) + "\n")
    finally:
        shutil.rmtree(ORIGIN)


if __name__ == "__main__":
    main(sys.argv[1])
