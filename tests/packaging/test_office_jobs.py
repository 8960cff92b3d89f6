"""The built files do office jobs with no Python. LibreOffice makes the inputs and judges the results."""

import io
import re
import sys
from contextlib import closing

import pypdfium2
import pytest

from fixtures import libreoffice
from fixtures.machines import bare_linux, desktop_libraries
from fixtures.scripted_model import ScriptedServer, call

pytestmark = [
    pytest.mark.full,
    pytest.mark.timeout(3600),  # the first run builds
    pytest.mark.skipif(sys.platform != "linux", reason="the machines are made on Linux"),
]

MONTHS = {
    "1 january.xlsx": 'Code,Customer,Amount\n"007",Müller & Söhne,0.1\n"012",北京贸易,1200.5\n',
    "2 february.xls": 'Customer,Amount,Code\nAnn O\'Neil,0.2,"100"\n',
    "3 march.ods": 'Code,Customer,Amount\n"031","=Zoë <Ltd>",19.99\n',
}
INVOICES = {"A-1041": "1,284.50", "A-1042": "97.00", "A-1043": "15,003.75"}


def save_as(path, text, suffix, *options):
    """Has LibreOffice open `text`, whose format is `suffix`, and save it as `path`."""
    source = path.with_suffix(suffix)
    source.write_text(text, encoding="utf-8")
    if suffix == ".html":  # as a web page, it would lose its first heading
        options = ("--infilter=HTML (StarWriter)",)
    [saved] = libreoffice.convert([source], path.suffix[1:], *options)
    source.unlink()
    path.write_bytes(saved)


def save_workbook(path, text):
    save_as(path, text, ".csv", "--infilter=CSV:44,34,76,1,,1033,true")  # quoted cells stay text


def save_scan(path, number, total):
    """Saves an invoice that is only a picture, and lies a little askew."""
    page = f"""<meta charset=utf-8><h1>Invoice {number}</h1><p>Harbour Supplies, 12 Quay Street</p>
    <table width=100%><tr><td>Rope and fittings<td align=right>{total}<tr><td>Delivery<td align=right>0.00
    <tr><td><b>Total due</b><td align=right><b>{total}</b></table>"""
    save_as(path.with_suffix(".pdf"), page, ".html")
    printed = io.BytesIO(path.with_suffix(".pdf").read_bytes())
    path.with_suffix(".pdf").unlink()
    picture = pypdfium2.PdfDocument(printed)[0].render(200 / 72).to_pil().convert("L")
    picture.rotate(0.8, fillcolor=255).save(path, resolution=200)


def run_job(machine, *script, file="deskhand"):
    """Runs the script as an agent's task. Returns the text of the last tool's result, as the model got it."""
    with closing(ScriptedServer(*script, "Done.")) as server:
        done = machine.run(machine.file(file), "run", "Do the job", "--mode=auto", "--json", *server.flags())
    assert done.data["answer"] == "Done."
    return last_result(server.requests[-1])


def last_result(request):
    return [message for message in request["messages"] if message["role"] == "tool"][-1]["content"]


def first_sheet(path):
    return next(iter(libreoffice.open_in_calc([path])[path].values()))


def test_three_workbooks_are_merged_and_a_column_is_totalled(machine):
    (machine.workspace / "months").mkdir()
    for name, text in MONTHS.items():
        save_workbook(machine.workspace / "months" / name, text)
    merge = call("query_table", sql="SELECT * FROM sales", tables={"sales": "months/*"}, output="all.xlsx")
    total = call("query_table", sql="SELECT sum(Amount) FROM sales", tables={"sales": "all.xlsx"})
    formula = call("edit_table", path="all.xlsx", cells={"B6": "Total", "C6": "=SUM(C2:C5)"})

    assert re.search(r"^1220\.79$", run_job(machine, merge, formula, total), re.MULTILINE)
    sheet = first_sheet(machine.workspace / "all.xlsx")
    assert [row[:2] for row in libreoffice.shown_rows(sheet)] == [
        ["Code", "Customer"],
        ["007", "Müller & Söhne"],
        ["012", "北京贸易"],
        ["100", "Ann O'Neil"],
        ["031", "=Zoë <Ltd>"],
        ["", "Total"],
    ]
    assert [float(sheet[row, 3].value) for row in range(2, 7)] == [0.1, 1200.5, 0.2, 19.99, 1220.79]
    assert machine.deskhand("call", "read_table", {"path": "all.xlsx"}).data["rows"][-1][2] == "1220.79"


def test_each_row_gets_a_letter_and_the_run_is_undone(machine):
    save_workbook(machine.workspace / "sales.xlsx", MONTHS["1 january.xlsx"])
    template = "<meta charset=utf-8><p>Dear {{ Cus<b>tomer</b> }},</p><p>You owe {{ Amount }}.</p>"
    save_as(machine.workspace / "letter.docx", template, ".html")
    cover = "# Letters\n\n| To | Sum |\n|---|--:|\n| 北京贸易 | 1200.5 |\n"

    run_job(
        machine,
        call("fill_template", template="letter.docx", data="sales.xlsx", output="out/{{ Code }}.docx"),
        call("write_document", path="out/cover.docx", content=cover),
        call("write_document", path="out/cover.pdf", content=cover),
    )
    out = machine.workspace / "out"
    texts = libreoffice.convert([out / "007.docx", out / "012.docx", out / "cover.docx"], "txt:Text")
    assert [" ".join(text.decode("utf-8-sig").split()) for text in texts] == [
        "Dear Müller & Söhne, You owe 0.1.",
        "Dear 北京贸易, You owe 1200.5.",
        "Letters To Sum 北京贸易 1200.5",
    ]
    page = pypdfium2.PdfDocument((out / "cover.pdf").read_bytes())[0]
    assert page.get_textpage().get_text_range().split()[:5] == ["Letters", "To", "Sum", "北京贸易", "1200.5"]
    assert machine.deskhand("undo", "--json").data
    assert sorted(path.name for path in machine.workspace.iterdir()) == ["letter.docx", "sales.xlsx"]


def test_the_full_file_takes_totals_from_scans_and_the_small_one_names_it(tmp_path):
    machine = bare_linux(tmp_path, libraries=desktop_libraries())
    for (number, total), suffix in zip(INVOICES.items(), (".pdf", ".pdf", ".jpg"), strict=True):
        save_scan(machine.workspace / f"scan {number}{suffix}", number, total)
    scans = sorted(path.name for path in machine.workspace.iterdir())

    def write_what_was_read(request):
        results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
        found = [re.search(r"Invoice (\S+).*Total due[\s|]+([\d,.]+)", it, re.DOTALL) for it in results]
        rows = [list(match.groups()) for match in found if match]
        return call("write_table", path="totals.xlsx", columns=["Invoice", "Total"], rows=rows)

    reads = [call("read_file", path=name) for name in scans]
    run_job(machine, *reads, write_what_was_read, file="deskhand-full")
    sheet = first_sheet(machine.workspace / "totals.xlsx")
    assert {sheet[row, 1].shown: sheet[row, 2].shown for row in (2, 3, 4)} == INVOICES

    for name in scans[0], scans[-1]:
        assert "deskhand-full" in machine.deskhand("call", "read_file", {"path": name}).stdout
