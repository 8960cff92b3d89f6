"""undo, redo, diff and history, as commands and as tools."""

import pytest

import deskhand
from deskhand.bootstrap import open_gate
from deskhand.gate.intent import Effect
from deskhand.gate.run import Run
from deskhand.gate.undo.history import history
from fixtures.errors import fails
from tests.gate.undo.desk import invoke, write
from tests.gate.undo.trees import LARGE, fill, picture

KEY = "sk-" + "a1" * 20


def test_a_run_is_listed_shown_undone_and_redone_from_the_command_line(cli, workspace):
    before = fill(workspace, {"a.txt": "one\ntwo\n", "b.txt": "b"})
    command = "sed -i s/two/2/ a.txt; mv b.txt c.txt"
    run = cli("call", "execute_command", {"command": command}, "--yes").lines[0]["run"]
    after = picture(workspace)
    listed = cli("history").stdout
    assert all(text in listed for text in (run, command, "2 changed; undo expires 20"))
    assert " one\n-two\n+2\n\nmoved    b.txt -> c.txt" in cli("diff").stdout
    undone = cli("undo", "--json")
    assert (undone.lines[0]["run"], undone.data["count"], picture(workspace)) == (run, 2, before)
    assert "Redid" in cli("redo").stdout
    assert picture(workspace) == after
    (workspace / "a.txt").write_text("mine")
    refused = cli("undo", run, "--step", "1", "--json")
    assert (refused.status, refused.error["code"], refused.error["details"]) == (
        1,
        "CONFLICT",
        {"paths": ["a.txt"]},
    )


@pytest.mark.parametrize(
    ("words", "status", "code"),
    [
        (["undo"], 1, "NOT_FOUND"),
        (["redo"], 1, "NOT_FOUND"),
        (["diff", "no-such-run"], 1, "NOT_FOUND"),
        (["undo", "--step", "0"], 2, "INVALID_ARGS"),
        (["undo", "--mode", "read-only"], 3, "DENIED"),
    ],
)
def test_refusals_have_their_codes(cli, words, status, code):
    finished = cli(*words, "--json")
    assert (finished.status, finished.error["code"]) == (status, code)


def test_diff_shows_each_kind_of_change(desk, workspace):
    fill(workspace, {"run.sh": "x", "gone.txt": "gone\n", "film.mkv": LARGE})
    desk.run(
        "chmod 755 run.sh; rm gone.txt film.mkv; ln -s run.sh link; mkdir new; printf '\\0\\1\\2' > new/bin"
    )
    assert desk.diff().splitlines()[1:] == [
        *("deleted  film.mkv", "binary or large: 20.0 MB", ""),
        *("deleted  gone.txt", "--- gone.txt", "+++ gone.txt", "@@ -1,1 +0,0 @@", "-gone", ""),
        *("created  link", "+link to run.sh", ""),
        *("created  new/", "created  new/bin", "binary or large: 3 B", ""),
        *("modified run.sh", "mode 644 -> 755"),
    ]


def test_diff_hides_keys_and_secret_files_and_undo_restores_them(desk, workspace):
    before = fill(workspace, {"app.py": f"key = '{KEY}'\n", ".env": "PASSWORD=plain words\n"})
    desk.run(write("app.py", "key = None\n"), write(".env", ""))
    shown = desk.diff()
    assert "-key = '[masked-key]'" in shown
    assert "plain words" not in shown
    desk.undo()
    assert picture(workspace) == before


def test_history_says_what_no_undo_can_take_back(open_desk):
    @deskhand.tool(effect=Effect.DESKTOP)
    def press() -> None:
        """Stands for any desktop action."""

    desk = open_desk(tools=[press])
    run = desk.run(("press", {}), ("press", {}))
    assert desk.history()[0]["warnings"] == ["cannot be undone: desktop actions (press ×2)"]
    with fails("NOT_FOUND", "changed no files; cannot be undone: desktop actions"):
        desk.undo(run)


def test_the_tool_takes_back_the_sessions_own_last_change_and_no_one_elses(open_desk, workspace):
    ours, theirs = open_desk(approve=None), open_desk()
    with Run(ours.gate, "python") as run:
        invoke(run, write("1", "")), invoke(run, write("2", ""))
        theirs.run(write("theirs", ""))
        for name in "21":
            assert run.invoke("undo", {})["changes"] == [{"path": name, "change": "deleted"}]
        with fails("NOT_FOUND"):
            run.invoke("undo", {})
        [entry] = run.invoke("history", {"run": run.id})["runs"]
    assert [step["undo"] for step in entry["steps"][:2]] == ["undone", "undone"]
    assert [path.name for path in workspace.iterdir()] == ["theirs"]


def test_the_tool_asks_before_it_undoes_a_run_that_is_still_going(open_desk, workspace):
    with Run(open_desk().gate, "python") as run:
        invoke(run, write("a.txt", ""))
        with fails("DENIED", "has not finished"):
            open_desk(approve=None).run(("undo", {}))
    open_desk(approve=None).run(("undo", {}))
    assert not (workspace / "a.txt").exists()


def test_the_tool_keeps_to_deny_rules(desk, workspace, rules):
    desk.run(write("a.txt", ""))
    rules({"action": "deny", "suffix": ".txt"})
    with fails("DENIED"):
        desk.run(("undo", {}))
    assert (workspace / "a.txt").exists()


def test_the_checks_of_doctor_are_audited_but_are_no_part_of_the_history(workspace):
    with open_gate(workspace) as gate:
        with Run(gate, "doctor") as run:
            run.invoke("list_directory", {})
        assert history(gate.journal)["runs"] == []
        assert [call.way for call in gate.audit.calls()] == ["doctor"]


def test_an_empty_run_undoes_nothing(box, cli, workspace):
    box.invoke("write_file", {"path": "a", "content": ""})
    assert cli("undo", "").status == 2
    assert (workspace / "a").exists()
