"""A session: one attempt at one card, by one worker."""

from datetime import datetime, tzinfo
from typing import NamedTuple

from hermit.model.cards.events import CHAT_SOURCE, IMPORT, EventType, Stage
from hermit.model.fields.field_types import (
    Choice,
    Dollars,
    Flag,
    Integer,
    ListOf,
    Nested,
    Text,
    Time,
    Word,
    key,
)
from hermit.model.fields.records import record
from hermit.model.money.usage import CostBasis, Tokens, Usage, UsageWindow
from hermit.model.sessions.fingerprint import Fingerprint
from hermit.model.settings.agents import Effort

# The reason given to a worker that a pause interrupts.
PAUSE_STOP = "the home was paused"
CHANGED_IN_LANDING = "the card was changed while it was being landed"
CANNOT_START = "cannot start"
# How the remark begins that names the programs which `setup` left running.
SETUP_LEFTOVERS = "Hermit ended what `setup` left running"

# The kinds of note that a worker can make, and the session's key for each.
NOTE_KEYS = {
    "progress": "progress",
    "finding": "findings",
    "blocker": "blockers",
    "lesson": "lessons",
}


class Ending(NamedTuple):
    """How a session ended: its outcome, and the error if there was one."""

    outcome: EventType
    error: str | None = None


@record
class Session:
    """One attempt at one card, by one worker. Hermit writes it."""

    id: str = key(Word(), "The session's id, which begins with its date in UTC.")
    card: str = key(Word(), "The card's id when the session began.")
    commit: str | None = key(Word(), "The commit of the card that the worker was given.", None)
    orders: str | None = key(Word(), "A hash of the card as its worker last read it.", None)
    verify: str | None = key(Text(), "The check that it had to pass.", None)
    fingerprint: Fingerprint | None = key(
        Nested(Fingerprint), "Hashes of its card's text, sources and targets.", None
    )
    outdated: str | None = key(Text(), "Why its card was not up to date.", None)
    profile: str = key(Word(), "The profile that worked.")
    instead_of: str | None = key(Word(), "The card's own profile, if this is another.", None)
    routed_since: str | None = key(Text(), "Why the card went to this other profile.", None)
    is_probe: bool = key(
        Flag(), "Its profile was halted, and it tried whether that is over.", False
    )
    stage: Stage = key(
        Choice(Stage), "Whether it was the work itself, a review or a landing.", Stage.WORK
    )
    model: str | None = key(Word(), "The model that it used.", None)
    effort: Effort | None = key(Choice(Effort), "How much the model was asked to think.", None)
    cli_version: str | None = key(Word(), "The version of the agent's CLI.", None)
    source: str = key(Word(), "Who made the card.")
    clone: str | None = key(Word(), "The id of the clone that started it.", None)
    workspace: str | None = key(Text(), "The directory that it worked in.", None)
    node: str | None = key(Text(), "The cluster's node that it ran on.", None)
    awaits: str | None = key(Text(), "What it waits for from its cluster, while it does.", None)
    branch: str | None = key(Word(), "Its worktree's branch.", None)
    base: str | None = key(Word(), "The branch that its work lands on.", None)
    fork: str | None = key(Word(), "The commit of the base that the branch last shared.", None)
    tip: str | None = key(Word(), "The branch's commit afterwards.", None)
    landed_as: str | None = key(Word(), "The base's commit after this session landed it.", None)
    head: str | None = key(Word(), "The commit that it made for a pull request.", None)
    carried: tuple[str, ...] = key(ListOf(Word()), "Other branches that landed with it.", ())
    batch: tuple[str, ...] = key(
        ListOf(Word()), "The cards that were checked together. The first has the output.", ()
    )
    started_at: datetime = key(Time(), "When the card was claimed.")
    ended_at: datetime | None = key(Time(), "When its last process was gone.", None)
    outcome: EventType | None = key(Choice(EventType), "How it ended.", None)
    work_done: bool = key(Flag(), "Its worker had completed, however the session ended.", False)
    held: bool = key(Flag(), "Its finished work waits for you to take a secret out.", False)
    finishes: str | None = key(Word(), "The session whose work it only checked and saved.", None)
    error: str | None = key(Text(), "Why it did not complete.", None)
    summary: str | None = key(Text(), "The worker's summary, or the end of its output.", None)
    commit_message: str | None = key(Text(), "The message that it gave for its commit.", None)
    answer: str | None = key(Text(), "Its verdict or plan, as JSON.", None)
    question: str | None = key(Text(), "What the worker asked when it blocked.", None)
    options: tuple[str, ...] = key(ListOf(Text()), "The answers that it offered.", ())
    permission: str | None = key(Word(), "A hash of the call that it asked to make.", None)
    permission_tool: str | None = key(Word(), "That call's tool; `Edit` for any edit.", None)
    waits_for: str | None = key(Word(), "The card that it asked to wait for.", None)
    repeat: bool = key(Flag(), "It said that its question is the last one again.", False)
    retry_at: datetime | None = key(Time(), "When the provider's limit resets.", None)
    progress: tuple[str, ...] = key(ListOf(Text()), "Its notes of progress.", ())
    progress_at: datetime | None = key(Time(), "When it last made any note.", None)
    findings: tuple[str, ...] = key(ListOf(Text()), "What it found out.", ())
    blockers: tuple[str, ...] = key(ListOf(Text()), "What stood in its way.", ())
    lessons: tuple[str, ...] = key(ListOf(Text()), "What it would do differently.", ())
    denials: tuple[str, ...] = key(ListOf(Text()), "The calls that the guard refused.", ())
    refused: tuple[str, ...] = key(ListOf(Text()), "Paths and hosts that the sandbox refused.", ())
    access: tuple[str, ...] = key(
        ListOf(Text()), "The paths and hosts that it asked to be allowed.", ()
    )
    skills: tuple[str, ...] = key(ListOf(Word()), "The skills that it used.", ())
    sent_back: str | None = key(Text(), "Why the work before it was rejected.", None)
    created_files: tuple[str, ...] = key(
        ListOf(Text()), "Files that it created in its workspace.", ()
    )
    changed_files: tuple[str, ...] = key(
        ListOf(Text()), "Files that it changed in its workspace.", ()
    )
    deleted_files: tuple[str, ...] = key(
        ListOf(Text()), "Files that it deleted from its workspace.", ()
    )
    remarks: tuple[str, ...] = key(ListOf(Text()), "What Hermit found wrong in its workspace.", ())
    artifacts: tuple[str, ...] = key(ListOf(Text()), "Files kept, relative to the home.", ())
    not_kept: tuple[str, ...] = key(ListOf(Text()), "What stays in the workspace, and why.", ())
    conversation: str | None = key(Word(), "The agent CLI's own id for the run.", None)
    resumes: str | None = key(Word(), "The session whose conversation it went on with.", None)
    context: int | None = key(Integer(), "The size of the agent's conversation, in tokens.", None)
    no_tool_call: bool = key(Flag(), "Its agent failed before it had called any tool.", False)
    unmetered: bool = key(Flag(), "Its agent worked, and reported no usage as it should.", False)
    stays_halted: bool = key(Flag(), "The halt that it met would cost money to probe.", False)
    tokens: Tokens | None = key(Nested(Tokens), "Tokens used, subagents included.", None)
    cost_usd: float | None = key(Dollars(), "The cost. Absent where it is not known.", None)
    usage: tuple[Usage, ...] = key(
        ListOf(Nested(Usage)), "Its tokens and cost, by day and model.", ()
    )
    pays_by_use: bool = key(Flag(), "It had a key, or a login with no known flat plan.", False)
    windows: tuple[UsageWindow, ...] = key(
        ListOf(Nested(UsageWindow)), "Its subscription's limits.", ()
    )

    @property
    def is_chat(self) -> bool:
        return self.source.startswith(CHAT_SOURCE)

    @property
    def own_profile(self) -> str:
        """Return the profile that the card named, whichever one worked."""
        return self.instead_of or self.profile

    @property
    def was_turned_away(self) -> bool:
        """Return whether its provider refused it before it could do anything."""
        is_refused = self.outcome in (EventType.RATE_LIMITED, EventType.PROFILE_HALTED)
        files = self.created_files or self.changed_files or self.deleted_files
        return is_refused and self.tokens is None and not (self.progress or files)

    @property
    def is_held(self) -> bool:
        """Whether its card is blocked at once, and its work is only checked again afterwards."""
        return self.held and self.outcome is EventType.VERIFY_FAILED

    @property
    def is_imported(self) -> bool:
        """Return whether the session was imported from another tool.

        Such a session is shown, but does not count for the budget, a reflection or a signal.
        """
        return self.profile == IMPORT

    @property
    def setup_leftovers(self) -> str | None:
        """Return the remark on programs that `setup` left running and Hermit ended, if any."""
        return next((each for each in self.remarks if each.startswith(SETUP_LEFTOVERS)), None)

    @property
    def cache_hit_rate(self) -> float | None:
        return self.tokens.cache_hit_rate if self.tokens else None

    def usage_by_day(self, zone: tzinfo | None) -> tuple[Usage, ...]:
        """Return the session's usage by day and model.

        A session that has only totals counts on the day when it began.
        """
        if self.usage or (self.tokens is None and self.cost_usd is None):
            return self.usage
        whole = Usage(
            day=self.started_at.astimezone(zone).date(),
            model=self.model or "unknown",
            tokens=self.tokens or Tokens(),
            cost_usd=self.cost_usd,
            basis=CostBasis.UNKNOWN if self.cost_usd is None else CostBasis.CLI,
        )
        return (whole,)
