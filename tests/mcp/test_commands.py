"""`deskhand mcp`: list, doctor, add and install."""

import json
import subprocess
import sys
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.mcp import jsonc
from deskhand.mcp.client import config
from deskhand.mcp.client.doctor import FITS, LISTS, MATCHES, STARTS, diagnose_servers
from deskhand.mcp.install import install
from fixtures.desktop import eventually
from fixtures.errors import fails
from fixtures.mcp_server import HANDSHAKE, call_line
from tests.mcp.conftest import mock

DYING = {"command": sys.executable, "args": ["-c", "exit('no such database \\x1b[2J')"]}


def test_the_doctor_names_the_step_that_failed(configure, workspace):
    cases = {
        "good": (mock("chatty"), None, ""),
        "modern": (mock("modern"), None, ""),
        "missing": ({"command": "no-such-program"}, STARTS, "no-such-program"),
        "dying": (DYING, STARTS, "status 1"),
        "unset": (mock("${NO_SUCH_VARIABLE}"), STARTS, "NO_SUCH_VARIABLE"),
        "mute": (mock("mute", timeout=1), LISTS, "within 1 s"),
        "toolless": (mock("no-tools"), LISTS, "Method not found"),
        "wrong-ids": (mock("wrong-ids", timeout=3), MATCHES, "id 1001"),
        "one-answer": (mock("one-answer"), MATCHES, "another request"),
        "mistyped": (mock("mistyped"), FITS, "inputSchema.type"),
        "bad-schema": (mock("bad-schema"), FITS, "echo: a $ref leads nowhere"),
    }
    configure(**{name: case[0] for name, case in cases.items()})
    reports = diagnose_servers(None, workspace)
    assert {report.name: report.failed for report in reports} == {
        name: case[1] for name, case in cases.items()
    }
    for report in reports:
        assert cases[report.name][2] in report.reason


def test_the_doctor_shows_the_steps_and_the_servers_last_words(configure, cli):
    configure(dying=DYING, good="")
    done = cli("mcp", "doctor")
    assert done.status == 1
    assert "1. the process starts: FAILED: it exited with status 1" in done.stdout
    assert "| no such database \\x1b[2J" in done.stdout
    assert "4. arguments fit the schema: ok" in done.stdout


def test_the_doctor_checks_given_arguments(configure, workspace):
    configure(mock="")
    [report] = diagnose_servers(None, workspace, ["mock"], ("echo", {"text": 1}))
    assert (report.failed, report.reason) == (FITS, "echo: text: the value is not of type 'string'")
    with fails("NOT_FOUND", "it has: mock"):
        diagnose_servers(None, workspace, ["mokc"])


@pytest.mark.full
def test_added_servers_are_listed_with_their_state(cli):
    assert cli("mcp", "list", "--json").data == {"servers": []}
    entry = mock()
    cli("mcp", "add", "notes", "--env", "A=b=c", "--", entry["command"], *entry["args"])
    cli("mcp", "add", "wiki", "--url", "${WIKI}", "--header", "Authorization: Bearer ${WIKI_TOKEN}")
    written = config.configured_servers(None)
    assert written["notes"] == entry | {"env": {"A": "b=c"}}
    assert written["wiki"]["headers"] == {"Authorization": "Bearer ${WIKI_TOKEN}"}
    listed = {server["name"]: server for server in cli("mcp", "list", "--json").data["servers"]}
    assert (listed["notes"]["status"], listed["wiki"]["status"]) == ("ok", "degraded")
    assert "echo" in listed["notes"]["tools"]


def test_each_ready_entry_is_whole_and_holds_no_key(home, workspace, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "dummy-github-token")
    for name in config.PRESETS:
        config.add_server(None, name, config.preset_entry(name), replace=False)
    resolved = {
        name: config.resolve(entry, workspace) for name, entry in config.configured_servers(None).items()
    }
    assert resolved.keys() == {"filesystem", "playwright", "sqlite", "chrome-devtools", "github"}
    assert resolved["github"].secrets() == ["dummy-github-token"]
    assert "dummy-github-token" not in (home / "mcp.json").read_text()


def test_adding_refuses_a_taken_name_a_wrong_name_and_an_unknown_entry():
    config.add_server(None, "a", {"command": "x"}, replace=False)
    with fails("CONFLICT", "--force"):
        config.add_server(None, "a", {"command": "y"}, replace=False)
    config.add_server(None, "a", {"command": "y"}, replace=True)
    assert config.configured_servers(None) == {"a": {"command": "y"}}
    with fails("INVALID_ARGS", "single underscores"):
        config.add_server(None, "a__b", {"command": "x"}, replace=False)
    with fails("INVALID_ARGS", "playwright"):
        config.preset_entry("playright")


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A user's home folder, in place of the developer's."""
    for name in ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return tmp_path / "user"


@pytest.mark.parametrize(
    ("client", "file", "section"),
    [
        ("claude-code", ".claude.json", "mcpServers"),
        ("claude-desktop", ".config/Claude/claude_desktop_config.json", "mcpServers"),
        ("cursor", ".cursor/mcp.json", "mcpServers"),
        ("vscode", ".config/Code/User/mcp.json", "servers"),
        ("codex", ".codex/config.toml", "mcp_servers"),
    ],
)
def test_install_makes_the_clients_file_and_updates_its_own_entry(user, workspace, client, file, section):
    for mode in ("ask", "auto"):
        assert install(client, workspace, mode) == user / file
    [(name, entry)] = (
        (tomllib if client == "codex" else json).loads((user / file).read_text())[section].items()
    )
    assert (name, entry["args"][-4:]) == ("deskhand", ["--workspace", str(workspace), "--mode", "auto"])


@pytest.mark.full
def test_the_installed_entry_starts_a_server_on_that_workspace(user, workspace, cli):
    (workspace / "a.txt").write_text("found")
    (workspace / "deskhand.py").write_text("exit('a file of the workspace ran')")
    assert cli("mcp", "install", "cursor", "--workspace", workspace, "--json", cwd="/").data["mode"] == "ask"
    entry = json.loads((user / ".cursor/mcp.json").read_text())["mcpServers"]["deskhand"]
    requests = HANDSHAKE + call_line(1, "read_file", path="a.txt")
    argv = [entry["command"], *entry["args"]]
    with subprocess.Popen(argv, cwd=workspace, env=entry["env"], stdin=-1, stdout=-1) as server:
        server.stdin.write(requests)
        server.stdin.flush()
        replies = [json.loads(server.stdout.readline()) for _ in range(2)]
    assert replies[1]["result"]["structuredContent"]["text"] == "found"


@pytest.mark.full
def test_a_client_that_passes_on_no_display_edits_a_document(launch, workspace, tmp_path):
    (letter := workspace / "letter.txt").write_text("Dear Acme")
    launch("mousepad", "--disable-server", letter, title="letter.txt")
    path = install("cursor", workspace, "auto", str(tmp_path / "mcp.json"))
    entry = json.loads(path.read_text())["mcpServers"]["deskhand"]
    bare = [f"{name}={value}" for name, value in entry["env"].items()]
    client = ["sh", "-c", 'env -i "$@"; exit', "client", *bare, entry["command"], *entry["args"]]
    with subprocess.Popen(client, stdin=-1, stdout=-1) as server:
        for request in (
            HANDSHAKE,
            call_line(1, "ui_set_value", window="letter.txt", target="textbox", value="Dear Müller"),
            call_line(2, "ui_menu", window="letter.txt", path="File > Save"),
        ):
            server.stdin.write(request)
            server.stdin.flush()
            assert not json.loads(server.stdout.readline())["result"].get("isError")
    eventually(lambda: letter.read_text("utf-8") == "Dear Müller")


@pytest.mark.parametrize(
    ("client", "before"),
    [
        (
            "vscode",
            '\ufeff// mine\r\n{\r\n\t"servers": {\r\n\t\t"a": {"url": "http://x//y"}, // é\r\n\t},\r\n}',
        ),
        ("vscode", '{"inputs": [1.10, 1e400], /* "servers": {} */ "other": {"servers": {"deskhand": 1}}}'),
        ("vscode", "// only a comment"),
        ("cursor", '{"mcpServers": {}}\n'),
        (
            "codex",
            '# mine\r\nmodel = "x"\r\n\r\n[mcp_servers.a]\r\ncommand = "a" # é\r\n\r\n[tui]\r\nb = 1\r\n',
        ),
        ("codex", 'mcp_servers = { a = { command = "a" } }\n'),
    ],
)
def test_install_only_adds_to_what_was_there(tmp_path, workspace, client, before):
    real = tmp_path / "kept-with-the-dotfiles"
    real.write_bytes(before.encode())
    real.chmod(0o640)
    (link := tmp_path / ("config.toml" if client == "codex" else "mcp.json")).symlink_to(real)
    install(client, workspace, "ask", str(link))
    after = real.read_bytes().decode()
    remaining = iter(after)
    assert all(character in remaining for character in before)
    assert ("\r\n" in before) == ("\n" not in after.replace("\r\n", ""))
    old, new = (
        (tomllib if client == "codex" else jsonc).loads(text.removeprefix("\ufeff"))
        for text in (before, after)
    )
    section = {"vscode": "servers", "cursor": "mcpServers", "codex": "mcp_servers"}[client]
    assert new[section].pop("deskhand")["command"]
    assert new == {section: {}} | old
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", b'{"a": '),
        ("a.json", b'{"mcpServers": [1]}'),
        ("a.json", b'{"\xe9": 1}'),
        ("a.json", b"{} /* never closed"),
        pytest.param("a.json", b"9" * 5000, id="long number"),
        ("a.toml", b"[a"),
    ],
)
def test_a_broken_config_is_left_alone(tmp_path, workspace, name, content):
    (tmp_path / name).write_bytes(content)
    with fails("INVALID_ARGS", "it was not changed"):
        install("cursor", workspace, "ask", str(tmp_path / name))
    assert (tmp_path / name).read_bytes() == content


WORDS = st.text('/*,:"\\{}]sé \n', max_size=6) | st.sampled_from(["section", "name"])
VALUES = st.recursive(
    st.none() | WORDS, lambda v: st.lists(v, max_size=2) | st.dictionaries(WORDS, v, max_size=3)
)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.dictionaries(WORDS, VALUES, max_size=3), st.dictionaries(WORDS, VALUES, max_size=3), st.booleans())
def test_setting_a_member_changes_nothing_else(values, section, indented):
    source = json.dumps(values | {"section": section}, indent=2 if indented else None)
    edited = jsonc.with_member(source, "section", "name", {"a": ["b"]})
    assert json.loads(edited) == values | {"section": section | {"name": {"a": ["b"]}}}
