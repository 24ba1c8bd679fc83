"""Measures the figures in docs/start/importing.md: `python -m tools.bench.importing [CARDS]`."""

import os
import sys

from tests.support import import_sources
from tests.support.rig import HERMIT, TempHome
from tools.bench.timing import seconds
from tools.scratch_user import scratch_user

BODY = "A few lines\nof details, about as long as a real card has them.\n" * 4


def hermes(folder, cards):
    """Every card has a comment. Every other one is done by a run, and is the next one's parent."""
    with import_sources.Hermes(folder) as board:
        board.db.execute("BEGIN")
        for number in range(cards):
            id, is_done = f"t_{number:08x}", number % 2 == 0
            parents = [] if is_done else [f"t_{number - 1:08x}"]
            board.card(id, "done" if is_done else "ready", parents, body=f"{number}: {BODY}")
            board.comment(id, f"A remark on card {number}.")
            if is_done:
                board.run(id, "completed", summary=f"Did card {number}.")
        board.db.execute("COMMIT")
    return folder


def backlog(folder, cards):
    root = import_sources.backlog(folder)
    for number in range(cards):
        status, more = "Done", "assignee: []\nlabels:\n  - bench\ndependencies: []\n"
        if number % 2:
            status, more = "To Do", f"assignee: []\ndependencies:\n  - TASK-{number - 1}\n"
        body = f"{number}: {BODY}"
        import_sources.backlog_task(root, f"TASK-{number}", f"Card {number}", status, more, body)
    return folder


def main(cards):
    with scratch_user() as user:
        print(f"{cards:,} cards, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
        for make in (hermes, backlog):
            source = make(user / make.__name__, cards)
            with TempHome.hatch(user / f"home-{make.__name__}") as home:
                importing = [*HERMIT, "board.import", source]
                first, again = (seconds(importing, home.root) for _ in range(2))
                release = seconds([*HERMIT, "board.release"], home.root)
                assert len(home.json("board.show", "--all")["cards"]) == cards
            print(f"{make.__name__}: {first:.1f} s, again {again:.1f} s, release {release:.1f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
