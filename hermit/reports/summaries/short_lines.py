"""The parts of a report, in short lines with no columns, for a terminal and a phone alike."""

from collections.abc import Sequence

from hermit.model.text import counted, one_line
from hermit.reports.summaries.attention_items import AttentionItem, AttentionItems
from hermit.reports.summaries.track_record import Figures, FinishedCard
from hermit.views.board_view import paragraphs

_MOST = 5
_LINE, _CAUSE = 78, 200


def joined(*parts: list[str]) -> list[str]:
    return paragraphs(parts)


def part(title: str, rows: Sequence[str]) -> list[str]:
    shown = [f"• {one_line(row, _LINE)}" for row in rows[:_MOST]]
    return _titled(title, shown, len(rows))


def matters(title: str, found: Sequence[AttentionItem]) -> list[str]:
    return part(title, list(map(_row, found)))


def to_act_on(title: str, found: Sequence[AttentionItem]) -> list[str]:
    """With more of each cause, and what to do."""
    shown = []
    for each in found[:_MOST]:
        shown.append(f"• {one_line(_row(each), _CAUSE)}")
        if each.fix:
            # What follows in brackets is a second way.
            shown.append(f"  → {one_line(each.fix.partition(' (')[0], _CAUSE)}")
    return _titled(title, shown, len(found))


def _row(matter: AttentionItem) -> str:
    return f"{matter.subject}: {matter.text}" if matter.subject else matter.text


def _titled(title: str, shown: list[str], count: int) -> list[str]:
    more = [f"and {count - _MOST:,} more"] if count > _MOST else []
    return [f"{title}:", *shown, *more] if count else []


def needs(waiting: AttentionItems) -> list[str]:
    lines = joined(
        to_act_on("Work is held up", waiting.holds),
        to_act_on("Needs you", waiting.cards),
        to_act_on("Problems", waiting.problems),
        to_act_on("Not landed", waiting.unlanded),
        matters("Proposals to decide", waiting.proposals),
    )
    return lines or ["Nothing needs you."]


def work(figures: Figures) -> list[str]:
    lines = ["No card was finished."]
    if figures.finished:
        lines = [f"{counted(figures.finished, 'card')} finished, {figures.unaided:,} without you."]
    if figures.failures:
        lines.append(f"{figures.failures:,} of {counted(figures.attempts, 'attempt')} failed.")
    return lines


def finished(finishes: Sequence[FinishedCard]) -> list[str]:
    return part("Finished", [f"{each.id}: {each.title}" for each in finishes])


def unreadable(paths: Sequence[str]) -> list[str]:
    return part("Sessions that cannot be read, and are left out", paths)


def share(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.0%}"
