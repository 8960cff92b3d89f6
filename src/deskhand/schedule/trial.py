"""Runs a schedule once as its scheduler would, and keeps what is approved meanwhile.

The child reads the entry from its stdin, then writes a JSON object on each line: a `step`, a `question`
to be answered on stdin, and last its `outcome`.
"""

import json
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError
from deskhand.gate.policy.approval import Answer, Approver, Question
from deskhand.gate.policy.rules import Rule
from deskhand.schedule import environment
from deskhand.schedule.entries import Entry, Outcome


class Trial:
    def __init__(self, entry: Entry, approve: Approver | None, on_step: Callable[[str], None]) -> None:
        self._entry = entry
        self._approve = approve
        self._on_step = on_step
        self.allowed: list[Rule] = []
        self.unanswered: list[Question] = []

    def run(self) -> Outcome:
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                [*self._entry.command, "--trial"],
                cwd=Path.home(),
                env=environment.bare(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                encoding="utf-8",
                start_new_session=True,
            ) as child,
        ):
            assert child.stdin
            assert child.stdout
            try:
                outcome = self._converse(child.stdout, child.stdin)
            except BaseException:
                child.terminate()
                raise
            if outcome:
                return outcome
            child.wait()
            errors.seek(0)
            said = errors.read()[-2000:].decode(errors="replace").strip() or f"exit code {child.returncode}"
        message = f"deskhand does not start in a scheduler's bare environment: {said}"
        raise DeskhandError(Code.FAILED, message, "install it so that it needs no variables of your shell")

    def _converse(self, hears: IO[str], says: IO[str]) -> Outcome | None:
        print(self._entry.model_dump_json(), file=says, flush=True)
        for message in map(json.loads, hears):
            if "outcome" in message:
                return Outcome.model_validate(message["outcome"])
            if "question" in message:
                answer = self._answer(message["question"])
                print(to_json([answer.choice, answer.reason]), file=says, flush=True)
            else:
                self._on_step(message["step"])
        return None

    def _answer(self, asked: dict[str, Any]) -> Answer:
        question = Question(**asked)
        if self._approve is None:
            self.unanswered.append(question)
            return Answer("no", "nobody is there to ask")
        lasting = [f"a yes allows, each time this schedule runs: {it}" for it in question.allows]
        reasons = (*question.reasons, *(lasting or ["a yes holds for this trial only"]))
        answer = Answer.of(self._approve(replace(question, reasons=reasons, standing=())))
        if answer.choice == "no":
            return answer
        self.allowed += map(Rule.parse, question.standing)
        return Answer("chat")
