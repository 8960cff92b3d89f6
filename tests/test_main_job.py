"""One sentence in, 50 rows in a real program, with the real embedded model."""

import os
import re
import shutil
import subprocess

import pytest

from examples.homebank.check import table_rows, transactions
from fixtures.desktop import ROOT
from fixtures.main_job import MOST_MODEL_CALLS, ORDERS, WORDINGS, attempts, rows

pytestmark = [pytest.mark.full, pytest.mark.timeout(3600)]


def test_the_demo_passes_its_own_check_in_few_model_calls(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path / "settings")}
    done = subprocess.run([ROOT / "scripts/demo"], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    [document] = tmp_path.glob("deskhand-demo.*/accounts.xhb")
    wanted = table_rows(ROOT / "examples/homebank/transactions.csv")
    assert len(wanted) == 50
    assert transactions(document) == wanted
    assert not (tmp_path / "settings/homebank").exists()
    assert int(re.search(r"model calls: (\d+)", done.stderr)[1]) <= MOST_MODEL_CALLS


def test_at_least_eight_of_ten_wordings_work_among_other_files_and_windows(desktop):
    tried = list(attempts(desktop, WORDINGS["check"]))
    print(*tried, sep="\n")
    assert sum(attempt.passed for attempt in tried) >= 8


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_deskhand_does_the_job_outside_the_checkout(source, launch, workspace, tmp_path):
    def uv(*words):
        subprocess.run(
            [shutil.which("uv") or ROOT / ".tools/uv/bin/uv", "-q", *words], cwd=tmp_path, check=True
        )

    if source == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path, ROOT)
    url = next(tmp_path.glob("*.whl")).as_uri() if source == "wheel" else f"git+{ROOT.as_uri()}"
    uv("venv", "--python", ">=3.11", "venv")
    uv(
        "pip",
        "install",
        "--python",
        "venv",
        "--constraint",
        ROOT / "requirements.txt",
        f"deskhand[local] @ {url}",
    )

    shutil.copy(ORDERS / "orders.csv", workspace)
    launch(ORDERS / "orders_app.py", tmp_path / "saved.csv", title="^Orders$")
    command = [tmp_path / "venv/bin/deskhand", "run", "--mode", "auto", WORDINGS["tuning"][0]]
    subprocess.run([*command, "--max-steps", str(MOST_MODEL_CALLS)], cwd=workspace, check=True)
    assert rows(tmp_path / "saved.csv") == rows(ORDERS / "orders.csv")[:51]
