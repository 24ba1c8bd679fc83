"""Commands that print reports on the home's work, which are computed without a model."""

from invoke.context import Context

from hermit.model.errors import Refusal
from hermit.tasks.cli.command import command, print_json, print_lines, reading, whole_number


@command(
    morning="Look back on the night, whatever the time is.",
    evening="Look back on the day, whatever the time is.",
    since="Catch up from this time on, such as 10d or 2026-12-01.",
)
def brief(
    c: Context,
    morning: bool = False,
    evening: bool = False,
    since: str | None = None,
    json: bool = False,
) -> None:
    """Show what needs you, what was done, and what comes next."""
    from hermit.model.fields.past_times import read_moment
    from hermit.reports.summaries.brief import BriefType, brief_lines, brief_of, brief_type_now

    flags = {BriefType.MORNING: morning, BriefType.EVENING: evening}
    chosen = [each for each, is_set in flags.items() if is_set]
    chosen += [BriefType.CATCH_UP] if since is not None else []
    if len(chosen) > 1:
        raise Refusal("--morning, --evening and --since each say where it begins; give one")
    with reading() as state:
        zone = state.board.config.zone
        start = None if since is None else read_moment(since, state.now, zone)
        if start and start > state.now:
            raise Refusal(f"--since {since} is in the future; give a past time, such as 10d")
        record = brief_of(state, chosen[0] if chosen else brief_type_now(state), start)
    _show(record, brief_lines(record, zone), json)


@command()
def weekly(c: Context, json: bool = False) -> None:
    """Show the work and the spending of the last seven days."""
    from hermit.reports.summaries.weekly import weekly_lines, weekly_of

    with reading() as state:
        record = weekly_of(state)
    _show(record, weekly_lines(record, state.board.config.zone), json)


@command()
def health(c: Context, json: bool = False) -> None:
    """Show alerts, routines, channels, fragile areas, stale proposals and lessons."""
    from hermit.reports.summaries.health import health_lines, health_of

    with reading() as state:
        record = health_of(state)
    _show(record, health_lines(record), json)


@command(weeks="How many. Default: 8.")
def evolution(c: Context, weeks: str | None = None, json: bool = False) -> None:
    """Show cost, failure rate and autonomy, week by week."""
    from hermit.reports.summaries.evolution import (
        MOST_WEEKS,
        USUAL_WEEKS,
        evolution_lines,
        evolution_of,
    )

    count = USUAL_WEEKS if weeks is None else whole_number("--weeks", weeks)
    if not 1 <= count <= MOST_WEEKS:
        raise Refusal(f"--weeks must be from 1 to {MOST_WEEKS}, not {count}")
    with reading() as state:
        record = evolution_of(state, count)
    _show(record, evolution_lines(record, state.board.config.zone), json)


def _show(record: object, lines: list[str], json: bool) -> None:
    from hermit.reports.summaries.plain_data import report_json

    if json:
        print_json(report_json(record))
    else:
        print_lines(lines)
