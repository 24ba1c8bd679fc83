"""Fast-forwards one of the user's branches. Git itself refuses whatever would lose their work.

Git can be killed, or a filter can fail, when half of the files are written. So a journal is
written first, from which the checkout is put back at once, or by the next landing.
"""

import json
import os
import time
from dataclasses import asdict
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.projects.git.commits import check_out, entry_in
from hermit.projects.git.differences import changes_between
from hermit.projects.git.repo import Repo
from hermit.projects.worktrees.merging import PLAIN_MERGE
from hermit.system.atomic_writes import replace_synced
from hermit.system.file_stamps import file_stamp
from hermit.system.git_calls import GitFailed, GitKilled

_LOCK_TRIES = 20
_CLOCK_SLACK = 5.0  # seconds between git's last write of a file and of its lock


@record
class _Journal:
    """A move of a branch that has begun."""

    ref: str
    commit: str
    records: str  # orders for `update-ref --stdin`, which are due once the branch has moved
    checkout: str | None  # the work tree that is on the branch
    stamps: dict[str, str]  # of the files that the move changes there, as they were before


def _journal_file(project: Repo) -> Path:
    return project.common_folder / "hermit-landing.json"


def advance(project: Repo, ref: str, commit: str, records: str, lock: int) -> None:
    """Move `ref` forward to `commit`, and then write the refs in `records`.

    `lock` is the landing's, which git inherits. Raises `Refusal` if the branch did not move; its
    text says what became of the checkout.
    """
    checkout = next(iter(project.checkouts_of(ref)), None)
    names = changes_between(project, ref, commit).names
    stamps = {name: file_stamp(checkout / name) for name in names} if checkout else {}
    journal = _Journal(
        ref=ref,
        commit=commit,
        records=records,
        checkout=str(checkout) if checkout else None,
        stamps=stamps,
    )
    replace_synced(_journal_file(project), json.dumps(asdict(journal)).encode())
    try:
        _fast_forward(project, journal, lock)
    except (GitFailed, GitKilled) as error:
        state = finish_advance(project, was_killed=isinstance(error, GitKilled))
        if not project.contains(ref, commit):
            cause = f"{ref.removeprefix('refs/heads/')} could not be moved"
            raise Refusal(
                f"{cause}, and {state or 'your checkout is as it was'}: {error}"
            ) from None
    else:
        finish_advance(project, was_killed=False)


def _fast_forward(project: Repo, journal: _Journal, lock: int) -> None:
    if journal.checkout is None:
        # Unlike update-ref, this refuses a branch that is being rebased or bisected.
        flags = ("--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--no-tags")
        project.run("fetch", *flags, ".", f"{journal.commit}:{journal.ref}", holding=(lock,))
        return
    merge = (*PLAIN_MERGE, "--ff-only", "--no-overwrite-ignore", journal.commit)
    for tries_left in reversed(range(_LOCK_TRIES)):
        try:
            Repo(Path(journal.checkout)).run(*merge, holding=(lock,))
        except GitFailed as error:
            # An editor that runs `git status` holds that lock for a moment.
            if "index.lock" not in str(error) or not tries_left:
                raise
            time.sleep(0.1)
        else:
            return


def finish_advance(project: Repo, *, was_killed: bool = True) -> str | None:
    """Finish the last fast-forward if the branch did move, or else undo what git wrote.

    Returns a description of what was done to the checkout, if anything. The caller must hold the
    landing's lock.
    """
    file = _journal_file(project)
    if not file.exists():
        return None
    journal, remark = _Journal(**json.loads(file.read_bytes())), None
    git = Repo(Path(journal.checkout)) if journal.checkout else project
    if git.top.exists():
        written = [n for n, stamp in journal.stamps.items() if file_stamp(git.top / n) != stamp]
        if was_killed:
            _remove_locks(git, journal.ref, file, [git.top / name for name in written])
        if written and not project.contains(journal.ref, journal.commit):
            remark = _put_back(git, journal.commit, written)
    if project.contains(journal.ref, journal.commit):
        project.update_refs(journal.records)
    file.unlink()
    return remark


def _remove_locks(git: Repo, ref: str, journal: Path, written: list[Path]) -> None:
    """Remove the locks that the killed git held: those made while it ran, which never go away."""

    def modified(path: Path) -> float:
        return path.lstat().st_mtime if os.path.lexists(path) else 0.0

    began, ended = modified(journal), max(map(modified, (journal, *written))) + _CLOCK_SLACK
    own, common = git.paths_of("--git-dir", "--git-common-dir")
    locks = [own / f"{name}.lock" for name in ("index", "HEAD", "ORIG_HEAD")]
    locks += [
        common / f"{ref}.lock",
        *(each / "reftable/tables.list.lock" for each in (own, common)),
    ]
    for _ in range(_LOCK_TRIES):
        locks = [lock for lock in locks if began <= modified(lock) <= ended]
        if not locks:
            return
        time.sleep(0.1)
    for lock in locks:
        lock.unlink(missing_ok=True)


def _put_back(git: Repo, commit: str, names: list[str]) -> str:
    """Restore from HEAD the files that git wrote. One that the user has edited since stays."""
    edited = [name for name in names if not _is_from(git, commit, name)]
    entries = {name: entry_in(git, "HEAD", name) for name in names if name not in edited}
    try:
        check_out(git, entries)
    except (GitFailed, GitKilled) as error:
        cause = f"a landing left {git.top} half written, and it could not be put back ({error})"
        raise Refusal(f"{cause}; mend that, and the next landing puts it back") from None
    but = f", but for your own changes to {', '.join(edited[:10])}" if edited else ""
    return f"the files that git had begun to write in your checkout were put back{but}"


def _is_from(git: Repo, commit: str, name: str) -> bool:
    """Return whether a path holds nothing but the commit's version of it, or the start of that."""
    path, entry = git.top / name, entry_in(git, commit, name)
    if path.is_symlink():
        return entry is not None and git.text("cat-file", "blob", entry.id) == os.readlink(path)
    if not path.is_file():
        return True
    try:
        whole = git.run("cat-file", "--filters", f"{commit}:{name}") if entry else None
    except GitFailed:  # the filter that stopped the checkout
        whole = b""
    return whole is not None and whole.startswith(path.read_bytes())
