"""The error that a failed sync raises, and the codes for its causes."""

from enum import StrEnum, auto

from hermit.model.errors import Refusal


class SyncErrorCause(StrEnum):
    """The kinds of reason for which a sync fails."""

    NO_REMOTE = auto()
    REMOTE_UNREACHABLE = auto()
    PUSH_REJECTED = auto()
    HISTORY_REWRITTEN = auto()
    CANNOT_MERGE = auto()
    BEING_EDITED = auto()
    SYNC_FAILED = auto()


class SyncError(Refusal):
    """A failed sync, with a code, a cause and a fix that the board can show."""

    def __init__(self, code: SyncErrorCause, cause: str, fix: str) -> None:
        super().__init__(f"{cause}; {fix}")
        self.code, self.cause, self.fix = code, cause, fix
