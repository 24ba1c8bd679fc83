"""The settings of the guard for one session."""

from hermit.model.fields.field_types import Choice, ListOf, Nested, Text, key
from hermit.model.fields.records import record
from hermit.model.settings.guard_rules import GuardRule
from hermit.model.settings.safety import GuardLevel


@record
class GuardOrders:
    """What a supervisor must know to judge an agent's tool calls."""

    level: GuardLevel = key(Choice(GuardLevel), "Which of the built-in rules hold.")
    rules: tuple[GuardRule, ...] = key(ListOf(Nested(GuardRule)), "Those that are added.", ())
    workspace: str = key(Text(), "The agent's own folder: of a worktree, its top.")
    home: str = key(Text(), "The home's folder.")
    records: tuple[str, ...] = key(ListOf(Text()), "The folders that only Hermit writes to.")
    secrets: str = key(Text(), "The home's file of secrets.")
    valued: tuple[str, ...] = key(ListOf(Text()), "Folders that are never temporary.", ())
    base: str | None = key(Text(), "The branch that its work lands on.", None)
    alert_command: tuple[str, ...] = key(ListOf(Text()), "Posts a notice to the operator.", ())
