"""Plans, briefs, their scope and their checks."""

import pytest

from deskhand import events
from deskhand.agent.checks import Check
from deskhand.agent.plans import Brief, PlanReview, User
from deskhand.bootstrap import open_gate
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.run import Run
from deskhand.gate.tool import tool
from fixtures.errors import fails
from fixtures.scripted_model import Say, call
from tests.agent.requests import of, offered, results, said

PLAN = call(
    "propose_plan",
    goal="A report",
    steps=["Write out/report.md"],
    change=["out/*.md"],
    checks=[{"file": "out/report.md", "matches": "^Total"}],
)
WRITE = call("write_file", path="out/report.md", content="Total: 3\n")


def reviewer(*verdicts):
    waiting = list(verdicts)
    return User(review=lambda _brief: waiting.pop(0))


def outcomes(seen):
    return [event.outcome for event in of(seen, events.CallEnded)]


def test_planning_is_read_only_and_approval_covers_the_steps(talk, serve, seen, workspace):
    shown = []
    server = serve(WRITE, PLAN, WRITE, "Done.", call("write_file", path="out/more.md", content=""), "No.")
    person = User(review=lambda brief: shown.append(brief.describe()) or PlanReview("approve"))
    chat = talk(server, person, mode="ask")
    chat.say("Report", plan=True)
    assert "write_file" not in offered(server.requests[0])
    assert "make it a step of the plan" in results(server.requests[1])[0]
    assert "propose_plan" not in offered(server.requests[2])
    assert "May change: out/*.md" in shown[0]
    assert shown[0] in said(server.requests[2])
    assert (workspace / "out/report.md").read_text() == "Total: 3\n"
    chat.say("One more")  # the approval was for that run alone
    assert outcomes(seen) == ["DENIED", "ok", "ok", "DENIED"]


def test_with_nobody_to_approve_nothing_is_done_until_someone_does(cli, run, serve, workspace):
    server = serve(PLAN, WRITE, "Done.")
    stopped = cli("run", "Report", "--plan", "--mode", "auto", *server.flags(), "--json")
    assert (stopped.status, stopped.error["details"]["brief"]["goal"]) == (3, "A report")
    assert not list(workspace.iterdir())
    run(server, "", resume=stopped.lines[-1]["run"], approve=lambda question: question.tool == "plan")
    assert (workspace / "out/report.md").exists()


def test_a_plan_can_be_sent_back_edited_or_rejected(talk, serve, seen):
    server = serve(PLAN, "1. Think\n2. Write", PLAN, WRITE, "I may not.")
    edited = Brief.from_toml('goal = "Less"\nchange = ["elsewhere"]')
    verdicts = PlanReview("revise", "think first"), PlanReview("reject"), PlanReview("approve", brief=edited)
    chat = talk(server, reviewer(*verdicts))
    with fails("DENIED", "rejected"):
        chat.say("Report", plan=True)
    assert "think first" in said(server.requests[1])
    assert of(seen, events.Proposed)[1].brief["steps"] == ["Think", "Write"]
    chat.go_on("as before")
    assert outcomes(seen)[-1] == "DENIED"


@pytest.mark.parametrize(
    ("attempt", "allowed"),
    [
        (call("write_file", path="in/new.txt", content=""), True),
        (call("read_file", path="other.txt"), True),
        (
            call("execute_command", command="mv in/a.txt in/b.txt; mkdir __pycache__; touch __pycache__/x"),
            True,
        ),
        (call("write_file", path="in/../new.txt", content=""), False),
        (call("write_file", path="in/link/new.txt", content=""), False),
        (call("move_path", source="in/a.txt", destination="a.txt"), False),
        (call("move_path", source="in/old", destination="in/older"), False),
        (call("execute_command", command="rm in/a.txt; echo x >> other.txt"), False),
        (call("execute_command", command="touch new.txt; sleep 60", timeout_ms=2000), False),
        (call("start_job", command="touch new.txt"), False),
    ],
)
def test_a_briefs_scope_is_policy(talk, serve, seen, workspace, attempt, allowed):
    def files():
        return {path: path.read_bytes() for path in workspace.rglob("*") if path.is_file()}

    (workspace / "in/old").mkdir(parents=True)
    (workspace / "in/link").symlink_to(workspace)
    for name in ("in/a.txt", "in/old/b.ZIP", "other.txt"):
        (workspace / name).write_text(name)
    before = files()
    talk(serve(attempt, "Done.")).say("", brief=Brief(goal="Tidy", change=["in"], keep=["*.zip"]))
    assert outcomes(seen) == ["ok" if allowed else "DENIED"]
    assert allowed or files() == before


def test_sorting_passes_over_what_the_brief_keeps(talk, serve, workspace):
    for name in ("a.txt", "b.zip"):
        (workspace / name).write_text(name)
    talk(serve(call("move_files", by="type"), "Done.")).say("", brief=Brief(goal="Tidy", keep=["*.zip"]))
    assert sorted(path.name for path in workspace.iterdir()) == ["Documents", "b.zip"]


def test_approval_covers_only_the_deletions_that_the_plan_names(talk, serve, seen, workspace):
    for name in ("a.tmp", "b.txt"):
        (workspace / name).write_text("x")
    deletions = Say(calls=[("delete_path", {"path": name}) for name in ("a.tmp", "b.txt")])
    server = serve(call("propose_plan", goal="Clean", steps=["Delete"], delete=["*.tmp"]), deletions, "Done.")
    talk(server, reviewer(PlanReview("approve")), mode="ask").say("Clean", plan=True)
    assert [path.name for path in workspace.iterdir()] == ["b.txt"]


@tool(effect=Effect.DESKTOP, intent=lambda app, domain: Intent(app=app, domain=domain))
def reach(app: str | None = None, domain: str | None = None):
    """Only states whom it would reach."""


def test_approval_covers_the_programs_and_sites_that_the_plan_names_and_no_others(talk, serve, seen):
    plan = call("propose_plan", goal="g", steps=["s"], apps=["orders"], domains=["shop.invalid"])
    aims = [
        {"app": "Orders"},
        {"domain": "www.shop.invalid"},
        {"app": "Mail"},
        {"domain": "other.invalid"},
        {},
    ]
    server = serve(plan, Say(calls=[("reach", aim) for aim in aims]), "Done.")
    talk(server, reviewer(PlanReview("approve")), mode="ask", tools=[reach]).say("Enter it", plan=True)
    assert outcomes(seen)[1:] == ["ok", "ok", "DENIED", "DENIED", "DENIED"]
    assert ["the brief does not name" in text for text in results(server.requests[2])[3:]] == [
        True,
        True,
        False,
    ]


def test_what_was_taken_back_for_leaving_the_scope_can_be_redone(talk, serve, cli, workspace):
    server = serve(call("execute_command", command="echo mine > stray.txt"), "Done.")
    talk(server).say("", brief=Brief(goal="g", change=["in"]))
    assert not (workspace / "stray.txt").exists()
    cli("redo")
    assert (workspace / "stray.txt").read_text() == "mine\n"


def test_a_plan_that_nobody_approved_lifts_nothing(talk, serve, seen, workspace):
    plan = call("propose_plan", goal="g", steps=["s"], change=["."], checks=[{"command": "touch made"}])
    with fails("NOT_VERIFIED", "needs approval"):
        talk(serve(plan, WRITE, "Done."), mode="ask", planner="openai:big").say("Report")
    assert not list(workspace.iterdir())


def test_a_run_is_not_done_until_its_checks_hold(run, serve, seen, workspace, tmp_path):
    (tmp_path / "brief.toml").write_bytes(
        'goal = "Zählen"\r\nchecks = [{exists = "out/*.md"}, {absent = "junk"},\r\n'
        '{command = "test -s out/*"}, {file = "out/report.md", matches = "^Total: 3"}]'.encode("utf-16")
    )
    server = serve("Done!", WRITE, "Now done.")
    assert run(server, "", brief=tmp_path / "brief.toml").answer == "Now done."
    assert "Zählen" in said(server.requests[0])
    assert "out/*.md should exist, but it does not" in said(server.requests[1])
    assert [check.passed for check in of(seen, events.Checked)] == [False, True, False, False, *[True] * 4]


@pytest.mark.parametrize(
    ("pattern", "there"),
    [
        *(
            (it, True)
            for it in ("*.jpg", "Pictures/a.{jpg,png}", "Pictures/?.jpg", "scan [1].pdf", "**/*.tmp")
        ),
        *((it, False) for it in ("./*.jpg", "Nowhere/*.jpg", "Pictures/*.tmp", "scan [2].pdf")),
    ],
)
def test_a_check_reads_every_kind_of_glob(workspace, pattern, there):
    for name in ("Pictures/a.jpg", "scan [1].pdf", "Pictures/" + "d/" * 30 + "b.tmp"):
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).touch()
    with open_gate(workspace) as gate, Run(gate, "run") as run:
        assert (Check(absent=pattern).failure(run) is None) != there
        assert (Check(exists=pattern).failure(run) is None) == there


def test_braces_in_a_check_stand_for_each_choice(workspace):
    (workspace / "a.jpg").touch()
    with open_gate(workspace) as gate, Run(gate, "run") as run:
        failure = Check(absent="*.{jpg,png}").failure(run)
        assert failure == "no *.{jpg,png} should be left, but a.jpg is still here"
        assert Check(absent="*.{gif,png}").failure(run) is None


@pytest.mark.parametrize(
    ("check", "key"),
    [
        ('{ answer = "yes" }', "answer"),
        ('{ untouched = "a" }', "untouched"),
        ('{ file = "a", lacks = "b" }', "lacks"),
    ],
)
def test_a_brief_takes_no_check_that_only_a_regression_task_can_run(check, key):
    with fails("INVALID_ARGS", f"checks.1.{key}: no such name"):
        Brief.from_toml(f'goal = "Go"\nchecks = [{check}]')


def test_what_a_check_may_not_look_at_does_not_count_as_absent(workspace, tmp_path):
    (tmp_path / "a.jpg").touch()
    with open_gate(workspace) as gate, Run(gate, "run") as run:
        assert "outside" in Check(absent=f"{tmp_path.as_posix()}/*.jpg").failure(run)


def test_a_check_does_not_push_the_model_against_a_later_correction(talk, serve):
    server = serve("Done!")
    brief = Brief(goal="Sort", steps=["Move all"], checks=[{"exists": "Archives"}])
    chat = talk(server, max_steps=1)
    with fails("LIMIT"):
        chat.say("", brief=brief)
    with fails("LIMIT"):
        chat.go_on("leave the zip files alone")
    first, second = of(chat.events, events.Reminded)
    assert ["comes first" in told.text for told in (first, second)] == [False, True]


def test_a_run_that_only_claims_to_be_done_fails_also_when_resumed(talk, run, serve):
    server = serve("Done!")
    with fails("NOT_VERIFIED", "report.md should exist, but it does not") as stopped:
        talk(server).say("", brief=Brief(goal="Report", checks=[{"exists": "report.md"}]))
    with fails("NOT_VERIFIED"):
        run(server, "", resume=stopped.value.run)
    assert all(body["messages"][-1]["role"] == "user" for body in server.requests)


def test_a_planner_adds_steps_to_the_users_brief_and_cannot_widen_it(talk, serve):
    server = serve(PLAN, WRITE, "I may not.")
    chat = talk(server, planner="openai:big")
    chat.say("", brief=Brief(goal="Mine", change=["mine"]))
    assert chat.brief == Brief(goal="Mine", change=["mine"], steps=["Write out/report.md"])
    assert "DENIED" in results(server.requests[2])[-1]


@pytest.mark.parametrize(
    ("content", "saying"),
    [
        ("", "goal: is required"),
        ("# Goal\nTidy up", "not valid TOML"),
        ('goal = "g"\nscope = 1', "scope: no such name"),
        ('goal = "g"\nchecks = [{file = "a"}]', "file with matches"),
        ('goal = "g"\nchecks = [{file = "a", matches = "("}]', "not a valid regular"),
        ('goal = "g"\nchecks = [{file = "a", matches = "a(?!b)"}]', "not a valid regular"),
    ],
)
def test_a_wrong_brief_says_what_is_wrong(tmp_path, content, saying):
    (tmp_path / "brief.toml").write_text(content)
    with fails("INVALID_ARGS", saying):
        Brief.read(tmp_path / "brief.toml")


def test_a_brief_survives_editing_as_text():
    brief = Brief(goal='a "b"\n', steps=["ü\\"], checks=[{"exists": "a"}, {"command": "x"}], max_steps=3)
    assert Brief.from_toml(brief.to_toml()) == brief
