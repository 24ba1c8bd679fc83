"""Models a shell's state, as far as that can be known without running anything."""

import os
import time
from dataclasses import dataclass, field, replace

from hermit.supervisor.guard.denial import SIMPLIFY, Denial

# Placeholders for the parts of a text that are only known once the command runs.
UNKNOWN = "\ue000"
DOWNLOADED = "\ue001"
ANY_NAME = "\ue002"  # not empty, and not an absolute path
_MARKS = dict.fromkeys(map(ord, (UNKNOWN, DOWNLOADED, ANY_NAME)), "…")
_LONGEST_CHECK = 3.0  # the supervisor does nothing else meanwhile


def is_unknown(text: str) -> bool:
    """Return whether a path starts with an unknown part, and so could be anywhere."""
    return text.startswith((UNKNOWN, DOWNLOADED))


def shown(text: str) -> str:
    """Return the text with an ellipsis in the place of each placeholder."""
    return text.translate(_MARKS)


@dataclass(kw_only=True)
class Shell:
    """A shell's directory and variables at one point of a script, as the guard predicts them."""

    directory: str
    variables: dict[str, str]
    lists: dict[str, list[str]] = field(default_factory=dict)  # arrays, and `@` for the arguments
    pushed: tuple[str, ...] = ()  # the directories that `pushd` has saved
    # What heredocs and `<(...)` hold, by the path that stands for each. Subshells share it.
    streams: dict[str, str] = field(default_factory=dict)
    deadline: float = field(default_factory=lambda: time.monotonic() + _LONGEST_CHECK)

    def subshell(self) -> "Shell":
        return replace(self, variables=dict(self.variables), lists=dict(self.lists))

    def within(self, directory: str) -> "Shell":
        """Return a copy of the shell in another directory. It shares this shell's variables."""
        return replace(self, directory=self.locate(directory))

    def locate(self, path: str) -> str:
        """Return a path joined to the shell's directory, unless its start is unknown."""
        return path if is_unknown(path) else os.path.join(self.directory, path)

    def enter(self, directory: str) -> None:
        """Change the shell's directory, as `cd` does."""
        self.variables["OLDPWD"] = self.directory
        place = self.locate(directory)
        self.directory = UNKNOWN if is_unknown(place) else os.path.normpath(place)

    def value_of(self, name: str) -> str | None:
        if name == "PWD":
            return self.directory
        if name.isdigit():
            arguments = self.lists.get("@", [])
            return arguments[int(name) - 1] if 0 < int(name) <= len(arguments) else None
        return self.variables.get(name)

    def add_stream(self, text: str) -> str:
        """Store the text of a heredoc or a `<(...)`, and return a made-up path for it."""
        path = f"/dev/fd/stream{len(self.streams)}"
        self.streams[path] = text
        return path

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self.deadline

    def check_time(self) -> None:
        """Deny the tool call if checking it has taken too long."""
        if self.is_late:
            raise Denial("it takes too long to check, or its patterns match too much", SIMPLIFY)
