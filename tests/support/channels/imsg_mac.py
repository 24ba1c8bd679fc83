"""The test's end of the stand-in for `imsg`: what arrives in Messages, and what was sent."""

import json
import os
import shlex
import sys

from tests.support.channels import imsg_program
from tests.support.rig import wait_for

ME, STRANGER = "+14155550142", "+14155550166"


class Mac:
    def __init__(self, folder, monkeypatch):
        self.folder, self._read = folder, 0
        (folder / "bin").mkdir(parents=True)
        command = shlex.join([sys.executable, "-IS", imsg_program.__file__, str(folder)])
        self.install("imsg", f'exec {command} "$@"')
        monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
        self.sign_in_as("hermit@example.com")
        self.fail()

    def install(self, name, script):
        (self.folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / "bin" / name).chmod(0o755)

    def sign_in_as(self, handle):
        (self.folder / "own handle").write_text(handle)

    def fail(self, failures=None):
        """`failures` has an error's code and data by method, where `*` means every method."""
        (self.folder / "failures").write_text(json.dumps(failures or {}))

    def receive(self, handle, text, **fields):
        return imsg_program.add_row(self.folder, handle, text, **fields)

    @property
    def rows(self):
        return imsg_program.rows_in(self.folder)

    @property
    def sent(self):
        return [row for row in self.rows if "via" in row]

    @property
    def subscriptions(self):
        return len(list(self.folder.glob("watching-*")))

    def next(self):
        wait_for(lambda: len(self.sent) > self._read, "an iMessage")
        self._read += 1
        return self.sent[self._read - 1]
