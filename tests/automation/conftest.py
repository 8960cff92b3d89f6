import csv
import itertools
import json
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from fixtures.desktop import ROOT, eventually
from fixtures.programs import tryton
from tests.automation.person import Person

FORM = ROOT / "fixtures/apps/form.py"
TITLES = (f"Entry {chr(65 + n // 26)}{chr(65 + n % 26)}" for n in itertools.count())


@dataclass
class RunningForm:
    title: str
    out: Path
    program: object

    @property
    def rows(self):
        """What the program itself saved."""
        return [json.loads(line) for line in self.out.read_text().splitlines()] if self.out.exists() else []

    @property
    def customers(self):
        return [row["customer"] for row in self.rows]

    def args(self, **more):
        return {"window": self.title, "data": "rows.csv", "submit": "Save", **more}


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """Tryton's database, which is slow to make. Each test works on a copy."""
    return tryton.make_database(tmp_path_factory.mktemp("tryton"))


@pytest.fixture
def form(launch, box, tmp_path):
    """Starts fixtures/apps/form.py. By default it has two text fields."""

    def start(*options, toolkit="gtk3", fields="customer,product", title=None):
        title = title or next(TITLES)
        out = tmp_path / f"{title}.jsonl"
        program = launch(
            str(FORM), toolkit, "--out", out, "--title", title, "--fields", fields, *options, title=title
        )
        eventually(lambda: _has_tree(box, title), "the form's tree")
        return RunningForm(title, out, program)

    return start


def _has_tree(box, title):
    from deskhand import DeskhandError

    try:
        return box.invoke("ui_find", {"window": title, "role": "button"})["matches"]
    except DeskhandError:
        return False


@pytest.fixture
def table(workspace):
    """Writes rows.csv, from rows or from the customers' names alone."""

    def write(*rows, columns=("customer", "product_name")):
        with open(workspace / "rows.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(
                [columns, *([row, "Lamp"] if isinstance(row, str) else row for row in rows)]
            )

    return write


@pytest.fixture
def person(desktop):
    with closing(Person(desktop)) as someone:
        yield someone
