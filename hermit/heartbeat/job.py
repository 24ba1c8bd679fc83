"""The periodic job that runs the heartbeat.

Code decides whether anything has changed or is due, and only then is a model asked.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path

from hermit.actions.cards import cards
from hermit.dispatch.answers import suggestions_left
from hermit.heartbeat.alerts import alerts_in, has_changed, others_cards
from hermit.heartbeat.cards import check_card, discovery_card
from hermit.heartbeat.timing import items_due, next_heartbeat, next_timed_check
from hermit.model.cards.card import DISCOVERY, HEARTBEAT, Card, Entry
from hermit.model.cards.events import QUEUED, WATCHER, Status
from hermit.model.errors import Refusal
from hermit.model.fields.time_format import format_time, rough_duration
from hermit.model.ids import new_card_id
from hermit.model.notice import Notice, Topic
from hermit.model.schedules.checklist import items_in
from hermit.model.sessions.answers import Alerts, AnswerType, ExpectedAnswer, read_answer
from hermit.model.settings.heartbeat import (
    HeartbeatRun,
    HeartbeatState,
    IdleBehavior,
    OpenAlert,
    count,
    due_for_digest,
)
from hermit.model.text import one_line
from hermit.periodic_job import NextRun, Transact
from hermit.projects.git.repo import open_project
from hermit.routines.cards import supersede
from hermit.store.home import Home
from hermit.store.layout import CHECKLIST
from hermit.store.local import outbox, private_records
from hermit.store.operator_notes import operator_notes
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.workers.worktrees import records_in

_MOST_ALERTS = 20


def state_file(home: Home) -> Path:
    """Return the path of the file that holds the heartbeat's state."""
    return home.private / "heartbeat.json"


def saved_state(home: Home) -> HeartbeatState | None:
    """Return the heartbeat's saved state, or None if there is none."""
    return private_records.load(HeartbeatState, state_file(home))


class HeartbeatJob:
    """The periodic job that posts alerts, and creates the checklist and discovery cards."""

    def close(self) -> None:
        """Do nothing, since the job holds no resources."""

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        config, now = state.board.config, state.now
        saved = saved_state(state.home)
        if saved is None or saved.at > now + timedelta(days=1):
            saved = _save(state, HeartbeatState(at=now))
        saved = _read_answer(state, saved)
        pause = state.board.pause(now)
        if pause or state.board.config_edit or not config.heartbeat.enabled:
            return NextRun(pause[1].until if pause else None)
        checklist = operator_notes(state, CHECKLIST).strip()
        is_beat = next_heartbeat(config, saved, now) <= now
        timed_at = _next_timed_check(state, saved, checklist)
        if is_beat:
            saved = _beat(state, saved, transact)
        if is_beat or (timed_at and timed_at <= now):
            saved = _check(state, saved, checklist, transact, is_beat=is_beat)
            saved = _save(state, replace(saved, at=now if is_beat else saved.at))
            timed_at = _next_timed_check(state, saved, checklist)
        later = [timed_at] if timed_at and timed_at > now else []
        return NextRun(min([next_heartbeat(config, saved, now), *later]))


def _next_timed_check(state: HomeState, saved: HeartbeatState, checklist: str) -> datetime | None:
    """Return when a timed line or an open alert is due, or None while a check is under way."""
    last = state.board.cards.get((saved.check and saved.check.card) or "")
    if last and last.status in QUEUED:
        return None
    return next_timed_check(state.board.config, items_in(checklist), saved, state.now)


def _save(state: HomeState, saved: HeartbeatState) -> HeartbeatState:
    private_records.save(saved, state_file(state.home))
    return saved


def _beat(state: HomeState, saved: HeartbeatState, transact: Transact) -> HeartbeatState:
    """Post the alerts that code finds and the digest, and start a discovery if one is due.

    A card is created before the state is saved. If the watcher is killed between the two, the next
    heartbeat finds that card.
    """
    found = alerts_in(state.board, state.now)
    saved = replace(
        saved, by_code=_post_new_alerts(state, saved.by_code, found, format_time(saved.at))
    )
    saved = _send_digest(state, saved)
    priorities, last = operator_notes(state).strip(), saved.discovery
    if priorities and _may_discover(state, last):
        inputs = _inputs(state, priorities)
        if last is None or last.inputs != inputs:
            card = discovery_card(state.board)
            asked = _ask(state, DISCOVERY, card, inputs, last.at if last else None, transact)
            saved = replace(saved, discovery=asked or last)
    return saved


def _check(
    state: HomeState, saved: HeartbeatState, checklist: str, transact: Transact, *, is_beat: bool
) -> HeartbeatState:
    """Create the card that checks the lines and alerts that are due, if any are.

    A line with no interval is due at a heartbeat, if something has changed since its last check.
    """
    items, last, now = items_in(checklist), saved.check, state.now
    if not items:
        return replace(saved, by_model={}, checked={})
    untimed = [each for each in items if not each.every] if is_beat else []
    inputs = _inputs(state, checklist) if untimed else ""
    if untimed and not _is_worth_a_check(state, last, inputs):
        untimed = []
    timed_at = _next_timed_check(state, saved, checklist)
    if not (untimed or (timed_at and timed_at <= now)):
        return saved
    timed = items_due(items, saved, now)
    card = check_card(state.board, checklist, [*untimed, *timed], saved.by_model)
    last_at = saved.asked_at or (last.at if last else None)
    asked = _ask(state, HEARTBEAT, card, inputs, last_at, transact)
    if asked is None:
        return saved
    checked = saved.checked | {each.id: now for each in timed}
    # A check of timed lines alone leaves the others as overdue as they were.
    of_untimed = asked if untimed else last or HeartbeatRun(at=asked.at, inputs="")
    return replace(
        saved,
        check=replace(of_untimed, card=asked.card),
        asked_at=asked.at,
        unanswered=saved.unanswered + 1,
        checked={each.id: checked[each.id] for each in items if each.id in checked},
    )


def _inputs(state: HomeState, text: str) -> str:
    """Return a hash of `text` and of the projects' latest commits, to detect changes."""
    refs = ""
    for each in state.board.projects.values():
        with suppress(Refusal):
            project = open_project(each.path)[0]
            # In a repository that the home shares, each heartbeat would move the branch.
            others = [f":(exclude){folder}" for folder in records_in(state.home, project)]
            latest = ("rev-list", "-5", "--exclude=hermit/*", "--branches", "--", *others)
            refs += project.text(*latest, env={"GIT_LITERAL_PATHSPECS": "0"})
    return sha256(repr((text, refs)).encode()).hexdigest()[:16]


def _is_worth_a_check(state: HomeState, last: HeartbeatRun | None, inputs: str) -> bool:
    if last is None or last.inputs != inputs:
        return True
    return has_changed(state.board, last.at, state.now)


def _may_discover(state: HomeState, last: HeartbeatRun | None) -> bool:
    board = state.board
    if board.config.idle_behavior is not IdleBehavior.DISCOVER or not suggestions_left(board):
        return False
    at_work = (Status.READY, Status.RUNNING)
    is_idle = not any(each.status in at_work for each in others_cards(board))
    return is_idle and (last is None or state.now - last.at >= timedelta(days=1))


def _ask(
    state: HomeState,
    source: str,
    card: Card,
    inputs: str,
    last_at: datetime | None,
    transact: Transact,
) -> HeartbeatRun | None:
    """Create a heartbeat's card and return the run, or None if the last card is still queued."""
    own = [each for each in state.board.cards.values() if each.source == source]
    for entry in own:
        made = entry.tally.created
        if made and (last_at is None or made.at > last_at) and entry.status is not Status.ARCHIVED:
            return HeartbeatRun(at=made.at, inputs=inputs, card=entry.id)  # made, but not saved
        if entry.status in QUEUED:
            return None
    asked: list[Entry] = []

    def make(draft: Draft) -> None:
        asked.append(cards.create(draft, card, Status.TODO, WATCHER, source, new_card_id(source)))
        held = (each for each in draft.board.cards.values() if each.status is Status.BLOCKED)
        supersede(draft, [each for each in held if each.source == source], asked[0])

    transact(make)
    created = asked[0].tally.created
    return HeartbeatRun(at=created.at if created else state.now, inputs=inputs, card=asked[0].id)


def _read_answer(state: HomeState, saved: HeartbeatState) -> HeartbeatState:
    """Turn the answer of a finished checklist card into alerts, and return the new state.

    A check that fails clears no alert. Its card waits in blocked/, and says why.
    """
    check = saved.check
    if check is None or check.card is None:
        return saved
    state.cards.load([check.card])
    entry = state.board.cards.get(check.card)
    if entry is None or not entry.satisfies_children:
        return saved
    saved = replace(saved, check=replace(check, card=None), unanswered=0)
    answers = [each.answer for each in state.sessions_of(entry) if each.answer]
    if answers:
        answer = read_answer(ExpectedAnswer(shape=AnswerType.ALERTS), answers[-1])
        assert isinstance(answer, Alerts)
        found = {
            one_line(each.name, 60): one_line(each.text) for each in answer.alerts[:_MOST_ALERTS]
        }
        for name in saved.by_model.keys() - found.keys():
            text, key = f"Cleared: {saved.by_model[name].text}", f"cleared {name} {check.card}"
            outbox.post(state.home, Notice(at=state.now, topic=Topic.ALERT, text=text, key=key))
        saved = replace(saved, by_model=_post_new_alerts(state, saved.by_model, found, check.card))
    return _save(state, saved)


def _post_new_alerts(
    state: HomeState, before: Mapping[str, OpenAlert], found: Mapping[str, str], occasion: str
) -> dict[str, OpenAlert]:
    """Post a notice for each alert that is new, and return all the open alerts."""
    alerts, new = count(before, found, state.now)
    for name in new:
        key = f"alert {name} {occasion}"
        outbox.post(state.home, Notice(at=state.now, topic=Topic.ALERT, text=found[name], key=key))
    return alerts


def _send_digest(state: HomeState, saved: HeartbeatState) -> HeartbeatState:
    """Post a reminder of the alerts that are still open, if one is due."""
    alerts = due_for_digest(saved, state.now)
    if not alerts:
        return saved
    lines = [f"- {each.text} (for {rough_duration(state.now - each.since)})" for each in alerts]
    text, key = "\n".join(["Still open:", *lines]), f"digest {format_time(saved.at)}"
    outbox.post(state.home, Notice(at=state.now, topic=Topic.DIGEST, text=text, key=key))
    return replace(saved, digest_at=state.now)
