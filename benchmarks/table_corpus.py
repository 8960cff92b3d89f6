"""Reads each table in a folder with `read_table`, and compares it with what csvkit's `in2csv` makes of it.

Usage: python -m benchmarks.table_corpus FOLDER, with `in2csv` on the PATH

The figures in docs/tables.md are for the CSV, TSV, XLS, XLSX and DBF files in csvkit's `examples` folder.
Where the two differ, a model judged by the file's bytes, csvkit's expected output or Calc, which agrees on
every cell of the nine XLS and XLSX files. In those files csvkit needs an argument for the encoding, the sheet
or the header's row, names or refuses empty columns, or respells a value. The refused files are malformed on
purpose: two have a row that is too long, and one has a NUL. Three files have numbers and no header. Both
programs take their first row for one, and deskhand says so in a note.
"""

import csv
import io
import re
import subprocess
import sys
from pathlib import Path

from benchmarks.measure import report_verdicts
from deskhand import Toolbox

SUFFIXES = {".csv", ".tsv", ".xls", ".xlsx", ".dbf"}


def filled(rows: list[list[str]]) -> list[list[str]]:
    """Drop the empty rows, the empty cells at a row's end, and the spaces around a cell."""
    lines = ("\0".join(cell.strip() for cell in row).rstrip("\0") for row in rows)
    return [line.split("\0") for line in lines if line]


def peer_rows(path: Path) -> list[list[str]] | None:
    """Return csvkit's reading of a file, or None if it refuses it."""
    options = {".csv": ["-I", "--blanks"], ".tsv": ["-I", "--blanks", "-f", "csv", "-t"], ".dbf": []}
    done = subprocess.run(
        ["in2csv", *options.get(path.suffix, ["-I"]), path], capture_output=True, check=False
    )
    return (
        None if done.returncode else filled(list(csv.reader(io.StringIO(done.stdout.decode(), newline=""))))
    )


def judge(box: Toolbox, path: Path) -> tuple[str, str]:
    """Return the verdict on a file, and the first row that differs."""
    table = box.invoke("read_table", {"path": str(path), "limit": 10**6})
    names = [re.sub(r"^column \d+$", "", name) for name in table["columns"]]
    ours, theirs = filled([names, *table["rows"]]), peer_rows(path)
    if theirs is None:
        return "not read by csvkit", ""
    first = next((it for it in zip(ours, theirs, strict=False) if it[0] != it[1]), "")
    return "same" if ours == theirs else "different", str(first)


def main(folder: Path) -> None:
    paths = sorted(it for it in folder.resolve().rglob("*") if it.suffix in SUFFIXES)
    with Toolbox(folder) as box:
        report_verdicts(paths, lambda path: judge(box, path))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
