"""Sends each HTTP request through the user's proxy, or directly. Loopback never goes through one."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2
from socksio import SOCKSError

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.web.addresses import is_localhost, is_loopback
from deskhand.web.proxy_settings import ProxyFailure, ProxySetting, proxy_for

HANDSHAKE_SECONDS = 15

Pool = TypeVar("Pool", httpx2.HTTPTransport, httpx2.AsyncHTTPTransport)
_PoolKey = tuple[ProxySetting | None, bool, str | None]


def is_on_this_machine(url: str) -> bool:
    """Return whether an address names the loopback interface."""
    return is_loopback(urlsplit(url).hostname or "")


def client_options(url: str) -> dict[str, Any]:
    """Return the arguments with which an `httpx2` client, synchronous or not, reaches an address.

    A proxy setting that cannot work for `url` is raised here. The client chooses again for each request, so
    it may follow redirects and ask other hosts. A proxy that fails makes it raise `ProxyFailure`.
    """
    try:
        proxy_for(httpx2.URL(url))
    except ProxyFailure as failure:
        raise DeskhandError(Code.UNSUPPORTED, str(failure), failure.hint) from None
    except httpx2.InvalidURL:
        pass  # the request reports it
    return {"transport": ProxyTransport()}


class ProxyTransport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """Routes each request by its own address, and keeps a pool of connections for each route."""

    def __init__(self) -> None:
        self._pools: dict[_PoolKey, httpx2.HTTPTransport] = {}
        self._async_pools: dict[_PoolKey, httpx2.AsyncHTTPTransport] = {}
        self._lock = threading.Lock()

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        """Send a request for a synchronous client."""
        route = _Route(request)
        pool = self._pool(route, self._pools, httpx2.HTTPTransport)
        with route.proxy_failures():
            response = pool.handle_request(route.request(route.trace))
        if route.wants_login(response):
            response.close()
            raise route.login_failure()
        return response

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        """Send a request for an asynchronous client."""

        async def trace(event: str, details: dict[str, Any]) -> None:
            route.trace(event, details)

        route = _Route(request)
        pool = self._pool(route, self._async_pools, httpx2.AsyncHTTPTransport)
        with route.proxy_failures():
            response = await pool.handle_async_request(route.request(trace))
        if route.wants_login(response):
            await response.aclose()
            raise route.login_failure()
        return response

    def close(self) -> None:
        """Close the connections of a synchronous client."""
        while self._pools:
            self._pools.popitem()[1].close()

    async def aclose(self) -> None:
        """Close the connections of an asynchronous client."""
        while self._async_pools:
            await self._async_pools.popitem()[1].aclose()

    def _pool(self, route: "_Route", pools: dict[_PoolKey, Pool], kind: type[Pool]) -> Pool:
        is_secure = route.url.scheme == "https"
        # A connection whose certificate was checked for one name under localhost must not serve another.
        key = route.proxy, is_secure, route.localhost_name
        with self._lock:
            if key not in pools:
                proxy = httpx2.Proxy(route.proxy.url, auth=route.proxy.login) if route.proxy else None
                try:
                    pools[key] = kind(proxy=proxy, verify=is_secure)  # certificates load slowly
                except OSError as error:
                    message = msg("the certificates in SSL_CERT_FILE cannot be read ({error})", error=error)
                    raise httpx2.ConnectError(message) from error
            return pools[key]


class _Route:
    """Follows one request on its way, to tell a failure of the proxy from one of the server."""

    def __init__(self, request: httpx2.Request) -> None:
        self.url = request.url
        self.proxy = proxy_for(self.url)
        self.localhost_name = self.url.raw_host.decode() if is_localhost(self.url.host) else None
        self._request = request
        self._failed_step = ""
        self._is_opening_tunnel = False

    def request(self, trace: Any) -> httpx2.Request:
        """Return the request to send."""
        url, extensions = self.url, dict(self._request.extensions)
        if self.proxy:
            extensions["trace"] = trace
        elif self.localhost_name:  # Many resolvers do not know these names, or ask a DNS server for them.
            url, extensions["sni_hostname"] = url.copy_with(host="localhost"), self.localhost_name
        original = self._request
        return httpx2.Request(
            original.method, url, headers=original.headers, stream=original.stream, extensions=extensions
        )

    def trace(self, event: str, details: dict[str, Any]) -> None:
        """Take note of one step of httpcore's."""
        if event == "socks.setup_socks5_connection.started":
            # It would wait as long as for the answer, which for a model is a quarter of an hour.
            details["timeouts"] = {"read": HANDSHAKE_SECONDS, "write": HANDSHAKE_SECONDS}
        elif event == "http11.send_request_headers.started":
            self._is_opening_tunnel = details["request"].method == b"CONNECT"
        elif event.endswith(".failed") and not self._failed_step:
            self._failed_step = event.removesuffix(".failed")

    @contextmanager
    def proxy_failures(self) -> Iterator[None]:
        """Raise `ProxyFailure` in place of an error that is the proxy's doing."""
        try:
            yield
        except (httpx2.TransportError, SOCKSError) as error:
            if self.proxy and (failure := self._failure(self.proxy, error)):
                raise failure from error
            raise

    def wants_login(self, response: httpx2.Response) -> bool:
        """Tell whether a response is the proxy's demand for a login."""
        return bool(self.proxy) and response.status_code == httpx2.codes.PROXY_AUTHENTICATION_REQUIRED

    def login_failure(self) -> ProxyFailure:
        """Return the error for a login that is missing or wrong."""
        assert self.proxy
        if self.proxy.login:
            message = msg("{proxy} did not accept the user name and password", proxy=self.proxy)
        else:
            message = msg("{proxy} needs a login", proxy=self.proxy)
        hint = msg("write the right USER:PASSWORD@ before the host in {source}", source=self.proxy.source)
        return ProxyFailure(message, hint)

    def _failure(self, proxy: ProxySetting, error: Exception) -> ProxyFailure | None:
        reason, host = str(error).rstrip(".") or type(error).__name__, self.url.host
        if isinstance(error, httpx2.ProxyError):  # httpcore gives the proxy's answer only as text
            if reason.startswith(("401", "407", "Invalid username", "Requested ")):
                return self.login_failure()
            hint = msg("check the address, or add {host} to NO_PROXY to reach it directly", host=host)
            return ProxyFailure(
                msg("{proxy} did not connect to {host}: {reason}", proxy=proxy, host=host, reason=reason),
                hint,
            )
        if self._failed_step.endswith(".connect_tcp"):
            hint = msg(
                "start the proxy, correct or unset {source}, or add {host} to NO_PROXY",
                source=proxy.source,
                host=host,
            )
            return ProxyFailure(msg("{proxy} cannot be reached: {reason}", proxy=proxy, reason=reason), hint)
        if self._failed_step == "connection.start_tls":  # TLS to the server is a step of `proxy` or `socks`
            hint = msg(
                "most proxies take http:// even for HTTPS, so try that in {source}", source=proxy.source
            )
            return ProxyFailure(msg("TLS with {proxy} failed: {reason}", proxy=proxy, reason=reason), hint)
        if self._failed_step == "socks.setup_socks5_connection":
            hint = msg(
                "check the port in {source}; if it is an HTTP proxy, write http://", source=proxy.source
            )
            return ProxyFailure(
                msg("{proxy} did not complete a SOCKS5 handshake: {reason}", proxy=proxy, reason=reason), hint
            )
        if self._failed_step.startswith("http11.") and self._is_opening_tunnel:
            hint = msg(
                "check the port in {source}; if it is a SOCKS proxy, write socks5://", source=proxy.source
            )
            return ProxyFailure(
                msg(
                    "{proxy} did not open a tunnel to {host}: {reason}", proxy=proxy, host=host, reason=reason
                ),
                hint,
            )
        return None
