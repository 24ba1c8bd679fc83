"""Measures what the sandbox adds to a session: `python -m tools.bench.sandbox`."""

import statistics
import subprocess
import time
from datetime import datetime

from hermit.projects.private_git.private_git import PrivateGit
from tests.support.project import Project
from tests.support.rig import TempHome
from tools.scratch_user import scratch_user

ROUNDS = 21


def milliseconds(home, card):
    (session,) = home.json("card.runs", card)
    assert session["outcome"] == "completed", session["error"]
    began, ended = (datetime.fromisoformat(session[key]) for key in ("started_at", "ended_at"))
    return (ended - began).total_seconds() * 1000


def private_git_milliseconds(folder, refs):
    """Measure the time to make a worktree's private git data and to carry one commit back."""
    project, times = Project(folder / "project"), []
    orders = "".join(f"create refs/tags/v{number} main\n" for number in range(refs))
    subprocess.run(["git", "update-ref", "--stdin"], input=orders.encode(), cwd=project.root)
    project.git("pack-refs", "--all")
    project.git("worktree", "add", "-qb", "hermit/x", folder / "x")
    private = PrivateGit(project.root / ".git/worktrees/x")
    for _ in range(ROUNDS):
        commit = project.git("commit-tree", "-p", "hermit/x", "-m", "More", "main^{tree}")
        began = time.perf_counter()
        private.open()
        opening = time.perf_counter() - began
        project.git("update-ref", "refs/heads/hermit/x", commit, at=private.common)
        began = time.perf_counter()
        private.carry_back()
        times.append((opening + time.perf_counter() - began) * 1000)
        assert project.git("rev-parse", "hermit/x") == commit
    return statistics.median(times)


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
        for refs in (10, 10_000):
            took = private_git_milliseconds(user / str(refs), refs)
            print(f"private git data with {refs:,} refs: {took:.0f} ms a program")


if __name__ == "__main__":
    main()
