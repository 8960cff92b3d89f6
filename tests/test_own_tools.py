import re
from contextlib import closing
from pathlib import Path

import pytest

from deskhand.bootstrap import open_gate
from deskhand.own_tools import OwnTools
from fixtures.errors import fails
from fixtures.scripted_model import ScriptedServer, call

EXAMPLE = re.search(
    r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/own-tools.md").read_text(), re.S
)[1]
START = "from deskhand import *\n\n"


@pytest.fixture
def folder(home):
    (home / "tools").mkdir()
    (home / "tools" / "words.py").write_text(EXAMPLE)
    return home / "tools"


def test_the_manuals_example_works_as_shown(folder, workspace, cli):
    (workspace / "notes.txt").write_text("one two three")
    assert cli("call", "count_words", {"path": "notes.txt"}).data == {"words": 3}


def test_its_arguments_and_paths_pass_the_gate(folder, box, tmp_path):
    with fails("INVALID_ARGS", "shortest"):
        box.invoke("count_words", {"path": "notes.txt", "shortest": "few"})
    with fails("DENIED", "outside the workspace"):
        box.invoke("count_words", {"path": str(tmp_path / "other.txt")})


@pytest.mark.parametrize("declared", ["@tool", "@tool(effect=Effect.WRITE)"])
def test_what_it_writes_in_place_is_undone(folder, box, workspace, declared):
    source = f"{START}{declared}\ndef wipe(path: WritablePath):\n    path.write_text('')\n"
    (folder / "wipe.py").write_text(source)
    (workspace / "a.txt").write_text("mine")
    box.invoke("wipe", {"path": "a.txt"})
    assert (workspace / "a.txt").read_text() == ""
    box.invoke("undo")
    assert (workspace / "a.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("source", "saying"),
    [
        ("@tool\ndef mine(:\n    pass", "line 4: invalid syntax"),
        ("import no_such_package\n@tool\ndef mine(): pass", "line 3: ModuleNotFoundError"),
        ("@tool\ndef mine(): pass\nexit(1)", "line 5: SystemExit"),
        ("@tool\nasync def mine(): pass", "line 3: mine must be a plain function"),
        ("class Odd: pass\n@tool\ndef mine(a: Odd): pass", "line 4: the arguments of mine have no JSON form"),
        (
            "@tool\ndef mine(): pass\n@tool\ndef read_file(): pass",
            "line 5: there is already a tool named read_file",
        ),
    ],
)
def test_a_broken_file_is_named_with_its_line_and_costs_no_other_tool(
    folder, workspace, caplog, source, saying
):
    (folder / "broken.py").write_text(START + source)
    with open_gate(workspace) as gate:
        assert [tool.name for tool in gate.all_tools() if tool.group == "own"] == ["count_words"]
        assert f"broken.py, {saying}" in caplog.text
        with fails("INVALID_ARGS", f"broken.py, {saying}"):
            gate.find("mine")
        [problem] = OwnTools(gate).problems()
    assert saying in problem


def test_a_file_saved_on_windows_and_with_postponed_annotations_loads(folder, box):
    source = (
        f"from __future__ import annotations\n{START}@tool\ndef twice(n: list[int]):\n    return n * 2 # é\n"
    )
    (folder / "my tools.py").write_bytes(source.replace("\n", "\r\n").encode("utf-8-sig"))
    assert box.invoke("twice", {"n": [1]}) == {"result": [1, 1]}


def test_a_built_in_tool_runs_none_of_the_users_code(folder, box, workspace):
    (folder / "loud.py").write_text(f"open({str(workspace / 'ran')!r}, 'w').close()")
    assert box.invoke("list_directory", {"path": "."})["entries"] == []


def test_what_a_script_prints_returns_or_exits_with_leaves_one_whole_envelope(folder, box, cli):
    (folder / "script.py").write_text(
        f"{START}import os, sys\nprint('loading')\n"
        "@tool\ndef noisy():\n    os.system('echo noise')\n    return {(1, 2): {3}, 'mean': float('nan')}\n"
        "@tool\ndef leave():\n    sys.exit('no input')\n"
    )
    assert [line["data"] for line in cli("call", "noisy").lines] == [{"1,2": [3], "mean": None}]
    with fails("FAILED", "no input"):
        box.invoke("leave")


def test_what_a_tool_prints_stays_out_of_a_runs_events(folder, cli):
    (folder / "noisy.py").write_text(
        f"{START}import os\n@tool\ndef noisy():\n    print('printed', end='')\n    os.system('echo echoed')\n"
    )
    with closing(ScriptedServer(call("noisy"), "Done.")) as server:
        done = cli("run", "Make noise", *server.flags(), "--mode", "auto", "--json")
    assert done.data == {"answer": "Done."}
    assert "printed" in done.stderr
    assert "echoed" in done.stderr
