"""Whether a worker is confined, and to what."""

from dataclasses import dataclass
from enum import StrEnum, auto

from hermit.model.forms import ListOf, Text, key


class SandboxMode(StrEnum):
    AUTO = auto()
    ON = auto()
    OFF = auto()

    @classmethod
    def _missing_(cls, value: object) -> "SandboxMode | None":
        if value in ("true", "yes"):
            return cls.ON
        return cls.OFF if value in ("false", "no", "none") else None


@dataclass(frozen=True, kw_only=True)
class SandboxOrders:
    """What a supervisor must know to confine a worker."""

    writable: tuple[str, ...] = key(ListOf(Text()), "Paths that it may change.", ())
