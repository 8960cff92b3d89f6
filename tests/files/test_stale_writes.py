"""Nobody's change is overwritten by a session that has not seen it."""

import os

import pytest

from deskhand import Toolbox
from fixtures.errors import fails
from fixtures.scripted_model import call

OVERWRITE = {"path": "a.csv", "content": "n\nmodel\n", "mode": "overwrite"}
READ = {"path": "a.csv"}


@pytest.fixture
def file(workspace):
    (workspace / "a.csv").write_text("n\nfirst\n")
    return workspace / "a.csv"


def save(file):
    file.write_text(file.read_text() + "user\n")


def shell(command):
    return "execute_command", {"command": command}


@pytest.mark.parametrize(
    "reading",
    [("read_file", READ), ("read_table", READ), ("search_files", {"pattern": "first"}), shell("cat a.csv")],
)
def test_an_overwrite_conflicts_until_the_file_is_read_again(box, file, reading):
    box.invoke(*reading)
    save(file)
    for _try in range(2):
        with fails("CONFLICT", "read a.csv again"):
            box.invoke("write_file", OVERWRITE)
    assert file.read_text() == "n\nfirst\nuser\n"
    box.invoke("read_file", READ)
    box.invoke("write_file", OVERWRITE)
    assert file.read_text() == "n\nmodel\n"


def test_every_way_to_overwrite_conflicts_and_adding_does_not(box, file):
    box.invoke("read_file", READ)
    save(file)
    box.invoke("write_file", OVERWRITE | {"content": "added\n", "mode": "append"})
    box.invoke(*shell("echo more >> a.csv; echo b > b; grep first a.csv"))
    box.invoke("search_files", {"pattern": "first"})
    commands = ["echo x > a.csv", "cp b a.csv", "mv b ./a.csv", "echo x | tee a.csv"]
    for overwriting in [("write_file", OVERWRITE), *map(shell, commands)]:
        with fails("CONFLICT", "has changed"):
            box.invoke(*overwriting)
    assert file.read_text() == "n\nfirst\nuser\nadded\nmore\n"


@pytest.mark.parametrize(
    "editing",
    [("edit_file", READ | {"old": "n\n", "new": "name\n"}), ("convert_encoding", READ | {"to": "utf-8-sig"})],
)
def test_an_edit_keeps_a_change_that_it_has_not_seen_and_does_not_count_as_reading(box, file, editing):
    box.invoke("read_file", READ)
    save(file)
    box.invoke(*editing)
    assert file.read_bytes().endswith(b"first\nuser\n")
    assert not file.read_bytes().startswith(b"n\n")
    with fails("CONFLICT", "has changed"):
        box.invoke("write_file", OVERWRITE)


def test_the_sessions_own_changes_are_no_conflict(box, file):
    box.invoke("read_file", READ)
    for change in [
        [("edit_file", READ | {"old": "first", "new": "second"})],
        [("write_file", OVERWRITE | {"mode": "append"})],
        [shell("sed -i s/model/other/ a.csv"), shell("python3 -c \"open('a.csv', 'a').write('x')\"")],
        [("undo", {})],
        [
            shell("echo x >> a.csv"),
            shell("mv a.csv b.csv"),
            shell("echo y >> b.csv"),
            shell("mv b.csv a.csv"),
        ],
        [shell("echo x >> a.csv"), ("undo", {}), ("undo", {}), shell("echo y >> a.csv")],
        [shell("rm a.csv"), shell("echo new > a.csv")],
    ]:
        for step in change:
            box.invoke(*step)
        box.invoke("write_file", OVERWRITE)


def test_content_decides_and_not_the_time(box, file):
    box.invoke("read_file", READ)
    os.utime(file, (1, 1))
    box.invoke("write_file", OVERWRITE)
    before = file.stat()
    file.write_text("n\nMODEL\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    with fails("CONFLICT", "has changed"):
        box.invoke("write_file", OVERWRITE)


def test_what_was_read_follows_a_move(box, file):
    box.invoke("read_file", READ)
    save(file)
    box.invoke("move_path", {"source": "a.csv", "destination": "d/a.csv"})
    box.invoke("move_path", {"source": "d", "destination": "e"})
    with fails("CONFLICT", "e/a.csv has changed"):
        box.invoke("write_file", OVERWRITE | {"path": "e/a.csv"})


def test_a_save_while_the_question_is_open_is_not_overwritten(workspace, file):
    with Toolbox(workspace, "ask", lambda _question: save(file) or True) as box:
        box.invoke("read_file", READ)
        for _try in range(2):  # the second time, nobody is asked
            with fails("CONFLICT", "has changed"):
                box.invoke("write_file", OVERWRITE)
    assert file.read_text() == "n\nfirst\nuser\n"


def test_a_resumed_task_knows_what_it_read_and_wrote(run, serve, seen, file):
    new = {"path": "new.txt", "content": "draft\n", "mode": "overwrite"}
    first = run(serve(call("read_file", **READ), call("write_file", **new), "Done."), mode="auto")
    save(file)
    save(file.with_name("new.txt"))
    seen.clear()
    server = serve(call("write_file", **OVERWRITE), call("write_file", **new), "Done.")
    run(server, "Rewrite both", resume=first.run, mode="auto")
    assert [it.outcome for it in seen if it.type == "call_ended"] == ["CONFLICT", "CONFLICT"]
