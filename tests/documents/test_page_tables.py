import io
import random

import docx
import openpyxl
import pytest
from fpdf import FPDF
from reportlab.pdfgen.canvas import Canvas

from fixtures.errors import fails
from fixtures.libreoffice import convert
from tests.documents import samples

HEADER = ["Date", "Description", "Paid out", "Paid in"]


@pytest.fixture
def table(box, workspace):
    def table(data, name="a.pdf", **args):
        (workspace / name).write_bytes(data)
        found = box.invoke("read_table", {"path": name, **args})
        return [found["columns"], *found["rows"]]

    return table


def statement(count, seed=1):
    """Some descriptions wrap, and each row has an empty cell."""
    chance = random.Random(seed)
    words = ["Rent", "Acme Ltd", "Card payment to the garden centre in the north of the town by the river"]
    rows = []
    for number in range(count):
        amounts = chance.sample([f"{chance.uniform(1, 900):.2f}", ""], 2)
        rows.append([f"2024-03-{number % 28 + 1:02}", chance.choice(words), *amounts])
    return [HEADER, *rows]


def drawn(*lines, lefts=(50, 250, 350, 450)):
    """Each line is a list of cells, or of pairs of a position and a text."""
    page = Canvas(stream := io.BytesIO())
    page.setFontSize(10)
    for at, line in enumerate(lines):
        for left, cell in zip(lefts, line, strict=False):
            x, text = cell if isinstance(cell, tuple) else (left, cell)
            page.drawString(x, 750 - 14 * at, text)
    page.save()
    return stream.getvalue()


@pytest.mark.parametrize("borders", ["ALL", "NONE", "HORIZONTAL_LINES", "INTERNAL", "MINIMAL"])
@pytest.mark.parametrize("repeats_header", [0, 1])
def test_a_table_over_several_pages_is_one_table(table, borders, repeats_header):
    made, rows = FPDF(), statement(60)
    made.set_font("helvetica", size=10)
    made.add_page()
    made.cell(text="Statement for March")
    made.ln(20)
    style = {"col_widths": (1, 3, 1, 1), "text_align": ("LEFT", "LEFT", "RIGHT", "RIGHT")}
    with made.table(
        rows, borders_layout=borders, repeat_headings=repeats_header, line_height=5, padding=1, **style
    ):
        pass
    assert made.pages_count > 1
    assert table(bytes(made.output())) == rows


def test_the_names_of_groups_tell_repeated_headings_apart(table):
    lines = [[(270, "North"), (420, "South")], ["Item", "Count", "Price", "Count", "Price"]]
    lines += [["Bolt", "4", "1.50", "5", "1.60"], ["Nut", "9", "0.20", "8", "0.30"]]
    columns, *rows = table(drawn(*lines, lefts=(50, 240, 300, 390, 450)))
    assert (columns, rows) == (
        ["Item", "North Count", "North Price", "South Count", "South Price"],
        lines[2:],
    )


def test_a_sections_name_neither_ends_the_table_nor_joins_a_row(table):
    rows = [["Steel bolts, large", "4", "1.50"], ["Nut", "9", "0.20"]]
    found = table(drawn(["Item", "Count", "Price"], ["Stock"], *rows, [], ["Ordered"], *rows))
    assert [row for row in found[1:] if row[1]] == rows + rows


def test_the_dots_that_lead_to_a_figure_are_dropped(table):
    lines = [["Item", "Price"], ["Bolt" + "." * 60, "1.50"], ["Nut " + ". " * 30, "0.20"]]
    assert table(drawn(*lines)) == [["Item", "Price"], ["Bolt", "1.50"], ["Nut", "0.20"]]


def test_amounts_that_cannot_be_told_apart_are_refused(table):
    lines = [["Item", "Net Gross"], ["Bolt", "1.50 1.80"], ["Nut", "0.20 0.24"], ["Pin", "3.00 3.60"]]
    with fails("UNREADABLE", "read_file"):
        table(drawn(*lines))


def test_prose_has_no_table(table):
    with fails("UNREADABLE", "no table was found"):
        table(samples.pdf("The parties agree on the following terms. " * 40))


def word_tables(*tables, style=None):
    made = docx.Document()
    for rows in tables:
        made.add_paragraph("Statement")
        for row, cells in zip(made.add_table(len(rows), len(rows[0]), style).rows, rows, strict=True):
            for cell, text in zip(row.cells, cells, strict=True):
                cell.text = text
    return made


def test_a_word_files_list_is_preferred_to_its_address_block(table):
    data = samples.saved(word_tables([["To:", "Acme"], ["Ref:", "17"]], statement(3)))
    assert table(data, "a.docx") == statement(3)
    assert table(data, "a.docx", sheet="1", header=0)[1:] == [["To:", "Acme"], ["Ref:", "17"]]


def test_a_cell_merged_down_is_in_each_of_its_rows(table):
    made = word_tables([["Customer", "Count"], ["Acme", "1"], ["", "2"]])
    made.tables[0].cell(1, 0).merge(made.tables[0].cell(2, 0))
    assert table(samples.saved(made), "a.docx")[1:] == [["Acme", "1"], ["Acme", "2"]]


@pytest.mark.full
@pytest.mark.parametrize("format", ["pdf", "odt"])
def test_tables_that_libreoffice_saved_read_as_they_were_typed(table, tmp_path, format):
    rows, paths = statement(70), []
    for style in (None, "Table Grid", "Light Shading", "Light List", "Medium Shading 1", "Colorful Grid"):
        paths.append(tmp_path / f"{style}.docx")
        word_tables(rows, style=style).save(paths[-1])
    wrong = [
        it.stem
        for it, data in zip(paths, convert(paths, format), strict=True)
        if table(data, f"a.{format}") != rows
    ]
    assert wrong == []


@pytest.mark.full
def test_a_printed_sheet_keeps_the_text_at_the_bottom_of_tall_rows(table, tmp_path):
    book, rows = openpyxl.Workbook(), statement(70)
    for number, row in enumerate(rows, 1):
        book.active.append(row)
        book.active.cell(number, 2).alignment = openpyxl.styles.Alignment(wrap_text=True)
        book.active.row_dimensions[number].height = 15 * (1 + len(row[1]) // 20)
    for letter, width in zip("ABCD", (14, 22, 12, 12), strict=True):
        book.active.column_dimensions[letter].width = width
    book.save(tmp_path / "a.xlsx")
    assert table(convert([tmp_path / "a.xlsx"], "pdf")[0]) == rows


def test_an_invoices_items_are_preferred_to_its_letterhead(table):
    head = [["Customer", "Order", "Due"], ["Acme", "A17", "2024-03-01"]]
    items = [["Item", "Count", "Amount"], ["Bolt", "4", "1.50"], ["Nut", "9", "0.20"]]
    assert table(drawn(*head, *[[]] * 6, *items)) == items
