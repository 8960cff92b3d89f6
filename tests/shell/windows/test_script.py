"""The script for Windows PowerShell 5.1. That cannot run here, so PowerShell 7 runs and parses it."""

import json
import os
import random
import subprocess
import sys
import tempfile
from itertools import product

import pytest

from deskhand.shell import dialects
from deskhand.shell.command_parts import parts_in
from deskhand.shell.windows import script
from fixtures.errors import fails
from fixtures.machines import from_conda
from tests.shell.windows.scripts import CHAINS, PUSHES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="on Windows, test_commands.py runs these")


@pytest.fixture
def stock_windows(tmp_path, monkeypatch):
    """A system with the files of Windows PowerShell, and no PowerShell 7. Returns a folder on its PATH."""
    (tmp_path / "System32/WindowsPowerShell/v1.0/Modules").mkdir(parents=True)
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(dialects, "current", lambda: "PowerShell")
    return tmp_path


@pytest.fixture(scope="module")
def pwsh():
    """Runs PowerShell 7 with these arguments."""
    folder = from_conda("powershell")
    offline = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    variables = offline | {"DOTNET_ROOT": str(folder / "lib/dotnet"), "PATH": f"{folder}/bin:{os.defpath}"}

    def run(*words, cwd=None):
        argv = [folder / "bin/pwsh", *words]
        return subprocess.run(argv, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)

    return run


def test_only_windows_powershell_gets_its_chains_rewritten(stock_windows):
    assert "&&" not in dialects.argv("cd app && npm test")[-1]
    (stock_windows / "pwsh.exe").touch()
    assert "\ncd app && npm test\n" in dialects.argv("cd app && npm test")[-1]


def test_scripts_such_as_npm_are_allowed_for_that_process_alone(stock_windows):
    *options, text = dialects.argv("npm test")
    assert options[-3:] == ["-ExecutionPolicy", "Bypass", "-Command"]
    assert "ExecutionPolicy" not in text


def test_the_shell_is_named_with_its_version(stock_windows):
    assert dialects.title() == "Windows PowerShell 5.1"
    (stock_windows / "pwsh.exe").touch()
    assert dialects.title() == "PowerShell 7"


def test_a_command_that_its_rewrite_makes_too_long_is_refused(stock_windows):
    dialects.check("echo " + "a" * 29_990)
    with fails("LIMIT", "&&"):
        dialects.check(" && ".join(["ls"] * 1000))


@pytest.mark.parametrize(
    "command",
    [
        "echo 'a && b' \"c || d\" # e && f",
        "echo @'\na && b\n'@",
        'cmd /c "a && b"',
        "echo a`&`&b",
        "echo a &&",
        "echo a && 'b",
        "(git status).Length; (ls)",
        "$log = git log 2>&1",
        "git log 2>&1 | sls fix",
        "git log > log.txt 2>&1",
    ],
)
def test_what_is_no_chain_stays_as_it_is(command):
    assert script.for_version_5(command) == command


def test_stderr_is_not_redirected_where_that_would_only_turn_it_into_errors():
    assert script.for_version_5("npm test 2>&1; python2>&1") == "npm test ; python2>&1"


@pytest.mark.full
@pytest.mark.timeout(900)
@pytest.mark.parametrize(("command", "output", "status"), CHAINS)
def test_a_chain_runs_what_it_should_and_keeps_the_exit_code(pwsh, command, output, status):
    command = command.replace("PYTHON", f"& '{sys.executable}'")
    arguments = script.arguments(command, is_version_5=True)
    assert parse(pwsh, arguments[-1:])[0]["chains"] == 0
    done = pwsh(*arguments)
    assert (done.stdout.split(), done.returncode, done.stderr) == (output.split(), status, "")


@pytest.mark.full
@pytest.mark.timeout(900)
def test_every_short_chain_does_what_powershell_7_does_with_it(pwsh, tmp_path):
    shapes = ["{} @ {} @ {}", "({} @ {}) @ {}", "{} @ ({} @ {})", "({}) @\n{} | % {{ $_ }} @ {} # end"]
    chains = [
        shape.format(*(f"/bin/sh -c 'echo {place}; exit {code}'" for place, code in enumerate(codes)))
        .replace("@", first, 1)
        .replace("@", second)
        for shape, codes, first, second in product(shapes, product("03", repeat=3), *[("&&", "||")] * 2)
    ]
    whole = "".join(f'{chain}\n"$? $LASTEXITCODE"\n' for chain in chains)
    outputs = []
    for is_version_5 in (False, True):
        (tmp_path / "all.ps1").write_text(text := script.arguments(whole, is_version_5=is_version_5)[-1])
        assert ("&&" in text) != is_version_5
        outputs.append(pwsh("-NoProfile", "-File", tmp_path / "all.ps1").stdout)
    assert outputs[0].count("True") + outputs[0].count("False") == len(chains)
    assert outputs[1] == outputs[0]


PARSER = """
$found = foreach ($script in [IO.File]::ReadAllText('SCRIPTS') | ConvertFrom-Json) {
    $errors = $null
    $tree = [Management.Automation.Language.Parser]::ParseInput($script, [ref]$null, [ref]$errors)
    $chains = $tree.FindAll({ $args[0] -is [Management.Automation.Language.PipelineChainAst] }, $true)
    $commands = $tree.FindAll({ $args[0] -is [Management.Automation.Language.CommandAst] }, $true)
    @{ valid = -not $errors; chains = $chains.Count; names = @($commands | % { $_.GetCommandName() }) }
}
ConvertTo-Json @($found) -Compress
"""


def parse(pwsh, scripts):
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(scripts, file)
        file.flush()
        return json.loads(pwsh("-NoProfile", "-Command", PARSER.replace("SCRIPTS", file.name)).stdout)


@pytest.mark.full
@pytest.mark.timeout(900)
def test_the_policy_sees_every_command_that_the_rewritten_script_runs(pwsh):
    pieces = [*"  \n;|&'\"`(){}#=,.>‘”", "zap", " zap ", "echo ", "$a", "$(", "@{", "<#", "#>", " 2>&1", "1"]
    pieces += ["&&", "||", " && ", " || ", "a && ", " || b", "(zap)", "('zap')", "if(1)", "@'\n", "\n'@"]
    chance = random.Random(1)
    written = [*PUSHES, *("".join(chance.choices(pieces, k=chance.randint(3, 8))) for _ in range(100_000))]
    changed = {text: new for text in written if (new := script.for_version_5(text)) != text}
    found = dict(zip(changed, parse(pwsh, list(changed.values())), strict=True))
    zapping = [text for text, it in found.items() if it["valid"] and "zap" in it["names"]]
    assert len(zapping) > 200
    for text in zapping:
        assert any(part.danger or part.words[:1] == ("zap",) for part in parts_in(text, "PowerShell")), text
