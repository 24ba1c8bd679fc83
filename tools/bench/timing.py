"""Helpers that time whole processes and print the results."""

import statistics
import subprocess
import sys
import time

ROUNDS = 21
INVOKE = ["invoke"]  # as a user starts it, from the PATH
STAMPS_SETTLE = 2.5  # seconds until a file's stamp can be trusted
# A process inherits the peak of whoever starts it, so a small one does that.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def seconds(command, folder):
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, **quiet)
    assert done.returncode == 0, (command, done.stderr)
    return time.perf_counter() - start


def megabytes(command, folder):
    """Return the peak memory of a command's largest process."""
    return int(subprocess.check_output([sys.executable, "-c", _PEAK, *command], cwd=folder)) / 1024


def in_turns(commands, rounds):
    """Return the median seconds of each (command, folder), after two rounds to fill the caches."""
    samples = [[seconds(*each) for each in commands] for _ in range(2 + rounds)]
    return [statistics.median(times) for times in zip(*samples[2:], strict=True)]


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
