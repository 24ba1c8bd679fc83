"""The actions that pause and resume the whole home, and that resume one profile."""

import os
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from hermit.actions.commands import change, require_operator
from hermit.actions.intake.intake import take_file
from hermit.actions.stops import stop_moved_or_paused_sessions
from hermit.model.board import Board
from hermit.model.cards.events import OPERATOR, WATCHER
from hermit.model.errors import Refusal, Unreadable
from hermit.model.fields.time_format import parse_duration
from hermit.model.ids import resolve
from hermit.model.rules.pause import Pause
from hermit.model.settings.config import HomeRecord
from hermit.store.home import Home
from hermit.store.layout import HOME_RECORD, PAUSES, FileRole, classify_path
from hermit.store.scan.files import Content
from hermit.store.scan.index import Index
from hermit.store.scan.unapproved import release
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import clock, read_home
from hermit.store.yaml.reading import read_argument
from hermit.store.yaml.rendering import render

_OPERATORS_PAUSE = f"{PAUSES}/{OPERATOR}.yaml"


def read_pause(reason: str | None, duration: str | None) -> Pause:
    """Return the pause that a typed reason and duration, such as `2h`, describe."""
    now = clock()
    try:
        until = now + timedelta(seconds=parse_duration(duration)) if duration else None
    except Unreadable as error:
        raise Refusal(str(error)) from None
    reason = read_argument(Pause, "reason", reason or "", None)
    return Pause(reason=reason, until=until, since=until and now)


def pause(home: Home, record: Pause) -> bool:
    """Pause the home at once, whatever state git is in.

    Return False if the pause, although in force, could not be committed yet.
    """
    write_pause_file(home, record)
    with Index(home) as index:
        state = read_home(index)
        stop_moved_or_paused_sessions(state)
        if record.reason and (reason := state.secrets.clean(record.reason)) != record.reason:
            write_pause_file(home, replace(record, reason=reason))
    try:
        change(home, lambda draft: _commit_pause(draft, record), patience=1.0)
    except (Refusal, OSError):
        return False
    return True


def write_pause_file(home: Home, record: Pause) -> None:
    """Write the operator's pause file, without a commit.

    The file is enough to pause the home, since each supervisor checks for it.
    """
    require_operator()
    path = home.root / _OPERATORS_PAUSE
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o666)
    # On a full disk the file stays empty, and an empty file pauses too.
    with suppress(OSError), open(descriptor, "wb") as file:
        file.write(render(record, "# Nothing starts while this file is here."))


def _commit_pause(draft: Draft, record: Pause) -> None:
    draft.keep(_OPERATORS_PAUSE)
    draft.note("paused", "home", OPERATOR, record.reason)


def resume(draft: Draft) -> bool:
    """Lift the operator's pause, and no other. Return False if there was none."""
    return lift(draft, FileRole.PAUSE, OPERATOR, "home", OPERATOR)


def has_expired(board: Board, now: datetime) -> bool:
    """Return whether the operator's timed pause has expired, and this clone should remove it."""
    own = board.pauses.get(OPERATOR)
    return own is not None and not own.holds(now) and not board.other_dispatcher


def lift_if_expired(draft: Draft) -> None:
    """Remove the file of the operator's pause if it has expired.

    If the expired file stayed, a `touch` of it would not pause the home.
    """
    if has_expired(draft.board, draft.now):
        lift(draft, FileRole.PAUSE, OPERATOR, "home", WATCHER)


def resume_profile(draft: Draft, typed: str) -> str:
    """Let a halted or rate-limited profile start cards again, and return its full name."""
    board = draft.board
    known = {*board.profiles, *board.broken_profiles, *board.profile_pauses}
    name = resolve(typed.lower(), known, "profile", "profile.list")
    if not lift(draft, FileRole.PROFILE_PAUSE, name, name, OPERATOR):
        raise Refusal(f"{name} is neither halted nor rate-limited; see `hermit status`")
    return name


def lift(draft: Draft, role: FileRole, name: str, subject: str, by: str) -> bool:
    """Remove the pause called `name`, of the home or a profile, and return whether there was one.

    `subject` is what the commit message says was resumed.
    """
    snapshot = draft.state.snapshot
    known = snapshot.files.keys() | snapshot.committed.keys()
    paths = [path for path in known if classify_path(path)[:2] == (role, name)]
    for path in paths:
        if path in snapshot.files:
            take_file(draft, path)
        draft.write(path, None)
    waiting = draft.state.unapproved.waiting
    pulled = [
        path for path in waiting if classify_path(path)[:2] == (role, name) and by == OPERATOR
    ]
    overrule_pulled(draft, pulled)
    if paths or pulled:
        draft.note("resumed", subject, by)
        (draft.board.pauses if role is FileRole.PAUSE else draft.board.profile_pauses).pop(
            name, None
        )
    return bool(paths or pulled)


def overrule_pulled(draft: Draft, paths: list[str]) -> None:
    """Drop the pulled changes to these files from those that wait for approval.

    The operator has just made a decision about the same files in this clone.
    """
    waiting = draft.state.unapproved.waiting
    if overruled := [path for path in paths if waiting.pop(path, None) is not None]:
        draft.afterwards += [partial(release, draft.home, overruled), draft.home.runs.wake_watcher]


def write_home_record(draft: Draft, record: HomeRecord) -> None:
    """Replace the home's own record, committing any pending save of its file first."""
    take_file(draft, HOME_RECORD)
    draft.write(HOME_RECORD, Content(render(record)))
    draft.state.home_record = record
