"""Reaches a model over HTTP: streams its reply, and retries what is worth retrying."""

import json
import random
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import reduce
from time import sleep
from typing import Any
from urllib.parse import urlsplit

import httpx2

from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError, cause_of
from deskhand.i18n import msg
from deskhand.models.failures import MAX_MESSAGE_CHARACTERS, ErrorReader, TransientFailure, is_error
from deskhand.models.message_map import MessageMap
from deskhand.models.messages import Json, Listener, Reply, Unavailable
from deskhand.models.services import AZURE, AZURE_KEY_HEADER
from deskhand.models.streams import DONE, BrokenStream, stream_objects
from deskhand.web.addresses import without_login
from deskhand.web.proxies import client_options
from deskhand.web.proxy_settings import ProxyFailure

ATTEMPTS = 5
FIRST_WAIT_SECONDS = 0.5
SILENCE_SECONDS = 900  # a model on a CPU reads a long prompt for minutes before its first word
LINGER_SECONDS = 0.25  # how long a response may stay open after its last event
MAX_REPLY_BYTES = 100_000_000


class Transport:
    """Holds the connection to one server, and turns its failures into errors with hints."""

    def __init__(self, base_url: str, headers: dict[str, str], key_hint: str) -> None:
        root, _, self._query = base_url.partition("?")
        self.base_url = root.rstrip("/")
        self.server = ""  # what the server called itself in its latest response
        self.said_done = False  # whether the latest response reached `[DONE]`
        self.host = urlsplit(base_url).netloc.rpartition("@")[2]
        self._errors = ErrorReader(self.host, without_login(self.base_url), key_hint)
        self._encoded_messages = MessageMap(lambda message: to_json(message).encode())
        self._client = httpx2.Client(
            headers=headers | {"content-type": "application/json"},
            timeout=httpx2.Timeout(SILENCE_SECONDS, connect=15),
            **client_options(base_url),
        )
        if AZURE.is_at(base_url) or "api-version=" in self._query or "/openai/deployments/" in root:
            self._add_azure_key()

    def url(self, path: str) -> str:
        """Return a path's whole address. A query in the server's address stays at the end."""
        root = self.base_url
        if path != "/chat/completions":  # Azure has the rest of its API outside of the deployments
            root = re.sub(r"(?<=/openai)/deployments/[^/]+$", "", root)
        if not self._query:
            return root + path
        return f"{root}{path}{'&' if '?' in path else '?'}{self._query}"

    def exchange(
        self, path: str, body: Json, read: Callable[[Iterator[Json]], Reply | None], listener: Listener
    ) -> Reply:
        """Post a request, with retries. `read` makes a reply of the streamed objects, or None if too few."""
        attempt = 1
        while True:
            try:
                return self._attempt(path, body, read)
            except TransientFailure as failure:
                if attempt == ATTEMPTS:
                    raise DeskhandError(
                        Code.MODEL_ERROR,
                        msg("{reason} ({count} tries)", reason=failure.reason, count=ATTEMPTS),
                        msg("try again later"),
                    ) from failure
                backoff = FIRST_WAIT_SECONDS * 2 ** (attempt - 1) * random.uniform(1, 1.25)
                wait = backoff if failure.wait is None else failure.wait
                listener.notice(
                    msg("{reason}; trying again in {seconds:.1f} s", reason=failure.reason, seconds=wait)
                )
                sleep(wait)
                attempt += 1

    def get(self, path: str) -> Any:
        """Fetch a JSON document, with no retry."""
        try:
            with closing(self._send("GET", path, timeout=10)) as response:
                return json.loads(b"".join(_limited(response)))
        except (httpx2.HTTPError, ValueError, TransientFailure) as error:
            raise self._unreachable(error) from error

    def try_post(self, url: str, body: Json) -> str | None:
        """Return the text of a successful response, or None."""
        try:
            response = self._client.post(url, content=to_json(body), timeout=30)
        except httpx2.HTTPError:
            return None
        return response.text if response.is_success else None

    def error_in_stream(self, error: Json | str) -> Exception:
        """Return the exception for an error that an adapter has found in a stream."""
        return self._errors.of_stream(error)

    def close(self) -> None:
        """Close the connection."""
        self._client.close()

    def _send(self, method: str, path: str, **options: Any) -> httpx2.Response:
        """Return a successful response, whose body is yet to be read, or raise the server's error."""
        response = self._client.send(
            self._client.build_request(method, self.url(path), **options), stream=True
        )
        if response.is_success:
            return response
        with closing(response):
            body = b"".join(_limited(response)).decode(errors="replace")
        asks_for_azure_key = response.status_code == 401 and re.search("subscription key|api-key", body)
        if asks_for_azure_key and self._add_azure_key():
            return self._send(method, path, **options)
        raise self._errors.of_response(response.status_code, body, response.headers)

    def _add_azure_key(self) -> bool:
        """Send the key in Azure's header too. Return False if there is nothing to add."""
        headers = self._client.headers
        key = headers.get("authorization", "").removeprefix("Bearer ")
        is_entra_token = key.startswith("eyJ")  # which Azure takes only as a bearer token
        if not key or is_entra_token or AZURE_KEY_HEADER in headers:
            return False
        headers[AZURE_KEY_HEADER] = key
        return True

    def _attempt(self, path: str, body: Json, read: Callable[[Iterator[Json]], Reply | None]) -> Reply:
        self.said_done = False
        try:
            with closing(self._send("POST", path, content=self._encoded(body))) as response:
                self.server = response.headers.get("server", "")
                received = _limited(response)
                reply = read(self._objects(received))
                _drain(received)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise self._unreachable(error) from error
        except httpx2.ReadTimeout as error:
            raise DeskhandError(
                Code.TIMEOUT,
                msg("{host} sent nothing for {seconds} s", host=self.host, seconds=SILENCE_SECONDS),
                msg("check the server, or try a smaller model"),
            ) from error
        except httpx2.HTTPError as error:
            raise TransientFailure(
                msg("the connection to {host} broke: {error}", host=self.host, error=error)
            ) from error
        except BrokenStream:
            reply = None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise DeskhandError(
                Code.MODEL_ERROR,
                msg(
                    "{host} did not answer in this provider's format: {error!r:.200}",
                    host=self.host,
                    error=error,
                ),
                msg("check --base-url and the provider"),
            ) from error
        if reply is None:
            raise TransientFailure(msg("the reply from {host} ended before it was whole", host=self.host))
        return reply

    def _encoded(self, body: Json) -> bytes:
        """Write a body as JSON. Its last field is the history, most of which was written the last time."""
        name = next(reversed(body), "")
        if not isinstance(history := body.get(name), list):
            return to_json(body).encode()
        start = to_json(body | {name: []}).removesuffix("]}").encode()
        return b"".join([start, b", ".join(self._encoded_messages(tuple(history))), b"]}"])

    def _objects(self, received: Iterator[bytes]) -> Iterator[Json]:
        """Yield the JSON objects of a response, and raise the error that one of them reports."""
        for chunk in stream_objects(received):
            if chunk == DONE:
                self.said_done = True
                return
            if is_error(chunk):
                raise self.error_in_stream(chunk)
            yield chunk

    def _unreachable(self, error: Exception) -> DeskhandError:
        reason = cause_of(error, 2 * MAX_MESSAGE_CHARACTERS)
        return Unavailable(
            Code.MODEL_ERROR,
            msg("cannot reach the model server at {host}: {reason}", host=self.host, reason=reason),
            error.hint if isinstance(error, ProxyFailure) else msg("start the server, or correct --base-url"),
        )


def without_suffixes(url: str, suffixes: tuple[str, ...]) -> str:
    """Take each suffix in turn off an address's path, and keep its query."""
    root, mark, query = url.partition("?")
    return reduce(str.removesuffix, suffixes, root.rstrip("/")) + mark + query


def _limited(response: httpx2.Response) -> Iterator[bytes]:
    size = 0
    for received in response.iter_bytes():
        size += len(received)
        if size > MAX_REPLY_BYTES:
            raise DeskhandError(
                Code.LIMIT,
                msg(
                    "the reply from {host} is over {limit:,} bytes",
                    host=response.url.host,
                    limit=MAX_REPLY_BYTES,
                ),
                msg("check the server"),
            )
        yield received


def _drain(received: Iterator[bytes]) -> None:
    """Read a response to its end so that the connection can be used again, unless the server lingers."""

    def read_rest() -> None:
        with suppress(Exception):  # the reply is whole already, and the response may be closed under us
            for _ in received:
                pass

    reader = threading.Thread(target=read_rest, daemon=True)
    reader.start()
    reader.join(LINGER_SECONDS)
