"""A job that version 1 began goes on under today's reading of its table, and doubles no row."""

from contextlib import closing

import pytest

from deskhand.automation.resume_ledger import SCHEMA
from deskhand.database import Database, Schema
from tests.stored.archive import ORIGIN
from tests.stored.changed_readings import DUMP, TABLES


@pytest.fixture(autouse=True)
def old_ledger(home, workspace):
    with closing(Database(home)) as state:
        state.require(Schema("ledger", SCHEMA.migrations[:1]))
        for line in DUMP.read_text().splitlines():
            state.query(line.replace(f"{ORIGIN.as_posix()}/workspace/", str(workspace / "_")[:-1]))


@pytest.mark.parametrize("name", TABLES)
def test_only_the_rows_that_were_left_are_entered(box, workspace, name):
    job = TABLES[name].write(workspace, name) | {"non_records": "skip"}
    for _ in range(2):
        box.invoke("run_flow", job)
    assert (workspace / f"{name}.log").read_text() == TABLES[name].left


def test_a_filtered_row_that_was_entered_is_still_known_when_it_shows_again(box, workspace):
    job = TABLES["filtered"].write(workspace, "filtered")
    for more in ({}, {"include_hidden": True}, {"include_hidden": True}):
        box.invoke("run_flow", job | more)
    assert (workspace / "filtered.log").read_text() == "ed"
