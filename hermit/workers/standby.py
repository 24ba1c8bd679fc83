"""Starts supervisors ahead of time, so that they wait for their launch.

A supervisor is started before its claim is committed, and holds its lock from then on. If the
watcher dies before it sends the launch, the supervisor reads the end of its input and exits.
"""

import json
import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from hermit.model.fields.field_types import to_json
from hermit.model.sessions.launch import Launch
from hermit.store.home import Home
from hermit.system import locks
from hermit.system.atomic_writes import sync_folder
from hermit.system.programs import python_command


class WaitingSupervisor:
    """A supervisor process that has been started, and waits for a launch on its input."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self.run = home.runs.of(f"standby-{os.urandom(4).hex()}")
        self.run.folder.mkdir(parents=True)
        lock = locks.acquire(self.run.lock, patience=5.0)
        assert lock is not None, "nobody else knows this folder"
        try:
            with open(self.run.errors, "wb") as errors:
                self.process = subprocess.Popen(
                    [*python_command("hermit.supervisor.main"), str(home.root)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                    cwd="/",
                    pass_fds=(lock,),
                    start_new_session=True,
                )
        finally:
            os.close(lock)

    def assign(self, launch: Launch) -> None:
        """Make this process the session's supervisor. It starts nothing before its launch."""
        run = self._home.runs.of(launch.session.id)
        os.rename(self.run.folder, run.folder)
        self.run = run
        run.save(launch.session)
        sync_folder(run.folder.parent)

    def add_to_batch(self, launch: Launch) -> None:
        """Make this process also the supervisor of a session that lands with its own.

        That session's lock is a hard link to this one's, so both count as alive for equally long.
        """
        run = self._home.runs.of(launch.session.id)
        run.folder.mkdir()
        os.link(self.run.lock, run.lock)
        run.save(launch.session)
        sync_folder(run.folder.parent)

    def send_launches(self, launches: Sequence[Launch]) -> None:
        """Send the supervisor its own launch and those of its batch. It then starts the worker."""
        assert self.process.stdin
        # If it has died, its lock is free and it left no mark, so the card is requeued.
        with suppress(BrokenPipeError), self.process.stdin as orders:
            orders.write(json.dumps(list(map(to_json, launches))).encode())

    def dismiss(self) -> None:
        """Make the supervisor exit, unless it has already been sent its launch.

        If it was assigned a session, its run folder is left for the watcher's next step, since the
        claim may turn out to have been committed.
        """
        assert self.process.stdin
        if not self.process.stdin.closed:
            self.process.stdin.close()
            if self.run.session() is None:
                self.run.remove()


class Supervisors:
    """Starts supervisors, and keeps a spare one running while there is work.

    The spare saves the tenth of a second that Python takes to start.
    """

    def __init__(self, home: Home) -> None:
        self._home = home
        self._spare: WaitingSupervisor | None = None
        self._started: list[WaitingSupervisor] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.keep_spare(False)

    @property
    def processes(self) -> list[subprocess.Popen[bytes]]:
        """Return the supervisors that were started and have not been seen to exit."""
        return [each.process for each in self._started]

    def take(self) -> WaitingSupervisor:
        """Return the spare supervisor if it is still usable, or else start a new one."""
        spare, self._spare = self._spare, None
        if spare and spare.process.poll() is None and spare.run.folder.exists():
            return spare
        if spare:
            spare.dismiss()
        return self._start()

    def keep_spare(self, wanted: bool) -> None:
        """Start or dismiss the spare supervisor, and reap those that have exited."""
        self._started = [each for each in self._started if each.process.poll() is None]
        if wanted and self._spare is None:
            self._spare = self._start()
        elif self._spare and not wanted:
            self._spare.dismiss()
            self._spare = None

    def _start(self) -> WaitingSupervisor:
        self._started.append(WaitingSupervisor(self._home))
        return self._started[-1]
