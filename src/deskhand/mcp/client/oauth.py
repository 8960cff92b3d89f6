"""Gives a session the OAuth tokens that `login` stored. The SDK refreshes them, and asks nobody."""

import re
import shlex
from contextlib import suppress
from functools import partial
from typing import Any

import anyio.to_thread
import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    OAuthApp,
    OAuthError,
    OAuthStore,
    StoredTokens,
    StoreKey,
    UserAuth,
)

from deskhand import api_keys
from deskhand.errors import Code, DeskhandError
from deskhand.mcp.client.config import ServerConfig
from deskhand.redaction.keys import Masker
from deskhand.web.proxies import client_options
from deskhand.web.proxy_settings import ProxyFailure

_ADVICE_TO_PROGRAMMERS = re.compile(r"\. [^.]*ServerSettings.*")  # with which some of the SDK's errors end


class LoginStore:
    """Keeps one server's tokens with deskhand's keys, as the SDK's `OAuthStore`.

    The SDK locks a refresh by way of `compare_and_set`, so that only one process spends a refresh token.
    """

    def __init__(self, url: str) -> None:
        self._url = url

    async def get(self, key: StoreKey, /) -> str | None:
        """Return the stored login."""
        login = await anyio.to_thread.run_sync(api_keys.find_login, self._url)
        mask_tokens(login)
        return login

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        """Replace the stored login if it is still `expected`, and return whether it was."""
        mask_tokens(value)
        return await anyio.to_thread.run_sync(api_keys.swap_login, self._url, expected, value)


def stored_login(url: str) -> UserAuth:
    """Return what signs the requests to a server with its stored login, if it has one."""
    return user_auth(url, LoginStore(url))


def user_auth(url: str, store: OAuthStore, **settings: Any) -> UserAuth:
    """Return the SDK's OAuth client for one server. `settings` are arguments of its `OAuthApp`."""
    app = OAuthApp("deskhand", store=store, http_client_factory=partial(http_client, url), **settings)
    return app.auth(url, user_id="deskhand")


def http_client(url: str) -> httpx2.AsyncClient:
    """Return a client that chooses the proxy for each request, as OAuth involves several hosts."""
    return httpx2.AsyncClient(**client_options(url))


def mask_tokens(login: str | None) -> None:
    """Keep the secrets in a stored login out of all output from now on."""
    with suppress(ValueError):
        if login and (tokens := StoredTokens.model_validate_json(login).tokens):
            client_secret = tokens.client and tokens.client.client_secret
            masker = Masker()
            for secret in (
                tokens.access_token,
                tokens.refresh_token,
                tokens.extra.get("id_token"),
                client_secret,
            ):
                masker.add(str(secret or ""))


def login_would_help(error: OAuthError) -> bool:
    """Tell whether a request failed for want of a login, and not because a server is down."""
    return isinstance(error, AuthorizationRequiredError) or error.reason == "new_token_rejected"


def explain(error: OAuthError, config: ServerConfig, login_command: str) -> DeskhandError:
    """Say why a request could not be authorized, and what the user can do."""
    if not login_would_help(error):
        hint = f"try again later, or have the user run `{login_command}`"
        return DeskhandError(Code.FAILED, f"its login cannot be used: {describe(error)}; {hint}", hint)
    challenge = error.challenge if isinstance(error, AuthorizationRequiredError) else None
    if challenge and challenge.insufficient_scope:
        reason = "its login lacks a scope (HTTP 403 Forbidden)"
        scopes = shlex.quote(" ".join(challenge.scopes)[:500])
        login_command += f" --scope {scopes}" if challenge.scopes else ""
    elif error.reason == "no_tokens":
        reason = "it needs a login (HTTP 401 Unauthorized)"
    else:
        reason = "its login has expired or was revoked"
    headers = ", or check its `headers`" if config.headers else ""
    message = f"{reason}; run `{login_command}`{headers}"
    return DeskhandError(Code.FAILED, message, "only the user can do that, as it needs a browser")


def describe(error: OAuthError) -> str:
    """Return the cause of one of the SDK's OAuth errors, in words for a user."""
    if isinstance(error.__cause__, DeskhandError):
        return error.__cause__.message
    if isinstance(error.__cause__, ProxyFailure):
        return f"{error.__cause__}; {error.__cause__.hint}"
    details = error.description or (error.__cause__ if error.reason == "network_error" else "")
    message = _ADVICE_TO_PROGRAMMERS.sub("", str(error))
    return Masker().text(f"{message} ({str(details)[:300]})" if details else message)
