"""Translates to and from Ollama's own API. Unlike its OpenAI-style one, that can set the context size."""

from collections.abc import Iterator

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
from deskhand.models.served import ServedModel, encoded_image, parse_arguments


class Ollama(ServedModel):
    """Reaches a model through Ollama's `/api/chat`."""

    provider = "ollama"
    default_url = "http://127.0.0.1:11434"
    default_context_tokens = 16_384
    chat_path = "/api/chat"
    list_path = "/api/tags"
    spare_suffixes = ("/v1", "/api")

    def body(self, request: Request) -> Json:
        """Write a request that sets the context size, and fails rather than drop messages."""
        body: Json = {
            "model": self.model,
            "messages": [{"role": "system", "content": request.system}, *map(_message, request.messages)],
            "stream": True,
            "options": {"num_ctx": self.context_tokens},
            # Otherwise Ollama silently drops the oldest messages, the task first.
            "truncate": False,
            "shift": False,
        }
        if request.max_tokens:
            body["options"]["num_predict"] = request.max_tokens
        if request.temperature is not None:
            body["options"]["temperature"] = request.temperature
        if request.tools:
            body["tools"] = [function_tool(tool) for tool in request.tools]
        if request.schema:
            body["format"] = request.schema
            body["think"] = False  # thoughts would use up the short reply's tokens
        return body

    def read(self, chunks: Iterator[Json], listener: Listener) -> Reply | None:
        """Collect text, thoughts and calls until the chunk that is marked as done."""
        text: list[str] = []
        thinking: list[str] = []
        calls: list[ToolCall] = []
        for chunk in chunks:
            message = chunk.get("message") or {}
            if piece := message.get("content"):
                text.append(piece)
                listener.text(piece)
            thinking.append(message.get("thinking") or "")
            for call in message.get("tool_calls") or ():
                function = call["function"]
                calls.append(
                    ToolCall(
                        call.get("id") or "", function["name"], parse_arguments(function.get("arguments"))
                    )
                )
            if chunk.get("done"):
                return Reply(
                    "".join(text),
                    tuple(calls),
                    {"ollama": {"thinking": "".join(thinking)}} if calls and any(thinking) else {},
                    cut_off=chunk.get("done_reason") == "length",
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
