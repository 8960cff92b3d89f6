"""`deskhand mcp install`: what it writes for each client, and what it leaves alone."""

import json
import subprocess
import sys
import tomllib
from fnmatch import fnmatch
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.mcp import install as installer
from deskhand.mcp import install_targets, jsonc
from deskhand.mcp.install import install
from fixtures.desktop import eventually
from fixtures.errors import fails
from fixtures.mcp_server import HANDSHAKE, call_line


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A user's home folder, in place of the developer's."""
    for name in ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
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
        ("gemini", ".gemini/settings.json", "mcpServers"),
    ],
)
def test_install_makes_the_clients_file_and_updates_its_own_entry(user, workspace, client, file, section):
    for mode in ("ask", "auto"):
        assert install(client, workspace, mode).file == user / file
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
    path = install("cursor", workspace, "auto", str(tmp_path / "mcp.json")).file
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
        ("gemini", '{\n  // mine\n  "ui": {"theme": "x"},\n  "mcpServers": {"a": {"command": "a"}}\n}\n'),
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
    section = {"vscode": "servers", "codex": "mcp_servers"}.get(client, "mcpServers")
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


@pytest.mark.parametrize(
    "layout", ['{{"s": {{{}}}}}', '{{"s": {{\n{} // a, note\n}}}}', '{{"s": {{{} /* a\nb */}}}}']
)
@pytest.mark.parametrize(
    "members", ['"*": 1', '"*": 1,', '"a": 0, "*": 1, "z": 2', '"a": 0,\n"*": 1,\n"z": 2']
)
def test_a_member_can_be_put_after_another(layout, members):
    source = layout.format(members)
    edited = jsonc.with_member(source, "s", "new", 3, after="*")
    names = list(jsonc.loads(source)["s"])
    names.insert(names.index("*") + 1, "new")
    assert list(jsonc.loads(edited)["s"]) == names


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def test_codex_waits_for_the_server_and_for_a_long_call(user, command):
    command("mcp", "install", "codex")
    entry = tomllib.loads((user / ".codex/config.toml").read_text())["mcp_servers"]["deskhand"]
    assert entry["required"] is True
    assert entry["startup_timeout_sec"] >= 30
    assert entry["tool_timeout_sec"] >= 3600


def test_an_old_entry_is_upgraded_and_keeps_what_the_user_added(user, workspace, command):
    file = put(
        user / ".codex/config.toml",
        '[mcp_servers.deskhand]\ncommand = "gone"\nargs = ["serve", "--tools", "all", "--mode", "auto"]\n'
        "tool_timeout_sec = 5 # short\n\n"
        '[mcp_servers.deskhand.env]\nMINE = "1"\n\n# about tui\n[tui]\nb = 1\n',
    )
    command("mcp", "install", "codex")
    once = file.read_text()
    entry = tomllib.loads(once)["mcp_servers"]["deskhand"]
    assert (entry["command"], entry["required"], entry["tool_timeout_sec"]) == (sys.executable, True, 5)
    assert "--tools all" in " ".join(entry["args"])
    assert entry["args"][-2:] == ["--mode", "ask"]
    assert entry["env"]["MINE"] == "1"
    assert "# short" in once
    assert "# about tui" in once
    command("mcp", "install", "codex")
    assert file.read_text() == once


@pytest.mark.parametrize("client", ["claude-desktop", "gemini", "opencode"])
@pytest.mark.parametrize("mode", ["ask", "auto", "read-only"])
def test_install_says_when_it_allows_changes(user, command, client, mode):
    said = command("mcp", "install", client, "--mode", mode).stdout
    [file] = user.rglob("*.json")
    assert ("--client-asks" in file.read_text()) == ("can be undone" in said) == (mode == "ask")


@pytest.mark.parametrize(("configured", "installed"), [("auto", "ask"), ("read-only", "read-only")])
def test_only_the_flag_installs_auto_mode(user, home, command, configured, installed):
    put(home / "config.toml", f'mode = "{configured}"')
    command("mcp", "install", "claude-code")
    assert json.loads((user / ".claude.json").read_text())["mcpServers"]["deskhand"]["args"][-1] == installed


@pytest.mark.parametrize(
    ("client", "setting"),
    [
        ("codex", "required = true"),
        ("codex", 'default_tools_approval_mode = "approve"'),
        ("opencode", 'permission.deskhand_* = "ask"'),
        ("gemini", "trust = false"),
        ("claude-code", "mcp__deskhand in permissions.allow"),
    ],
)
def test_install_names_each_setting_that_it_changes(user, command, client, setting):
    assert setting in command("mcp", "install", client).stdout
    assert "Also set" not in command("mcp", "install", client).stdout


@pytest.mark.parametrize(
    "rules", ['\n      // why\n      "Read", // mine\n      "Edit"\n    ', '"Read" /* a */']
)
def test_comments_among_claude_codes_rules_stay(user, workspace, rules):
    before = f'{{\n  "permissions": {{\n    "allow": [{rules}]\n  }}\n}}'
    file = put(user / ".claude/settings.json", before)
    install("claude-code", workspace, "ask")
    assert jsonc.loads(file.read_text())["permissions"]["allow"][:2] == ["mcp__deskhand", "Read"]
    installer.remove(user / ".claude.json", "mcpServers")
    assert file.read_text().replace("[ ", "[") == before


def test_a_second_install_keeps_a_comment_in_the_entry(user, workspace):
    file = install("vscode", workspace, "ask").file
    file.write_text(before := file.read_text().replace('"args"', '/* mine */ "args"'))
    install("vscode", workspace, "ask")
    assert file.read_text() == before


def test_gemini_is_made_to_ask_although_the_old_entry_was_trusted(user, command):
    file = put(user / ".gemini/settings.json", {"mcpServers": {"deskhand": {"command": "x", "trust": True}}})
    command("mcp", "install", "gemini")
    assert json.loads(file.read_text())["mcpServers"]["deskhand"]["trust"] is False


@pytest.mark.parametrize(
    ("rules", "read", "write", "delete"),
    [
        ({}, "allow", "ask", "ask"),
        ("allow", "allow", "ask", "ask"),
        ("ask", "ask", "ask", "ask"),
        ({"*": "ask"}, "ask", "ask", "ask"),
        ({"deskhand_*": "allow", "*": "allow"}, "allow", "ask", "ask"),
        ({"*": "allow", "deskhand_delete_path": "deny"}, "allow", "ask", "deny"),
        ({"deskhand_read_file": "deny"}, "deny", "ask", "ask"),
        ({"deskhand_*": "deny"}, "deny", "deny", "deny"),
    ],
)
def test_opencode_asks_before_a_change_and_keeps_stricter_rules(user, command, rules, read, write, delete):
    file = put(
        user / ".config/opencode/opencode.jsonc", f'{{\n  // mine\n  "permission": {json.dumps(rules)}\n}}'
    )
    for _ in range(2):
        assert command("mcp", "install", "opencode").status == 0
        written = jsonc.loads(file.read_text())["permission"]
        written = {"*": written} if isinstance(written, str) else written
        tools = ("deskhand_read_file", "deskhand_write_file", "deskhand_delete_path")
        last_match = [[action for glob, action in written.items() if fnmatch(it, glob)][-1] for it in tools]
        assert last_match == [read, write, delete]
    assert "// mine" in file.read_text()


def test_opencode_stops_asking_in_auto_mode(user, command):
    file = put(user / ".config/opencode/opencode.json", {"permission": {"bash": "ask"}})
    command("mcp", "install", "opencode")
    command("mcp", "install", "opencode", "--mode", "auto")
    assert json.loads(file.read_text())["permission"] == {"bash": "ask"}


def test_a_projects_entry_for_claude_code_changes_only_that_project(user, workspace, command):
    said = command("mcp", "install", "claude-code", "--file", ".mcp.json").stdout
    local = workspace / ".claude/settings.local.json"
    assert json.loads(local.read_text()) == {"permissions": {"allow": ["mcp__deskhand"]}}
    assert str(local) in said
    assert not user.exists()


@pytest.mark.parametrize("content", ['{"permissions": ', '{"permissions": {"allow": "Read"}}'])
def test_broken_permissions_leave_both_of_claude_codes_files_alone(user, command, content):
    file = put(user / ".claude/settings.json", content)
    assert "it was not changed" in command("mcp", "install", "claude-code", "--json").error["hint"]
    assert (list(user.rglob("*.json")), file.read_text()) == ([file], content)


def test_removal_takes_the_permission_rules_too(user, workspace):
    before = {
        user / ".claude/settings.json": {"permissions": {"allow": ["Read"], "deny": ["Bash"]}},
        user / ".config/opencode/opencode.json": {"mcp": {}, "permission": {"*": "allow", "bash": "ask"}},
    }
    for file, content in before.items():
        put(file, content)
    for client in ("claude-code", "opencode"):
        install(client, workspace, "ask")
    assert all("deskhand" in file.read_text() for file in before)
    for place in installer.installed():
        installer.remove(*place)
    assert {file: json.loads(file.read_text()) for file in before} == before
    assert not installer.installed()


@pytest.mark.parametrize("has_own_file", [False, True])
def test_claude_desktops_msix_build_gets_the_entry_in_its_own_folder(
    user, workspace, monkeypatch, has_own_file
):
    name = "Claude/claude_desktop_config.json"
    (package := user / "Local/Packages/Claude_pzs8sxrjxfjjc").mkdir(parents=True)
    private, roaming = package / "LocalCache/Roaming" / name, user / "Roaming" / name
    put(private if has_own_file else roaming, {"mcpServers": {"mine": {"command": "a"}}})
    with monkeypatch.context() as windows:
        windows.setenv("LOCALAPPDATA", str(user / "Local"))
        windows.setenv("APPDATA", str(user / "Roaming"))
        windows.setattr(install_targets, "sys", SimpleNamespace(platform="win32"))
        install("claude-desktop", workspace, "ask")
    assert json.loads(private.read_text())["mcpServers"].keys() == {"mine", "deskhand"}
