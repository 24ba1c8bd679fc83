"""The watcher, which takes your edits and starts the work."""

from invoke.context import Context

from hermit.tasks.command import command


@command(until_idle="Take saves without waiting, and exit once there is nothing left to do.")
def run(c: Context, until_idle: bool = False) -> None:
    """Run the watcher here, in the foreground. Stopping it leaves workers running."""
    from hermit.store.home import find_home
    from hermit.watcher import loop

    loop.run(find_home(), loop.print_with_time, until_idle=until_idle)
