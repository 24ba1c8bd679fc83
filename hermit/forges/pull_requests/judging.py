"""Decides what the checks and reviews of an open pull request mean. It does no I/O."""

import re
from collections.abc import Callable, Collection, Sequence
from datetime import datetime, timedelta
from enum import StrEnum, auto
from typing import NamedTuple

from hermit.forges.base import Check, CheckState, LineComment, PullRequest, Review, Verdict
from hermit.model.fields.time_format import rough_duration
from hermit.model.text import head, quoted, tail

# How long a failure waits for the other checks, so that one round can mend all of them.
PATIENCE = timedelta(minutes=15)
_FOR_REVIEWS, _FOR_CHECKS, _MOST_CHECKS = 12_000, 8_000, 5
_TRIGGER = re.compile(r" \((?:push|pull_request\w*)\)$")  # which Gitea adds to a job's name


class Standing(StrEnum):
    """Where an open pull request stands. These are also the codes of `card.why`."""

    PULL_REQUEST = auto()  # it waits for checks or people
    CHECK_FAILED = auto()  # in a way that another round would not mend
    CHECK_STUCK = auto()  # it has been pending for too long
    MERGEABLE = auto()


class Feedback(NamedTuple):
    """A review by someone who can write to the repository, with its comments on files."""

    review: Review
    lines: Sequence[LineComment] = ()

    @property
    def source(self) -> str:
        return f"review:{self.review.id}"

    @property
    def asks_for_changes(self) -> bool:
        """Return whether the card must answer it.

        A plain comment on a line counts, since nobody can request changes of their own pull
        request, and Hermit often opens it with the operator's token.
        """
        verdict = self.review.verdict
        return verdict is Verdict.CHANGES_REQUESTED or (
            verdict is Verdict.COMMENTED and bool(self.lines)
        )

    def __str__(self) -> str:
        parts = [self.review.text.strip()]
        for path, line, text in self.lines:
            parts.append(f"{path}:{line}: {text.strip()}" if line else f"{path}: {text.strip()}")
        return "\n\n".join(filter(None, parts))


class Facts(NamedTuple):
    """All that is known of an open pull request."""

    pull: PullRequest
    checks: Sequence[Check]
    base_checks: Sequence[Check]  # of the base's last commit, and of the one that it leaves
    reviews: Sequence[Feedback]
    answered: Collection[str]  # the reviews and checks that the card has had already
    waiting_since: datetime  # when the card's last commit was ready to be pushed


class Judgement(NamedTuple):
    """What to do about a pull request: send its card back, or else where it stands."""

    standing: Standing
    cause: str = ""
    reviews: Sequence[Feedback] = ()  # to answer
    checks: Sequence[Check] = ()  # to mend

    @property
    def sends_back(self) -> bool:
        return bool(self.reviews or self.checks)


def source_of_checks(pull: PullRequest) -> str:
    """Return how a card's log names the failed checks of a head. Each head gets one round."""
    return f"checks:{pull.commit}"


def judge(facts: Facts, now: datetime, max_pending: timedelta) -> Judgement:
    """Return what a pull request calls for. A check is stuck once pending for `max_pending`."""
    failed = _with_state(facts.checks, CheckState.FAILED)
    of_base = _names(_with_state(facts.base_checks, CheckState.FAILED))
    own = [each for each in failed if _name(each) not in of_base]
    asking = [each for each in still_asking(facts.reviews) if each.source not in facts.answered]
    to_mend = [] if source_of_checks(facts.pull) in facts.answered else own
    if asking or (to_mend and not _is_too_early(facts, to_mend, now)):
        return Judgement(Standing.PULL_REQUEST, reviews=asking, checks=to_mend)
    pending = _with_state(facts.checks, CheckState.PENDING)
    stuck = [each for each in pending if now - _time_of(each, facts) > max_pending]
    if stuck and not to_mend:
        cause = f"{_listed(stuck)} has been pending for over {rough_duration(max_pending)}"
        return Judgement(Standing.CHECK_STUCK, cause)
    if to_mend or pending:
        return Judgement(Standing.PULL_REQUEST, "its checks are running")
    if own:
        cause = f"{_listed(own)} still fails, and the card's worker has pushed nothing for it"
        return Judgement(Standing.CHECK_FAILED, cause)
    if failed:
        cause = f"{_listed(failed)} fails on {facts.pull.base} too, so the card is not at fault"
        return Judgement(Standing.CHECK_FAILED, cause)
    if stopped := _with_state(facts.checks, CheckState.STOPPED):
        cause = f"{_listed(stopped)} was cancelled, or waits for someone to allow it"
        return Judgement(Standing.CHECK_FAILED, cause)
    by_reviews = _by_reviews(facts)
    if facts.base_checks and not facts.checks:
        if by_reviews.standing is Standing.MERGEABLE:  # the base's checks may be for it alone
            cause = f"it is approved, but has none of the checks that {facts.pull.base} has"
            return Judgement(Standing.CHECK_FAILED, cause)
        return Judgement(Standing.PULL_REQUEST, "no check has started yet")
    return by_reviews


def still_asking(reviews: Sequence[Feedback]) -> list[Feedback]:
    """Return the reviews that ask for changes, apart from those whose author has approved since."""
    asking: list[Feedback] = []
    for each in reviews:
        if each.review.verdict is Verdict.APPROVED:
            asking = [f for f in asking if f.review.author.lower() != each.review.author.lower()]
        elif each.asks_for_changes:
            asking.append(each)
    return asking


def _is_too_early(facts: Facts, failed: Sequence[Check], now: datetime) -> bool:
    """Return whether another check is still running, or one of these on the base."""
    on_base = _names(_with_state(facts.base_checks, CheckState.PENDING)) & _names(failed)
    is_running = on_base or _with_state(facts.checks, CheckState.PENDING)
    return bool(is_running) and now < min(_time_of(each, facts) for each in failed) + PATIENCE


def _time_of(check: Check, facts: Facts) -> datetime:
    """Return when a check got its state. GitHub may give no time for one that never started."""
    return check.at or facts.waiting_since


def _by_reviews(facts: Facts) -> Judgement:
    """Judge a green pull request. An approval counts only for the commit that it was given for."""
    decided = (f.review for f in facts.reviews if f.review.verdict is not Verdict.COMMENTED)
    latest = {review.author.lower(): review for review in decided}.values()
    if against := [each.author for each in latest if each.verdict is Verdict.CHANGES_REQUESTED]:
        return Judgement(Standing.PULL_REQUEST, f"{', '.join(against)} has yet to review it again")
    if facts.pull.is_draft:
        return Judgement(Standing.PULL_REQUEST, "it is a draft")
    if approvers := [each.author for each in latest if each.commit == facts.pull.commit]:
        return Judgement(Standing.MERGEABLE, f"it is green, and approved by {', '.join(approvers)}")
    return Judgement(Standing.PULL_REQUEST, "nobody has approved its last commit yet")


def _with_state(checks: Sequence[Check], state: CheckState) -> list[Check]:
    return [each for each in checks if each.state is state]


def _name(check: Check) -> str:
    return _TRIGGER.sub("", check.name)


def _names(checks: Sequence[Check]) -> set[str]:
    return set(map(_name, checks))


def _listed(checks: Sequence[Check]) -> str:
    return "the check " + head(", ".join(each.name for each in checks), 200)


def reasons_text(judgement: Judgement, log_of: Callable[[Check], str]) -> str:
    """Return what a card's worker reads of the reviews to answer and the checks to mend."""
    reviews = "\n\n".join(
        f"{each.review.author} asks for changes to the pull request:\n{quoted(str(each))}"
        for each in judgement.reviews
    )
    if len(reviews) > _FOR_REVIEWS:
        cut = "[The rest of the review did not fit. Say in your summary which comments you had.]"
        reviews = f"{head(reviews, _FOR_REVIEWS)}\n{cut}"
    parts, shown = [reviews], judgement.checks[:_MOST_CHECKS]
    for check in shown:
        share = _FOR_CHECKS // len(shown)
        text, log = head(check.text.strip(), share // 3), log_of(check).strip()
        lines = [f"The check `{head(check.name, 200)}` fails on the pull request."]
        lines += [quoted(text)] if text else []
        lines += ["The end of its log:", tail(quoted(log), share - len(text))] if log else []
        parts.append("\n".join(lines))
    if more := judgement.checks[_MOST_CHECKS:]:
        parts.append(f"So does {_listed(more)}.")
    return "\n\n".join(filter(None, parts))
