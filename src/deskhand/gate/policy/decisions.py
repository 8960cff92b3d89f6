"""Decides whether a call runs, asks or is denied."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice
from pathlib import Path

from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.policy import approval, choices, reasons, rules, scope, sensitive
from deskhand.gate.policy.approval import Choice
from deskhand.gate.policy.reasons import ApprovalReason, Exposure, PolicyRequest
from deskhand.gate.policy.rules import Action, Rule, RuleFile, Subject
from deskhand.gate.workspace import Workspace
from deskhand.home import LOCATION_PREFIX
from deskhand.i18n import msg
from deskhand.redaction import passwords
from deskhand.redaction.keys import Masker

MAX_REASONS = 8
_VOLUME_STORE = f"/{LOCATION_PREFIX}"  # the part of the undo store that lies on another volume
_LEFT_TO_THE_CLIENT = ("mode", "deletion")  # the reasons to ask that `serve --client-asks` lifts


class Mode(StrEnum):
    """Sets how much a gate does without asking."""

    READ_ONLY = "read-only"
    ASK = "ask"
    AUTO = "auto"


@dataclass(frozen=True)
class Decision:
    """Holds the policy's verdict on a call, with its reasons and the rules that would change it."""

    action: Action
    rule: str  # what decided, for the audit
    reasons: tuple[str, ...] = ()
    hint: str = ""
    grants: tuple[Rule, ...] = ()  # the narrowest rules that would let such a call run unasked
    lasting: tuple[Rule, ...] = ()  # those that may be kept, as a schedule does
    offers: tuple[Choice, ...] = ()  # the answers that outlast the call
    loses_files: bool = False  # a reason names files that undo cannot keep
    tries_first: bool = False  # the command is tried read-only, and asks only if that is not enough


class Policy:
    """Weighs the user's rules, the workspace's rules, the task's scope and the built-in reasons to ask."""

    def __init__(self, workspace: Workspace, home: Path, masker: Masker) -> None:
        self._masker = masker
        self._workspace = workspace
        self._root = workspace.root
        self._home = home
        self._home_prefix = f"{home.as_posix()}/".lower()
        self._stores = tuple(f"{store.as_posix()}/".lower() for store in sensitive.credential_stores())
        self._own = RuleFile(home / "policy.toml", self._root, ("allow", "ask", "deny"))
        self._local = RuleFile(self._root / sensitive.WORKSPACE_POLICY, self._root, ("ask", "deny"))
        self._remembered: dict[str, Rule] = {}
        self._rules: dict[str, Rule] = {}
        self.scope: scope.TaskScope | None = None  # a brief's, while its run works
        self.client_asks = False  # an MCP client has put each call to its user before it arrives
        self.widens_answers = True  # an answer may cover a program or all edits, and not just what was asked
        self.exposure = Exposure(workspace, lambda path: not self.hides(path))

    def decide(
        self, tool: str, intent: Intent, mode: Mode, created: Callable[[Path], bool] = lambda _: False
    ) -> Decision:
        """Allow a call, deny it, or say why it must ask. `created` tells whether the run made a file."""
        self._refresh()
        request = PolicyRequest(tool, intent, self._workspace)
        if self._reaches_home(request):
            return Decision(
                "deny",
                msg("built in: home"),
                (msg("no tool reaches deskhand's home"),),
                msg("nothing lifts this"),
            )
        if self.scope and (breaches := tuple(islice(self.scope.breaches(request), MAX_REASONS))):
            return Decision("deny", scope.SCOPE_RULE, breaches, self.scope.hint)
        restrictions = self._restrictions(request)
        for label, rule, _subject in restrictions:
            if rule.action == "deny":
                return Decision(
                    "deny",
                    label,
                    (msg("denied by {label}", label=label),),
                    msg("only a change to that rule lifts this"),
                )

        found = [
            ApprovalReason(label, msg("{label} asks", label=label), subject)
            for label, _, subject in restrictions
        ]
        found += reasons.of_any_mode(request, self._is_secret, created)
        found += self.exposure.reasons_to_ask(request)
        if mode != Mode.AUTO:
            found += reasons.of_strict_modes(request, reading_is_free=mode == Mode.ASK)
        if self.scope and found and mode != Mode.READ_ONLY:
            found = [reason for reason in found if not self.scope.preapproves(reason, request)]
            if not found:
                return Decision("allow", scope.SCOPE_RULE)
        may_be_left = self.client_asks and found and mode != Mode.READ_ONLY
        if may_be_left and reasons.is_plain_file_change(request, self._home):
            found = [reason for reason in found if reason.kind not in _LEFT_TO_THE_CLIENT]
            if not found:
                return Decision("allow", msg("the client asks"))
        return self._weigh(reasons.with_groups(found, request, self._home), request, mode)

    def remember(self, allowed: Sequence[Rule], *, always: bool) -> None:
        """Allow such calls until the gate closes, or from now on in this workspace."""
        self._remembered = self._remembered | {
            msg("approved earlier ({rule})", rule=rule): rule for rule in allowed
        }
        # An ask rule beats any allow rule, so an answer to one is not worth saving.
        lasting = [rule for rule in allowed if rule.only not in self._rules]
        if always and lasting:
            here = {"workspace": rules.spell_path(str(self._root))}
            rules.append(self._own.path, (rule.model_copy(update=here) for rule in lasting))

    def forget(self) -> None:
        """Drop what was allowed for the chat."""
        self._remembered = {}

    def action_on(self, tool: str, path: Path) -> Action:
        """Return what auto mode would do with a call that only names the path."""
        return self.decide(tool, Intent(Effect.READ, (PathUse(path, Access.INSPECT),)), Mode.AUTO).action

    def may_read(self, tool: str, path: Path) -> bool:
        """Tell whether a file met in the course of a call, as in a search, may be read unasked."""
        subject = Subject(tool, path)
        if self._is_in_home(path) or self._restricts(subject):
            return False
        return not self._is_secret(path) or bool(self._lifted_by(ApprovalReason("secret", "", subject)))

    def hides(self, path: Path) -> bool:
        """Tell whether a command must not see the file."""
        return not self.may_read("execute_command", path)

    def hides_version(self, path: Path, *, is_secret: bool) -> bool:
        """Tell whether a command must not see a version in git, which `is_secret` by its own content."""
        subject = Subject("execute_command", path)
        return self._restricts(subject) or (
            is_secret and not self._lifted_by(ApprovalReason("secret", "", subject))
        )

    def shares_secrets(self, tool: str, command: str) -> bool:
        """Tell whether rules lift `secret` for each part of a command, which then gets the variables."""
        subjects = PolicyRequest(tool, Intent(command=command), self._workspace).whole(reading_parts=False)
        return all(self._lifted_by(ApprovalReason("secret", "", subject)) for subject in subjects)

    def guards(self, path: Path) -> bool:
        """Tell whether a rule denies changing the file, or asks first."""
        return any(self._restricts(Subject(tool, path)) for tool in ("execute_command", "write_file"))

    def path_rules(self) -> list[Rule]:
        """Return the deny and ask rules that are about files."""
        return [
            rule for rule in self._rules.values() if rule.action != "allow" and (rule.path or rule.suffix)
        ]

    def read_filter(self, tool: str) -> Callable[[str], bool]:
        """Return `may_read` as a test for many paths, most of which it passes at a glance."""
        is_suspect = self.name_filter()
        return lambda path: not is_suspect(path) or self.may_read(tool, Path(path))

    def denied_places(self) -> list[Path]:
        """Return the existing files and folders that a restricting rule names whole."""
        places = (rule.place(self._root) for rule in self.path_rules())
        return [place for place in places if place and (self.hides(place) or self.guards(place))]

    def protects(self, paths: Iterable[Path]) -> set[Path]:
        """Return those of the files that a command may not delete unasked."""
        return {
            path
            for path in reasons.protected(paths, self._workspace)
            if not self._lifted_by(ApprovalReason("protected", "", Subject("execute_command", path)))
        }

    def granted_folders(self) -> list[Path]:
        """Return the folders beside the workspace that a rule opens to every tool."""
        self._refresh()
        general = (
            rule
            for rule in self._rules.values()
            if rule.action == "allow"
            and rule.only in (None, "outside")
            and not (rule.tool or rule.suffix or rule.command or rule.domain or rule.app)
        )
        folders = {folder for rule in general if (folder := rule.place(self._root)) and folder.is_dir()}
        return sorted(f for f in folders if not self._workspace.holds(f) and not f.is_relative_to(self._home))

    def _refresh(self) -> None:
        self._rules = (
            self._own.rules() | self._local.rules() | (self.scope.keep_rules() if self.scope else {})
        )

    def _weigh(self, found: list[ApprovalReason], request: PolicyRequest, mode: Mode) -> Decision:
        """Decide a call that no rule denies, by whether each of its reasons to ask is lifted."""
        if found and mode == Mode.READ_ONLY:
            return Decision(
                "deny",
                msg("read-only mode"),
                _reason_texts(found),
                msg("read-only mode forbids it; use --mode ask"),
            )
        lifted = {reason: self._lifted_by(reason) for reason in found}
        left = [reason for reason, label in lifted.items() if not label]
        if not left:
            return Decision("allow", next(iter(lifted.values()), None) or msg("{mode} mode", mode=mode))
        # The files that would be lost come first, so that a long list of reasons cannot crowd them out.
        left.sort(key=lambda reason: reason.kind != "irreversible")
        needed = approval.narrowest(left[:1000], request)
        kind, lasting = left[0].kind, self._lasting(needed)
        if self.widens_answers:
            offers = tuple(filter(self._can_offer, choices.offers(left[:1000], request, lasting)))
        else:
            offers = (Choice("chat", lasting),) if lasting else ()
        return Decision(
            "ask",
            self._label_of(kind),
            _reason_texts(left),
            self._hint(needed),
            needed,
            lasting,
            offers,
            loses_files=kind == "irreversible",
        )

    def _label_of(self, kind: str) -> str:
        """Name what made a call ask, for the audit: an ask rule, the mode or a built-in reason."""
        if kind in self._rules:
            return kind
        return msg("ask mode") if kind == "mode" else msg("built in: {kind}", kind=kind)

    def _lasting(self, needed: tuple[Rule, ...]) -> tuple[Rule, ...]:
        """Return the rules that an answer may keep. A yes to a loss is only about the files it named."""
        kept = tuple(rule for rule in needed if rule.only != "irreversible")
        return kept if len(kept) <= approval.MOST_SHOWN and all(map(self._can_be_kept, kept)) else ()

    def _can_offer(self, choice: Choice) -> bool:
        """Tell whether a question can show all that a choice allows, with no secret in it."""
        plain = (Rule.model_construct(**dict(rule)) for rule in choice.rules if rule.only != rules.UNDOABLE)
        return len(choice.rules) <= approval.MOST_SHOWN and all(map(self._can_be_kept, plain))

    def _can_be_kept(self, rule: Rule) -> bool:
        values, command = rule.model_dump(), rule.command or ""
        holds_secret = self._masker.data(values) != values or passwords.hide_credentials(command) != command
        return approval.can_be_stored(rule) and not holds_secret

    def _hint(self, needed: tuple[Rule, ...]) -> str:
        first = needed[0]
        if first.only in self._rules:
            return msg("or change that rule")
        if all(rule.only == "mode" for rule in needed):
            return msg("or use --mode auto")
        if not self._can_be_kept(first):
            return msg("or add a rule with `deskhand policy allow`")
        command = approval.as_command(first, self._root)
        if first.only == "irreversible":
            return msg(
                "or, to give up every file that such a call cannot keep, now and later, run: {command}",
                command=command,
            )
        return msg("or run: {command}", command=command)

    def _lifted_by(self, reason: ApprovalReason) -> str | None:
        """Return the label of the rule or the earlier answer that lifts a reason to ask."""
        from_ask_rule = reason.kind in self._rules
        candidates = self._remembered if from_ask_rule else self._rules | self._remembered
        return next(
            (label for label, rule in candidates.items() if reason.is_lifted_by(rule, self._root)), None
        )

    def _restrictions(self, request: PolicyRequest) -> list[tuple[str, Rule, Subject]]:
        restricting = {label: rule for label, rule in self._rules.items() if rule.action != "allow"}
        subjects = list(request.subjects()) if restricting else []
        return [
            (label, rule, subject)
            for label, rule in restricting.items()
            for subject in subjects
            if rule.matches(subject, self._root)
        ]

    def _restricts(self, subject: Subject) -> bool:
        return any(rule.matches(subject, self._root) for rule in self.path_rules())

    def name_filter(self) -> Callable[[str], bool]:
        """Return a quick test of an absolute path. A file that fails it is neither hidden nor guarded."""
        tests = [rule.path_test(self._root) for rule in self.path_rules()]
        places = (self._home_prefix, *self._stores)
        named = sensitive.SECRET_NAME.fullmatch

        def is_suspect(native: str) -> bool:
            path = native.replace(os.sep, "/")
            lowered = f"{path.lower()}/"
            if named(path, path.rfind("/") + 1) or lowered.startswith(places) or _VOLUME_STORE in lowered:
                return True
            return bool(tests) and any(test(path) for test in tests)

        return is_suspect

    def _is_secret(self, path: Path) -> bool:
        return f"{path.as_posix()}/".lower().startswith(self._stores) or sensitive.is_secret(path)

    def _is_in_home(self, path: Path) -> bool:
        place = f"{path.as_posix()}/".lower()
        home = self._home_prefix
        return _VOLUME_STORE in place or (place.startswith(home) and not place.startswith(f"{home}memory/"))

    def _reaches_home(self, request: PolicyRequest) -> bool:
        uses = request.intent.uses
        paths = [
            *(use.path for use in uses),
            *(named.path for named in request.named_in_command if named.path),
        ]
        taken = (use.path for use in uses if use.access in (Access.MOVE, Access.DELETE))
        return any(map(self._is_in_home, paths)) or any(self._home.is_relative_to(path) for path in taken)


def _reason_texts(found: list[ApprovalReason]) -> tuple[str, ...]:
    distinct = list(dict.fromkeys(reason.text for reason in found))
    more = len(distinct) - MAX_REASONS
    return (*distinct[:MAX_REASONS], msg("and {more:,} more", more=more)) if more > 0 else tuple(distinct)
