"""Translates to and from Ollama's own API. Unlike its OpenAI-style one, that can set the context size."""

from collections.abc import Iterator

from deskhand.i18n import msg
from deskhand.models import model_list
from deskhand.models.chat_options import nearest_level
from deskhand.models.failures import TransientFailure
from deskhand.models.messages import (
    Json,
    Listener,
    Message,
    Reply,
    Request,
    ToolCall,
    ToolResult,
    UserMessage,
)
from deskhand.models.openai import function_tool
from deskhand.models.reasoning_fields import ThinkTags
from deskhand.models.served import ServedModel, encoded_image, parse_arguments
from deskhand.models.services import ending_of

_LEVELS = ("low", "medium", "high")  # ollama/ollama-python#553


class Ollama(ServedModel):
    """Reaches a model through Ollama's `/api/chat`."""

    provider = "ollama"
    default_url = "http://127.0.0.1:11434"
    default_context_tokens = 16_384
    chat_path = "/api/chat"
    list_path = "/api/tags"
    spare_suffixes = ("/v1", "/api")
    _can_think = True
    _takes_levels = True
    _notice = ""  # for the user, once a request has been taken

    def body(self, request: Request) -> Json:
        """Write a request that sets the context size, and fails rather than drop messages."""
        body: Json = {
            "model": self.model,
            "stream": True,
            "options": {"num_ctx": self.context_tokens},
            # Otherwise Ollama silently drops the oldest messages, the task first.
            "truncate": False,
            "shift": False,
        }
        if limit := self.settings.max_output_tokens or request.max_tokens:
            body["options"]["num_predict"] = limit
        if request.temperature is not None:
            body["options"]["temperature"] = request.temperature
        if request.tools:
            body["tools"] = [function_tool(tool) for tool in request.tools]
        if request.schema:
            body["format"] = request.schema
        if (think := self._think(request)) is not None:
            body["think"] = think
        # The messages come last, so that a request begins as the one before it did.
        messages = [{"role": "system", "content": request.system}, *map(_message, request.messages)]
        return body | {"messages": messages}

    def _think(self, request: Request) -> bool | str | None:
        """Return the value of `think`, or None to leave it to the server."""
        level = self.settings.reasoning if self._can_think else None
        if level is None:  # under a schema, thoughts would use up the short reply's tokens
            return False if request.schema else None
        if level == "none":
            return False
        return nearest_level(level, _LEVELS) if self._takes_levels else True

    def adapt_to(self, refusal: str, request: Request) -> bool:
        """Ask for thinking without a level, or not at all, if the server refused that."""
        think = self._think(request)
        if not think or "think" not in refusal.replace(self.model, ""):
            return super().adapt_to(refusal, request)
        if isinstance(think, str) and "does not support thinking" not in refusal:
            self._takes_levels = False
        else:
            self._can_think = False
            self._notice = msg(
                '{model} cannot think, so reasoning = "{level}" is not used',
                model=self.model,
                level=self.settings.reasoning,
            )
        return True

    def served_context_tokens(self) -> int | None:
        """Return the default window, or the model's own limit if that is lower."""
        limit = model_list.ollama_limit(self.transport, self.model)
        return min(limit or self.default_context_tokens, self.default_context_tokens)

    def read(self, chunks: Iterator[Json], listener: Listener) -> Reply | None:
        """Collect text, thoughts and calls until the chunk that is marked as done."""
        if self._notice:
            listener.notice(self._notice)
            self._notice = ""
        content = ThinkTags(listener)
        thinking: list[str] = []
        calls: list[ToolCall] = []
        for chunk in chunks:
            message = chunk.get("message") or {}
            if thought := message.get("thinking"):
                thinking.append(thought)
                listener.reasoning(thought)
            content.add(message.get("content") or "")
            for call in message.get("tool_calls") or ():
                function = call["function"]
                calls.append(
                    ToolCall(
                        call.get("id") or "", function["name"], parse_arguments(function.get("arguments"))
                    )
                )
            if chunk.get("done"):
                reason = chunk.get("done_reason") or "stop"
                if ending_of(reason) not in ("whole", "cut off"):
                    raise TransientFailure(
                        msg(
                            "the reply from {host} ended with {reason:.100}",
                            host=self.transport.host,
                            reason=reason,
                        )
                    )
                return Reply(
                    content.finish(),
                    tuple(calls),
                    {"ollama": {"thinking": "".join(thinking)}} if thinking else {},
                    cut_off=ending_of(reason) == "cut off",
                    input_tokens=chunk.get("prompt_eval_count") or 0,
                    output_tokens=chunk.get("eval_count") or 0,
                )
        return None


def _message(message: Message) -> Json:
    match message:
        case UserMessage():
            images = {"images": [message.image]} if message.image else {}
            return {"role": "user", "content": message.text, **images}
        case Reply():
            calls = [
                {"id": call.id, "function": {"name": call.name, "arguments": call.args}}
                for call in message.calls
            ]
            reply: Json = {"role": "assistant", "content": message.text, **message.opaque.get("ollama", {})}
            return reply | ({"tool_calls": calls} if calls else {})
        case ToolResult():
            result: Json = {
                "role": "tool",
                "content": message.text,
                "tool_name": message.name,
                "tool_call_id": message.call_id,
            }
            return result | ({"images": [data]} if (data := encoded_image(message)) else {})
