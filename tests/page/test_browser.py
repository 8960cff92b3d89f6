"""A person's jobs on the page in Chromium, judged by the files that they leave."""

import json
import os
import re
import sys
import threading
import tomllib

import openpyxl
import pytest
from playwright.sync_api import expect

import deskhand
from deskhand.schedule import store
from fixtures.desktop import eventually, private_desktop
from fixtures.english import english_in
from fixtures.programs import PROGRAMS, homebank
from fixtures.programs.setup import activate
from fixtures.scripted_model import Say, call
from tests.schedule.conftest import CRONTAB

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(sys.platform != "linux", reason="it uses Debian's Chromium"),
]

MARKUP = "<img src=x onerror=document.title='ran'>"


def write_workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


def read_workbook(path):
    return [list(row) for row in openpyxl.load_workbook(path).active.iter_rows(values_only=True)]


def files_in(folder):
    return {it.relative_to(folder).as_posix(): it.read_bytes() for it in folder.rglob("*") if it.is_file()}


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def go(tab, view):
    tab.get_by_role("navigation").get_by_role("link", name=view).click()


def say(tab, words):
    tab.get_by_label("Your message").fill(words)
    tab.keyboard.press("Enter")


def click_with_the_mouse(desktop, tab, button):
    """Clicks with the desktop's own mouse, which takes the focus from a form that is being filled in."""
    box = button.bounding_box()
    tab.evaluate(
        "addEventListener('mousemove', it => window.corner = [it.screenX - it.x, it.screenY - it.y])"
    )
    tab.mouse.move(1, 1)
    left, top = tab.evaluate("corner")
    x, y = left + box["x"] + box["width"] / 2, top + box["y"] + box["height"] / 2
    desktop.run("xdotool", "mousemove", round(x), round(y), "click", 1)


def tab_to(tab, text):
    """Presses Tab until the element with this text has the focus, and then Enter."""
    expect(tab.get_by_text(text).first).to_be_visible()
    for _ in range(40):
        tab.keyboard.press("Tab")
        if tab.evaluate("document.activeElement.innerText").startswith(text):
            tab.keyboard.press("Enter")
            return
    raise AssertionError(f"the keyboard does not reach {text!r}")


@pytest.mark.timeout(400)
def test_a_workbook_goes_into_homebank_past_a_stop_and_a_refused_row(
    start, open_tab, look, workspace, tmp_path, monkeypatch
):
    good = [[*row[:5], f"{row[5]} {copy}".strip()] for copy in "ABC" for row in homebank.ROWS]
    refused = ["Gift", "2024-07-01", "-5.00", "Nobody", "Food", MARKUP]
    rows = [*good[:26], refused, *good[26:29], ["Out", *good[29][1:]]]
    header = ["Type", "Paid on", "Amount (£)", "Shop", "Category", "Memo", "Receipt"]
    write_workbook(workspace / "July.xlsx", [header, *([*row, f"R-{n}"] for n, row in enumerate(rows, 1))])

    with private_desktop() as desktop, homebank.ready(desktop, tmp_path) as program:
        desktop.enter(monkeypatch)
        served = start()
        tab = open_tab(served, desktop)
        go(tab, "Enter a table")
        tab.get_by_role("button", name="July.xlsx").click()
        form = tab.get_by_role("button", name="Add transaction")
        expect(form).to_be_visible()
        look(tab, "windows")
        browser = activate(desktop, "^deskhand - ")
        desktop.run("xdotool", "windowmove", browser, 0, 0)  # over the form
        form.click()

        expect(tab.get_by_label("The field for Amount (£)")).to_have_value("Amount")
        expect(tab.get_by_label("The field for Paid on")).to_have_value("Date")
        expect(tab.get_by_label("The field for Type")).to_have_value("Expense/Income/Transfer")
        expect(tab.get_by_text("Choose a field for each column")).to_be_visible()
        assert desktop.run("xdotool", "getactivewindow") == browser
        tab.get_by_label("The field for Receipt").select_option("")
        tab.locator(".columns li", has_text="Shop").locator("strong").click()
        tab.locator(".mark[title=Payee]").click()
        tab.get_by_label("What to press after the last row").focus()  # and it keeps the focus
        for step in program.arguments["finish"]:
            assert step in tab.locator("#steps option").evaluate_all("all => all.map(it => it.value)")
            tab.keyboard.type(step)
            tab.keyboard.press("Enter")
        tab.get_by_text("More settings").click()
        press(tab, "Enter something else for a cell")
        tab.get_by_label("The column").select_option("Type")
        tab.get_by_label("What the cell says").press_sequentially("Out")
        tab.get_by_label("What to enter").press_sequentially("Expense")
        expect(tab.get_by_role("button", name="Try the first row")).to_be_visible()
        look(tab, "settings")
        tab.reload()
        expect(tab.get_by_label("The field for Shop")).to_have_value("Payee")
        expect(tab.locator(".mark span")).to_have_count(6)
        expect(tab.get_by_role("region", name="The next row")).to_contain_text("Café Müller")
        look(tab, "mapping")

        press(tab, "Try the first row")
        expect(tab.get_by_text("1 row was entered this time.")).to_be_visible()
        press(tab, "Go on with the 30 missing rows")
        tab.locator("progress[value]").wait_for()
        click_with_the_mouse(desktop, tab, tab.get_by_role("button", name="Stop"))
        expect(tab.get_by_text("It has stopped.")).to_be_visible()
        assert 1 < served.ended("fill_form")["jobs"][0]["counts"]["saved"] < 26
        tab.get_by_role("button", name="Go on with the").focus()
        look(tab, "stopped")

        # The program has come to the front, so Esc goes to its form.
        tab.get_by_role("button", name="Go on with the").click()
        tab.locator("progress[value]").wait_for()
        desktop.run("xdotool", "key", "Escape")
        assert served.ended("fill_form")["error"]["code"] == "INTERRUPTED"
        look(tab, "escaped")

        tab.get_by_role("button", name="Go on with the").click()
        tab.locator("progress").wait_for()
        tab.reload()
        press(tab, "See what the program showed")
        eventually(lambda: tab.locator("dialog img").evaluate("it => it.naturalWidth"), "the picture")
        tab.keyboard.press("Escape")
        look(tab, "refused")
        press(tab, "Skip refused rows, and go on")
        tab.get_by_role("button", name="Enter another table").focus()
        expect(tab.get_by_role("region", name="July results.xlsx")).to_contain_text(MARKUP)
        look(tab, "results")
        assert program.records() == sorted(good)
        tab.get_by_label("name a flow").fill("bank")
        press(tab, "Save as a flow")
        expect(tab.get_by_text("The flow bank is saved.")).to_be_visible()
        assert served.call("flows")["flows"][0]["parameters"] == ["table"]

    statuses = [row[-2] for row in read_workbook(workspace / "July results.xlsx")[1:]]
    assert statuses == ["saved"] * 26 + ["refused"] + ["saved"] * 4


def test_the_keyboard_alone_sorts_a_folder_and_undoes_and_redoes_that(start, open_tab, look, workspace):
    for name in ("report.pdf", "budget.csv", "假期.jpg", f"{MARKUP}.png", "notes\u202egpj.txt"):
        (workspace / name).write_text(name, encoding="utf-8")
    before = files_in(workspace)
    served = start()
    tab = open_tab(served)
    expect(tab.get_by_text("What shall we get done?")).to_be_visible()
    look(tab, "start")
    tab_to(tab, "Sort this folder")
    tab_to(tab, "Show every move")
    expect(tab.locator(".changes")).to_contain_text(MARKUP)
    expect(tab.locator(".changes")).to_contain_text("notes\\u202egpj.txt")
    look(tab, "sort")
    tab_to(tab, "Sort 5 files")
    expect(tab.get_by_text("5 files were moved.")).to_be_visible()
    after = files_in(workspace)
    assert all("/" in name for name in after)
    assert sorted(after.values()) == sorted(before.values())

    other = open_tab(served)
    go(other, "History")
    tab_to(tab, "History")
    tab_to(tab, "Sort or move files")
    expect(tab.locator(".changes")).to_contain_text("report.pdf")
    look(tab, "history")
    tab_to(tab, "Undo")
    expect(other.get_by_role("button", name="Redo")).to_be_enabled()
    assert files_in(workspace) == before
    assert sorted(os.listdir(workspace)) == sorted(before)
    expect(tab.get_by_role("button", name="Redo")).to_be_focused()
    expect(tab.get_by_role("button", name="Redo")).to_be_enabled()
    tab.keyboard.press("Enter")
    expect(other.get_by_role("button", name="Undo")).to_be_enabled()
    assert files_in(workspace) == after


def test_a_first_run_chooses_a_folder_and_a_model_and_merges_three_workbooks(
    start, open_tab, look, serve, tmp_path, home
):
    user = tmp_path / "user"
    (folder := user / "Sales").mkdir(parents=True)
    months = {"jan": ["Anna", 10], "feb": [MARKUP, 20], "mar": ["陈", 30]}
    for month, row in months.items():
        write_workbook((tmp_path if month == "mar" else folder) / f"{month}.xlsx", [["Name", "Amount"], row])
    sql = "SELECT Name, Amount FROM t ORDER BY Amount"
    model = serve(
        call("save_note", text="hello"),
        Say("I will look at the folder first.", [("list_directory", {})]),
        call("query_table", sql=sql, tables={"t": "*.xlsx"}, output="merged.xlsx"),
        f"I merged **three** workbooks:\n\n- `jan.xlsx`\n- {MARKUP}\n- ![a](/a.png) [b](javascript:alert(1))",
    )
    served = start(folder=user, env=os.environ | {"HOME": str(user)})
    tab = open_tab(served)
    expect(tab.get_by_role("button", name="Work in this folder")).to_be_disabled()
    expect(tab.get_by_role("button", name="Sales")).to_be_visible()
    look(tab, "folder")
    press(tab, "Sales")
    expect(tab.get_by_label("The folder’s path")).to_have_value(str(folder))
    press(tab, "Work in this folder")
    tab.get_by_role("link", name="Set up a model").click()
    tab.get_by_label("Where the model runs").select_option("OpenAI, or any server like it")
    tab.get_by_label("Address").fill(model.url())
    press(tab, "List its models")
    expect(tab.get_by_text("The server lists no models.")).to_be_visible()
    tab.get_by_label("Model’s name").fill("scripted")
    press(tab, "Test and save")
    expect(tab.get_by_text("The model works, and is saved.")).to_be_visible()
    look(tab, "model")
    stored = tomllib.loads((home / "config.toml").read_text())
    assert (stored["model"], stored["workspace"]) == ("openai:scripted", str(folder))

    go(tab, "Start")
    tab.get_by_role("link", name="Merge workbooks").click()
    content = list((tmp_path / "mar.xlsx").read_bytes())
    script = "bytes => { const it = new DataTransfer(); it.items.add(new File([new Uint8Array(bytes)], 'mar.xlsx')); return it }"  # noqa: E501
    tab.dispatch_event("main", "drop", {"dataTransfer": tab.evaluate_handle(script, content)})
    tab.get_by_role("button", name="Remove mar.xlsx").wait_for()
    look(tab, "chat-empty")
    press(tab, "Send")
    expect(tab.get_by_text("May deskhand do this?")).to_be_visible()
    tab.reload()
    expect(tab.locator(".question")).to_contain_text("merged.xlsx")
    assert not (folder / "merged.xlsx").exists()
    look(tab, "approval")
    press(open_tab(served), "Yes, this once")

    expect(tab.locator(".reply strong")).to_have_text("three")
    expect(tab.locator(".reply").last).to_contain_text(MARKUP)
    assert tab.locator(".transcript :is(img, a)").count() == 0
    assert read_workbook(folder / "merged.xlsx") == [["Name", "Amount"], *months.values()]
    expect(tab.get_by_role("button", name="Undo")).to_be_enabled()
    look(tab, "chat")
    press(tab, "merged.xlsx")
    expect(tab.locator("dialog td")).to_have_text(["Anna", "10", MARKUP, "20", "陈", "30"])
    look(tab, "file")
    assert tab.title() == "deskhand"


def test_a_task_is_stopped_and_corrected_and_its_page_shows_as_text(
    start, open_tab, look, serve, workspace, tmp_path, desktop
):
    (workspace / "notes.txt").write_text("one\ntwo\nthree\n")
    asked, released = threading.Event(), threading.Event()
    html = "<script>document.title = 'ran'</script>"
    model = serve(
        lambda _: (asked.set(), released.wait(), "Too late.")[-1],
        call("read_file", path="notes.txt"),
        call("edit_file", path="notes.txt", old="two", new="2"),
        call("write_file", path="page.html", content=html),
        call("ask_user", question="Is that all?"),
        "Done.",
    )
    (opener := tmp_path / "xdg-open").write_text('#!/bin/sh\necho "$1" > "$0.opened"\n')
    opener.chmod(0o755)
    served = start(*model.flags(), env=os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"})
    tab = open_tab(served)
    go(tab, "Chat")
    say(tab, "Tidy my notes")
    eventually(asked.is_set)
    press(tab, "Stop")
    expect(tab.get_by_role("button", name="Go on")).to_be_enabled()
    released.set()
    say(tab, "Use digits")
    expect(tab.locator(".question .added")).to_have_text("+2")
    look(tab, "diff")
    tab.get_by_label("Or say what to do instead").fill("make a web page")
    expect(tab.get_by_role("button", name="Yes, this once")).to_be_disabled()
    tab.keyboard.press("Enter")
    expect(tab.locator(".question")).to_contain_text("page.html")
    press(tab, "Yes, this once")
    tab.get_by_label("Your answer").fill("Yes, thanks")
    tab.keyboard.press("Enter")
    press(tab, "page.html")
    expect(tab.locator("dialog pre")).to_contain_text(html)
    assert tab.title() == "deskhand"
    assert files_in(workspace) == {"notes.txt": b"one\ntwo\nthree\n", "page.html": html.encode()}
    press(tab, "Open in its program")
    expect(tab.locator(".question")).to_contain_text("it launches a program")
    opened = opener.with_suffix(".opened")
    assert not opened.exists()
    press(tab, "Yes, this once")
    eventually(lambda: opened.exists() and "page.html" in opened.read_text(), "the system's opener")
    served.call("open_file", path="notes.txt")  # which asks nothing
    eventually(lambda: "notes.txt" in opened.read_text(), "the system's opener")
    served.process.terminate()
    expect(tab.get_by_text("deskhand has stopped.")).to_be_visible()
    told = json.dumps(model.requests[-1])
    assert [words for words in ("Use digits", "make a web page", "Yes, thanks") if words not in told] == []


def test_a_flow_and_its_schedule_are_run_and_removed(start, open_tab, look, workspace, home, tmp_path):
    (crontab := tmp_path / "crontab").write_text(CRONTAB)
    crontab.chmod(0o755)
    (home / "flows").mkdir()
    (home / "flows/greet.yaml").write_text(
        "description: Adds a greeting to the log.\n"
        'steps:\n- write_file: {path: log.txt, content: "Hello {{ name }}\\n", mode: append}\n'
    )
    (workspace / "names.csv").write_text("name,town\nBo,Oslo\nCy,Rome\n")
    settings = {"when": "every day at 18:00", "mode": "auto", "scheduler": "cron", "values": {"name": "Di"}}
    store.save(store.draft(name="evening", flow="greet", workspace=str(workspace), **settings))
    tab = open_tab(start(env=os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}))
    go(tab, "Flows and schedules")
    flow, schedule = (tab.locator(".list").nth(at) for at in (0, 1))
    expect(flow).to_contain_text("It has not run yet.")

    press(tab, "Run…")
    tab.get_by_label("name", exact=True).fill("Al")
    press(tab, "Run once")
    expect(flow).to_contain_text("It ran 1 step.")
    expect(flow).to_contain_text("It last ran on")
    tab.get_by_label("name", exact=True).fill("")
    press(tab, "Take the values from a table")
    tab.get_by_role("button", name="names.csv").click()
    press(tab, "Run for each row")
    expect(flow).to_contain_text("2 rows were entered this time.")
    press(tab, "Run now")
    expect(schedule).to_contain_text("Done")
    assert (workspace / "log.txt").read_text() == "Hello Al\nHello Bo\nHello Cy\nHello Di\n"
    look(tab, "flows")

    def remove(entry):
        entry.get_by_role("button", name="Remove").click()
        tab.locator("dialog").get_by_role("button", name="Remove").click()

    remove(flow)
    expect(tab.get_by_text("The schedule evening runs this flow.")).to_be_visible()
    remove(schedule)
    expect(tab.get_by_text("Nothing is scheduled.")).to_be_visible()
    remove(flow)
    expect(tab.get_by_text("No flow is saved yet.")).to_be_visible()
    assert store.names() == []
    assert [path.parent.name for path in (home / "flows").rglob("*.yaml")] == ["removed"]


@pytest.mark.timeout(400)
@pytest.mark.parametrize("name", ["eqonomize", "grisbi", "keepassxc"])
def test_other_programs_take_a_table_with_the_fields_that_are_suggested(
    name, start, open_tab, look, workspace, tmp_path, monkeypatch
):
    with private_desktop() as desktop, PROGRAMS[name](desktop, tmp_path) as job:
        desktop.enter(monkeypatch)
        job.write_table(workspace)
        served = start()
        for path in job.arguments.get("before", ()):  # the user opens the form
            with deskhand.Toolbox(workspace) as box:
                box.invoke("ui_menu", {"window": job.arguments["window"], "path": path})
        tab = open_tab(served)
        go(tab, "Enter a table")
        tab.get_by_role("button", name=job.arguments["data"]).click()
        tab.get_by_role("button", name=job.arguments["window"]).click()
        tab.get_by_text("More settings").click()
        look(tab, name)
        for when, label in (("before", "before each row"), ("finish", "after the last row")):
            for step in job.arguments.get(when, ()):
                tab.get_by_label(f"What to press {label}").fill(step)
                tab.keyboard.press("Enter")
        tab.get_by_label("The button that saves a row").select_option(job.arguments["submit"])
        press(tab, f"Enter all {len(job.rows)} rows")
        tab.get_by_role("button", name="Enter another table").wait_for(timeout=90_000)
        assert "pä$$" not in json.dumps(served.board(), ensure_ascii=False)
        assert job.records() == job.expected
    assert (workspace / "rows results.xlsx").exists() is ("Password" not in job.columns)


def test_a_total_and_rows_of_another_table_are_put_to_the_user(
    start, open_tab, look, workspace, tmp_path, monkeypatch
):
    first, second, third = homebank.ROWS[:3]
    write_workbook(workspace / "first.xlsx", [homebank.COLUMNS, first, second])
    total = ["Total", "", "1265.44", "", "", ""]
    write_workbook(tmp_path / "second.xlsx", [homebank.COLUMNS, second, third, total])
    with private_desktop() as desktop, homebank.ready(desktop, tmp_path) as program:
        desktop.enter(monkeypatch)
        tab = open_tab(start())
        go(tab, "Enter a table")
        tab.get_by_role("button", name="first.xlsx").click()
        tab.get_by_role("button", name="Add transaction").click()
        press(tab, "Enter all 2 rows")
        press(tab, "Enter another table")
        tab.get_by_label("Add a file from elsewhere").set_input_files(tmp_path / "second.xlsx")
        tab.get_by_role("button", name="Add transaction").click()
        tab.get_by_label("The field for Type").select_option("Expense/Income/Transfer")
        for step in program.arguments["finish"]:
            tab.get_by_label("What to press after the last row").fill(step)
            tab.keyboard.press("Enter")
        press(tab, "Leave those rows out")
        tab.get_by_role("button", name=re.compile("^(Enter all|Go on with)")).click()
        tab.get_by_role("button", name="They are the same records, so skip them").focus()
        look(tab, "repeats")
        press(tab, "They are the same records, so skip them")
        tab.get_by_role("button", name="Enter another table").wait_for()
        assert program.records() == sorted([first, second, third])


def test_changed_cells_are_approved_for_the_chat_and_a_limit_is_passed(
    start, open_tab, look, serve, workspace, home
):
    write_workbook(workspace / "prices.xlsx", [["Item", "Price"], ["Tea", 3], ["Jam", 4]])
    (home / "config.toml").write_text("max_steps = 3\n")
    todos = [{"text": "Tea", "status": "completed"}, {"text": "Jam", "status": "in_progress"}]
    model = serve(
        call("read_table", path="prices.xlsx"),
        call("edit_table", path="prices.xlsx", cells={"B2": 5}),
        Say(
            calls=[
                ("update_todos", {"todos": todos}),
                ("edit_table", {"path": "prices.xlsx", "cells": {"B3": 6}}),
            ]
        ),
        "## Prices\n\n| Item | Price |\n|---|---|\n| Tea | 5 |\n| Jam | 6 |",
    )
    tab = open_tab(start(*model.flags()))
    go(tab, "Chat")
    say(tab, "Raise each price by 2")
    expect(tab.locator(".question .diff")).to_contain_text(re.compile("B2.*3.*5", re.S))
    expect(tab.get_by_label("Your message")).to_be_focused()
    tab.get_by_text("Allow more than this once").click()
    look(tab, "cells")
    press(tab, "Allow all file edits for this chat")
    expect(tab.get_by_text("Shall deskhand go on?")).to_be_visible()
    press(tab, "Go on")
    expect(tab.locator(".reply td")).to_have_count(4)
    expect(tab.get_by_label("Your message")).to_be_focused()
    expect(tab.locator(".todos .completed")).to_have_text("Tea")
    expect(tab.get_by_role("button", name="Undo")).to_be_enabled()
    assert read_workbook(workspace / "prices.xlsx")[1:] == [["Tea", 5], ["Jam", 6]]
    look(tab, "todos")
    press(tab, "Undo")
    expect(tab.get_by_role("button", name="Redo")).to_be_enabled()
    assert read_workbook(workspace / "prices.xlsx")[1:] == [["Tea", 3], ["Jam", 4]]


def test_the_page_speaks_chinese_and_tells_the_model_english(start, open_tab, look, serve, workspace):
    (workspace / "笔记.txt").write_text("一\n", "utf-8")
    server = serve(call("read_file", path="没有.txt"), call("delete_path", path="笔记.txt"), "做完了。")
    tab = open_tab(start(*server.flags(), env={"DESKHAND_LANGUAGE": "zh"}))
    expect(tab.locator("html")).to_have_attribute("lang", "zh-CN")
    tab.get_by_text("看看这个文件夹里有什么").click()
    tab.get_by_label("你的消息").press("Enter")
    expect(tab.get_by_text("笔记.txt 不是本次运行创建的")).to_be_visible()
    look(tab, "question")
    assert english_in(tab.locator("body").text_content()) == []
    press(tab, "是，仅此一次")
    expect(tab.get_by_text("做完了。")).to_be_visible()
    tab.reload()
    expect(tab.get_by_text("没有这个文件或文件夹")).to_be_attached()
    go(tab, "历史")
    press(tab, "撤销")
    expect(tab.get_by_text("已撤销")).to_be_visible()
    assert english_in(tab.locator("body").text_content()) == []
    assert (workspace / "笔记.txt").exists()
    told = [message["content"] for message in server.requests[1]["messages"]]
    assert "简单说说这个文件夹里有什么。" in told[1]
    assert told[-1].startswith("NOT_FOUND: 没有.txt: No such file or directory")
