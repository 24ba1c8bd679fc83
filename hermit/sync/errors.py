"""The ways in which a sync fails."""

from enum import StrEnum, auto

from hermit.model.errors import Refusal


class SyncErrorCause(StrEnum):
    NO_REMOTE = auto()
    REMOTE_UNREACHABLE = auto()
    PUSH_REJECTED = auto()
    HISTORY_REWRITTEN = auto()
    CANNOT_MERGE = auto()
    BEING_EDITED = auto()
    SYNC_FAILED = auto()


class SyncError(Refusal):
    def __init__(self, code: SyncErrorCause, cause: str, fix: str) -> None:
        super().__init__(f"{cause}; {fix}")
        self.code, self.cause, self.fix = code, cause, fix
