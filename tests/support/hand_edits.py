"""Helpers that edit a card's file as a person would, and step the watcher until it reacts."""

import shlex

from tests.support.rig import wait_for


def append(file, text):
    with open(file, "a") as opened:
        opened.write(text)


def change(file, old, new):
    text = file.read_text()
    assert old in text, text
    file.write_text(text.replace(old, new, 1))


def step_until(home, condition, what="the condition"):
    """Take the watcher's steps, in this process, until the condition holds."""

    def after_a_step():
        home.step()
        return condition()

    return wait_for(after_a_step, what)


def step_until_in(home, id, folder):
    step_until(home, lambda: home.folder(id) == folder, f"{id} to be in {folder}/")


def cards(home):
    return {card["id"]: card["status"] for card in home.json("board.show", "--all")["cards"]}


def comments(home, id):
    events = home.json("card.show", id)["events"]
    return [event["text"] for event in events if event["event"] == "commented"]


def in_history(home, text):
    return bool(home.git("log", "--format=%h", f"-S{text}"))


class Job:
    """A shell card that counts its runs, and ends when it is let go."""

    def __init__(self, home, id="job"):
        self.home, self.id = home, id
        self._starts = home.root.parent / f"{id}.starts"
        self._gate = home.root.parent / f"{id}.gate"
        starts, gate = shlex.quote(str(self._starts)), shlex.quote(str(self._gate))
        self.command = f"echo $$ >> {starts}; until test -e {gate}; do sleep 0.05; done"
        self.text = f"title: A job  # mine\nbody: first\nrun: {self.command}\n"
        self.first_path = home.root / f"board/todo/{id}.yaml"

    @property
    def pids(self):
        return (
            [int(pid) for pid in self._starts.read_text().split()] if self._starts.exists() else []
        )

    def save(self):
        self.first_path.write_text(self.text)
        return self

    def start(self):
        self.save()
        step_until(self.home, lambda: self.pids, "the job to start")
        return self

    def let_go(self):
        self._gate.touch()
        return self

    def finish(self):
        self.let_go()
        step_until_in(self.home, self.id, "done")
        return self

    def assert_ran_once(self):
        assert len(self.pids) == 1
        assert self.home.outcomes(self.id) == ["completed"]
        self.home.assert_sound()
