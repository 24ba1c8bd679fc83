"""Writes another tool's past runs and past costs as ended sessions."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime

from hermit.importers.batch import Facts, Fingerprint, ImportedCost, ImportedRun
from hermit.importers.writing.context import ImportContext
from hermit.importers.writing.record_files import write_session
from hermit.model.cards.events import IMPORT, EventType
from hermit.model.money.usage import CostBasis, Tokens, Usage, cost_in, tokens_in
from hermit.model.sessions.session import Session
from hermit.model.text import head

# With these, a session stays under the size of a record even if every character is escaped.
_LONGEST_TEXT, _LONGEST_NOTE, _MOST_NOTES = 40_000, 1000, 20


def _session_id(started_at: datetime, own: Fingerprint) -> str:
    return f"{started_at.astimezone(UTC):%Y%m%d-%H%M%S}-{own.hex()[:10]}"


def write_run(context: ImportContext, card: str, run: ImportedRun) -> Session:
    """Write a run as an ended session of a card, and cut any text that is too long."""
    was_cut = False

    def cut(text: str, limit: int = _LONGEST_TEXT) -> str:
        nonlocal was_cut
        was_cut |= len(text) > limit
        return head(text, limit)

    def notes(texts: tuple[str, ...]) -> tuple[str, ...]:
        nonlocal was_cut
        was_cut |= len(texts) > _MOST_NOTES
        return tuple(cut(each, _LONGEST_NOTE) for each in texts[-_MOST_NOTES:])

    session = Session(
        id=_session_id(run.started_at, run.fingerprint),
        card=card,
        profile=IMPORT,  # so that another tool's work counts against no profile here
        source=IMPORT,
        started_at=run.started_at,
        ended_at=run.ended_at,
        outcome=run.outcome,
        summary=run.summary and cut(run.summary),
        error=run.error and cut(run.error, _LONGEST_TEXT // 4),
        progress=notes(run.progress),
        blockers=notes(run.blockers),
        lessons=notes(run.lessons),
    )
    facts: Facts = {
        name: cut(value, _LONGEST_TEXT // 4) if isinstance(value, str) else notes(value)
        for name, value in run.facts.items()
    }
    if was_cut:
        context.warn(card, f"its run {session.id} is too long, and is cut")
    write_session(context.draft, session, facts)
    context.result.added["run"] += 1
    return session


def write_costs(context: ImportContext, costs: Iterable[ImportedCost]) -> None:
    """Write the costs that are new as sessions, one for each day, piece of work and source.

    That way each cost counts towards the day on which it was spent.
    """
    ledger, zone = context.ledger, context.draft.board.config.zone
    days: dict[tuple[date, str, str | None], list[ImportedCost]] = defaultdict(list)
    for cost in costs:
        is_counted = cost.part_of and ledger.name_of([cost.part_of]) is not None
        if not is_counted and ledger.is_new(cost.fingerprint):
            days[cost.at.astimezone(zone).date(), cost.work, cost.source].append(cost)
    for (day, work, source), rows in days.items():
        started_at, usage = min(row.at for row in rows), _usage(day, rows)
        session = Session(
            id=_session_id(started_at, rows[0].fingerprint),
            card=work,
            profile=IMPORT,
            source=f"{IMPORT}:{source}" if source else IMPORT,
            started_at=started_at,
            ended_at=max(row.at for row in rows),
            outcome=EventType.COMPLETED,
            summary=f"What {context.result.tool} estimated that it spent.",
            tokens=tokens_in(usage),
            cost_usd=cost_in(usage),
            usage=usage,
        )
        write_session(context.draft, session, {})
        context.result.added["cost record"] += len(rows)


def _usage(day: date, rows: list[ImportedCost]) -> tuple[Usage, ...]:
    by_model = defaultdict(list)
    for row in rows:
        by_model[row.model, row.cost_usd is not None].append(row)
    return tuple(
        Usage(
            day=day,
            model=model,
            tokens=sum((row.tokens for row in group), Tokens()),
            cost_usd=round(sum(row.cost_usd or 0.0 for row in group), 6) if is_priced else None,
            basis=CostBasis.CLI if is_priced else CostBasis.UNKNOWN,
        )
        for (model, is_priced), group in by_model.items()
    )
