"""The folders that a card can be in, and the events of its log."""

from datetime import datetime
from enum import StrEnum, auto

from hermit.model.errors import Refusal, did_you_mean
from hermit.model.fields.field_types import Choice, Dollars, Flag, ListOf, Text, Time, Word, key
from hermit.model.fields.records import record

OPERATOR = "operator"
WATCHER = "watcher"
HUMAN = "human"
IMPORT = "import"  # who made an imported record
ISSUE_SOURCE = "issue:"  # how the source of an issue's card begins: `issue:PROJECT#ID`
FLOW_SOURCE = "flow:"  # how the source of a step begins, if the operator started its flow
CHAT_SOURCE = "channel:"  # how the source of a conversation's turn begins


class Status(StrEnum):
    """A card's status, which is the name of the folder that its file is in."""

    TRIAGE = auto()
    TODO = auto()
    SCHEDULED = auto()
    READY = auto()
    RUNNING = auto()
    BLOCKED = auto()
    REVIEW = auto()
    DONE = auto()
    ARCHIVED = auto()


WAITING = frozenset({Status.TODO, Status.SCHEDULED, Status.READY})
# Hermit moves a card that is put in any of these to the right one, and runs it when it can.
QUEUED = WAITING | {Status.RUNNING}
FINISHED = frozenset({Status.DONE, Status.ARCHIVED})
# Column names from other tools. Spelling alone would suggest `done` for `doing`.
_OTHER_NAMES = {
    **dict.fromkeys(["doing", "in progress", "in-progress", "in_progress", "wip"], Status.RUNNING),
    **dict.fromkeys(["backlog", "draft"], Status.TRIAGE),
}


def read_status(typed: str) -> Status:
    """Parse a status as a user typed it, or raise `Refusal` with the nearest valid one."""
    word = typed.strip().strip("/").lower().removeprefix("board/")
    try:
        return Status(word)
    except ValueError:
        hint = did_you_mean(_OTHER_NAMES.get(word, word), Status)
        raise Refusal(f"{typed!r} is not a status{hint}; use one of {', '.join(Status)}") from None


class Stage(StrEnum):
    """What a session does for its card: the work itself, a review or a landing."""

    WORK = auto()
    REVIEW = auto()
    LAND = auto()


class EventType(StrEnum):
    """The kinds of event in a card's log. Some of them are also the outcomes of sessions."""

    CREATED = auto()
    EDITED = auto()
    RENAMED = auto()
    DELETED = auto()
    COMMENTED = auto()
    ANNOTATED = auto()  # a comment on lines, which belongs to the next rejection
    ASSIGNED = auto()
    LINKED = auto()
    UNLINKED = auto()
    ATTACHED = auto()
    MOVED = auto()
    FILED = auto()
    CLAIMED = auto()
    REQUEUED = auto()
    COMPLETED = auto()
    UP_TO_DATE = auto()
    FANNED_OUT = auto()
    FAN_OUT_FAILED = auto()
    CRASHED = auto()
    FAILED = auto()
    SPAWN_FAILED = auto()
    VERIFY_FAILED = auto()
    TIMED_OUT = auto()
    STALE = auto()
    GAVE_UP = auto()
    EXCUSED = auto()
    PROTOCOL_VIOLATION = auto()
    BLOCKED = auto()
    UNBLOCKED = auto()
    BLOCK_LOOP_DETECTED = auto()
    OVER_BUDGET = auto()
    RATE_LIMITED = auto()
    PROFILE_HALTED = auto()
    INTERRUPTED = auto()
    NEEDS_APPROVAL = auto()
    APPROVED = auto()
    REVIEWED = auto()
    REJECTED = auto()
    LANDING = auto()
    LANDED = auto()
    NOT_LANDED = auto()
    CONFLICT = auto()
    BATCH_FAILED = auto()  # the cards that were checked together are tried again in parts
    POSTPONED = auto()  # the card lands in a later batch
    CHECKED = auto()  # a landing has made the commit for a pull request
    PUSHED = auto()
    PULL_REQUEST_CLOSED = auto()
    PULL_REQUEST_REOPENED = auto()
    REOPENED = auto()
    SPECIFIED = auto()
    DECOMPOSED = auto()
    ARCHIVED = auto()
    CANCELLED = auto()
    SUPERSEDED = auto()
    REWOUND = auto()
    UNDONE = auto()
    MERGED = auto()


FAILURES = frozenset(
    {
        EventType.CRASHED,
        EventType.FAILED,
        EventType.SPAWN_FAILED,
        EventType.VERIFY_FAILED,
        EventType.TIMED_OUT,
        EventType.STALE,
    }
)
# The outcomes with which a card of a batch goes on waiting to land.
BACK_FROM_BATCH = frozenset({EventType.BATCH_FAILED, EventType.POSTPONED})
# Outcomes that are not the card's fault. They are no attempts, and do not reset its failure count.
BLAMELESS = BACK_FROM_BATCH | frozenset(
    {EventType.RATE_LIMITED, EventType.PROFILE_HALTED, EventType.INTERRUPTED, EventType.REQUEUED}
)


@record
class Event:
    """One line of a card's log."""

    at: datetime = key(Time(), "When it happened.")
    event: EventType = key(Choice(EventType), "What happened.")
    by: str = key(Word(), "Who acted: `operator`, `watcher`, a profile, or `@NAME` on a forge.")
    to: Status | None = key(Choice(Status), "The folder that the card was in afterwards.", None)
    id: str | None = key(Word(), "The card's id from here on.", None)
    session: str | None = key(Word(), "The session that began or ended.", None)
    stage: Stage | None = key(Choice(Stage), "What the card's next session is for.", None)
    branch: str | None = key(Word(), "The branch that holds the card's work.", None)
    project: str | None = key(Word(), "The project whose worktree the session has.", None)
    commit: str | None = key(
        Word(), "The commit that was approved; after a `+`, the tree of uncommitted edits.", None
    )
    head: str | None = key(Word(), "The commit for its pull request's branch.", None)
    batch: tuple[str, ...] = key(ListOf(Word()), "The cards whose check failed together.", ())
    label: str | None = key(Word(), "The label for which its issue was taken.", None)
    link: str | None = key(Word(), "The address of its issue or its pull request.", None)
    cost_usd: float | None = key(Dollars(), "What that session cost.", None)
    source: str | None = key(
        Text(), "The card, session, file, issue, comment or check that it came from.", None
    )
    digest: str | None = key(
        Word(), "A hash of the fields, or the revision, that it is about.", None
    )
    code: str | None = key(Text(), "The start of the lines that a comment is on.", None)
    flow: str | None = key(Word(), "The flow that the card is a step of.", None)
    run: str | None = key(Word(), "The run of that flow.", None)
    step: str | None = key(Word(), "The card's name in its flow or its plan.", None)
    forced: bool = key(Flag(), "The card is to run even if it is up to date.", False)
    drafted: bool = key(Flag(), "The plan is to wait in triage/ for your approval.", False)
    reply: bool = key(Flag(), "The comment was a reply.", False)
    text: str | None = key(Text(), "The comment, question, error or note.", None)
