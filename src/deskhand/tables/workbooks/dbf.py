"""Reads the DBF tables of dBASE, FoxPro and the programs that export them."""

import re
from collections.abc import Iterator
from struct import unpack_from
from typing import NamedTuple

from deskhand import text
from deskhand.i18n import msg
from deskhand.tables.grid import CellGrid, Sheet
from deskhand.tables.workbooks.number_formats import DATE, DATE_AND_TIME, general
from deskhand.tables.workbooks.speller import CellSpeller, truth

_VERSIONS = b"\x03\x04\x05\x30\x31\x32\x43\x63\x83\x8b\x8c\x8e\xcb\xe5\xf5\xfb"
_DBASE_7, _VISUAL_FOXPRO = b"\x04\x8c", b"\x30\x31\x32"
# The encodings by the marks that name them in a header. 0x57 means only "that of the writer's Windows".
_MARKS = {
    "cp437": b"\x01\x09\x0b\x0d\x0f\x11\x15\x18\x19\x1b",
    "cp850": b"\x02\x0a\x0e\x10\x12\x14\x16\x1a\x1d\x25\x37",
    "cp852": b"\x1f\x22\x23\x40\x64\x87",
    "cp1250": b"\xc8",
    "cp1251": b"\xc9",
    "cp1252": b"\x03\x58\x59",
    "cp1253": b"\xcb",
    "cp1254": b"\xca",
    "cp1255": b"\x7d",
    "cp1256": b"\x7e",
    "cp1257": b"\xcc",
    "cp737": b"\x6a\x86",
    "cp857": b"\x6b\x88",
    "cp860": b"\x24",
    "cp861": b"\x67",
    "cp863": b"\x1c\x6c",
    "cp865": b"\x08\x17\x66",
    "cp866": b"\x26\x65",
    "cp874": b"\x50\x7c",
    "cp932": b"\x13\x7b",
    "gb18030": b"\x4d\x7a",
    "cp949": b"\x4e\x79",
    "cp950": b"\x4f\x78",
    "mac-roman": b"\x04",
    "mac-cyrillic": b"\x96",
    "mac-latin2": b"\x97",
}
_ENCODINGS = {mark: encoding for encoding, marks in _MARKS.items() for mark in marks}
_JULIAN_EPOCH = 2_415_019  # the Julian day from which workbooks count
_DELETED = ord("*")
_SAMPLE_RECORDS = 2000


class _DbfField(NamedTuple):
    """Describes a column: its name, its type letter, and where it is in a record."""

    name: bytes
    kind: str
    place: slice
    null_bit: int | None  # in Visual FoxPro's hidden column of flags
    short_bit: int | None  # set there if the last byte gives the length of the text


def is_dbf(data: bytes) -> bool:
    """Tell whether data starts with the header of a DBF table."""
    if len(data) < 65 or data[0] not in _VERSIONS or data[2] > 12 or data[3] > 31:
        return False
    header_size, record_size = unpack_from("<HH", data, 8)
    fields = _fields(data) if header_size <= len(data) else []
    return (
        bool(fields) and fields[-1].place.stop <= record_size and all(it.kind.isprintable() for it in fields)
    )


def dbf_sheets(data: bytes, name: str, speller: CellSpeller, encoding: str | None) -> list[Sheet]:
    """Return the table as a workbook's only sheet."""
    return [Sheet("Sheet1", True, _DbfTable(data, name, speller, encoding).read)]


def _fields(data: bytes) -> list[_DbfField]:
    first, size, name_size, length_at = (68, 48, 32, 33) if data[0] in _DBASE_7 else (32, 32, 11, 16)
    fields, start, bits = [], 1, 0
    for at in range(first, unpack_from("<H", data, 8)[0] - size + 1, size):
        if data[at] in b"\r\0":
            break
        kind, length = chr(data[at + name_size]), data[at + length_at]
        if kind == "C" and start + length + 256 * data[at + length_at + 1] <= unpack_from("<H", data, 10)[0]:
            length += 256 * data[at + length_at + 1]  # Clipper's long texts use the byte for decimals too
        short_bit = null_bit = None
        if data[0] in _VISUAL_FOXPRO and kind in "VQ":
            short_bit, bits = bits, bits + 1
        if data[0] in _VISUAL_FOXPRO and data[at + 18] & 2:
            null_bit, bits = bits, bits + 1
        name = data[at : at + name_size].partition(b"\0")[0].strip()
        fields.append(_DbfField(name, kind, slice(start, start + length), null_bit, short_bit))
        start += length
    return fields


class _DbfTable:
    """Reads the records of one file."""

    def __init__(self, data: bytes, name: str, speller: CellSpeller, encoding: str | None) -> None:
        self._data, self._name, self._speller = data, name, speller
        self._encoding = encoding or _ENCODINGS.get(data[29], "")
        self._fields = _fields(data)
        count, start, size = unpack_from("<IHH", data, 4)
        if start + count * size > len(data):
            raise ValueError(
                msg(
                    "it ends after {count:,} of its {total:,} records",
                    count=(len(data) - start) // size,
                    total=count,
                )
            )
        self._starts = range(start, start + count * size, size)

    def read(self) -> CellGrid:
        """Return the names of the columns, and then the records that are not marked as deleted."""
        notes = self._settle_encoding()
        if deleted := sum(self._data[at] == _DELETED for at in self._starts):
            notes.append(msg("{count} records that are marked as deleted are left out", count=deleted))
        kinds = "CVNFDLIY+OT@" + ("B" if self._data[0] in _VISUAL_FOXPRO else "")
        if others := [self._decode(it.name) for it in self._fields if it.kind not in kinds + "0"]:
            notes.append(
                msg("memo and binary columns are left out: {columns}", columns=text.name_some(others))
            )
        return CellGrid(
            self._rows([it for it in self._fields if it.kind in kinds]), notes=notes, has_header=True
        )

    def _settle_encoding(self) -> list[str]:
        """Guess the encoding if the header names none, and return a note by which to judge the guess."""
        if self._encoding:
            self._encoding = text.codec(self._encoding)
            return []
        places = [it.place for it in self._fields if it.kind in "CV"]
        texts = [it.name for it in self._fields]
        for record in self._records():
            if not record.isascii() and len(texts) < _SAMPLE_RECORDS * len(self._fields):
                texts += [record[place].partition(b"\0")[0].strip() for place in places]
        sample = text.read(b"\n".join(texts), None, self._name)
        self._encoding = sample.encoding
        return text.guess_warnings(sample.text, sample.encoding)

    def _records(self) -> Iterator[bytes]:
        return (self._data[at : at + self._starts.step] for at in self._starts)

    def _rows(self, fields: list[_DbfField]) -> Iterator[tuple[int, list[str]]]:
        yield 1, [self._decode(field.name) for field in fields]
        flags_at = next((field.place for field in self._fields if field.kind == "0"), slice(0))
        for number, record in enumerate(self._records(), 2):
            if record[0] != _DELETED:
                flags = int.from_bytes(record[flags_at], "little")
                yield number, [self._cell(field, record[field.place], flags) for field in fields]

    def _decode(self, stored: bytes) -> str:
        # A writer may cut a text in mid-character to fit its column.
        return stored.decode(self._encoding, "replace")

    def _cell(self, field: _DbfField, stored: bytes, flags: int) -> str:
        if field.null_bit is not None and flags >> field.null_bit & 1:
            return ""
        if field.short_bit is not None and flags >> field.short_bit & 1:
            stored = stored[: stored[-1]]
        if field.kind not in "CVNFDL":
            return self._binary_cell(field.kind, stored)
        value = self._decode(stored.partition(b"\0")[0].rstrip())
        if field.kind == "L":
            return truth(value in "TtYy") if value.strip("?") else ""
        if field.kind == "D":
            return self._date(value.strip())
        if field.kind in "NF":
            value = re.sub(r"^(-?)\.", r"\g<1>0.", value.strip(" *").replace(",", "."))
            is_respelled = (self._speller.raw and "." in value) or "e" in value.lower()
            return general(float(value)) if is_respelled and re.search(r"\d", value) else value
        return value

    def _date(self, digits: str) -> str:
        try:
            return digits.strip("0") and self._speller.iso_date(digits, DATE)
        except ValueError:
            return digits

    def _binary_cell(self, kind: str, stored: bytes) -> str:
        if kind == "Y":
            return general(unpack_from("<q", stored)[0] / 10_000)
        if kind == "B":
            return general(unpack_from("<d", stored)[0])
        if kind in "I+" and self._data[0] not in _DBASE_7:
            return str(unpack_from("<i", stored)[0])
        if not stored.strip(b"\0 "):
            return ""
        if kind == "T":
            day, milliseconds = unpack_from("<ii", stored)
            return self._speller.numbers(DATE_AND_TIME)(day - _JULIAN_EPOCH + milliseconds / 86_400_000)
        return self._dbase_7_cell(kind, stored)

    def _dbase_7_cell(self, kind: str, stored: bytes) -> str:
        """Read a number of dBASE 7, which changes its bits so that the bytes sort as the numbers do."""
        if kind in "I+":
            return str(int.from_bytes(stored) - 2**31)
        if kind == "@":  # milliseconds, counted from the day before the year 1
            return self._speller.numbers(DATE_AND_TIME)(
                abs(unpack_from(">d", stored)[0]) / 86_400_000 - 693_594
            )
        is_positive = stored[0] & 0x80
        return general(
            -unpack_from(">d", stored)[0]
            if is_positive
            else unpack_from(">d", bytes(~it & 255 for it in stored))[0]
        )
