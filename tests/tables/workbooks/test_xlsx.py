import io
import random
import tracemalloc
import zipfile

import pytest
import xlsxwriter

from deskhand.tables.workbooks import open_sheets
from fixtures.errors import fails

MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
STYLES = f'<styleSheet {MAIN}><cellXfs><xf/><xf numFmtId="14"/><xf numFmtId="4"/></cellXfs></styleSheet>'


def workbook(rows, strings="", settings="", after="", sheet=None, encoding="utf-8"):
    parts = {
        "_rels/.rels": f'<Relationships><Relationship Id="a" Type="{LINKS}/officeDocument"'
        ' Target="xl/workbook.xml"/></Relationships>',
        "xl/workbook.xml": f'<workbook {MAIN} xmlns:r="{LINKS}">{settings}'
        '<sheets><sheet name="S" sheetId="1" r:id="a"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": f'<Relationships><Relationship Id="a" Type="{LINKS}/worksheet"'
        ' Target="/xl/worksheets/Sheet1.xml"/></Relationships>',
        "xl/worksheets/sheet1.xml": sheet
        or f'<worksheet {MAIN}><dimension ref="A1"/><sheetData>{rows}</sheetData>{after}</worksheet>',
        "xl/sharedStrings.xml": f"<sst {MAIN}>{strings}</sst>",
        "xl/styles.xml": STYLES,
    }
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content.encode(encoding))
    return out.getvalue()


def read(data):
    with open_sheets(data, "b.xlsx") as sheets:
        rows = {number: "|".join(cells).rstrip("|") for number, cells in sheets[0].read().rows}
    return {number: row for number, row in rows.items() if row}


STRINGS = (
    "<si><t>R&amp;D</t></si><si><t/></si>"
    '<si><r><t>東</t></r><r><rPr><b/></rPr><t>京</t></r><rPh sb="0" eb="2"><t>トウキョウ</t></rPh></si>'
)
CELLS = {
    "><v>7</v></c>": "7",
    ' t="n"><v>0.30000000000000004</v></c>': "0.3",
    ' s="1"><v>45231</v></c>': "2023-11-01",
    ' s="2"><v>-1.5E3</v></c>': "-1500.00",
    ' s="99"><v>1.5</v></c>': "1.5",
    ' s="2"/>': "",
    ' t="s"></c>': "",
    ' t="s"><v>0</v></c>': "R&D",
    ' t="s"><v>1</v></c>': "",
    ' t="s"><v>2</v></c>': "東京",
    ' t="b"><v>0</v></c>': "FALSE",
    ' t="e"><f>1/0</f><v>#DIV/0!</v></c>': "#DIV/0!",
    ' t="d"><v>2024-01-31T09:30:00Z</v></c>': "2024-01-31T09:30:00",
    '><f t="shared" si="0"/><v>0</v></c>': "0",
    ' t="str"><f>IF(A1&gt;1,"","")</f><v></v></c>': "",
    ' t="inlineStr"><is><t xml:space="preserve"> a&lt;&#x4E2D;&#13;\r\nb</t></is></c>': " a<中\r\nb",
    ' t="inlineStr"><is><t>_x000B__x005F_x0041_ &amp;amp;</t></is></c>': "\v_x0041_ &amp;",
}
RARE_CELLS = {' t="inlineStr"><is><t><![CDATA[<b>]]></t></is></c>': "<b>"}


@pytest.mark.parametrize("between", ["", "\n  ", "<!-- -->"], ids=["plain", "indented", "parsed"])
def test_a_long_sheet_reads_the_same_however_its_markup_is_laid_out(between):
    chance, rows, expected = random.Random(1), [], {}
    for number in range(1, 6000, 2):
        letters = sorted(chance.sample("ABCDE" if number < 4000 else "ABCDEFG", 4))
        kinds = RARE_CELLS if number == 3001 else CELLS
        cells = {letter: chance.choice(list(kinds)) for letter in letters}
        markup = "".join(f'{between}<c r="{letter}{number}"{cell}' for letter, cell in cells.items())
        rows.append(f'<row r="{number}" spans="1:7">{markup}</row><row r="{number + 1}"/>')
        if shown := "|".join(kinds.get(cells.get(letter), "") for letter in "ABCDEFG").rstrip("|"):
            expected[number] = shown
    assert read(workbook("".join(rows), STRINGS)) == expected


@pytest.mark.parametrize("style", ["0", "2"])
def test_numbers_that_never_repeat_read_as_they_do_one_by_one(style):
    chance = random.Random(1)
    numbers = [repr(round(chance.uniform(-9, 9), 5)) for _ in range(20_000)]
    for at, odd in enumerate(["0.30000000000000004", "1.50", "1E-3", "-0", "007", "n/a", "-0.001"], 3):
        numbers[at * 2000] = odd
    rows = [
        f'<row r="{at}"><c r="A{at}" s="{style}"><v>{it}</v></c></row>' for at, it in enumerate(numbers, 1)
    ]
    assert read(workbook("".join(rows))) == read(workbook("".join(rows).replace("<c ", "<c  ")))


def test_a_long_list_of_strings_keeps_its_order_around_rich_text():
    strings = [f"<si><t>text {at}</t></si>" for at in range(20_000)]
    strings[9000] = "<si><r><t>rich</t></r></si>"
    cells = "".join(f'<c t="s"><v>{at}</v></c>' for at in (0, 9000, 9001, 19_999))
    assert read(workbook(f"<row>{cells}</row>", "".join(strings))) == {1: "text 0|rich|text 9001|text 19999"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_prefixed_markup_with_no_references_keeps_its_places(encoding):
    rows = '<x:row><x:c/><x:c><x:v>1</x:v></x:c></x:row><x:row hidden="true"><x:c><x:v>2</x:v></x:c></x:row>'
    merges = '<x:mergeCells><x:mergeCell ref="B1:B2"/></x:mergeCells>'
    sheet = f"<x:worksheet {MAIN.replace('=', ':x=')}><x:sheetData>{rows}</x:sheetData>{merges}</x:worksheet>"
    data = workbook("", sheet=sheet, encoding=encoding)
    assert read(data) == {1: "|1", 2: "2"}
    with open_sheets(data, "b.xlsx") as sheets:
        assert (sheets[0].read().hidden_rows, sheets[0].read().merges) == ({2}, [(1, 2, 1, 1)])


def test_the_1904_calendar_is_followed():
    rows = '<row r="1"><c r="A1" s="1"><v>43769</v></c></row>'
    assert read(workbook(rows, settings='<workbookPr date1904="true"/>')) == {1: "2023-11-01"}


def test_a_cell_in_the_far_corner_takes_little_memory():
    rows = '<row r="1"><c r="A1"><v>1</v></c></row><row r="1048576"><c r="XFD1048576"><v>2</v></c></row>'
    tracemalloc.start()
    try:
        found = read(workbook(rows))
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()
    assert found == {1: "1", 1_048_576: "|" * 16_383 + "2"}


def test_a_sheet_that_is_cut_short_is_refused():
    with fails("UNREADABLE", "damaged"):
        read(workbook("", sheet=f'<worksheet {MAIN}><sheetData><row r="1"><c r="A1"><v>1</v></c></row>'))


@pytest.mark.parametrize("result", ["", "<v/>", "<v>0</v>"])
def test_a_formula_that_cannot_be_calculated_is_refused_by_its_cell(result):
    rows = f'<row r="3"><c r="B3"><f>OWN_MACRO(1)</f>{result}</c></row>'
    with fails("UNREADABLE", "B3 has never been calculated"):
        read(workbook(rows, settings='<calcPr fullCalcOnLoad="1"/>'))


@pytest.mark.parametrize("zero", ["0", "0.0"])
def test_zeros_are_calculated_if_no_formula_has_another_result(zero):
    rows = f'<row r="1"><c r="A1"><v>4</v></c><c r="B1"><f>A1*2.5</f><v>{zero}</v></c>'
    rows += '<c r="C1"><f>OWN_MACRO(1)</f><v>0</v></c></row>'
    assert read(workbook(rows)) == {1: "4|10|0"}
    assert read(workbook(rows, settings='<fileVersion appName="Calc"/>')) == {1: "4|0|0"}


def test_an_array_of_placeholders_is_not_read_as_zeros(box, workspace):
    with xlsxwriter.Workbook(workspace / "b.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["n", 2, 3])
        sheet.write_array_formula("B2:B3", "{=A2:A3*2}")
    with fails("UNREADABLE", "B2 has never been calculated"):
        box.invoke("read_table", {"path": "b.xlsx"})
