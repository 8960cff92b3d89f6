"""The workflow's steps for Windows and macOS, as far as Linux can take them with those systems' packages."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from importlib import metadata

import pytest
import yaml

from fixtures.desktop import ROOT

pytestmark = [
    pytest.mark.full,
    pytest.mark.timeout(1800),  # the first run downloads each system's wheels
    pytest.mark.skipif(sys.platform != "linux", reason="on those systems the workflow itself does this"),
]

UV = shutil.which("uv") or ROOT / ".tools/uv/bin/uv"
JOBS = yaml.safe_load((ROOT / ".github/workflows/ci.yml").read_text())["jobs"]
STEPS = JOBS["test-others"]["steps"]
PYTHON = next(step["with"]["python-version"] for step in STEPS if "with" in step)
PLATFORMS = {"windows": ("win32", "x86_64-pc-windows-msvc"), "macos": ("darwin", "aarch64-apple-darwin")}


def run(*words, **variables):
    done = subprocess.run(words, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def step(start):
    """The words of the first step that starts so."""
    return next(shlex.split(each["run"]) for each in STEPS if each.get("run", "").startswith(start))


@pytest.fixture(scope="module", params=JOBS["test-others"]["strategy"]["matrix"]["os"])
def runner(request, tmp_path_factory):
    """A runner's `sys.platform`, and an environment with just the wheels that the workflow installs there."""
    system, version = request.param.split("-")
    platform, wheels = PLATFORMS[system]
    folder = tmp_path_factory.mktemp(system)
    run(UV, "venv", "--python", sys.executable, folder)
    target = (f"--python={folder}", f"--python-platform={wheels}", f"--python-version={PYTHON}")
    _, *install = step("uv pip install")
    run(UV, *install, *target, "--only-binary=:all:", MACOSX_DEPLOYMENT_TARGET=f"{version}.0")
    yield platform, folder
    shutil.rmtree(folder)


def installed(folder):
    sites = [str(site) for site in folder.glob("lib/*/site-packages")]
    return {each.name for each in metadata.distributions(path=sites)}


def test_the_code_type_checks_with_each_systems_own_packages(runner):
    platform, folder = runner
    assert "xa11y" in installed(folder)
    assert "xcffib" not in installed(folder)
    there = (
        f"--platform={platform}",
        f"--python-version={PYTHON}",
        f"--python-executable={folder}/bin/python",
    )
    run(sys.executable, "-m", *step("mypy"), *there, f"--cache-dir=.mypy_cache/{platform}")


def test_the_portable_tests_load_without_the_packages_that_a_system_lacks(runner):
    there = installed(runner[1])
    absent = [module for module, names in metadata.packages_distributions().items() if not there & {*names}]
    assert "xcffib" in absent
    code = f"import sys, pytest; sys.modules.update(dict.fromkeys({absent!r})); sys.exit(pytest.main())"
    _, *arguments = step("pytest")
    assert re.search(r"\d+ tests collected", run(sys.executable, "-c", code, *arguments, "--collect-only"))


@pytest.mark.parametrize("extras", [False, True], ids=["deskhand", "deskhand-full"])
@pytest.mark.parametrize("system", ["windows", "macos"])
def test_every_package_of_a_released_file_has_a_wheel_for_its_system(system, extras):
    targets = runpy.run_path(str(ROOT / "packaging/targets.py"))
    there = (
        f"--python-platform={targets['TARGETS'][system].wheels}",
        f"--python-version={targets['PYTHON']}",
    )
    wanted = ("pyproject.toml", "--constraint=requirements.txt", *["--all-extras"] * extras)
    variables = targets["wheel_variables"](extras=extras)
    pins = run(UV, "pip", "compile", *wanted, *there, "--only-binary=:all:", **variables)
    assert ("onnxruntime==" in pins) == extras


def test_the_workflow_uses_no_action_that_needs_node_20():
    # GitHub's runners have had no Node 20 since September 2026. These are the first versions for Node 24.
    oldest = {"checkout": 5, "setup-uv": 7, "upload-artifact": 6, "download-artifact": 7}
    used = {each["uses"] for job in JOBS.values() for each in job["steps"] if "uses" in each}
    versions = [use.partition("/")[2].split("@v") for use in used]
    assert [name for name, version in versions if int(version) < oldest[name]] == []
