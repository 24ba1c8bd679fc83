from datetime import timedelta

from hermit.model.board import PendingEdit
from hermit.model.cards.events import EventType, Status
from hermit.model.rules.pause import Pause
from hermit.model.rules.plan import sessions_to_stop
from hermit.model.rules.problems import card_problems
from hermit.model.rules.why import no_watcher
from hermit.model.settings.profile import Profile, WorkerKind
from tests.support.memory_boards import Model


def test_higher_priority_goes_first_and_then_the_older():
    model = Model(max_workers=3)
    for id, priority in [("z-old", 0), ("a-new", 0), ("low", -1), ("urgent", 5)]:
        model.add(id, priority=priority)
    assert model.dispatch() == ["urgent", "z-old", "a-new"]
    assert model.status("low") is Status.READY


def test_a_full_board_is_waiting_and_not_stuck():
    model = Model(max_workers=1)
    model.add("first")
    model.add("second")
    model.dispatch()
    why = model.why("second")
    assert (why.code, why.needs_operator) == ("at_capacity", False)


def test_moving_a_card_to_running_does_not_get_past_the_worker_cap():
    model = Model(max_workers=1)
    model.add("first")
    model.dispatch()
    model.add("eager", Status.TRIAGE, priority=9)
    model.move("eager", Status.RUNNING)
    assert model.dispatch() == []
    assert model.status("eager") is Status.READY


def test_a_profile_at_its_own_cap_does_not_hold_up_others():
    model = Model()
    model.board.profiles["claude"] = Profile(kind=WorkerKind.CLAUDE, max_workers=1)
    model.add("one")
    model.add("two")
    model.add("script", run="true")
    assert model.dispatch() == ["one", "script"]
    assert "state/profiles/claude.yaml" in model.why("two").fix


def test_two_workers_never_share_a_directory():
    model = Model()
    model.add("one", workspace="/src/app")
    model.add("two", workspace="/src/app/../app/")
    assert model.dispatch() == ["one"]
    assert model.why("two").code == "workspace_busy"
    model.end("one", EventType.COMPLETED)
    assert model.dispatch() == ["two"]


def test_nothing_starts_from_the_folders_that_hold():
    model = Model()
    for status in (Status.TRIAGE, Status.BLOCKED, Status.REVIEW, Status.DONE):
        model.add(str(status), status)
    plan = model.plan()
    assert (plan.claims, plan.moves) == ([], {})


def test_a_card_waits_in_scheduled_until_its_time():
    model = Model()
    due = model.now + timedelta(hours=1)
    model.add("later", not_before=due)
    assert model.dispatch() == []
    assert (model.status("later"), model.plan().wake_at) == (Status.SCHEDULED, due)
    model.now = due
    assert model.dispatch() == ["later"]


def test_a_persons_card_waits_for_that_person():
    model = Model()
    model.add("mine", Status.READY, assignee="human")
    assert model.dispatch() == []
    assert model.status("mine") is Status.TODO
    assert model.why("mine").fix == "hermit card.complete mine"


def test_a_parent_counts_when_done_or_archived_from_there_and_not_when_cancelled():
    model = Model()
    model.add("finished", Status.DONE)
    model.add("dropped", Status.TRIAGE)
    model.add("free", parents=("finished",))
    model.add("held", parents=("dropped",))
    model.move("finished", Status.ARCHIVED)
    model.move("dropped", Status.ARCHIVED)
    assert model.dispatch() == ["free"]
    assert model.why("held").cause == "waits for dropped, which was cancelled"


def test_a_card_in_review_does_not_release_its_children():
    model = Model()
    model.add("parent", review=True)
    model.add("child", parents=("parent",))
    model.attempt("parent", EventType.COMPLETED)
    assert (model.status("parent"), model.dispatch()) == (Status.REVIEW, [])
    model.move("parent", Status.DONE)
    assert (model.last("parent").event, model.dispatch()) == (EventType.APPROVED, ["child"])


def test_done_cards_are_archived_after_their_time():
    model = Model(archive_after=100)
    model.add("old", Status.DONE)
    model.now = model.plan().wake_at - timedelta(seconds=1)
    assert model.plan().moves == {}
    model.wait(1)
    model.dispatch()
    assert model.status("old") is Status.ARCHIVED


def test_the_done_cards_of_one_day_are_archived_together_at_midnight():
    model = Model()
    model.now = model.now.replace(hour=9)
    model.add("morning", Status.DONE)
    model.wait(8 * 3600)
    model.add("evening", Status.DONE)
    midnight = (model.now + timedelta(days=8)).replace(hour=0, minute=0, second=0, microsecond=0)
    assert model.plan().wake_at == midnight
    model.now = midnight
    assert set(model.plan().moves) == {"morning", "evening"}


def test_a_cycle_and_a_missing_parent_are_problems_and_other_cards_go_on():
    model = Model()
    model.add("a", parents=("b",))
    model.add("b", parents=("a",))
    model.add("orphan", parents=("fien",))
    model.add("fine")
    problems = card_problems(model.board)
    assert "a → b → a" in problems["b"].message
    assert "fien does not exist (did you mean fine?)" in problems["orphan"].message
    assert model.dispatch() == ["fine"]


def test_the_root_of_a_very_long_wait_is_found():
    model = Model()
    model.add("c0", Status.BLOCKED)
    for number in range(1, 5000):
        model.add(f"c{number}", parents=(f"c{number - 1}",))
    assert model.why("c4999").fix == "hermit card.why c0"


def test_a_card_does_not_start_while_it_or_its_settings_are_being_saved():
    for pending in ("card", "profile", "config"):
        model = Model()
        model.add("card")
        edit = PendingEdit(path="somewhere", takes_at=model.now + timedelta(seconds=7))
        model.board.card_edits = {"card": edit} if pending == "card" else {}
        model.board.profile_edits = {"claude": edit} if pending == "profile" else {}
        model.board.config_edit = edit if pending == "config" else None
        assert model.dispatch() == []
        assert "takes effect in 7s" in model.why("card").cause


def test_a_pause_starts_nothing_and_stops_all_but_shell_cards():
    model = Model()
    model.add("agent")
    model.add("script", run="true")
    model.dispatch()
    model.add("next")
    model.board.pauses["operator"] = Pause()
    assert model.dispatch() == []
    stopped = sessions_to_stop(model.board, model.now)
    assert [model.board.live[id].card for id in stopped] == ["agent"]


def test_one_pause_running_out_does_not_lift_another():
    model = Model()
    model.add("card")
    model.board.pauses = {"budget": Pause(until=model.now), "operator": Pause()}
    assert model.dispatch() == []


def test_a_card_moved_away_and_back_waits_until_its_last_worker_is_gone():
    model = Model()
    model.add("card")
    model.dispatch()
    model.move("card", Status.BLOCKED)
    model.move("card", Status.READY)
    assert list(sessions_to_stop(model.board, model.now)) == ["s1"]
    assert model.dispatch() == []
    model.end("card", EventType.INTERRUPTED)
    assert model.dispatch() == ["card"]


def test_a_cause_in_the_card_comes_before_the_lack_of_a_watcher():
    model = Model()
    model.add("plain")
    model.add("typo", assignee="cluade")
    stall = no_watcher("/home")
    assert model.why("plain", stall).code == "no_watcher"
    assert model.why("typo", stall).code == "unknown_assignee"
