"""Works out the lasting answers that a question offers, and reads the answer that a person types."""

import re
from collections.abc import Sequence
from unicodedata import normalize

from deskhand.gate.policy import approval
from deskhand.gate.policy.approval import Answer, AnswerKind, Choice
from deskhand.gate.policy.reasons import ApprovalReason, PolicyRequest
from deskhand.gate.policy.rules import EDITS, UNDOABLE, ProgramRule, Rule

KEYS: dict[AnswerKind, str] = {"once": "y", "chat": "c", "undoable": "u", "always": "a", "no": "n"}

# An answer about these may cover the program. Those about a login go by their sentence, and stay narrow.
_BY_PROGRAM = ("mode", "network", "no-sandbox")

_WORDS: dict[AnswerKind, str] = {
    "once": (
        r"y|once|(yes|yeah|yep|ok|okay|sure|allow|approve|go ahead|do it)(,? (please|go ahead|do it))?"
        r"|是的?|好的?|好吧|行|对|可以|继续|同意|允许|允許|确认|確認|确定|確定"
    ),
    "chat": r"c|(for )?(this )?chat|本次对话",
    "undoable": r"u|undoable",
    "always": r"a|always( here)?|总是(允许)?|始终(允许)?",
    "no": r"n|no|nope|deny|don'?t|否|不|不要|不行|不是|不用|不好|不可以|不同意|不允许|拒绝|拒絕|取消",
}
_NO_WITH_REASON = re.compile(
    r"(?i)(?:(?:n|no|nope)[\s,.:;!-]+(?!problem|worries)"
    r"|(?=don'?t |do not |不要|别|別)|[否不][\s,.。:]+)(.+)",
    re.S,
)


def offers(
    reasons: Sequence[ApprovalReason], request: PolicyRequest, narrow: tuple[Rule, ...]
) -> tuple[Choice, ...]:
    """Return the answers that outlast a call. `narrow` are the narrowest rules that lift its reasons."""
    for_chat = tuple(dict.fromkeys(_for_chat(it, request) for it in reasons if it.kind != "irreversible"))
    covers_edits = any(rule.only == EDITS for rule in for_chat)
    # What is stored outlives the user's attention, so there only the edits are widened.
    always = tuple(rule for rule in narrow if not (covers_edits and rule.only == "mode"))
    always += tuple(rule for rule in for_chat if rule.only == EDITS)
    found = [Choice("chat", for_chat)] if for_chat else []
    if all(UNDOABLE in reason.groups for reason in reasons):
        found.append(Choice("undoable", (Rule.model_construct(action="allow", only=UNDOABLE),)))
    return (*found, Choice("always", always)) if narrow else tuple(found)


def _for_chat(reason: ApprovalReason, request: PolicyRequest) -> Rule:
    """Make the rule by which the answer "for this chat" lifts one reason."""
    subject = reason.subject
    if EDITS in reason.groups:
        return Rule(action="allow", only=EDITS)
    if subject.program and reason.kind in _BY_PROGRAM and not subject.path:
        command = " ".join(subject.program)
        return ProgramRule(action="allow", command=command, path=subject.output, only=reason.kind)
    return approval.narrowest([reason], request)[0]


def understand(typed: str, offered: Sequence[AnswerKind] = ("once", "no")) -> Answer | None:
    """Read a typed answer, in English or Chinese. Returns None unless it clearly is one of those offered."""
    text = normalize("NFKC", typed).replace("\u2019", "'").strip()
    bare = " ".join(text.lower().strip("[]\"'.!。 ").split())
    for kind in offered:
        if re.fullmatch(_WORDS[kind], bare):
            return Answer(kind)
    refusal = _NO_WITH_REASON.fullmatch(text)
    return Answer("no", text if text.lower().startswith("no ") else refusal[1]) if refusal else None
