"""What one poll of a project works with: the board as it was read, the forge, and the remotes."""

from collections.abc import Callable
from functools import cached_property

from hermit.actions.commands import change
from hermit.forges.base import Declined, Forge
from hermit.forges.git_remote import GitRemote, Login
from hermit.forges.locating import Location, connect, find_token, locate, token_variable
from hermit.forges.public_text import public_text, public_title
from hermit.forges.shared_tokens import require_own_token
from hermit.model.cards.card import Entry
from hermit.model.cards.events import Event
from hermit.model.errors import Refusal
from hermit.model.rules.forge_use import earlier_forges
from hermit.model.secrets.redaction import MARK
from hermit.model.settings.projects import Project
from hermit.projects.git.repo import Repo, open_project
from hermit.store.local import forge_status
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.workers.environment import read_secrets


class Poll:
    """One poll of one project. Nothing is opened or asked for until it is needed."""

    def __init__(self, state: HomeState, project: Project) -> None:
        self.state, self.home, self.board, self.project = state, state.home, state.board, project
        self.settings = project.settings.forge
        self.folder = forge_status.folder_of(state.home, project.name)
        self.troubles: list[str] = []  # with single issues or people, which do not end the poll

    def read_again(self, state: HomeState) -> None:
        """Go on with a later reading of the home."""
        self.state, self.board = state, state.board

    @cached_property
    def repo(self) -> Repo:
        return open_project(self.project.path)[0]

    @cached_property
    def location(self) -> Location:
        return locate(self.repo, self.settings)

    @cached_property
    def forge(self) -> Forge:
        name = token_variable(self.location.kind, self.settings)
        return connect(self.location, self._token, self.folder / "responses", token_name=name)

    @cached_property
    def remote(self) -> GitRemote:
        return GitRemote(self.repo, self.settings, Login(self.location, self._token))

    @cached_property
    def secrets(self) -> dict[str, str]:
        """Return the home's secrets. Raises `Refusal` if this forge must not get its token."""
        secrets, problems = read_secrets(self.home)
        if problems:  # a secret that cannot be read cannot be kept off the forge
            raise Refusal(str(problems[0]))
        earlier = earlier_forges(self.board, self.project)
        require_own_token(self.project.forge, self.location, earlier, secrets)
        return dict(secrets)

    @cached_property
    def _token(self) -> str:
        return find_token(self.location, self.settings, self.secrets)

    def is_trusted(self, login: str) -> bool:
        """Return whether someone's words count. They do not if the forge hides their rights."""
        try:
            return self.forge.can_write(login)
        except Declined as declined:
            self.troubles.append(str(declined))
            return False

    def public(self, text: str) -> str:
        """Return a text as it may be published: with no secret, local path or side effect."""
        return public_text(text, self._clean)

    def public_title(self, text: str) -> str:
        """Return a title as it may be published."""
        return public_title(text, self._clean)

    def _clean(self, text: str) -> str:
        text = self.state.secrets.clean(text).replace(self._token, MARK)
        places = (
            self.home.outside,
            self.home.root,
            *(p.path for p in self.board.projects.values()),
        )
        for place in sorted(map(str, places), key=len, reverse=True):
            text = text.replace(place, "~") if place.count("/") > 1 else text
        return text

    def log(self, seen: Entry, events_for: Callable[[Draft, Entry], list[Event]]) -> Entry | None:
        """Log events on a card as it is now, and return it. `events_for` may decide on none.

        Returns None, for the next poll to try again, if the card cannot be changed just now.
        """

        def work(draft: Draft) -> Entry | None:
            entry = current(draft, seen)
            events = events_for(draft, entry) if entry else []
            return draft.log(entry, *events) if entry and events else entry

        return change(self.home, work)


def current(draft: Draft, seen: Entry) -> Entry | None:
    """Return a card as it is in a transaction, or None if it is gone or must be left alone."""
    board = draft.board
    draft.state.cards.load([seen.id])
    entry = board.cards.get(seen.id)
    if board.other_dispatcher or board.config_edit or board.is_being_edited(seen.id):
        return None
    return entry if entry and entry.tally.created == seen.tally.created else None


def has_moved(seen: Entry, entry: Entry) -> bool:
    """Return whether a card has moved since it was seen, so that a decision may no longer fit."""
    return entry.tally.arrival != seen.tally.arrival
