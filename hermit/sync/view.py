"""Shows what a sync or a takeover did, and the pulled files that wait for approval."""

import shlex
from collections.abc import Sequence

from hermit.model.fields.field_types import Json
from hermit.model.text import counted, escape_invisible, printable
from hermit.proposals.edits import FileEdit, diff_lines
from hermit.store.layout import is_scanned
from hermit.store.scan.files import read_content
from hermit.store.scan.home_state import HomeState
from hermit.sync.syncing import Synced
from hermit.system.terminal import Terminal
from hermit.views.board_view import paragraphs, sync_json
from hermit.views.overview import Overview

_MAX_NOTES = 10

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def _held_cards(overview: Overview) -> list[str]:
    cards = overview.board.cards.values()
    return sorted(
        each.id for each in cards if each.tally.awaits_approval and each.status == "triage"
    )


def synced_json(overview: Overview, synced: Synced | None) -> Json:
    """Return the result of a sync for `--json`, with what now waits for approval."""
    return sync_json(overview) | {
        "remote": synced and synced.remote,
        "received": synced.received if synced else 0,
        "sent": synced.sent if synced else 0,
        "merged": [{"id": note.id, "text": note.text} for note in (synced.notes if synced else ())],
        "needs_approval": {
            "cards": _held_cards(overview),
            "files": sorted(overview.state.unapproved.waiting),
        },
    }


def synced_lines(overview: Overview, synced: Synced, terminal: Terminal) -> list[str]:
    """Return the result of a sync for the terminal, with what now waits for approval."""
    moved = (("received", synced.received), ("sent", synced.sent))
    text = ", ".join(f"{verb} {counted(count, 'commit')}" for verb, count in moved if count)
    lines = [f"Synced with {synced.remote}: {text or 'nothing new'}."]
    if synced.new_branch:
        # A plain clone is empty where the remote's default branch has another name.
        clone = f"git clone --branch {shlex.quote(synced.new_branch)} URL"
        lines += terminal.fix(f"on another machine: {clone}", "  ")
    for note in synced.notes[:_MAX_NOTES]:
        lines += terminal.wrap(f"{note.id}: {note.text}", "  ")
    if len(synced.notes) > _MAX_NOTES:
        lines.append(f"  and {len(synced.notes) - _MAX_NOTES:,} more; --json lists them")
    return lines + _approvals(overview, terminal)


def _approvals(overview: Overview, terminal: Terminal) -> list[str]:
    lines = []
    if (held := _held_cards(overview)) and not overview.board.other_dispatcher:
        more = f" and {len(held) - 3:,} more" if len(held) > 3 else ""
        lines += terminal.wrap(f"Waiting for your approval: {', '.join(held[:3])}{more}")
        lines += terminal.fix(f"hermit card.why {shlex.quote(held[0])}", "  ")
    if files := overview.unapproved():
        lines += [*terminal.wrap(f"! {files.cause}"), *terminal.fix(files.fix, "  ")]
    return lines


def takeover_lines(overview: Overview, synced: Synced | None, terminal: Terminal) -> list[str]:
    """Return what `home.takeover` prints: which clone dispatches now, and what to do next."""
    board = overview.board
    if board.other_dispatcher:
        asked = f"Asked the clone on {board.other_dispatcher} to stand down."
        return [
            *terminal.wrap(f"{asked} This one starts the work once both have synced."),
            *terminal.fix("there and then here, unless `sync.every` does it: hermit board.sync"),
            *terminal.fix("if that machine is gone: hermit home.takeover --force"),
        ]
    caveat = "" if synced else "Nothing was pushed, so any other goes on until it has this commit."
    lines = terminal.wrap(f"This clone starts the work now. {caveat}".strip())
    running = sorted(board.live[id].card for id in board.elsewhere)
    if running:
        text = f"Still running in the other clone, and not started again: {', '.join(running)}"
        lines += terminal.wrap(text)
        lines += terminal.fix(
            f"if it is gone: hermit card.move {shlex.quote(running[0])} todo", "  "
        )
    lines += _approvals(overview, terminal)
    if overview.watcher is None:
        lines += ["No watcher is running.", *terminal.fix("hermit watcher.start", "  ")]
    return lines


def pulled_json(state: HomeState, paths: Sequence[str]) -> list[Json]:
    """Return the path and the diff of each of these pulled files."""
    return [{"path": path, "diff": _diff(state, path)} for path in paths]


def _diff(state: HomeState, path: str) -> str:
    git, unapproved = state.home.git, state.unapproved
    earlier, pulled = unapproved.waiting[path], unapproved.pulled(path)
    new = b""
    if pulled and is_scanned(path):
        new = read_content(state.home.root / path).data
    elif pulled:
        new = git.blob(pulled)
    diff = "".join(diff_lines(FileEdit(path, git.blob(earlier) if earlier else None, new)))
    return escape_invisible(diff or f"{path}: only its mode differs, or it is empty\n")


def pulled_lines(rows: Sequence[Json], terminal: Terminal) -> list[str]:
    """Format the rows from `pulled_json` for the terminal, with how to approve or reject them."""
    if not rows:
        return ["No pulled file waits for approval."]
    diffs = ([_painted(line, terminal) for line in row["diff"].splitlines()] for row in rows)
    choices = [
        *terminal.fix("to put it in force: hermit home.approve [--path PATH]"),
        *terminal.fix("to put the earlier version back: hermit home.reject [--path PATH]"),
    ]
    return paragraphs([*diffs, choices])


def _painted(line: str, terminal: Terminal) -> str:
    """Return one line of a patch in its colour, if the terminal has colours."""
    if not terminal.colour:
        return line
    colour = "bold" if line.startswith("diff ") else _COLOURS.get(line[:1])
    return terminal.paint(printable(line), colour) if colour else printable(line)
