"""Logs in to a remote MCP server with OAuth, and out again.

A login works on a store in memory, so one that fails leaves the stored one as it was.
"""

import logging
import os
import queue
import sys
import threading
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import anyio
import httpx2
from mcp.client.oauth import (
    AuthContext,
    Discovery,
    InMemoryOAuthStore,
    OAuthError,
    OAuthSteps,
    PendingAuthorization,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StepContext,
    StoredTokens,
    StoreKey,
    authorize_in_browser,
)

from deskhand import api_keys
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.mcp.client import oauth
from deskhand.mcp.client.config import OAuthConfig, ServerConfig

MAX_PASTED_BYTES = 65_536
# These would take over the terminal, and cannot show most login pages.
_TEXT_BROWSERS = ("www-browser", "links", "elinks", "lynx", "w3m")
_HINTS = {
    "access_denied": msg("try again, and allow the access"),
    "insecure_server_url": msg("OAuth needs an https:// address, unless the server is on this machine"),
    "invalid_settings": msg("`oauth.redirectUri` must be like http://localhost:PORT/callback"),
    "metadata_not_found": msg("check its `url`; it may need no login, or take a key in its `headers`"),
    "port_unavailable": msg("end the program that uses that port, or choose another with --port"),
}

logging.getLogger("mcp.client").addHandler(logging.NullHandler())  # its failures are reported here


def log_in(
    name: str,
    config: ServerConfig,
    say: Callable[[str], None],
    *,
    more_scopes: Sequence[str] = (),
    opens_browser: bool = True,
    seconds: float = 300,
) -> str:
    """Have the user authorize deskhand at a server, store the tokens, and say where they went."""
    _check_uses_oauth(name, config)
    steps = _LoginSteps(config.oauth, [*_earlier_scopes(config.url), *more_scopes] if more_scopes else [])
    try:
        login = anyio.run(_authorize, config, steps, say, opens_browser, seconds)
    except PreRegistrationRequiredError:
        message = msg("{name} does not let a client register itself", name=name)
        hint = msg(
            "register an app there with the redirect address http://localhost:8976/callback, and "
            "run this again with --client-id ID --port 8976"
        )
        raise DeskhandError(Code.UNSUPPORTED, message, hint) from None
    except OAuthError as error:
        if error.reason == "expired":
            message = msg(
                "the login to {name} was not finished within {seconds:g} s", name=name, seconds=seconds
            )
            raise DeskhandError(Code.TIMEOUT, message, msg("try again, with a longer --timeout")) from None
        code = Code.DENIED if error.reason == "access_denied" else Code.FAILED
        hint = _HINTS.get(error.reason, msg("check its `url` and `oauth` in mcp.json, and try again"))
        raise DeskhandError(
            code, msg("the login to {name} failed: {error}", name=name, error=oauth.describe(error)), hint
        ) from None
    oauth.mask_tokens(login)
    return api_keys.store_login(config.url, login)


def log_out(config: ServerConfig) -> tuple[bool, bool]:
    """Delete a server's login. Return whether there was one, and whether the server revoked its tokens."""
    with suppress(DeskhandError, OAuthError):
        if api_keys.find_login(config.url):
            return True, anyio.run(oauth.stored_login(config.url).delete_tokens)
    return api_keys.forget_login(config.url), False


def _check_uses_oauth(name: str, config: ServerConfig) -> None:
    if config.command:
        message = msg("{name} is a local program, and only a server with a `url` has a login", name=name)
        raise DeskhandError(Code.INVALID_ARGS, message, msg("give it its key in `env` in mcp.json"))
    if not config.uses_oauth:
        message = msg(
            "the entry of {name} has credentials of its own or turns OAuth off, so a login would not be used",
            name=name,
        )
        hint = msg(
            'remove its Authorization header, the password in its `url` or `"oauth": false` from mcp.json'
        )
        raise DeskhandError(Code.CONFLICT, message, hint)


def _earlier_scopes(url: str) -> tuple[str, ...]:
    with suppress(DeskhandError, ValueError):
        if tokens := StoredTokens.model_validate_json(api_keys.find_login(url) or "").tokens:
            return tokens.requested_scopes
    return ()


class _LoginSteps(OAuthSteps):
    """Adds the user's client id and scopes to the SDK's steps, and keeps the request that they make."""

    pending: PendingAuthorization

    def __init__(self, config: OAuthConfig, more_scopes: list[str]) -> None:
        self._config = config
        self._more_scopes = more_scopes

    async def discover(self, ctx: StepContext, /) -> Discovery:
        """Accept metadata that misnames its issuer, as by a path, if the whole login stays on that host."""
        try:
            return await super().discover(ctx)
        except OAuthError as error:
            if error.reason != "issuer_mismatch":
                raise
            lenient = replace(ctx.settings, skip_issuer_metadata_validation=True)
            found = await super().discover(replace(ctx, settings=lenient))
            server = found.authorization_server
            addresses = (server.issuer, server.authorization_endpoint or "", server.token_endpoint)
            if len({urlsplit(address)[:2] for address in addresses}) > 1:
                raise
            return found

    async def select_scopes(self, ctx: StepContext, discovery: Discovery, /) -> list[str]:
        return list(dict.fromkeys([*await super().select_scopes(ctx, discovery), *self._more_scopes]))

    async def get_client(
        self, ctx: StepContext, discovery: Discovery, scopes: Sequence[str], /
    ) -> RegisteredClient:
        if not self._config.client_id:
            return await super().get_client(ctx, discovery, scopes)
        return RegisteredClient(
            issuer=discovery.authorization_server.issuer,
            client_id=self._config.client_id,
            client_secret=self._config.client_secret or None,
        )

    async def start_authorization(
        self,
        ctx: StepContext,
        discovery: Discovery,
        client: RegisteredClient,
        scopes: Sequence[str],
        /,
        **params: str | None,
    ) -> PendingAuthorization:
        self.pending = await super().start_authorization(ctx, discovery, client, scopes, **params)
        return self.pending


async def _authorize(
    config: ServerConfig, steps: _LoginSteps, say: Callable[[str], None], opens_browser: bool, seconds: float
) -> str:
    """Run the authorization code flow, and return the login in the form in which the SDK stores it."""
    store = InMemoryOAuthStore()
    settings = {config.url: _settings(config.oauth)}
    auth = oauth.user_auth(config.url, store, steps=steps, server_settings=settings)

    async def invite(_local_link: str) -> None:
        say(
            msg(
                "Open this address in a browser to log in:\n\n  {url}\n\nIf the browser is on another "
                "machine, it ends on a page that does not load. Paste that page's address here.",
                url=steps.pending.url,
            )
        )
        if opens_browser:  # in a thread, since some browsers return only when they are closed
            threading.Thread(target=_open_browser, args=[steps.pending.url], daemon=True).start()
        await _relay_pasted_address(steps.pending, say)

    await authorize_in_browser(auth, open_url=invite, timeout=seconds)
    context = AuthContext(server_url=auth.server_url, user_id=auth.user_id)
    return await store.get(StoreKey(kind="tokens", context=context)) or ""


def _settings(config: OAuthConfig) -> ServerSettings:
    """Return the SDK's settings. A client that was registered by hand needs a known redirect address."""
    redirect = config.redirect_uri
    if not redirect and config.callback_port:
        redirect = f"http://localhost:{config.callback_port}/callback"
    if not redirect and config.client_id:
        redirect = "http://127.0.0.1:0/callback"
    try:
        return ServerSettings(
            scopes=config.scopes,
            redirect_uri=redirect or None,
            allow_fixed_redirect_uri=bool(redirect),
            assume_pkce_support=True,  # S256 is always sent, also to a server that lists no methods
        )
    except (ValueError, TypeError) as error:
        raise DeskhandError(
            Code.INVALID_ARGS, msg("its `oauth` is wrong: {error}", error=error), msg("correct mcp.json")
        ) from None


def _open_browser(url: str) -> None:
    with suppress(webbrowser.Error, OSError):
        if os.getenv("BROWSER") or getattr(webbrowser.get(), "name", "") not in _TEXT_BROWSERS:
            webbrowser.open(url)


async def _relay_pasted_address(pending: PendingAuthorization, say: Callable[[str], None]) -> None:
    """Pass the address that the user pastes to our own listener, as a browser on this machine would."""
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_read_lines, args=[lines], daemon=True).start()
    while True:
        await anyio.sleep(0.1)
        if lines.empty():
            continue
        query = lines.get().strip("'\"").partition("#")[0].partition("?")[2]
        if parse_qs(query).get("state") != [pending.state]:
            say(msg("That is not the address at which this login ended. Paste the whole address."))
            continue
        with suppress(httpx2.HTTPError, httpx2.InvalidURL):
            async with oauth.http_client(pending.redirect_uri) as client:
                await client.get(urlsplit(pending.redirect_uri)._replace(query=query).geturl())


def _read_lines(lines: "queue.SimpleQueue[str]") -> None:
    # Unbuffered, because Python cannot exit while a thread waits in `sys.stdin`.
    with (
        suppress(OSError, ValueError, AttributeError),
        open(sys.stdin.fileno(), "rb", 0, closefd=False) as raw,
    ):
        while line := raw.readline(MAX_PASTED_BYTES):
            if text := line.decode(errors="replace").strip():
                lines.put(text)
