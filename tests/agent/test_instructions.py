"""Memory, AGENTS.md and skills."""

import pytest

from deskhand import events
from deskhand.shell import dialects
from fixtures.errors import fails
from fixtures.scripted_model import call
from tests.agent.requests import of, offered, results, size, system

NOTE = {"topic": "Invoices", "fact": "They go to accounts/2024"}


def put(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))


def test_remembering_asks_shows_its_diff_and_can_be_undone(run, serve, box, home):
    with fails("DENIED", "invoices.md is in deskhand's memory"):
        box.invoke("remember", NOTE)
    asked = []
    done = run(serve(call("remember", **NOTE), "Noted."), approve=lambda question: not asked.append(question))
    assert "+- They go to accounts/2024" in asked[0].preview
    assert (home / "memory/invoices.md").read_text() == "- They go to accounts/2024\n"
    run(serve(call("undo", run=done.run), "Forgotten."), approve=lambda _question: True)
    assert not (home / "memory/invoices.md").exists()


def test_the_users_own_notes_are_announced_searched_and_extended(run, serve, trusting_box, home):
    put(home / "memory/My Printers.md", "Use the Büro one\r\n請求書は経理へ", "utf-16")
    put(home / "memory/broken.md", "\0\1\2" * 50)
    server = serve(call("search_memory", query="which printer?"), "Büro.")
    run(server)
    assert "My Printers" in system(server.requests[0])
    assert "search_memory" in offered(server.requests[0])
    assert "My Printers: Use the Büro one" in results(server.requests[1])[0]
    assert "broken.md was not searched" in results(server.requests[1])[0]
    assert trusting_box.invoke("search_memory", {"query": "請求書の宛先"})["matches"][0]["line"] == 2
    trusting_box.invoke("remember", {"topic": "my printers", "fact": "Duplex"})
    trusting_box.invoke("remember", {"topic": "my printers", "fact": "hall", "replaces": "Büro"})
    content = (home / "memory/My Printers.md").read_bytes().decode("utf-16")
    assert content == "Use the hall one\r\n請求書は経理へ\r\n- Duplex\r\n"


def test_a_topic_is_only_ever_a_name_in_the_memory_folder(trusting_box, home):
    trusting_box.invoke("remember", NOTE | {"topic": "../policy.toml"})
    assert [path.name for path in (home / "memory").iterdir()] == ["policy-toml.md"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_agents_md_is_in_the_instructions_and_cut_to_a_share_of_the_window(run, serve, workspace, encoding):
    put(workspace / "AGENTS.md", "Répondez toujours en français, s'il vous plaît.\r\n" * 2000, encoding)
    server = serve("Oui.")
    run(server, context_tokens=8000)
    assert "says:\nRépondez toujours en français, s'il vous plaît.\n" in system(server.requests[0])
    assert "read AGENTS.md for the rest" in system(server.requests[0])
    assert size(server.requests[0]) < 6000


@pytest.mark.parametrize("target", ["workspace/.env", "outside.txt"])
def test_agents_md_cannot_bring_in_a_file_that_would_ask(run, serve, seen, workspace, tmp_path, target):
    put(tmp_path / target, "private words")
    (workspace / "AGENTS.md").symlink_to(tmp_path / target)
    server = serve("Hello.")
    run(server)
    assert "private words" not in system(server.requests[0])
    assert "AGENTS.md is left out" in of(seen, events.Notice)[0].text


@pytest.mark.parametrize("guided", ["true", "false"])
def test_the_model_is_told_of_a_shell_other_than_bash(run, serve, monkeypatch, guided):
    monkeypatch.setenv("DESKHAND_GUIDED", guided)
    monkeypatch.setattr(dialects, "title", lambda: "Windows PowerShell 5.1")
    server = serve('{"answer": "Hello."}', "Hello.")
    run(server, "Who are you?")
    assert "Windows PowerShell 5.1" in system(server.requests[0])


def test_skills_are_listed_and_read_only_on_demand(run, serve, workspace, home):
    put(
        workspace / "skills/pdf/SKILL.md",
        "---\r\nname: pdf\r\ndescription: >\r\n  Use when: PDFs\r\n---\r\nStep A",
    )
    put(home / "skills/mail/SKILL.md", "# Sends mail\nSee more.md")
    put(home / "skills/mail/more.md", "Step B")
    put(home / "config.toml", "max_steps = 9")
    server = serve(
        call("read_skill", name="pdf"),
        call("read_skill", name="mail", file="more.md"),
        call("read_skill", name="mail", file="../../config.toml"),
        "Done.",
    )
    run(server)
    assert system(server.requests[0]).endswith("- pdf: Use when: PDFs\n- mail: Sends mail")
    pdf, more, refused = results(server.requests[-1])
    assert ("Step A" in pdf, more, refused.split(":")[0]) == (True, "Step B", "DENIED")


@pytest.mark.parametrize("name", ["CLAUDE.md", ".claude/CLAUDE.md"])
def test_claude_md_is_read_only_where_there_is_no_agents_md(run, serve, workspace, name):
    put(workspace / name, "Indent with tabs.")
    run(server := serve("Done."))
    assert f"{name} says:\nIndent with tabs." in system(server.requests[0])
    put(workspace / "AGENTS.md", "Indent with spaces.")
    run(server)
    assert "spaces" in system(server.requests[1])
    assert "tabs" not in system(server.requests[1])
