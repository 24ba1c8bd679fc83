"""The board: the cards, settings and running sessions from which the rules decide."""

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
    """A file that was changed by hand, and that Hermit has not committed yet."""

    path: str
    # When the save will have settled, or None while it waits for something else, such as the
    # program that is writing it.
    takes_at: datetime | None


@dataclass(kw_only=True)
class Board:
    """An in-memory snapshot of a home's cards, settings, pauses and running sessions."""

    root: str = "/"  # the home's folder
    user_home: str = "/"  # what `~` stands for
    config: Config = field(default_factory=Config)
    profiles: dict[str, Profile] = field(default_factory=dict)
    # Every open card, and each archived one that was asked for or is an open card's parent.
    cards: dict[str, Entry] = field(default_factory=dict)
    # By id, the sessions that have not been collected yet.
    live: dict[str, Session] = field(default_factory=dict)
    unsupervised: set[str] = field(default_factory=set)  # live sessions whose supervisor is gone
    # By who paused, such as `operator` or `budget`.
    pauses: dict[str, Pause] = field(default_factory=dict)
    # Rate limits and halts, by profile.
    profile_pauses: dict[str, Pause] = field(default_factory=dict)
    windows: dict[str, tuple[UsageWindow, ...]] = field(default_factory=dict)  # by kind of agent
    # By workspace path, that path with its symbolic links resolved.
    real_paths: dict[str, str] = field(default_factory=dict)
    # Directories in which the operator is running `session.attach`.
    taken_over: list[str] = field(default_factory=list)
    # The machine of the clone that dispatches, if that is another clone.
    other_dispatcher: str | None = None
    copy_of: str | None = None  # that clone's folder, if this home is a copy of it
    awaits_handover: bool = False  # this clone has asked that clone to stop dispatching
    synced_at: datetime | None = None  # when this clone last synced, if another clone dispatches
    elsewhere: set[str] = field(default_factory=set)  # live sessions that another clone started
    # Pulled, and not approved in this clone.
    unapproved_profiles: set[str] = field(default_factory=set)
    unapproved_skills: set[str] = field(default_factory=set)

    broken_cards: dict[str, Problem] = field(default_factory=dict)
    broken_profiles: dict[str, Problem] = field(default_factory=dict)
    other_problems: list[Problem] = field(default_factory=list)

    card_edits: dict[str, PendingEdit] = field(default_factory=dict)
    profile_edits: dict[str, PendingEdit] = field(default_factory=dict)
    config_edit: PendingEdit | None = None

    def is_being_edited(self, card_id: str) -> bool:
        """Return whether Hermit must leave a card's file alone, because a person is editing it.

        That is so while a save has not been committed yet, and while the file cannot be read.
        """
        return card_id in self.card_edits or card_id in self.broken_cards

    def runs_elsewhere(self, card_id: str) -> bool:
        """Return whether the card is running in a session that another clone started."""
        entry = self.cards.get(card_id)
        return entry is not None and entry.session in self.elsewhere

    def assignee(self, card: Card) -> str:
        """Return the card's assignee, or the profile that is the default for such a card."""
        return card.assignee or (SHELL_PROFILE if card.run else self.config.default_profile)

    def reads_briefs(self, name: str) -> bool:
        """Return whether a profile of this name exists and reads a brief, as a shell does not."""
        profile = self.profiles.get(name)
        return profile is not None and profile.kind is not WorkerKind.SHELL

    def reviewer(self, card: Card) -> str | None:
        """Return the profile that reviews the card's work, if any does.

        A card with a `goal` and no reviewer is judged by its own profile, in a fresh conversation.
        If that profile cannot read a brief, the default profile judges it.
        """
        if card.reviewer or not card.goal:
            return card.reviewer
        assignee = self.assignee(card)
        return assignee if self.reads_briefs(assignee) else self.config.default_profile

    def worker(self, entry: Entry) -> str:
        """Return the profile that runs the card's next session, or `watcher` for a landing."""
        stage = entry.tally.stage
        if stage is Stage.LAND:
            return WATCHER
        return (stage is Stage.REVIEW and self.reviewer(entry.card)) or self.assignee(entry.card)

    def workspace_settings(self, card: Card) -> WorkspaceSettings:
        """Return the card's workspace settings, with defaults from its profile and the config."""
        return in_force(card, self.profiles.get(self.assignee(card)), self.config)

    @property
    def project(self) -> str | None:
        """Return the absolute path of the home's project, if it has one."""
        return self.config.project and self._absolute(self.config.project, self.root)

    def pause(self, now: datetime) -> tuple[str, Pause] | None:
        """Return who has paused the whole home and that pause, or None if none is in force."""
        in_force = ((name, each) for name, each in self.pauses.items() if each.holds(now))
        return next(in_force, None)

    def card_of(self, session: Session) -> Entry | None:
        """Return the card that a session was started for, even if it has been renamed since."""
        entry = self.cards.get(session.card)
        if entry and entry.tally.open_session == session.id:
            return entry
        claimed = (each for each in self.cards.values() if each.tally.open_session == session.id)
        return next(claimed, None)

    def workspace(self, card: Card) -> str:
        """Return `scratch`, `worktree`, or the absolute path of the card's directory."""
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
        """Return how many dollars all the card's sessions together may cost."""
        return card.max_cost_usd or self.config.max_cost_usd
