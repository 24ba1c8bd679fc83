"""Helpers that kill Hermit after a chosen change to the disk, and check that it recovers."""

import os
import shutil
import signal
import subprocess
import tempfile
import traceback
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from hermit.store.home import Home
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import read_home
from tests.support.rig import wait_for

_CHANGES = ("rename", "replace", "link", "symlink", "unlink", "mkdir", "rmdir", "fsync")
_GIT_CHANGES = {"fast-import", "update-index", "update-ref"}


def killed_when(is_fatal, work):
    """Do the work in a fork, which gets SIGKILL once `is_fatal(number, step)` after a step.

    A step is a call that has changed the disk. False if the work ended first.
    """
    pid = os.fork()
    if pid == 0:
        status = 1
        try:
            _count_steps(is_fatal)
            work()
            status = 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (0, -signal.SIGKILL), "the work failed by itself"
    return status != 0


def killed_after(steps, work):
    return killed_when(lambda number, step: number == steps, work)


def killed_at(words, work):
    """Kill after the first step whose description has these words, as `update-ref`."""
    assert killed_when(lambda number, step: words in step, work), f"there was no step {words}"


def _count_steps(is_fatal):
    steps = []

    def took(step):
        steps.append(step)
        if is_fatal(len(steps), step):
            os.kill(os.getpid(), signal.SIGKILL)

    def counting(name, call):
        def counted(*arguments, **options):
            call(*arguments, **options)
            took(" ".join([name, *map(str, arguments)]))

        return counted

    def communicate(process, *arguments, real=subprocess.Popen.communicate, **options):
        result = real(process, *arguments, **options)
        for name in _GIT_CHANGES.intersection(process.args):
            took(name)
        return result

    for name in _CHANGES:
        setattr(os, name, counting(name, getattr(os, name)))
    subprocess.Popen.communicate = communicate


def every_kill(home, work):
    """Yield once for each step of the work, with the home as a kill after that step leaves it."""
    # Or removing the files that earlier transactions kept would be most of the steps.
    for folder in (home.private / "kept").iterdir():
        if not any(folder.glob("caught-*")):
            shutil.rmtree(folder)
    places = (home.root, Home.at(home.root).outside)
    copies = [home.root.parent / f"copy-{number}" for number in range(len(places))]
    for place, copy in zip(places, copies, strict=True):
        shutil.rmtree(copy, ignore_errors=True)
        subprocess.run(["cp", "-a", place, copy], check=True)
    steps = 1
    while killed_after(steps, work):
        print(f"killed after step {steps}")
        yield steps
        os.chdir(home.root.parent)
        for place, copy in zip(places, copies, strict=True):
            shutil.rmtree(place)
            subprocess.run(["cp", "-a", copy, place], check=True)
        home.pass_for_original()
        steps += 1
    assert steps > 3, "the work did next to nothing"


@contextmanager
def shim_git(home, command, script):
    """Run a script before this git command, with the real program as `$git`."""
    folder = Path(tempfile.mkdtemp(dir=home.root.parent))
    (folder / "git").write_text(
        f"#!/bin/sh\ngit={shutil.which('git')}\n"
        f'case " $* " in *" {command} "*) {script};; esac\nexec "$git" "$@"\n'
    )
    (folder / "git").chmod(0o755)
    with mock.patch.dict(os.environ, PATH=f"{folder}{os.pathsep}{os.environ['PATH']}"):
        yield


def runs_of(home):
    return Home.at(home.root).runs.all()


def come_to_rest(home):
    """Be the watcher, in this process, until no session is left."""

    def is_at_rest():
        home.step()
        return not runs_of(home)

    wait_for(is_at_rest, "the board to come to rest")


def cards_of(home):
    with Index(Home.at(home.root)) as index:
        state = read_home(index)
    assert not state.board.broken_cards
    return state.board.cards


def assert_at_rest(home, ledger=None):
    """What holds after any crash, once the watcher has nothing more to do. Returns the cards."""
    assert not (home.private / "transaction").exists()
    assert list((home.root / ".git/refs").rglob("*.lock")) == []
    assert list((home.root / "state/sessions/live").glob("*.yaml")) == []
    assert runs_of(home) == []
    home.assert_sound()
    cards = cards_of(home)
    for entry in cards.values():
        for session in entry.card.sessions:
            assert list(home.root.glob(f"state/sessions/*/{session}.yaml")), f"{session} is lost"
    if ledger:
        ledger.assert_agrees_with({id: entry.card.log for id, entry in cards.items()})
        assert home.workers() == []
        wait_for(lambda: not home.supervisors(), "the supervisors to leave")
    return cards
