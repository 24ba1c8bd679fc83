import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.agents import PROGRAMS, Enclosure
from tests.claude.agent import Claude
from tests.codex.agent import Codex
from tests.rig import TempHome, clean_environment

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def user(monkeypatch):
    """A temporary HOME and a clean environment. Its path is short, since sockets live under it."""
    folder = Path(tempfile.mkdtemp(prefix="h")).resolve()
    env = clean_environment(folder)
    for name in os.environ.keys() - env.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(folder)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def home(user, monkeypatch):
    """A new home, as the current folder, that takes saves at once and retries at once."""
    with TempHome.hatch(user / "home") as made:
        made.configure(settle="0s", retry_delay="0s")
        monkeypatch.chdir(made.root)
        yield made


@pytest.fixture
def enclosure(home, user, monkeypatch):
    monkeypatch.setenv("PATH", f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}")
    (user / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(user / "tmp"))
    made = Enclosure(home)
    yield made
    home.kill_everything()
    made.close()


@pytest.fixture
def claude(enclosure):
    """The real Claude Code, as the profile `claude`."""
    return Claude(enclosure)


@pytest.fixture
def codex(enclosure):
    """The real Codex, as the profile `codex`. One watcher runs both, if a test has both."""
    return Codex(enclosure)
