"""Approves or rejects pulled files that could run a program or spend money."""

import json
import os
from dataclasses import replace
from functools import partial

from hermit.actions.pauses import write_home_record
from hermit.model.cards.events import OPERATOR
from hermit.model.errors import Refusal
from hermit.model.ids import resolve
from hermit.model.rules.why import SEE_PULLED
from hermit.proposals.applying import commit_save
from hermit.store.git.git import Git, Version
from hermit.store.home import Home
from hermit.store.layout import HOME_RECORD, is_scanned
from hermit.store.scan.files import Content
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.unapproved import release
from hermit.store.transaction.draft import Draft
from hermit.system.atomic_writes import replace_synced

_SHOWN = "shown.json"


def select_waiting(state: HomeState, typed: str | None) -> list[str]:
    """Return the pulled files that wait for approval, and that `typed` names.

    None names them all. A text names a folder, or one file by any unambiguous part of its path.
    """
    waiting = sorted(state.unapproved.waiting)
    if not waiting:
        raise Refusal("no pulled file waits for approval; for a card, use `hermit card.approve`")
    if typed is None:
        return waiting
    inside = [path for path in waiting if path.startswith(typed.rstrip("/") + "/")]
    return inside or [resolve(typed, waiting, "pulled file", "home.pulled")]


def note_shown(state: HomeState, paths: list[str]) -> None:
    """Record which versions of these pulled files the operator has been shown.

    An approval is for what the operator read, and a sync may come between the reading and the
    approval.
    """
    if paths and not os.environ.get("HERMIT_SESSION"):
        shown = _shown(state.home) | {path: state.unapproved.pulled(path) for path in paths}
        replace_synced(state.home.private / _SHOWN, json.dumps(shown).encode())


def _shown(home: Home) -> dict[str, Version]:
    try:
        return dict(json.loads((home.private / _SHOWN).read_bytes()))
    except FileNotFoundError:
        return {}


def approve(draft: Draft, typed: str | None) -> list[str]:
    """Put the pulled files that `typed` names into force, and return their paths."""
    unapproved, shown = draft.state.unapproved, _shown(draft.home)
    paths = select_waiting(draft.state, typed)
    for path in paths:
        if shown and shown.get(path) != unapproved.pulled(path):
            raise Refusal(f"you have not seen {path} as it is now; first: {SEE_PULLED}")
        if not is_scanned(path):
            if unapproved.on_disk(path) != unapproved.waiting[path]:
                raise Refusal(f"{path} has changes of your own; commit them, or undo them")
            draft.place(path, _content(draft.home.git, unapproved.pulled(path)))
    draft.afterwards.append(partial(_release, draft.state, paths))
    return paths


def reject(draft: Draft, typed: str | None) -> list[str]:
    """Revert the pulled files that `typed` names, and return their paths.

    This makes a commit, which the next sync takes to the other clones.
    """
    unapproved, paths = draft.state.unapproved, select_waiting(draft.state, typed)
    for path in filter(is_scanned, paths):
        commit_save(draft, path)
    for path in paths:
        if path == HOME_RECORD:  # reject only its budget grants, not who dispatches
            record = draft.state.home_record
            write_home_record(draft, replace(record, grants=unapproved.grants_in_force(record)))
        elif is_scanned(path):
            draft.write(path, _content(draft.home.git, unapproved.waiting[path]))
        else:
            draft.keep(path)
        draft.note("rejected", path, OPERATOR)
    draft.afterwards.append(partial(_release, draft.state, paths))
    return paths


def _content(git: Git, version: Version) -> Content | None:
    return Content.of(version, git.blob(version)) if version else None


def _release(state: HomeState, paths: list[str]) -> None:
    home = state.home
    release(home, paths)
    if state.unapproved.waiting.keys() <= set(paths):
        (home.private / _SHOWN).unlink(missing_ok=True)
    home.runs.wake_watcher()
