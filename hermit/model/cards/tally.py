"""Computes a card's counters and flags from its log. They are stored nowhere else."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from hermit.model.cards.events import BLAMELESS, FAILURES, OPERATOR, Event, EventType, Stage, Status
from hermit.model.cards.line_comments import is_follow_up

_DELAYS_RETRY = FAILURES | {EventType.PROTOCOL_VIOLATION}
# A review or a landing that came to an end is no attempt at the work.
_UNCOUNTED = {
    *(EventType.REVIEWED, EventType.REJECTED),
    *(EventType.LANDED, EventType.NOT_LANDED, EventType.CHECKED),
}
_WITH_A_RESULT = (Status.REVIEW, Status.DONE)
_RESET_BY_OPERATOR = (
    *("failures", "violations", "sessions", "false_starts", "rejections", "failed_landings"),
    *("cost_usd", "failed_at", "was_excused"),
)


@dataclass(init=False)
class Tally:
    """The counters and flags of one card, computed by replaying its log.

    An instance stores only the values that differ from the class's defaults, to save memory: there
    is one for every card.
    """

    id: str | None = None  # the card's id according to its log
    first_id: str | None = None
    folder: Status | None = None
    created: Event | None = None
    arrival: Event | None = None  # the event that put the card in its folder
    was_done: bool = False  # in done/, or archived from there
    awaits_approval: bool = False
    is_forced: bool = False  # it runs even if it is up to date, until it is next done
    up_to_date_with: str | None = None  # the session whose result it was completed with

    stage: Stage = Stage.WORK
    branch: str | None = None  # the card's branch, once there is work on it
    landed: bool = False
    approved: str | None = None  # the revision of the work that the operator has approved
    landing_asked_by: str | None = None
    landing_failed: bool = False  # the base does not fit the branch, and must be merged into it
    failed_batch: tuple[str, ...] = ()  # the cards of the last batch in which this landing failed
    landing_digest: str | None = None  # the card's, when this landing was first claimed
    follow_up: Event | None = None  # the operator's reply to finished work, until it is answered
    setbacks: int = 0  # failed checks and rejections since it was last assigned

    pull_request: str | None = None  # the address of its last one
    pushed: str | None = None  # the commit that was last pushed, until that has landed
    to_push: str | None = None  # a commit that has been checked, and is not pushed yet
    follows_pull_request: bool = False  # Hermit has opened it, and pushes each fix while it is open
    pull_request_closed: bool = False  # one that it followed, and without a merge
    sent_back_by_operator: bool = False  # since its last push

    open_session: str | None = None  # claimed, and no outcome is logged
    running_under: str | None = None  # the open session, unless the card has moved since
    last_block: Event | None = None  # the worker's question, if its last attempt was one
    loop: Event | None = None  # the block loop that holds the card in triage/

    # Since the operator last moved, replied or unblocked:
    failures: int = 0
    violations: int = 0  # exits without completing or blocking
    sessions: int = 0
    false_starts: int = 0  # sessions in a row whose worker never started
    rejections: int = 0
    failed_landings: int = 0
    was_excused: bool = False  # its failures were found to be its profile's
    cost_usd: float = 0.0
    # The end of the failed attempt from which the retry delay counts.
    failed_at: datetime | None = None

    def add(self, event: Event) -> None:
        """Update the tally with the next event of the log."""
        if event.id:
            self.id = event.id
        if event.event is EventType.CREATED:
            if self.created is None:  # two clones may each have taken one file
                self.created, self.first_id = event, event.id
        elif event.event is EventType.MERGED and event.source:
            self.first_id = event.id  # another card was created with the same
        self._follow_work(event)
        if self.pull_request or self.to_push or event.head:
            self._follow_pull_request(event)
        if event.to:
            self._move(event, event.to)
        if event.event is EventType.CLAIMED:
            self.open_session = self.running_under = event.session
        elif event.session:
            self._end_session(event)
        elif event.event is EventType.EXCUSED:
            self.sessions, self.failures = max(self.sessions - self.failures, 0), 0
            self.failed_at, self.was_excused = None, True
        self._count_setback(event)
        if event.by == OPERATOR and (event.to or event.reply):
            for name in _RESET_BY_OPERATOR:
                self.__dict__.pop(name, None)

    def _follow_work(self, event: Event) -> None:
        """Update the stage, and what is known of the card's branch, review and landing."""
        if event.branch:
            self.branch, self.landed = event.branch, False
        if event.commit:
            self.approved = event.commit
        elif event.event is EventType.CLAIMED and event.stage is None and self.approved:
            self.approved = None  # its worker makes a new result
        if event.event is EventType.LANDED:
            self.landed = True
        elif event.event is EventType.REJECTED:
            self.rejections += 1
        if self.stage is Stage.LAND and event.event in (
            EventType.CONFLICT,
            EventType.VERIFY_FAILED,
        ):
            self.landing_failed = True
        elif event.event in (EventType.COMPLETED, EventType.LANDED, EventType.CHECKED):
            self.landing_failed = False
        if is_follow_up(event) or (self.follow_up and event.to in _WITH_A_RESULT):
            self.follow_up = event if is_follow_up(event) else None
        if event.event is EventType.LANDING:
            self.landing_asked_by = event.by
        if self.stage is Stage.LAND and event.event is EventType.VERIFY_FAILED:
            self.failed_landings += 1
        is_work_over = event.to in (Status.REVIEW, Status.DONE)
        self.stage = (
            Stage.WORK if is_work_over or self._reopens(event) else event.stage or self.stage
        )
        if event.batch or (self.failed_batch and self.stage is not Stage.LAND):
            self.failed_batch = event.batch
        if event.event is EventType.CLAIMED and event.digest:
            self.landing_digest = self.landing_digest or event.digest
        elif self.landing_digest and (self.stage is not Stage.LAND or event.to is Status.BLOCKED):
            self.landing_digest = None

    def _follow_pull_request(self, event: Event) -> None:
        kind = event.event
        if event.to or (kind is EventType.PUSHED and event.head == self.to_push):
            self.to_push = event.head if kind is EventType.CHECKED else None
        if kind is EventType.PUSHED:
            self.pull_request, self.pushed = event.link, event.head
            self.follows_pull_request, self.pull_request_closed = event.by != OPERATOR, False
        elif kind is EventType.LANDED:
            self.follows_pull_request, self.pull_request_closed, self.pushed = False, False, None
        elif kind is EventType.PULL_REQUEST_CLOSED:
            self.follows_pull_request, self.pull_request_closed = False, True
            self.landing_asked_by = None  # whoever releases the card asks for the next one
        elif kind is EventType.PULL_REQUEST_REOPENED and self.pull_request_closed:
            self.follows_pull_request, self.pull_request_closed = True, False
        if kind is EventType.CHECKED:
            self.sent_back_by_operator = False
        elif event.by == OPERATOR and (event.to or event.reply) and self.folder in _WITH_A_RESULT:
            self.sent_back_by_operator = True

    def _count_setback(self, event: Event) -> None:
        # Work that is held at its check is only checked again, so it needs no other profile.
        failed_check = event.event is EventType.VERIFY_FAILED and event.to is not Status.BLOCKED
        if failed_check or event.event is EventType.REJECTED:
            self.setbacks += 1
        elif self.setbacks and _reassigns(event):
            self.setbacks = 0

    def _reopens(self, event: Event) -> bool:
        """Return whether an event sends the card back from its review or landing to its worker.

        The operator does that by moving it to triage/, or by a reply that does not answer a
        reviewer's question.
        """
        answers_reviewer = self.stage is Stage.REVIEW and self.last_block is not None
        adds_instructions = event.reply and not answers_reviewer
        return event.by == OPERATOR and (event.to is Status.TRIAGE or adds_instructions)

    def _move(self, event: Event, to: Status) -> None:
        is_put_away = to is Status.ARCHIVED and event.event is not EventType.CANCELLED
        self.was_done = to is Status.DONE or (self.was_done and is_put_away)
        if event.forced or (self.is_forced and to is Status.DONE):
            self.is_forced = event.forced
        if event.event is EventType.UP_TO_DATE:
            self.up_to_date_with = event.source
        elif self.up_to_date_with and to is not Status.ARCHIVED:
            self.up_to_date_with = None
        self.folder = to
        self.arrival = event
        self.running_under = None
        if event.event is EventType.NEEDS_APPROVAL:
            self.awaits_approval = True
        elif event.event is EventType.APPROVED:
            self.awaits_approval = False
        if event.event is EventType.BLOCK_LOOP_DETECTED:
            self.loop = event
        elif to is not Status.TRIAGE:
            self.loop = None

    def _end_session(self, event: Event) -> None:
        kind = event.event
        if self.open_session == event.session:  # in a joined log, it may be another clone's
            self.open_session = self.running_under = None
        self.cost_usd += event.cost_usd or 0.0
        self.false_starts = self.false_starts + 1 if kind is EventType.REQUEUED else 0
        if kind in BLAMELESS:
            return
        self.sessions += kind not in _UNCOUNTED
        self.failures = self.failures + 1 if kind in FAILURES else 0
        self.violations += kind is EventType.PROTOCOL_VIOLATION
        self.failed_at = event.at if kind in _DELAYS_RETRY else None
        self.last_block = event if kind is EventType.BLOCKED else None


def _reassigns(event: Event) -> bool:
    edited = (event.text or "").split(", ") if event.event is EventType.EDITED else ()
    return event.event is EventType.ASSIGNED or "assignee" in edited


def tally_of(log: Iterable[Event]) -> Tally:
    """Compute the tally of a card's log."""
    tally = Tally()
    for event in log:
        tally.add(event)
    return tally
