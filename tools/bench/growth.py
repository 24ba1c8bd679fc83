"""Measures boards of up to 100,000 cards, with all but 1,000 archived."""

from tools.bench import watcher
from tools.bench.boards import Life, archive, fill, hatched
from tools.bench.commands import compare_homes

OPEN = 1000


def measure(user, sizes):
    life, homes = Life(user / "one-card"), {}
    for cards in sizes:
        home = homes[f"{cards:,}, most archived"] = hatched(user / f"growth-{cards}")
        fill(home, OPEN)
        if cards > OPEN:
            archive(home, life, cards - OPEN)
    compare_homes(homes)
    watcher.measure_homes(homes)
