"""Builders of folders that are too deep for `os.walk`, or whose paths are too long to open."""

import shlex
import subprocess
import sys

# Each is a folder's name, and how often it is nested.
DEEP, LONG = ("d", 1100), ("n" * 200, 30)

_NEST = """
import os, sys
for _ in range(int(sys.argv[2])):
    os.mkdir(sys.argv[1])
    os.chdir(sys.argv[1])
if sys.argv[3]:
    open(sys.argv[3], "w").write("deep")
"""


def nesting(shape, file="bottom.txt"):
    """Return a command that makes such folders where it runs, with a file in the last."""
    name, count = shape
    return shlex.join([sys.executable, "-IS", "-c", _NEST, name, str(count), file])


def nest(folder, shape, file="bottom.txt"):
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(nesting(shape, file), shell=True, cwd=folder, check=True)
