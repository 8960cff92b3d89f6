"""Runs the tests for Windows on Linux, in Windows Python under Wine."""

import os
import re
import subprocess
import sys

import pytest

from tests.desktop.fixtures import ROOT, private_desktop
from tests.desktop.win32.building import BUILDS, BUILT, SOURCES, build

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

        def run(*words, **env):
            pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            done = subprocess.run([WINE, *words], env=base | env, cwd=ROOT, errors="replace", **pipes)
            assert done.returncode == 0, done.stdout
            return done.stdout

        yield run
        run("--stop")


def passes(wine, selection, **env):
    folders = ("tests/desktop/win32", "tests/desktop/contract")
    options = ("-q", "--tb=short", "-p", "no:cacheprovider", "-k", f"({selection}) and not under_wine")
    output = wine("-m", "pytest", *folders, *options, **env)
    assert re.search(r"^\d+ passed(?!.*skipped)", output, re.MULTILINE), output


def test_the_contract_holds_for_classic_controls(wine):
    passes(wine, "test_contract and messages")


@pytest.mark.parametrize("part", ["test_forms", "test_controls", "test_screen"])
def test_old_programs_are_operated(wine, part):
    passes(wine, part)


def test_an_ansi_program_on_chinese_windows(wine):
    chinese = {"LC_ALL": "zh_CN.UTF-8"}
    assert "cp936" in wine("-c", "import locale; print(locale.getencoding())", **chinese)
    passes(wine, "ansi_form", **chinese)


def test_a_display_at_200_percent(wine):
    wine(
        "reg.exe",
        "add",
        r"HKCU\Control Panel\Desktop",
        "/v",
        "LogPixels",
        "/t",
        "REG_DWORD",
        "/d",
        "192",
        "/f",
    )
    wine("--stop")
    passes(wine, "physical_pixels or knows_no_scaling or real_keys_and_clicks and messages", TEST_SCALE="2")
