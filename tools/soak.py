"""Work a large board under random kills and edits: `python -m tools.soak CARDS SEED`."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.crashing import assert_at_rest, cards_of
from tests.support.ledger import Ledger
from tests.support.rig import TempHome, clean_environment, wait_for

_BACKLOG = 40  # cards that are unfinished at one time
_CARDS_BETWEEN_KILLS = 5
_STALLED_AFTER = 300.0
_SCRIPTS = {
    "true": 10,
    "sleep 0.3; echo made > result.txt": 6,
    "setsid sleep 600 & sleep 0.5": 2,
    "[ -e tried ] || { touch tried; exit 1; }": 1,
}


class Soak:
    """A long run of random edits and commands against a live watcher."""

    def __init__(self, home, ledger, count, seed):
        self.home, self.ledger, self.count = home, ledger, count
        self.random = random.Random(seed)
        self.parents = {}  # of every card so far
        self.edits, self.comments = {}, {}
        self.buffers = []  # files that an editor has read, and not saved yet
        self.held = []
        self.touched = set()
        self.done_to_it = Counter()
        self.watcher = None

    def run(self):
        self.start_watcher()
        done, next_kill, progress_at = 0, 1, time.monotonic()
        while done < self.count or self.buffers:
            assert self.watcher.poll() is None, "the watcher died by itself"
            self.add_cards(done)
            self.act_as_the_operator()
            if done >= next_kill:
                # At a random moment, so that it does not always follow a collection.
                time.sleep(self.random.uniform(0, 0.3))
                self.kill_something()
                next_kill = done + self.random.randint(1, 2 * _CARDS_BETWEEN_KILLS)
            time.sleep(self.random.uniform(0.1, 0.4))
            before, done = done, max(done, len(self.listed("done")))
            if done > before:
                progress_at = time.monotonic()
            if done // 100 > before // 100:
                print(f"{done} of {self.count} done", flush=True)
            assert time.monotonic() - progress_at < _STALLED_AFTER, self.home.run("board.show")
        self.watcher.terminate()
        self.watcher.wait()
        self.home.until_idle()

    def listed(self, *folders):
        board = self.home.root / "board"
        return sorted(file for folder in folders for file in (board / folder).glob("c*.yaml"))

    def add_cards(self, done):
        while len(self.parents) < min(self.count, done + _BACKLOG):
            recent = list(self.parents)[-_BACKLOG:]
            wanted = min(len(recent), self.random.choice([0, 0, 0, 1, 1, 2]))
            id, parents = f"c{len(self.parents):04}", self.random.sample(recent, wanted)
            (script,) = self.random.choices(list(_SCRIPTS), list(_SCRIPTS.values()))
            self.home.card(id, title=f"Soak {id}", run=self.ledger.run(script), parents=parents)
            self.parents[id] = parents

    # The operator

    def act_as_the_operator(self):
        if self.buffers and self.random.random() < 0.3:
            self.save(*self.buffers.pop(0))
        if self.held and self.random.random() < 0.3:
            self.release(self.held.pop(0))
        folder = self.random.choice(["todo", "ready", "running"])
        # One edit or move to a card, so that it is plain what must be found in the end.
        files = [file for file in self.listed(folder) if file.stem not in self.touched]
        if files and len(self.touched) < len(self.parents) // 3:
            action = self.random.choice([self.open_in_editor, self.hold, self.comment])
            with suppress(FileNotFoundError):
                action(self.random.choice(files))

    def open_in_editor(self, file):
        self.buffers.append((file, file.read_text()))
        self.touched.add(file.stem)

    def save(self, file, text):
        """Often the card has moved on by now, which makes this a twin."""
        self.edits[file.stem] = f"edit of {file.stem}"
        text = f"body: {self.edits[file.stem]}\n{text}"
        if self.random.random() < 0.5:
            file.write_text(text)
        else:
            file.with_suffix(".tmp").write_text(text)
            file.with_suffix(".tmp").rename(file)
        self.done_to_it["edits"] += 1

    def hold(self, file):
        file.rename(self.home.root / "board/blocked" / file.name)
        self.touched.add(file.stem)
        self.held.append(file.stem)
        self.done_to_it["moves by hand"] += 1

    def release(self, id):
        if self.home.attempt("card.unblock", id).status:
            self.held.append(id)

    def comment(self, file):
        self.touched.add(file.stem)
        if self.home.attempt("card.comment", file.stem, f"about {file.stem}").status == 0:
            self.comments[file.stem] = f"about {file.stem}"
            self.done_to_it["comments"] += 1

    # Kills

    def start_watcher(self):
        with open(self.ledger.folder / "watcher.log", "ab") as log:
            self.watcher = self.home.spawn("watcher.run", stdout=log, stderr=subprocess.STDOUT)

    def kill_something(self):
        victim = self.random.choice(["watcher", "watcher", "supervisor", "worker", "everything"])
        if victim in ("supervisor", "worker"):
            found = self.home.supervisors() if victim == "supervisor" else self.home.workers()
            if not found:
                return
            _kill([self.random.choice(found)])
        else:
            self.aim_at_a_transaction()
            children = psutil.Process(self.watcher.pid).children(recursive=True)
            self.watcher.kill()
            self.watcher.wait()
            if (self.home.private / "transaction").exists():
                self.done_to_it["kills inside a transaction"] += 1
            if victim == "everything":
                _kill(children)
                self.home.kill_everything()
            self.start_watcher()
        self.done_to_it[f"kills of {victim}"] += 1

    def aim_at_a_transaction(self):
        mark = self.home.private / self.random.choice([".", "transaction/journal.json"])
        deadline = time.monotonic() + 2.0
        while not mark.exists() and time.monotonic() < deadline:
            time.sleep(0.001)
        time.sleep(self.random.uniform(0, 0.01))

    # The proof

    def check(self):
        cards = assert_at_rest(self.home, self.ledger)
        assert [id for id in self.parents if cards[id].status != "done"] == []
        bodies = {entry.card.body for entry in cards.values()}
        assert [edit for edit in self.edits.values() if edit not in bodies] == []
        for id, text in self.comments.items():
            assert [each.text for each in cards[id].card.comments] == [text]
        for id in cards.keys() - self.parents.keys():
            # A late save to a finished card. It must wait in triage/, and not run.
            assert (cards[id].status, cards[id].card.sessions) == ("triage", [])
        finished = set()
        for what, id, _ in self.ledger.lines():
            assert finished.issuperset(self.parents[id]), f"{id} started before its parents ended"
            if what == "end":
                finished.add(id)
        assert finished == self.parents.keys()

    def figures(self):
        logs = (entry.card.log for entry in cards_of(self.home).values())
        events = Counter(str(event.event) for log in logs for event in log if event.session)
        starts = sum(what == "start" for what, _, _ in self.ledger.lines())
        commits = len(self.home.subjects())
        return {"workers started": starts, **events, **self.done_to_it, "commits": commits}


def _kill(processes):
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    wait_for(lambda: all(map(_has_ended, processes)), "the killed processes to end")


def _has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def main(count, seed):
    user = Path(tempfile.mkdtemp(prefix="soak")).resolve()
    env = clean_environment(user)
    os.environ.clear()
    os.environ.update(env)
    print(f"Working in {user}, which is kept if anything is wrong.", flush=True)
    began = time.monotonic()
    with TempHome.hatch(user / "home") as home:
        home.configure(settle="0s", retry_delay="0s", failure_limit=100, max_sessions=100)
        soak = Soak(home, Ledger(user / "ledger"), count, seed)
        soak.run()
        soak.check()
        for name, number in soak.figures().items():
            print(f"{number:7,}  {name}")
    print(f"{count:,} cards in {time.monotonic() - began:.0f} s: nothing lost, nothing repeated.")
    shutil.rmtree(user)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
