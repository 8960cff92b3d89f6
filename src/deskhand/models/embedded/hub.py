"""Reaches the Hugging Face hub or its mirror, and tells a model that is refused from a passing failure."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx2
import huggingface_hub
from huggingface_hub import constants
from huggingface_hub.errors import EgressLimitError, HfHubHTTPError, LocalEntryNotFoundError

from deskhand.errors import Code, DeskhandError, cause_of
from deskhand.i18n import msg
from deskhand.web.proxies import client_options
from deskhand.web.proxy_settings import ProxyFailure

_REFUSALS = {401, 403, 404, 410, 451}
_OTHER_WAYS = msg("set HF_ENDPOINT to a mirror, or name a model on disk: --model embedded:PATH")


class HubRefusal(DeskhandError):
    """Says that the hub does not have a model, or will not give it. Asking again would not help."""


class HubBusy(DeskhandError):
    """Says that the hub answered with a server error, which its own client does not retry."""


@contextmanager
def hub_session(repo: str) -> Iterator[None]:
    """Send the hub client's requests through the user's proxy, and turn its failures into clear errors."""
    if constants.is_offline_mode():
        message = msg("{repo} is not on disk, and HF_HUB_OFFLINE forbids a download", repo=repo)
        raise DeskhandError(Code.MODEL_ERROR, message, msg("unset it, or use --model embedded:PATH"))
    if not re.match(r"https?://[^/]", constants.ENDPOINT, re.I):
        hint = msg("write it whole, such as https://mirror.example.com, or unset it")
        raise DeskhandError(Code.INVALID_ARGS, msg("HF_ENDPOINT is not an http or https address"), hint)
    huggingface_hub.set_client_factory(_client)
    try:
        yield
    except (
        httpx2.HTTPError,
        httpx2.InvalidURL,
        OSError,
        RuntimeError,
        ValueError,
        LookupError,
        TypeError,
    ) as error:
        raise _explain(error, repo) from error


@contextmanager
def without_xet() -> Iterator[None]:
    """Download over plain HTTP.

    Xet is the hub's other route, with a native client of its own. That goes past a mirror to the hub's own
    storage, does not follow our choice of proxy, and fails only after long retries.
    """
    before, constants.HF_HUB_DISABLE_XET = constants.HF_HUB_DISABLE_XET, True
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_XET = before


def _client() -> httpx2.Client:
    return httpx2.Client(follow_redirects=True, timeout=60, **client_options(constants.ENDPOINT))


def _explain(error: BaseException, repo: str) -> DeskhandError:
    was_retried = isinstance(error, LocalEntryNotFoundError)  # the client's wrapper for the real cause
    if was_retried and error.__cause__:
        error = error.__cause__
    host = urlsplit(constants.ENDPOINT).netloc.rpartition("@")[2]
    if isinstance(error, ProxyFailure):
        return DeskhandError(
            Code.MODEL_ERROR,
            msg("{repo} was not downloaded: {reason}", repo=repo, reason=cause_of(error, 1000)),
            error.hint,
        )
    if isinstance(error, HfHubHTTPError):
        status, url = error.response.status_code, error.response.url
        # The storage behind the hub answers 403 to a link that has expired, and the hub to a spent quota.
        is_from_hub = url.netloc == httpx2.URL(constants.ENDPOINT).netloc
        if status in _REFUSALS and is_from_hub and not isinstance(error, EgressLimitError):
            message = msg("The model hub refused {repo} (HTTP {status})", repo=repo, status=status)
            return HubRefusal(Code.MODEL_ERROR, message, msg("check the name; a gated model needs HF_TOKEN"))
        kind = HubBusy if status >= 500 and not was_retried else DeskhandError
        message = msg(
            "The model hub at {host} cannot give {repo} just now (HTTP {status})",
            host=host,
            repo=repo,
            status=status,
        )
        return kind(Code.MODEL_ERROR, message, msg("try again later, {other_ways}", other_ways=_OTHER_WAYS))
    reason = " ".join(re.sub(r"//[^/\s]*@", "//", str(error)).split())[:300] or type(error).__name__
    if isinstance(error, httpx2.TransportError):
        message = msg(
            "The model hub at {host} could not be reached for {repo} ({reason})",
            host=host,
            repo=repo,
            reason=reason,
        )
        return DeskhandError(
            Code.MODEL_ERROR, message, msg("check the network, {other_ways}", other_ways=_OTHER_WAYS)
        )
    if isinstance(error, OSError) and error.errno:
        hint = msg("make room there, or set HF_HOME to another folder")
        return DeskhandError(
            Code.FAILED, msg("{repo} could not be stored: {reason}", repo=repo, reason=reason), hint
        )
    message = msg("The download of {repo} from {host} failed ({reason})", repo=repo, host=host, reason=reason)
    return DeskhandError(Code.MODEL_ERROR, message, msg("try again, {other_ways}", other_ways=_OTHER_WAYS))
