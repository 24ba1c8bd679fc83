"""Finds the jobs that were done by hand at least three times, each of which could be a flow.

A *job* is a finished card together with all the cards that are linked to it by `parents`. So a
card that was split into pieces is one job, however alike its pieces are.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from hermit.model.cards.card import OWN_SOURCES, Card, Entry
from hermit.model.cards.events import EventType, Stage
from hermit.model.cards.plans import in_order
from hermit.model.errors import Refusal
from hermit.model.flows.flow import Flow
from hermit.model.proposals.evidence import masked, share_words, words_in
from hermit.model.rules.permissions import lineage
from hermit.model.sessions.session import Session

LEAST_REPEATS = 3
MOST_COMPARED = 300  # of the latest sessions
_FEWEST_WORDS = 6  # that a worker's account must have to be compared
_AUTOMATED = ("routine:", "watch:", "pack:", "flow:")


class Job(NamedTuple):
    """One time that a job was done."""

    steps: list[Entry]  # parents first
    sessions: dict[str, Session]  # that completed the steps, by card, oldest first
    asked: frozenset[str]  # the words of what its cards asked for
    reported: frozenset[str]  # the words of its last worker's account, if that is long enough

    @property
    def last_session(self) -> Session:
        return list(self.sessions.values())[-1]

    def is_like(self, other: "Job") -> bool:
        """Return whether two jobs were asked for, or reported, in mostly the same words."""
        return share_words(self.asked, other.asked) or share_words(self.reported, other.reported)


def repeated_jobs(
    sessions: Sequence[Session], cards: Mapping[str, Entry], flows: Iterable[Flow]
) -> list[list[Job]]:
    """Return each group of at least three jobs that are alike, with its oldest job first.

    `sessions` are oldest first. A job is left out if one of `flows` already has its steps.
    """
    written = [_headings(flow.cards().values()) for flow in flows]
    groups: list[list[Job]] = []
    for job in _jobs(sessions[-MOST_COMPARED:], cards):
        headings = _headings(each.card for each in job.steps)
        if not any(share_words(headings, each) for each in written):
            group = next((each for each in groups if job.is_like(each[0])), None)
            if group is None:
                groups.append(group := [])
            group.append(job)
    return [group for group in groups if len(group) >= LEAST_REPEATS]


def flow_behind(session: Session, cards: Mapping[str, Entry]) -> str | None:
    """Return the flow whose step a session worked on, or whose worker created that card."""
    entry = cards.get(session.card)
    makers = [entry, *map(cards.get, lineage(entry))] if entry else []
    named = session.source.removeprefix("flow:") if session.source.startswith("flow:") else None
    return next((each.flow for each in makers if each and each.flow), named)


def is_by_hand(session: Session, cards: Mapping[str, Entry]) -> bool:
    """Return whether a session completed work that no routine, watch, pack or flow had set up."""
    is_work = session.outcome is EventType.COMPLETED and session.stage is Stage.WORK
    is_automated = session.source.startswith(_AUTOMATED) or session.source in OWN_SOURCES
    return is_work and not (is_automated or session.is_chat or flow_behind(session, cards))


def account_of(session: Session) -> frozenset[str]:
    """Return the words in which a worker described its work, or none if they are too few."""
    words = words_in(masked(" ".join([*session.progress, session.summary or ""])))
    return words if len(words) >= _FEWEST_WORDS else frozenset()


def _jobs(sessions: Sequence[Session], cards: Mapping[str, Entry]) -> list[Job]:
    """Return the finished jobs that these sessions worked on, in the order that they ended."""
    completed = {each.card: each for each in sessions if is_by_hand(each, cards)}
    jobs = []
    for linked in _linked_cards(completed, cards):
        steps = {id: each for id, each in linked.items() if not each.card.plan_for}
        is_finished = all(each.satisfies_children and not each.flow for each in steps.values())
        worked = {id: session for id, session in completed.items() if id in steps}
        is_one_command = len(steps) == 1 and all(each.card.run for each in steps.values())
        if worked and is_finished and not is_one_command and (ordered := _parents_first(steps)):
            reported = account_of(list(worked.values())[-1])
            jobs.append(Job(ordered, worked, _asked(ordered), reported))
    return sorted(jobs, key=lambda job: job.last_session.ended_at or job.last_session.started_at)


def _linked_cards(ids: Iterable[str], cards: Mapping[str, Entry]) -> Iterator[dict[str, Entry]]:
    """Yield each set of cards that `parents` connect with one of these, once."""
    links = defaultdict(list)
    for entry in cards.values():
        for parent in entry.card.parents:
            links[parent].append(entry.id)
            links[entry.id].append(parent)
    seen: set[str] = set()
    for first in ids:
        found, waiting = {}, [first]
        while waiting:
            if (id := waiting.pop()) in cards and id not in seen:
                seen.add(id)
                found[id] = cards[id]
                waiting += links[id]
        if found:
            yield found


def _parents_first(steps: Mapping[str, Entry]) -> list[Entry]:
    """Return the steps in order, or none if an edit has left them waiting for each other."""
    links = {id: [p for p in each.card.parents if p in steps] for id, each in steps.items()}
    try:
        return [steps[id] for id in in_order(links, "card")]
    except Refusal:
        return []


def _asked(steps: Sequence[Entry]) -> frozenset[str]:
    """Return the words of a job's cards, without those of pieces that a planner made up."""
    split = [e for e in steps if any(each.event is EventType.DECOMPOSED for each in e.card.log)]
    asking = [each.card for each in split or steps]
    return _headings(asking).union(*(words_in(masked(card.body or "")) for card in asking))


def _headings(cards: Iterable[Card]) -> frozenset[str]:
    """Return the words of the cards' titles and commands, without numbers."""
    return frozenset().union(*(words_in(masked(f"{c.title} {c.run or ''}")) for c in cards))
