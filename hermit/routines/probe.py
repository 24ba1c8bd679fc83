"""Runs a routine's or a watch's command in a thread, so that the watcher never waits."""

import os
import select
import subprocess
import time
from collections.abc import Callable
from threading import Thread
from typing import NamedTuple

from hermit.model.board import Board
from hermit.model.cards.card import Card
from hermit.model.errors import Refusal
from hermit.model.fields.time_format import rough_duration
from hermit.model.secrets.redaction import Redactor
from hermit.model.settings.profile import Profile, WorkerKind
from hermit.model.text import head, last_line, one_line, printable
from hermit.store.scan.home_state import HomeState
from hermit.supervisor.child_process import started_with_watcher
from hermit.system.network import proxy_variables
from hermit.workers import environment

LONGEST_OUTPUT = 16_000
_PAST_THE_CUT = 48_000  # so that a secret at the cut is still whole when it is looked for


class ProbeEnvironment(NamedTuple):
    """The directory, variables and redactor for a routine's or a watch's command.

    The command runs as its cards' worker would, but not in a workspace that Hermit makes.
    """

    directory: str
    env: dict[str, str]
    redactor: Redactor

    def clean(self, data: bytes) -> str:
        """Decode a command's output into printable text with its secrets redacted."""
        text = data.decode(errors="replace").replace("\r\n", "\n")
        return self.redactor.clean(printable(self.redactor.clean(text)))

    def last_error_line(self, errors: bytes) -> str:
        """Return the last line of a command's standard error, redacted and shortened."""
        return one_line(last_line(self.clean(errors)), 300)


def setting_for(state: HomeState, card: Card) -> ProbeEnvironment:
    """Return the environment for the command of the routine or watch that creates `card`.

    Raises `Refusal` while the secrets cannot be read.
    """
    board = state.board
    profile = board.profiles.get(board.assignee(card)) or Profile(kind=WorkerKind.SHELL)
    return setting_with(state, profile, directory_for(board, card))


def setting_with(state: HomeState, profile: Profile, directory: str) -> ProbeEnvironment:
    """Return the environment for a command that runs with a profile's variables."""
    home, board = state.home, state.board
    profile = environment.in_zone(profile, board.config)
    secrets, problems = environment.read_secrets(home)
    if problems:
        raise Refusal(str(problems[0]))
    environment.put_hermit_on_path(home)
    env = proxy_variables() | environment.worker_environment(home, profile, secrets)
    env["HERMIT_HOME"] = board.root
    given = state.secrets.without_exempt(environment.values_to_hide(profile, secrets))
    redactor = Redactor([*given, *state.secrets.values])
    return ProbeEnvironment(directory, env, redactor)


def directory_for(board: Board, card: Card) -> str:
    """Return where the command runs: the card's own directory, the project, or the home."""
    place = board.workspace(card)
    project = board.project_of(card)
    return place if os.path.isabs(place) else project.path if project else board.root


class ProbeResult(NamedTuple):
    """How a routine's or a watch's command ended, and what it printed."""

    status: int | None  # None if it did not come to an end of its own
    output: str  # its standard output, without secrets
    trouble: str  # how it ended, for when that counts as a failure
    complained: bool = False  # on standard error


class Probe:
    """One run of a shell command in a background thread, limited to `limit` seconds.

    When the command has ended, `finding` is set and `wake` is called.
    """

    def __init__(
        self,
        command: str,
        setting: ProbeEnvironment,
        limit: float,
        wake: Callable[[], None],
        ended_at: int | None = None,
    ) -> None:
        """Start the command.

        Long output is cut. With `ended_at`, the command is ended at that many bytes instead.
        """
        self.finding: ProbeResult | None = None
        self._setting, self._limit, self._wake = setting, limit, wake
        self._longest, self._ends_if_long = ended_at or LONGEST_OUTPUT, ended_at is not None
        self._stopped = False
        self._thread = Thread(target=self._run, args=(command,))
        self._thread.start()

    def wait(self) -> ProbeResult:
        """Wait for the command to end, and return its result."""
        try:
            self._thread.join()
        finally:
            self.stop()
        assert self.finding
        return self.finding

    def stop(self) -> None:
        """End the command, and wait for its thread."""
        self._stopped = True
        self._thread.join()

    def _run(self, command: str) -> None:
        try:
            with started_with_watcher(
                command, self._setting.directory, self._setting.env
            ) as process:
                self.finding = self._follow(process)
        except (OSError, ValueError) as error:
            self.finding = ProbeResult(None, "", f"could not be started: {error}")
        self._wake()

    def _follow(self, process: subprocess.Popen[bytes]) -> ProbeResult:
        assert process.stdout and process.stderr
        out, err = process.stdout.fileno(), process.stderr.fileno()
        printed, still_open = {out: b"", err: b""}, [out, err]
        deadline, status = time.monotonic() + self._limit, None
        while time.monotonic() < deadline and not self._stopped:
            if self._ends_if_long and len(printed[out]) > self._longest:
                return ProbeResult(None, "", f"printed more than {self._longest:,} bytes")
            status = process.poll()
            # After its end, only what is there is read: a child of it may hold the pipes.
            wait = 0 if status is not None else 0.05 if still_open else 0.005
            readable = select.select(still_open, [], [], wait)[0]
            if status is not None and not readable:
                break
            for pipe in readable:
                if data := os.read(pipe, 65_536):
                    printed[pipe] = (printed[pipe] + data)[: self._longest + _PAST_THE_CUT]
                else:
                    still_open.remove(pipe)
        how = f"ran past {rough_duration(self._limit)}" if status is None else f"exited {status}"
        said = self._setting.last_error_line(printed[err])
        output = head(self._setting.clean(printed[out]).strip(), self._longest)
        return ProbeResult(status, output, f"{how}: {said}" if said else how, bool(said))
