import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from deskhand.cli.ui_commands import command_for, verbs
from fixtures.desktop import ROOT, eventually

WINDOW = ("--window", "Resident form")


@pytest.fixture(scope="module")
def form(shared_desktop, tmp_path_factory):
    out = tmp_path_factory.mktemp("form") / "rows.jsonl"
    arguments = ("gtk3", "--out", out, "--title", WINDOW[1], "--fields", "customer,pin")
    with shared_desktop.program(ROOT / "fixtures/apps/form.py", *arguments, title=WINDOW[1]):
        yield out


def residents(home):
    commands = ((process, process.info["cmdline"] or [""]) for process in psutil.process_iter(["cmdline"]))
    return [process for process, words in commands if words[-1].startswith(f"{home}/resident/")]


def start(workspace, *words):
    command = [sys.executable, "-m", "deskhand", "ui", *words]
    return subprocess.Popen(command, cwd=workspace, stdout=subprocess.PIPE, text=True)


def waiting_call(cli, workspace):
    client = start(workspace, "wait", "button:Never", *WINDOW, "--timeout-ms", "60000")
    eventually(lambda: "ui_wait" in cli("audit").stdout)
    return client


def test_clients_that_start_together_share_one_process_that_only_the_user_reaches(cli, home, desktop, form):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: cli("ui", "get", "button:Save", *WINDOW), range(4)))
    assert [result.data["name"] for result in results] == ["Save"] * 4
    assert len(residents(home)) == 1
    (socket,) = home.glob("resident/*.sock")
    assert (socket.stat().st_mode & 0o077, socket.parent.stat().st_mode & 0o077) == (0, 0)


def test_a_ref_outlives_a_killed_resident(cli, home, desktop, form):
    ref = cli("ui", "find", "--role", "button", "--name", "Save", *WINDOW).data["matches"][0]["ref"]
    residents(home)[0].kill()
    assert cli("ui", "get", ref).data["name"] == "Save"


@pytest.mark.parametrize("variable", ["all_proxy", "OPENAI_API_KEY"])
def test_a_changed_proxy_or_key_gets_a_process_that_knows_it(cli, home, desktop, variable):
    values = {"socks5://first.invalid", "socks5://second.invalid"}
    for value in values:
        assert cli("ui", "list-windows", env={variable: value}).status == 0
    assert {process.environ()[variable] for process in residents(home)} == values


def test_each_call_has_its_own_mode_and_the_current_policy(cli, home, desktop, form):
    action = ("ui", "set-value", "textbox:Customer", "--value", "Acme", *WINDOW)
    assert cli(*action, env={"DESKHAND_MODE": "read-only"}).status == 3
    assert cli(*action).data["delivery"] == "verified"
    assert cli(*action, "--mode", "ask").status == 3
    assert cli(*action, "--mode", "ask", "--yes").status == 0
    (home / "policy.toml").write_text('[[rule]]\naction = "deny"\napp = "form-*"')
    assert cli(*action, "--yes").status == 3


def test_a_secret_from_stdin_reaches_the_program_and_no_record(cli, home, desktop, form):
    secret = "pä55 wörd"
    shown = [
        cli("ui", "set-value", f"textbox:{name}", "--stdin", *WINDOW, stdin=f"{secret}\n")
        for name in ("Customer", "PIN")
    ]
    shown += [
        cli("ui", "get", "textbox:PIN", *WINDOW),
        cli("ui", "click", "button:Save", *WINDOW),
        cli("audit"),
    ]
    assert [done.status for done in shown] == [0] * 5
    eventually(lambda: form.exists() and form.read_text().count("55 w") == 2)
    assert not any(secret in done.stdout + done.stderr for done in shown)
    assert not any(b"55 w" in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_ctrl_c_cancels_the_call_and_a_slow_call_holds_up_no_other(cli, workspace, desktop, form):
    with waiting_call(cli, workspace) as client:
        assert cli("ui", "get", "button:Save", *WINDOW).status == 0
        client.send_signal(signal.SIGINT)
        assert client.wait() == 130
    eventually(lambda: "INTERRUPTED" in cli("audit").stdout)


def test_a_call_cut_off_by_the_residents_death_is_not_sent_again(cli, home, workspace, desktop, form):
    with waiting_call(cli, workspace) as client:
        residents(home)[0].kill()
        assert "may or may not" in client.stdout.read()
    assert (client.returncode, cli("audit").stdout.count("ui_wait")) == (1, 1)


def test_it_exits_when_its_socket_is_removed(cli, home, desktop):
    cli("ui", "list-windows")
    next(home.glob("resident/*.sock")).unlink()
    eventually(lambda: not residents(home))


def test_it_exits_when_idle(tmp_path, monkeypatch):
    import socket

    from deskhand.cli.resident import server

    monkeypatch.setattr(server, "IDLE_SECONDS", 0.1)
    monkeypatch.chdir(tmp_path)
    listener = socket.create_server("s", family=socket.AF_UNIX)
    server.ResidentServer(server.Listener(listener.detach(), "s"), tmp_path / "s").serve()
    with socket.socket(socket.AF_UNIX) as client, pytest.raises(ConnectionRefusedError):
        client.connect("s")


def test_verbs_work_from_the_users_home_and_with_a_long_home_path(cli, tmp_path, desktop, form):
    home = tmp_path / ("long" * 40)
    env = {"HOME": str(tmp_path), "DESKHAND_HOME": str(home)}
    assert cli("ui", "get", "button:Save", *WINDOW, cwd=tmp_path, env=env).data["role"] == "button"
    (resident,) = residents(home)
    os.kill(resident.pid, signal.SIGTERM)
    eventually(lambda: not residents(home))


@pytest.mark.parametrize("verb", sorted(verbs()))
def test_each_verb_has_an_example_that_parses(verb):
    import shlex

    command = command_for(verb)
    examples = command.help.partition("\b\n")[2].splitlines()
    assert examples
    for example in examples:
        words = shlex.split(example.rpartition("deskhand ui ")[2])
        assert words[0] == verb
        command.make_context(verb, words[1:])
