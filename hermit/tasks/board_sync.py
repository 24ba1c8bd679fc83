"""Defines `hermit board.sync`, which syncs the home with a git remote."""

from invoke.context import Context

from hermit.tasks.cli.command import command, print_json, print_lines, reading


@command(
    remote="The git remote's name, instead of `sync.remote` or the usual one.",
    rejoin="Join a history that was rewritten there, which pushes what was removed again.",
)
def sync(c: Context, remote: str = "", rejoin: bool = False, json: bool = False) -> None:
    """Commit what is saved, merge what other clones have pushed, and push."""
    from hermit.store.home import find_home
    from hermit.sync.by_command import sync_now
    from hermit.sync.view import synced_json, synced_lines
    from hermit.system.terminal import Terminal
    from hermit.views.overview import Overview

    synced = sync_now(find_home(), remote.strip() or None, rejoin=rejoin)
    with reading() as state:
        overview = Overview(state)
        if json:
            print_json(synced_json(overview, synced))
        else:
            print_lines(synced_lines(overview, synced, Terminal.current()))
