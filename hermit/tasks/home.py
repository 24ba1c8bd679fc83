"""The home as a whole."""

from invoke.context import Context

from hermit.tasks.command import command, print_lines


@command()
def takeover(c: Context) -> None:
    """Make this clone, on this branch, the one that starts work."""
    from hermit.actions.pauses import take_over
    from hermit.store.home import find_home

    take_over(find_home())
    print_lines(["This clone starts the work now. Stop the other's watcher, or have it pull this."])
