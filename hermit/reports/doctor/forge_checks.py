"""Doctor's checks that each project's forge can be reached, and that no worker gets its token."""

import os
from collections.abc import Iterator

from hermit.model.cards.card import Card
from hermit.model.errors import Refusal
from hermit.model.rules.forge_use import lands_by_pull_request, uses_forge
from hermit.model.settings.projects import Project
from hermit.store.layout import PROFILES, SECRETS
from hermit.views.findings import Finding, fault, ok, warning
from hermit.views.overview import Overview
from hermit.workers.worktrees import remote_base


def forges(overview: Overview, *, may_ask: bool) -> Iterator[Finding]:
    """Check the forge of each project that uses one. With `may_ask`, the forge itself is asked."""
    for project in overview.board.projects.values():
        try:
            if uses_forge(overview.board, project):
                yield from _findings(overview, project, may_ask=may_ask)
        except Refusal as refusal:
            cause, _, fix = str(refusal).rpartition("; ")
            yield fault("forge", f"{project.name}: {cause or fix}", fix)


def _findings(overview: Overview, project: Project, *, may_ask: bool) -> Iterator[Finding]:
    # These load an HTTP client, which most homes do not need.
    from hermit.forges.locating import token_variable
    from hermit.forges.poll import Poll

    poll = Poll(overview.state, project)
    location = poll.location
    secrets = poll.secrets
    variable = token_variable(location.kind, poll.settings)
    for name, profile in sorted(overview.board.profiles.items()):
        if variable in profile.pass_env:
            cause = f"profile {name} gives its workers {variable}, so they can push and merge"
            fix = f"remove it from `pass_env` in {PROFILES}/{name}.yaml, or give them another token"
            yield warning("forge", cause, fix)
    if variable in os.environ and variable not in secrets:
        cause = f"{project.name}: {variable} is set only here, and a scheduled watcher will lack it"
        yield warning("forge", cause, f"put it in {SECRETS}")
    where = f"{location.address}/{location.repository}"
    if not may_ask:
        yield ok("forge", f"{project.name}: its forge is {where}, and was not asked")
        return
    account = poll.forge.account()
    poll.forge.default_branch()  # which fails if the token cannot see the repository
    if pushes := lands_by_pull_request(overview.board, project):
        base = overview.board.workspace_settings(Card(title="", project=project.name)).base
        poll.remote.fetch([remote_base(poll.repo, poll.settings, base)])
    is_fork = location.head_repository != location.repository
    if pushes and not is_fork and not poll.forge.can_write(account):
        fix = "give that account write access, or set `forge.push_to` to a fork's remote"
        yield fault("forge", f"{project.name}: {account} cannot push to {where}", fix)
    else:
        yield ok("forge", f"{project.name}: Hermit reaches {where} as {account}")
