"""Writes a card, with the pieces of its plan, down as a flow."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from hermit.actions import named_files
from hermit.model.cards.card import Entry
from hermit.model.cards.events import EventType
from hermit.model.cards.plans import PIECE_CONTEXT, in_order
from hermit.model.errors import Refusal
from hermit.model.fields.field_types import keys_of
from hermit.model.flows import parameters
from hermit.model.flows.each import Lines, items_source
from hermit.model.flows.flow import MAX_CARDS, Flow, Parameter, Step, fault_in_name
from hermit.model.flows.parameters import ITEM
from hermit.model.ids import short_slug
from hermit.model.rules.permissions import lineage
from hermit.model.text import one_line
from hermit.store.layout import FLOWS
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.workers.briefs.card_content import card_with_result

_OF_ONE_RUN = ("parents", "not_before")
_WHOLE = (
    "The steps before this one have done the pieces. Put their results together, and check them."
)


def save(draft: Draft, typed: str, name: str | None, params: Mapping[str, str]) -> str:
    """Save the card that `typed` names as a flow, and return the path of the new file.

    Wherever a value of `params` stands in the cards' text, the flow has that parameter instead.
    """
    whole = draft.state.entry(typed)
    name = (name or _short_name(whole)).strip().lower()
    if fault := fault_in_name(name):
        raise Refusal(f"{fault}, with --name")
    return named_files.add(draft, FLOWS, name, flow_of(draft.state, whole, params))


def flow_of(state: HomeState, whole: Entry, params: Mapping[str, str]) -> Flow:
    """Return the flow whose steps are a card and its pieces, or else a card and its ancestors."""
    if whole.flow:
        raise Refusal(f"{whole.id} came from the flow {whole.flow}; copy that flow's file instead")
    entries = _plan_of(state, whole)
    if held := [each.id for each in entries.values() if each.tally.awaits_approval]:
        raise Refusal(f"{held[0]} waits for approval, which a flow would not; approve it first")
    links = {id: [p for p in each.card.parents if p in entries] for id, each in entries.items()}
    names: dict[str, str] = {}
    for id in in_order(links, "card"):
        stem = _short_name(entries[id])
        numbered = (f"{stem}-{number}" for number in range(2, len(entries) + 2))
        names[id] = next(each for each in (stem, *numbered) if each not in names.values())
    steps = {
        name: replace(_step(entries[id], params, names), parents=tuple(names[p] for p in links[id]))
        for id, name in names.items()
    }
    for name, value in params.items():
        if not any(parameters.named_by(step, {name: value}) for step in steps.values()):
            raise Refusal(f"no title, body or goal has {value!r}, so {name} would change nothing")
    declared = _own_params(entries.values())
    declared |= {name: Parameter(help=f"Such as {one_line(v, 80)}") for name, v in params.items()}
    return Flow(description=one_line(whole.card.title, 200), params=declared, steps=steps)


def _plan_of(state: HomeState, whole: Entry) -> dict[str, Entry]:
    """Return the cards that become steps, by id."""
    found, waiting = {whole.id: whole}, [whole]
    while waiting and len(found) <= MAX_CARDS:
        child = waiting.pop()
        for parent in _parents_to_repeat(state, child):
            is_piece = _was_planned(child) and lineage(parent)[-1:] == [child.first_id]
            if (is_piece or not _was_planned(whole)) and parent.id not in found:
                found[parent.id] = parent
                waiting.append(parent)
    return found


def _parents_to_repeat(state: HomeState, child: Entry) -> Iterator[Entry]:
    """Yield a card's parents, except those that were cancelled, or that only this run needed.

    Those are a planner's card, the cards that `each` made, and an up-to-date card's last success.
    """
    state.cards.load(child.card.parents)
    parents = list(filter(None, map(state.board.cards.get, child.card.parents)))
    fan_outs = {each.id for each in parents if each.card.each is not None}
    for parent in parents:
        is_item = ITEM in parent.card.params and parent.first_id.rpartition("-")[0] in fan_outs
        is_last_success = parent.id == card_with_result(state, child).id
        if not (is_item or parent.is_cancelled or is_last_success or parent.card.plan_for):
            yield parent


def _own_params(entries: Iterable[Entry]) -> dict[str, Parameter]:
    """Return the cards' `params` as the flow's, with their values as the defaults."""
    values: dict[str, str] = {}
    for entry in entries:
        for name, value in entry.card.params.items():
            if values.setdefault(name, value) != value:
                cause = f"{entry.id} has another value for {name} than a card beside it"
                raise Refusal(f"{cause}, and a flow has only one; rename it in `params`")
    return {name: Parameter(default=value) for name, value in values.items()}


def _was_planned(entry: Entry) -> bool:
    return any(each.event is EventType.DECOMPOSED for each in entry.card.log)


def _short_name(entry: Entry) -> str:
    return short_slug(entry.step or entry.card.title, "step")


def _step(entry: Entry, params: Mapping[str, str], names: Mapping[str, str]) -> Step:
    """Return a card as a step. `names` has the name of each step, by its card's id."""
    card = entry.card
    values: dict[str, Any] = {k: getattr(card, k) for k in keys_of(Step) if k not in _OF_ONE_RUN}
    # A piece's body names the card that it was split from, which another run will not have.
    body = re.sub(f"(?<={PIECE_CONTEXT})\\S+(?=\\. )", "a larger job", card.body or "")
    values["body"] = f"{body.strip()}\n\n{_WHOLE}".strip() + "\n" if _was_planned(entry) else body
    for key in parameters.PROSE_KEYS:
        # The placeholders of a card with `each` have yet to be filled in.
        text = parameters.escaped(values[key] or "") if card.each is None else values[key]
        values[key] = _with_placeholders(text, params) if text else None
    if card.each and isinstance(source := items_source(card.each), Lines):
        values["each"] = f"{names.get(source.parent, source.parent)}/{source.file}"
    return Step(**values)


def _with_placeholders(text: str, params: Mapping[str, str]) -> str:
    names = {value: name for name, value in params.items()}
    whole_words = (rf"(?<!\w){re.escape(value)}(?!\w)" for value in sorted(names, key=len)[::-1])
    return (
        re.sub("|".join(whole_words), lambda m: f"{{{{{names[m[0]]}}}}}", text) if names else text
    )
