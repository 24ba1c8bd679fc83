"""The watcher's duty to the heartbeat. Code decides whether a model has anything to look at."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path

from hermit.actions.cards import cards
from hermit.dispatch.answers import room_for_suggestions
from hermit.heartbeat.alerts import alerts_in, has_changed, others_cards
from hermit.heartbeat.cards import check_card, discovery_card
from hermit.model.cards.card import DISCOVERY, HEARTBEAT, Card, Entry
from hermit.model.cards.events import QUEUED, WATCHER, Status
from hermit.model.errors import Refusal
from hermit.model.fields.time_format import roughly, spell_time
from hermit.model.ids import new_card_id
from hermit.model.notice import Notice, Topic
from hermit.model.sessions.answers import Alerts, AnswerType, ExpectedAnswer, read_answer
from hermit.model.settings.active_hours import next_within
from hermit.model.settings.config import Config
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
from hermit.routines.cards import supersede
from hermit.store.home import Home
from hermit.store.layout import CHECKLIST
from hermit.store.local import outbox, private_records
from hermit.store.operator_notes import operator_notes
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.workers.worktrees import project_of, records_in

_MOST_ALERTS = 20


def pulse_file(home: Home) -> Path:
    return home.private / "heartbeat.json"


def stored_pulse(home: Home) -> HeartbeatState | None:
    return private_records.load(HeartbeatState, pulse_file(home))


def next_beat(config: Config, pulse: HeartbeatState, now: datetime) -> datetime:
    due_at = pulse.at + timedelta(seconds=config.heartbeat.every)
    return next_within(config.active_hours, max(due_at, now), config.zone)


class HeartbeatJob:
    def close(self) -> None:
        """It holds nothing."""

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        config, now = state.board.config, state.now
        pulse = stored_pulse(state.home)
        if pulse is None or pulse.at > now + timedelta(days=1):
            pulse = _save(state, HeartbeatState(at=now))
        pulse = _read_answer(state, pulse)
        pause = state.board.pause(now)
        if pause or state.board.config_edit or not config.heartbeat.enabled:
            return NextRun(pause[1].until if pause else None)
        if next_beat(config, pulse, now) <= now:
            pulse = _beat(state, pulse, transact)
        return NextRun(next_beat(config, pulse, now))


def _save(state: HomeState, pulse: HeartbeatState) -> HeartbeatState:
    private_records.save(pulse, pulse_file(state.home))
    return pulse


def _beat(state: HomeState, pulse: HeartbeatState, transact: Transact) -> HeartbeatState:
    """A card is made before the pulse is saved. After a kill between, that card is found."""
    board, now = state.board, state.now
    found = alerts_in(board, now)
    pulse = replace(pulse, by_code=_tell_new(state, pulse.by_code, found, spell_time(pulse.at)))
    pulse = _send_digest(state, pulse)

    checklist = operator_notes(state, CHECKLIST).strip()
    if not _has_items(checklist):
        pulse = replace(pulse, by_model={})
    elif _is_worth_a_check(state, pulse.check, inputs := _inputs(state, checklist)):
        card = check_card(board, checklist, pulse.by_model)
        pulse = replace(pulse, check=_ask(state, HEARTBEAT, card, inputs, pulse.check, transact))

    priorities = operator_notes(state).strip()
    if priorities and _may_discover(state, pulse.discovery):
        inputs, last = _inputs(state, priorities), pulse.discovery
        if last is None or last.inputs != inputs:
            asked = _ask(state, DISCOVERY, discovery_card(board), inputs, last, transact)
            pulse = replace(pulse, discovery=asked)
    return _save(state, replace(pulse, at=now))


def _has_items(checklist: str) -> bool:
    return any(line.strip() and not line.startswith("#") for line in checklist.splitlines())


def _inputs(state: HomeState, text: str) -> str:
    """A hash of the text, and of the project's latest commits."""
    refs = ""
    with suppress(Refusal):
        project = project_of(state)[0]
        # In a repository that the home shares, each heartbeat would move the branch.
        others = [f":(exclude){folder}" for folder in records_in(state.home, project)]
        latest = ("rev-list", "-5", "--exclude=hermit/*", "--branches", "--", *others)
        refs = project.text(*latest, env={"GIT_LITERAL_PATHSPECS": "0"})
    return sha256(repr((text, refs)).encode()).hexdigest()[:16]


def _is_worth_a_check(state: HomeState, last: HeartbeatRun | None, inputs: str) -> bool:
    if last is None or last.inputs != inputs:
        return True
    return has_changed(state.board, last.at, state.now)


def _may_discover(state: HomeState, last: HeartbeatRun | None) -> bool:
    board = state.board
    if board.config.idle_behavior is not IdleBehavior.DISCOVER or not room_for_suggestions(board):
        return False
    at_work = (Status.READY, Status.RUNNING)
    is_idle = not any(each.status in at_work for each in others_cards(board))
    return is_idle and (last is None or state.now - last.at >= timedelta(days=1))


def _ask(
    state: HomeState,
    source: str,
    card: Card,
    inputs: str,
    last: HeartbeatRun | None,
    transact: Transact,
) -> HeartbeatRun | None:
    own = [each for each in state.board.cards.values() if each.source == source]
    for entry in own:
        made = entry.tally.created
        if made and (last is None or made.at > last.at) and entry.status is not Status.ARCHIVED:
            return HeartbeatRun(
                at=made.at, inputs=inputs, card=entry.id
            )  # it was made, and not noted
        if entry.status in QUEUED:
            return last
    asked: list[Entry] = []

    def make(draft: Draft) -> None:
        asked.append(cards.create(draft, card, Status.TODO, WATCHER, source, new_card_id(source)))
        held = (each for each in draft.board.cards.values() if each.status is Status.BLOCKED)
        supersede(draft, [each for each in held if each.source == source], asked[0])

    transact(make)
    created = asked[0].tally.created
    return HeartbeatRun(at=created.at if created else state.now, inputs=inputs, card=asked[0].id)


def _read_answer(state: HomeState, pulse: HeartbeatState) -> HeartbeatState:
    """A check that fails clears nothing. Its card waits in blocked/, and says why."""
    check = pulse.check
    if check is None or check.card is None:
        return pulse
    state.cards.load([check.card])
    entry = state.board.cards.get(check.card)
    if entry is None or not entry.satisfies_children:
        return pulse
    pulse = replace(pulse, check=replace(check, card=None))
    answers = [each.answer for each in state.sessions_of(entry) if each.answer]
    if answers:
        answer = read_answer(ExpectedAnswer(shape=AnswerType.ALERTS), answers[-1])
        assert isinstance(answer, Alerts)
        found = {
            one_line(each.name, 60): one_line(each.text) for each in answer.alerts[:_MOST_ALERTS]
        }
        pulse = replace(pulse, by_model=_tell_new(state, pulse.by_model, found, check.card))
    return _save(state, pulse)


def _tell_new(
    state: HomeState, before: Mapping[str, OpenAlert], found: Mapping[str, str], occasion: str
) -> dict[str, OpenAlert]:
    alerts, new = count(before, found, state.now)
    for name in new:
        key = f"alert {name} {occasion}"
        outbox.post(state.home, Notice(at=state.now, topic=Topic.ALERT, text=found[name], key=key))
    return alerts


def _send_digest(state: HomeState, pulse: HeartbeatState) -> HeartbeatState:
    alerts = due_for_digest(pulse, state.now)
    if not alerts:
        return pulse
    lines = [f"- {each.text} (for {roughly(state.now - each.since)})" for each in alerts]
    text, key = "\n".join(["Still open:", *lines]), f"digest {spell_time(pulse.at)}"
    outbox.post(state.home, Notice(at=state.now, topic=Topic.DIGEST, text=text, key=key))
    return replace(pulse, digest_at=state.now)
