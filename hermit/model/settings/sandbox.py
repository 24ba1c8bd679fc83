"""The sandbox's settings, and the paths and hosts that one confined session may reach."""

import re
from datetime import tzinfo
from enum import StrEnum, auto
from typing import Any

from hermit.model.fields.field_types import (
    Choice,
    FieldType,
    Flag,
    ListOf,
    MapOf,
    Nested,
    Text,
    Word,
    key,
)
from hermit.model.fields.records import record

LANDLOCK = "Landlock"  # stands for the sandbox's program, since it needs none
# What a shell runs from the user's folder when it starts.
SHELL_FILES = (
    *(".profile", ".bashrc", ".bash_profile", ".bash_login", ".zshenv", ".zprofile", ".zshrc"),
)
# Its groups are the name and the port.
HOST_PATTERN = r"((?:\*\.)?[\w-]+(?:\.[\w-]+)*\.?|\[[0-9a-fA-F:.]+\])(?::(\d{1,5}))?"


class SandboxMode(StrEnum):
    """Which workers are confined: only agents (`auto`), every kind, or none."""

    AUTO = auto()
    ON = auto()
    OFF = auto()

    @classmethod
    def _missing_(cls, value: object) -> "SandboxMode | None":
        if value in ("true", "yes"):
            return cls.ON
        return cls.OFF if value in ("false", "no", "none") else None


class NetworkMode(StrEnum):
    """What a confined worker may connect to, from the least to the most."""

    LISTED = auto()
    PUBLIC = auto()
    OPEN = auto()


class Host(Word):
    """A field type for an entry of `hosts`. `https://example.org/` is read as its host."""

    expects = "a host, such as example.org, *.example.org or localhost:5432, which needs its port"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        name = re.sub(r"^https?://|/$", "", typed.strip().lower())
        found = re.fullmatch(HOST_PATTERN, name)
        if found and name not in ("localhost", "127.0.0.1", "[::1]") and int(found[2] or 1) < 2**16:
            return name
        return FieldType.parse(self, typed, zone)


@record
class PathRules:
    """The paths that a confined worker may change, only read, or not see.

    A path that is in no list can be read, and not changed.
    """

    writable: tuple[str, ...] = key(ListOf(Text()), "Paths that it may change.", ())
    protected: tuple[str, ...] = key(ListOf(Text()), "Never changed, whatever is writable.", ())
    read_only: tuple[str, ...] = key(ListOf(Text()), "Not changed until they are opened.", ())
    private: tuple[str, ...] = key(ListOf(Text()), "Folders that look empty unless opened.", ())
    hidden: tuple[str, ...] = key(ListOf(Text()), "Paths that look empty, even in an open one.", ())
    readable: tuple[str, ...] = key(ListOf(Text()), "Shown, even in a hidden folder.", ())
    throwaway: tuple[str, ...] = key(ListOf(Text()), "Folders that start empty each time.", ())
    replaced: dict[str, str] = key(MapOf(Text()), "By readable file, the one shown for it.", {})

    def __add__(self, other: "PathRules") -> "PathRules":
        return PathRules(
            writable=self.writable + other.writable,
            protected=self.protected + other.protected,
            read_only=self.read_only + other.read_only,
            private=self.private + other.private,
            hidden=self.hidden + other.hidden,
            readable=self.readable + other.readable,
            throwaway=self.throwaway + other.throwaway,
            replaced=self.replaced | other.replaced,
        )


@record
class NetworkOrders:
    """What a session with a network of its own may connect to."""

    mode: NetworkMode = key(Choice(NetworkMode), "`listed` or `public`.")
    hosts: tuple[str, ...] = key(ListOf(Text()), "Allowed in either mode.", ())
    unreported: tuple[str, ...] = key(ListOf(Text()), "Hosts whose refusal is no news.", ())
    proxies: dict[str, str] = key(MapOf(Text()), "The user's own, by scheme, and `no`.", {})


@record
class CliPlace:
    """Where an agent's CLI keeps its state, for a sandbox that must give it a copy."""

    folder: str = key(Text(), "The user's folder for the CLI.")
    variable: str = key(Text(), "The variable that moves that folder.")
    login: str = key(Text(), "The file in it that holds the login.")
    transcripts: str = key(Text(), "The folder in it that holds the conversations.")


@record
class SandboxOrders(PathRules):
    """What a supervisor must know to confine a worker. It adds the workspace and its git data."""

    program: str = key(Text(), "Where bubblewrap is, or `Landlock`.")
    folder: str = key(Text(), "Holds its /tmp and config, and is removed when the session ends.")
    resumed: tuple[str, ...] = key(ListOf(Text()), "Globs for its conversation's file.", ())
    network: NetworkOrders | None = key(Nested(NetworkOrders), "Unless it is `open`.", None)
    cli: CliPlace | None = key(Nested(CliPlace), "If it runs an agent.", None)
    in_checkout: bool = key(Flag(), "Whether the workspace may be a checkout of the user's.", False)
    opened: tuple[str, ...] = key(ListOf(Text()), "The profile's own `writable`.", ())
    checkout: str | None = key(Text(), "A hidden one, whose tracked files it may read.", None)
