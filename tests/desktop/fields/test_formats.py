"""Dates, amounts and masks on each toolkit's own widgets, judged by what the program then holds."""

import json
import threading
from contextlib import closing
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from deskhand.desktop.actions import Actions
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.fields import date_entry
from deskhand.desktop.platforms.factory import open_accessibility_backend
from deskhand.desktop.screen import Screen
from deskhand.errors import Code, DeskhandError
from deskhand.tools.desktop.targets import open_sight
from fixtures.desktop import ROOT, eventually
from fixtures.large_programs import CHROMIUM_FLAGS
from fixtures.programs.setup import own_home
from fixtures.programs.swing import JAVA
from fixtures.programs.web import FIREFOX_PREFERENCES

APPS = ROOT / "fixtures/apps"
DAY = "2024-01-05"


class Form:
    """The window "Formats", whose Save button adds a line of JSON to what `saves` returns."""

    def __init__(self, desktop, saves, foreground):
        self.act = Actions(desktop, foreground)
        self._saves = saves
        self._elements = eventually(self._read, "the form's tree")

    def _read(self):
        windows = [w for w in self.act.desktop.windows() if w.title.startswith("Formats") and w.handle]
        elements = list(self.act.desktop.read(windows[0]).walk()) if windows else []
        # A browser tells where a label is only a moment after it has told of the label.
        in_page = [element for element in elements if element.role == "textbox" and element.inside("form")]
        is_whole = any(element.name == "Save" for element in elements) and all(box.name for box in in_page)
        return elements if is_whole else None

    def __getitem__(self, name):
        return next(element for element in self._elements if element.name == name and element.role != "label")

    def enter(self, values):
        for name, text in values.items():
            assert self.act.set_value(self[name], text) == "verified", name

    def saved(self, names):
        count = len(self._saves())
        self.act.click(self["Save"])
        held = json.loads(eventually(lambda: self._saves()[count:], "the save")[0])
        return {name: held[name] for name in names}

    def check(self, cases):
        """Enters the first of each pair, and expects the program to hold the second."""
        self.enter({name: text for name, (text, _) in cases.items()})
        assert self.saved(cases) == {name: held for name, (_, held) in cases.items()}

    def refusal(self, name, text):
        with pytest.raises(DeskhandError) as raised:
            self.act.set_value(self[name], text)
        return raised.value


@pytest.fixture
def open_form(launch):
    with closing(Desktop(open_accessibility_backend(), Screen(), open_sight)) as desktop:

        def start(*command, env=None, saves=None, foreground=False):
            program = launch(*command, title="^Formats", env=env)

            def printed():
                return program.output.splitlines()

            return Form(desktop, printed if saves is None else saves, foreground)

        yield start


@pytest.mark.parametrize(
    ("version", "locale"),
    [
        (5, "de_DE"),
        *(
            pytest.param(*each, marks=pytest.mark.full)
            for each in [(5, "en_US"), (5, "C"), (6, "en_GB"), (6, "en_US"), (6, "de_DE")]
        ),
    ],
)
def test_qt_takes_dates_amounts_and_masks(open_form, version, locale):
    form = open_form(APPS / "formats_qt.py", version, locale)
    form.check(
        {
            **dict.fromkeys(["Note", "Due", "Shipped"], (DAY, DAY)),
            "Born": ("Jan 5, 2024", DAY),
            "Paid": ("2024-10-05", "2024-10-05"),
            "Meeting": (DAY, "2024-01-05 09:30"),
            "Hinted": (DAY, "05.01.2024"),
            "Until (MM/DD/YYYY)": (DAY, "01/05/2024"),
            "Phone": ("555-123-4567", "(555) 123-4567"),
            "Mobile": ("555 123 4567", "+1 555-123-4567"),
            "Price": ("-1234.5", -1234.5),
            "Load": ("1.234,5 crates", 1234.5),
            "Rate": ("12.5", 12.5),
        }
    )
    form.check({"Meeting": ("2024-02-06T14:05", "2024-02-06 14:05"), "Start": ("2:30 pm", "14:30")})
    assert "either of two" in form.refusal("Rate", "1.250" if locale == "de_DE" else "1,250").message
    assert form.saved(["Rate"]) == {"Rate": 12.5}


def test_what_a_field_cannot_hold_is_refused(open_form, impatient):
    form = open_form(APPS / "formats_qt.py", 5, "en_US")
    unclear = form.refusal("Masked date", DAY)
    assert unclear.code == Code.INVALID_ARGS
    assert "whether the day or the month comes first" in unclear.message
    assert form.refusal("Due", "1965-01-05").code == Code.NOT_VERIFIED  # 1/5/65 would be 2065
    assert form.saved(["Masked date", "Due"]) == {"Masked date": "//", "Due": "2021-03-03"}
    assert form.refusal("Phone", "55512345678").code == Code.NOT_VERIFIED


def test_a_probe_finds_the_format_and_puts_the_text_back(open_form):
    form = open_form(APPS / "formats_gtk.py")
    patterns = {
        "Note": None,
        "Old note": None,
        "Filled": "DD.MM.YYYY",
        "Year first": "YY/MM/DD",
        "This year": "MM/DD/YYYY",
        "Strict": "MM/DD/YYYY",
        "Tidy": "MM/DD/YYYY",
        "Tidy and empty": "DD.MM.YYYY",
        "Amount": None,
    }
    form.enter({"Amount": "5"})
    before = form.saved(patterns)
    found = {name: date_entry.field_format(form.act, form[name], may_probe=True) for name in patterns}
    assert {name: known.format and str(known.format) for name, known in found.items()} == patterns
    assert [name for name, known in found.items() if known.is_date] == [n for n in patterns if patterns[n]]
    assert form.saved(patterns) == before

    day = date(2024, 1, 5)
    assert date_entry.set_date(form.act, form["Year first"], day, found["Year first"]) == "verified"
    assert date_entry.shown_date(form["Year first"], found["Year first"]) == day
    assert form.saved(["Year first"]) == {"Year first": date_entry.text_for(day, found["Year first"])}


@pytest.mark.parametrize(
    ("name", "milliseconds"),
    [
        ("Late and filled", 30),
        *(
            pytest.param(name, milliseconds, marks=pytest.mark.full)
            for name in ("Late and empty", "Late and filled", "Late fallback")
            for milliseconds in (5, 15, 60, 200)
        ),
    ],
)
def test_a_probe_waits_for_a_program_that_answers_late(open_form, name, milliseconds):
    form = open_form(APPS / "formats_gtk.py", milliseconds)
    before = form.saved([name])
    assert str(date_entry.field_format(form.act, form[name], may_probe=True).format) == "MM/DD/YYYY"
    assert form.saved([name]) == before
    assert not form.act.desktop.blocker(form[name].window)


def test_a_probe_answers_no_question(open_form):
    form = open_form(APPS / "formats_gtk.py")
    assert "That is no date." in form.refusal("Asking", DAY).message
    assert form.act.desktop.blocker(form["Asking"].window)
    assert form.act.wait_for(form["Asking"], lambda: form["Asking"].value == "03/03/2021")


@pytest.mark.full
def test_a_date_that_the_program_refused_does_not_show_the_order(open_form):
    open_form(APPS / "formats_gtk.py").check({"Refused": (DAY, "01/05/2024")})


@pytest.mark.full
@pytest.mark.parametrize(
    ("today", "shown", "pattern"),
    [
        ("2026-03-04", "03/04/2026", "MM/DD/YYYY"),
        ("2026-03-03", "03/03/2026", None),
        ("2026-03-03", "03.03.2026", "DD.MM.YYYY"),
        ("2026-03-25", "25.03.2026", "DD.MM.YYYY"),
        ("2026-11-12", "12.11.2026", "DD.MM.YYYY"),
    ],
)
def test_a_default_of_today_shows_the_order_unless_day_and_month_are_equal(
    open_form, monkeypatch, today, shown, pattern
):
    class Today(date):
        @classmethod
        def today(cls):
            return date.fromisoformat(today)

    monkeypatch.setattr(date_entry, "date", Today)
    form = open_form(APPS / "formats_gtk.py")
    form.enter({"Today": shown})
    found = date_entry.field_format(form.act, form["Today"], may_probe=True)
    assert (found.is_date, found.format and str(found.format)) == (True, pattern)


def test_a_program_that_waits_for_a_key_hears_of_the_text(open_form):
    form = open_form(APPS / "formats_gtk.py")
    assert form.act.set_value(form["Watched"], "Zoë") == "verified"
    assert form.saved(["Copy"]) == {"Copy": "Zoë"}


def test_an_amount_is_respelled_only_for_a_field_that_wants_it(open_form, impatient):
    form = open_form(APPS / "formats_gtk.py")
    form.check({"Amount": ("-1234.5", "-1.234,50"), "Total": ("12.5", "12,5"), "Note": ("2,50", "2,50")})
    for text in ("1.10", "1.250", "007", "(555) 123-4567", "5551234567", "01/05/24", DAY):
        form.check({"Note": (text, text)})
    form.enter({"Amount": "0"})
    assert "either of two" in form.refusal("Amount", "1.250").message
    assert form.saved(["Amount"]) == {"Amount": "0,00"}
    assert form.refusal("Count", "12.5").code == Code.NOT_VERIFIED
    assert form.refusal("Amount", "0.125").code == Code.NOT_VERIFIED


@pytest.mark.full
@pytest.mark.parametrize("locale", ["en_US", "de_DE", "en_GB"])
def test_swing_takes_dates_amounts_and_masks(open_form, locale):
    form = open_form(*JAVA, APPS / "Formats.java", locale)
    form.check(
        {
            **dict.fromkeys(["Note", "Due", "Paid", "Born", "Sent", "Booked", "Meeting"], (DAY, DAY)),
            "Amount": ("1234.5", 1234.5),
            "Price": ("-1.234,50", -1234.5),
            "Weight": ("1234.5", 1234.5),
            "Phone": ("555.123.4567", "(555) 123-4567"),
        }
    )
    form.check({"Amount": ("", 0), "Price": ("", 0), "Note": ("", "")})
    if locale == "de_DE":
        assert "either of two" in form.refusal("Amount", "1.250").message
    assert "cannot be emptied" in form.refusal("Due", "").message


@pytest.mark.full
def test_wxwidgets_takes_dates_and_masks(open_form):
    form = open_form(APPS / "formats_wx.py")
    form.check({"Due": (DAY, DAY), "Phone": ("5551234567", "(555) 123-4567"), "Price": ("1,5", 1.5)})
    form.check({"Due": ("1985-12-11", "1985-12-11"), "Phone": ("5557654321", "(555) 765-4321")})
    assert "does not fit the mask" in form.refusal("Zip", "123").message
    assert form.saved(["Zip"]) == {"Zip": "12345-6789"}
    form.check({"Zip": ("987654321", "98765-4321"), "Phone": ("", "(   )    -    ")})
    form.check({"Phone": ("5550001111", "(555) 000-1111")})
    form.check({"Phone": ("555-222-3333", "(555) 222-3333")})


@pytest.mark.full
def test_text_never_takes_the_place_of_a_wxwidgets_mask(open_form):
    form = open_form(APPS / "formats_wx.py")
    form.check({"Phone": ("", "(   )    -    ")})
    for name in ("Phone", "Zip"):
        for text in ("55512", "ask Ann", "555123456789"):
            assert form.refusal(name, text).code in (Code.NOT_VERIFIED, Code.NEEDS_FOREGROUND)
            assert form.saved(["Phone", "Zip"]) == {"Phone": "(   )    -    ", "Zip": "12345-6789"}
    form.check({"Phone": ("555.123.4567", "(555) 123-4567")})
    for text in ("(555) 123-4567", "ask Ann"):
        form.check({"Note": (text, text)})


@pytest.fixture
def page():
    """Serves the form on loopback. Yields its address and the list of what it has posted."""
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write((APPS / "formats.html").read_bytes())

        def do_POST(self):
            posts.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", posts
        server.shutdown()


@pytest.mark.full
@pytest.mark.parametrize("browser", ["chromium", "firefox-esr"])
def test_a_browser_takes_dates_and_amounts(open_form, page, tmp_path, browser):
    address, posts = page
    if browser == "chromium":
        options = (*CHROMIUM_FLAGS, "--force-renderer-accessibility", f"--user-data-dir={tmp_path}")
    else:
        lines = [
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in FIREFOX_PREFERENCES.items()
        ]
        (tmp_path / "user.js").write_text("".join(lines))
        options = ("--no-remote", "--profile", tmp_path)
    env = own_home(tmp_path) | {"ACCESSIBILITY_ENABLED": "1", "GNOME_ACCESSIBILITY": "1"}
    form = open_form(browser, *options, address, env=env, saves=lambda: posts)

    for day in (DAY, "2023-12-31", "2024-02-29", "", "1985-11-01"):
        form.check(dict.fromkeys(["Due", "Born", "Paid"], (day, day)))
    form.check({"Due": ("25.01.2024", "2024-01-25"), "Booked": (DAY, DAY)})
    assert "order of day and month unclear" in form.refusal("Due", "01/05/2024").message

    for at in ("14:30", "00:00", "12:05"):
        form.check({"Meeting": (f"{DAY} {at}", f"{DAY}T{at}"), "Start": (at, at)})
    form.check({"Meeting": ("2024-02-06", "2024-02-06T12:05"), "Start": ("", "")})
    assert "takes no time of day" in form.refusal("Due", f"{DAY} 14:30").message

    form.act.foreground = True
    form.check({"Note": (DAY, DAY), "Hinted": (DAY, "05/01/2024"), "Price": ("1.234,50", "1234.50")})
    assert "either of two" in form.refusal("Price", "1,200").message
