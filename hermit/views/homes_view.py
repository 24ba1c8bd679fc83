"""Lists every home that the user has on this machine, for `hermit home.list`."""

from contextlib import suppress
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.model.fields.field_types import Json
from hermit.model.text import counted, one_line
from hermit.store.home import Home, find_root
from hermit.store.local.installation import installed
from hermit.store.local.known_homes import known_roots
from hermit.store.scan.index import Index
from hermit.store.scan.lost_folders import is_home
from hermit.store.transaction.transaction import read_home
from hermit.system.terminal import Terminal
from hermit.views.overview import Overview
from hermit.views.status import status_json

_UNKNOWN = dict.fromkeys(("trouble", "watcher", "paused", "counts", "needs_you", "problems"))


def is_gone(root: Path) -> bool:
    """Return whether a registered home has been moved, removed or unmounted."""
    return not is_home(root)


def home_rows() -> list[Json]:
    """Return a JSON summary of each registered home, and of the current one."""
    current = None
    with suppress(Refusal):
        current = find_root().resolve()
    roots = sorted({*known_roots(), *filter(None, [current])})
    return [{"home": str(root), "current": root == current} | _state(root) for root in roots]


def _state(root: Path) -> Json:
    """Return a home's summary, or the error from reading it.

    One home that cannot be read must not hide the others.
    """
    row: Json = {"gone": is_gone(root), **_UNKNOWN}
    if row["gone"]:
        return row
    try:
        return row | _read(Home.at(root))
    except (Refusal, OSError) as error:
        return row | {"trouble": one_line(str(error))}


def _read(home: Home) -> Json:
    with Index(home) as index:
        overview = Overview(read_home(index))
        status = status_json(overview)
    installation = installed(home.private, home.root)
    return {
        "trouble": overview.watcher and overview.watcher.trouble,
        "watcher": status["watcher"] | {"installed": installation and installation.scheduler},
        "paused": overview.board.pause(overview.now) is not None,
        "counts": status["counts"],
        "needs_you": len(status["needs_you"]),
        "problems": len(status["problems"]),
    }


def home_lines(rows: list[Json], terminal: Terminal) -> list[str]:
    """Return the summaries from `home_rows` as text."""
    if not rows:
        return ["There are no homes yet. `hermit hatch` makes one."]
    lines = []
    for row in rows:
        mark = " (this one)" if row["current"] else ""
        lines.append(terminal.paint(one_line(row["home"]), "bold") + mark)
        lines += [line for text in _details(row) for line in terminal.wrap(text, "  ")]
    return lines


def _details(row: Json) -> list[str]:
    if row["gone"]:
        return ["gone: moved, removed or not mounted; `hermit home.list --prune` forgets it"]
    if row["watcher"] is None:
        return [f"cannot be read: {row['trouble']}"]
    watcher = row["watcher"]
    states = [
        f"watcher running (pid {watcher['pid']})" if watcher["running"] else "no watcher running",
        watcher["installed"] and f"installed in {watcher['installed']}",
        row["paused"] and "paused",
        row["needs_you"] and f"{counted(row['needs_you'], 'card')} for you",
        row["problems"] and counted(row["problems"], "problem"),
        row["trouble"],
    ]
    counts = [f"{count:,} {status}" for status, count in row["counts"].items() if count]
    return [", ".join(filter(None, states)), ", ".join(counts) or "no cards"]
