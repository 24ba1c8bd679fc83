"""Starting a session's programs inside bubblewrap, so that they behave as they would outside."""

import marshal
import os
import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hermit.model.sandbox import SandboxOrders, Walls
from hermit.supervisor import git_walls
from hermit.supervisor.bubblewrap import TEMP, Mount, Mounts
from hermit.supervisor.planted import Planted
from hermit.supervisor.programs import python_command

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
    def __init__(self, orders: SandboxOrders, workspace: str) -> None:
        self._orders, self._folder = orders, Path(orders.folder)
        self._workspace = Path(workspace).resolve()
        self._of_workspace: Walls | None = None
        self._git_folders: list[Path] = []
        self._planted = Planted()

    def enter_worktree(self, top: Path, git_folder: Path) -> None:
        self._of_workspace = git_walls.of_worktree(top, git_folder)
        self._git_folders = [git_folder, *git_walls.branch_folders(git_folder.parent.parent)]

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

    def _arguments(self, directory: str) -> list[str]:
        temp, empty_file = self._folder / TEMP.name, self._folder / "empty"
        temp.mkdir(parents=True, exist_ok=True)
        empty_file.touch()
        own = self._workspace_walls()
        walls = self._orders + own
        mounts = Mounts(walls, (*self._orders.needed, str(self._workspace), *own.writable))
        places = (Path(each).parent.resolve() / Path(each).name for each in walls.protected)
        exposed = [path for path in places if mounts.at(path) is Mount.WRITE]
        self._planted.expect(exposed, self._git_folders)
        words = mounts.arguments(temp, empty_file)
        return [self._orders.program, *words, "--chdir", os.path.realpath(directory)]

    def tidy(self) -> list[str]:
        """Call it whenever every process is gone. Returns remarks for the session."""
        return self._planted.undo()

    def close(self) -> None:
        # Unlike rmtree, this also removes folders that a tool has made read-only.
        with suppress(OSError), tempfile.TemporaryDirectory(dir=self._folder.parent) as waste:
            self._folder.rename(Path(waste, "sandbox"))
