"""Converts a change that a model suggested into a proposal."""

import json
from collections.abc import Sequence

from hermit.model.cards.template import Template
from hermit.model.errors import Refusal, Unreadable
from hermit.model.fields.arguments import JsonText
from hermit.model.fields.field_types import Json, keys_of, to_json
from hermit.model.proposals.candidates import Candidate, CandidateChange
from hermit.model.proposals.proposal import CHAT_QUOTE, Proposal
from hermit.store.scan.home_state import HomeState
from hermit.store.yaml.proposal_text import read_proposal, typed_values
from hermit.store.yaml.rendering import as_json

# A routine or a watch has only one of each of these, so a new one takes the old one's place.
_ALTERNATIVES = ({"schedule", "every"}, {"stream", "poll", "path"})


def proposal_from(
    change: CandidateChange, state: HomeState, drafts: Sequence[Proposal] = (), **more: str
) -> Proposal:
    """Return a model's suggestion as a proposal, validated as strictly as a saved file.

    A routine or a watch that one of `drafts` has is changed from there, and not from its file.
    """
    values: Json = more | to_json(change)
    for name, declared in keys_of(type(change)).items():
        if isinstance(declared.form, JsonText) and name in values:
            try:
                values[name] = json.loads(values[name])
            except (ValueError, RecursionError) as error:
                raise Refusal(f"`{name}` is not JSON: {error}") from None
    for name, saved in (("routine", state.routines), ("watch", state.watches)):
        if isinstance(given := values.get(name), dict):
            wanted = str(given.get("name")).strip().lower()
            drafted = (getattr(each, name) for each in reversed(drafts))
            present = saved[wanted].record if wanted in saved else None
            present = next((each for each in drafted if each and each.name == wanted), present)
            values[name] = _with_present_keys(given, present)
    if isinstance(change, Candidate) and change.flow:
        values["flow"] = typed_values(change.flow.as_flow())
    if isinstance(change, Candidate) and values.pop("chat_messages", None):
        cited = [{"session": id, "quote": CHAT_QUOTE} for id in change.chat_messages]
        values["evidence"] = [*values.get("evidence", ()), *cited]
    try:
        return read_proposal(as_json(values).encode(), state.board.config.zone)
    except Unreadable as error:
        raise Refusal(str(error)) from None


def _with_present_keys(given: Json, present: Template | None) -> Json:
    """Return a change to a routine or a watch as the whole of it, which a proposal holds.

    It keeps every key that the change does not name. A null removes a key.
    """
    changed = {name.lower(): value for name, value in given.items()}
    named = {name for name, value in changed.items() if value is not None}
    replaced = {name for group in _ALTERNATIVES if group & named for name in group}
    kept = typed_values(present, without=replaced) if present else {}
    return {name: value for name, value in (kept | changed).items() if value is not None}
