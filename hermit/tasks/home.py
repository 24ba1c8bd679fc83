"""The home as a whole."""

from invoke.context import Context

from hermit.tasks.command import command, print_json, print_lines


@command("list", prune="Forget the homes that are gone.")
def list_homes(c: Context, prune: bool = False, json: bool = False) -> None:
    """List your homes on this machine, each with its watcher and its cards."""
    from hermit.actions.commands import require_operator
    from hermit.reports.homes_view import home_lines, home_rows, is_gone
    from hermit.reports.terminal import Terminal
    from hermit.store import known_homes

    if prune:
        require_operator()
        for root in filter(is_gone, known_homes.known_roots()):
            known_homes.forget(root)
    if json:
        print_json(home_rows())
    else:
        print_lines(home_lines(home_rows(), Terminal.current()))


@command()
def takeover(c: Context) -> None:
    """Make this clone, on this branch, the one that starts work."""
    from hermit.actions.pauses import take_over
    from hermit.store.home import find_home

    take_over(find_home())
    print_lines(["This clone starts the work now. Stop the other's watcher, or have it pull this."])
