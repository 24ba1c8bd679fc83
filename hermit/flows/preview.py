"""Predicts which cards of a run that has only been drafted would be skipped as up to date."""

from dataclasses import replace
from typing import NamedTuple

from hermit.flows.fan_out import most_items
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import Status
from hermit.model.flows.runs import FlowRun
from hermit.model.rules.same_work import is_checked
from hermit.model.text import counted
from hermit.store.scan.home_state import HomeState
from hermit.workers.up_to_date import NO_SOURCES, Check, Verdict, completion


class Prediction(NamedTuple):
    """What would become of one card: `run`, `skip`, `depends` or `fan_out`, and why."""

    action: str
    text: str


def predict(state: HomeState, run: FlowRun) -> dict[str, Prediction]:
    """Return a prediction for each card of a run, by id. The run's parents must come first."""
    predictions: dict[str, Prediction] = {}
    try:
        for entry in run.entries:
            is_after_work = any(predictions[id].action != "skip" for id in entry.card.parents)
            verdict = Check(state, entry).verdict() if is_checked(entry) else None
            predictions[entry.id] = _prediction(entry, verdict, is_after_work)
            if verdict and not verdict.changes:
                state.board.cards[entry.id] = _as_if_skipped(state, entry, verdict)
    finally:
        state.board.cards.update({each.id: each for each in run.entries})
    return predictions


def _as_if_skipped(state: HomeState, entry: Entry, verdict: Verdict) -> Entry:
    """Return a card as its children will find it: done, with the result of its last success."""
    event, parents = completion(entry, verdict, state.now)
    card = replace(entry.card, parents=parents, log=(*entry.card.log, event))
    return Entry.of(entry.id, Status.DONE, entry.path, card)


def fan_out_text(card: Card) -> str:
    """Say how many cards a card with `each` may yet become."""
    source = card.each if isinstance(card.each, str) else "its list"
    return f"a card for each item of {source}, and at most {counted(most_items(card), 'card')}"


def _prediction(entry: Entry, verdict: Verdict | None, is_after_work: bool) -> Prediction:
    if entry.card.each is not None:
        return Prediction("fan_out", fan_out_text(entry.card))
    if verdict is None:
        return Prediction("run", "would run")
    if changes := verdict.changes:
        is_waiting_for_files = is_after_work and changes.startswith(NO_SOURCES)
        return Prediction("run", "would run" if is_waiting_for_files else f"would run: {changes}")
    if is_after_work:
        return Prediction("depends", "would be skipped, unless an earlier step changes its files")
    return Prediction("skip", "would be skipped: up to date")
