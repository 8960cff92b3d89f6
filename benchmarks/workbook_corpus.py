"""Reads each workbook in a folder, and compares every cell with what LibreOffice Calc finds there.

Usage: python -m benchmarks.workbook_corpus FOLDER

The figures in docs/tables.md leave out eight of calamine's crash and security files, and one of over 4 MB.
Where deskhand and Calc differ, a model judged by python-calamine's, openpyxl's or xlrd's reading, or by the
file's XML. In those files Calc recalculates a formula, drops a text or its white space, puts dates of early
1900 a day before Excel's, shows a truth value as a date or 0.5 as `.5`, rounds a half cent down, or cannot
open the file. Of the refused files, four are encrypted, one has a wrong checksum, and one is an XLS whose
formulas were never calculated.
"""

import math
import re
import sys
from datetime import datetime
from pathlib import Path

from benchmarks.measure import report_verdicts
from deskhand.tables.addresses import address
from deskhand.tables.workbooks import open_sheets
from fixtures.libreoffice import CalcCell, open_in_calc

SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".dbf"}
EMPTY = CalcCell("", "string", "", "")

Cells = dict[tuple[int, int], str]


def read(path: Path, raw: bool) -> dict[str, Cells]:
    """Return the filled cells of each sheet, hidden or not."""
    with open_sheets(path.read_bytes(), path.name, raw=raw) as sheets:
        return {
            sheet.name: {
                (row, column): text
                for row, cells in sheet.read().rows
                for column, text in enumerate(cells, 1)
                if text
            }
            for sheet in sheets
        }


def digits(text: str) -> str:
    """Keep a number's digits and its sign, which a sheet may show as brackets."""
    found = re.sub(r"[^\d.]", "", text).strip(".").lstrip("0")
    return "-" * bool(found.strip("0.") and re.search(r"^[^\w]*[-(]", text)) + found


def seconds(text: str) -> float:
    """Count the seconds in `36:00:00` or `PT36H00M00S`."""
    hours, minutes, rest = map(float, re.findall(r"[\d.]+", text))
    return (hours * 3600 + minutes * 60 + rest) * (-1 if text.startswith("-") else 1)


def agrees(shown: str, stored: str, calc: CalcCell) -> bool:
    """Tell whether a cell's stored value is Calc's, and a text or number is also shown as Calc shows it."""
    if shown in ("TRUE", "FALSE") and calc.kind in ("boolean", "float"):
        return (shown == "TRUE") == (calc.value in ("true", "1"))
    if calc.kind == "date":
        return abs(datetime.fromisoformat(stored) - datetime.fromisoformat(calc.value)).total_seconds() < 1
    if calc.kind == "time":
        return abs(seconds(stored) - seconds(calc.value)) < 1
    if calc.kind in ("float", "currency", "percentage"):
        is_unformatted = shown == stored and len(digits(calc.shown)) > 9  # Calc cuts it to fit its column
        is_close = math.isclose(float(stored), float(calc.value), rel_tol=1e-13)
        return is_close and (is_unformatted or digits(shown) == digits(calc.shown))
    return shown.replace("\r\n", "\n").replace("\r", "\n") == calc.shown


def differences(path: Path, calc: dict[str, dict[tuple[int, int], CalcCell]]) -> list[str]:
    """Describe each cell that is not as Calc has it."""
    shown, stored, found = read(path, raw=False), read(path, raw=True), []
    # Calc also lists what a workbook remembers of the files that it links to.
    for name in sorted({*shown, *(it for it in calc if not it.startswith("'file:"))}):
        ours, theirs = shown.get(name, {}), calc.get(name, {})
        for place in sorted({*ours, *theirs}):
            text, cell = ours.get(place, ""), theirs.get(place, EMPTY)
            try:
                is_same = agrees(text, stored.get(name, {}).get(place, ""), cell)
            except ValueError:
                is_same = False
            if not is_same:
                found.append(f"{name}!{address(*place)} {text[:50]!r}, Calc {cell.shown[:50]!r}")
    return found


def main(folder: Path) -> None:
    in_calc = open_in_calc(sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES))

    def judge(path: Path) -> tuple[str, str]:
        calc = in_calc[path]
        found = differences(path, calc or {})
        verdict = "not opened by Calc" if calc is None else "different" if found else "same"
        return verdict, f"{len(found)} cells: {'; '.join(found[:4])}"

    report_verdicts(in_calc, judge)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
