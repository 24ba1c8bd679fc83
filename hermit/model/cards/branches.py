"""A card's branch in the project, and the settings for the worktree that has it checked out."""

import re
from hashlib import sha256

from hermit.model.cards.card import Entry
from hermit.model.cards.workspace_settings import LandingMethod
from hermit.model.fields.field_types import Choice, Flag, ListOf, Nested, Text, Word, key
from hermit.model.fields.records import record

# How a session's remark begins when it names folders that were taken for caches.
CACHES_LEFT_OFF = "left off the branch, since tools make them again: "
MARKERS = "refs/hermit/cards"  # the folder of refs that says which card owns each branch
# The variables that tell a command about its one card. The check of a batch has none of them.
CARD_VARIABLES = frozenset({"HERMIT_CARD", "HERMIT_BRIEF", "HERMIT_PARENTS"})


@record
class Branch:
    """A branch that Hermit makes for one card."""

    name: str = key(Text(), "As `git branch` shows it.")
    marker: str = key(Text(), "A ref that shows whose it is, and keeps its last saved commit.")
    landed: bool = key(Flag(), "Its work is in the base, so the branch may be gone.", False)
    landed_as: str | None = key(Text(), "For a landing: the commit that it landed as.", None)
    message: str = key(Text(), "For a landing: the message of a commit with all its work.", "")
    card: str = key(Text(), "The id of its card, for messages.", "")
    approved: str | None = key(Word(), "The only revision that may land or be built on.", None)

    @property
    def slug(self) -> str:
        """Return the name without `hermit/`, which also names the worktree's folder."""
        return self.name.removeprefix("hermit/")

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.name}"

    @property
    def records(self) -> str:
        """Return the folder of refs in which Hermit keeps commits that concern this branch."""
        return records_of(self.marker)


def records_of(marker: str) -> str:
    """Return the folder of refs that holds the commits kept for the branch with this marker ref."""
    return marker.replace(MARKERS, "refs/hermit/records", 1)


@record
class FailingTest:
    """The test of an earlier card with `adds_failing_test`, which this card must make pass."""

    branch: Branch = key(Nested(Branch), "That card's branch.")
    command: str = key(Text(), "The command that fails there.")


@record
class PullRequestOrders:
    """What a supervisor needs to know of a card that lands by a pull request."""

    remote: str = key(Word(), "The remote that has the base.")
    push_to: str = key(Word(), "The remote that the card's branch is pushed to.")
    pushed: str | None = key(Word(), "The commit that was last pushed there.", None)
    fetch: tuple[str, ...] = key(ListOf(Text()), "The command that fetches both branches.")


@record
class WorktreeOrders:
    """What a supervisor needs to know to prepare, commit and land one session's worktree."""

    project: str = key(Text(), "The top of the project's checkout.")
    folder: str = key(Text(), "The top of the worktree.")
    prefix: str = key(Text(), "Where in the repository the project is.", "")
    branch: Branch = key(Nested(Branch), "The card's branch.")
    base: str = key(Text(), "The branch that it starts from, and lands on.")
    title: str = key(Text(), "The subject of Hermit's commits.")
    given_message: str | None = key(Text(), "The last commit message that its worker gave.", None)
    summaries: tuple[str, ...] = key(ListOf(Text()), "Those of its earlier completions.", ())
    landing: LandingMethod = key(Choice(LandingMethod), "How it lands.", LandingMethod.MERGE)
    is_reviewed: bool = key(Flag(), "Whether its work is judged before it is done.", False)
    hooks: bool = key(Flag(), "Whether the project's hooks are part of the check.", True)
    parents: tuple[Branch, ...] = key(ListOf(Nested(Branch)), "To merge before the work.", ())
    merge_base: bool = key(Flag(), "Merge the base as well: it has landed, or failed to.", False)
    setup: str | None = key(Text(), "Prepares the worktree.", None)
    copy: tuple[str, ...] = key(ListOf(Text()), "Patterns of files to copy to it.", ())
    reads_only: bool = key(Flag(), "What the worker changes is kept off the branch.", False)
    must_fail: str | None = key(Text(), "The command that the card's new test must fail.", None)
    failing_tests: tuple[FailingTest, ...] = key(
        ListOf(Nested(FailingTest)), "Its parents' tests, which have not landed.", ()
    )
    unlanded: tuple[Branch, ...] = key(ListOf(Nested(Branch)), "What a landing may carry.", ())
    records: tuple[str, ...] = key(ListOf(Text()), "The home's folders in this repository.", ())
    pull_request: PullRequestOrders | None = key(
        Nested(PullRequestOrders), "If it lands by one. `base` is then REMOTE/BRANCH.", None
    )

    @property
    def base_branch(self) -> str:
        """Return the name of the base, without that of its remote."""
        return self.base.removeprefix(f"{self.pull_request.remote}/" if self.pull_request else "")


def slug_of(entry: Entry) -> str:
    """Return a form of the card's id that git and any file system accept as a name.

    Renaming the card does not change it.
    """
    id = entry.first_id
    return id if is_slug(id) else f"{_plain(id) or 'card'}-{_identity(entry)}"


def is_slug(card_id: str) -> bool:
    """Return whether a card's id is fit to name its branch and its worktree as it is."""
    return _plain(card_id) == card_id


def _plain(card_id: str) -> str:
    return "-".join(re.findall(r"[a-z0-9_]+", card_id.lower()))[:80]


def branch_of(entry: Entry) -> Branch:
    """Return the branch that holds, or will hold, a card's work."""
    slug = slug_of(entry)
    marker = f"{MARKERS}/{slug}-{_identity(entry)}"
    return Branch(name=f"hermit/{slug}", marker=marker, landed=entry.tally.landed)


def _identity(entry: Entry) -> str:
    """Return a short hash that distinguishes a card from one of the same id in another home."""
    created = entry.tally.created
    created_at = created.at.timestamp() if created else None
    return sha256(repr((entry.first_id, created_at)).encode()).hexdigest()[:8]
