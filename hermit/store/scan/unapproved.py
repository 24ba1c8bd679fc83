"""Tracks pulled files that could run a program or spend money, until they are approved.

Until then the earlier version stays in force. The files are committed like any other, or a push
would take them back from the clone that made them.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property

from hermit.model.errors import Refusal
from hermit.model.flows.flow import Flow
from hermit.model.money.budget import BudgetExtension
from hermit.model.rules.pause import Pause
from hermit.model.rules.why import SEE_PULLED
from hermit.model.schedules.routine import Routine
from hermit.model.schedules.watch import Watch
from hermit.model.settings.config import Config, HomeRecord
from hermit.model.settings.profile import Profile
from hermit.store.git.git import Version
from hermit.store.git.pulled_commits import PulledCommits, ledger, save_ledger
from hermit.store.home import Home
from hermit.store.layout import (
    DASHBOARD,
    HOME_RECORD,
    PACKS,
    SKILLS,
    FileRole,
    classify_path,
    is_cold,
    is_scanned,
)
from hermit.store.scan.files import File
from hermit.store.scan.index import Index, Snapshot

SETTINGS: dict[FileRole, type] = {
    FileRole.CONFIG: Config,
    FileRole.PROFILE: Profile,
    FileRole.ROUTINE: Routine,
    FileRole.WATCH: Watch,
    FileRole.FLOW: Flow,
}
_SWITCHED: dict[FileRole, type[Routine | Watch]] = {
    FileRole.ROUTINE: Routine,
    FileRole.WATCH: Watch,
}
_PAUSES = (FileRole.PAUSE, FileRole.PROFILE_PAUSE)
# The extensions of the budget are in the home's record, and a resume removes a pause.
_SPENDING = (FileRole.HOME, *_PAUSES)
PULLED_RESUME = f"a pull ended this pause, and that waits for approval; see `{SEE_PULLED}`"


def can_run(path: str) -> bool:
    """Return whether the file at this path can decide what programs run."""
    is_code = path == DASHBOARD or path.startswith((f"{SKILLS}/", f"{PACKS}/"))
    return is_scanned(path) and (is_code or classify_path(path).role in SETTINGS)


def release(home: Home, paths: Iterable[str]) -> None:
    """Put the present version of these files in force. Call it under the home's lock."""
    released = set(paths)
    save_ledger(home, {path: v for path, v in ledger(home).items() if path not in released})


def release_resumes(home: Home) -> None:
    """Approve every pulled change that ends a pause. Call it under the home's lock."""
    release(home, [path for path in ledger(home) if classify_path(path).role in _PAUSES])


class Unapproved:
    """The pulled files that wait for approval, each with the version that is in force."""

    def __init__(
        self, index: Index, snapshot: Snapshot, pulled_commits: PulledCommits, now: datetime
    ) -> None:
        self._index, self._snapshot, self._pulled_commits = index, snapshot, pulled_commits
        self._now = now
        self.entries = self._just_arrived() | pulled_commits.ledger
        self.waiting = {path: v for path, v in self.entries.items() if self._waits(path, v)}
        self._waited = set(self.waiting)
        # A clone that does not dispatch spends nothing, and would have to approve all that the
        # dispatcher does. It keeps these on record, since a later pull may make it the dispatcher.
        spending = [path for path in self.waiting if classify_path(path).role in _SPENDING]
        for path in spending if spending and not self._may_dispatch() else []:
            del self.waiting[path]

    def names_under(self, folder: str) -> set[str]:
        """Return the names of the skills or packs in this folder with a file that waits."""
        inside = (path for path in self.waiting if path.startswith(f"{folder}/"))
        return {path.split("/")[2] for path in inside}

    def in_force(self, role: FileRole, files: Iterable[File]) -> list[File]:
        """Return the files of a role, with the earlier version of each that waits for approval."""
        held = {p: v for p, v in self.waiting.items() if classify_path(p).role is role}
        earlier = (File.in_history(path, version) for path, version in held.items() if version)
        return [*(file for file in files if file.path not in held), *earlier]

    def grants_in_force(self, record: HomeRecord) -> tuple[BudgetExtension, ...]:
        """Return the record's extensions of the budget, without those that wait for approval."""
        if HOME_RECORD not in self.waiting:
            return record.grants
        earlier = self._grants_in(self.waiting[HOME_RECORD])
        return tuple((Counter(record.grants) & earlier).elements())

    def refuse_changing(self, path: str) -> None:
        """Refuse to change a file while a pulled change to it waits for approval."""
        if path in self.waiting:
            cause = f"a pulled change to {path} waits for approval, so yours would wait too"
            raise Refusal(f"{cause}; first see `{SEE_PULLED}`")

    def record(self) -> None:
        """Save which files wait for approval.

        Call it under the home's lock, before Hermit counts HEAD as reviewed.
        """
        kept = {
            path: version
            for path, version in self.entries.items()
            if path in self._waited or self.on_disk(path) != self.committed.get(path, "")
        }
        if kept != self._pulled_commits.ledger:
            save_ledger(self._index.home, kept)

    def pulled(self, path: str) -> Version:
        """Return the version of a file that an approval would put in force."""
        return self.on_disk(path) if is_scanned(path) else self.committed.get(path, "")

    def on_disk(self, path: str) -> Version:
        """Return a file's version on disk, or why it is unreadable, or "" if it is missing."""
        file = self._file(path)
        return (file.version or file.fault) if file else ""

    def _file(self, path: str) -> File | None:
        """Return a file as the snapshot lists it, or from the disk if snapshots leave it out."""
        is_listed = is_scanned(path) and not is_cold(path)
        return self._snapshot.files.get(path) if is_listed else self._index.scanner.read_file(path)

    @cached_property
    def committed(self) -> dict[str, Version]:
        """Return the versions at HEAD of the files in the folders that have unapproved ones."""
        head, cache = self._snapshot.head.commit, self._index.cache
        folders = sorted({"/".join(path.split("/")[:2]) for path in self.entries})
        about, versions = cache.get("unapproved") or (None, {})
        if head and about != (head, folders):
            versions = self._index.home.git.tree(head, folders)
            cache.put("unapproved", ((head, folders), versions))
        return dict(versions)

    def _just_arrived(self) -> dict[str, Version]:
        """Return the newly pulled paths that may need approval, each with its earlier version."""
        snapshot, pulled_commits = self._snapshot, self._pulled_commits
        if snapshot.seen == snapshot.head.commit:
            return {}
        paths = [
            p for p in pulled_commits.written if can_run(p) or classify_path(p).role in _SPENDING
        ]
        files = list(filter(None, map(self._file, paths)))
        if not paths or pulled_commits.are_trusted(files):
            return {}
        earlier = pulled_commits.tree_at_start | self._code_at(pulled_commits.start)
        now = snapshot.committed | self._code_at(snapshot.head.commit)
        changed = (path for path in paths if earlier.get(path) != now.get(path))
        return {path: self._last_good(path, earlier.get(path, "")) for path in changed}

    def _may_dispatch(self) -> bool:
        """Return whether this clone dispatches, or is about to because none does."""
        record = self._present_record()
        return record is None or record.dispatcher in (None, self._index.home.clone_id)

    def _present_record(self) -> HomeRecord | None:
        file = self._file(HOME_RECORD)
        record = self._index.read(HomeRecord, file, None) if file else None
        return record if isinstance(record, HomeRecord) else None

    def _home_record(self, version: Version) -> HomeRecord | None:
        return self._index.read_past(HomeRecord, version, None) if version else None

    def _grants_in(self, version: Version) -> Counter[BudgetExtension]:
        record = self._home_record(version)
        return Counter(record.grants if record else ())

    def _extends_budget(self, in_force: Version) -> bool:
        """Return whether the home's record has a new budget extension. An unreadable one may."""
        if (record := self._present_record()) is None:
            return True
        yesterday = self._now.date() - timedelta(days=1)  # today, in some time zone
        added = Counter(record.grants) - self._grants_in(in_force)
        return any(grant.since >= grant.period.first_day(yesterday) for grant in added)

    def _ends_pause(self, path: str, in_force: Version) -> bool:
        """Return whether a pull removed or shortened an operator's pause.

        Hermit's own pauses do not count, since they come back by themselves.
        """
        if not in_force:
            return False
        before = self._index.read_past(Pause, in_force, None) or Pause()
        if before.event or not before.holds(self._now):
            return False
        if (file := self._file(path)) is None:
            return True
        after = self._index.read(Pause, file, None)
        if not isinstance(after, Pause):
            return False
        is_shorter = after.until and (before.until is None or after.until < before.until)
        return bool(is_shorter or after.event)

    def _code_at(self, commit: str | None) -> dict[str, Version]:
        return self._index.home.git.tree(commit, [SKILLS, PACKS]) if commit else {}

    def _last_good(self, path: str, version: Version) -> Version:
        """Return `version`, or for a broken config the earlier one that was in force instead."""
        index, start = self._index, self._pulled_commits.start
        if not (version and start) or classify_path(path).role is not FileRole.CONFIG:
            return version
        if index.read_past(Config, version, None):
            return version
        earlier = index.history.versions(start, path, limit=100)
        return next((each for each in earlier if index.read_past(Config, each, None)), "")

    def _waits(self, path: str, in_force: Version) -> bool:
        present, role = self.on_disk(path), classify_path(path).role
        if role is FileRole.HOME:
            return self._extends_budget(in_force)
        if role in _SPENDING:
            return self._ends_pause(path, in_force)
        if not is_scanned(path):
            # A sync commits such a file, and leaves the earlier version on the disk.
            return present != self.committed.get(path, "")
        return present != in_force and not self._only_stops(path, in_force, present)

    def _only_stops(self, path: str, in_force: Version, present: Version) -> bool:
        """Return whether a change only deletes a file, or disables a routine or a watch.

        Deleting the config or a pack does not count, since its guard rules would be gone.
        """
        role = classify_path(path).role
        if not present:
            return role is not FileRole.CONFIG and not path.startswith(f"{PACKS}/")
        record, file = _SWITCHED.get(role), self._file(path)
        if not (record and in_force and file):
            return False
        before = self._index.read_past(record, in_force, None)
        after = self._index.read(record, file, None)
        return before is not None and after == replace(before, enabled=False)
