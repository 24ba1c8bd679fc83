"""Lands a card on the operator's command, without needing a watcher.

The command starts and collects the landing's session itself.
"""

import time
from contextlib import ExitStack
from functools import partial

from hermit.actions.cards import moves
from hermit.actions.cards.approvals import log_if_as_shown
from hermit.actions.commands import change
from hermit.actions.intake.intake import take_card
from hermit.actions.stops import stop_moved_or_paused_sessions
from hermit.dispatch.collection import collect
from hermit.dispatch.dispatcher import Dispatcher, plan_for
from hermit.dispatch.endings import ending_of
from hermit.model.cards.branches import branch_of
from hermit.model.cards.card import Entry
from hermit.model.cards.events import OPERATOR, QUEUED, WATCHER, Event, EventType, Stage, Status
from hermit.model.cards.transitions import landing_event
from hermit.model.errors import Refusal
from hermit.model.rules import why
from hermit.model.rules.failing_tests import refuse_landing_alone
from hermit.model.rules.plan import Plan
from hermit.model.rules.routing import Route
from hermit.model.rules.waiting import WaitReason
from hermit.model.sessions.session import Session
from hermit.projects.worktrees.own_work import forget_landing
from hermit.projects.worktrees.worktree import find_tip
from hermit.store.home import Home
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import read_home
from hermit.workers.standby import Supervisors
from hermit.workers.worktrees import last_landing, repository_of

_POLL = 0.1
_SOON_OVER = (WaitReason.LANDING_BUSY, WaitReason.RETRY_DELAY, WaitReason.STOPPING)


def queue_landing(draft: Draft, typed: str, shown: str | None = None) -> Entry:
    """Approve a card's work as it was shown, and put its landing in the queue."""
    entry = take_card(draft, typed)
    if draft.board.other_dispatcher:
        raise Refusal(f"{why.other_dispatcher(draft.board, draft.now).cause}; land it there")
    if _is_landing(entry):
        return entry
    if entry.status not in (Status.REVIEW, Status.DONE) and not entry.satisfies_children:
        raise Refusal(
            f"{entry.id} is in {entry.status}/, not done; see `hermit card.why {entry.id}`"
        )
    entry = _unlanded_if_lost(draft, entry)
    if not entry.is_unlanded:
        state = "has landed already" if entry.tally.landed else "has no branch with work on it"
        raise Refusal(f"{entry.id} {state}; see `hermit card.diff {entry.id}`")
    refuse_landing_alone(entry)
    if entry.status is Status.REVIEW:
        entry = moves.approve(draft, entry.id, shown)
    return log_if_as_shown(draft, entry, landing_event(OPERATOR, draft.now), shown)


def _unlanded_if_lost(draft: Draft, entry: Entry) -> Entry:
    """Return the card as unlanded, if its base has lost the commit that it landed as."""
    session = last_landing(draft.state, entry)
    if not (session and session.landed_as and session.base):
        return entry
    project, branch = repository_of(draft.state, entry)[0], branch_of(entry)
    is_there = project.contains(f"refs/heads/{session.base}", session.landed_as)
    if is_there or not find_tip(project, branch):
        return entry
    draft.afterwards.insert(0, partial(forget_landing, project, branch, session.base))
    text = f"{session.base} no longer has its landing"
    lost = Event(at=draft.now, event=EventType.EDITED, by=OPERATOR, branch=branch.name, text=text)
    return draft.log(entry, lost)


def _is_landing(entry: Entry) -> bool:
    return entry.tally.stage is Stage.LAND and entry.status in QUEUED


def run_landing(home: Home, asked: Entry) -> tuple[HomeState, str]:
    """Run landings until this card's has ended, and return the home's state and the card's id.

    This also returns if the landing has to wait for something that will not soon be over. It first
    sees any batch that it has started to its end. The id is returned because the card may have been
    renamed meanwhile.
    """
    with Index(home) as index, Supervisors(home) as supervisors:
        dispatcher, started = Dispatcher(supervisors), set[str]()
        while True:
            state = read_home(index)
            stop_moved_or_paused_sessions(state)
            same = (id for id, each in state.board.cards.items() if each.first_id == asked.first_id)
            card_id = next(same, asked.id)
            entry, plan = state.board.cards.get(card_id), plan_for(state)
            is_over = entry is None or not _is_landing(entry) or _is_held_up(state, plan, card_id)
            if is_over and started.isdisjoint(state.board.live):
                return state, card_id
            if ended := _ended_landings(state):
                change(home, partial(_collect, ended))
            elif _stopped_landings(plan):
                change(home, _log_stopped_landings)
            elif _next_landing(state):
                with ExitStack() as unless_committed:
                    change(home, partial(_claim, dispatcher, unless_committed, started))
            elif entry and entry.session and not is_over and entry.session not in state.board.live:
                return state, card_id  # its outcome waits for an edit of the card
            else:
                time.sleep(_POLL)
            supervisors.keep_spare(False)


def _is_held_up(state: HomeState, plan: Plan, card_id: str) -> bool:
    """Return whether a landing, or that of a parent which it waits for, will not start soon."""
    wait, seen = plan.waits.get(card_id), {card_id}
    while wait and wait.reason is WaitReason.WAITING_ON_PARENT:
        if wait.subject in seen or not _is_landing(state.board.cards[wait.subject]):
            return True
        seen.add(wait.subject)
        wait = plan.waits.get(wait.subject)
    return wait is not None and wait.reason not in _SOON_OVER


def _stopped_landings(plan: Plan) -> dict[str, Event]:
    """Return, by card, the events that end the landings of cards that changed as they waited."""
    return {id: move for id, move in plan.moves.items() if move.event is EventType.NOT_LANDED}


def _log_stopped_landings(draft: Draft) -> None:
    for card_id, event in _stopped_landings(plan_for(draft.state)).items():
        draft.log(draft.board.cards[card_id], event)


def _ended_landings(state: HomeState) -> list[Session]:
    landings = (each for each in state.board.live.values() if each.stage is Stage.LAND)
    return list(filter(None, (ending_of(state, each) for each in landings)))


def _collect(sessions: list[Session], draft: Draft) -> None:
    for session in sessions:
        draft.seal()
        collect(draft, session)


def _next_landing(state: HomeState) -> Entry | None:
    """Return the next card to land, which may be ahead of the operator's card in the queue."""
    claims = (state.board.cards[id] for id in plan_for(state).claims)
    return next(filter(_is_landing, claims), None)


def _claim(
    dispatcher: Dispatcher, unless_committed: ExitStack, started: set[str], draft: Draft
) -> None:
    """Claim the next batch, and add the ids of its sessions to `started`."""
    if entry := _next_landing(draft.state):
        before = set(draft.board.live)
        dispatcher.claim(draft, entry, Route(WATCHER), unless_committed)
        started.update(draft.board.live.keys() - before)
