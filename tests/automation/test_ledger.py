"""No row is lost or entered twice, however the job ends."""

import json
import signal
import subprocess
import sys

import pytest

import deskhand
from tests.desktop.fixtures import eventually
from tests.errors import fails

NAMES = [f"Firm {number}" for number in range(12)]


@pytest.fixture
def job(workspace):
    """Starts fill_form in a process of its own."""
    started = []

    def start(args):
        # A shell's background job inherits an ignored SIGINT.
        command = [
            "env",
            "--default-signal=INT",
            sys.executable,
            "-m",
            "deskhand",
            "call",
            "fill_form",
            json.dumps(args),
        ]
        started.append(
            subprocess.Popen(command, cwd=workspace, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_a_row_is_known_by_its_content_and_occurrence(box, form, table):
    app = form()
    table("Acme", "Acme", "North")
    assert box.invoke("fill_form", app.args(limit=2))["saved"] == 2

    table(["Lamp", "South"], *[["Lamp", "Acme"]] * 3, columns=["product_name", "Customer"])
    data = box.invoke("fill_form", app.args())
    assert (data["saved"], data["skipped"], app.customers) == (2, 2, ["Acme", "Acme", "South", "Acme"])

    assert box.invoke("fill_form", app.args(again=True, limit=2))["saved"] == 2
    assert app.customers[4:] == ["South", "Acme"]


def test_each_form_has_its_own_ledger_whatever_its_title_counts(box, form, table):
    first, second = form("--evidence", "title,clear"), form()
    table("Acme")
    saved = [box.invoke("fill_form", app.args())["saved"] for app in (first, second, first)]
    assert saved == [1, 1, 0]


def test_a_crash_of_the_program_leaves_one_row_to_decide(box, form, table):
    app = form("--crash", "North")
    table("Acme", "North", "South")
    with fails("NOT_VERIFIED", "row 2 (North): the program form-gtk3 has ended"):
        box.invoke("fill_form", app.args(timeout_ms=1000))

    app = form(title=app.title)
    with fails("NOT_VERIFIED", "may or may not"):
        box.invoke("fill_form", app.args())
    box.invoke("fill_form", app.args(unknown="skip"))
    assert app.customers == ["Acme", "North", "South"]


@pytest.mark.full
def test_a_row_that_was_lost_can_be_retried(box, form, table):
    app = form("--refuse", "North", "--refusal", "silent")
    table("Acme", "North", "South")
    with fails("NOT_VERIFIED", "row 2"):
        box.invoke("fill_form", app.args(timeout_ms=1000))
    app.program.end()
    app = form(title=app.title)
    box.invoke("fill_form", app.args(unknown="retry"))
    assert app.customers == ["Acme", "North", "South"]


def test_kill_9_in_the_middle_of_a_save(box, form, table, job):
    app = form("--mute", NAMES[5])
    table(*NAMES)
    process = job(app.args(timeout_ms=120_000))
    eventually(lambda: len(app.rows) == 6, "the row that gets no answer")
    with fails("CONFLICT", "another job"):
        box.invoke("fill_form", app.args())
    process.kill()
    process.wait()

    with fails("NOT_VERIFIED", "row 6"):
        box.invoke("fill_form", app.args())
    data = box.invoke("fill_form", app.args(unknown="skip"))
    assert (data["saved"], data["skipped"], app.customers) == (6, 6, NAMES)


@pytest.mark.parametrize("stop", ["ctrl+c", pytest.param("mouse", marks=pytest.mark.full)])
def test_a_stop_finishes_the_row_in_hand(box, desktop, form, table, job, stop):
    app = form("--delay", "100")
    names = [f"Firm {number}" for number in range(1000)]
    table(*names)
    process = job(app.args(foreground=stop == "mouse"))
    eventually(lambda: app.rows, "a first row")
    if stop == "mouse":
        desktop.run("xdotool", "mousemove", "37", "41")
    else:
        process.send_signal(signal.SIGINT)
    assert process.wait() == 130

    done = len(app.rows)
    assert box.invoke("fill_form", app.args(limit=done + 1))["skipped"] == done
    assert app.customers == names[: done + 1]


def test_its_steps_obey_deny_rules_and_share_one_approval(form, table, workspace, home):
    app = form()
    table("Acme", "North")
    questions = []
    with deskhand.Toolbox(workspace, mode="ask", approve=lambda q: questions.append(q) or True) as box:
        for rule in ('tool = "ui_click"', 'tool = "ui_set_value"', 'app = "form-gtk3"', 'suffix = ".csv"'):
            (home / "policy.toml").write_text(f'[[rule]]\naction = "deny"\n{rule}\n')
            with fails("DENIED"):
                box.invoke("fill_form", app.args())
        assert app.rows == []

        (home / "policy.toml").write_text('[[rule]]\naction = "ask"\ntool = "ui_click"\n')
        questions.clear()
        box.invoke("fill_form", app.args())
    assert [question.tool for question in questions] == ["fill_form"]
    assert app.customers == ["Acme", "North"]
