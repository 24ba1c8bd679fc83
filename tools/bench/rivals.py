"""Hermes Kanban and Backlog.md: installing each, and giving it the same cards as Hermit."""

import subprocess
import sys

from tests.support.rig import CHECKOUT
from tools.bench.boards import BODY, title_of

FOLDER = CHECKOUT / ".venv/rivals"
_HERMES, _BACKLOG = FOLDER / "hermes/bin/hermes", FOLDER / "node_modules/.bin/backlog"
_CREATE_IN_HERMES = """
import sys
from hermes_cli import kanban_db
with kanban_db.connect_closing() as board:
    for title in sys.stdin.read().splitlines():
        kanban_db.create_task(board, title=title, body=sys.argv[1], assignee="human")
"""


def install():
    """Hermes runs on the same Python as Hermit."""
    if not _HERMES.exists():
        subprocess.run([sys.executable, "-m", "venv", FOLDER / "hermes"], check=True)
        pip = [_HERMES.with_name("pip"), "install", "--quiet", "--compile"]
        subprocess.run([*pip, "hermes-agent==0.19.0"], check=True)
    if not _BACKLOG.exists():
        npm = ["npm", "install", "--silent", "--prefix", FOLDER]
        subprocess.run([*npm, "backlog.md@1.52.0"], check=True)


def _run(command, folder, text=""):
    subprocess.run(command, cwd=folder, input=text, text=True, capture_output=True, check=True)


def hermes(folder, cards):
    """Set up a Hermes board, and return its commands, each with the folder to run it in."""
    folder.mkdir()
    in_home = ["env", f"HERMES_HOME={folder}"]
    kanban = [*in_home, _HERMES, "kanban"]
    _run([*kanban, "init"], folder)
    titles = "\n".join(map(title_of, range(cards)))
    _run([*in_home, _HERMES.with_name("python"), "-c", _CREATE_IN_HERMES, BODY], folder, titles)
    return {
        "board.show": ([*kanban, "list"], folder),
        "board.show --json": ([*kanban, "list", "--json"], folder),
        "card.add": ([*kanban, "create", "One more"], folder),
    }


def backlog(folder, cards):
    """With its defaults, by which it commits nothing. The other tasks are copies of its first."""
    folder.mkdir()
    _run(["git", "init"], folder)
    _run([_BACKLOG, "init", "bench", "--defaults", "--integration-mode", "none"], folder)
    fields = ("--description", BODY, "--labels", "bench", "--assignee", "human")
    _run([_BACKLOG, "task", "create", title_of(1), *fields], folder)
    (first,) = folder.glob("backlog/tasks/*.md")
    for number in range(2, cards + 1):
        text = first.read_text().replace(title_of(1), title_of(number))
        copy = first.with_name(first.name.replace("-1", f"-{number}"))
        copy.write_text(text.replace("TASK-1", f"TASK-{number}"))
    return {
        "board.show": ([_BACKLOG, "task", "list", "--plain"], folder),
        "board.show --json": ([_BACKLOG, "task", "list", "--json"], folder),
        "card.add": ([_BACKLOG, "task", "create", "One more"], folder),
    }
