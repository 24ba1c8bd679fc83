"""Loads only the commands that a command line names.

invoke builds and copies a parser for every task that it is shown, which takes longer than most
commands do.
"""

from collections.abc import Sequence
from importlib import import_module

from invoke.collection import Collection
from invoke.util import Lexicon  # type: ignore[attr-defined]

from hermit.tasks.cli.catalog import GROUPS, SINGLES

_LISTING = ("-l", "--list", "--complete")


def commands_for(words: Sequence[str]) -> Collection:
    """Return the commands that the words name, or all of them for a list or if none is named."""
    commands = Collection("top")
    commands.__doc__ = "The commands that belong to no group."
    commands.tasks, commands.collections = _Singles(), _Groups()  # type: ignore[no-untyped-call]
    for word in words:
        _add_named(commands, word)
    _add_packs(commands, words)
    if not commands or any(word.startswith(_LISTING) for word in words):
        _add_all(commands)
    if "flow" in commands.collections:
        from hermit.tasks import flow_tasks

        flow_tasks.add_to(commands.collections["flow"], words)
    return commands


def commands_near(word: str) -> Collection:
    """Return the commands of the pack that the word starts with, or else all of Hermit's own."""
    return commands_for([word.partition(".")[0] + "."])


def _add_named(commands: Collection, word: str) -> None:
    name, dot, task = word.partition(".")
    if word in SINGLES:
        commands.add_task(commands.tasks[word])
    elif dot and name in GROUPS:
        group = commands.collections[name]
        group.shown = {*(group.shown or ()), task}


def _add_all(commands: Collection) -> None:
    for name in SINGLES:
        commands.add_task(commands.tasks[name])
    for name in GROUPS:
        commands.collections[name].shown = None


def _add_packs(commands: Collection, words: Sequence[str]) -> None:
    """Add the commands of the home's packs, if the words could name one or ask for a list.

    Otherwise the home is not read at all.
    """
    prefixes = {word.partition(".")[0] for word in words[:2] if "." in word and " " not in word}
    if prefixes - GROUPS.keys() or {"-l", "--list"} & {*words}:
        from hermit.tasks import pack_tasks

        pack_tasks.add_to(commands, words)


def _tasks_of(module: str) -> Collection:
    return Collection.from_module(import_module(f"hermit.tasks.{module}"))


class _Group(Collection):
    """A group of commands that shows invoke's parser only those that are needed."""

    shown: set[str] | None = None  # None shows all

    @property
    def task_names(self) -> dict[str, list[str]]:
        if self.shown is None:
            return super().task_names
        return {name: [] for name in self.shown if name in self.tasks}


class _Groups(Lexicon):
    """The groups by name, each loaded on first use, so that a tasks.py can look up any of them."""

    def __missing__(self, name: str) -> _Group:
        parts = [_tasks_of(module) for module in GROUPS[name]]
        group = self[name] = _Group(name, *(t for part in parts for t in part.tasks.values()))
        group.__doc__ = parts[0].__doc__
        return group


class _Singles(Lexicon):
    def __missing__(self, name: str) -> object:
        return _tasks_of(SINGLES[name]).tasks[name]
