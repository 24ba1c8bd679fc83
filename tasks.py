"""Defines the tasks for working on Hermit, beside its own commands. `./inv --list` shows them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from invoke.context import Context
from invoke.exceptions import Exit

from hermit.model.errors import Refusal
from hermit.tasks import namespace
from hermit.tasks.cli.command import command

ROOT = Path(__file__).parent
_TEST_FLAGS = {
    "only": "Run only the tests whose names match this pytest -k expression.",
    "full": "Also run the slow cases that CI has no time for. It implies --no-fork.",
    "no_fork": "Turn the fork server off, so that each program starts a new Python.",
}


def _python(*arguments: str) -> None:
    if status := subprocess.call([sys.executable, *arguments], cwd=ROOT):
        raise Exit(code=status)


def _tests_pass(python: str | Path, only: str, full: bool, no_fork: bool) -> bool:
    # It installs the versions in package-lock.json. Unlike `npm ci`, it keeps what is there.
    npm = ["npm", "install", "--no-save", "--silent"]
    if shutil.which("npm") and subprocess.call(npm, cwd=ROOT / "tests"):
        print("npm could not install the programs in tests/package.json.", file=sys.stderr)
    workers = 2 * (os.cpu_count() or 1) + 1  # a test spends half of its time waiting
    options = [f"--numprocesses={workers}", "--dist=loadgroup", "-k", only]
    options += ["--full"] if full else []
    options += ["--no-fork"] if no_fork else []
    return subprocess.call([python, "-m", "pytest", *options], cwd=ROOT) == 0


@command(**_TEST_FLAGS)
def test(c: Context, only: str = "", full: bool = False, no_fork: bool = False) -> None:
    """Run the tests. With npm, this first installs the agent CLIs that they drive."""
    if not _tests_pass(sys.executable, only, full, no_fork):
        raise Exit(code=1)


@command(which="Only `lowest`, or only `newest`.", **_TEST_FLAGS)
def test_versions(
    c: Context, which: str = "", only: str = "", full: bool = False, no_fork: bool = False
) -> None:
    """Run the tests with the lowest versions that pyproject.toml allows, and with the newest."""
    if which not in ("", "lowest", "newest"):
        raise Refusal(f"--which cannot be {which!r}; give lowest or newest")
    failed = []
    for each in [which] if which else ["lowest", "newest"]:
        print(f"Installing the {each} versions into .venv/{each} ...", flush=True)
        _python("-m", "tools.versions", each)
        if not _tests_pass(ROOT / ".venv" / each / "bin/python", only, full, no_fork):
            failed.append(each)
    if failed:
        raise Exit(f"The tests fail with the {' and the '.join(failed)} versions.")


@command(upgrade="Move every package to the newest version that is allowed.")
def lock(c: Context, upgrade: bool = False) -> None:
    """Write requirements.lock and tests/package-lock.json. This needs npm."""
    if not shutil.which("npm"):
        raise Refusal("npm is needed to write tests/package-lock.json; install Node.js")
    _python("-m", "tools.versions", "upgrade" if upgrade else "lock")


@command(
    part="Only this one of rivals, watcher, guard, forges, tokens, growth and year.",
    sizes="Other numbers of cards, or of days for the year, with commas between.",
)
def bench(c: Context, part: str = "", sizes: str = "") -> None:
    """Measure Hermit, beside Hermes Kanban and Backlog.md. All of it takes over an hour."""
    _python("-m", "tools.bench", part, sizes)


@command(cards="How many cards to work.", seed="Chooses the kills and the edits.")
def soak(c: Context, cards: int = 1000, seed: int = 1) -> None:
    """Run a large board under random kills and edits, and check that nothing is lost."""
    _python("-m", "tools.soak", str(cards), str(seed))


@command()
def generate(c: Context) -> None:
    """Write the schemas, the starter files, the references and the diagram from the code."""
    _python("-m", "tools.generated")


for each in (test, test_versions, lock, bench, soak, generate):
    namespace.add_task(each)
