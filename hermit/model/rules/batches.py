"""Decides which of the cards that wait to land are checked together, also after a batch failed.

A batch that passes lands as a whole. One that fails blames nobody: its cards wait again, and are
checked in smaller batches. Only a card that fails alone is sent back.
"""

from collections.abc import Callable, Mapping
from itertools import islice


def next_batch(
    waiting: Mapping[str, tuple[str, ...]],
    fits_first: Callable[[str], bool],
    has_landed: Callable[[str], bool],
    largest: int,
) -> list[str]:
    """Return the cards to check next, beginning with the first that waits.

    `waiting` has the cards in the order of the queue, each with the cards of the last batch in
    which it failed, if any. `fits_first` says whether a card has the same check as the first.

    The cards of a failed batch are never mixed with others, so each failure makes a batch smaller,
    and N cards take fewer than 2N checks. If all the other cards of a failed batch have landed, the
    rest is known to fail, and is halved without being checked again.
    """
    (first, failed), *others = waiting.items()
    joining = (id for id, theirs in others if theirs == failed and fits_first(id))
    batch = [first, *islice(joining, largest - 1)]
    if failed and all(id in batch or has_landed(id) for id in failed):
        return batch[: max(len(batch) // 2, 1)]
    return batch
