"""The keys that say what an agent may do. A profile's come before the config's."""

from dataclasses import dataclass
from enum import StrEnum, auto

from hermit.model.forms import Choice, key
from hermit.model.sandbox import SandboxMode
from hermit.model.workshop import Workshop


class GuardLevel(StrEnum):
    MINIMAL = auto()
    STANDARD = auto()
    STRICT = auto()


class Escalation(StrEnum):
    CONSERVATIVE = auto()
    BALANCED = auto()
    AUTONOMOUS = auto()


@dataclass(frozen=True, kw_only=True)
class Conduct(Workshop):
    guard: GuardLevel | None = key(
        Choice(GuardLevel), "What an agent's tool calls are checked for. Default: standard.", None
    )
    escalation: Escalation | None = key(
        Choice(Escalation), "How much an agent asks first. Default: balanced.", None
    )
    sandbox: SandboxMode | None = key(
        Choice(SandboxMode), "Whether workers are confined. Default: auto for agents.", None
    )
