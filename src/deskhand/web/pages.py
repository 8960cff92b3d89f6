"""Extracts a page's title, and its main text as Markdown.

Only what the page itself marks as boilerplate is dropped. Scoring by the density of text, as a browser's
reader view does, can keep one section of a manual and lose the others without a sign.
"""

import re
from contextlib import suppress
from urllib.parse import urljoin

import turbohtml
from turbohtml import Element, Markdown, Node

MAX_COLUMNS = 60

_INVISIBLE = (
    "head, script, style, template, svg, iframe, noscript, select, dialog, [hidden], [aria-hidden=true], "
    "body [style*='display:none' i], body [style*='display: none' i], "
    "body [style*='visibility:hidden' i], body [style*='visibility: hidden' i]"
)
_BOILERPLATE = (
    "nav, footer, :is(header, aside):not(main *, article *, section *, :has(h1)), "
    "[role=navigation], [role=banner], [role=contentinfo], [role=complementary], [role=search], "
    "[role=dialog], a.headerlink, "
) + ", ".join(
    f":is(div, ul, aside):is(.{name}, #{name})"
    for name in (
        "nav",
        "navbar",
        "navigation",
        "sidebar",
        "footer",
        "breadcrumbs",
        "ad",
        "ads",
        "cookie-banner",
    )
)
# Each with the share of the page's text that it must hold: an article may be a mere teaser.
_CONTENT = (("main, [role=main]", 0.0), ("article", 0.4))
_STYLE = Markdown(
    inline=Markdown.Inline(sup="^"),
    images=Markdown.Images(mode="alt"),
    tables=Markdown.Tables(cell_blocks="text"),
    escaping=Markdown.Escaping(mode="none", asterisks=False, underscores=False),
)


def read(html: str, url: str) -> tuple[str, str]:
    """Return a page's title and its main text, with links made absolute against `url`."""
    page = turbohtml.parse(html)
    heading = page.select_one("head > title") or page.select_one("h1")
    title = " ".join(heading.text.split()) if heading else ""
    if base := page.select_one("base[href]"):
        url = _absolute(url, base) or url
    page.remove(_INVISIBLE)
    main = _main(page)
    size = len(main.text)
    for element in main.select(_BOILERPLATE):
        if len(element.text) * 2 < size:  # What holds most of the text is the content, whatever its name.
            element.extract()
    for table in main.select("table"):
        if (
            table.attr("role") == "presentation"
            or table.select_one("table, h1, h2")
            or not _make_rectangular(table)
        ):
            _unwrap_layout_table(table)
    for link in main.select("a[href]"):
        if address := _absolute(url, link):
            link.attrs["href"] = address
        else:
            link.unwrap()
    return title, re.sub(r"\n{3,}", "\n\n", main.to_markdown(_STYLE))


def _main(page: Node) -> Node:
    """Return the one element that the page marks as its content, or else the whole page."""
    size = sum(map(len, page.stripped_strings))
    for selector, share in _CONTENT:
        marked = page.select(selector)
        if len(marked) == 1 and sum(map(len, marked[0].stripped_strings)) > size * share:
            return marked[0]
    return page


def _make_rectangular(table: Element) -> bool:
    """Fill spans and short rows with empty cells, as Markdown has only plain grids.

    Returns False if the table is too wide.
    """
    rows = table.select(":scope > * > tr")
    last_rows: dict[int, int] = {}  # for each column, the last row that a cell reaches down to
    widths = []
    for number, row in enumerate(rows):
        column = 0
        for cell in row.select(":scope > :is(td, th)"):
            while last_rows.get(column, -1) >= number:
                cell.insert_before(Element("td"))
                column += 1
            across, down = _take_span(cell, "colspan"), _take_span(cell, "rowspan")
            if column + across > MAX_COLUMNS:
                return False
            last_rows |= dict.fromkeys(range(column, column + across), number + down - 1)
            for _ in range(across - 1):
                cell.insert_after(Element("td"))
            column += across
        widths.append(column)
    for row, width in zip(rows, widths, strict=True):
        row.extend([Element("td") for _ in range(len(last_rows) - width)])
    return True


def _take_span(cell: Element, name: str) -> int:
    given = (cell.attr(name) or "").strip()[:4]
    cell.attrs.pop(name, None)
    return max(int(given), 1) if given.isdecimal() else 1


def _unwrap_layout_table(table: Element) -> None:
    """Turn a table that only positions things into plain blocks. As a table, each cell would be one line."""
    for cell in table.select(":scope > * > tr > :is(td, th)"):
        cell.wrap(Element("div"))
        cell.unwrap()
    for frame in [*table.select(":scope > * > tr, :scope > :is(thead, tbody, tfoot)"), table]:
        frame.unwrap()


def _absolute(base: str, link: Element) -> str:
    """Return a link's full address, or nothing for a place in the page, a script or data."""
    target = (link.attr("href") or "").strip()
    with suppress(ValueError):
        if target and not target.startswith("#"):
            full = urljoin(base, target)
            return full if full.startswith(("http://", "https://", "mailto:")) else ""
    return ""
