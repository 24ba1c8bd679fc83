"""A log that workers write of their own runs, against which tests check Hermit's records."""

import shlex
from collections import defaultdict

# Whatever a worker starts inherits its card's lock, so a leftover process shows as an overlap.
_WORKER = """\
note() { echo "$1 $HERMIT_CARD $HERMIT_SESSION" >> "$ledger/lines"; }
ledger=$(dirname "$0")
exec 9>> "$ledger/$HERMIT_CARD.lock"
flock -n 9 || note overlap
note start
(eval "$1") && note end
"""
# What may end an attempt that is followed by another.
_REASONS_TO_RUN_AGAIN = {"crashed", "failed", "interrupted"}


class Ledger:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "worker.sh").write_text(_WORKER)
        self.clear()

    def clear(self):
        (self.folder / "lines").write_text("")

    def run(self, script="true"):
        """A card's `run` that signs in and out around a script."""
        return f"sh {self.folder}/worker.sh {shlex.quote(script)}"

    def lines(self):
        whole = (self.folder / "lines").read_text().split("\n")[:-1]
        return [tuple(line.split()) for line in whole]

    def starts(self, card):
        return [session for what, id, session in self.lines() if (what, id) == ("start", card)]

    def assert_agrees_with(self, logs):
        """`logs` has each card's events, once the board is at rest."""
        lines = self.lines()
        assert [line for line in lines if line[0] == "overlap"] == []
        assert len(set(lines)) == len(lines), "a session ran twice"
        starts = defaultdict(list)
        for what, card, session in lines:
            if what == "start":
                starts[card].append(session)
        assert starts.keys() <= logs.keys(), "a card that ran is gone"
        finished = {session for what, _, session in lines if what == "end"}
        for card, log in logs.items():
            _assert_story(card, log, starts[card], finished)


def _assert_story(card, log, started, finished):
    steps = [(event.event, event.session) for event in log if event.session]
    claims, endings = steps[::2], steps[1::2]
    assert {event for event, _ in claims} <= {"claimed"}, (card, steps)
    assert [session for _, session in claims] == [session for _, session in endings], (card, steps)
    outcomes = {session: event for event, session in endings}
    assert started == [each for each in outcomes if each in started], (card, steps, started)
    worked = None  # a session that starts no worker completes the work of the last that did
    for session, outcome in outcomes.items():
        worked = session if session in started else worked
        assert outcome != "requeued" or session not in started, (card, steps)
        assert outcome != "completed" or worked in finished, (card, steps)
    for session in started[:-1]:
        assert outcomes[session] in _REASONS_TO_RUN_AGAIN, (card, steps)
