"""The limits of the store, and freeing it."""

import time

import pytest

from fixtures.errors import fails
from tests.gate.undo.desk import delete, scanned, write
from tests.gate.undo.trees import HUGE, LARGE, bytes_used, fill, picture

DAY = 86_400


@pytest.fixture
def days_pass(monkeypatch):
    def advance(days):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + days * DAY)

    return advance


def states(desk):
    return [run["undo"] for run in desk.history()]


@pytest.mark.parametrize("size", [49_900_000, HUGE])
def test_later_small_writes_never_expire_a_large_deletion(open_desk, workspace, days_pass, size):
    desk = open_desk(max_megabytes=50)
    fill(workspace, {"disk.img": size})
    desk.run(write("a.txt", "a"))
    deletion = desk.run(delete("disk.img"))
    for number in range(3):
        desk.run(write(f"{number}.txt", str(number) * 900_000))
        assert "notes" not in desk.data
        days_pass(8)
    assert set(states(desk)) == {"available"}
    desk.undo(deletion)
    assert (workspace / "disk.img").stat().st_size == size


def test_a_recent_run_expires_for_size_a_day_after_the_user_is_told(open_desk, workspace, home, days_pass):
    desk = open_desk(max_megabytes=50)
    fill(workspace, {f"{number}.mkv": LARGE for number in range(3)})
    first, *_ = (desk.run(delete(f"{number}.mkv")) for number in range(3))
    [notice] = desk.data["notes"]
    assert f"run {first} (20.0 MB" in notice
    assert states(desk) == ["available"] * 3
    assert desk.history()[2]["expires"][:16].replace("T", " ") in notice
    days_pass(1.1)
    assert states(desk) == ["available", "available", "expired"]
    assert bytes_used(home / "undo") < 50_000_000


def test_raising_the_limit_keeps_a_run_that_was_to_expire(open_desk, workspace, days_pass):
    desk = open_desk(max_megabytes=30)
    fill(workspace, {"one": LARGE, "two": LARGE})
    desk.run(delete("one")), desk.run(delete("two"))
    assert "expires early" in desk.history()[1]["warnings"][0]
    days_pass(2)
    assert [(it["undo"], it["warnings"]) for it in open_desk(max_megabytes=100).history()] == [
        ("available", [])
    ] * 2


def test_copies_that_no_step_has_used_for_a_day_leave_the_store(desk, workspace, home, days_pass):
    fill(workspace, {"film.mkv": LARGE})
    desk.run(scanned("touch new"))
    assert bytes_used(home / "undo") > LARGE
    days_pass(1.1)
    assert states(desk) == ["available"]
    assert bytes_used(home / "undo") < LARGE / 10


def test_prune_drops_only_the_runs_that_it_is_given(desk, cli, workspace, home):
    before = fill(workspace, {"one": LARGE, "two": 2 * LARGE, "three": LARGE})
    one, two = desk.run(delete("one")), desk.run(scanned("echo > two"))
    assert [it["run"] for it in cli("prune", "--json").data["largest"]] == [two, one]
    assert 3 * LARGE < bytes_used(home / "undo") < 3.1 * LARGE
    assert cli("prune", one, "typo", "--json").error["code"] == "NOT_FOUND"
    assert "Dropped the undo of 1 run" in cli("prune", one).stdout
    with fails("NOT_FOUND", "has expired"):
        desk.undo(one)
    desk.undo(two)
    assert picture(workspace)["two"] == before["two"]
    assert "is empty" in cli("prune", "--all").stdout
    assert bytes_used(home / "undo") < LARGE / 10
