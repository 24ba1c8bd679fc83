"""Predicts which cards of a run that has only been drafted would be skipped as up to date."""

from typing import NamedTuple

from hermit.flows.fan_out import most_items
from hermit.model.cards.card import Card, Entry
from hermit.model.flows.runs import FlowRun
from hermit.model.text import counted
from hermit.store.scan.home_state import HomeState
from hermit.workers.up_to_date import Check, is_checked


class Prediction(NamedTuple):
    """What would become of one card: `run`, `skip`, `depends` or `fan_out`, and why."""

    action: str
    text: str


def predict(state: HomeState, run: FlowRun) -> dict[str, Prediction]:
    """Return a prediction for each card of a run, by id. The run's parents must come first."""
    predictions: dict[str, Prediction] = {}
    after_work: set[str] = set()  # the cards before which some other card might change a file
    for entry in run.entries:
        if any(id in after_work or predictions[id].action == "run" for id in entry.card.parents):
            after_work.add(entry.id)
        predictions[entry.id] = _prediction(state, entry, entry.id in after_work)
    return predictions


def fan_out_text(card: Card) -> str:
    """Say how many cards a card with `each` may yet become."""
    source = card.each if isinstance(card.each, str) else "its list"
    return f"a card for each item of {source}, and at most {counted(most_items(card), 'card')}"


def _prediction(state: HomeState, entry: Entry, is_after_work: bool) -> Prediction:
    if entry.card.each is not None:
        return Prediction("fan_out", fan_out_text(entry.card))
    if not is_checked(entry):
        return Prediction("run", "would run")
    if changes := Check(state, entry).verdict().changes:
        is_waiting_for_files = is_after_work and changes.startswith("`sources` match no")
        return Prediction("run", "would run" if is_waiting_for_files else f"would run: {changes}")
    if is_after_work:
        return Prediction("depends", "would be skipped, unless an earlier step changes its files")
    return Prediction("skip", "would be skipped: up to date")
