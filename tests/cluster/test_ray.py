"""What only a cluster can do, or suffer."""

import json
import signal
import socket
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest

from tests.support.agents.enclosure import unavailable
from tests.support.clones import Hub, sync
from tests.support.cluster import CLIENT_ADDRESS, ONE_CLUSTER, TOKEN
from tests.support.project import COMPLETE, answering, last_run
from tests.support.rig import CAPTURED, PATIENCE, wait_for

pytestmark = ONE_CLUSTER
SECRET = "made-up-secret-for-a-node"


def holding_a_lock(on_ray, then):
    """It fails if an earlier attempt still runs. It marks its node, and waits for the mark `go`."""
    marks = on_ray.marks
    return (
        f"exec 9> {marks}/$HERMIT_CARD.lock && flock -n 9 && "
        f'echo $HERMIT_CARD > {marks}/"$(basename $HOME)" && '
        f"until test -f {marks}/go; do sleep 0.1; done && {then}"
    )


def card_on(on_ray, node):
    mark = on_ray.marks / node
    return wait_for(lambda: mark.exists() and mark.read_text().strip(), f"a worker on {node}")


def start_one(on_ray, **cluster):
    on_ray.home.profile("far", kind="shell", **on_ray.keys(resources={"second": 1}, **cluster))
    run = f"echo early >> work; setsid sleep 600 & {holding_a_lock(on_ray, 'echo late >> work')}"
    on_ray.home.card("x", assignee="far", run=run)
    on_ray.start_watcher()
    card_on(on_ray, "second")


def named(processes, text):
    found = []
    for process in processes:
        with suppress(psutil.Error):
            if text in " ".join(process.cmdline()):
                found.append(process)
    return found


def relay_of(home):
    (relay,) = (x for each in home.supervisors() for x in named(each.children(), "ray_relay"))
    return relay


def test_a_board_is_worked_through_the_loss_of_a_node_and_a_restart(on_ray, home, user, project):
    with open(home.root / "state/secrets.env", "a") as file:
        print(f"PASSED={SECRET}", file=file)
    profile = partial(home.profile, kind="shell", pass_env=["PASSED"])
    profile("spared", **on_ray.keys(resources={"first": 1}))
    profile("lost", **on_ray.keys(resources={"second": 1}, lease="5s"))
    apart = f'test ! -e {home.root} && test ! -e {user}/.local && test -n "$PASSED"'
    for name in ("spared", "lost"):
        run = holding_a_lock(on_ray, f"{apart} && echo {name} > part && echo $PASSED")
        home.card(name, assignee=name, run=run)
    join = "cat $HERMIT_HOME/state/artifacts/*/part > a.txt && git commit -qam 'On a node'"
    in_worktree = {"workspace": "worktree", "verify": "grep -q lost a.txt"}
    home.card("join", assignee="spared", parents=["spared", "lost"], run=join, **in_worktree)
    project.git("config", "user.name", "user")
    project.git("config", "user.email", "user@example.invalid")

    watcher = on_ray.start_watcher()
    assert (card_on(on_ray, "first"), card_on(on_ray, "second")) == ("spared", "lost")
    watcher.kill()
    watcher.wait()
    on_ray.cluster.order("lose second")
    profile("lost", **on_ray.keys())  # any node will do for the retry
    (on_ray.marks / "go").touch()
    on_ray.until_idle()

    assert home.outcomes("spared") == home.outcomes("join") == ["completed"]
    assert home.outcomes("lost") == ["crashed", "completed"]
    assert " was lost (" in home.json("card.runs", "lost")[0]["error"]
    assert project.show("hermit/join", "a.txt") == "lost\nspared"
    assert project.git("log", "--format=%s", "main..hermit/join") == "On a node"
    assert f"  on {socket.gethostname()}" in home.run("card.runs", "spared")
    log = home.run("card.log", "spared")
    assert "[redacted]" in log and SECRET not in log
    home.assert_sound()
    assert list(on_ray.cluster.folder.glob("first/.local/state/hermit/*/*/*/part")) == []
    of_ray = [each for each in (on_ray.cluster.folder / "ray").rglob("*") if each.is_file()]
    assert len(of_ray) > 10
    assert [each for each in of_ray if SECRET.encode() in each.read_bytes()] == []


@pytest.mark.long
@pytest.mark.parametrize("address", [CLIENT_ADDRESS, "auto"])
def test_other_kinds_of_address(on_ray, home, address):
    if address == CLIENT_ADDRESS:
        try:
            __import__("grpc")
        except ImportError:
            unavailable("Ray's client is not installed; pip install 'ray[client]'")
    home.profile("far", kind="shell", **on_ray.keys(address=address))
    home.card("x", assignee="far", run=f"test ! -e {home.root} && hermit worker.note hi > made")
    on_ray.until_idle()

    session = last_run(home, "x")
    assert (session["error"], session["progress"]) == (None, ["hi"])
    assert session["artifacts"] == ["state/artifacts/x/made"]


@pytest.mark.long
def test_a_cut_link_ends_the_worker_before_the_home_gives_it_up(on_ray, home):
    start_one(on_ray, lease="4s")
    relay_of(home).suspend()
    wait_for(lambda: not on_ray.workers(), "the lease to lapse")
    assert home.outcomes("x") == [None]
    (on_ray.marks / "go").touch()
    home.wait_until_in("x", "done")

    first, second = home.json("card.runs", "x")
    assert (first["outcome"], second["outcome"]) == ("crashed", "completed")
    assert "it has stopped answering" in first["error"]
    place = first["error"].rpartition(" in ")[2].split()[0]
    (kept,) = Path(place).parent.glob("*.lost-*/work")
    assert kept.read_text() == "early\n"


@pytest.mark.long
def test_a_home_that_slept_finds_its_worker_ended_and_gets_its_work(on_ray, home):
    start_one(on_ray, lease="4s")
    asleep = home.supervisors()
    for supervisor in asleep:
        supervisor.suspend()
    wait_for(lambda: not on_ray.workers(), "the lease to lapse")
    (on_ray.marks / "go").touch()
    for supervisor in asleep:
        supervisor.resume()
    home.wait_until_in("x", "done")

    first, _ = home.json("card.runs", "x")
    assert first["outcome"] == "crashed" and "had no word from the home" in first["error"]
    assert (home.root / "state/artifacts/x/work").read_text() == "early\nearly\nlate\n"


@pytest.mark.long
@pytest.mark.parametrize("victim", ["actor", "enforcer", "server", "both"])
def test_whichever_process_of_the_node_is_killed_the_worker_goes_too(on_ray, home, victim):
    start_one(on_ray, lease="4s")
    first_attempt = on_ray.workers()
    pair = named(on_ray.cluster.processes(), "node.enforcer")
    (server,) = (each for each in pair if each.parent() in pair)
    (actor,) = named(on_ray.cluster.processes(), "ray::HermitSession")
    victims = {"actor": [actor], "enforcer": [server.parent()], "server": [server], "both": pair}
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for process in victims[victim]:
            process.send_signal(number)
    wait_for(lambda: home.outcomes("x")[0], "the outcome")
    assert set(first_attempt).isdisjoint(on_ray.workers())
    (on_ray.marks / "go").touch()
    home.wait_until_in("x", "done")

    assert home.outcomes("x") == ["crashed", "completed"]
    lost = home.json("card.runs", "x")[0]["id"]
    assert list(on_ray.cluster.folder.glob(f"second/.local/state/hermit/*/sessions/{lost}")) == []


@pytest.mark.long
@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"address": "127.0.0.1:6380", "wait": "3s"}, "127.0.0.1:6380 did not answer in 3s"),
        ({"resources": {"gpu": 2}, "wait": "5s"}, "has {CPU: 1, GPU: 2}"),
    ],
)
def test_a_cluster_that_has_no_node_rests_the_profile_and_costs_the_card_nothing(
    on_ray, home, keys, cause
):
    home.profile("far", kind="shell", **on_ray.keys(**keys))
    home.card("x", assignee="far", run="true", failure_limit=1)
    on_ray.start_watcher()
    wait_for(lambda: home.why("x")["code"] == "cluster", "it to wait")
    wait_for(lambda: home.outcomes("x") == ["rate_limited"], "it to give up")
    home.wait_until_in("x", "ready")
    assert cause in home.why("x")["cause"]

    doctor = on_ray.spawn("doctor", "--json", **CAPTURED).communicate(timeout=PATIENCE)[0]
    (finding,) = (each for each in json.loads(doctor)["findings"] if each["check"] == "cluster")
    assert finding["level"] == "fault" and cause in finding["message"]


@pytest.mark.long
def test_the_wait_for_a_node_counts_towards_no_limit(on_ray, home):
    start_one(on_ray)
    home.card("y", assignee="far", run="sleep 0.5", max_runtime="6s", failure_limit=1)
    wait_for(lambda: "free" in home.why("y")["cause"], "it to wait")
    time.sleep(6)
    (on_ray.marks / "go").touch()
    wait_for(lambda: home.outcomes("y")[0], "the outcome")

    assert home.outcomes("y") == ["completed"]


@pytest.mark.long
def test_a_card_that_waits_for_a_node_can_be_stopped(on_ray, home):
    home.profile("far", kind="shell", **on_ray.keys(resources={"unheard-of": 1}))
    home.card("x", assignee="far", run="true")
    on_ray.start_watcher()
    wait_for(lambda: "no node of" in home.why("x")["cause"], "the cause")
    home.run("card.block", "x")
    wait_for(lambda: home.outcomes("x") == ["interrupted"], "the outcome")


@pytest.mark.long
def test_what_a_node_lacks_halts_the_profile(on_ray, home):
    home.profile("lacks", kind="command", command=["no-such-program"], **on_ray.keys())
    home.profile("walled", kind="shell", sandbox="on", writable=[str(home.root)], **on_ray.keys())
    home.card("x", assignee="lacks")
    home.card("y", assignee="walled", run=f"touch {on_ray.marks}/ran")
    on_ray.until_idle()

    assert home.outcomes("x") == home.outcomes("y") == ["profile_halted"]
    assert "no-such-program was not found on its PATH" in home.why("x")["cause"]
    assert not (on_ray.marks / "ran").exists()


@pytest.mark.long
def test_a_wrong_token_halts_the_profile(on_ray, home):
    home.write("state/secrets.env", f"RAY_AUTH_TOKEN=not-{TOKEN}\n")
    home.profile("far", kind="shell", **on_ray.keys())
    home.card("x", assignee="far", run="true")
    on_ray.until_idle()

    assert home.outcomes("x") == ["profile_halted"]
    assert "set RAY_AUTH_TOKEN" in home.why("x")["cause"]


@pytest.mark.long
def test_a_reviewers_changes_and_its_own_branch_are_both_kept_aside(on_ray, home, project):
    passing = answering({"passed": True, "reasons": "fine"})
    script = f"git branch mine && touch scribble && {passing}"
    home.script_profile("critic", script, **on_ray.keys())
    home.card("x", workspace="worktree", run="echo line >> a.txt", review="critic")
    on_ray.until_idle()

    session = last_run(home, "x")
    aside = f"refs/hermit/aside/{session['id']}"
    assert (session["profile"], session["error"]) == ("critic", None)
    assert project.files_on(aside) - project.files_on(f"{aside}-node/heads/mine") == {"scribble"}
    assert f"{aside}-node/heads/mine" in home.run("card.runs", "x")


@pytest.mark.long
def test_a_node_gets_no_skill_that_waits_for_approval(on_ray, home):
    home.write("state/skills/knit/SKILL.md", "In force.\n")
    script = f"cat $HERMIT_HOME/state/skills/*/* > seen && {COMPLETE}"
    home.script_profile("reader", script, **on_ray.keys(resources={"second": 1}))
    with Hub(home) as hub:
        laptop = hub.clone("laptop")
        laptop.write("state/skills/early/SKILL.md", "Pulled before its claim.\n")
        sync(laptop, home)
        start_one(on_ray)
        home.card("y", assignee="reader")
        wait_for(lambda: "free" in home.why("y")["cause"], "it to wait")
        laptop.write("state/skills/knit/SKILL.md", "Pulled while it waits for a node.\n")
        sync(laptop, home)
    assert "Pulled" in (home.root / "state/skills/knit/SKILL.md").read_text()
    (on_ray.marks / "go").touch()
    home.wait_until_in("y", "done")

    assert (home.root / "state/artifacts/y/seen").read_text() == "In force.\n"
