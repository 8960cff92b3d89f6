"""Real programs, driven through the command line alone, and judged by what they save or send."""

import os
import signal
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

import openpyxl
import pytest

from fixtures.desktop import SYSTEM_PYTHON, eventually
from fixtures.large_programs import CHROMIUM_FLAGS, calc_words
from tests.desktop.conftest import CONTROLS

PAGE = """<!doctype html><meta charset="utf-8"><title>Claim</title>
<form method="post" enctype="multipart/form-data">
<p><label>Name <input name="name" value="old"></label>
<p><label>Amount <input name="amount" type="number"></label>
<p><select name="city" aria-label="City"><option>Lyon<option>Wien</select>
<p><label><input name="urgent" type="checkbox"> Urgent</label>
<p><input name="receipt" type="file" aria-label="Receipt">
<div style="height: 3000px"></div><button>Send</button></form>"""

full = pytest.mark.full


@pytest.fixture
def ui(cli, desktop):
    return lambda *words: cli("ui", *words).data


@pytest.fixture
def start(cli, desktop, tmp_path):
    """Launches a program as a user would, with settings of its own, and ends it after the test."""
    own = {f"XDG_{kind}_HOME": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "STATE", "CACHE")}
    groups = []

    def launch(app, *args):
        words = ("--app", app, *(f"--args={arg}" for arg in args), "--timeout-ms", 120_000, "--yes")
        launched = cli("ui", "launch", *words, env=own | {"LC_ALL": "C.UTF-8"}).data
        groups.append(os.getpgid(launched["pid"]))
        return launched["windows"][0]["id"]

    yield launch
    for group in groups:
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)


@pytest.fixture
def site():
    posted = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(PAGE)

        def do_POST(self):
            posted.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.answer("<title>Claim</title><p>Thank you")

        def answer(self, page):
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(page.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", posted
        server.shutdown()


def test_mousepad_edits_a_file_and_saves_it_under_a_new_name(ui, start, workspace):
    (workspace / "draft.txt").write_text("first draft\n")
    window = ("--window", start("mousepad", "draft.txt"))
    ui("wait", *window, "--text", "first draft")
    ui("set-value", "textbox", *window, "--value", "Grüße, 北京\n")

    refused = ui("close-app", *window)
    assert not refused["closed"]
    assert "save the changes" in refused["dialogs"][0]["text"]
    ui("click", "button:Cancel", "--window", refused["dialogs"][0]["id"])

    ui("menu", *window, "--path", "File > Save As")
    ui("wait", "--window", "Save As")
    ui("choose-file", "--window", "Save As", "--path", "final é.txt")
    ui("wait", *window, "--text", "final é.txt")
    assert ui("close-app", *window) == {"closed": True}
    assert (workspace / "final é.txt").read_text(encoding="utf-8") == "Grüße, 北京\n"
    assert (workspace / "draft.txt").read_text() == "first draft\n"


@full
def test_mousepad_opens_a_file_and_takes_a_choice_from_its_context_menu(ui, start, workspace):
    (workspace / "lines.txt").write_text("one\ntwo\n")
    window = ("--window", start("mousepad"))
    ui("menu", *window, "--path", "File > Open")
    ui("wait", "--window", "Open File")
    ui("choose-file", "--window", "Open File", "--path", "lines.txt")
    ui("wait", "textbox", *window, "--text", "two")
    ui("right-click", "textbox", *window, "--foreground")
    ui("wait", "menuitem:Select All", *window)
    assert [surface["role"] for surface in ui("list-surfaces")["surfaces"]] == ["menu"]
    ui("menu", *window, "--path", "Select All")
    eventually(lambda: ui("list-surfaces")["surfaces"] == [], "the menu to close")
    ui("type", "textbox", *window, "--text", "three\n")
    ui("menu", *window, "--path", "File > Save")
    eventually(lambda: (workspace / "lines.txt").read_text() == "three\n")


@full
def test_featherpad_finds_and_replaces(ui, start, workspace):
    (workspace / "pets.txt").write_text("one cat, two cats\n")
    window = ("--window", start("featherpad", "pets.txt"))
    ui("wait", *window, "--text", "two cats")
    ui("menu", *window, "--path", "Search > Replace")
    ui("set-value", "textbox:Find", *window, "--value", "cat")
    ui("set-value", "textbox:Replace with", *window, "--value", "Bär")
    (replace_all,) = ui("find", *window, "--role", "button", "--name", "Replace all")["matches"]
    ui("click", replace_all["ref"])
    ui("menu", *window, "--path", "File > Save As")
    ui("wait", "--window", "Save as")
    ui("choose-file", "--window", "Save as", "--path", "bears.txt")
    eventually(lambda: (workspace / "bears.txt").exists() and (workspace / "bears.txt").stat().st_size)
    assert (workspace / "bears.txt").read_text(encoding="utf-8") == "one Bär, two Bärs\n"


@full
@pytest.mark.timeout(400)
def test_calc_takes_values_and_a_formula_and_saves_them(ui, cli, start, workspace, tmp_path):
    start(*calc_words(tmp_path / "profile"))
    window = ("--window", "LibreOffice Calc")
    ui("wait", "cell:A1", *window, "--timeout-ms", 120_000)
    assert cli("ui", "set-value", "cell:A1", *window, "--value", "x").error["code"] == "NEEDS_FOREGROUND"
    cells = {"A1": "Zürich", "A2": "Zü", "A3": "007", "B1": "19.5", "B2": "22.5", "B3": "=SUM(B1:B2)"}
    for name, value in cells.items():
        ui("set-value", f"cell:{name}", *window, "--value", value, "--foreground")
    assert ui("read-table", *window)["rows"] == [["Zürich", "19.5"], ["Zü", "22.5"], ["007", "42"]]
    assert 'cell "B3"' in ui("snapshot", *window)["text"]

    ui("menu", *window, "--path", "File > Save As")
    ui("wait", "--window", "Save", "--timeout-ms", 60_000)
    ui("choose-file", "--window", "Save", "--path", "sums.fods", "--foreground")
    ui("wait", "--window", "sums.fods", "--timeout-ms", 60_000)
    saved = [
        (cell.findtext("{*}p"), next((v for k, v in cell.attrib.items() if k.endswith("}formula")), None))
        for cell in ElementTree.parse(workspace / "sums.fods").iterfind(".//{*}table-cell[{*}p]")
    ]
    texts = [("Zürich", None), ("19.5", None), ("Zü", None), ("22.5", None), ("007", None)]
    assert saved == [*texts, ("42", "of:=SUM([.B1:.B2])")]


@full
@pytest.mark.timeout(400)
def test_a_sheet_is_read_past_empty_rows_and_to_its_last_column(ui, start, tmp_path):
    rows = [[f"c{number}" for number in range(70)], *[[None]] * 20, ["After the gap"]]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "wide.xlsx")
    start(*calc_words(tmp_path / "profile", tmp_path / "wide.xlsx"))
    window = ("--window", "wide.xlsx")
    ui("wait", "cell:A1", *window, "--timeout-ms", 120_000)
    first = ui("read-table", *window, "--limit", 10)
    assert (first["rows"][0], len(first["rows"]), first["truncated"]) == (rows[0], 10, True)
    rest = ui("read-table", *window, "--start", 11, "--limit", 20)
    assert (rest["rows"][-1], rest.get("truncated")) == (["After the gap"], None)


@full
@pytest.mark.timeout(400)
def test_chromium_submits_a_form_with_a_file(ui, start, site, workspace, tmp_path):
    address, posted = site
    (workspace / "receipt.txt").write_text("paid in full")
    window = ("--window", start("chromium", *CHROMIUM_FLAGS, f"--user-data-dir={tmp_path}/profile", address))
    ui("wait", "textbox:Name", *window, "--timeout-ms", 120_000)
    ui("set-value", "textbox:Name", *window, "--value", "Zoë 北京", "--foreground")
    ui("set-value", "spinbutton:Amount", *window, "--value", "12", "--foreground")
    ui("select", "combobox:City", *window, "--value", "Wien", "--foreground")
    ui("check", "checkbox:Urgent", *window)
    (chooser,) = ui("find", *window, "--role", "button", "--name", "Receipt")["matches"]
    ui("click", chooser["ref"])
    ui("wait", "--window", "Open File", "--timeout-ms", 60_000)
    ui("choose-file", "--window", "Open File", "--path", "receipt.txt", "--foreground")
    ui("wait", *window, "--text", "receipt.txt")
    ui("scroll-to", "button:Send", *window)
    ui("click", "button:Send", *window)
    ui("wait", *window, "--text", "Thank you")
    (body,) = posted
    for name, value in {"name": "Zoë 北京", "amount": "12", "city": "Wien", "urgent": "on"}.items():
        assert f'name="{name}"\r\n\r\n{value}\r\n' in body
    assert 'filename="receipt.txt"' in body
    assert "paid in full" in body


@full
@pytest.mark.parametrize("env", [{}, {"ACCESSIBILITY_ENABLED": "1"}])
def test_chromium_started_without_accessibility_says_how_to_turn_it_on(ui, launch, site, tmp_path, env):
    launch("chromium", *CHROMIUM_FLAGS, f"--user-data-dir={tmp_path}/p", site[0], title="Claim", env=env)
    ui("wait", "--window", "Claim")
    assert "--force-renderer-accessibility" in ui("snapshot", "--window", "Claim")["text"]


@full
def test_a_gtk4_program_takes_twenty_rapid_clicks(ui, launch):
    program = launch(SYSTEM_PYTHON, "-u", CONTROLS, "gtk4", title="Controls gtk4")
    ref = ui("wait", "button:Add one", "--window", "Controls gtk4")["element"]["ref"]
    for _ in range(20):
        ui("click", ref)
    assert program.output.splitlines() == [f"count {number}" for number in range(1, 21)]
