"""Runs one function in a thread during a `with` block. `concurrent.futures` is slow to import."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Lock, Thread


@contextmanager
def in_background(work: Callable[[], None]) -> Iterator[None]:
    """Run `work` in a thread while the block runs, and wait for it at the block's end.

    However the block is left, the work is then over or will never begin. If the block itself
    succeeded, an exception from the work is raised.
    """
    failures: list[BaseException] = []
    working = Lock()
    is_left = False

    def run() -> None:
        try:
            with working:
                if not is_left:
                    work()
        except BaseException as failure:
            failures.append(failure)

    thread = Thread(target=run)
    try:
        thread.start()
        yield
        thread.join()
    finally:
        # Ctrl-C interrupts a join. Work that went on could write into the next transaction.
        while not is_left:
            with suppress(KeyboardInterrupt), working:
                is_left = True
    if failures:
        raise failures[0]
