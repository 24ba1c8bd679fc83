"""Converts a change that a model suggested into a proposal."""

import json
from datetime import tzinfo

from hermit.model.errors import Refusal, Unreadable
from hermit.model.fields.arguments import JsonText
from hermit.model.fields.field_types import Json, keys_of, to_json
from hermit.model.proposals.candidates import Candidate, CandidateChange
from hermit.model.proposals.proposal import Proposal
from hermit.store.yaml.proposal_text import read_proposal, typed_values
from hermit.store.yaml.rendering import as_json


def proposal_from(change: CandidateChange, zone: tzinfo | None, **more: str) -> Proposal:
    """Return a model's suggestion as a proposal, validated as strictly as a saved file."""
    values: Json = more | to_json(change)
    for name, declared in keys_of(type(change)).items():
        if isinstance(declared.form, JsonText) and name in values:
            try:
                values[name] = json.loads(values[name])
            except (ValueError, RecursionError) as error:
                raise Refusal(f"`{name}` is not JSON: {error}") from None
    if isinstance(change, Candidate) and change.flow:
        values["flow"] = typed_values(change.flow.as_flow())
    try:
        return read_proposal(as_json(values).encode(), zone)
    except Unreadable as error:
        raise Refusal(str(error)) from None
