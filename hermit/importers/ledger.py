"""Keeps the ledger: the file that lists every record that has been imported.

The ledger is in git, so it outlasts a deleted card and reaches every clone.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from hermit.importers.batch import Fingerprint
from hermit.model.cards.events import Status
from hermit.model.errors import Refusal
from hermit.store.layout import ARTIFACTS
from hermit.store.scan.files import Content
from hermit.store.transaction.draft import Draft

# No card's id has a leading dot, so this is no card's folder.
LEDGER = f"{ARTIFACTS}/.imported.json"


@dataclass(kw_only=True)
class Ledger:
    """The list of what has been imported, and of what still waits to be released."""

    known: dict[str, str] = field(default_factory=dict)  # a record's name here, by fingerprint
    # What waits to be released: cards by their first ids, each with its folder, and routines.
    cards: dict[str, Status] = field(default_factory=dict)
    routines: list[str] = field(default_factory=list)
    # By a card's first id: the fingerprint of its source's path, a space, and its id there.
    origins: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, draft: Draft) -> "Ledger":
        """Read the ledger, or return an empty one if nothing was ever imported.

        A ledger that was deleted is read from git, because without it everything would be imported
        a second time.
        """
        git, head = draft.home.git, draft.state.snapshot.head.commit
        if content := draft.content(LEDGER):
            data = content.data
        elif version := head and git.tree(head, [LEDGER]).get(LEDGER):
            data = git.blob(version)
        else:
            return cls()
        try:
            saved = json.loads(data)
            cards = {id: Status(folder) for id, folder in saved["cards"].items()}
            return cls(
                known=dict(saved["known"]),
                cards=cards,
                routines=list(saved["routines"]),
                origins={id: str(origin) for id, origin in saved.get("origins", {}).items()},
            )
        except (ValueError, KeyError, TypeError, AttributeError):
            fix = f"put it back with `git checkout HEAD -- {LEDGER}`"
            raise Refusal(f"{LEDGER} cannot be read; {fix}") from None

    def write(self, draft: Draft) -> None:
        # A line for each entry, in order, lets git merge the imports of two clones.
        text = json.dumps(vars(self), indent=0, sort_keys=True)
        draft.write(LEDGER, Content(f"{text}\n".encode()))

    def name_of(self, fingerprints: Iterable[Fingerprint]) -> str | None:
        """Return the name that a record was imported under, or None if it is not in the ledger."""
        names = (self.known.get(each.hex()) for each in fingerprints)
        return next((name for name in names if name is not None), None)

    def enter(self, fingerprints: Iterable[Fingerprint], name: str = "") -> None:
        """Record that the record with these fingerprints was imported under `name`."""
        self.known |= {each.hex(): name for each in fingerprints}

    def is_new(self, fingerprint: Fingerprint) -> bool:
        """Add a fingerprint to the ledger, and return whether it was missing until now."""
        if fingerprint.hex() in self.known:
            return False
        self.enter([fingerprint])
        return True
