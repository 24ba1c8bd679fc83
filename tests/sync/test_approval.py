"""A pull is no way to run code."""

import pytest

from tests.support.clones import converge, replace_in, sync
from tests.support.crashing import come_to_rest
from tests.support.rig import wait_for

SKILL = "state/skills/deploy/SKILL.md"


def commit(clone):
    clone.git("add", "--all")
    clone.git("commit", "-m", "By hand")


def bring_everything(home, laptop, user):
    """Each would leave a file of its name in `user / "ran"`."""
    (user / "ran").mkdir()
    touch = f"touch {user}/ran/"
    laptop.card("command", run=touch + "command")
    laptop.script_profile("new", touch + "profile; hermit worker.complete --summary ok")
    laptop.write("state/routines/r.yaml", f"every: 1s\nrun: {touch}routine\n")
    laptop.write("state/watches/w.yaml", f"every: 1s\npoll: {touch}watch\n")
    laptop.write(SKILL, "---\nname: deploy\ndescription: Deploys.\n---\nRun it.\n")
    laptop.run("config.set", "max_workers", "3")
    laptop.run("config.set", "sync.trust", "true")
    with (laptop.root / "tasks.py").open("a") as file:
        file.write(f"open('{user}/ran/tasks', 'w').close()\n")
    commit(laptop)
    home.card("for-the-profile", assignee="new")
    return sync(laptop, home)


def ran(user):
    return {file.name for file in (user / "ran").iterdir()}


def test_nothing_that_is_pulled_runs_until_it_is_approved(home, laptop, user):
    waiting = bring_everything(home, laptop, user)["needs_approval"]
    files = ["config.yaml", "profiles/new.yaml", "routines/r.yaml", "skills/deploy/SKILL.md"]
    files = [*(f"state/{name}" for name in (*files, "watches/w.yaml")), "tasks.py"]
    assert waiting == {"cards": ["command"], "files": files}
    assert [each["path"] for each in home.json("home.pulled")] == files
    assert "+open(" in home.run("home.pulled", "--path", "tasks")
    assert "open(" not in (home.root / "tasks.py").read_text()

    home.start_watcher()
    home.card("own", run="sleep 2")
    home.wait_until_in("own", "done")
    assert ran(user) == set() and home.json("config.get", "max_workers")["value"] == 4
    assert home.why("for-the-profile")["code"] == "unapproved"
    assert "waits for approval" in home.refusal("config.set", "max_workers", "1")

    home.run("home.approve")
    home.run("card.approve", "command")
    everything = {"command", "profile", "routine", "watch"}
    wait_for(lambda: ran(user) >= everything, "all of it to run")
    assert "open(" in (home.root / "tasks.py").read_text() and "tasks" not in ran(user)


def test_with_trust_it_runs_at_once_but_the_watcher_never_runs_tasks_py(home, laptop, user):
    home.run("config.set", "sync.trust", "true")
    sync(home, laptop)
    laptop.run("home.approve")
    assert bring_everything(home, laptop, user)["needs_approval"] == {"cards": [], "files": []}

    home.run("watcher.ensure")
    try:
        everything = {"command", "profile", "routine", "watch"}
        wait_for(lambda: ran(user) >= everything, "all of it to run")
    finally:
        home.run("watcher.stop")
    assert "tasks" not in ran(user)


@pytest.mark.parametrize("by", ["sync", "git"])
def test_the_earlier_version_holds_and_a_rejection_travels_back(home, laptop, user, by):
    home.script_profile("job", f"touch {user}/old; hermit worker.complete --summary ok")
    sync(home, laptop)
    laptop.run("home.approve")
    replace_in(laptop.root / "state/profiles/job.yaml", "/old", "/new")
    sync(laptop)
    sync(home) if by == "sync" else home.git("pull", "--ff-only", "origin", "main")

    home.card("a", assignee="job")
    come_to_rest(home)
    assert (user / "old").exists() and not (user / "new").exists()

    home.run("home.reject")
    converge(home, laptop)
    assert "/old" in (laptop.root / "state/profiles/job.yaml").read_text()
    assert home.json("home.pulled") == []


def test_an_approval_is_for_what_was_read(home, laptop):
    laptop.run("config.set", "max_workers", "2")
    sync(laptop, home)
    home.run("home.pulled")
    laptop.run("config.set", "default_profile", "shell")
    sync(laptop, home)

    assert "you have not seen state/config.yaml as it is now" in home.refusal("home.approve")
    assert "+default_profile: shell" in home.run("home.pulled")
    home.run("home.approve")
    assert home.run("config.get", "max_workers").strip() == "2"


def test_what_only_stops_work_needs_no_approval(home, laptop):
    for name in ("disabled", "deleted"):
        home.write(f"state/routines/{name}.yaml", "every: 1h\nrun: 'true'\n")
    sync(home, laptop)
    laptop.run("home.approve")
    laptop.run("routine.disable", "disabled")
    laptop.run("routine.remove", "deleted")

    assert sync(laptop, home)["needs_approval"]["files"] == []
    assert [(each["name"], each["enabled"]) for each in home.json("routine.list")] == [
        ("disabled", False)
    ]


def test_a_takeover_does_not_run_what_this_clone_had_only_passed_along(home, hub, laptop, user):
    desk = hub.clone("desk")
    desk.card("job", run=f"touch {user}/ran")
    sync(desk, laptop)
    laptop.card("own", run="true")

    assert laptop.json("home.takeover", "--force")["needs_approval"]["cards"] == ["job"]
    come_to_rest(laptop)
    assert laptop.outcomes("own") == ["completed"] and not (user / "ran").exists()
