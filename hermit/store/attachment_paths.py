"""Says where a card's attachments are kept."""

import os

from hermit.model.cards.card import Entry
from hermit.store.layout import ARTIFACTS


def attachments_folder(entry: Entry) -> str:
    """Return the folder of a card's attachments, which stays the same if the card is renamed."""
    return f"{ARTIFACTS}/{entry.first_id}/attachments"


def attachments_of(root: str, entry: Entry) -> list[str]:
    """Return the paths of a card's attachments that are plain files in its own folder.

    Other paths are left out, since a log may come from another clone and name any file.
    """
    folder = attachments_folder(entry)
    own = (path for path in entry.card.attachments if os.path.dirname(path) == folder)
    return [path for path in own if _is_plain_file(os.path.join(root, path))]


def _is_plain_file(location: str) -> bool:
    return os.path.isfile(location) and os.path.realpath(location) == location
