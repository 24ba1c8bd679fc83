"""The pack `fitness`: the real stravalib, against a stand-in for Strava."""

import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from threading import Event
from types import SimpleNamespace

import pytest

from hermit.builtin_packs.fitness import tasks, transport
from hermit.builtin_packs.fitness.activity import StravaActivity
from hermit.builtin_packs.fitness.analyses import file_analysis, hand_out
from hermit.builtin_packs.fitness.limits import RateLimited, rest_until
from hermit.builtin_packs.fitness.memory import recall, remember
from hermit.builtin_packs.fitness.settings import STRAVA, Settings, Weighting
from hermit.builtin_packs.fitness.strava import REFRESH, SECRET, connected
from hermit.builtin_packs.fitness.training_load import load_of, ratio_of, weeks_of
from hermit.model.errors import Refusal
from hermit.packs.runtime import Pack
from hermit.store.home import Home
from hermit.store.local import outbox
from hermit.system import locks
from tests.support.packs.strava_api import CLIENT_SECRET, CODE, StravaApi, run_on
from tests.support.proxies import SCHEMES, UsersProxy

COACH = r"""
id=$(sed -n 's/^> Activity \([0-9]*\),.*/\1/p')
hermit fitness.analysis "$id" --text "Steady. $STRAVA_ACCESS_TOKEN" &&
  hermit worker.complete --summary sent
"""
DAY = date(2026, 3, 4)  # a Wednesday
LANDED = f"http://localhost/hermit?state=&code={CODE}&scope=read,activity:read_all"
HOUR = StravaActivity(id=1, day=DAY, metres=10_000, seconds=3600, heart_rate=151)


@pytest.fixture
def api():
    with StravaApi() as made:
        yield made


@pytest.fixture
def pack(home, api):
    home.run("pack.add", "fitness", "--yes")
    made = Pack("fitness", Home.at(home.root), "", None)
    (made.folder / "settings.yaml").write_text(f"client_id: 7\naddress: {api.address}\n")
    made.save_secret(SECRET, CLIENT_SECRET)
    made.save_secret(REFRESH, api.refresh_token)
    return made


def read(pack):
    with connected(pack) as strava:
        return strava.since(DAY)


def look(pack):
    with connected(pack) as strava:
        return [line.split(",")[0] for line in hand_out(pack, strava, DAY) if "Activity" in line]


def told(home):
    return [each.text for each in outbox.notices(Home.at(home.root))]


def due(pack, **flags):
    tasks.due.body.__wrapped__.__wrapped__(pack, **flags)


def test_a_new_activity_is_analysed_once_and_the_week_is_summed(home, pack, api, capsys):
    day = datetime.now(UTC).date() - timedelta(days=7)
    api.activities = [run_on(day - timedelta(days=7), 1), run_on(day, 2)]
    home.script_profile("fitness-coach", COACH)
    home.step()
    home.run("routine.run", "fitness-activities")
    home.run("routine.run", "fitness-week", "--force")
    home.until_idle()

    assert f'{day} Run "Run 2": 10.0 km, 1:00:00, 6:00/km, 151 bpm, load 103\n\nSteady.' in told(
        home
    )
    (card,) = (c for c in home.json("board.show")["cards"] if c["assignee"] == "shell")
    week = home.json("card.runs", card["id"])[0]["summary"]
    assert "103, from 1 activity, 10.0 km" in week and "4.00 times the mean" in week
    assert len(list(home.root.glob("state/knowledge/raw/*activity-2.md"))) == 1
    assert "made-up" not in home.git("log", "-p") and api.issued == 1
    due(pack)
    assert capsys.readouterr() == ("", "") and home.problems() == []
    home.assert_sound()


def test_it_is_quiet_until_a_login_that_may_read_activities(home, pack, api, capsys):
    home.write("state/secrets.env", f"{SECRET}={CLIENT_SECRET}\n")
    due(pack)
    assert capsys.readouterr() == ("", "")
    with connected(pack) as strava:
        assert "client_id=7" in strava.consent_page() and "read_all" in strava.consent_page()
        for wrong in ("http://localhost/?error=access_denied", LANDED.split(",")[0]):
            with pytest.raises(Refusal, match="login` again"):
                strava.log_in(wrong)
        assert api.asked == []
        strava.log_in(LANDED)
    assert read(pack) == [] and pack.secret(REFRESH) == "made-up-refresh-1"


def test_two_commands_renew_once_and_the_token_is_saved_before_it_is_used(pack, api, monkeypatch):
    acquire, arrivals, both_came, saved = locks.acquire, [], Event(), []

    def arrive(*arguments, **options):
        arrivals.append(arguments)
        if len(arrivals) == 2:
            both_came.set()
        return acquire(*arguments, **options)

    monkeypatch.setattr(locks, "acquire", arrive)
    api.on_request = lambda path: both_came.wait(15) and saved.append(pack.secret(REFRESH)[-1])
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(read, [pack, pack])) == [[], []]
    assert saved == ["0", "1", "1"]


def test_a_token_is_renewed_when_old_or_refused_and_a_dead_login_is_named(pack, api):
    read(pack)
    remember(pack, expires_at=1)
    read(pack)
    pack.save_secret("STRAVA_ACCESS_TOKEN", "made-up-withdrawn")
    read(pack)
    assert pack.secret(REFRESH) == "made-up-refresh-3"
    api.issued += 1
    with pytest.raises(Refusal, match=r"fitness\.login"):
        read(pack)


def test_a_rate_limit_declines_without_sleeping_or_asking_again(pack, api, monkeypatch, capsys):
    monkeypatch.setattr(transport, "time", SimpleNamespace(time=lambda: 1000, monotonic=lambda: 0))
    monkeypatch.setattr(tasks, "_today", lambda pack: DAY)
    monkeypatch.setattr("stravalib.util.limiter.time", None)
    api.activities = [run_on(DAY, 1)]
    read(pack)
    api.usage = "100,200"
    due(pack)
    assert capsys.readouterr() == ("", "Strava's rate limit is reached; try again at 00:30 UTC\n")
    with pytest.raises(RateLimited):
        read(pack)
    due(pack, weekly=True)
    assert "rate limit" in capsys.readouterr().out
    assert len(api.asked) == 3 and recall(pack).waiting == [1]

    daily = {"X-RateLimit-Limit": "200,2000", "X-RateLimit-Usage": "3,2000"}
    assert rest_until(429, daily, 1000) == 86_400 and rest_until(429, {}, 1000) == 1800


def test_odd_answers_are_refusals_and_all_pages_are_read(pack, api):
    api.activities = [run_on(DAY, id) for id in range(1, 202)]
    assert len(read(pack)) == 201
    for cause, api.instead in {
        "redirect": (302, b""),
        "HTTP 503": (503, b"<html>"),
        "active app": (403, {}),
        "cannot be read": (200, b"<html>"),
        "too large": (200, b" " * 10_000_001),
        "rate limit": (429, {"message": "Rate Limit Exceeded"}),
    }.items():
        with pytest.raises(Refusal, match=cause):
            read(pack)
    assert "/elsewhere" not in api.asked


def test_an_activity_waits_until_it_is_filed_or_deleted(home, pack, api):
    api.activities = [run_on(DAY - timedelta(days=1), 1), run_on(DAY, 2)]
    assert look(pack) == ["Activity 2"]
    api.activities.append(run_on(DAY - timedelta(days=9), 3, sport_type="Yoga", distance=None))
    assert look(pack) == ["Activity 2", "Activity 3"]
    file_analysis(pack, 2, "Good.")
    with pytest.raises(Refusal, match="filed already"):
        file_analysis(pack, 2, "Again.")
    api.activities.pop()
    assert look(pack) == [] and recall(pack).in_hand == {}

    with (pack.folder / "settings.yaml").open("a") as file:
        file.write("use_model: no\n")
    api.activities.append(run_on(DAY, 4))
    assert look(pack) == [] and told(home)[-1].endswith("Split 1: 1.0 km, 5:55, 5:55/km, 140 bpm")


@pytest.mark.parametrize(
    ("heart_rate", "weighting", "load"),
    [
        (151, "male", 103.07),  # 60 * 0.7 * 0.64 * e^1.344
        (151, "female", 116.26),  # 60 * 0.7 * 0.86 * e^1.169
        (None, "male", 50.14),
        (50, "male", 0),
        (230, "male", 261.92),
    ],
)
def test_the_load_is_banisters(heart_rate, weighting, load):
    settings = Settings(weighting=Weighting(weighting))
    assert load_of(replace(HOUR, heart_rate=heart_rate), settings) == pytest.approx(load, abs=0.01)


def test_weeks_run_from_monday_and_empty_ones_count():
    days = [date(2026, 1, 25), date(2026, 1, 26), date(2026, 3, 1), date(2026, 3, 2)]
    weeks = weeks_of([replace(HOUR, day=day) for day in days], DAY, Settings())
    assert [each.activities for each in weeks] == [1, 0, 0, 0, 1, 1]
    assert ratio_of(weeks) == 4 and ratio_of(weeks_of([HOUR], DAY, Settings())) is None


def test_a_stravalib_that_asks_the_new_host_of_the_api_works(pack, api, monkeypatch):
    def on_new_host(_, path):
        return path if path.startswith("http") else f"https://api-v3.strava.com/{path.strip('/')}"

    monkeypatch.setattr("stravalib.protocol.ApiV3.resolve_url", on_new_host)
    assert read(pack) == []
    monkeypatch.setattr("stravalib.protocol.ApiV3.resolve_url", lambda *_: "https://other.test/")
    with pytest.raises(Refusal, match="does not know"):
        read(pack)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_each_of_stravas_hosts_is_asked_through_the_proxy(pack, scheme, monkeypatch):
    hosts = ["www.strava.com", "api-v3.strava.com"]
    with socket.socket() as closed, UsersProxy(scheme, login=("me", "p@ss")) as proxy:
        closed.bind(("127.0.0.1", 0))
        proxy.ports[443] = closed.getsockname()[1]
        monkeypatch.setenv("all_proxy", proxy.url)
        for host in hosts:
            with transport.BoundedSession(pack, STRAVA) as session, pytest.raises(OSError):
                session.get(f"https://{host}/athlete")
    assert proxy.destinations == [(host, 443) for host in hosts]
