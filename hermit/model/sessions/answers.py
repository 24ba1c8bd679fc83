"""The structured answers that a card can require of an agent, such as a verdict or a plan.

The descriptions of the keys are shown to the model. Hermit validates each answer before using it.
"""

import json
from enum import StrEnum, auto

from hermit.model.cards.plans import in_order
from hermit.model.errors import Refusal
from hermit.model.fields.arguments import read_arguments
from hermit.model.fields.field_types import (
    Choice,
    Flag,
    Integer,
    ListOf,
    Name,
    Nested,
    Text,
    Word,
    key,
)
from hermit.model.fields.records import record
from hermit.model.proposals.candidates import Candidates, EvidenceVerdict, TriageVerdict
from hermit.model.schedules.watch_source import WatchOutput, WatchSource

_LONGEST_DRAFTED = 1000


class AnswerType(StrEnum):
    """The kinds of structured answer, as a card's `delivers` names them."""

    VERDICT = auto()
    SPEC = auto()
    PIECES = auto()
    SWARM = auto()
    ALERTS = auto()
    SUGGESTIONS = auto()
    WATCH = auto()
    CANDIDATES = auto()
    RULING = auto()
    TRIAGE = auto()

    @property
    def makes_work(self) -> bool:
        """Return whether the answer is a plan that creates new cards."""
        return self in (AnswerType.PIECES, AnswerType.SWARM)

    @property
    def needs_no_tools(self) -> bool:
        """Return whether the agent is to give this answer from its brief alone."""
        return self in (AnswerType.CANDIDATES, AnswerType.RULING, AnswerType.TRIAGE)


@record
class ReviewVerdict:
    """A reviewer's answer: whether the work passes, and why."""

    passed: bool = key(Flag(), "True only if the work does all that was asked.")
    reasons: str = key(Text(), "What you checked. If it did not pass, what must change.")


@record
class Spec:
    """A planner's answer that specifies a card: its goal, criteria and exclusions."""

    goal: str = key(Text(), "What must be true for the card to be done, in a sentence or two.")
    acceptance: tuple[str, ...] = key(ListOf(Text()), "Criteria that can each be checked.")
    exclusions: tuple[str, ...] = key(ListOf(Text()), "What is not part of the card.", ())


@record
class PlannedTask:
    """A card that a plan asks Hermit to create."""

    title: str = key(Text(), "What is to be done, in a line.")
    body: str | None = key(Text(), "The details. Its worker knows little else.", None)
    assignee: str | None = key(Name(), "A profile. Default: that of the whole card.", None)
    project: str | None = key(Name(), "A project. Default: that of the whole card.", None)


@record
class Piece(PlannedTask):
    """A planned card that can depend on other pieces of the same plan."""

    name: str = key(Word(), "A short name, by which other pieces wait for this one.")
    after: tuple[str, ...] = key(ListOf(Word()), "The pieces that must be done first.", ())


@record
class Pieces:
    """A planner's answer that splits a card into smaller cards."""

    pieces: tuple[Piece, ...] = key(ListOf(Nested(Piece)), "The cards that the work is split into.")

    def in_order(self) -> list[Piece]:
        """Return the pieces, each after those that it waits for.

        Raises `Refusal` for a repeated or unknown name, and for a cycle.
        """
        by_name = {piece.name: piece for piece in self.pieces}
        if len(by_name) < len(self.pieces):
            raise Refusal("two pieces have the same name; give each its own")
        order = in_order({piece.name: piece.after for piece in self.pieces}, "piece")
        return [by_name[name] for name in order]


@record
class Swarm:
    """A planner's answer with cards that run in parallel, and one that checks their work."""

    workers: tuple[PlannedTask, ...] = key(
        ListOf(Nested(PlannedTask)), "Cards that can all run at once."
    )
    verifier: PlannedTask = key(Nested(PlannedTask), "The card that checks what they all did.")


@record
class Alert:
    """One thing that needs the operator, which an agent found during a heartbeat."""

    name: str = key(Name(), "A few words that stay the same for as long as it lasts.")
    text: str = key(Text(), "What needs the operator, in a line.")


@record
class Alerts:
    """An agent's answer to the heartbeat's checklist."""

    alerts: tuple[Alert, ...] = key(ListOf(Nested(Alert)), "All that is amiss now, if any.", ())


@record
class SuggestedCard:
    """A piece of work that an agent suggests to the operator."""

    title: str = key(Text(), "What could be done, in a line.")
    body: str | None = key(Text(), "Why, and the details.", None)


@record
class SuggestedCards:
    """An agent's answer when it is asked to find work worth doing."""

    suggestions: tuple[SuggestedCard, ...] = key(
        ListOf(Nested(SuggestedCard)), "The best first.", ()
    )


@record
class WatchDraft(WatchSource):
    """A watch that an agent has drafted for the operator to approve.

    It has no `run` and no profile, so its one command is all that there is to approve.
    """

    name: str = key(Name(), "A word or two, for its file.")
    title: str | None = key(Text(), "What a change means, in a line.", None)
    body: str | None = key(Text(), "With `makes: card`, what the agent is to do.", None)

    def check(self) -> None:
        """Raise `Refusal` if the draft is invalid, or its command is too hard to read."""
        if fault := self.fault():
            raise Refusal(f"in the answer, {fault[1]}")
        if self.body and self.makes is WatchOutput.NOTICE:
            raise Refusal("a notice has no `body`; leave it out, or give `makes: card`")
        if len(self.subject) > _LONGEST_DRAFTED or not self.subject.isprintable():
            limit = f"one line of at most {_LONGEST_DRAFTED:,} visible characters"
            raise Refusal(f"`{self.kind}` must be {limit}, since the operator has to read it")


_Reflecting = Candidates | EvidenceVerdict | TriageVerdict
Answer = ReviewVerdict | Spec | Pieces | Swarm | Alerts | SuggestedCards | WatchDraft | _Reflecting

RECORDS: dict[AnswerType, type[Answer]] = {
    AnswerType.VERDICT: ReviewVerdict,
    AnswerType.SPEC: Spec,
    AnswerType.PIECES: Pieces,
    AnswerType.SWARM: Swarm,
    AnswerType.ALERTS: Alerts,
    AnswerType.SUGGESTIONS: SuggestedCards,
    AnswerType.WATCH: WatchDraft,
    AnswerType.CANDIDATES: Candidates,
    AnswerType.RULING: EvidenceVerdict,
    AnswerType.TRIAGE: TriageVerdict,
}


@record
class ExpectedAnswer:
    """The answer that a session must give, and its bounds."""

    shape: AnswerType = key(Choice(AnswerType), "What sort of answer.")
    assignees: tuple[str, ...] = key(ListOf(Name()), "Whom a plan may give cards to.", ())
    projects: tuple[str, ...] = key(ListOf(Word()), "The projects that a plan may name.", ())
    most_cards: int = key(Integer(), "How many cards a plan may make.", 0)
    reads_chat: bool = key(Flag(), "Its brief has chat, so its prose is not committed.", False)


def read_answer(asked: ExpectedAnswer, text: str | None) -> Answer:
    """Parse and validate an agent's JSON answer, or raise `Refusal` with what to correct."""
    try:
        given = json.loads(text or "null")
    except (ValueError, RecursionError) as error:
        raise Refusal(f"the answer is not JSON: {error}") from None
    answer = read_arguments(RECORDS[asked.shape], given, "the answer")
    if isinstance(answer, Pieces):
        _check_tasks(asked, [*answer.in_order()])
    elif isinstance(answer, Swarm):
        _check_tasks(asked, [*answer.workers, answer.verifier])
    elif isinstance(answer, WatchDraft):
        answer.check()
    elif isinstance(answer, Candidates):
        for flow in filter(None, (each.flow for each in answer.candidates)):
            flow.check()
    return answer


def _check_tasks(asked: ExpectedAnswer, tasks: list[PlannedTask]) -> None:
    if len(tasks) > asked.most_cards:
        limit = f"there is room for {asked.most_cards} (max_created_cards, max_created_depth)"
        raise Refusal(f"the plan makes {len(tasks)} cards, and {limit}")
    for task in tasks:
        if task.project and task.project not in asked.projects:
            choice = f"choose from {', '.join(asked.projects)}" if asked.projects else "name none"
            raise Refusal(f"the plan names the unknown project {task.project}; {choice}")
        if task.assignee and task.assignee not in asked.assignees:
            cause = f"the plan names the unknown profile {task.assignee}"
            raise Refusal(f"{cause}; choose from {', '.join(asked.assignees)}")
