"""A year of 100 cards a day: the size of .git, and what the history costs a command.

To work them all would take hours, so one real card's commits are played again for each. They
are written as loose objects with their lines in the reflog, and packed as the watcher packs.
"""

import subprocess
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from hermit.model.rules.plan import archive_time
from hermit.store.git import packing
from hermit.store.git.commits import CommitNote, PendingCommit
from hermit.store.home import Home
from tools.bench.boards import Life, hatched, take_as_own
from tools.bench.commands import compare_homes
from tools.bench.timing import heading, row

A_DAY, ARCHIVE_AFTER = 100, timedelta(days=7)


def _commit(step, at, number):
    author, message, files = step
    when = f"{int(at.timestamp())} +0000"
    lines = [f"commit refs/heads/main\nmark :{number}"]
    lines += [f"author {author} <{author}@hermit.invalid> {when}"]
    lines += [f"committer hermit <hermit@hermit.invalid> {when}", f"data {len(message)}", message]
    lines += ["from refs/heads/main^0"] * (number == 1)
    for path, text in files.items():
        lines += [f"M 100644 inline {path}\ndata {len(text)}\n{text}" if text else f"D {path}"]
    return "\n".join([*lines, "", f"get-mark :{number}", ""])


def _write_day(home, steps):
    """Write one day's commits to the history. `steps` are pairs of a time and a step."""
    stream = "".join(_commit(step, at, number) for number, (at, step) in enumerate(steps, 1))
    parent = home.git("rev-parse", "HEAD")
    settings = ("-c", "fastimport.unpackLimit=100000", "-c", "core.logAllRefUpdates=false")
    settings += ("-c", "core.compression=0")  # for speed; packing compresses loose objects anew
    command = ["git", *settings, "fast-import", "--quiet"]
    made = subprocess.check_output(command, cwd=home.root, input=stream, text=True).split()
    moves = "".join(
        f"{old} {new} hermit <hermit@hermit.invalid> {int(at.timestamp())} +0000\thermit\n"
        for old, new, (at, _) in zip([parent, *made], made, steps, strict=False)
    )
    for name in ("HEAD", "refs/heads/main"):
        with (home.root / ".git/logs" / name).open("a") as reflog:
            reflog.write(moves)


def _archiving(cards):
    """Return the one step that archives these cards, given the step that archives each alone."""
    files = {path: text for _, _, each in cards for path, text in each.items()}
    notes = [
        CommitNote("archived", message.partition(":")[0], author) for author, message, _ in cards
    ]
    return notes[0].by, PendingCommit(notes=notes).message, files


def live_through(home, life, days):
    place, done = Home.at(home.root), defaultdict(list)
    for day in range(days):
        steps = []
        for number in range(A_DAY):
            at = datetime.now(UTC) - timedelta(days=days - day - number / A_DAY)
            archived_at = archive_time(at, ARCHIVE_AFTER)
            *worked, archived = life.again(at, archived_at)
            done[archived_at].append(archived)
            steps += [(due, _archiving(done.pop(due))) for due in list(done) if due <= at]
            steps += [(at, step) for step in worked]
        _write_day(home, steps)
        packing.start_packing(place).wait()
    home.git("read-tree", "--reset", "-u", "HEAD")
    take_as_own(home)


def _megabytes(folder):
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) / 1024


def measure(user, sizes):
    life, homes = Life(user / "one-card"), {}
    for days in sizes:
        home = homes[f"{days} days"] = hatched(user / f"year-{days}")
        live_through(home, life, days)
    compare_homes(homes)
    heading("History", "Commits", ".git", "Objects", "Reflogs", "Caches")
    for name, home in homes.items():
        parts = (home.root / ".git" / part for part in ("", "objects", "logs", "hermit/cache"))
        count = int(home.git("rev-list", "--count", "HEAD"))
        row(name, f"{count:,}", *(f"{_megabytes(part):.0f} MB" for part in parts))
