"""Generates the JSON Schemas in `schemas/`, which editors use for completion."""

import json

from hermit.model.cards.card import Card
from hermit.model.fields.field_types import Json
from hermit.model.fields.schema import schema_of
from hermit.model.flows.flow import Flow
from hermit.model.proposals.proposal import Proposal
from hermit.model.rules.pause import Pause
from hermit.model.schedules.reminder import Reminder
from hermit.model.schedules.routine import Routine
from hermit.model.schedules.watch import Watch
from hermit.model.sessions.session import Session
from hermit.model.settings.config import Config, HomeRecord
from hermit.model.settings.profile import Profile

_RECORDS: dict[str, type] = {
    "card": Card,
    "config": Config,
    "flow": Flow,
    "home": HomeRecord,
    "pause": Pause,
    "profile": Profile,
    "proposal": Proposal,
    "reminder": Reminder,
    "routine": Routine,
    "session": Session,
    "watch": Watch,
}


def published_schema(name: str) -> Json:
    """Return the JSON Schema of one kind of record, such as `card`."""
    record = _RECORDS[name]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",  # the one that editors know
        "title": f"Hermit {name}",
        "description": record.__doc__,
        **schema_of(record, as_typed=True),
    }


def schema_files() -> dict[str, bytes]:
    """Return the contents of `schemas/`, by path."""
    texts = {name: json.dumps(published_schema(name), indent=2) + "\n" for name in _RECORDS}
    return {f"schemas/{name}.schema.json": text.encode() for name, text in texts.items()}


def editor_hint(name: str, path: str) -> str:
    """Return the comment that points a YAML language server at a record's schema."""
    return f"# yaml-language-server: $schema={'../' * path.count('/')}schemas/{name}.schema.json"
