"""The base of most tests: `TempHome`, a real home in a temporary folder, and ways to drive it.

The fixture `home` in tests/conftest.py is a `TempHome`. Its methods run commands, save and move
cards, and start or step the watcher.
"""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from hermit.dispatch.dispatcher import Dispatcher
from hermit.setup.hatch import starter_files
from hermit.store.home import Home
from hermit.store.local.identity import IDENTITY_FILE
from hermit.store.local.watcher_status import WatcherStatusFiles
from hermit.store.scan.files import Raced
from hermit.store.scan.index import Index
from hermit.tasks.cli.program import run as run_hermit
from hermit.watcher.step import Stepper
from hermit.workers.standby import Supervisors
from tests.support.fork_server import is_fork_ending_with

CHECKOUT = Path(__file__).parents[2]
HERMIT = [sys.executable, "-m", "hermit"]
# Generous, since it only bounds a test that is going to fail.
PATIENCE = 90
CAPTURED = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
UNHEARD = {"stdout": subprocess.DEVNULL}


def clean_environment(user):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {"HOME": str(user), "PATH": path, "LANG": "C.UTF-8", "TZ": "UTC", "COLUMNS": "80"}
    return env | {"GIT_CONFIG_NOSYSTEM": "1"} | ({"CI": "true"} if os.environ.get("CI") else {})


def wait_for(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while True:
        began = time.thread_time()
        try:
            if result := condition():
                return result
        # A transaction sets a file aside for a moment, and a process may end once it is listed.
        except (FileNotFoundError, psutil.NoSuchProcess):
            if time.monotonic() >= deadline:
                raise
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        # A costly question is asked less often, or it takes the processor from what it awaits.
        time.sleep(min(0.02 + 8 * (time.thread_time() - began), 0.2))


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def signal_each(processes, number=signal.SIGKILL):
    """One may have ended since it was listed, as a spare supervisor does with its watcher."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Result(NamedTuple):
    status: int
    out: str
    err: str


def run_here(*arguments):
    """Run a command through the entry point of `hermit`, but in this process, which is faster."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    words, status = [str(each) for each in arguments], 0
    with redirect_stdout(out), redirect_stderr(err):
        try:
            run_hermit(words)
        except SystemExit as exit:
            status = exit.code
    return Result(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


class TempHome:
    fork_server = None  # when there is one, watchers are forked from it

    def __init__(self, root):
        self.root = root
        self.private = Home.at(root).private
        self._started = []
        self._config = {}

    @classmethod
    def hatch(cls, root):
        made = run_here("hatch", "--path", root, "--yes")
        assert made.status == 0, made.err
        return cls(root)

    def copy_to(self, root):
        """The same home, for another user. Unlike a plain copy, it is still the dispatcher."""
        shutil.copytree(self.root, root, symlinks=True)
        made = type(self)(root)
        made.pass_for_original()
        made._config = dict(self._config)
        made.git("update-index", "--refresh")
        return made

    def pass_for_original(self):
        """Make a copied home keep its clone id, which Hermit would otherwise replace."""
        (self.private / IDENTITY_FILE).unlink(missing_ok=True)
        assert Home.at(self.root).clone_id == os.readlink(self.private / "clone")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill_everything()

    # Commands

    def attempt(self, *arguments):
        with chdir(self.root):
            return run_here(*arguments)

    def run(self, *arguments):
        result = self.attempt(*arguments)
        assert result.status == 0, result.err
        return result.out

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))

    def refusal(self, *arguments):
        """The one line with which a command is refused."""
        result = self.attempt(*arguments)
        assert result.status != 0, result.out
        assert len(result.err.splitlines()) == 1, result.err
        return result.err.strip()

    def spawn(self, *arguments, program=HERMIT, **options):
        """Start a command as a process of its own."""
        process = subprocess.Popen([*program, *map(str, arguments)], cwd=self.root, **options)
        self._started.append(process)
        return process

    def git(self, *arguments, check=True):
        identity = ("-c", "user.name=user", "-c", "user.email=user@example.invalid")
        result = subprocess.run(
            ["git", *identity, *arguments], cwd=self.root, capture_output=True, text=True
        )
        assert not (check and result.returncode), result.stderr
        return result.stdout.rstrip("\n")

    # The watcher

    def watcher(self, *flags, enclosure=None):
        """Start a real watcher. It is forked, if this test uses the fork server."""
        if self.fork_server:
            self._started.append(
                self.fork_server.start(["watcher.run", *flags], self.root, enclosure)
            )
            return self._started[-1]
        return self.spawn("watcher.run", *flags, **(CAPTURED if flags else UNHEARD))

    def until_idle(self, watcher=None):
        """Run a real watcher until it has nothing to do, and return what it printed."""
        watcher = watcher or self.watcher("--until-idle")
        output, _ = watcher.communicate(timeout=PATIENCE)
        assert watcher.returncode == 0, output
        return output

    def start_watcher(self, watcher=None):
        watcher = watcher or self.watcher()
        presence = WatcherStatusFiles(self.private)
        wait_for(lambda: getattr(presence.running(), "pid", 0) == watcher.pid, "the watcher")
        return watcher

    def step(self, settle=0.0):
        """The watcher's steps, in this process, until one changes nothing. Nothing is awaited."""
        home = Home.at(self.root)
        with Index(home) as index, Supervisors(home) as supervisors:
            stepper = Stepper(index, Dispatcher(supervisors), settle, lambda text: None)
            try:
                for _ in range(50):
                    with suppress(Raced):
                        if not stepper.step(full_scan=True).changed:
                            return
                raise AssertionError("the watcher never comes to rest")
            finally:
                self._started += supervisors.processes

    # Files

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return file

    def card(self, id, folder="todo", **fields):
        """Save a card by hand."""
        return self.write(f"board/{folder}/{id}.yaml", _yaml({"title": id} | fields))

    def profile(self, name, **fields):
        return self.write(f"state/profiles/{name}.yaml", _yaml(fields))

    def script_profile(self, name, script, **fields):
        """A profile of kind `command` that runs a shell script."""
        return self.profile(name, kind="command", command=["sh", "-c", script], **fields)

    def configure(self, **settings):
        self._config |= settings
        self.write("state/config.yaml", _yaml(self._config))
        self.step()

    def add_starter_routines(self):
        for name, text in starter_files.ROUTINES.items():
            self.write(f"state/routines/{name}.yaml", text)

    def files_of(self, id):
        return sorted(self.root.glob(f"board/**/{id}.y*ml"))

    def file_of(self, id):
        (file,) = wait_for(lambda: self.files_of(id), f"a file of {id}")
        return file

    def move(self, id, folder):
        """Move a card by hand."""
        file = self.file_of(id)
        return file.rename(self.root / "board" / folder / file.name)

    def folder(self, id):
        """The card's folder, or None if it is in none or in several."""
        files = self.files_of(id)
        return files[0].relative_to(self.root).parts[1] if len(files) == 1 else None

    def wait_until_in(self, id, folder):
        wait_for(lambda: self.folder(id) == folder, f"{id} to be in {folder}/")

    def events(self, id):
        return [event["event"] for event in self.json("card.show", id)["events"]]

    def outcomes(self, id):
        return [session["outcome"] for session in self.json("card.runs", id)]

    def why(self, id):
        return self.json("card.why", id)

    def problems(self):
        return self.json("board.show")["problems"]

    def subjects(self):
        """The history, oldest first."""
        return self.git("log", "--reverse", "--format=%s").splitlines()

    def assert_sound(self):
        """Everything is committed, each card is in one folder, and git finds no damage."""
        assert self.git("status", "--porcelain") == ""
        ids = Counter(file.stem for file in self.root.glob("board/**/*.y*ml"))
        assert [id for id, count in ids.items() if count > 1] == []
        assert self.git("fsck", "--no-dangling", "--strict") == ""
        assert list(self.root.glob(".git/*.lock")) == []

    # Processes

    def supervisors(self):
        """The supervisors of this home, also those that wait for orders."""

        def is_supervisor(process):
            named = process.cmdline()[-1:] == [str(self.root)]
            return named or is_fork_ending_with(process, self.root)

        return self._processes(is_supervisor)

    def workers(self):
        """Every process that runs inside a session of this home."""

        def is_worker(process):
            env = process.environ()
            return "HERMIT_SESSION" in env and env.get("HERMIT_HOME") == str(self.root)

        return self._processes(is_worker)

    def _processes(self, matches):
        found, me = [], psutil.Process()
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                # psutil remembers each start time, so older processes cost nothing.
                is_new = process.create_time() >= me.create_time() and process != me
                if is_new and matches(process) and is_alive(process.pid):
                    found.append(process)
        return found

    def kill_everything(self):
        """As a power cut would. Only this home's own processes are touched."""
        for process in self._started:
            process.kill()
        while processes := [*self.supervisors(), *self.workers()]:
            signal_each(processes)
            time.sleep(0.01)
        for process in self._started:
            with process:  # closes its pipes, and reaps it
                pass
        self._started.clear()


def _yaml(fields):
    return "".join(f"{name}: {json.dumps(value)}\n" for name, value in fields.items())
