"""What starts, hears and ends a session's processes: on this machine, or on a cluster's node."""

import socket
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING, Protocol

from hermit.model.sessions.session import Ending
from hermit.supervisor.guard.verdict import Judge

if TYPE_CHECKING:
    from hermit.projects.worktrees.worktree import Worktree

Sink = Callable[[bytes], object]
Serve = Callable[[socket.socket, Judge], None]  # answers one call of a tool or a hook


class Stopped(Exception):
    """The attempt cannot go on. None of its processes is left."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class Process(Protocol):
    @property
    def returncode(self) -> int | None:
        """As `Popen` has it. It is set while the loop ticks."""


class Launcher(Protocol):
    """Whenever none of its processes runs, the workspace is whole on the supervisor's machine.

    `worker_command`, `start` and `clear` may raise `Stopped`.
    """

    directory: str  # where its programs run, as the supervisor's machine names it
    began_at: datetime  # by the clock that its programs read
    keeps_setup: bool  # whether what `setup` makes is still there for the next session
    is_confined: bool  # whether its programs run in Hermit's sandbox; known once one has started
    ended: Sequence[str]  # the command lines of the programs that the last `clear` had to end

    def open(self) -> None: ...

    def close(self) -> None: ...

    def enter(self, tree: "Worktree", directory: Path) -> None:
        """From now on programs run in this folder of a worktree, and find its code."""

    def worker_command(self) -> Sequence[str]:
        """It names files of the machine on which it runs."""

    def start(
        self, command: Sequence[str], stdin: IO[bytes] | None, out: Sink, err: Sink | None
    ) -> Process:
        """Raises `OSError` if it does not start. Without `err`, both streams go to `out`."""

    def interrupt(self) -> None:
        """Send SIGINT to the program that was started last."""

    def clear(self) -> list[str]:
        """End every process, and return only when they are all gone, with any remarks."""

    def to_open(self, asked: Sequence[str]) -> tuple[str, ...]:
        """Return what the operator must allow for the access that a worker asks for.

        Raises `Refusal` if it is known that a yes would not help.
        """

    def transcripts(self, named: Iterable[str]) -> Iterable[str]:
        """Where the files that an agent's hooks have named can be read here."""
