"""Reads the board as it was at an earlier time, from git."""

import re

from hermit.model.errors import Refusal
from hermit.model.fields.past_times import read_moment as read_moment
from hermit.model.fields.time_format import local_time
from hermit.store.git.git import Head
from hermit.store.layout import HOME_RECORD, HOT, FileRole, classify_path
from hermit.store.scan.files import Content, File
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Snapshot
from hermit.system import display


def state_at(present: HomeState, typed: str) -> HomeState:
    """Return the home's state at the time or commit that the user typed.

    Raises `Refusal` if the home did not exist then.
    """
    index, git, zone = present.index, present.home.git, present.board.config.zone
    head = present.snapshot.head.commit
    commit = git.resolve(typed) if re.fullmatch(r"[0-9a-f]{7,64}|HEAD[~^\d]*", typed) else None
    if commit:
        moment = (index.history.committed_at(commit) or present.now).astimezone(present.now.tzinfo)
    else:
        moment = min(read_moment(typed, present.now, zone), present.now)
        commit = index.history.commit_at(head, moment) if head else None
    tree = git.tree(commit, HOT) if commit else {}
    if HOME_RECORD not in tree:
        cause = f"this home did not exist at {local_time(moment, zone)}"
        raise Refusal(f"{cause}; give a later time, from `hermit board.tail`")

    tree = {path: v for path, v in tree.items() if classify_path(path).role is not FileRole.IGNORED}
    blobs = index.history.blobs(set(tree.values()))
    index.scanner.fresh |= {version: Content(data) for version, data in blobs.items()}
    snapshot = Snapshot(
        head=Head(commit, None),
        seen=commit,
        cold=False,
        files={path: File.in_history(path, version) for path, version in tree.items()},
        committed=tree,
        baseline=tree,
        caught=[],
        keeping=False,
    )
    past = HomeState(index, snapshot, moment)
    display.redact_with(present.secrets.clean_for_display)  # today's secrets, and not the past's
    # A HomeState also finds the sessions that are running now, so drop those.
    then = {place.name for place in map(classify_path, tree) if place.role is FileRole.LIVE_SESSION}
    past.board.live = {id: session for id, session in past.board.live.items() if id in then}
    return past
