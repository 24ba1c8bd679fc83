"""One card's session as its supervisor keeps it: the record, the log and the outcome."""

import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from hermit.model.fields.time_format import to_millisecond
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Ending
from hermit.model.text import head
from hermit.supervisor.output import Output
from hermit.supervisor.run_folder import Run
from hermit.supervisor.tool_handler import ToolHandler

_ERROR_LENGTH = 4000


@dataclass
class CardSession:
    """One card's session. A supervisor has one, and one more for each other card of a batch."""

    launch: Launch
    run: Run
    tool_handler: ToolHandler  # holds and saves the session's record
    output: Output
    has_ended: bool = False

    @property
    def card(self) -> str:
        return self.launch.session.card

    def remark(self, text: str) -> None:
        """Add a remark to the session and to its output, unless the session has it already."""
        if (cleaned := self.tool_handler.clean(text)) not in self.tool_handler.session.remarks:
            self.output.say(cleaned)
            self.tool_handler.update(remarks=(*self.tool_handler.session.remarks, cleaned))

    def end(self, ending: Ending) -> None:
        """Save the session with its outcome, and keep retrying while the disk is full.

        Exiting without it would make finished work look like a crash.
        """
        error = ending.error and head(self.tool_handler.clean(ending.error), _ERROR_LENGTH)
        now = to_millisecond(datetime.now(UTC))
        ended = replace(
            self.tool_handler.session, outcome=ending.outcome, error=error, ended_at=now
        )
        self.has_ended = True
        while self.run.folder.exists():
            try:
                self.run.save(ended)
            except OSError:
                time.sleep(1.0)
            else:
                return
