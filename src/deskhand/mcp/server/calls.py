"""Answers `tools/call`. Each call goes through the gate in a thread, as a run of its own."""

import logging
import secrets
import threading
import time
from concurrent.futures import CancelledError, Executor, Future
from functools import partial
from typing import Any

from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate.gate import Gate
from deskhand.gate.policy.approval import Answer, Question
from deskhand.gate.run import Run
from deskhand.gate.tool import Data
from deskhand.mcp.server import elicitation, results
from deskhand.mcp.server.arguments import fit_arguments
from deskhand.mcp.server.known_clients import wants_text_only
from deskhand.mcp.server.protocol import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    ClientRequest,
    ProtocolError,
    as_object,
    settle,
)
from deskhand.mcp.server.tool_list import ToolList

log = logging.getLogger(__name__)

MAX_SUSPENDED = 64
ANSWER_SECONDS = 600
_INPUT_KEY = "approval"


class _PendingCall:
    """Links the thread that runs a call with the request that waits for it."""

    def __init__(self, request: ClientRequest, reply: Future[Data]) -> None:
        self.cancelled = threading.Event()
        self.answer: Future[Any] = Future()  # the client's answer to the latest question
        self.last_progress = -1
        self._outcome: Data | ProtocolError | None = None
        self.attach(request, reply)

    def attach(self, request: ClientRequest, reply: Future[Data]) -> None:
        """Make this the request that gets the call's progress, its next question or its result."""
        self.request, self.reply = request, reply
        reply.add_done_callback(lambda _: self.cancel() if reply.cancelled() else None)
        if self._outcome is not None:  # The question lapsed before this request came.
            settle(reply, self._outcome)

    def finish(self, outcome: Data | ProtocolError) -> None:
        """Answer the request that waits."""
        self._outcome = outcome
        settle(self.reply, outcome)

    def cancel(self) -> None:
        """Tell the tool to stop, and wake it if it waits for an answer."""
        self.cancelled.set()
        self.answer.cancel()


class CallRunner:
    """Runs the calls of all clients, on one gate."""

    def __init__(self, gate: Gate, tool_list: ToolList, threads: Executor) -> None:
        self._gate = gate
        self._tool_list = tool_list
        self._threads = threads
        self._running: set[_PendingCall] = set()
        self._suspended: dict[str, _PendingCall] = {}
        self._suspended_lock = threading.Lock()

    def call(self, request: ClientRequest, reply: Future[Data]) -> None:
        """Start or resume a call. `reply` gets its result, and cancelling `reply` cancels the call."""
        if not isinstance(request.params.get("name"), str):
            raise ProtocolError(INVALID_PARAMS, "tools/call needs the tool's name, as text in `name`")
        if request.params.get("requestState"):
            self._resume(request, reply)
            return
        call = _PendingCall(request, reply)
        self._running.add(call)
        self._threads.submit(self._run, call)

    def cancel_all(self) -> None:
        """Cancel the calls that still run."""
        for call in self._running.copy():
            call.cancel()

    def _run(self, call: _PendingCall) -> None:
        started = time.perf_counter()
        try:
            result = self._result_of(call)
        except ProtocolError as error:
            call.finish(error)
        except Exception as error:  # The client must not be left waiting.
            call.finish(ProtocolError(INTERNAL_ERROR, self._gate.redacted(explain(error).message)))
        else:
            outcome = "failed" if result["isError"] else "ok"
            milliseconds = (time.perf_counter() - started) * 1000
            log.info("%.100r %s in %.1f ms", call.request.params["name"], outcome, milliseconds)
            call.finish(result)
        finally:
            self._running.discard(call)

    def _result_of(self, call: _PendingCall) -> Data:
        """Run the tool through the gate, and return its data or its failure as a result."""
        gate, request, tool = self._gate, call.request, None
        can_ask = elicitation.is_supported(request.client.capabilities) and (
            request.client.is_stateless or request.elicit is not None
        )
        approve = partial(self._ask, call) if can_ask else None
        try:
            name = self._tool_list.gate_name(request.params["name"])
            tool = gate.find(name)[0]
            args = fit_arguments(request.params.get("arguments"), tool.input_schema)
            with Run(gate, "mcp", approve=approve, reads=request.reads) as run:
                on_progress = partial(self._report_progress, call)
                data = run.invoke(name, args, cancelled=call.cancelled, on_progress=on_progress)
            text_only = wants_text_only(request.client.name)
            return results.success(tool, data, run.id, gate.masker, text_only=text_only)
        except ProtocolError:
            raise
        except BaseException as error:
            failure = explain(error)
            # The gate's own refusals are not a page's words, and the model is to heed them.
            is_own_refusal = failure.code == Code.DENIED
            return results.failure(None if is_own_refusal else tool, failure, gate.masker)

    def _report_progress(self, call: _PendingCall, done: int, total: int | None, message: str) -> None:
        if done > call.last_progress and not call.reply.done():  # The protocol wants it to rise.
            call.last_progress = done
            text = results.encodable(self._gate.masker.text(message))
            call.request.report_progress(done, total, text or None)

    def _ask(self, call: _PendingCall, question: Question) -> Answer:
        """Put a question to the client's user, and block the call's thread until the answer comes."""
        form = elicitation.form(question, call.request.client.name)
        if call.request.elicit and not call.request.client.is_stateless:
            answer = call.answer = call.request.elicit(form)
        else:
            answer = call.answer = Future()
            self._suspend(call, form)
        if call.cancelled.is_set():
            answer.cancel()
        try:
            return elicitation.to_answer(answer.result(ANSWER_SECONDS))
        except TimeoutError:
            answer.cancel()
            message = f"nobody answered within {ANSWER_SECONDS // 60} minutes"
            raise DeskhandError(Code.DENIED, message, "call it again when the user is there") from None
        except CancelledError:
            raise DeskhandError(Code.INTERRUPTED, "the call was cancelled before it was approved") from None
        except ProtocolError:
            message = f"the client failed to ask the user: {'; '.join(question.reasons)}"
            hint = "the user can allow it with --mode auto or `deskhand policy allow`"
            raise DeskhandError(Code.DENIED, message, hint) from None

    def _suspend(self, call: _PendingCall, form: Data) -> None:
        """End the request with a question, which is how a server elicits from protocol 2026-07-28 on.

        The client sends the request again with the answer. The call's thread waits meanwhile, because running
        the call again would repeat what it did before it asked.
        """
        state = secrets.token_urlsafe()
        with self._suspended_lock:
            if len(self._suspended) >= MAX_SUSPENDED:
                self._suspended.pop(next(iter(self._suspended))).cancel()
            self._suspended[state] = call
        questions = {_INPUT_KEY: {"method": "elicitation/create", "params": form}}
        result = {"resultType": "input_required", "inputRequests": questions, "requestState": state}
        settle(call.reply, result)

    def _resume(self, request: ClientRequest, reply: Future[Data]) -> None:
        """Find the suspended call that `requestState` names, and give it the user's answer."""
        state = str(request.params["requestState"])
        with self._suspended_lock:
            call = self._suspended.get(state)
            if call is None or _name_and_arguments(call.request) != _name_and_arguments(request):
                message = (
                    "requestState is not that of an open question about this call; send the call without it"
                )
                raise ProtocolError(INVALID_PARAMS, message)
            del self._suspended[state]
        call.attach(request, reply)
        settle(call.answer, as_object(request.params.get("inputResponses")).get(_INPUT_KEY))


def _name_and_arguments(request: ClientRequest) -> tuple[str, Any]:
    return request.params["name"], request.params.get("arguments") or {}
