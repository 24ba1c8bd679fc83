"""What has been imported. It is in git, so it outlasts a card and reaches every clone."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from hermit.importers.batch import Mark
from hermit.model.cards.events import Status
from hermit.model.errors import Refusal
from hermit.store.layout import ARTIFACTS
from hermit.store.scan.files import Content
from hermit.store.transaction.draft import Draft

# No card's id has a leading dot, so this is no card's folder.
LEDGER = f"{ARTIFACTS}/.imported.json"


@dataclass(kw_only=True)
class Ledger:
    known: dict[str, str] = field(default_factory=dict)  # by mark, the name that it got here
    # What waits to be released: cards by their first ids, each with its folder, and routines.
    cards: dict[str, Status] = field(default_factory=dict)
    routines: list[str] = field(default_factory=list)
    # By a card's first id: the mark of its source's path, a space, and its id there.
    origins: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, draft: Draft) -> "Ledger":
        """A file that is gone is read from git: losing it would bring everything in twice."""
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

    def name_of(self, marks: Iterable[Mark]) -> str | None:
        names = (self.known.get(each.hex()) for each in marks)
        return next((name for name in names if name is not None), None)

    def enter(self, marks: Iterable[Mark], name: str = "") -> None:
        self.known |= {each.hex(): name for each in marks}

    def is_new(self, mark: Mark) -> bool:
        """True only once: from then on it counts as imported."""
        if mark.hex() in self.known:
            return False
        self.enter([mark])
        return True
