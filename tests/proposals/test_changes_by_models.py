"""A model's change to a routine or a watch, which names only some of its keys."""

import json

import pytest

from hermit.model.sessions.tools import Draft
from hermit.proposals.edits import diff_of
from hermit.proposals.from_models import proposal_from
from hermit.tasks.cli.command import reading

FILES = {
    "routine": "schedule: 0 9 * * *  # mine\nbody: Check shop.example\nlate: 2h\nnotify: false\n",
    "watch": "poll: cat orders\nevery: 5m\nmakes: card\nbody: Look\n",
}


@pytest.mark.parametrize(
    ("noun", "change", "diff"),
    [
        ("routine", {"schedule": "0 8 * * *"}, ["-schedule", "+schedule"]),
        ("routine", {"every": "2h"}, ["+every", "-schedule"]),
        ("routine", {"late": None}, ["-late"]),
        ("watch", {"every": "1h"}, ["-every", "+every"]),
        ("watch", {"path": "orders"}, ["+path", "-poll"]),
    ],
)
def test_it_keeps_every_key_that_it_does_not_name(home, noun, change, diff):
    home.write(f"state/{'watches' if noun == 'watch' else 'routines'}/orders.yaml", FILES[noun])
    call = Draft(title="t", problem="p", **{noun: json.dumps({"name": "Orders"} | change)})
    with reading() as state:
        lines = diff_of(state, proposal_from(call, state, category="routine")).splitlines()[2:]
    changed = [line.partition(":")[0] for line in lines if line[0] in "+-" and ":" in line]
    assert sorted(changed) == sorted(diff)
