"""Decides what a queued card is waiting for.

`plan.py` starts cards by these rules, and `why.py` puts them into words.
"""

from collections import Counter
from datetime import datetime, timedelta
from enum import StrEnum, auto
from typing import NamedTuple

from hermit.model.backoff import backoff
from hermit.model.board import Board, PendingEdit
from hermit.model.cards.card import WORKTREE, Card, Entry
from hermit.model.cards.events import (
    BACK_FROM_BATCH,
    HUMAN,
    OPERATOR,
    QUEUED,
    EventType,
    Stage,
    Status,
)
from hermit.model.fields.past_times import is_ahead
from hermit.model.fields.time_format import HOUR
from hermit.model.projects import is_within
from hermit.model.rules.routing import HoldKind, route_of
from hermit.model.rules.same_work import is_checked, work_of
from hermit.model.sessions.session import Session
from hermit.model.settings.profile import WorkerKind


class WaitReason(StrEnum):
    """The reasons for which a queued card does not start yet."""

    SETTLING = auto()
    PROBLEM = auto()
    WAITING_ON_PARENT = auto()
    WAITING_ON_PULL_REQUEST = auto()
    UNAPPROVED = auto()
    UNKNOWN_ASSIGNEE = auto()
    UNKNOWN_REVIEWER = auto()
    NO_PROJECT = auto()
    NOT_BEFORE = auto()
    WAITING_ON_HUMAN = auto()
    OVER_BUDGET = auto()
    STOPPING = auto()
    RETRY_DELAY = auto()
    PAUSED = auto()
    PROFILE_HALTED = auto()
    RATE_LIMITED = auto()
    MAX_UTILIZATION = auto()
    OTHER_DISPATCHER = auto()
    WORKSPACE_BUSY = auto()
    SAME_WORK = auto()
    LANDING_BUSY = auto()
    AT_CAPACITY = auto()


class Wait(NamedTuple):
    """Why one queued card does not start yet, and until when if that is known."""

    reason: WaitReason
    folder: Status | None  # where the card belongs meanwhile; None leaves it where it is
    subject: str = ""  # the parent, profile, file or session in question
    until: datetime | None = None


# The reasons for which a card's profile, and each of its fallbacks, cannot work.
PROFILE_WAITS = frozenset(WaitReason(kind) for kind in HoldKind)


def wait_of(board: Board, entry: Entry, now: datetime) -> Wait | None:
    """Return what keeps a card from starting, if anything does apart from a free worker slot."""
    return _wait_for_edits(board, entry) or wait_once_taken(board, entry, now)


def wait_once_taken(board: Board, entry: Entry, now: datetime) -> Wait | None:
    """Return what would keep a card from starting once all pending saves had been committed."""
    if left := board.project_left_behind(entry.card):
        return Wait(WaitReason.PROBLEM, Status.TODO, left.name)
    if entry.tally.stage is Stage.LAND:
        return (
            _wait_for_parents_to_land(board, entry)
            or _wait_after_last_attempt(board, entry, now)
            or _wait_for_home(board, entry, now)
        )
    if entry.card.each is not None:
        return _wait_for_parents(board, entry) or _wait_to_fan_out(board, entry, now)
    return (
        _wait_for_parents(board, entry)
        or _wait_for_own_keys(board, entry, now)
        or _wait_after_last_attempt(board, entry, now)
        or _wait_for_home(board, entry, now)
    )


def _settling(edit: PendingEdit) -> Wait:
    return Wait(WaitReason.SETTLING, None, edit.path, edit.takes_at)


def _wait_for_edits(board: Board, entry: Entry) -> Wait | None:
    if entry.id in board.broken_cards:
        return Wait(WaitReason.PROBLEM, None, entry.id)
    edit = (
        board.card_edits.get(entry.id)
        or board.profile_edits.get(board.assignee(entry.card))
        or board.profile_edits.get(board.worker(entry))
        or board.config_edit
    )
    return _settling(edit) if edit else None


def _wait_for_parents(board: Board, entry: Entry) -> Wait | None:
    for parent_id in entry.card.parents:
        parent = board.cards.get(parent_id)
        if parent is None and parent_id in board.card_edits:
            # An editor may have renamed it away for a moment, to save it.
            return _settling(board.card_edits[parent_id])
        if parent is None or not parent.satisfies_children:
            return Wait(WaitReason.WAITING_ON_PARENT, Status.TODO, parent_id)
    return None


def _wait_to_fan_out(board: Board, entry: Entry, now: datetime) -> Wait | None:
    """Hold a card with `each`. It needs no worker, but its children's files must be rewritten."""
    for child in (e for e in board.cards.values() if entry.id in e.card.parents):
        if wait := _wait_for_edits(board, child):
            is_broken = wait.reason is WaitReason.PROBLEM
            return Wait(WaitReason.SETTLING, None, child.path) if is_broken else wait
    if entry.card.not_before and now < entry.card.not_before:
        return Wait(WaitReason.NOT_BEFORE, Status.SCHEDULED, until=entry.card.not_before)
    return _wait_after_last_attempt(board, entry, now) or _wait_for_home(board, entry, now)


def _wait_for_parents_to_land(board: Board, entry: Entry) -> Wait | None:
    """Hold a landing while a card that it builds on waits to land, or for its pull request."""
    ids = list(dict.fromkeys(entry.card.parents))
    for parent in filter(None, map(board.cards.get, ids)):
        tally = parent.tally
        has_opened = tally.follows_pull_request or tally.pull_request_closed or tally.to_push
        if parent.is_on_forge and (has_opened or board.lands_by_pull_request(entry)):
            return Wait(WaitReason.WAITING_ON_PULL_REQUEST, Status.READY, parent.id)
        is_landing = parent.lands_next or (tally.stage is Stage.LAND and parent.status in QUEUED)
        if is_landing and board.share_project(parent, entry):
            return Wait(WaitReason.WAITING_ON_PARENT, Status.READY, parent.id)
        if not tally.landed:
            ids += [each for each in parent.card.parents if each not in ids]
    return None


def _wait_for_own_keys(board: Board, entry: Entry, now: datetime) -> Wait | None:
    card = entry.card
    assignee = board.assignee(card)
    profile = board.profiles.get(assignee)
    if assignee in board.broken_profiles or lacks_command(board, entry):
        return Wait(WaitReason.PROBLEM, Status.TODO, assignee)
    if unknown_project(board, entry.card):
        return Wait(WaitReason.PROBLEM, Status.TODO, assignee)
    if pulled := _unapproved(board, entry):
        return Wait(WaitReason.UNAPPROVED, Status.TODO, pulled)
    if profile is None and assignee != HUMAN:
        return Wait(WaitReason.UNKNOWN_ASSIGNEE, Status.TODO, assignee)
    if (reviewer := board.reviewer(card)) and assignee != HUMAN:
        if reviewer in board.broken_profiles:
            return Wait(WaitReason.PROBLEM, Status.TODO, reviewer)
        if not board.reads_briefs(reviewer):
            return Wait(WaitReason.UNKNOWN_REVIEWER, Status.TODO, reviewer)
    if profile and board.workspace(card) == WORKTREE and not board.project_of(card):
        return Wait(WaitReason.NO_PROJECT, Status.TODO)
    if card.not_before and now < card.not_before:
        return Wait(WaitReason.NOT_BEFORE, Status.SCHEDULED, until=card.not_before)
    if assignee == HUMAN:
        return Wait(WaitReason.WAITING_ON_HUMAN, Status.TODO)
    return None


def _unapproved(board: Board, entry: Entry) -> str | None:
    """Name a profile or skill that the card needs, and that was pulled but not approved."""
    if board.other_dispatcher or not (board.unapproved_profiles or board.unapproved_skills):
        return None
    names = (board.assignee(entry.card), entry.card.reviewer)
    found = [f"the profile {name}" for name in names if name in board.unapproved_profiles]
    skills = (name.removeprefix("hermit:") for name in entry.card.skills)
    found += [f"the skill {name}" for name in skills if name in board.unapproved_skills]
    return next(iter(found), None)


def unknown_project(board: Board, card: Card) -> str | None:
    """Return the name in the card's `project`, if no project has it."""
    return card.project if card.project and card.project not in board.projects else None


def lacks_command(board: Board, entry: Entry) -> bool:
    """Return whether the card is for a shell profile and gives it nothing to run."""
    if entry.card.run:
        return False
    profile = board.profiles.get(board.assignee(entry.card))
    return profile is not None and profile.kind is WorkerKind.SHELL


def _wait_after_last_attempt(board: Board, entry: Entry, now: datetime) -> Wait | None:
    tally = entry.tally
    if tally.open_session:
        return Wait(WaitReason.STOPPING, Status.READY, tally.open_session)
    if tally.cost_usd >= board.cost_limit(entry.card) and tally.stage is not Stage.LAND:
        return Wait(WaitReason.OVER_BUDGET, Status.BLOCKED)
    if tally.failed_at and not is_ahead(tally.failed_at, now):
        first = board.config.retry_delay
        delay = backoff(tally.failures or tally.violations, first=first, longest=max(first, HOUR))
        retry_at = tally.failed_at + timedelta(seconds=delay)
        if now < retry_at:
            return Wait(WaitReason.RETRY_DELAY, Status.READY, until=retry_at)
    return None


def _wait_for_home(board: Board, entry: Entry, now: datetime) -> Wait | None:
    if (pause := board.pause(now)) and not _lands_on_command(entry):
        return Wait(WaitReason.PAUSED, Status.READY, pause[0], pause[1].until)
    route = route_of(board, entry, now)
    if route.profile is None:
        ends = (hold.until for hold in route.passed_over if hold.until)
        kind, name, _ = route.passed_over[0]
        return Wait(WaitReason(kind), Status.READY, name, min(ends, default=None))
    if board.other_dispatcher:
        return Wait(WaitReason.OTHER_DISPATCHER, Status.READY, board.other_dispatcher)
    return None


def _lands_on_command(entry: Entry) -> bool:
    """Return whether the operator asked for this landing, which a pause then does not hold up."""
    arrival = entry.tally.arrival
    has_just_joined = arrival is not None and arrival.event in (EventType.LANDING, *BACK_FROM_BATCH)
    return has_just_joined and entry.tally.landing_asked_by == OPERATOR


class WorkerSlots:
    """Tracks the worker slots and directories in use, while a plan hands out the free ones.

    Landings have one slot of their own, for one batch, and the turns of a chat need none.
    """

    def __init__(self, board: Board) -> None:
        self._board = board
        here = [each for each in board.live.values() if each.id not in board.elsewhere]
        live = [each for each in here if each.stage is not Stage.LAND and not each.is_chat]
        landings = (each.card for each in here if each.stage is Stage.LAND)
        self._landing = next(landings, None)
        self._total = len(live)
        self._by_profile = Counter(session.profile for session in live)
        # Hermit's own folders are each one card's, although they may lie under a user's directory.
        self._directories = {each.workspace: each.card for each in live if each.workspace}
        self._directories |= dict.fromkeys(board.taken_over, "your `session.attach`")
        self._work = {each.fingerprint.work: each.card for each in live if each.fingerprint}
        self._own = {each.workspace for each in live if self._is_in_own_folder(each)}

    def take(self, entry: Entry, name: str) -> Wait | None:
        """Reserve a slot of the profile `name` for the card, or return why it must wait."""
        board = self._board
        if entry.tally.stage is Stage.LAND:
            if self._landing:
                return Wait(WaitReason.LANDING_BUSY, Status.READY, self._landing)
            self._landing = entry.id
            return None
        if entry.is_chat:
            return None
        if self._total >= board.config.max_workers:
            return Wait(WaitReason.AT_CAPACITY, Status.READY)
        limit = board.profiles[name].max_workers
        if limit is not None and self._by_profile[name] >= limit:
            return Wait(WaitReason.AT_CAPACITY, Status.READY, name)
        work = work_of(board, entry) if is_checked(entry) else ""
        if work in self._work:  # its result may leave this card nothing to do
            return Wait(WaitReason.SAME_WORK, Status.READY, self._work[work])
        workspace = board.workspace(entry.card)
        if workspace.startswith("/"):
            if user := self._user_of(workspace):
                return Wait(WaitReason.WORKSPACE_BUSY, Status.READY, user)
            self._directories[workspace] = entry.id
        self._work |= {work: entry.id} if work else {}
        self._total += 1
        self._by_profile[name] += 1
        return None

    def _is_in_own_folder(self, session: Session) -> bool:
        entry = self._board.card_of(session)
        return entry is not None and not self._board.workspace(entry.card).startswith("/")

    def _user_of(self, wanted: str) -> str | None:
        """Return who is working in the directory `wanted`, or in one inside or around it."""
        for taken, card_id in self._directories.items():
            if is_within(wanted, taken) or (taken not in self._own and is_within(taken, wanted)):
                return card_id
        return None
