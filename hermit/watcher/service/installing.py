"""Installs and uninstalls the cron line or the service that keeps a home's watcher running."""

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
from hermit.store.local.watcher_status import WatcherStatusFiles
from hermit.system.atomic_writes import replace_synced
from hermit.system.locks import locked
from hermit.system.programs import python_command
from hermit.watcher.service import crontab, saved_environment, units


def install(home: Home, scheduler: str) -> tuple[Installation, bool]:
    """Have `scheduler` (cron, systemd or launchd) keep the watcher running.

    This replaces any earlier installation. Return the new one, and whether anything changed.
    """
    require_operator()
    wanted = _installation(home, scheduler)
    _require_printable(wanted)
    script, text = Path(wanted.script), _script(home, scheduler)
    with _install_lock(home):
        earlier = _previous_installation(home)
        added = _add(wanted)
        if earlier and _identity(earlier) != _identity(wanted):
            try:
                _remove(earlier)
            except (Refusal, OSError):
                _remove(wanted)
                raise
        is_new = earlier != wanted or not script.exists() or script.read_bytes() != text
        if is_new:
            replace_synced(script, text)
            save_installation(home.private, wanted)
    WatcherStatusFiles(home.private).forget_stop()
    return wanted, added or is_new


def uninstall(home: Home) -> bool:
    """Remove the home's cron line or service, and return False if nothing was installed.

    A watcher that is running is left running.
    """
    require_operator()
    with _install_lock(home):
        if earlier := _previous_installation(home):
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
    with _install_lock(home):
        _add(moved)
        # A home that was made in the old place since may have the old line now.
        if _identity(earlier) != _identity(moved) and not home_in(Path(earlier.root)):
            _remove(earlier)
        saved = script.read_bytes().rpartition(b"\nexec ")[0]
        replace_synced(script, saved + os.fsencode(f"\n{_exec_line(home, moved.scheduler)}\n"))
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


def _previous_installation(home: Home) -> Installation | None:
    """Return the installation that this home may replace or remove, if there is one.

    A home that was moved still owns the entry for its old path. A copy of a home does not own the
    original's.
    """
    earlier = recorded(home.private)
    if earlier and home_in(Path(earlier.root)) is None:
        return earlier
    return installed(home.private, home.root)


def _identity(installation: Installation) -> str:
    """Return the path that distinguishes one cron line or service from another."""
    return installation.unit or installation.root


def _add(installation: Installation) -> bool:
    return units.add(installation) if installation.unit else crontab.add(installation)


def _remove(installation: Installation) -> bool:
    return units.remove(installation) if installation.unit else crontab.remove(installation)


def _script(home: Home, scheduler: str) -> bytes:
    """Return the shell script that the scheduler runs, which sets the saved environment.

    The environment is kept in a script because many a PATH is longer than cron allows a line to be.
    """
    saved = sorted(saved_environment.to_save(home).items())
    lines = [
        "# Written by `hermit watcher.install`. Run that again to save another environment.",
        f"umask {saved_environment.umask():03o}",
        *(f"export {name}={shlex.quote(value)}" for name, value in saved),
        _exec_line(home, scheduler),
    ]
    return os.fsencode("\n".join(lines) + "\n")


def _exec_line(home: Home, scheduler: str) -> str:
    if scheduler == "cron":
        command = [*python_command("hermit.watcher.check", stdlib_only=True), str(home.private)]
    else:
        command = python_command("hermit.watcher.keeper")
    return f"exec {shlex.join([*command, str(home.root)])}"


@contextmanager
def _install_lock(home: Home) -> Iterator[None]:
    """Hold a lock that covers all of the user's homes, since they share one crontab."""
    busy = Refusal("another watcher.install or watcher.uninstall is running; end that one")
    with locked(
        home.outside.parent / "install.lock", 60.0, busy=busy, waiting_for="another installation"
    ):
        yield
