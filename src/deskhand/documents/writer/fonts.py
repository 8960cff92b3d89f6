"""Finds a font for each character of a PDF, so that none is drawn as an empty box.

Source Sans comes with deskhand, for Latin, Greek and Cyrillic. Other characters come from the system's fonts.
Failing those, the PDF names a standard Chinese or Korean font, for which a viewer takes its own.
That is also the case with Noto Sans CJK, whose PostScript outlines ReportLab cannot embed.
"""

import os
import re
import struct
import sys
from collections.abc import Iterator
from copy import copy
from functools import cache
from importlib.resources import files
from pathlib import Path

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFError, TTFont

from deskhand.documents.writer.blocks import CJK

# Files of system fonts, regular and bold, from the most wanted.
_CODE_FONTS = (
    ("consola.ttf", "consolab.ttf"),
    ("menlo.ttc", ""),
    ("dejavusansmono.ttf", "dejavusansmono-bold.ttf"),
    ("liberationmono-regular.ttf", "liberationmono-bold.ttf"),
)
_CJK_FONTS = (
    ("msyh.ttc", "msyhbd.ttc"),
    ("msyh.ttf", "msyhbd.ttf"),
    ("stheiti light.ttc", "stheiti medium.ttc"),
    ("notosanssc-regular.ttf", "notosanssc-bold.ttf"),
    ("malgun.ttf", "malgunbd.ttf"),
    *((name, "") for name in ("wqy-microhei.ttc", "wqy-zenhei.ttc", "droidsansfallbackfull.ttf")),
    *((name, "") for name in ("simhei.ttf", "simsun.ttc", "msjh.ttc", "msgothic.ttc", "uming.ttc")),
    *((name, "") for name in ("arial unicode.ttf", "applegothic.ttf", "nanumgothic.ttf")),
)
_OTHER_FONTS = (
    ("dejavusans.ttf", "dejavusans-bold.ttf"),
    ("segoeui.ttf", "segoeuib.ttf"),
    ("arial.ttf", "arialbd.ttf"),
    *((name, "") for name in ("seguisym.ttf", "apple symbols.ttf", "notosanssymbols2-regular.ttf")),
)
# The fonts that viewers supply, each with a codec of the characters that it has.
_VIEWER_FONTS = {"STSong-Light": "gbk", "HYSMyeongJo-Medium": "euc_kr"}
_UNLISTED_FONTS_TRIED = 10
# These scripts run from right to left or join their letters, and would be drawn wrongly one by one.
_NEEDS_SHAPING = re.compile("[\u0590-\u109f\u1780-\u18af\ufb1d-\ufdff\ufe70-\ufefc]")

STROKED = "-stroked"  # ends a second name of a font that has no bold face, and is drawn thicker instead


class FontChooser:
    """Chooses the fonts of one document. ReportLab's fonts are shared, so only one may work at a time."""

    def __init__(self) -> None:
        self.missing: dict[str, None] = {}  # the characters that no font has, in order
        self.uses_viewer_font = False
        self._chosen: dict[tuple[str, frozenset[str]], str] = {}

    def font_for(self, character: str, styles: frozenset[str]) -> str:
        """Return the name of a registered font that has the character."""
        if (character, styles) not in self._chosen:
            # ReportLab writes a character beyond U+FFFF so that it would be copied as another.
            can_draw = character <= "\uffff" and not _NEEDS_SHAPING.match(character)
            font = next(_fonts_with(character, styles), "") if can_draw else ""
            if not font:
                self.missing[character] = None
            self.uses_viewer_font |= font in _VIEWER_FONTS
            self._chosen[character, styles] = font or text_font()
        return self._chosen[character, styles]


def text_font(styles: frozenset[str] = frozenset()) -> str:
    """Return the name of the font of ordinary text."""
    return _source_sans("bold" in styles, "italic" in styles).fontName


def describe(character: str) -> str:
    """Name a character for a message."""
    return f"{character} (U+{ord(character):04X})"


def _fonts_with(character: str, styles: frozenset[str]) -> Iterator[str]:
    is_bold = "bold" in styles
    if "code" in styles:
        yield from _system_fonts_with(character, _CODE_FONTS, is_bold)
        if character.isascii():
            yield "Courier-Bold" if is_bold else "Courier"
    for face in (styles, styles - {"italic"}):  # The italic faces have no Greek or Cyrillic.
        if _has(_source_sans(is_bold, "italic" in face), character):
            yield text_font(face)
    wanted = _CJK_FONTS + _OTHER_FONTS if CJK.match(character) else _OTHER_FONTS + _CJK_FONTS
    yield from _system_fonts_with(character, wanted, is_bold)
    for name, codec in (("Symbol", "symbol"), ("ZapfDingbats", "zapfdingbats")):
        if pdfmetrics.getFont(name) and character.encode(codec, "ignore"):
            yield name
    if CJK.match(character):
        yield from _system_fonts_with(character, _largest_fonts(_font_folders()), is_bold)
    for name, codec in _VIEWER_FONTS.items():
        if len(character.encode(codec, "ignore")) == 2:
            yield _viewer_font(name)


def _system_fonts_with(character: str, wanted: tuple[tuple[str, str], ...], is_bold: bool) -> Iterator[str]:
    installed = _installed(_font_folders())
    for regular, bold in wanted:
        path = (is_bold and installed.get(bold)) or installed.get(regular)
        if path and (font := _load(path)) and _has(font, character):
            yield _stroked(font) if is_bold and bold not in installed else font.fontName


def _has(font: TTFont, character: str) -> bool:
    return bool(font.face.charToGlyph.get(ord(character)))


def _font_folders() -> tuple[Path, ...]:
    if sys.platform == "win32":
        system, own = os.getenv("SYSTEMROOT", r"C:\Windows"), os.getenv("LOCALAPPDATA", "")
        return Path(system, "Fonts"), Path(own, "Microsoft", "Windows", "Fonts")
    if sys.platform == "darwin":
        return Path("/System/Library/Fonts"), Path("/Library/Fonts"), Path.home() / "Library/Fonts"
    own = os.getenv("XDG_DATA_HOME") or str(Path.home() / ".local/share")
    shared = (os.getenv("XDG_DATA_DIRS") or "/usr/local/share:/usr/share").split(":")
    return *(Path(folder, "fonts") for folder in (own, *shared)), Path.home() / ".fonts"


@cache
def _installed(folders: tuple[Path, ...]) -> dict[str, str]:
    """Return the paths of the system's fonts, by their file names in lower case."""
    listings = (listing for folder in folders for listing in os.walk(folder))
    return {name.lower(): os.path.join(parent, name) for parent, _, names in listings for name in names}


@cache
def _largest_fonts(folders: tuple[Path, ...]) -> tuple[tuple[str, str], ...]:
    """Return the names of the largest TrueType files, among which any Chinese font will be."""
    paths = {
        name: Path(path) for name, path in _installed(folders).items() if name.endswith((".ttf", ".ttc"))
    }
    sizes = {name: path.stat().st_size for name, path in paths.items() if path.is_file()}
    return tuple((name, "") for name in sorted(sizes, key=lambda it: -sizes[it])[:_UNLISTED_FONTS_TRIED])


@cache
def _stroked(font: TTFont) -> str:
    alias = copy(font)
    alias.fontName += STROKED
    pdfmetrics.registerFont(alias)
    return alias.fontName


@cache
def _load(path: str) -> TTFont | None:
    """Register a system font. Returns None if it is damaged, has PostScript outlines or forbids embedding."""
    try:
        font = TTFont(f"system-{Path(path).name}".replace(" ", "-"), path)
    except (TTFError, OSError, struct.error):
        return None
    pdfmetrics.registerFont(font)
    return font


@cache
def _source_sans(is_bold: bool, is_italic: bool) -> TTFont:
    face = ("Bold" * is_bold + "It" * is_italic) or "Regular"
    name = f"SourceSansPro-{face}"
    font = TTFont(name, str(files("font_source_sans_pro") / "files" / f"{name}.ttf"))
    pdfmetrics.registerFont(font)
    return font


@cache
def _viewer_font(name: str) -> str:
    pdfmetrics.registerFont(UnicodeCIDFont(name))
    return name
