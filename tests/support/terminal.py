"""A helper that runs a command on a pseudo-terminal, and answers its questions as a user would."""

import os
import pty
import re
import select
import subprocess

import psutil

from tests.support.rig import HERMIT, PATIENCE, wait_for

CTRL_C, CTRL_D = "\x03", "\x04"
_STYLE = re.compile(r"\x1b\[[\d;?]*[a-zA-Z]|\r")


def converse(arguments, *exchanges):
    """Each exchange is a part of a question, and the reply. Returns the status and the screen."""
    ours, theirs = pty.openpty()
    # Ctrl-C reaches only a program whose controlling terminal this is.
    command = ["setsid", "--ctty", "--wait", *HERMIT, *map(str, arguments)]
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    seen = b""

    def screen():
        return _STYLE.sub("", seen.decode(errors="replace"))

    def read():
        nonlocal seen
        assert select.select([ours], [], [], PATIENCE)[0], f"it waits, after:\n{screen()}"
        try:
            more = os.read(ours, 4096)
        except OSError:
            more = b""
        seen += more
        return more

    def is_waiting():
        return psutil.Process(process.pid).status() == psutil.STATUS_SLEEPING

    try:
        for question, reply in exchanges:
            start = len(screen())
            while not (question in screen()[start:] and screen().endswith(": ")):
                assert read(), f"it ended without asking {question!r}:\n{screen()}"
            if reply == CTRL_C:
                # Python puts off a signal that lands between its prompt and its read.
                wait_for(is_waiting, "it to read the answer")
            os.write(ours, (reply if reply in (CTRL_C, CTRL_D) else reply + "\n").encode())
        while read():
            pass
        return process.wait(PATIENCE), screen()
    finally:
        process.kill()
        process.wait()
        os.close(ours)
