"""Counts the requests of one quiet poll of a forge, and times it, with many open pull requests."""

import os
import statistics
import subprocess
from contextlib import closing

from hermit.system.programs import python_command
from tests.support.forges.gitea import GiteaRig
from tests.support.forges.gitea_server import GiteaServer
from tests.support.forges.github import GitHubRig
from tests.support.rig import TempHome
from tests.support.team import Team
from tools.bench.timing import heading, row

ROUNDS = 5
_AT_ONCE = 5  # cards, so that each run of the watcher ends within the rig's patience


def cpu_seconds(command):
    """Return the processor time of a command, with that of the programs that it starts."""
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime


def measure_on(forge, user, size):
    """Print the figures for pull requests that each have a passed check, a review and a comment."""
    with TempHome.hatch(user / f"home-{forge.kind}-{size}") as home:
        team = Team(home, user, forge)
        for number in range(size):
            home.card(f"c{number}", project="shop", run=f"touch file{number}", land=True)
            if number % _AT_ONCE == _AT_ONCE - 1 or number == size - 1:
                home.until_idle()
        for pull in forge.pulls():
            forge.set_check(pull.commit, "ci", "passed")
            forge.review(pull.number, "commented", "Looks plausible")
            forge.comment(pull.number, "Thanks")
        forge.push("main", {"later.txt": "The base has moved on.\n"})
        poll = [*python_command("hermit.forges.polling"), str(home.root), "shop"]
        for _ in range(2):  # these take in the comments, and fill the cache
            cpu_seconds(poll)
        forge.front.reset()
        cpu = statistics.median(cpu_seconds(poll) for _ in range(ROUNDS))
        assert len(forge.pulls()) == size and "nobody has approved" in home.why("c0")["cause"]
        unchanged = forge.front.statuses.count(304) // ROUNDS
        row(forge.kind, size, len(forge.requests) // ROUNDS, unchanged, f"{cpu:.1f} s")
    team.project.root.rename(user / f"shop-{forge.kind}-{size}")


def measure(user, sizes):
    heading("Forge", "Open pull requests", "Requests", "Answered with 304", "Processor time")
    for size in sizes:
        github = GitHubRig(user / f"github-{size}")
        with closing(github.front):
            measure_on(github, user, size)
        with closing(GiteaServer()) as server:
            measure_on(GiteaRig(server, user / f"gitea-{size}"), user, size)
