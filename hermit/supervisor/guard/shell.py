"""What can be known of a shell's state without running anything."""

import os
import time
from dataclasses import dataclass, field, replace

from hermit.supervisor.guard.denial import SIMPLIFY, Denial

# Each stands in a text for a part that is only known once the command runs.
UNKNOWN = "\ue000"
DOWNLOADED = "\ue001"
ANY_NAME = "\ue002"  # not empty, and not an absolute path
_MARKS = dict.fromkeys(map(ord, (UNKNOWN, DOWNLOADED, ANY_NAME)), "…")
_LONGEST_CHECK = 3.0  # the supervisor does nothing else meanwhile


def is_unknown(text: str) -> bool:
    """Whether a path could be anywhere."""
    return text.startswith((UNKNOWN, DOWNLOADED))


def shown(text: str) -> str:
    return text.translate(_MARKS)


@dataclass(kw_only=True)
class Shell:
    directory: str
    variables: dict[str, str]
    lists: dict[str, list[str]] = field(default_factory=dict)  # arrays, and `@` for the arguments
    pushed: tuple[str, ...] = ()
    # What heredocs and `<(...)` hold, by the path that stands for each. Subshells share it.
    streams: dict[str, str] = field(default_factory=dict)
    deadline: float = field(default_factory=lambda: time.monotonic() + _LONGEST_CHECK)

    def subshell(self) -> "Shell":
        return replace(self, variables=dict(self.variables), lists=dict(self.lists))

    def within(self, directory: str) -> "Shell":
        return replace(self, directory=self.locate(directory))

    def locate(self, path: str) -> str:
        return path if is_unknown(path) else os.path.join(self.directory, path)

    def enter(self, directory: str) -> None:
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
        path = f"/dev/fd/stream{len(self.streams)}"
        self.streams[path] = text
        return path

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self.deadline

    def check_time(self) -> None:
        if self.is_late:
            raise Denial("it takes too long to check, or its patterns match too much", SIMPLIFY)
