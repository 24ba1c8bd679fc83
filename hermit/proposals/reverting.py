"""Undoes an accepted proposal, in a new commit that keeps every later edit."""

from typing import Any

from hermit.actions.intake.intake import take_card
from hermit.actions.undo.undo import note_reverted
from hermit.model.cards.events import OPERATOR, EventType, Status
from hermit.model.cards.transitions import operator_move
from hermit.model.errors import Refusal, Unreadable
from hermit.model.fields.dotted_keys import Setting, settings_of
from hermit.model.proposals.proposal import (
    Proposal,
    ProposalEntry,
    ProposalEvent,
    ProposalEventType,
    ProposalStatus,
)
from hermit.model.settings.config import Config
from hermit.proposals.applying import ProposalDecision, commit_save, write_target
from hermit.proposals.edits import FileEdit, current_content, diff_lines, target_digests
from hermit.proposals.log import log, was_just_logged
from hermit.proposals.proposals import take_proposal
from hermit.store.git.git import Difference
from hermit.store.layout import CHECKLIST, OPERATOR_NOTES, FileRole, classify_path
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.store.yaml.reading import read_record
from hermit.store.yaml.settings_text import with_setting
from hermit.store.yaml.splice import value_of
from hermit.store.yaml.tree import load
from hermit.system.line_merge import merge_lines


def revert(draft: Draft, typed: str, by: str = OPERATOR) -> ProposalDecision:
    """Undo a proposal's change, cancel any card that it became, and move it back to proposed/."""
    filed = take_proposal(draft, typed)
    yes = filed.proposal.yes
    if yes is None:
        raise Refusal(f"{filed.id} is {filed.status} and not applied, so there is nothing to undo")
    if was_just_logged(draft, filed, ProposalEventType.ACCEPTED):
        fix = "move it back to proposed/"
        raise Refusal(f"{filed.id} was just moved to accepted/, and is not applied yet; {fix}")
    commit = _acceptance(draft, filed, yes)
    differences = draft.state.index.history.differences(commit)
    edits = [
        e
        for e in differences
        if classify_path(e.path).role not in (FileRole.PROPOSAL, FileRole.CARD)
    ]
    restored = {each.path: _without(draft, each, commit) for each in edits}
    for path in restored:
        commit_save(draft, path)
    cancelled = _cancel(draft, yes.card) if yes.card else None
    for path, data in restored.items():
        try:
            write_target(draft, path, data)
        except Unreadable as error:
            raise Refusal(
                f"{path} could not be read afterwards ({error}); edit it yourself"
            ) from None
    targets = target_digests(draft, filed.proposal)
    back = ProposalEvent(
        at=draft.now,
        event=ProposalEventType.REVERTED,
        by=by,
        to=ProposalStatus.PROPOSED,
        targets=targets,
    )
    filed = log(draft, filed, back)
    for path in restored:
        draft.note(EventType.UNDONE, path, by)
    note_reverted(draft, commit)
    draft.seal()
    effects = [f"its change to {', '.join(restored)} is undone"] if restored else []
    effects += [f"the card {cancelled} is cancelled"] if cancelled else []
    text = "; ".join([f"{filed.id} is reverted, and proposed again", *effects])
    return ProposalDecision(filed=filed, text=text, files=tuple(restored), card=cancelled)


def applied_diff(state: HomeState, filed: ProposalEntry) -> str:
    """Return what accepting a proposal changed, as a unified diff, if the history still has it."""
    if filed.proposal.yes is None:
        return ""
    try:
        commit = _acceptance(Draft(state), filed, filed.proposal.yes)
    except Refusal:
        return ""
    blob = state.home.git.blob
    edits = (
        FileEdit(path=path, old=blob(old) if old else None, new=blob(new) if new else None)
        for path, old, new in state.index.history.differences(commit)
        if classify_path(path).role not in (FileRole.PROPOSAL, FileRole.CARD)
    )
    return "".join(line for edit in edits for line in diff_lines(edit))


def _acceptance(draft: Draft, filed: ProposalEntry, yes: ProposalEvent) -> str:
    """Return the commit that accepted a proposal.

    The commit is found by the proposal's log and not by its id, because a sync may have renumbered
    the proposal and given its old id to another.
    """
    head, index = draft.state.snapshot.head.commit or "HEAD", draft.state.index
    zone, first = draft.board.config.zone, filed.proposal.log[:1]
    for logged in index.history.walk(
        "--fixed-strings", f"--grep=Event: {ProposalEventType.ACCEPTED} ", head
    ):
        if logged.at != yes.at.replace(microsecond=0):
            continue
        changes = index.history.differences(logged.commit)
        written = (
            each.new for each in changes if classify_path(each.path).role is FileRole.PROPOSAL
        )
        readings = (index.read_past(Proposal, version, zone) for version in written if version)
        if any(each and each.log[:1] == first and each.yes == yes for each in readings):
            return logged.commit
    cause = f"the history has no commit that accepted {filed.id}, as after a squash"
    raise Refusal(f"{cause}; undo its change by hand")


def _without(draft: Draft, edit: Difference, commit: str) -> bytes | None:
    """Return a file's current content without the accepted change, or None to delete the file."""
    git, present = draft.home.git, current_content(draft, edit.path)
    old, new = (git.blob(version) if version else None for version in (edit.old, edit.new))
    if present in (old, new):
        return old
    fix = f"edit it yourself; `git show {commit[:7]}` has the change"
    restored = None
    if present is not None and old is not None and new is not None:
        if classify_path(edit.path).role is FileRole.CONFIG:
            restored = _without_settings(present, old, new)
        elif edit.path in (CHECKLIST, OPERATOR_NOTES):
            restored = _without_lines(present, new.removeprefix(old))
        else:
            restored = merge_lines(present, new, old)
    if restored is None:
        raise Refusal(f"{edit.path} was edited since, and reverting would lose that; {fix}")
    return restored


def _without_settings(present: bytes, old: bytes, new: bytes) -> bytes | None:
    """Return the config with the changed settings restored, or None if one changed again."""
    try:
        now, before, after = (read_record(Config, load(each), None) for each in (present, old, new))
        for setting in settings_of(Config):
            if setting.value_in(before) != setting.value_in(after):
                if setting.value_in(now) not in (setting.value_in(before), setting.value_in(after)):
                    return None
                present = with_setting(present, setting, _as_written(old, setting))
    except Unreadable:
        return None
    return present


def _as_written(data: bytes, setting: Setting) -> Any:
    node = load(data).root
    for step in setting.path:
        pairs = (node and node.pairs) or []
        node = next((value for key, value in pairs if (key.text or "").lower() == step), None)
    return node and value_of(node)


def _without_lines(present: bytes, added: bytes) -> bytes | None:
    """Return a file without the lines that were added, or None unless they occur just once.

    A git merge would report a conflict if more lines had been added right below them.
    """
    text, block = b"\n" + present, b"\n" + added.lstrip(b"\r\n")
    return text.replace(block, b"\n")[1:] if text.count(block) == 1 else None


def _cancel(draft: Draft, card_id: str) -> str | None:
    if not draft.state.cards.has(card_id):
        return None
    entry = take_card(draft, card_id)
    if entry.status is Status.DONE or entry.tally.was_done:
        cause = f"it became the card {card_id}, which is done, and that work is not undone here"
        raise Refusal(f"{cause}; add a card that undoes it")
    if entry.status is Status.ARCHIVED:
        return None
    return draft.log(entry, operator_move(entry, Status.ARCHIVED, draft.now)).id
