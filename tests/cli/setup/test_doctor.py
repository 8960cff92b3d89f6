import pytest

from deskhand.models.embedded import weights
from fixtures.scripted_model import call, refusal


@pytest.fixture(autouse=True)
def _no_model_on_disk(monkeypatch):
    monkeypatch.setattr(weights, "on_disk", lambda _name: None)
    monkeypatch.setattr(weights, "_download", lambda *_: pytest.fail("doctor must download nothing"))


def by_name(data):
    return {check["name"]: check for check in data["checks"]}


def test_a_sound_set_up_passes_and_a_missing_desktop_is_only_a_warning(command, workspace):
    done = command("doctor", "--json")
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
def test_a_broken_file_fails_its_check_with_a_fix(command, home, file, content, name):
    (home / file).write_text(content)
    done = command("doctor", "--json")
    check = by_name(done.error["details"])[name]
    assert (done.status, check["status"]) == (1, "failed")
    assert check["fix"]


def test_in_the_home_folder_the_other_checks_are_still_made(command, workspace, monkeypatch):
    monkeypatch.setattr("pathlib.Path.home", lambda: workspace)
    checks = by_name(command("doctor", "--json").data)
    assert [checks[name]["status"] for name in ("workspace", "policy", "sandbox")] == ["warning", "ok", "ok"]
    assert "--workspace" in checks["workspace"]["fix"]


def test_a_missing_workspace_is_named(command):
    done = command("doctor", "--workspace", "absent")
    assert done.status == 1
    assert "absent is not a folder" in done.stdout
    assert "fix: " in done.stdout


@pytest.mark.parametrize(
    ("reply", "status", "words"),
    [
        (call("save_note", text="hello"), "ok", "calls tools"),
        ("I saved it.", "failed", "called no tool"),
        (refusal("wrong key", 401), "failed", "wrong key"),
    ],
)
def test_the_model_must_answer_with_a_call(command, serve, monkeypatch, reply, status, words):
    monkeypatch.setenv("DESKHAND_MODEL", "openai:scripted")
    monkeypatch.setenv("DESKHAND_BASE_URL", serve(reply).url())
    done = command("doctor", "--json")
    check = by_name(done.data if status == "ok" else done.error["details"])["model"]
    assert (check["status"], bool(check["fix"])) == (status, status != "ok")
    assert words in check["summary"]
