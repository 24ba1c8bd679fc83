"""A watcher that takes real steps and makes real commits, on a clock that the test sets."""

import sys
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

from hermit.channels import job as channels_job
from hermit.dispatch.dispatcher import Dispatcher
from hermit.routines import cursors
from hermit.routines.slots import cursor_for
from hermit.store.home import Home
from hermit.store.scan.index import Index
from hermit.store.transaction import transaction
from hermit.watcher.jobs import PeriodicJobs
from hermit.watcher.step import Stepper
from hermit.workers import launching
from hermit.workers.standby import Supervisors
from tests.support.rig import wait_for

# Far enough ahead that every file counts as saved before it.
YEAR = datetime.now(UTC).year + 2
_STEPS_AT_ONCE = 10
ROOT = Path(__file__).parents[2]


def _reading(file):
    return SimpleNamespace(now=lambda zone: datetime.fromisoformat(Path(file).read_text()))


def follow(file, module):
    """Run one of Hermit's programs on the clock that a `Calendar` shares."""
    transaction.datetime = _reading(file)
    import_module(module).main()


class Calendar:
    def __init__(self, home, monkeypatch):
        self._file = None
        self.home, self.now = home, datetime(YEAR, 1, 1, tzinfo=UTC)
        self._stack, self._supervisors = ExitStack(), None
        monkeypatch.setattr(transaction, "clock", lambda: self.now)
        self.restart()

    def share(self, monkeypatch, file):
        """Give this clock to the chat too: to the channels' process, and to the agents' tools."""
        self._file, self.now = file, self.now
        start = f"import sys; sys.path.append({str(ROOT)!r}); import {__name__} as it; it.follow"

        def command(module, **options):
            return [sys.executable, "-c", f"{start}({str(file)!r}, {module!r})"]

        monkeypatch.setattr(transaction, "datetime", _reading(file))
        monkeypatch.setattr(channels_job, "python_command", command)
        monkeypatch.setattr(launching, "python_command", command)
        # By its file's real time, a routine that is made now would be two years overdue.
        monkeypatch.setattr(
            cursors, "cursor_for", lambda x, known, _, now: cursor_for(x, known, now, now)
        )

    @property
    def now(self):
        return self._now

    @now.setter
    def now(self, moment):
        self._now = moment
        if self._file:
            self._file.with_suffix(".new").write_text(moment.isoformat())
            self._file.with_suffix(".new").replace(self._file)

    def restart(self):
        self.close()
        home, enter = Home.at(self.home.root), self._stack.enter_context
        self._supervisors = enter(Supervisors(home))
        jobs = enter(closing(PeriodicJobs.all(lambda: None, until_idle=False)))
        dispatcher = Dispatcher(self._supervisors)
        self._stepper = Stepper(enter(Index(home)), dispatcher, 0.0, lambda text: None, jobs)

    def close(self):
        self._stack.close()
        for process in self._supervisors.processes if self._supervisors else []:
            with process:
                process.kill()

    def step(self):
        """One step, for a test that does not wait until nothing is going on."""
        return self._stepper.step(full_scan=False)

    def settle(self, full_scan=False):
        """Step until nothing is going on. Returns when the watcher would wake."""
        outlooks = []

        def is_idle():
            # As in the watcher, a step that changes something is followed by another at once.
            for _ in range(_STEPS_AT_ONCE):
                outlooks.append(self._stepper.step(full_scan=full_scan))
                if not outlooks[-1].changed:
                    break
            return not outlooks[-1].busy

        wait_for(is_idle, "the watcher to come to rest")
        return outlooks[-1].wake_at

    def jump(self, **span):
        """As if the machine had been off meanwhile."""
        self.now += timedelta(**span)
        self.settle()

    def run_for(self, **span):
        """Wake exactly when the watcher asks to."""
        end = self.now + timedelta(**span)
        while (wake_at := self.settle()) and wake_at <= end:
            assert wake_at > self.now
            self.now = wake_at
        self.now = end
