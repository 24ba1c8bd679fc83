"""Shows what a card has changed: its branch's diff, or else the files that it touched."""

from dataclasses import dataclass, field

from hermit.model.cards.card import Entry
from hermit.model.cards.events import Stage
from hermit.model.cards.file_changes import Changes
from hermit.model.cards.line_comments import LineComment, Review, last_review
from hermit.model.errors import Refusal
from hermit.model.fields.field_types import Json
from hermit.model.sessions.session import Session
from hermit.model.text import printable
from hermit.projects.git import differences
from hermit.projects.git.differences import FileCount
from hermit.projects.worktrees.revisions import files_of
from hermit.projects.worktrees.worktree import Worktree
from hermit.store.scan.home_state import HomeState
from hermit.system.display import shown
from hermit.system.terminal import Terminal
from hermit.views.diffs.files import FileDiff, split_patch
from hermit.workers.diff_sides import WorkToCompare
from hermit.workers.secrets import code_redactor
from hermit.workers.worktrees import current_revision_of, repository_of, worktree_of

_NOT_IN_JSON = ("patch", "tree", "review")


@dataclass(kw_only=True)
class Diff:
    """The changes that a card's sessions made: lists of files and, for a branch, a patch."""

    id: str
    branch: str | None = None
    base: str | None = None
    commit: str | None = None  # the revision that it shows, until that has landed
    landed: bool = False
    workspace: str | None = None
    created: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    not_kept: list[str] = field(default_factory=list)
    diff: str = ""
    patch: bytes = b""  # like `diff`, but with any bytes that are not UTF-8 as they are
    files: list[FileDiff] = field(default_factory=list)
    tree: str | None = None  # the commit or tree that has the files as they are shown
    review: Review | None = None  # the operator's last, which the work is an answer to
    since: str | None = None  # the revision of that review, if only what came after it is shown

    def to_json(self) -> Json:
        """Return the diff as JSON. `diff` has the patch, so the files have only their counts."""
        files = [
            {key: getattr(each, key) for key in (*FileCount._fields, "folded")}
            for each in self.files
        ]
        comments = self.review.comments if self.review else []
        said = [{"at": each.place, "text": each.text} for each in comments]
        plain = {name: value for name, value in vars(self).items() if name not in _NOT_IN_JSON}
        return plain | {"files": files, "comments": said}

    def comments_on(self, file: FileDiff) -> list[LineComment]:
        """Return the last review's comments on a file."""
        comments = self.review.comments if self.review else []
        return [each for each in comments if each.path in (file.name, file.old_name)]

    @property
    def other_comments(self) -> list[LineComment]:
        """Return the last review's comments on the files that are not in this diff."""
        placed = [each for file in self.files for each in self.comments_on(file)]
        return [each for each in self.review.comments if each not in placed] if self.review else []

    def list_files(self, changes: Changes) -> None:
        """Set the lists of created, changed and deleted files."""
        self.created, self.changed, self.deleted = changes


def diff_of(
    state: HomeState, entry: Entry, *, since_review: bool = False, only_file: str | None = None
) -> Diff:
    """Return what a card has changed, or raise `Refusal` if it has not run.

    With `since_review`, only what has changed since the operator's last review is returned, if
    that can be told. With `only_file`, the patch is made for just the file of that name.
    """
    sessions = state.sessions_of(entry)
    if not sessions:
        raise Refusal(f"{entry.id} {entry.why_no_session}; see `hermit card.why {entry.id}`")
    if on_branch := [each for each in sessions if each.branch]:
        return _of_branch(state, entry, on_branch, since_review, only_file)
    found = Diff(id=entry.id, workspace=sessions[-1].workspace, review=last_review(entry.card.log))
    found.list_files(_touched([each for each in sessions if each.stage is Stage.WORK]))
    return found


def _touched(sessions: list[Session]) -> Changes:
    """Return the net changes to files over several sessions.

    A file that one attempt created and the next changed still counts as created.
    """
    existed: dict[str, bool] = {}
    exists: dict[str, bool] = {}
    for each in sessions:
        for name in (*each.created_files, *each.changed_files, *each.deleted_files):
            existed.setdefault(name, name not in each.created_files)
            exists[name] = name not in each.deleted_files
    return Changes(
        created=[name for name in exists if exists[name] and not existed[name]],
        changed=[name for name in exists if exists[name] and existed[name]],
        deleted=[name for name in exists if existed[name] and not exists[name]],
    )


def _of_branch(
    state: HomeState,
    entry: Entry,
    sessions: list[Session],
    since_review: bool,
    only_file: str | None,
) -> Diff:
    """Return the diff of a card's branch against its base, with secrets redacted."""
    work = WorkToCompare.of(state, entry, repository_of(state, entry)[0])
    project, branch, base = work.project, work.branch, work.base
    tree = Worktree.find(project, worktree_of(state.home, entry))
    found = Diff(id=entry.id, branch=branch.name, base=base, landed=entry.tally.landed)
    worked = [each for each in sessions if each.stage is Stage.WORK]
    found.not_kept = list(worked[-1].not_kept) if worked else []
    found.workspace = str(tree.git.top) if tree else None
    secrets = code_redactor(state, entry)
    recorded = [
        (each.fork, each.landed_as or each.tip) for each in sessions if each.fork and each.tip
    ]
    if entry.tally.landed and recorded:
        # A follow-up that was only answered has changed nothing.
        old, new = next((each for each in recorded[::-1] if each[0] != each[1]), recorded[-1])
        if not all(project.commits(old, new)):
            cause = f"{entry.id} has landed on {base}, and git no longer has its own commits"
            raise Refusal(f"{cause}; see `hermit card.runs {entry.id}`")
    elif revision := current_revision_of(state.home, project, entry, secrets):
        found.commit = revision
        old, new = work.fork(revision), files_of(revision)
        found.review = last_review(entry.card.log)
        if since_review and (then := work.as_reviewed(old)):
            found.since, old = work.reviewed, then
    else:
        raise Refusal(
            f"{project.top} has no branch {branch.name}; see `hermit card.runs {entry.id}`"
        )
    changes, found.tree = differences.changes_between(project, old, new), new
    found.list_files(Changes(*(list(map(secrets.clean, names)) for names in changes)))
    counts, paths = differences.counts_between(project, old, new), []
    if asked := next((each for each in counts if secrets.clean(each.name) == only_file), None):
        paths = asked.paths
        counts = differences.counts_between(project, old, new, paths)
    patch = differences.exact_patch_between(project, old, new, paths)
    text = patch.decode(errors="replace")
    found.diff = secrets.clean(text)
    redacted = shown(found.diff)
    found.patch = patch if redacted == text else redacted.encode()
    named = [
        FileCount(secrets.clean(name), old_name and secrets.clean(old_name), added, removed)
        for name, old_name, added, removed in counts
    ]
    found.files = split_patch(found.diff, named)
    return found


def overview_lines(diff: Diff, terminal: Terminal) -> list[str]:
    """Return what stands above a patch: the branch, the files, and the review that it answers.

    `git apply` passes over these lines, since they come before the first file's heading.
    """
    review = (
        _review_lines(diff, diff.review.comments, terminal) if diff.review and diff.since else []
    )
    return [*_heading(diff), *_file_list(diff), *review]


def lines_for_reading(diff: Diff, terminal: Terminal, *, names_only: bool, full: bool) -> list[str]:
    """Return a diff with its lines numbered and coloured. Long files are folded unless `full`."""
    lines = [*_heading(diff), *_file_list(diff)]
    if diff.review:
        comments = diff.review.comments if names_only else diff.other_comments
        lines += _review_lines(diff, comments, terminal)
        lines += [] if diff.since or not diff.commit else ["--since-review shows only what is new."]
    if names_only:
        return lines
    from hermit.views.diffs.terminal_view import file_lines  # it loads the lexers

    for file in diff.files:
        lines += file_lines(file, diff.comments_on(file), terminal, unfold=full)
    return lines


def _review_lines(diff: Diff, comments: list[LineComment], terminal: Terminal) -> list[str]:
    assert diff.review
    lines = ["", *terminal.wrap(f"You sent it back: {diff.review.event.text}")]
    return lines + [line for c in comments for line in terminal.wrap(f"{c.place}: {c.text}", "  ")]


def _heading(diff: Diff) -> list[str]:
    against = "since your last review" if diff.since else f"against {diff.base}"
    place = f"landed on {diff.base}" if diff.landed else against
    lines = [f"{diff.branch}, {place}"] if diff.branch else []
    return lines + ([f"in {diff.workspace}"] if diff.workspace else [])


def _file_list(diff: Diff) -> list[str]:
    renamed = [each for each in diff.files if each.old_name]
    in_renames = {name for each in renamed for name in (each.name, each.old_name)}
    lists = {"created": diff.created, "changed": diff.changed, "deleted": diff.deleted}
    counts = {each.name: f"  {each.counts}" for each in diff.files}
    files = [
        f"  {how}  {name if name.isprintable() else ascii(name)}{counts.get(name, '')}"
        for how, names in lists.items()
        for name in names
        if name not in in_renames
    ]
    files += [f"  renamed  {each.label}  {each.counts}" for each in renamed]
    not_kept = [f"  not on the branch: {printable(each)}" for each in diff.not_kept]
    return [*(files or ["It has changed no file."]), *not_kept]
