"""Builds a `HomeState`, with the board that the rules decide from, out of a snapshot."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, tzinfo
from functools import partial
from typing import Generic, TypeVar

from hermit.model.board import Board, PendingEdit
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import QUEUED, Status
from hermit.model.cards.template import Template
from hermit.model.errors import Problem, Refusal, did_you_mean
from hermit.model.fields.records import record
from hermit.model.flows.flow import Flow, fault_in_name
from hermit.model.flows.runs import FlowRun, runs_among
from hermit.model.ids import resolve, slug_of_title
from hermit.model.rules.default_login import with_default_logins
from hermit.model.rules.pause import Pause
from hermit.model.rules.why import SEE_PULLED
from hermit.model.schedules.reminder import Reminder
from hermit.model.schedules.routine import Routine
from hermit.model.schedules.watch import Watch
from hermit.model.secrets.redaction import MARK
from hermit.model.sessions.expected_answer import original_among
from hermit.model.sessions.fingerprint import LastResult
from hermit.model.sessions.session import Session
from hermit.model.settings.config import FORMAT, Config, HomeRecord
from hermit.model.settings.profile import RESERVED_NAMES, Profile
from hermit.store.git.pulled_commits import PulledCommits
from hermit.store.layout import (
    CONFIG,
    HOME_RECORD,
    SKILLS,
    FileRole,
    classify_path,
    ended_session_path,
    is_cold,
    result_path,
)
from hermit.store.local import attached_sessions, subscriptions, sync_state
from hermit.store.scan.card_changes import CardChangeDetector
from hermit.store.scan.debounce import Debouncer, is_settled
from hermit.store.scan.files import File, Raced
from hermit.store.scan.index import Index, Snapshot
from hermit.store.scan.likely_copies import copy_problem
from hermit.store.scan.proposal_changes import ProposalChangeDetector
from hermit.store.scan.unapproved import PULLED_RESUME, Unapproved
from hermit.store.scan.unchanged_cards import Listings, Partition
from hermit.store.secrets.known_secrets import KnownSecrets
from hermit.store.secrets.secret_saves import held_saves
from hermit.system import display

R = TypeVar("R")

_PAUSES = (FileRole.PAUSE, FileRole.PROFILE_PAUSE)
_NOT_FILE_CHANGES = (FileRole.CARD, FileRole.PROPOSAL, FileRole.STRAY, FileRole.IGNORED)


@record
class FileChange:
    """A change by hand to a file that is neither a card nor a proposal."""

    path: str
    file: File | None  # None if it was deleted
    takes_at: datetime | None


@record
class SavedRecord(Generic[R]):
    """A flow, routine, watch or reminder, together with its name and its file."""

    name: str
    file: File
    record: R | None  # None if it cannot be read
    is_taken: bool  # whether this version has been committed


class HomeState:
    """One reading of a home: its board, routines, watches, proposals and uncommitted changes.

    `settle`, if it is given, overrides the config's.
    """

    def __init__(
        self, index: Index, snapshot: Snapshot, now: datetime, settle: float | None = None
    ) -> None:
        self.index, self.now = index, now
        self.home = index.home
        self.file_changes: list[FileChange] = []
        self.just_ended: dict[str, Session] = {}  # by a transaction that is not on disk yet
        partition = index.partition(snapshot)
        self._read_settings(snapshot, partition.others)
        # The settings say where the project's secrets are, and may themselves hold one.
        copied = partial(_patterns_of_copy, index, partition, self.board.config.zone)
        self.secrets = KnownSecrets(self.home, self.board, copied)
        display.redact_with(self.secrets.clean_for_display)
        if held := held_saves(index, partition.others, self.secrets):
            snapshot = replace(snapshot, files=snapshot.files | held)
            others = partition.others._replace(files=partition.others.files | held)
            partition = partition._replace(others=others)
            self._read_settings(snapshot, others)
        settle = self.board.config.settle if settle is None else settle
        debouncer = Debouncer(self.home.root, settle, index.missing_since, cold=snapshot.cold)
        self._name_what_is_unapproved()
        self.flows = self._read_saved(Flow, FileRole.FLOW)
        self.routines = self._read_saved(Routine, FileRole.ROUTINE)
        self.watches = self._read_saved(Watch, FileRole.WATCH)
        self.reminders = self._read_saved(Reminder, FileRole.REMINDER)
        self._read_pauses()
        self._read_live_sessions()
        self.board.windows = subscriptions.windows_by_kind(self.home, self.board)
        self.board.taken_over = attached_sessions.directories(self.home)
        self._report_strays()
        self._find_file_changes(debouncer)
        self.cards = CardChangeDetector(
            index, snapshot, partition, self.board, self.arrivals, debouncer, now
        )
        self.proposals = ProposalChangeDetector(
            index, snapshot, self._others, self.board, debouncer, now
        )
        self._follow_links_to_workspaces()

    def _read_settings(self, snapshot: Snapshot, others: Listings) -> None:
        """Start the board from the home's record, the config and the profiles."""
        self.snapshot, self._others = snapshot, others
        self.board = Board(root=str(self.home.root), user_home=os.path.expanduser("~"))
        self._by_role: dict[FileRole, list[File]] = {role: [] for role in FileRole}
        for path, file in others.files.items():
            self._by_role[classify_path(path).role].append(file)
        self.arrivals = PulledCommits(self.index, snapshot)
        self.unapproved = Unapproved(self.index, snapshot, self.arrivals, self.now)
        self.home_record = self._read_home_record()
        self._read_config()
        self._read_profiles()

    def _follow_links_to_workspaces(self) -> None:
        """Record each workspace's real path, so that a link cannot let two workers into one."""
        board = self.board
        queued = (id for id in self.cards.linked() if board.cards[id].status in QUEUED)
        cards = [board.cards[id].card for id in queued]
        cards += [Card(title="", assignee=name) for name in board.profiles]
        places = {*map(board.workspace, cards), *(each.path for each in board.projects.values())}
        directories = filter(os.path.isabs, places)
        board.real_paths = {d: os.path.realpath(d) for d in directories if "\0" not in d}

    def committed_names(self, role: FileRole) -> set[str]:
        """Return the names of the committed files of a role, which must not be the cards."""
        return {
            place.name for place in map(classify_path, self._others.committed) if place.role is role
        }

    def find(self, typed: str) -> str:
        """Return a card's id from any unambiguous part of it, preferring unarchived cards.

        If no id has that part, `typed` may be words of a card's title.
        """
        if typed in self.board.cards:
            return typed
        if self.cards.has(typed):
            self.cards.load([typed])
            return typed
        current = self.board.cards.keys() | self.board.broken_cards.keys()
        is_current = MARK not in typed and any(typed.lower() in id.lower() for id in current)
        known = current if is_current else self.cards.ids
        if MARK in typed:  # the id was made from a title with a secret, and is shown redacted
            same = [id for id in known if self.secrets.clean_for_display(id) == typed]
            typed = same[0] if len(same) == 1 else typed
        if typed not in known:
            if any(typed.lower() in id.lower() for id in current):
                known = current
            elif not any(typed.lower() in id.lower() for id in known):
                typed = self._find_by_title(typed, known) or typed
            if typed not in known:
                known = original_among(self.board, typed, known) or known
        card_id = resolve(typed, known, "card", "board.show --all")
        self.cards.load([card_id])
        return card_id

    def _find_by_title(self, typed: str, known: set[str]) -> str | None:
        """Return the id of the card whose title has the words of `typed`, if there is one.

        The archive is too large to read. So an archived card counts only if no other card fits, and
        its id spells the words.
        """
        from hermit.model.title_search import find_by_title

        cards = self.board.cards
        titles = {id: e.card.title for id, e in cards.items() if e.status is not Status.ARCHIVED}
        if "/" in typed:  # a path, whose parts are not words of a title unless it is there whole
            titles = {id: title for id, title in titles.items() if typed.lower() in title.lower()}
        found = find_by_title(typed, titles)
        if found is None and "/" not in typed and (slug := slug_of_title(typed)):
            spelling = [id for id in known - titles.keys() if f"-{slug}-" in f"-{id}-"]
            self.cards.load(spelling)
            archived = {id: cards[id].card.title for id in spelling if id in cards}
            found = find_by_title(typed, archived)
        # Whoever names a deleted card does not mean another card that mentions it.
        return found if found and typed not in self.index.retired_ids(self.snapshot) else None

    def entry(self, typed: str) -> Entry:
        """Return the card with this id or part of one, and refuse if it is unreadable."""
        card_id = self.find(typed)
        if card_id not in self.board.cards:
            raise Refusal(str(self.board.broken_cards[card_id]))
        return self.board.cards[card_id]

    def session(self, session_id: str) -> Session | None:
        """Return the live or ended session with this id, if there is one."""
        return self.board.live.get(session_id) or self.ended_session(session_id)

    def ended_session(self, session_id: str) -> Session | None:
        """Return the ended session with this id, or `None` if it is missing or unreadable."""
        if session_id in self.just_ended:
            return self.just_ended[session_id]
        file = self.index.scanner.read_file(ended_session_path(session_id))
        reading = self.index.read(Session, file, None) if file and "/" not in session_id else None
        return reading if isinstance(reading, Session) else None

    def problem_of(self, saved: SavedRecord[R]) -> str | None:
        """Return what is wrong with the file of a flow, a routine or a watch, if anything is."""
        problems = (each for each in self.board.other_problems if each.path == saved.file.path)
        return next(map(str, problems), None)

    def current_runs(self) -> list[FlowRun]:
        """Return the runs of flows that have a card outside the archive, newest first."""
        cards = self.board.cards
        on_board = (each.flow_run for each in cards.values() if each.status is not Status.ARCHIVED)
        if not (ids := set(filter(None, on_board))):
            return []
        self.cards.load(self.cards.made_as(ids))
        return runs_among(self.board, (each for each in cards.values() if each.flow_run in ids))

    def last_result(self, work: str) -> LastResult | None:
        """Return which session last completed a piece of work, if any has."""
        file = self.index.scanner.read_file(result_path(work))
        reading = self.index.read(LastResult, file, None) if file else None
        return reading if isinstance(reading, LastResult) else None

    def sessions_of(self, entry: Entry) -> list[Session]:
        """Return the readable sessions that a card's log names."""
        return [session for id in entry.card.sessions if (session := self.session(id))]

    def _last_good(self, record: type[R], path: str) -> R | None:
        """Return the latest committed version of a file that can be read."""
        version, commit = self.snapshot.committed.get(path), self.snapshot.head.commit
        if version is None or commit is None:
            return None
        if good := self.index.read_past(record, version, None):
            return good
        earlier = self.index.earlier_versions(commit, path, version)
        return next(filter(None, (self.index.read_past(record, v, None) for v in earlier)), None)

    def _read_or_last_good(self, record: type[R], path: str) -> R | None:
        file = self.snapshot.files.get(path)
        reading = self.index.read(record, file, None) if file else None
        if isinstance(reading, record):
            return reading
        if isinstance(reading, Problem):
            message = f"{reading.message} (the last good version stays in force)"
            self.board.other_problems.append(Problem(path=path, line=reading.line, message=message))
        return self._last_good(record, path)

    def _read_home_record(self) -> HomeRecord:
        record = self._read_or_last_good(HomeRecord, HOME_RECORD) or HomeRecord(format=FORMAT)
        if record.format > FORMAT:
            cause = f"this home has format {record.format}, and this Hermit knows {FORMAT}"
            raise Refusal(f"{cause}; install a newer Hermit")
        if record.dispatcher and record.dispatcher != self.home.clone_id:
            self.board.other_dispatcher = record.host or "another machine"
            if record.dispatcher == self.home.identity.original_id:
                self.board.copy_of = self.home.identity.original_root
            self.board.awaits_handover = record.successor == self.home.clone_id
            self.board.synced_at = sync_state.stored(self.home).synced_at
        elif (state := sync_state.stored(self.home)).replaced_by:  # and that is not merged yet
            self.board.other_dispatcher, self.board.synced_at = state.replaced_by, state.synced_at
        return record

    def _read_config(self) -> None:
        files = self._one_for_each_name(FileRole.CONFIG)
        path = next((file.path for file in files.values()), CONFIG)
        if (earlier := self.unapproved.entries.get(path)) is None:
            config = self._read_or_last_good(Config, path)
        else:
            config = self.index.read_past(Config, earlier, None) if earlier else None
        self.board.config = config or Config()

    def _one_for_each_name(self, role: FileRole) -> dict[str, File]:
        """Return the files in force, by name.

        Of `a.yaml` and `A.yml` the committed one counts, and the other is a problem. So is
        `a 2.yaml` beside either.
        """
        chosen: dict[str, File] = {}
        committed = self.snapshot.committed
        files = self.unapproved.in_force(role, self._by_role[role])
        for file in sorted(files, key=lambda f: (f.path not in committed, f.path)):
            first = chosen.setdefault(classify_path(file.path).name, file)
            if first is not file:
                message = f"{first.path} has the same name and is the one in force; remove one"
                self.board.other_problems.append(Problem(path=file.path, message=message))
        named, zone = dict(chosen), self.board.config.zone
        for name, file in named.items():
            if problem := copy_problem(self.index, self.snapshot, zone, file, named.get):
                self.board.other_problems.append(Problem(path=file.path, message=problem))
                del chosen[name]
        return chosen

    def _read_profiles(self) -> None:
        for name, file in self._one_for_each_name(FileRole.PROFILE).items():
            reading = self.index.read(Profile, file, None)
            if name in RESERVED_NAMES:
                problem = Problem(path=file.path, message=f"the name {name} is taken; rename it")
                self.board.other_problems.append(problem)
            elif isinstance(reading, Problem):
                self.board.broken_profiles[name] = reading
            elif unknown := self._unknown_project(file, reading):
                self.board.broken_profiles[name] = unknown
            else:
                self.board.profiles[name] = reading
        profiles = self.board.profiles
        profiles |= with_default_logins(profiles, self.board.config.default_profile)

    def _unknown_project(self, file: File, record: object) -> Problem | None:
        """Return the problem of a profile, routine or watch that names an unknown project."""
        projects = self.board.projects
        if not isinstance(record, Profile | Card) or record.project in (None, *projects):
            return None
        message = projects.unknown(record.project or "")
        return Problem(path=file.path, line=record.lines.get("project", 1), message=message)

    def _unknown_name(self, name: str, file: File, record: object) -> Problem | None:
        """Return the problem of a flow, routine or watch that is not in its own file alone."""
        if isinstance(record, Flow):
            if fault := fault_in_name(name):
                return Problem(path=file.path, message=fault)
            steps = (record.defaults, *record.steps.values())
            return next(filter(None, (self._unknown_project(file, each) for each in steps)), None)
        if isinstance(record, Template) and record.flow and (fault := self.fault_in_flow(record)):
            return Problem(path=file.path, line=record.lines.get("flow", 1), message=fault)
        return self._unknown_project(file, record)

    def fault_in_flow(self, template: Template) -> str | None:
        """Return why a routine or a watch cannot start the flow that it names, if it cannot."""
        name = template.flow or ""
        if name not in self.flows:
            return self.pulled_flow_text(name) or (
                f"there is no flow {name}{did_you_mean(name, self.flows)}; see `hermit flow.list`"
            )
        try:
            if flow := self.flows[name].record:
                flow.values(template.params)
        except Refusal as refusal:
            return f"the flow {name} cannot start: {refusal}; correct `params`"
        return None

    def pulled_flow_text(self, name: str) -> str | None:
        """Say that a flow, or a change to it, came by a pull and waits for approval, if it does."""
        if (FileRole.FLOW, name) not in (classify_path(p)[:2] for p in self.unapproved.waiting):
            return None
        what = "a change to the flow" if name in self.flows else "the flow"
        return f"a pull brought {what} {name}, which waits for approval: {SEE_PULLED}"

    def _name_what_is_unapproved(self) -> None:
        board, places = self.board, map(classify_path, self.unapproved.waiting)
        pulled = {name for role, name, _ in places if role is FileRole.PROFILE}
        board.unapproved_profiles = pulled - board.profiles.keys()
        board.unapproved_skills = self.unapproved.names_under(SKILLS)

    def _read_saved(self, record: type[R], role: FileRole) -> dict[str, SavedRecord[R]]:
        found: dict[str, SavedRecord[R]] = {}
        for name, file in sorted(self._one_for_each_name(role).items()):
            reading = self.index.read(record, file, self.board.config.zone)
            reading = self._unknown_name(name, file, reading) or reading
            if isinstance(reading, Problem):
                self.board.other_problems.append(reading)
            found[name] = SavedRecord(
                name=name,
                file=file,
                record=None if isinstance(reading, Problem) else reading,
                is_taken=file.path in self.unapproved.waiting
                or file.version == self.snapshot.committed.get(file.path),
            )
        return found

    def _pauses(self, role: FileRole) -> dict[str, Pause]:
        return self.board.pauses if role is FileRole.PAUSE else self.board.profile_pauses

    def _read_pauses(self) -> None:
        for role in _PAUSES:
            for file in self.unapproved.in_force(role, self._by_role[role]):
                reading = self.index.read(Pause, file, self.board.config.zone)
                if isinstance(reading, Problem):
                    self.board.other_problems.append(reading)
                    reading = Pause(reason=f"{file.path} cannot be read")
                if file.path in self.unapproved.waiting:
                    reading = replace(reading, reason=PULLED_RESUME)
                pauses, name = self._pauses(role), classify_path(file.path).name
                if name not in pauses or reading.holds(self.now):
                    pauses[name] = reading

    def _read_live_sessions(self) -> None:
        """Put the live sessions on the board.

        A session's run folder is preferred to its file: it knows more, and outlasts a git reset.
        """
        for run in self.home.runs.all():
            if session := run.session():
                self.board.live[session.id] = session
                if not run.is_alive:
                    self.board.unsupervised.add(session.id)
        for file in self._by_role[FileRole.LIVE_SESSION]:
            if classify_path(file.path).name not in self.board.live:
                reading = self.index.read(Session, file, None)
                if isinstance(reading, Problem):
                    self.board.other_problems.append(reading)
                elif reading.id == classify_path(file.path).name:
                    self.board.live[reading.id] = reading
                    if reading.clone not in (None, self.home.clone_id):
                        self.board.elsewhere.add(reading.id)

    def _report_strays(self) -> None:
        """Report as problems the files that Hermit does not recognise or cannot read."""
        for file in self._by_role[FileRole.STRAY]:
            message = file.fault or classify_path(file.path).name
            self.board.other_problems.append(Problem(path=file.path, message=message))
        faulty = (file for file in self._by_role[FileRole.PLAIN] if file.fault)
        self.board.other_problems += [
            Problem(path=f.path, line=f.fault_line, message=f.fault) for f in faulty
        ]

    def _find_file_changes(self, debouncer: Debouncer) -> None:
        snapshot = self.snapshot
        for role, files in self._by_role.items():
            for file in files if role not in _NOT_FILE_CHANGES else []:
                if not file.fault and file.version != snapshot.committed.get(file.path):
                    at_once = role in _PAUSES
                    settled = debouncer.of_immediate(file) if at_once else debouncer.of_save(file)
                    self._add_change(FileChange(path=file.path, file=file, takes_at=settled))
        for path in self._others.committed.keys() - self._others.files.keys():
            if classify_path(path).role not in _NOT_FILE_CHANGES:
                settled = debouncer.of_deletion(path, self.now)
                self._add_change(FileChange(path=path, file=None, takes_at=settled))
        for file, _ in snapshot.caught:
            if classify_path(file.path).role not in (FileRole.CARD, FileRole.PROPOSAL):
                settled = debouncer.of_immediate(file)
                self._add_change(FileChange(path=file.path, file=file, takes_at=settled))

    def _add_change(self, change: FileChange) -> None:
        self.file_changes.append(change)
        role, name, _ = classify_path(change.path)
        edit = PendingEdit(path=change.path, takes_at=change.takes_at)
        if role is FileRole.CONFIG:
            self.board.config_edit = edit
        elif role is FileRole.PROFILE:
            self.board.profile_edits[name] = edit
        elif role in _PAUSES and change.file is None and not is_settled(change.takes_at, self.now):
            # An editor may have renamed it away in order to save it.
            self._pauses(role).setdefault(name, self._last_good(Pause, change.path) or Pause())


def _patterns_of_copy(index: Index, partition: Partition, zone: tzinfo | None) -> Iterator[str]:
    """Yield the patterns of `copy` that flows, routines, watches and unarchived cards have."""
    for entry in partition.unchanged.entries.values():
        yield from entry.card.copy or ()
    records: dict[FileRole, type] = {
        FileRole.CARD: Card,
        FileRole.FLOW: Flow,
        FileRole.ROUTINE: Routine,
        FileRole.WATCH: Watch,
    }
    for path, file in partition.others.files.items():
        if (record := records.get(classify_path(path).role)) and not is_cold(path):
            with suppress(Raced):  # it has been saved again since this scan
                read = index.read(record, file, zone)
                parts = (read.defaults, *read.steps.values()) if isinstance(read, Flow) else (read,)
                yield from (each for part in parts for each in getattr(part, "copy", None) or ())
