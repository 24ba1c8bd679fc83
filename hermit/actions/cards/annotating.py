"""Checks the operator's comments on lines against a card's work, and makes their events."""

from collections.abc import Sequence

from hermit.actions.cards.cards import read_text
from hermit.model.cards.card import Entry
from hermit.model.cards.events import OPERATOR, Event, EventType
from hermit.model.cards.line_comments import LineComment
from hermit.model.errors import Refusal, did_you_mean
from hermit.model.text import counted, head, printable
from hermit.projects.git.commits import entry_in
from hermit.projects.git.differences import removed_lines
from hermit.projects.git.repo import Repo
from hermit.projects.worktrees.revisions import files_of
from hermit.store.transaction.draft import Draft
from hermit.workers.diff_sides import WorkToCompare
from hermit.workers.worktrees import repository_of

MOST_COMMENTS, _MOST_CHARACTERS = 100, 16_000  # so that a brief has room for all of them
_QUOTED_LINES, _QUOTED_CHARACTERS = 4, 120


def annotations(
    draft: Draft, entry: Entry, comments: Sequence[LineComment], revision: str | None
) -> list[Event]:
    """Return an event for each comment, which quotes the start of the lines that it is on.

    The quote lets a worker find them after other changes have moved them.
    """
    length = sum(len(each.place) + len(each.text) for each in comments)
    if len(comments) > MOST_COMMENTS or length > _MOST_CHARACTERS:
        limit = f"{MOST_COMMENTS} comments with {_MOST_CHARACTERS:,} characters in all"
        raise Refusal(f"a review can have {limit}; send the rest in the next round")
    repository = repository_of(draft.state, entry)[0] if revision and comments else None
    events = []
    for each in comments:
        if (text := read_text(each.text)) is None:
            raise Refusal(f"the comment at {each.place} is empty; say what must change there")
        code = each.code
        if repository and revision and not code:
            if each.is_old:
                work = WorkToCompare.of(draft.state, entry, repository)
                code = _removed_lines_at(work, revision, each)
            else:
                code = _lines_at(repository, files_of(revision), each)
        start = "\n".join(draft.clean(printable(code)).split("\n")[:_QUOTED_LINES])
        events.append(
            Event(
                at=draft.now,
                event=EventType.ANNOTATED,
                by=OPERATOR,
                code=head(start, _QUOTED_CHARACTERS).strip("\n") or None,
                text=f"{each.place}: {text}",
            )
        )
    return events


def _lines_at(repository: Repo, tree: str, comment: LineComment) -> str:
    """Return the lines that a comment is on. Raises `Refusal` if the work does not have them."""
    is_inside = not comment.path.startswith(("/", "../"))
    file = entry_in(repository, tree, comment.path) if is_inside else None
    if file is None or not file.is_file:
        names = repository.names("ls-tree", "-r", "-z", "--name-only", "--full-tree", tree)
        alike = [each for each in names if each.endswith(comment.path.rpartition("/")[2])]
        guess = did_you_mean(comment.path, alike or names[:2000])
        cause = f"the card's work has no file {comment.path}{guess}"
        fix = "name it as `hermit card.diff` does, and for a deleted file write PATH:old LINE"
        raise Refusal(f"{cause}; {fix}")
    text = repository.run("cat-file", "blob", file.id).decode(errors="replace")
    lines = text.removesuffix("\n").split("\n")
    if comment.last > len(lines):
        raise Refusal(f"{comment.path} has only {counted(len(lines), 'line')}; correct the number")
    return "\n".join(lines[comment.first - 1 : comment.last])


def _removed_lines_at(work: WorkToCompare, revision: str, comment: LineComment) -> str:
    """Return the removed lines that a comment is on. Raises `Refusal` if no diff has them.

    The numbers may be those of the whole diff, or of the diff since the last review. If they fit
    both and mean different lines there, nothing is returned, so that no wrong line is quoted.
    """
    fork, found = work.fork(revision), set()
    for old in filter(None, (fork, work.as_reviewed(fork))):
        removed = removed_lines(work.project, old, files_of(revision), comment.path)
        if comment.first in removed and comment.last in removed:
            lines = (text for n, text in removed.items() if comment.first <= n <= comment.last)
            found.add("\n".join(lines))
    if found:
        return found.pop() if len(found) == 1 else ""
    fix = "name the file as `hermit card.diff` does, with the left number of a line marked -"
    raise Refusal(f"the card's work has removed no such line as {comment.place}; {fix}")
