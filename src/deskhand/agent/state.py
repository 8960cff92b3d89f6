"""Where a conversation stands. It follows from the events alone, so a crash loses none of it."""

from dataclasses import dataclass, field

from deskhand import events
from deskhand.agent.context import MessageHistory
from deskhand.agent.long_results import POINTER
from deskhand.agent.plans import Brief, Source
from deskhand.envelope import to_json
from deskhand.errors import Code
from deskhand.gate.gate import Gate
from deskhand.gate.intent import Effect

RELIEF_STEPS = 5  # the most that the planner takes for one step that the worker could not make

_ITEM = """\
That task is split into parts. Do only this part, for this one item; the other items are seen to.
Item: {item}
To do: {instruction}
Then say in one line what you did, or why you could not."""


@dataclass
class JobItem:
    name: str
    history: MessageHistory
    steps: int = 0
    last_outcome: str = "ok"  # of its latest call


@dataclass
class ForEachJob:
    started: events.JobStarted
    ledger: list[events.ItemEnded] = field(default_factory=list)
    item: JobItem | None = None


@dataclass
class TaskState:
    text: str = ""
    reviewed: bool = False  # whether its plans need approval
    planning: bool = False
    proposal: Brief | None = None
    supplied: Brief | None = None  # the user's own, of which a planner may change only the steps
    brief: Brief | None = None
    source: Source = "planner"
    question: str | None = None
    job: ForEachJob | None = None
    failures: int = 0  # in a row
    escalations: int = 0
    relief: int = 0  # steps left to the planner


class AgentState:
    """One for each gate, so that the loop's own tools can see it: `gate.resource(Course)`."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self.clear()

    def clear(self) -> None:
        self.events: list[events.Event] = []
        self.history = MessageHistory(self._changes)
        self.task = TaskState()
        self.call_ids: set[str] = set()
        self.seen_locally = False
        self.has_cut_result = False

    @property
    def item(self) -> JobItem | None:
        return self.task.job.item if self.task.job else None

    @property
    def current(self) -> MessageHistory:
        """What the next request is to hold."""
        return self.item.history if self.item else self.history

    def apply(self, event: events.Event) -> None:
        if isinstance(event, events.TextDelta | events.Progress):
            return
        self.events.append(event)
        if isinstance(event, events.Started):
            self.task = TaskState(event.task, event.plan == "reviewed", event.plan != "none")
        elif isinstance(event, events.CallEnded | events.JobEnded | events.Reminded):
            self.has_cut_result |= POINTER in event.text
        self.current.apply(event)
        if self.item and isinstance(event, events.Resumed | events.Answered | events.Compacted):
            self.history.apply(event)  # the user's words hold for the later items too
        self._follow_plan(event)
        self._follow_job(event)
        self._follow_trouble(event)

    def _follow_plan(self, event: events.Event) -> None:
        task = self.task
        match event:
            case events.Asked():
                task.question = event.question
            case events.Answered():
                task.question = None
            case events.Proposed():
                task.proposal = Brief.model_validate(event.brief)
            case events.Declined():
                task.proposal = None
            case events.Resumed() if event.correction:
                task.proposal = None
            case events.Briefed():
                task.brief, task.source, task.proposal = Brief.model_validate(event.brief), event.source, None
                is_opening = event.source == "file" and task.supplied is None
                task.supplied = task.brief if is_opening else task.supplied
                task.planning &= is_opening
                self.history.brief(task.brief.describe(), settled=not task.planning)
            case events.Escalated(replan=True):
                task.planning = True

    def _follow_job(self, event: events.Event) -> None:
        job = self.task.job
        match event:
            case events.JobStarted():
                self.task.job = ForEachJob(event)
            case events.ItemStarted() if job:
                text = _ITEM.format(item=to_json(event.item), instruction=job.started.instruction)
                brief = self.task.brief  # its steps are not for an item, but its limits are
                text += f"\nLimits: {'; '.join(brief.limits)}" if brief and brief.limits else ""
                job.item = JobItem(event.item, self.history.branch(text))
            case events.Replied() if self.item:
                self.item.steps += 1
            case events.CallEnded() if self.item and event.outcome != Code.INTERRUPTED:
                self.item.last_outcome = event.outcome
            case events.ItemEnded() if job:
                job.ledger.append(event)
                job.item = None
            case events.JobEnded():
                self.task.job = None

    def _follow_trouble(self, event: events.Event) -> None:
        task = self.task
        match event:
            case events.Replied():
                self.call_ids.update(call.id for call in event.calls)
                self.seen_locally |= event.local
                task.relief = max(task.relief - 1, 0)
            case events.CallEnded(outcome="ok"):
                task.failures = 0
                task.relief = 0 if self._changes(event.tool) else task.relief
            # A refusal is the user's or the policy's, and no stronger model should get round it.
            case events.CallEnded() if event.outcome not in (Code.DENIED, Code.INTERRUPTED):
                task.failures += 1
            case events.Reminded():
                task.failures += 1
            case events.Escalated():
                task.failures, task.relief = 0, 0 if event.replan else RELIEF_STEPS
                task.escalations += 1
            case events.ItemEnded():
                task.failures = task.relief = 0
            case events.Resumed():
                task.failures = task.escalations = task.relief = 0

    def _changes(self, name: str) -> bool:
        tool = self._gate.tools.get(name)
        return tool is None or tool.effect != Effect.READ
