"""Reading a 100,000-row XLSX with `read_table`, beside openpyxl. Both must give the same values."""

import random
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from functools import partial
from itertools import chain
from pathlib import Path

import openpyxl
import xlsxwriter
from openpyxl.cell import WriteOnlyCell

import deskhand
from benchmarks.measure import medians, show_ratio, show_times
from fixtures.homes import scratch
from fixtures.libreoffice import convert

ROWS = 100_000
FORMATS = {
    "Invoice": '"INV-"000000',
    "Customer": "General",
    "City": "General",
    "Date": "dd.mm.yyyy",
    "Quantity": "General",
    "Amount": "#,##0.00",
    "Discount": "0%",
    "Note": "General",
}
CITIES = ["Leeds", "Zürich", "北京", "São Paulo", "Lyon", "Kraków"]


def orders(rows: int) -> Iterator[list]:
    """Orders with text, numbers and dates. Most amounts and notes differ."""
    chance = random.Random(1)
    for number in range(1, rows + 1):
        yield [
            number,
            f"Customer {chance.randrange(5000)} & Co",
            chance.choice(CITIES),
            date(2022, 1, 1) + timedelta(chance.randrange(1500)),
            chance.randint(1, 500),
            round(chance.uniform(1, 20_000), 4),
            chance.randrange(30) / 100,
            f"Order {chance.getrandbits(32):x}" if chance.random() < 0.7 else None,
        ]


def write_with_openpyxl(path: Path, rows: int = ROWS) -> None:
    """Its texts stand in the cells."""
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Orders")
    sheet.append(list(FORMATS))
    for values in orders(rows):
        cells = [WriteOnlyCell(sheet, value) for value in values]
        for cell, code in zip(cells, FORMATS.values(), strict=True):
            cell.number_format = code
        sheet.append(cells)
    book.save(path)


def write_with_xlsxwriter(path: Path, rows: int = ROWS) -> None:
    """Its texts are shared strings, as Excel's are."""
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("Orders")
        for column, code in enumerate(FORMATS.values()):
            sheet.set_column(column, column, None, book.add_format({"num_format": code}))
        for row, values in enumerate(chain([list(FORMATS)], orders(rows))):
            sheet.write_row(row, 0, values)


def ours(box: deskhand.Toolbox, path: Path) -> list[list[str]]:
    """Every row is read and formatted, and the last thousand are returned."""
    data = box.invoke("read_table", {"path": path.name, "offset": ROWS - 1000})
    assert data["total_rows"] == ROWS
    return data["rows"]


def theirs(path: Path, read_only: bool) -> list[tuple]:
    book = openpyxl.load_workbook(path, read_only=read_only, data_only=True)
    rows = list(book.active.iter_rows(values_only=True))
    book.close()
    return rows[-1000:]


def check(shown: list[list[str]], stored: list[tuple]) -> None:
    for row, (number, customer, city, day, quantity, amount, discount, *note) in zip(
        shown, stored, strict=True
    ):
        assert row[:3] == [f"INV-{number:06}", customer, city]
        assert (datetime.fromisoformat(row[3]), int(row[4])) == (day, quantity)
        assert abs(float(row[5]) - amount) < 0.00501
        assert row[6:] == [f"{discount:.0%}", "".join(filter(None, note))]


def main() -> None:
    with scratch() as root, deskhand.Toolbox(root) as box:
        files = {writer: root / f"{writer}.xlsx" for writer in ("openpyxl", "XlsxWriter", "LibreOffice")}
        write_with_openpyxl(files["openpyxl"])
        write_with_xlsxwriter(files["XlsxWriter"])
        files["LibreOffice"].write_bytes(convert([files["openpyxl"]], "xlsx")[0])
        for writer, path in files.items():
            check(ours(box, path), theirs(path, read_only=True))
            contenders = {
                "deskhand": partial(ours, box, path),
                "openpyxl": partial(theirs, path, read_only=False),
                "openpyxl read-only": partial(theirs, path, read_only=True),
            }
            times = medians(contenders, rounds=3)
            show_times(f"An XLSX of {ROWS:,} rows and {len(FORMATS)} columns, written by {writer}", times)
            for peer in list(contenders)[1:]:
                show_ratio(f"speed over {peer}", times[peer] / times["deskhand"], at_least=5)


if __name__ == "__main__":
    main()
