"""Whether a worker is confined, and to what."""

from enum import StrEnum, auto


class SandboxMode(StrEnum):
    AUTO = auto()
    ON = auto()
    OFF = auto()
