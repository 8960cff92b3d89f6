"""Chooses the optional fields of a Chat Completions request, and learns from the server's refusals."""

import re
from dataclasses import dataclass, field

from deskhand.config import ModelSettings
from deskhand.i18n import msg
from deskhand.models.messages import Json, Request
from deskhand.models.services import LEVELS, Dialect

_ABOUT_REASONING = re.compile(r"think|reasoning|effort|思考", re.I)
_ABOUT_A_VALUE = re.compile(r"range|too (?:large|high|big)|less than|at most|exceed|<=|范围", re.I)
_LIMIT_FIELDS = {"max_tokens", "max_completion_tokens"}
_ABOUT_THE_HISTORY = re.compile(r"reasoning_content|reasoning_details|signature", re.I)


@dataclass
class ChatOptions:
    """Writes the fields that a request can do without: reasoning, the limit on output, sampling and usage."""

    dialect: Dialect
    settings: ModelSettings
    notices: list[str] = field(default_factory=list)  # for the user, on settings that were not followed
    _refused_fields: set[str] = field(default_factory=set)
    _refused_levels: set[str] = field(default_factory=set)

    def fields(self, request: Request) -> Json:
        """Return the fields for a request, without those that the server has refused."""
        fields: Json = {"stream_options": {"include_usage": True}}
        if request.temperature is not None:
            fields["temperature"] = request.temperature
        if request.schema:
            form = {"name": "reply", "schema": request.schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": form}
        return self._unrefused(fields) | self._limit(request) | self._reasoning()

    def adapt_to(self, refusal: str, request: Request) -> bool:
        """Change or leave out the field that a refusal is about. Return False if it is about none."""
        sent = self.fields(request)
        reasoning = self._reasoning()
        named = {name for name in sent if _names(refusal, name)}
        if "include_usage" in refusal and "stream_options" in sent:
            named.add("stream_options")
        if others := named - reasoning.keys():
            if others & _LIMIT_FIELDS and _ABOUT_A_VALUE.search(refusal):  # another name would not help
                others |= _LIMIT_FIELDS
            self._refused_fields |= others
            if others & _LIMIT_FIELDS and self.settings.max_output_tokens and not self._limit(request):
                self._notify("max_output_tokens", msg("its own limit applies"), refusal)
            return True
        if not reasoning or not _ABOUT_REASONING.search(refusal) or _ABOUT_THE_HISTORY.search(refusal):
            return False
        level = self._level()
        self._adapt_reasoning(refusal, named, level)
        if not self._reasoning():
            self._notify(f'reasoning = "{level}"', msg("it decides how much the model thinks"), refusal)
        elif self._level() != level:
            self._notify(f'reasoning = "{level}"', msg('"{level}" is used', level=self._level()), refusal)
        return True

    def _adapt_reasoning(self, refusal: str, named: set[str], level: str | None) -> None:
        """Take the nearest level that the refusal offers, or else leave out the field that it names."""
        sent = self._reasoning()
        offered = {other for other in LEVELS[1:] if _names(refusal, other)} - self._refused_levels - {level}
        if level == "none" and "reasoning_effort" in named and len(sent) > 1:
            self._refused_fields.add("reasoning_effort")  # the switch says the same
        elif offered:
            self._refused_levels |= set(LEVELS) - offered
        else:
            self._refused_fields |= named or sent.keys()

    def _level(self) -> str | None:
        wanted = self.settings.reasoning
        if wanted not in self._refused_levels:
            return wanted
        return nearest_level(wanted, tuple(it for it in LEVELS if it not in self._refused_levels))

    def _reasoning(self) -> Json:
        level = self._level()
        if level is None:
            return {}
        thinks = level != "none"
        switches: Json = {
            "thinking": {"type": "enabled" if thinks else "disabled"},
            "enable_thinking": thinks,
            "reasoning": {"effort": level},
            "chat_template_kwargs": {"enable_thinking": thinks},
        }
        switch, efforts = self.dialect.switch, self.dialect.efforts
        fields: Json = {switch: switches[switch]} if switch else {}
        if level in efforts or (thinks and efforts):
            # A level that the server itself has offered counts for more than our table.
            fields["reasoning_effort"] = level if self._refused_levels else nearest_level(level, efforts)
        return self._unrefused(fields)

    def _limit(self, request: Request) -> Json:
        """Return the limit on output, under the first of its two names that the server has not refused."""
        configured = self.settings.max_output_tokens
        # A model that refuses `max_tokens` reasons, and that would use up a request's own short limit.
        limits = {"max_tokens": configured or request.max_tokens, "max_completion_tokens": configured}
        for name in (self.dialect.limit_field, *limits):
            if name not in self._refused_fields:
                return {name: limits[name]} if limits[name] else {}
        return {}

    def _unrefused(self, fields: Json) -> Json:
        return {name: value for name, value in fields.items() if name not in self._refused_fields}

    def _notify(self, setting: str, outcome: str, refusal: str) -> None:
        self.notices.append(
            msg(
                "the server does not take {setting}, so {outcome} ({refusal})",
                setting=setting,
                outcome=outcome,
                refusal=refusal,
            )
        )


def nearest_level(level: str, taken: tuple[str, ...]) -> str:
    """Return the level in `taken` that is nearest, or the higher of two. Only "none" leads to "none"."""
    choices = [other for other in reversed(taken) if other != "none" or level == "none"]
    return min(choices, key=lambda other: abs(LEVELS.index(other) - LEVELS.index(level)))


def _names(refusal: str, word: str) -> bool:
    """Tell whether a refusal holds this word, and not just a longer name such as `qwen3-max`."""
    return re.search(rf"(?<![\w-]){word}(?![\w-])", refusal, re.ASCII) is not None
