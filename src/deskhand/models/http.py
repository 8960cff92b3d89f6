"""Reaches a model over HTTP: streams its reply, retries what is worth retrying, and names what failed."""

import json
import random
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from time import sleep, time
from typing import Any
from urllib.parse import urlsplit

import httpx2

from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError, ResumableError
from deskhand.models.messages import ContextOverflow, Json, Listener, Reply, Unavailable
from deskhand.web.proxies import client_options

ATTEMPTS = 5
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 120
SILENCE_SECONDS = 900  # a model on a CPU reads a long prompt for minutes before its first word
MAX_REPLY_BYTES = 100_000_000

_TRANSIENT_STATUSES = {408, 409, 429, 500, 502, 503, 504, 529}
_OVERFLOW = re.compile(
    r"context.(?:length|size|window|limit)|maximum context|(?:prompt|input) (?:is )?too long"
    r"|too many (?:input )?tokens|input token count.*exceeds|no user query found",
    re.I,
)
_WINDOW = re.compile(
    r"(?:context length is|\"n_ctx\":|context size \(|num_ctx\W+)\s*(\d+)|> (\d+) maximum"
    r"|(\d+)[- ]token (?:context )?window",
    re.I,
)
# One request that is over an account's tokens for a minute fails however long it waits.
_OVER_THE_RATE = re.compile(r"request too large.*?tokens per min.*?limit (\d+)", re.I)
_QUOTA_SPENT = re.compile(r"insufficient_quota|credit balance", re.I)
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|h|m|s)")
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


class RequestRefused(DeskhandError):
    """Says that the server will not take this request as it stands."""


class _QuotaExhausted(Unavailable, ResumableError):
    """Reports a rate limit that resets too late to wait for."""


class _TransientFailure(Exception):
    """Says that a try failed in a way that the next one may not."""

    def __init__(self, reason: str, wait: float | None = None) -> None:
        super().__init__(reason)
        self.wait = wait


class Transport:
    """Holds the connection to one server, and turns its failures into errors with hints."""

    def __init__(self, base_url: str, headers: dict[str, str], key_hint: str) -> None:
        self.base_url = base_url.rstrip("/")
        self.server = ""  # what the server called itself in its latest response
        self._key_hint = key_hint
        self._host = urlsplit(base_url).netloc.rpartition("@")[2]
        self._client = httpx2.Client(
            headers=headers | {"content-type": "application/json"},
            timeout=httpx2.Timeout(SILENCE_SECONDS, connect=15),
            **client_options(base_url),
        )

    def exchange(
        self, path: str, body: Json, read: Callable[[Iterator[Json]], Reply | None], listener: Listener
    ) -> Reply:
        """Post a request, with retries. `read` makes a reply of the streamed objects, or None if too few."""
        attempt = 1
        while True:
            try:
                return self._attempt(path, body, read)
            except _TransientFailure as failure:
                if attempt == ATTEMPTS:
                    raise DeskhandError(
                        Code.MODEL_ERROR, f"{failure} ({ATTEMPTS} tries)", "try again later"
                    ) from failure
                backoff = FIRST_WAIT_SECONDS * 2 ** (attempt - 1) * random.uniform(1, 1.25)
                wait = backoff if failure.wait is None else failure.wait
                listener.notice(f"{failure}; trying again in {wait:.1f} s")
                sleep(wait)
                attempt += 1

    def get(self, path: str) -> Any:
        """Fetch a JSON document, with no retry."""
        try:
            response = self._client.get(self.base_url + path, timeout=10)
            if not response.is_success:
                raise self._failure(response.status_code, response.text, response.headers)
            return response.json()
        except (httpx2.HTTPError, ValueError, _TransientFailure) as error:
            raise self._unreachable(error) from error

    def try_post(self, url: str, body: Json) -> str | None:
        """Return the text of a successful response, or None."""
        try:
            response = self._client.post(url, content=to_json(body), timeout=30)
        except httpx2.HTTPError:
            return None
        return response.text if response.is_success else None

    def close(self) -> None:
        """Close the connection."""
        self._client.close()

    def _attempt(self, path: str, body: Json, read: Callable[[Iterator[Json]], Reply | None]) -> Reply:
        try:
            with self._client.stream("POST", self.base_url + path, content=to_json(body)) as response:
                if not response.is_success:
                    response.read()
                    raise self._failure(response.status_code, response.text, response.headers)
                self.server = response.headers.get("server", "")
                reply = read(self._objects(response))
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise self._unreachable(error) from error
        except httpx2.ReadTimeout as error:
            raise DeskhandError(
                Code.TIMEOUT,
                f"{self._host} sent nothing for {SILENCE_SECONDS} s",
                "check the server, or try a smaller model",
            ) from error
        except httpx2.HTTPError as error:
            raise _TransientFailure(f"the connection to {self._host} broke: {error}") from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise DeskhandError(
                Code.MODEL_ERROR,
                f"{self._host} did not answer in this provider's format: {error!r:.200}",
                "check --base-url and the provider",
            ) from error
        if reply is None:
            raise _TransientFailure(f"the reply from {self._host} ended before it was whole")
        return reply

    def _objects(self, response: httpx2.Response) -> Iterator[Json]:
        """Yield the JSON objects of a response, and raise the error that one of them reports."""
        for text in _documents(response):
            _limit_size(response)
            if text.strip() in ("", "[DONE]"):
                continue
            chunk = json.loads(text)
            if error := chunk.get("error"):
                code = error.get("code") if isinstance(error, dict) else None
                raise self._failure(code if isinstance(code, int) else 500, text, httpx2.Headers())
            yield chunk

    def _failure(self, status: int, body: str, headers: httpx2.Headers) -> Exception:
        """Return the error that a status and a body stand for."""
        report = f"{self._host} answered HTTP {status}: {_server_message(body)}"
        if status != 429 and _OVERFLOW.search(body):
            named = _WINDOW.search(body)
            window = int(next(filter(None, named.groups()))) if named else None
            return ContextOverflow(f"the request does not fit the model's context window: {report}", window)
        if rate := _OVER_THE_RATE.search(body):
            return ContextOverflow(
                f"the request is larger than this account may send: {report}", int(rate[1])
            )
        if _QUOTA_SPENT.search(body) or status == 402:
            return Unavailable(Code.MODEL_ERROR, report, "the account's quota is spent; add credit to it")
        if status in _TRANSIENT_STATUSES:
            wait = _asked_wait(headers, body)
            if wait is None or wait <= LONGEST_WAIT_SECONDS:
                return _TransientFailure(report, wait)
            reset = datetime.now().astimezone() + timedelta(seconds=min(wait, 1e9))
            return _QuotaExhausted(
                Code.MODEL_ERROR,
                f"{report}. It resets at {reset:%Y-%m-%d %H:%M %Z}, in {wait / 3600:.1f} hours",
                "go on after that with --resume, or now with another --model",
                {"resets_at": reset.isoformat()},
            )
        if status in (401, 403):
            return Unavailable(Code.MODEL_ERROR, f"the key was not accepted: {report}", self._key_hint)
        if status == 404 or status < 400:
            return Unavailable(
                Code.MODEL_ERROR,
                report,
                f"check the model's name, that the server has it, and the address {self.base_url}",
            )
        return RequestRefused(Code.MODEL_ERROR, report, "check that the model exists and can call tools")

    def _unreachable(self, error: Exception) -> DeskhandError:
        return Unavailable(
            Code.MODEL_ERROR,
            f"cannot reach the model server at {self._host}: {error}",
            "start the server, or correct --base-url",
        )


def _documents(response: httpx2.Response) -> Iterator[str]:
    """Yield server-sent events, lines of JSON, or the one object of a server that does not stream."""
    if "event-stream" in response.headers.get("content-type", ""):
        yield from (event.data for event in httpx2.EventSource(response, MAX_REPLY_BYTES))
        return
    pending = bytearray()
    for received in response.iter_bytes():
        _limit_size(response)
        pending += received
        if b"\n" in received:  # an object ends at a line's end, with nothing indented after it
            *whole, rest = re.split(rb"(?<=\})\r?\n(?![ \t}\]])", pending)
            pending = bytearray(rest)
            yield from (document.decode() for document in whole)
    yield pending.decode()


def _limit_size(response: httpx2.Response) -> None:
    if response.num_bytes_downloaded > MAX_REPLY_BYTES:
        raise DeskhandError(
            Code.LIMIT,
            f"the reply from {response.url.host} is over {MAX_REPLY_BYTES:,} bytes",
            "check the server",
        )


def _server_message(body: str) -> str:
    try:
        found = json.loads(body)
    except ValueError:
        found = body
    found = found[0] if isinstance(found, list) and found else found
    for key in ("error", "message", "detail"):
        found = found.get(key, found) if isinstance(found, dict) else found
    return " ".join(str(found).split())[:500] or "no reason given"


def _asked_wait(headers: httpx2.Headers, body: str) -> float | None:
    """Return the seconds until the server will take a request again, if it says."""
    if after := headers.get("retry-after"):
        if re.fullmatch(r"\d+(\.\d+)?", after):
            return float(after)
        with suppress(ValueError):
            date = parsedate_to_datetime(after)
            return max(0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time())
    if seconds := re.search(r'"resets_in_seconds":\s*(\d+)', body):
        return float(seconds[1])
    if phrase := re.search(r"(?:try again|retry|resets?) in ((?:[\d.]+ ?[hms][a-z]* ?)+)", body, re.I):
        return sum(float(count) * _UNIT_SECONDS[unit] for count, unit in _DURATION.findall(phrase[1].lower()))
    return None
