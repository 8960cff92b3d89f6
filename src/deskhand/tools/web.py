"""Defines the tools that search the web, read its pages and send HTTP requests."""

import json as jsonlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, StringConstraints
from typing_extensions import TypedDict

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.run import Call
from deskhand.gate.tool import tool
from deskhand.i18n import msg

if TYPE_CHECKING:
    from deskhand.web.client import Hop, HttpReply

MAX_BYTES = 30_000_000
MAX_HTML_CHARACTERS = 10_000_000
MAX_HITS = 20
MAX_QUERY_CHARACTERS = 400  # which is Brave's limit

PRIVATE = msg("the address is on this machine or a private network")
NOT_A_READ = msg("the request may change something on the server")

Method = Annotated[
    Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"],
    BeforeValidator(lambda given: given.upper() if isinstance(given, str) else given),
]
Timeout = Annotated[int, Field(ge=1, le=600_000)]


class HttpResult(TypedDict):
    """Holds a response, with its body as text. `url` is where the last redirect led."""

    url: str
    status: int
    headers: dict[str, str]
    body: str
    truncated: bool


class FetchedPage(TypedDict):
    """Holds a part of a page's or document's text. `truncated` says that more follows."""

    url: str
    title: str
    text: str
    truncated: bool


class FoundPage(TypedDict):
    """Holds one result of a web search."""

    title: str
    url: str
    snippet: str


class FoundPages(TypedDict):
    """Holds the results of a web search, the best first."""

    results: list[FoundPage]


def _intent_of(hop: "Hop", details: str = "") -> Intent:
    ask_reasons = ((PRIVATE,) if hop.private else ()) + (() if hop.only_reads else (NOT_A_READ,))
    return Intent(
        domain=hop.domain, ask_reasons=ask_reasons, preview=lambda: f"{hop.method} {hop.url}{details}"
    )


def _prepare(call: Call, method: str, url: str, headers: dict[str, str], body: str | None) -> Intent:
    """Build the request and keep it on the call, so that what is sent is what the policy judged."""
    from deskhand.web import client

    call.prepared = client.build(method, url, headers, text.encode(body, "utf-8") if body else None)
    details = "".join(f"\n{name}: {value}" for name, value in headers.items()) + (
        f"\n\n{body}" if body else ""
    )
    return _intent_of(client.hop_of(call.prepared), details)


def _send(call: Call, timeout_ms: int, max_bytes: int) -> "HttpReply":
    from deskhand.web import client

    return client.send(
        call.prepared,
        seconds=timeout_ms / 1000,
        max_bytes=max_bytes,
        permit=lambda hop: call.authorize(_intent_of(hop)),
        checkpoint=call.checkpoint,
    )


def _text_of(reply: "HttpReply") -> str | None:
    """Decode the body in the encoding that the server names, or else the detected one.

    Returns None if it is not text.
    """
    with suppress(DeskhandError):
        if reply.charset and not reply.body.startswith((BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE)):
            used = text.codec(reply.charset, reply.body)
            # As in a browser: pages that say Latin-1 or GB2312 are written in the larger sets.
            used = {"iso8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932"}.get(used, used)
            content = reply.body.decode(used, "replace")
            return None if "\0" in content[:1000] else content
    with suppress(DeskhandError):
        return text.read(reply.body, whole=not reply.cut).text
    return None


def _request_intent(
    call: Call, url: str, method: str, json: Any, headers: dict[str, str] | None, body: str | None
) -> Intent:
    headers = headers or {}
    if json is not None:
        if body is not None:
            raise DeskhandError(
                Code.INVALID_ARGS, msg("both `json` and `body` are given"), msg("pass one of them")
            )
        body = jsonlib.dumps(json, ensure_ascii=False)
        if "content-type" not in map(str.lower, headers):
            headers = headers | {"Content-Type": "application/json"}
    return _prepare(call, method, url, headers, body)


def _render_response(data: HttpResult) -> str:
    useful = ("content-type", "location", "link", "retry-after")
    headers = (
        f"{name}: {value}" for name, value in data["headers"].items() if name in useful or not data["body"]
    )
    return "\n".join([f"HTTP {data['status']} from {data['url']}", *headers, "", data["body"]])


@tool(effect=Effect.WEB, untrusted=True, intent=_request_intent, render=_render_response)
def http_request(
    call: Call,
    url: str,
    method: Method = "GET",
    json: Any = None,
    headers: dict[str, str] | None = None,
    body: str | None = None,
    max_bytes: Annotated[int, Field(ge=1, le=MAX_BYTES)] = 100_000,
    timeout_ms: Timeout = 30_000,
) -> HttpResult:
    """Call a web API, and get its status, headers and body. To read a page, use fetch_page."""
    reply = _send(call, timeout_ms, max_bytes)
    content = _text_of(reply)
    if content is None:
        call.notes.append(msg("the body is not text, and is left out; fetch_page reads PDF, DOCX and PPTX"))
    elif reply.cut:
        call.notes.append(
            msg(
                "the body was cut at {max_bytes:,} bytes; a higher max_bytes gives the rest",
                max_bytes=max_bytes,
            )
        )
    return {
        "url": reply.url,
        "status": reply.status,
        "headers": reply.headers,
        "body": content or "",
        "truncated": reply.cut,
    }


def _read_page(call: Call, reply: "HttpReply", characters: int) -> tuple[str, str, bool]:
    """Return a page's or document's title and text, and whether its end was left unread."""
    from deskhand.documents import reader

    if reader.is_document(reply.body[:1024]):
        if reply.cut:
            raise DeskhandError(
                Code.LIMIT,
                msg("the document is over {limit:,} bytes", limit=MAX_BYTES),
                msg("download it with a command, then use read_file"),
            )
        document = reader.read_document(
            reply.body, reply.url, lambda _, count: count > characters, call.checkpoint
        )
        call.notes += document.notes
        return document.title, document.text, False
    kind = reply.headers.get("content-type", "").partition(";")[0].lower()
    if (content := _text_of(reply)) is None:
        raise DeskhandError(
            Code.UNREADABLE,
            msg("{url} is {kind}, not a page or a document", url=reply.url, kind=kind or "binary"),
            msg("download it with a command"),
        )
    title, cut = "", reply.cut
    if "html" in kind or (not kind and content.lstrip().startswith("<")):
        from deskhand.web import pages

        cut = cut or len(content) > MAX_HTML_CHARACTERS
        title, content = pages.read(content[:MAX_HTML_CHARACTERS], reply.url)
    if not content.strip():
        call.notes.append(msg("the page has no text; if JavaScript draws it, it needs a browser"))
    return title, content, cut


@tool(
    effect=Effect.WEB,
    core=True,
    untrusted=True,
    intent=lambda call, url: _prepare(call, "GET", url, {}, None),
    render=lambda data: f"{data['title']}\n{data['url']}\n\n{data['text']}".strip(),
)
def fetch_page(
    call: Call,
    url: str,
    offset: Annotated[int, Field(ge=0)] = 0,
    max_characters: Annotated[int, Field(ge=1)] = 20_000,
    timeout_ms: Timeout = 30_000,
) -> FetchedPage:
    """Read a web page's main text as Markdown, or a PDF, DOCX or PPTX on the web."""
    reply = _send(call, timeout_ms, MAX_BYTES)
    if reply.status >= 300:
        raise DeskhandError(
            Code.NOT_FOUND if reply.status in (404, 410) else Code.FAILED,
            msg("{url} answered {status} {reason}", url=reply.url, status=reply.status, reason=reply.reason),
            msg("check the address; http_request shows the server's whole answer"),
            {"status": reply.status},
        )
    end = offset + max_characters
    title, content, cut = _read_page(call, reply, end)
    if len(content) > end:
        call.notes.append(
            msg(
                "cut at {end:,} characters; for the rest, call again with offset={offset}",
                end=end,
                offset=end,
            )
        )
    elif cut:
        call.notes.append(msg("the page is too large to read to its end; download it with a command"))
    return {
        "url": reply.url,
        "title": title,
        "text": content[offset:end],
        "truncated": cut or len(content) > end,
    }


def _search_intent(call: Call, query: str) -> Intent:
    """State the service's domain. The user chose it, so it does not ask for being private or a POST."""
    from deskhand.web import client, search

    service = call.prepared = search.SearchService(call.gate.config.search)
    return Intent(
        domain=client.hop_of(service.request(query, MAX_HITS)).domain,
        domain_is_configured=True,
        preview=lambda: msg("Search {address} for: {query}", address=service.address, query=query),
    )


def _render_found(data: FoundPages) -> str:
    pages = (f"{page['title']}\n{page['url']}\n{page['snippet']}".strip() for page in data["results"])
    return "\n\n".join(pages) or msg("The search found nothing.")


def _is_denied(call: Call, url: str) -> bool:
    """Tell whether a rule denies a result's site. An address that cannot be read counts as denied."""
    try:
        domain = (urlsplit(url).hostname or "").rstrip(".")
    except ValueError:
        return True
    intent = Intent(Effect.WEB, domain=domain)
    return call.gate.policy.decide(fetch_page.name, intent, Mode.AUTO).action == "deny"


@tool(effect=Effect.WEB, untrusted=True, intent=_search_intent, render=_render_found)
def web_search(
    call: Call,
    query: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_QUERY_CHARACTERS)
    ],
    limit: Annotated[int, Field(ge=1, le=MAX_HITS)] = 8,
    timeout_ms: Timeout = 30_000,
) -> FoundPages:
    """Search the web, and get the title, address and a few lines of each page. fetch_page reads one."""
    from deskhand.web import client

    request = call.prepared.request(query, limit)

    def stay_with_service(hop: "Hop") -> None:
        if hop.domain != client.hop_of(request).domain:
            message = msg("the search service redirects to {domain}, and was not followed", domain=hop.domain)
            raise DeskhandError(Code.FAILED, message, msg("if it has moved, correct `url` under [search]"))

    reply = client.send(
        request,
        seconds=timeout_ms / 1000,
        max_bytes=MAX_BYTES,
        permit=stay_with_service,
        checkpoint=call.checkpoint,
    )
    hits, notes = call.prepared.read(reply)
    allowed = [hit for hit in hits if not _is_denied(call, hit.url)]
    if len(allowed) < len(hits):
        notes.append(
            msg(
                "{count} result(s) are left out, as the policy denies their sites",
                count=len(hits) - len(allowed),
            )
        )
    call.notes += notes
    return {"results": [FoundPage(title=it.title, url=it.url, snippet=it.snippet) for it in allowed[:limit]]}
