"""Starts a run of a flow: adds the cards of all its steps in one transaction."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import field, replace
from typing import Any

from hermit.actions.cards import cards
from hermit.actions.cards.planned import PlannedCard, add_plan, refuse_unwritable
from hermit.actions.cards.unused_command import refuse_unused_command
from hermit.actions.intake.intake import take_file
from hermit.actions.named_files import find
from hermit.actions.settings import require_no_secret
from hermit.flows import fan_out
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import FLOW_SOURCE, OPERATOR, Status
from hermit.model.cards.template import FOR_EVERY_STEP, FOR_LAST_STEPS, Template
from hermit.model.errors import Refusal
from hermit.model.fields.field_types import keys_of
from hermit.model.fields.records import record
from hermit.model.flows import parameters
from hermit.model.flows.each import InParameter, items_source
from hermit.model.flows.flow import MAX_CARDS, Flow
from hermit.model.flows.runs import FlowRun
from hermit.model.ids import new_card_id, slug_of_title
from hermit.model.rules.failing_tests import failing_command
from hermit.model.text import counted
from hermit.store.git.commits import CommitNote
from hermit.store.scan.home_state import HomeState, SavedRecord
from hermit.store.transaction.draft import Draft


class NotStarted(Refusal):
    """The refusal of a run because of its flow or its parameters. Trying again would not help."""


@record
class RunRequest:
    """A request to start a flow, from the operator, a routine, a watch or an issue."""

    flow: str
    params: Mapping[str, str] = field(default_factory=dict)
    force: bool = False
    by: str = OPERATOR
    source: str | None = None  # of its cards; by default `flow:NAME`
    id: str | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)  # in place of the flow's own
    last_steps: Mapping[str, Any] = field(default_factory=dict)  # for the steps with no child
    # Text for the end of the steps' bodies. It differs from run to run, so a step with `sources`
    # goes without it, unless `is_context_needed`.
    context: str | None = None
    is_context_needed: bool = False


def request_from(template: Template, context: str | None, **fields: Any) -> RunRequest:
    """Return the request of a routine, a watch or an issue's settings that names a `flow`."""
    assert template.flow

    def given(names: tuple[str, ...]) -> dict[str, Any]:
        values = {name: getattr(template, name) for name in names}
        return {k: v for k, v in values.items() if v != keys_of(Card)[k].default}

    return RunRequest(
        flow=template.flow,
        params=template.params,
        defaults=given(FOR_EVERY_STEP),
        last_steps=given(FOR_LAST_STEPS),
        context=context,
        **fields,
    )


def find_flow(state: HomeState, name: str) -> tuple[SavedRecord[Flow], Flow]:
    """Return the flow that a name means, and refuse if it cannot be read or is not approved."""
    if name.lower() not in state.flows and (pulled := state.pulled_flow_text(name.lower())):
        raise Refusal(pulled)
    return find(state, state.flows, name, "flow")


def is_being_edited(state: HomeState, name: str | None) -> bool:
    """Return whether a flow has a save that is not committed, which nothing may start unasked."""
    return name in state.flows and not state.flows[name or ""].is_taken


def start(draft: Draft, request: RunRequest) -> FlowRun:
    """Add all the cards of a run, or raise `Refusal` before any is added."""
    return add_run(draft, request, *plan_run(draft, request))


def plan_run(draft: Draft, request: RunRequest) -> tuple[str, list[PlannedCard]]:
    """Return a new run's id and its cards, parents first. This adds nothing."""
    try:
        saved, flow = find_flow(draft.state, request.flow)
    except Refusal as refusal:
        raise NotStarted(str(refusal)) from None
    if request.by == OPERATOR:
        take_file(draft, saved.file.path)  # so that git has the version that ran
    run_id = request.id or new_card_id(saved.name)
    try:
        values = flow.values(request.params)
        for name, value in values.items():
            require_no_secret(draft.state, value, f"the value of {name}")
        cards.require_project(draft, request.defaults.get("project"))
        plan, ids = [], _ids_of_steps(run_id, flow)
        for name, card in _steps(flow, request, values):
            refuse_unused_command(draft.board, card)
            failing_command(draft.board, card)  # which refuses a step that has none
            plan += _cards_of_step(draft, ids[name], name, card)
            if len(plan) > MAX_CARDS:
                raise Refusal(f"it would make more than {MAX_CARDS:,} cards")
        if request.by != OPERATOR:  # a command ends with any refusal, but the watcher must go on
            for each in plan:
                refuse_unwritable(draft, each.card)
    except Refusal as refusal:
        raise NotStarted(f"the flow {saved.name} was not started: {refusal}") from None
    return run_id, plan


def add_run(draft: Draft, request: RunRequest, run_id: str, plan: list[PlannedCard]) -> FlowRun:
    """Add the cards that `plan_run` has returned."""
    name = find_flow(draft.state, request.flow)[0].name
    source = request.source or f"{FLOW_SOURCE}{name}"
    details = {"source": source, "flow": name, "run": run_id, "forced": request.force}
    entries = add_plan(draft, plan, request.by, **details)
    draft.lead(CommitNote("started", run_id, request.by, counted(len(entries), "card")))
    return FlowRun(id=run_id, entries=tuple(entries))


def _ids_of_steps(run_id: str, flow: Flow) -> dict[str, str]:
    """Return the id of each step's card. Names that would share an id get their step's number."""
    slugs = {name: slug_of_title(name)[:30] or "step" for name in flow.steps}
    counts = Counter(slugs.values())
    return {
        name: f"{run_id}-{slug}" + (f"-step{number}" if counts[slug] > 1 else "")
        for number, (name, slug) in enumerate(slugs.items(), 1)
    }


def _steps(flow: Flow, request: RunRequest, values: dict[str, str]) -> Iterator[tuple[str, Card]]:
    """Yield each step's card, with what the request adds and the parameters that it names."""
    steps = flow.cards(request.defaults)
    have_children = {parent for card in steps.values() for parent in card.parents}
    for name, card in steps.items():
        if name not in have_children:
            card = replace(card, **request.last_steps)
        if request.context and (request.is_context_needed or not card.sources):
            body = [(card.body or "").strip(), parameters.escaped(request.context)]
            card = replace(card, body="\n\n".join(filter(None, body)))
        named = parameters.named_by(card, values) | _named_by_each(card, values)
        yield name, replace(card, params=named)


def _named_by_each(card: Card, values: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(card.each, str):
        return {}
    source = items_source(card.each)
    if isinstance(source, InParameter):
        return {source.name: values[source.name]}
    return {name: values[name] for name in parameters.placeholders_in(card.each)}


def _cards_of_step(draft: Draft, id: str, name: str, step: Card) -> list[PlannedCard]:
    """Return a step's one card, or a card for each of its items if those are known by now."""
    card, after = replace(step, parents=()), step.parents
    if card.each is None:
        card = parameters.filled_in(card)
        return [PlannedCard(name, replace(card, title=card.title.strip() or name), after, id)]
    try:
        is_known = not fan_out.needs_parents(step)
        items = (
            fan_out.items_of(draft.state, Entry.of(id, Status.TODO, "", card)) if is_known else []
        )
    except (Refusal, OSError) as refusal:
        raise Refusal(f"{name}: {refusal}") from None
    # With no items the card stays as it is, so that its children still wait for its parents.
    return [
        PlannedCard(name, fan_out.card_for_item(card, item), after, f"{id}-{number}")
        for number, item in enumerate(items, 1)
    ] or [PlannedCard(name, card, after, id)]
