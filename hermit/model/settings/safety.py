"""The keys that say what an agent may do. A profile's come before the config's."""

from enum import StrEnum, auto

from hermit.model.cards.workspace_settings import WorkspaceSettings
from hermit.model.fields.field_types import Choice, ListOf, Nested, key
from hermit.model.fields.records import record
from hermit.model.settings.guard_rules import GuardRule
from hermit.model.settings.sandbox import Host, NetworkMode, SandboxMode


class GuardLevel(StrEnum):
    MINIMAL = auto()
    STANDARD = auto()
    STRICT = auto()

    def includes(self, other: "GuardLevel") -> bool:
        levels = list(GuardLevel)
        return levels.index(self) >= levels.index(other)


class Escalation(StrEnum):
    CONSERVATIVE = auto()
    BALANCED = auto()
    AUTONOMOUS = auto()


@record
class SafetySettings(WorkspaceSettings):
    guard: GuardLevel | None = key(
        Choice(GuardLevel), "What an agent's tool calls are checked for. Default: standard.", None
    )
    guard_rules: tuple[GuardRule, ...] = key(
        ListOf(Nested(GuardRule)),
        "Your own rules, such as `- deny: terraform apply`. The config's and a profile's add up.",
        (),
    )
    escalation: Escalation | None = key(
        Choice(Escalation), "How much an agent asks first. Default: balanced.", None
    )
    sandbox: SandboxMode | None = key(
        Choice(SandboxMode), "Whether workers are confined. Default: auto for agents.", None
    )
    network: NetworkMode | None = key(
        Choice(NetworkMode),
        "What confined workers may connect to. Default: listed with your files or `pass_env`, "
        "else public.",
        None,
    )
    hosts: tuple[str, ...] = key(
        ListOf(Host()),
        "More hosts that they may connect to, also `localhost:5432`. The config's and a profile's "
        "add up.",
        (),
    )


def guard_level(own: SafetySettings, config: SafetySettings) -> GuardLevel:
    return own.guard or config.guard or GuardLevel.STANDARD


def guard_rules(own: SafetySettings, config: SafetySettings) -> tuple[GuardRule, ...]:
    return (*own.guard_rules, *config.guard_rules)


def escalation(own: SafetySettings, config: SafetySettings) -> Escalation:
    return own.escalation or config.escalation or Escalation.BALANCED
