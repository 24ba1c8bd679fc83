"""Shows the results of a recall search as text or JSON."""

from collections.abc import Sequence
from datetime import tzinfo

from hermit.model.fields.field_types import Json
from hermit.model.fields.time_format import format_time
from hermit.model.knowledge.recall import Hit
from hermit.model.text import one_line
from hermit.system.terminal import Terminal

NOTHING = "Nothing has those words."


def hit_json(hit: Hit) -> Json:
    found = {"kind": hit.kind, "id": hit.id, "path": hit.path, "snippet": hit.snippet}
    return found | {"title": hit.title, "at": format_time(hit.at)}


def _heading(hit: Hit, zone: tzinfo | None) -> str:
    return f"{hit.kind} {hit.id}, {hit.at.astimezone(zone):%Y-%m-%d}"


def _excerpt(hit: Hit) -> str:
    return hit.snippet if hit.title in hit.snippet else f"{hit.title} · {hit.snippet}"


def hit_lines(hits: Sequence[Hit], zone: tzinfo | None, terminal: Terminal) -> list[str]:
    lines = []
    for hit in hits:
        lines.append(terminal.paint(_heading(hit, zone), "bold"))
        lines += terminal.wrap(_excerpt(hit), "  ", most=4)
        lines += [terminal.paint(f"  {hit.path}", "dim"), ""]
    return lines[:-1] or [NOTHING]


def hits_for_chat(hits: Sequence[Hit], zone: tzinfo | None) -> str:
    """Return search results as short plain text, for a chat."""
    entries = (f"{_heading(hit, zone)}\n{one_line(_excerpt(hit), 300)}" for hit in hits)
    return "\n\n".join(entries) or NOTHING
