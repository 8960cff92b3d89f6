"""Reads a mail file (.eml): its headers, its body, and the names of its attachments."""

import email
import email.policy
import re
from collections.abc import Iterator
from email.message import EmailMessage
from typing import Any

import turbohtml
from turbohtml import Markdown

from deskhand import text
from deskhand.documents.content import DocumentPage, Omission, PagedDocument, row_text
from deskhand.errors import Code, DeskhandError, suppress_codes
from deskhand.i18n import msg

_HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
_STYLE = Markdown(
    inline=Markdown.Inline(sup="^"),
    images=Markdown.Images(mode="alt"),
    escaping=Markdown.Escaping(mode="none", asterisks=False, underscores=False),
)
_UNSEEN = "head, script, style, template, [hidden], [style*='display:none' i], [style*='display: none' i]"


def open_mail(data: bytes, name: str) -> PagedDocument:
    """Open a mail file."""
    message = email.message_from_bytes(
        data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=email.policy.default
    )
    if not message.keys():
        hint = msg("pass its `encoding` to read it as plain text")
        raise DeskhandError(
            Code.UNREADABLE, msg("{name} has no headers, so it is not a mail file", name=name), hint
        )
    page = DocumentPage("")
    page.text = "\n".join(_message(message, page))
    return PagedDocument(str(message.get("Subject", "")), "", iter([page]))


def _message(message: EmailMessage, page: DocumentPage) -> Iterator[str]:
    for header in _HEADERS:
        yield from (f"{header}: {' '.join(str(value).split())}" for value in message.get_all(header, ()))
    yield ""
    yield from _body(message, page)


def _body(part: Any, page: DocumentPage) -> Iterator[str]:
    """Yield the text of a part and of the parts in it."""
    kind, name = part.get_content_type(), " ".join((part.get_filename() or "").split())
    if kind == "message/rfc822" and part.is_multipart():
        yield "[attached message]"
        yield from _message(part.get_payload(0), page)
    elif kind == "multipart/alternative" and part.is_multipart():
        yield from _best_alternative(list(part.iter_parts()), page)
    elif kind.startswith("multipart/") and part.is_multipart():
        for inner in part.iter_parts():
            yield from _body(inner, page)
    elif kind in ("text/plain", "text/html") and not (name or part.is_attachment()):
        content = _decoded(part)
        yield (_from_html(content) if kind == "text/html" else "\n".join(content.splitlines())).strip("\n")
    else:
        page.left_out.append(Omission("attachment", name or kind))
        yield f"[attachment: {name or kind}]"


def _best_alternative(parts: list[Any], page: DocumentPage) -> Iterator[str]:
    """Yield the plain text, unless it only points to the HTML. Attachments of either form are named."""
    forms = [(DocumentPage(""), part) for part in parts]
    texts = ["\n".join(_body(part, own)) for own, part in forms]
    words = [len(re.sub(r"\]\([^)]*\)", "", it).split()) for it in texts]
    chosen = next((it for it, count in zip(texts, words, strict=True) if 2 * count >= max(words)), "")
    page.left_out += (name for own, _ in forms for name in own.left_out)
    yield chosen


def _decoded(part: Any) -> str:
    """Return a part's text. Its charset is often missing or wrong, and is then detected."""
    data = part.get_payload(decode=True) or b""
    with suppress_codes(Code.INVALID_ARGS, Code.UNREADABLE):
        return text.decode(data, part.get_content_charset())
    return text.decode(data)


def _from_html(html: str) -> str:
    """Convert all of a mail's HTML, since what a web page would call its footer is part of the message."""
    tree = turbohtml.parse(html)
    tree.remove(_UNSEEN)
    for box in tree.select("input[type=checkbox i], input[type=radio i]"):
        box.replace_with(turbohtml.Text("[ ]" if box.attr("checked") is None else "[x]"))
    # Tables that hold other tables only position things.
    for table in tree.select("table:has(table)"):
        for cell in table.select(":scope > * > tr > :is(td, th)"):
            cell.wrap(turbohtml.Element("div"))
            cell.unwrap()
        for frame in [*table.select(":scope > * > tr, :scope > :is(thead, tbody, tfoot)"), table]:
            frame.unwrap()
    for table in tree.select("table"):
        _write_rows(table)
    return re.sub(r"\n{3,}", "\n\n", tree.to_markdown(_STYLE))


def _write_rows(table: turbohtml.Element) -> None:
    """Put a line for each row in a table's place, with every cell under its heading."""
    for cell in table.select("td, th"):
        content = " ".join(cell.wrap_children(turbohtml.Element("div")).to_markdown(_STYLE).split())
        cell.clear()
        cell.append(turbohtml.Text(content))
    block = turbohtml.Element("div")
    for row in filter(any, table.rows()):
        block.extend([turbohtml.Text(row_text(row) if row[1:] else row[0]), turbohtml.Element("br")])
    table.replace_with(block)
