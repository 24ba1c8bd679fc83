"""Reads a home's git history, through GitPython.

These questions are rare, so GitPython is imported on use. The two reads that every step needs,
HEAD's tree and the reflog, call git directly, as does all that writes.
"""

import os
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from io import BytesIO

from hermit.model.fields.records import record
from hermit.store.git.git import Difference, Git, Version, escape_glob, read_differences
from hermit.system.git_calls import GitFailed

_FIRST_PAGE = 50


@record
class LoggedCommit:
    """A commit that touched the home."""

    commit: str
    at: datetime
    author: str
    subject: str
    events: tuple[tuple[str, str], ...]  # each trailer's event and id


class History:
    """Answers questions about the commits of a home. Paths are relative to the home."""

    def __init__(self, git: Git) -> None:
        self._git = git

    def versions(self, commit: str, path: str, limit: int = 20) -> Iterator[Version]:
        """Yield the versions that a path has had, newest first."""
        pathspec = self._pathspec(path)
        # One commit at a time: git stops at the first match, and the first usually serves.
        for skip in range(limit):
            changes = self._changes(commit, "-1", f"--skip={skip}", "--", pathspec)
            if not changes:
                return
            yield from (change.new for change in changes if change.new)

    def changes_since(
        self, commit: str, path: str, since: datetime
    ) -> Iterator[tuple[datetime, Difference]]:
        """Yield each change to a path since a moment, newest first, with its time."""
        pathspec, age = self._pathspec(path), f"--max-age={int(since.timestamp())}"
        for line in filter(None, self._log("--format=%H %aI", age, commit, "--", pathspec)):
            id, at = line.split()
            for change in self._changes("--no-walk", id, "--", pathspec):
                yield datetime.fromisoformat(at), change

    def card_versions(self, commit: str, card_id: str, limit: int = 20) -> list[Version]:
        """Return the versions that a card's file has had, in any folder, newest first."""
        prefix, name = escape_glob(self._git.prefix), escape_glob(card_id)
        pathspec = f":(glob){prefix}board/**/{name}.[yY]*[lL]"
        changes = self._changes(commit, f"-{limit}", "--", pathspec)
        names = (f"{card_id}.yaml".lower(), f"{card_id}.yml".lower())
        return [v for path, _, v in changes if v and path.rpartition("/")[2].lower() in names]

    def removed_paths(self, commits: str) -> set[str]:
        """Return every path on the board from which a range of commits removed a file."""
        pathspec = self._pathspec("board")
        return {each.path for each in self._changes(commits, "--diff-filter=D", "--", pathspec)}

    def ids_with_event(self, commit: str, event: str) -> set[str]:
        """Return the ids that had this event, by the trailers in a commit's history."""
        found = self.commits("--basic-regexp", f"--grep=^Event: {event} ", commit)
        return {id for each in found for kind, id in each.events if kind == event}

    def commits(self, *arguments: str) -> list[LoggedCommit]:
        """Return the home's commits, newest first. `arguments` select them as for `git log`."""
        layout = "--format=%H%n%aI%n%an%n%s%n%(trailers:key=Event,valueonly)"
        found = []
        for entry in filter(None, self._log(layout, *arguments, "--", *self._own_paths())):
            commit, at, author, subject, *trailers = entry.split("\n")
            pairs = (trailer.partition(" ") for trailer in trailers if trailer)
            found.append(
                LoggedCommit(
                    commit=commit,
                    at=datetime.fromisoformat(at),
                    author=author,
                    subject=subject,
                    events=tuple((event, id) for event, _, id in pairs),
                )
            )
        return found

    def walk(self, *arguments: str) -> Iterator[LoggedCommit]:
        """Yield what `commits` returns, but read only as far back as the caller goes."""
        skip, count = 0, _FIRST_PAGE
        while True:
            page = self.commits(f"--skip={skip}", f"--max-count={count}", *arguments)
            yield from page
            if len(page) < count:
                return
            skip, count = skip + count, count * 4

    def differences(self, commit: str) -> list[Difference]:
        """Return what one commit did to the home's files."""
        return self._changes("--no-walk", commit, "--", *self._own_paths())

    def commit_at(self, head: str, moment: datetime) -> str | None:
        """Return the commit that the branch was at, at a moment in the past."""
        age = f"--min-age={max(int(moment.timestamp()), 1)}"
        return next(iter(self.commit_ids("-1", "--first-parent", age, head)), None)

    def commit_ids(self, *arguments: str) -> list[str]:
        """Return the commits that `git rev-list` gives for these arguments."""
        return self._run("rev_list", *arguments).split()

    def count(self, commit: str, beyond: str | None) -> int:
        """Return how many commits lead to `commit`, without those that lead to `beyond`."""
        return int(self._run("rev_list", "--count", commit, *([f"^{beyond}"] if beyond else [])))

    def committed_at(self, *arguments: str) -> datetime | None:
        """Return the time of the first commit that `git log` gives for these arguments."""
        seconds = self._log("-1", "--format=%ct", *arguments, "--")[0]
        return datetime.fromtimestamp(int(seconds), UTC) if seconds else None

    def latest_change(self, commit: str, path: str, kinds: str = "ADMT") -> list[str]:
        """Return the latest commit that changed a path, followed by its parents; or nothing.

        `kinds` is as for git's `--diff-filter`: `A` asks when it was added, and `D` when deleted.
        """
        options = ("-1", f"--diff-filter={kinds}", "--no-renames", "--format=%H %P")
        return self._log(*options, commit, "--", self._pathspec(path))[0].split()

    def paths_ever_in(self, folder: str, commits: str) -> list[str]:
        """Return every path in a folder that a range of commits has changed, on any branch."""
        options = ("--format=", "--name-only", "--no-renames", "--full-history")
        paths = self._log(*options, commits, "--", self._pathspec(folder))
        return [path.removeprefix(self._git.prefix) for path in paths if path]

    def replaced_in(self, folder: str, *commits: str) -> list[Difference]:
        """Return the files in a folder that commits have changed or removed, on any branch."""
        layout = ("--format=", "--raw", "-m", "--no-abbrev", "--no-renames", "--full-history")
        words = self._log(*layout, "--diff-filter=MD", *commits, "--", self._pathspec(folder))
        return self._in_home(read_differences(words))

    def first_committers(self) -> set[str]:
        """Return the addresses of those who made the commits that have no parent."""
        return set(filter(None, self._log("--max-parents=0", "--format=%ce", "HEAD", "--")))

    def blobs(self, versions: Iterable[Version]) -> dict[Version, bytes]:
        """Return the bytes of many versions, from one git process."""
        wanted = list(versions)
        names = "".join(version.split()[-1] + "\n" for version in wanted)
        answer = BytesIO(self._git.run("cat-file", "--batch", data=names.encode()))
        found = {}
        for version in wanted:
            size = answer.readline().split()[-1]
            if not size.isdigit():
                raise GitFailed(f"git has lost the object {version.split()[-1]}; run `git fsck`")
            found[version] = answer.read(int(size) + 1)[:-1]
        return found

    def _own_paths(self) -> list[str]:
        return [self._pathspec(top) for top in ("board", "state")]

    def _changes(self, *arguments: str) -> list[Difference]:
        """Return the file changes of the commits that `git log` selects.

        For a merge these are the files that differ from every parent, compared with the first.
        """
        layout = ("--format=", "--raw", "-c", "--no-abbrev", "--no-renames", "--root")
        words = list(filter(None, (word.lstrip("\n") for word in self._log(*layout, *arguments))))
        return self._in_home(read_differences(words))

    def _in_home(self, changes: Iterable[Difference]) -> list[Difference]:
        return [each._replace(path=each.path[len(self._git.prefix) :]) for each in changes]

    def _pathspec(self, path: str) -> str:
        return f":(literal){self._git.prefix}{path}"

    def _log(self, *arguments: str) -> list[str]:
        return self._run("log", "-z", "--no-color", *arguments).split("\0")

    def _run(self, command: str, *arguments: str) -> str:
        import git  # slow to import

        # Named outright, since a hook's variables may point at another repository.
        repository = git.Git(self._git.top)(
            git_dir=self._git.directory,
            work_tree=self._git.top,
            no_literal_pathspecs=True,
            c=["log.follow=false", "log.showSignature=false", "log.mailmap=false"],
        )
        try:
            return os.fsdecode(getattr(repository, command)(*arguments, stdout_as_string=False))
        except git.GitCommandError as error:
            cause = " ".join(error.stderr.split())
            raise GitFailed(f"git {command.replace('_', '-')} failed: {cause}") from None
