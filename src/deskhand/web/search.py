"""Writes the request for each web search service, and reads its answer. Nothing here connects."""

import html
import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import httpx2

from deskhand import config
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.redaction.keys import MASK
from deskhand.web import client
from deskhand.web.addresses import without_login
from deskhand.web.client import HttpReply

MAX_SNIPPET_CHARACTERS = 500
MAX_ERROR_CHARACTERS = 300

# SearXNG takes these words as orders: `!!` redirects, `!x` names an engine, `:fr` a language, `<3` a time.
_SEARXNG_ORDER = re.compile(r"(?<!\S)[!:<]\S*")


class SearchHit(NamedTuple):
    """Holds one page that a search found."""

    title: str
    url: str
    snippet: str


@dataclass(frozen=True)
class _SearchApi:
    """Holds what differs among the services."""

    default_url: str
    request: Callable[[str, str, int, str], httpx2.Request]  # of the address, query, count and key
    pages: Callable[[Any], Any]  # finds the list of pages in the answer
    snippet: Callable[[Any], str]  # of one page


def _searxng_request(url: str, query: str, _count: int, key: str) -> httpx2.Request:
    parameters = httpx2.QueryParams(q=_SEARXNG_ORDER.sub(r'"\g<0>"', query), format="json")
    headers = {"Authorization": f"Bearer {key}"} if key else {}  # for a proxy in front of it
    return client.build("GET", f"{url.removesuffix('/search')}/search?{parameters}", headers, None)


def _brave_request(url: str, query: str, count: int, key: str) -> httpx2.Request:
    parameters = httpx2.QueryParams(q=query, count=count, text_decorations=False)
    headers = {"Accept": "application/json", "X-Subscription-Token": key}
    return client.build("GET", f"{url}/res/v1/web/search?{parameters}", headers, None)


def _tavily_request(url: str, query: str, count: int, key: str) -> httpx2.Request:
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {key}"}
    body = json.dumps({"query": query, "max_results": count}).encode()
    return client.build("POST", f"{url}/search", headers, body)


def _brave_pages(answer: Any) -> Any:
    """Return Brave's web results. It leaves `web` out of an answer that found nothing."""
    return answer["web"]["results"] if "web" in answer or answer["type"] != "search" else []


def _content(page: Any) -> str:
    return str(page.get("content") or "")


_APIS = {
    "searxng": _SearchApi("", _searxng_request, lambda answer: answer["results"], _content),
    "brave": _SearchApi(
        "https://api.search.brave.com",
        _brave_request,
        _brave_pages,
        lambda page: html.unescape(page.get("description") or ""),
    ),
    "tavily": _SearchApi(
        "https://api.tavily.com", _tavily_request, lambda answer: answer["results"], _content
    ),
}


class SearchService:
    """Stands for the service that `[search]` in `config.toml` names."""

    def __init__(self, settings: config.SearchSettings | None) -> None:
        """Raise UNSUPPORTED if there is no service, or its key is missing."""
        if settings is None:
            raise DeskhandError(
                Code.UNSUPPORTED,
                msg("no web search service is set up"),
                msg(
                    'the user can add [search] to {path}, with service = "brave" or "tavily", or with '
                    'service = "searxng" and its url',
                    path=config.path(),
                ),
            )
        self._settings = settings
        self._api = _APIS[settings.service]
        self._url = (settings.url or self._api.default_url).rstrip("/")
        self.address = without_login(self._url)
        self._key = os.getenv(settings.key_variable or "", "").strip()
        if settings.key_variable and not self._key:
            message = msg(
                "the key for {service} is missing: {key_variable} is not set",
                service=settings.service,
                key_variable=settings.key_variable,
            )
            raise DeskhandError(
                Code.UNSUPPORTED, message, msg("the user can set it, and start deskhand again")
            )

    def request(self, query: str, count: int) -> httpx2.Request:
        """Build the request that searches for a query."""
        return self._api.request(self._url, query.encode(errors="replace").decode(), count, self._key)

    def read(self, reply: HttpReply) -> tuple[list[SearchHit], list[str]]:
        """Return the pages in an answer, and notes on it. Raises if the search was not made."""
        if reply.status != 200:
            raise self._refusal(reply)
        try:
            answer = json.loads(reply.body)
            hits = [self._hit(page) for page in self._api.pages(answer) if page.get("url")]
            broken = ", ".join(f"{name} ({why})" for name, why in answer.get("unresponsive_engines", ()))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            message = msg(
                "{address} did not answer as {service} does",
                address=self.address,
                service=self._settings.service,
            )
            raise DeskhandError(
                Code.FAILED, message, msg("check `service` and `url` under [search]")
            ) from None
        if broken and not hits:  # which must not pass for "there is no such page"
            message = msg("the search found nothing, and these engines failed: {broken}", broken=broken)
            raise DeskhandError(Code.FAILED, message, msg("try other words, or try again later"))
        return hits, [
            msg("these engines failed, so pages may be missing: {broken}", broken=broken)
        ] if broken else []

    def _hit(self, page: Any) -> SearchHit:
        return SearchHit(
            self._line(str(page.get("title") or ""), MAX_SNIPPET_CHARACTERS),
            self._without_key("".join(page["url"].splitlines())),
            self._line(self._api.snippet(page), MAX_SNIPPET_CHARACTERS),
        )

    def _refusal(self, reply: HttpReply) -> DeskhandError:
        """Return the error for a failing status, with the server's own words unless they are a web page."""
        body = reply.body.decode(errors="replace").strip()
        said = f": {self._line(body, MAX_ERROR_CHARACTERS)}" if body and not body.startswith("<") else ""
        code, hint = Code.FAILED, msg("check `service` and `url` under [search], or try again later")
        if reply.status == 403 and self._settings.service == "searxng":
            hint = msg(
                "add json to search.formats in SearXNG's settings.yml; most public instances forbid it"
            )
        elif reply.status in (401, 403) or "SUBSCRIPTION_TOKEN_INVALID" in body:  # Brave sends that with 422
            hint = msg(
                "check the key in {variable}",
                variable=self._settings.key_variable or msg("the variable that `api_key_env` names"),
            )
        elif reply.status in (402, 429, 432, 433):  # the last two are Tavily's limits of a plan
            code, hint = Code.LIMIT, msg("the service's rate or plan is used up; wait, and search less often")
        message = msg(
            "the search service at {address} answered {status}{said}",
            address=self.address,
            status=reply.status,
            said=said,
        )
        return DeskhandError(code, message, hint, {"status": reply.status})

    def _line(self, text: str, length: int) -> str:
        line = " ".join(self._without_key(text).split())
        return line if len(line) <= length else f"{line[:length]}…"

    def _without_key(self, text: str) -> str:
        """Hide the key where a server repeats it. This comes before any cut, which could leave a part."""
        return text.replace(self._key, MASK) if self._key else text
