"""Makes Word files with python-docx, and reads them back without deskhand."""

import zipfile
from xml.etree import ElementTree

import docx
from docx.oxml import parse_xml

DENY_PRIVATE = 'version = 1\n[[rule]]\naction = "deny"\npath = "**/private.*"\n'
WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
W = f"{{{WORD}}}"
CHARACTERS = {f"{W}tab": "\t", f"{W}br": "\n"}
TEXT_BOX = f"""
<w:r xmlns:w="{WORD}" xmlns:v="urn:schemas-microsoft-com:vml"><w:pict>
<v:shape type="#_x0000_t202" style="width:200pt;height:40pt"><v:textbox><w:txbxContent><w:p>{{}}</w:p>
</w:txbxContent></v:textbox></v:shape></w:pict></w:r>"""


def word_file(path, *paragraphs):
    """Saves paragraphs, each a text or a list of runs. Every second run is bold."""
    document = docx.Document()
    for runs in paragraphs:
        add_runs(document.add_paragraph(), [runs] if isinstance(runs, str) else runs)
    document.save(path)
    return document


def everywhere(path, runs):
    """Saves the same runs in the body, a table, a text box, the header and the footer."""
    document = docx.Document()
    section, cell = document.sections[0], document.add_table(1, 1).cell(0, 0)
    for holder in (cell, section.header, section.footer):
        add_runs(holder.paragraphs[0], runs)
    add_runs(document.add_paragraph(), runs)
    xml = "".join(f'<w:r><w:t xml:space="preserve">{run}</w:t></w:r>' for run in runs)
    document.add_paragraph()._p.append(parse_xml(TEXT_BOX.format(xml)))
    document.save(path)


def add_runs(paragraph, runs):
    for at, text in enumerate(runs):
        paragraph.add_run(text).bold = bool(at % 2) or None


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def texts(path):
    """Returns the text of every paragraph that has any, in all parts."""
    roots = [ElementTree.fromstring(data) for name, data in parts(path).items() if name.endswith(".xml")]
    found = (_text(paragraph) for root in roots for paragraph in root.iter(f"{W}p"))
    return [text for text in found if text]


def runs(paragraph):
    return [(run.text, bool(run.bold)) for run in paragraph.runs if run.text]


def _text(paragraph):
    pieces = [*paragraph.iterfind(f"{W}r/*"), *paragraph.iterfind(f"{W}hyperlink/{W}r/*")]
    pieces.sort(key=list(paragraph.iter()).index)
    return "".join(it.text or "" if it.tag == f"{W}t" else CHARACTERS.get(it.tag, "") for it in pieces)
