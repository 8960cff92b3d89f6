"""Sends one request and follows its redirects, within a time and a size, asking before each host."""

import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

import httpx2

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.web.addresses import is_internal_name, is_localhost, is_plainly_private, is_private
from deskhand.web.proxies import ProxyTransport
from deskhand.web.proxy_settings import ProxyFailure, UnusableProxy, proxy_for

MAX_REDIRECTS = 10

_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; deskhand)"}
_METHOD_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")
_CONNECT_SECONDS = 5  # for an address that is not the host's last

Result = TypeVar("Result")


@dataclass(frozen=True)
class Hop:
    """Describes a request that is about to be sent, for the policy to judge."""

    method: str
    url: str
    domain: str
    private: bool
    only_reads: bool


@dataclass(frozen=True)
class HttpReply:
    """Holds the last response. `cut` says that its body was longer than the limit."""

    url: str
    status: int
    reason: str
    headers: dict[str, str]
    charset: str | None
    body: bytes
    cut: bool


def build(method: str, url: str, headers: dict[str, str], body: bytes | None) -> httpx2.Request:
    """Build a request, and raise INVALID_ARGS for a URL or a header that cannot be sent."""
    url = url.strip()
    for name, value in headers.items():
        if name.lower() == "host" or not (name + value).isascii() or not (name + value).isprintable():
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("the header {name!r} cannot be sent", name=name[:60]),
                msg("a header is one line of ASCII, and Host comes from the URL"),
            )
    try:
        sent = httpx2.Headers(_HEADERS | {"Accept": "*/*", "Accept-Encoding": "gzip, deflate"})
        sent.update(headers)
        sent.pop("content-length", None)  # The body's true length is sent.
        request = httpx2.Request(
            method, url if "://" in url else f"https://{url}", headers=sent, content=body
        )
        hop_of(request)
    except (httpx2.InvalidURL, UnicodeError) as error:
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("{url!r} is not a valid URL: {error}", url=url[:200], error=error),
            msg("write it as https://host/path"),
        ) from None
    return request


def hop_of(request: httpx2.Request, addresses: tuple[str, ...] = ()) -> Hop:
    """Describe a request. It is private if its host is, or if any of these resolved addresses is."""
    url = request.url
    if url.scheme not in ("http", "https") or not url.host or b"%" in url.raw_host or (url.port or 0) > 65535:
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("{url!r} is not an http or https address", url=str(url)[:200]),
            msg("write it as https://host/path; read_file reads files"),
        )
    domain = url.host.lower().rstrip(".")
    changes = request.headers.get("content-length", "0") != "0" or any(
        name in request.headers for name in (*_METHOD_OVERRIDES, "transfer-encoding")
    )
    private = is_plainly_private(domain) or any(map(is_private, addresses))
    return Hop(request.method, str(url), domain, private, request.method in ("GET", "HEAD") and not changes)


def send(
    request: httpx2.Request,
    *,
    seconds: float,
    max_bytes: int,
    permit: Callable[[Hop], None],
    checkpoint: Callable[[], None],
) -> HttpReply:
    """Send a request, follow its redirects, and return the last response.

    `permit` raises to refuse. It sees each redirect before its host is looked up, and any request again if
    its host proves private. The caller has judged the first request.
    """
    budget = _TimeBudget(seconds, checkpoint)
    transport = _PinnedTransport()
    own_headers = set(request.headers) - {"host", "accept", "accept-encoding", "user-agent"}
    with httpx2.Client(transport=transport, trust_env=False) as client:
        for _ in range(MAX_REDIRECTS + 1):
            try:
                transport.addresses = budget.run(_look_up, request.url)
                hop = hop_of(request, transport.addresses)
                if not transport.addresses and is_internal_name(hop.domain):  # only the proxy knows it
                    hop = replace(hop, private=True)
                if hop != hop_of(request):
                    permit(hop)
                is_direct = bool(transport.addresses) and (hop.private or not proxy_for(request.url))
                transport.uses_proxy = not is_direct
                request.extensions = {"timeout": httpx2.Timeout(budget.left + 1).as_dict()}
                reply, following = budget.run(_exchange, client, request, max_bytes)
            except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
                raise DeskhandError(
                    Code.UNSUPPORTED if isinstance(error, UnusableProxy) else Code.FAILED,
                    msg(
                        "the request to {host} failed: {error}",
                        host=request.url.netloc.decode(),
                        error=error or type(error).__name__,
                    ),
                    error.hint
                    if isinstance(error, ProxyFailure)
                    else msg("check the address and the connection"),
                ) from error
            if following is None:
                return reply
            is_downgrade = (request.url.scheme, following.url.scheme) == ("https", "http")
            if following.url.netloc != request.url.netloc or is_downgrade:
                for name in own_headers - {"content-length", "content-type"}:  # Any may hold a key.
                    following.headers.pop(name, None)
            request = following
            permit(hop_of(request))
    raise DeskhandError(
        Code.LIMIT,
        msg("more than {limit} redirects", limit=MAX_REDIRECTS),
        msg("the site may need a browser"),
    )


def _exchange(
    client: httpx2.Client, request: httpx2.Request, max_bytes: int
) -> tuple[HttpReply, httpx2.Request | None]:
    """Send one request, and return its response with the redirect that follows, if any."""
    body = bytearray()
    with closing(client.send(request, stream=True)) as response:
        for chunk in () if response.next_request else response.iter_bytes():
            body += chunk
            if len(body) > max_bytes:
                break
    reply = HttpReply(
        str(request.url.copy_with(userinfo=b"")),
        response.status_code,
        response.reason_phrase,
        dict(response.headers),
        response.charset_encoding,
        bytes(body[:max_bytes]),
        len(body) > max_bytes,
    )
    return reply, response.next_request


def _look_up(url: httpx2.URL) -> tuple[str, ...]:
    if is_localhost(url.host):  # Many resolvers do not know these names, or ask a DNS server for them.
        return ("127.0.0.1", "::1")
    try:
        found = socket.getaddrinfo(url.raw_host.decode(), url.port, type=socket.SOCK_STREAM)
    except socket.gaierror:
        if proxy_for(url):  # Behind a proxy, public names often do not resolve.
            return ()
        raise
    return tuple(dict.fromkeys(str(address[0]) for *_, address in found))


@dataclass
class _PinnedTransport(httpx2.BaseTransport):
    """Connects to the addresses that were judged, since a second look-up could give others."""

    addresses: tuple[str, ...] = ()
    uses_proxy: bool = False
    _transport: httpx2.BaseTransport = field(default_factory=httpx2.BaseTransport)

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        """Send a request through the proxy, or to the first of the addresses that accepts a connection."""
        self.close()  # A connection checked for one name must not serve another at the same address.
        if self.uses_proxy:
            self._transport = ProxyTransport()
            return self._transport.handle_request(request)
        self._transport = httpx2.HTTPTransport(
            verify=request.url.scheme == "https"
        )  # certificates load slowly
        *others, last = self.addresses
        for address in others:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return self._send_to(address, request, {"connect": _CONNECT_SECONDS})
        return self._send_to(last, request, {})

    def close(self) -> None:
        """Close the last request's connection."""
        self._transport.close()

    def _send_to(self, address: str, request: httpx2.Request, timeouts: dict[str, int]) -> httpx2.Response:
        extensions = {
            "timeout": request.extensions["timeout"] | timeouts,
            "sni_hostname": request.url.raw_host.decode(),
        }
        url = request.url.copy_with(host=address)
        return self._transport.handle_request(
            httpx2.Request(
                request.method, url, headers=request.headers, stream=request.stream, extensions=extensions
            )
        )


class _TimeBudget:
    """Keeps one time limit over several waits. A socket's own limit starts afresh with every byte."""

    def __init__(self, seconds: float, checkpoint: Callable[[], None]) -> None:
        self.left = self._seconds = seconds
        self._checkpoint = checkpoint

    def run(self, work: Callable[..., Result], *args: object) -> Result:
        """Run blocking work in a thread, and give it up when the time is over or the call is cancelled."""
        outcome: Future[Result] = Future()

        def attempt() -> None:
            try:
                outcome.set_result(work(*args))
            except BaseException as error:
                outcome.set_exception(error)

        deadline = time.monotonic() + self.left
        threading.Thread(target=attempt, daemon=True).start()
        while not wait([outcome], timeout=0.05).done:
            self._checkpoint()
            if time.monotonic() > deadline:
                raise DeskhandError(
                    Code.TIMEOUT,
                    msg("no complete answer within {seconds:g} s", seconds=self._seconds),
                    msg("the server may have acted; raise timeout_ms"),
                )
        self.left = max(deadline - time.monotonic(), 0)
        return outcome.result()
