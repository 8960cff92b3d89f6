"""The Python package works with no checkout, when installed afresh from a wheel or a git URL."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import openpyxl
import pytest

from fixtures.desktop import ROOT
from tests.page.served import web

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

UV = shutil.which("uv") or ROOT / ".tools/uv/bin/uv"


def run(*words, cwd):
    return subprocess.check_output(words, cwd=cwd, stdin=subprocess.DEVNULL, encoding="utf-8")


@pytest.fixture(scope="module", params=["wheel", "git"])
def programs(request, tmp_path_factory):
    """The folder of programs in an environment that has deskhand, with no extras, and what it depends on."""
    folder = tmp_path_factory.mktemp(request.param)
    url = f"git+{ROOT.as_uri()}"  # its last commit
    if request.param == "wheel":
        run(UV, "-q", "build", "--out-dir", folder, ROOT, cwd=folder)  # by way of the source archive
        url = next(folder.glob("*.whl")).as_uri()
    run(UV, "-q", "venv", "--python", ">=3.11", "venv", cwd=folder)
    pins = ("--constraint", ROOT / "requirements.txt")
    run(UV, "-q", "pip", "install", "--python", "venv", *pins, f"deskhand @ {url}", cwd=folder)
    return folder / "venv" / ("Scripts" if os.name == "nt" else "bin")


@pytest.fixture(autouse=True)
def _no_checkout_on_the_path(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


def committed(folder):
    """The names of the files that the last commit has in a folder of the package."""
    return run("git", "ls-tree", "-r", "--name-only", "HEAD", cwd=ROOT / "src/deskhand" / folder).splitlines()


def test_every_file_of_the_package_is_installed(programs, workspace):
    script = "import deskhand; print(deskhand.__path__[0])"
    package = Path(run(programs / "python", "-c", script, cwd=workspace).strip())
    assert package.is_relative_to(programs.parent)
    names = committed(".")
    assert {".js", ".mo"} <= {Path(name).suffix for name in names}
    assert [name for name in names if not (package / name).is_file()] == []


def test_it_merges_two_tables_into_a_workbook_and_undoes_that(programs, workspace):
    (workspace / "january.csv").write_text("Customer,Amount\nAcme,10\nBolt,5\n")
    (workspace / "february.csv").write_text("Customer,Amount\nAcme,7\n")
    sql = "SELECT Customer, sum(Amount) AS Total FROM t GROUP BY 1 ORDER BY 1"
    job = json.dumps({"sql": sql, "tables": {"t": "*.csv"}, "output": "totals.xlsx"})

    run(programs / "deskhand", "call", "query_table", job, cwd=workspace)
    sheet = openpyxl.load_workbook(workspace / "totals.xlsx").active
    assert list(sheet.values) == [("Customer", "Total"), ("Acme", 17), ("Bolt", 5)]

    run(programs / "deskhand", "undo", cwd=workspace)
    assert sorted(path.name for path in workspace.iterdir()) == ["february.csv", "january.csv"]


def test_it_serves_the_page_with_its_scripts_and_styles(programs, workspace):
    names = [name for name in committed("page/static") if name.endswith((".js", ".css", ".svg"))]
    assert "app.js" in names
    with web(workspace, python=programs / "python") as page:
        assert "app.js" in page.http.get(page.address).text
        missing = [name for name in names if page.http.get(f"/{page.token}/static/{name}").status_code != 200]
    assert missing == []


@pytest.mark.parametrize(("language", "is_chinese"), [("zh", True), ("en", False)])
def test_it_speaks_the_chosen_language(programs, workspace, monkeypatch, language, is_chinese):
    monkeypatch.setenv("DESKHAND_LANGUAGE", language)
    done = subprocess.run(
        [programs / "deskhand", "undo"], cwd=workspace, capture_output=True, encoding="utf-8"
    )
    assert "NOT_FOUND" in done.stderr
    assert bool(re.search("[\u4e00-\u9fff]", done.stderr)) == is_chinese
