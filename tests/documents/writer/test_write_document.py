import os
import re
import socket

import docx
import pytest
from PIL import Image
from pypdf import PdfReader

import deskhand
from deskhand.documents.writer import fonts
from fixtures.errors import fails
from tests.documents.writer.word_files import DENY_PRIVATE, parts, runs, texts, word_file

REPORT = """# Report

Sales **rose** in Zürich & <Köln>. See [the site](https://example.com/?a=1&b=2).

3. third
   - inner
4. fourth

| Item | Price |
|---|--:|
| Tea<br>green | 4.50 |
| a \\| b | =1+1 |

> quoted

```
x = 1 < 2
```
"""
BOTH = pytest.mark.parametrize("name", ["a.docx", "a.pdf"])


def write(box, path, content, **more):
    return box.invoke("write_document", {"path": path, "content": content, **more})


def words(path):
    found = texts(path) if path.suffix == ".docx" else [page.extract_text() for page in PdfReader(path).pages]
    return " ".join(" ".join(found).split())


@pytest.fixture
def no_fonts(monkeypatch, tmp_path):
    """A machine whose only fonts are those in the folder that is returned."""
    (folder := tmp_path / "fonts").mkdir()
    monkeypatch.setattr(fonts, "_font_folders", lambda: (folder,))
    return folder


def test_markdown_becomes_words_own_headings_lists_and_tables(box, workspace):
    write(box, "new/a.docx", REPORT)
    document = docx.Document(workspace / "new/a.docx")
    heading, text, *items = document.paragraphs[:5]
    assert (heading.style.name, heading.text) == ("Heading 1", "Report")
    assert runs(text)[:3] == [("Sales ", False), ("rose", True), (" in Zürich & <Köln>. See ", False)]
    assert text.hyperlinks[0].url == "https://example.com/?a=1&b=2"
    assert [(it.text, it._p.pPr.numPr.ilvl.val) for it in items] == [
        ("third", 0),
        ("inner", 1),
        ("fourth", 0),
    ]
    assert [[cell.text for cell in row.cells] for row in document.tables[0].rows] == [
        ["Item", "Price"],
        ["Tea\ngreen", "4.50"],
        ["a | b", "=1+1"],
    ]
    assert "4. fourth" in box.invoke("read_file", {"path": "new/a.docx"})["text"]


def test_a_pdf_needs_no_font_of_the_systems(box, workspace, no_fonts):
    write(box, "a.pdf", f"{REPORT}\n*Привет*, Ελλάδα, Łódź, 5 €")
    assert words(workspace / "a.pdf") == (
        "Report Sales rose in Zürich & <Köln>. See the site. 3. third – inner 4. fourth "
        "Item Price Tea green 4.50 a | b =1+1 quoted x = 1 < 2 Привет, Ελλάδα, Łódź, 5 €"
    )
    assert [entry.title for entry in PdfReader(workspace / "a.pdf").outline] == ["Report"]


def test_a_long_table_repeats_its_header_on_each_page(box, workspace):
    write(box, "a.pdf", "| Name |\n|---|\n" + "".join(f"| r{number} |\n" for number in range(100)))
    pages = [page.extract_text() for page in PdfReader(workspace / "a.pdf").pages]
    assert len(pages) > 1
    assert all("Name" in page for page in pages)
    assert re.findall(r"r(\d+)", "\n".join(pages)) == [str(number) for number in range(100)]


@pytest.mark.full
@pytest.mark.parametrize(
    ("start", "each"), [("", "w{} "), ("", "w{}\n"), ("```\n", "w{}\n"), ("|Name|\n|-|\n", "|w{}|\n")]
)
def test_a_block_of_many_pages_loses_no_word(box, workspace, start, each):
    write(box, "a.pdf", start + "".join(map(each.format, range(5001))))
    assert re.findall(r"w\d+", words(workspace / "a.pdf")) == [f"w{number}" for number in range(5001)]


def test_a_short_line_ends_there_and_a_wrapped_one_goes_on(box, workspace):
    write(box, "a.docx", f"Ann Smith\n1 High Street\n\n{'word ' * 14}and\non")
    assert texts(workspace / "a.docx") == ["Ann Smith\n1 High Street", f"{'word ' * 14}and on"]


def test_bold_may_end_in_chinese_punctuation(box, workspace):
    write(box, "a.docx", "**注意：**请付款")
    assert runs(docx.Document(workspace / "a.docx").paragraphs[0]) == [("注意：", True), ("请付款", False)]


def test_chinese_with_no_font_to_embed_takes_the_viewers_and_says_so(box, workspace, no_fonts):
    result = write(box, "a.pdf", "Total 合计")
    assert "fonts-wqy-microhei" in result["notes"][0]
    assert words(workspace / "a.pdf") == "Total 合计"


@pytest.mark.parametrize("content", ["مرحبا", "नमस्ते", "🙂"])
def test_what_a_pdf_would_draw_wrongly_is_refused_and_a_docx_takes_it(box, workspace, content):
    with fails("UNSUPPORTED", ".docx"):
        write(box, "a.pdf", content)
    assert os.listdir(workspace) == []
    write(box, "a.docx", content)
    assert texts(workspace / "a.docx") == [content]


@BOTH
def test_a_picture_is_embedded_upright_and_without_its_metadata(box, workspace, name):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "SecretCamera"})
    (workspace / "out").mkdir()
    Image.new("RGB", (40, 20), "red").save(workspace / "out/my photo.jpg", exif=exif)
    write(box, f"out/{name}", "![A photo](my%20photo.jpg)")
    path = workspace / "out" / name
    if name == "a.pdf":
        (picture,) = PdfReader(path).pages[0].images
        size, data = picture.image.size, picture.data
    else:
        (part,) = docx.Document(path).part.package.image_parts
        size, data = (part.image.px_width, part.image.px_height), part.blob
    assert size == (20, 40)
    assert b"SecretCamera" not in data


@BOTH
def test_a_picture_is_never_fetched(box, workspace, name):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        result = write(box, name, f"![Logo](http://127.0.0.1:{server.getsockname()[1]}/a.png)")
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "not a local file" in result["notes"][0]
    assert words(workspace / name) == "Logo"


def test_a_picture_is_read_under_the_policy(workspace, home):
    Image.new("RGB", (4, 4)).save(workspace / "private.png")
    (home / "policy.toml").write_text(DENY_PRIVATE)
    with deskhand.Toolbox(workspace) as box, fails("DENIED", "private"):
        write(box, "a.docx", "![x](private.png)")
    assert os.listdir(workspace) == ["private.png"]


@pytest.mark.parametrize(
    ("name", "content", "code", "saying"),
    [
        ("a.odt", "x", "UNSUPPORTED", "a.docx"),
        ("a.docx", "![x](missing.png)", "NOT_FOUND", "missing.png"),
        ("a.pdf", "![x](notes.png)", "UNREADABLE", "notes.png"),
        ("a.docx", "|a|\n|-|\n|1|2|", "INVALID_ARGS", "line 3"),
        ("a.docx", "|a" * 31 + "|\n" + "|-" * 31 + "|", "LIMIT", "write_table"),
        ("a.docx", ">" * 100 + " x", "LIMIT", "nested"),
        pytest.param("a.pdf", "x" * 2_000_001, "LIMIT", "2,000,000", id="long"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(box, workspace, name, content, code, saying):
    (workspace / "notes.png").write_text("not a picture")
    with fails(code, saying):
        write(box, name, content)
    assert os.listdir(workspace) == ["notes.png"]


@BOTH
def test_an_existing_document_is_changed_only_when_the_mode_says_so(box, workspace, name):
    write(box, name, "one")
    with fails("CONFLICT", "overwrite"):
        write(box, name, "two")
    write(box, name, "two", mode="append")
    assert words(workspace / name).startswith("one two")
    write(box, name, "three", mode="overwrite")
    assert words(workspace / name) == "three"


def test_appending_uses_the_files_own_styles(box, workspace):
    word_file(workspace / "a.docx", "kept")
    before = parts(workspace / "a.docx")
    write(box, "a.docx", "## More\n\n1. first", mode="append")
    paragraphs = docx.Document(workspace / "a.docx").paragraphs
    assert [(it.style.name, it.text) for it in paragraphs] == [
        ("Normal", "kept"),
        ("Heading 2", "More"),
        ("List Paragraph", "first"),
    ]
    assert parts(workspace / "a.docx")["word/styles.xml"] == before["word/styles.xml"]
