"""Running a routine's or a watch's command beside the watcher, which never waits for it."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Thread
from typing import NamedTuple

from hermit.model.card import Card
from hermit.model.errors import Refusal
from hermit.model.profile import Profile, WorkerKind
from hermit.model.redaction import Redactor
from hermit.model.spelling import roughly
from hermit.model.text import head, last_line, one_line, printable
from hermit.store.survey import Survey
from hermit.workers import environment

LONGEST_OUTPUT = 16_000
_MOST_READ = 4 * LONGEST_OUTPUT  # so that a secret at the cut is still whole when it is looked for


class Setting(NamedTuple):
    """Where such a command runs: like its cards' worker, but in no workspace of Hermit's."""

    directory: str
    env: dict[str, str]
    redactor: Redactor

    def clean(self, data: bytes) -> str:
        text = data.decode(errors="replace").replace("\r\n", "\n")
        return self.redactor.clean(printable(self.redactor.clean(text)))


def setting_for(survey: Survey, card: Card) -> Setting:
    """Raises `Refusal` while the secrets cannot be read."""
    home, board = survey.home, survey.board
    secrets, problems = environment.read_secrets(home)
    if problems:
        raise Refusal(str(problems[0]))
    profile = board.profiles.get(board.assignee(card)) or Profile(kind=WorkerKind.SHELL)
    environment.put_hermit_on_path(home)
    env = environment.worker_environment(home, profile, secrets) | {"HERMIT_HOME": board.root}
    place = board.workspace(card)
    directory = place if os.path.isabs(place) else board.project or board.root
    return Setting(directory, env, Redactor(environment.values_to_hide(profile, secrets)))


class Finding(NamedTuple):
    status: int | None  # None if it did not come to an end of its own
    output: str  # its standard output, without secrets
    trouble: str  # how it ended, for when that counts as a failure


class Probe:
    """`finding` is set, and `wake` is called, once it is over."""

    def __init__(
        self, command: str, setting: Setting, limit: float, wake: Callable[[], None]
    ) -> None:
        self.finding: Finding | None = None
        self._setting, self._limit, self._wake = setting, limit, wake
        self._stopped = False
        self._thread = Thread(target=self._run, args=(command,))
        self._thread.start()

    def wait(self) -> Finding:
        try:
            self._thread.join()
        finally:
            self.stop()
        assert self.finding
        return self.finding

    def stop(self) -> None:
        self._stopped = True
        self._thread.join()

    def _run(self, command: str) -> None:
        try:
            with subprocess.Popen(
                ["/bin/sh", "-c", command],
                cwd=self._setting.directory,
                env=self._setting.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            ) as process:
                self.finding = self._follow(process)
        except (OSError, ValueError) as error:
            self.finding = Finding(None, "", f"could not be started: {error}")
        self._wake()

    def _follow(self, process: subprocess.Popen[bytes]) -> Finding:
        assert process.stdout and process.stderr
        out, err = process.stdout.fileno(), process.stderr.fileno()
        printed, still_open = {out: b"", err: b""}, [out, err]
        deadline, status = time.monotonic() + self._limit, None
        while time.monotonic() < deadline and not self._stopped:
            status = process.poll()
            # After its end, only what is there is read: a child of it may hold the pipes.
            wait = 0 if status is not None else 0.05 if still_open else 0.005
            readable = select.select(still_open, [], [], wait)[0]
            if status is not None and not readable:
                break
            for pipe in readable:
                if data := os.read(pipe, 65_536):
                    printed[pipe] = (printed[pipe] + data)[:_MOST_READ]
                else:
                    still_open.remove(pipe)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        how = f"ran past {roughly(self._limit)}" if status is None else f"exited {status}"
        said = one_line(last_line(self._setting.clean(printed[err])), 300)
        output = head(self._setting.clean(printed[out]).strip(), LONGEST_OUTPUT)
        return Finding(status, output, f"{how}: {said}" if said else how)
