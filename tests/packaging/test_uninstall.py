import json
import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.gate.undo.store import Store
from deskhand.mcp import jsonc
from tests.gate.undo.trees import HUGE, fill


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    """A user's home folder, so that no real client's file or model is in reach."""
    folder = tmp_path / "user"
    (folder / ".codex").mkdir(parents=True)
    (folder / ".cursor").mkdir()
    for name in list(os.environ):
        if name.startswith(("XDG_", "HF_", "HUGGINGFACE_")) or name in ("CODEX_HOME", "CLAUDE_CONFIG_DIR"):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "APPDATA"):
        monkeypatch.setenv(name, str(folder))
    return folder


def test_uninstall_asks_then_removes_its_own_and_nothing_else(cli, user, home, workspace):
    others = {
        user / ".cursor/mcp.json": b'{\r\n  // mine\r\n  "mcpServers": {\r\n    "a": {}\r\n  }\r\n}\r\n',
        user / ".codex/config.toml": b'model = "x"  # mine\n',
        user / ".claude.json": b"{ broken",
    }
    for file, content in others.items():
        file.write_bytes(content)
    converted = user / ".cache/huggingface/assets/deskhand/models"
    converted.mkdir(parents=True)
    for client in ("cursor", "codex"):
        assert cli("mcp", "install", client).status == 0
    assert cli("call", "write_file", {"path": "a.txt", "content": "kept"}).status == 0

    refused = cli("uninstall", "--json").error
    assert (refused["code"], refused["hint"]) == ("DENIED", "pass --yes")
    assert "state.db" in refused["message"]
    assert (home / "state.db").exists()

    assert len(cli("uninstall", "--yes", "--json").data["removed"]) == 4
    assert not home.exists()
    assert not converted.exists()
    assert {file: file.read_bytes().strip() for file in others} == {f: c.strip() for f, c in others.items()}
    assert (workspace / "a.txt").read_text() == "kept"


@pytest.mark.skipif(sys.platform != "linux", reason="it takes /dev/shm for another volume")
def test_deleted_files_that_undo_keeps_on_another_volume_go_too(cli, user, home):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as volume:
        fill(Path(volume), {"disk.img": HUGE})
        assert cli("call", "delete_path", {"path": "disk.img"}, "--yes", cwd=volume).status == 0
    with closing(Store(home)) as store:
        (kept,) = map(Path, store.kept_files())
    assert not kept.is_relative_to(home)
    assert cli("uninstall", "--yes").status == 0
    assert not kept.parents[1].exists()


def test_a_home_that_holds_the_users_own_files_is_not_removed(cli, user):
    assert cli("uninstall", "--yes", "--json", env={"DESKHAND_HOME": str(user)}).error["code"] == "DENIED"
    assert (user / ".cursor").exists()


def test_the_users_own_files_in_a_home_of_their_choice_stay(cli, home):
    assert cli("call", "write_file", {"path": "a.txt", "content": "a"}).status == 0
    assert cli("call", "execute_command", {"command": "echo b > b.txt"}, "--yes").status == 0
    (home / "thesis.docx").write_text("years of work")
    assert "Not thesis.docx" in cli("uninstall", "--yes").stdout
    assert os.listdir(home) == ["thesis.docx"]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.data(), st.lists(st.sampled_from("abcd"), min_size=1, unique=True), st.booleans())
def test_removing_a_server_keeps_the_others_and_every_comment(data, names, trailing_comma):
    def gap():
        return data.draw(st.sampled_from(["", " ", "\n  ", "\r\n", " /* x, */ ", " // x,\n"]))

    members = [f'{gap()}"{name}": {json.dumps({"args": [",", name]})}{gap()}' for name in names]
    source = f'{{"s": {{{",".join(members)}{"," * trailing_comma}{gap()}}}}}'
    gone = data.draw(st.sampled_from(names))
    edited = jsonc.without_member(source, "s", gone)
    assert list(jsonc.loads(edited)["s"]) == [name for name in names if name != gone]
    assert edited.count("x,") == source.count("x,")
    if not trailing_comma and "x," not in source:
        json.loads(edited)  # strict JSON stays strict
