"""Takes each card that has a pull request one step on, by what the forge and the remote say."""

from contextlib import suppress
from datetime import timedelta

from hermit.actions.commands import change
from hermit.forges import comments
from hermit.forges.base import (
    Check,
    CheckState,
    Comment,
    Declined,
    PullRequest,
    PullState,
    RateLimited,
    Unavailable,
    Verdict,
)
from hermit.forges.git_remote import BaseGone
from hermit.forges.poll import Poll, current, has_moved
from hermit.forges.pull_requests import endings, judging, publishing
from hermit.forges.pull_requests.bases import Bases
from hermit.forges.pull_requests.judging import Facts, Feedback, Judgement, Standing
from hermit.model.cards.branches import branch_of
from hermit.model.cards.card import Entry
from hermit.model.cards.events import WATCHER, Event, EventType, Stage, Status
from hermit.model.errors import Refusal
from hermit.model.rules.completions import has_round_left
from hermit.model.rules.why import NOTHING
from hermit.projects.git.tree_merge import merge_commits
from hermit.store.local.forge_status import PullRequestStatus, key_of
from hermit.store.transaction.draft import Draft


def follow_all(poll: Poll, cards: list[Entry], statuses: dict[str, PullRequestStatus]) -> None:
    """Follow the pull requests of these cards, and put what each waits for in `statuses`.

    Trouble with one card is that card's status. An outage ends the poll.
    """
    bases = Bases(poll)
    for entry in sorted(cards, key=lambda each: each.tally.to_push is None):
        try:
            status = _PullRequestCard(poll, entry, bases).follow()
        except Unavailable:
            raise
        except Refusal as refusal:
            status = _trouble(entry, refusal)
        statuses.pop(key_of(entry), None)
        statuses |= {key_of(entry): status} if status else {}


def _trouble(entry: Entry, refusal: Refusal) -> PullRequestStatus:
    cause, _, fix = str(refusal).rpartition("; ")
    what = "it cannot be pushed" if entry.tally.to_push else entry.tally.pull_request
    return PullRequestStatus(
        code="forge_refused",
        cause=f"{what}: {cause or fix}",
        fix=fix if cause else "mend that, and Hermit tries again",
        needs_operator=True,
    )


class _PullRequestCard:
    """One card during one poll."""

    def __init__(self, poll: Poll, entry: Entry, bases: Bases) -> None:
        self._poll, self._entry, self._bases = poll, entry, bases
        self._forge, self._repo = poll.forge, poll.repo

    def follow(self) -> PullRequestStatus | None:
        """Do what the card's pull request calls for, and return what it waits for, if it does."""
        poll, entry, tally = self._poll, self._entry, self._entry.tally
        pull = self._pull_request() if tally.pushed else None
        if pull and self._is_merged(pull):
            self._record_merge(pull)
        elif pull and pull.state is PullState.CLOSED and tally.follows_pull_request:
            endings.record_closing(poll, entry, pull)
        elif pull and pull.state is PullState.OPEN and tally.pull_request_closed:
            endings.record_reopening(poll, entry)
        elif tally.to_push:
            self._publish(pull)
        elif pull and pull.state is PullState.CLOSED:
            cause, fix = f"{pull.url} was closed", f"hermit card.land {entry.id}, or card.archive"
            code = EventType.PULL_REQUEST_CLOSED
            return PullRequestStatus(code=code, cause=cause, fix=fix, needs_operator=True)
        elif pull and tally.follows_pull_request:
            return self._while_open(pull)
        return None

    def _publish(self, pull: PullRequest | None) -> None:
        entry, bases = self._entry, self._bases
        is_open = pull and pull.state is PullState.OPEN
        base = bases.named(pull.base) if pull and is_open else bases.of_card(entry)
        try:
            bases.tip(base)
        except BaseGone:
            fix = f"hermit card.edit {entry.id} --base BRANCH, and hermit card.land {entry.id}"
            raise Refusal(f"the remote no longer has its base, {base}; {fix}") from None
        publishing.publish(self._poll, entry, base)

    def _pull_request(self) -> PullRequest:
        pull = self._forge.pull((self._entry.tally.pull_request or "").rpartition("/")[2])
        names = (pull.head.repository.lower(), pull.head.branch)
        own = (self._poll.location.head_repository.lower(), branch_of(self._entry).name)
        # An ended one may have forgotten its branch. Nothing is done to it.
        if names != own and (pull.state is PullState.OPEN or pull.head.branch not in ("", own[1])):
            raise Refusal(f"it is not from {':'.join(own)}; check the project's `forge`")
        return pull

    def _is_merged(self, pull: PullRequest) -> bool:
        """Return whether it is merged, even by a push that the forge has not taken for a merge."""
        if pull.state is PullState.MERGED:
            return True
        base = self._bases.named(pull.base)
        try:
            tip = self._bases.tip(base) if pull.state is PullState.OPEN else self._bases.fetch(base)
        except BaseGone:
            return False
        repo = self._repo
        if not (repo.commit(pull.commit) and endings.base_has(repo, tip, pull.commit)):
            return False
        # Someone may have reset the branch to the base, which then has none of the card's work.
        pushed = repo.commit(self._entry.tally.pushed or "")
        if pushed and repo.contains(tip, pull.commit):
            return endings.base_has(repo, tip, pushed)
        return True

    def _record_merge(self, pull: PullRequest) -> None:
        base = self._bases.named(pull.base)
        try:
            self._bases.fetch(base)  # the merge may have come after the last fetch
        except BaseGone:  # it has been deleted since
            base = self._bases.of_card(self._entry)
        endings.record_merge(self._poll, self._entry, pull, base)

    def _follow_base(self, pull: PullRequest) -> None:
        """Give the card its pull request's base, which may have been renamed, or changed there."""
        seen, bases = self._entry, self._bases
        own = bases.named(seen.card.base) if seen.card.base else bases.of_card(seen)
        if own == bases.named(pull.base):
            return

        def work(draft: Draft) -> None:
            entry, text = current(draft, seen), f"base, since {pull.url} goes into {pull.base}"
            if entry and not entry.session:
                edited = Event(at=draft.now, event=EventType.EDITED, by=WATCHER, text=text)
                draft.log(entry, edited, base=pull.base)

        change(self._poll.home, work)

    def _while_open(self, pull: PullRequest) -> PullRequestStatus | None:
        poll, entry = self._poll, self._entry
        self._follow_base(pull)
        reviews = self._reviews(pull)
        self._take_comments(pull, reviews)
        if not entry.waits_on_forge:
            return None
        base = self._bases.tip(self._bases.named(pull.base))
        fetched = self._repo.commit(f"refs/remotes/{poll.remote.names.push}/{pull.head.branch}")
        if pull.commit != fetched:  # one of the two has yet to see a push
            return None
        if merge_commits(self._repo, base, pull.commit).conflicts:
            publishing.land_again(poll, entry)
            return None
        checks = self._forge.checks(pull.commit)
        base_checks, arrival = self._base_checks(pull, base, checks), entry.tally.arrival
        assert arrival
        facts = Facts(pull, checks, base_checks, reviews, comments.sources_in(entry), arrival.at)
        max_pending = timedelta(seconds=poll.settings.max_pending)
        judgement = judging.judge(facts, poll.state.now, max_pending)
        if judgement.sends_back:
            self._send_back(pull, judgement)
            return None
        if judgement.standing is Standing.MERGEABLE and poll.settings.merge:
            return self._merge(pull)
        return _status(pull, judgement, entry)

    def _reviews(self, pull: PullRequest) -> list[Feedback]:
        """Return the reviews that count. Only the new ones come with their comments on files."""
        known, found = comments.sources_in(self._entry), []
        for review in self._forge.reviews(pull.id):
            if not self._poll.is_trusted(review.author):
                continue
            is_new = Feedback(review).source not in known
            lines = self._forge.line_comments(pull.id, review) if is_new else []
            lines = [each._replace(text=comments.visible(each.text)) for each in lines]
            found.append(Feedback(review._replace(text=comments.visible(review.text)), lines))
        return found

    def _take_comments(self, pull: PullRequest, reviews: list[Feedback]) -> None:
        """Add the comments to the card, and the reviews that ask for nothing. None starts work."""
        now, asking = self._poll.state.now, judging.still_asking(reviews)
        remarks = (each for each in reviews if each not in asking)
        written = [
            *self._forge.comments(pull.id),
            *(Comment(each.source, each.review.author, str(each), now) for each in remarks),
        ]
        if new := comments.new_comments(self._entry, written, self._poll.is_trusted):
            self._poll.log(
                self._entry, lambda draft, e: [comments.comment_event(draft, e, c) for c in new]
            )

    def _base_checks(self, pull: PullRequest, base: str, checks: list[Check]) -> list[Check]:
        """Return the base's checks, if they matter: to explain a failure, or a lack of checks."""
        if checks and all(each.state is not CheckState.FAILED for each in checks):
            return []
        fork = self._repo.answer("merge-base", base, pull.commit) or base
        return [each for commit in {base, fork} for each in self._bases.checks(commit)]

    def _log_of(self, check: Check) -> str:
        with suppress(Declined):  # the token may not read logs, or this one has expired
            return self._forge.log_of(check)
        return ""

    def _send_back(self, pull: PullRequest, judgement: Judgement) -> None:
        """Give the card to its worker with the reasons, or to the operator if no round is left."""
        seen, text = self._entry, judging.reasons_text(judgement, self._log_of)
        sources = [each.source for each in judgement.reviews]
        sources += [judging.source_of_checks(pull)] if judgement.checks else []

        def rejected(draft: Draft, entry: Entry) -> list[Event]:
            # A command cannot mend anything, and must not run twice. Unblocked, it is landed again.
            can_mend = draft.board.reads_briefs(draft.board.assignee(entry.card))
            event = Event(
                at=draft.now,
                event=EventType.REJECTED,
                by=WATCHER,
                to=Status.READY if has_round_left(draft.board, entry) else Status.BLOCKED,
                stage=Stage.WORK if can_mend else Stage.LAND,
                head=pull.commit,
                source=" ".join(sources),
                text=text,
            )
            return [] if has_moved(seen, entry) else [event]

        self._poll.log(seen, rejected)

    def _merge(self, pull: PullRequest) -> PullRequestStatus | None:
        """Merge a pull request. If the forge cannot yet, the next poll tries again."""
        poll, entry = self._poll, self._poll.log(self._entry, lambda draft, entry: [])
        if entry is None or has_moved(self._entry, entry):
            return None
        for review in self._forge.reviews(pull.id):
            if review.verdict is Verdict.CHANGES_REQUESTED:
                self._forge.can_write(review.author)  # it raises if the forge hides their rights
        try:
            self._forge.merge(pull.id, pull.commit, poll.settings.merge_method)
        except RateLimited:
            raise
        except Unavailable as error:
            cause = f"{pull.url} is approved and green, and could not be merged yet: {error}"
            fix = f"wait, or merge it: {pull.url}"
            return PullRequestStatus(code="not_merged", cause=cause, fix=fix, needs_operator=True)
        # With a merge queue, the forge merges later.
        if (merged := self._forge.pull(pull.id)).state is PullState.MERGED:
            self._record_merge(merged)
        return None


def _status(pull: PullRequest, judgement: Judgement, entry: Entry) -> PullRequestStatus:
    standing = judgement.standing
    fixes = {
        Standing.PULL_REQUEST: NOTHING,
        Standing.MERGEABLE: f"merge it: {pull.url}",
        Standing.CHECK_STUCK: "rerun it there, or if it is only slow, raise `forge.max_pending`",
        Standing.CHECK_FAILED: (
            f"mend or rerun it there, or hermit card.reject {entry.id} --reason TEXT"
        ),
    }
    return PullRequestStatus(
        code=standing,
        cause=f"it waits in {pull.url}: {judgement.cause}",
        fix=fixes[standing],
        needs_operator=standing is not Standing.PULL_REQUEST,
    )
