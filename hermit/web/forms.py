"""Defines what a form posts to the dashboard, and what the dashboard answers."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from hermit.store.transaction import journal
from hermit.store.transaction.draft import Draft


class PostedForm(dict[str, str]):
    """The fields of a posted form. A field that was not sent reads as an empty string."""

    def __missing__(self, name: str) -> str:
        return ""


class Outcome(NamedTuple):
    """What a form did, in words for the operator."""

    said: str
    undo: Mapping[str, str] | None = None  # the fields of the form that takes the change back
    leads_to: str | None = None  # the address of the page to show next


class UndoOffer:
    """Finds the commit that one action makes, so that Undo reverts that commit and no later one."""

    def __init__(self) -> None:
        self.form: dict[str, str] | None = None  # None if the action did not make just one commit

    def watching(self, draft: Draft) -> Draft:
        """Return the draft for the action. What it already holds, such as a save, is kept apart."""
        draft.seal()
        draft.afterwards.append(partial(self._note_commit, draft, len(draft.commits)))
        return draft

    def _note_commit(self, draft: Draft, earlier_commits: int) -> None:
        # The home is still locked here, so Hermit's last commit is this draft's.
        commit = journal.last_seen(draft.home)
        if commit and len(draft.commits) == earlier_commits + 1:
            self.form = {"do": "undo", "id": commit, "stamp": ""}
