"""Works out what a server's error means: ask again, send less, change the request, or stop."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from time import time
from typing import Any

from deskhand.errors import Code, DeskhandError, ResumableError
from deskhand.i18n import msg
from deskhand.models import services
from deskhand.models.messages import ContextOverflow, Json, Unavailable

LONGEST_WAIT_SECONDS = 120
MAX_MESSAGE_CHARACTERS = 500
MAX_SEARCHED_CHARACTERS = 20_000

_TRANSIENT_STATUSES = {408, 409, 429, 498, 500, 502, 503, 504, 520, 521, 522, 523, 524, 525, 529}
# These quote the request or the model's output, whose words say nothing about the error.
_QUOTING_KEYS = ("input", "failed_generation")
# One request that is over an account's tokens for a minute fails however long it waits.
_OVER_THE_RATE = re.compile(r"request too large.{0,300}?tokens per min.{0,40}?limit:? (\d+)", re.I)
# Groq names the context window when only the limit on the reply is too high.
_OUTPUT_LIMIT = re.compile(r"max_\w*tokens`? must be less than", re.I)
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|h|m|s)")
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


class RequestRefused(DeskhandError):
    """Says that the server will not take this request as it stands. `body` is all that it said."""

    def __init__(self, message: str, status: int, body: str) -> None:
        super().__init__(Code.MODEL_ERROR, message, msg("check that the model exists and can call tools"))
        self.status = status
        self.body = body


class TransientFailure(Exception):
    """Says that a try failed in a way that the next one may not."""

    def __init__(self, reason: str, wait: float | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.wait = wait


class _QuotaExhausted(Unavailable, ResumableError):
    """Reports a rate limit that resets too late to wait for."""


@dataclass(frozen=True)
class ErrorReader:
    """Turns one server's errors into exceptions with hints."""

    host: str
    base_url: str
    key_hint: str

    def of_response(self, status: int, body: str, headers: Mapping[str, str]) -> Exception:
        """Return the exception for a response that is not a success."""
        return self._exception(
            msg("{host} answered HTTP {status}", host=self.host, status=status), status, body, headers
        )

    def of_stream(self, error: Json | str) -> Exception:
        """Return the exception for an error that came after a status of 200."""
        body = error if isinstance(error, str) else json.dumps(error)
        return self._exception(
            msg("{host} reported an error", host=self.host), _status_in(_parsed(body)), body, {}
        )

    def _exception(self, opening: str, status: int, body: str, headers: Mapping[str, str]) -> Exception:
        found = _parsed(body)
        report = msg("{subject}: {detail}", subject=opening, detail=_message(found))
        words = " ".join(_fields(found))[:MAX_SEARCHED_CHARACTERS]
        if _says(words, services.ASK_AGAIN_WORDINGS):
            return TransientFailure(report, 0)
        if rate := _OVER_THE_RATE.search(words):
            return ContextOverflow(
                msg("the request is larger than this account may send: {report}", report=report), int(rate[1])
            )
        if status == 402 or _says(words, services.QUOTA_WORDINGS):
            return Unavailable(
                Code.MODEL_ERROR, report, msg("the account's quota is spent; add credit to it")
            )
        if status == 429 or (status not in (401, 404) and _says(words, services.RATE_LIMIT_WORDINGS)):
            return _wait_or_stop(report, _asked_wait(headers, words))
        if status == 413 or (_says(words, services.OVERFLOW_WORDINGS) and not _OUTPUT_LIMIT.search(words)):
            message = msg("the request does not fit the model's context window: {report}", report=report)
            return ContextOverflow(message, _named_window(words))
        if status in _TRANSIENT_STATUSES:
            return _wait_or_stop(report, _asked_wait(headers, words))
        if status in (401, 403) or _says(words, services.BAD_KEY_WORDINGS):
            return Unavailable(
                Code.MODEL_ERROR, msg("the key was not accepted: {report}", report=report), self.key_hint
            )
        if status == 404 or status < 400:
            hint = msg(
                "check the model's name, that the server has it, and the address {url}", url=self.base_url
            )
            return Unavailable(Code.MODEL_ERROR, report, hint)
        return RequestRefused(report, status, body)


def is_error(chunk: Json) -> bool:
    """Tell whether an object in a successful response reports an error, in any of the usual forms."""
    error = chunk.get("error")
    if any(error.values()) if isinstance(error, dict) else error:
        return True
    if "error" in (chunk.get("object"), chunk.get("type")):
        return True
    if (chunk.get("base_resp") or {}).get("status_code"):  # MiniMax
        return True
    is_part_of_a_reply = any(chunk.get(key) is not None for key in ("choices", "usage", "type", "done"))
    return not is_part_of_a_reply and any(isinstance(chunk.get(k), str) for k in ("message", "msg", "detail"))


def _says(words: str, wordings: tuple[str, ...]) -> bool:
    return any(re.search(wording, words, re.I) for wording in wordings)


def _named_window(words: str) -> int | None:
    """Return the window that an overflow names. Of several sizes, the larger ones are the request's."""
    pattern = "|".join(services.WINDOW_WORDINGS).replace("#", r"\b(\d{1,3}(?:,\d{3}){1,2}|\d{3,9})\b")
    sizes = ("".join(groups).replace(",", "") for groups in re.findall(pattern, words, re.I))
    return min(map(int, sizes), default=None)


def _parsed(body: str) -> Any:
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        return body
    return found[0] if isinstance(found, list) and found else found


def _fields(found: Any, name: str = "", depth: int = 0) -> Iterator[str]:
    """Yield each value in an error as `name: value`, with JSON's escapes undone."""
    if depth > 10 or name in _QUOTING_KEYS:
        return
    if name == "raw" and isinstance(found, str):  # OpenRouter wraps the error of the provider behind it
        found = _parsed(found)
    if isinstance(found, dict):
        for key, value in found.items():
            yield from _fields(value, key, depth + 1)
    elif isinstance(found, list):
        for item in found:
            yield from _fields(item, name, depth + 1)
    else:
        yield f"{name}: {found}" if isinstance(found, int) else str(found)


def _message(found: Any) -> str:
    """Return the part of an error that is meant for people."""
    upstream = ""
    for key in ("error", "base_resp", "message", "msg", "status_msg", "detail"):
        match found:
            case {"metadata": {"raw": str(raw)}} if not upstream:
                upstream = f": {_message(_parsed(raw))}"
        found = (found.get(key) or found) if isinstance(found, dict) else found
    text = " ".join(_fields(found)) + upstream
    return " ".join(text.split())[:MAX_MESSAGE_CHARACTERS] or msg("no reason given")


def _status_in(found: Any) -> int:
    """Return the HTTP status that an error inside a stream stands for. One that names none may pass."""
    holders = (found.get("error"), found) if isinstance(found, dict) else ()
    for holder in (it for it in holders if isinstance(it, dict)):
        for key in ("code", "status_code", "status", "type"):
            value = str(holder.get(key))
            if re.fullmatch(r"[45]\d\d", value):
                return int(value)
            for status, pattern in services.ERROR_STATUSES.items():
                if re.search(pattern, value):
                    return status
    return 500


def _wait_or_stop(report: str, wait: float | None) -> Exception:
    if wait is None or wait <= LONGEST_WAIT_SECONDS:
        return TransientFailure(report, wait)
    reset = datetime.now().astimezone() + timedelta(seconds=min(wait, 1e9))
    return _QuotaExhausted(
        Code.MODEL_ERROR,
        msg(
            "{report}. It resets at {time}, in {hours:.1f} hours",
            report=report,
            time=f"{reset:%Y-%m-%d %H:%M %Z}",
            hours=wait / 3600,
        ),
        msg("go on after that with --resume, or now with another --model"),
        {"resets_at": reset.isoformat()},
    )


def _asked_wait(headers: Mapping[str, str], words: str) -> float | None:
    """Return the seconds until the server will take a request again, if it says."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    with suppress(ValueError):
        date = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time())
    if seconds := re.search(r"resets_in_seconds: (\d+)", words):
        return float(seconds[1])
    if phrase := re.search(
        r"(?:try again|retry|resets?) (?:in|after) ((?:[\d.]+ ?[hms][a-z]* ?)+)", words, re.I
    ):
        return sum(float(count) * _UNIT_SECONDS[unit] for count, unit in _DURATION.findall(phrase[1].lower()))
    return None
