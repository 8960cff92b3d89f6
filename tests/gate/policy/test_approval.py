import sys
from typing import Annotated

import pytest

from deskhand import Call, Effect, ReadablePath, Toolbox, tool
from deskhand.bootstrap import open_gate
from deskhand.gate.intent import Intent
from deskhand.gate.policy.approval import Answer
from deskhand.gate.run import Run
from fixtures.errors import fails

KEY = "sk-proj-" + "a1B2" * 10


class Person:
    def __init__(self, answer):
        self.answer, self.questions = answer, []

    def __call__(self, question):
        self.questions.append(question)
        return self.answer


def write(box, path):
    box.invoke("write_file", {"path": path, "content": "new\n", "mode": "overwrite"})


def test_the_question_shows_the_diff_and_the_files_that_will_go(workspace):
    (workspace / "d").mkdir()
    (workspace / "d/a.txt").write_text("old\n")
    person = Person(True)
    with Toolbox(workspace, "ask", person) as box:
        write(box, "d/a.txt")
        box.invoke("delete_path", {"path": "d", "recursive": True})
    assert "-old\n+new" in person.questions[0].preview
    assert "a.txt" in person.questions[1].preview


@pytest.mark.parametrize("answer", [False, None, "no", Answer("no")])
def test_only_a_clear_yes_is_a_yes(workspace, answer):
    with Toolbox(workspace, "ask", Person(answer)) as box, fails("DENIED", "said no"):
        write(box, "a")
    assert not (workspace / "a").exists()


def test_the_reason_for_a_no_reaches_the_caller(workspace):
    with Toolbox(workspace, "ask", Person(Answer("no", "use b"))) as box, fails("DENIED", "use b"):
        write(box, "a")


@pytest.mark.parametrize(("choice", "questions"), [("once", 4), ("chat", 2), ("always", 1)])
def test_how_long_an_answer_lasts(workspace, choice, questions):
    person = Person(Answer(choice))
    for _chat in range(2):
        with Toolbox(workspace, "ask", person) as box:
            write(box, "a")
            write(box, "b")
    assert len(person.questions) == questions


def test_always_lifts_no_more_than_was_asked(workspace, tmp_path, home):
    (home / "policy.toml").write_text("# my notes\n")
    with Toolbox(workspace, "ask", Person(Answer("always"))) as box:
        write(box, "a")
    assert "# my notes" in (home / "policy.toml").read_text()
    with Toolbox(workspace, "ask") as box:
        for path in (".env", ".git/config", "../outside"):
            with fails("DENIED"):
                write(box, path)
    (tmp_path / "other").mkdir()
    with Toolbox(tmp_path / "other", "ask") as box, fails("DENIED"):
        write(box, "a")


@tool(effect=Effect.OTHER)
def write_each(call: Call, paths: list[str]) -> None:
    """Write several files."""
    for path in paths:
        write(call, path)


def test_one_approval_covers_the_steps_but_lifts_no_deny(workspace, rules):
    rules({"action": "deny", "path": "c"})
    person = Person(True)
    with open_gate(workspace, "ask", person, tools=[write_each]) as gate, fails("DENIED", "rule 1"):
        Run(gate, "python").invoke("write_each", {"paths": ["a", "b", "c"]})
    assert len(person.questions) == 1
    assert sorted(path.name for path in workspace.iterdir()) == ["a", "b"]


@tool(effect=Effect.WEB, untrusted=True, intent=lambda domain: Intent(domain=domain))
def visit(call: Call, domain: str, redirect: str = "") -> None:
    """Stands for a web request, and sends none."""
    if redirect:
        call.authorize(Intent(domain=redirect))


def test_an_approval_does_not_cover_a_subject_that_turns_up_later(workspace):
    person = Person(True)
    with open_gate(workspace, "ask", person, tools=[visit]) as gate:
        run = Run(gate, "python")
        run.invoke("visit", {"domain": "a.example", "redirect": "a.example"})
        assert len(person.questions) == 1
        run.invoke("visit", {"domain": "a.example", "redirect": "b.example"})
        assert len(person.questions) == 3


def test_after_untrusted_text_only_the_domains_that_the_user_named_are_free(workspace):
    (workspace / "links.txt").write_text("https://listed.example/page\n")
    with open_gate(workspace, tools=[visit]) as gate:
        run = Run(gate, "run", "Summarise www.named.example and the pages in links.txt into report.md.")
        run.invoke("visit", {"domain": "first.example"})
        run.invoke("write_file", {"path": "links.txt", "content": "https://added.example", "mode": "append"})
        for domain in ("named.example", "docs.named.example", "listed.example"):
            run.invoke("visit", {"domain": domain})
        for domain in ("added.example", "report.md", "named.example.other.example"):
            with fails("DENIED", "untrusted"):
                run.invoke("visit", {"domain": domain})


def test_a_key_is_masked_when_shown_and_a_mask_is_never_written(cli, home, workspace):
    env = {"SERVICE_TOKEN": "plain-looking-value-42"}
    content = f"a = {KEY}\nb = {env['SERVICE_TOKEN']}\n"
    cli("call", "write_file", {"path": "app.ini", "content": content}, env=env)
    shown = cli("call", "read_file", {"path": "app.ini"}, env=env).data["text"]
    assert shown == "a = [masked-key]\nb = [masked-key]\n"
    assert cli("call", "write_file", {"path": "app.ini", "content": shown, "mode": "overwrite"}).status == 3
    assert (workspace / "app.ini").read_text() == content
    assert not any(KEY.encode() in file.read_bytes() for file in home.glob("state.db*"))


def test_an_argument_named_as_a_secret_is_not_recorded(box, home):
    box.invoke("set_environment", {"name": "DB_PASSWORD", "value": "hunter2"})
    with fails("DENIED"):
        box.invoke("http_request", {"url": "http://127.0.0.1/", "headers": {"Authorization": "hunter2"}})
    assert not any(b"hunter2" in file.read_bytes() for file in home.glob("state.db*"))


def test_the_policy_sees_an_optional_path_however_it_is_annotated(workspace):
    @tool(effect=Effect.READ)
    def peek(path: Annotated[ReadablePath | None, "described"] = None) -> None:
        """Look at a file."""

    with open_gate(workspace, tools=[peek]) as gate, fails("DENIED", "outside"):
        Run(gate, "python").invoke("peek", {"path": "../a"})


@pytest.mark.skipif(sys.platform == "win32", reason="makes a symbolic link")
def test_a_yes_does_not_follow_a_link_that_was_made_during_the_question(workspace, tmp_path):
    def swap(_question):
        (workspace / "d").symlink_to(tmp_path)
        return True

    with Toolbox(workspace, "ask", swap) as box, fails("CONFLICT", "another place"):
        write(box, "d/a")
    assert not (tmp_path / "a").exists()
