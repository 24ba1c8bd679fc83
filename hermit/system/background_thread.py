"""Doing one thing while another waits for the disk. `concurrent.futures` is slow to import."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Lock, Thread


@contextmanager
def meanwhile(work: Callable[[], None]) -> Iterator[None]:
    """Once the block is left, however that is, the work is over or will never begin.

    If the block itself went well, the work's failure is raised.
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
        # Ctrl-C breaks a join. Work that went on would write into the next holder's transaction.
        while not is_left:
            with suppress(KeyboardInterrupt), working:
                is_left = True
    if failures:
        raise failures[0]
