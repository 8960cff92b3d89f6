"""Cut results, jobs over lists and summaries."""

import json
import re

import pytest

from deskhand import events
from deskhand.event_log import usage_by_model
from deskhand.gate.intent import Effect
from deskhand.gate.tool import tool
from fixtures.errors import fails
from fixtures.scripted_model import Say, call, refusal
from tests.agent.requests import assert_calls_and_results_pair_up, of, offered, results, said, size

LONG = "".join(f"entry {n} of the café's 帳簿\n" for n in range(600))


@tool(effect=Effect.READ, untrusted=True, render=lambda data: data["text"])
def long_page():
    """A page."""
    return {"text": LONG}


def unmarked(text):
    return re.fullmatch(r"<untrusted-data>\n(.*)\n</untrusted-data>(?:\nnote: .*)?", text, re.S)[1]


def test_all_of_a_cut_result_can_be_fetched_and_stays_marked_as_untrusted(run, serve):
    pieces, names = [], []

    def read_on(body):
        last = results(body)[-1]
        names.extend(re.findall(r'result="(\w+)"', last))
        pieces.append(re.split(r"\n\[[\d,]+ characters cut", unmarked(last))[0])
        start = re.search(r"start=(\d+)", last)
        assert "read_result" in offered(body)
        return call("read_result", result=names[0], start=int(start[1])) if start else "Done."

    run(serve(call("long_page"), read_on), tools=[long_page], context_tokens=8000)
    assert "".join(pieces) == LONG


def test_a_change_stays_among_the_milestones_when_mere_looks_are_forgotten(run, serve, workspace):
    name = "server 2024-01-31 08.30.00.log"  # long, so that 70 reads of it never fit in the summary
    (workspace / name).write_text("an ordinary line\n" * 200)
    reads = [call("read_file", path=name, start_line=n + 1) for n in range(70)]
    server = serve(call("write_file", path="early.txt", content="x"), *reads, "Done.")
    run(server, context_tokens=8000)
    assert "earlier entries are left out" in said(server.requests[-1])
    assert 'write_file(path="early.txt"' in said(server.requests[-1])


@pytest.mark.parametrize(
    "failing", [call("read_file", path="absent"), call("execute_command", command="false")]
)
def test_a_failing_call_is_noticed_with_looks_in_between_but_not_across_a_change(run, serve, failing):
    look, change = call("list_directory"), call("write_file", path="a", content="")
    server = serve(failing, change, *[failing, look] * 5, "Unused.")
    with fails("LIMIT", "the same failing call"):
        run(server)
    assert ["has failed 2 times" in text for text in results(server.requests[-1])].index(True) == 4
    assert len(server.requests) == 11


JOB = call("for_each", instruction="Note its title", glob="pages/*.txt")


@pytest.fixture
def pages(workspace):
    (workspace / "pages").mkdir()
    for n in range(5):
        (workspace / f"pages/{n}.txt").write_text(f"Title{n}")


def note_taker(body):
    if not (item := re.search(r'Item: "pages/(\d)', said(body))):
        return "All done." if results(body) else JOB
    match results(body):
        case []:
            return call("read_file", path=f"pages/{item[1]}.txt")
        case [title]:
            return call("write_file", path=f"notes/{item[1]}.md", content=title[2:], mode="append")
    return f"Noted {item[1]}."


def notes(workspace):
    return [path.read_text() for path in sorted(workspace.glob("notes/*"))]


def test_each_item_has_a_context_of_its_own_and_the_ledger_comes_back(run, serve, workspace, pages):
    server = serve(note_taker)
    assert run(server, "Make notes").answer == "All done."
    assert notes(workspace) == [f"Title{n}" for n in range(5)]
    for body in server.requests[1:-1]:
        assert len(set(re.findall(r"Title\d", json.dumps(body)))) <= 1
        assert said(body).startswith("Make notes")
        assert "for_each" not in offered(body)
    assert results(server.requests[-1])[0].startswith("5 of 5 items done, 0 failed.\npages/0.txt: Noted 0.")
    assert_calls_and_results_pair_up(server.requests[-1])


def test_a_job_that_has_just_started_says_that_its_results_are_to_come(run, serve, seen, pages):
    run(serve(note_taker))
    [said_first] = [it.text for it in of(seen, events.CallEnded) if it.tool == "for_each"]
    assert said_first == "Started on 5 items. Their results are still to come."


def test_a_job_resumes_inside_its_item_and_a_correction_holds_for_the_rest(run, serve, workspace, pages):
    server = serve(note_taker)
    with fails("LIMIT") as stopped:
        run(server, max_steps=6)
    assert len(notes(workspace)) == 2
    run(server, "be brief", resume=stopped.value.run)
    assert notes(workspace) == [f"Title{n}" for n in range(5)]
    assert all("be brief" in said(body) for body in server.requests[6:])


@pytest.mark.parametrize(
    ("broken", "ledger"),
    [
        ("1", "4 of 5 items done, 1 failed.\nFAILED pages/1.txt (LIMIT)"),
        ("123", "1 of 5 items done, 3 failed.\nThe job stopped at 3 failures in a row, before pages/4.txt."),
    ],
)
def test_a_failing_item_is_named_and_three_in_a_row_end_the_job(run, serve, pages, broken, ledger):
    def stumbler(body):
        stuck = re.search(f'Item: "pages/[{broken}]', said(body))
        return call("read_file", path="absent") if stuck else note_taker(body)

    server = serve(stumbler)
    run(server)
    assert results(server.requests[-1])[0].startswith(ledger)


def test_the_ledger_arrives_though_the_chat_was_compacted_in_mid_job(talk, serve):
    server = serve(
        call("for_each", instruction="Greet", items=["a", "b"]), call("list_directory"), "Greeted."
    )
    chat = talk(server, max_steps=1)
    for step in (chat.say, chat.go_on):
        with fails("LIMIT"):
            step("Greet them")
    chat.compact()
    resumed = talk()
    resumed.reopen(chat.run)
    resumed.go_on()
    assert "2 of 2 items done" in said(server.requests[-1])


def test_an_item_whose_last_call_failed_is_not_done_whatever_the_model_says(run, serve, seen):
    run(serve(call("for_each", instruction="Read", items=["a"]), call("read_file", path="a"), "Read it!"))
    assert [entry.outcome for entry in of(seen, events.ItemEnded)] == ["NOT_FOUND"]


@pytest.mark.parametrize("real_window", [8000, 3500])
def test_a_long_text_is_summarised_whole_within_the_window(run, serve, seen, workspace, real_window):
    chapters = [f"Fact{n}. " + "Nothing happens in this café.\r\n" * 150 for n in range(20)]
    (workspace / "book.txt").write_bytes("".join(chapters).encode("cp1252"))

    def model(body):
        if "tools" in body:
            return results(body)[0] if results(body) else call("summarize", path="book.txt")
        if size(body) > real_window:
            return refusal(f"maximum context length is {real_window} tokens")
        return Say(" ".join(re.findall(r"Fact\d+\.", said(body))) + " And so on." * 60)

    server = serve(model)
    answer = run(server, context_tokens=8000).answer
    assert re.findall(r"Fact(\d+)", answer) == [str(n) for n in range(20)]
    assert max(map(size, server.requests)) < 8000
    assert usage_by_model(seen)["openai:scripted"].calls == len(of(seen, events.Consulted)) + 2 > 8
