"""Questions about a home's past. They are rare, so GitPython is imported on use."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from hermit.store.git import GitFailed, Version, escape_glob
from hermit.store.home import Home

_ABSENT = "000000"


@dataclass(frozen=True, kw_only=True)
class Logged:
    """A commit that touched the home."""

    commit: str
    at: datetime
    author: str
    subject: str
    events: tuple[tuple[str, str], ...]  # each trailer's event and id


class History:
    def __init__(self, home: Home) -> None:
        self._git = home.git

    def versions(self, commit: str, path: str, limit: int = 20) -> Iterator[Version]:
        """What a path has held, newest first."""
        pathspec = f":(literal){self._git.prefix}{path}"
        # One commit at a time: git stops at the first match, and the first usually serves.
        for skip in range(limit):
            changes = self._changes(commit, "-1", f"--skip={skip}", "--", pathspec)
            if not changes:
                return
            yield from (version for _, version in changes if version)

    def card_versions(self, commit: str, card_id: str, limit: int = 20) -> list[Version]:
        """What a card's file has held, in any folder, newest first."""
        prefix, name = escape_glob(self._git.prefix), escape_glob(card_id)
        pathspec = f":(glob){prefix}board/**/{name}.[yY]*[lL]"
        changes = self._changes(commit, f"-{limit}", "--", pathspec)
        names = (f"{card_id}.yaml".lower(), f"{card_id}.yml".lower())
        return [v for path, v in changes if v and path.rpartition("/")[2].lower() in names]

    def removed_paths(self, commits: str) -> set[str]:
        """Every path on the board that a file left, in a range of commits."""
        pathspec = f":(literal){self._git.prefix}board"
        return {path for path, _ in self._changes(commits, "--diff-filter=D", "--", pathspec)}

    def commits(self, *arguments: str) -> list[Logged]:
        """The home's commits, newest first. `arguments` select them as for `git log`."""
        layout = "--format=%H%n%aI%n%an%n%s%n%(trailers:key=Event,valueonly)"
        paths = (f":(literal){self._git.prefix}{top}" for top in ("board", "state"))
        found = []
        for entry in filter(None, self._log(layout, *arguments, "--", *paths)):
            commit, at, author, subject, *trailers = entry.split("\n")
            pairs = (trailer.partition(" ") for trailer in trailers if trailer)
            found.append(
                Logged(
                    commit=commit,
                    at=datetime.fromisoformat(at),
                    author=author,
                    subject=subject,
                    events=tuple((event, id) for event, _, id in pairs),
                )
            )
        return found

    def _changes(self, *arguments: str) -> list[tuple[str, Version | None]]:
        words = self._log("--format=", "--raw", "--no-abbrev", "--no-renames", "--root", *arguments)
        changes = []
        for about, path in zip(words[::2], words[1::2], strict=False):
            _, mode, _, blob, _ = about.split()
            version = None if mode == _ABSENT else f"{mode} {blob}"
            changes.append((path[len(self._git.prefix) :], version))
        return changes

    def _log(self, *arguments: str) -> list[str]:
        from git import Git, GitCommandError

        # Named outright, since a hook's variables may point at another repository.
        git = Git(self._git.top)(
            git_dir=self._git.directory,
            work_tree=self._git.top,
            no_literal_pathspecs=True,
            c=["log.follow=false", "log.showSignature=false"],
        )
        try:
            output = git.log("-z", "--no-color", *arguments, stdout_as_string=False)
        except GitCommandError as error:
            raise GitFailed(f"git log failed: {' '.join(error.stderr.split())}") from None
        return os.fsdecode(output).split("\0")
