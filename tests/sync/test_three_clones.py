"""Three clones edit, sync and take over at random. They converge, and no work is lost or doubled.

A seed fixes what is done. When a worker ends is left to the machine, so a command may be refused.
"""

import random
from collections import Counter

import pytest

from tests.support.clones import assert_alike, cards_of, replace_in
from tests.support.crashing import come_to_rest, killed_after
from tests.support.ledger import Ledger

STEPS = 45


class Week:
    def __init__(self, seed, clones, ledger):
        self.random, self.clones, self.ledger = random.Random(seed), clones, ledger
        self.dispatcher = clones[0]
        self.cards, self.comments, self.bodies, self.deleted = [], [], [], set()

    def act(self, number):
        weights = {
            self.sync: 9,
            self.work: 4,
            self.add: 3,
            self.save: 3,
            self.comment: 3,
            self.edit: 3,
            self.hold: 2,
            self.release: 2,
            self.finish: 1,
            self.rename: 1,
            self.link: 1,
            self.delete: 1,
            self.take_over: 1,
            self.die_while_syncing: 2,
        }
        (action,) = self.random.choices(list(weights), weights.values())
        clone = self.random.choice(self.clones)
        print(number, clone.root.name, action.__name__)
        action(clone, f"n{number}x")

    def some_card(self, clone, *folders):
        # Drawn first, so that a worker's speed does not change the later draws.
        place = self.random.random()
        found = [each for each in cards_of(clone).values() if not folders or each.status in folders]
        found.sort(key=lambda each: each.card.title)
        entry = found[int(place * len(found))] if found else None
        print("  on", entry and entry.id)
        return entry

    def job(self, title):
        """It signs with its title, which no sync changes."""
        self.cards.append(title)
        return f"HERMIT_CARD={title} {self.ledger.run()}"

    def sync(self, clone, mark):
        clone.run("board.sync")

    def die_while_syncing(self, clone, mark):
        killed_after(self.random.randrange(1, 60), lambda: clone.run("board.sync"))

    def work(self, clone, mark):
        """Every clone's watcher runs, whether or not it dispatches."""
        clone.step()
        if self.random.random() < 0.6:
            come_to_rest(self.dispatcher)

    def add(self, clone, mark):
        clone.run("card.add", mark, "--run", self.job(mark))

    def save(self, clone, mark):
        """Under one of few names, so that clones take the same one. A known name is a twin's."""
        id, folder = self.random.choice("abc"), self.random.choice(["todo", "triage"])
        if not clone.git("log", "--full-history", "--format=%h", "--", f"board/*/{id}.yaml"):
            clone.card(id, folder, title=mark, run=self.job(mark))
            clone.step()

    def comment(self, clone, mark):
        if entry := self.some_card(clone):
            clone.run("card.comment", entry.id, mark)
            self.comments.append((entry.card.title, mark))

    def edit(self, clone, mark):
        if entry := self.some_card(clone):
            file = clone.file_of(entry.id)
            if entry.card.body:
                replace_in(file, entry.card.body, mark)
            else:
                replace_in(file, "title:", f"body: {mark}\ntitle:")
            clone.step()
            self.bodies.append(mark)

    def hold(self, clone, mark):
        folder = self.random.choice(["triage", "blocked"])
        if entry := self.some_card(clone, "todo", "ready"):
            clone.move(entry.id, folder)
            clone.step()

    def release(self, clone, mark):
        entry = self.some_card(clone, "triage", "blocked")
        # To move a card that is known to have been started is to ask for a second run.
        if entry and not entry.card.sessions:
            clone.attempt("card.move", entry.id, "todo")

    def finish(self, clone, mark):
        verb = self.random.choice(["card.complete", "card.archive"])
        if entry := self.some_card(clone):
            clone.attempt(verb, entry.id)

    def rename(self, clone, mark):
        if entry := self.some_card(clone):
            file = clone.file_of(entry.id)
            file.rename(file.with_stem(mark))
            clone.step()

    def link(self, clone, mark):
        pair = [self.some_card(clone) for _ in range(2)]
        if all(pair):
            # In the order of their titles, so that two clones' links make no cycle.
            parent, child = (each.id for each in sorted(pair, key=lambda each: each.card.title))
            clone.attempt("card.link", parent, child)

    def delete(self, clone, mark):
        if entry := self.some_card(clone):
            clone.git("rm", "-q", entry.path)
            clone.git("commit", "-qm", "Delete a card")
            clone.step()
            self.deleted.add(entry.card.title)

    def take_over(self, clone, mark):
        """As the manual says: it is complete once both have synced."""
        old, self.dispatcher = self.dispatcher, clone
        clone.run("home.takeover")
        old.run("board.sync")
        clone.run("board.sync")

    def settle(self):
        for _ in range(6):
            heads = {clone.git("rev-parse", "HEAD") for clone in self.clones}
            for clone in self.clones:
                clone.run("board.sync")
                come_to_rest(clone)
            if len(heads) == 1 and self.dispatcher.git("rev-parse", "HEAD") in heads:
                return
        raise AssertionError("the clones never agree")


@pytest.mark.first_case
@pytest.mark.parametrize("seed", range(1, 21))
def test_three_clones_converge_with_no_card_lost_or_run_twice(home, hub, user, seed):
    home.configure(sync={"trust": True})
    home.run("board.sync")
    ledger = Ledger(user / "ledger")
    week = Week(seed, [home, hub.clone("laptop"), hub.clone("desk")], ledger)
    for number in range(STEPS):
        week.act(number)
    week.settle()

    assert_alike(*week.clones)
    cards = cards_of(home).values()
    titles = Counter(entry.card.title for entry in cards)
    assert set(titles.values()) == {1}, "a card is there twice"
    assert set(week.cards) - week.deleted <= titles.keys(), "a card is lost"
    for title, text in week.comments:
        said = [event.text for each in cards if each.card.title == title for event in each.card.log]
        assert said.count(text) == 1 or title in week.deleted, "a comment is lost or doubled"
    history = home.git("log", "--patch", "--format=")
    assert [body for body in week.bodies if f"body: {body}" not in history] == []

    assert [title for title in week.cards if len(ledger.starts(title)) > 1] == [], "it ran twice"
    assert any(ledger.starts(title) for title in week.cards), "nothing ran"
    assert [entry.id for entry in cards if entry.status in ("ready", "running")] == []
    for entry in cards:
        assert set(ledger.starts(entry.card.title)) <= set(entry.card.sessions)
    assert list(home.root.glob("state/sessions/live/*.yaml")) == []
