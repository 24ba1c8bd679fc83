"""The messages of the commits that Hermit makes in a project."""

from collections.abc import Iterable

from hermit.model.text import head, printable

_LONGEST = 8_000


def commit_message(
    title: str, given: str | None, summaries: Iterable[str | None], worktree: str
) -> str:
    """Return the message that a worker gave, or else the card's title and its summaries.

    Paths in the folder `worktree` are made relative, since it means nothing to other people.
    """
    paragraphs = dict.fromkeys(text.strip() for text in (title, *summaries) if text)
    text = (given or "").strip() or "\n\n".join(paragraphs)
    return head(printable(text.replace(f"{worktree}/", "")).strip(), _LONGEST)


def merge_message(branch: str, title: str = "") -> str:
    """Return the message of a merge commit. It starts as git's own, which linters let through."""
    return f"Merge branch '{branch}'" + (f": {title}" if title else "")


def is_merge_message(message: str) -> bool:
    """Return whether a commit message starts like one that git writes for a merge."""
    return message.startswith(
        ("Merge branch ", "Merge commit ", "Merge remote-tracking ", "Merge tag ")
    )
