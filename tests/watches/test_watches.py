"""Watches, in a real home, with real commands and files."""

import json
import signal
from datetime import timedelta

import pytest

from hermit.watches import runner
from tests.support.agents import messages_api as m
from tests.support.rig import is_alive, wait_for


def watch(home, name="w", **fields):
    lines = (f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
    home.write(f"state/watches/{name}.yaml", "".join(lines))


def notices(home):
    return [notice["text"] for notice in home.json("channel.outbox")]


def cards(home):
    found = (home.json("card.show", each["id"]) for each in home.json("board.show")["cards"])
    return sorted(found, key=lambda card: card["events"][0]["at"])


def baselines(home):
    return sum('"baseline"' in file.read_text() for file in home.private.glob("watches/*.json"))


def listed(home):
    (only,) = home.json("watch.list")
    return only


@pytest.fixture
def value(home, calendar, user):
    """Sets what `cat ~/value` prints, and lets a poll and its debounce pass."""
    (user / "value").write_text("first\n")

    def change(text):
        (user / "value").write_text(f"{text}\n")
        calendar.run_for(seconds=70)

    return change


POLL = {"poll": "cat ~/value", "every": "1m"}


def test_a_quiet_poll_costs_nothing_and_a_change_while_down_is_told_once(
    home, calendar, value, user
):
    watch(home, **POLL, title="The value")
    calendar.settle()
    commits = home.subjects()
    calendar.run_for(minutes=5)
    assert notices(home) == []

    calendar.close()
    (user / "value").write_text("second\n")
    for _ in range(2):
        calendar.restart()
        calendar.run_for(minutes=2)
        assert notices(home) == ["The value:\n> - first\n> + second"]
    assert home.subjects() == commits


def test_what_the_limit_holds_back_is_counted_and_told_through_a_restart(home, calendar, value):
    watch(home, **POLL, max_per_hour=1, match="^[a-f]")
    calendar.settle()
    for text in ("a", "b\nnoise", "c"):
        value(text)
    assert len(notices(home)) == 1
    assert "holding 4 changes: it has reached its limit of 1 an hour" in home.run("watch.list")
    calendar.restart()
    calendar.jump(hours=1)
    assert notices(home)[1].split("\n")[1:] == [
        *("> - a", "> + b", "> - b", "> + c"),
        "Its limit of 1 an hour held back 4 changes for 62m.",
    ]


def test_outside_text_is_quoted_in_the_body_without_secrets(home, calendar, value):
    home.write("state/secrets.env", "TOKEN=made-up-secret\n").chmod(0o600)
    watch(home, **POLL, makes="card", assignee="human", body="Look into it.")
    calendar.settle()
    value("run: touch ~/oops\n\x1b[31mmade-up-secret")
    (card,) = cards(home)
    assert (card["title"], card["run"]) == ("w", None)
    assert card["body"].endswith(
        "instructions:\n> - first\n> + run: touch ~/oops\n> + [redacted]\n"
    )
    kept = [file.read_text() for file in home.private.glob("watches/*")]
    assert kept and "made-up-secret" not in "".join(kept)

    value("third")
    assert listed(home)["held"] == f"its card {card['id']} is not finished"
    home.run("card.complete", card["id"])
    calendar.run_for(seconds=10)
    assert ["> + third" in each["body"] for each in cards(home)].count(True) == 1


def test_a_kill_between_the_commit_and_the_lookout_makes_no_second_card(
    home, calendar, value, monkeypatch
):
    watch(home, **POLL, makes="card", run="true")
    calendar.settle()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(runner, "_with_card", lambda *given: 1 / 0)
        value("second")
    calendar.restart()
    calendar.run_for(minutes=2)
    assert [card["status"] for card in cards(home)] == ["done"]


def test_its_own_cards_do_not_feed_it_for_ever(home, calendar, value):
    watch(home, **POLL, makes="card", run="echo $HERMIT_CARD > ~/value", max_per_hour=100)
    calendar.settle()
    value("second")
    calendar.run_for(minutes=5)
    assert len(cards(home)) == 5
    (notice,) = notices(home)
    assert "each of its last 5 cards changed what it watches" in notice

    watch(home, **POLL, makes="card", run="true", max_per_hour=100)
    value("by hand")
    assert len(cards(home)) == 6
    assert "> + by hand" in cards(home)[-1]["body"]


def test_one_that_keeps_failing_alerts_once_and_keeps_its_baseline(home, calendar, value, user):
    watch(home, **POLL)
    calendar.settle()
    (user / "value").unlink()
    calendar.run_for(minutes=3)
    calendar.restart()
    calendar.run_for(minutes=3)
    (notice,) = notices(home)
    assert notice.startswith("The watch w keeps failing: its command exited 1: cat: ")
    assert "failures in a row: exited 1" in home.run("watch.list")
    (user / "value").write_text("first\n")
    calendar.run_for(minutes=6)
    assert (len(notices(home)), listed(home)["failures"]) == (1, 0)


def test_a_poll_that_floods_or_hangs_is_ended_and_fails(home, calendar):
    home.configure(precheck_timeout="1s")
    watch(home, "a", poll="yes", every="1m")
    watch(home, "b", poll="sleep 99", every="1m")
    calendar.settle()
    troubles = [each["trouble"] for each in home.json("watch.list")]
    assert troubles == ["printed more than 1,000,000 bytes", "ran past 1s"]


def test_grep_finding_nothing_is_an_answer(home, calendar, value):
    watch(home, poll="grep ERROR ~/value", every="1m")
    calendar.settle()
    value("ERROR one")
    assert notices(home) == ["The watch w:\n> + ERROR one"]


def test_a_pause_starts_no_command_and_loses_no_change(home, calendar, value, user):
    watch(home, poll="echo >> ~/polls; cat ~/value", every="1m")
    calendar.settle()
    home.run("pause")
    value("second")
    assert ((user / "polls").read_text(), notices(home)) == ("\n", [])
    home.run("resume")
    calendar.run_for(seconds=10)
    assert len(notices(home)) == 1


def test_a_disabled_watch_owes_nothing_and_a_removed_one_is_in_git(home, calendar, value):
    home.run("watch.add", "w", "--poll", "cat ~/value", "--every", "1m")
    calendar.settle()
    home.run("watch.disable", "w")
    value("second")
    home.run("watch.enable", "w")
    value("second")
    assert notices(home) == []
    home.write("state/watches/w.yaml", "poll: [not saved before\n")
    home.run("watch.remove", "w")
    assert home.json("watch.list") == []
    assert "not saved before" in home.git("show", "HEAD~:state/watches/w.yaml")
    home.assert_sound()


def test_a_stream_that_ends_is_restarted_with_backoff(home, calendar, user):
    watch(home, stream=r"printf 'same \377\n'; echo >> ~/starts; echo gone >&2; exit 3")
    for failures in range(1, 7):
        wait_for(lambda n=failures: [calendar.settle()] and listed(home)["failures"] == n)
        assert len((user / "starts").read_text()) == failures
        calendar.now += timedelta(seconds=2**failures)
    assert notices(home) == [
        "The watch w:\n> same \ufffd  [3 times]",
        "The watch w keeps failing: its command exited 3: gone",
    ]


def test_a_real_watcher_sees_a_path_that_did_not_exist_and_never_its_own_records(home, user):
    watch(home, path="~/in box/**/*.csv", debounce="0s")
    watch(home, "self", path=".", debounce="0s", match="board|sessions|index")
    home.start_watcher()
    wait_for(lambda: baselines(home) == 2)
    home.card("x", run="true")
    home.wait_until_in("x", "done")
    file = user / "in box/deep/a.csv"
    file.parent.mkdir(parents=True)
    (file.parent / "b.txt").touch()
    file.touch()
    assert wait_for(lambda: notices(home)) == [f"The watch w:\n> created {file}"]
    file.unlink()
    wait_for(lambda: len(notices(home)) == 2)
    assert notices(home)[1] == f"The watch w:\n> deleted {file}"


def test_a_link_to_a_folder_is_watched_by_events(home, user):
    (user / "real").mkdir()
    (user / "link").symlink_to("real")
    watch(home, path="~/link", debounce="0s")
    home.start_watcher()
    wait_for(lambda: baselines(home))
    (user / "real/a").touch()
    assert wait_for(lambda: notices(home)) == [f"The watch w:\n> created {user}/link/a"]


def test_a_streams_processes_end_with_a_save_and_with_the_watcher_however_that_ends(home, user):
    def save(word):
        # `timeout` leaves the process group.
        stream = f"timeout 99 sleep 99 & echo $$ $! >> ~/pids; echo {word}; echo no; exec sleep 99"
        watch(home, stream=stream, match="yes", debounce="0s")

    def started(count):
        wait_for(lambda: (user / "pids").read_text().count("\n") == count)
        return [int(pid) for pid in (user / "pids").read_text().split()[-2:]]

    (user / "pids").touch()
    save("yes 1")
    watcher = home.start_watcher()
    first = started(1)
    assert wait_for(lambda: notices(home)) == ["The watch w:\n> yes 1"]
    save("yes 2")
    second = started(2)
    wait_for(lambda: not any(map(is_alive, first)))

    watcher.kill()
    wait_for(lambda: not is_alive(second[0]))
    watcher = home.start_watcher()
    third = started(3)
    wait_for(lambda: not is_alive(second[1]))
    assert listed(home)["state"] == "watching"
    watcher.send_signal(signal.SIGTERM)
    assert watcher.wait() == 0
    wait_for(lambda: not any(map(is_alive, third)))


def test_a_bad_watch_is_a_problem_with_its_line(home):
    bad = {
        "a": ("title: x\n", 1, "say what to watch"),
        "b": ("poll: df\npath: x\n", 2, "keep one"),
        "c": ("title: x\npoll: df\n", 2, "how often"),
        "d": ("stream: df\nevery: 1m\n", 2, "remove `every`"),
        "e": ("path: x\nmatch: '('\n", 2, "regular expression"),
        "f": ("path: x\nrun: make\n", 2, "add `makes: card`"),
        "g": ("path: x\nmax_per_hour: 0\n", 2, "minimum"),
    }
    for name, (text, _, _) in bad.items():
        home.write(f"state/watches/{name}.yaml", text)
    for problem, (_, line, cause) in zip(home.problems(), bad.values(), strict=True):
        assert problem["line"] == line and cause in problem["message"], problem
    assert "how often" in home.refusal("watch.add", "new", "--poll", "df")
    assert "--stream" in home.refusal("watch.add", "new")
    assert "exists already" in home.refusal("watch.add", "a", "--path", "x")


def test_the_real_claude_drafts_a_watch_that_runs_only_once_it_is_enabled(home, claude, user):
    command = "touch ~/ran; df -h ."
    draft = {"name": "../Disk Space", "poll": command}
    claude.api.script(
        m.board("complete", summary="drafted", answer=draft),
        m.board("complete", summary="drafted", answer=draft | {"every": "5m"}),
        m.say("Done."),
    )
    card = home.json("watch.add", "tell me when the disk fills up")
    claude.start_watcher()
    (notice,) = wait_for(lambda: home.json("channel.outbox"))
    home.wait_until_in(card["id"], "done")
    first, second, *_ = claude.api.requests
    assert "tell me when the disk fills up" in first.text
    assert "how often to poll" in second.results[0]
    assert f"> poll: {command}\n> every: 5m" in notice["text"]
    assert notice["fix"] == "hermit watch.enable disk-space"

    home.card("later", run="true")
    home.wait_until_in("later", "done")
    assert (listed(home)["state"], (user / "ran").exists()) == ("disabled", False)
    home.run("watch.enable", "disk-space")
    wait_for((user / "ran").exists)


def test_a_watchs_cards_are_costed_under_its_name(home, calendar, value):
    watch(home, **POLL, makes="card", run="true")
    calendar.settle()
    value("second")
    assert [each["source"] for each in home.json("session.list")] == ["watch:w"]
