"""Names the artifacts of a card's parents, for its `sources` and for `$HERMIT_PARENTS`.

A step cannot know its parents' ids, and an up-to-date parent's artifacts are an earlier card's.
"""

from collections.abc import Mapping
from pathlib import Path

from hermit.model.cards.card import Entry
from hermit.model.flows.flow import STEP_NAME
from hermit.model.flows.parameters import ITEM
from hermit.store.scan.home_state import HomeState
from hermit.workers.briefs.card_content import card_with_result
from hermit.workers.workspaces import artifacts_of


def artifact_folders(state: HomeState, entry: Entry) -> dict[str, str]:
    """Return the folder of each parent's artifacts, relative to the home, by the parent's name."""
    parents = filter(None, map(state.board.cards.get, entry.card.parents))
    return {_name(each, entry): artifacts_of(card_with_result(state, each)) for each in parents}


def _name(parent: Entry, child: Entry) -> str:
    """Return a step's name, with a number if it has fanned out. Any other card goes by its id."""
    if not (parent.flow_run and parent.flow_run == child.flow_run and parent.step):
        return parent.id
    number = f"-{parent.first_id.rpartition('-')[2]}" if ITEM in parent.card.params else ""
    return parent.step + number if STEP_NAME.fullmatch(parent.step + number) else parent.id


def link_folders(session_folder: Path, home: Path, folders: Mapping[str, str]) -> dict[str, str]:
    """Link to the parents' artifacts from a session's folder, and return the variable for that."""
    if not folders:
        return {}
    links = session_folder / "parents"
    links.mkdir(exist_ok=True)
    for name, folder in folders.items():
        (links / name).symlink_to(home / folder)
    return {"HERMIT_PARENTS": str(links)}
