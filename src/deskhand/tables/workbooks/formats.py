"""Tells a workbook's format from its content, and opens it with the reader for that format."""

import codecs
import gc
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Literal

from deskhand import text
from deskhand.errors import Code, DeskhandError, as_unreadable
from deskhand.i18n import msg
from deskhand.tables.cells import Raw
from deskhand.tables.grid import CellGrid, Sheet
from deskhand.tables.workbooks.dbf import dbf_sheets, is_dbf
from deskhand.tables.workbooks.ods import ods_sheets
from deskhand.tables.workbooks.package import OfficePackage
from deskhand.tables.workbooks.refusals import has_password
from deskhand.tables.workbooks.speller import CellSpeller, Spell
from deskhand.tables.workbooks.xlsb import XlsbWorkbook
from deskhand.tables.workbooks.xlsx import FormulaResults, XlsxWorkbook
from deskhand.tables.workbooks.xml_2003 import xml_sheets

MAX_UNPACKED_BYTES = 2**30

_START_BYTES = 2**16
# A compound file, or the bare records of Excel 2 to 5, with which many exporters still get by.
_XLS = re.compile(rb"\xd0\xcf\x11\xe0|\x09[\x00\x02\x04\x08][\x04-\x14]\x00")
_XML_2003 = re.compile(r"<(\w+:)?Workbook\b[^>]*urn:schemas-microsoft-com:office:spreadsheet")
_FLAT_ODS = re.compile(r"<office:document\b[^>]*opendocument\.spreadsheet")
_MHTML = re.compile(r"([\w-]+:.*\n([ \t].*\n)*)*?Content-Type:\s*multipart/related", re.I)
# Markup must come first, or after a bare title, since the cells of a CSV file may hold HTML too.
_MARKUP = re.compile(r"""([^<,;|"\t\r\n]*+\s*+|[^<;|"\t\r\n]*+(?<!,))<[!?a-z]""", re.I)
_HTML = re.compile(r"<(html|style|table|tr)[\s>]", re.I)

_Format = Literal["zip", "xls", "dbf", "xml", "fods", "html", "mhtml"]


def is_workbook(data: bytes) -> bool:
    """Tell by their first 64 KB whether data may be a workbook, rather than a table in plain text."""
    return _format(data) is not None


@contextmanager
def open_sheets(
    data: bytes,
    name: str,
    *,
    dates: str | None = None,
    raw: Raw = False,
    encoding: str | None = None,
    spell: Spell | None = None,
) -> Iterator[list[Sheet]]:
    """Yield a workbook's sheets. Any failure in reading them raises UNREADABLE.

    Numbers are written as shown, unless `raw` or the function `spell` says otherwise. `dates` is a strftime
    pattern, and `encoding` is for the formats that may not name theirs.
    """
    with _collector_paused():
        yield _open(data, name, CellSpeller(dates, raw, spell), encoding)


def every_row(data: bytes, name: str) -> Iterator[tuple[str, int, list[str]]]:
    """Yield each row that is not empty, hidden or not, with its sheet's name and its number."""
    for sheet in _open(data, name, CellSpeller(), None):
        for number, cells in sheet.read().rows:
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield sheet.name, number, cells


def _open(data: bytes, name: str, speller: CellSpeller, encoding: str | None) -> list[Sheet]:
    with _as_unreadable(name):
        sheets = _sheets(data, name, speller, encoding and text.codec(encoding, data))
        if not sheets:
            raise ValueError(msg("it has no sheet with cells"))
    return [sheet._replace(read=partial(_read, sheet, name)) for sheet in sheets]


def _format(data: bytes) -> _Format | None:
    if data.startswith(b"PK\x03\x04"):
        return "zip"
    if _XLS.match(data):
        return "xls"
    if is_dbf(data):
        return "dbf"
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    start = data[:_START_BYTES].decode("utf-16" if is_wide else "utf-8", "replace").lstrip("\ufeff \t\r\n")
    if _MHTML.match(start[:2000]):
        return "mhtml"
    if not _MARKUP.match(start):
        return None
    if _XML_2003.search(start):
        return "xml"
    if _FLAT_ODS.search(start):
        return "fods"
    return "html" if _HTML.search(start) else None


def _sheets(data: bytes, name: str, speller: CellSpeller, encoding: str | None) -> list[Sheet]:
    match _format(data):
        case "zip":
            return _zipped_sheets(data, name, speller)
        case "xls":
            from deskhand.tables.workbooks.xls import xls_sheets

            return xls_sheets(data, name, speller, encoding)
        case "dbf":
            return dbf_sheets(data, name, speller, encoding)
        case "xml":
            return xml_sheets(text.read(data, encoding, name).text, name, speller)
        case "fods":
            return ods_sheets([io.BytesIO(data)], name, speller)
        case "html":
            from deskhand.tables.workbooks.html_tables import html_sheets

            return html_sheets(text.read(data, encoding, name).text, name, speller)
        case "mhtml":
            from deskhand.tables.workbooks.html_tables import mhtml_sheets

            return mhtml_sheets(data, name, speller, encoding)
    raise ValueError(msg("its format is not known"))


def _zipped_sheets(data: bytes, name: str, speller: CellSpeller) -> list[Sheet]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise DeskhandError(
            Code.LIMIT, msg("{name} unpacks to more than 1 GB", name=name), msg("save the sheet as CSV")
        )
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise has_password(name)
    package = OfficePackage(archive)
    if path := package.workbook():
        if path.endswith(".bin"):
            return XlsbWorkbook(package, path, name, speller).sheets()
        return XlsxWorkbook(package, path, name, speller, cache(partial(_calculate, data, name))).sheets()
    manifest = "META-INF/manifest.xml"
    if manifest in package and package.tree(manifest).find(".//{*}encryption-data") is not None:
        raise has_password(name)
    if "content.xml" not in package:
        raise ValueError(msg("it is a ZIP archive of other files"))
    return ods_sheets(
        (package.open(it) for it in ("styles.xml", "content.xml") if it in package), name, speller
    )


def _calculate(data: bytes, name: str, zeros: bool) -> FormulaResults:
    """Compute the formulas that have no stored result."""
    from deskhand.tables.formulas import calculate

    try:
        return calculate(data, name, zeros)
    except DeskhandError:  # the reader then names the cell, which tells the user more
        return lambda *_: None


def _read(sheet: Sheet, name: str) -> CellGrid:
    with _as_unreadable(name):
        grid = sheet.read()
    return replace(grid, rows=_guarded(grid.rows, name))


def _guarded(rows: Iterable[tuple[int, list[str]]], name: str) -> Iterator[tuple[int, list[str]]]:
    with _as_unreadable(name):
        yield from rows


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause the garbage collector, which would spend a third of the time on rows that hold no cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _as_unreadable(name: str) -> AbstractContextManager[None]:
    hint = msg("open it in a spreadsheet program and save it as XLSX or CSV")
    return as_unreadable(msg("{name} is damaged or is not a workbook", name=name), hint)
