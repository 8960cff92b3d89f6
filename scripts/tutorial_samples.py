"""Writes the tutorial's sample files into examples/tutorial and examples/tutorial.zh. All data is made up.

Usage: .venv/bin/python scripts/tutorial_samples.py
"""

import random
import shutil
import zipfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import openpyxl
from openpyxl.styles import Font
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

EXAMPLES = Path(__file__).parent.parent / "examples"
JULY_ROWS, AUGUST_ROWS = 100, 20
REFUND_ROW = 90  # Its type is none of HomeBank's, so it is refused.


@dataclass
class Words:
    """The names and cells of the samples in one language."""

    example: str
    folders: list[str]  # for the three jobs
    downloads: list[str]
    months: list[str]  # three of sales, and two of the bank
    sales_columns: list[str]
    regions: list[str]
    products: list[str]
    bank_columns: list[str]
    expense: str
    purchases: list[tuple[str, str, str]]  # payee, category, memo
    refund: list[str]  # type, payee, category, memo
    account: dict[str, str]  # what to replace in HomeBank's empty file


ENGLISH = Words(
    example="tutorial",
    folders=["Downloads", "Sales", "Bank"],
    downloads=["invoice.pdf", "ticket.pdf", "notes.txt", "beach.jpg", "garden.jpg", "logo.png",
               "budget.xlsx", "prices.csv", "photos.zip"],
    months=["January", "February", "March", "July", "August"],
    sales_columns=["Date", "Region", "Product", "Amount"],
    regions=["North", "South", "West"],
    products=["Tea", "Coffee", "Cocoa"],
    bank_columns=["Type", "Date", "Amount", "Shop", "Category", "Memo"],
    expense="Expense",
    purchases=[("Green Grocer", "Food", "Vegetables"), ("Corner Bakery", "Food", "Bread"),
               ("City Water", "Utilities", "Water"), ("Book Barn", "Leisure", "Books")],
    refund=["Refund", "Book Barn", "Leisure", "Returned a book"],
    account={},
)  # fmt: skip
CHINESE = Words(
    example="tutorial.zh",
    folders=["下载", "销售", "记账"],
    downloads=["发票.pdf", "车票.pdf", "笔记.txt", "海边.jpg", "花园.jpg", "标志.png",
               "预算.xlsx", "价格.csv", "照片.zip"],
    months=["一月", "二月", "三月", "七月", "八月"],
    sales_columns=["日期", "地区", "产品", "金额"],
    regions=["华北", "华南", "西部"],
    products=["绿茶", "咖啡", "可可"],
    bank_columns=["类型", "日期", "金额", "商家", "类别", "备注"],
    expense="支出",
    purchases=[("菜市场", "餐饮", "蔬菜"), ("街角面包房", "餐饮", "面包"),
               ("自来水公司", "水电", "水费"), ("书店", "休闲", "图书")],
    refund=["退款", "书店", "休闲", "退书"],
    account={"Household": "家庭账本", "Checking": "活期账户", "Food": "餐饮", "Utilities": "水电",
             "Salary": "工资", "Leisure": "休闲", "Rent": "房租", "USD": "CNY", "US Dollar": "人民币",
             "$": "¥"},
)  # fmt: skip


def write_workbook(path: Path, rows: list[list]) -> None:
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for title in book.active[1]:
        title.font = Font(bold=True)
        book.active.column_dimensions[title.column_letter].width = 16
    book.save(path)


def write_download(path: Path) -> None:
    """Writes a tiny file that really is of the type that its name says."""
    if path.suffix == ".pdf":
        page = Canvas(str(path), invariant=True)
        page.drawString(72, 760, "deskhand")
        page.save()
    elif path.suffix in (".jpg", ".png"):
        Image.new("RGB", (64, 48), "teal").save(path)
    elif path.suffix == ".xlsx":
        write_workbook(path, [["deskhand"]])
    elif path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(zipfile.ZipInfo("deskhand.txt"), "deskhand\n")
    else:
        path.write_text("deskhand\n")


def sales(words: Words, month: int) -> list[list]:
    """Returns a month's table. February has its columns in another order, and March ends with a total."""
    pick = random.Random(month)
    rows = [
        [
            date(2024, month, day),
            words.regions[day % 3],
            pick.choice(words.products),
            pick.randint(5, 60) * 10,
        ]
        for day in range(2, 26, 2)
    ]
    table = [words.sales_columns, *rows]
    if month == 2:
        return [row[::-1] for row in table]
    if month == 3:
        table.append(["Total" if words is ENGLISH else "合计", None, None, sum(row[3] for row in rows)])
    return table


def spending(words: Words, month: int, count: int) -> list[list]:
    pick = random.Random(month)
    rows = [
        [words.expense, date(2024, month, 1 + at * 31 // count), -pick.randint(200, 6000) / 100, *purchase]
        for at, purchase in enumerate(pick.choices(words.purchases, k=count))
    ]
    if count >= REFUND_ROW:
        rows[REFUND_ROW - 1] = [words.refund[0], rows[REFUND_ROW - 1][1], 18.5, *words.refund[1:]]
    return [words.bank_columns, *rows]


def write_samples(words: Words) -> None:
    shutil.rmtree(EXAMPLES / words.example, ignore_errors=True)
    downloads, sold, bank = (EXAMPLES / words.example / name for name in words.folders)
    for folder in (downloads, sold, bank):
        folder.mkdir(parents=True)
    for name in words.downloads:
        write_download(downloads / name)
    *quarter, july, august = words.months
    for month, name in enumerate(quarter, 1):
        write_workbook(sold / f"{name}.xlsx", sales(words, month))
    write_workbook(bank / f"{july}.xlsx", spending(words, 7, JULY_ROWS))
    write_workbook(bank / f"{august}.xlsx", spending(words, 8, AUGUST_ROWS))
    account = (EXAMPLES / "homebank/accounts.xhb").read_text("utf-8")
    for english, translated in words.account.items():
        account = account.replace(f'"{english}"', f'"{translated}"')
    (bank / "accounts.xhb").write_text(account, "utf-8")


if __name__ == "__main__":
    write_samples(ENGLISH)
    write_samples(CHINESE)
