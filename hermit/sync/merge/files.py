"""Merges a file that both sides have changed, and that is neither a card nor a proposal."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from hermit.model.cards.events import EventType
from hermit.model.errors import Unreadable
from hermit.model.rules.pause import Pause
from hermit.model.sessions.session import Session
from hermit.model.settings.config import HomeRecord
from hermit.store.git.git import Version
from hermit.store.home_version import is_newer
from hermit.store.layout import CHECKLIST, MEMORY, OPERATOR_NOTES, SESSIONS, FileRole, classify_path
from hermit.store.scan.unapproved import SETTINGS
from hermit.store.yaml.reading import read_record
from hermit.store.yaml.rendering import render
from hermit.store.yaml.tree import load
from hermit.sync.merge.sides import Sides
from hermit.sync.merge.yaml_merge import merge_keys
from hermit.system.line_merge import merge_lines

R = TypeVar("R")

_LISTS_OF_NOTES = (OPERATOR_NOTES, MEMORY, CHECKLIST)
_PRESUMED_OUTCOMES = (EventType.CRASHED, EventType.INTERRUPTED)


def merge_file(sides: Sides, path: str) -> None:
    """Put the merged version of one file into `sides.result`, by the rule for its kind."""
    ours, theirs = sides.ours.files.get(path), sides.theirs.files.get(path)
    role = classify_path(path).role
    sides.result[path] = ours or theirs
    if not (ours and theirs):
        sides.note(path, "one clone deleted it while another changed it, so it is kept")
    elif role is FileRole.HOME:
        _merge_home_record(sides, path, ours, theirs)
    elif role in (FileRole.PAUSE, FileRole.PROFILE_PAUSE):
        _choose(sides, path, Pause, _pause_end)
    elif path.startswith(f"{SESSIONS}/"):
        _choose(sides, path, Session, _session_rank)
    else:
        _merge_text(sides, path, ours, theirs)


def _choose(sides: Sides, path: str, record: type[R], rank: Callable[[R | None], float]) -> None:
    """Keep whichever side's version of a file has the higher `rank`, or theirs in a tie."""
    versions = (sides.theirs.files[path], sides.ours.files[path])
    sides.result[path] = max(versions, key=lambda each: rank(sides.read(record, path, each)))


def _pause_end(pause: Pause | None) -> float:
    return pause.until.timestamp() if pause and pause.until else float("inf")


def _session_rank(session: Session | None) -> float:
    """Rank a version of a session, so that the one from the clone that ran it wins.

    Any other clone could only presume that it crashed or was interrupted, and does not know its
    cost.
    """
    if session is None:
        return -1.0
    return (session.cost_usd or 0.0) + (session.outcome not in _PRESUMED_OUTCOMES)


def _merge_home_record(sides: Sides, path: str, ours: Version, theirs: Version) -> None:
    """Merge the home's own record. Of two takeovers, the one that reached the remote wins."""
    own, other = (sides.read(HomeRecord, path, version) for version in (ours, theirs))
    if not (own and other):
        sides.result[path] = theirs if other else ours
        return
    old = sides.base.files.get(path)
    base = sides.read(HomeRecord, path, old) if old else None
    is_only_ours = base is not None and base.dispatcher == other.dispatcher
    newer = own if is_newer(own.version or "0", other.version or "0") else other
    # A grant that both sides added counts once: after a rewritten history, it is the same grant.
    added = Counter(own.grants) - (Counter(base.grants if base else ()) | Counter(other.grants))
    # A takeover request that is new on the remote goes to whichever clone dispatches now.
    asker = own if base and is_only_ours and base.successor == other.successor else other
    merged = replace(
        own if is_only_ours else other,
        successor=asker.successor,
        successor_host=asker.successor_host,
        format=max(own.format, other.format),
        version=newer.version,
        grants=(*other.grants, *added.elements()),
    )
    sides.put(path, render(merged), ours)


def _merge_text(sides: Sides, path: str, ours: Version, theirs: Version) -> None:
    """Merge a settings file key by key, or any other by lines. In a conflict, ours wins."""
    versions = (sides.base.files.get(path), ours, theirs)
    old, own, other = (sides.content(each).data if each else b"" for each in versions)
    merged, lost = None, "it"
    if record := SETTINGS.get(classify_path(path).role):
        with suppress(Unreadable):
            data, conflicts = merge_keys(old, own, other)
            read_record(record, load(data), sides.state.board.config.zone)
            merged, lost = data, ", ".join(conflicts)
    else:
        merged = merge_lines(own, old, other, keep_both=path in _LISTS_OF_NOTES)
        lost = "it" if merged is None else ""
    if merged is not None:
        sides.put(path, merged, ours)
    if lost:
        elsewhere = sides.show_command(sides.theirs, path)
        cause = f"two clones changed {lost}, and the later sync's is kept"
        sides.note(path, f"{cause} (the other: {elsewhere})")
