"""Follows the tutorial in Chromium and HomeBank, checks its results, and makes docs/pictures/.

Usage: .venv/bin/python -m scripts.tutorial_pictures [en|zh]
The chat's model is a script. No picture shows an answer of it.
"""

import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import openpyxl
from PIL import Image
from playwright.sync_api import Locator, Page, expect, sync_playwright

from deskhand.i18n import t
from examples.homebank.check import transactions
from fixtures.desktop import ROOT, Desktop, eventually, private_desktop
from fixtures.programs.homebank import FIRST_ACCOUNT
from fixtures.programs.setup import click, own_home, press, window
from fixtures.scripted_model import ScriptedServer, call
from scripts.tutorial_samples import AUGUST_ROWS, CHINESE, ENGLISH, JULY_ROWS
from tests.mcp.browsers import OFFLINE
from tests.page.served import web

LANGUAGE = sys.argv[1] if sys.argv[1:] else "en"
WORDS = {"en": ENGLISH, "zh": CHINESE}[LANGUAGE]
HOMEBANK = {
    "en": {"form": "Add transaction", "account": "Checking", "income": "Income", "submit": "Add",
           "fields": {"Shop": "Payee"},
           "finish": ["Close", "File > Save"]},
    "zh": {"form": "添加记账", "account": "活期账户", "income": "收入", "submit": "添加",
           "fields": {"金额": "总额", "商家": "交易人(P)"},
           "finish": ["关闭", "文件 > 保存"]},
}[LANGUAGE]  # fmt: skip
MERGED, QUESTION = {
    "en": ("merged.xlsx", "What is the total Amount for each Region in merged.xlsx?"),
    "zh": ("合并结果.xlsx", "合并结果.xlsx 里每个地区的金额合计是多少？"),
}[LANGUAGE]
WIDTH = 1040


def button(tab: Page, label: str, **values: object) -> Locator:
    return tab.get_by_role("button", name=t(label, **values), exact=True)


def go(tab: Page, view: str) -> None:
    tab.get_by_role("navigation").get_by_role("link", name=t(view)).click()


def picture(name: str, shown: Page | Locator) -> None:
    """Keeps a picture of the page or a part of it, with few colours so that the file is small."""
    path = ROOT / "docs/pictures" / (f"{name}.png" if LANGUAGE == "en" else f"{name}.{LANGUAGE}.png")
    path.parent.mkdir(exist_ok=True)
    image = Image.open(io.BytesIO(shown.screenshot(animations="disabled"))).convert("RGB")
    image.quantize(256, Image.Quantize.FASTOCTREE).save(path, optimize=True)


def resize(tab: Page, height: int) -> None:
    tab.set_viewport_size({"width": WIDTH, "height": height})


def choose_folder(tab: Page, folder: Path) -> None:
    tab.get_by_role("link", name=t("Working in")).click()
    button(tab, "The folder above").click()
    button(tab, folder.name).click()
    expect(tab.get_by_label(t("The folder’s path"))).to_have_value(str(folder))
    button(tab, "Work in this folder").click()
    expect(tab.locator(".place strong")).to_have_text(folder.name)


def sort_and_undo(tab: Page, folder: Path) -> None:
    resize(tab, 520)
    tab.get_by_role("link", name=t("Sort this folder")).click()
    sort = button(tab, "Sort {count} files", count=len(WORDS.downloads))
    expect(sort).to_be_visible()
    picture("sort", tab)
    sort.click()
    expect(button(tab, "Undo")).to_be_enabled()
    assert all(entry.is_dir() for entry in folder.iterdir())
    go(tab, "History")
    tab.get_by_role("button", name=t("Sort or move files")).click()
    expect(tab.locator(".changes")).to_contain_text(WORDS.downloads[0])
    picture("history", tab)
    button(tab, "Undo").click()
    expect(button(tab, "Redo")).to_be_enabled()
    assert sorted(os.listdir(folder)) == sorted(WORDS.downloads)


def merge_and_ask(tab: Page, folder: Path) -> None:
    day, region, product, amount = WORDS.sales_columns
    merge = f"SELECT {day}, {region}, {product}, {amount} FROM t ORDER BY {day}"
    total = f"SELECT {region}, SUM({amount}) FROM t GROUP BY {region}"
    script = (
        call("save_note", text="hello"),  # what set-up asks of a model
        call("query_table", sql=merge, tables={"t": "*.xlsx"}, output=MERGED),
        "(scripted)",
        call("query_table", sql=total, tables={"t": MERGED}),
        "(scripted)",
    )
    with closing(ScriptedServer(*script)) as model:
        resize(tab, 600)
        choose_folder(tab, folder)
        go(tab, "Model")
        provider = t("{title}, or any server like it", title="OpenAI")
        tab.get_by_label(t("Where the model runs")).select_option(provider)
        tab.get_by_label(t("Address")).fill(model.url())
        tab.get_by_label(t("Model’s name")).fill("scripted")
        button(tab, "Test and save").click()
        expect(tab.get_by_text(t("The model works, and is saved."))).to_be_visible()
        go(tab, "Start")
        tab.get_by_role("link", name=t("Merge workbooks")).click()
        button(tab, "Send").click()
        expect(button(tab, "Yes, this once")).to_be_visible()
        picture("approval", tab)
        button(tab, "Yes, this once").click()
        expect(button(tab, "Undo")).to_be_enabled()
        button(tab, MERGED).click()
        expect(tab.locator("dialog tbody tr")).to_have_count(36)
        tab.keyboard.press("Escape")
        tab.get_by_label(t("Your message")).fill(QUESTION)
        tab.keyboard.press("Enter")
        expect(tab.locator(".reply")).to_have_count(2)
        step = tab.locator(".call").last
        step.locator("summary").click()
        expect(step).to_contain_text("4290")
    assert openpyxl.load_workbook(folder / MERGED).active.max_row == 1 + 36


@contextmanager
def homebank(desktop: Desktop, document: Path, scratch: Path) -> Iterator[None]:
    """Starts HomeBank with settings of its own, and opens the account."""
    env = own_home(scratch) | {"LANGUAGE": "zh_CN" if LANGUAGE == "zh" else "en"}
    with desktop.program("homebank", document, title="^accounts.xhb - ", env=env):
        click(desktop, "^accounts.xhb - ", *FIRST_ACCOUNT, times=2)
        yield


def open_form(desktop: Desktop) -> None:
    press(desktop, f"^{HOMEBANK['account']} - HomeBank$", "ctrl+n")
    window(desktop, f"^{HOMEBANK['form']}$")


def map_columns(tab: Page) -> None:
    resize(tab, 1130)
    go(tab, "Enter a table")
    tab.get_by_role("button", name=f"{WORDS.months[3]}.xlsx").click()
    tab.get_by_role("button", name=HOMEBANK["form"]).click()
    expect(tab.locator(".picture img")).to_be_visible()
    expect(tab.locator(".columns [aria-invalid=true]")).to_have_count(len(HOMEBANK["fields"]))
    for column, field in HOMEBANK["fields"].items():
        tab.get_by_label(t("The field for {column}", column=column)).select_option(field)
    expect(tab.get_by_label(t("The button that saves a row"))).to_have_value(HOMEBANK["submit"])
    tab.get_by_label(t("What to press after the last row")).click()
    for step in HOMEBANK["finish"]:
        tab.keyboard.type(step)
        tab.keyboard.press("Enter")
    expect(button(tab, "Try the first row")).to_be_visible()
    picture("mapping", tab)


def enter_july(tab: Page, desktop: Desktop) -> None:
    run_step = tab.get_by_role("region", name=t("Enter the rows"))
    go_on = run_step.locator(".row .primary")
    button(tab, "Try the first row").click()
    button(tab, "Go on with the {count} missing rows", count=JULY_ROWS - 1).click()
    eventually(lambda: tab.locator("progress[value]").evaluate("bar => bar.value") > 20)
    desktop.run("xdotool", "key", "Escape")
    expect(go_on).to_be_visible()
    go_on.click()
    expect(button(tab, "Skip refused rows, and go on")).to_be_visible()
    expect(go_on).to_be_visible()
    picture("refused", run_step)
    tab.get_by_text(t("More settings"), exact=True).click()
    button(tab, "Enter something else for a cell").click()
    tab.get_by_role("combobox", name=t("The column")).select_option(WORDS.bank_columns[0])
    tab.get_by_label(t("What the cell says")).fill(WORDS.refund[0])
    tab.get_by_label(t("What to enter")).fill(HOMEBANK["income"])
    expect(tab.get_by_role("region", name=t("The next row"))).to_contain_text(HOMEBANK["income"])
    go_on.click()
    expect(button(tab, "Enter another table")).to_be_visible()


def replay_for_august(tab: Page, desktop: Desktop) -> None:
    tab.get_by_label(t("To enter more tables in this way, name a flow")).fill("bank")
    button(tab, "Save as a flow").click()
    expect(tab.get_by_text(t("The flow {name} is saved.", name="bank"))).to_be_visible()
    open_form(desktop)
    resize(tab, 760)
    go(tab, "Flows and schedules")
    button(tab, "Run…").click()
    tab.get_by_label("table", exact=True).fill(WORDS.months[4])
    button(tab, "Run once").click()
    expect(tab.get_by_text(t("{count} rows were entered this time.", count=AUGUST_ROWS))).to_be_visible()
    picture("flow", tab)


def follow_tutorial(tab: Page, desktop: Desktop, folders: list[Path], scratch: Path) -> None:
    downloads, sales, bank = folders
    sort_and_undo(tab, downloads)
    merge_and_ask(tab, sales)
    choose_folder(tab, bank)
    document = bank / "accounts.xhb"
    with homebank(desktop, document, scratch):
        open_form(desktop)
        map_columns(tab)
        enter_july(tab, desktop)
        assert len(transactions(document)) == JULY_ROWS
        replay_for_august(tab, desktop)
        assert len(transactions(document)) == JULY_ROWS + AUGUST_ROWS


def main() -> None:
    expect.set_options(timeout=120_000)
    with tempfile.TemporaryDirectory() as name, private_desktop() as desktop, sync_playwright() as playwright:
        scratch = Path(name)
        copy = shutil.copytree(ROOT / "examples" / WORDS.example, scratch / "deskhand-tutorial")
        folders = [copy / folder for folder in WORDS.folders]
        os.environ |= desktop.env | {"DESKHAND_HOME": f"{scratch}/deskhand", "DESKHAND_LANGUAGE": LANGUAGE}
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        with web(folders[0]) as served:
            tab = browser.new_page(locale={"en": "en-GB", "zh": "zh-CN"}[LANGUAGE])
            tab.set_default_timeout(120_000)
            tab.goto(served.address)
            follow_tutorial(tab, desktop, folders, scratch)


if __name__ == "__main__":
    main()
