"""Web forms that are laid out as tables, load slowly, and use one name for several things."""

import threading
import time
from contextlib import ExitStack
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest

from fixtures.errors import fails
from fixtures.programs import web

pytestmark = [pytest.mark.full, pytest.mark.timeout(300)]

TITLE = "Stock book"
HEAD = f'<!doctype html><meta charset="utf-8"><title>{TITLE}</title><h1>{TITLE}</h1><p>{" " * 2000}'
LINK = '<a href="/">Insert</a>'
EXTRAS = '<td><select name="function"><option><option>UPPER</select><td><input type="checkbox" name="null">'
ROWS = "".join(
    f'<tr><td>{name}<td>{kind}{EXTRAS}<td><input name="{name}">'
    for name, kind in (("Name", "TEXT"), ("Date", "DATE"))
)
HEADERS = "<tr><th>Field<th>Type<th>Function<th>Null<th>Value"
TAG_FORM = '<form method="post"><label>Tag <input name="tag"></label><button>Insert</button></form>'
FORMS = {
    "with headers": f'<form method="post"><table>{HEADERS}{ROWS}</table><button>Insert</button></form>',
    "for layout": f'<form method="post"><table>{ROWS}</table><button>Insert</button></form>',
    "as a grid": """<form method="post"><button>Insert</button><table><tr><th>Name<th>Date
        <tr><td><input name="Name"><td><input name="Date"></table><button>Insert</button></form>""",
    "by letter case": """<form method="post"><label>Name <input name="Name"></label>
        <label>DATE <input name="other"></label><label>Date <input name="Date"></label>
        <button>Insert</button></form>""",
}
RECORDS = [{"Name": "Nails", "Date": "2024-01-05"}, {"Name": "Glue", "Date": "2024-02-03"}]


@pytest.fixture(params=[web.chromium, web.firefox], ids=["chromium", "firefox"])
def show(request, desktop, tmp_path):
    """Serves a form, whose page stalls halfway, and opens it. Returns the list of what is posted."""
    posted, pages = [], {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(HEAD + LINK)
            time.sleep(1)
            self.wfile.write(pages["form"].encode())

        def do_POST(self):
            posted.append(dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())))
            self.answer(f"{HEAD}{LINK}<p>Row {len(posted)} saved</p>{pages['answer']}")

        def answer(self, text):
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, ExitStack() as stack:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)

        def show(form, *, stays):
            pages.update(form=form, answer=form if stays else "")
            address = f"http://127.0.0.1:{server.server_port}/"
            stack.enter_context(request.param(desktop, tmp_path, address, f"^{TITLE}"))
            return posted

        yield show


def fill(box, table, **more):
    table(*(list(record.values()) for record in RECORDS), columns=list(RECORDS[0]))
    arguments = {"window": TITLE, "data": "rows.csv", "submit": "Insert", "foreground": True}
    box.invoke("fill_form", arguments | more)


@pytest.mark.parametrize("layout", FORMS)
def test_cells_reach_their_fields_and_the_forms_own_button_is_pressed(box, table, show, layout):
    posted = show(TAG_FORM + FORMS[layout] + TAG_FORM, stays=True)
    fill(box, table)
    assert posted == RECORDS


@pytest.mark.parametrize("stays", [False, True])
def test_a_step_with_the_submit_buttons_name_presses_the_link(box, table, show, stays):
    posted = show(FORMS["with headers"], stays=stays)
    fill(box, table, before=["Insert"])
    assert posted == RECORDS


def test_an_error_lists_the_pages_fields_and_not_the_browsers(box, table, show):
    posted = show(FORMS["with headers"], stays=True)
    with fails("NOT_FOUND") as caught:
        fill(box, table, fields={"Date": "Day"})
    listed = ["Name Function", "Name Null", "Name", "Date Function", "Date Null", "Date"]
    assert (caught.value.details["fields"], posted) == (listed, [])
