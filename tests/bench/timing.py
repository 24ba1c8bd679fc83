"""Timing whole processes, and printing what came of it."""

import os
import statistics
import subprocess
import time
from typing import NamedTuple

ROUNDS = 21
INVOKE = ["invoke"]  # as a user starts it, from the PATH
STAMPS_SETTLE = 2.5  # seconds until a file's stamp can be trusted


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process


def seconds(command, folder):
    return cost(command, folder).seconds


def cost(command, folder):
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, **quiet) as process:
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, (command, said)
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def in_turns(commands, rounds=ROUNDS):
    """The median cost of each (command, folder), after two rounds that fill the caches."""
    samples = {name: [] for name in commands}
    for _ in range(2 + rounds):
        for name, (command, folder) in commands.items():
            samples[name].append(cost(command, folder))
    return {
        name: Cost(*map(statistics.median, zip(*each[2:], strict=True)))
        for name, each in samples.items()
    }


def report(what, samples, target):
    low, median, high = (f(samples) * 1000 for f in (min, statistics.median, max))
    print(f"{what}: median {median:.0f} ms ({low:.0f} to {high:.0f}), target {target} ms")


def heading(*cells):
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def ms(seconds):
    return f"{seconds * 1000:,.0f} ms"
