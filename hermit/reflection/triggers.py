"""Finds the patterns in recent sessions that are worth a reflection.

Most of the time there is none, and no model is called.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import field
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from hermit.budget.cost_drivers import spikes
from hermit.budget.costs import charges_of
from hermit.model.cards.card import OWN_SOURCES, Entry
from hermit.model.cards.events import FAILURES, EventType, Stage
from hermit.model.fields.field_types import Integer, MapOf, Time, key
from hermit.model.fields.past_times import is_ahead
from hermit.model.fields.records import record
from hermit.model.fields.time_format import dollars
from hermit.model.proposals.evidence import masked, share_words, words_in
from hermit.model.proposals.proposal import ProposalEntry, ProposalEventType
from hermit.model.sessions.session import Session
from hermit.model.text import counted, last_line, one_line
from hermit.reflection.repeated_jobs import (
    LEAST_REPEATS,
    MOST_COMPARED,
    Job,
    account_of,
    is_by_hand,
)
from hermit.workers.briefs.reflection import LOOKS_BACK

_FIRST_DAYS = timedelta(days=3)
_DAY, _WEEK = timedelta(days=1), timedelta(days=7)
_LESSONS_AT_ONCE = _CORRECTIONS_AT_ONCE = 3
_LEAST_SPIKE = 1.0  # dollars
_SPIKE, _PROCEDURE, _JOB = "spike ", "procedure ", "job "
_WENT_WRONG = FAILURES | {EventType.PROTOCOL_VIOLATION, EventType.OVER_BUDGET}


@record
class LastReflection:
    """When the last reflection began, and which patterns reflections have been shown.

    Losing this record costs one extra reflection.
    """

    at: datetime | None = key(Time(), "When the last one began.", None)
    shown: dict[str, int] = key(MapOf(Integer()), "In how many sessions each pattern was.", {})


class ReflectionTrigger(NamedTuple):
    """A reason to reflect, with the sessions that show it."""

    text: str
    sessions: Sequence[Session] = ()
    pattern: str | None = None  # a key that identifies the pattern across reflections
    is_pressing: bool = True  # whether it starts a reflection before the daily routine does
    repeats: Sequence[Job] = ()  # each time that a job was done, if that is the reason

    @property
    def is_repeated_work(self) -> bool:
        """Return whether its sessions did the same thing, which could be a skill or a flow."""
        return (self.pattern or "").startswith((_PROCEDURE, _JOB))


@record
class RecentWork:
    """The recent sessions, proposals and settings in which triggers are looked for."""

    sessions: Sequence[Session]  # ended, oldest first
    proposals: Sequence[ProposalEntry]
    thinkers: frozenset[str]  # the profiles that read a brief
    reflected: LastReflection
    least: int  # sessions that a pattern needs
    now: datetime
    zone: tzinfo | None
    cards: Mapping[str, Entry] = field(default_factory=dict)  # those of the latest sessions
    repeats: Sequence[Sequence[Job]] = ()  # the jobs that were done at least three times
    corrected_at: Sequence[datetime] = ()  # when the operator corrected the agent in a chat

    @property
    def work(self) -> list[Session]:
        """Return the sessions apart from Hermit's own upkeep, which would trigger itself."""
        return [each for each in self.sessions if each.source not in OWN_SOURCES]

    @property
    def agent_work(self) -> list[Session]:
        """Return the sessions of `work` whose worker read a brief, apart from chats."""
        return [each for each in self.work if each.profile in self.thinkers and not each.is_chat]

    def is_new(self, moment: datetime | None) -> bool:
        """Return whether a time is later than the last reflection."""
        return moment is not None and (self.reflected.at is None or moment > self.reflected.at)


def current_triggers(past: RecentWork) -> list[ReflectionTrigger]:
    """Return every current reason to reflect.

    There is none in a home where only shell cards have run, since its owner has not asked for a
    model.
    """
    sessions, agent_work = past.work, past.agent_work
    if not (agent_work or past.corrected_at):
        return []
    found = [*_chat_corrections(past)]
    found += [each for each in _patterns(past) if _has_grown(past, each)]
    found += [*_spikes(past, sessions), *_verdicts(past), *_lessons(past, agent_work)]
    return [*found, *_by_the_calendar(past, agent_work)]


def after_showing(past: RecentWork, shown: Iterable[ReflectionTrigger]) -> LastReflection:
    """Return the record to save once a reflection has been shown these triggers.

    A pattern that has died out is forgotten, so that it is noticed early if it comes back.
    """
    counts = {each.pattern: len(each.sessions) for each in shown if each.pattern}
    alive = {each.pattern for each in _patterns(past)}
    earlier = past.reflected.shown.items()
    kept = {name: n for name, n in earlier if name in alive or name.startswith(_SPIKE)}
    return LastReflection(at=past.now, shown=dict(list((kept | counts).items())[-200:]))


def _patterns(past: RecentWork) -> list[ReflectionTrigger]:
    agent_work = past.agent_work
    repeated = [*_jobs(past), *_procedures(past, agent_work)]
    return [
        *_repeated_errors(past.work),
        *_corrected_skills(agent_work),
        *repeated,
        *_sent_back(agent_work),
    ]


def _has_grown(past: RecentWork, trigger: ReflectionTrigger) -> bool:
    """Return whether a pattern has enough sessions, including a new one, to be shown.

    A pattern that was shown before must have doubled, or a lasting fault would cost a reflection
    every day.
    """
    least = max(past.least, 2, 2 * past.reflected.shown.get(trigger.pattern or "", 0))
    return len(trigger.sessions) >= least and past.is_new(trigger.sessions[-1].ended_at)


def _repeated_errors(sessions: Sequence[Session]) -> Iterator[ReflectionTrigger]:
    """Yield a trigger for each error or denied call, with the sessions that met it."""
    by_words: dict[str, dict[str, Session]] = defaultdict(dict)
    examples = {}
    for session in sessions:
        error = session.error if session.outcome in _WENT_WRONG else None
        for text in filter(None, (error and last_line(error), *session.denials)):
            by_words[masked(text)][session.id] = session
            examples[masked(text)] = text
    for words, group in by_words.items():
        text = f"{len(group)} sessions met this: {one_line(examples[words], 200)}"
        yield ReflectionTrigger(text, list(group.values()), f"trouble {words[:200]}")


def _corrected_skills(sessions: Sequence[Session]) -> Iterator[ReflectionTrigger]:
    """Yield a trigger for each skill that was corrected.

    A skill counts as corrected when its session left a lesson, or its work was sent back.
    """
    used: Mapping[str, set[str]] = defaultdict(set)  # by card
    by_skill = defaultdict(list)
    for session in sessions:
        earlier = used[session.card] if session.sent_back else set()
        for skill in {*earlier, *(session.skills if session.lessons else ())}:
            by_skill[skill].append(session)
        used[session.card].update(session.skills)
    for skill, group in by_skill.items():
        text = f"the skill {skill} was corrected in {len(group)} sessions"
        yield ReflectionTrigger(text, group, f"skill {skill}")


def _sent_back(sessions: Sequence[Session]) -> Iterator[ReflectionTrigger]:
    """Yield a trigger with one session for each card whose work was sent back."""
    redone = {each.card: each for each in sessions if each.sent_back}
    group = [each for each in sessions if redone.get(each.card) is each]
    if group:
        text = f"the work of {len(group)} cards was sent back"
        yield ReflectionTrigger(text, group, "sent back", is_pressing=False)


def _chat_corrections(past: RecentWork) -> Iterator[ReflectionTrigger]:
    """Yield a trigger if the operator has corrected the agent in a chat since the last reflection.

    Its sessions are the last few of the day before each correction, which may be about one of them.
    """
    new = [at for at in past.corrected_at if past.is_new(at) and not is_ahead(at, past.now)]
    work = [each for each in past.work if not each.is_chat and each.stage is Stage.WORK]
    before = ([each for each in work if at - _DAY < each.started_at < at][-3:] for at in new)
    sessions = {each.id: each for latest in before for each in latest}
    if new:
        text = f"{counted(len(new), 'new message')} in the chat may correct a result"
        is_pressing = len(new) >= _CORRECTIONS_AT_ONCE
        yield ReflectionTrigger(text, list(sessions.values()), is_pressing=is_pressing)


def _jobs(past: RecentWork) -> Iterator[ReflectionTrigger]:
    """Yield a trigger for each job that was done at least three times, and could be a flow."""
    for jobs in past.repeats:
        text = f"one job was done {len(jobs)} times: {one_line(jobs[-1].steps[-1].card.title, 200)}"
        sessions, name = [each.last_session for each in jobs], _name_of(past, _JOB, jobs[0].asked)
        yield ReflectionTrigger(text, sessions, name, is_pressing=False, repeats=jobs)


def _procedures(past: RecentWork, sessions: Sequence[Session]) -> Iterator[ReflectionTrigger]:
    """Yield a trigger for each group of cards whose work was described in similar words.

    Work from a routine, a watch, a flow or a skill is left out, since it is already a procedure. So
    is that of a repeated job, which has a trigger of its own.
    """
    groups: list[tuple[frozenset[str], dict[str, Session]]] = []
    in_jobs = {card for jobs in past.repeats for job in jobs for card in job.sessions}
    for session in sessions[-MOST_COMPARED:]:
        words, is_covered = account_of(session), session.skills or session.card in in_jobs
        if words and is_by_hand(session, past.cards) and not is_covered:
            group = next((each for first, each in groups if share_words(first, words)), None)
            if group is None:
                groups.append((words, group := {}))
            group[session.card] = session
    for words, group in groups:
        if len(group) >= LEAST_REPEATS:
            text = f"{len(group)} cards were done in much the same way"
            name = _name_of(past, _PROCEDURE, words)
            yield ReflectionTrigger(text, list(group.values()), name, is_pressing=False)


def _name_of(past: RecentWork, kind: str, words: frozenset[str]) -> str:
    """Return the key of a procedure's or a job's pattern, reusing that of a similar earlier one.

    The key then outlasts the session whose words it was made from.
    """
    known = (name for name in past.reflected.shown if name.startswith(kind))
    same = (name for name in known if share_words(words, words_in(name.removeprefix(kind))))
    return next(same, (kind + " ".join(sorted(words))).strip())


def _spikes(past: RecentWork, sessions: Sequence[Session]) -> Iterator[ReflectionTrigger]:
    """Yield a trigger for each new day that cost far more than usual."""
    since = (past.now - LOOKS_BACK).astimezone(past.zone).date()
    charges = charges_of(sessions, since, past.zone)
    for day, usual in spikes(charges):
        of_day = {c.session.id: c.session for c in charges if c.usage.day.isoformat() == day.name}
        is_new = any(past.is_new(each.ended_at) for each in of_day.values())
        name = _SPIKE + day.name
        if is_new and day.known_usd >= _LEAST_SPIKE and name not in past.reflected.shown:
            dearest = sorted(of_day.values(), key=lambda each: each.cost_usd or 0.0)[-5:]
            text = f"{day.name} cost {dollars(day.known_usd)}, and a usual day {dollars(usual)}"
            yield ReflectionTrigger(text, dearest, name)


def _verdicts(past: RecentWork) -> Iterator[ReflectionTrigger]:
    """Yield a trigger for each proposal that has newly been found not to help."""
    for filed in past.proposals:
        verdict = filed.proposal.verdict
        if verdict and verdict.event is ProposalEventType.DID_NOT_HELP and past.is_new(verdict.at):
            yield ReflectionTrigger(f"{filed.id} did not help: {one_line(verdict.text or '', 200)}")


def _lessons(past: RecentWork, sessions: Sequence[Session]) -> Iterator[ReflectionTrigger]:
    """Yield a trigger if sessions have left new lessons since the last reflection."""
    taught = [each for each in sessions if each.lessons]
    old = (each for each in taught if not past.is_new(each.ended_at))
    seen = Counter(words for each in old for words in set(map(masked, each.lessons)))
    # A routine may leave one lesson at every run. Once that could be proposed, it is no news.
    fresh = (each for each in taught if past.is_new(each.ended_at))
    new = [s for s in fresh if any(seen[masked(lesson)] < past.least for lesson in s.lessons)]
    if new and len(taught) >= past.least:
        text = f"{len(new)} of these sessions left new lessons"
        yield ReflectionTrigger(text, taught, is_pressing=len(new) >= _LESSONS_AT_ONCE)


def _by_the_calendar(past: RecentWork, sessions: Sequence[Session]) -> Iterator[ReflectionTrigger]:
    """Yield a trigger if there is new work in the home's first days, or after a week."""
    new = [each for each in sessions if past.is_new(each.ended_at)]
    if len(new) >= max(past.least, LEAST_REPEATS):
        if past.now - past.sessions[0].started_at < _FIRST_DAYS:
            yield ReflectionTrigger(
                "these are the home's first days of work", new, is_pressing=False
            )
        elif past.now - (past.reflected.at or past.sessions[0].started_at) >= _WEEK:
            yield ReflectionTrigger("a week has passed", new, is_pressing=False)
