"""Starts reflections, from the daily routine and from a check after sessions end."""

from datetime import datetime, timedelta
from pathlib import Path

from hermit.model.cards.card import REFLECTION
from hermit.model.cards.events import QUEUED
from hermit.model.fields.past_times import is_ahead
from hermit.model.proposals.corrections import is_correction
from hermit.model.schedules.routine import Chore
from hermit.periodic_job import NextRun, Transact
from hermit.reflection import candidate_review
from hermit.reflection.cards import reflect_card, reflecting_profile
from hermit.reflection.recent_work import recent_repeats, recent_sessions
from hermit.reflection.triggers import (
    LastReflection,
    RecentWork,
    after_showing,
    current_triggers,
)
from hermit.routines.cards import supersede
from hermit.store.home import Home
from hermit.store.local import private_records
from hermit.store.scan.ended_sessions import ended_since, read_ahead
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.workers.briefs.distillation import chat_since
from hermit.workers.briefs.reflection import LOOKS_BACK, recent_chat

_SOON = timedelta(seconds=0.1)


def _file(home: Home) -> Path:
    return home.private / "reflected.json"


def _last_reflection(state: HomeState) -> LastReflection:
    """Return when the last reflection began, and which patterns it was shown.

    A card is created before that record is saved, so after a kill between the two, the card gives
    the time.
    """
    saved = private_records.load(LastReflection, _file(state.home)) or LastReflection()
    own = (each for each in state.board.cards.values() if each.source == REFLECTION)
    begun = (each.tally.created for each in own if not each.card.key)
    moments = filter(None, [saved.at, *(event.at for event in begun if event)])
    past = (each for each in moments if not is_ahead(each, state.now))
    return LastReflection(at=max(past, default=None), shown=saved.shown)


def is_quick(state: HomeState) -> bool:
    """Return whether `reflect` can run quickly, and cache more sessions if not."""
    return not _has_agent_work(state) or read_ahead(state, (state.now - LOOKS_BACK).date())


def obstacle(state: HomeState) -> str | None:
    """Return why no reflection can start now, or None if one can.

    With too many open proposals or a broken one, the gates would reject every candidate, and the
    trigger would be used up.
    """
    board, proposals = state.board, state.proposals
    if len(proposals.open) >= board.config.reflection.max_open:
        return "as many proposals are open as reflection.max_open allows; answer some"
    if proposals.broken:
        return f"{min(proposals.broken)} cannot be read; see `hermit board.check`"
    if any(each.source == REFLECTION and each.status in QUEUED for each in board.cards.values()):
        return "a reflection is under way; wait for it"
    return None if reflecting_profile(board) else "no profile can reflect; set reflection.profile"


def reflect(state: HomeState, transact: Transact, *, only_pressing: bool = False) -> str | None:
    """Create a reflection's card if anything triggers one, and return its id.

    With `only_pressing`, at least one trigger must be too urgent to wait for the daily routine.
    """
    board, settings = state.board, state.board.config.reflection
    if obstacle(state) or not _has_agent_work(state):
        return None
    sessions = recent_sessions(state)
    past = RecentWork(
        sessions=sessions,
        proposals=state.proposals.all(),
        thinkers=frozenset(filter(board.reads_briefs, board.profiles)),
        reflected=_last_reflection(state),
        least=settings.graduation_min_sessions,
        now=state.now,
        zone=board.config.zone,
        cards=board.cards,
        repeats=recent_repeats(state, sessions),
        corrected_at=[each.at for each in recent_chat(state).values() if is_correction(each.said)],
    )
    due = current_triggers(past)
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


def _has_agent_work(state: HomeState) -> bool:
    """Return whether a worker that reads a brief has run, without reading every session.

    This keeps the check cheap on a board of shell cards.
    """
    board = state.board
    worked = (each for each in board.cards.values() if each.card.sessions)
    if any(board.reads_briefs(board.assignee(each.card)) for each in worked):
        return True
    since = state.now - LOOKS_BACK
    return bool(
        ended_since(state, since.date(), only_paid=True).sessions or chat_since(state, since)
    )


class ReflectionJob:
    """The periodic job that starts a reflection soon after an urgent pattern appears.

    It runs only while a routine with the chore `reflect` is enabled.
    """

    def __init__(self) -> None:
        self._seen: str | None = None  # a commit
        self._check_at: datetime | None = None

    def close(self) -> None:
        """Do nothing, since the job holds no resources."""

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
            last = _last_reflection(state).at
            self._check_at = last and last + timedelta(seconds=settings.min_gap)
            if self._check_at is None or self._check_at <= now:
                self._check_at = None
                reflect(state, transact, only_pressing=True)
        return NextRun(self._check_at)
