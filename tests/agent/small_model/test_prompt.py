"""What a guided model is shown and allowed, step by step, on the wire."""

import json
from types import SimpleNamespace

import pytest

from deskhand.agent.checks import Check
from deskhand.agent.plans import Brief, PlanReview, User
from deskhand.event_log import usage_by_model
from deskhand.models.constrained import wrap
from fixtures.errors import fails
from fixtures.scripted_model import Say


def says(name, /, **args):
    return json.dumps({"name": name, "arguments": args})


DONE = json.dumps({"done": True, "answer": "Done."})


@pytest.fixture
def guided(run, serve, workspace, monkeypatch):
    """The requests of a run, and its answer."""
    monkeypatch.setenv("DESKHAND_GUIDED", "true")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    (workspace / "a.txt").write_text("width = 72\nheight = 40\n")

    def requests(task, *script, provider="openai"):
        server = serve(*script)
        return server.requests, run(server, task, provider=provider, mode="auto").answer

    return requests


def forms(request):
    """Each reply that the schema allows, with its arguments."""
    schema = request.get("format") or request["response_format"]["json_schema"]["schema"]
    options = [option["properties"] for option in schema["anyOf"]]
    return {
        option["name"]["const"] if "name" in option else "done": option.get("arguments", {}).get("properties")
        for option in options
    }


def prompt(request):
    return "\n".join(message["content"] for message in request["messages"])


@pytest.mark.parametrize("provider", ["openai", "ollama"])
def test_a_change_gets_its_few_tools_with_an_example_and_is_not_done_before_it_is_made(
    guided, workspace, provider
):
    move = says("move_path", source="a.txt", destination="b.txt")
    (first, second), answer = guided("Rename a.txt to b.txt", move, DONE, provider=provider)
    assert (answer, (workspace / "b.txt").exists()) == ("Done.", True)
    assert set(forms(first)) == {"move_path", "read_file", "list_directory", "search_files", "find_tools"}
    assert forms(first)["move_path"]["source"] == {"enum": ["a.txt", "b.txt"]}
    assert '{"name": "move_path", "arguments": {"source"' in prompt(first)
    assert "tools" not in first
    assert "done" in forms(second)
    assert second["messages"][:2] == first["messages"]  # so that the server need not read them again


@pytest.mark.parametrize(
    "task", ["How do I delete a.txt?", "Delete a.txt if it is empty", "Write a poem", "Lösche a.txt"]
)
def test_a_task_that_may_need_no_change_can_be_answered_at_once(guided, task):
    assert {"answer", "done"} & set(forms(guided(task, says("answer", text="No."))[0][0]))


def test_what_a_task_rules_out_is_not_offered(guided):
    [request], _ = guided("Don't delete a.txt, just tell me its width", DONE)
    assert "delete_path" not in prompt(request)


def test_a_short_file_that_the_task_names_is_shown_but_a_secret_one_is_not(guided, workspace):
    (workspace / "id.pem").write_text("hunter2")
    [request], _ = guided("What is in a.txt and id.pem?", DONE)
    assert "height = 40" in prompt(request)
    assert "hunter2" not in prompt(request)


def test_a_change_is_not_made_twice(guided, workspace):
    append = says("write_file", path="a.txt", content="depth = 3\n", mode="append")
    requests, _ = guided("Add depth = 3 to a.txt", append, append, DONE)
    assert (workspace / "a.txt").read_text().count("depth") == 1
    assert "write_file" not in forms(requests[2])


def test_after_a_misquoted_edit_the_old_text_is_one_of_the_files_lines(guided):
    requests, _ = guided(
        "Set the width in a.txt to 9", says("edit_file", path="a.txt", old="w: 72", new="9"), DONE
    )
    assert "enum" not in forms(requests[0])["edit_file"]["old"]
    assert forms(requests[1])["edit_file"]["old"] == {"enum": ["width = 72", "height = 40"]}


def test_a_server_that_ignores_the_schema_still_gets_its_calls_mended_and_its_answer_heard(guided, workspace):
    cut = Say('{"name": "write_file", "arguments": {"path": "c.txt", "content": "h', cut_off=True)
    _, answer = guided("Write hi into b.txt", cut, "write_file(path='b.txt', content='hi')", "Written.")
    assert (answer, sorted(path.name for path in workspace.iterdir())) == ("Written.", ["a.txt", "b.txt"])


def test_a_served_model_is_guided_unasked_only_if_its_name_says_that_it_is_small():
    small = [
        "ollama:qwen3:4b",
        "ollama:qwen2.5:0.5b-instruct",
        "ollama:smollm2:360m",
        "openai:Llama-3.2-3B.gguf",
    ]
    others = [
        "ollama:qwen3:14b",
        "openai:Qwen3-30B-A3B",
        "openai:gpt-4.1-mini",
        "openai:Qwen2.5-7B-Instruct-1M",
    ]
    served = {"constrained": False, "base_url": None, "context_tokens": 4096}
    models = [SimpleNamespace(name=name, **served) for name in small + others]
    assert [model.name for model in models if wrap(model, None).constrained] == small
    assert not wrap(models[0], False).constrained


@pytest.mark.parametrize(("task", "flagged"), [("Data entry: a.txt", True), ("What is in a.txt?", False)])
def test_a_claim_after_only_looking_is_followed_by_the_truth(guided, task, flagged):
    _, answer = guided(task, says("list_directory", path="."), DONE)
    assert answer.endswith("(No step changed anything.)") == flagged


@pytest.mark.parametrize(
    ("command", "ending"),
    [("exit 4", "exit code 4.)"), ("echo exit code 4", "Done."), ("sleep 60", "did not finish.)")],
)
def test_a_claim_after_a_failed_command_is_followed_by_the_truth(guided, command, ending):
    _, answer = guided("Run the tests", says("execute_command", command=command, timeout_ms=3000), DONE)
    assert answer.endswith(ending)


def test_a_schema_in_an_error_does_not_put_every_argument_on_offer(guided):
    (_, second, *_), _ = guided("Rename a.txt to b.txt", says("raed_file", path="a.txt"), *[DONE] * 4)
    assert "did you mean read_file?" in prompt(second)
    assert set(forms(second)["read_file"]) == {"path"}


def test_a_small_models_first_change_is_its_plan_and_what_is_approved_is_what_runs(
    talk, serve, seen, workspace, monkeypatch
):
    monkeypatch.setenv("DESKHAND_GUIDED", "true")
    for name in ("a.txt", "b.zip"):
        (workspace / name).write_text(name)
    everything, sparing = says("move_files", by="type"), says("move_files", by="type", leave="*.zip")
    verdicts, plans = [PlanReview("revise", "don't move the zips"), PlanReview("approve")], []

    def review(brief):
        plans.append(brief.steps)
        assert (workspace / "a.txt").exists()
        return verdicts.pop(0)

    server = serve(everything, sparing, DONE)
    talk(server, User(review=review), mode="ask").say(f"Sort my {workspace.name}", plan=True)
    first, corrected, after = map(forms, server.requests)
    assert plans == [('move_files {"by": "type"}',), ('move_files {"by": "type", "leave": "*.zip"}',)]
    assert not {"answer", "done"} & {*first, *corrected}
    assert ("leave" in first["move_files"], "leave" in corrected["move_files"]) == (False, True)
    assert '"required": ["folder", "by", "leave"]' in json.dumps(server.requests[1])
    assert [usage.calls for usage in usage_by_model(seen).values()] == [3]
    assert not {"replan", "edit_file"} & set(after)  # nothing failed, and "May change" is no cue
    assert sorted(path.name for path in workspace.iterdir()) == ["Documents", "b.zip"]


@pytest.fixture
def small(monkeypatch, workspace):
    monkeypatch.setenv("DESKHAND_GUIDED", "true")
    for name in ("a.txt", "b.zip"):
        (workspace / name).write_text(name)


def test_a_limit_that_is_added_to_the_plan_goes_to_the_model(talk, serve, small, workspace):
    def review(brief):
        return PlanReview("approve", brief=brief.model_copy(update={"limits": ("Leave the zips",)}))

    server = serve(says("move_files", by="type"), says("move_files", by="type", leave="*.zip"), DONE)
    talk(server, User(review=review)).say("Sort the files", plan=True)
    assert "leave" in forms(server.requests[1])["move_files"]
    assert (workspace / "b.zip").exists()


def test_a_mistyped_call_in_an_edited_plan_is_refused():
    with fails("INVALID_ARGS", "step 1 are not valid JSON"):
        Brief.from_toml("""goal = "Sort"\nsteps = ['move_files {"leave": *.zip}']""")


def test_a_job_over_many_files_is_planned_as_one(talk, serve, small, workspace):
    job = says("for_each", instruction='Say "delete it"', glob="*.*")
    server = serve(job, says("answer", text="One."), says("answer", text="Two."), DONE)
    plans = []
    person = User(review=lambda brief: plans.append(brief.steps) or PlanReview("approve"))
    assert talk(server, person).say("For each file, say something", plan=True).answer == "Done."
    assert plans[0][0].startswith("for_each ")
    assert "for_each" in forms(server.requests[0])
    assert "delete_path" not in forms(server.requests[-1])


def test_a_failed_check_lets_a_small_model_ask_for_a_new_plan(talk, serve, small):
    brief = Brief(goal="Look", steps=["Look"], done="you have run check.sh", checks=[Check(absent="*.zip")])
    server = serve(*[DONE] * 3)
    with fails("NOT_VERIFIED"):
        talk(server).say("", brief=brief)
    assert ["replan" in forms(request) for request in server.requests] == [False, True, True]
    assert "execute_command" in forms(server.requests[0])


@pytest.mark.parametrize(
    "task",
    [
        "Sort the files but keep the zips",
        "Tidy the folder, skip the PDFs",
        "Sort the files without moving the PDFs",
        "Move all files to Old except the PDFs",
    ],
)
def test_an_exception_to_a_sort_must_be_given(guided, task):
    assert "leave" in forms(guided(task, DONE)[0][0])["move_files"]


def test_the_workspaces_name_as_a_mere_word_asks_for_no_change(guided, workspace):
    assert "answer" in forms(guided(f"Write a poem for {workspace.name}", DONE)[0][0])
