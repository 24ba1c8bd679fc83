"""Hermit's commands, and those for working on Hermit itself. `./inv --list` shows them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from invoke.context import Context
from invoke.exceptions import Exit

from hermit.tasks import namespace
from hermit.tasks.command import command

ROOT = Path(__file__).parent


def _python(*arguments: str) -> None:
    if status := subprocess.call([sys.executable, *arguments], cwd=ROOT):
        raise Exit(code=status)


@command(
    only="Run only the tests whose names match this pytest -k expression.",
    full="Also run the slow cases that CI has no time for.",
)
def test(c: Context, only: str = "", full: bool = False) -> None:
    """Run the tests. With npm, this first installs the agent CLIs that they drive."""
    if shutil.which("npm") and subprocess.call(["npm", "install", "--silent"], cwd=ROOT / "tests"):
        print("npm could not install Claude Code and Codex.", file=sys.stderr)
    workers = 2 * (os.cpu_count() or 1) + 1  # a test spends half of its time waiting
    chosen = ["-k", only, *(["--full"] if full else [])]
    _python("-m", "pytest", f"--numprocesses={workers}", "--dist=loadgroup", *chosen)


@command(
    part="Only this one of rivals, watcher, guard, growth and year.",
    sizes="Other numbers of cards, or of days for the year, with commas between.",
)
def bench(c: Context, part: str = "", sizes: str = "") -> None:
    """Measure Hermit, beside Hermes Kanban and Backlog.md. All of it takes over an hour."""
    _python("-m", "tests.bench", part, sizes)


@command(cards="How many cards to work.", seed="Chooses the kills and the edits.")
def soak(c: Context, cards: int = 1000, seed: int = 1) -> None:
    """Work a large board under random kills and edits, and check that nothing is lost."""
    _python("-m", "tests.soak", str(cards), str(seed))


@command()
def generate(c: Context) -> None:
    """Write the schemas, the starter files, the references and the diagram from the code."""
    _python("-m", "tests.generated")


for each in (test, bench, soak, generate):
    namespace.add_task(each)
