"""How changes are ordered and folded for a person, in diff, undo, history and reports."""

import pytest

from deskhand.cli.reports import content
from deskhand.gate.undo import summary
from tests.gate.undo.desk import move, scanned, write
from tests.gate.undo.trees import LARGE, fill, picture

INSTALL = """
mkdir -p node_modules/ms env/lib out build
for n in 1 2 3; do for folder in node_modules/ms env/lib out build; do echo $n > $folder/$n.js; done; done
touch env/pyvenv.cfg untouched.txt; seq 100 > package-lock.json; echo ran > a.log; echo two >> src/main.js
git init -q .
"""
FOLDED = [
    "modified src/main.js",
    "created  package-lock.json",
    "created  a.log",
    "created  .git/",
    "created  build/  (3 files)",
    "created  env/  (4 files)",
    "created  node_modules/  (3 files)",
    "created  out/  (3 files)",
]


def lines(changes):
    return [summary.format_line(it) for it in changes]


def stat(desk, *globs):
    return desk.diff(stat_only=True, globs=globs).splitlines()[1:]


@pytest.fixture
def before(workspace):
    return fill(workspace, {".gitignore": "/out/\n*.log\n", "src/main.js": "one\n", "untouched.txt": "x"})


@pytest.mark.parametrize("step", [INSTALL, scanned(INSTALL)], ids=["paused", "scanned"])
def test_the_users_files_come_first_and_the_rest_folds_alike_everywhere(desk, workspace, before, step):
    run = desk.run(step)
    assert [line.split("  +")[0] for line in stat(desk)] == FOLDED
    assert "+two\n\ncreated  package-lock.json  +100 -0\n" in desk.diff()
    assert lines(desk.history(run)[0]["steps"][0]["changes"]) == FOLDED
    report = content.gather(desk.gate, run)
    assert report.produced == lines(report.timeline[0].changes) == FOLDED
    assert report.timeline[0].notes == []
    assert lines(desk.undo()["changes"]) == [line.replace("created", "deleted") for line in FOLDED]
    assert picture(workspace) == before


@pytest.mark.usefixtures("before")
def test_a_glob_picks_files_and_opens_the_folder_that_it_names(desk, workspace):
    desk.run(INSTALL)
    for glob in ("src", "src/", "./src/*", "main.js", "**/main.{js,ts}", str(workspace / "src")):
        assert stat(desk, glob) == ["modified src/main.js  +1 -0"], glob
    assert stat(desk, "node_modules/ms/2.js", "*.log") == [
        "created  a.log  +1 -0",
        "created  node_modules/ms/2.js  +1 -0",
    ]
    assert stat(desk, "*.js")[:2] == ["modified src/main.js  +1 -0", "created  build/  (3 files)"]
    assert stat(desk, "*.cfg") == ["created  env/pyvenv.cfg"]
    assert desk.diff(globs=["package-lock.json"]).endswith("+99\n+100")
    assert stat(desk, "*.rs") == ["note: no changed path fits --path"]


def test_what_looks_like_the_users_own_work_is_not_folded(desk, workspace):
    fill(workspace, {"build/make.sh": "a\n", "node_modules/x/i.js": "a\n", "invoice.pdf": "p"})
    desk.run(
        "echo b >> build/make.sh; echo 1 > node_modules/x/j.js; mkdir vendor; mv invoice.pdf vendor",
        write("node_modules/x/i.js", "b\n"),
        move("build/make.sh", "build/all.sh"),
    )
    assert stat(desk) == [
        "created  build/all.sh  +2 -0",
        "deleted  build/make.sh  +0 -1",
        "modified node_modules/x/i.js  +1 -1",
        "created  vendor/",
        "moved    invoice.pdf -> vendor/invoice.pdf",
        "modified node_modules/  (1 file)",
    ]


@pytest.mark.parametrize("way", [str, scanned], ids=["paused", "scanned"])
def test_a_change_of_time_alone_is_not_listed_but_is_undone(desk, workspace, way):
    before = fill(workspace, {"a": "a", "b": "b", "film": LARGE})
    desk.run(way("touch a film; cp b c; mv c b"))
    assert stat(desk) == ["note: no file's content or permissions differ"]
    assert desk.undo()["changes"] == []
    assert picture(workspace) == before


def test_two_edits_far_apart_in_a_long_file_are_two_short_hunks(desk, workspace):
    fill(workspace, {"long.c": "".join(f"int f{n}() {{\n}}\n" for n in range(5000))})
    desk.run("sed -i -e '3s/int/long/' -e '9001d' long.c")
    assert stat(desk) == ["modified long.c  +1 -2"]
    assert len(desk.diff().splitlines()) < 25


def test_the_command_line_takes_stat_and_path(cli):
    cli("call", "execute_command", {"command": "seq 3 > a.txt; seq 2 > b.md"}, "--yes")
    assert cli("diff", "--stat", "--path", "*.txt").stdout.splitlines()[1:] == ["created  a.txt  +3 -0"]
    assert cli("diff", "--stat", "--path", "b.md", "--json").data["changes"] == [
        {"path": "b.md", "change": "created", "added": 2, "removed": 0}
    ]


def test_a_file_that_undo_brings_back_is_called_restored_except_in_json(command, workspace):
    (workspace / "notes.txt").write_text("x")
    command("call", "delete_path", '{"path": "notes.txt"}', "--yes")
    assert command("undo").stdout.endswith("  restored notes.txt\n")
    command("redo")
    assert command("undo", "--json").data["changes"] == [{"path": "notes.txt", "change": "created"}]
