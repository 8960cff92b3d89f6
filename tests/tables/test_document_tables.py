import docx
import pytest
from fpdf import FPDF

from fixtures.errors import fails

LINES = [["Item", "Count", "Price"], ["Bolt", "4", "2.50"], ["Nut", "9", "1.00"]]


@pytest.fixture
def invoice(workspace):
    made = docx.Document()
    for rows in (
        [["Invoice:", "42"], ["Date:", "3 May"]],
        [*LINES, ["Total", "", "3.50"]],
        [["Bank"], ["ABC"]],
    ):
        table = made.add_table(len(rows), len(rows[0]))
        for cells, row in zip(rows, table.rows, strict=True):
            for words, cell in zip(cells, row.cells, strict=True):
                cell.text = words
        made.add_paragraph("and")
    made.save(workspace / "i.docx")
    return {"path": "i.docx"}


def test_reads_a_documents_list_of_records_and_names_its_other_tables(box, invoice):
    data = box.invoke("read_table", invoice)
    assert [data["columns"], *data["rows"][:2]] == LINES
    assert (data["sheet"], data["sheets"]) == ("2", ["1", "2", "3"])
    assert box.invoke("read_table", invoice | {"sheet": 3})["rows"] == [["ABC"]]
    with fails("NOT_FOUND", "1, 2, 3"):
        box.invoke("read_table", invoice | {"sheet": "4"})


def test_a_job_takes_a_documents_table_without_its_total(box, workspace, invoice):
    (workspace / "f.yaml").write_text(
        'steps:\n- write_file: {path: log, content: "{{ Item }}|", mode: append}'
    )
    job = {"flow": "f.yaml", "data": "i.docx"}
    with fails("INVALID_ARGS", "total"):
        box.invoke("run_flow", job)
    assert [box.invoke("run_flow", job | {"non_records": "skip"})["saved"] for _ in range(2)] == [2, 0]
    assert (workspace / "log").read_text() == "Bolt|Nut|"


def test_a_table_that_goes_on_over_the_pages_of_a_pdf_is_one_table(box, workspace):
    rows = [[f"Part {number}", str(number), f"{number}.50"] for number in range(60)]
    made = FPDF()
    made.set_font("helvetica")
    made.add_page()
    with made.table([LINES[0], *rows]):
        pass
    made.output(workspace / "t.pdf")
    assert made.pages_count > 1
    data = box.invoke("read_table", {"path": "t.pdf"})
    assert (data["columns"], data["rows"], data["sheets"]) == (LINES[0], rows, ["1"])
