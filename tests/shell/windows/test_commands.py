import json
import locale
import os
import random
import subprocess
import sys

import psutil
import pytest

from deskhand.shell import dialects
from deskhand.shell.command_parts import parts_in
from fixtures.errors import fails
from fixtures.marks import FOR_WINDOWS
from tests.shell.processes import eventually
from tests.shell.windows.scripts import CHAINS, PUSHES

pytestmark = FOR_WINDOWS

# Starts a grandchild whose parent ends at once, so that only a Job object still knows of it.
ORPHANS = """
import subprocess, sys, time
sleep = "import time; time.sleep(600)"
child = f"import subprocess, sys; print(subprocess.Popen([sys.executable, '-c', {sleep!r}]).pid)"
with open("pid.tmp", "w") as file:
    subprocess.run([sys.executable, "-c", child], stdout=file)
print("begun", open("pid.tmp").read(), end="", flush=True)
time.sleep(int(sys.argv[1]))
"""


@pytest.fixture(params=["PowerShell", "cmd"])
def shell(request, monkeypatch):
    monkeypatch.setenv("DESKHAND_SHELL", request.param)
    assert dialects.current() == request.param
    return request.param


@pytest.fixture
def run(shell, trusting_box):
    def run(command, **args):
        return trusting_box.invoke("execute_command", {"command": command, "timeout_ms": 120_000, **args})

    return run


@pytest.fixture
def python(workspace):
    """The command that runs this code."""

    def command(code, *args):
        (workspace / "script.py").write_text(code, encoding="utf-8")
        return dialects.join([sys.executable, "script.py", *args])

    return command


def test_output_is_merged_and_a_programs_exit_code_is_kept(run, python):
    code = "import sys; print('één'); print('二', file=sys.stderr); sys.exit(3)"
    assert run(python(code)) == {"exit_code": 3, "output": "één\n二\n"}


def test_a_failure_of_the_shells_own_is_plain_text(run):
    result = run("no-such-program")
    assert result["exit_code"] != 0
    assert "no-such-program" in result["output"]
    assert "\x1b" not in result["output"]
    assert "CLIXML" not in result["output"]


def test_quoting_holds(run, shell, python):
    args = ["a b", "x&y|z", "it's", "(1;2)", "北京 😀", "^", "C:\\a b\\c", *["$HOME `n"] * (shell != "cmd")]
    assert (
        json.loads(run(python("import json, sys; print(json.dumps(sys.argv[1:]))", *args))["output"]) == args
    )
    assert run('echo "a  \\"')["output"] == {"cmd": '"a  \\"\n', "PowerShell": "a  \\\n"}[shell]


@pytest.fixture(params=["on_path", "built_in"])
def in_powershell(request, trusting_box, monkeypatch):
    """Runs a command in PowerShell 7 or in Windows PowerShell, and returns its words and its exit code."""
    if request.param == "built_in":
        without = [entry for entry in os.get_exec_path() if not os.path.isfile(f"{entry}/pwsh.exe")]
        monkeypatch.setenv("PATH", os.pathsep.join(without))
        assert dialects.title() == "Windows PowerShell 5.1"

    def run(command):
        command = command.replace("PYTHON", f"& '{sys.executable}'")
        result = trusting_box.invoke("execute_command", {"command": command, "timeout_ms": 120_000})
        return result["output"].split(), result["exit_code"]

    return run


def test_a_script_runs_whatever_the_users_execution_policy(in_powershell, workspace, monkeypatch):
    monkeypatch.setenv("PSEXECUTIONPOLICYPREFERENCE", "Restricted")
    (workspace / "npm.ps1").write_text("echo $args; exit 5")
    assert in_powershell("./npm.ps1 test && echo no") == (["test"], 5)


@pytest.mark.parametrize("in_powershell", ["built_in"], indirect=True)
@pytest.mark.parametrize(
    ("command", "output", "status"),
    [*CHAINS, ("PYTHON -c 'import sys; print(1, file=sys.stderr)' 2>$null && echo b", "b", 0)],
)
def test_chains_work_in_windows_powershell(in_powershell, command, output, status):
    assert in_powershell(command) == (output.split(), status)


def test_chinese_paths_and_output_in_the_code_page(run, shell, workspace, python):
    name = {"cp936": "订单 目录"}.get(locale.getencoding(), "Müller")
    (workspace / "北京" / name).mkdir(parents=True)
    assert run("dir /b" if shell == "cmd" else "ls -Name", cwd="北京")["output"] == f"{name}\n"
    if locale.getencoding() == "cp936":
        code = "import os; os.write(1, '找不到文件\\r\\n'.encode('gbk') + '北京\\n'.encode())"
        assert run(python(code))["output"] == "找不到文件\n北京\n"


def test_what_a_command_leaves_behind_ends_with_it(run, python):
    pid = int(run(python(ORPHANS, "0"))["output"].split()[1])
    eventually(lambda: not psutil.pid_exists(pid))


def test_the_time_limit_ends_a_command(run, python):
    with fails("TIMEOUT", "timeout_ms"):
        run(python("import time; time.sleep(600)"), timeout_ms=2000)


def first_line(box, job):
    output = job["output"]
    while "\n" not in output:
        assert job["running"], output
        output += (job := box.invoke("read_job", {"job": job["job"]}))["output"]
    return output


def test_stopping_a_job_ends_its_whole_tree(shell, trusting_box, python):
    job = trusting_box.invoke("start_job", {"command": python(ORPHANS, "600")})
    pid = int(first_line(trusting_box, job).split()[1])
    assert psutil.pid_exists(pid)
    assert not trusting_box.invoke("stop_job", {"job": job["job"]})["running"]
    eventually(lambda: not psutil.pid_exists(pid))


def test_a_job_takes_input(shell, trusting_box, python):
    job = trusting_box.invoke("start_job", {"command": python("print(input().upper())")})
    job = trusting_box.invoke("write_job", {"job": job["job"], "text": "söhne"})
    assert first_line(trusting_box, job) == "SÖHNE\n"


def test_a_job_ends_when_deskhand_is_killed(monkeypatch, workspace, python):
    monkeypatch.setenv("DESKHAND_SHELL", "cmd")
    request = {"tool": "start_job", "args": {"command": python(ORPHANS, "600")}}
    argv, file = [sys.executable, "-m", "deskhand", "batch", "--yes"], workspace / "pid.tmp"
    with subprocess.Popen(argv, cwd=workspace, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as batch:
        batch.stdin.write(json.dumps(request).encode() + b"\n")
        batch.stdin.flush()
        pid = int(eventually(lambda: file.exists() and file.read_text()))
        batch.kill()
    eventually(lambda: not psutil.pid_exists(pid))


def test_a_command_asks_until_a_rule_allows_it(shell, box, home):
    with fails("DENIED", "no sandbox") as caught:
        box.invoke("execute_command", {"command": "echo one"})
    assert "deskhand policy allow" in caught.value.hint
    rules = '[[rule]]\naction = "allow"\ncommand = "echo"\n[[rule]]\naction = "deny"\ncommand = "Remove-Item"'
    (home / "policy.toml").write_text(rules)
    assert box.invoke("execute_command", {"command": "ECHO one", "timeout_ms": 120_000})["output"] == "one\n"
    with fails("DENIED", "no sandbox"):
        box.invoke("execute_command", {"command": "echo one | hostname"})
    with fails("DENIED", "denied by"):
        box.invoke("execute_command", {"command": "echo one | DEL a.txt"})


def test_the_model_is_told_which_shell(shell, cli):
    (tool,) = (tool for tool in cli("tools", "--json").data["tools"] if tool["name"] == "execute_command")
    assert shell in tool["input_schema"]["properties"]["command"]["description"]


def test_a_command_that_would_be_cut_short_is_refused(run, shell):
    with fails("LIMIT", "write_file"):
        run("echo " + '"' * 20_000)
    if shell == "cmd":
        with fails("INVALID_ARGS", "first line"):
            run("echo a\necho b")


def test_a_commands_changes_are_undone(run, shell, workspace, cli):
    (workspace / "Report.txt").write_text("kept")
    run({"cmd": "del report.txt & echo x> new.txt", "PowerShell": "rm report.txt; 'x' > new.txt"}[shell])
    assert [path.name for path in workspace.iterdir()] == ["new.txt"]
    assert cli("undo").status == 0
    assert {path.name: path.read_text() for path in workspace.iterdir()} == {"Report.txt": "kept"}


def test_a_process_is_listed_and_ended(trusting_box):
    with subprocess.Popen(
        [sys.executable, "-c", "input('a-mark-of-this-test')"], stdin=subprocess.PIPE
    ) as child:
        found = trusting_box.invoke("list_processes", {"name": "a-mark-of-this-test"})["processes"]
        assert child.pid in [each["pid"] for each in found]
        trusting_box.invoke("kill_process", {"pid": child.pid})
        assert child.poll() is not None
    assert "Windows" in trusting_box.invoke("system_info", {})["os"]


PARSER = """
$scripts = [IO.File]::ReadAllText("$pwd/scripts.json") | ConvertFrom-Json
$found = foreach ($script in $scripts) {
    $errors = $null
    $tree = [Management.Automation.Language.Parser]::ParseInput($script, [ref]$null, [ref]$errors)
    $commands = $tree.FindAll({ $args[0] -is [Management.Automation.Language.CommandAst] }, $true)
    @{ valid = -not $errors; names = @($commands | ForEach-Object { $_.GetCommandName() }) }
}
ConvertTo-Json @($found) -Compress
"""


@pytest.mark.timeout(900)
def test_no_command_that_powershells_own_parser_finds_is_missed(trusting_box, workspace):
    pieces = [*"  \n;|&'\"`(){}#=,.>‘”+", "zap", "zap", " zap ", "echo ", "$a", "$(", "@{", "@(", "1", "-eq "]
    pieces += [
        "@'\n",
        "\n'@",
        '@"\n',
        '\n"@',
        "<#",
        "#>",
        "if(1)",
        "return ",
        "[int]",
        "${a}",
        "::",
        "[",
        "]",
    ]
    chance = random.Random(1)
    scripts = [*PUSHES, *("".join(chance.choices(pieces, k=chance.randint(2, 8))) for _ in range(10_000))]
    (workspace / "scripts.json").write_text(json.dumps(scripts))
    command = {"command": f"& {{{PARSER}}} | Set-Content found.json -Encoding utf8", "timeout_ms": 800_000}
    assert trusting_box.invoke("execute_command", command) == {"exit_code": 0, "output": ""}
    found = json.loads((workspace / "found.json").read_text(encoding="utf-8-sig"))
    zapping = [
        script for script, it in zip(scripts, found, strict=True) if it["valid"] and "zap" in it["names"]
    ]
    assert len(zapping) > 50
    assert [script for script in zapping if not _sees_zap(script)] == []


def _sees_zap(script):
    return any(part.danger or part.words[:1] == ("zap",) for part in parts_in(script, "PowerShell"))
