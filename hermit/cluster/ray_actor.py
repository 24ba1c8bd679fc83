"""What runs in Ray: an actor that starts the server, and passes bytes to it and from it.

It is sent to the node by value, and imports nothing of Hermit, so that it can say what is missing.
"""

import socket
import subprocess
import sys
import tempfile
from contextlib import suppress

# Ray puts a larger value in its object store, which may be written to disk.
MOST_AT_ONCE = 90_000
_ENFORCER = "from hermit.cluster.node.enforcer import main; main()"


class HermitSession:
    def __init__(self) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._ours, theirs = socket.socketpair()
        with theirs:
            subprocess.run(
                [sys.executable, "-P", "-c", _ENFORCER],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=self._errors,
                cwd="/",
                start_new_session=True,
            )

    def put(self, data: bytes) -> None:
        with suppress(OSError):  # `take` finds the end
            self._ours.sendall(data)

    def take(self) -> bytes:
        """Waits for some. Empty when the server has gone."""
        try:
            return self._ours.recv(MOST_AT_ONCE)
        except OSError:
            return b""

    def last_words(self) -> tuple[str, str]:
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        return socket.gethostname(), lines[-1][:300] if lines else "it said nothing"
