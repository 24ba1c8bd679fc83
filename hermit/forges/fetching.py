"""The process in which a supervisor fetches a card's base, and the branch of its pull request."""

import json
import sys
from pathlib import Path

from hermit.forges.git_remote import GitRemote, Login
from hermit.forges.locating import find_token, locate
from hermit.forges.shared_tokens import require_own_token
from hermit.model.errors import Refusal
from hermit.model.fields.field_types import from_json
from hermit.model.settings.forge import ProjectForge
from hermit.projects.git.repo import Repo
from hermit.store.home import Home
from hermit.workers.environment import read_secrets


def main() -> None:
    """Fetch. The arguments are the home, the repository, the base, and each `ProjectForge` as JSON.

    The first of those is the project's own, and the rest are its `earlier_forges`.
    """
    home, top, base, *forges = sys.argv[1:]
    try:
        own, *earlier = (from_json(ProjectForge, json.loads(each)) for each in forges)
        repo = Repo(Path(top))
        login = _login(Home.at(Path(home)), repo, own, earlier)
        GitRemote(repo, own.settings, login).fetch([base])
    except Refusal as refusal:
        sys.exit(str(refusal))


def _login(home: Home, repo: Repo, own: ProjectForge, earlier: list[ProjectForge]) -> Login | None:
    """Return the login for the project's forge, or None if git has to do with the user's own."""
    secrets, _ = read_secrets(home)
    try:
        location = locate(repo, own.settings)
        token = find_token(location, own.settings, secrets)
    except Refusal:  # a request to the forge's API says what is missing
        return None
    require_own_token(own, location, earlier, secrets)
    return Login(location, token)
