"""Shows the results of a recall search as text or JSON."""

from datetime import tzinfo

from hermit.model.fields.field_types import Json
from hermit.model.fields.time_format import format_time
from hermit.model.knowledge.recall import Hit, Results
from hermit.model.text import one_line
from hermit.system.terminal import Terminal

NOTHING = "Nothing has those words."


def hit_json(hit: Hit) -> Json:
    found = {"kind": hit.kind, "id": hit.id, "path": hit.path, "snippet": hit.snippet}
    match = "words" if hit.terms else "meaning"
    return found | {"title": hit.title, "at": format_time(hit.at), "match": match}


def hit_heading(hit: Hit, zone: tzinfo | None) -> str:
    """Return a result's kind, id and day, and a mark if it has none of the query's words."""
    mark = "" if hit.terms else ", by meaning"
    return f"{hit.kind} {hit.id}, {hit.at.astimezone(zone):%Y-%m-%d}{mark}"


def _excerpt(hit: Hit) -> str:
    return hit.snippet if hit.title in hit.snippet else f"{hit.title} · {hit.snippet}"


def hit_lines(hits: list[Hit], zone: tzinfo | None, terminal: Terminal) -> list[str]:
    lines = []
    for hit in hits:
        lines.append(terminal.paint(hit_heading(hit, zone), "bold"))
        lines += terminal.wrap(_excerpt(hit), "  ", most=4)
        lines += [terminal.paint(f"  {hit.path}", "dim"), ""]
    return lines[:-1] or [NOTHING]


def hits_for_chat(results: Results, zone: tzinfo | None) -> str:
    """Return search results as short plain text, for a chat."""
    entries = [f"{hit_heading(hit, zone)}\n{one_line(_excerpt(hit), 300)}" for hit in results.hits]
    return with_note(entries, results)


def with_note(entries: list[str], results: Results) -> str:
    """Join the texts of a search's hits, and add its note."""
    return "\n\n".join(filter(None, [*(entries or [NOTHING]), results.note]))
