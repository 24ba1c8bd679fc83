"""Starting a reflection: by its daily routine, and by a check as sessions end."""

from datetime import datetime, timedelta
from pathlib import Path

from hermit.model.cards.card import REFLECTION
from hermit.model.cards.events import QUEUED
from hermit.model.fields.past_times import is_ahead
from hermit.model.schedules.routine import Chore
from hermit.periodic_job import NextRun, Transact
from hermit.reflection import candidate_review
from hermit.reflection.cards import reflect_card, thinker_of
from hermit.reflection.triggers import (
    LOOKS_BACK,
    LastReflection,
    RecentWork,
    after_showing,
    occasions,
)
from hermit.routines.cards import supersede
from hermit.store.home import Home
from hermit.store.local import private_records
from hermit.store.scan.ended_sessions import ended_since, read_ahead
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft

_SOON = timedelta(seconds=0.1)


def _file(home: Home) -> Path:
    return home.private / "reflected.json"


def _reflected(state: HomeState) -> LastReflection:
    """A card is made before this is saved, so after a kill between the two, the card tells."""
    saved = private_records.load(LastReflection, _file(state.home)) or LastReflection()
    own = (each for each in state.board.cards.values() if each.source == REFLECTION)
    begun = (each.tally.created for each in own if not each.card.key)
    moments = filter(None, [saved.at, *(event.at for event in begun if event)])
    past = (each for each in moments if not is_ahead(each, state.now))
    return LastReflection(at=max(past, default=None), shown=saved.shown)


def is_quick(state: HomeState) -> bool:
    return not _has_thought(state) or read_ahead(state, (state.now - LOOKS_BACK).date())


def obstacle(state: HomeState) -> str | None:
    """With no room or a broken proposal, the gates would stop all, and use the occasion up."""
    board, proposals = state.board, state.proposals
    if len(proposals.open) >= board.config.reflection.max_open:
        return "as many proposals are open as reflection.max_open allows; answer some"
    if proposals.broken:
        return f"{min(proposals.broken)} cannot be read; see `hermit board.check`"
    if any(each.source == REFLECTION and each.status in QUEUED for each in board.cards.values()):
        return "a reflection is under way; wait for it"
    return None if thinker_of(board) else "no profile can reflect; set reflection.profile"


def reflect(state: HomeState, transact: Transact, *, only_pressing: bool = False) -> str | None:
    """Returns the card's id, if anything was due."""
    board, settings = state.board, state.board.config.reflection
    if obstacle(state) or not _has_thought(state):
        return None
    ended = ended_since(state, (state.now - LOOKS_BACK).date()).sessions
    sessions = [each for each in ended if not each.is_imported]
    past = RecentWork(
        sessions=sorted(sessions, key=lambda each: (each.ended_at or each.started_at, each.id)),
        proposals=state.proposals.all(),
        thinkers=frozenset(filter(board.can_think, board.profiles)),
        reflected=_reflected(state),
        least=settings.graduation_min_sessions,
        now=state.now,
        zone=board.config.zone,
    )
    due = occasions(past)
    if not any(each.is_pressing or not only_pressing for each in due):
        return None
    made: list[str] = []

    def make(draft: Draft) -> None:
        entry = candidate_review.start(draft, reflect_card(draft.state, due))
        earlier = (each for each in draft.board.cards.values() if each.source == REFLECTION)
        supersede(draft, [each for each in earlier if each.has_failed or each.is_asking], entry)
        made.append(entry.id)

    transact(make)
    private_records.save(after_showing(past, due), _file(state.home))
    return made[-1]


def _has_thought(state: HomeState) -> bool:
    """Spares a board of shell cards the reading of every session."""
    board = state.board
    worked = (each for each in board.cards.values() if each.card.sessions)
    if any(board.can_think(board.assignee(each.card)) for each in worked):
        return True
    return bool(ended_since(state, (state.now - LOOKS_BACK).date(), only_paid=True).sessions)


class ReflectionJob:
    """The check as sessions end. It runs only while a routine with that chore is enabled."""

    def __init__(self) -> None:
        self._seen: str | None = None  # a commit
        self._check_at: datetime | None = None

    def close(self) -> None:
        """It holds nothing."""

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        board, now, settings = state.board, state.now, state.board.config.reflection
        routines = (each.record for each in state.routines.values() if each.is_taken)
        if not any(each and each.enabled and each.chore is Chore.REFLECT for each in routines):
            return NextRun()
        if state.snapshot.head.commit != self._seen:
            self._seen = state.snapshot.head.commit
            self._check_at = self._check_at or now + timedelta(seconds=settings.delay)
        if self._check_at is None or board.pause(now) or board.config_edit:
            return NextRun()
        longest = timedelta(seconds=max(settings.delay, settings.min_gap))
        if self._check_at <= now or is_ahead(self._check_at - longest, now):
            if not is_quick(state):
                return NextRun(now + _SOON)
            last = _reflected(state).at
            self._check_at = last and last + timedelta(seconds=settings.min_gap)
            if self._check_at is None or self._check_at <= now:
                self._check_at = None
                reflect(state, transact, only_pressing=True)
        return NextRun(self._check_at)
