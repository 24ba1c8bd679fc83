import os
import shutil
import subprocess

import pytest

from tests.claude.agent import UNSHARE, Agent
from tests.rig import CHECKOUT

PROGRAMS = CHECKOUT / "tests/node_modules/.bin"


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@pytest.fixture
def agent(home, user, monkeypatch):
    if not (PROGRAMS / "claude").exists():
        unavailable("Claude Code is not in tests/node_modules; with npm, `./inv test` installs it")
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"]).returncode:
        unavailable(f"`{' '.join(UNSHARE)}` fails, so Claude Code cannot be kept off the network")
    monkeypatch.setenv("PATH", f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}")
    (user / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(user / "tmp"))
    made = Agent(home)
    yield made
    home.kill_everything()
    made.api.close()
