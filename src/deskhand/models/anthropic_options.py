"""Chooses `thinking`, `effort` and `max_tokens` for a model behind Anthropic's Messages API.

What a model takes comes from its entry in `/v1/models`, then from its name, and last from its refusals.
The source is Anthropic's "Thinking configuration" reference, and `ModelInfo` in its SDK.
"""

import re
from typing import Any

from deskhand.config import ModelSettings
from deskhand.i18n import msg
from deskhand.models.messages import Json, value_at

DEFAULT_MAX_TOKENS = 64_000  # thinking counts towards it; every Claude since 4.5 allows this much
WINDOW_SHARE = 4  # by default, a reply may take a quarter of the context window
SMALLEST_BUDGET = 1024
SMALLEST_MAX_TOKENS = 256

_ADAPTIVE_SINCE = (4, 6)
_THINKS_UNASKED_SINCE = (5, 0)
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_BUDGETS = {"minimal": 1024, "low": 4000, "medium": 10_000, "high": 24_000, "xhigh": 32_000, "max": 48_000}
# As in claude-opus-4-6, anthropic/claude-opus-4.6 and claude-3-7-sonnet. A date is no minor version.
_CLAUDE = re.compile(r"claude-(?:[a-z]+-)?(\d\d?)(?:[-.](\d\d?))?(?!\d)")


class ReplyOptions:
    """Holds what one model has been found to take, and writes those fields of a request."""

    def __init__(self, model: str, settings: ModelSettings, info: Json) -> None:
        named = _CLAUDE.search(model)
        self._version = (int(named[1]), int(named[2] or 0)) if named else None
        self._settings = settings
        self._output_limit: int | None = info["max_tokens"] if _is_count(info.get("max_tokens")) else None
        self._refused = _unsupported(info.get("capabilities"))  # types of thinking, efforts, and fields
        self._is_described = bool(value_at(info, "capabilities.thinking.types"))
        # Such a model hides its thinking unless a request asks for a summary.
        self.thinks_unasked = "disabled" in self._refused or self._is_since(_THINKS_UNASKED_SINCE)

    def max_tokens(self, context_tokens: int) -> int:
        """Return the user's limit on a reply, or else a generous one, within what the model allows."""
        generous = min(self._output_limit or DEFAULT_MAX_TOKENS, context_tokens // WINDOW_SHARE)
        wanted = self._settings.max_output_tokens or max(generous, 1)
        return min(wanted, self._output_limit or wanted)

    def fields(self, max_tokens: int) -> Json:
        """Return `max_tokens`, and `thinking` and `output_config` if there is anything to say in them."""
        fields: Json = {"max_tokens": max_tokens}
        kind = next((kind for kind in self._wanted_kinds(max_tokens) if kind not in self._refused), None)
        if kind:
            fields["thinking"] = {"type": kind}
        if kind == "enabled":  # the budget must leave room for the reply itself
            budget = min(_BUDGETS[self._settings.reasoning or "medium"], max_tokens * 3 // 4)
            fields["thinking"]["budget_tokens"] = max(budget, SMALLEST_BUDGET)
        if kind == "adaptive" and "display" not in self._refused:
            fields["thinking"]["display"] = "summarized"
        if effort := self._effort(kind):
            fields["output_config"] = {"effort": effort}
        return fields

    def adapt_to(self, refusal: str, sent: Json) -> bool:
        """Learn from the refusal of the `fields` that were sent. Return False if it is about none of them."""
        thinking, effort = sent.get("thinking", {}), value_at(sent, "output_config.effort")
        # A refusal of one type of thinking advises `effort` too, so it is told apart first.
        names_kind = bool(thinking) and thinking["type"] in refusal
        if "display" in thinking and "display" in refusal:
            self._refused.add("display")
        elif effort and not names_kind and re.search(r"effort|output_config", refusal):
            self._refused.add(effort if re.search(rf"\b{effort}\b", refusal) else "effort")
        elif "budget" not in refusal and (limit := _named_limit(refusal, sent["max_tokens"])):
            self._output_limit = limit
        elif thinking and (names_kind or re.search(r"thinking|budget_tokens", refusal, re.I)):
            self._refused.add(thinking["type"])
        else:
            return False
        return True

    def shortfall(self, model: str, sent: Json) -> str | None:
        """Say how the `fields` that were sent fall short of `reasoning`, if they do."""
        level, kind = self._settings.reasoning, value_at(sent, "thinking.type")
        if level == "none" and kind == "adaptive":
            return msg("{model} always thinks, so it is asked to think as little as it can", model=model)
        if level not in (None, "none") and not (kind or "output_config" in sent):
            return msg(
                '{model} could not be asked for reasoning = "{level}", so its server decides',
                model=model,
                level=level,
            )
        return None

    def fit_into(self, context_tokens: int) -> None:
        """Lower the default limit on a reply, as the server has named a smaller context window."""
        if not self._settings.max_output_tokens:
            self._output_limit = self.max_tokens(context_tokens)

    def _is_since(self, version: tuple[int, int]) -> bool:
        return self._version is not None and self._version >= version

    def _wanted_kinds(self, max_tokens: int) -> list[str]:
        """Return the values of `thinking.type` that would serve the setting, the best one first."""
        if self._settings.reasoning is None:
            return ["adaptive"] if self.thinks_unasked else []
        if self._settings.reasoning == "none":
            return ["disabled", "between_tools", "adaptive"]  # a model that must think gets the least effort
        budgeted = ["enabled"] if max_tokens > SMALLEST_BUDGET else []
        # Servers that copy the API know `enabled`, and some ignore `adaptive` without a word.
        if self._is_described or self._is_since(_ADAPTIVE_SINCE):
            return ["adaptive", *budgeted]
        return [*budgeted, "adaptive"]

    def _effort(self, kind: str | None) -> str | None:
        """Return the highest effort that the model takes, up to the one that is set."""
        level = self._settings.reasoning
        is_older_claude = self._version is not None and not self._is_since(_ADAPTIVE_SINCE)
        if level is None or kind in ("disabled", "between_tools") or "effort" in self._refused:
            return None
        if is_older_claude and not self._is_described:
            return None
        wanted = _EFFORTS[: _EFFORTS.index(level) + 1] if level in _EFFORTS else _EFFORTS[:1]
        return next((effort for effort in reversed(wanted) if effort not in self._refused), None)


def _unsupported(capabilities: Any) -> set[str]:
    """Return the types of thinking and the efforts that a model's entry says it does not take."""
    kinds, efforts = value_at(capabilities, "thinking.types"), value_at(capabilities, "effort")
    entries = {kind: value_at(kinds, kind) for kind in ("adaptive", "enabled", "disabled", "between_tools")}
    entries |= {"effort": efforts} | {effort: value_at(efforts, effort) for effort in _EFFORTS}
    return {name for name, entry in entries.items() if value_at(entry, "supported") is False}


def _named_limit(refusal: str, sent: int) -> int | None:
    """Return the limit in a refusal of `max_tokens`, such as "64000 > 8192" or "range is [1, 8192]"."""
    if not (named := re.search(r"max[_ ](?:output[_ ]|completion[_ ])?tokens.*", refusal, re.I)):
        return None
    numbers = re.findall(r"(?<![\w.-])\d{1,9}(?![\w-])", named[0], re.ASCII)
    return max((number for number in map(int, numbers) if SMALLEST_MAX_TOKENS <= number < sent), default=None)


def _is_count(value: Any) -> bool:
    return isinstance(value, int) and value > 0
