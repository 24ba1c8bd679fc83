"""Starts a session's programs in a sandbox, with the signals and exit status they have outside."""

import glob
import marshal
import os
import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hermit.model.errors import Refusal
from hermit.model.fields.field_types import Json
from hermit.model.rules.access import Access
from hermit.model.sessions.permission_prompts import EDITING_TOOLS
from hermit.model.settings.sandbox import LANDLOCK, PathRules, SandboxOrders
from hermit.supervisor.sandbox import bubblewrap, git_rules, tracked_files
from hermit.supervisor.sandbox.cleanup import SandboxCleanup
from hermit.supervisor.sandbox.mounts import TEMP, Mount, Mounts, real
from hermit.supervisor.sandbox.nested_git import NestedGit
from hermit.supervisor.sandbox.network import SessionNetwork
from hermit.supervisor.sandbox.opening import needed_for
from hermit.supervisor.sandbox.refusals import fixed_venvs_in, refused_at, refused_in
from hermit.system.folders import remove_folder
from hermit.system.programs import python_command

if TYPE_CHECKING:
    from hermit.projects.private_git.private_git import PrivateGit
    from hermit.supervisor.sandbox.landlock.start import LandlockPlan

# These variables identify a session's processes. bubblewrap runs unconfined, so it gets no others.
_MARKS = ("HERMIT_SESSION", "HERMIT_HOME")
_TIMEOUT = 60.0
_LONGEST_ERROR = 400
_MOST_LISTENERS = 200
_FIXED_VENV = (
    "it could not install into {venv}, since the watcher runs programs from there; use a worktree, "
    "or start the watcher with that environment deactivated, and with a Hermit from outside it"
)


class SandboxFailed(OSError):
    """Raised when the sandbox cannot be made. The cause is on the program's standard error."""


class Confined:
    """A program in the sandbox. `process` is the bubblewrap around it, or Landlock's broker."""

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        channel: socket.socket,
        network: SessionNetwork,
        plan: "LandlockPlan | None",
    ) -> None:
        self._plan = plan
        self.process, self._channel, self._network = process, channel, network

    def begin(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        """Start the command inside the sandbox. Raises `OSError` if it does not start."""
        line = b""
        self._channel.settimeout(_TIMEOUT)
        with suppress(OSError):
            network = self._network
            orders: Any = (list(command), network.environment(env), network.ports, self._plan)
            self._channel.sendall(marshal.dumps(orders), socket.MSG_NOSIGNAL)
            if network.ports:
                network.serve(socket.recv_fds(self._channel, 1, _MOST_LISTENERS)[1])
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
        """Return the program's own exit status, as `Popen` would give it.

        Call this once, when bubblewrap has ended with the status `of_bubblewrap`.
        """
        with self._channel, suppress(OSError, ValueError):
            return int(self._channel.recv(100))
        # The sandbox's first program died before it could report.
        return 128 - of_bubblewrap if of_bubblewrap > 128 else of_bubblewrap or 1

    def close(self) -> None:
        self._channel.close()


class Sandbox:
    """The sandbox of one session. Each program that it starts is confined anew."""

    def __init__(self, orders: SandboxOrders, workspace: str) -> None:
        self._orders, self._folder = orders, Path(orders.folder)
        self._workspace = Path(workspace).resolve()
        self._of_workspace: PathRules | None = None
        self._git: PrivateGit | None = None
        self._is_git_open = False
        self._remarks: list[str] = []
        self._cleanup = SandboxCleanup()
        self._nested: NestedGit | None = None
        self._mounts: Mounts | None = None
        self._refused: list[str] = []
        self._unfinished_line = b""
        self._network = SessionNetwork(orders.network, self._refused.append)

    def enter_worktree(self, top: Path, git_folder: Path) -> None:
        """From now on, programs work in this worktree, with refs and config of their own."""
        from hermit.projects.private_git.private_git import PrivateGit

        self._git = PrivateGit(git_folder)
        self._of_workspace = git_rules.of_worktree(top, self._git)
        self._git_link = top / ".git"

    def _workspace_rules(self) -> PathRules:
        """Return the workspace's path rules. They are found once, before any worker runs."""
        if self._of_workspace is None:
            self._of_workspace = PathRules(writable=(str(self._workspace),))
            if self._orders.in_checkout:
                self._of_workspace += git_rules.of_checkout(self._workspace, self._orders.writable)
        return self._of_workspace

    def start(
        self, directory: str, env: Mapping[str, str], tether: int, **streams: Any
    ) -> Confined:
        """Start an empty sandbox. `Confined.begin` then runs a command in it."""
        self._open_git()
        rules = self._path_rules()
        plan = self._landlock_plan(rules, directory) if self._orders.program == LANDLOCK else None
        wrapper = [] if plan else self._bubblewrap_command(rules, directory)
        ours, theirs = socket.socketpair()
        with theirs:
            first = python_command("hermit.supervisor.inside", stdlib_only=True)
            command = [*wrapper, *first, str(theirs.fileno())]
            process = subprocess.Popen(
                command,
                cwd="/",
                env={name: env[name] for name in _MARKS if name in env},
                pass_fds=(tether, theirs.fileno()),
                start_new_session=True,
                **streams,
            )
        return Confined(process, ours, self._network, plan)

    def _open_git(self) -> None:
        """Make the private copy of git's data. Programs that run at the same time share one."""
        if self._git and not self._is_git_open:
            try:
                self._remarks += self._git.carry_back()  # what a killed supervisor left
                self._git.open()
            except Refusal as error:
                raise OSError(f"its git data could not be prepared: {error}") from None
            self._is_git_open = True

    def _path_rules(self) -> PathRules:
        """Return the path rules for the next program, and make its temporary folder."""
        (self._folder / TEMP.name).mkdir(parents=True, exist_ok=True)
        rules = self._orders + self._workspace_rules()
        # Only now, since on a cluster's node the conversation arrives after the orders.
        resumed = {
            os.path.dirname(file) for each in self._orders.resumed for file in glob.glob(each)
        }
        return rules + PathRules(writable=tuple(resumed))

    def _note_mounts(self, rules: PathRules, mounts: Mounts) -> None:
        """Remember the mounts, and record the state that `tidy` compares with afterwards."""
        self._mounts = mounts
        places = (Path(each).parent.resolve() / Path(each).name for each in rules.protected)
        exposed = [path for path in places if mounts.at(path) is Mount.WRITE]
        self._cleanup.expect(exposed)
        if self._nested is None:
            git, own = self._git, self._git_link.parent if self._git else self._workspace
            tops = [own.resolve(), *real(self._orders.opened), *([git.modules] if git else [])]
            is_hermits = git or not self._orders.in_checkout
            self._nested = NestedGit(tops, mounts, git.checkout if git else None, bool(is_hermits))

    def _landlock_plan(self, rules: PathRules, directory: str) -> "LandlockPlan":
        from hermit.supervisor.sandbox.landlock import landlock

        cli, git_config = self._orders.cli, self._folder.resolve() / "config/git"
        mounts = landlock.mounts_for(rules, cli)
        repaired = [git_config, *([self._git_link] if self._git else [])]
        plan = landlock.plan_for(rules, mounts, cli, directory, self._folder, repaired)
        if top := self._orders.checkout:
            landlock.allow_reading(plan, tracked_files.tracked_in(Path(top), rules))
        self._note_mounts(rules, mounts)
        landlock.reset_folder(git_config, self._folder / "git-config")
        if self._git:
            self._git.lock_link()
            plan["kept"] = str(self._git_link)
            plan["replaced"][plan["kept"]] = str(self._git.pointer)
        return plan

    def _bubblewrap_command(self, rules: PathRules, directory: str) -> list[str]:
        temp, empty_file, mounts = self._folder / TEMP.name, self._folder / "empty", Mounts(rules)
        empty_file.touch()
        self._note_mounts(rules, mounts)
        copies = {}
        if self._orders.checkout:
            top, copy = Path(self._orders.checkout), self._folder / "checkout"
            if not copy.exists():
                tracked_files.copy_files(tracked_files.tracked_in(top, rules), top, copy)
            copies[top] = copy
        words = bubblewrap.arguments(mounts, temp, empty_file, copies)
        words += [bubblewrap.OWN_NETWORK] if self._orders.network else []
        if self._git:
            words += ["--ro-bind", str(self._git.pointer), str(self._git_link)]
        return [self._orders.program, *words, "--chdir", os.path.realpath(directory), "--"]

    def scan_output(self, output: bytes) -> None:
        """Scan a program's output for paths and ports that the sandbox has refused it."""
        if self._mounts:
            output = self._unfinished_line + output  # an error may be printed in several parts
            self._unfinished_line = output.rpartition(b"\n")[2][-_LONGEST_ERROR:]
            self._refused += map(str, refused_in(output, self._mounts))
            self._network.scan_output(output)
            venvs = set(fixed_venvs_in(output, self._mounts))
            self._remarks += (_FIXED_VENV.format(venv=venv) for venv in venvs)

    def note_tool_call(self, event: Json) -> None:
        """Record a refusal if an agent's file tool is called on a path that the sandbox denies.

        The tool's own error may not name the path.
        """
        given, writes = event.get("tool_input") or {}, event.get("tool_name") in EDITING_TOOLS
        path = given.get("file_path") or given.get("path") if isinstance(given, dict) else None
        if self._mounts and isinstance(path, str) and path.startswith("/") and path.isprintable():
            self._refused += map(str, filter(None, [refused_at(path, self._mounts, writes=writes)]))

    def to_open(self, asked: Sequence[str]) -> tuple[str, ...]:
        """Return the access that was asked for, with links resolved. See `opening.needed_for`."""
        mounts = self._mounts
        return tuple(str(needed_for(Access.read(each), mounts)) for each in asked) if mounts else ()

    def take_refused(self) -> list[str]:
        """Return the paths and hosts that were refused since the last call."""
        # The proxy's thread may add one meanwhile.
        return list(dict.fromkeys([self._refused.pop(0) for _ in range(len(self._refused))]))

    def tidy(self) -> list[str]:
        """Undo the programs' changes to protected paths, and move their commits to the repository.

        Call it whenever every process is gone. Returns remarks for the session.
        """
        self._network.close_connections()
        remarks, self._remarks = [*self._remarks, *self._cleanup.undo()], []
        if self._nested:
            remarks += self._nested.set_aside_changes()
            self._nested = None
        if self._git and self._is_git_open:
            self._is_git_open = False
            try:
                remarks += self._git.carry_back()
            except (Refusal, OSError) as error:
                where = f"they stay in {self._git.common} until the card's next program"
                remarks.append(f"its commits could not be put on the branch ({error}); {where}")
        return remarks

    def close(self) -> None:
        self._network.close()
        with suppress(OSError):
            remove_folder(self._folder)
