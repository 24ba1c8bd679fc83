"""How a home's watcher stands: whether it runs, and what would start it again."""

from datetime import UTC, datetime

from hermit.model.fields.records import record
from hermit.model.fields.time_format import spell_time, to_millisecond
from hermit.store.home import Home
from hermit.store.local.installation import installed, is_overdue, last_check
from hermit.store.local.watcher_status import Presence, WatcherState
from hermit.watcher.log import Log


@record
class WatcherStatus:
    home: str
    running: bool
    pid: int | None
    started_at: str | None
    silent: bool
    trouble: str | None
    stopped: bool  # by watcher.stop, so that nothing starts it again
    installed: str | None  # cron, systemd or launchd
    checked_at: str | None  # when that last looked
    checks_overdue: bool
    log: str


def standing_of(home: Home) -> WatcherStatus:
    presence = Presence(home.private)
    running = presence.running()
    state = running or WatcherState()
    installation = installed(home.private, home.root)
    checked = last_check(home.private) if installation else None
    return WatcherStatus(
        home=str(home.root),
        running=running is not None,
        pid=state.pid,
        started_at=state.started_at,
        silent=running is not None and presence.is_silent(),
        trouble=state.trouble,
        stopped=presence.is_stopped(),
        installed=installation.scheduler if installation else None,
        checked_at=_spell(checked) if checked else None,
        checks_overdue=checked is not None and is_overdue(home.private),
        log=str(Log(home).path),
    )


def _spell(moment: float) -> str:
    return spell_time(to_millisecond(datetime.fromtimestamp(moment, UTC)))


def describe(standing: WatcherStatus) -> list[str]:
    lines = [f"Home:      {standing.home}", f"Watcher:   {_watcher(standing)}"]
    if standing.trouble:
        lines.append(f"Trouble:   {standing.trouble}")
    return [*lines, f"Installed: {_installation(standing)}", f"Log:       {standing.log}"]


def _watcher(standing: WatcherStatus) -> str:
    if not standing.running:
        state = "stopped by you" if standing.stopped else "not running"
        return f"{state}; `hermit watcher.start` starts it"
    running = f"running (pid {standing.pid or 'unknown'})"
    if standing.silent:
        return f"{running}, but silent; `hermit watcher.start` replaces it if it hangs"
    return f"{running} since {standing.started_at}" if standing.started_at else running


def _installation(standing: WatcherStatus) -> str:
    scheduler = standing.installed
    if scheduler is None:
        return "no; `hermit watcher.install` keeps it running, also after a restart"
    if standing.checked_at and not standing.checks_overdue:
        return f"in {scheduler}, which last checked at {standing.checked_at}"
    when = f"since {standing.checked_at}" if standing.checked_at else "yet"
    fix = "start cron" if scheduler == "cron" else "enable the unit"
    return f"in {scheduler}, which has not checked {when}; if that lasts a minute, {fix}"
