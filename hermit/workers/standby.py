"""Supervisors that have been started, and wait for their orders.

One is started before its claim is committed, and holds its lock from then on. If the watcher
dies before it gives the orders, the supervisor reads the end of its input and leaves.
"""

import json
import os
import subprocess
from contextlib import suppress
from typing import Self

from hermit.model.fields.field_types import to_json
from hermit.model.sessions.launch import Launch
from hermit.store.home import Home
from hermit.system import locks
from hermit.system.atomic_writes import sync_folder
from hermit.system.programs import python_command


class Standby:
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
        """Make this the session's supervisor. It still starts nothing."""
        run = self._home.runs.of(launch.session.id)
        os.rename(self.run.folder, run.folder)
        self.run = run
        run.save(launch.session)
        sync_folder(run.folder.parent)

    def go(self, launch: Launch) -> None:
        assert self.process.stdin
        # If it has died, its lock is free and it left no mark, so the card is requeued.
        with suppress(BrokenPipeError), self.process.stdin as orders:
            orders.write(json.dumps(to_json(launch)).encode())

    def dismiss(self) -> None:
        """Does nothing once it has its orders.

        A run with a session is left for the watcher's next step, since its claim may yet be
        found committed.
        """
        assert self.process.stdin
        if not self.process.stdin.closed:
            self.process.stdin.close()
            if self.run.session() is None:
                self.run.remove()


class Supervisors:
    """Keeps one in reserve while there is work, since Python takes a tenth of a second to start."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._spare: Standby | None = None
        self._started: list[Standby] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.keep_spare(False)

    @property
    def processes(self) -> list[subprocess.Popen[bytes]]:
        """Those that were started and have not been seen to end."""
        return [each.process for each in self._started]

    def take(self) -> Standby:
        spare, self._spare = self._spare, None
        if spare and spare.process.poll() is None and spare.run.folder.exists():
            return spare
        if spare:
            spare.dismiss()
        return self._start()

    def keep_spare(self, wanted: bool) -> None:
        self._started = [each for each in self._started if each.process.poll() is None]
        if wanted and self._spare is None:
            self._spare = self._start()
        elif self._spare and not wanted:
            self._spare.dismiss()
            self._spare = None

    def _start(self) -> Standby:
        self._started.append(Standby(self._home))
        return self._started[-1]
