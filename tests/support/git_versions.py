"""Fixtures that put the oldest supported git, or one with reftable, first on the PATH."""

import os
from contextlib import suppress

import pytest

from tests.support.agents.enclosure import unavailable
from tests.support.rig import CHECKOUT


@pytest.fixture
def old_git(user, monkeypatch):
    """Use git 2.34, which Ubuntu 22.04 ships. Returns the program's path."""
    return _put_first("git-old", monkeypatch)


@pytest.fixture
def new_git(user, monkeypatch):
    """Use a git that can make reftable repositories. Returns the program's path."""
    return _put_first("git-new", monkeypatch)


def _put_first(name, monkeypatch):
    program = CHECKOUT / ".venv" / name / "bin/git"
    if not program.exists():
        unavailable(f"there is no git in .venv/{name}; .ci/run installs it")
    # Its own bin also has curl, perl and openssl. A sandbox would hide a temporary folder.
    alone = CHECKOUT / ".venv" / f"{name}-alone"
    alone.mkdir(exist_ok=True)
    with suppress(FileExistsError):
        (alone / "git").symlink_to(f"../{name}/bin/git")
    monkeypatch.setenv("PATH", f"{alone}{os.pathsep}{os.environ['PATH']}")
    return program
