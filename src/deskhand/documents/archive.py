"""Reads the XML parts of a ZIP archive, which is what an Office or OpenDocument file is."""

import posixpath
from io import BytesIO
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

MAX_XML_BYTES = 100_000_000


class DocumentArchive:
    """Reads the parts of an archive, up to a limit on what they unpack to."""

    def __init__(self, data: bytes) -> None:
        self._archive = ZipFile(BytesIO(data))
        self._names = {name.lower().replace("\\", "/"): name for name in self._archive.namelist()}
        self._room = MAX_XML_BYTES
        self._indexes: dict[str, list[Element]] = {}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._names

    def read(self, name: str) -> bytes:
        """Return a part's bytes."""
        stored = self._archive.getinfo(self._names.get(name.lower(), name))
        self._room -= stored.file_size
        if self._room < 0:
            raise DeskhandError(
                Code.LIMIT,
                msg(
                    "the document unpacks to more than {limit:,} bytes of text and layout",
                    limit=MAX_XML_BYTES,
                ),
                msg("split it"),
            )
        return self._archive.read(stored)

    def part(self, name: str) -> Element:
        """Parse a part's XML and drop its tags' namespaces, which differ between a format's dialects."""
        root = fromstring(self.read(name))
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        return root

    def related(self, part: str, kind: str) -> dict[str, str]:
        """Return the names of the parts of one kind that an Office part points to, by id."""
        folder = posixpath.dirname(part)
        return {
            key: posixpath.normpath(posixpath.join(folder, unquote(target))).lstrip("/")
            for key, target in self.targets(part, kind).items()
        }

    def related_parts(self, part: str, kind: str) -> dict[str, Element]:
        """Parse the parts of one kind that an Office part points to, and return them by name."""
        return {name: self.part(name) for name in self.related(part, kind).values() if name in self}

    def targets(self, part: str, kind: str) -> dict[str, str]:
        """Return what an Office part points to, as it is written, such as the addresses of its links."""
        if part not in self._indexes:
            folder, name = posixpath.split(part)
            index = posixpath.join(folder, "_rels", f"{name}.rels")
            self._indexes[part] = list(self.part(index)) if index in self else []
        return {
            link.attrib["Id"]: link.get("Target", "")
            for link in self._indexes[part]
            if link.attrib["Type"].endswith(f"/{kind}")
        }


def value_of(element: Element | None, name: str = "val") -> str:
    """Return an attribute in any namespace, or "" if it or its element is not there."""
    items = element.attrib.items() if element is not None else ()
    return next((value for key, value in items if key.rpartition("}")[2] == name), "")


def is_on(switch: Element | None) -> bool:
    """Tell whether a property such as `<w:strike/>` is there and not turned off."""
    return switch is not None and value_of(switch) not in ("0", "false", "off")
