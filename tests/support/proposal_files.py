"""Helpers that write, move and read the files of proposals, as a person would."""

import os
import time

from hermit.store.home import Home
from hermit.store.local import outbox

HEAD = "title: Tidy up\ncategory: improvement\nproblem: It is untidy.\n"
GUIDANCE = "guidance: Never push on Fridays.\n"
ROUTINE = "routine: {name: nightly, schedule: 0 3 * * *, run: make tidy}\n"


def path(folder, id="PROP-001"):
    return f"state/proposals/{folder}/{id}.yaml"


def write(home, change="", id="PROP-001", folder="proposed"):
    return home.write(path(folder, id), HEAD + change)


def propose(home, change="", id="PROP-001"):
    file = write(home, change, id)
    home.step()
    return file


def file_of(home, id="PROP-001"):
    (file,) = home.root.glob(f"state/proposals/*/{id}.yaml")
    return file


def folder_of(home, id="PROP-001"):
    return file_of(home, id).parent.name


def move(home, folder, id="PROP-001"):
    file = file_of(home, id)
    while time.time() < os.stat(file).st_mtime + 0.02:  # no hand is faster than the clock's tick
        time.sleep(0.01)
    return file.rename(home.root / path(folder, id))


def text(home, name):
    return (home.root / "state" / name).read_text()


def steps(home, id="PROP-001"):
    return [remark["event"] for remark in home.json("proposal.show", id)["log"]]


def told(home):
    return [notice.text for notice in outbox.notices(Home.at(home.root))]
