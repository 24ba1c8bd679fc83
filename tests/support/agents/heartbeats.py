"""Helpers that send heartbeats for a session, so that it goes stale only when the test wants."""

from hermit.supervisor.client import ask
from tests.support.agents.enclosure import pid_in
from tests.support.rig import is_alive, wait_for


def fall_silent(user, file):
    """Keep the session from going stale until its command hangs, however slow the machine is."""
    wait_for(lambda: beat(user) or pid_in(file), "the command to hang")
    wait_for(lambda: not is_alive(pid_in(file)), "the command to be interrupted")


def beat(user):
    for socket in user.glob(".local/state/hermit/sockets/*"):
        ask(str(socket), {"tool": "heartbeat"})
