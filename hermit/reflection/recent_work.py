"""Reads the recent sessions, and their cards, in which reflection looks for patterns."""

from hermit.model.rules.permissions import lineage
from hermit.model.sessions.session import Session
from hermit.reflection.repeated_jobs import MOST_COMPARED, Job, repeated_jobs
from hermit.store.scan.ended_sessions import ended_since
from hermit.store.scan.home_state import HomeState
from hermit.workers.briefs.reflection import LOOKS_BACK


def recent_sessions(state: HomeState) -> list[Session]:
    """Return the last 30 days' sessions, oldest first, and put the latest ones' cards on the board.

    The cards that those wait for, or were created by, are loaded too.
    """
    ended = ended_since(state, (state.now - LOOKS_BACK).date()).sessions
    own = (each for each in ended if not each.is_imported)
    sessions = sorted(own, key=lambda each: (each.ended_at or each.started_at, each.id))
    seen: set[str] = set()
    wanted = {each.card for each in sessions[-MOST_COMPARED:]}
    while wanted:
        state.cards.load(wanted)
        seen |= wanted
        entries = filter(None, map(state.board.cards.get, wanted))
        wanted = {id for each in entries for id in (*each.card.parents, *lineage(each))} - seen
    return sessions


def recent_repeats(state: HomeState, sessions: list[Session]) -> list[list[Job]]:
    """Return each job that the `recent_sessions` did at least three times, as a list of those."""
    flows = filter(None, (each.record for each in state.flows.values()))
    return repeated_jobs(sessions, state.board.cards, flows)
