"""The ways in which a sync fails."""

from enum import StrEnum, auto

from hermit.model.errors import Refusal


class Cause(StrEnum):
    NO_REMOTE = auto()
    REMOTE_UNREACHABLE = auto()
    PUSH_REJECTED = auto()
    HISTORY_REWRITTEN = auto()
    CANNOT_MERGE = auto()
    BEING_EDITED = auto()
    SYNC_FAILED = auto()


class Trouble(Refusal):
    def __init__(self, code: Cause, cause: str, fix: str) -> None:
        super().__init__(f"{cause}; {fix}")
        self.code, self.cause, self.fix = code, cause, fix
