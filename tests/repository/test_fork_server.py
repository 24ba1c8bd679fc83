"""The switches that turn the fork server off, and the suite's start on a system that lacks it."""

import subprocess
import sys

import psutil
import pytest

from tests.support.fork_server import ForkServer, is_fork_ending_with
from tests.support.rig import CAPTURED, CHECKOUT, PATIENCE

PYTEST = "import sys, pytest; {before}; sys.exit(pytest.main())"
WITHOUT_PROC = (
    "from tests.support import fork_server as f; f._PROCESS_NAME = f.Path('/proc/missing/comm')"
)


def test_a_watcher_is_forked_only_by_the_fork_server(home):
    """The next test runs this one in a pytest of its own, and reads what it prints."""
    watcher = psutil.Process(home.start_watcher().pid)
    is_forked = is_fork_ending_with(watcher, "watcher.run")
    assert is_forked == bool(home.fork_server)
    assert is_forked != (watcher.cmdline()[-1] == "watcher.run")
    print(f"forked: {is_forked}")


@pytest.mark.parametrize(
    ("flags", "before", "is_on"),
    [
        pytest.param([], "pass", ForkServer.works_here(), id="default"),
        pytest.param(["--no-fork"], "pass", False, id="no-fork"),
        pytest.param(["--full"], "pass", False, id="full"),
        pytest.param([], WITHOUT_PROC, False, id="without-proc"),
    ],
)
def test_the_fork_server_is_on_unless_it_is_turned_off_or_cannot_work(flags, before, is_on):
    test = f"{__file__}::{test_a_watcher_is_forked_only_by_the_fork_server.__name__}"
    command = [sys.executable, "-c", PYTEST.format(before=before), test, *flags]
    command += ["--capture=no", "-p", "no:cacheprovider"]
    ran = subprocess.run(command, cwd=CHECKOUT, timeout=PATIENCE, **CAPTURED)
    assert ran.returncode == 0, ran.stdout
    assert f"fork server: {'on' if is_on else 'off'}" in ran.stdout
    assert f"forked: {is_on}" in ran.stdout
