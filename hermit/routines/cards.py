"""Creates a routine's card, either for that routine alone or shared by several."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hermit.actions.cards import cards
from hermit.flows.starting import request_from, start
from hermit.model.board import Board
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import FINISHED, OPERATOR, WATCHER, Event, EventType, Status
from hermit.model.cards.graph import Roots
from hermit.model.errors import Refusal
from hermit.model.schedules.routine import Routine
from hermit.model.text import one_line
from hermit.routines.cursors import cards_of, source_of
from hermit.routines.probe import Probe, setting_for
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft

_SHARED = "These routines are due together. Do each of them, and say in your summary how each went."


class DueRoutine(NamedTuple):
    """A routine that is about to create its card, with what its precheck printed."""

    name: str
    routine: Routine
    output: str = ""  # of its precheck
    force: bool = False  # run it even if it is up to date

    @property
    def card(self) -> Card:
        return self.routine.card(self.name, "Its precheck printed this.", self.output)


def blocking_card(state: HomeState, name: str) -> Entry | None:
    """Return an earlier card of a routine that keeps the routine from creating another.

    That is any open card of the routine that is not in review and has not failed, such as one that
    is queued, is running or waits for an answer.
    """
    not_in_the_way = (*FINISHED, Status.REVIEW)
    open_cards = (each for each in cards_of(state, name) if each.status not in not_in_the_way)
    failed = {each.id for each in failed_cards(state, name)}
    return next((each for each in open_cards if each.id not in failed), None)


def failed_cards(state: HomeState, name: str) -> list[Entry]:
    """Return a routine's cards that have failed, and the steps of its flow that wait for those."""
    roots, own = Roots(state.board), cards_of(state, name)
    failed = {each.id for each in own if each.has_failed}
    stuck = (each for each in own if each.flow_run and each.status is Status.TODO)
    failed |= {each.id for each in stuck if roots.of(each.id) in failed}
    return [each for each in own if each.id in failed]


def batches(board: Board, jobs: Sequence[DueRoutine]) -> list[list[DueRoutine]]:
    """Group due routines by the card that they can share.

    Routines with `batch` share a card only if their cards' other settings agree, so that no setting
    is lost. Their texts, skills, tags, expected results and priorities may differ.
    """
    groups: dict[str, list[DueRoutine]] = {}
    for job in jobs:
        card = job.card
        shares = (
            job.routine.batch and not job.routine.flow and board.reads_briefs(board.assignee(card))
        )
        settings = replace(card, title="", body=None, skills=(), tags=(), expect=(), priority=0)
        same = repr(replace(settings, assignee=board.assignee(card))) if shares else job.name
        groups.setdefault(same, []).append(job)
    return list(groups.values())


def make_card(
    draft: Draft, jobs: Sequence[DueRoutine], by: str, card_id: str | None = None
) -> Entry:
    """Create one card for the due routines, and archive their earlier failed cards.

    For a routine with `flow` this starts a run with the id `card_id`, and returns its first card.
    """
    card = jobs[0].card if len(jobs) == 1 else _shared([job.card for job in jobs])
    source, force = "/".join(source_of(job.name) for job in jobs), jobs[0].force
    if jobs[0].routine.flow:
        details = {"by": by, "source": source, "id": card_id, "force": force}
        entry = start(draft, request_from(jobs[0].routine, card.body, **details)).entries[0]
    else:
        entry = cards.create(draft, card, Status.TODO, by, source, card_id, forced=force)
    for job in jobs:
        supersede(draft, failed_cards(draft.state, job.name), entry)
    return entry


def supersede(draft: Draft, failed: Sequence[Entry], new: Entry) -> None:
    """Archive failed cards as replaced by `new`, except any that is being edited."""
    board, text = draft.board, f"by {new.flow_run or new.id}"
    for entry in failed:
        if not board.is_being_edited(entry.id):
            event = Event(
                at=draft.now, event=EventType.SUPERSEDED, by=WATCHER, to=Status.ARCHIVED, text=text
            )
            draft.log(entry, event)


def _shared(parts: list[Card]) -> Card:
    """Merge several routines' cards into one, with a section of the body for each."""

    def of_all(name: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(item for part in parts for item in getattr(part, name)))

    sections = [_SHARED]
    for part in parts:
        skills = f"Use these skills: {', '.join(part.skills)}" if part.skills else None
        sections += filter(None, [f"## {one_line(part.title)}", (part.body or "").strip(), skills])
    return replace(
        parts[0],
        title=one_line("; ".join(part.title for part in parts), 300),
        body="\n\n".join(sections) + "\n",
        priority=max(part.priority for part in parts),
        skills=of_all("skills"),
        tags=of_all("tags"),
        expect=of_all("expect"),
    )


def prechecked(state: HomeState, job: DueRoutine) -> DueRoutine:
    """Run a routine's precheck and wait for it, and return the routine with its output.

    This is for a command, since the watcher must not wait. Raises `Refusal` if the precheck does
    not pass.
    """
    if job.routine.precheck is None:
        return job
    _refuse_if_busy(state, job.name)
    setting, limit = setting_for(state, job.card), state.board.config.precheck_timeout
    finding = Probe(job.routine.precheck, setting, limit, lambda: None).wait()
    if finding.status != 0:
        raise Refusal(f"its precheck {finding.trouble}, so no card was made; --force makes one")
    return job._replace(output=finding.output)


def _refuse_if_busy(state: HomeState, name: str) -> None:
    if entry := blocking_card(state, name):
        cause = f"its card {entry.id} is still in {entry.status}/"
        raise Refusal(f"{cause}; see `hermit card.why {entry.id}`")


def run_now(draft: Draft, job: DueRoutine) -> Entry:
    """Create a routine's card at the operator's request, without affecting its schedule."""
    _refuse_if_busy(draft.state, job.name)
    return make_card(draft, [job], OPERATOR)
