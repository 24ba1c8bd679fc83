"""Decides from the board and the time which cards to start, move or leave waiting."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from hermit.model.board import Board
from hermit.model.cards.card import Entry
from hermit.model.cards.events import QUEUED, WATCHER, Event, EventType, Stage, Status
from hermit.model.cards.transitions import landing_event
from hermit.model.rules.probing import probe_times, probes
from hermit.model.rules.routing import Route, route_of
from hermit.model.rules.waiting import PROFILE_WAITS, Wait, WaitReason, WorkerSlots, wait_of
from hermit.model.sessions.session import CHANGED_IN_LANDING, PAUSE_STOP, Session
from hermit.model.settings.profile import WorkerKind

_DAY, _ARCHIVED_DAILY_FROM = timedelta(days=1), timedelta(days=2)
_A_MIDNIGHT = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(kw_only=True)
class Plan:
    """What the watcher should do next: the cards to start and to move, and why the rest wait."""

    claims: list[str] = field(default_factory=list)  # in the order to start them
    fan_outs: list[str] = field(default_factory=list)  # cards with `each` that are due
    routes: dict[str, Route] = field(default_factory=dict)  # who takes each card that could start
    moves: dict[str, Event] = field(default_factory=dict)
    waits: dict[str, Wait] = field(default_factory=dict)
    wake_at: datetime | None = None  # when the plan next changes by itself

    def wake_by(self, moment: datetime | None) -> None:
        """Bring `wake_at` forward to `moment`, if that is earlier."""
        if moment and (self.wake_at is None or moment < self.wake_at):
            self.wake_at = moment


def make_plan(board: Board, now: datetime) -> Plan:
    """Decide which cards start now, which change folder, and what each other one waits for."""
    plan = Plan()
    unstaffed: dict[str, Wait] = {}  # cards that wait only for a profile that can work
    keep_done = timedelta(seconds=board.config.archive_after)
    for entry in board.cards.values():
        if entry.status is Status.DONE:
            _move_on_from_done(plan, board, entry, keep_done, now)
        elif entry.status in QUEUED and entry.session is None:
            if _no_longer_lands(board, entry):
                plan.moves[entry.id] = Event(
                    at=now,
                    event=EventType.NOT_LANDED,
                    by=WATCHER,
                    to=Status.DONE,
                    text=CHANGED_IN_LANDING,
                )
            elif (wait := wait_of(board, entry, now)) and wait.reason not in PROFILE_WAITS:
                _hold(plan, board, entry, wait, now)
            elif entry.card.each is not None:
                plan.fan_outs.append(entry.id)
            else:
                plan.routes[entry.id] = route_of(board, entry, now)
                unstaffed |= {entry.id: wait} if wait else {}
    if board.profile_pauses and not board.other_dispatcher:
        for due_at in probe_times(board, plan.routes.values()).values():
            plan.wake_by(due_at if due_at > now else None)
        plan.routes |= probes(board, plan.routes, now)

    slots = WorkerSlots(board)
    for entry in sorted((board.cards[id] for id in plan.routes), key=lambda each: each.rank):
        name = plan.routes[entry.id].profile
        if wait := slots.take(entry, name) if name else unstaffed[entry.id]:
            _hold(plan, board, entry, wait, now)
        else:
            plan.claims.append(entry.id)
    return plan


def _no_longer_lands(board: Board, entry: Entry) -> bool:
    """Return whether a card that waits to land was changed in a way that stops its landing.

    That is any edit or comment since the landing was first claimed, as between two batches, or
    switching `land` off on a card that was queued automatically.
    """
    tally = entry.tally
    by_itself = tally.stage is Stage.LAND and tally.landing_asked_by == WATCHER
    in_use = tally.open_session or board.is_being_edited(entry.id)
    has_changed = bool(tally.landing_digest) and tally.landing_digest != entry.card.landing_digest
    return (has_changed or (by_itself and not entry.lands_by_itself)) and not in_use


def _hold(plan: Plan, board: Board, entry: Entry, wait: Wait, now: datetime) -> None:
    """Record that a card waits, and move it to the folder that fits the reason."""
    plan.waits[entry.id] = wait
    plan.wake_by(wait.until)
    if wait.reason is WaitReason.OVER_BUDGET:
        limit = board.cost_limit(entry.card)
        text = f"its sessions cost ${entry.tally.cost_usd:.2f}, and the limit is ${limit:.2f}"
        event = Event(at=now, event=EventType.OVER_BUDGET, by=WATCHER, to=wait.folder, text=text)
        plan.moves[entry.id] = event
    elif wait.folder and wait.folder is not entry.status:
        plan.moves[entry.id] = Event(at=now, event=EventType.FILED, by=WATCHER, to=wait.folder)


def _move_on_from_done(
    plan: Plan, board: Board, entry: Entry, keep: timedelta, now: datetime
) -> None:
    """Plan the landing of a done card, or its archiving once it is older than `keep`."""
    arrival = entry.tally.arrival
    in_use = entry.tally.open_session or board.is_being_edited(entry.id)
    if arrival is None or in_use or board.config_edit:
        return
    if entry.lands_next:
        plan.moves[entry.id] = landing_event(WATCHER, now)
    elif entry.is_unlanded:
        return
    elif now < (due := archive_time(arrival.at, keep)):
        plan.wake_by(due)
    else:
        plan.moves[entry.id] = Event(
            at=now, event=EventType.ARCHIVED, by=WATCHER, to=Status.ARCHIVED
        )


def archive_time(done_at: datetime, keep: timedelta) -> datetime:
    """Return when a done card is archived: after `keep`, and then at midnight UTC if that is long.

    A day's cards thus share one commit. A commit for each would make the history a third larger.
    """
    due = done_at + keep
    return due + (_A_MIDNIGHT - due) % _DAY if keep >= _ARCHIVED_DAILY_FROM else due


def folder_for(board: Board, entry: Entry, now: datetime) -> Status:
    """Return the folder in which a card belongs when it joins the queue."""
    wait = wait_of(board, entry, now)
    if wait is None or wait.reason is WaitReason.OVER_BUDGET:
        return Status.READY
    return wait.folder or Status.TODO


def sessions_to_stop(board: Board, now: datetime) -> dict[str, str]:
    """Return the reason for each running session that must be stopped, by session id."""
    stops = {}
    for session in board.live.values():
        entry = board.card_of(session)
        if entry is None:
            if not _may_come_back(board, session.card):
                stops[session.id] = "the card was deleted, archived or rewound"
        elif entry.session != session.id:
            stops[session.id] = f"the card was moved to {entry.status}/"
        elif session.stage is Stage.LAND and session.orders != entry.card.landing_digest:
            stops[session.id] = CHANGED_IN_LANDING
        if is_paused(board, session, now):
            stops.setdefault(session.id, PAUSE_STOP)
    return stops


def is_paused(board: Board, session: Session, now: datetime) -> bool:
    """Return whether a pause of the home interrupts this session.

    A pause lets shell cards and landings finish, and interrupts every other worker.
    """
    profile = board.profiles.get(session.profile)
    is_shell = profile is not None and profile.kind is WorkerKind.SHELL
    return board.pause(now) is not None and not is_shell and session.stage is not Stage.LAND


def _may_come_back(board: Board, card_id: str) -> bool:
    """Return whether a running card is missing only because its file is invalid or being saved.

    A typo, or a save in progress, must not end the card's worker.
    """
    problem = board.broken_cards.get(card_id)
    edit = board.card_edits.get(card_id)
    path = problem.path if problem else edit.path if edit else ""
    return path.startswith(f"board/{Status.RUNNING}/")
