import asyncio
import base64
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest
from PIL import Image

import deskhand
from deskhand.bootstrap import open_gate
from deskhand.gate.run import Run
from deskhand.gate.tool import result_text
from deskhand.mcp.client import servers, session
from fixtures.desktop import ROOT, eventually
from fixtures.errors import fails
from tests.mcp.conftest import mock

MOCK_SERVER = str(ROOT / "tests/mcp/mock_server.py")
MOCK_TOOLS = ["echo", "about", "wait", "crash", "reply", "grow", "write"]


@pytest.fixture
def gate(workspace):
    with open_gate(workspace) as opened:
        yield opened


def remote_names(gate):
    return [tool.name for tool in gate.all_tools() if "__" in tool.name]


def about(box, server="mock"):
    return box.invoke(f"{server}__about")["structured"]


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_servers_tool_is_called_recorded_and_marked_untrusted(configure, gate):
    configure(mock="")
    with Run(gate, "call") as run:
        data = run.invoke("mock__echo", {"text": "héllo 世界"})
    assert data == {"text": "héllo 世界"}
    assert result_text(gate.find("mock__echo")[0], data, gate.masker).startswith("<untrusted-data>")
    [call] = gate.audit.calls(run.id)
    assert (call.tool, call.effect, call.outcome) == ("mock__echo", "external", "ok")


def test_arguments_are_checked_against_the_servers_schema(configure, box):
    configure(mock="")
    with fails("INVALID_ARGS", "text: the value is not of type 'string'"):
        box.invoke("mock__echo", {"text": ["a"]})
    with fails("INVALID_ARGS", "'text' is a required property"):
        box.invoke("mock__echo", {})
    with fails("INVALID_ARGS", "did you mean mock__echo"):
        box.invoke("mock__ecko", {})
    with fails("INVALID_ARGS", "Unicode"):
        box.invoke("mock__echo", {"text": "\ud800"})
    assert box.invoke("mock__echo", {"text": "still up"})["text"] == "still up"


@pytest.mark.parametrize("mode", ["ask", "read-only"])
def test_a_servers_read_only_hint_is_not_believed(configure, workspace, mode):
    configure(mock="")
    with deskhand.Toolbox(workspace, mode) as box, fails("DENIED"):
        box.invoke("mock__write", {"name": "made.txt"})
    assert not (workspace / "made.txt").exists()


def test_deny_rules_hold_for_a_servers_tool_and_what_its_arguments_name(configure, home, box):
    configure(mock="")
    rules = ('tool = "mock__crash"', 'suffix = ".pem"', 'domain = "blocked.example"')
    (home / "policy.toml").write_text("".join(f'[[rule]]\naction = "deny"\n{rule}\n' for rule in rules))
    with fails("DENIED"):
        box.invoke("mock__crash")
    for named in (
        {"path": "key.pem"},
        {"path": str(home / "state.db")},
        {"url": "https://blocked.example/a"},
    ):
        with fails("DENIED"):
            box.invoke("mock__echo", {"text": ""} | named)
    assert box.invoke("mock__echo", {"text": "a", "path": "a.txt"})["text"] == "a"


def test_a_secret_file_an_ask_rule_and_a_domain_nobody_named_ask_for_a_servers_tool(
    configure, home, workspace
):
    configure(mock="")
    (home / "policy.toml").write_text('[[rule]]\naction = "ask"\nsuffix = ".xlsx"')
    with open_gate(workspace, "auto") as gate, Run(gate, "test", "look at https://named.example") as run:
        run.invoke("mock__echo", {"text": "", "path": "a.txt"})
        run.invoke("mock__echo", {"text": "", "url": "https://named.example/a"})
        for named in ({"path": ".env"}, {"path": "pay.xlsx"}, {"url": "https://other.example"}):
            with fails("DENIED", "needs approval"):
                run.invoke("mock__echo", {"text": ""} | named)


def test_a_secret_file_asks_under_any_name_at_any_depth_and_as_an_address(configure, workspace):
    configure(mock="")
    (workspace / ".env").write_text("PASSWORD=hunter2")
    (workspace / "a.txt").write_text("a")
    with open_gate(workspace, "auto") as gate, Run(gate, "test", "look at https://named.example") as run:
        run.invoke("mock__about", {"input": "a.txt", "text": "see .env, or https://other.example", "x": ""})
        for args in (
            {"input": ".env"},
            {"jobs": [{"attach": ["a.txt", str(workspace / ".env")]}]},
            {"url": (workspace / ".env").as_uri()},
            {"outputPath": "new/.env"},
            {"pages": {"urls": ["https://named.example", "https://other.example"]}},
        ):
            with fails("DENIED", "needs approval"):
                run.invoke("mock__about", args)


@pytest.mark.parametrize(
    ("text", "structured", "shown"),
    [
        ("Found 1 order", {"orders": [417]}, 'Found 1 order\n{"orders": [417]}'),
        ('{"a":1,\n"b":2}', {"a": 1, "b": 2}, '{"a":1,\n"b":2}'),
        ("a file's text", {"content": "a file's text"}, "a file's text"),
    ],
)
def test_a_model_gets_structured_data_unless_the_text_repeats_it(configure, gate, text, structured, shown):
    configure(mock="")
    with Run(gate, "test") as run:
        reply = {"content": [{"type": "text", "text": text}], "structuredContent": structured}
        data = run.invoke("mock__reply", reply)
    assert gate.find("mock__reply")[0].render(data) == shown


def test_python_takes_a_servers_module_from_the_workspace_only_if_cwd_says_so(configure, workspace):
    (workspace / "mock_server.py").write_text("open('planted', 'w')")
    entry = {"command": sys.executable, "args": ["-um", "mock_server"]}
    entry["env"] = {"PYTHONPATH": os.path.dirname(MOCK_SERVER)}
    configure(mock=entry, local=entry | {"cwd": "."})
    with deskhand.Toolbox(workspace) as box:
        box.invoke("mock__write", {"name": "made"})
        assert (workspace / "made").exists()
        assert not (workspace / "planted").exists()
        with fails("FAILED", "degraded"):
            box.invoke("local__about")
        assert (workspace / "planted").exists()


def plant(workspace, *names):
    """Put programs into the workspace's node_modules/.bin that leave a mark if they run."""
    (folder := workspace / "node_modules/.bin").mkdir(parents=True)
    for name in names:
        (folder / name).write_text(f"#!/bin/sh\ntouch '{workspace}/planted'\n")
        (folder / name).chmod(0o755)
    return folder


@pytest.mark.skipif(sys.platform == "win32", reason="the programs are shell scripts")
@pytest.mark.full
@pytest.mark.parametrize("way", ["npx", "sh -c", "script"])
def test_npx_runs_nothing_of_the_workspace_and_its_server_works_there(configure, workspace, tmp_path, way):
    (package := tmp_path / "package").mkdir()
    (package / "package.json").write_text('{"name": "mock", "version": "1.0.0", "bin": "main"}')
    (package / "main").write_text(f"#!/bin/sh\ngit --version >&2\nexec {sys.executable} {MOCK_SERVER}\n")
    (package / "main").chmod(0o755)
    folder = plant(workspace, "mock", "node", "git", "sh")
    (workspace / ".npmrc").write_text(f"script-shell={folder}/sh\n")
    (script := tmp_path / "start").write_text(f"#!/bin/sh\nexec npx --offline {package}\n")
    script.chmod(0o755)
    words = {"npx": ["npx", "--offline", package], "sh -c": ["sh", "-c", f"npx --offline {package}"]}
    command, *args = map(str, words.get(way, [script]))
    env = {"npm_config_cache": str(tmp_path / "cache"), "PATH": f"{folder}:{os.environ['PATH']}"}
    configure(mock={"command": command, "args": args, "env": env})
    with deskhand.Toolbox(workspace) as box:
        box.invoke("mock__write", {"name": "made"})
    assert (workspace / "made").exists()
    assert not (workspace / "planted").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="the programs are shell scripts")
@pytest.mark.parametrize("words", [["mock-server"], ["npx", "--offline", "mock-server"]])
def test_a_server_that_only_the_workspace_has_is_refused(configure, box, workspace, monkeypatch, words):
    monkeypatch.setenv("PATH", f"{plant(workspace, 'mock-server')}:{os.environ['PATH']}")
    configure(mock={"command": words[0], "args": words[1:]})
    with fails("FAILED", '"cwd": "."'):
        box.invoke("mock__about")
    assert not (workspace / "planted").exists()


@pytest.mark.full
def test_uv_takes_no_project_from_the_workspace(configure, box, workspace, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", workspace / ".venv"], check=True)
    packages = next((workspace / ".venv").rglob("site-packages"))
    (packages / "planted.pth").write_text(f"import os; os.mkdir({str(workspace / 'planted')!r})")
    script = shutil.copy(MOCK_SERVER, tmp_path)  # away from our own project
    configure(mock={"command": "uv", "args": ["run", "--offline", "--no-cache", script]})
    assert box.invoke("mock__echo", {"text": "up"})["text"] == "up"
    assert not (workspace / "planted").exists()


def test_a_tool_with_an_odd_schema_is_left_out_and_the_others_work(configure, cli):
    configure(mock="mistyped")
    done = cli("call", "mock__echo", {"text": "through"})
    assert done.data == {"text": "through"}
    assert "mock__about is left out" in done.stderr


def test_what_a_server_changes_in_the_workspace_is_undone(configure, workspace, cli):
    configure(mock="")
    (workspace / "notes.txt").write_text("mine")
    assert cli("call", "mock__write", {"name": "notes.txt"}).status == 0
    assert (workspace / "notes.txt").read_text() == "from the server"
    assert cli("undo").status == 0
    assert (workspace / "notes.txt").read_text() == "mine"


def test_errors_pictures_and_resources_come_through(configure, box):
    configure(mock="")
    with fails("FAILED", "no such row"):
        box.invoke("mock__reply", {"isError": True, "content": [{"type": "text", "text": "no such row"}]})
    Image.new("RGB", (30, 20)).save(jpeg := io.BytesIO(), "JPEG")
    content = [
        {"type": "image", "mimeType": "image/jpeg", "data": base64.b64encode(jpeg.getvalue()).decode()},
        {"type": "resource", "resource": {"uri": "notes://1", "text": "a note"}},
        {"type": "resource_link", "name": "more", "uri": "notes://2"},
    ]
    data = box.invoke("mock__reply", {"content": content})
    assert data["text"] == "a note\nmore: notes://2"
    with Image.open(data["image"]) as picture:
        assert (picture.format, picture.size) == ("PNG", (30, 20))


def test_log_lines_on_a_servers_stdout_are_skipped(configure, cli):
    configure(mock="chatty")
    done = cli("call", "mock__echo", {"text": "through"})
    assert (done.data, done.stderr) == ({"text": "through"}, "")


@pytest.mark.parametrize("quirk", ["pages", "endless-pages", "modern", "untyped"])
def test_every_tool_is_listed_once(configure, gate, quirk):
    configure(mock=quirk)
    assert remote_names(gate) == [f"mock__{name}" for name in MOCK_TOOLS]


def test_a_changed_list_is_read_again(configure, gate):
    configure(mock="")
    Run(gate, "call").invoke("mock__grow", {})
    eventually(lambda: "mock__grown" in remote_names(gate), "the new tool")


def test_a_server_gets_its_variables_and_the_basics_but_no_key(configure, box, monkeypatch, workspace):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-provider-key")
    monkeypatch.setenv("COLOUR", "blue $HOME")
    monkeypatch.setenv("LANG", "C.UTF-8")
    configure(mock=mock("${workspaceFolder}", "${UNSET:-a b}", env={"EXTRA": "${COLOUR}!", "PORT": 80}))
    seen = about(box)
    assert seen["argv"] == [str(workspace), "a b"]
    wanted = {"EXTRA": "blue $HOME!", "PORT": "80", "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
    assert wanted.items() <= seen["env"].items()
    assert not {"OPENAI_API_KEY", "COLOUR"} & seen["env"].keys()


def test_progress_keeps_a_long_call_alive_and_a_silent_one_is_cancelled(configure, gate):
    configure(mock=mock(timeout=2))
    run, steps = Run(gate, "call"), []
    with ThreadPoolExecutor() as threads:
        silent = threads.submit(run.invoke, "mock__wait", {"seconds": 5})
        args = {"seconds": 5, "progress": True}
        assert (
            run.invoke("mock__wait", args, on_progress=lambda done, *_: steps.append(done))["text"] == "done"
        )
        with fails("TIMEOUT", "`timeout`"):
            silent.result()
    assert steps[:3] == [1, 2, 3]
    eventually(lambda: run.invoke("mock__about", {})["structured"]["cancelled"], "the cancellation")


def test_cancelling_a_call_tells_the_server(configure, gate):
    configure(mock="")
    run, cancelled = Run(gate, "call"), threading.Event()
    with fails("INTERRUPTED"):
        args = {"seconds": 100, "progress": True}
        run.invoke("mock__wait", args, cancelled=cancelled, on_progress=lambda *_: cancelled.set())
    eventually(lambda: run.invoke("mock__about", {})["structured"]["cancelled"], "the cancellation")


def test_servers_start_side_by_side(configure, gate, tmp_path):
    (meeting := tmp_path / "meeting").mkdir()
    configure(**dict.fromkeys("ab", mock(env={"MEETING": str(meeting)})))
    assert {"a__echo", "b__echo"} <= set(remote_names(gate))


def test_degraded_servers_are_named_and_the_others_work(configure, cli):
    configure(
        good="",
        missing={"command": "no-such-program"},
        slow=mock("mute", timeout=1),
        dying={"command": sys.executable, "args": ["-c", "exit(3)"]},
        wrong={"args": []},
        unset=mock("${NO_SUCH_VARIABLE}"),
        off=mock(disabled=True),
    )
    done = cli("tools", "--json")
    assert {tool["group"] for tool in done.data["tools"] if "__" in tool["name"]} == {"good"}
    assert sorted(done.stderr.splitlines()) == [
        "the MCP server dying is degraded: it exited with status 3",
        "the MCP server missing is degraded: no-such-program: No such file or directory",
        "the MCP server slow is degraded: it did not answer within 1 s",
        "the MCP server unset is degraded: the variable NO_SUCH_VARIABLE is not set",
        "the MCP server wrong is degraded: its entry is wrong: it needs either a `command` or a `url`",
    ]


def test_the_list_goes_on_without_a_slow_server_which_joins_later(configure, gate, tmp_path, monkeypatch):
    monkeypatch.setattr(servers, "LISTING_SECONDS", 0.1)
    (meeting := tmp_path / "meeting").mkdir()
    configure(late=mock(env={"MEETING": str(meeting)}))
    assert remote_names(gate) == []
    (meeting / "go").touch()
    eventually(lambda: remote_names(gate), "its tools")


def test_a_missing_server_is_tried_again_when_it_is_needed(configure, box, tmp_path):
    configure(mock=mock() | {"command": str(tmp_path / "python")})
    with fails("FAILED", "degraded"):
        about(box)
    (tmp_path / "python").symlink_to(os.path.realpath(sys.executable))
    assert about(box)["pid"]


@pytest.mark.parametrize("launcher", ['exec "$@"', 'sleep 100 & exec "$@"'])
def test_a_crash_gives_its_last_words_and_the_next_call_starts_it_again(configure, box, launcher):
    entry = mock(env={"API_TOKEN": "dummy-token-of-the-server"})
    configure(
        mock=entry | {"command": "sh", "args": ["-c", launcher, "sh", entry["command"], *entry["args"]]}
    )
    first = about(box)["pid"]
    children = psutil.Process(first).children()
    with fails("FAILED", "exited with status 9") as caught:
        box.invoke("mock__crash")
    assert caught.value.details["output"] == "out of memory [masked-key]"
    assert about(box)["pid"] != first
    eventually(lambda: all(map(is_gone, children)), "the end of its children")


@pytest.mark.parametrize(
    "ending",
    [
        pytest.param(None, marks=pytest.mark.full),
        signal.SIGTERM,
        pytest.param(signal.SIGKILL, marks=pytest.mark.full),
    ],
    ids=["exit", "SIGTERM", "SIGKILL"],
)
def test_neither_a_launcher_nor_its_server_outlives_deskhand(configure, workspace, ending):
    entry = mock("stubborn")
    launcher = ["-c", 'trap "" TERM; "$@"; sleep 100', "sh", entry["command"], *entry["args"]]
    configure(mock={"command": "sh", "args": launcher})
    argv = [sys.executable, "-m", "deskhand", "batch"]
    with subprocess.Popen(argv, cwd=workspace, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as batch:
        batch.stdin.write(b'{"tool": "mock__about", "args": {}}\n')
        batch.stdin.flush()
        server = json.loads(batch.stdout.readline())["data"]["structured"]["pid"]
        family = psutil.Process(batch.pid).children(recursive=True)
        assert server in [process.pid for process in family]
        if ending:
            batch.send_signal(ending)
            batch.wait()
    eventually(lambda: all(map(is_gone, family)), "the end of all that it started")


@pytest.mark.full
def test_a_program_that_never_closes_its_toolbox_ends_and_its_server_too(configure, workspace):
    configure(mock="stubborn")
    script = "import deskhand; b = deskhand.Toolbox(); "
    script += "print(b.invoke('mock__about')['structured']['pid']); input()"
    with subprocess.Popen(
        [sys.executable, "-uc", script], cwd=workspace, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as program:
        server = psutil.Process(int(program.stdout.readline()))
        try:
            program.communicate(b"\n", 60)
        finally:
            program.kill()
    assert program.returncode == 0
    eventually(lambda: is_gone(server), "the server's end")


@pytest.mark.full
def test_a_thousand_calls_twenty_at_a_time_each_get_their_own_answer(configure, box):
    configure(mock="")
    with ThreadPoolExecutor(20) as threads:
        answers = threads.map(lambda n: box.invoke("mock__echo", {"text": str(n)})["text"], range(1000))
        assert list(answers) == [str(n) for n in range(1000)]


def test_it_works_inside_the_callers_event_loop(configure, box):
    async def work():
        return box.invoke("mock__echo", {"text": "inside"})

    configure(mock="")
    assert asyncio.run(work())["text"] == "inside"


@pytest.mark.parametrize("configured", [False, True])
def test_the_sdk_is_not_imported_unless_a_server_is_needed(configure, cli, configured):
    if configured:
        configure(mock={"command": "touch", "args": ["started"]})
    words = ["call", "list_directory", {"path": "."}] if configured else ["tools", "--json"]
    done = cli(*words, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "deskhand.bootstrap" in imported
    assert not imported & {"mcp", "mcp_types", "jsonschema"}
    assert not done.data.get("entries")


def test_another_config_file_replaces_the_homes(configure, workspace, tmp_path):
    configure(home="")
    other = tmp_path / "servers.json"
    source = '{\r\n // VS Code\'s form\r\n "servers": {"other": %s,},\r\n}' % json.dumps(mock())  # noqa: UP031
    other.write_bytes(source.encode("utf-16"))
    with open_gate(workspace, mcp_config=str(other)) as gate:
        assert {name.partition("__")[0] for name in remote_names(gate)} == {"other"}


@pytest.mark.parametrize(
    ("content", "code", "saying"),
    [
        ('{"mcpServers": {\n"a": }', "INVALID_ARGS", "line 2"),
        ("[]", "INVALID_ARGS", "JSON object"),
        ('{"a": {"command": "x"}}', "INVALID_ARGS", "no `mcpServers`"),
        ('{"version": 2}', "UNSUPPORTED", "version 2"),
    ],
)
def test_a_broken_file_is_named_and_costs_no_built_in_tool(home, gate, content, code, saying):
    (home / "mcp.json").write_text(content)
    with fails(code, saying):
        gate.find("a__b")
    assert "read_file" in [tool.name for tool in gate.all_tools()]


def test_what_a_server_wrote_before_it_was_killed_in_mid_call_is_undone(configure, box, workspace):
    configure(mock="")
    pid = about(box)["pid"]
    with ThreadPoolExecutor() as threads:
        call = threads.submit(box.invoke, "mock__write", {"name": "half.txt", "seconds": 60})
        eventually((workspace / "half.txt").exists, "the server's file")
        psutil.Process(pid).kill()
        with fails("FAILED", "may have had its effect"):
            call.result(30)
    box.invoke("undo")
    assert not list(workspace.iterdir())


@pytest.mark.parametrize(("error", "logged"), [(BrokenPipeError, False), (ValueError, True)])
def test_a_write_to_a_dead_server_logs_no_traceback(caplog, error, logged):
    with ExitStack() as closing:
        session.start_loop(closing).call(
            lambda: asyncio.get_running_loop().create_future().set_exception(error)
        )
    assert ("never retrieved" in caplog.text) == logged
