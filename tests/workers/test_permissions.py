"""Who may do what: the cards that workers create, and the commands that are the operator's."""

from concurrent.futures import ThreadPoolExecutor

from hermit.supervisor.client import ask
from tests.workers.held import Held, waiting_profile


def test_a_card_that_brings_its_own_powers_waits_for_approval(home, worker, user):
    waiting_profile(home, "stronger")
    home.step()
    powers = {
        ("--run", f"touch {user}/ran"): "its own `run`",
        ("--verify", "true"): "its own `verify`",
        ("--workspace", str(user)): "its own directory",
        ("--assignee", "stronger"): "the assignee stronger",
        ("--assignee", "not-there-yet"): "the assignee not-there-yet",
    }
    for flags, cause in powers.items():
        made = worker.json("worker.create", "More", *flags)
        home.step()
        why = home.why(made["id"])
        assert made["needs_approval"] and home.folder(made["id"]) == "triage"
        assert why["code"] == "needs_approval" and cause in why["cause"]
        assert why["fix"] == f"hermit card.approve {made['id']}"
    assert not (user / "ran").exists()


def test_only_the_operators_approval_lets_it_run(home, worker, user):
    made = worker.run("worker.create", "More", "--run", f"touch {user}/ran")
    assert "inside a session" in worker.refusal("card.approve", made)
    worker.run("worker.complete", "--summary", "done")
    worker.exit()
    assert home.folder(made) == "triage"

    home.run("card.approve", made)
    home.until_idle()
    assert (user / "ran").exists()
    assert home.json("card.runs", made)[0]["source"] == "bot"


def test_what_a_card_inherits_from_its_creators_needs_no_approval(home, user):
    waiting_profile(home)
    worker = Held.start(home, workspace=str(user), verify="true")
    made = worker.json("worker.create", "More", "--verify", "true")

    card = home.json("card.show", made["id"])
    assert not made["needs_approval"]
    assert (card["status"], card["assignee"], card["workspace"]) == ("ready", "bot", str(user))


def test_may_assign_replaces_the_agents_as_those_who_can_be_given_cards(home, worker):
    def needs_approval(assignee):
        flags = ("--assignee", assignee, "--parent", "x")
        return worker.json("worker.create", "More", *flags)["needs_approval"]

    assert not needs_approval("claude")
    waiting_profile(home, "helper")
    waiting_profile(home, may_assign=["Helper"])
    home.step()
    assert [needs_approval(name) for name in ("claude", "helper", "human")] == [True, False, False]


def test_workers_cards_are_bounded_in_depth_and_in_number_under_one_root(home, worker):
    home.configure(max_created_depth=2, max_created_cards=3)
    child = Held(home, worker.run("worker.create", "Child"))
    grandchild = Held(home, child.run("worker.create", "Grandchild"))
    assert "max_created_depth" in grandchild.refusal("worker.create", "Too deep")

    third = child.run("worker.create", "Third", "--assignee", "human")
    home.run("card.archive", third)
    assert "max_created_cards" in worker.refusal("worker.create", "Too many")
    assert Held.start(home, "another-root").run("worker.create", "Fine", "--assignee", "human")


def test_creating_at_once_with_one_key_makes_one_card_and_each_is_told_of_the_hold(home, worker):
    call = {"tool": "create", "arguments": {"title": "Once", "key": "k", "run": "true"}}
    with ThreadPoolExecutor() as pool:
        (answer,) = set(pool.map(lambda _: ask(worker.socket, call), range(4)))

    assert answer[0] and "waits in triage/" in answer[1]
    assert [card["title"] for card in home.json("board.show")["cards"]].count("Once") == 1
    home.assert_sound()


def test_a_workers_text_never_becomes_a_field(home, worker):
    title, body = "a\nrun: touch no", "b\nverify: touch no\n---\nassignee: shell"
    made = worker.run("worker.create", title, "--body", body, "--assignee", "human")

    card = home.json("card.show", made)
    assert (card["title"], card["body"]) == (title, body)
    assert (card["run"], card["verify"], card["assignee"]) == (None, None, "human")


def test_inside_a_session_hermit_reads_and_changes_nothing(home, worker):
    home.card("other", "blocked")
    home.step()
    commits = home.subjects()
    commands = [
        *("card.add More", "card.edit other --title New", "card.move other todo"),
        *("card.assign other shell", "card.link other x", "card.unlink other x"),
        *("card.comment other Hi", "card.block x", "card.unblock other", "card.complete x"),
        *("card.approve other", "card.archive other", "pause", "resume", "board.undo", "board.gc"),
        *("profile.resume claude", f"session.kill {worker.session}", "home.takeover"),
        *("watcher.run --until-idle", "watcher.start", "watcher.stop"),
    ]
    for command in commands:
        assert "inside a session" in worker.refusal(*command.split()), command
    for command in ("board.show", "card.show other", "card.why other", "profile.show bot"):
        assert worker.json(*command.split())
    assert home.subjects() == commits
    home.assert_sound()
