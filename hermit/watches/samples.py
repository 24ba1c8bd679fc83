"""One look at a polled command's output, or at a path's files, taken beside the watcher."""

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
    lines: tuple[str, ...] = ()
    trouble: str | None = None


class Poll:
    def __init__(
        self, watch: Watch, setting: ProbeEnvironment, limit: float, wake: Callable[[], None]
    ) -> None:
        self._watch = watch
        self._probe = Probe(watch.subject, setting, limit, wake, _LONGEST_OUTPUT)

    def stop(self) -> None:
        self._probe.stop()

    @property
    def sample(self) -> Sample | None:
        finding = self._probe.finding
        if finding is None:
            return None
        # grep, diff and `systemctl is-active` answer with their exit status.
        has_answer = finding.output or finding.status == _FOUND_NOTHING
        if finding.status is None or (finding.status and (finding.complained or not has_answer)):
            return Sample(trouble=finding.trouble)
        lines = (line.rstrip() for line in finding.output.split("\n"))
        return Sample(tuple(each for each in lines if self._watch.wants(each[:_LONGEST_MATCHED])))


def own_records(home: Home) -> Callable[[str], bool]:
    """Whether a path is one that every card changes. A watch on those would feed itself."""
    records = (home.root / "board", home.root / SESSIONS, home.root / ARTIFACTS)
    folders = tuple(f"{each}/" for each in (*records, home.git.directory, home.outside))
    return lambda path: f"{path}/".startswith(folders)


class PathScan:
    """Nothing waits for its thread, which a dead mount can hold for ever."""

    def __init__(
        self,
        watch: Watch,
        setting: ProbeEnvironment,
        events: PathEvents,
        is_ignored: Callable[[str], bool],
        wake: Callable[[], None],
    ) -> None:
        self.sample: Sample | None = None
        self._watch, self._setting = watch, setting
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
        typed, start = os.path.expanduser(self._watch.subject), self._setting.directory
        whole = os.path.normpath(os.path.join(start, typed))
        if os.path.isdir(whole):
            os.scandir(whole).close()  # to glob, what it may not read is empty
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
            with suppress(OSError):  # it went just now, or it is a link to nothing
                status = os.stat(path)
                if not stat.S_ISDIR(status.st_mode):
                    lines.append(f"{status.st_size}:{status.st_mtime_ns} {self._shown(path)}")
            if len(lines) > MOST_FILES or self._stopped:
                return Sample(trouble=f"holds more than {MOST_FILES:,} files")
        return Sample(tuple(sorted(lines, key=lambda line: line.partition(" ")[2])))

    def _shown(self, path: str) -> str:
        return self._setting.clean(os.fsencode(path)).replace("\n", " ")
