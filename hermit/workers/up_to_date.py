"""Decides whether a card with `sources` or `targets` is up to date, and otherwise says why not.

`state/results/` names the session that last completed each piece of work, and that session holds
its fingerprint. The lists of files beside a session's log only let a reason name a file.
"""

import json
import os
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from hermit.model.cards.card import SCRATCH, Entry
from hermit.model.cards.events import WATCHER, Event, EventType, Status
from hermit.model.cards.line_comments import is_follow_up
from hermit.model.errors import Refusal
from hermit.model.rules.same_work import work_of
from hermit.model.sessions.fingerprint import (
    FileHashes,
    Fingerprint,
    changes_in_files,
    changes_in_text,
    digest,
    digest_of_files,
    fingerprint_of,
)
from hermit.model.sessions.session import Session
from hermit.model.text import one_line
from hermit.projects.card_files import CommittedFiles, DirectoryFiles
from hermit.store.home import Home
from hermit.store.scan.home_state import HomeState
from hermit.supervisor.workspaces.targets import TARGETS_FILE
from hermit.system import file_patterns
from hermit.system.atomic_writes import replace_synced
from hermit.system.file_patterns import among
from hermit.system.folders import walk_files
from hermit.workers import card_files
from hermit.workers.briefs.card_content import card_with_result
from hermit.workers.parent_files import artifact_folders

SOURCES_FILE = "sources.json"
_TAKEN_BACK = (EventType.REJECTED, EventType.CANCELLED, EventType.UNDONE)
NO_SOURCES = "`sources` match no file"
_IN_SCRATCH = ", since a scratch folder starts empty; give a `workspace`, or name a parent's file"


class Success(NamedTuple):
    """The last completion of a piece of work, which nobody has rejected or has yet to review."""

    entry: Entry
    session: Session
    fingerprint: Fingerprint


class Verdict(NamedTuple):
    """Whether a card is up to date, with the fingerprint that its next session would have."""

    changes: str | None  # why it must run, or None if it is up to date
    fingerprint: Fingerprint | None = None
    sources: FileHashes | None = None
    success: Success | None = None
    unmatched: tuple[str, ...] = ()  # patterns of `sources` that match nothing


class Check:
    """One check of one card. Making it reads the board, and `verdict` reads only the files.

    So `verdict`, which may have much to hash, can run in another thread.
    """

    def __init__(self, state: HomeState, entry: Entry) -> None:
        board, self._card, self._home = state.board, entry.card, state.home
        self._is_scratch = board.workspace(entry.card) == SCRATCH
        self._fingerprint = fingerprint_of(entry, work_of(board, entry))
        if entry.card.parents and not entry.card.sources:
            self._fingerprint = replace(
                self._fingerprint, parents=_results_of_parents(state, entry)
            )
        self._parents = artifact_folders(state, entry)
        self._success, self._obstacle = _last_success(state, self._fingerprint.work)
        self._obstacle = _reason_to_run(entry, self._success) or self._obstacle
        self._inputs: DirectoryFiles | None = None
        self._branches: dict[str, str] = {}
        files = card_files.WorkspaceFiles(state, entry)
        with suppress(Refusal):  # the card cannot start either, and will say why
            self._fetch = files.fetch_command()
            self._outputs = self._inputs = files.at_start()
            if self._success:
                self._outputs = files.left_by(self._success.entry)
                self._branches = card_files.other_branches_in(state, self._success.entry, entry)

    def verdict(self) -> Verdict:
        """Compare the card and its files with its last success."""
        if self._inputs is None:
            return Verdict("its files cannot be read")
        if self._fetch:
            card_files.fetch(self._fetch)
        cache_file = hashes_folder(self._home) / f"{self._fingerprint.work}.json"
        cached = _load(cache_file) or {}
        cache = dict(cached)
        try:
            verdict = self._compare(self._inputs, cache)
        except (Refusal, OSError) as error:
            return Verdict(f"its files cannot be compared: {one_line(str(error), 300)}")
        with suppress(OSError):
            if cache != cached:
                cache_file.parent.mkdir(parents=True, exist_ok=True)
                replace_synced(cache_file, json.dumps(cache).encode())
        return verdict

    def _compare(self, inputs: DirectoryFiles, cache: file_patterns.HashCache) -> Verdict:
        card = self._card
        patterns, artifacts = file_patterns.included(card.sources), self._artifacts_of_parents()
        found = {p: [*inputs.matching(p), *among(artifacts, p)] for p in patterns}
        names = file_patterns.without_excluded(chain(*found.values()), card.sources)
        # A file that the work itself writes is compared as it was afterwards, so only as a target.
        written = (n for p in file_patterns.included(card.targets) for n in among(names, p))
        targets = file_patterns.without_excluded(written, card.targets)
        sources = inputs.hashes(sorted({*names} - {*targets}), cache)
        for name in artifacts.keys() & names:
            (kept,) = file_patterns.hashes_of("/", [artifacts[name]], cache).values() or [""]
            sources[name] = sources.get(name, "") + kept
        fingerprint = replace(self._fingerprint, sources=digest_of_files(sources))
        if found and not any(found.values()):
            changes = [NO_SOURCES + (_IN_SCRATCH if self._is_scratch else "")]
        elif self._obstacle or self._success is None:
            changes = [self._obstacle or "it has not succeeded before"]
        else:
            changes = self._changes_since(self._success, fingerprint, sources, cache)
            changes = changes or self._outdated_work_in_branch(inputs)
        unmatched = tuple(pattern for pattern, matches in found.items() if not matches)
        return Verdict("; ".join(changes) or None, fingerprint, sources, self._success, unmatched)

    def _outdated_work_in_branch(self, inputs: DirectoryFiles) -> list[str]:
        """Say if the last success's branch would bring back work that has been replaced since."""
        if isinstance(inputs, CommittedFiles):
            for card_id, branch in self._branches.items():
                if not inputs.has_work_of(branch):
                    return [f"its last result has not landed, and builds on the outdated {card_id}"]
        return []

    def _artifacts_of_parents(self) -> dict[str, str]:
        """Return the path of each of the parents' artifacts, by its name as PARENT/FILE."""
        folders = {name: self._home.root / folder for name, folder in self._parents.items()}
        return {
            f"{name}/{os.path.relpath(file.path, folder)}": file.path
            for name, folder in (folders.items() if self._card.sources else ())
            for file in walk_files(folder)
        }

    def _changes_since(
        self, last: Success, now: Fingerprint, sources: FileHashes, cache: file_patterns.HashCache
    ) -> list[str]:
        before, folder = last.fingerprint, self._home.session_folder(last.session.id)
        changes = changes_in_text(before, now)
        if before.sources != now.sources:
            changes += changes_in_files("source", _load(folder / SOURCES_FILE), sources)
        if self._card.targets and not changes:
            targets = self._outputs.hashes(self._outputs.names(self._card.targets), cache)
            if not targets:
                changes.append(f"the target {one_line(self._card.targets[0], 200)} is missing")
            elif before.targets != digest_of_files(targets):
                changes += changes_in_files("target", _load(folder / TARGETS_FILE), targets)
        return changes


def hashes_folder(home: Home) -> Path:
    """Return the folder that caches the hashes of sources and targets, by piece of work."""
    return home.outside / "hashes"


def _results_of_parents(state: HomeState, entry: Entry) -> str:
    """Return a hash that changes whenever one of a card's parents has really been done again."""
    parents = filter(None, map(state.board.cards.get, entry.card.parents))
    results = (card_with_result(state, each) for each in parents if each.card.each is None)
    own = {each.source for each in entry.card.log if each.event is EventType.UP_TO_DATE}
    latest = {e.card.work_sessions[-1] if e.card.work_sessions else e.first_id for e in results}
    return digest(sorted(latest - own))


def _load(file: Path) -> Any:
    """Return the contents of a JSON file, or None if it is gone or damaged."""
    with suppress(OSError, ValueError):
        return json.loads(file.read_bytes())
    return None


def _reason_to_run(entry: Entry, success: Success | None) -> str | None:
    """Return why a card must run whatever its files are, if it must."""
    if entry.tally.is_forced:
        return "you forced it"
    if entry.tally.follow_up or entry.tally.landing_failed or _is_sent_back(entry):
        return "it was sent back to its worker"
    if entry.is_unlanded and not (success and success.entry.id == entry.id):
        return "its branch has unfinished work"
    if success and entry.card.review not in (False, success.entry.card.review):
        return f"its last result, in {success.entry.id}, did not have this review"
    return None


def _is_sent_back(entry: Entry) -> bool:
    ends = (
        e for e in reversed(entry.card.log) if e.event is EventType.REJECTED or e.to is Status.DONE
    )
    return next((each.event is EventType.REJECTED for each in ends), False)


def _last_success(state: HomeState, work: str) -> tuple[Success | None, str | None]:
    """Return the last success of a piece of work, or else why its last completion is none."""
    if (last := state.last_result(work)) is None:
        return None, None
    state.cards.load([last.card])
    entry, session = state.board.cards.get(last.card), state.ended_session(last.session)
    if not (entry and session and session.fingerprint):
        return None, f"the record of its last success, {last.card}, is gone"
    log = entry.card.log
    since = log[max((n for n, e in enumerate(log) if e.session == session.id), default=len(log)) :]
    is_dropped = entry.status is Status.ARCHIVED and entry.is_unlanded
    if is_dropped or any(each.event in _TAKEN_BACK or is_follow_up(each) for each in since):
        return None, f"its last result, in {entry.id}, was not kept"
    if not any(each.to is Status.DONE for each in since):
        return None, f"its last result, in {entry.id}, has not been approved"
    return Success(entry, session, session.fingerprint), None


def completion(entry: Entry, verdict: Verdict, now: datetime) -> tuple[Event, tuple[str, ...]]:
    """Return the event that completes an up-to-date card, and the parents that it then has.

    If its last success is on a branch that has not landed, that card becomes a parent, so that the
    children's worktrees get the branch.
    """
    assert verdict.success
    earlier, session, _ = verdict.success
    text = f"nothing has changed since {'it ran' if earlier.id == entry.id else earlier.id}"
    if verdict.unmatched:
        text += f" (no file matches {one_line(', '.join(verdict.unmatched), 200)})"
    event = Event(
        at=now, event=EventType.UP_TO_DATE, by=WATCHER, to=Status.DONE, source=session.id, text=text
    )
    lends_branch = earlier.is_unlanded and earlier.id not in (entry.id, *entry.card.parents)
    return event, (*entry.card.parents, *[earlier.id] * lends_branch)


def remember_sources(state: HomeState, session_id: str, sources: FileHashes) -> None:
    """Save the list of a session's sources beside its log."""
    with suppress(OSError):  # only the names in a later reason depend on it
        (state.home.session_folder(session_id) / SOURCES_FILE).write_text(json.dumps(sources))
