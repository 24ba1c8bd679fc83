"""Doctor's checks of what a landing needs from the repository: a current base, hooks, a key."""

import shlex
from collections.abc import Iterator

from hermit.model.errors import Refusal
from hermit.projects.git.commits import signs_commits, write_commit
from hermit.projects.git.hooks import PRE_COMMIT, find_hooks
from hermit.projects.git.repo import Repo
from hermit.projects.worktrees import preparation
from hermit.projects.worktrees.worktree import behind_upstream
from hermit.reports.doctor.trial import Trial
from hermit.views.findings import Finding, fault, ok, warning

# By the file that a hook manager leaves in a project, the command that installs its hooks.
_HOOK_MANAGERS = {
    ".pre-commit-config.yaml": "pre-commit install",
    ".husky/pre-commit": "npx husky",
    "lefthook.yml": "lefthook install",
}


def base_findings(project: Repo, base: str) -> Iterator[Finding]:
    """Warn of a base that is behind its upstream."""
    if lag := behind_upstream(project, base):
        fix = f"in {project.top}, on {base}: git pull"
        yield warning("base", f"{lag}, so cards start without those", fix)


def signing_findings(project: Repo, commit: str) -> Iterator[Finding]:
    """Check that signing works, if the project signs its commits.

    The check signs a commit that no branch points to.
    """
    if not signs_commits(project):
        return
    try:
        write_commit(project, project.tree(commit), [], "A trial of signing", sign=True)
    except Refusal as refusal:
        cause, _, fix = str(refusal).rpartition("; ")
        yield warning("signing", f"landings will wait, since {cause}", fix)
    else:
        yield ok("signing", "what lands is signed, and the key is unlocked")


def uninstalled_hooks(project: Repo) -> Iterator[Finding]:
    """Warn of hooks that the project has, and that the user's checkout has not installed."""
    if find_hooks(project, project.top):
        return
    for name, command in _HOOK_MANAGERS.items():
        if (project.top / name).exists():
            cause = f"the hooks of {name} are not installed in your checkout, so they check no card"
            yield warning("hooks", cause, f"in {project.top}: {command}")


def hook_findings(trial: Trial, project: Repo, about: str, limit: float) -> Iterator[Finding]:
    """Run the `pre-commit` hook with nothing staged, which shows whether it has its tools."""
    preparation.copy_hooks(project, trial.tree)
    top = trial.tree.git.top
    if (hook := find_hooks(project, top).get(PRE_COMMIT)) is None:
        return
    if failure := trial.run(f"cd {shlex.quote(str(top))} && {shlex.quote(str(top / hook))}", limit):
        cause = f"{about}: the pre-commit hook {failure.how} in a new worktree, with nothing staged"
        fix = (
            "have `setup` install what it needs, or leave hooks out: hermit config.set hooks false"
        )
        yield fault("hooks", cause, fix)._replace(output=failure.output or None)
    else:
        yield ok("hooks", f"{about}: the pre-commit hook runs in a new worktree")
