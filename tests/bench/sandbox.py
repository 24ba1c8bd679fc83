"""Measures what the sandbox adds to a session: `python -m tests.bench.sandbox`."""

import statistics
from datetime import datetime

from tests.rig import TempHome
from tests.scratch_user import scratch_user

ROUNDS = 21


def milliseconds(home, card):
    (session,) = home.json("card.runs", card)
    assert session["outcome"] == "completed", session["error"]
    began, ended = (datetime.fromisoformat(session[key]) for key in ("started_at", "ended_at"))
    return (ended - began).total_seconds() * 1000


def main():
    with scratch_user() as user, TempHome.hatch(user / "home") as home:
        home.configure(settle="0s", max_workers=1)
        for mode in ("off", "on"):
            home.profile(f"is-{mode}", kind="shell", sandbox=mode)
            for number in range(ROUNDS):
                home.card(f"{number:02}-{mode}", assignee=f"is-{mode}", run="true")
        home.until_idle()
        for mode in ("off", "on"):
            times = [milliseconds(home, f"{number:02}-{mode}") for number in range(ROUNDS)]
            print(f"sandbox {mode}: {statistics.median(times):.0f} ms from claim to end")


if __name__ == "__main__":
    main()
