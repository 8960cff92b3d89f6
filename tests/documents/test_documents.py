import io
import random
import zipfile

import pytest

from deskhand import DeskhandError
from deskhand.documents import office
from tests.documents import samples
from tests.errors import fails


@pytest.fixture
def read(box, workspace):
    def read(data, **args):
        (workspace / "download").write_bytes(data)
        return box.invoke("read_file", {"path": "download", **args})

    return read


def test_a_pdf_gives_its_pages_and_names_those_with_no_text(read):
    data = read(samples.pdf("Total: 5 écus", None, "The end"))
    assert data["text"] == "[page 1]\nTotal: 5 écus\n[page 2: no text]\n[page 3]\nThe end\n"
    assert "no text on page 2" in data["notes"][0]


def test_a_scan_is_reported_as_one(read):
    data = read(samples.pdf(None, None))
    assert data["text"] == ""
    assert "scan" in data["notes"][0]


def test_a_long_pdf_is_read_in_parts(read):
    long = samples.pdf(*("\n".join(f"{page}.{line}" for line in range(49)) for page in range(42)))
    assert "start_line=2001" in read(long)["notes"][0]
    assert read(long, start_line=2001, end_line=2002)["text"] == "[page 41]\n40.0\n"


def test_a_pdf_is_refused_only_if_it_needs_a_password_to_open(read):
    assert "Open" in read(samples.pdf("Open", password=""))["text"]
    with fails("UNREADABLE", "password"):
        read(samples.pdf("Shut", password="word"))


def test_a_word_file_keeps_its_order_and_structure(read):
    assert read(samples.word())["text"].splitlines() == [
        *("## Résumé 北京", "One bold\tword", "- An item", r"| a |  | b\|c |", "The end"),
        *("[footer]", "Small print"),
    ]


def test_tracked_changes_read_as_accepted_and_a_text_box_once(read):
    box = "<w:txbxContent><w:p><w:r><w:t>Boxed</w:t></w:r></w:p></w:txbxContent>"
    body = (
        "<w:p><w:del><w:r><w:delText>ten</w:delText></w:r></w:del><w:ins><w:r><w:t>five</w:t></w:r></w:ins>"
        f"<mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
        "</mc:AlternateContent></w:p>"
    )
    with (
        zipfile.ZipFile(io.BytesIO(samples.word())) as old,
        zipfile.ZipFile(data := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<w:body>", f"<w:body>{body}".encode()))
    assert read(data.getvalue())["text"].startswith("five\nBoxed\n## R")


def test_slides_come_in_the_order_shown_with_their_notes(read):
    expected = "[slide 1]\nFirst\nNotes: Speak slowly\n[slide 2]\nSecond\n[slide 3: no text]\n"
    assert read(samples.slides())["text"] == expected


def test_a_document_that_unpacks_too_far_is_refused(read, monkeypatch):
    monkeypatch.setattr(office, "MAX_XML_BYTES", 2000)
    with fails("LIMIT", "unpacks"):
        read(samples.word())


@pytest.mark.parametrize("make", [lambda: samples.pdf("Some text"), samples.word, samples.slides])
def test_a_damaged_document_is_read_or_refused_clearly(read, make):
    whole, chance, codes = make(), random.Random(4), set()
    with fails("UNREADABLE", "damaged or incomplete"):
        read(whole[: len(whole) // 2])
    for _ in range(10):
        at = chance.randrange(10, len(whole))
        try:
            read(whole[:at] + chance.randbytes(30) + whole[at + 30 :])
        except DeskhandError as error:
            codes.add(error.code)
    assert codes <= {"UNREADABLE"}


def test_a_documents_text_cannot_be_written_back_over_it(box, workspace):
    (workspace / "a.docx").write_bytes(before := samples.word())
    with fails("UNSUPPORTED", "destroy"):
        box.invoke("write_file", {"path": "a.docx", "content": "text", "mode": "overwrite"})
    assert (workspace / "a.docx").read_bytes() == before


@pytest.mark.parametrize("before", [b"\xef\xbb\xbf", b"Warning: undefined index\n"])
def test_a_pdf_is_read_past_what_a_server_put_before_it(read, before):
    assert read(before + samples.pdf("Total"))["text"] == "[page 1]\nTotal\n"
    assert read(before + b"A PDF begins with\n%PDF-1.4\n")["text"].endswith("%PDF-1.4\n")
