import os
import signal
import threading
import time

import pytest

from hermit.system.background_thread import in_background


def test_ctrl_c_waits_for_the_work_however_often_it_is_pressed():
    in_block, done = threading.Event(), []

    def work():
        in_block.wait()
        for _ in range(3):
            time.sleep(0.2)
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.2)
        done.append(True)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), in_background(work):
            in_block.set()
        assert done
    finally:
        signal.signal(signal.SIGINT, before)


def test_the_works_failure_is_raised():
    with pytest.raises(ZeroDivisionError), in_background(lambda: 1 / 0):
        pass
