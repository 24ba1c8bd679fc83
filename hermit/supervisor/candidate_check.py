"""Has the board check a reflection's candidates, while its worker can still mend them."""

import json
import subprocess

from hermit.model.errors import Refusal
from hermit.model.sessions.launch import Launch

_TIMEOUT = 60  # seconds
_CHANCES = 2


class CandidateCheck:
    """Checks the candidates of one session against the home, which a supervisor cannot read."""

    def __init__(self, launch: Launch) -> None:
        self._launch, self._chances = launch, _CHANCES

    def __call__(self, answer: str) -> None:
        """Raise `Refusal` with what the worker must mend in its answer.

        After two chances the answer is taken as it is, so that one faulty candidate does not lose
        the others. An answer that copies the chat is never taken.
        """
        may_be_kept, faults = self._ask_board(answer)
        if not may_be_kept:
            raise Refusal(faults)
        if faults and self._chances:
            self._chances -= 1
            raise Refusal(faults)

    def _ask_board(self, answer: str) -> tuple[bool, str]:
        """Return whether the answer may be committed, and its faults."""
        arguments = {"summary": "a check", "answer": answer}
        request = {"session": self._launch.session.id, "tool": "complete", "arguments": arguments}
        try:
            printed = subprocess.check_output(
                self._launch.board_command, input=json.dumps(request).encode(), timeout=_TIMEOUT
            )
        except (OSError, subprocess.SubprocessError):
            return False, "Hermit could not check the answer; call `complete` again"
        reply = json.loads(printed)
        return reply["ok"], reply["text"]
