"""Exponential back-off: how long to wait before trying again what has failed."""

_MOST_DOUBLINGS = 30  # keeps the number small however long a failure lasts


def backoff(failures: int, *, first: float, longest: float) -> float:
    """Return the seconds to wait: `first` after one failure, and twice as long after each more."""
    return min(first * 2.0 ** min(failures - 1, _MOST_DOUBLINGS), longest)
