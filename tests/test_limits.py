"""The stated limits of files, tables and calls, from both sides."""

import subprocess
import sys

import pytest

from fixtures.errors import fails


@pytest.mark.parametrize(("unit", "limit"), [("x\n", 2000), ("x", 200_000)])
def test_one_read_of_a_file(box, workspace, unit, limit):
    for count in (limit, limit + 1):
        (workspace / "a").write_bytes(unit.encode() * count)
        assert box.invoke("read_file", {"path": "a"})["truncated"] is (count > limit)


def test_a_column_past_any_line(box, workspace):
    (workspace / "a").write_text("x\n")
    with fails("INVALID_ARGS", "ends before column"):
        box.invoke("read_file", {"path": "a", "start_column": 10**30})


def test_a_cell_of_a_text_table(box, workspace):
    (workspace / "a.csv").write_text("a,b\n1," + "x" * 131_072)
    assert box.invoke("read_table", {"path": "a.csv"})["rows"] == [["1", "x" * 131_072]]
    (workspace / "a.csv").write_text("a,b\n1," + "x" * 131_073)
    with fails("LIMIT", "line 2: a cell has more than 131,072"):
        box.invoke("read_table", {"path": "a.csv"})


@pytest.mark.parametrize("argument", ["pattern", "glob"])
def test_a_pattern(box, argument):
    assert box.invoke("search_files", {argument: "y" * 5000})["matches"] == []
    with fails("LIMIT", "5,000"):
        box.invoke("search_files", {argument: "y" * 5001})


def test_json_with_comments(box, workspace):
    (workspace / "a.json").write_text("{} // ".ljust(200_001))
    with fails("UNREADABLE", "comments and trailing commas are read up to 200,000"):
        box.invoke("read_config", {"path": "a.json"})


@pytest.mark.parametrize(
    ("tool", "name", "limit", "args"),
    [
        ("read_table", "a.csv", 4 * 2**30, {}),
        ("read_config", "a.toml", 10_000_000, {}),
        ("read_config", "a.yaml", 2_000_000, {}),
        ("read_file", "a.pdf", 200_000_000, {}),
        ("edit_file", "a.txt", 100_000_000, {"old": "a", "new": "b"}),
    ],
)
def test_a_file_one_byte_too_large_is_refused(box, workspace, tool, name, limit, args):
    with open(workspace / name, "wb") as file:
        file.write(b"%PDF-" if name.endswith(".pdf") else b"a,b\n" * 5000)
        file.truncate(limit + 1)
    with fails("LIMIT", f"{limit:,}"):
        box.invoke(tool, {"path": name, **args})


def test_a_files_name(box):
    box.invoke("write_file", {"path": "n" * 255, "content": ""})
    with fails("INVALID_ARGS", "shorten it"):
        box.invoke("write_file", {"path": "n" * 256, "content": ""})


def test_a_paths_depth(box, workspace):
    deepest = "a/" * (400 - len(workspace.parts)) + "x"
    box.invoke("write_file", {"path": deepest, "content": ""})
    with fails("LIMIT", "400 folders deep"):
        box.invoke("write_file", {"path": f"a/{deepest}", "content": ""})


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no path so long")
def test_a_runaway_tree_stops_no_command_and_can_be_removed(trusting_box, workspace):
    subprocess.run(["mkdir", "-p", "a/" * 1100], cwd=workspace, check=True)
    try:
        with fails("LIMIT", "400 folders deep"):
            trusting_box.invoke("delete_path", {"path": "a", "recursive": True})
        removal = {"command": "rm -r a", "timeout_ms": 150_000}  # a busy machine needs more than the default
        assert trusting_box.invoke("execute_command", removal)["exit_code"] == 0
        assert not (workspace / "a").exists()
        trusting_box.invoke("undo", {})
        assert (workspace / ("a/" * 1100)).is_dir()
    finally:
        subprocess.run(["rm", "-rf", "a"], cwd=workspace, check=True)  # pytest's own clean-up recurses


@pytest.mark.parametrize(("depth", "code"), [(99, "INVALID_ARGS"), (100, "LIMIT"), (5000, "LIMIT")])
def test_nested_arguments(box, depth, code):
    value = []
    for _ in range(depth):
        value = [value]
    with fails(code):
        box.invoke("read_file", {"path": value})
