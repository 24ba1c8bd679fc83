"""The proposal: a change to the home that is applied only after the operator accepts it."""

import re
from collections.abc import Callable
from dataclasses import field
from datetime import datetime, tzinfo
from enum import StrEnum, auto
from typing import Any

from hermit.model.errors import Refusal, Unreadable
from hermit.model.fields.dotted_keys import find_setting
from hermit.model.fields.field_types import (
    Choice,
    Dollars,
    ListOf,
    MapOf,
    Name,
    Nested,
    Text,
    Time,
    Word,
    key,
)
from hermit.model.fields.records import record
from hermit.model.flows.flow import Flow, fault_in_name
from hermit.model.proposals.signal import Signal
from hermit.model.schedules.routine import Routine
from hermit.model.schedules.watch import Watch
from hermit.model.settings.config import Config

CHANGE_KEYS = (
    *("routine", "watch", "remove_routine", "remove_watch"),
    *("flow", "skill", "heartbeat", "guidance", "config", "dashboard"),
)
CHAT_QUOTE = "(a message in the chat, whose text is not kept in git)"
FILE_NAME = re.compile(r"\w[\w.-]{0,59}")
_NUMBERED = re.compile(r"(?:prop[-_ ]?|#)?([0-9]{1,9})", re.IGNORECASE)


class ProposalStatus(StrEnum):
    """A proposal's status, which is the name of the folder that its file is in."""

    PROPOSED = auto()
    ACCEPTED = auto()
    DEFERRED = auto()
    DISMISSED = auto()
    RESOLVED = auto()


class Category(StrEnum):
    """The kind of change that a proposal makes."""

    IMPROVEMENT = auto()
    ROUTINE = auto()
    CAPABILITY = auto()
    GUARDRAIL = auto()
    BUG = auto()


class ProposalEventType(StrEnum):
    """The kinds of event in a proposal's log."""

    PROPOSED = auto()
    EDITED = auto()
    MOVED = auto()
    ASKED_AGAIN = auto()
    ACCEPTED = auto()
    DEFERRED = auto()
    DISMISSED = auto()
    REVERTED = auto()
    RESOLVED = auto()
    DID_NOT_HELP = auto()
    MERGED = auto()


class FileName(Name):
    """A field type for a name that is safe to use as a part of a path."""

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        name = super().parse(typed, zone)
        if not FILE_NAME.fullmatch(name):
            raise Unreadable(f"{typed[:80]!r} cannot name a file; use letters, digits and dashes")
        return name


class ProposedSettings(MapOf):
    """A field type for config values by dotted key, as `config.set` takes them.

    An empty value unsets its key.
    """


@record
class Evidence:
    """A quote from a session that shows the problem which a proposal addresses."""

    session: str = key(Word(), "A session's id.")
    quote: str = key(Text(), "Words from that session.")

    @property
    def is_from_chat(self) -> bool:
        """Return whether it stands for the operator's message that this session answered."""
        return self.quote == CHAT_QUOTE


@record
class NamedRoutine(Routine):
    """A routine that a proposal would save, with the name of its file."""

    name: str = key(FileName(), "Its name. A routine of that name is replaced.")


@record
class NamedWatch(Watch):
    """A watch that a proposal would save, with the name of its file."""

    name: str = key(FileName(), "Its name. A watch of that name is replaced.")


@record
class NamedFlow(Flow):
    """A flow that a proposal would save, with the name of its file."""

    name: str = key(Name(), "Its name. A flow of that name is replaced.")

    def check(self) -> None:
        """Raise `Unreadable` if the flow is invalid, or no flow can have its name."""
        if fault := fault_in_name(self.name):
            raise Unreadable(fault, self.lines.get("name", 1))
        super().check()


@record
class Skill:
    """A skill that a proposal would save."""

    name: str = key(FileName(), "Its folder in state/skills/.")
    content: str = key(Text(), "The whole of its SKILL.md.")


@record
class ProposalEvent:
    """One line of a proposal's log."""

    at: datetime = key(Time(), "When it happened.")
    event: ProposalEventType = key(Choice(ProposalEventType), "What happened.")
    by: str = key(Word(), "Who acted.")
    to: ProposalStatus = key(Choice(ProposalStatus), "The folder that it was in afterwards.")
    targets: dict[str, str] = key(MapOf(Word()), "A hash of each thing that it would change.", {})
    card: str | None = key(Word(), "The card that it became.", None)
    before: float | None = key(Dollars(), "The signal before the change.", None)
    after: float | None = key(Dollars(), "The signal after the change.", None)
    text: str | None = key(Text(), "Why.", None)


@record
class Proposal:
    """A change that waits for your yes. Its folder is its status, and its file name is its id."""

    title: str = key(Text(), "What is proposed, in a line.")
    category: Category = key(Choice(Category), "What kind of change it is.")
    problem: str = key(Text(), "What is wrong today.")
    evidence: tuple[Evidence, ...] = key(ListOf(Nested(Evidence)), "Where that shows.", ())
    signal: Signal | None = key(Nested(Signal), "How to tell whether it helped.", None)
    routine: NamedRoutine | None = key(Nested(NamedRoutine), "A routine to save.", None)
    watch: NamedWatch | None = key(Nested(NamedWatch), "A watch to save.", None)
    remove_routine: str | None = key(FileName(), "The name of a routine to delete.", None)
    remove_watch: str | None = key(FileName(), "The name of a watch to delete.", None)
    flow: NamedFlow | None = key(Nested(NamedFlow), "A flow to save.", None)
    skill: Skill | None = key(Nested(Skill), "A skill to save.", None)
    heartbeat: str | None = key(Text(), "Lines to add to HEARTBEAT.md.", None)
    guidance: str | None = key(Text(), "Lines to add to OPERATOR.md.", None)
    config: dict[str, str] = key(
        ProposedSettings(Text()), "Settings, such as `budget.daily_usd: 5`.", {}
    )
    dashboard: str | None = key(Text(), "A template for the published dashboard.", None)
    log: tuple[ProposalEvent, ...] = key(
        ListOf(Nested(ProposalEvent)), "Hermit's own record of it.", ()
    )

    lines: dict[str, int] = field(default_factory=dict, compare=False)

    def check(self) -> None:
        """Raise `Unreadable` if its signal, routine, watch, flow or settings are invalid."""
        for name in ("signal", "routine", "watch", "flow"):
            if part := getattr(self, name):
                self._check_part(name, part.check)
        self._check_part("config", self._check_settings)
        for name, saved in (("remove_routine", self.routine), ("remove_watch", self.watch)):
            if saved and saved.name == getattr(self, name):
                message = f"it both saves and deletes {saved.name}; keep one"
                raise Unreadable(message, self.lines.get(name, 1))

    def _check_part(self, name: str, check: Callable[[], None]) -> None:
        try:
            check()
        except (Unreadable, Refusal) as error:
            line = max(getattr(error, "line", 1), self.lines.get(name, 1))
            raise Unreadable(f"`{name}`: {error}", line) from None

    def _check_settings(self) -> None:
        for dotted, typed in self.config.items():
            form = find_setting(Config, dotted).declared.form
            if typed.strip() and not isinstance(form, ListOf | MapOf | Nested):
                try:
                    form.parse(typed, None)
                except Unreadable as error:
                    raise Unreadable(f"{dotted}: {error}") from None

    @property
    def change(self) -> dict[str, Any]:
        """Return the keys that describe the exact change. With none, accepting creates a card."""
        return {name: getattr(self, name) for name in CHANGE_KEYS if getattr(self, name)}

    @property
    def yes(self) -> ProposalEvent | None:
        """Return the event of the proposal's acceptance, unless that has been reverted since."""
        last = self._last(ProposalEventType.ACCEPTED, ProposalEventType.REVERTED)
        return last if last and last.event is ProposalEventType.ACCEPTED else None

    @property
    def verdict(self) -> ProposalEvent | None:
        """Return the event that says whether the accepted change helped, once that is measured."""
        last = self._last(
            ProposalEventType.ACCEPTED,
            ProposalEventType.REVERTED,
            ProposalEventType.RESOLVED,
            ProposalEventType.DID_NOT_HELP,
        )
        return last if last and last.after is not None else None

    @property
    def seen_targets(self) -> dict[str, str]:
        """Return a hash of each thing to be changed, as of when the operator was last asked."""
        return {name: digest for each in self.log for name, digest in each.targets.items()}

    def _last(self, *events: ProposalEventType) -> ProposalEvent | None:
        return next((each for each in reversed(self.log) if each.event in events), None)


@record
class ProposalEntry:
    """A proposal's content, with its id, status and path."""

    id: str
    status: ProposalStatus
    path: str
    proposal: Proposal

    @property
    def is_taken(self) -> bool:
        """Return whether Hermit has acted on the file's last move, so its log and folder agree.

        A dismissed or resolved proposal needs no log.
        """
        if log := self.proposal.log:
            return log[-1].to is self.status
        return self.status in (ProposalStatus.DISMISSED, ProposalStatus.RESOLVED)

    @property
    def is_measured(self) -> bool:
        """Return whether the proposal is accepted, and its signal is still being measured."""
        proposal = self.proposal
        in_force = self.status is ProposalStatus.ACCEPTED and proposal.yes is not None
        return in_force and proposal.signal is not None and proposal.verdict is None


def proposal_id(number: int) -> str:
    """Return the id of the proposal with this number, such as `PROP-007`."""
    return f"PROP-{number:03}"


def number_in(typed: str) -> int | None:
    """Return the number in a typed proposal id such as `PROP-007`, `#7` or `7`, or None."""
    found = _NUMBERED.fullmatch(typed.strip())
    return int(found[1]) if found else None
