"""The modules that an earlier release starts by their paths, and those that are named as text."""

import marshal
import re
import socket
import subprocess
from importlib import import_module
from importlib.util import find_spec

import pytest

from hermit.system.programs import python_command
from tests.support.rig import CHECKOUT, PATIENCE

# In parts, so that no search and replace that follows a move can change them.
RELEASED = {
    "": "__main__",
    "actions.": "alerting worker_calls",
    "channels.": "exchange",
    "supervisor.": "hook inside tool_server",
    "sync.": "background",
    "watcher.": "check detached keeper new_code",
    "web.published.": "sending",
}
PROGRAMS = [f"hermit.{at}{name}" for at, names in RELEASED.items() for name in names.split()]


@pytest.mark.parametrize("module", PROGRAMS)
def test_a_program_that_an_earlier_release_starts_is_where_it_was(module):
    assert callable(import_module(module).main)
    assert f"`{module}`" in (CHECKOUT / "docs/start/upgrading.md").read_text()


def test_the_line_that_projects_have_in_their_tasks_file_still_imports():
    assert callable(import_module(".".join(("hermit", "tasks", "joining"))).with_hermit)


def test_every_module_that_the_source_names_as_text_exists():
    texts = (file.read_text() for file in CHECKOUT.glob("hermit/**/*.py"))
    named = {name for text in texts for name in re.findall(r'"(hermit(?:\.\w+){2,})"', text)}
    named.discard("hermit.json.new")
    assert len(named) > 15 and [name for name in named if find_spec(name) is None] == []


def test_the_sandboxs_first_program_takes_the_orders_of_a_supervisor_of_0_1_0():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        command = python_command("hermit.supervisor.inside", stdlib_only=True)
        ours.sendall(marshal.dumps((["/bin/sh", "-c", "exit $STATUS"], {"STATUS": "3"})))
        channel = theirs.fileno()
        subprocess.run([*command, str(channel)], pass_fds=[channel], timeout=PATIENCE)
        assert ours.recv(100) == b"\n3\n"
