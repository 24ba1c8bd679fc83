"""Measures the figures in docs/contact/dashboard.md: `python -m tools.bench.dashboard CARDS`."""

import os
import statistics
import sys
import time

import psutil

from tests.support.web.browser import DESKTOP, home_and_chromium
from tools.bench.boards import fill

ROUNDS = 11
IDLE = 60
SHOWN = "title => document.querySelector('#board').textContent.includes(title)"


def report(what, work):
    samples = []
    for number in range(ROUNDS):
        time.sleep(0.5)
        start = time.perf_counter()
        work(number)
        samples.append((time.perf_counter() - start) * 1000)
    median = statistics.median(samples)
    print(f"{what}: median {median:.0f} ms ({min(samples):.0f} to {max(samples):.0f})", flush=True)


def measure(home, served, page):
    def save(number):
        home.card("edited", "triage", title=f"Saved, round {number}.", priority=9)
        page.wait_for_function(SHOWN, arg=f"Saved, round {number}.", polling=20)

    report("from a save to the open board", save)
    report("the board's page", lambda number: served.page("/"))
    report("a search", lambda number: served.page(f"/?search=card+{number}7"))
    report("a card's page", lambda number: served.page(f"/card?id=card-{number:05}"))
    server = psutil.Process(served.process.pid)
    before = sum(server.cpu_times()[:2])
    page.wait_for_timeout(IDLE * 1000)
    used, memory = sum(server.cpu_times()[:2]) - before, server.memory_info().rss / 1e6
    print(f"idle, with a page open: {used:.2f} s of processor in {IDLE} s; {memory:.0f} MB")


def main(cards):
    with home_and_chromium("home") as (home, chromium):
        fill(home, cards)
        served = chromium.serve(home)
        print(f"{cards:,} cards, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
        with chromium.tab(served, **DESKTOP, bypass_csp=True) as page:
            measure(home, served, page)


if __name__ == "__main__":
    main(int(sys.argv[1]))
