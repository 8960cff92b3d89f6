import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import deskhand
from deskhand.schedule import registry
from fixtures.desktop import eventually
from fixtures.english import english_in
from fixtures.scripted_model import call, refusal
from tests.tools.desktop.test_notifications import serving

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these use cron")

DAILY = "every day at 18:00"
FLOW = "version: 1\nsteps:\n  - write_file: {path: log.txt, content: 'x', mode: append}\n"
APPEND = call("write_file", path="log.txt", content="x", mode="append")


def add(command, server, *more):
    return command("schedule", "add", DAILY, "Log it", *server.flags(), "--json", *more)


def test_what_the_trial_was_allowed_is_all_that_later_runs_may_do(command, crontab, serve, workspace):
    server = serve(APPEND, "Logged", APPEND, call("delete_path", path="log.txt"), "Logged")
    added = add(command, server, "--yes").data
    assert (added["mode"], added["model"], added["workspace"]) == ("ask", "openai:scripted", str(workspace))
    assert (workspace / "log.txt").read_text() == "x"
    assert crontab.read_text().startswith("0 18 * * * ")
    assert "allowed  every write_file\n" in command("schedule", "list").stdout

    assert command("schedule", "run", "log-it").status == 3
    assert (workspace / "log.txt").read_text() == "xx"
    (listed,) = command("schedule", "list", "--json").data["schedules"]
    assert (listed["last"]["outcome"], listed["last"]["denied"]) == ("DENIED", 1)
    assert "nobody to ask" in Path(listed["last"]["report"]).read_text()


@pytest.mark.full
def test_a_trial_has_none_of_the_shells_keys_and_its_failure_schedules_nothing(
    command, crontab, serve, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "only-in-this-shell")
    server = serve(refusal("who are you?", 401))
    error = add(command, server).error
    assert "authorization" not in server.headers[0]
    assert "OPENAI_API_KEY: store the key with `deskhand init" in error["hint"]
    assert not crontab.exists()
    assert command("schedule", "list", "--json").data == {"schedules": []}


@pytest.mark.full
def test_a_trial_that_needs_an_approval_which_nobody_can_give_schedules_nothing(command, crontab, serve):
    assert add(command, serve(APPEND, "I could not")).error["code"] == "DENIED"
    assert not crontab.exists()


def test_adding_and_removing_leave_the_users_own_lines_as_they_were(command, crontab, serve):
    crontab.write_bytes(own := b"# caf\xe9\nMAILTO=me\n\n5 4 * * * backup\n")
    server = serve("Done")
    add(command, server, "--no-trial")
    assert add(command, server, "--no-trial").error["code"] == "CONFLICT"
    add(command, server, "--no-trial", "--name", "log-it-2")
    assert command("schedule", "remove", "log-it").status == 0
    assert crontab.read_bytes().count(b"# deskhand-") == 1
    assert command("schedule", "remove", "log-it-2").status == 0
    assert crontab.read_bytes() == own
    assert not server.requests


def test_a_table_that_cannot_be_read_is_not_replaced(command, crontab, serve):
    crontab.write_text("5 4 * * * backup\n")
    crontab.with_suffix(".broken").touch()
    assert "permission denied" in add(command, serve("Done"), "--no-trial").error["message"]
    assert crontab.read_text() == "5 4 * * * backup\n"
    assert command("schedule", "list", "--json").data == {"schedules": []}


def test_a_schedule_that_the_scheduler_has_lost_is_shown_as_lost(command, crontab, serve):
    add(command, serve("Done"), "--no-trial")
    crontab.unlink()
    assert "cron no longer has it" in command("schedule", "list").stdout


@pytest.mark.parametrize(
    "words",
    [
        ("add", DAILY),
        ("add", "sometimes", "task"),
        ("add", DAILY, "task", "--flow", "tidy"),
        ("add", DAILY, "task", "--name", "../up"),
        ("add", DAILY, "task", "--model", "nonsense"),
        ("add", DAILY, "--flow", "tidy", "--set", "name"),
        ("remove", ".."),
    ],
)
def test_a_wrong_schedule_is_refused(command, crontab, words):
    assert command("schedule", *words, *["--no-trial"] * (words[0] == "add")).status == 2
    assert not crontab.exists()


def test_a_schedule_never_overlaps_itself(command, crontab, serve, cli):
    second = []
    server = serve(lambda _: second.append(cli("schedule", "run", "log-it", "--json")) or "Done")
    add(command, server, "--no-trial")
    assert command("schedule", "run", "log-it").status == 0
    assert [done.error["code"] for done in second] == ["CONFLICT"]


@pytest.fixture
def dunst(desktop, tmp_path):
    (settings := tmp_path / "dunstrc").write_text("[global]\nmarkup = full\n")
    with serving(desktop, ["dunst", "-config", settings]):
        yield


def test_every_end_leaves_a_report_and_a_notification(desktop, dunst, box, command, crontab, serve, tmp_path):
    (folder := tmp_path / "work").mkdir()
    box.invoke("ui_list_notifications", {})
    add(command, serve("<b>All</b> done", refusal("no such model", 404)), "--no-trial", "--workspace", folder)
    del os.environ["DBUS_SESSION_BUS_ADDRESS"]
    ended = [command("schedule", "run", "log-it", "--json") for _ in range(2)]
    folder.rmdir()
    ended.append(command("schedule", "run", "log-it", "--json"))

    shown = box.invoke("ui_list_notifications", {})["notifications"]
    assert [it["title"] for it in shown] == ["deskhand: log-it finished", *["deskhand: log-it failed"] * 2]
    assert "<b>" not in shown[0]["body"]
    reports = [ended[0].data["report"], *(done.error["details"]["report"] for done in ended[1:])]
    for report, notification, words in zip(
        reports, shown, ("done", "no such model", "not a folder"), strict=True
    ):
        assert words in Path(report).read_text()
        assert words in notification["body"]


@pytest.mark.full
def test_the_agent_proposes_a_schedule_which_asks_even_in_auto_mode(crontab, serve, workspace):
    proposal, asked = call("schedule", when=DAILY, task="Log it"), []
    server = serve(proposal, "Refused", proposal, APPEND, "Logged", "Scheduled")
    deskhand.Agent("openai:scripted", server.url(), workspace).run("Log it every day at 18:00")
    assert not crontab.exists()

    approve = lambda question: asked.append(question) or True  # noqa: E731
    agent = deskhand.Agent("openai:scripted", server.url(), workspace, approve=approve)
    assert agent.run("Log it every day at 18:00").answer == "Scheduled"
    assert [DAILY in question.preview for question in asked] == [True]
    assert (workspace / "log.txt").read_text() == "x"
    assert registry.describe("log-it")["base_url"] == server.url()


@pytest.mark.full
def test_a_real_cron_runs_a_flow_at_its_time(workspace, tmp_path):
    """The daemon and its tables live in a namespace of their own."""
    (workspace / "log.yaml").write_text(FLOW)
    deskhand_ = shlex.join([sys.executable, "-m", "deskhand"])
    home = tmp_path / "it's 100% $HOME"
    as_user = ["setpriv", f"--reuid={os.getuid()}", f"--regid={os.getgid()}", "--init-groups"]
    as_user += ["env", "-i", f"PATH={os.environ['PATH']}", f"DESKHAND_HOME={home}"]
    users_script = f"""
        {deskhand_} schedule add 'every minute' --flow log.yaml --no-trial >&2
        read -r _
        {deskhand_} schedule remove log >&2
        crontab -l
    """
    script = f"""
        for folder in /run /var/spool/cron /etc/cron.d; do mount -t tmpfs -o mode=755 none $folder; done
        mount --bind /dev/null /etc/crontab
        install -d -m 1730 -g crontab /var/spool/cron/crontabs
        touch -d '1 minute ago' /var/spool/cron/crontabs # cron misses a change within the same second
        /usr/sbin/cron
        {shlex.join([*as_user, "sh", "-ec", users_script])}
    """
    as_root = ["sudo"] if os.getuid() else []  # cron starts for no one else
    apart = ["unshare", "--mount", "--net", "--pid", "--mount-proc", "--kill-child"]
    with subprocess.Popen(
        [*as_root, *apart, "sh", "-ec", script],
        cwd=workspace,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as box:
        eventually(lambda: list(home.glob("reports/log/*.html")) or box.poll(), "cron", seconds=150)
        assert box.communicate(b"\n")[0].strip() == b""
    assert box.returncode == 0
    assert (workspace / "log.txt").read_text() == "x"


def test_a_run_keeps_the_socks_proxy_and_the_hub_mirror_of_the_shell_that_added_it(
    command, crontab, workspace, monkeypatch
):
    kept = {"all_proxy": "socks5://127.0.0.1:9", "HF_ENDPOINT": "http://127.0.0.1:9"}
    (workspace / "log.yaml").write_text(FLOW)
    with monkeypatch.context() as shell:
        for name, value in kept.items():
            shell.setenv(name, value)
        assert command("schedule", "add", DAILY, "--flow", "log.yaml", "--no-trial").status == 0
    assert command("schedule", "run", "log").status == 0
    assert {name: os.getenv(name) for name in kept} == kept


@pytest.mark.full
def test_a_check_that_could_not_be_made_is_not_ok_and_each_verdict_shows(
    desktop, dunst, box, command, crontab, serve
):
    box.invoke("ui_list_notifications", {})
    server = serve(
        call("report_outcome", done=True, summary="The backup is 3 hours old."),
        call("report_outcome", done=False, summary="The backup drive is not there."),
        call("read_file", path="backup.log"),
        "All is well.",
    )
    add(command, server, "--no-trial")
    verdicts = {
        "ok": "The backup is 3 hours old.",
        "FAILED": "The backup drive is not there.",
        "NOT_FOUND": "All is well.",
    }
    for outcome, verdict in verdicts.items():
        assert (command("schedule", "run", "log-it").status == 0) == (outcome == "ok")
        assert f", {outcome}\n  verdict  {verdict}" in command("schedule", "list").stdout
    shown = box.invoke("ui_list_notifications", {})["notifications"]
    assert [it["title"].split()[-1] for it in shown] == ["finished", "failed", "failed"]
    assert all(it["body"].startswith(verdict) for it, verdict in zip(shown, verdicts.values(), strict=True))


@pytest.mark.full
def test_a_schedule_speaks_chinese_to_a_person_and_english_to_programs(command, crontab, serve, monkeypatch):
    monkeypatch.setenv("DESKHAND_LANGUAGE", "zh")
    server = serve(APPEND, "记好了", call("delete_path", path="log.txt"), "删不掉")
    added = command("schedule", "add", "每天下午6点", "记一笔", *server.flags(), "--yes")
    assert crontab.read_text().startswith("0 18 * * * ")
    assert "已允许   所有 write_file 调用" in added.stdout
    assert command("schedule", "add", "每小时", "再记一笔", *server.flags(), "--no-trial").status == 0
    assert command("schedule", "run", "task").status == 3
    listed = command("schedule", "list").stdout
    assert [it for it in english_in(listed) if "没有显示通知" not in it] == []  # that line quotes the system

    first, second = command("schedule", "list", "--json").data["schedules"]
    assert second["name"] == "task-2"
    assert first["last"]["hint"].startswith("mend the cause")
    assert "无人可询问" in Path(first["last"]["report"]).read_text("utf-8")
    assert "allowed  every write_file" in registry.as_text(first)  # which a model is told too
