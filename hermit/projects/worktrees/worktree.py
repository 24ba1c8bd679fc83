"""Creates a card's worktree, finds it again, and removes it once nothing can be lost."""

import os
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hermit.model.cards.branches import Branch
from hermit.model.errors import Refusal
from hermit.model.fields.time_format import DAY
from hermit.model.text import counted
from hermit.projects.git.filters import copy_filter_data
from hermit.projects.git.repo import ORIGIN, Repo
from hermit.projects.private_git.private_git import PrivateGit
from hermit.projects.worktrees import hidden_work, untracked_files
from hermit.projects.worktrees.untracked_files import WorktreeNotes
from hermit.system.atomic_writes import replace_synced
from hermit.system.folders import remove_folder
from hermit.system.git_calls import GitFailed

_OPENED = "hermit-opened"


def lock_of(folder: Path) -> Path:
    """Return the lock file that is held by whoever works in a worktree or removes it."""
    return folder.with_name(f".{folder.name}.lock")


def base_commit(project: Repo, base: str) -> str:
    """Return the commit that `base` names: a local branch, else origin's, else any revision."""
    for name in (f"refs/heads/{base}", f"{ORIGIN}/{base}", base):
        if commit := project.commit(name):
            return commit
    raise Refusal(f"the project has no branch {base}; make it, or correct `base`")


def behind_upstream(project: Repo, base: str) -> str | None:
    """Say how far the base is behind its upstream, as last fetched, if it is."""
    upstream = project.answer("rev-parse", "--abbrev-ref", "--verify", "-q", f"{base}@{{upstream}}")
    missing = upstream and project.answer("rev-list", "--count", f"refs/heads/{base}..{upstream}")
    if not missing or missing == "0":
        return None
    return f"{base} is {counted(int(missing), 'commit')} behind {upstream}"


def find_tip(project: Repo, branch: Branch) -> str | None:
    """Return the tip of a card's branch, or its last saved tip if the branch was deleted.

    The result is None if Hermit never made the branch.
    """
    tip, saved = project.commits(branch.ref, branch.marker)
    return saved and (tip or saved)


def claim_branch(project: Repo, branch: Branch, base: str) -> str | None:
    """Create a card's branch if it is missing, and return a remark if it had been deleted."""
    tip, saved = project.commits(branch.ref, branch.marker)
    if tip and not saved:
        cause = f"the project has a branch {branch.name} that was not made for this card"
        raise Refusal(f"{cause}; rename that branch")
    if tip:
        return None
    start = saved or base_commit(project, base)
    orders = f"update {branch.marker} {start}\ncreate {branch.ref} {start}\n"
    project.update_refs(
        orders if saved else f"{orders}update {branch.records}/taken/{start} {start}\n"
    )
    return saved and f"the branch {branch.name} had been deleted, and is back as it was last saved"


def reconnect(project: Repo, folder: Path) -> None:
    """Point a worktree at its repository again, if the project was moved.

    A backup of the project may have taken it meanwhile. `git worktree repair` would, in a copy of
    a project, also take the original's worktrees.
    """
    link = folder.resolve() / ".git"
    with suppress(OSError):
        if not link.is_file():
            return
        old = _named_in(link)
        if (new := project.common_folder / "worktrees" / old.name) == old:
            return
        back = _named_in(new / "gitdir")
        # With `worktree.useRelativePaths`, the move has broken the way back too.
        if back == link or (back.parts[-3:] == link.parts[-3:] and not back.exists()):
            replace_synced(new / "gitdir", os.fsencode(f"{link}\n"))
            replace_synced(link, os.fsencode(f"gitdir: {new}\n"))


def _named_in(file: Path) -> Path:
    """Return the path in one of the two files that link a worktree with its repository."""
    text = os.fsdecode(file.read_bytes()).removeprefix("gitdir: ").rstrip("\n")
    return (file.parent / text).resolve()


class Worktree:
    """A git worktree that Hermit has made, with its notes on it."""

    def __init__(self, git: Repo, git_folder: Path, notes: WorktreeNotes) -> None:
        self.git, self.git_folder, self.notes = git, git_folder, notes

    @classmethod
    def find(cls, project: Repo, folder: Path) -> "Worktree | None":
        """Return the worktree in a folder, or None unless Hermit made it whole for this project."""
        with suppress(GitFailed):
            git = Repo(folder.resolve())
            reconnect(project, folder)
            top, common, own = git.paths_of("--show-toplevel", "--git-common-dir", "--git-dir")
            # Without its .git file, git would answer for whatever repository lies above it.
            is_linked = top == git.top and common == project.common_folder
            if is_linked and (notes := WorktreeNotes.read(own)):
                return cls(git, own, notes)
        return None

    @classmethod
    def make(cls, project: Repo, folder: Path, *start: str) -> "Worktree":
        # Twice, for a worktree that git still lists although its folder is gone.
        flags = ("--quiet", "--force", "--force", "--no-checkout")
        project.run("worktree", "add", *flags, str(folder), *start)
        git = Repo(folder.resolve())
        made = cls(git, git.path_of("--git-dir"), WorktreeNotes())
        copy_filter_data(project, made.git_folder)
        try:
            git.run("reset", "--quiet", "--hard", "--no-recurse-submodules")
        except GitFailed:
            made.remove()
            raise
        made.write_notes()  # last, so a checkout that was cut short never counts as deletions
        return made

    @classmethod
    def open(cls, project: Repo, folder: Path, branch: Branch, remarks: list[str]) -> "Worktree":
        """Return the card's worktree, and create it if it is missing.

        A folder in its place that git no longer knows is moved aside, with a note in `remarks`.
        """
        others = [each for each in project.checkouts_of(branch.ref) if each != folder.resolve()]
        if others:
            cause = f"the branch {branch.name} is checked out in {others[0]}"
            raise Refusal(f"{cause}; switch to another branch there")
        if found := cls.find(project, folder):
            return found
        if os.path.lexists(folder):
            aside = folder.rename(folder.with_name(f"{folder.name}.lost-{os.urandom(3).hex()}"))
            if (aside / ".git").is_file():
                (aside / ".git").unlink()  # it would lead to the new worktree's data
            remarks.append(f"git no longer knew the worktree, so its files are now in {aside}")
        return cls.make(project, folder, branch.name)

    def mark_opened(self) -> None:
        """Record that the operator is looking at the worktree, so that it stays for a day."""
        (self.git_folder / _OPENED).touch()

    @property
    def was_just_opened(self) -> bool:
        mark = self.git_folder / _OPENED
        return mark.exists() and abs(time.time() - mark.stat().st_mtime) < DAY

    @property
    def is_locked_by_user(self) -> bool:
        """Return whether `git worktree lock` was run on it, which Hermit itself never does."""
        return (self.git_folder / "locked").exists()

    def write_notes(self) -> None:
        self.notes.write(self.git_folder)

    @contextmanager
    def making(self) -> Iterator[None]:
        """Record the files written during the block as Hermit's, and not as the card's work."""
        before = self.notes.return_to
        self.return_to(before or self.git.commit("HEAD"))
        with untracked_files.making(self.git, self.notes):
            yield
        self.return_to(before)

    @contextmanager
    def staged_on(self, commit: str) -> Iterator[None]:
        """Detach HEAD at `commit` meanwhile, so that git shows all the work since as staged."""
        branch, head = self.git.answer("symbolic-ref", "-q", "HEAD"), self.git.commit("HEAD")
        self.git.run("update-ref", "--no-deref", "HEAD", commit)
        try:
            yield
        finally:
            if branch:
                self.git.run("symbolic-ref", "HEAD", branch)
            elif head:
                self.git.run("update-ref", "--no-deref", "HEAD", head)

    def return_to(self, commit: str | None) -> None:
        """Record the commit to go back to if the supervisor is killed. None clears it."""
        self.notes.return_to = commit
        self.write_notes()

    def set_drafts(self, commits: list[str]) -> None:
        self.notes.drafts = commits
        self.write_notes()

    def first_unsaved(self, branch: Branch, apart_from: Container[str] = ()) -> str | None:
        """Return one thing that removing the worktree would lose, or None if there is nothing."""
        PrivateGit(self.git_folder).carry_back()
        head = self.git.commit("HEAD")
        if head is None or not self.git.contains(branch.ref, head):
            return f"a commit that is not on {branch.name}"
        if (self.git_folder / "modules").exists():
            return "the git data of its submodules"
        staged = self.git.names("diff", "--cached", "--name-only", "-z")
        files = untracked_files.unsaved(self.git, self.notes)
        found = staged or [each for each in files if each not in apart_from]
        found = found or hidden_work.edits_to_marked_files(self.git)
        return next(iter(found or hidden_work.repositories_with_work(self.git)), None)

    def remove(self) -> None:
        # Without its notes it is no longer taken for whole, however this ends.
        (self.git_folder / "hermit.json").unlink(missing_ok=True)
        remove_folder(self.git.top)
        remove_folder(self.git_folder)
