"""Grouping a CSV file of a million rows with `query_table`, beside pandas. Both must give the same sums."""

import random
import subprocess
import sys
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import pandas as pd

import deskhand
from benchmarks.measure import medians, show_ratio, show_times
from fixtures.homes import scratch

ROWS = 1_000_000
MOST_MEGABYTES = 300
REGIONS = ["North", "South", "East", "West", "Zürich", "北京", "São Paulo", "Kraków"]
# What to group by, each with its number of groups.
GROUPS = {"Region": len(REGIONS), "Customer": 1000}

# Linux carries a parent's peak over into `getrusage`, but not into this figure.
PEAK = """
import sys, deskhand
with deskhand.Toolbox(sys.argv[1]) as box:
    box.invoke("query_table", {"sql": sys.argv[2], "tables": {"t": "orders.csv"}})
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def make_orders(path: Path, rows: int = ROWS) -> None:
    """Orders with an id, a date, names and numbers. Most amounts differ."""
    chance = random.Random(1)
    days = [date(2022, 1, 1) + timedelta(day) for day in range(1500)]
    with path.open("w", encoding="utf-8") as file:
        file.write("Invoice,Date,Customer,Region,Quantity,Amount\n")
        file.writelines(
            f"INV-{number:07},{chance.choice(days)},Customer {chance.randrange(GROUPS['Customer'])},"
            f"{chance.choice(REGIONS)},{chance.randint(1, 500)},{chance.randrange(500_000) / 100:.2f}\n"
            for number in range(rows)
        )


def sql_for(key: str) -> str:
    return f"SELECT {key}, COUNT(*), SUM(Amount) FROM t GROUP BY {key}"


def ours(box: deskhand.Toolbox, key: str) -> list[list[str]]:
    return box.invoke("query_table", {"sql": sql_for(key), "tables": {"t": "orders.csv"}})["rows"]


def theirs(path: Path, key: str) -> pd.DataFrame:
    return pd.read_csv(path).groupby(key)["Amount"].agg(["size", "sum"])


def peak_megabytes(root: Path, key: str) -> float:
    """The peak memory of a new process that runs the query."""
    command = [sys.executable, "-c", PEAK, root, sql_for(key)]
    return int(subprocess.run(command, check=True, capture_output=True).stdout) * 1024 / 1e6


def main() -> None:
    with scratch() as root, deskhand.Toolbox(root) as box:
        make_orders(path := root / "orders.csv")
        for key, groups in GROUPS.items():
            expected = {name: (size, round(total, 2)) for name, size, total in theirs(path, key).itertuples()}
            assert {name: (int(size), float(total)) for name, size, total in ours(box, key)} == expected
            contenders = {"deskhand": partial(ours, box, key), "pandas": partial(theirs, path, key)}
            times = medians(contenders, rounds=5)
            show_times(f"A CSV of {ROWS:,} rows, summed in {groups:,} groups", times)
            show_ratio("time over pandas", times["deskhand"] / times["pandas"], at_most=2)
            peak = peak_megabytes(root, key)
            print(f"  peak memory: {peak:.0f} MB")
            show_ratio(f"memory over {MOST_MEGABYTES} MB", peak / MOST_MEGABYTES, at_most=1)


if __name__ == "__main__":
    main()
