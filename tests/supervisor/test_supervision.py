"""The supervisor with real workers: their process trees, their limits and their output."""

import signal
import time

import psutil
import pytest

from hermit.model.secrets.redaction import Redactor
from hermit.store.home import Home
from hermit.supervisor.output import LOG_PART_BYTES, Output
from tests.support.rig import is_alive, signal_each, wait_for

# One that ignores SIGTERM, one in a session of its own, and an orphan with an empty environment.
FAMILY = """
sh -c 'trap "" TERM; echo $$ >> {pids}; while :; do sleep 1; done' &
python -uc 'import os, time; os.setsid(); print(os.getpid()); time.sleep(600)' >> {pids} &
(env -i /bin/sh -c 'echo $$ >> {pids}; exec /bin/sleep 600' &)
until [ "$(wc -l < {pids})" -ge 3 ]; do sleep 0.1; done
"""


@pytest.fixture
def pids(user):
    file = user / "pids"
    file.touch()
    return file


def family_in(pids):
    wait_for(lambda: len(pids.read_text().split()) >= 3, "the family to start")
    return [int(word) for word in pids.read_text().split()]


def test_a_timeout_ends_every_descendant(home, pids):
    script = FAMILY.format(pids=pids) + "sleep 600"
    home.card("job", run=script, max_runtime="4s", failure_limit=1)
    home.until_idle()
    assert home.outcomes("job") == ["timed_out"]
    assert not any(map(is_alive, family_in(pids)))


def test_a_card_is_done_only_when_what_it_left_running_is_gone(home, pids):
    check = f"for pid in $(cat {pids}); do ! kill -0 $pid || exit 1; done"
    home.card("job", run=FAMILY.format(pids=pids), verify=check)
    home.until_idle()
    assert home.outcomes("job") == ["completed"]
    assert not any(map(is_alive, family_in(pids)))


def test_blocking_ends_the_worker_and_unblocking_at_once_starts_no_second_beside_it(home, pids):
    again = (
        f"if [ -s {pids} ]; then for p in $(cat {pids}); do ! kill -0 $p || exit 1; done; exit; fi"
    )
    home.card("job", run=again + FAMILY.format(pids=pids) + "sleep 600")
    home.start_watcher()
    family_in(pids)
    home.run("card.block", "job")
    home.run("card.unblock", "job")
    home.wait_until_in("job", "done")
    assert home.outcomes("job") == ["interrupted", "completed"]


def test_a_command_ends_a_worker_with_no_watcher_running(home):
    home.card("job", run="sleep 600")
    home.step()
    wait_for(home.workers)
    home.run("card.block", "job")
    wait_for(lambda: not home.workers(), "the worker to end")


def test_watchers_that_each_live_for_one_step_still_trip_the_breaker(home):
    home.card("job", run="exit 1")
    wait_for(lambda: home.step() or home.folder("job") == "blocked")
    assert home.events("job")[-1] == "gave_up"
    assert home.outcomes("job") == ["failed", "failed"]


def test_a_retry_is_not_judged_by_the_silence_of_the_attempt_before(home):
    home.configure(stale_after="0s", heartbeat_within="3s")
    home.card("job", run="[ -e tried ] || { touch tried; sleep 600; }; sleep 0.5")
    home.until_idle()
    assert home.outcomes("job") == ["stale", "completed"]


def test_output_counts_as_a_heartbeat(home):
    home.configure(stale_after="0s", heartbeat_within="3s")
    home.card("job", run="for i in $(seq 20); do echo $i; sleep 0.2; done")
    home.until_idle()
    assert home.outcomes("job") == ["completed"]


def test_a_machine_that_slept_has_not_made_its_workers_stale_or_late(home, user):
    home.configure(stale_after="0s", heartbeat_within="6s", max_runtime="6s")
    home.card("job", run=f"until [ -e {user}/awake ]; do sleep 0.1; done; sleep 0.5")
    home.step()
    wait_for(home.workers)
    (supervisor,) = home.supervisors()
    supervisor.suspend()
    time.sleep(7)  # the sleep itself, longer than either limit
    supervisor.resume()
    (user / "awake").touch()
    home.until_idle()
    assert home.outcomes("job") == ["completed"]


def test_a_shutdown_is_not_the_cards_fault(home):
    home.card("job", run="[ -e tried ] || { touch tried; exec sleep 600; }", failure_limit=1)
    home.step()
    wait_for(lambda: any(each.name() == "sleep" for each in home.workers()))
    signal_each([*home.supervisors(), *home.workers()], signal.SIGTERM)
    home.until_idle()
    assert home.outcomes("job") == ["interrupted", "completed"]


def test_verify_decides_and_the_retry_reads_why_it_failed(home):
    fix = 'grep -q "two tests f[a]iled" "$HERMIT_BRIEF" && touch fixed; true'
    home.card("job", run=fix, verify="[ -e fixed ] || { echo two tests $(echo failed); exit 1; }")
    home.until_idle()
    assert home.outcomes("job") == ["verify_failed", "completed"]


def test_a_check_that_hangs_is_ended(home):
    home.configure(verify_timeout="1s")
    home.card("job", run="true", verify="sleep 600", failure_limit=1)
    home.until_idle()
    assert home.json("card.runs", "job")[0]["error"] == "`sleep 600` ran past 1s"
    assert home.workers() == []


@pytest.mark.no_shortcuts  # a fork would count the memory of its parent
def test_gigabytes_of_output_fill_neither_memory_nor_disk(home, user):
    flood = "head -c 2000000000 /dev/zero; echo; echo the end"
    home.card(
        "job", run=f"{flood}; touch {user}/printed; until [ -e {user}/seen ]; do sleep 0.1; done"
    )
    home.step()
    wait_for((user / "printed").exists)
    (supervisor,) = home.supervisors()
    assert psutil.Process(supervisor.pid).memory_info().rss < 100_000_000
    (user / "seen").touch()
    home.until_idle()

    (session,) = home.json("card.runs", "job")
    assert session["summary"] == "the end"
    logs = Home.at(home.root).session_folder(session["id"]).iterdir()
    assert sum(file.stat().st_size for file in logs) < 2.1 * LOG_PART_BYTES


def test_a_secret_that_a_worker_prints_never_reaches_a_commit(home, monkeypatch):
    secrets = {"PASSED": "made-up-value-0001", "UNPASSED": "made-up-value-0002"}
    home.write("state/secrets.env", "".join(f"{k}={v}\n" for k, v in secrets.items()))
    monkeypatch.setenv("FROM_WATCHER", "made-up-value-0003")
    home.profile("shell", kind="shell", pass_env=["PASSED", "FROM_WATCHER"])
    script = """
        hermit worker.note "$PASSED"; hermit worker.comment "$PASSED"
        hermit worker.create "$FROM_WATCHER" --assignee human --body "$PASSED"
        echo "$PASSED" > leak.txt; touch "$PASSED"; echo fine > fine.txt
        cat "$HERMIT_HOME/state/secrets.env"; echo sk-ant-$(echo api03)-abcdefghijklmnopqrstuvwxyz
        printf %s "$FROM_WATCHER" | cut -c1-9 | tr -d '\\n'; sleep 0.2
        printf '\\033[1m'; printf %s "$FROM_WATCHER" | cut -c10-; exit 1
    """
    home.card("job", run=script, failure_limit=1)
    home.until_idle()

    history = home.git("log", "--patch", "--text")
    assert "made-up-value" not in history and "sk-ant-api03" not in history
    (session,) = home.json("card.runs", "job")
    assert session["error"] == "exit 1: [redacted]"
    assert session["artifacts"] == ["state/artifacts/job/fine.txt"]
    assert any("leak.txt: it holds a secret" in reason for reason in session["not_kept"])


def test_a_worker_gets_a_clean_environment(home, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up-value")
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    home.profile("shell", kind="shell", env={"MODE": "test"})
    home.card("job", run="env | cut -d= -f1; echo $MODE $HERMIT_CARD; command -v hermit")
    home.until_idle()
    *names, values, hermit = home.json("card.runs", "job")[0]["summary"].splitlines()
    assert {"HERMIT_SESSION", "HOME", "PATH"} <= set(names)
    assert not {"AWS_SECRET_ACCESS_KEY", "GIT_DIR"} & set(names)
    assert values == "test job" and hermit.endswith("/bin/hermit")


def test_a_secret_that_is_cut_by_the_end_of_the_kept_output_does_not_show_in_part(user):
    secret = "made-up-value-0001"
    for padding in (*range(65_510, 65_540), *range(57_520, 57_545), *range(32_750, 32_775)):
        output = Output(str(user / "missing" / "log"), Redactor([secret]))
        output.write(b"\0" * 70_000 + secret.encode() + b"\0" * padding)
        assert "001" not in output.take_tail()
