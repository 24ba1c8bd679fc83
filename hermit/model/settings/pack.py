"""A pack's manifest, and the record of where an installed pack came from."""

import re
from dataclasses import field

from hermit.model.errors import Unreadable
from hermit.model.fields.field_types import ListOf, MapOf, Name, Nested, Text, Word, key
from hermit.model.fields.records import record
from hermit.model.settings.guard_rules import GuardRule

MANIFEST = "pack.yaml"
NAME = re.compile(r"[a-z][a-z0-9]{0,29}")


@record
class Pack:
    """What a pack is, and what it needs."""

    name: str = key(Name(), "Letters and digits. Its commands are NAME.TASK.")
    version: str = key(Word(), "Its own version.")
    description: str = key(Text(), "What it is for, in a line.")
    hermit: str = key(Word(), 'The versions of Hermit that it works with, such as ">=0.1".')
    needs: dict[str, str] = key(MapOf(Word()), "Each module that it imports, and its package.", {})
    programs: tuple[str, ...] = key(ListOf(Word()), "Programs that it runs.", ())
    secrets: tuple[str, ...] = key(ListOf(Word()), "What it reads from state/secrets.env.", ())
    guard_rules: tuple[GuardRule, ...] = key(ListOf(Nested(GuardRule)), "For every agent.", ())
    checks: tuple[str, ...] = key(ListOf(Word()), "Its tasks that `doctor` runs.", ())
    next: str | None = key(Text(), "What to do once it is installed.", None)

    lines: dict[str, int] = field(default_factory=dict, compare=False)

    def check(self) -> None:
        """Raise `Unreadable` if the pack's name is invalid."""
        if not NAME.fullmatch(self.name):
            message = "`name` must be a letter and up to 29 more letters or digits"
            raise Unreadable(message, self.lines["name"])


@record
class Origin:
    """Where an installed pack came from. Hermit writes it."""

    source: str = key(Text(), "A built-in pack's name, a folder or a git URL.")
    not_ours: tuple[str, ...] = key(ListOf(Text()), "Files that the home had before the pack.", ())
