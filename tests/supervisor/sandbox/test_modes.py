"""Who is confined, what happens without bubblewrap, and that a sandbox changes no outcome."""

import shutil

import pytest

from hermit.model.errors import Refusal
from hermit.model.settings.config import Config
from hermit.model.settings.profile import Profile, WorkerKind
from hermit.model.settings.sandbox import SandboxMode
from hermit.supervisor.sandbox.landlock import landlock
from hermit.workers.invocation import MissingAgent
from hermit.workers.sandbox.sandbox_orders import sandboxed
from tests.support.agents.enclosure import hanging, pid_in
from tests.support.project import last_run
from tests.support.rig import is_alive, signal_each, wait_for
from tests.support.sandbox_probe import REFUSING, replace_bubblewrap


@pytest.mark.parametrize(
    ("kind", "own", "shared", "mode"),
    [
        ("claude", None, None, "auto"),
        ("codex", None, "off", "off"),
        ("codex", "on", "off", "on"),
        ("shell", None, None, "off"),
        ("shell", None, "auto", "off"),
        ("shell", None, "on", "on"),
        ("shell", "off", "on", "off"),
        ("command", "auto", None, "auto"),
    ],
)
def test_the_profile_decides_and_then_the_config(kind, own, shared, mode):
    profile = Profile(kind=WorkerKind(kind), sandbox=own and SandboxMode(own))
    assert profile.sandbox_under(Config(sandbox=shared and SandboxMode(shared))) == mode


@pytest.fixture
def neither(user, monkeypatch):
    def refuse():
        raise Refusal("Landlock does not work here (Function not implemented)")

    replace_bubblewrap(user, monkeypatch, REFUSING)
    monkeypatch.setattr(landlock, "find_working", refuse)


@pytest.mark.parametrize(("kind", "mode"), [("claude", "auto"), ("codex", "auto"), ("shell", "on")])
def test_with_neither_sandbox_no_worker_starts_until_it_is_off(neither, kind, mode):
    profile, launch = Profile(kind=WorkerKind(kind)), object()
    with pytest.raises(MissingAgent, match=r"uid map.*Landlock.*, or set `sandbox: off`$"):
        sandboxed(launch, None, profile, SandboxMode(mode))

    assert sandboxed(launch, None, profile, SandboxMode.OFF) is launch


def test_a_sandbox_that_cannot_be_made_runs_nothing_even_under_auto(home, user, monkeypatch):
    only_the_trial = f'case "$*" in *--chdir*) {REFUSING};; esac; exec {shutil.which("bwrap")} "$@"'
    replace_bubblewrap(user, monkeypatch, only_the_trial)
    home.profile("boxed", kind="shell", sandbox="auto")
    home.card("x", assignee="boxed", run="touch ~/ran", failure_limit=1)
    home.until_idle()

    session = last_run(home, "x")
    assert "uid map" in session["error"] and session["outcome"] == "spawn_failed"
    assert not (user / "ran").exists()


def test_every_ending_is_judged_as_it_is_outside(home, confiner):
    runs = ["exit 3", "exit 143", "kill -TERM $$", "kill -KILL $$", "kill -INT 0", "yes | head -1"]
    home.configure(failure_limit=1)
    for mode in ("on", "off"):
        home.profile(f"is-{mode}", kind="shell", sandbox=mode)
        home.profile(f"lost-{mode}", kind="command", command=["./lost"], sandbox=mode)
        home.card(f"{mode}-{len(runs)}", assignee=f"lost-{mode}")
        for number, run in enumerate(runs):
            home.card(f"{mode}-{number}", assignee=f"is-{mode}", run=run)
    home.until_idle()

    def endings(mode):
        sessions = (last_run(home, f"{mode}-{number}") for number in range(len(runs) + 1))
        return [(each["outcome"], each["error"], each["summary"]) for each in sessions]

    assert endings("on") == endings("off")
    outcomes = ["failed"] * 2 + ["crashed"] * 3 + ["completed", "spawn_failed"]
    assert [outcome for outcome, _, _ in endings("on")] == outcomes


def test_the_whole_tree_ends_also_when_its_supervisor_is_killed(home, user):
    home.profile("boxed", kind="shell", sandbox="on", writable=["~"])
    run = f"env -i setsid sh -c '{hanging(user / 'pid')}' & sleep 600"
    home.card("x", assignee="boxed", run=run, failure_limit=1)
    home.start_watcher()
    pid = wait_for(lambda: pid_in(user / "pid"))
    assert is_alive(pid)
    signal_each(home.supervisors())
    home.wait_until_in("x", "blocked")

    assert not is_alive(pid) and home.workers() == [] and home.outcomes("x") == ["crashed"]


def test_a_writable_path_that_is_not_there_is_named(home):
    home.profile("boxed", kind="shell", sandbox="on", writable=["~/nowhere"])
    home.card("x", assignee="boxed", run="true", failure_limit=1)
    home.until_idle()

    assert "nowhere, which is not there; make it" in last_run(home, "x")["error"]


def test_a_confined_shell_card_ends_with_its_supervisor_and_no_watcher(home, user, confiner):
    (work := user / "work").mkdir()
    home.profile("boxed", kind="shell", sandbox="on")
    home.card("x", assignee="boxed", workspace=str(work), run="touch up; sleep 600")
    home.step()
    wait_for((work / "up").exists, "the worker")
    signal_each(home.supervisors())
    wait_for(lambda: not home.workers(), "its processes to end")
