"""LibreOffice Calc: Data > Form, open on a sheet that already holds two records."""

import zipfile
from contextlib import contextmanager
from xml.etree import ElementTree

from tests.desktop.tree.programs import calc_words
from tests.programs.job import TABLE, Job
from tests.programs.setup import activate, click, own_home, press

COLUMNS = ["Customer", "Date", "Amount", "Note"]
OLD_ROWS = [["Old Mill", "2023-11-02", "10.25", "Keep me"], ["Older Mill", "2023-12-24", "20", "Me too"]]
ROWS = [
    ["Café Müller", "2024-01-05", "12.5", "Crème brûlée"],
    ["Électricité SA", "2024-01-13", "1234.56", "Invoice 007"],
    ["Acme Ltd", "2024-02-01", "2500", "February pay"],
    ["Łódź Books", "2024-02-29", "-0.99", "Book, used"],
    ["Café", "2024-03-04", "45", "Lunch"],
    ["Café", "2024-03-04", "45", "Lunch"],
    ["O'Brien & Sons", "2024-04-10", "300.1", 'The "big" one'],
    ["Acme", "2024-05-11", "19.99", ""],
    ["北京饭店", "2024-06-12", "7.05", "饺子"],
    ["Peña Nieto", "2024-12-31", "88.8", "Año nuevo"],
]
DOCUMENT = "sales.ods"
MAIN = f"^{DOCUMENT} - LibreOffice Calc$"
FORM = "^Data Form$"
NEXT_RECORD = (456, 226)  # the button's place in the form
FORM_KEY = "F4"  # bound below, since a key that comes too early waits, but a menu does not
KEY_BINDING = f"""<item oor:path="/org.openoffice.Office.Accelerators/PrimaryKeys/Modules/\
org.openoffice.Office.Accelerators:Module['com.sun.star.sheet.SpreadsheetDocument']">
<node oor:name="{FORM_KEY}" oor:op="replace">
<prop oor:name="Command"><value xml:lang="en-US">.uno:DataForm</value></prop></node></item>"""

MEDIA_TYPE = "application/vnd.oasis.opendocument.spreadsheet"
ODF = "urn:oasis:names:tc:opendocument:xmlns"
MANIFEST = f"""<manifest:manifest xmlns:manifest="{ODF}:manifest:1.0" manifest:version="1.2">
<manifest:file-entry manifest:full-path="/" manifest:media-type="{MEDIA_TYPE}"/>
<manifest:file-entry manifest:full-path="content.xml" manifest:media-type="text/xml"/>
</manifest:manifest>"""
CONTENT = f"""<office:document-content office:version="1.2" xmlns:office="{ODF}:office:1.0"
 xmlns:table="{ODF}:table:1.0" xmlns:text="{ODF}:text:1.0" xmlns:style="{ODF}:style:1.0"
 xmlns:number="{ODF}:datastyle:1.0">
<office:automatic-styles>
<number:date-style style:name="iso"><number:year number:style="long"/><number:text>-</number:text>
<number:month number:style="long"/><number:text>-</number:text><number:day number:style="long"/>
</number:date-style>
<style:style style:name="date" style:family="table-cell" style:data-style-name="iso"/>
</office:automatic-styles>
<office:body><office:spreadsheet><table:table table:name="Sales">
<table:table-column table:number-columns-repeated="4"/>{{rows}}
</table:table></office:spreadsheet></office:body></office:document-content>"""
TEXT_CELL = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
DATE_CELL = '<table:table-cell table:style-name="date" office:value-type="date" office:date-value="{}"/>'
NUMBER_CELL = '<table:table-cell office:value-type="float" office:value="{}"/>'


def _write_sheet(document):
    header = (TEXT_CELL * len(COLUMNS)).format(*COLUMNS)
    records = [(TEXT_CELL + DATE_CELL + NUMBER_CELL + TEXT_CELL).format(*row) for row in OLD_ROWS]
    rows = "".join(f"<table:table-row>{cells}</table:table-row>" for cells in [header, *records])
    with zipfile.ZipFile(document, "w") as archive:
        archive.writestr("mimetype", MEDIA_TYPE)
        archive.writestr("META-INF/manifest.xml", MANIFEST)
        archive.writestr("content.xml", CONTENT.format(rows=rows))


def sheet_rows(document):
    """Reads the sheet's rows, with the stored values of dates and numbers. Empty rows are left out."""
    with zipfile.ZipFile(document) as archive:
        content = ElementTree.fromstring(archive.read("content.xml"))
    rows = []
    for row in content.findall(".//{*}table-row"):
        cells = [_stored(cell) for cell in row for _ in range(_repeats(cell, "columns"))]
        if any(cells):
            rows += [cells[: len(COLUMNS)]] * _repeats(row, "rows")
    return rows


def _repeats(element, kind):
    return int(element.get(f"{{{ODF}:table:1.0}}number-{kind}-repeated", 1))


def _stored(cell):
    value = cell.get(f"{{{ODF}:office:1.0}}date-value") or cell.get(f"{{{ODF}:office:1.0}}value")
    return value or "".join(cell.itertext())


@contextmanager
def ready_on_first_record(desktop, folder):
    """Leaves the form as it opens, showing the first old record. Entering a row now would overwrite it."""
    document = folder / DOCUMENT
    _write_sheet(document)
    command = calc_words(folder / "profile", document)
    settings = folder / "profile/user/registrymodifications.xcu"
    settings.write_text(settings.read_text().replace("</oor:items>", f"{KEY_BINDING}</oor:items>"))
    with desktop.program(*command, title=MAIN, env=own_home(folder)) as program:
        press(desktop, MAIN, FORM_KEY)
        activate(desktop, FORM)
        arguments = {
            "window": "Data Form",
            "data": TABLE,
            "submit": "New",
            "finish": ["Close", "File > Save"],
        }
        expected = [COLUMNS, *OLD_ROWS, *ROWS]
        yield Job(program, COLUMNS, ROWS, arguments, lambda: sheet_rows(document), expected)


def go_to_new_record(desktop):
    """Moves past the old records to the empty one, as a person does before typing."""
    click(desktop, FORM, *NEXT_RECORD, times=len(OLD_ROWS))


@contextmanager
def ready(desktop, folder):
    with ready_on_first_record(desktop, folder) as job:
        go_to_new_record(desktop)
        yield job
