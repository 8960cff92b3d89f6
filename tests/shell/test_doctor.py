import pytest


def by_name(data):
    return {check["name"]: check for check in data["checks"]}


def test_a_sound_set_up_passes_and_a_missing_desktop_is_only_a_warning(cli, workspace):
    done = cli("doctor", "--json")
    checks = by_name(done.data)
    assert done.status == 0
    assert [checks[name]["status"] for name in ("config", "workspace", "policy", "sandbox")] == ["ok"] * 4
    assert checks["workspace"]["summary"] == str(workspace)
    assert checks["desktop"]["status"] == "warning"
    assert checks["desktop"]["fix"]


@pytest.mark.parametrize(
    ("file", "content", "name"),
    [
        ("config.toml", "mode = 'wild'", "config"),
        ("policy.toml", "[[rule]]\naction = 'maybe'", "policy"),
        ("mcp.json", '{"mcpServers": {"gone": {"command": "/no/such/program"}}}', "mcp servers"),
    ],
)
def test_a_broken_file_fails_its_check_with_a_fix(cli, home, file, content, name):
    (home / file).write_text(content)
    done = cli("doctor", "--json")
    check = by_name(done.error["details"])[name]
    assert (done.status, check["status"]) == (1, "failed")
    assert check["fix"]


def test_a_missing_workspace_is_named(cli):
    done = cli("doctor", "--workspace", "absent")
    assert done.status == 1
    assert "absent is not a folder" in done.stdout
    assert "fix: " in done.stdout
