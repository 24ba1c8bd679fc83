"""A worktree's private copy of the repository's git data, for a confined program.

In the sandbox the worktree's `.git` link leads to this copy, so a program can commit, stash, fetch,
make branches and set config without changing the user's repository. The copy borrows the real
objects, which are read-only, and stores new ones itself. It has its own HEAD and index too: real
ones that named those new objects would break the user's `git gc` and `git fetch` meanwhile.
The copy is made anew for each program, and afterwards its work is checked and carried back.

Two folders in the worktree's git folder hold it:

- `hermit-private/.git` is the copy, which the program may change.
- `hermit-record` is read-only in the sandbox. It says what the program was given, so its commits
  can be carried back even after a crash. It is also a bare repository that has the user's config
  and links to the copy's refs. Git outside the sandbox reads those refs only through it, and so
  never sees config or hooks that the program wrote.
"""

import filecmp
import json
import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.projects.git.config_files import Setting
from hermit.projects.private_git import folders as files
from hermit.projects.private_git.folders import STASH, GitFolder
from hermit.projects.private_git.objects import (
    import_lfs_files,
    import_objects,
    is_whole,
    store_lfs_files_again,
)
from hermit.system.atomic_writes import replace_synced
from hermit.system.folders import remove_folder
from hermit.system.git_calls import GitFailed

_CARD_BRANCHES = "refs/heads/hermit/"
_REMOTES = "refs/remotes/"
_LASTING_REFS = ("refs/heads/", "refs/tags/", _REMOTES)
# These say where things are fetched from. None of them can change which hooks run.
_LASTING_SETTINGS = (
    r"^(submodule\..+\.(url|active)|remote\..+\.(url|fetch)|branch\..+\.(remote|merge))$"
)


@dataclass
class _Record:
    """What the running program was given, and what earlier programs in this worktree made."""

    is_open: bool = False  # a program has the copy, and its commits are not carried back yet
    branch: str | None = None  # the one ref that it may move; None if HEAD was detached
    start: str = ""  # the commit that HEAD was at
    snapshot: dict[str, str] = field(default_factory=dict)  # the user's refs, as it got them
    refs: dict[str, str] = field(default_factory=dict)  # branches and tags of its own making
    stashes: list[tuple[str, str]] = field(default_factory=list)  # commit and message, newest first
    settings: list[Setting] = field(default_factory=list)

    @property
    def own(self) -> list[tuple[str, str]]:
        """Return the name and the id of each ref and stash that a program made."""
        return [*self.refs.items(), *((STASH, commit) for commit, _ in self.stashes)]


class PrivateGit:
    """The private copy of git's data for one worktree, in which a confined program works.

    `git_folder` is the worktree's folder in the repository's `worktrees/`. The caller must hold the
    worktree's lock.
    """

    def __init__(self, git_folder: Path) -> None:
        self.checkout = git_folder / "hermit-private"
        # How the names of its refs under refs/hermit/aside/ begin.
        self.name = "-".join(re.findall(r"\w+", git_folder.name, re.ASCII))[:160]
        self.common = self.checkout / ".git"
        self.record_folder = git_folder / "hermit-record"
        self.modules = git_folder / "modules"  # the submodules' git data, which is not copied
        self.pointer = self.record_folder / "pointer"  # the `.git` link for the sandbox
        self._lock_mark = self.record_folder / "link-locked"
        self._own_copy = self.common / "worktrees" / git_folder.name
        self._worktree = GitFolder(path=git_folder)
        self._project = GitFolder(path=git_folder.parent.parent)
        self._reader = GitFolder(path=self.record_folder)

    def open(self) -> None:
        """Make the copy for a program that is about to start. Call `carry_back` first."""
        record, project = self._read_record(), self._project
        snapshot, links, checked_out = files.shared_refs(project)
        branch = self._worktree.answer("symbolic-ref", "-q", "HEAD") or ""
        record.branch = branch if branch.startswith(_CARD_BRANCHES) else None
        record.start = self._worktree.text("rev-parse", "HEAD")
        # What is dropped here keeps its ref under refs/hermit/aside/ for good.
        whole = self._with_whole_history({id for _, id in record.own})
        usable = {name: id for name, id in record.refs.items() if id in whole}
        record.refs = files.without_clashes(usable, [*snapshot, *links])
        record.stashes = [stash for stash in record.stashes if stash[0] in whole]
        users = files.settings_of(self._worktree)
        known = {name for name, _ in users}
        settings = users + [each for each in record.settings if each[0] not in known]

        remove_folder(self.checkout)
        files.make_copy(self.common, self._worktree.path, settings)
        files.make_reader(self.record_folder, self.common, users)
        self.pointer.write_bytes(os.fsencode(f"gitdir: {self._own_copy}\n"))
        copy = GitFolder(path=self.common)
        files.write_refs(copy, snapshot | record.refs)
        for name, target in (links | ({"HEAD": checked_out} if checked_out else {})).items():
            copy.text("symbolic-ref", name, target)
        for commit, message in reversed(record.stashes):
            copy.text("update-ref", "--create-reflog", "-m", message or "stash", STASH, commit)
        record.is_open, record.snapshot = True, snapshot
        self._write_record(record)

    def lock_link(self) -> None:
        """Prepare the worktree's real `.git` link for Landlock, which can mount nothing on it.

        The link still leads to the real git folder, for the user's git. The broker keeps it
        read-only, and gives the program's git `pointer` in its place. Git reads as many bytes as
        the real link has, so that is padded. `carry_back` restores it.
        """
        if not self._lock_mark.exists():
            replace_synced(self._lock_mark, b"")
            link = files.link_of(self._worktree.path)
            replace_synced(link, self._link_text().ljust(self.pointer.stat().st_size, b"\n"))
            link.chmod(0o444)

    def _link_text(self) -> bytes:
        return os.fsencode(f"gitdir: {self._worktree.path}\n")

    def _restore_link(self) -> None:
        if not self._lock_mark.exists():
            return
        link = files.link_of(self._worktree.path)
        if link.parent.is_dir():
            link.parent.chmod(link.parent.stat().st_mode | 0o700)
            replace_synced(link, self._link_text())
            link.chmod(0o644)
        self._lock_mark.unlink()

    def carry_back(self) -> list[str]:
        """Bring the last program's commits into the repository, and return remarks on that.

        Its processes must be gone. This does nothing if there is no open copy, and can be repeated
        if it was cut short.
        """
        self._restore_link()
        record = self._read_record()
        if not record.is_open:
            return []
        planted = files.remove_special_files(self.modules)
        with suppress(OSError):
            self.modules.rmdir()
        remarks = [f"the link or pipe {path} was removed from git's data" for path in planted]
        for lock in ("HEAD.lock", "reftable/tables.list.lock"):
            (self._worktree.path / lock).unlink(missing_ok=True)
        files.remove_special_files(self.checkout)
        remarks += import_objects(self.common / "objects", self._reader)
        remarks += import_lfs_files(self.common / "lfs", self._project.path / "lfs")
        remarks += self._carry_state(record)
        if (self.common / "lfs").exists():
            store_lfs_files_again(self._worktree, record.start)
        try:
            refs, _, _ = files.shared_refs(self._reader)
            stashes = files.stashes_of(self._reader)
        except GitFailed as error:
            aside = self.checkout.rename(f"{self.checkout}.set-aside-{os.urandom(3).hex()}")
            remarks.append(f"its refs could not be read ({error}), and are now in {aside}")
        else:
            remarks += [*self._move_branch(record, refs), *self._carry_head(record, refs)]
            remarks += self._keep_refs(record, refs, stashes)
        record.is_open, record.snapshot = False, {}
        self._write_record(record)
        remove_folder(self.checkout)
        return remarks

    def _carry_state(self, record: _Record) -> Iterator[str]:
        """Take over the copy's index and unfinished operations, unless they lack an object."""
        git, index = self._worktree, self._own_copy / "index"
        if not index.is_file():
            return
        files.copy_state_back(self._own_copy, git.path)
        merged = git.commit("MERGE_HEAD")
        if not merged or not self._with_whole_history({merged}):
            # The next save would make the incomplete commit a parent.
            (git.path / "MERGE_HEAD").unlink(missing_ok=True)
        real = git.path / "index"
        if real.exists() and filecmp.cmp(index, real, shallow=False):
            return
        staged = ("--single-worktree", "--indexed-objects", "--not", f"{record.start}^{{tree}}")
        if is_whole(git, *staged, index=index):
            os.replace(shutil.copy2(index, self.record_folder), real)
        else:
            yield "its index was damaged, so what it had staged is taken from its files"

    def _move_branch(self, record: _Record, refs: Mapping[str, str]) -> Iterator[str]:
        """Move the card's branch to where the program left it, unless it has moved meanwhile."""
        branch, tip = record.branch, refs.get(record.branch or "")
        if branch is None or tip is None or tip == record.start:
            return
        now = self._project.commit(branch)
        if not self._with_whole_history({tip}) or self._project.commit(tip) != tip:
            yield f"its commit {tip[:12]} lacks part of its history, so only its files are kept"
        elif now == record.start:
            self._project.text("update-ref", "-m", "hermit: from the sandbox", branch, tip, now)
        elif now != tip:
            yield f"{branch.removeprefix('refs/heads/')} was changed outside the sandbox meanwhile"

    def _carry_head(self, record: _Record, refs: Mapping[str, str]) -> Iterator[str]:
        """Leave HEAD on the card's branch or detached, as other branches are the copy's alone."""
        git, left = self._worktree, files.head_reader(self.record_folder, self._own_copy)
        named = left.answer("symbolic-ref", "-q", "HEAD")
        if named and named == record.branch:
            return
        commit = refs.get(named) if named else left.commit("HEAD")
        if commit and commit != record.start and not self._with_whole_history({commit}):
            yield f"its commit {commit[:12]} lacks part of its history, so only its files are kept"
            commit = None
        if commit is None and record.branch:
            git.text("symbolic-ref", "HEAD", record.branch)
        else:
            git.text("update-ref", "--no-deref", "HEAD", commit or record.start)

    def _keep_refs(
        self, record: _Record, refs: Mapping[str, str], stashes: list[tuple[str, str]]
    ) -> list[str]:
        """Record the program's refs and stashes for the next program, and return remarks.

        Each commit that nothing else has gets a ref under `refs/hermit/aside/`, so that it is not
        lost.
        """
        before = {self._aside_name(*each) for each in record.own}
        changed = {name: id for name, id in refs.items() if record.snapshot.get(name) != id}
        made = (name for name in changed if name not in record.snapshot)
        record.refs = {name: refs[name] for name in made if name.startswith(_LASTING_REFS)}
        record.stashes = stashes
        record.settings = files.settings_in(
            self.common / "config", self._project, _LASTING_SETTINGS
        )

        held = [(name, id) for name, id in changed.items() if not name.startswith(_REMOTES)]
        held += [(STASH, commit) for commit, _ in stashes]
        unsaved = self._unsaved({id for _, id in held}, record, refs)
        wanted = {self._aside_name(name, id): (name, id) for name, id in held if id in unsaved}
        # A stash that it has popped, or a branch that it has deleted or merged, needs none now.
        gone = (f"delete {ref}\n" for ref in before - wanted.keys())
        kept = (f"update {ref} {id}\n" for ref, (_, id) in wanted.items())
        if orders := "".join((*gone, *kept)):
            self._project.text("update-ref", "--no-deref", "--stdin", data=orders)
        return [
            f"its {_display_name(name)} is not on the card's branch, and is kept as {ref}"
            for ref, (name, _) in wanted.items()
            if ref not in before
        ]

    def _unsaved(self, ids: set[str], record: _Record, refs: Mapping[str, str]) -> set[str]:
        """Return those of `ids` with a commit that neither the user, a remote nor the card has."""
        if not ids:
            return set()
        safe = {id for name, id in record.snapshot.items() if name.startswith(_LASTING_REFS)}
        safe |= {id for name, id in refs.items() if name.startswith(_REMOTES)}
        if record.branch:  # Hermit's next save puts HEAD on the branch
            safe.discard(record.start)
            safe |= {self._worktree.commit(name) or "" for name in ("HEAD", record.branch)} - {""}
        asked = "".join(f"{id}^{{commit}}\n" for id in ids)
        peeled = self._project.text("cat-file", "--batch-check=%(objectname)", data=asked)
        walk = "".join(f"{each}\n" for each in (*ids, *(f"^{id}" for id in safe)))
        listed = self._reader.answer("rev-list", "--ignore-missing", "--stdin", data=walk)
        if listed is not None:
            new = set(listed.split())
            ids = {id for id, commit in zip(ids, peeled.split("\n"), strict=True) if commit in new}
        return self._with_whole_history(ids)

    def _with_whole_history(self, ids: Collection[str]) -> set[str]:
        """Return those of `ids` whose ancestors and files are all in the repository.

        After `git fetch --depth`, or if an object was damaged, some are not. A ref to them would
        break the user's `git gc`.
        """
        if not ids:
            return set()
        ordered = sorted(ids)
        walk = ("--stdin", "--not", "--branches", "--remotes")
        if is_whole(self._project, *walk, data="".join(f"{id}\n" for id in ordered)):
            return set(ids)
        half = len(ordered) // 2
        parts = (ordered[:half], ordered[half:]) if half else ()
        return {id for part in parts for id in self._with_whole_history(part)}

    def _aside_name(self, name: str, id: str) -> str:
        words = re.findall(r"\w+", f"{self.name} {_display_name(name)}", re.ASCII)
        return f"refs/hermit/aside/{'-'.join(words)[:160]}-{id[:8]}"

    def _read_record(self) -> _Record:
        path = self.record_folder / "record.json"
        try:
            return _Record(**json.loads(path.read_bytes()))
        except FileNotFoundError:
            return _Record()
        except (ValueError, TypeError):
            raise Refusal(f"{path} is damaged; remove it") from None

    def _write_record(self, record: _Record) -> None:
        replace_synced(self.record_folder / "record.json", json.dumps(vars(record)).encode())


def _display_name(ref: str) -> str:
    """Return a ref's name for a remark, such as "branch try" or "stash"."""
    return (
        ref.replace("refs/heads/", "branch ", 1)
        .replace("refs/tags/", "tag ", 1)
        .removeprefix("refs/")
    )
