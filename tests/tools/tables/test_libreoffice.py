"""LibreOffice opens every table file that a quick test writes through a tool, and finds the right values.

Those tests check what is stored, so this one checks that Calc reads what is stored, and computes the same.
"""

import csv
import io
import os
import re
import subprocess
import sys
from datetime import datetime, time, timedelta

import openpyxl
import pytest
from openpyxl.utils.escape import unescape

from deskhand.tables.cell_types import EPOCH
from fixtures.desktop import ROOT
from fixtures.libreoffice import csv_dialect, open_in_calc

WRITES_TABLES = re.compile(
    r"""write_table|edit_table|sales\.(edit|append)|(output|results)["'=].*\.(csv|xlsx)"""
)


@pytest.mark.full
@pytest.mark.timeout(1200)
def test_calc_finds_the_stored_values_in_every_written_table(tmp_path):
    tests = [it for it in (ROOT / "tests").rglob("test_*.py") if WRITES_TABLES.search(it.read_text("utf-8"))]
    (kept := tmp_path / "kept").mkdir()
    options = ["-q", "-m", "not full", "-p", "fixtures.written_tables", "--basetemp", tmp_path / "work"]
    command = [sys.executable, "-m", "pytest", *options, *tests]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | {"KEPT_TABLES": str(kept)}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:]
    paths = sorted({path.read_bytes(): path for path in kept.iterdir()}.values())
    assert len(paths) > 100
    faults = []
    for path, sheets in open_in_calc(paths).items():
        assert sheets, f"{path.name} did not open"
        compare = compare_workbook if path.suffix in (".xlsx", ".xlsm") else compare_csv
        faults += [(path.name, *fault) for fault in compare(path, sheets)]
    assert faults == []


def compare_workbook(path, sheets):
    formulas, values = (openpyxl.load_workbook(path, data_only=flag) for flag in (False, True))
    assert list(sheets) == values.sheetnames
    for name, seen in sheets.items():
        stored = {(it.row, it.column): it.value for row in values[name] for it in row if it.value is not None}
        for at in {*stored, *seen}:
            is_formula = formulas[name].cell(*at).data_type == "f"
            if is_formula and at in seen and seen[at].shown == "#NAME?":
                continue  # a test's made-up function
            has_formula = at in seen and seen[at].formula not in ("", "of:=TRUE()", "of:=FALSE()")
            if at not in seen or has_formula != is_formula or not agrees(stored.get(at), seen[at]):
                yield name, at, stored.get(at), seen.get(at)


def agrees(stored, cell):
    match stored:
        case bool():
            return cell.value in (("true", "1") if stored else ("false", "0"))
        case int() | float() if cell.kind == "date":  # Calc shows a difference of dates as a date
            return bool(cell.formula) and datetime.fromisoformat(cell.value) == EPOCH + timedelta(stored)
        case int() | float():
            return cell.kind != "string" and float(cell.value) == pytest.approx(stored, rel=1e-12)
        case datetime():
            return cell.kind == "date" and datetime.fromisoformat(cell.value) == stored
        case time():
            return cell.value == f"PT{stored:%HH%MM%SS}"
    return cell.kind == "string" and as_calc_keeps(cell.shown) == as_calc_keeps(unescape(stored or ""))


def compare_csv(path, sheets):
    [seen] = sheets.values()
    encoding, separator = csv_dialect(path)
    records = csv.reader(io.StringIO(path.read_bytes().decode(encoding), newline=""), delimiter=separator)
    stored = {(y, x): text for y, row in enumerate(records, 1) for x, text in enumerate(row, 1) if text}
    for at in {*stored, *seen}:
        cell = seen.get(at)
        # Calc decides for itself that 007 is a number, as a CSV file has no types.
        is_text = cell and cell.kind == "string"
        if (
            at not in stored
            or not cell
            or cell.formula
            or (is_text and as_calc_keeps(cell.shown) != as_calc_keeps(stored[at]))
        ):
            yield at, stored.get(at), cell
        elif re.fullmatch(r"-?\d{1,15}(\.\d+)?", stored[at]) and float(cell.value) != float(stored[at]):
            yield at, stored[at], cell


def as_calc_keeps(text):
    """Calc has one kind of line end, and drops the tabs from a cell of several lines."""
    return text.replace("\r\n", "\n").replace("\t", "") if "\n" in text else text
