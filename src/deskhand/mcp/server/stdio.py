"""Implements the server's stdio transport: one client, and one JSON-RPC message on each line.

It does not use the SDK, because importing that takes longer than all the rest of the server's start.
"""

import itertools
import os
import re
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO

from pydantic_core import to_json

from deskhand.gate.tool import Data
from deskhand.mcp.server import protocol
from deskhand.mcp.server.app import ToolServer, stamped
from deskhand.mcp.server.protocol import MAX_REQUEST_BYTES, ClientProfile, ClientRequest, ProtocolError
from deskhand.mcp.server.results import encodable

FINISH_SECONDS = 3

# Clients put a request's id either before its parameters or after them.
_ID = rb'"id"\s*:\s*(?:(\d+)|"([\w.:-]*)")'
_FIRST_ID, _LAST_ID = re.compile(rb"[^{]*\{[^{]*?" + _ID), re.compile(_ID + rb"[^}]*\}\s*$")

RequestId = str | int | float
Respond = Callable[[Data | None], None]  # takes a message's response, or None if it gets none


class _LineWriter:
    """Writes messages to the client whole and in order, from any thread."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._lines: deque[bytes] = deque()
        self._lock = threading.Lock()
        self._background = ThreadPoolExecutor(1, "write")

    def send(self, message: Data | list[Data] | None) -> None:
        """Write a message, if there is one."""
        if not message:
            return
        self._lines.append(to_json(message, inf_nan_mode="null") + b"\n")
        # The main thread reads stdin, and must not wait for a client that sends all before it reads.
        if threading.current_thread() is threading.main_thread():
            self._background.submit(self.flush)
        else:
            self.flush()

    def flush(self) -> None:
        """Write the lines that wait."""
        with self._lock, suppress(OSError):  # The client has gone, and the end of its input follows.
            while self._lines:
                self._stream.write(self._lines.popleft())
            self._stream.flush()


class StdioTransport:
    """Reads the client's messages, passes its requests to the server, and writes what comes back."""

    def __init__(self) -> None:
        """Take stdin and stdout for the protocol. Whatever else prints goes to stderr from then on."""
        self._stdin: BinaryIO = os.fdopen(os.dup(0), "rb", closefd=False)
        self._output = _LineWriter(os.fdopen(os.dup(1), "wb", closefd=False))
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self._client = ClientProfile()
        self._replies: dict[Future[Data], RequestId] = {}  # the client's requests that are still open
        self._questions: dict[str, Future[Any]] = {}  # and ours, by id
        self._question_ids = itertools.count(1)
        self._responded = threading.Event()

    def serve(self, server: ToolServer) -> None:
        """Serve the client until its input ends, or until SIGINT or SIGTERM."""
        self._server = server
        with suppress(KeyboardInterrupt):
            _on_signals(signal.default_int_handler)
            with suppress(OSError):
                while line := self._stdin.readline(MAX_REQUEST_BYTES + 1):
                    self._receive_line(line)
            self._finish_open_requests()
            self._output.flush()
        _on_signals(lambda *_: None)  # Closing must not be cut short.

    def _receive_line(self, line: bytes) -> None:
        end = line[-200:]
        try:
            if len(line) > MAX_REQUEST_BYTES:
                while not end.endswith(b"\n") and (more := self._stdin.readline(MAX_REQUEST_BYTES)):
                    end = (end + more)[-200:]
                reason = f"the request is over {MAX_REQUEST_BYTES:,} bytes; send the content in parts"
                raise ProtocolError(protocol.INVALID_REQUEST, reason)
            message = protocol.parse(line)
        except ProtocolError as error:
            # Nobody waits for the answer to a line with no id, such as a blank one.
            if found := _FIRST_ID.match(line[:200]) or _LAST_ID.search(end):
                self._output.send(_response(int(found[1]) if found[1] else found[2].decode(), error))
            return
        if isinstance(message, list):
            self._receive_batch(message)
        else:
            self._receive(message, self._output.send)

    def _receive_batch(self, messages: list[Any]) -> None:
        """Answer a list of messages with a list of responses. Protocol 2025-03-26 allows that."""
        responses: list[Data | None] = []
        lock = threading.Lock()

        def collect(response: Data | None) -> None:
            with lock:
                responses.append(response)
                if len(responses) == len(messages):
                    self._output.send([each for each in responses if each])

        for message in messages:
            self._receive(message, collect)

    def _receive(self, message: Any, respond: Respond) -> None:
        """Act on one message: a request, a notification, or the response to a question of ours."""
        message = protocol.as_object(message)
        request_id = message.get("id")
        if "method" not in message and ("result" in message or "error" in message):
            self._receive_answer(message)
            respond(None)
        elif not isinstance(request_id, RequestId):
            self._receive_notification(message)
            respond(None)
        else:
            try:
                request = self._request_of(message)
            except ProtocolError as error:
                respond(_response(request_id, error))
                return
            reply = self._server.answer(request)
            self._replies[reply] = request_id
            reply.add_done_callback(partial(self._respond, request, respond))

    def _request_of(self, message: Data) -> ClientRequest:
        """Read a request. Its client is the one that its `_meta` describes, or else that of the handshake."""
        if not isinstance(method := message.get("method"), str):
            raise ProtocolError(protocol.INVALID_REQUEST, "a request needs a method, such as tools/list")
        params = protocol.params_of(message)
        if method == "initialize":
            client = self._client = ClientProfile.from_handshake(params)
        else:
            client = ClientProfile.from_meta(params) or self._client
        progress = partial(self._send_progress, protocol.as_object(params.get("_meta")).get("progressToken"))
        return ClientRequest(method, params, client, self._server.gate.reads, progress, self._elicit)

    def _respond(self, request: ClientRequest, respond: Respond, reply: Future[Data]) -> None:
        request_id = self._replies[reply]
        try:
            # A cancelled request gets no response.
            respond(None if reply.cancelled() else _response(request_id, stamped(request, reply.result())))
        except ProtocolError as error:
            respond(_response(request_id, error))
        finally:
            del self._replies[reply]
            self._responded.set()

    def _receive_notification(self, message: Data) -> None:
        """Cancel a request if that is what the client says. No other notification needs anything done."""
        if message.get("method") == "notifications/cancelled":
            cancelled = protocol.as_object(message.get("params")).get("requestId")
            for reply, request_id in self._replies.copy().items():
                if str(request_id) == str(cancelled):
                    reply.cancel()

    def _send_progress(self, token: Any, done: int, total: int | None, message: str | None) -> None:
        """Send `notifications/progress`, if the request asked for it with a token."""
        if token is not None:
            params = {"progressToken": token, "progress": done, "total": total, "message": message}
            self._notify("notifications/progress", {k: v for k, v in params.items() if v is not None})

    def _elicit(self, form: Data) -> Future[Any]:
        """Send `elicitation/create`. Cancelling the future takes the question back."""
        question_id = next(self._question_ids)
        answer = self._questions[str(question_id)] = Future()

        def close(_: object) -> None:
            del self._questions[str(question_id)]
            if answer.cancelled():
                self._notify("notifications/cancelled", {"requestId": question_id})

        answer.add_done_callback(close)
        self._output.send(
            {"jsonrpc": "2.0", "id": question_id, "method": "elicitation/create", "params": form}
        )
        return answer

    def _receive_answer(self, message: Data) -> None:
        if answer := self._questions.get(str(message.get("id"))):
            failure = ProtocolError(protocol.INTERNAL_ERROR, "the client answered with an error")
            protocol.settle(answer, failure if message.get("error") else message.get("result"))

    def _finish_open_requests(self) -> None:
        """Wait briefly for open requests. A script closes its pipe before it has the answers."""
        deadline = time.monotonic() + FINISH_SECONDS
        while self._replies and self._responded.wait(deadline - time.monotonic()):
            self._responded.clear()
        for reply in self._replies.copy():
            protocol.settle(reply, ProtocolError(protocol.CONNECTION_CLOSED, "Connection closed"))

    def _notify(self, method: str, params: Data) -> None:
        self._output.send({"jsonrpc": "2.0", "method": method, "params": params})


def _response(request_id: RequestId, outcome: Data | ProtocolError) -> Data:
    if isinstance(outcome, ProtocolError):
        return {"jsonrpc": "2.0", "id": request_id, "error": encodable(outcome.as_dict())}
    return {"jsonrpc": "2.0", "id": request_id, "result": outcome}


def _on_signals(handler: Callable[..., Any]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)
