"""A pull is no way to spend money."""

import re

import pytest

from hermit.store.home import Home
from tests.support.clones import converge, replace_in, sync
from tests.support.spending import spend, spent

PAUSE = "state/pauses/operator.yaml"


def cap(clone):
    return clone.json("budget.show")["caps"][0]["cap_usd"]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [(["home.approve"], 126), (["home.reject"], 26), (["budget.extend", "5"], 31)],
)
def test_a_pulled_extension_waits_for_approval(home, laptop, answer, expected):
    home.run("budget.extend", "1")
    assert sync(home, laptop)["needs_approval"]["files"] == []
    laptop.run("budget.extend", "100")
    assert sync(laptop, home)["needs_approval"]["files"] == ["state/home.yaml"]
    home.until_idle()
    assert cap(home) == 26 and "usd: 100" in home.run("home.pulled")

    home.run(*answer)
    converge(home, laptop)
    assert (cap(home), cap(laptop), home.json("home.pulled")) == (expected, expected, [])


@pytest.mark.parametrize(
    ("answer", "folder"), [("home.approve", "done"), ("resume", "done"), ("home.reject", "ready")]
)
def test_a_pulled_resume_waits_for_approval(home, laptop, answer, folder):
    home.run("pause")
    home.card("job", run="true")
    home.until_idle()
    sync(home, laptop)
    laptop.run("resume")
    assert sync(laptop, home)["needs_approval"]["files"] == [PAUSE]
    home.until_idle()
    assert home.folder("job") == "ready" and "home.pulled" in home.why("job")["cause"]

    home.run(answer)
    home.until_idle()
    assert (home.folder("job"), home.json("home.pulled")) == (folder, [])
    home.assert_sound()


@pytest.mark.parametrize("given_back_to", ["this clone", "no clone"])
def test_moving_the_dispatcher_away_and_back_gets_nothing_past_approval(
    home, laptop, given_back_to
):
    home.run("pause")
    sync(home, laptop)
    own, record = f"dispatcher: {Home.at(home.root).clone_id}\n", laptop.root / "state/home.yaml"
    record.write_text(re.sub("dispatcher: .*", "dispatcher: nobody", record.read_text()))
    sync(laptop, home)
    home.step()
    laptop.run("resume")
    laptop.run("budget.extend", "100")
    assert sync(laptop, home)["needs_approval"]["files"] == []
    home.step()
    replace_in(record, "dispatcher: nobody\n", own if given_back_to == "this clone" else "")
    sync(laptop, home)
    home.card("job", run="true")
    home.until_idle()

    assert [each["path"] for each in home.json("home.pulled")] == ["state/home.yaml", PAUSE]
    assert (home.folder("job"), cap(home)) == ("ready", 25)


def test_a_takeover_accepts_earlier_resumes_and_no_extension(home, laptop):
    home.run("pause")
    sync(home, laptop)
    laptop.step()
    home.run("resume")
    home.run("budget.extend", "100")
    sync(home, laptop)
    assert cap(laptop) == 125
    assert laptop.json("home.takeover", "--force")["needs_approval"]["files"] == ["state/home.yaml"]
    assert cap(laptop) == 25


def test_a_pull_that_shortens_a_pause_waits_too(home, laptop):
    home.run("pause")
    sync(home, laptop)
    laptop.run("pause", "--for", "1h")
    assert sync(laptop, home)["needs_approval"]["files"] == [PAUSE]


def test_a_pulled_pause_counts_at_once_and_trust_covers_the_rest(home, laptop):
    laptop.run("pause")
    assert sync(laptop, home)["needs_approval"]["files"] == []
    home.card("job", run="true")
    home.run("config.set", "sync.trust", "true")
    home.until_idle()
    assert home.folder("job") == "ready"

    laptop.run("resume")
    laptop.run("budget.extend", "5")
    assert sync(laptop, home)["needs_approval"]["files"] == []
    home.until_idle()
    assert (home.folder("job"), cap(home)) == ("done", 30)


def test_a_pull_that_removes_a_session_gives_no_money_back(home, laptop):
    assert spent(home) == 0
    file = spend(laptop, 30)
    for _ in range(2):
        laptop.git("add", "--all")
        laptop.git("commit", "-m", "By hand")
        file.unlink(missing_ok=True)
    sync(laptop, home)

    assert spent(home) == 30
