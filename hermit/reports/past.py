"""The board as it was, read from git."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo

from hermit.model.errors import Refusal, Unreadable
from hermit.model.spelling import local_time, parse_duration, parse_time
from hermit.store.files import Content, File
from hermit.store.git import Head
from hermit.store.index import Snapshot
from hermit.store.layout import HOME_RECORD, HOT, Role, place_of
from hermit.store.survey import Survey


def read_moment(typed: str, now: datetime, zone: tzinfo | None) -> datetime:
    """A moment in the past: a date, `2h ago` or `2h`, `yesterday`, or the last `09:30`."""
    text = typed.strip().lower()
    text = {"now": "0s", "yesterday": "1d"}.get(text, text)
    try:
        if re.fullmatch(r"\d\d?:\d\d(:\d\d)?", text):
            today = now.astimezone(zone)
            moment = parse_time(f"{today:%Y-%m-%d} {text}", zone)
            if moment <= now:
                return moment
            return parse_time(f"{today - timedelta(days=1):%Y-%m-%d} {text}", zone)
        if text[-1:].isalpha():
            with suppress(Unreadable):
                return now - timedelta(seconds=parse_duration(text.removesuffix(" ago")))
        return parse_time(typed, zone)
    except Unreadable:
        examples = "'2h ago', 09:30 or '2026-12-31 09:00'"
        raise Refusal(f"{typed[:60]!r} is not a time; write it like {examples}") from None


def survey_at(present: Survey, typed: str) -> Survey:
    """`typed` is a time, or a commit."""
    index, git, zone = present.index, present.home.git, present.board.config.zone
    head = present.snapshot.head.commit
    commit = git.resolve(typed) if re.fullmatch(r"[0-9a-f]{7,64}|HEAD[~^\d]*", typed) else None
    if commit:
        seconds = git.run("rev-list", "-1", "--timestamp", commit).split()[0]
        moment = datetime.fromtimestamp(int(seconds), present.now.tzinfo)
    else:
        moment = min(read_moment(typed, present.now, zone), present.now)
        commit = index.history.commit_at(head, moment) if head else None
    tree = git.tree(commit, HOT) if commit else {}
    if HOME_RECORD not in tree:
        cause = f"this home did not exist at {local_time(moment, zone)}"
        raise Refusal(f"{cause}; give a later time, from `hermit board.tail`")

    tree = {path: v for path, v in tree.items() if place_of(path).role is not Role.IGNORED}
    blobs = index.history.blobs(set(tree.values()))
    index.scanner.fresh |= {version: Content(data) for version, data in blobs.items()}
    snapshot = Snapshot(
        head=Head(commit, None),
        seen=commit,
        cold=False,
        files={path: File(path, "", version, 0.0, 0.0) for path, version in tree.items()},
        committed=tree,
        baseline=tree,
        caught=[],
        keeping=False,
    )
    past = Survey(index, snapshot, moment)
    # A survey also finds the sessions that run now.
    then = {place.name for place in map(place_of, tree) if place.role is Role.LIVE_SESSION}
    past.board.live = {id: session for id, session in past.board.live.items() if id in then}
    return past
