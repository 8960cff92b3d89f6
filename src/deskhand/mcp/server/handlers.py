"""Runs each call in a thread, as a run of its own, and carries its progress and questions to the client."""

import asyncio
import logging
import os
import queue
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate.gate import Gate
from deskhand.gate.policy.approval import Answer, Question
from deskhand.gate.stale_writes import ReadTracker
from deskhand.mcp.server import elicitation, results
from deskhand.mcp.server.stateless_reads import SharedReads, StatelessReads
from deskhand.mcp.server.tool_list import ToolList

log = logging.getLogger(__name__)

MAX_RUNNING = 128  # further calls wait their turn
MAX_UNANSWERED = 64
MAX_CONNECTIONS = 1024  # whose reads are remembered
ANSWER_SECONDS = 600
CLOSING_SECONDS = 15
_REPLY = "approval"
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-real-ip")

T = TypeVar("T")
Context = ServerRequestContext[Any, Any]
Event = types.CallToolResult | Question | tuple[int, int | None, str]


class _PendingCall:
    """A call as both its thread and the event loop see it."""

    def __init__(self, params: types.CallToolRequestParams) -> None:
        self.request = params.name, params.arguments or {}
        self.events: asyncio.Queue[Event] = asyncio.Queue()
        self.answers: queue.SimpleQueue[Answer | DeskhandError] = queue.SimpleQueue()
        self.cancelled = threading.Event()
        self.reported = -1
        self._loop = asyncio.get_running_loop()

    def tell(self, event: Event) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self.events.put_nowait, event)

    def report(self, done: int, total: int | None, message: str) -> None:
        self.tell((done, total, message))

    def ask(self, question: Question) -> Answer:
        self.tell(question)
        try:
            answer = self.answers.get(timeout=ANSWER_SECONDS)
        except queue.Empty:
            message = f"nobody answered within {ANSWER_SECONDS // 60} minutes"
            raise DeskhandError(Code.DENIED, message, "call it again when the user is there") from None
        if isinstance(answer, DeskhandError):
            raise answer
        return answer

    def cancel(self) -> None:
        self.cancelled.set()
        self.answers.put(DeskhandError(Code.INTERRUPTED, "the call was cancelled before it was approved"))


class RequestHandlers:
    def __init__(self, gate: Gate, offer: ToolList) -> None:
        self._gate = gate
        self._offer = offer
        # Unlike anyio's, these threads last, and a sandbox ends with the thread that started it.
        self._threads = ThreadPoolExecutor(MAX_RUNNING, "call")
        self._running: set[_PendingCall] = set()
        self._unanswered: dict[str, _PendingCall] = {}
        self._reads: dict[str, ReadTracker] = {}  # by session
        self._connections: dict[str, StatelessReads] = {}
        self._namesakes: dict[str, SharedReads] = {}
        self.open_requests = 0

    async def list_tools(self, _context: Context, _params: object) -> types.ListToolsResult:
        self.open_requests += 1
        try:
            tools = await asyncio.wrap_future(self._threads.submit(self._offer.listing))
            return types.ListToolsResult(tools=tools)
        finally:
            self.open_requests -= 1

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        job = self._start(context, params) if params.request_state is None else self._resume(params)
        self.open_requests += 1
        try:
            while not isinstance(event := await job.events.get(), types.CallToolResult):
                if not isinstance(event, Question):
                    await self._report(context, job, *event)
                elif context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    return self._suspend(job, event)
                else:
                    job.answers.put(await _elicit(context, event))
            return event
        except BaseException:
            job.cancel()
            raise
        finally:
            self.open_requests -= 1

    def close(self) -> None:
        # A tool that never looks at its cancellation would keep the process alive for ever.
        last_resort = threading.Timer(CLOSING_SECONDS, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()
        for job in self._running.copy():
            job.cancel()
        self._threads.shutdown(cancel_futures=True)

    def _start(self, context: Context, params: types.CallToolRequestParams) -> _PendingCall:
        job = _PendingCall(params)
        self._running.add(job)
        can_ask = elicitation.is_supported(context.session.client_capabilities)
        self._threads.submit(self._work, job, can_ask, self._reads_of(context))
        return job

    def _reads_of(self, context: Context) -> ReadTracker:
        """Return the reads of this request's session, or of its connection where it has no session."""
        state, headers = self._gate.state, getattr(context.request, "headers", None)
        if not headers:
            return _recall(self._reads, "", lambda: ReadTracker(state))
        if session := headers.get("mcp-session-id"):
            return _recall(self._reads, session, lambda: ReadTracker(state))
        opening, peer = context.session.client_params, getattr(context.request, "client", None)
        name = opening.client_info.name if opening else ""
        fresh = partial(StatelessReads, state, _recall(self._namesakes, name, SharedReads))
        # A proxy sends the requests of many clients over one connection.
        if not peer or any(header in headers for header in _PROXY_HEADERS):
            return fresh()
        return _recall(self._connections, f"{name} {peer}", fresh)

    def _work(self, job: _PendingCall, can_ask: bool, reads: ReadTracker) -> None:
        gate, tool = self._gate, None
        offered, args = job.request
        started = time.perf_counter()
        try:
            name = self._offer.original(offered)
            tool = gate.find(name)[0]
            with gate.start("mcp", approve=job.ask if can_ask else None, reads=reads) as run:
                data = run.invoke(name, args, cancelled=job.cancelled, on_progress=job.report)
            result = results.success(tool, data, run.id, gate.masker)
        except BaseException as error:
            failure = explain(error)
            # The gate's own refusals are not a page's words, and the model is to heed them.
            ours = failure.code == Code.DENIED
            result = results.failure(None if ours else tool, failure, gate.masker)
        outcome = "failed" if result.is_error else "ok"
        log.info("%.100r %s in %.1f ms", offered, outcome, (time.perf_counter() - started) * 1000)
        self._running.discard(job)
        job.tell(result)

    async def _report(
        self, context: Context, job: _PendingCall, done: int, total: int | None, message: str
    ) -> None:
        if done > job.reported:  # the protocol wants it to rise
            job.reported = done
            text = results.encodable(self._gate.masker.text(message))
            await context.session.report_progress(done, total, text or None)

    def _suspend(self, job: _PendingCall, question: Question) -> types.InputRequiredResult:
        """From 2026-07-28 on, a server asks by ending the request, and the client sends it again.

        The thread waits meanwhile. To run the call again would repeat what it did before it asked.
        """
        if len(self._unanswered) >= MAX_UNANSWERED:
            self._unanswered.pop(next(iter(self._unanswered))).cancel()
        state = secrets.token_urlsafe()
        self._unanswered[state] = job
        request = types.ElicitRequest(params=elicitation.form(question))
        return types.InputRequiredResult(input_requests={_REPLY: request}, request_state=state)

    def _resume(self, params: types.CallToolRequestParams) -> _PendingCall:
        state = params.request_state or ""
        job = self._unanswered.get(state)
        if job is None or job.request != (params.name, params.arguments or {}):
            message = "requestState is not that of an open question about this call; send the call without it"
            raise MCPError(types.INVALID_PARAMS, message)
        del self._unanswered[state]
        job.answers.put(elicitation.to_answer((params.input_responses or {}).get(_REPLY)))
        return job


def _recall(memory: dict[str, T], key: str, make: Callable[[], T]) -> T:
    """Return the value for a key, made if need be. The one that was used longest ago gives way."""
    memory[key] = value = memory.pop(key) if key in memory else make()
    if len(memory) > MAX_CONNECTIONS:
        del memory[next(iter(memory))]
    return value


async def _elicit(context: Context, question: Question) -> Answer | DeskhandError:
    form = elicitation.form(question)
    try:
        return elicitation.to_answer(
            await context.session.elicit_form(form.message, form.requested_schema, context.request_id)
        )
    except (MCPError, ValidationError):
        message = f"the client failed to ask the user: {'; '.join(question.reasons)}"
        hint = "the user can allow it with --mode auto or `deskhand policy allow`"
        return DeskhandError(Code.DENIED, message, hint)
