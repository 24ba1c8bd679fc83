"""Writes the section of a brief that tells a worker how the project words its commits."""

from collections.abc import Sequence

from hermit.model.cards.branches import WorktreeOrders
from hermit.model.cards.workspace_settings import LandingMethod
from hermit.model.settings.profile import WorkerKind
from hermit.model.text import head, one_line, quoted
from hermit.projects.git.repo import Repo

_SUBJECTS_SHOWN = 8


def commit_section(
    project: Repo, orders: WorktreeOrders, hooks: Sequence[str], kind: WorkerKind
) -> str:
    """Return the brief's section on commit messages. `hooks` names the git hooks that will run."""
    how = (
        "`complete` a `commit_message`"
        if kind.is_agent
        else "`worker.complete` a `--commit-message`"
    )
    parts = [f"Give {how} in the project's style. Otherwise it is the title and your summary."]
    if orders.landing is LandingMethod.SQUASH:
        parts[0] += " All of this card's work lands as one commit, so describe all of it."
    if hooks:
        parts[0] += f" These git hooks of the project must accept your work: {', '.join(hooks)}."
    if orders.given_message:
        parts.append(f"Your last message was:\n{quoted(head(orders.given_message, 1000))}")
    if subjects := _recent_subjects(project, orders):
        parts.append(f"The project's recent subjects:\n{quoted(subjects)}")
    return "\n\n".join(parts)


def _recent_subjects(project: Repo, orders: WorktreeOrders) -> str:
    """Return the base's latest commit subjects, except those of a home in the same repository."""
    outside_home = (f":(top,exclude,literal){folder}" for folder in orders.records)
    log = ("log", f"-{_SUBJECTS_SHOWN}", "--no-merges", "--no-show-signature", "--format=%s")
    plain = {"GIT_LITERAL_PATHSPECS": "0"}
    base = project.commit(orders.base) or orders.branch.ref
    subjects = project.text(*log, base, "--", *outside_home, env=plain)
    return "\n".join(one_line(subject, 120) for subject in subjects.splitlines())
