"""home.list."""

import json
import shutil

from tests.support.rig import TempHome, run_here


def listed(*flags):
    return {row["home"]: row for row in json.loads(run_here("home.list", "--json", *flags).out)}


def test_every_home_is_listed_whatever_has_become_of_the_others(user):
    assert "no homes" in run_here("home.list").out
    busy, gone, damaged = (TempHome.hatch(user / name) for name in ("busy é", "gone", "damaged"))
    busy.run("card.add", "Draft", "--status", "triage")
    busy.run("pause")
    shutil.rmtree(gone.root)
    damaged.write("state/home.yaml", "format: 99\n")
    with busy:
        watcher = busy.start_watcher()
        rows, text = listed(), run_here("home.list").out

    row = rows[str(busy.root)]
    assert row["watcher"] == {"running": True, "pid": watcher.pid, "installed": None}
    assert (row["counts"]["triage"], row["paused"], row["gone"]) == (1, True, False)
    assert rows[str(gone.root)]["gone"] and "gone: moved" in text and "1 triage" in text
    assert "newer Hermit" in rows[str(damaged.root)]["trouble"]
    assert listed("--prune").keys() == listed().keys() == {str(busy.root), str(damaged.root)}


def test_a_home_that_came_from_elsewhere_is_listed_once_its_watcher_has_run(
    home, user, monkeypatch
):
    assert listed()[str(home.root)]["current"]
    home.until_idle()
    monkeypatch.chdir(user)
    assert not listed()[str(home.root)]["current"]
