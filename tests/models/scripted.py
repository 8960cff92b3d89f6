"""A model server that says what a test tells it to, in each provider's wire format."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROVIDERS = ("openai", "anthropic", "ollama")


@dataclass
class Say:
    """A reply. Each call is (name, arguments)."""

    text: str = ""
    calls: tuple = ()
    cut_off: bool = False


@dataclass
class Raw:
    """A response as it goes on the wire. A list is sent as server-sent events."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def call(name, /, **args):
    return Say(calls=[(name, args)])


def refusal(message, status=400, **headers):
    return Raw({"error": {"message": message}}, status, {k.replace("_", "-"): v for k, v in headers.items()})


def deltas(*pieces, finish="tool_calls"):
    """An OpenAI stream of these deltas."""
    choices = [{"index": 0, "delta": piece, "finish_reason": None} for piece in pieces]
    choices.append({"index": 0, "delta": {}, "finish_reason": finish})
    chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    usage = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
    return Raw(
        [*(chunk | {"choices": [c]} for c in choices), chunk | {"choices": [], "usage": usage}, "[DONE]"]
    )


class ScriptedServer:
    """Each request takes the next entry of the script, and the last one repeats.

    An entry is a text, a `Say`, a `Raw`, or a function from the request's body to one of those.
    """

    def __init__(self, *script):
        self.script = list(script)
        self.requests = []
        self.headers = []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.scripted = self
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def url(self, provider="openai"):
        return f"http://127.0.0.1:{self._http.server_port}" + ("/v1" if provider == "openai" else "")

    def flags(self, provider="openai"):
        return "--model", f"{provider}:scripted", "--base-url", self.url(provider)

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def respond(self, path, body):
        self.requests.append(body)
        entry = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        entry = entry(body) if callable(entry) else entry
        if isinstance(entry, Raw):
            return entry
        formats = {"/v1/chat/completions": _openai, "/v1/messages": _anthropic, "/api/chat": _ollama}
        if path not in formats:
            return refusal(f"no such path {path}", 404)
        return formats[path](Say(entry) if isinstance(entry, str) else entry, f"call_{len(self.requests)}")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.scripted.headers.append(self.headers)
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self._send(self.server.scripted.respond(self.path, body))

    def do_GET(self):
        self._send(
            Raw({"data": []}) if self.path in ("/v1/models", "/api/tags") else refusal("not here", 404)
        )

    def _send(self, raw):
        if isinstance(raw.body, list):
            kind, text = "text/event-stream", "".join(map(_event, raw.body))
        else:
            kind, text = "application/json", raw.body if isinstance(raw.body, str) else json.dumps(raw.body)
        self.send_response(raw.status)
        for name, value in ({"content-type": kind} | raw.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n"
    return (f"event: {data['type']}\n" if "type" in data else "") + f"data: {json.dumps(data)}\n\n"


def _halves(value):
    text = value if isinstance(value, str) else json.dumps(value)
    return [text[: len(text) // 2], text[len(text) // 2 :]] if text else []


def _openai(say, prefix):
    pieces = [{"role": "assistant"}, *({"content": half} for half in _halves(say.text))]
    for n, (name, args) in enumerate(say.calls):
        opening = {"index": n, "id": f"{prefix}_{n}", "type": "function", "function": {"name": name}}
        pieces.append({"tool_calls": [opening]})
        pieces += [{"tool_calls": [{"index": n, "function": {"arguments": half}}]} for half in _halves(args)]
    return deltas(*pieces, finish="length" if say.cut_off else "tool_calls" if say.calls else "stop")


def _anthropic(say, prefix):
    blocks = []
    if say.text:
        blocks.append(({"type": "text", "text": ""}, "text_delta", "text", say.text))
    for n, (name, args) in enumerate(say.calls):
        block = {"type": "tool_use", "id": f"{prefix}_{n}", "name": name, "input": {}}
        blocks.append((block, "input_json_delta", "partial_json", args))
    usage = {"input_tokens": 5, "cache_read_input_tokens": 6, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    stream = [{"type": "message_start", "message": message | {"usage": usage}}, {"type": "ping"}]
    for index, (block, kind, key, value) in enumerate(blocks):
        stream.append({"type": "content_block_start", "index": index, "content_block": block})
        for half in _halves(value):
            stream.append({"type": "content_block_delta", "index": index, "delta": {"type": kind, key: half}})
        stream.append({"type": "content_block_stop", "index": index})
    stop = "max_tokens" if say.cut_off else "tool_use" if say.calls else "end_turn"
    ending = {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 7}}
    return Raw([*stream, ending, {"type": "message_stop"}])


def _ollama(say, _prefix):
    messages = [{"content": half} for half in _halves(say.text)]
    messages += [
        {"content": "", "tool_calls": [{"function": {"name": n, "arguments": a}}]} for n, a in say.calls
    ]
    lines = [{"message": {"role": "assistant"} | message, "done": False} for message in messages]
    reason = "length" if say.cut_off else "stop"
    lines.append({"done": True, "done_reason": reason, "prompt_eval_count": 11, "eval_count": 7})
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
    return Raw(text, headers={"content-type": "application/x-ndjson"})
