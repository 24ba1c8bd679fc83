"""Applies a transaction wholly or not at all, and recovers one after a crash.

docs/development/internals.md lists each crash state.

Everything here runs under the home's lock.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.store.git import commits, git_busy, reftable
from hermit.store.git.commits import PendingCommit
from hermit.store.git.git import Head, Version, settings_in_environment
from hermit.store.git.reflog import BY_HERMIT, BY_SYNC
from hermit.store.home import Home
from hermit.store.scan.files import Content, Raced, is_being_written, read_content
from hermit.system import old_git
from hermit.system.atomic_writes import replace_synced, sync_folder, write_synced
from hermit.system.background_thread import in_background
from hermit.system.git_calls import GitFailed, GitKilled

SPARE_BYTES = 2_000_000  # for git's trees and index
_MANY_FILES, _SYNCS_AT_ONCE = 100, 32
# In a reftable, a commit on any other branch holds the same lock for a moment.
_WAIT_FOR_OTHER_REFS = {"reftable.lockTimeout": "2000"}


class Replacement(NamedTuple):
    """One change to the work tree."""

    path: str
    location: str  # of the old file: that path in the work tree, or a late save in `kept/`
    expected: Version | None  # None if there is none
    content: Content | None  # None to remove it


@record
class Journal:
    """The plan of a transaction, saved before any file changes so that recovery can follow it."""

    branch: str
    old: str | None
    new: str
    # Each is a path, the late save that is meant instead if any, and the expected version. No path
    # is absolute, since the home may be moved or copied between a crash and its recovery.
    files: list[tuple[str, str | None, Version | None]]
    versions: dict[str, Version | None]  # of Hermit's paths, afterwards
    is_pull: bool = False  # the new commit has yet to be reviewed, like any that was pulled

    @classmethod
    def in_folder(cls, folder: Path) -> "Journal | None":
        """Read the journal in a transaction's folder, or return `None` if none was written."""
        try:
            return cls(**json.loads((folder / "journal.json").read_bytes()))
        except FileNotFoundError:
            return None


class CommitTarget(NamedTuple):
    """The commit that the branch moves to."""

    commit: str
    versions: dict[str, Version | None]  # of each path that it changes


def is_open(home: Home) -> bool:
    """Return whether a transaction is in progress, or was cut short and is not recovered yet."""
    return (home.private / "transaction").exists()


def last_seen(home: Home) -> str | None:
    """Return the last commit that Hermit made or reviewed."""
    try:
        return (home.private / "seen").read_text(encoding="ascii") or None
    except FileNotFoundError:
        return None


def mark_seen(home: Home, commit: str) -> None:
    """Record that Hermit has reviewed the history up to this commit."""
    replace_synced(home.private / "seen", commit.encode())


class Applier:
    """Applies transactions to the work tree and to git. `lock` is the home's lock, held."""

    def __init__(self, home: Home, lock: int) -> None:
        self._home = home
        self._git = home.git
        self._lock = lock
        self._folder = home.private / "transaction"
        self._kept = home.private / "kept"
        self._index_lock = home.git.directory / "index.lock"

    def apply(
        self,
        head: Head,
        made: Sequence[PendingCommit],
        changes: Sequence[Replacement],
        now: datetime,
    ) -> Journal:
        """Make these commits on top of `head`, and these changes to the work tree."""
        self._require_disk_space(content for commit in made for content in commit.files.values())
        # A file that no commit changes may still be staged, as after `git mv` to a wrong folder.
        contents = {each.path: each.content for each in changes if not self._late_save_name(each)}
        for commit in made:
            contents |= commit.files
        versions = {path: c and c.version(self._git.hash_name) for path, c in contents.items()}
        return self._carry_out(head, changes, versions, partial(self._build, head, made, now))

    def admit(self, head: Head, target: CommitTarget, changes: Sequence[Replacement]) -> Journal:
        """Move the branch to a commit from a sync, and make these changes to the work tree."""
        self._require_disk_space(each.content for each in changes)
        return self._carry_out(head, changes, target.versions, lambda: target.commit, is_pull=True)

    def _carry_out(
        self,
        head: Head,
        changes: Sequence[Replacement],
        versions: dict[str, Version | None],
        build: Callable[[], str],
        *,
        is_pull: bool = False,
    ) -> Journal:
        """Run a transaction's steps. After an error, finish it if it is committed, or undo it."""
        self._folder.mkdir()
        journal = None
        try:
            journal = self._prepare(head, changes, versions, build, is_pull)
            self._set_aside(journal)
            self._move_branch(journal)
            self._finish(journal)
        except BaseException as error:
            # Whether the branch moved is for git to say: git or Hermit may be stopped just after.
            committed = self._finish_or_undo(
                git_cut_short=isinstance(error, GitKilled | KeyboardInterrupt)
            )
            if not (committed and isinstance(error, Exception)):
                raise
        assert journal
        return journal

    def _require_disk_space(self, contents: Iterable[Content | None]) -> None:
        """Refuse if the disk is nearly full.

        A git that runs out of space leaves its temporary files behind, at every try.
        """
        size = sum(len(content.data) for content in contents if content)
        # Each file is written for the work tree, for git's pack, and as a loose object.
        if shutil.disk_usage(self._home.private).free < SPARE_BYTES + 3 * size:
            cause = f"there is no space left on the disk of {self._home.root}"
            raise Refusal(f"{cause}, so nothing was changed; make room")

    def recover(self) -> None:
        """Finish or undo a transaction that was cut short."""
        if self._folder.exists():
            self._finish_or_undo(git_cut_short=True)

    def _finish_or_undo(self, *, git_cut_short: bool) -> bool:
        """Finish or undo the open transaction, and return whether it was committed."""
        journal = Journal.in_folder(self._folder)
        if journal is None:
            self._release_index()
            shutil.rmtree(self._folder, ignore_errors=True)
            return False
        if git_cut_short:
            self._drop_ref_locks(journal)
        head = self._git.head()
        if not self._holds_index() and head.branch != journal.branch:
            self._wait_for_branch(head)
        if not self._is_committed(journal):
            self._undo(journal)
            return False
        self._restage(journal, head)
        try:
            self._finish(journal)
        except OSError as error:
            cause = f"a change is committed, but its files cannot be put in place ({error})"
            raise Refusal(f"{cause}; mend that, and the next command finishes it") from None
        return True

    def _restage(self, journal: Journal, head: Head) -> None:
        """Prepare git's index again, if recovery cannot use the one that was prepared."""
        staged = self._folder / "index"
        if not self._holds_index():
            # Whoever removed the lock may have changed the index since it was prepared.
            staged.unlink(missing_ok=True)
        if not staged.exists() and head == (journal.new, journal.branch):
            if not self._holds_index():
                self._take_index()
            self._prepare_index(journal.versions)

    def _wait_for_branch(self, head: Head) -> None:
        """Raise `GitBusy` while the work tree is not on the home's branch, where the files go."""
        if obstacle := git_busy.obstacle(self._home, head):
            raise git_busy.GitBusy(obstacle)

    def _prepare(
        self,
        head: Head,
        changes: Sequence[Replacement],
        versions: dict[str, Version | None],
        build: Callable[[], str],
        is_pull: bool,
    ) -> Journal:
        """Do all that needs space on the disk while nothing has changed, and write the journal."""
        assert head.branch
        self._kept.mkdir(exist_ok=True)
        self._take_index()
        if self._git.head() != head or git_busy.obstacle(self._home, head):
            raise Raced("git's HEAD")
        # Before the commit is built, or each try after a refusal would leave one in git.
        self._make_folders(changes)

        def stage() -> None:
            self._write_new_files(changes)
            self._prepare_index(versions)

        with in_background(stage):
            new = build()
        if not is_pull:
            write_synced(self._folder / "seen", new.encode())
        files = [(change.path, self._late_save_name(change), change.expected) for change in changes]
        journal = Journal(
            branch=head.branch,
            old=head.commit,
            new=new,
            files=files,
            versions=versions,
            is_pull=is_pull,
        )
        replace_synced(self._folder / "journal.json", json.dumps(asdict(journal)).encode())
        sync_folder(self._home.private)
        return journal

    def _build(self, head: Head, made: Sequence[PendingCommit], now: datetime) -> str:
        new = commits.build(self._git, head.commit, made, now, self._lock) if made else head.commit
        assert new
        return new

    def _make_folders(self, changes: Sequence[Replacement]) -> None:
        removed = {each.path for each in changes if each.content is None}
        for name in dict.fromkeys(os.path.dirname(each.path) for each in changes if each.content):
            # A folder that takes the place of a file is made once that is gone.
            if removed.isdisjoint(map(str, (Path(name), *Path(name).parents))):
                self._make_folder(self._home.root / name)

    def _write_new_files(self, changes: Sequence[Replacement]) -> None:
        new = {number: each.content for number, each in enumerate(changes) if each.content}

        def write(number: int) -> None:
            write_synced(self._folder / f"new-{number}", new[number].data, new[number].mode or None)

        if len(new) < _MANY_FILES:
            for number in new:
                write(number)
            return
        from concurrent.futures import ThreadPoolExecutor

        # Syncs that wait together share one flush of the disk.
        with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
            list(pool.map(write, new))

    def _late_save_name(self, change: Replacement) -> str | None:
        """Return the name under `kept/` of the late save that a change removes, if it does."""
        kept = f"{self._kept}/"
        return change.location.removeprefix(kept) if change.location.startswith(kept) else None

    def _make_folder(self, folder: Path) -> None:
        if folder.resolve() != folder:
            raise Refusal(f"{folder} is reached through a link; make it a real folder")
        folder.mkdir(parents=True, exist_ok=True)

    def _set_aside(self, journal: Journal) -> None:
        """Take each old file out of editors' reach, and only then check that it is unchanged."""
        for number, (path, late_save, expected) in enumerate(journal.files):
            if expected is None:
                _remove_if_empty(self._home.root / path)
                if os.path.lexists(self._home.root / path):
                    raise Raced(path)
                continue
            aside = self._folder / f"old-{number}"
            try:
                if late_save:
                    # It stays until the commit, or a reader would clear its folder as empty.
                    os.link(self._kept / late_save, aside, follow_symlinks=False)
                else:
                    os.rename(self._home.root / path, aside)
            except FileNotFoundError:
                raise Raced(path) from None
            if aside.is_symlink() or is_being_written(aside):
                raise Raced(path)
            content = read_content(aside)
            if content.version(self._git.hash_name) != expected:
                raise Raced(path)
            (self._folder / f"base-{number}").write_bytes(content.data)

    def _move_branch(self, journal: Journal) -> None:
        """Move the branch to the new commit, which is the moment the transaction commits."""
        action = BY_SYNC if journal.is_pull else BY_HERMIT
        arguments = ("-m", action, journal.branch, journal.new, journal.old or "")
        identity = {"GIT_COMMITTER_NAME": "hermit", "GIT_COMMITTER_EMAIL": "hermit@hermit.invalid"}
        env = identity | settings_in_environment(_WAIT_FOR_OTHER_REFS)
        try:
            self._git.run("update-ref", *arguments, env=env, holding=(self._lock,))
        except GitFailed:
            if self._git.resolve(journal.branch) != journal.old:
                raise Raced("git's HEAD") from None
            raise

    def _is_committed(self, journal: Journal) -> bool:
        # With no commit to make, the files alone change, and undoing that is always safe.
        return self._git.is_ancestor(journal.new, journal.branch) and journal.new != journal.old

    def _finish(self, journal: Journal) -> None:
        """Put the new files and git's index in place, once the transaction is committed."""
        old_git.sync_files(self._git.common / journal.branch, self._folder / "index")
        for number, (path, late_save, _) in enumerate(journal.files):
            if late_save:
                (self._kept / late_save).unlink(missing_ok=True)
            self._place(f"new-{number}", self._home.root / path, number)
        self._sync(journal)
        with suppress(FileNotFoundError):
            os.replace(self._folder / "index", self._git.directory / "index")
        with suppress(FileNotFoundError):
            os.replace(self._folder / "seen", self._home.private / "seen")
        self._close()

    def _undo(self, journal: Journal) -> None:
        """Put back the files that were set aside."""
        for number, (path, late_save, _) in enumerate(journal.files):
            if late_save:
                (self._folder / f"old-{number}").unlink(missing_ok=True)
            self._place(f"old-{number}", self._home.root / path, number)
            (self._folder / f"new-{number}").unlink(missing_ok=True)
        self._sync(journal)
        self._close()

    def _place(self, name: str, target: Path, number: int) -> None:
        """Link a file in without overwriting. A file that is in the way is kept as a late save."""
        source = self._folder / name
        if not os.path.lexists(source):
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        while not self._is_placed(source, target):
            try:
                os.link(source, target, follow_symlinks=False)
            except FileExistsError:
                with suppress(FileNotFoundError):
                    os.rename(target, self._folder / f"caught-{number}-{os.urandom(4).hex()}")
            else:
                break
        source.unlink()

    @staticmethod
    def _is_placed(source: Path, target: Path) -> bool:
        if source.name.startswith("new-"):
            # It may have been linked before a crash, and moved by hand since.
            return source.lstat().st_nlink > 1
        return os.path.lexists(target) and os.path.samestat(source.lstat(), target.lstat())

    def _sync(self, journal: Journal) -> None:
        for folder in {os.path.dirname(path) for path, _, _ in journal.files}:
            with suppress(FileNotFoundError):
                sync_folder(self._home.root / folder)

    def _close(self) -> None:
        """Release git's index, and move the transaction's folder to `kept/` for late saves."""
        self._release_index()
        self._kept.mkdir(exist_ok=True)
        os.rename(self._folder, self._kept / os.urandom(8).hex())

    def _take_index(self) -> None:
        """Take git's `index.lock`.

        The lock is a link to a file of this transaction, so it is known to be Hermit's own.
        """
        own = self._folder / "index-lock"
        own.touch()
        try:
            os.link(own, self._index_lock)
        except FileExistsError:
            raise git_busy.GitBusy(git_busy.locked_by_git(self._index_lock)) from None

    def _holds_index(self) -> bool:
        try:
            return self._index_lock.samefile(self._folder / "index-lock")
        except FileNotFoundError:
            return False

    def _release_index(self) -> None:
        if self._holds_index():
            self._index_lock.unlink()

    def _prepare_index(self, versions: dict[str, Version | None]) -> None:
        """Build a copy of the user's git index, with only Hermit's paths brought up to date."""
        staged, building = self._folder / "index", self._folder / "index-building"
        for leftover in (building, building.with_suffix(".lock")):
            leftover.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            os.link(self._git.directory / "index", building)
        removed = "0 " + "0" * (64 if self._git.hash_name == "sha256" else 40)
        lines = (f"{v or removed}\t{self._git.prefix}{path}\0" for path, v in versions.items())
        self._git.run(
            *("update-index", "-z", "--index-info"),
            data=os.fsencode("".join(lines)),
            env={"GIT_INDEX_FILE": str(building)},
            holding=(self._lock,),
        )
        with suppress(FileNotFoundError):
            os.rename(building, staged)

    def _drop_ref_locks(self, journal: Journal) -> None:
        """Remove the locks that git leaves if it is killed while it moves the branch."""
        if stacks := self._git.reftable_stacks():
            if self._holds_index():
                reftable.remove_abandoned_locks(stacks)
            return
        head_lock, branch_lock = git_busy.ref_locks(self._home, journal.branch)
        try:
            moving_to = branch_lock.read_bytes().strip()
        except FileNotFoundError:
            moving_to = b""
        # An empty lock names no owner. It counts as Hermit's only while index.lock is Hermit's.
        if moving_to == journal.new.encode() or (not moving_to and self._holds_index()):
            head_lock.unlink(missing_ok=True)
            branch_lock.unlink(missing_ok=True)


def _remove_if_empty(folder: Path) -> None:
    """Remove a folder that holds only empty folders.

    Git does not know of such a folder, so it must not be in a file's way.
    """
    if folder.is_dir() and not folder.is_symlink():
        for inner, _, _ in os.walk(folder, topdown=False):
            with suppress(OSError):
                os.rmdir(inner)
