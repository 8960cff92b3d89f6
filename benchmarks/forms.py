"""50 rows by fill_form, beside an xa11y script that keeps its elements, focuses each and checks each save."""

import csv
import json
import os
import sys
import time

import xa11y

import deskhand
from benchmarks.measure import show_ratio, show_times
from fixtures.desktop import ROOT, private_desktop
from fixtures.homes import scratch

FORM = str(ROOT / "fixtures/apps/form.py")
FIELDS = ["customer", "product", "quantity", "price", "city"]
COLUMNS = ["customer", "product name", "quantity", "unit price", "city"]
ROWS = [[f"Café {n} 北京", f"Lamp {n}", n + 1, n + 0.5, f"Town {n}"] for n in range(50)]
TARGETS = {"gtk3": 1, "gtk4": 1, "qt": 1}


def walk(element):
    yield element
    for child in element.children():
        yield from walk(child)


def by_hand(pid, toolkit, _workspace):
    """Knows this one form, reads nothing back and keeps no ledger."""
    elements = list(walk(xa11y.App.by_pid(pid).as_element()))
    fields = [each for each in elements if each.role in ("text_field", "spin_button")]
    fields = fields[::-1] if toolkit == "gtk3" else fields
    save = next(each for each in elements if each.role == "button" and "Save" in each.name)
    # An xa11y element never changes, and listing its siblings is the quickest way to read it afresh.
    around_status = next(each for each in elements if each.name == "Ready").parent()
    for number, row in enumerate(ROWS, 1):
        for field, cell in zip(fields, row, strict=True):
            if toolkit != "gtk4":  # where the tree cannot focus
                field.focus()
            (field.set_value if isinstance(cell, str) else field.set_numeric_value)(cell)
        save.press()
        while all(each.name != f"Saved record {number}" for each in around_status.children()):
            time.sleep(0.002)


def by_deskhand(_pid, _toolkit, workspace):
    with deskhand.Toolbox(workspace) as box:
        box.invoke("fill_form", {"window": "Entry form", "data": "rows.csv", "submit": "Save", "again": True})


def timed(desktop, enter, toolkit, workspace):
    out = workspace / "saved.jsonl"
    with desktop.program(
        FORM, toolkit, "--out", out, "--fields", ",".join(FIELDS), title="Entry form"
    ) as app:
        xa11y.App.by_pid(app.pid).locator("spin_button").first().wait_attached()
        started = time.perf_counter()
        enter(app.pid, toolkit, workspace)
        taken = (time.perf_counter() - started) * 1000
    saved = [list(json.loads(line).values()) for line in out.read_text(encoding="utf-8").splitlines()]
    out.unlink()
    if saved != ROWS:
        sys.exit(f"{enter.__name__} saved the wrong rows on {toolkit}")
    return taken


def main():
    with scratch() as workspace, private_desktop() as desktop:
        os.environ.update(desktop.env)
        with open(workspace / "rows.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([COLUMNS, *ROWS])
        timed(desktop, by_deskhand, "gtk3", workspace)  # loads deskhand's modules, as xa11y's are
        for toolkit in sys.argv[1:] or TARGETS:
            rounds = range(3 if toolkit == "gtk4" else 5)
            runs = [
                [timed(desktop, way, toolkit, workspace) for way in (by_deskhand, by_hand)] for _ in rounds
            ]
            ours, theirs = (sorted(times)[len(times) // 2] for times in zip(*runs, strict=True))
            show_times(f"50 rows of 5 fields, {toolkit}", {"fill_form": ours, "xa11y script": theirs})
            show_ratio("as fast as the script", theirs / ours, at_least=TARGETS[toolkit])


if __name__ == "__main__":
    main()
