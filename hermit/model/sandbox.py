"""Whether a worker is confined, and to what."""

from enum import StrEnum, auto

from hermit.model.forms import Flag, ListOf, Text, key
from hermit.model.records import record


class SandboxMode(StrEnum):
    AUTO = auto()
    ON = auto()
    OFF = auto()

    @classmethod
    def _missing_(cls, value: object) -> "SandboxMode | None":
        if value in ("true", "yes"):
            return cls.ON
        return cls.OFF if value in ("false", "no", "none") else None


@record
class Walls:
    """What is in no list can be read, and not changed."""

    writable: tuple[str, ...] = key(ListOf(Text()), "Paths that it may change.", ())
    protected: tuple[str, ...] = key(ListOf(Text()), "Never changed, whatever is writable.", ())
    hidden: tuple[str, ...] = key(ListOf(Text()), "Paths that look empty.", ())
    readable: tuple[str, ...] = key(ListOf(Text()), "Shown, even in a hidden folder.", ())
    throwaway: tuple[str, ...] = key(ListOf(Text()), "Folders that start empty each time.", ())

    def __add__(self, other: "Walls") -> "Walls":
        return Walls(
            writable=self.writable + other.writable,
            protected=self.protected + other.protected,
            hidden=self.hidden + other.hidden,
            readable=self.readable + other.readable,
            throwaway=self.throwaway + other.throwaway,
        )


@record
class SandboxOrders(Walls):
    """What a supervisor must know to confine a worker. It adds the workspace and its git data."""

    program: str = key(Text(), "Where bubblewrap is.")
    folder: str = key(Text(), "Holds its /tmp and config, and is removed when the session ends.")
    needed: tuple[str, ...] = key(ListOf(Text()), "Its own /tmp must not cover these.", ())
    in_checkout: bool = key(Flag(), "Whether the workspace may be a checkout of the user's.", False)
