"""Holds tables that version 1 read otherwise than today, each with a flow that logs its rows' `ID`.

`ledger-v1.sql` is the ledger that commit cb1438c wrote in entering the first rows of each. To make it again:

    python -m tests.stored.changed_readings PATH/TO/THAT/deskhand
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import openpyxl

from tests.stored.archive import ORIGIN

DUMP = Path(__file__).with_name("ledger-v1.sql")


@dataclass
class ChangedReading:
    """Holds a table, how many rows version 1 entered, and the `ID` of those that it left."""

    text: str
    entered: int
    left: str
    encoding: str | None = None  # for a CSV file; without it the table is a workbook
    formats: dict[str, str] = field(default_factory=dict)
    hidden: tuple[int, ...] = ()
    merged: tuple[str, ...] = ()

    def write(self, folder, name):
        """Write the table and its flow, and return the arguments of `run_flow`."""
        step = {"write_file": {"path": f"{name}.log", "content": "{{ ID }}", "mode": "append"}}
        (folder / f"{name}.yaml").write_text(json.dumps({"steps": [step]}))
        path = folder / f"{name}.{'csv' if self.encoding else 'xlsx'}"
        if self.encoding:
            path.write_bytes(self.text.encode(self.encoding))
        else:
            self._workbook().save(path)
        return {"flow": f"{name}.yaml", "data": path.name}

    def _workbook(self):
        book = openpyxl.Workbook()
        sheet = book.active
        for line in self.text.split("\n"):
            sheet.append(
                [float(it) if it.replace(".", "").isdigit() else it or None for it in line.split(",")]
            )
        for column, code in self.formats.items():
            for cell in sheet[column]:
                cell.number_format = code
        for row in self.hidden:
            sheet.row_dimensions[row].hidden = True
        for cells in self.merged:
            sheet.merge_cells(cells)
        return book


TABLES = {
    "shown": ChangedReading(
        "ID,No,Price,Rate\na,42,23.7881,0.125\nb,43,1234.5,0.2\nc,44,7,0.3",
        2,
        "c",
        formats={"B": '"INV-"0000', "C": "$#,##0.00", "D": "0%"},
    ),
    "rounded_alike": ChangedReading("ID,Price\na,1.001\na,1.002\na,1.003", 2, "a", formats={"B": "0.00"}),
    "filtered": ChangedReading("ID,Qty\na,1\nb,5\nc,9\nd,2\ne,4", 3, "e", hidden=(3, 5)),
    "merged": ChangedReading("Customer,ID\nAcme,a\n,b\n,c\nWest,d", 2, "cd", merged=("A2:A4",)),
    "merged_and_filtered": ChangedReading(
        "Customer,ID\nAcme,a\n,b\n,c\nWest,d", 2, "cd", merged=("A2:A4",), hidden=(2,)
    ),
    "two_rows": ChangedReading(
        "ID,Billing,\n,Street,City\na,1 High St,Leeds\nb,2 Low St,Hull", 2, "b", merged=("A1:A2", "B1:C1")
    ),
    "title": ChangedReading("Orders\n\nID,Qty\na,1\nb,5\n\nSource: us", 1, "b"),
    "totals": ChangedReading("ID,Qty\n,kg\na,4\nSubtotal,4\nb,9\nc,2\nTotal,15", 4, "c", "utf-8"),
    "pages": ChangedReading("ID,Qty\na,4\nPage 1 of 2,\nID,Qty\nb,9\nc,2", 4, "c", "utf-8"),
    "encoding": ChangedReading("ID,Name\na,Zoë\nb,Šťastný\nc,Žďár", 2, "c", "iso8859-2"),
    "apostrophe": ChangedReading("ID,Note\na,'=1+1\nb,x", 1, "b", "utf-8"),
}


def main(command):
    home, workspace = ORIGIN / "home", ORIGIN / "workspace"
    workspace.mkdir(parents=True)
    try:
        for name, table in TABLES.items():
            args = table.write(workspace, name) | {"limit": table.entered}
            call = [command, "call", "run_flow", json.dumps(args), "--yes"]
            subprocess.run(call, check=True, cwd=workspace, env=os.environ | {"DESKHAND_HOME": str(home)})
        with closing(sqlite3.connect(home / "state.db")) as database:
            lines = [line for line in database.iterdump() if line.startswith('INSERT INTO "ledger')]
        DUMP.write_text("\n".join(lines) + "\n")
    finally:
        shutil.rmtree(ORIGIN)


if __name__ == "__main__":
    main(sys.argv[1])
