"""Reads a workbook's cell styles, and adds variants of them. No existing style changes."""

import re
from functools import lru_cache

from deskhand.tables.cell_types import DATE, DATE_AND_TIME, GENERAL, TEXT, TIME
from deskhand.tables.xlsx_editor import markup

PLAIN_STYLES = (
    '<fonts count="1"><font><sz val="11"/><name val="Calibri"/><family val="2"/></font></fonts>'
    '<fills count="2"><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
    '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
    '<cellXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/></cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'
)
_BUILT_IN_IDS = {GENERAL: 0, "0": 1, "0.00": 2, "0%": 9, "0.00%": 10, TEXT: 49}
# How a built-in date looks depends on the system's language. Only its kind matters here.
_BUILT_IN = {
    **dict.fromkeys((*range(14, 18), *range(27, 32), 36, *range(50, 59)), DATE),
    **dict.fromkeys((*range(18, 22), *range(32, 36), 45, 46, 47), TIME),
    22: DATE_AND_TIME,
    **{number: code for code, number in _BUILT_IN_IDS.items()},
}
_FIRST_CUSTOM_ID = 164
_NOT_A_CODE = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]|General|E[-+]', re.I)


@lru_cache(maxsize=256)
def shows_date(number_format: str) -> bool:
    """Tell whether a number format shows a date or a time."""
    return bool(re.search("[ymdhs]", _NOT_A_CODE.sub("", number_format), re.I))


class CellStyles:
    """Holds the text of the styles part. A style is known by its index, which is a cell's `s`."""

    def __init__(self, xml: str) -> None:
        if not self._children(xml, "cellXfs", "xf"):  # then no cell can have a style
            empty = markup.change_each(
                xml, "numFmts|fonts|fills|borders|cell(Style)?Xfs|cellStyles", lambda _: ""
            )
            xml = _with_first_child(empty, PLAIN_STYLES)
        self.xml = xml
        self.is_changed = False
        self._styles = self._children(xml, "cellXfs", "xf")
        formats = markup.find_all(markup.content(xml, "numFmts"), "numFmt")
        self._custom = {int(each["numFmtId"]): each.get("formatCode", GENERAL) for each in formats}
        self._format_ids = [int(markup.attributes(style).get("numFmtId", 0)) for style in self._styles]
        self._variants: dict[tuple[object, ...], int] = {}

    def number_format(self, style: int) -> str:
        """Return a style's number format. For a built-in one it may be another of the same kind."""
        number = self._format_ids[style] if style < len(self._format_ids) else 0
        code = self._custom.get(number) or _BUILT_IN.get(number, "#,##0.00")
        return GENERAL if code.lower() == "general" else code

    def variant(
        self,
        style: int,
        number_format: str | None,
        *,
        bold: bool = False,
        wrap: bool = False,
        quote: bool = False,
    ) -> int:
        """Return a style like this one, with the given traits. `quote` keeps text from becoming a formula."""
        key = (style, number_format, bold, wrap, quote)
        if key not in self._variants:
            style = style if style < len(self._styles) else 0
            xml = self._styles[style]
            if number_format and number_format != self.number_format(style):
                xml = markup.with_attributes(
                    xml, numFmtId=self._format_id(number_format), applyNumberFormat=1
                )
            if bold:
                xml = markup.with_attributes(xml, fontId=self._bold_font(), applyFont=1)
            if wrap:
                xml = _wrapped(xml)
            if quote:
                xml = markup.with_attributes(xml, quotePrefix=1)
            self._variants[key] = style if xml == self._styles[style] else self._index_of(xml)
        return self._variants[key]

    def _index_of(self, style: str) -> int:
        if style not in self._styles:
            self._styles.append(style)
            self._format_ids.append(int(markup.attributes(style).get("numFmtId", 0)))
            self._add("cellXfs", style, len(self._styles))
        return self._styles.index(style)

    def _format_id(self, code: str) -> int:
        known = _BUILT_IN_IDS | {each: number for number, each in self._custom.items()}
        if code in known:
            return known[code]
        # Conditional formats number their own formats from the same series.
        taken = [int(each.get("numFmtId", 0)) for each in markup.find_all(self.xml, "numFmt")]
        number = max([_FIRST_CUSTOM_ID - 1, *taken]) + 1
        self._custom[number] = code
        if not markup.element("numFmts").search(self.xml):
            self.xml = _with_first_child(self.xml, "<numFmts/>")
        entry = markup.attribute_text({"numFmtId": number, "formatCode": code})
        self._add("numFmts", f"<numFmt{entry}/>", len(self._custom))
        return number

    def _bold_font(self) -> int:
        fonts = self._children(self.xml, "fonts", "font")
        plain = markup.change_each(fonts[0] if fonts else "<font/>", "b", lambda _: "")
        bold = _with_first_child(plain, "<b/>")
        if bold not in fonts:
            fonts.append(bold)
            self._add("fonts", bold, len(fonts))
        return fonts.index(bold)

    def _add(self, parent: str, child: str, count: int) -> None:
        def grown(xml: str) -> str:
            return markup.with_attributes(markup.with_child(xml, child), count=count)

        self.xml = markup.change_each(self.xml, parent, grown, 1)
        self.is_changed = True

    @staticmethod
    def _children(xml: str, parent: str, name: str) -> list[str]:
        # Some writers give a style in two versions, of which a program reads one.
        children = markup.element("Choice").sub("", markup.content(xml, parent))
        return [found[0] for found in markup.element(name).finditer(children)]


def _wrapped(style: str) -> str:
    if not markup.element("alignment").search(style):
        style = _with_first_child(style, "<alignment/>")
    style = markup.change_each(style, "alignment", lambda xml: markup.with_attributes(xml, wrapText=1))
    return markup.with_attributes(style, applyAlignment=1)


def _with_first_child(xml: str, child: str) -> str:
    child = markup.prefixed(child, markup.prefix_of(xml))
    return re.sub(r"<\w[^>]*>", lambda tag: tag[0] + child, markup.with_child(xml, ""), count=1)
