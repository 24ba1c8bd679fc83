"""What the sessions have cost. Their files are the only books."""

from datetime import date, timedelta

from hermit.model.purse import Purse, spent_by_day
from hermit.store.ended_sessions import Ended, ended_since
from hermit.store.survey import Survey


def books_since(survey: Survey, day: date) -> Ended:
    """Also of sessions that began a little earlier, and may have run into that day."""
    longest = timedelta(days=2, seconds=survey.board.config.max_runtime)
    return ended_since(survey, day - min(longest, day - date.min), only_paid=True)


def purse_of(survey: Survey) -> Purse:
    config = survey.board.config
    today = survey.now.astimezone(config.zone).date()
    since = min(period.first_day(today) for period in config.budget.caps)
    sessions = [each for each in books_since(survey, since).sessions if not each.is_imported]
    in_sight = {run.id for run in survey.home.runs.all()} | survey.board.live.keys()
    return Purse(
        budget=config.budget,
        timezone=config.timezone,
        grants=survey.home_record.grants,
        spent=spent_by_day(sessions, config.zone),
        counted=tuple(each.id for each in sessions if each.id in in_sight),
    )
