"""Reads which proxy the user has set for an address, from the variables or else the system's settings."""

import re
import urllib.request
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_network
from urllib.parse import unquote

import httpx2

from deskhand.i18n import msg
from deskhand.web.addresses import is_loopback, literal_address

# GNOME and Clash write socks:// for SOCKS5. The proxy looks names up under each of the three spellings.
_SCHEMES = {"http": "http", "https": "https", "socks": "socks5", "socks5": "socks5", "socks5h": "socks5"}
_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080}
# A password may hold any character unescaped, so the login reaches to the last @.
_PROXY = re.compile(
    r"(?:(?P<scheme>[a-z][a-z0-9]*)://)?(?:(?P<login>.*)@)?"
    r"(?P<host>[\w.-]+|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?/*",
    re.I | re.A,
)
_HOST_AND_PORT = re.compile(r"(?:\w+://)?(?:\[(?P<ipv6>.+)\]|(?P<name>[^:/]+))(?::(?P<port>[0-9]{1,5}))?/?")
_MAX_LOGIN_BYTES = 255  # of a SOCKS5 user name, and of its password


class ProxyFailure(httpx2.ProxyError):
    """Reports that a proxy failed. Neither the message nor the hint holds its login."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.hint = hint


class UnusableProxy(ProxyFailure):
    """Reports a proxy setting that is malformed, or of a kind that is not supported."""


@dataclass(frozen=True)
class ProxySetting:
    """Describes one proxy, and where it was set."""

    url: str  # without the login
    source: str
    login: tuple[str, str] | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return msg("the proxy {url} from {source}", url=self.url, source=self.source)


def proxy_for(url: httpx2.URL) -> ProxySetting | None:
    """Return the proxy for an address, or None if it is reached directly. Raises `UnusableProxy`."""
    # A proxy cannot reach this machine's loopback, and must not see what is meant to stay here.
    if is_loopback(url.host):
        return None
    variables = urllib.request.getproxies_environment()
    if not variables:
        return _system_proxy(url)
    kind = next((kind for kind in (url.scheme, "all") if variables.get(kind, "").strip()), None)
    entries = re.split(r"[,;\s]+", variables.get("no", "").lower())
    if not kind or any(_exempts(entry.strip("\"'"), url) for entry in entries):
        return None
    return _parse(variables[kind], f"{kind.upper()}_PROXY")


def _system_proxy(url: httpx2.URL) -> ProxySetting | None:
    """Return the proxy in the settings of Windows or macOS. Linux has only the variables."""
    found = urllib.request.getproxies()
    proxy = found.get(url.scheme, "")
    if "socks" in found and not proxy.startswith("http"):  # not run
        # These settings name no version. Python guesses socks4:// on Windows, and writes http:// on macOS.
        proxy = f"socks5://{found['socks'].rpartition('://')[2]}"
    if not proxy or urllib.request.proxy_bypass(url.host):
        return None
    return _parse(proxy, msg("the system's settings"))


def _exempts(entry: str, url: httpx2.URL) -> bool:
    """Tell whether one entry of NO_PROXY covers an address. One that cannot be read covers nothing."""
    host = url.raw_host.decode().lower().removesuffix(".")
    address = literal_address(host)
    if entry == "*" or (entry == "<local>" and not address and "." not in host):
        return True
    with suppress(ValueError):
        network = ip_network(re.sub(r"[][]", "", entry) if "]:" not in entry else entry, strict=False)
        return address is not None and address in network
    if not (match := _HOST_AND_PORT.fullmatch(entry)):
        return False
    if match["port"] and int(match["port"]) != (url.port or _DEFAULT_PORTS.get(url.scheme)):
        return False
    name = (match["ipv6"] or match["name"]).lstrip("*").strip(".")
    if address:
        return host.startswith(name[:-1]) if name.endswith(".*") else address == literal_address(name)
    return bool(name) and f".{host}".endswith(f".{name}")


def _parse(text: str, source: str) -> ProxySetting:
    hint = msg(
        "set {source} to http://HOST:PORT or socks5://HOST:PORT, with USER:PASSWORD@ before HOST if needed",
        source=source,
    )
    match = _PROXY.fullmatch(text.strip().strip("\"'"))  # cmd's `set` keeps the quotes
    # The text itself is never shown, since any part of a malformed one may be the password.
    malformed = UnusableProxy(msg("the proxy in {source} is not a valid address", source=source), hint)
    if not match or int(match["port"] or 0) > 65535 or not text.strip().isprintable():
        raise malformed
    written = (match["scheme"] or "http").lower()
    if not (scheme := _SCHEMES.get(written)):
        raise UnusableProxy(
            msg(
                "the proxy in {source} is a {written}:// one, which is not supported",
                source=source,
                written=written,
            ),
            hint,
        )
    url = f"{scheme}://{match['host']}:{match['port'] or _DEFAULT_PORTS[scheme]}"
    try:
        httpx2.URL(url).raw_host.decode().encode("idna")
    except (httpx2.InvalidURL, UnicodeError):
        raise malformed from None
    if not match["login"]:
        return ProxySetting(url, source)
    user, _, password = match["login"].partition(":")
    login = unquote(user), unquote(password)
    if scheme == "socks5" and any(len(part.encode()) > _MAX_LOGIN_BYTES for part in login):
        raise UnusableProxy(
            msg(
                "the user name or password in {source} is over {limit} bytes",
                source=source,
                limit=_MAX_LOGIN_BYTES,
            ),
            hint,
        )
    return ProxySetting(url, source, login)
