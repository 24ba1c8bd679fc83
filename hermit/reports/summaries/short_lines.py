"""Formats the sections of a report in short lines, which suit a terminal and a phone."""

from collections.abc import Sequence
from datetime import tzinfo
from itertools import islice

from hermit.model.text import counted, one_line
from hermit.reports.summaries.attention_items import AttentionItem, AttentionItems
from hermit.reports.summaries.track_record import Figures, FinishedCard
from hermit.views.board_view import paragraphs

_MOST, _MOST_OF_A_DAY = 5, 20
_LINE, _CAUSE = 78, 200


def joined(*parts: list[str]) -> list[str]:
    """Join sections with a blank line between them, leaving out empty ones."""
    return paragraphs(parts)


def part(title: str, rows: Sequence[str]) -> list[str]:
    """Return a titled list of the first few rows, or nothing if there are none."""
    shown = [f"• {one_line(row, _LINE)}" for row in rows[:_MOST]]
    return _titled(title, shown, len(rows))


def titled_list(title: str, found: Sequence[AttentionItem]) -> list[str]:
    """Return a titled list of the first few items, with one short line each."""
    return part(title, list(map(_row, found)))


def to_act_on(title: str, found: Sequence[AttentionItem]) -> list[str]:
    """Return a titled list of the first few items, each with a longer text and its fix."""
    shown = []
    for each in found[:_MOST]:
        shown.append(f"• {one_line(_row(each), _CAUSE)}")
        if each.fix:
            # What follows in brackets is a second way.
            shown.append(f"  → {one_line(each.fix.partition(' (')[0], _CAUSE)}")
    return _titled(title, shown, len(found))


def _row(item: AttentionItem) -> str:
    return f"{item.subject}: {item.text}" if item.subject else item.text


def _titled(title: str, shown: list[str], count: int, most: int = _MOST) -> list[str]:
    more = [f"and {count - most:,} more"] if count > most else []
    return [f"{title}:", *shown, *more] if count else []


def needs(waiting: AttentionItems) -> list[str]:
    """Return the sections that list what waits for the operator."""
    lines = joined(
        to_act_on("Work is held up", waiting.holds),
        to_act_on("Needs you", waiting.cards),
        to_act_on("Problems", waiting.problems),
        to_act_on("Not landed", waiting.unlanded),
        titled_list("Proposals to decide", waiting.proposals),
    )
    return lines or ["Nothing needs you."]


def work(figures: Figures) -> list[str]:
    """Return how many cards were finished, and how many attempts failed."""
    lines = ["No card was finished."]
    if figures.finished:
        lines = [f"{counted(figures.finished, 'card')} finished, {figures.unaided:,} without you."]
    if figures.failures:
        lines.append(f"{figures.failures:,} of {counted(figures.attempts, 'attempt')} failed.")
    return lines


def finished(finishes: Sequence[FinishedCard], *, of_a_day: bool = False) -> list[str]:
    """Return the section with each finished card's result. `finishes` must be newest first.

    The cards that a routine or a watch made under one title share an entry, with the latest result.
    """
    groups: dict[object, list[FinishedCard]] = {}
    for each in finishes:
        repeats = each.source.startswith(("routine:", "watch:"))
        groups.setdefault((each.source, each.title) if repeats else each.id, []).append(each)
    rows, most = [], _MOST_OF_A_DAY if of_a_day else _MOST
    for key, (last, *earlier) in islice(groups.items(), most):
        detail = f" ({len(earlier) + 1:,} runs; the last)" if earlier else ""
        detail = f" ({last.id})" if key == last.id and last.id != last.title else detail
        rows.append(f"• {one_line(last.title, _LINE)}{detail}")
        rows += [f"  {one_line(last.result, _CAUSE)}"] if last.result else []
    return _titled("Finished", rows, len(groups), most)


def due(title: str, found: Sequence[AttentionItem], zone: tzinfo | None) -> list[str]:
    """Return a titled list of what is due on one day, each with its time."""
    first = found[:_MOST_OF_A_DAY]
    rows = [f"• {x.at.astimezone(zone):%H:%M} {one_line(x.text, _LINE)}" for x in first if x.at]
    return _titled(title, rows, len(found), _MOST_OF_A_DAY)


def decided(found: Sequence[AttentionItem]) -> list[str]:
    """Return the section that lists decided proposals, with room for a signal's figures."""
    return to_act_on("Proposals decided", found)


def unreadable(paths: Sequence[str]) -> list[str]:
    """Return the section that lists the session files which could not be read."""
    return part("Sessions that cannot be read, and are left out", paths)
