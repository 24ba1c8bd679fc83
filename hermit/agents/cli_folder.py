"""Sandbox rules for an agent CLI's own folder: its state may change, but not the user's settings.

With bubblewrap the folder itself is writable, since a CLI renews its login there under a lock that
it shares with its other runs. With Landlock the CLI gets a copy, whose login is kept in sync.
"""

import glob
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.model.settings.sandbox import CliPlace, PathRules

_MOST_LINKS = 300  # each may be a mount


def links_below(folders: Iterable[Path]) -> list[Path]:
    """Return the symbolic links at any depth of these folders, and in the folders they lead to."""
    links, waiting, seen = list[Path](), list(folders), set[str]()
    while waiting and len(links) < _MOST_LINKS:
        folder = waiting.pop(0)
        if (place := os.path.realpath(folder)) in seen or folder.name in ("node_modules", ".git"):
            continue
        seen.add(place)
        with suppress(OSError):
            entries = list(os.scandir(folder))
            links += (Path(entry) for entry in entries if entry.is_symlink())
            waiting += (Path(entry) for entry in entries if os.path.isdir(entry))
    return links


@record
class CliFolder:
    """The layout of the folder where an agent's CLI keeps its login, settings and transcripts."""

    path: Path
    variable: str  # the environment variable that moves the folder
    login: str  # the name of its login file
    transcripts: str  # the folder of its conversations
    state: tuple[str, ...]  # patterns of the entries that it may change; the rest is protected
    needed: tuple[str, ...]  # the protected entries that a worker reads; the others are hidden
    # Folders that hold other conversations' data, or scripts that the user's sessions would run.
    throwaway: tuple[str, ...]
    # Given a worker's directory, the folders under `transcripts` in which its conversation goes.
    own_transcripts: Callable[[str], list[str]]
    # What the CLI would obey if it appeared. Only what exists can be protected.
    folders: tuple[str, ...]
    files: Mapping[str, str]  # each with a placeholder text that has no effect

    def path_rules(self, directory: str) -> PathRules:
        """Return the path rules for a worker in `directory`. They hide other conversations."""
        transcripts = self.path / self.transcripts
        own = [transcripts / name for name in self.own_transcripts(directory)]
        try:
            self._create_missing()
            for folder in own:
                folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Refusal(f"{self.path} cannot be prepared ({error}); mend that") from None
        entries = [name for name in sorted(os.listdir(self.path)) if name not in self.throwaway]
        protected = [name for name in entries if not any(fnmatch(name, p) for p in self.state)]
        # A hidden file looks empty, and a CLI would complain that this is no JSON.
        shown = (*self.needed, *filter(self._is_placeholder, self.files))
        unneeded = (self.path / name for name in protected if name not in shown)
        links = links_below(self.path / name for name in self.needed)
        return PathRules(
            writable=tuple(map(str, (self.path, *own))),
            protected=tuple(str(self.path / name) for name in protected),
            hidden=tuple(str(path) for path in unneeded if not path.is_symlink()),
            readable=tuple(map(str, (*links, *(self.path / name for name in self.needed)))),
            throwaway=(*(str(self.path / name) for name in self.throwaway), str(transcripts)),
        )

    def place(self) -> CliPlace:
        """Return the part of this description that the supervisor's sandbox needs."""
        return CliPlace(
            folder=str(self.path),
            variable=self.variable,
            login=self.login,
            transcripts=self.transcripts,
        )

    def globs_for(self, conversation: str) -> tuple[str, ...]:
        """Return the patterns that find a conversation's file, wherever it began."""
        top, name = (
            glob.escape(str(self.path / self.transcripts)),
            f"*{glob.escape(conversation)}.jsonl",
        )
        return f"{top}/*/{name}", f"{top}/*/*/*/{name}"

    def files_of(self, conversation: str | None) -> list[Path]:
        """Return the transcripts of a conversation, and of subagents that are filed under it."""
        root, name = self.path / self.transcripts, glob.escape(conversation or "")
        return [*root.rglob(f"*{name}.jsonl"), *root.glob(f"*/{name}/**/*.jsonl")]

    def _is_placeholder(self, name: str) -> bool:
        """Return whether a file still has the placeholder text that Hermit gave it."""
        with suppress(OSError):
            return (self.path / name).read_bytes() == self.files[name].encode()
        return False

    def _create_missing(self) -> None:
        """Create the missing folders and placeholder files, so that they can be protected."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in (*self.throwaway, *self.folders):
            with suppress(FileExistsError):
                (self.path / name).mkdir()
        for name, text in self.files.items():
            with suppress(FileExistsError), open(self.path / name, "x", encoding="ascii") as file:
                file.write(text)
