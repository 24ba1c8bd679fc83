"""Edits, moves, commands, outcomes, kills and restarts, in orders that nobody would think of."""

import os
import shutil
import tempfile
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from tests.support.crashing import assert_at_rest, cards_of, come_to_rest, killed_after, runs_of
from tests.support.ledger import Ledger
from tests.support.rig import TempHome, wait_for

IDS = ("a", "b", "c")
ids = st.sampled_from(IDS)
# The step after which Hermit is killed, if it is.
kills = st.one_of(st.none(), st.sampled_from(range(1, 70)))
folders = st.sampled_from(["todo", "ready", "running", "triage", "blocked"])


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=os.environ["HOME"]))
        self.home = TempHome.hatch(self.folder / "home")
        self.home.configure(settle="0s", retry_delay="0s", failure_limit=50, max_sessions=50)
        self.ledger = Ledger(self.folder / "ledger")
        self.buffers = {}  # what an editor holds: a path and its text
        self.saved, self.acknowledged, self.attempted = [], [], []

    @initialize(parents=st.lists(st.sampled_from(IDS[:2]), unique=True))
    def save_cards(self, parents):
        # A worker waits to be told its exit status.
        told = f"{self.folder}/$HERMIT_SESSION"
        script = f"until [ -s {told} ]; do sleep 0.05; done; exit $(cat {told})"
        for id in IDS:
            self.home.card(id, run=self.ledger.run(script), parents=parents if id == "c" else [])
        self.home.step()
        for id in IDS:
            self.open_in_editor(id)

    def perform(self, work, kill):
        """Whether it came to its end."""
        if kill is not None:
            return not killed_after(kill, work)
        work()
        return True

    def sessions_at_work(self):
        return [run for run in runs_of(self.home) if run.session() and run.is_alive]

    def tell(self, run, status):
        (self.folder / run.id).write_text(f"{status}\n")

    def open_in_editor(self, id):
        for file in self.home.files_of(id)[:1]:
            self.buffers[id] = file, file.read_text()

    @rule(kill=kills)
    def restart_the_watcher(self, kill):
        self.perform(self.home.step, kill)

    @rule(id=ids, afresh=st.booleans(), kill=kills)
    def save(self, id, afresh, kill):
        """From a stale buffer, this is a twin or brings an old log."""
        cards_of(self.home)
        if afresh:
            self.open_in_editor(id)
        file, text = self.buffers[id]
        self.saved.append(f"edit {len(self.saved)}.")
        lines = [line for line in text.splitlines(keepends=True) if not line.startswith("body:")]
        file.write_text("".join([f"body: {self.saved[-1]}\n", *lines]))
        self.perform(self.home.step, kill)
        # Taken before the next save, which would otherwise overwrite it as any editor does.
        self.home.step()

    @rule(id=ids, to=folders)
    def move_by_hand(self, id, to):
        if self.home.folder(id) not in (None, "done"):
            self.home.move(id, to)

    @rule(id=ids, kill=kills)
    def comment(self, id, kill):
        text = f"comment {len(self.attempted)}"
        self.attempted.append(text)
        if self.perform(partial(self.home.run, "card.comment", id, text), kill):
            self.acknowledged.append(text)

    @rule(id=ids, command=st.sampled_from(["card.block", "card.unblock"]), kill=kills)
    def give_a_command(self, id, command, kill):
        self.perform(partial(self.home.attempt, command, id), kill)

    @rule(status=st.sampled_from([0, 0, 1]), kill=kills)
    def let_a_worker_end(self, status, kill):
        for run in self.sessions_at_work()[:1]:
            self.tell(run, status)
            wait_for(lambda run=run: not run.is_alive, "the supervisor to leave")
        self.perform(self.home.step, kill)

    @rule()
    def kill_a_supervisor(self):
        for supervisor in self.home.supervisors()[:1]:
            with suppress(psutil.Error):
                supervisor.kill()

    @rule()
    def reboot(self):
        self.home.kill_everything()

    @invariant()
    def no_attempts_overlap(self):
        assert [line for line in self.ledger.lines() if line[0] == "overlap"] == []

    def teardown(self):
        try:
            self.finish_the_work()
            self.check()
        finally:
            self.home.kill_everything()
        shutil.rmtree(self.folder)

    def finish_the_work(self):
        def all_is_taken():
            for run in self.sessions_at_work():
                self.tell(run, 0)
            self.home.step()
            return not runs_of(self.home) and not self.home.git("status", "--porcelain")

        wait_for(all_is_taken, "the board to come to rest")
        come_to_rest(self.home)

    def check(self):
        cards = assert_at_rest(self.home, self.ledger)
        assert cards.keys() >= set(IDS) or not self.buffers
        said = Counter(each.text for entry in cards.values() for each in entry.card.comments)
        assert set(self.acknowledged) <= said.keys() <= set(self.attempted)
        assert set(said.values()) <= {1}
        history = self.home.git("log", "--patch", "--format=", "--", "board")
        assert [edit for edit in self.saved if edit not in history] == []
        for id, entry in cards.items():
            assert entry.status not in ("ready", "running"), f"{id} is stuck"
            assert id in IDS or (entry.status, entry.card.sessions) == ("triage", [])


@pytest.mark.parametrize("histories", [4, 16])
@pytest.mark.first_case
def test_no_history_loses_or_repeats_anything(histories):
    # Real processes never take quite the same course twice, so a failure is not shrunk.
    limits = settings(max_examples=histories, stateful_step_count=15, phases=[Phase.generate])
    run_state_machine_as_test(History, settings=limits)
