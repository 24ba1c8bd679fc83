"""Starting a session's programs inside bubblewrap, so that they behave as they would outside."""

import marshal
import os
import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hermit.model.errors import Refusal
from hermit.model.sandbox import SandboxOrders, Walls
from hermit.supervisor import git_walls
from hermit.supervisor.bubblewrap import TEMP, Mount, Mounts
from hermit.supervisor.planted import Planted
from hermit.supervisor.programs import python_command
from hermit.system.folders import remove_folder

if TYPE_CHECKING:
    from hermit.project.private_git import PrivateGit

# By these a session's processes are found. No other may reach bubblewrap, which runs outside.
_MARKS = ("HERMIT_SESSION", "HERMIT_HOME")
_PATIENCE = 60.0


class SandboxFailed(OSError):
    """bubblewrap has said why, on the program's standard error."""


class Confined:
    """A program in the sandbox. `process` is the bubblewrap around it."""

    def __init__(self, process: subprocess.Popen[bytes], channel: socket.socket) -> None:
        self.process, self._channel = process, channel

    def begin(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        """Raises `OSError` if it does not start."""
        line = b""
        self._channel.settimeout(_PATIENCE)
        with suppress(OSError):
            self._channel.sendall(marshal.dumps((list(command), dict(env))), socket.MSG_NOSIGNAL)
            while not line.endswith(b"\n") and (byte := self._channel.recv(1)):
                line += byte
        self._channel.setblocking(False)
        if not line:
            raise SandboxFailed("the sandbox could not be made")
        if line != b"\n":
            raise OSError(os.fsdecode(line).strip())

    def interrupt(self) -> None:
        with suppress(OSError):
            self._channel.send(b"!", socket.MSG_NOSIGNAL)

    def status(self, of_bubblewrap: int) -> int:
        """The program's own, as `Popen` would give it. Ask once, when bubblewrap has ended."""
        with self._channel, suppress(OSError, ValueError):
            return int(self._channel.recv(100))
        # Nothing was left inside to tell.
        return 128 - of_bubblewrap if of_bubblewrap > 128 else of_bubblewrap or 1

    def close(self) -> None:
        self._channel.close()


class Sandbox:
    """The sandbox of one session. Each program that it starts gets a new bubblewrap."""

    def __init__(self, orders: SandboxOrders, workspace: str) -> None:
        self._orders, self._folder = orders, Path(orders.folder)
        self._workspace = Path(workspace).resolve()
        self._of_workspace: Walls | None = None
        self._git: PrivateGit | None = None
        self._is_git_open = False
        self._remarks: list[str] = []
        self._planted = Planted()

    def enter_worktree(self, top: Path, git_folder: Path) -> None:
        """From now on, programs work in this worktree, with refs and config of their own."""
        from hermit.project.private_git import PrivateGit

        self._git = PrivateGit(git_folder)
        self._of_workspace = git_walls.of_worktree(top, git_folder, self._git)

    def _workspace_walls(self) -> Walls:
        """Found once, before any worker has had the chance to change them."""
        if self._of_workspace is None:
            self._of_workspace = Walls(writable=(str(self._workspace),))
            if self._orders.in_checkout:
                self._of_workspace += git_walls.of_checkout(self._workspace)
        return self._of_workspace

    def start(
        self, directory: str, env: Mapping[str, str], tether: int, **streams: Any
    ) -> Confined:
        """The sandbox, with nothing running in it until `begin`."""
        self._open_git()
        ours, theirs = socket.socketpair()
        with theirs:
            first = python_command("hermit.supervisor.inside", stdlib_only=True)
            command = [*self._arguments(directory), "--", *first, str(theirs.fileno())]
            process = subprocess.Popen(
                command,
                cwd="/",
                env={name: env[name] for name in _MARKS if name in env},
                pass_fds=(tether, theirs.fileno()),
                start_new_session=True,
                **streams,
            )
        return Confined(process, ours)

    def _open_git(self) -> None:
        """Make the private copy of git's data. Programs that run at the same time share one."""
        if self._git and not self._is_git_open:
            try:
                self._remarks += self._git.carry_back()  # what a killed supervisor left
                self._git.open()
            except Refusal as error:
                raise OSError(f"its git data could not be prepared: {error}") from None
            self._is_git_open = True

    def _arguments(self, directory: str) -> list[str]:
        temp, empty_file = self._folder / TEMP.name, self._folder / "empty"
        temp.mkdir(parents=True, exist_ok=True)
        empty_file.touch()
        own = self._workspace_walls()
        walls = self._orders + own
        mounts = Mounts(walls, (*self._orders.needed, str(self._workspace), *own.writable))
        places = (Path(each).parent.resolve() / Path(each).name for each in walls.protected)
        exposed = [path for path in places if mounts.at(path) is Mount.WRITE]
        self._planted.expect(exposed)
        words = mounts.arguments(temp, empty_file)
        if self._git:
            words += ["--ro-bind", str(self._git.pointer), str(self._git.commondir)]
        return [self._orders.program, *words, "--chdir", os.path.realpath(directory)]

    def tidy(self) -> list[str]:
        """Undo what the programs planted, and carry their commits into the repository.

        Call it whenever every process is gone. Returns remarks for the session.
        """
        remarks, self._remarks = [*self._remarks, *self._planted.undo()], []
        if self._git and self._is_git_open:
            self._is_git_open = False
            try:
                remarks += self._git.carry_back()
            except (Refusal, OSError) as error:
                where = f"they stay in {self._git.common} until the card's next program"
                remarks.append(f"its commits could not be put on the branch ({error}); {where}")
        return remarks

    def close(self) -> None:
        with suppress(OSError):
            remove_folder(self._folder)
