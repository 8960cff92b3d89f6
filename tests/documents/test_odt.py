import io
import zipfile

import pytest

from fixtures.libreoffice import convert
from tests.documents import samples
from tests.documents.test_documents import RAISED, run, word_with

STYLES = """
<s:style s:name="up"><s:text-properties s:text-position="super 58%"/></s:style>
<s:style s:name="out"><s:text-properties s:text-line-through-style="solid"/></s:style>
<t:list-style s:name="clauses">
  <t:list-level-style-number t:level="1" s:num-format="1" s:num-suffix="."/>
  <t:list-level-style-number t:level="2" s:num-format="a" s:num-prefix="(" s:num-suffix=")"/>
</t:list-style>"""


def odt(body):
    names = {"o": "office", "t": "text", "s": "style", "b": "table"}
    spaces = " ".join(
        f'xmlns:{x}="urn:oasis:names:tc:opendocument:xmlns:{it}:1.0"' for x, it in names.items()
    )
    content = f"<o:automatic-styles>{STYLES}</o:automatic-styles><o:body><o:text>{body}</o:text></o:body>"
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.text")
        archive.writestr("content.xml", f"<o:document-content {spaces}>{content}</o:document-content>")
    return stream.getvalue()


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        ('<t:p>10<t:span t:style-name="up">6</t:span><t:s t:c="2"/>m</t:p>', ["10^6  m"]),
        ('<t:p><t:span t:style-name="out">3</t:span>60 days</t:p>', ["~~3~~60 days"]),
        (
            '<t:list t:style-name="clauses"><t:list-item><t:p>Pay</t:p>'
            "<t:list><t:list-item><t:p>soon</t:p></t:list-item></t:list></t:list-item></t:list>"
            '<t:list t:style-name="clauses" t:continue-numbering="true">'
            "<t:list-item><t:p>Sign</t:p></t:list-item></t:list>",
            ["1. Pay", "(a) soon", "2. Sign"],
        ),
        (
            "<t:p>Net<t:note><t:note-citation>1</t:note-citation>"
            "<t:note-body><t:p>Before tax</t:p></t:note-body></t:note></t:p>",
            ["Net[^1]", "[footnotes]", "[^1]: Before tax"],
        ),
        (
            '<b:table><b:table-row><b:table-cell b:number-columns-spanned="2"><t:p>Delivery</t:p>'
            "</b:table-cell><b:covered-table-cell/><b:table-cell><t:p>15</t:p></b:table-cell>"
            "</b:table-row></b:table>",
            ["| Delivery |  | 15 |"],
        ),
    ],
)
def test_an_odt_keeps_its_meaning(read, body, lines):
    assert read(odt(body))["text"].splitlines() == lines


@pytest.mark.full
@pytest.mark.parametrize("format", ["odt", "docx", "pdf"])
def test_marks_survive_saving_with_libreoffice(read, tmp_path, format):
    made = word_with(
        f"<w:p>{run('10')}{run('6', RAISED)}{run(' in ')}{run('3', '<w:strike/>')}{run('60')}</w:p>"
    )
    for clause in ("Pay", "Sign"):
        made.add_paragraph(clause, "List Number")
    (tmp_path / "a.docx").write_bytes(samples.saved(made))
    text = read(convert([tmp_path / "a.docx"], format)[0])["text"]
    assert " ".join(text.split()).endswith("10^6 in ~~3~~60 1. Pay 2. Sign")
