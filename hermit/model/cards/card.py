"""The card: `Card` is the content of its file, and `Entry` adds its id and status."""

import re
from dataclasses import field
from datetime import datetime
from hashlib import sha256

from hermit.model.cards.events import (
    CHAT_SOURCE,
    ISSUE_SOURCE,
    OPERATOR,
    WATCHER,
    Event,
    EventType,
    Status,
)
from hermit.model.cards.powers import powers_of
from hermit.model.cards.tally import Tally, tally_of
from hermit.model.cards.workspace_settings import WorkspaceSettings
from hermit.model.fields.field_types import (
    Choice,
    Dollars,
    Duration,
    Flag,
    FlagOrName,
    FlagOrParameter,
    Integer,
    ListOf,
    MapOf,
    Name,
    Nested,
    PathText,
    Text,
    TextOrList,
    Time,
    Word,
    key,
)
from hermit.model.fields.records import record
from hermit.model.sessions.answers import AnswerType
from hermit.model.settings.agents import Effort

SCRATCH = "scratch"
WORKTREE = "worktree"
HEARTBEAT, DISCOVERY = "heartbeat", "discover"
REFLECTION, DISTILLATION = "reflection", "distillation"
# The sources of the cards that Hermit makes for its own purposes.
OWN_SOURCES = (HEARTBEAT, DISCOVERY, REFLECTION, DISTILLATION)
# Stored approvals have these powers at fixed places in their hash. Any other is added by name.
_HASHED_IN_PLACE = {
    "run",
    "verify",
    "setup",
    "assignee",
    "review",
    "workspace",
    "base",
    "land",
    "copy",
}
_GIVING_UP = (
    EventType.GAVE_UP,
    EventType.OVER_BUDGET,
    EventType.PROTOCOL_VIOLATION,
    EventType.FAN_OUT_FAILED,
)
_AFTER_A_LANDING = (EventType.NOT_LANDED, EventType.UNDONE, EventType.CHECKED, EventType.LANDED)
_AUTOMATIC_SOURCE = re.compile(
    "|".join(["(?:routine|watch|channel|pack|issue|flow):.+", *OWN_SOURCES])
)


@record
class Card(WorkspaceSettings):
    """A piece of work. Its folder is its status, and its file name is its id."""

    title: str = key(Text(), "What is to be done, in a line.")
    body: str | None = key(Text(), "The details.", None)
    assignee: str | None = key(
        Name(),
        "A profile, or `human`. Default: `shell` with `run`, else `default_profile`.",
        None,
        power=True,
    )
    run: str | None = key(Text(), "A shell card's command.", None, power=True)
    parents: tuple[str, ...] = key(ListOf(Word()), "Cards that must be done first.", ())
    priority: int = key(
        Integer(), "Cards with a higher priority start first. Among equals, the oldest does.", 0
    )
    tags: tuple[str, ...] = key(ListOf(Word()), "Labels to filter by.", ())
    not_before: datetime | None = key(Time(), "Do not start before this time.", None)
    project: str | None = key(
        Name(), "The project that it works on. Default: its profile's.", None, power=True
    )
    workspace: str | None = key(
        PathText(), "`scratch`, `worktree`, or a directory.", None, power=True
    )
    expect: tuple[str, ...] = key(ListOf(Text()), "Files that must change for a run to count.", ())
    sources: tuple[str, ...] = key(
        ListOf(Text()),
        "Files that the work is made from. It is not done again until one changes.",
        (),
        power=True,
    )
    targets: tuple[str, ...] = key(
        ListOf(Text()),
        "Files that the work must leave. It is done again if one changes or is missing.",
        (),
        power=True,
    )
    each: str | tuple[str, ...] | None = key(
        TextOrList(),
        "Make one card for each `{{item}}` of a list, a parameter, a glob, or a parent's file.",
        None,
        power=True,
    )
    max_items: int | None = key(
        Integer(),
        "The most cards that `each` may make. Default: 200.",
        None,
        minimum=1,
        maximum=1000,
    )
    params: dict[str, str] = key(
        MapOf(Text()),
        "Values that its commands get as variables, if they name them.",
        {},
        power=True,
    )
    adds_failing_test: bool | str = key(
        FlagOrParameter(),
        "Its work must make `verify` fail, and lands only with a child that makes it pass. A "
        "parameter's name uses that parameter's command instead, unless it is empty.",
        False,
        power=True,
    )
    review: bool | str = key(
        FlagOrName(),
        "Stop in review/ for your approval. A profile's name reviews it first.",
        False,
        power=True,
    )
    land: bool = key(Flag(), "Merge its branch into `base` once it is done.", False, power=True)
    model: str | None = key(Word(), "The model, instead of the profile's.", None)
    effort: Effort | None = key(
        Choice(Effort), "How much the model thinks, instead of the profile's `effort`.", None
    )
    skills: tuple[str, ...] = key(ListOf(Word()), "Skills that the agent is asked to use.", ())
    goal: str | None = key(Text(), "What must be true for the card to be done.", None)
    delivers: AnswerType | None = key(
        Choice(AnswerType), "The kind of structured answer that its worker must give.", None
    )
    plan_for: str | None = key(Word(), "For a planning card: the card that its plan is for.", None)
    failure_limit: int | None = key(
        Integer(), "Failures in a row before giving up. Default: the config's.", None, minimum=1
    )
    max_runtime: float | None = key(
        Duration(), "How long one session may run. Default: the config's.", None, exclusiveMinimum=0
    )
    max_cost_usd: float | None = key(
        Dollars(),
        "What all its sessions together may cost. Default: the config's.",
        None,
        exclusiveMinimum=0,
    )
    reply: str | None = key(
        Text(),
        "Your words to its agent. Hermit logs them, and a blocked or finished card goes on.",
        None,
    )
    log: tuple[Event, ...] = key(ListOf(Nested(Event)), "Hermit's own record of the card.", ())
    key: str | None = key(Text(), "Adding a card with the same key again adds nothing.", None)

    # Top-level keys that Hermit does not know, each with its lines as the user typed them.
    own: dict[str, str] = field(default_factory=dict)
    # The line number of each key.
    lines: dict[str, int] = field(default_factory=dict, compare=False)

    @property
    def sessions(self) -> list[str]:
        """Return the ids of the card's sessions, oldest first."""
        return [
            each.session for each in self.log if each.event is EventType.CLAIMED and each.session
        ]

    @property
    def work_sessions(self) -> list[str]:
        """Return the ids of the card's sessions, oldest first, without reviews and landings."""
        claims = (each for each in self.log if each.event is EventType.CLAIMED)
        return [each.session for each in claims if each.session and each.stage is None]

    @property
    def comments(self) -> list[Event]:
        return [each for each in self.log if each.event is EventType.COMMENTED]

    @property
    def text_digest(self) -> str:
        """Return a hash of the title and body.

        A card that keeps blocking on one question is let go only once this hash has changed.
        """
        return _digest(self.title.strip(), (self.body or "").strip())

    @property
    def orders_digest(self) -> str:
        """Return a hash of the title, body, goal, command and the operator's comments."""
        return self._orders_with(None)

    @property
    def orders_digests(self) -> list[str]:
        """Return `orders_digest` as it was before each comment, and as it is now."""
        return [self._orders_with(count) for count in range(len(self.comments) + 1)]

    def _orders_with(self, comments: int | None) -> str:
        said = (each.text for each in self.comments[:comments] if each.by == OPERATOR)
        return _digest(self.text_digest, self.goal, self.run, *said)

    @property
    def powers_digest(self) -> str:
        """Return the hash of the card's powers, which an approval records."""
        runs = (self.run, self.verify, self.setup, self.assignee, self.reviewer)
        rest = (f"{k}: {text}" for k, text in self.powers.items() if k not in _HASHED_IN_PLACE)
        return _digest(*runs, self.workspace, self.base, str(self.land), *(self.copy or ()), *rest)

    @property
    def powers(self) -> dict[str, str]:
        """Return the powers that this card sets, such as `run` and `verify`, as text."""
        return powers_of(self)

    @property
    def landing_digest(self) -> str:
        """Return a hash of all that the operator might edit in order to stop a landing."""
        return _digest(self.orders_digest, self.powers_digest, str(self.review))

    @property
    def verify_digest(self) -> str:
        return _digest(self.verify)

    @property
    def reviewer(self) -> str | None:
        return self.review if isinstance(self.review, str) else None

    @property
    def attachments(self) -> list[str]:
        """Return the paths of the card's attachments, relative to the home and oldest first."""
        paths = (each.source for each in self.log if each.event is EventType.ATTACHED)
        return list(dict.fromkeys(filter(None, paths)))


def _digest(*parts: str | None) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:12]


@record
class Entry:
    """A card on the board: its content, with its id, status, path and the tally of its log."""

    id: str
    status: Status
    path: str
    card: Card
    tally: Tally

    @classmethod
    def of(cls, id: str, status: Status, path: str, card: Card) -> "Entry":
        """Build an entry, computing its tally from the card's log."""
        return cls(id=id, status=status, path=path, card=card, tally=tally_of(card.log))

    @property
    def taken(self) -> bool:
        """Return whether Hermit has acted on the last rename, move and `reply` of the file.

        It has if the log agrees with the file's name and folder, and no reply is waiting.
        """
        return self.tally.id == self.id and self.tally.folder is self.status and not self.card.reply

    @property
    def first_id(self) -> str:
        """Return the id that the card was created with, which a rename does not change."""
        return self.tally.first_id or self.id

    @property
    def is_by_worker(self) -> bool:
        """Return whether a worker created the card."""
        created = self.tally.created
        return created is not None and created.by not in (OPERATOR, WATCHER)

    @property
    def source(self) -> str:
        """Return what created the card, such as `operator`, a profile or `routine:NAME`."""
        created = self.tally.created
        if created is None:
            return OPERATOR
        is_automatic = not self.is_by_worker and _AUTOMATIC_SOURCE.fullmatch(created.source or "")
        source = (is_automatic and created.source) or created.by
        return source.partition("#")[0] if source.startswith(ISSUE_SOURCE) else source

    @property
    def issue(self) -> str | None:
        """Return the id of the issue that the card was made from, if it was."""
        created = self.tally.created
        if created and created.source and self.source.startswith(ISSUE_SOURCE):
            return created.source.partition("#")[2]
        return None

    @property
    def flow(self) -> str | None:
        """Return the name of the flow that the card is a step of, if it is."""
        return self.tally.created.flow if self.tally.created else None

    @property
    def flow_run(self) -> str | None:
        """Return the id of the run of that flow."""
        return self.tally.created.run if self.tally.created else None

    @property
    def step(self) -> str | None:
        """Return the card's name in its flow or its plan."""
        return self.tally.created.step if self.tally.created else None

    @property
    def is_up_to_date(self) -> bool:
        """Return whether the card was last completed without a worker, by an earlier result."""
        return self.tally.up_to_date_with is not None

    @property
    def sources(self) -> list[str]:
        """Return the card's sources: one, or one for each routine if several share the card."""
        return self.source.split("/")

    @property
    def is_chat(self) -> bool:
        """Return whether the card is a turn of a conversation."""
        created = self.tally.created
        return bool(created and created.source) and self.source.startswith(CHAT_SOURCE)

    @property
    def is_asking(self) -> bool:
        """Return whether the card is blocked until its worker's question is answered."""
        arrival = self.tally.arrival
        asked = (
            arrival is not None and arrival.event is EventType.BLOCKED and arrival.by != OPERATOR
        )
        return asked and self.status is Status.BLOCKED

    @property
    def why_no_session(self) -> str:
        """Return the words that follow the id of a card that has had no session, to say why."""
        return "needed no worker" if self.satisfies_children else "has not run yet"

    @property
    def has_failed(self) -> bool:
        """Return whether the card is blocked because Hermit has stopped trying it.

        A worker's question, or a block by the operator, is not a failure.
        """
        arrival = self.tally.arrival
        return self.status is Status.BLOCKED and arrival is not None and arrival.event in _GIVING_UP

    @property
    def session(self) -> str | None:
        """Return the id of the session in which the card is running, if it is."""
        return self.tally.running_under if self.status is Status.RUNNING else None

    @property
    def satisfies_children(self) -> bool:
        """Return whether the card's children no longer have to wait for it."""
        if self.status is Status.DONE:
            return not self.lands_next
        return self.status is Status.ARCHIVED and self.tally.was_done

    @property
    def is_cancelled(self) -> bool:
        """Return whether the card was archived without being done."""
        return self.status is Status.ARCHIVED and not self.tally.was_done

    @property
    def is_unlanded(self) -> bool:
        """Return whether the card's branch holds work that has not been landed."""
        return self.tally.branch is not None and not self.tally.landed

    @property
    def lands_next(self) -> bool:
        """Return whether the card is done, and is to be landed automatically.

        After a landing was refused or undone, the card waits for the operator instead.
        """
        arrival = self.tally.arrival
        has_tried = arrival is not None and arrival.event in _AFTER_A_LANDING
        is_due = self.status is Status.DONE and self.is_unlanded and not has_tried
        return is_due and self.lands_by_itself

    @property
    def lands_by_itself(self) -> bool:
        """Return whether the card's work lands unasked, as each fix to a pull request does."""
        return self.card.land or self.tally.follows_pull_request

    @property
    def waits_on_forge(self) -> bool:
        """Return whether all the card's work is in its pull request, or is about to be pushed."""
        arrival = self.tally.arrival
        is_checked = arrival is not None and arrival.event is EventType.CHECKED
        return is_checked and self.status is Status.DONE and self.is_unlanded

    @property
    def is_on_forge(self) -> bool:
        """Return whether the card has a pull request that is yet to be merged, or is due one."""
        tally = self.tally
        has_one = tally.pushed is not None or tally.to_push is not None
        return has_one and self.status is not Status.ARCHIVED

    @property
    def needs_review(self) -> bool:
        """Return whether completed work stops in review/. A fix for the forge is reviewed there."""
        is_for_forge = self.tally.follows_pull_request and not self.tally.sent_back_by_operator
        return bool(self.card.review) and not is_for_forge

    @property
    def rank(self) -> tuple[int, float, str]:
        """Return the sort key for starting cards: highest priority first, then oldest."""
        created = self.tally.created
        return (-self.card.priority, created.at.timestamp() if created else float("inf"), self.id)
