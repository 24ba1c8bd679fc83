"""Who may do what: the cards that workers create, and the commands that are the operator's."""

import inspect
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from hermit.model.board import Board
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import Status
from hermit.model.rules.permissions import inheriting, needs_approval
from hermit.model.settings.profile import Profile, WorkerKind
from hermit.store.home import Home
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import read_home
from hermit.supervisor.client import ask
from hermit.tasks import namespace
from hermit.workers.sandbox.card_access import profile_for_card
from tests.support.held_session import Held, waiting_profile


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
    worker = Held.start(home, workspace=str(user), verify="true", setup="make")
    made = worker.json("worker.create", "More")

    card = home.json("card.show", made["id"])
    assert not made["needs_approval"]
    assert (card["status"], card["assignee"], card["workspace"]) == ("ready", "bot", str(user))
    assert (card["verify"], card["setup"]) == ("true", "make")


@pytest.mark.parametrize(("has_files", "network"), [(True, "listed"), (False, "public")])
def test_a_worker_cannot_reach_more_hosts_through_a_scratch_card(home, user, has_files, network):
    waiting_profile(home)
    home.profile("claude", kind="claude")
    worker = Held.start(home, workspace=str(user) if has_files else "scratch")
    made = worker.run("worker.create", "More", "--workspace", "scratch", "--assignee", "claude")

    with Index(Home.at(home.root)) as index:
        state = read_home(index)
        profile = profile_for_card(state, state.entry(made), state.board.profiles["claude"])
    assert profile.network == network


def test_a_card_inherits_the_workspace_settings_and_the_check_only_where_it_works_alike():
    coder = Profile(kind=WorkerKind.CLAUDE, workspace="worktree", verify="pytest", setup="make")
    other, script = Profile(kind=WorkerKind.CLAUDE), Profile(kind=WorkerKind.COMMAND)
    board = Board(profiles={"coder": coder, "other": other, "script": script})
    big = Card(title="Big", assignee="coder", base="dev", copy=(".env",), land=True, review=True)
    origin = Entry.of("big", Status.RUNNING, "board/running/big.yaml", big)

    def made(**fields):
        return inheriting(board, Card(title="Piece", **fields), origin)

    piece = made(assignee="other")
    alike = Card(title="Piece", assignee="coder", base="dev", copy=(".env",))
    assert made(assignee="coder") == alike
    assert piece == replace(
        alike, assignee="other", workspace="worktree", verify="pytest", setup="make"
    )
    assert made(assignee="other", workspace="scratch").verify is None
    assert made(assignee="other", verify="true").verify == "true"

    assert needs_approval(board, replace(piece, review="coder"), origin, "coder") is None
    own = {"setup": "its own `setup`", "copy": "its own `copy`", "review": "the reviewer script"}
    for name, value in {"setup": "sh x", "copy": ("id_rsa",), "review": "script"}.items():
        reason = needs_approval(board, replace(piece, **{name: value}), origin, "coder")
        assert reason == f"coder created it with {own[name]}"


def test_may_assign_replaces_the_agents_as_those_who_can_be_given_cards(home, worker):
    def is_held(assignee):
        flags = ("--assignee", assignee, "--parent", "x")
        return worker.json("worker.create", "More", *flags)["needs_approval"]

    assert not is_held("claude")
    waiting_profile(home, "helper")
    waiting_profile(home, may_assign=["Helper"])
    home.step()
    assert [is_held(name) for name in ("claude", "helper", "human")] == [True, False, False]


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


def test_a_worker_delays_the_cards_of_its_own_work_and_those_that_wait_for_it(home, worker):
    home.card("after", parents=["x"])
    home.card("unrelated", assignee="human")
    home.card("dropped", "archived")
    home.step()
    first, second, held = (
        worker.run("worker.create", title, "--assignee", "human") for title in "ABC"
    )
    home.run("card.block", held)
    for card, parent in [(second, first), (second, first), ("after", second), (first, "unrelated")]:
        worker.run("worker.link", card, parent)

    assert home.json("card.show", "after")["parents"] == ["x", second]
    events = [(each["event"], each["by"]) for each in home.json("card.show", second)["events"]]
    assert events == [("created", "bot"), ("linked", "bot")]
    commits = home.subjects()
    refusals = {
        (first, "after"): f"a cycle: {first} → after → {second} → {first}",
        (first, first): "cannot wait for itself",
        (first, "nowhere"): "there is no card 'nowhere'",
        ("nowhere", first): "there is no card 'nowhere'",
        (first, "dropped"): "was cancelled",
        ("unrelated", "x"): "it is not part of x",
        (held, first): "it is in blocked/",
        ("x", first): "your own card; block",
    }
    for cards, words in refusals.items():
        assert words in worker.refusal("worker.link", *cards)
    assert home.subjects() == commits


# Each with its arguments. A command that is not here must be refused inside a session.
READS = {
    **dict.fromkeys(["status", "doctor", "watcher.status", "profile.list", "session.list"], ""),
    **dict.fromkeys(["board.show", "board.check", "board.graph", "board.stats", "board.tail"], ""),
    **dict.fromkeys(["card.show", "card.why", "card.runs", "card.log", "card.diff"], "x"),
    **dict.fromkeys(["routine.list", "reminder.list", "watch.list", "channel.outbox"], ""),
    **dict.fromkeys(["config.list", "config.reference", "home.list", "home.pulled"], ""),
    **dict.fromkeys(["budget.show", "cost.show", "cost.reflect"], ""),
    **dict.fromkeys(["knowledge.list", "knowledge.lint", "proposal.list"], ""),
    **dict.fromkeys(["knowledge.show", "recall", "proposal.show"], "x"),
    **dict.fromkeys(["report.brief", "report.weekly", "report.health", "report.evolution"], ""),
    "proposal.stopped": "",
    "board.export": "--csv",
    "mcp": "--plugin",
    **dict.fromkeys(["pack.list", "project.list", "flow.list", "flow.runs", "reminder.list"], ""),
    "flow.show": "x",
    "config.get": "max_workers",
    "routine.next": "x",
    "profile.show": "bot",
    "session.show": "{session}",
}
# The machine may have no agent CLI, a scratch card has no branch, and the home lacks the rest.
MAY_FIND_FAULT = {
    "doctor",
    "card.diff",
    "routine.next",
    "knowledge.show",
    "proposal.show",
    "flow.show",
}
# What it takes for these to set about a change.
FLAGS = {"hatch": "--yes --path {user}/new", "watcher.run": "--until-idle"}


def test_inside_a_session_every_command_is_a_read_or_the_workers_or_is_refused(
    home, worker, user, monkeypatch
):
    home.card("other", "blocked")
    home.step()
    commits = home.subjects()
    monkeypatch.setenv("HERMIT_SESSION", worker.session)
    assert READS.keys() | FLAGS.keys() <= namespace.task_names.keys()

    for name in sorted(namespace.task_names.keys()):
        flags = (READS | FLAGS).get(name, "").format(session=worker.session, user=user).split()
        if name in READS:
            result = home.attempt(name, *flags)
            assert result.status == 0 or name in MAY_FIND_FAULT, name
            assert "inside a session" not in result.err, name
        elif not name.startswith("worker."):
            _, *parameters = inspect.signature(namespace[name].body).parameters.values()
            names = [each.name for each in parameters if each.default is each.empty]
            required = ["5" if each == "amount" else "other" for each in names]
            assert "inside a session" in worker.refusal(name, *required, *flags), name
    assert "inside a session" in worker.refusal("doctor", "--update-schemas")
    assert "inside a session" in worker.refusal("board.export", "--html", user / "site")
    assert "inside a session" in worker.refusal("home.list", "--prune")
    assert "inside a session" in worker.refusal("card.edit", "other", "--title", "New")
    assert home.subjects() == commits
    home.assert_sound()
