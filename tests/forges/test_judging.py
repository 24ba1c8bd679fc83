"""What the checks and reviews of a pull request call for, with the time passed in."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermit.forges.base import (
    Check,
    CheckState,
    Head,
    LineComment,
    PullRequest,
    PullState,
    Review,
    Verdict,
)
from hermit.forges.pull_requests.judging import Facts, Feedback, judge, reasons_text
from hermit.workers.briefs.brief import LIMITS

NOW = datetime(2030, 1, 1, tzinfo=UTC)
PULL = PullRequest("1", "url", PullState.OPEN, Head("a/b", "hermit/x"), "head", "main", False)
MAX_PENDING = timedelta(hours=2)


def check(state, name="ci", text="", at=NOW):
    return Check("1", name, CheckState(state), text, "", at)


def review(verdict, by="a", commit="head", lines=(), id="1"):
    return Feedback(Review(id, by, Verdict(verdict), commit, "text"), lines)


def judged(checks=(), base=(), reviews=(), answered=(), minutes=0, pull=PULL):
    facts = Facts(pull, checks, base, reviews, answered, NOW)
    judgement = judge(facts, NOW + timedelta(minutes=minutes), MAX_PENDING)
    return "sent back" if judgement.sends_back else f"{judgement.standing}: {judgement.cause}"


LINE = [LineComment("a.py", 1, "No")]
APPROVED, FAILED, PASSED = [review("approved")], [check("failed")], [check("passed")]
PENDING = [check("pending", "slow")]


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"checks": FAILED}, "sent back"),
        ({"checks": [*FAILED, check("pending", "slow")]}, "are running"),
        ({"checks": [*FAILED, check("pending", "slow")], "minutes": 16}, "sent back"),
        ({"checks": [check("failed", at=None), *PENDING], "minutes": 16}, "sent back"),
        ({"checks": PENDING, "minutes": 119}, "pull_request: its checks are running"),
        ({"checks": PENDING, "minutes": 121}, "check_stuck: the check slow has been pending"),
        ({"checks": [check("pending", at=None)], "minutes": 121}, "for over 2h"),
        ({"checks": [check("pending", at=NOW + MAX_PENDING)], "minutes": 121}, "are running"),
        ({"checks": [*FAILED, *PENDING], "minutes": 121}, "sent back"),
        ({"checks": [*FAILED, *PENDING], "answered": ["checks:head"], "minutes": 121}, "stuck"),
        ({"checks": FAILED, "base": [check("pending")]}, "are running"),
        ({"checks": FAILED, "base": [check("failed", "other")]}, "sent back"),
        (
            {
                "checks": [check("failed", "t (pull_request)")],
                "base": [check("failed", "t (push)")],
            },
            "too",
        ),
        ({"checks": FAILED, "answered": ["checks:head"]}, "still fails"),
        ({"checks": FAILED, "answered": ["checks:older"]}, "sent back"),
        ({"checks": [check("stopped")], "reviews": APPROVED}, "was cancelled"),
        ({"reviews": APPROVED}, "mergeable"),
        ({"base": PASSED}, "no check has started"),
        ({"reviews": APPROVED, "base": PASSED}, "check_failed: it is approved, but has none"),
        ({"reviews": [review("commented", lines=LINE), *APPROVED]}, "mergeable"),
        ({"reviews": [*APPROVED, review("commented", lines=LINE)]}, "sent back"),
        ({"reviews": [review("changes_requested", "b"), *APPROVED]}, "sent back"),
        ({"reviews": APPROVED, "pull": PULL._replace(is_draft=True)}, "draft"),
        ({"reviews": [review("approved", commit="older")]}, "nobody has approved"),
        ({"reviews": [review("approved", lines=LINE)]}, "mergeable"),
        ({"reviews": [review("commented", lines=LINE)]}, "sent back"),
        ({"reviews": [*APPROVED, review("commented")]}, "mergeable"),
        (
            {"reviews": [review("changes_requested"), *APPROVED], "answered": ["review:1"]},
            "mergeable",
        ),
        (
            {"reviews": [review("changes_requested", "b"), *APPROVED], "answered": ["review:1"]},
            "b has yet",
        ),
    ],
)
def test_each_case(facts, words):
    assert words in judged(**facts)


_CHECKS = st.lists(
    st.builds(check, st.sampled_from(CheckState), st.sampled_from("abc")), max_size=3
)
_REVIEWS = st.builds(review, *map(st.sampled_from, (Verdict, "ab", ["head", "older"])))


@given(
    _CHECKS,
    _CHECKS,
    st.lists(_REVIEWS, max_size=3),
    st.sets(st.sampled_from(["review:1", "checks:head"])),
)
def test_it_is_mergeable_only_if_green_and_approved_at_this_head(checks, base, reviews, answered):
    if judged(checks, base, reviews, answered).startswith("mergeable"):
        assert {each.state for each in checks} <= {CheckState.PASSED}
        assert any(r.review[2:4] == (Verdict.APPROVED, "head") for r in reviews)


def test_the_reasons_keep_the_end_of_each_log_and_fit_a_brief():
    checks = [check("failed", f"job-{n}", "text\n" * 5_000) for n in range(7)]
    asking = review("changes_requested", lines=LINE * 3_000)
    judgement = judge(Facts(PULL, checks, (), [asking], (), NOW), NOW, MAX_PENDING)
    text = reasons_text(judgement, lambda each: "noise\n" * 9_000 + f"end of {each.name}")

    assert all(f"end of job-{n}" in text for n in range(5)) and "job-5, job-6" in text
    assert "did not fit" in text and len(text) + 2 * text.count("\n") < LIMITS["rejections"]
