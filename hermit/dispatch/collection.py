"""Records a session's end: in its own file, in the artifacts, on its profile and on its card."""

import shutil
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from hermit.actions.cards.artifacts import keep_artifacts
from hermit.actions.cards.carried import note_carried
from hermit.dispatch import profile_pauses
from hermit.dispatch.answers import apply_answer
from hermit.dispatch.plan_answers import with_answer_checked
from hermit.dispatch.up_to_date import record_result
from hermit.model.board import Board
from hermit.model.cards.card import Entry
from hermit.model.cards.events import WATCHER, EventType, Stage, Status
from hermit.model.errors import Refusal
from hermit.model.rules import shared_errors
from hermit.model.rules.outcomes import verdict
from hermit.model.sessions.expected_answer import target_of
from hermit.model.sessions.session import Session
from hermit.store.layout import ended_session_path, live_session_path
from hermit.store.local import spending, subscriptions
from hermit.store.scan.files import Content
from hermit.store.transaction.draft import Draft
from hermit.store.yaml.rendering import render
from hermit.workers.workspaces import remove_scratch


def collect(draft: Draft, session: Session) -> None:
    """Record an ended session, and move its card as the outcome requires.

    If the card is being edited, only the session is recorded, and `apply_late_verdict` moves the
    card later. Collecting a session a second time changes nothing.
    """
    assert session.outcome
    board, live_path = draft.board, live_session_path(session.id)
    entry = board.card_of(session)
    board.live.pop(session.id, None)
    run = draft.home.runs.of(session.id)
    is_open = entry or draft.content(live_path)
    recorded = draft.state.ended_session(session.id)
    if not is_open and (recorded or run.started_in() is None):
        # Collected already, or never claimed. Remove the run now, or each failed try leaves one.
        if recorded is None:
            shutil.rmtree(draft.home.session_folder(session.id), ignore_errors=True)
        run.remove()
        return
    if entry is None and not run.folder.exists() and _was_logged(board, session):
        draft.write(live_path, None)
        draft.note("session_ended", session.card, WATCHER, "before a reset brought its file back")
        return

    spending.record(draft.state, [session])
    draft.afterwards.append(run.remove)
    wronged: list[Entry] = []
    if recorded is None:
        session, wronged = shared_errors.judge(board, session, draft.state.ended_session)
        session = keep_artifacts(draft, entry, session)
        draft.write(ended_session_path(session.id), Content(render(session)))
        draft.state.just_ended[session.id] = session
    draft.write(live_path, None)
    if entry and can_update(board, entry):
        apply_verdict(draft, entry, recorded or session)
    else:
        draft.note("session_ended", entry.id if entry else session.card, WATCHER, session.outcome)
    if recorded is None:
        profile_pauses.update_after(draft, session)
    for each in (board.cards[each.id] for each in wronged):
        if can_update(board, each) and not each.tally.was_excused:
            draft.log(each, shared_errors.excuse(each, session.profile, draft.now))
    if session.windows:
        board.windows = subscriptions.windows_by_kind(draft.home, board, session)
        draft.afterwards.append(partial(subscriptions.remember, draft.home, board.windows))


def _was_logged(board: Board, session: Session) -> bool:
    entry = board.cards.get(session.card)
    return entry is not None and session.id in entry.card.sessions


def can_update(board: Board, entry: Entry) -> bool:
    """Return whether an outcome can be written to a card now.

    The outcome has to wait while the config, the card or the card that it plans for is unreadable
    or being edited.
    """
    target = target_of(board, entry)
    ids = {entry.id, target.id} if target else {entry.id}
    return not (any(map(board.is_being_edited, ids)) or board.config_edit)


def awaiting_verdict(board: Board) -> list[Entry]:
    """Return the cards whose session was collected earlier, and that can now be updated."""
    return [
        entry
        for entry in board.cards.values()
        if (session := entry.tally.open_session)
        and session not in board.live
        and can_update(board, entry)
    ]


def apply_late_verdict(draft: Draft, entry: Entry) -> None:
    """Log the outcome of a session that was collected while its card could not be changed."""
    session_id = entry.tally.open_session
    assert session_id
    session = draft.state.ended_session(session_id)
    if session is None or session.outcome is None:
        session = Session(
            id=session_id,
            card=entry.id,
            profile=draft.board.worker(entry),
            stage=entry.tally.stage,
            source=WATCHER,
            started_at=draft.now,
            outcome=EventType.CRASHED,
            error="there is no record of its session",
        )
    apply_verdict(draft, entry, session)


def apply_verdict(draft: Draft, entry: Entry, session: Session) -> None:
    """Log a session's outcome on its card, move the card, and act on the worker's answer."""
    if session.waits_for:
        # If there is no such card, the verdict says so.
        with suppress(Refusal):
            session = replace(session, waits_for=draft.state.find(session.waits_for))
    session = with_answer_checked(draft, entry, session)
    events, new_parent = verdict(draft.board, entry, session, draft.now)
    parents = entry.card.parents
    if new_parent and new_parent not in parents:
        parents = (*parents, new_parent)
    entry = draft.log(entry, *events, parents=parents)
    if entry.card.delivers and events[0].event is EventType.COMPLETED:
        apply_answer(draft, entry, session)
    if events[0].event is EventType.COMPLETED:
        record_result(draft, entry, session)
    if session.outcome is EventType.LANDED:
        note_carried(draft, entry, session)
    worked = session.outcome is EventType.COMPLETED and session.stage is Stage.WORK
    all_saved = worked and not (session.not_kept or session.is_chat)  # a chat keeps its folder
    if entry.status is Status.DONE and all_saved and session.workspace:
        draft.afterwards.append(partial(remove_scratch, draft.home, Path(session.workspace)))
