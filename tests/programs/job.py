"""A table to enter into a running program, and the way to judge the result."""

import csv
from collections.abc import Callable
from dataclasses import dataclass

from tests.desktop.fixtures import Program

TABLE = "rows.csv"


@dataclass
class Job:
    program: Program
    columns: list[str]
    rows: list[list[str]]
    arguments: dict  # of `fill_form`, which finds the table in the workspace
    records: Callable[[], list]  # reads the program's own file
    expected: list  # what `records` returns once every row is saved

    def write_table(self, workspace):
        with open(workspace / self.arguments["data"], "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([self.columns, *self.rows])
