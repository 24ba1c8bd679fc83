"""The real Claude Code, in a home, where it can reach nothing but the stand-in API."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from hermit.store.presence import Presence
from tests.claude.messages_api import MessagesApi
from tests.rig import HERMIT, PATIENCE, wait_for

UNSHARE = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else [])]
PORT = 8901
KEY = "made-up-key-for-the-stand-in"
_ENCLOSE = Path(__file__).with_name("enclose.py")


class Agent:
    def __init__(self, home):
        self.home = home
        self.api = MessagesApi()
        home.write("state/secrets.env", f"ANTHROPIC_API_KEY={KEY}\n").chmod(0o600)
        self.profile()

    def profile(self, env=None, **fields):
        """Rewrite the profile `claude`. What is not given has its default."""
        stand_in = {
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{PORT}",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
        }
        fields = {"pass_env": ["ANTHROPIC_API_KEY"]} | fields
        self.home.profile("claude", kind="claude", env=stand_in | (env or {}), **fields)

    def start_watcher(self):
        watcher = self._enclosed("watcher.run", stdout=subprocess.DEVNULL)
        presence = Presence(self.home.private)
        wait_for(lambda: getattr(presence.running(), "pid", 0) == watcher.pid, "the watcher")
        return watcher

    def until_idle(self):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        watcher = self._enclosed("watcher.run", "--until-idle", **pipes)
        output, _ = watcher.communicate(timeout=PATIENCE)
        assert watcher.returncode == 0, output

    def work(self, *replies, **fields):
        """Save the card `x`, let the model give these replies, and return the last session."""
        self.api.script(*replies)
        self.home.card("x", **fields)
        self.until_idle()
        return self.home.json("card.runs", "x")[-1]

    def _enclosed(self, *arguments, **options):
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                enclose = [sys.executable, "-I", "-S", _ENCLOSE, str(theirs.fileno()), str(PORT)]
                program = [*UNSHARE, *enclose, *HERMIT]
                process = self.home.spawn(
                    *arguments, program=program, pass_fds=[theirs.fileno()], **options
                )
            _, (listener,), _, _ = socket.recv_fds(ours, 1, 1)
        self.api.serve(socket.socket(fileno=listener))
        return process
