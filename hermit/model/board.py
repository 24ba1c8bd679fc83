"""The board: the cards, settings and running sessions from which the rules decide."""

import posixpath
from dataclasses import dataclass, field
from datetime import datetime

from hermit.model.cards.card import SCRATCH, WORKTREE, Card, Entry
from hermit.model.cards.events import WATCHER, Event, Stage
from hermit.model.cards.tally import tally_of
from hermit.model.cards.workspace_settings import (
    LandingMethod,
    WorkspaceSettings,
    for_any_project,
    in_force,
)
from hermit.model.errors import Problem
from hermit.model.fields.records import record
from hermit.model.money.usage import UsageWindow
from hermit.model.projects import Projects
from hermit.model.rules.pause import Pause
from hermit.model.sessions.session import Session
from hermit.model.settings.config import Config
from hermit.model.settings.profile import SHELL_PROFILE, Profile, WorkerKind
from hermit.model.settings.projects import Project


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

    _projects: Projects | None = field(default=None, init=False, repr=False, compare=False)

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
        """Return the card's workspace settings, with defaults from its profile, project and config.

        What the profile and the config say about code holds only in their own project, so that one
        project's `verify` never runs on another's files.
        """
        project, profile = self.project_of(card), self.profiles.get(self.assignee(card))
        is_default = project is self.projects.default
        return in_force(
            card,
            self.profile_settings(card) or for_any_project(profile),
            project.settings if project and self._works_in(project, card) else None,
            self.config if is_default else for_any_project(self.config),
        )

    def lands_by_pull_request(self, entry: Entry) -> bool:
        """Return whether a card lands by a pull request. One that is open outlasts the setting."""
        method = self.workspace_settings(entry.card).landing
        return method is LandingMethod.PULL_REQUEST or entry.tally.follows_pull_request

    def polled_projects(self) -> dict[str, list[str]]:
        """Return the projects whose forges must be polled, each with its pushes that are due."""
        issues = {name: each.settings.issues for name, each in self.projects.items()}
        polled: dict[str, list[str]] = {
            n: [] for n, each in issues.items() if each and each.enabled
        }
        for entry in self.cards.values() if issues else ():
            if entry.is_on_forge and (project := self.project_of(entry.card)):
                due = [f"{entry.id} {len(entry.card.sessions)}"] if entry.tally.to_push else []
                polled.setdefault(project.name, []).extend(due)
        return polled

    def profile_settings(self, card: Card) -> WorkspaceSettings | None:
        """Return the card's profile, unless that profile's settings are for another project."""
        of_profile = self.project_of(Card(title="", assignee=self.assignee(card)))
        profile = self.profiles.get(self.assignee(card))
        return profile if of_profile is self.project_of(card) else None

    @property
    def projects(self) -> Projects:
        """Return the home's projects."""
        if self._projects is None or self._projects.config is not self.config:
            self._projects = Projects(self.config, lambda path: self._absolute(path, self.root))
        return self._projects

    def project_key(self, card: Card) -> str | None:
        """Return the `project` that gives another card this one's project, if one is needed."""
        project = self.project_of(card) if len(self.projects) > 1 else None
        return project.name if project else None

    def project_name(self, card: Card) -> str | None:
        """Return the name of the project that a card is listed under.

        A card that names none and works outside every project, as in a scratch folder, has none.
        """
        project = self.project_of(card) if self.projects else None
        if project and (self._name_asked_for(card) or self._works_in(project, card)):
            return project.name
        return card.project

    def _name_asked_for(self, card: Card) -> str | None:
        profile = self.profiles.get(self.assignee(card))
        return card.project or (profile.project if profile else None)

    def project_of(self, card: Card) -> Project | None:
        """Return a card's project, or None if there is none or its name is unknown.

        A card stays in the project that has its work, whatever its keys say since. So its branch is
        still found, and its pull request is never looked for in another repository.
        """
        return self.project_left_behind(card) or self._project_asked_for(card)

    def project_left_behind(self, card: Card) -> Project | None:
        """Return the project that has a card's work, if the card's keys now lead elsewhere."""
        claim = _last_worktree_claim(card) if len(self.projects) > 1 else None
        project = self.projects.get(claim.project or "") if claim else None
        if claim is None or project is None or project is self._project_asked_for(card):
            return None
        tally = tally_of(card.log)
        return project if tally.branch or tally.open_session == claim.session else None

    def _project_asked_for(self, card: Card) -> Project | None:
        """Return the project that a card's keys lead to. A directory counts before a name."""
        named = self._project_by_name(card)
        if len(self.projects) < 2 or (place := self.workspace(card)) in (SCRATCH, WORKTREE):
            return named
        return self.projects.holding(place, self.real_paths) or named

    def share_project(self, one: Entry, other: Entry) -> bool:
        """Return whether two cards belong to the same project."""
        return self.project_of(one.card) is self.project_of(other.card)

    def _project_by_name(self, card: Card) -> Project | None:
        """Return the card's project. A card that has run keeps its own, if the defaults change."""
        projects = self.projects
        if len(projects) > 1 and not card.project:
            claim = _last_worktree_claim(card)
            if claim and (last := projects.get(claim.project or "")):
                return last
        name = self._name_asked_for(card)
        return projects.get(name) if name else projects.default

    def _works_in(self, project: Project, card: Card) -> bool:
        place = self.workspace(card)
        return place == WORKTREE or self.projects.holding(place, self.real_paths) is project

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
        place = card.workspace or (profile and profile.workspace)
        if not place:
            return WORKTREE if card.project or (profile and profile.project) else SCRATCH
        if place in (SCRATCH, WORKTREE):
            return place
        project = self._project_by_name(card)
        directory = self._absolute(place, project.path if project else self.root)
        is_profiles = card.project and not card.workspace
        if is_profiles and self.projects.holding(directory, self.real_paths) is not project:
            return WORKTREE  # the profile's directory is not in the project that the card names
        return self.real_paths.get(directory, directory)

    def _absolute(self, path: str, start: str) -> str:
        if path == "~" or path.startswith("~/"):
            path = self.user_home + path[1:]
        return posixpath.normpath(posixpath.join(start, path))

    def cost_limit(self, card: Card) -> float:
        """Return how many dollars all the card's sessions together may cost."""
        return card.max_cost_usd or self.config.max_cost_usd


def _last_worktree_claim(card: Card) -> Event | None:
    """Return the event that last started a session of the card in a project's worktree."""
    return next((each for each in reversed(card.log) if each.project), None)
