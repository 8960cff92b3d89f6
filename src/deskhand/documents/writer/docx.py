"""Lays Markdown blocks out as a Word file, or at the end of one. Lengths are in twentieths of a point."""

import hashlib
import posixpath
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from io import BytesIO
from itertools import count, groupby
from zipfile import ZIP_DEFLATED, ZipFile

from deskhand.documents.writer.blocks import (
    DocumentBlock,
    MarkdownDocument,
    MarkdownList,
    Span,
    column_widths,
)
from deskhand.documents.writer.package import (
    CONTENT_TYPES,
    WORD,
    Splice,
    WordPackage,
    XmlElement,
    escape,
    relationships_of,
    run_content,
)
from deskhand.documents.writer.pictures import PagePicture
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_SCHEMAS = "http://schemas.openxmlformats.org"
_RELATIONSHIPS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_WORD_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml"
_NO_RELATIONSHIPS = f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships"></Relationships>'
_A4 = (
    '<w:pgSz w:w="11906" w:h="16838"/><w:pgMar w:top="1304" w:right="1304" w:bottom="1304" w:left="1304"'
    ' w:header="680" w:footer="680" w:gutter="0"/>'
)
_PAGE_NUMBER = '<w:p><w:pPr><w:pStyle w:val="Footer"/></w:pPr><w:fldSimple w:instr="PAGE"/></w:p>'
# Without this, Word opens the file in compatibility mode.
_SETTINGS = (
    '<w:compat><w:compatSetting w:name="compatibilityMode" w:uri="http://schemas.microsoft.com/office/word"'
    ' w:val="15"/></w:compat>'
)
_INDENT = 400
_EMU = 12_700  # in a point
_RUN_FORMATS = {"bold": "<w:b/>", "italic": "<w:i/>", "struck": "<w:strike/>"}
_LINE = 'w:val="single" w:sz="4" w:space="0" w:color="C5CCD6"'


def write_docx(
    document: MarkdownDocument, pictures: Mapping[str, PagePicture], name: str, existing: bytes | None = None
) -> bytes:
    """Return a new Word file, or `existing` with the blocks added in its own styles."""
    package = WordPackage(existing, name) if existing else _blank_package(name, document.title)
    _DocxLayout(package, pictures).append(document.blocks)
    return package.save()


def _blank_package(name: str, title: str) -> WordPackage:
    parts = {
        CONTENT_TYPES: f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Default Extension="xml" ContentType="application/xml"/>'
        f'<Override PartName="/word/document.xml" ContentType="{_WORD_TYPE}.document.main+xml"/>'
        '<Override PartName="/docProps/core.xml"'
        ' ContentType="application/vnd.openxmlformats-package.core-properties+xml"/></Types>',
        "_rels/.rels": f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
        f'<Relationship Id="rId1" Type="{_RELATIONSHIPS}/officeDocument" Target="word/document.xml"/>'
        f'<Relationship Id="rId2" Type="{_SCHEMAS}/package/2006/relationships/metadata/core-properties"'
        ' Target="docProps/core.xml"/></Relationships>',
        "docProps/core.xml": f'<cp:coreProperties xmlns:cp="{_SCHEMAS}/package/2006/metadata/core-properties"'
        f' xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>{escape(title[:250])}</dc:title>'
        "</cp:coreProperties>",
        "word/document.xml": "",
    }
    file = BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        for part, xml in parts.items():
            archive.writestr(part, xml)
    package = WordPackage(file.getvalue(), name)
    related = _RelatedParts(package)
    related.add_xml("settings", _root("settings", _SETTINGS))
    footer = related.add_xml("footer", _root("ftr", _PAGE_NUMBER))[1]
    related.add_xml("styles", _own_styles())
    related.save()
    section = f'<w:footerReference xmlns:r="{_RELATIONSHIPS}" w:type="default" r:id="{footer}"/>{_A4}'
    package.parts[package.main] = _root("document", f"<w:body><w:sectPr>{section}</w:sectPr></w:body>")
    return package


def _root(tag: str, content: str = "") -> bytes:
    declaration = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
    return f'{declaration}<w:{tag} xmlns:w="{WORD}">{content}</w:{tag}>'.encode()


def _own_styles() -> bytes:
    return files("deskhand.documents.writer").joinpath("styles.xml").read_bytes()


class _RelatedParts:
    """Adds parts and links that the main part points to."""

    def __init__(self, package: WordPackage) -> None:
        self._package = package
        self._index = relationships_of(package.main)
        package.parts.setdefault(self._index, _NO_RELATIONSHIPS.encode())
        taken = {it.attributes.get("Id") for it in package.parse(self._index).children}
        self._free_ids = (name for number in count(1) if (name := f"rId{number}") not in taken)
        self._ids: dict[str, str] = {}  # by their targets
        self._links: list[str] = []
        self._types: list[str] = []

    def link(self, kind: str, target: str) -> str:
        """Point to a part, or to an address if `kind` is "hyperlink". Returns the relationship's id."""
        if target not in self._ids:
            self._ids[target] = next(self._free_ids)
            mode = ' TargetMode="External"' if kind == "hyperlink" else ""
            self._links.append(
                f'<Relationship Id="{self._ids[target]}" Type="{_RELATIONSHIPS}/{kind}"'
                f' Target="{escape(target)}"{mode}/>'
            )
        return self._ids[target]

    def add(self, kind: str, target: str, content_type: str, data: bytes) -> tuple[str, str]:
        """Add a part. Returns its name, and the relationship's id."""
        name = posixpath.join(posixpath.dirname(self._package.main), target)
        if name not in self._package.parts:
            self._types.append(f'<Override PartName="/{name}" ContentType="{content_type}"/>')
            self._package.parts[name] = data
        return name, self.link(kind, target)

    def add_xml(self, kind: str, data: bytes) -> tuple[str, str]:
        """Add one of Word's own parts, such as "numbering"."""
        return self.add(kind, f"{kind}.xml", f"{_WORD_TYPE}.{kind}+xml", data)

    def part_of(self, kind: str, default: bytes) -> str:
        """Return the name of the part of a kind, which is added if the file has none."""
        return (
            next(iter(self._package.related(self._package.main, kind)), "") or self.add_xml(kind, default)[0]
        )

    def save(self) -> None:
        """Enter what was added in the package's lists."""
        for part, added in ((self._index, self._links), (CONTENT_TYPES, self._types)):
            self._package.splice(part, [self._package.parse(part).appended("".join(added))])
            added.clear()


class _DocxLayout:
    """Writes blocks at the end of a package's body, with the styles, lists and pictures that they need."""

    def __init__(self, package: WordPackage, pictures: Mapping[str, PagePicture]) -> None:
        self._package = package
        self._pictures = pictures
        self._related = _RelatedParts(package)
        body = package.parse(package.main).find("w:body")
        if not body or f'xmlns:w="{WORD}"'.encode() not in package.parts[package.main][: body.start]:
            message = msg(
                "{name} is in Strict Open XML or another rare form, which cannot be added to",
                name=package.name,
            )
            raise DeskhandError(Code.UNSUPPORTED, message, msg("save it from Word as an ordinary DOCX"))
        self._body = body
        self._width, self._height = _text_area(body.find("w:sectPr"))
        self._picture_ids = count(_highest(body, "docPr", "id") + 1)
        self._styles_part = self._related.part_of("styles", _root("styles"))
        styles = package.parse(self._styles_part).children
        # Word translates a style's id, but not its name.
        self._style_ids = {
            name.attributes.get("val", "").lower(): style.attributes.get("styleId", "")
            for style in styles
            if (name := style.find("w:name"))
        }
        self._new_styles: list[str] = []
        self._list_ids: dict[MarkdownList, int] = {}

    def append(self, blocks: Sequence[DocumentBlock]) -> None:
        """Write the blocks into the package."""
        self._define_lists(list(dict.fromkeys(block.in_list for block in blocks if block.in_list)))
        content = [self._block(*pair) for pair in zip(blocks, [*blocks[1:], None], strict=False)]
        xml = "".join(content) or ("" if self._body.find("w:p") else "<w:p/>")
        section = self._body.find("w:sectPr")
        splice = Splice(section.start, section.start, xml.encode()) if section else self._body.appended(xml)
        self._package.splice(self._package.main, [splice])
        if self._new_styles:
            added = self._package.parse(self._styles_part).appended("".join(self._new_styles))
            self._package.splice(self._styles_part, [added])
        self._related.save()

    def _style(self, name: str) -> str:
        """Return the id of a style, which is copied from our own if the file has none of that name."""
        if name.lower() not in self._style_ids:
            styles = re.findall(r"(?s)<w:style .*?</w:style>", _own_styles().decode())
            xml = next(it for it in styles if f'<w:name w:val="{name}"/>' in it)
            own = re.findall('styleId="(.*?)"', xml)[0]
            free = own + "Added" if own in self._style_ids.values() else own
            self._style_ids[name.lower()] = free
            xml = xml.replace(f'styleId="{own}"', f'styleId="{free}"')
            self._new_styles.append(
                xml.replace('"Normal"', f'"{escape(self._style_ids.get("normal", "Normal"))}"')
            )
        return escape(self._style_ids[name.lower()])

    def _define_lists(self, lists: Sequence[MarkdownList]) -> None:
        """Give each list a numbering of its own, so that it starts afresh."""
        if not lists:
            return
        part = self._related.part_of("numbering", _root("numbering"))
        root = self._package.parse(part)
        highest = max(_highest(root, "w:abstractNum", "abstractNumId"), _highest(root, "w:num", "numId"))
        self._list_ids = {level: number for number, level in enumerate(lists, highest + 1)}
        definitions = "".join(_list_definition(*pair) for pair in self._list_ids.items())
        uses = "".join(
            f'<w:num w:numId="{number}"><w:abstractNumId w:val="{number}"/></w:num>'
            for number in self._list_ids.values()
        )
        # The format wants all definitions before all uses.
        later = root.find("w:num") or root.find("w:numIdMacAtCleanup")
        xml = definitions + uses
        self._package.splice(
            part, [Splice(later.start, later.start, xml.encode()) if later else root.appended(xml)]
        )

    def _block(self, block: DocumentBlock, following: DocumentBlock | None) -> str:
        indent = _INDENT * (block.list_depth + block.quotes)
        if block.kind == "table":
            return self._table(block, indent)
        names = {"heading": f"heading {block.level}", "code": "Source Code"}
        name = names.get(block.kind) or ("Quote" if block.quotes else block.in_list and "List Paragraph")
        properties = f'<w:pStyle w:val="{self._style(name)}"/>' if name else ""
        begins_item = block.in_list is not None and block.item is not None
        if block.in_list and begins_item:
            level, number = block.in_list.depth, self._list_ids[block.in_list]
            properties += f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{number}"/></w:numPr>'
        if block.kind == "rule":
            properties += f"<w:pBdr><w:bottom {_LINE}/></w:pBdr>"
        if block.in_list and not block.shares_list_with(following):
            properties += '<w:spacing w:after="160"/>'
        if indent and (block.quotes or not begins_item):
            properties += f'<w:ind w:left="{indent}"' + (f' w:hanging="{_INDENT}"/>' if begins_item else "/>")
        return f"<w:p><w:pPr>{properties}</w:pPr>{self._runs(block.spans, self._width - indent)}</w:p>"

    def _table(self, table: DocumentBlock, indent: int) -> str:
        """Write a table whose header repeats on each page, and a thin paragraph after it."""
        widths = [round(it * 20) for it in column_widths(table, (self._width - indent) / 20, 5.6, 10)]
        borders = "".join(
            f"<w:{side} {_LINE}/>" for side in ("top", "left", "bottom", "right", "insideH", "insideV")
        )
        xml = [
            f'<w:tbl><w:tblPr><w:tblW w:w="{sum(widths)}" w:type="dxa"/>'
            f'<w:tblInd w:w="{indent}" w:type="dxa"/>'
            f'<w:tblBorders>{borders}</w:tblBorders><w:tblLayout w:type="fixed"/><w:tblCellMar>'
            '<w:left w:w="100" w:type="dxa"/><w:right w:w="100" w:type="dxa"/></w:tblCellMar>',
            "</w:tblPr><w:tblGrid>",
            *(f'<w:gridCol w:w="{width}"/>' for width in widths),
            "</w:tblGrid>",
        ]
        style = f'<w:pStyle w:val="{self._style("Table Text")}"/>'
        for number, row in enumerate(table.rows):
            is_header = number == 0
            is_short = all(sum(len(span.text) for span in cell) < 300 for cell in row)
            xml.append(f"<w:tr><w:trPr>{'<w:cantSplit/>' * is_short}{'<w:tblHeader/>' * is_header}</w:trPr>")
            shade = '<w:shd w:val="clear" w:color="auto" w:fill="E8EDF5"/>' * is_header
            for cell, width, alignment in zip(row, widths, table.alignments, strict=True):
                spans = [it._replace(styles=it.styles | {"bold"}) for it in cell] if is_header else cell
                xml.append(
                    f'<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/>{shade}</w:tcPr><w:p><w:pPr>{style}'
                    f'{"<w:keepNext/>" * is_header}<w:jc w:val="{alignment}"/></w:pPr>'
                    f"{self._runs(spans, width - 200)}</w:p></w:tc>"
                )
            xml.append("</w:tr>")
        gap = '<w:p><w:pPr><w:spacing w:after="0" w:line="200" w:lineRule="exact"/></w:pPr></w:p>'
        return "".join([*xml, "</w:tbl>", gap])

    def _runs(self, spans: Sequence[Span], room: int) -> str:
        xml = []
        for link, group in groupby(spans, lambda span: span.link):
            runs = "".join(self._run(span, room) for span in group)
            if link:
                target = self._related.link("hyperlink", link)
                runs = f'<w:hyperlink xmlns:r="{_RELATIONSHIPS}" r:id="{target}">{runs}</w:hyperlink>'
            xml.append(runs)
        return "".join(xml)

    def _run(self, span: Span, room: int) -> str:
        if span.picture:
            return f"<w:r>{self._drawing(span, room)}</w:r>"
        name = "Hyperlink" if span.link else "Inline Code" if "code" in span.styles else ""
        properties = f'<w:rStyle w:val="{self._style(name)}"/>' if name else ""
        properties += "".join(xml for style, xml in _RUN_FORMATS.items() if style in span.styles)
        return f"<w:r>{properties and f'<w:rPr>{properties}</w:rPr>'}{run_content(span.text)}</w:r>"

    def _drawing(self, span: Span, room: int) -> str:
        picture = self._pictures[span.picture]
        name = f"{hashlib.sha256(picture.data).hexdigest()[:16]}.{picture.format}"
        _, target = self._related.add("image", f"media/{name}", f"image/{picture.format}", picture.data)
        width, height = picture.fitted(max(room, 200) / 20, self._height * 0.85 / 20)
        size, number = f'cx="{round(width * _EMU)}" cy="{round(height * _EMU)}"', next(self._picture_ids)
        drawing = f"{_SCHEMAS}/drawingml/2006"
        return (
            f'<w:drawing><wp:inline xmlns:wp="{drawing}/wordprocessingDrawing" xmlns:a="{drawing}/main"'
            f' xmlns:pic="{drawing}/picture" xmlns:r="{_RELATIONSHIPS}"'
            ' distT="0" distB="0" distL="0" distR="0">'
            f"<wp:extent {size}/>"
            f'<wp:docPr id="{number}" name="Picture {number}" descr="{escape(span.text)}"/>'
            f'<a:graphic><a:graphicData uri="{drawing}/picture"><pic:pic>'
            f'<pic:nvPicPr><pic:cNvPr id="{number}" name="{name}"/><pic:cNvPicPr/></pic:nvPicPr>'
            f'<pic:blipFill><a:blip r:embed="{target}"/><a:stretch><a:fillRect/></a:stretch></pic:blipFill>'
            f'<pic:spPr><a:xfrm><a:off x="0" y="0"/><a:ext {size}/></a:xfrm>'
            '<a:prstGeom prst="rect"><a:avLst/></a:prstGeom></pic:spPr>'
            "</pic:pic></a:graphicData></a:graphic></wp:inline></w:drawing>"
        )


def _list_definition(level: MarkdownList, number: int) -> str:
    levels = []
    for depth in range(level.depth + 1):
        form, text = ("bullet", "•–"[depth % 2]) if level.start is None else ("decimal", f"%{depth + 1}.")
        levels.append(
            f'<w:lvl w:ilvl="{depth}"><w:start w:val="{1 if level.start is None else level.start}"/>'
            f'<w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/><w:lvlJc w:val="left"/>'
            f'<w:pPr><w:ind w:left="{_INDENT * (depth + 1)}" w:hanging="{_INDENT}"/></w:pPr></w:lvl>'
        )
    kind = '<w:multiLevelType w:val="hybridMultilevel"/>'
    return f'<w:abstractNum w:abstractNumId="{number}">{kind}{"".join(levels)}</w:abstractNum>'


def _text_area(section: XmlElement | None) -> tuple[int, int]:
    """Return the width and height of a section's page inside its margins."""

    def length(tag: str, name: str, default: int) -> int:
        element = section and section.find(tag)
        value = element.attributes.get(name, "") if element else ""
        return int(value) if value.isdecimal() else default

    left, right, top, bottom = (length("w:pgMar", it, 1440) for it in ("left", "right", "top", "bottom"))
    return length("w:pgSz", "w", 11906) - left - right, length("w:pgSz", "h", 16838) - top - bottom


def _highest(root: XmlElement, tag: str, attribute: str) -> int:
    """Return the highest id that the elements with a tag have, or 0."""
    values = (it.attributes.get(attribute, "") for it in root.walk() if it.tag == tag)
    return max((int(value) for value in values if value.isdecimal()), default=0)
