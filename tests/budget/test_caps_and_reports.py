"""The budget's pause, its warnings, and the reports, from sessions that are already in git."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from hermit.model.cards.events import EventType
from hermit.model.money.usage import Tokens
from hermit.store.home import Home
from tests.support.spending import spend, spent


@pytest.fixture
def wanting(home):
    """A card for an agent whose CLI only fails."""
    home.profile("claude", kind="claude", command=["false"], sandbox="off")
    home.card("x", failure_limit=1)


def notices(home):
    return [notice["text"] for notice in home.json("channel.outbox", "--clear")]


def test_a_reached_cap_starts_nothing_until_the_period_ends(home, calendar, wanting):
    home.write("state/config.yaml", "heartbeat: {enabled: false}")
    spend(home, 25, calendar.now)
    calendar.run_for(hours=23)
    assert home.outcomes("x") == []
    (told,) = (text for text in notices(home) if "daily" in text)
    assert "Paused until" in told and "$25.00 of the daily $25.00" in told

    calendar.run_for(hours=2)
    assert home.outcomes("x") == ["failed"]
    assert not (home.root / "state/pauses/budget.yaml").exists()


def test_the_budgets_pause_and_the_operators_never_lift_each_other(home, wanting):
    spend(home, 30)
    home.until_idle()
    home.run("pause")
    home.run("resume")
    assert "paused by budget" in home.why("x")["cause"]

    home.run("pause")
    assert "paused by operator" in home.run("budget.extend", "$10")
    home.until_idle()
    assert home.outcomes("x") == []
    assert [file.name for file in home.root.glob("state/pauses/*.yaml")] == ["operator.yaml"]
    home.assert_sound()


def test_the_operators_own_file_with_the_budgets_name_outlasts_the_period(home, calendar, wanting):
    spend(home, 30, calendar.now)
    file = home.write("state/pauses/budget.yaml", "reason: too dear\n")
    calendar.run_for(days=2)

    assert (file.read_text(), home.outcomes("x")) == ("reason: too dear\n", [])


def test_deleting_the_pause_buys_nothing_and_raising_the_cap_lifts_it(home, wanting):
    spend(home, 30)
    home.until_idle()
    (home.root / "state/pauses/budget.yaml").unlink()
    home.until_idle()
    assert home.outcomes("x") == []

    home.configure(budget={"daily_usd": 50})
    home.until_idle()
    assert home.outcomes("x") == ["failed"]


@pytest.mark.parametrize("how", ["delete", "edit", "damage", "reset", "undo"])
def test_changing_a_sessions_file_gives_no_money_back(home, wanting, how):
    start = home.git("rev-parse", "HEAD").strip()
    file = spend(home, 30)
    home.until_idle()
    if how == "reset":
        home.git("reset", "--hard", start)
    elif how == "undo":
        added = home.git("log", "-1", "--format=%H", "--", str(file)).strip()
        home.run("board.undo", "--commit", added)
    else:
        text = file.read_text()
        file.unlink()
        if how != "delete":
            file.write_text(text.replace("cost_usd: 30", "cost_usd: " + "3" * (how == "edit")))
    home.until_idle()

    assert "cost_usd: 30" not in (file.read_text() if file.exists() else "")
    assert spent(home) == 30
    if how != "reset":
        assert home.outcomes("x") == []
        shutil.rmtree(Home.at(home.root).outside / "spent")
        assert spent(home) == 30


def test_spending_from_a_clock_that_was_ahead_counts_today_and_only_today(home, calendar, wanting):
    home.write("state/config.yaml", "heartbeat: {enabled: false}")
    spend(home, 30, calendar.now + timedelta(days=365))
    calendar.run_for(hours=23)
    assert (spent(home), home.outcomes("x")) == (30, [])

    calendar.run_for(hours=2)
    assert (spent(home), home.outcomes("x")) == (0, ["failed"])


def test_the_ledger_counts_nothing_twice_and_survives_a_cut_line(home):
    spend(home, 4)
    assert spent(home) == 4
    with open(Home.at(home.root).outside / f"spent/{datetime.now(UTC).date()}", "a") as ledger:
        ledger.write("4.0 4.0 2027")
    spend(home, 1)
    assert (spent(home), spent(home)) == (5, 5)


def test_it_warns_once_and_a_cap_that_alerts_stops_nothing(home, wanting):
    home.configure(budget={"daily_usd": 10, "action": "alert"}, max_workers=0)
    spend(home, 8)
    home.configure(max_workers=1)
    home.until_idle()
    assert notices(home) == ["$8.00 of the daily $10.00 is spent."]

    for id, usd, expected in (("y", 1, 0), ("z", 2, 1)):
        spend(home, usd)
        home.card(id, failure_limit=1, model="haiku")  # so that the profile is not blamed
        home.until_idle()
        assert home.outcomes(id) == ["failed"]
        assert len([text for text in notices(home) if "daily" in text]) == expected


def test_an_extension_is_in_git_and_goes_to_the_caps_that_are_reached(home):
    home.configure(budget={"daily_usd": 5, "weekly_usd": 6, "monthly_usd": 50})
    spend(home, 7)
    caps = home.json("budget.extend", "10")["caps"]

    assert [cap["cap_usd"] for cap in caps] == [15, 16, 50]
    assert "budget: extended, the daily and weekly cap by $10.00" in home.subjects()
    home.run("home.takeover")
    assert home.json("budget.show")["caps"] == caps


@pytest.mark.parametrize("words", ["0", "ten", "1e9", "nan", "5 --period yearly"])
def test_a_bad_extension_is_refused(home, words):
    before = home.subjects()
    assert words.split()[-1] in home.refusal("budget.extend", *words.split())
    assert home.subjects() == before


@pytest.mark.parametrize("key", ["daily_usd: -1", "max_utilization: 80", "action: stop"])
def test_a_bad_cap_is_a_problem_with_its_line_and_the_rest_runs_on(home, key):
    home.write("state/config.yaml", f"settle: 0s\nbudget:\n  {key}\n")
    home.card("job", run="true")
    home.until_idle()

    assert [problem["line"] for problem in home.problems()] == [3]
    assert (home.folder("job"), home.json("budget.show")["caps"][0]["cap_usd"]) == ("done", 25)


def test_costs_are_summed_each_way_and_an_unknown_price_is_marked(home):
    yesterday = datetime.now(UTC) - timedelta(days=1)
    spend(home, 1, yesterday, card="a", source="routine:news")
    spend(home, 2, card="b", source="routine:news")
    spend(home, None, card="c", model="home-made")
    spend(home, 50, yesterday - timedelta(days=40))
    shown = home.json("cost.show")

    def column(by):
        return [(row["name"], row["cost_usd"], row["unpriced"]) for row in shown[f"by_{by}"]]

    assert [row["cost_usd"] for row in shown["by_day"]] == [2, 1]
    assert column("card") == [("b", 2, False), ("a", 1, False), ("c", None, True)]
    assert column("source") == [("routine:news", 3, False), ("operator", None, True)]
    assert column("model")[1] == ("home-made", None, True)
    assert "$3.00+? in 3 sessions" in home.run("cost.show")
    assert home.json("cost.show", "--since", "60d")["total"]["cost_usd"] == 53


def test_the_cache_hit_rate_is_the_share_of_the_input_that_was_read_from_the_cache(home):
    assert home.json("cost.show")["total"]["cache_hit_rate"] is None
    tokens = Tokens(input=100, output=5000, cache_read=600, cache_write=300)
    counted, uncounted = (spend(home, 1, tokens=each).stem for each in (tokens, None))

    assert home.json("session.show", counted)["cache_hit_rate"] == 0.6
    assert home.json("session.show", uncounted)["cache_hit_rate"] is None
    assert "\ncache_hit_rate: 60%\n" in home.run("session.show", counted)
    rates = {row[0]: row[-2] for row in map(str.split, home.run("session.list").splitlines())}
    assert rates == {"SESSION": "HITS", counted: "60%", uncounted: "-"}
    assert home.json("cost.show")["total"]["cache_hit_rate"] == 0.9  # as `spend` records its usage
    assert home.run("cost.show", "--by", "card").count(" 90%") == 1


def test_a_damaged_session_is_named_until_it_is_mended(home):
    file = spend(home, 4)
    whole = file.read_text()
    file.write_text(whole + "x: [")
    assert home.json("cost.show")["unreadable"] == [str(file.relative_to(home.root))]
    file.write_text(whole)
    assert home.json("cost.show")["total"]["cost_usd"] == 4


def test_reflection_names_what_drives_the_spending(home):
    assert "No model has been called" in home.run("cost.reflect")
    for number in range(12):
        spend(home, 0.5, card=f"news-{number}", source="routine:news")
    spend(home, 3, card="flaky", outcome=EventType.VERIFY_FAILED)
    drivers = home.json("cost.reflect")["drivers"]

    assert [(d["code"], d["cost_usd"]) for d in drivers] == [
        ("source", 6),
        ("card", 3),
        ("failures", 3),
    ]
    assert "state/routines/news.yaml" in home.run("cost.reflect")


def test_a_pause_that_has_run_out_leaves_no_file_for_a_touch_to_miss(home):
    file = home.write("state/pauses/operator.yaml", "until: 2020-01-01 00:00\n")
    home.until_idle()
    file.touch()
    home.card("job", run="true")
    home.until_idle()

    assert home.why("job")["code"] == "paused"
