"""50 rows by a flow, beside the same rows by fill_form. Each run must save exactly the table's rows."""

import csv
import json
import os
import statistics
import sys

import deskhand
from benchmarks.forms import COLUMNS, FIELDS, ROWS, by_deskhand, timed
from benchmarks.measure import show_ratio, show_times
from fixtures.desktop import private_desktop
from fixtures.homes import scratch

ROLES = ["textbox", "textbox", "spinbutton", "spinbutton", "combobox"]
ROUNDS = {"gtk3": 7, "qt": 1, "gtk4": 1}


def write_flow(path):
    """With the fallbacks and the expectation that `flow record` writes."""
    steps = [
        {
            "ui_set_value": {
                "window": "Entry form",
                "target": f"{role}:{name}",
                "value": f"{{{{ {name} }}}}",
            },
            "fallbacks": [{"label": name}],
        }
        for role, name in zip(ROLES, COLUMNS, strict=True)
    ]
    save = {"ui_click": {"window": "Entry form", "target": "button:Save"}, "expect": {"text": "Saved record"}}
    path.write_text(json.dumps({"steps": [*steps, save]}))


def by_flow(_pid, _toolkit, workspace):
    with deskhand.Toolbox(workspace) as box:
        box.invoke("run_flow", {"flow": "flow.yaml", "data": "rows.csv", "again": True})


def main():
    with scratch() as workspace, private_desktop() as desktop:
        os.environ.update(desktop.env)
        write_flow(workspace / "flow.yaml")
        with open(workspace / "rows.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([COLUMNS, *ROWS])
        ways = (by_flow, by_deskhand)
        for way in ways:  # loads their modules
            timed(desktop, way, "gtk3", workspace)
        for toolkit in sys.argv[1:] or ROUNDS:
            runs = [[timed(desktop, way, toolkit, workspace) for way in ways] for _ in range(ROUNDS[toolkit])]
            flow, form = map(statistics.median, zip(*runs, strict=True))
            show_times(f"50 rows of {len(FIELDS)} fields, {toolkit}", {"flow": flow, "fill_form": form})
            show_ratio("a flow's time over fill_form's", flow / form, at_most=1.5)


if __name__ == "__main__":
    main()
