"""Everything that the rules decide from."""

import posixpath
from dataclasses import dataclass, field
from datetime import datetime

from hermit.model.cards.card import SCRATCH, WORKTREE, Card, Entry
from hermit.model.cards.events import WATCHER, Stage
from hermit.model.cards.workspace_settings import WorkspaceSettings, in_force
from hermit.model.errors import Problem
from hermit.model.fields.records import record
from hermit.model.money.usage import UsageWindow
from hermit.model.rules.pause import Pause
from hermit.model.sessions.session import Session
from hermit.model.settings.config import Config
from hermit.model.settings.profile import SHELL_PROFILE, Profile, WorkerKind


@record
class PendingEdit:
    """A change by hand that Hermit has not taken yet."""

    path: str
    takes_at: datetime | None  # None while it waits for something else, such as its writer


@dataclass(kw_only=True)
class Board:
    root: str = "/"
    user_home: str = "/"
    config: Config = field(default_factory=Config)
    profiles: dict[str, Profile] = field(default_factory=dict)
    # Every open card, and each archived one that was asked for or is an open card's parent.
    cards: dict[str, Entry] = field(default_factory=dict)
    live: dict[str, Session] = field(default_factory=dict)
    unsupervised: set[str] = field(default_factory=set)  # live sessions whose supervisor is gone
    pauses: dict[str, Pause] = field(default_factory=dict)  # by authority
    profile_pauses: dict[str, Pause] = field(default_factory=dict)
    windows: dict[str, tuple[UsageWindow, ...]] = field(default_factory=dict)  # by kind of agent
    real_paths: dict[str, str] = field(default_factory=dict)  # of workspaces, links followed
    taken_over: list[str] = field(default_factory=list)  # directories of `session.attach`
    other_dispatcher: str | None = None  # its machine, if another clone dispatches
    copy_of: str | None = None  # that clone's folder, if this home is a copy of it
    awaits_handover: bool = False  # this clone has asked that one to stand down
    synced_at: datetime | None = None  # when this clone last heard from the remote, in that case
    elsewhere: set[str] = field(default_factory=set)  # live sessions that another clone started
    unapproved_profiles: set[str] = field(default_factory=set)  # that only a pull has brought
    unapproved_skills: set[str] = field(default_factory=set)

    broken_cards: dict[str, Problem] = field(default_factory=dict)
    broken_profiles: dict[str, Problem] = field(default_factory=dict)
    other_problems: list[Problem] = field(default_factory=list)

    card_edits: dict[str, PendingEdit] = field(default_factory=dict)
    profile_edits: dict[str, PendingEdit] = field(default_factory=dict)
    config_edit: PendingEdit | None = None

    def is_being_edited(self, card_id: str) -> bool:
        """Return whether Hermit must leave a card's file alone, because a person is at work on it.

        That is so while a save has not been taken yet, and while the file cannot be read.
        """
        return card_id in self.card_edits or card_id in self.broken_cards

    def runs_elsewhere(self, card_id: str) -> bool:
        entry = self.cards.get(card_id)
        return entry is not None and entry.session in self.elsewhere

    def assignee(self, card: Card) -> str:
        return card.assignee or (SHELL_PROFILE if card.run else self.config.default_profile)

    def can_think(self, name: str) -> bool:
        """Whether it is a profile that reads a brief."""
        profile = self.profiles.get(name)
        return profile is not None and profile.kind is not WorkerKind.SHELL

    def reviewer(self, card: Card) -> str | None:
        """A goal is judged by the card's own profile, in a fresh conversation."""
        if card.reviewer or not card.goal:
            return card.reviewer
        assignee = self.assignee(card)
        return assignee if self.can_think(assignee) else self.config.default_profile

    def worker(self, entry: Entry) -> str:
        """Who takes the card's next session."""
        stage = entry.tally.stage
        if stage is Stage.LAND:
            return WATCHER
        return (stage is Stage.REVIEW and self.reviewer(entry.card)) or self.assignee(entry.card)

    def workshop(self, card: Card) -> WorkspaceSettings:
        return in_force(card, self.profiles.get(self.assignee(card)), self.config)

    @property
    def project(self) -> str | None:
        return self.config.project and self._absolute(self.config.project, self.root)

    def pause(self, now: datetime) -> tuple[str, Pause] | None:
        """A pause of the whole home that is in force, with its authority."""
        in_force = ((name, each) for name, each in self.pauses.items() if each.holds(now))
        return next(in_force, None)

    def card_of(self, session: Session) -> Entry | None:
        """The card that a session was claimed for, under whatever name it has now."""
        entry = self.cards.get(session.card)
        if entry and entry.tally.open_session == session.id:
            return entry
        claimed = (each for each in self.cards.values() if each.tally.open_session == session.id)
        return next(claimed, None)

    def workspace(self, card: Card) -> str:
        """`scratch`, `worktree`, or the absolute path of the card's directory."""
        profile = self.profiles.get(self.assignee(card))
        place = card.workspace or (profile and profile.workspace) or SCRATCH
        if place in (SCRATCH, WORKTREE):
            return place
        directory = self._absolute(place, self.project or self.root)
        return self.real_paths.get(directory, directory)

    def _absolute(self, path: str, start: str) -> str:
        if path == "~" or path.startswith("~/"):
            path = self.user_home + path[1:]
        return posixpath.normpath(posixpath.join(start, path))

    def cost_limit(self, card: Card) -> float:
        return card.max_cost_usd or self.config.max_cost_usd
