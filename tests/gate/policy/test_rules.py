from dataclasses import replace
from pathlib import Path

import pytest

from deskhand import Toolbox
from deskhand.gate.policy.rules import Rule, Subject
from fixtures.errors import fails

ROOT = Path("/w")


@pytest.mark.parametrize(
    ("fields", "subject", "restricts", "allows"),
    [
        ({"path": "docs/*.md"}, {"path": "/w/docs/a.md"}, True, True),
        ({"path": "docs/*.md"}, {"path": "/w/docs/sub/a.md"}, False, False),
        ({"path": "docs/**/*.md"}, {"path": "/w/docs/a.md"}, True, True),
        ({"path": "docs/**"}, {"path": "/w/docs"}, True, True),
        ({"path": "docs"}, {"path": "/w/docs/sub/a"}, True, True),
        ({"path": "docs"}, {"path": "/w/docs2"}, False, False),
        ({"path": "docs"}, {"path": "/w/sub/docs/a"}, True, False),
        ({"path": "*.log"}, {"path": "/w/a/b.log"}, True, True),
        ({"path": "*.log"}, {"path": "/elsewhere/b.log"}, True, False),
        ({"path": "**/*.{pem, key}"}, {"path": "/w/a/b.key"}, True, True),
        ({"path": "{docs,src}/*.{md,py}"}, {"path": "/w/src/a.md"}, True, True),
        ({"path": "{docs,src}/*.{md,py}"}, {"path": "/w/src/a.txt"}, False, False),
        ({"path": "/w/[{]a,b}"}, {"path": "/w/{a,b}"}, True, True),
        ({"path": "/w/[{]a,b}"}, {"path": "/w/a"}, False, False),
        ({"path": "$HOME/Tax"}, {"path": Path.home().resolve() / "Tax/a"}, True, True),
        ({"path": "/data/[ab]?"}, {"path": "/data/b1/x"}, True, True),
        ({"path": "/data/[!ab]"}, {"path": "/data/b"}, False, False),
        ({"path": "/data/[z-a]"}, {"path": "/data/b"}, False, False),
        ({"path": "Bu\u0308ro"}, {"path": "/w/Büro/a"}, True, True),
        ({"path": "Büro"}, {"path": "/w/Bu\u0308ro/a"}, True, True),
        ({"path": "/w/a*b*[cd]"}, {"path": "/w/abxbcd"}, True, True),
        ({"path": "/w/a*b*c"}, {"path": "/w/ab/c"}, False, False),
        ({"path": "*a" * 20 + "*b"}, {"path": "/w/" + "a" * 200}, False, False),
        ({"path": "**/" * 30 + "b"}, {"path": "/w" + "/a" * 30}, False, False),
        ({"suffix": "PEM"}, {"path": "/w/a.pem"}, True, True),
        ({"suffix": ".tar.gz"}, {"path": "/w/a.TAR.gz"}, True, True),
        ({"suffix": ".pem", "tool": "write_*"}, {"path": "/w/a.pem"}, False, False),
        ({"command": "git push"}, {"command": "git push origin main"}, True, True),
        ({"command": "git push"}, {"command": "git -C sub --no-pager push"}, True, False),
        ({"command": "git push"}, {"command": "git commit -m push"}, False, False),
        ({"command": "rm"}, {"command": "rmdir a"}, False, False),
        ({"domain": "example.com"}, {"domain": "API.example.com."}, True, True),
        ({"domain": "https://example.com:8443/x"}, {"domain": "example.com"}, True, True),
        ({"domain": "example.com"}, {"domain": "notexample.com"}, False, False),
        ({"domain": "bücher.example"}, {"domain": "xn--bcher-kva.example"}, True, True),
        ({"app": "keepass*"}, {"app": "KeePassXC"}, True, True),
        ({"app": "*"}, {}, False, False),
    ],
)
def test_what_a_rule_matches(fields, subject, restricts, allows):
    subject = Subject("read_file", **subject | ({"path": Path(subject["path"])} if "path" in subject else {}))
    subject = replace(subject, words=tuple((subject.command or "").split()))
    assert Rule(action="deny", **fields).matches(subject, ROOT) is restricts
    assert Rule(action="allow", **fields).matches(subject, ROOT) is allows


def test_deny_beats_ask_beats_allow(workspace, rules):
    asked = []
    rules({"action": "allow"}, {"action": "ask", "suffix": ".md"}, {"action": "deny", "path": "no.md"})
    with Toolbox(workspace, "ask", lambda question: asked.append(question.args["path"]) or True) as box:
        box.invoke("write_file", {"path": "a.txt", "content": ""})
        box.invoke("write_file", {"path": "a.md", "content": ""})
        with fails("DENIED", "rule 3"):
            box.invoke("write_file", {"path": "no.md", "content": ""})
    assert asked == ["a.md"]


def test_a_denied_file_is_not_reached_through_its_folder(trusting_box, workspace, rules):
    (workspace / "a/private").mkdir(parents=True)
    (workspace / "a/private/plan.txt").write_text("needle")
    rules({"action": "deny", "path": "a/private/*.txt"})
    with fails("DENIED"):
        trusting_box.invoke("move_path", {"source": "a", "destination": "b"})
    with fails("DENIED"):
        trusting_box.invoke("delete_path", {"path": "a", "recursive": True})
    assert trusting_box.invoke("search_files", {"pattern": "needle"})["matches"] == []
    assert "needle" not in trusting_box.invoke("execute_command", {"command": "grep -r need ."})["output"]


@pytest.mark.parametrize(
    "command", ["touch x", "ls && touch x", "echo `touch x`", "bash -c 'touch x'", "env touch x"]
)
def test_a_rule_sees_each_part_of_a_command(trusting_box, workspace, rules, command):
    rules({"action": "deny", "command": "touch"})
    with fails("DENIED"):
        trusting_box.invoke("execute_command", {"command": command})
    assert not (workspace / "x").exists()


def test_allowing_one_part_does_not_allow_the_next(workspace, rules):
    rules({"action": "allow", "command": "touch"})
    with Toolbox(workspace, "ask") as box:
        box.invoke("execute_command", {"command": "touch a && ls"})
        with fails("DENIED"):
            box.invoke("execute_command", {"command": "touch b && mkdir c"})
    assert [path.name for path in workspace.iterdir()] == ["a"]


def test_a_granted_folder_opens_only_itself(box, workspace, rules):
    granted = workspace.parent / "granted"
    granted.mkdir()
    (granted / ".env").write_text("A=1")
    rules({"action": "allow", "path": granted, "only": "outside"})
    box.invoke("write_file", {"path": "../granted/a", "content": "x"})
    with fails("DENIED", "outside"):
        box.invoke("move_path", {"source": "../granted/a", "destination": "../a"})
    with fails("DENIED", "secret"):
        box.invoke("read_file", {"path": "../granted/.env"})


def test_a_workspace_policy_tightens_and_never_loosens(box, workspace, rules):
    (workspace / ".env").write_text("A=1")
    rules({"action": "allow"}, {"action": "deny", "suffix": ".md"}, to=workspace / ".deskhand-policy.toml")
    with fails("DENIED", "secret"):
        box.invoke("read_file", {"path": ".env"})
    with fails("DENIED", ".deskhand-policy.toml rule 2"):
        box.invoke("write_file", {"path": "a.md", "content": ""})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_saved_by_notepad_holds(box, home, encoding):
    (home / "policy.toml").write_bytes(
        '[[rule]]\r\naction = "Deny"\r\npath = "Verträge"\r\n'.encode(encoding)
    )
    with fails("DENIED", "rule 1"):
        box.invoke("write_file", {"path": "Verträge/a", "content": ""})


@pytest.mark.parametrize(
    ("content", "code", "saying"),
    [
        ('[[rule]]\naction = "deny"\nsufix = ".pem"', "INVALID_ARGS", "rule.1.sufix: no such name"),
        ("[[rule]]\naction = deny", "INVALID_ARGS", "line 2"),
        ('[[rule]]\naction = "deny"\npath = "\\u0000"', "INVALID_ARGS", "rule.1.path"),
        pytest.param("a = " + "[" * 5000, "INVALID_ARGS", "not valid TOML", id="deep"),
        ('[[rule]]\naction = "deny"\nonly = "network"', "INVALID_ARGS", "rule.1.only: only an allow rule"),
        ("version = 2", "UNSUPPORTED", "version 2"),
    ],
)
def test_a_broken_policy_stops_every_call_and_says_where(box, home, workspace, content, code, saying):
    (home / "policy.toml").write_text(content)
    with fails(code, saying):
        box.invoke("write_file", {"path": "a", "content": ""})
    assert not (workspace / "a").exists()


def test_a_rule_for_the_workspace_of_an_unknown_user_holds_nowhere(box, rules):
    rules({"action": "deny", "workspace": "~nobody-of-that-name/work"})
    assert box.invoke("list_directory")["entries"] == []


def test_a_misspelt_reason_is_not_saved(cli, home):
    done = cli("policy", "allow", "--command", "npm", "--only", "netwrk", "--json")
    assert (done.status, "network, unsandboxed" in done.error["message"]) == (2, True)
    assert not (home / "policy.toml").exists()


@pytest.mark.parametrize(
    ("pattern", "path"),
    [("sırlar", "/w/SIRLAR/a"), ("İŞ/*", "/w/iş/a"), ("iş", "/w/İŞ"), ("*", "/"), ("/*", "/")],
)
def test_a_deny_rule_fits_turkish_capitals_and_the_top_folder(pattern, path):
    assert Rule(action="deny", path=pattern).path_test(Path("/w"))(path)
