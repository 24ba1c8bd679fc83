"""Review by an agent and by the operator."""

from pathlib import Path

from tests.support.project import COMPLETE, answering, brief_of, last_run

PASS = answering({"passed": True, "reasons": "fine"})
FAIL = answering({"passed": False, "reasons": "it needs a second line"})
WORK = f"echo line >> a.txt; {COMPLETE}"


def test_a_reviewer_sees_the_diff_sends_it_back_and_changes_nothing(home, project, user):
    home.script_profile("bot", WORK, workspace="worktree")
    judge = f"if test $(grep -c line a.txt) = 2; then {PASS}; else {FAIL}; fi"
    home.script_profile("critic", f"touch scribble; echo x > b.txt; {judge}")
    home.card("job", assignee="bot", review="Critic")
    home.card("child", run="true", parents=["job"])
    home.until_idle()

    runs = home.json("card.runs", "job")
    assert [run["profile"] for run in runs] == ["bot", "critic", "bot", "critic"]
    assert "> +line" in brief_of(home, user, runs[1])
    assert "critic, at" in brief_of(home, user, runs[2])
    assert "> it needs a second line" in brief_of(home, user, runs[2])
    assert (home.folder("job"), home.folder("child")) == ("review", "todo")
    assert project.git("diff", "--name-only", "main", "hermit/job") == "a.txt"
    assert "scribble" in project.files_on(f"refs/hermit/aside/{runs[1]['id']}")


def test_the_rounds_are_bounded(home):
    home.configure(review_rounds=2)
    home.script_profile("bot", f'if grep -q "You are the reviewer"; then {FAIL}; else {WORK}; fi')
    home.card("job", assignee="bot", goal="perfection")
    home.until_idle()
    assert home.events("job").count("rejected") == 2
    assert home.folder("job") == "review"
    assert "after 2 rounds: it needs a second line" in home.why("job")["cause"]


def test_a_goal_that_is_met_needs_no_operator_and_children_read_the_worker(home, user):
    work = "hermit worker.complete --summary 'the result'"
    home.script_profile("bot", f'if grep -q "You are the reviewer"; then {PASS}; else {work}; fi')
    home.card("job", assignee="bot", goal="it works")
    home.card("child", run="true", parents=["job"])
    home.until_idle()
    assert home.events("job")[-1] == "reviewed"
    assert "> the result" in brief_of(home, user, last_run(home, "child"))


def test_a_review_without_a_readable_verdict_passes_nothing(home):
    home.configure(violation_limit=1)
    home.script_profile("vague", f"{answering({'passed': 'mostly', 'reasons': 'x'})}; {COMPLETE}")
    home.card("job", run="true", review="vague")
    home.card("typo", run="true", review="vgue")
    home.until_idle()
    assert (home.folder("job"), home.outcomes("job")[-1]) == ("blocked", "protocol_violation")
    assert "profile.show vague" in home.why("job")["fix"]
    assert (home.outcomes("typo"), home.why("typo")["code"]) == ([], "unknown_reviewer")


def test_the_operator_rejects_with_a_reason_and_may_edit_the_worktree(home, project, user):
    home.script_profile("bot", WORK, workspace="worktree")
    home.card("job", assignee="bot", review=True)
    assert "no result to reject" in home.refusal("card.reject", "job", "--reason", "x")
    home.until_idle()
    (Path(last_run(home, "job")["workspace"]) / "mine").write_text("by hand\n")
    assert home.json("card.diff", "job")["created"] == ["mine"]

    assert "--reason" in home.refusal("card.reject", "job")
    home.run("card.reject", "job", "--reason", "say it twice")
    home.until_idle()
    assert "> say it twice" in brief_of(home, user, last_run(home, "job"))
    assert project.show("hermit/job", "a.txt") == "a\nline\nline"
    assert project.show("hermit/job", "mine") == "by hand"


def test_verify_comes_from_the_card_then_the_profile_then_the_config(home):
    home.configure(verify="echo config; false", failure_limit=1)
    home.profile("checked", kind="shell", verify="echo profile; false")
    home.card("one", run="true")
    home.card("two", run="true", assignee="checked")
    home.card("three", run="true", assignee="checked", verify="echo card; false")
    home.until_idle()
    said = [last_run(home, id)["error"].split()[-1] for id in ("one", "two", "three")]
    assert said == ["config", "profile", "card"]


def test_what_a_killed_reviewer_changed_stays_off_the_branch(home, project, user):
    home.script_profile("bot", WORK, workspace="worktree")
    once = f"test -f {user}/once || {{ touch {user}/once; echo x > b.txt; kill -9 $PPID; exit; }}"
    home.script_profile("critic", f"{once}; {PASS}")
    home.card("job", assignee="bot", review="critic")
    home.until_idle()
    assert home.outcomes("job") == ["completed", "crashed", "completed"]
    assert project.git("diff", "--name-only", "main", "hermit/job") == "a.txt"


def test_a_check_that_changes_during_the_review_is_not_taken_for_passed(home):
    edit = "env -u HERMIT_SESSION hermit card.edit job --verify false"
    home.script_profile("critic", f"{edit}; {PASS}")
    home.card("job", run="true", verify="true", review="critic")
    home.until_idle()
    assert "has not been run" in home.why("job")["cause"]


def test_a_rejection_that_was_answered_is_told_only_to_the_reviewer(home, user):
    home.script_profile("bot", COMPLETE)
    home.card("job", assignee="bot", review=True)
    for reason in ("Use felt", "Add a brim"):
        home.until_idle()
        home.run("card.reject", "job", "--reason", reason)
    file = home.file_of("job")
    file.write_text(file.read_text().replace("review: true", "review: critic"))
    home.script_profile("critic", PASS)
    home.until_idle()

    *_, worker, reviewer = (brief_of(home, user, run) for run in home.json("card.runs", "job"))
    assert "You are the reviewer" in reviewer and "You are the reviewer" not in worker
    for brief in (worker, reviewer):
        assert "> Add a brim" in brief and "Use felt" not in brief
