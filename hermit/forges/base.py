"""The interface to a forge, and the records that cross it.

A forge's client only translates. What an issue or a review means for a card is decided above it.
"""

from datetime import datetime
from enum import StrEnum, auto
from typing import NamedTuple, Protocol

from hermit.model.errors import Refusal
from hermit.model.settings.forge import MergeMethod


class ForgeError(Refusal):
    """A request to a forge that failed. Its text has the cause and the fix, and never the token."""


class Declined(ForgeError):
    """A request that the forge has refused, so that nothing was done."""

    def __init__(self, message: str = "", status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # the HTTP status, if the refusal was a response


class Unavailable(ForgeError):
    """An outage or a rate limit. The forge may still have carried out a change."""

    def __init__(self, message: str, retry_at: datetime | None = None) -> None:
        super().__init__(message)
        self.retry_at = retry_at  # when the forge allows requests again, if it has said so


class RateLimited(Unavailable):
    """A request that was turned away by a rate limit, so that nothing was done."""


class Issue(NamedTuple):
    """An issue as it is now."""

    id: str  # on a forge, its number
    title: str
    body: str
    url: str
    author: str
    is_open: bool
    labels: tuple[str, ...]
    updated: str  # changes with every edit, label and comment


class Labelling(NamedTuple):
    """The last time that an issue was given a label, with the issue's text as it was then."""

    by: str
    at: datetime
    title: str
    body: str
    # False if the text may have been changed since by someone who cannot write to the repository.
    is_certain: bool


class Comment(NamedTuple):
    """A comment in the conversation of an issue or a pull request."""

    id: str
    author: str
    text: str
    at: datetime  # when it was first written
    url: str = ""


class Head(NamedTuple):
    """A branch that is offered in a pull request, which may be in a fork."""

    repository: str  # OWNER/NAME
    branch: str


class PullState(StrEnum):
    """Whether a pull request is open, or how it has ended."""

    OPEN = auto()
    CLOSED = auto()
    MERGED = auto()


class PullRequest(NamedTuple):
    """A pull request as it is now."""

    id: str  # its number
    url: str
    state: PullState
    head: Head  # an empty name is one that the forge has forgotten, as of a deleted fork
    commit: str  # the last commit of `head`
    base: str  # the branch's name
    is_draft: bool


class CheckState(StrEnum):
    """The result of a check. One that was skipped, or is neutral, has passed."""

    PENDING = auto()
    PASSED = auto()
    FAILED = auto()
    STOPPED = auto()  # it was cancelled or waits for a person, which says nothing about the code


class Check(NamedTuple):
    """The latest run of one CI job or commit status."""

    id: str  # differs for each run
    name: str
    state: CheckState
    text: str  # its description or summary, with any annotations
    url: str
    at: datetime | None  # when it got this state, if the forge says


class Verdict(StrEnum):
    """What a review says of a pull request."""

    APPROVED = auto()
    CHANGES_REQUESTED = auto()
    COMMENTED = auto()


class LineComment(NamedTuple):
    """A review's comment on a file."""

    path: str
    line: int | None  # None for the whole file
    text: str


class Review(NamedTuple):
    """A review that has been submitted, and not dismissed."""

    id: str
    author: str
    verdict: Verdict
    commit: str  # the head that it is about
    text: str


class Forge(Protocol):
    """One repository on a forge, reached with a token.

    Each method raises `ForgeError` if it fails. A list is whole or is not returned at all, and has
    its oldest entry first.
    """

    repository: str  # OWNER/NAME

    def account(self) -> str:
        """Return the login that the token belongs to."""

    def default_branch(self) -> str:
        """Return the name of the repository's default branch."""

    def can_write(self, login: str) -> bool:
        """Return whether someone can push to the repository. Raises if that cannot be told."""

    def has_issues(self) -> bool:
        """Return whether the repository has issues switched on."""

    def issues_by(self, login: str) -> list[Issue]:
        """Return the open and the closed issues that someone has written, and no pull request."""

    def open_issue(self, title: str, text: str) -> Issue:
        """Open an issue."""

    def labelled_issues(self, label: str) -> list[Issue]:
        """Return the open issues that have a label, in any letter case, and no pull request."""

    def issue(self, id: str) -> Issue | None:
        """Return an issue, or None if it was deleted or moved and the repository is still there."""

    def labelling(self, issue: Issue, label: str) -> Labelling | None:
        """Return who last gave an issue the label, or None if the forge has no record of it."""

    def comments(self, id: str) -> list[Comment]:
        """Return the comments of an issue or a pull request."""

    def add_comment(self, id: str, text: str) -> Comment:
        """Comment on an issue or a pull request."""

    def edit_comment(self, comment_id: str, text: str) -> None:
        """Replace the text of a comment."""

    def pulls_from(self, head: Head) -> list[PullRequest]:
        """Return the open and the ended pull requests from a branch."""

    def pull(self, id: str) -> PullRequest:
        """Return a pull request."""

    def open_pull(
        self, head: Head, base: str, title: str, text: str, *, draft: bool
    ) -> PullRequest:
        """Open a pull request."""

    def checks(self, commit: str) -> list[Check]:
        """Return the checks of a commit, one for each name."""

    def log_of(self, check: Check) -> str:
        """Return the last 20,000 characters of a check's log as plain text, or "" if it has none.

        A log that is not on the forge itself is not fetched.
        """

    def reviews(self, id: str) -> list[Review]:
        """Return the reviews of a pull request."""

    def line_comments(self, id: str, review: Review) -> list[LineComment]:
        """Return the comments on files that belong to one review of a pull request."""

    def merge(self, id: str, commit: str, method: MergeMethod | None) -> None:
        """Merge a pull request, but only if its head is `commit`. Raises `Declined` otherwise.

        With no `method`, the repository's default is used, or else a way that it allows.
        """
