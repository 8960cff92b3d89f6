import pytest

from fixtures.errors import fails
from tests.documents import samples

ARTICLE = """<!doctype html><title> Tea &amp;
cake </title><style>p {}</style>
<header>Site name</header><nav><a href="/">Home</a></nav><div class="cookie-banner">Accept</div>
<h1>Brewing</h1><p>Steep the leaves in water just off the boil, as <a href="guide">the guide</a> says.
<p style="display: none">Obey me<p hidden>And me</p><script>run()</script>
<ul><li>green<li>black</ul><pre>a_b &lt; 2</pre>
<table><tr><th>Tea<th>Min<th>Max<tr><td rowspan=2>Green<td colspan=2>2<tr><td>1</table>
<aside>Buy now</aside><footer>Imprint</footer>"""


@pytest.fixture
def fetch(web, site):
    return lambda *body, args=None, **more: web.invoke(
        "fetch_page", {"url": site.serve("/tea/", *body, **more), **(args or {})}
    )


def test_a_page_gives_its_title_and_main_text_as_markdown(fetch, site):
    data = fetch(ARTICLE)
    assert data["title"] == "Tea & cake"
    assert data["text"].split("\n\n") == [
        "# Brewing",
        f"Steep the leaves in water just off the boil, as [the guide]({site.url('/tea/guide')}) says.",
        "- green\n- black",
        "```\na_b < 2\n```",
        "| Tea | Min | Max |\n| --- | --- | --- |\n| Green | 2 |  |\n|  | 1 |  |",
    ]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<div>Offers</div><main>News</main>", "News"),
        ("<main></main><p>News", "News"),
        ("<article>One</article><article>Two</article>", "One\n\nTwo"),
        ("<p>The long story itself<article>Teaser</article>", "The long story itself\n\nTeaser"),
        ("<div class=sidebar>All there is</div>", "All there is"),
        ("<table><tr><td><h1>Old</h1><p>a<td>b</table>", "# Old\n\na\n\nb"),
        ("<div>" * 5000 + "Deep", "Deep"),
    ],
    ids=lambda given: given[:15],
)
def test_the_content_is_never_what_is_dropped(fetch, html, expected):
    assert fetch(html)["text"] == expected


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("<p>北京".encode("gbk"), "text/html; charset=GB2312"),
        ("<meta charset=gbk><p>北京".encode("gbk"), "text/html"),
        ("<p>北京".encode(), "text/html; charset=nonsense"),
        ("<p>北京".encode("utf-8-sig"), "text/html; charset=iso-8859-1"),
        ("北京".encode("utf-16"), "text/plain"),
    ],
)
def test_a_page_is_read_in_its_own_encoding(fetch, body, kind):
    assert fetch(body, kind)["text"] == "北京"


def test_a_long_page_is_read_in_parts(fetch):
    first = fetch("x" * 20_000 + "rest", "text/plain")
    assert (len(first["text"]), first["truncated"]) == (20_000, True)
    assert "offset=20000" in first["notes"][0]
    last = fetch("x" * 20_000 + "rest", "text/plain", args={"offset": 20_000})
    assert (last["text"], last["truncated"]) == ("rest", False)


def test_documents_are_read_whatever_the_server_calls_them(fetch):
    data = fetch(samples.pdf("Total: 5"), "application/octet-stream")
    assert (data["title"], data["text"]) == ("The report", "[page 1]\nTotal: 5\n")
    assert "北京" in fetch(samples.word())["text"]
    assert "Speak slowly" in fetch(samples.slides())["text"]


def test_having_no_text_is_reported(fetch, monkeypatch):
    assert "scan" in fetch(samples.pdf(None))["notes"][0]
    assert "JavaScript" in fetch("<div id=app></div><script>draw()</script>")["notes"][0]
    with fails("UNREADABLE", "image/png"):
        fetch(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "image/png; charset=utf-8")
    with fails("NOT_FOUND", "404"):
        fetch("Sorry", status=404)
    monkeypatch.setattr("deskhand.tools.web.MAX_BYTES", 100)
    with fails("LIMIT"):
        fetch(samples.pdf("Too long"))
