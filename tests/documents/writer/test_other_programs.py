"""LibreOffice and Poppler read what deskhand wrote."""

import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image
from pypdf import PdfReader

from deskhand.documents.writer import fonts
from fixtures.libreoffice import open_in_writer
from tests.documents.writer.word_files import texts

pytestmark = [pytest.mark.full, pytest.mark.skipif(sys.platform != "linux", reason="uses Debian's packages")]

CHINESE_FONT = "/usr/share/fonts/truetype/wqy/wqy-microhei.ttc"
SENTENCE = "本季度销售额增长了百分之十二，其中华东地区表现最好。"


def pdf_text(path):
    return subprocess.run(["pdftotext", "-raw", path, "-"], capture_output=True, check=True).stdout.decode()


@pytest.mark.timeout(600)
def test_every_file_of_the_other_tests_opens_with_the_text_that_they_checked(tmp_path):
    command = [sys.executable, "-m", "pytest", Path(__file__).parent, "--ignore", __file__]
    subprocess.run([*command, "-p", "no:cacheprovider", "--basetemp", tmp_path / "all"], check=True)
    # Files with the same bytes are opened once.
    documents = {path.read_bytes(): path for path in tmp_path.glob("all/*/workspace/**/*.docx")}
    pdfs = list(tmp_path.glob("all/*/workspace/**/*.pdf"))
    assert len(documents) > 50
    assert len(pdfs) > 3
    for path, paragraphs in open_in_writer(list(documents.values())).items():
        assert sorted(paragraphs) == sorted(texts(path)), path
    for path in pdfs:
        expected = " ".join(page.extract_text() for page in PdfReader(path).pages)
        assert Counter(pdf_text(path).split()) == Counter(expected.split()), path


def test_a_chinese_pdf_carries_its_font_and_no_line_begins_with_punctuation(box, workspace, monkeypatch):
    shutil.copy(CHINESE_FONT, workspace / "any name.ttc")
    monkeypatch.setattr(fonts, "_font_folders", lambda: (workspace,))
    box.invoke("write_document", {"path": "a.pdf", "content": SENTENCE * 200})
    lines = pdf_text(workspace / "a.pdf").split()
    assert "".join(line for line in lines if not line.isdigit()) == SENTENCE * 200
    assert not [line for line in lines if line[0] in "，。"]
    used = PdfReader(workspace / "a.pdf").pages[0]["/Resources"]["/Font"].values()
    assert all("/FontFile2" in font["/FontDescriptor"] for font in used)


def test_bold_chinese_is_darker_although_its_font_has_no_bold_face(box, workspace):
    ink = []
    for name, content in (("plain", SENTENCE), ("bold", f"**{SENTENCE}**")):
        box.invoke("write_document", {"path": f"{name}.pdf", "content": content})
        subprocess.run(["pdftoppm", "-gray", "-singlefile", f"{name}.pdf", name], cwd=workspace, check=True)
        with Image.open(workspace / f"{name}.pgm") as page:
            ink.append(sum(page.histogram()[:128]))
    assert ink[1] > ink[0] * 1.2 > 0
