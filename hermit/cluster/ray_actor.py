"""The Ray actor, which starts the server on a node and passes bytes to it and from it.

This module is sent to the node by value, and imports nothing of Hermit, so that it can report a
node on which Hermit is missing.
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
    """The Ray actor for one session. It starts the enforcer, and holds the server's socket."""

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
        """Send bytes to the server."""
        with suppress(OSError):  # `take` finds the end
            self._ours.sendall(data)

    def take(self) -> bytes:
        """Wait for bytes from the server and return them, or b"" if the server has exited."""
        try:
            return self._ours.recv(MOST_AT_ONCE)
        except OSError:
            return b""

    def last_error(self) -> tuple[str, str]:
        """Return the node's host name, and the last line of the server's error output."""
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        return socket.gethostname(), lines[-1][:300] if lines else "it said nothing"
