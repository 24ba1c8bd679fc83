"""Having cron, systemd or launchd keep the watcher running."""

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from hermit.actions.commands import require_operator
from hermit.model.errors import Refusal
from hermit.store.home import Home, home_in
from hermit.store.local.installation import Installation, installed, recorded, save_installation
from hermit.store.local.watcher_status import Presence
from hermit.system.atomic_writes import replace_synced
from hermit.system.locks import locked
from hermit.system.programs import python_command
from hermit.watcher.service import crontab, saved_environment, units


def install(home: Home, scheduler: str) -> tuple[Installation, bool]:
    """It replaces any earlier installation. The flag says whether anything changed."""
    require_operator()
    wanted = _installation(home, scheduler)
    _require_printable(wanted)
    script, text = Path(wanted.script), _script(home, scheduler)
    with _turn(home):
        earlier = _earlier(home)
        added = _add(wanted)
        if earlier and _entry(earlier) != _entry(wanted):
            try:
                _remove(earlier)
            except (Refusal, OSError):
                _remove(wanted)
                raise
        is_new = earlier != wanted or not script.exists() or script.read_bytes() != text
        if is_new:
            replace_synced(script, text)
            save_installation(home.private, wanted)
    Presence(home.private).forget_stop()
    return wanted, added or is_new


def uninstall(home: Home) -> bool:
    """A watcher that runs is left running. False if nothing was installed."""
    require_operator()
    with _turn(home):
        if earlier := _earlier(home):
            _remove(earlier)
            Path(earlier.script).unlink(missing_ok=True)
            removed = True
        else:
            # The record is gone if the home was removed and made again in the same place.
            schedulers = ["systemd", "launchd", *(["cron"] if shutil.which("crontab") else [])]
            found = [each for each in schedulers if _remove(_installation(home, each))]
            removed = bool(found)
        save_installation(home.private, None)
    return removed


def follow_move(home: Home) -> bool:
    """Point a moved home's scheduler at its new place. False if there was nothing to do.

    The saved environment stays, and so does a unit's name, so that it need not be enabled again.
    """
    earlier = recorded(home.private)
    if earlier is None or earlier.root == str(home.root):
        return False
    moved, script = replace(earlier, root=str(home.root)), Path(earlier.script)
    if script.parent != home.outside or not script.is_file():  # a copy has its original's record
        return False
    _require_printable(moved)
    with _turn(home):
        _add(moved)
        # A home that was made in the old place since may have the old line now.
        if _entry(earlier) != _entry(moved) and not home_in(Path(earlier.root)):
            _remove(earlier)
        saved = script.read_bytes().rpartition(b"\nexec ")[0]
        replace_synced(script, saved + os.fsencode(f"\n{_last_line(home, moved.scheduler)}\n"))
        save_installation(home.private, moved)
    return True


def _require_printable(wanted: Installation) -> None:
    if not f"{wanted.root}{wanted.script}".isprintable():
        cause = f"{wanted.scheduler} cannot be given the path {wanted.root!a}"
        raise Refusal(f"{cause}; rename the folder")


def _installation(home: Home, scheduler: str) -> Installation:
    return Installation(
        scheduler=scheduler,
        root=str(home.root),
        script=str(home.outside / "watcher.ensure"),
        unit=None if scheduler == "cron" else str(units.path_for(scheduler, home.root)),
    )


def _earlier(home: Home) -> Installation | None:
    """A home that was moved answers for its old entry. A copy leaves the original's alone."""
    earlier = recorded(home.private)
    if earlier and home_in(Path(earlier.root)) is None:
        return earlier
    return installed(home.private, home.root)


def _entry(installation: Installation) -> str:
    """What tells one line or unit from another."""
    return installation.unit or installation.root


def _add(installation: Installation) -> bool:
    return units.add(installation) if installation.unit else crontab.add(installation)


def _remove(installation: Installation) -> bool:
    return units.remove(installation) if installation.unit else crontab.remove(installation)


def _script(home: Home, scheduler: str) -> bytes:
    """The environment is kept here, since cron's limit for a line is shorter than many a PATH."""
    saved = sorted(saved_environment.to_save(home).items())
    lines = [
        "# Written by `hermit watcher.install`. Run that again to save another environment.",
        f"umask {saved_environment.umask():03o}",
        *(f"export {name}={shlex.quote(value)}" for name, value in saved),
        _last_line(home, scheduler),
    ]
    return os.fsencode("\n".join(lines) + "\n")


def _last_line(home: Home, scheduler: str) -> str:
    if scheduler == "cron":
        command = [*python_command("hermit.watcher.check", stdlib_only=True), str(home.private)]
    else:
        command = python_command("hermit.watcher.keeper")
    return f"exec {shlex.join([*command, str(home.root)])}"


@contextmanager
def _turn(home: Home) -> Iterator[None]:
    """All of a user's homes share one crontab."""
    busy = Refusal("another watcher.install or watcher.uninstall is running; end that one")
    with locked(
        home.outside.parent / "install.lock", 60.0, busy=busy, waiting_for="another installation"
    ):
        yield
