"""The rule that chooses the next batch, played through with a check that is a function."""

import random

import pytest

from hermit.model.rules.batches import next_batch
from hermit.model.settings.config import Config

LARGEST_BATCH = Config().max_batch_size
TWELVE = [f"c{number}" for number in range(12)]


def play(cards, faults, kind_of=lambda id: 0):
    """Land the cards. A check fails if the tree holds all the cards of any set in `faults`."""
    waiting, landed, sent_back, runs = dict.fromkeys(cards, ()), [], [], 0
    while waiting:
        first = next(iter(waiting))
        kind = kind_of(first)
        batch = next_batch(
            waiting, lambda id, kind=kind: kind_of(id) == kind, landed.__contains__, LARGEST_BATCH
        )
        assert batch[0] == first and len(batch) <= LARGEST_BATCH
        assert {kind_of(id) for id in batch} == {kind}
        runs += 1
        passes = not any(fault <= {*landed, *batch} for fault in faults)
        if passes or len(batch) == 1:
            (landed if passes else sent_back).extend(batch)
            waiting = {id: failed for id, failed in waiting.items() if id not in batch}
        else:
            waiting |= dict.fromkeys(batch, tuple(batch))
    return landed, sent_back, runs


def test_good_cards_take_one_run_for_each_full_batch():
    assert play(TWELVE, []) == (TWELVE, [], 1)
    assert play([str(number) for number in range(40)], [])[2] == 3


def test_the_runs_for_one_bad_card_or_pair_among_twelve():
    alone = {play(TWELVE, [{id}])[2] for id in TWELVE}
    together = {play(TWELVE, [{a, b}])[2] for a in TWELVE for b in TWELVE if a < b}
    assert alone == together == {5, 6, 7, 8}


def test_the_runs_for_twelve_cards_on_a_broken_base():
    assert play(TWELVE, [set()]) == ([], TWELVE, 23)


@pytest.mark.parametrize("seed", range(4))
def test_batches_decide_as_single_landings_would_in_under_twice_the_runs(seed):
    dice = random.Random(seed)
    for _ in range(100):
        cards = [f"c{number}" for number in range(dice.randint(3, 40))]
        faults = [set(dice.sample(cards, dice.randint(1, 3))) for _ in range(dice.randint(0, 30))]
        expected = []
        for id in cards:
            expected += [] if any(fault <= {*expected, id} for fault in faults) else [id]
        landed, sent_back, runs = play(cards, faults)
        assert landed == expected
        assert sorted(landed + sent_back) == sorted(cards) and runs < 2 * len(cards)

        kinds = {id: dice.randrange(3) for id in cards}
        landed, sent_back, runs = play(cards, faults, kinds.get)
        assert not any(fault <= {*landed} for fault in faults)
        assert all(any(fault <= {*landed, id} for fault in faults) for id in sent_back)
        assert sorted(landed + sent_back) == sorted(cards) and runs < 2 * len(cards)
