"""Runs the tests for Windows on Linux, in Windows Python under Wine."""

import os
import re
import subprocess
import sys

import pytest

from fixtures.desktop import ROOT, private_desktop
from fixtures.windows_apps import BUILDS, BUILT, SOURCES, build

pytestmark = [
    pytest.mark.full,
    pytest.mark.timeout(3600),  # the first run installs Wine
    pytest.mark.skipif(sys.platform != "linux", reason="Wine is for Linux"),
]

WINE = ROOT / "scripts/wine"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for source in SOURCES.glob("*.c"):
        for flavour in BUILDS:
            build(source.stem, flavour, folder)
    return folder


@pytest.fixture
def wine(programs, tmp_path):
    """Runs scripts/wine in one fresh Windows, on a desktop of its own, and returns what it printed."""
    with private_desktop(screen="2560x1440") as desktop:
        base = os.environ | desktop.env | {"WINEPREFIX": str(tmp_path / "prefix"), BUILT: f"Z:{programs}"}
        base["WINEPATH"] = "Z:" + subprocess.check_output([WINE, "--powershell"], text=True).strip()

        def run(*words, **env):
            pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            done = subprocess.run([WINE, *words], env=base | env, cwd=ROOT, errors="replace", **pipes)
            assert done.returncode == 0, done.stdout
            return done.stdout

        yield run
        run("--stop")


def passes(wine, paths, selection="", *options, **env):
    options = (*options, "-q", "--tb=short", "-p", "no:cacheprovider", "-k", selection)
    output = wine("-m", "pytest", *(f"tests/{path}" for path in paths.split()), *options, **env)
    summary = re.search(r"^\d+ passed.*", output, re.MULTILINE)
    assert summary, output
    return summary[0]


@pytest.mark.parametrize(
    ("paths", "selection"),
    [
        ("shell/windows/test_commands.py", "not built_in"),  # Wine has no Windows PowerShell.
        # Wine has no junctions, and passes over a rename that changes only letter case.
        ("files/test_windows.py", "not junction and not only_case"),
        ("mcp/test_windows.py cli/resident/test_pipes.py", ""),
        ("desktop/platforms/test_contract.py", "messages"),
        ("desktop/platforms/windows/test_forms.py", ""),
        ("desktop/platforms/windows/test_controls.py", ""),
        ("desktop/platforms/windows/test_screen.py desktop/platforms/windows/test_uia.py", ""),
        ("desktop/platforms/windows/test_actions.py", ""),
        ("desktop/platforms/windows/test_wines_programs.py", ""),
    ],
)
def test_the_tests_for_windows_pass(wine, paths, selection):
    assert "skipped" not in passes(wine, paths, selection)


def test_the_portable_tests_that_ci_runs_on_other_systems_pass(wine):
    passes(wine, "", "", "-m", "not full", "@tests/portable.txt")


def test_chinese_windows(wine):
    chinese = {"LC_ALL": "zh_CN.UTF-8"}
    assert "cp936" in wine("-c", "import locale; print(locale.getencoding())", **chinese)
    paths = "desktop/platforms/windows/test_forms.py shell/windows/test_commands.py"
    passes(wine, paths, "ansi_form or chinese", **chinese)


def test_a_display_at_200_percent(wine):
    setting = r"add|HKCU\Control Panel\Desktop|/v|LogPixels|/t|REG_DWORD|/d|192|/f"
    wine("reg.exe", *setting.split("|"))
    wine("--stop")
    selection = "physical_pixels or knows_no_scaling or real_keys_and_clicks and messages"
    passes(wine, "desktop/platforms/windows desktop/platforms/test_contract.py", selection, TEST_SCALE="2")
