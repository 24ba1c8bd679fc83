"""Formats the one line that sums up a run of a flow."""

from datetime import datetime

from hermit.model.fields.time_format import rough_duration
from hermit.model.flows.runs import FlowRun


def progress_text(run: FlowRun) -> str:
    """Say how many of a run's cards are done, and how many of those were up to date."""
    done = sum(each.satisfies_children for each in run.entries)
    skipped = sum(each.is_up_to_date for each in run.entries)
    note = f" ({skipped:,} up to date)" if skipped else ""
    return f"{done:,} of {len(run.entries):,} done{note}"


def run_line(run: FlowRun, now: datetime) -> str:
    """Return a run's id, state, progress, cost and age."""
    facts = [
        run.state.replace("_", " "),
        progress_text(run),
        f"${run.cost_usd:.2f}",
        f"began {rough_duration(now - run.started_at)} ago",
    ]
    return f"{run.id}: {' · '.join(facts)}"
