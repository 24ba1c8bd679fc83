"""A running watcher: how soon it starts work, how much it gets through, and what it costs idle.

Times are by the workers' own clock, so they include the start of each worker.
"""

import statistics
import time
from contextlib import ExitStack
from itertools import pairwise

import psutil

from tools.bench.boards import fill, hatched
from tools.bench.timing import ROUNDS, STAMPS_SETTLE, heading, ms, row

STARTS = 100
TRIVIAL_CARDS = 200
IDLE = 310  # seconds, which takes in the slowest rescan
_SETTLE = 0.5
_PATIENCE = 600


class Stamps:
    """A file to which each card's command appends the time at which it ran."""

    def __init__(self, file):
        self._file = file
        self.command = f"date +%s.%N >> {file}"
        file.write_text("")

    def wait_for(self, count):
        _wait_until(lambda: len(self._file.read_text().split()) >= count)
        return [float(line) for line in self._file.read_text().split()]


def _wait_until(condition):
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the watcher did not get there"
        time.sleep(0.05)


def _wait_until_in(home, id, folder):
    _wait_until((home.root / f"board/{folder}/{id}.yaml").exists)


def _draft(home, cards):
    """Save cards in triage/, and wait until they are committed."""
    files = [home.card(id, "triage", **fields) for id, fields in cards.items()]
    _wait_until(lambda: all(file.exists() and "log:" in file.read_text() for file in files))
    time.sleep(STAMPS_SETTLE)
    return files


def _release(file):
    file.rename(file.parent.parent / "todo" / file.name)


def parent_to_child(home):
    stamps = Stamps(home.root.parent / "stamps")
    run = f"{stamps.command}; sleep 0.5; {stamps.command}"
    links = {
        f"link-{number}": {"run": run, "parents": [f"link-{number - 1}"] if number else []}
        for number in range(ROUNDS + 1)
    }
    for file in reversed(_draft(home, links)):
        _release(file)
    times = stamps.wait_for(2 * len(links))
    return [start - end for end, start in list(pairwise(times))[1::2]]


def to_start(home):
    """From a move, and from the end of `settle`, in turns. The board is at rest before each."""
    home.run("config.set", "settle", f"{_SETTLE}s")
    stamps = Stamps(home.root.parent / "stamps")
    files = _draft(home, {f"moved-{n}": {"run": stamps.command} for n in range(STARTS // 2)})
    waits = []
    for number in range(STARTS):
        if number % 2:
            file = files.pop()
            due = time.time()
            _release(file)
        else:
            due = time.time() + _SETTLE
            file = home.card(f"saved-{number}", run=stamps.command)
        waits.append(stamps.wait_for(number + 1)[-1] - due)
        _wait_until_in(home, file.stem, "done")
        time.sleep(0.5)
    return waits


def cards_a_second(home):
    """From the moment at which all are released, until the last is in done/."""
    files = _draft(home, {f"trivial-{n}": {"run": "true"} for n in range(TRIVIAL_CARDS)})
    began = time.time()
    for file in files:
        _release(file)
    for file in files:
        _wait_until_in(home, file.stem, "done")
    return TRIVIAL_CARDS / (time.time() - began)


def supervisor_megabytes(home):
    stamps = Stamps(home.root.parent / "stamps")
    home.card("long", run=f"{stamps.command}; sleep 2")
    stamps.wait_for(1)
    largest = max(each.memory_info().rss for each in home.supervisors())
    _wait_until_in(home, "long", "done")
    return largest / 2**20


def at_rest(watchers):
    """For each, its share of a core, with the programs that it starts, and its memory."""
    processes = [psutil.Process(each.pid) for each in watchers]
    time.sleep(130)  # past the packing that follows work
    before = [sum(each.cpu_times()[:4]) for each in processes]
    time.sleep(IDLE)
    return [
        f"{(sum(each.cpu_times()[:4]) - used) / IDLE:.2%}, {each.memory_info().rss / 2**20:.0f} MB"
        for each, used in zip(processes, before, strict=True)
    ]


def measure_homes(homes):
    """One works at a time. Then all are idle together."""
    heading("Cards", "Parent to child", "To start: median, p99", "Cards a second", "Supervisor")
    with ExitStack() as stack:
        watchers = []
        for name, home in homes.items():
            watchers.append(stack.enter_context(home).start_watcher())
            child, starts = statistics.median(parent_to_child(home)), to_start(home)
            worst = statistics.quantiles(starts, n=100, method="inclusive")[-1]
            start = f"{ms(statistics.median(starts))}, {ms(worst)}"
            rate = cards_a_second(home)
            row(name, ms(child), start, f"{rate:.1f}", f"{supervisor_megabytes(home):.0f} MB")
        heading("Cards", "Idle watcher")
        for name, cost in zip(homes, at_rest(watchers), strict=True):
            row(name, cost)


def measure(user, sizes):
    homes = {}
    for cards in sizes:
        home = homes[f"{cards:,} open"] = hatched(user / f"watcher-{cards}")
        fill(home, cards)
    measure_homes(homes)
