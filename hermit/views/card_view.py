"""Formats one card, and the reason for its status."""

from hermit.model.board import Board
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import Event
from hermit.model.cards.powers import power_lines
from hermit.model.fields.field_types import Duration, Json, keys_of, to_json
from hermit.model.fields.time_format import format_duration, local_time
from hermit.model.rules.why import NOTHING, Why
from hermit.model.text import one_line
from hermit.store.attachment_paths import attachments_of
from hermit.system.terminal import Terminal
from hermit.views.board_view import card_row
from hermit.views.overview import Overview
from hermit.workers.briefs.card_content import result_of

_SHOWN_APART = ("title", "body", "assignee", "log")


def card_json(board: Board, entry: Entry) -> Json:
    """Return all of a card's fields, its attachments and its log as JSON."""
    fields = to_json(entry.card, defaults=True)
    events = fields.pop("log")
    attachments = attachments_of(board.root, entry)
    return fields | card_row(board, entry) | {"attachments": attachments, "events": events}


def why_lines(why: Why, terminal: Terminal) -> list[str]:
    """Return the lines that say why a card has its status, and what to do about it."""
    lines = terminal.paragraphs(f"{why.code}: {why.cause}")
    lines += (f"  {line}" for line in power_lines(dict(why.powers)))
    if why.options:
        lines.append("It offers these answers:")
        lines += (line for each in why.options for line in terminal.wrap(f"- {each}", "  "))
    if why.fix != NOTHING:
        lines += terminal.fix(why.fix)
    return lines


def card_lines(overview: Overview, entry: Entry, terminal: Terminal) -> list[str]:
    """Return the text of `hermit card.show`: a card's fields, body, result and log."""
    board, card = overview.board, entry.card
    lines = [terminal.paint(line, "bold") for line in terminal.wrap(card.title)]
    facts = {"id": entry.id, "status": entry.status, "file": entry.path}
    for name, text in (facts | fields_of(board, entry)).items():
        first, *rest = terminal.block(text, "")
        lines += [f"  {name:<13} {first}".rstrip(), *(" " * 16 + line for line in rest)]
    lines += [line for text in card.own.values() for line in terminal.block(text)]
    if card.body:
        lines += ["", *terminal.block(card.body)]
    lines += ["", *why_lines(overview.why_in_full(entry.id), terminal)]
    summary, artifacts = result_of(overview.state, entry)
    if (entry.satisfies_children or entry.status == "review") and (summary or artifacts):
        lines += ["", terminal.paint("Result", "bold")]
        lines += terminal.block(summary) if summary else []
        lines += [f"  {path}" for path in artifacts[:20]]
    if card.log:
        lines += ["", terminal.paint("Log", "bold")]
    return lines + [line for event in card.log for line in _event(board, event, terminal)]


def fields_of(board: Board, entry: Entry) -> dict[str, str]:
    """Return the fields that are listed under a card's title, as text by name."""
    card = entry.card
    fields = {"assignee": board.assignee(card)}
    for name, value in to_json(card).items():
        if isinstance(keys_of(Card)[name].form, Duration):
            value = format_duration(value)
        if isinstance(value, bool):
            value = str(value).lower()
        if isinstance(value, dict):
            value = card.powers[name]
        if name not in _SHOWN_APART:
            fields[name] = ", ".join(value) if isinstance(value, list) else str(value)
    if len(board.projects) > 1 and (project := board.project_name(card)):
        fields["project"] = project
    if entry.flow_run:
        fields["flow"] = f"step {entry.step} of {entry.flow_run}"
    if entry.issue and (created := entry.tally.created):
        fields["issue"] = created.link or entry.issue
    if entry.tally.pull_request:
        fields["pull_request"] = entry.tally.pull_request
    if card.not_before:
        fields["not_before"] = local_time(card.not_before, board.config.zone)
    if children := [each.id for each in board.cards.values() if entry.id in each.card.parents]:
        fields["children"] = one_line(", ".join(sorted(children)), 300)
    if attachments := attachments_of(board.root, entry):
        fields["attachments"] = "\n".join(attachments)
    return fields


def _event(board: Board, event: Event, terminal: Terminal) -> list[str]:
    line = f"  {local_time(event.at, board.config.zone)}  {event.event} by {event.by}"
    line += f" → {event.to}" if event.to else ""
    line += f", ${event.cost_usd:.2f}" if event.cost_usd else ""
    if event.text is None:
        return [line]
    return [line, *terminal.paragraphs(event.text, " " * 6)]
