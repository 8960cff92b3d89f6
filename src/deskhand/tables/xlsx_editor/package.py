"""Holds the zip file of a workbook: its parts, their relationships and their content types."""

import io
import posixpath
import re
import shutil
import zipfile
from itertools import count
from typing import IO, NamedTuple
from urllib.parse import unquote
from xml.parsers import expat

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.xlsx_editor import markup

MAX_PART_BYTES = 300 * 2**20  # of one part that is read, unpacked
MAX_UNPACKED_BYTES = 2**30
CONTENT_TYPES = "[Content_Types].xml"
SPREADSHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.{}+xml"

_PACKAGE = "http://schemas.openxmlformats.org/package/2006"
_NO_RELATIONSHIPS = f'{markup.DECLARATION}<Relationships xmlns="{_PACKAGE}/relationships"/>'
_NO_PARTS = (
    f'{markup.DECLARATION}<Types xmlns="{_PACKAGE}/content-types">'
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    '<Default Extension="xml" ContentType="application/xml"/></Types>'
)
_EMPTY_ZIP = b"PK\5\6" + bytes(18)
_COMMENT_OR_CDATA = re.compile(r"<!--.*?-->|<!\[CDATA\[(.*?)]]>", re.S)


class PartLink(NamedTuple):
    """Holds one relationship of a part."""

    id: str
    type: str  # a URL
    target: str  # the other part's name in the zip file

    @property
    def kind(self) -> str:
        """Return the last word of the type, such as `worksheet`."""
        return self.type.rpartition("/")[2]


class XlsxPackage:
    """Reads the parts of a zip file, and saves it with some of them replaced."""

    def __init__(self, data: bytes | None, name: str) -> None:
        """Open a file's bytes, or start an empty package if there are none."""
        self.name, self._data = name, data
        self._zip = zipfile.ZipFile(io.BytesIO(data or _EMPTY_ZIP))
        self._entries = {_key(entry.filename): entry for entry in self._zip.infolist()}
        self._changed: dict[str, tuple[str, str | IO[bytes] | None]] = {}
        self.unpacked_size = sum(entry.file_size for entry in self._entries.values())
        self._limit(self.unpacked_size, MAX_UNPACKED_BYTES, name)
        if not data:
            self.put(CONTENT_TYPES, _NO_PARTS)

    def __contains__(self, part: str) -> bool:
        key = _key(part)
        return self._changed[key][1] is not None if key in self._changed else key in self._entries

    @property
    def parts(self) -> list[str]:
        """Return the parts' names, in lower case."""
        return [key for key in self._entries | self._changed if key in self]

    def original(self) -> "XlsxPackage":
        """Return the package as it was opened."""
        return XlsxPackage(self._data, self.name)

    def text(self, part: str) -> str:
        """Return an XML part, with any change made to it so far."""
        if _key(part) not in self._changed:
            entry = self._entries[_key(part)]
            self._limit(entry.file_size, MAX_PART_BYTES, msg("{part} in {name}", part=part, name=self.name))
            xml = self._zip.read(entry).decode("utf-8-sig")
            return _COMMENT_OR_CDATA.sub(lambda found: markup.escape(found[1] or ""), xml)
        content = self._changed[_key(part)][1] or ""
        if isinstance(content, str):
            return content
        content.seek(0)
        return content.read().decode()

    def put(self, part: str, content: str | IO[bytes] | None) -> None:
        """Replace a part with text or with an open file, which `save` closes. None removes it."""
        self._changed[_key(part)] = (part, content)

    def update(self, part: str, xml: str) -> None:
        """Replace a part, unless it already has this text."""
        if xml != self.text(part):
            self.put(part, xml)

    def links(self, part: str) -> list[PartLink]:
        """Return the relationships of a part to other parts. The package's own are those of ""."""
        if _links_part(part) not in self:
            return []
        return [
            PartLink(link["Id"], link["Type"], _resolve(part, link["Target"]))
            for link in markup.find_all(self.text(_links_part(part)), "Relationship")
            if link.get("TargetMode") != "External"
        ]

    def linked(self, part: str, kind: str) -> list[str]:
        """Return the parts of one kind to which a part refers."""
        return [link.target for link in self.links(part) if link.kind == kind and link.target in self]

    def add(self, owner: str, part: str, link_type: str, content_type: str) -> str:
        """List a new part, and link it to its owner. Returns the link's id. `put` gives it its content."""
        links = self.text(_links_part(owner)) if _links_part(owner) in self else _NO_RELATIONSHIPS
        taken = {link["Id"] for link in markup.find_all(links, "Relationship")}
        link_id = next(f"rId{number}" for number in count(1) if f"rId{number}" not in taken)
        target = posixpath.relpath(f"/{part}", posixpath.dirname(f"/{owner}"))
        link = markup.attribute_text({"Id": link_id, "Type": link_type, "Target": target})
        self.put(_links_part(owner), markup.with_child(links, f"<Relationship{link}/>"))
        override = markup.attribute_text({"PartName": f"/{part}", "ContentType": content_type})
        self.put(CONTENT_TYPES, markup.with_child(self._types_without(part), f"<Override{override}/>"))
        return link_id

    def remove(self, owner: str, link: PartLink) -> None:
        """Remove a part, with its owner's link to it."""
        links = self.text(_links_part(owner))
        self.put(_links_part(owner), _without(links, "Relationship", "Id", link.id))
        self.put(CONTENT_TYPES, self._types_without(link.target))
        self.put(link.target, None)

    def save(self, file: IO[bytes]) -> None:
        """Write the parts in their old order. Raises ValueError if a changed one is not well formed."""
        for part, content in self._changed.values():
            try:
                if isinstance(content, str):
                    expat.ParserCreate().Parse(content, True)
            except expat.ExpatError as error:
                raise ValueError(msg("{part} is not XML: {error}", part=part, error=error)) from None
        with zipfile.ZipFile(file, "w") as archive:
            archive.comment = self._zip.comment
            for key in self.parts:
                old = self._entries.get(key)
                entry = zipfile.ZipInfo(old.filename if old else self._changed[key][0])
                entry.compress_type = zipfile.ZIP_STORED if entry.is_dir() else zipfile.ZIP_DEFLATED
                source, entry.file_size = self._source(key)
                with source, archive.open(entry, "w") as target:
                    shutil.copyfileobj(source, target, 2**20)

    def _source(self, key: str) -> tuple[IO[bytes], int]:
        if key not in self._changed:
            return self._zip.open(self._entries[key]), self._entries[key].file_size
        content = self._changed[key][1] or ""
        source = io.BytesIO(content.encode()) if isinstance(content, str) else content
        size = source.seek(0, io.SEEK_END)
        source.seek(0)
        return source, size

    def _types_without(self, part: str) -> str:
        return _without(self.text(CONTENT_TYPES), "Override", "PartName", f"/{part}")

    @staticmethod
    def _limit(size: int, most: int, what: str) -> None:
        if size > most:
            raise DeskhandError(
                Code.LIMIT,
                msg(
                    "{what} unpacks to {size:,} MB; the limit for a change is {limit:,} MB",
                    what=what,
                    size=size // 2**20,
                    limit=most // 2**20,
                ),
                msg("write a new file, for example with query_table and `output`"),
            )


def _without(xml: str, name: str, attribute: str, value: str) -> str:
    def keep_others(found: str) -> str:
        return "" if markup.attributes(found).get(attribute, "").lower() == value.lower() else found

    return markup.change_each(xml, name, keep_others)


def _key(part: str) -> str:
    """Return the name by which a part is found, as writers differ in letter case and slashes."""
    return unquote(part).replace("\\", "/").lstrip("/").lower()


def _links_part(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


def _resolve(part: str, target: str) -> str:
    folder = posixpath.dirname(f"/{part}")
    return posixpath.normpath(posixpath.join(folder, target.replace("\\", "/"))).lstrip("/")
