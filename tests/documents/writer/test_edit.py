import random

import docx
import pytest

from fixtures.errors import fails
from tests.documents.writer.word_files import everywhere, parts, runs, texts, word_file


@pytest.fixture
def file(workspace):
    return workspace / "a.docx"


def edit(box, old, new, **more):
    return box.invoke("edit_file", {"path": "a.docx", "old": old, "new": new, **more})


def write(box, content):
    box.invoke("write_document", {"path": "a.docx", "content": content})


def read(box):
    return [line for line in box.invoke("read_file", {"path": "a.docx"})["text"].splitlines() if line]


def test_an_edit_keeps_each_words_format_and_every_other_part(box, file):
    word_file(file, ["Pay within ", "30 da", "ys of ", "delivery", "."])
    before = parts(file)
    edit(box, "within 30 days of delivery", "in 60 days of <delivery>")
    bold = [text for text, is_bold in runs(docx.Document(file).paragraphs[0]) if is_bold]
    assert bold == ["60 da", "delivery>"]
    assert texts(file) == ["Pay in 60 days of <delivery>."]
    assert [name for name, data in parts(file).items() if data != before[name]] == ["word/document.xml"]


def test_replace_all_reaches_tables_text_boxes_headers_and_footers(box, file):
    everywhere(file, ["Ac", "me Ltd"])
    with fails("AMBIGUOUS_TARGET", "replace_all"):
        edit(box, "Acme", "北方")
    assert edit(box, "Acme", "北方", replace_all=True)["replacements"] == 5
    assert texts(file) == ["北方 Ltd"] * 5


def test_a_match_that_runs_into_a_link_counts_too(box, file):
    write(box, "See our terms.\n\nSee [our terms](https://example.com/terms).")
    with fails("AMBIGUOUS_TARGET"):
        edit(box, "See our", "Read our")
    edit(box, "See our", "Read our", replace_all=True)
    edit(box, "terms", "rules", replace_all=True)
    assert texts(file) == ["Read our rules."] * 2
    assert docx.Document(file).paragraphs[1].hyperlinks[0].url == "https://example.com/terms"


def test_a_merged_cell_is_one_match(box, file):
    document = docx.Document()
    table = document.add_table(3, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Wide"
    table.cell(1, 0).merge(table.cell(2, 0)).text = "Tall"
    table.cell(2, 2).text = "x"
    document.save(file)
    assert edit(box, "Wide", "Broad")["replacements"] == 1
    assert edit(box, "Tall", "High")["replacements"] == 1
    assert texts(file) == ["Broad", "High", "x"]


def test_text_copied_from_read_file_matches_with_its_marks(box, file):
    write(box, "# Terms\n\n| Item | Price |\n|---|---|\n| Tea | |\n\n1. Pay\n2. Collect")
    heading, *_, row, first, _ = read(box)
    edit(box, heading, "# Rules")
    edit(box, row, "| Coffee | 4.50 |")
    edit(box, first, "1. Order\n2. Pay")
    assert texts(file) == ["Rules", "Item", "Price", "Coffee", "4.50", "Order", "Pay", "Collect"]
    assert read(box)[-3:] == ["1. Order", "2. Pay", "3. Collect"]


def test_a_paragraph_can_be_added_and_removed(box, file):
    word_file(file, "one", "two", "three")
    edit(box, "one", "one\n\nand a half")
    edit(box, "two\n", "")
    assert [it.text for it in docx.Document(file).paragraphs] == ["one", "and a half", "three"]


def test_a_plain_space_finds_a_no_break_space(box, file):
    word_file(file, "Pay 10\u00a0EUR")
    edit(box, "10 EUR", "20 EUR")
    assert texts(file) == ["Pay 20\u00a0EUR"]


def test_an_edit_that_cannot_be_made_changes_nothing(box, file):
    write(box, "| Item | Price |\n|---|---|\n| Tea | 4 |\n\n1. Pay")
    before = file.read_bytes()
    with fails("UNSUPPORTED", "rows or cells"):
        edit(box, "| Tea | 4 |", "| Tea | 4 |\n| Milk | 2 |")
    with fails("UNSUPPORTED", "not text"):
        edit(box, "1. Pay", "7. Pay")
    with fails("NOT_FOUND", "edit 2 of 2"):
        edits = [{"old": "Tea", "new": "Milk"}, {"old": "Tea", "new": "Water"}]
        box.invoke("edit_file", {"path": "a.docx", "edits": edits})
    assert file.read_bytes() == before


def test_a_cut_off_file_is_refused(box, file):
    word_file(file, "text")
    file.write_bytes(file.read_bytes()[:5000])
    with fails("UNREADABLE", "a.docx"):
        edit(box, "text", "x")
    file.unlink()  # LibreOffice is given every file that these tests leave


def test_edits_of_text_in_arbitrary_runs_equal_those_of_a_string(box, file):
    chance = random.Random(1)
    text = " ".join(f"w{number}名" for number in range(60))
    cuts = sorted(chance.sample(range(1, len(text)), 90))
    word_file(file, [text[i:j] for i, j in zip([0, *cuts], [*cuts, None], strict=True)])
    for number in range(15):
        start = chance.randrange(len(text) - 20)
        old = text[start : start + chance.randrange(2, 20)]
        new = f"{old[: chance.randrange(5)]}&{number}{old[chance.randrange(20) :]}"
        edit(box, old, new, replace_all=True)
        text = text.replace(old, new)
        assert texts(file) == [text]
