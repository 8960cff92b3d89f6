"""Finds the parts of an XLSX or XLSB file, which is a ZIP archive, and streams their XML."""

import codecs
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import IO, NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from deskhand.i18n import msg

_BLOCK_BYTES = 2**17
_DECLARED = re.compile(rb"""<\?xml[^>]*encoding=["']([\w-]+)""")


class LinkedPart(NamedTuple):
    """Holds a relationship: the last word of its type, such as `worksheet`, and the part that it names."""

    kind: str
    path: str


class OfficePackage:
    """Opens parts by their paths, whatever letter case and slashes the writer used."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {_key(member.filename): member for member in archive.infolist()}

    def __contains__(self, path: str) -> bool:
        return _key(path) in self._members

    def workbook(self) -> str | None:
        """Return the path of the main part, or None if there is none."""
        named = [link.path for link in self.links("").values() if link.kind == "officeDocument"]
        return next((path for path in (*named, "xl/workbook.xml", "xl/workbook.bin") if path in self), None)

    def links(self, path: str) -> dict[str, LinkedPart]:
        """Return a part's relationships by their ids."""
        folder, name = posixpath.split(path)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        links = {}
        for each in self.tree(listing) if listing in self else ():
            target = posixpath.join(folder, each.get("Target", "").replace("\\", "/"))
            kind = each.get("Type", "").rpartition("/")[2]
            links[each.get("Id", "")] = LinkedPart(kind, posixpath.normpath(target).lstrip("/"))
        return links

    def linked(self, path: str, kind: str) -> str | None:
        """Return the path of a workbook's `styles` or `sharedStrings`, or None if it has none."""
        named = [link.path for link in self.links(path).values() if link.kind == kind]
        usual = posixpath.join(posixpath.dirname(path), kind + posixpath.splitext(path)[1])
        return next((each for each in (*named, usual) if each in self), None)

    def open(self, path: str) -> IO[bytes]:
        """Open a part for reading."""
        if path not in self:
            raise ValueError(msg("its part {path} is missing", path=path))
        return self._archive.open(self._members[_key(path)])

    def tree(self, path: str) -> Element:
        """Parse a whole part."""
        source = "".join(self.blocks(path, ">"))
        return ElementTree.fromstring(source) if source else Element("empty")

    def blocks(self, path: str, end: str) -> Iterator[str]:
        """Yield a part's XML in blocks, each of which stops after `end` if it can, or else after a tag."""
        with self.open(path) as stream:
            data = stream.read(_BLOCK_BYTES)
            decoder = codecs.getincrementaldecoder(_encoding(data))()
            pending = decoder.decode(data).lstrip()
            while data := stream.read(_BLOCK_BYTES):
                mark = end if end in pending else ">"
                block, found, pending = pending.rpartition(mark)
                yield block + found
                pending += decoder.decode(data)
            yield pending


def local_name(tag: str) -> str:
    """Drop a name's namespace, which differs between ordinary and strict workbooks."""
    return tag[tag.find("}") + 1 :]


def _key(path: str) -> str:
    return unquote(path).replace("\\", "/").lstrip("/").lower()


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    declared = _DECLARED.match(start)
    return declared[1].decode() if declared and declared[1].lower() != b"utf-16" else "utf-8-sig"
