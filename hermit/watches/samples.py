"""Takes one sample of a polled command's output, or of a path's files, in the background."""

import glob
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from threading import Thread
from typing import NamedTuple

from hermit.model.schedules.watch import Watch
from hermit.routines.probe import Probe, ProbeEnvironment
from hermit.store.home import Home
from hermit.store.layout import ARTIFACTS, SESSIONS
from hermit.watches.path_events import PathEvents

MOST_FILES = 10_000
_LONGEST_OUTPUT = 1_000_000
_LONGEST_MATCHED = 8_000
_FOUND_NOTHING = 1


class Sample(NamedTuple):
    """The lines that one poll or one scan of a path produced, or else why it failed."""

    lines: tuple[str, ...] = ()
    trouble: str | None = None


class Poll:
    """One run of a watch's `poll` command, in the background."""

    def __init__(
        self, watch: Watch, environment: ProbeEnvironment, limit: float, wake: Callable[[], None]
    ) -> None:
        self._watch = watch
        self._probe = Probe(watch.subject, environment, limit, wake, _LONGEST_OUTPUT)

    def stop(self) -> None:
        self._probe.stop()

    @property
    def sample(self) -> Sample | None:
        """Return the command's matching lines or its failure, or None while it still runs."""
        finding = self._probe.finding
        if finding is None:
            return None
        # grep, diff and `systemctl is-active` answer with their exit status.
        has_answer = finding.output or finding.status == _FOUND_NOTHING
        if finding.status is None or (finding.status and (finding.complained or not has_answer)):
            return Sample(trouble=finding.trouble)
        lines = (line.rstrip() for line in finding.output.split("\n"))
        return Sample(tuple(each for each in lines if self._watch.wants(each[:_LONGEST_MATCHED])))


def home_records_filter(home: Home) -> Callable[[str], bool]:
    """Return a function that says whether a path is one that every card changes.

    Watches ignore those paths, or each card that a watch made would trigger it again.
    """
    records = (home.root / "board", home.root / SESSIONS, home.root / ARTIFACTS)
    folders = tuple(f"{each}/" for each in (*records, home.git.directory, home.outside))
    return lambda path: f"{path}/".startswith(folders)


class PathScan:
    """One scan of a watch's `path`, in a thread that sets `sample` when it ends.

    Nothing ever waits for the thread, because a dead mount can block it for ever.
    """

    def __init__(
        self,
        watch: Watch,
        environment: ProbeEnvironment,
        events: PathEvents,
        is_ignored: Callable[[str], bool],
        wake: Callable[[], None],
    ) -> None:
        self.sample: Sample | None = None
        self._watch, self._environment = watch, environment
        self._events, self._is_ignored, self._wake = events, is_ignored, wake
        self._stopped = False
        Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        self._stopped = True

    def _run(self) -> None:
        try:
            self.sample = self._scan(self._pattern())
        except RecursionError:
            self.sample = Sample(trouble="holds folders that are nested too deep to search")
        except (OSError, ValueError) as error:
            self.sample = Sample(trouble=f"cannot be read: {error}")
        if not self._stopped:
            self._wake()

    def _pattern(self) -> str:
        """Return the absolute glob for the watched file, folder or pattern."""
        typed, start = os.path.expanduser(self._watch.subject), self._environment.directory
        whole = os.path.normpath(os.path.join(start, typed))
        if os.path.isdir(whole):
            os.scandir(whole).close()  # glob would take an unreadable folder for an empty one
            return os.path.join(glob.escape(whole), "**")
        if os.path.lexists(whole):
            return glob.escape(whole)
        return os.path.normpath(os.path.join(glob.escape(start), typed))

    def _scan(self, pattern: str) -> Sample:
        self._events.arm(pattern)
        lines = []
        for path in glob.iglob(pattern, recursive=True):
            if path.endswith("~") or self._is_ignored(path):
                continue
            with suppress(OSError):  # it was just deleted, or it is a broken link
                status = os.stat(path)
                if not stat.S_ISDIR(status.st_mode):
                    lines.append(f"{status.st_size}:{status.st_mtime_ns} {self._shown(path)}")
            if len(lines) > MOST_FILES or self._stopped:
                return Sample(trouble=f"holds more than {MOST_FILES:,} files")
        return Sample(tuple(sorted(lines, key=lambda line: line.partition(" ")[2])))

    def _shown(self, path: str) -> str:
        return self._environment.clean(os.fsencode(path)).replace("\n", " ")
