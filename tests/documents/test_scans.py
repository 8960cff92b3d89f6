import pytest

from fixtures.errors import fails
from tests.documents import samples


@pytest.mark.usefixtures("without_ocr")
@pytest.mark.parametrize(
    ("tool", "name"), [("read_file", "a.png"), ("read_table", "a.png"), ("read_table", "a.pdf")]
)
def test_without_ocr_the_error_says_how_to_get_it(box, workspace, tool, name):
    samples.scanned_invoice("A17", "19.50").save(workspace / name)
    with fails("UNSUPPORTED", "`ocr` extra, or use the file deskhand-full"):
        box.invoke(tool, {"path": name})


def test_a_damaged_picture_is_refused(read):
    with fails("UNREADABLE", "damaged"):
        read(samples.picture()[:14], "a.png")


@pytest.mark.full
def test_totals_come_out_of_a_folder_of_scanned_invoices(box, workspace):
    scans = {
        "a.pdf": ("19.50", 1.5),
        "b.jpg": ("1,204.75", 180),
        "c.png": ("88.10", 89),
        "d.tif": ("7.05", -3),
    }
    for name, (total, angle) in scans.items():
        samples.scanned_invoice("A17", total, angle).save(workspace / name)
    data = box.invoke("search_files", {"pattern": "(?i)total"})
    assert {it["path"]: it["text"] for it in data["matches"]} == {
        name: f"Total {total}" for name, (total, _) in scans.items()
    }
    assert "OCR" in data["notes"][0]
    for name, (total, _) in scans.items():
        assert total in box.invoke("read_file", {"path": name})["text"]
        table = box.invoke("read_table", {"path": name})
        assert table["columns"] == ["Item", "Count", "Amount"]
        assert table["rows"][:2] == [["Steel bolts", "4", "12.00"], ["Brass nuts", "9", "7.50"]]
