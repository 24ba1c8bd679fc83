"""The program that cron runs each minute, to start the watcher again if it has died or hangs.

When all is well it loads neither Invoke nor git, so the check is cheap.
"""

import os
import sys
from pathlib import Path

from hermit.store.local.installation import note_check
from hermit.store.local.watcher_status import WatcherStatusFiles
from hermit.system.programs import python_command


def main() -> None:
    """Run `hermit watcher.ensure`, unless the watcher is healthy or was stopped on purpose."""
    private, root = map(Path, sys.argv[1:])
    if not (private.is_dir() and root.is_dir()):
        fix = "run `hermit watcher.start` in its new place, or drop its line with `crontab -e`"
        sys.exit(f"hermit: {root} was moved or removed; {fix}")
    note_check(private)
    presence = WatcherStatusFiles(private)
    if presence.is_stopped() or (presence.running() and not presence.is_silent()):
        return
    # cron mails whatever is printed, and only a failure is worth that.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    command = [*python_command("hermit.__main__"), "watcher.ensure"]
    os.execve(command[0], command, os.environ | {"HERMIT_HOME": str(root)})
