"""Builders and checks for the tests of sync: clones of one home that share a bare repository."""

import subprocess
from contextlib import ExitStack, contextmanager

from hermit.store.home import Home
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import read_home
from tests.support.rig import TempHome


class Hub(ExitStack):
    def __init__(self, server):
        super().__init__()
        self.path = server.root.parent / "hub.git"
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", self.path], check=True)
        server.git("remote", "add", "origin", str(self.path))
        server.run("board.sync")

    def clone(self, name):
        root = self.path.parent / name
        subprocess.run(["git", "clone", "-q", self.path, root], check=True)
        return self.enter_context(TempHome(root))

    def git(self, *arguments):
        return subprocess.check_output(["git", "-C", self.path, *arguments], text=True).strip()

    def hook(self, name, script):
        file = self.path / "hooks" / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)
        return file


@contextmanager
def cut_off(hub):
    """Meanwhile no clone reaches the hub."""
    away = hub.path.rename(hub.path.with_name("away.git"))
    try:
        yield
    finally:
        away.rename(hub.path)


def sync(*clones):
    """Each in turn. Returns the last one's report."""
    return [clone.json("board.sync") for clone in clones][-1]


def converge(first, second):
    """The second does the merging, and its report is returned."""
    report = sync(first, second)
    sync(first, second)
    assert_alike(first, second)
    return report


def assert_alike(*clones):
    assert len({clone.git("rev-parse", "HEAD") for clone in clones}) == 1
    for clone in clones:
        clone.assert_sound()
        assert clone.git("grep", "-lE", "^(<{7}|>{7}) ", check=False) == ""


def replace_in(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def cards_of(clone):
    """The archived ones too."""
    with Index(Home.at(clone.root)) as index:
        state = read_home(index)
        state.cards.load(state.cards.ids)
    assert not state.board.broken_cards
    return state.board.cards


def card(clone, id):
    return cards_of(clone)[id].card


def remark(clone, id):
    """What the card says of a merge."""
    return " ".join(event.text for event in card(clone, id).log if event.event == "merged")


def other_version(clone, said):
    """What the `git show` in a remark prints."""
    return clone.git("show", said.split("git show ")[1].partition(")")[0])
