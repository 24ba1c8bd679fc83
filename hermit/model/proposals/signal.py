"""The signal: the figure that is measured to tell whether an accepted proposal helped."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta, tzinfo
from enum import StrEnum, auto
from itertools import islice
from typing import Any

from hermit.model.cards.card import OWN_SOURCES, Entry
from hermit.model.cards.events import BLAMELESS, FAILURES, FINISHED, EventType, Stage, Status
from hermit.model.errors import Unreadable
from hermit.model.fields import time_format
from hermit.model.fields.field_types import Choice, Integer, Name, Text, key
from hermit.model.fields.records import record
from hermit.model.proposals.corrections import sends_work_back
from hermit.model.sessions.session import Session

LOOKS_BACK = timedelta(days=30)  # how long before a change its sessions count as the baseline
_SAMPLE_BEFORE = 20  # a rare failure would not show among as few sessions as are waited for
_LEAST_GAIN = 0.2  # less than this could be chance
_FAILED = FAILURES | {EventType.PROTOCOL_VIOLATION, EventType.GAVE_UP, EventType.OVER_BUDGET}
_DISCARDED = (EventType.CANCELLED, EventType.PULL_REQUEST_CLOSED)


class Measure(StrEnum):
    """The quantities that a signal can measure."""

    COST = auto()
    FAILURE_RATE = auto()
    DURATION = auto()
    ERROR = auto()
    SENT_BACK = auto()


class Acceptance(StrEnum):
    """What became of the work that a session completed."""

    KEPT = auto()
    IN_REVIEW = auto()
    SENT_BACK = auto()


def acceptance_of(session: Session, entry: Entry | None) -> Acceptance:
    """Return what became of a session's work, according to its card's log.

    Work that was cancelled before it was done, or whose pull request was closed, was sent back too.
    """
    if entry is None or session.id not in entry.card.work_sessions:
        return Acceptance.KEPT
    latest, was_done = None, False
    for event in entry.card.log:
        if event.event is EventType.CLAIMED and event.stage is None:
            latest, was_done = event.session, False
        was_done |= event.to is Status.DONE
        is_discarded = event.event in _DISCARDED and not was_done
        # A verifier's session logs a rejection too, which is of other work.
        if latest == session.id != event.session and (sends_work_back(event) or is_discarded):
            return Acceptance.SENT_BACK
    tally = entry.tally
    is_awaited = entry.status is Status.REVIEW or tally.stage is Stage.REVIEW
    is_open = entry.status not in FINISHED and (is_awaited or tally.follows_pull_request)
    return Acceptance.IN_REVIEW if is_open and latest == session.id else Acceptance.KEPT


class _Measure(Choice):
    """A field type for a `Measure`, which accepts spaces or dashes for its underscore."""

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        return super().parse("_".join(typed.replace("-", " ").split()), zone)


@record
class Signal:
    """The figure that a proposal should lower, and the sessions in which to measure it."""

    measure: Measure = key(_Measure(Measure), "What should go down, as a mean of sessions.")
    error: str | None = key(Text(), "For `error`: the words to look for.", None)
    sessions: int = key(
        Integer(), "How many sessions after the change to measure.", 5, minimum=1, maximum=1000
    )
    source: str | None = key(Name(), "Only cards made by this, such as routine:NAME.", None)
    profile: str | None = key(Name(), "Only sessions of this profile.", None)
    card: str | None = key(Name(), "Only cards whose id holds this.", None)

    def check(self) -> None:
        """Raise `Unreadable` unless `error` is given exactly when the measure is `error`."""
        if self.measure is Measure.ERROR and not self.error:
            raise Unreadable("say which error to count: add `error: WORDS`")
        if self.error and self.measure is not Measure.ERROR:
            raise Unreadable("`error` has no effect here; remove it, or write `measure: error`")

    def figure(self, session: Session, acceptance: Acceptance = Acceptance.KEPT) -> float | None:
        """Return this signal's value for one session, or None if the session does not count."""
        if session.ended_at is None or not self.matches(session):
            return None
        match self.measure:
            case Measure.SENT_BACK:
                is_own = session.is_chat or session.source in OWN_SOURCES
                has_result = session.outcome is EventType.COMPLETED and not is_own
                return float(acceptance is Acceptance.SENT_BACK) if has_result else None
            case Measure.COST:
                return session.cost_usd
            case Measure.DURATION:
                return (session.ended_at - session.started_at).total_seconds()
            case Measure.FAILURE_RATE:
                return float(session.outcome in _FAILED)
            case Measure.ERROR:
                return float(_plain(self.error or "") in _plain(_error_text(session)))

    def matches(self, session: Session) -> bool:
        """Return whether a session is of the kind that this signal is measured in."""
        return (
            session.stage is Stage.WORK
            and session.outcome not in BLAMELESS
            and self.profile in (None, session.profile)
            and self.source in (None, *session.source.lower().split("/"))
            and (self.card or "") in session.card.lower()
        )

    def format_value(self, figure: float | None) -> str:
        """Format a value of this signal as dollars, a duration or a percentage."""
        if figure is None:
            return "unknown"
        if self.measure is Measure.COST:
            return f"${figure:,.2f}" if figure >= 0.1 else f"${figure:.4f}"
        if self.measure is Measure.DURATION:
            return time_format.format_duration(round(figure, None if figure >= 10 else 1))
        return f"{figure:.0%}"

    @property
    def label(self) -> str:
        """Return the signal's name for a reader, such as `mean cost`."""
        if self.measure is Measure.ERROR:
            return f"sessions with {_plain(self.error or '')!r}"
        if self.measure is Measure.SENT_BACK:
            return "work sent back"
        return "failure rate" if self.measure is Measure.FAILURE_RATE else f"mean {self.measure}"


def _error_text(session: Session) -> str:
    """Return the text of a session in which to search for an error.

    The summary counts only for a failure, as a session that succeeds may say which error it
    avoided.
    """
    output = session.summary if session.outcome in _FAILED else None
    return "\n".join(filter(None, (session.error, output, *session.blockers, *session.denials)))


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


@record
class Measurement:
    """A signal's mean before and after a proposal's change."""

    before: float | None
    after: float | None
    counted: int  # sessions since the change
    wanted: int  # how many such sessions the signal asks for

    @property
    def is_complete(self) -> bool:
        return self.counted >= self.wanted

    @property
    def helped(self) -> bool:
        """Return whether the figure fell by a fifth or more or, with no baseline, is now zero."""
        if self.before is None or self.after is None:
            return self.after == 0
        return self.before > 0 and round(self.after / self.before, 9) <= 1 - _LEAST_GAIN


def measure(
    signal: Signal,
    sessions: Iterable[Session],
    changed_at: datetime,
    card_of: Callable[[Session], Entry | None],
) -> Measurement:
    """Compute a signal's mean over the sessions before `changed_at`, and over those after.

    A session that began before the change counts as before it, whenever it ended. `card_of` is
    asked only about as many sessions as are needed, since it may read a file.
    """

    def figures(chosen: Iterable[Session]) -> Iterator[float]:
        for session in chosen:
            entry = card_of(session) if session.outcome is EventType.COMPLETED else None
            acceptance = acceptance_of(session, entry)
            figure = signal.figure(session, acceptance)
            if figure is not None and _can_decide(signal, session, acceptance):
                yield figure

    measured = (each for each in sessions if signal.figure(each) is not None)
    matching = sorted(measured, key=lambda each: (each.started_at, each.id))
    earlier = [each for each in matching if changed_at - LOOKS_BACK <= each.started_at < changed_at]
    later = (each for each in matching if each.started_at >= changed_at)
    before = list(islice(figures(reversed(earlier)), max(signal.sessions, _SAMPLE_BEFORE)))
    after = list(islice(figures(later), signal.sessions))
    return Measurement(
        before=_mean(before),
        after=_mean(after),
        counted=len(after),
        wanted=signal.sessions,
    )


def _can_decide(signal: Signal, session: Session, acceptance: Acceptance) -> bool:
    """Return whether a session may count towards a verdict, given what became of its work.

    Work that was sent back, and the session that redid it, count only for `sent_back`, since work
    that is cheap or quick because it is wrong shows no gain. Work in review may yet be sent back.
    """
    if signal.measure is Measure.SENT_BACK:
        return acceptance is not Acceptance.IN_REVIEW
    return acceptance is Acceptance.KEPT and session.sent_back is None


def _mean(figures: list[float]) -> float | None:
    return sum(figures) / len(figures) if figures else None
