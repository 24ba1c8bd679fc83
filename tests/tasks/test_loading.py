"""A command loads its own modules only, and a tasks.py still reaches every command."""

import json
import subprocess
import sys

import pytest

from hermit.tasks import namespace
from hermit.tasks.cli import catalog
from hermit.tasks.cli.command import Command
from hermit.tasks.cli.loading import commands_for
from tests.support.rig import CHECKOUT

REACHING = """
import sys
from hermit.tasks import namespace
from invoke import task

loaded = [name for name in sys.modules if name.startswith("hermit.tasks.")]

@task
def mine(c):
    print(*loaded)
    print(namespace["routine.list"].name, namespace["card.add"].name, namespace["status"].name)

namespace.collections["watch"].add_task(mine)
"""


def test_the_catalog_has_every_command_of_every_module():
    written = [file.read_text() for file in CHECKOUT.glob("hermit/tasks/*.py")]
    assert len(namespace.task_names) == sum(text.count("\n@command(") for text in written)
    assert namespace.tasks.keys() == catalog.SINGLES.keys()
    assert all(isinstance(namespace[name], Command) for name in namespace.task_names)


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("card.add x --json", {"card.add"}),
        ("--help card.attach", {"card.attach"}),
        ("card.show a card.why a status", {"card.show", "card.why", "status"}),
        ("card.ad x", None),
        ("board.show --list", None),
        ("--complete -- invoke card.add", None),
        ("", None),
    ],
)
def test_the_parser_is_shown_what_the_words_name(words, shown):
    assert commands_for(words.split()).task_names.keys() == (shown or namespace.task_names.keys())


def test_under_invoke_a_tasks_file_pays_only_for_what_it_looks_up(home):
    home.write("tasks.py", REACHING)
    command = [sys.executable, "-m", "invoke", "watch.mine", "board.show", "--json"]
    said = subprocess.check_output(command, cwd=home.root, text=True)
    loaded, found, board = said.splitlines()
    assert "hermit.tasks.board" in loaded.split() and "hermit.tasks.card" not in loaded.split()
    assert (found, json.loads(board)["cards"]) == ("list add status", [])


def test_removing_a_routine_and_a_watch_print_the_same_keys(home):
    home.run("watch.add", "w", "--poll", "true", "--every", "5m")
    home.run("routine.add", "w", "--run", "true", "--every", "1d")
    for group, path in (("watch", "state/watches/w.yaml"), ("routine", "state/routines/w.yaml")):
        assert home.json(f"{group}.remove", "w") == {"name": "w", "path": path, "file": path}
