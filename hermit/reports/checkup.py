"""`doctor` as a routine runs it: with no network, and none of the project's commands."""

from collections.abc import Iterator

from hermit.model.track_record import is_upkeep
from hermit.model.waiting import Reason
from hermit.reports import short_lines
from hermit.reports.activity import sessions_since
from hermit.reports.channel_states import channel_states
from hermit.reports.doctor import examine
from hermit.reports.findings import Finding, Level, warning
from hermit.reports.health import LOOKS_BACK
from hermit.reports.matters import Matter
from hermit.store.installation import recorded
from hermit.store.survey import Survey

# The watcher is the one who asks, and the rest is the operator's choice or passes by itself.
_PASSED_OVER = ("watcher", "lock", Reason.PAUSED, Reason.RATE_LIMITED, Reason.OTHER_DISPATCHER)
_WARNINGS_WHILE_IDLE = ("disk", "channels", "installation")


def checkup(survey: Survey) -> list[Finding]:
    """What is amiss, faults first."""
    passed_over = {*_PASSED_OVER, *([] if recorded(survey.home.private) else ["installation"])}
    found = [*examine(survey.home.root), *_channels(survey)]
    amiss = (x for x in found if x.level is not Level.OK and x.check not in passed_over)
    return sorted(amiss, key=lambda each: each.level is not Level.FAULT)


def _channels(survey: Survey) -> Iterator[Finding]:
    for each in channel_states(survey):
        if each.trouble:
            yield warning("channels", f"{each.name}: {each.trouble}", "hermit channel.test")


def worth_telling(survey: Survey, findings: list[Finding]) -> list[Finding]:
    """A warning about how work would be done waits until some is."""
    sessions = sessions_since(survey, survey.now - LOOKS_BACK).sessions
    if any(not is_upkeep(each.source) for each in sessions):
        return findings
    return [x for x in findings if x.level is Level.FAULT or x.check in _WARNINGS_WHILE_IDLE]


def checkup_lines(title: str, findings: list[Finding]) -> list[str]:
    found = [Matter(kind=x.check, subject=x.level, text=x.message, fix=x.fix) for x in findings]
    lines = short_lines.to_act_on(title, found) or ["Nothing is amiss."]
    return short_lines.joined(lines, ["For every check: hermit doctor"])
