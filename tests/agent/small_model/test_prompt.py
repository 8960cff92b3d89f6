"""What a guided model is shown and allowed, step by step, on the wire."""

import json
from types import SimpleNamespace

import docx
import openpyxl
import pytest

from deskhand.agent.checks import Check
from deskhand.agent.plans import Brief, PlanReview, User
from deskhand.agent.small_model.actions import ACTIONS
from deskhand.event_log import usage_by_model
from deskhand.models.constrained import wrap
from fixtures.errors import fails
from fixtures.scripted_model import Say


def says(name, /, **args):
    return json.dumps({"name": name, "arguments": args})


def begins(kind, name, /, **args):
    return json.dumps({"task": kind}), says(name, **args)


def answers(text):
    return json.dumps({"done": True, "answer": text})


FINISHED = json.dumps({"done": True})
DONE = json.dumps({"done": True, "answer": "Done."})


@pytest.fixture
def guided(run, serve, workspace, monkeypatch):
    """The requests of a run, but for the one that asks for the kind of task, and its answer."""
    monkeypatch.setenv("DESKHAND_GUIDED", "true")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    (workspace / "a.txt").write_text("width = 72\nheight = 40\n")
    (workspace / "staff list.csv").write_text("name,pay\nAnn,30\nBob,10\nEve,21\n")

    def requests(task, *script, kind="change", provider="openai", **options):
        opening = script[0] if isinstance(script[0], tuple) else (json.dumps({"task": kind}), script[0])
        server = serve(*opening, *script[1:])
        answer = run(server, task, provider=provider, mode="auto", **options).answer
        return server.requests[1:], answer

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
def test_a_change_is_not_done_before_it_is_made_and_is_told_from_the_record(guided, workspace, provider):
    move = begins("change", "move_path", source="a.txt", destination="b.txt")
    (first, second), answer = guided("Rename a.txt to b.txt", move, FINISHED, provider=provider)
    assert (answer, (workspace / "b.txt").exists()) == ("Done: moved a.txt to b.txt", True)
    assert forms(first)["move_path"]["source"] == {"enum": ["a.txt", "staff list.csv", "b.txt", "*"]}
    assert "answer" not in forms(first)
    assert "What is left" in second["messages"][-1]["content"]
    assert second["messages"][-2]["content"] == move[1]


def test_every_task_in_any_language_gets_the_same_system_prompt_and_tools(guided, workspace):
    (workspace / "AGENTS.md").write_text("Sign as Zed.")
    tasks = ("Delete a.txt", "Lösche a.txt", "把a.txt删掉")
    firsts = [guided(task, begins("question", "answer", text="No."))[0][0] for task in tasks]
    assert len({json.dumps([it["messages"][:-1], list(forms(it))]) for it in firsts}) == 1
    assert "Zed" not in json.dumps(firsts[0]["messages"][:-1])  # which is kept on disk
    assert "Zed" in prompt(firsts[0])


def test_the_examples_are_sent_as_replies_of_the_form_that_the_model_must_write(guided):
    [request], _ = guided("Hello", begins("question", "answer", text="Hello."))
    shown = [json.loads(it["content"]) for it in request["messages"] if it["role"] == "assistant"]
    calls = {it["name"]: tuple(it["arguments"]) for it in reversed(shown) if "name" in it}
    assert calls == {"answer": ("text",)} | {action.name: action.arguments for action in ACTIONS}


def test_a_query_that_finds_nothing_is_no_ground_for_an_answer_at_first(guided):
    none = begins("question", "query_table", sql="SELECT SUM(pay) FROM staff_list WHERE name = 'Zoe'")
    again = says("query_table", sql="SELECT pay FROM staff_list WHERE name LIKE 'Z%'")
    (_, second, third), _ = guided("What is Zoe's pay?", none, again, answers("She is not listed."))
    assert ({"answer", "done"} & set(forms(second)), "done" in forms(third)) == (set(), True)


def test_a_sum_that_the_model_made_itself_is_not_written_while_sql_could_make_it(guided, workspace):
    look = begins("change", "query_table", sql="SELECT * FROM staff_list")
    guess = says("write_file", path="sum.txt", content="The sum is 60.")
    computed = says("save_query", sql="SELECT SUM(pay) AS sum FROM staff_list", path="sum.txt")
    requests, _ = guided("Put the sum of pay into sum.txt", look, guess, computed, FINISHED)
    assert "write_file" not in forms(requests[2])
    assert (workspace / "sum.txt").read_text() == "sum: 61\n"


def test_a_table_stays_as_it_is_while_the_new_one_that_the_task_names_is_missing(guided, workspace):
    save = begins("change", "save_query", sql="SELECT * FROM staff_list ORDER BY pay", path="low.csv")
    (first, _), _ = guided("Sort staff list.csv by pay as low.csv", save, FINISHED)
    assert not {"sort_rows", "update_rows", "delete_rows"} & set(forms(first))
    assert (workspace / "low.csv").read_text("utf-8-sig").split()[1] == "Bob,10"


def test_a_question_changes_no_file_and_is_not_answered_before_looking(guided):
    query = begins("question", "query_table", sql="SELECT AVG(pay) FROM staff_list")
    claim = answers("It is 20.33, for 17 people.")
    (first, second, _), answer = guided("What is the mean pay?", query, claim, claim)
    assert "Table staff_list(name, pay) in staff list.csv has 3 rows" in prompt(first)
    assert not {"answer", "delete_path", "sort_rows"} & set(forms(first))
    assert "write_file" not in forms(second)
    assert answer == "It is 20.33, for 17 (unchecked) people.\n(No step changed anything.)"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT pay FROM staff_list WHERE name = 'Ann' FROM staff list.csv",
        "SELECT MAX(pay) FROM staff_list IN 'staff list.csv';",
        "SELECT pay FROM staff_list WHERE 0 UNION SELECT MAX(pay) FROM staff list.csv",
    ],
)
def test_a_query_may_end_by_naming_its_file(guided, sql):
    _, answer = guided("What is Ann's pay?", begins("question", "query_table", sql=sql), answers("30"))
    assert answer == "30\n(No step changed anything.)"


def test_small_talk_is_answered_at_once(guided):
    [request], answer = guided("Hello there", begins("question", "answer", text="Hello."))
    assert ("answer" in forms(request), answer) == (True, "Hello.\n(No step changed anything.)")


def test_a_change_that_was_never_made_is_not_ok_and_its_claim_is_not_shown(guided, seen):
    with fails("NOT_VERIFIED", "made none"):
        guided("Copy a.txt to b.txt", begins("change", "list_directory", path="."), answers("I copied it."))
    assert "I copied it" not in "".join(getattr(event, "text", "") for event in seen)


def test_an_invented_number_in_a_file_and_a_file_that_was_not_made_are_pointed_out(guided, seen):
    write = begins("change", "write_file", path="sum.txt", content="1. The sum is 77, for 3 people.")
    with fails("NOT_VERIFIED", "names sum.pdf"):
        guided("Put the sum of pay into sum.txt and sum.pdf", write, write[1], FINISHED)
    assert [it.text for it in seen if it.type == "replied"][-1].splitlines()[1:] == [
        "(The task names sum.pdf, and there is no such file.)",
        "(sum.txt has numbers that no tool gave: 77.)",
    ]


@pytest.mark.parametrize(
    ("action", "args", "rows"),
    [
        ("sort_rows", {"column": "pay", "order": "descending"}, "name,pay Ann,30 Eve,21 Bob,10"),
        ("delete_rows", {"where": "staff_list.pay < 25"}, "name,pay Ann,30"),
        (
            "add_row",
            {"sql": "INSERT INTO staff_list (name, pay) VALUES ('Sum', (SELECT SUM(pay) FROM staff_list));"},
            "name,pay Ann,30 Bob,10 Eve,21 Sum,61",
        ),
        ("delete_columns", {"columns": ["pay"]}, "name Ann Bob Eve"),
        ("add_row", {"sql": "INSERT INTO staff_list (pay) VALUES (5)"}, "name,pay Ann,30 Bob,10 Eve,21 ,5"),
        (
            "add_row",
            {"sql": "INSERT INTO staff_list VALUES ('Top', MAX(pay))"},
            "name,pay Ann,30 Bob,10 Eve,21 Top,30",
        ),
        (
            "update_rows",
            {"sql": "UPDATE staff_list SET name = 'A,=B', `pay` = MAX(pay, 11) WHERE pay IN (10, 0);"},
            'name,pay Ann,30 "A,=B",11 Eve,21',
        ),
        (
            "add_row",
            {"sql": "INSERT INTO staff_list VALUES ('Max(staff_list.x)', 1)"},
            "name,pay Ann,30 Bob,10 Eve,21 Max(staff_list.x),1",
        ),
        ("rename_column", {"column": "pay", "to": "wage"}, "name,wage Ann,30 Bob,10 Eve,21"),
        ("add_column", {"column": "tax", "value": "pay * 2"}, "name,pay,tax Ann,30,60 Bob,10,20 Eve,21,42"),
        (
            "add_row",
            {"sql": "SELECT 'Sum', SUM(pay) FROM staff_list"},
            "name,pay Ann,30 Bob,10 Eve,21 Sum,61",
        ),
    ],
)
def test_a_table_is_changed_in_place_and_the_model_sees_the_outcome(guided, workspace, action, args, rows):
    (first, second), _ = guided("改一下 pay", begins("change", action, table="staff_list", **args), FINISHED)
    assert (workspace / "staff list.csv").read_text().split() == rows.split()
    assert forms(first)["sort_rows"]["column"] == {"enum": ["name", "pay"]}
    assert f"\n{rows.split()[1]}\n" in second["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("action", "args"),
    [
        ("add_column", {"column": "Pay", "value": ""}),
        ("update_rows", {"sql": "UPDATE staff_list SET wage = 5"}),
        ("update_rows", {"sql": "UPDATE staff_list SET pay = 5 WHERE"}),
    ],
)
def test_a_slip_in_a_statement_changes_nothing(guided, workspace, action, args):
    before = (workspace / "staff list.csv").read_bytes()
    with fails("NOT_VERIFIED"):
        guided("Change the pay", says(action, table="staff_list", **args), DONE)
    assert (workspace / "staff list.csv").read_bytes() == before


def test_what_is_written_or_copied_takes_the_format_of_its_name(guided, workspace):
    guided(
        "Make them",
        begins("change", "write_file", path="w.docx", content="Ann\nBob"),
        says("append_file", source="a.txt", destination="w.docx"),
        says("copy_path", source="staff list.csv", destination="c.xlsx"),
        says("save_query", sql='SELECT name FROM "staff list.csv" WHERE pay > 25', path="q.csv"),
        says("split_table", sql="SELECT * FROM staff_list", path="each/{name}.txt"),
        FINISHED,
    )
    paragraphs = [it.text for it in docx.Document(workspace / "w.docx").paragraphs]
    assert paragraphs == ["Ann", "Bob", "width = 72", "height = 40"]
    assert openpyxl.load_workbook(workspace / "c.xlsx").active["B2"].value == 30
    assert (workspace / "q.csv").read_text("utf-8-sig").split() == ["name", "Ann"]
    assert (workspace / "each/Bob.txt").read_text() == "name: Bob\npay: 10\n"


@pytest.mark.parametrize(
    ("task", "tool", "args", "reason"),
    [
        ("Sort the students by score", "move_files", {"by": "type"}, "does not point to"),
        (
            "Rename a.txt in workspace",
            "move_path",
            {"source": "staff list.csv", "destination": "b"},
            "does not point to",
        ),
        ("从 staff list.csv 删除Bob", "delete_path", {"path": "staff list.csv"}, "all of it would be lost"),
        ("Say hello", "execute_command", {"command": "echo hello > a.txt"}, "does not point to a.txt"),
        ("Say hello", "execute_command", {"command": "mv *.txt b"}, "does not point to a.txt"),
        ("Say hello", "execute_command", {"command": "find . -name '*.txt' -delete"}, "does not ask to run"),
        ("Say hello", "execute_command", {"command": "python3 -c 'print(1)'"}, "does not ask to run"),
        ("Say hello", "append_text", {"path": "a.txt", "content": "hello"}, "does not point to a.txt"),
    ],
)
def test_a_change_to_what_the_task_does_not_point_to_is_asked_about_even_in_auto_mode(
    guided, workspace, task, tool, args, reason
):
    questions, before = [], {path: path.read_bytes() for path in workspace.iterdir()}
    _, answer = guided(task, begins("change", tool, **args), DONE, approve=questions.append)
    assert reason in " ".join(questions[0].reasons)
    assert {path: path.read_bytes() for path in workspace.iterdir()} == before
    assert "(No step changed anything.)" in answer


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ([says("execute_command", command="ls"), answers("I deleted it.")], "made none"),
        (
            [says("make_directory", path="x"), says("delete_path", path="z"), answers("I deleted it.")],
            "failed",
        ),
    ],
)
def test_neither_a_look_by_command_nor_a_failed_last_step_ends_a_change_as_ok(guided, script, fault):
    with fails("NOT_VERIFIED", fault):
        guided("Delete a.txt", *script)


@pytest.mark.parametrize(
    ("task", "name"),
    [
        ('Save staff list.csv as "pay report.xlsx"', "pay report.xlsx"),
        ("Save staff list.csv as pay report.xlsx", "pay report.xlsx"),
        ("把 staff list.csv 另存为工资表2024.xlsx", "工资表2024.xlsx"),
        ("把 staff list.csv 另存为“工资表.xlsx”", "工资表.xlsx"),
    ],
)
def test_a_new_file_may_have_spaces_or_chinese_in_its_name(guided, task, name):
    (first, _), _ = guided(task, says("convert_file", source="staff list.csv", destination=name), FINISHED)
    assert name in forms(first)["convert_file"]["destination"]["enum"]


def test_a_named_table_is_found_among_hundreds_of_files_with_a_small_context_window(
    guided, workspace, monkeypatch
):
    monkeypatch.setenv("DESKHAND_CONTEXT_TOKENS", "4096")
    for number in range(320):
        (workspace / f"a{number}.txt").touch()
    sort = says("sort_rows", table="staff_list", column="pay", order="ascending")
    (first, _), _ = guided("Sort staff list.csv by pay", sort, FINISHED)
    assert forms(first)["sort_rows"]["table"] == {"const": "staff_list"}


def test_a_short_file_that_the_task_names_is_shown_but_a_secret_one_is_not(guided, workspace):
    (workspace / "id.pem").write_text("hunter2")
    [request], _ = guided("What is in a.txt and id.pem?", begins("question", "answer", text="No."))
    assert "height = 40" in prompt(request)
    assert "hunter2" not in prompt(request)


def test_neither_a_finished_call_nor_a_refused_one_is_made_again(guided, workspace, seen):
    append, miss = says("append_text", path="a.txt", content="depth = 3\n"), says("read_file", path="z.txt")
    look = says("list_directory", path=".")
    requests, _ = guided("Add depth = 3 to a.txt", append, miss, miss, append, look, DONE)
    assert (workspace / "a.txt").read_text().count("depth") == 1
    assert [event.tool for event in seen if event.type == "call_started"] == [
        "write_file",
        "read_file",
        "list_directory",
    ]
    assert "made already" in prompt(requests[3])
    assert "append_text" not in forms(requests[4])


def test_a_reply_that_loops_is_cut_and_not_run(guided, workspace):
    requests, _ = guided(
        "Write b.txt", says("write_file", path="b.txt", content="and so on, " * 500), DONE, kind="question"
    )
    assert not (workspace / "b.txt").exists()
    assert "cut off" in prompt(requests[1])


def test_after_a_misquoted_edit_the_old_text_is_one_of_the_files_lines(guided):
    requests, _ = guided(
        "Set the width in a.txt to 9",
        says("edit_file", path="a.txt", old="w: 72", new="9"),
        says("edit_file", path="a.txt", old="width = 72", new="9"),
        DONE,
    )
    assert "enum" not in forms(requests[0])["edit_file"]["old"]
    assert forms(requests[1])["edit_file"]["old"] == {"enum": ["width = 72", "height = 40"]}


def test_a_server_that_ignores_the_schema_still_gets_its_calls_mended_and_its_answer_heard(guided, workspace):
    cut = Say('{"name": "write_file", "arguments": {"path": "c.txt", "content": "h', cut_off=True)
    _, answer = guided("Write hi into b.txt", cut, "write_file(path='b.txt', content='hi')", "Written.")
    assert (answer, (workspace / "c.txt").exists()) == ("Written.\nDone: wrote b.txt (2 bytes)", False)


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


@pytest.mark.parametrize(
    ("command", "ending"),
    [("exit 4", "exit code 4.)"), ("sleep 60", "did not finish.)")],
)
def test_a_claim_after_a_failed_command_is_followed_by_the_truth(guided, command, ending):
    _, answer = guided(
        "Run the tests", says("execute_command", command=command, timeout_ms=3000), DONE, kind="question"
    )
    assert ending in answer


def test_a_schema_in_an_error_does_not_put_every_argument_on_offer(guided):
    (_, second, *_), _ = guided(
        "Rename a.txt to b.txt", says("raed_file", path="a.txt"), *[DONE] * 4, kind="question"
    )
    assert "did you mean read_file?" in prompt(second)
    assert set(forms(second)["read_file"]) == {"path"}


def test_a_small_models_first_change_is_its_plan_and_what_is_approved_is_what_runs(
    talk, serve, seen, workspace, monkeypatch
):
    monkeypatch.setenv("DESKHAND_GUIDED", "true")
    for name in ("a.txt", "b.zip"):
        (workspace / name).write_text(name)
    everything, sparing = (
        begins("change", "move_files", by="type"),
        says("move_files", by="type", leave="*.zip"),
    )
    verdicts, plans = [PlanReview("revise", "don't move the zips"), PlanReview("approve")], []

    def review(brief):
        plans.append(brief.steps)
        assert (workspace / "a.txt").exists()
        return verdicts.pop(0)

    server = serve(*everything, sparing, DONE)
    talk(server, User(review=review), mode="ask").say(f"Sort my {workspace.name}", plan=True)
    *_, corrected, after = map(forms, server.requests)
    assert plans == [('move_files {"by": "type"}',), ('move_files {"by": "type", "leave": "*.zip"}',)]
    assert not {"answer", "done"} & set(corrected)
    assert [usage.calls for usage in usage_by_model(seen).values()] == [3]
    assert "replan" not in after  # nothing failed
    assert sorted(path.name for path in workspace.iterdir()) == ["Documents", "b.zip"]


@pytest.fixture
def small(monkeypatch, workspace):
    monkeypatch.setenv("DESKHAND_GUIDED", "true")
    for name in ("a.txt", "b.zip"):
        (workspace / name).write_text(name)


def test_a_limit_that_is_added_to_the_plan_goes_to_the_model(talk, serve, small, workspace):
    def review(brief):
        return PlanReview("approve", brief=brief.model_copy(update={"limits": ("Leave the zips",)}))

    server = serve(
        *begins("change", "tidy_folder", by="type"), says("tidy_folder", by="type", leave=["*.zip"]), DONE
    )
    talk(server, User(review=review)).say("Sort the files", plan=True)
    assert forms(server.requests[2])["tidy_folder"]["leave"]["items"] == {"enum": ["*.txt", "*.zip"]}
    assert (workspace / "b.zip").exists()


def test_a_mistyped_call_in_an_edited_plan_is_refused():
    with fails("INVALID_ARGS", "step 1 are not valid JSON"):
        Brief.from_toml("""goal = "Sort"\nsteps = ['move_files {"leave": *.zip}']""")


def test_a_job_over_many_files_is_planned_as_one(talk, serve, small, workspace):
    job = begins("change", "for_each", instruction='Say "delete it"', glob="*.*")
    server = serve(*job, says("make_directory", path="one"), DONE, says("answer", text="Two."), DONE)
    plans = []
    person = User(review=lambda brief: plans.append(brief.steps) or PlanReview("approve"))
    assert talk(server, person).say("For each file, say something", plan=True).answer.startswith("Done.")
    assert plans[0][0].startswith("for_each ")
    assert "for_each" in forms(server.requests[1])


def test_a_failed_check_lets_a_small_model_ask_for_a_new_plan(talk, serve, small):
    brief = Brief(goal="Look", steps=["Look"], done="you have run check.sh", checks=[Check(absent="*.zip")])
    server = serve(json.dumps({"task": "change"}), *[DONE] * 3)
    with fails("NOT_VERIFIED"):
        talk(server).say("", brief=brief)
    assert ["replan" in forms(request) for request in server.requests[1:]] == [False, True, True]
    assert "execute_command" in forms(server.requests[1])
