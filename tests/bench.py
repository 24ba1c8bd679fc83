"""Measures the two figures in the README. Run it with `./inv bench` on an idle machine."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from tests.rig import TempHome, clean_environment

ROUNDS = 21
INVOKE = [sys.executable, "-m", "invoke"]
FOLDERS = ("triage", "todo", "blocked", "done")


def fill(home, cards):
    for number in range(cards):
        home.card(
            f"card-{number:05}",
            FOLDERS[number % len(FOLDERS)],
            title=f"Card {number} of a large board",
            body="A few lines\nof details.\n",
            assignee="human",
            tags=["bench"],
        )
    home.until_idle()


def seconds(command, folder):
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def time_of_showing(home, user):
    """`invoke board.show`, less `invoke` running a task that does nothing. They take turns."""
    bare = user / "bare"
    bare.mkdir()
    (bare / "tasks.py").write_text("from invoke import task\n@task\ndef nothing(c): pass\n")
    time.sleep(2.5)  # until the files' stamps can be trusted
    seconds([*INVOKE, "board.show"], home.root)
    return [
        seconds([*INVOKE, "board.show"], home.root) - seconds([*INVOKE, "nothing"], bare)
        for _ in range(ROUNDS)
    ]


def time_from_parent_to_child(home, user):
    """From a parent's last command to its child's first, by the workers' own clock."""
    ledger = user / "ledger"
    stamp = f"date +%s.%N >> {ledger}"
    for number in range(ROUNDS + 1):
        parents = [f"link-{number - 1}"] if number else []
        home.card(f"link-{number}", run=f"{stamp}; sleep 0.5; {stamp}", parents=parents)
    home.start_watcher()
    while not (home.root / f"board/done/link-{ROUNDS}.yaml").exists():
        time.sleep(0.5)
    stamps = [float(line) for line in ledger.read_text().split()]
    return [start - end for end, start in list(pairwise(stamps))[1::2]]


def report(what, samples, target):
    low, median, high = (f(samples) * 1000 for f in (min, statistics.median, max))
    print(f"{what}: median {median:.0f} ms ({low:.0f} to {high:.0f}), target {target} ms")


def main(cards):
    with tempfile.TemporaryDirectory() as folder:
        user = Path(folder).resolve()
        env = clean_environment(user)
        os.environ.clear()
        os.environ.update(env)
        with TempHome.hatch(user / "home") as home:
            home.configure(settle="0s")
            fill(home, cards)
            print(f"{cards:,} cards, {ROUNDS} rounds, {os.cpu_count()} cores")
            report("board.show, beyond invoke's own start", time_of_showing(home, user), 100)
            report("parent's end to child's start", time_from_parent_to_child(home, user), 150)


if __name__ == "__main__":
    main(int(sys.argv[1]))
