"""Reading the first 100 rows of a million-row CSV with `read_table`, beside reading all of it.

The first rows come with the exact count of all. The whole is also read by the module `csv`.
"""

import csv
import random
from functools import partial
from pathlib import Path

import deskhand
from benchmarks.measure import medians, show_ratio, show_times
from fixtures.homes import scratch

ROWS = 1_000_000
CUSTOMERS = {"plain cells": "Customer {}", "quoted cells": 'Smith, Ann "{}"'}


def make_table(path: Path, customer: str) -> None:
    chance = random.Random(1)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["Invoice", "Customer", "City", "Date", "Quantity", "Amount"])
        writer.writerows(
            [
                number,
                customer.format(chance.randrange(5000)),
                chance.choice(["Leeds", "Zürich", "北京", "Lyon"]),
                f"2024-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
                chance.randint(1, 500),
                f"{chance.uniform(1, 20_000):.2f}",
            ]
            for number in range(ROWS)
        )


def ours(box: deskhand.Toolbox, path: Path, limit: int) -> list[list[str]]:
    data = box.invoke("read_table", {"path": path.name, "limit": limit})
    assert (data["total_rows"], len(data["rows"])) == (ROWS, limit)
    return data["rows"][:100]


def theirs(path: Path) -> list[list[str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))[1:101]


def main() -> None:
    with scratch() as root, deskhand.Toolbox(root) as box:
        path = root / "orders.csv"
        for kind, customer in CUSTOMERS.items():
            make_table(path, customer)
            assert ours(box, path, 100) == theirs(path)
            contenders = {
                "first 100 rows": partial(ours, box, path, 100),
                "all rows": partial(ours, box, path, ROWS),
                "all rows with csv": partial(theirs, path),
            }
            times = medians(contenders, rounds=3)
            show_times(f"A CSV of {ROWS:,} rows with {kind}", times)
            for whole in list(contenders)[1:]:
                show_ratio(
                    f"first 100 rows over {whole}", times["first 100 rows"] / times[whole], at_most=0.2
                )


if __name__ == "__main__":
    main()
