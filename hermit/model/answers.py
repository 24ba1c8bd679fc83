"""Structured answers: a verdict or a plan. Code checks each before anything follows from it."""

import json
from enum import StrEnum, auto
from graphlib import CycleError, TopologicalSorter

from hermit.model.arguments import read_arguments
from hermit.model.candidates import Candidates, Ruling, Triage
from hermit.model.errors import Refusal, did_you_mean
from hermit.model.forms import Choice, Flag, ListOf, Name, Nested, Text, Whole, Word, key
from hermit.model.records import record
from hermit.model.watched import Makes, Watched

_LONGEST_DRAFTED = 1000


class Shape(StrEnum):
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
        return self in (Shape.PIECES, Shape.SWARM)

    @property
    def needs_no_tools(self) -> bool:
        """Its brief holds all that it is to go by."""
        return self in (Shape.CANDIDATES, Shape.RULING, Shape.TRIAGE)


@record
class Verdict:
    passed: bool = key(Flag(), "True only if the work does all that was asked.")
    reasons: str = key(Text(), "What you checked. If it did not pass, what must change.")


@record
class Spec:
    goal: str = key(Text(), "What must be true for the card to be done, in a sentence or two.")
    acceptance: tuple[str, ...] = key(ListOf(Text()), "Criteria that can each be checked.")
    exclusions: tuple[str, ...] = key(ListOf(Text()), "What is not part of the card.", ())


@record
class Task:
    title: str = key(Text(), "What is to be done, in a line.")
    body: str | None = key(Text(), "The details. Its worker knows little else.", None)
    assignee: str | None = key(Name(), "A profile. Default: that of the whole card.", None)


@record
class Piece(Task):
    name: str = key(Word(), "A short name, by which other pieces wait for this one.")
    after: tuple[str, ...] = key(ListOf(Word()), "The pieces that must be done first.", ())


@record
class Pieces:
    pieces: tuple[Piece, ...] = key(ListOf(Nested(Piece)), "The cards that the work is split into.")

    def in_order(self) -> list[Piece]:
        """Each comes after those that it waits for."""
        by_name = {piece.name: piece for piece in self.pieces}
        if len(by_name) < len(self.pieces):
            raise Refusal("two pieces have the same name; give each its own")
        for piece in self.pieces:
            if unknown := [name for name in piece.after if name not in by_name]:
                hint = did_you_mean(unknown[0], by_name)
                raise Refusal(f"{piece.name} comes after {unknown[0]}, which is no piece{hint}")
        sorter = TopologicalSorter({piece.name: piece.after for piece in self.pieces})
        try:
            return [by_name[name] for name in sorter.static_order()]
        except CycleError as error:
            cycle = " → ".join(error.args[1])
            raise Refusal(f"the pieces wait for each other in a cycle: {cycle}") from None


@record
class Swarm:
    workers: tuple[Task, ...] = key(ListOf(Nested(Task)), "Cards that can all run at once.")
    verifier: Task = key(Nested(Task), "The card that checks what they all did.")


@record
class Alert:
    name: str = key(Name(), "A few words that stay the same for as long as it lasts.")
    text: str = key(Text(), "What needs the operator, in a line.")


@record
class Alerts:
    alerts: tuple[Alert, ...] = key(ListOf(Nested(Alert)), "All that is amiss now, if any.", ())


@record
class Suggestion:
    title: str = key(Text(), "What could be done, in a line.")
    body: str | None = key(Text(), "Why, and the details.", None)


@record
class Suggestions:
    suggestions: tuple[Suggestion, ...] = key(ListOf(Nested(Suggestion)), "The best first.", ())


@record
class WatchDraft(Watched):
    """It has no `run` and no profile, so its one command is all that there is to approve."""

    name: str = key(Name(), "A word or two, for its file.")
    title: str | None = key(Text(), "What a change means, in a line.", None)
    body: str | None = key(Text(), "With `makes: card`, what the agent is to do.", None)

    def check(self) -> None:
        if fault := self.fault():
            raise Refusal(f"in the answer, {fault[1]}")
        if self.body and self.makes is Makes.NOTICE:
            raise Refusal("a notice has no `body`; leave it out, or give `makes: card`")
        if len(self.subject) > _LONGEST_DRAFTED or not self.subject.isprintable():
            limit = f"one line of at most {_LONGEST_DRAFTED:,} visible characters"
            raise Refusal(f"`{self.kind}` must be {limit}, since the operator has to read it")


_Reflecting = Candidates | Ruling | Triage
Answer = Verdict | Spec | Pieces | Swarm | Alerts | Suggestions | WatchDraft | _Reflecting

RECORDS: dict[Shape, type[Answer]] = {
    Shape.VERDICT: Verdict,
    Shape.SPEC: Spec,
    Shape.PIECES: Pieces,
    Shape.SWARM: Swarm,
    Shape.ALERTS: Alerts,
    Shape.SUGGESTIONS: Suggestions,
    Shape.WATCH: WatchDraft,
    Shape.CANDIDATES: Candidates,
    Shape.RULING: Ruling,
    Shape.TRIAGE: Triage,
}


@record
class Asked:
    """The answer that a session must give, and its bounds."""

    shape: Shape = key(Choice(Shape), "What sort of answer.")
    assignees: tuple[str, ...] = key(ListOf(Name()), "Whom a plan may give cards to.", ())
    most_cards: int = key(Whole(), "How many cards a plan may make.", 0)


def read_answer(asked: Asked, text: str | None) -> Answer:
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
    return answer


def _check_tasks(asked: Asked, tasks: list[Task]) -> None:
    if len(tasks) > asked.most_cards:
        limit = f"there is room for {asked.most_cards} (max_created_cards, max_created_depth)"
        raise Refusal(f"the plan makes {len(tasks)} cards, and {limit}")
    for task in tasks:
        if task.assignee and task.assignee not in asked.assignees:
            cause = f"the plan names the unknown profile {task.assignee}"
            raise Refusal(f"{cause}; choose from {', '.join(asked.assignees)}")
