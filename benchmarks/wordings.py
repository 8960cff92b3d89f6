"""How many wordings of the main job the embedded model gets exactly right, among other files and windows.

Usage: python -m benchmarks.wordings [tuning|held-out] [MODEL]
The wordings are model-written. The held-out ones were never used for tuning.
"""

import csv
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import scratch
from deskhand import config, events
from deskhand.agent.task import run_task
from deskhand.assemble import open_gate
from deskhand.errors import DeskhandError
from deskhand.models.messages import Model
from deskhand.models.providers import open_model
from deskhand.models.roles import Choices, Roster
from tests.desktop.fixtures import ROOT, Desktop, private_desktop

ORDERS = ROOT / "examples/orders"
MOST_MODEL_CALLS = 3
WORDINGS = {
    "tuning": (
        "Enter the first 50 rows of orders.csv into the Orders form and save each one",
        "Type the first 50 orders from orders.csv into the Orders window, saving after each",
        "Fill in the Orders form with rows 1 to 50 of orders.csv",
        "I need the top 50 lines of orders.csv keyed into Orders. Press Save for every one.",
        "orders.csv has this week's orders. Put the first fifty into the Orders program.",
        "Copy 50 records from the orders spreadsheet to the order entry window and save them",
        "Please do the data entry: orders.csv -> Orders app, only the first 50 rows",
        "Using the Orders window, add each of the first 50 entries in orders.csv and click Save",
        "import first 50 rows orders.csv into orders",
        "Can you submit the first 50 rows in orders.csv through the Orders form?",
        "Take the first 50 rows of orders.csv and enter them in the Orders form, saving each",
        "Input rows 1-50 from orders.csv into the Orders application and save every row",
        "The Orders window is open. Key in the first 50 orders listed in orders.csv.",
        "For each of the first 50 rows in orders.csv, fill out the Orders form and hit Save",
        "Transfer the first fifty records of orders.csv into the Orders form",
        "Load 50 rows from orders.csv into Orders, starting at the top, and save each of them",
        "Would you put the first 50 orders from the orders CSV file into the Orders form for me?",
        "Register the first 50 lines of orders.csv in the Orders program",
        "orders form: enter + save the first 50 rows of orders.csv",
        "Populate the Orders form from orders.csv, stopping after 50 rows",
    ),
    "held-out": (
        "Go through orders.csv and save its first 50 rows with the Orders form",
        "The first 50 records in orders.csv need to go into the Orders window. Save each.",
        "Could you key 50 orders from orders.csv into the Orders form? Start from the first row.",
        "Feed the top 50 rows of orders.csv to the Orders app, one at a time",
        "In the Orders program, create an order for each of the first 50 lines of orders.csv",
        "Book rows 1 through 50 of the orders table into the Orders form",
        "Data entry job: the file is orders.csv, the window is Orders, and I only want the first 50 rows",
        "Please add the first fifty rows of orders.csv to Orders and press Save after every row",
        "enter 50 rows from orders.csv in the orders form",
        "Record the first 50 orders in orders.csv using the Orders form",
    ),
}
OTHER_FILES = {
    "customers.csv": "customer,product,quantity\nAcme,Tea,1\n",
    "old/orders-2023.csv": "order_no,customer,product,quantity,country,urgent\n00001,Acme,Tea,1,France,no\n",
    "prices.tsv": "product\tprice\nTea\t3.50\n",
    "notes.txt": "Ring the supplier on Monday.\n",
    "README.md": "# Sales\n",
}


@dataclass
class Attempt:
    exact: bool
    model_calls: int
    story: list[str]

    @property
    def passed(self) -> bool:
        return self.exact and self.model_calls <= MOST_MODEL_CALLS


def attempts(desktop: Desktop, wordings: tuple[str, ...], spec: str | None = None) -> Iterator[Attempt]:
    """One engine serves them all. Each has a new home, workspace and Orders program."""
    with (
        scratch() as elsewhere,
        closing(open_model(config.load(), spec)) as model,
        desktop.program("mousepad", "--disable-server", title="Mousepad"),
        desktop.program(
            *(ROOT / "tests/apps/form.py", "gtk3", "--title", "Customers", "--out", elsewhere / "rows.jsonl"),
            title="Customers",
        ),
    ):
        for wording in wordings:
            yield _attempt(desktop, model, wording)


def _attempt(desktop: Desktop, model: Model, wording: str) -> Attempt:
    seen: list[events.Event] = []
    with scratch() as workspace:
        shutil.copy(ORDERS / "orders.csv", workspace)
        for name, content in OTHER_FILES.items():
            (workspace / name).parent.mkdir(exist_ok=True)
            (workspace / name).write_text(content)
        saved = workspace.parent / "saved.csv"
        with desktop.program(ORDERS / "orders_app.py", saved, title="^Orders$"), open_gate(workspace) as gate:
            gate.resource(Roster).borrow(model)
            try:
                run_task(gate, "run", wording, None, Choices(max_steps=MOST_MODEL_CALLS), seen.append)
                answered = True
            except DeskhandError:
                answered = False
        exact = saved.exists() and rows(saved) == rows(ORDERS / "orders.csv")[:51]
    replies = [event for event in seen if isinstance(event, events.Replied)]
    story = [f"{call.name} {call.args}" for reply in replies for call in reply.calls]
    return Attempt(exact, len(replies) + (not answered), [*story, seen[-1].text])


def rows(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def main() -> None:
    name = sys.argv[1] if sys.argv[1:] else "held-out"
    passed, began = 0, time.monotonic()
    with private_desktop() as desktop:
        os.environ.update(desktop.env)
        for wording, attempt in zip(
            WORDINGS[name], attempts(desktop, WORDINGS[name], *sys.argv[2:3]), strict=True
        ):
            passed += attempt.passed
            print(
                f"{'pass' if attempt.passed else 'FAIL'}: {wording}", *attempt.story, sep="\n    ", flush=True
            )
    print(f"{name}: {passed} of {len(WORDINGS[name])} (target 8), in {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
