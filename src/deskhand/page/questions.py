"""Puts the questions of the policy and of the agent on the board, and waits for a tab to answer them."""

import os
import queue
from contextlib import suppress
from typing import Any, cast

from deskhand.agent.plans import Brief, PlanReview, User
from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError
from deskhand.gate.policy.approval import Answer, AnswerKind, Question
from deskhand.i18n import msg, translate
from deskhand.page.board import Board
from deskhand.page.worker import TICK_SECONDS, TaskWorker

_LASTING = ("chat", "undoable", "always")


class OpenQuestions:
    """Asks whoever has the page open. The first answer from any tab counts."""

    def __init__(self, board: Board, worker: TaskWorker) -> None:
        self._board, self._worker = board, worker
        self._waiting: dict[str, queue.SimpleQueue[tuple[str, str]]] = {}
        self.user = User(self._answer_model, self._review, self._go_on)

    def approve(self, question: Question) -> Answer:
        """Ask whether a call may run."""
        labels = {each.answer: each.label for each in question.choices} | {"no": msg("No")}
        preview = translate(question.preview).rstrip("\n") or to_json(question.args)
        choice, words = self._ask(
            "approval", labels, tool=question.tool, reasons=question.reasons, preview=preview
        )
        return Answer(cast(AnswerKind, choice), words if choice == "no" else "")

    def answer(self, id: str, choice: str, words: str = "") -> None:
        """Answer an open question with one of the choices that it offers."""
        asked = self._board.get(f"question/{id}")
        if asked and choice not in (each["answer"] for each in asked["choices"]):
            raise DeskhandError(Code.INVALID_ARGS, msg("The question does not offer that answer."))
        if not (waiting := self._waiting.pop(id, None)):
            raise DeskhandError(Code.NOT_FOUND, msg("That question has already been answered."))
        waiting.put((choice, words.strip()))

    def _answer_model(self, question: str) -> str:
        return self._ask("question", {"answer": msg("Answer")}, text=question)[1]

    def _review(self, brief: Brief) -> PlanReview:
        labels = {"approve": msg("Go ahead"), "revise": msg("Change the plan"), "reject": msg("No")}
        choice, words = self._ask("plan", labels, preview=brief.describe())
        if choice == "approve":
            return PlanReview("approve", brief=brief)
        return PlanReview("revise" if choice == "revise" else "reject", words)

    def _go_on(self, reason: str) -> bool:
        return self._ask("limit", {"once": msg("Go on"), "no": msg("No")}, reasons=[reason])[0] == "once"

    def _ask(self, kind: str, labels: dict[Any, str], **shown: Any) -> tuple[str, str]:
        """Show a question until it is answered. Returns the choice, and the words typed with it."""
        id = os.urandom(8).hex()
        answers = self._waiting.setdefault(id, queue.SimpleQueue())
        choices = [
            {"answer": answer, "label": label, "lasts": answer in _LASTING}
            for answer, label in labels.items()
        ]
        try:
            self._board.put(f"question/{id}", {"id": id, "kind": kind, "choices": choices, **shown})
            while not self._worker.is_closing:
                with suppress(queue.Empty):
                    return answers.get(timeout=TICK_SECONDS)
            raise DeskhandError(
                Code.INTERRUPTED, msg("deskhand was closed before the question was answered.")
            )
        finally:
            self._waiting.pop(id, None)
            self._board.put(f"question/{id}", None)
