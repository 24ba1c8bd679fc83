"""Filing past runs and past cost as sessions."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime

from hermit.importers.batch import Facts, ImportedCost, ImportedRun, Mark
from hermit.importers.writing.context import ImportContext
from hermit.importers.writing.record_files import write_session
from hermit.model.cards.events import IMPORT, EventType
from hermit.model.money.usage import CostBasis, Tokens, Usage, cost_in, tokens_in
from hermit.model.sessions.session import Session
from hermit.model.text import head

# With these, a session stays under the size of a record even if every character is escaped.
_LONGEST_TEXT, _LONGEST_NOTE, _MOST_NOTES = 40_000, 1000, 20


def _session_id(started_at: datetime, own: Mark) -> str:
    return f"{started_at.astimezone(UTC):%Y%m%d-%H%M%S}-{own.hex()[:10]}"


def file_run(filing: ImportContext, card: str, run: ImportedRun) -> Session:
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
        id=_session_id(run.started_at, run.mark),
        card=card,
        profile=IMPORT,  # so that no profile here answers for another tool's work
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
        filing.gap(card, f"its run {session.id} is too long, and is cut")
    write_session(filing.draft, session, facts)
    filing.result.added["run"] += 1
    return session


def file_spends(filing: ImportContext, spends: Iterable[ImportedCost]) -> None:
    """One session for each day, piece of work and source, so that each counts on its own day."""
    ledger, zone = filing.ledger, filing.draft.board.config.zone
    days: dict[tuple[date, str, str | None], list[ImportedCost]] = defaultdict(list)
    for spend in spends:
        is_counted = spend.part_of and ledger.name_of([spend.part_of]) is not None
        if not is_counted and ledger.is_new(spend.mark):
            days[spend.at.astimezone(zone).date(), spend.work, spend.source].append(spend)
    for (day, work, source), rows in days.items():
        started_at, usage = min(row.at for row in rows), _usage(day, rows)
        session = Session(
            id=_session_id(started_at, rows[0].mark),
            card=work,
            profile=IMPORT,
            source=f"{IMPORT}:{source}" if source else IMPORT,
            started_at=started_at,
            ended_at=max(row.at for row in rows),
            outcome=EventType.COMPLETED,
            summary=f"What {filing.result.tool} estimated that it spent.",
            tokens=tokens_in(usage),
            cost_usd=cost_in(usage),
            usage=usage,
        )
        write_session(filing.draft, session, {})
        filing.result.added["cost record"] += len(rows)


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
