"""What systemd and launchd run: `ensure` each minute, for as long as it is installed."""

import signal
import sys
import time
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.store.home import Home
from hermit.store.local.installation import installed, note_check
from hermit.store.local.watcher_status import Presence
from hermit.watcher import handover
from hermit.watcher.log import Log
from hermit.watcher.new_code import NewCode
from hermit.watcher.service import lock_holder, service

_EVERY = 60.0


class _UnitStopped(BaseException):
    pass


def main() -> None:
    try:
        _keep(Home.at(Path(sys.argv[1])))
    except (Refusal, OSError) as error:
        sys.exit(f"hermit: {error}")


def _keep(home: Home) -> None:
    installation = installed(home.private, home.root)
    code = NewCode(home.root)
    handover.reap_inherited_children()
    try:
        signal.signal(signal.SIGTERM, _stop)
        while installation and installed(home.private, home.root) == installation:
            if code.is_ready():
                handover.start_over()
            note_check(home.private)
            try:
                service.ensure(home)
            except (Refusal, OSError) as error:
                Log(home).say(str(error))
            time.sleep(_EVERY)
    except _UnitStopped:
        # The watcher goes with its unit. That is not remembered, so it comes back with it too.
        if watcher := lock_holder.find(Presence(home.private)):
            lock_holder.end(watcher)


def _stop(number: int, frame: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise _UnitStopped
