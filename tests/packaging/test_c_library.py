"""The C library, compiled here, against the installed command. The built one is in test_files_at_work.py."""

import ctypes
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from fixtures.desktop import ROOT
from fixtures.mcp_server import add_own_tools

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it compiles the library for Linux")

SOURCES = [ROOT / "c/deskhand.c", ROOT / "c/posix.c"]
STRICT = ["-Wall", "-Wextra", "-Werror"]


@pytest.fixture(autouse=True)
def _installed_command(monkeypatch):
    monkeypatch.setenv("DESKHAND_PROGRAM", str(Path(sys.executable).with_name("deskhand")))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    file = tmp_path_factory.mktemp("library") / "libdeskhand.so"
    subprocess.run(["cc", *STRICT, "-shared", "-fPIC", *SOURCES, "-o", file], check=True)
    loaded = ctypes.CDLL(file)
    loaded.deskhand_open.restype = loaded.deskhand_invoke.restype = ctypes.c_void_p
    return loaded


class Handle:
    def __init__(self, library, options):
        before = set(psutil.Process().children())
        self._library = library
        self.pointer = ctypes.c_void_p(library.deskhand_open(options.encode()))
        self.children = set(psutil.Process().children()) - before

    def __call__(self, tool, args=None):
        text = json.dumps(args, indent=2) if isinstance(args, dict) else args
        words = [word.encode() if isinstance(word, str) else word for word in (tool, text)]
        answer = ctypes.c_void_p(self._library.deskhand_invoke(self.pointer, *words))
        envelope = json.loads(ctypes.string_at(answer))
        self._library.deskhand_free(answer)
        return envelope

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._library.deskhand_close(self.pointer)


def test_a_c_program_calls_tools_in_one_run_that_undo_takes_back(workspace, tmp_path, cli):
    program = tmp_path / "call"
    checked = ["-fsanitize=undefined", "-fno-sanitize-recover", f"-I{ROOT / 'c'}"]
    subprocess.run(["cc", *STRICT, *checked, ROOT / "examples/c/call.c", *SOURCES, "-o", program], check=True)
    calls = [
        *("write_file", '{"path": "甲.txt", "content": "Grüße"}'),
        *("copy_path", '{"source": "甲.txt", "destination": "b.txt"}'),
        *("read_file", '{"path": "../outside.txt"}'),
        *("read_file", '{"path": "b.txt"}'),
    ]
    done = subprocess.run([program, "{}", *calls], cwd=workspace, capture_output=True, check=True)
    envelopes = [json.loads(line) for line in done.stdout.splitlines()]
    assert [envelope["ok"] for envelope in envelopes] == [True, True, False, True]
    assert envelopes[2]["error"]["code"] == "DENIED"
    assert envelopes[3]["data"]["text"] == "Grüße"
    assert done.stderr == b""
    assert cli("undo").status == 0
    assert os.listdir(workspace) == []


def test_one_child_serves_threads_bad_input_and_noisy_tools_and_stays_in_step(library, workspace, home):
    add_own_tools(home)
    for number in range(40):
        (workspace / f"{number}.txt").write_text(f"file {number}")
    with Handle(library, json.dumps({"workspace": str(workspace)}, indent=2)) as call:
        [child] = call.children
        for tool, args in [
            ("read_file", "{"),
            ("read_file", "[]"),
            ("read_file", '{"path": "a\nb"}'),
            ("read_file", b'{"path": "\xff"}'),
            ("read_file", '{"path": "0.txt"}}\n{"tool": "list_directory"'),
            ("no_such_tool", '{"path": "0.txt"}, "tool": "delete_path"'),
            ('read_file"\n\\', None),
            (None, None),
        ]:
            assert call(tool, args)["error"]["code"] == "INVALID_ARGS", (tool, args)
        assert call("shout")["ok"]
        assert call("write_file", {"path": "big.txt", "content": "é" * 1_000_000})["ok"]
        assert (workspace / "big.txt").stat().st_size == 2_000_000
        (workspace / "long.txt").write_text("a line\n" * 1500)
        assert call("read_file", {"path": "long.txt"})["data"]["text"] == "a line\n" * 1500
        with ThreadPoolExecutor(8) as threads:
            texts = threads.map(lambda n: call("read_file", {"path": f"{n}.txt"})["data"]["text"], range(40))
        assert list(texts) == [f"file {number}" for number in range(40)]
        assert child.is_running()
    assert not psutil.pid_exists(child.pid)


def test_a_child_that_dies_gives_errors_and_spares_the_host(library, workspace):
    with Handle(library, json.dumps({"workspace": str(workspace), "mode": "read-only"})) as call:
        assert call("write_file", {"path": "a", "content": ""})["error"]["code"] == "DENIED"
        call.children.pop().kill()
        for _ in range(2):
            assert "has ended" in call("list_directory")["error"]["message"]


@pytest.mark.parametrize(
    ("options", "program", "said"),
    [
        ('{"workspce": "."}', None, "'workspce' does not exist"),
        ('{"yes": "no"}', None, "'yes' has the wrong type"),
        (" ", None, "not valid JSON"),
        ("{}", "/no/such/deskhand", "could not be started"),
    ],
)
def test_a_failed_open_says_why(library, monkeypatch, options, program, said):
    if program:
        monkeypatch.setenv("DESKHAND_PROGRAM", program)
    with Handle(library, options) as call:
        assert not call.pointer
        assert not call.children
        assert said in call(None)["error"]["message"]
