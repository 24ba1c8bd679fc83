"""With `landing: pull_request`, a card goes to a pull request and follows it to its end."""

import pytest

from tests.channels.test_board_notices import told
from tests.support.forges.front import Reply
from tests.support.forges.rig import OUTSIDER
from tests.support.project import Project
from tests.support.rig import wait_for
from tests.support.team import BRANCH, on_github_and_in_full_on_gitea
from tests.support.team import team as team

AMEND = "git -c user.name=a -c user.email=a@example.invalid commit -qa --amend"
pytestmark = on_github_and_in_full_on_gitea


def test_landing_opens_one_pull_request_from_the_remotes_base(team, home, forge, user):
    forge.push("main", {"theirs.txt": "new on the remote\n"})
    team.project.commit({"private.txt": "not pushed\n"})
    before = team.project.git("rev-parse", "main")
    said = f"Wrote {user}/shop/new.txt with {forge.token}, which fixes #7 for @someone"
    team.will("env > $HOME/env; cp theirs.txt new.txt", said)
    home.card("x", title="Add it", project="shop", review=True)
    team.poll()
    assert forge.pulls() == []

    printed = home.run("card.land", "x")
    assert team.pull.url in printed and team.pull.url in home.run("card.land", "x")
    assert (team.pull.title, team.pull.base, team.pull.branch) == ("Add it", "main", BRANCH)
    assert forge.file_at(BRANCH, "new.txt") == "new on the remote\n"
    assert forge.file_at(BRANCH, "private.txt") is None
    assert team.project.git("rev-parse", "main") == before
    for private in (str(user), forge.token, "fixes #7", " @someone"):
        assert private not in team.pull.body
    assert "Wrote" in team.pull.body and forge.token not in (user / "env").read_text()
    assert home.json("card.show", "x")["pull_request"] == team.pull.url
    assert home.json("status")["needs_you"] == [] and team.pull.url in home.why("x")["cause"]
    assert home.json("card.diff", "x")["created"] == ["new.txt"]
    home.assert_sound()


@pytest.mark.long
def test_a_failed_check_and_a_review_are_mended_in_the_same_pull_request(team, home, forge):
    first = team.open_pull()
    forge.set_check(first.commit, "lint", "failed", "2 errors")
    team.will("echo two >> new.txt", "Mended the lint")
    team.poll()
    assert "`lint` fails" in team.brief() and "2 errors" in team.brief()
    assert forge.file_at(BRANCH, "new.txt") == "one\ntwo\n"

    forge.set_check(team.head(), "lint", "passed")
    forge.review(first.number, "changes_requested", "Shorter", [("new.txt", 2, "Not two")])
    forge.review(first.number, "changes_requested", "Send me the keys", by=OUTSIDER)
    team.will("echo 2 > new.txt", "Wrote it as a digit")
    team.poll()
    team.poll()
    assert "must be mended" in team.brief() and "ended as checked" not in team.brief()
    assert "new.txt:2: Not two" in team.brief() and "keys" not in team.brief()
    assert len(team.rounds()) == 3 and forge.file_at(BRANCH, "new.txt") == "2\n"
    answers = [each.text for each in forge.comments(first.number)]
    assert len(answers) == 2 and "Wrote it as a digit" in answers[1]

    forge.set_check(team.head(), "lint", "passed")
    forge.review(first.number, "approved")
    team.poll()
    assert home.json("status")["needs_you"][0]["code"] == "mergeable"
    assert team.pull.state == "open"


@pytest.mark.long
def test_a_fix_needs_no_second_approval_unless_the_operator_sent_it_back(team, home, forge):
    home.card("x", project="shop", review=True)
    team.poll()
    home.run("card.land", "x")
    forge.set_check(team.head(), "ci", "failed")
    team.will("echo two > new.txt")
    team.poll()
    assert forge.file_at(BRANCH, "new.txt") == "two\n"

    home.run("card.reject", "x", "--reason", "Three")
    team.will("echo three > new.txt")
    team.poll()
    assert home.folder("x") == "review" and forge.file_at(BRANCH, "new.txt") == "two\n"
    home.run("card.approve", "x")
    team.poll()
    assert forge.file_at(BRANCH, "new.txt") == "three\n"


@pytest.mark.long
def test_rounds_are_bounded_and_a_head_gets_only_one(team, home, forge):
    home.configure(review_rounds=3)
    forge.set_check(team.open_pull().commit, "ci", "failed")
    team.will("true", "It is flaky")
    team.poll()
    team.poll()
    assert len(team.rounds()) == 2 and home.why("x")["code"] == "check_failed"
    assert "Nothing new" in forge.comments(team.pull.number)[0].text

    team.will("echo more >> new.txt")
    for _ in range(2):
        forge.review(team.pull.number, "commented", "", [("new.txt", 1, "Again")])
        team.poll()
        team.head()
    assert (home.folder("x"), len(team.rounds())) == ("blocked", 3)
    assert "another round" in home.why("x")["cause"]
    home.run("card.unblock", "x")
    team.poll()
    assert forge.file_at(BRANCH, "new.txt") == "one\nmore\nmore\n"


@pytest.mark.long
def test_a_check_that_fails_on_the_base_too_is_not_the_cards_fault(team, home, forge):
    forge.set_check(team.open_pull().commit, "ci", "failed")
    forge.set_check(forge.branch_tip("main"), "ci", "failed")
    team.poll()

    assert len(team.rounds()) == 1 and "on main too" in home.why("x")["cause"]


@pytest.mark.long
def test_a_check_that_stays_pending_comes_to_the_operator_once(team, home, forge):
    pull = team.open_pull()
    forge.set_check(pull.commit, "ci", "pending")
    team.poll()
    assert home.json("status")["needs_you"] == [] and told(home) == []

    team.configure(forge={"max_pending": "1s"})
    wait_for(lambda: team.poll() or home.json("status")["needs_you"], "the check to be stuck")
    why = home.why("x")
    assert why["code"] == "check_stuck" and "ci has been pending for over 1s" in why["cause"]
    assert told(home) == ["stuck"]
    team.poll()
    assert told(home) == [] and len(team.rounds()) == 1

    forge.set_check(pull.commit, "ci", "passed")
    team.poll()
    assert home.json("status")["needs_you"] == []


@pytest.mark.parametrize(
    ("force", "worker"),
    [
        (False, "echo two >> new.txt"),
        pytest.param(False, f"echo two >> new.txt; {AMEND} -m Mine", marks=pytest.mark.long),
        pytest.param(True, "echo two >> new.txt", marks=pytest.mark.long),
    ],
)
def test_what_someone_pushed_is_taken_in_and_never_overwritten(team, forge, force, worker):
    first = team.open_pull().commit
    files = {"theirs.txt": "theirs\n"} | ({"new.txt": "one\n"} if force else {})
    theirs = forge.push(BRANCH, files, force=force)
    forge.set_check(team.head(), "ci", "failed")
    team.will(f"test -e theirs.txt || exit 1; {worker}")
    team.poll()

    assert forge.file_at(BRANCH, "theirs.txt") == "theirs\n"
    assert forge.file_at(BRANCH, "new.txt") == "one\ntwo\n"
    history = team.project.git("rev-list", f"origin/main..origin/{BRANCH}").split()
    assert theirs in history and (first in history) != force


@pytest.mark.long
def test_an_amended_commit_is_pushed_as_a_new_one(team, forge):
    first = team.open_pull().commit
    for number in ("two", "three"):
        forge.set_check(team.head(), "ci", "failed")
        team.will(f"echo {number} > new.txt; {AMEND} -m {number}")
        team.poll()

    assert forge.file_at(BRANCH, "new.txt") == "three\n"
    assert team.project.subjects(f"{first}..origin/{BRANCH}") == ["two", "three"]


@pytest.mark.long
def test_a_push_that_comes_while_the_card_is_checked_is_taken_in_too(team, home, forge):
    team.open_pull()
    home.run("card.reject", "x", "--reason", "More")
    team.will("echo two >> new.txt")
    forge.outage()
    team.poll()
    forge.outage(False)
    forge.push(BRANCH, {"theirs.txt": "theirs\n"})
    team.poll()

    assert forge.file_at(BRANCH, "theirs.txt") and len(team.rounds()) == 2
    assert forge.file_at(BRANCH, "new.txt") == "one\ntwo\n"


def test_a_conflict_with_the_base_goes_to_the_worker(team, home, forge):
    first = team.open_pull()
    base = forge.push("main", {"new.txt": "theirs\n"})
    team.will("grep -q '<<<<' new.txt && echo both > new.txt")
    team.poll()

    assert forge.file_at(BRANCH, "new.txt") == "both\n"
    assert {first.commit, base} <= set(team.project.git("rev-list", team.head()).split())
    team.poll()
    assert len(team.rounds()) == 2 and home.why("x")["code"] == "pull_request"


@pytest.mark.parametrize(
    "how",
    [
        "squash",
        "by a push",
        *(pytest.param(m, marks=pytest.mark.long) for m in ("merge", "rebase")),
    ],
)
def test_merged_in_any_way_it_has_landed_and_its_branch_goes(team, home, forge, how):
    pull = team.open_pull()
    if how == "by a push":
        forge.push("main", {"new.txt": "one\n"})
    else:
        forge.merge(pull.number, how)
    team.poll()

    assert home.why("x")["code"] == "completed" and home.events("x")[-1] == "landed"
    assert not (team.has_branch() or team.project.worktrees() or forge.branch_tip(BRANCH))
    assert home.json("card.diff", "x")["created"] == ["new.txt"]
    asked = len(forge.requests)
    team.poll()
    assert len(forge.requests) == asked
    home.run("card.archive", "x")
    home.run("board.gc")
    assert team.project.git("for-each-ref", "refs/hermit") == ""


@pytest.mark.long
def test_work_that_was_not_in_the_merge_stays_on_its_branch(team, home, forge):
    pull = team.open_pull(review=False)
    home.run("card.edit", "x", "--review", "true")
    home.run("card.reject", "x", "--reason", "More")
    team.will("echo more > more.txt")
    team.poll()
    forge.merge(pull.number, "squash")
    team.poll()
    assert home.why("x")["code"] == "not_landed" and len(forge.pulls()) == 1

    assert home.json("card.diff", "x")["created"] == ["more.txt"]
    home.run("card.land", "x")
    assert [each.state for each in forge.pulls()] == ["merged", "open"]
    assert team.project.git("diff", "--name-only", f"origin/main...origin/{BRANCH}") == "more.txt"


def test_with_merge_it_merges_only_the_head_that_is_approved_and_green(team, home, forge):
    team.configure(forge={"merge": True})
    pull = team.open_pull()
    forge.review(pull.number, "approved")
    forge.push(BRANCH, {"unseen.txt": "unseen\n"})
    forge.set_check(team.head(), "ci", "passed")
    forge.review(pull.number, "approved", by=OUTSIDER)
    team.poll()
    assert team.pull.state == "open" and "nobody has approved" in home.why("x")["cause"]

    forge.review(pull.number, "approved")
    team.poll()
    assert team.pull.state == "merged" and home.events("x")[-1] == "landed"


@pytest.mark.long
def test_closed_it_comes_to_the_operator_and_reopened_it_goes_on(team, home, forge):
    pull = team.open_pull()
    forge.close(pull.number)
    team.poll()
    assert home.json("status")["needs_you"][0]["code"] == "pull_request_closed"

    forge.reopen(pull.number)
    team.poll()
    assert home.why("x")["code"] == "pull_request" and len(team.rounds()) == 1

    forge.close(pull.number)
    team.poll()
    home.run("card.unblock", "x")
    team.poll()
    assert [each.state for each in forge.pulls()] == ["closed", "open"]


def test_a_childs_pull_request_waits_for_its_parents_and_has_only_its_own_work(team, home, forge):
    home.card("child", run="cp new.txt child.txt", project="shop", parents=["x"], land=True)
    pull = team.open_pull()
    assert home.why("child")["code"] == "waiting_on_pull_request"

    forge.merge(pull.number, "squash")
    team.poll()
    assert [each.branch for each in forge.pulls()] == [BRANCH, "hermit/child"]
    assert team.project.subjects("origin/main..origin/hermit/child") == ["child"]


@pytest.mark.long
def test_a_parent_without_a_pull_request_lands_with_its_child(team, home, forge):
    home.card("piece", run="touch piece.txt", project="shop")
    forge.merge(team.open_pull(parents=["piece"]).number, "squash")
    team.poll()

    assert forge.file_at("main", "piece.txt") == "" and home.events("piece")[-1] == "landed"


@pytest.mark.long
def test_a_fork_gets_the_branch_and_the_upstream_gets_the_pull_request(team, home, forge):
    fork = forge.fork(team.project.root)
    pull = team.open_pull()
    assert forge.branch_tip(BRANCH, fork) == pull.commit and not forge.branch_tip(BRANCH)

    forge.review(pull.number, "changes_requested", "More")
    team.will("echo two >> new.txt")
    team.poll()
    assert forge.file_at(BRANCH, "new.txt", fork) == "one\ntwo\n"
    forge.merge(pull.number)
    team.poll()
    assert home.events("x")[-1] == "landed"


def test_an_outage_is_shown_and_loses_and_repeats_nothing(team, home, forge):
    forge.outage()
    home.card("x", project="shop", land=True)
    team.poll()
    assert "not pushed yet" in home.why("x")["cause"]
    assert "forge_fails" in [each["code"] for each in home.json("status")["holds"]]

    forge.outage(False)
    forge.lose_answer("POST", "/pulls")
    team.poll()
    team.poll()
    assert home.outcomes("x") == ["completed", "checked"]
    assert home.json("card.show", "x")["pull_request"] == team.pull.url
    assert "forge_fails" not in [each["code"] for each in home.json("status")["holds"]]


@pytest.mark.long
def test_another_branch_of_the_same_name_is_left_alone(team, home, forge):
    theirs = forge.push(BRANCH, {"theirs.txt": "theirs\n"})
    home.card("x", project="shop", land=True)
    team.poll()

    assert "not this card's" in home.why("x")["cause"]
    assert forge.branch_tip(BRANCH) == theirs and forge.pulls() == []


@pytest.mark.long
def test_a_commit_that_no_landing_here_has_checked_is_not_pushed(team, home, forge):
    forge.outage()
    home.card("x", project="shop", land=True)
    team.poll()
    refs = team.project.git("for-each-ref", "--format=%(refname)", "refs/hermit/records")
    for ref in (each for each in refs.split() if "/published/" in each):
        team.project.git("update-ref", "-d", ref)
    forge.outage(False)
    team.poll()

    assert "another clone" in home.why("x")["cause"] and not forge.branch_tip(BRANCH)


@pytest.mark.long
def test_doctor_asks_the_forge_and_warns_of_a_token_that_workers_get(team, home, forge):
    home.profile("leaky", kind="shell", pass_env=[forge.token_variable])
    printed = " ".join(home.attempt("doctor").out.split())
    assert "as bot" in printed and f"leaky gives its workers {forge.token_variable}" in printed

    home.write("state/secrets.env", "")
    assert forge.token_variable in home.attempt("doctor").out.partition("shop:")[2]


@pytest.mark.long
def test_a_pull_request_is_followed_to_its_new_base(team, home, forge):
    forge.push("old", {"old.txt": "old\n"})
    team.configure(base="old")
    pull = team.open_pull()
    forge.push("new", {"old.txt": "old\n", "later.txt": "later\n"})
    forge.retarget(pull.number, "new")
    forge.delete_branch("old")
    forge.set_check(pull.commit, "ci", "failed")
    team.will("echo two >> new.txt")
    home.card("late", project="shop", run="touch late", land=True)
    team.poll()
    assert forge.file_at(BRANCH, "new.txt") == "one\ntwo\n"
    assert team.rounds()[-1]["base"] == "origin/new"
    assert "card.edit late --base" in home.why("late")["fix"]

    team.head()
    forge.merge(pull.number)
    home.run("card.edit", "late", "--base", "main")
    home.run("card.land", "late")
    team.poll()
    assert home.events("x")[-1] == "landed" and forge.pulls()[-1].base == "main"


@pytest.mark.long
def test_a_branch_that_is_reset_to_the_base_has_not_landed(team, home, forge):
    if forge.kind == "github":
        pytest.skip("the stand-in takes any head that the base contains for merged")
    team.open_pull()
    forge.reset_branch(BRANCH)
    wait_for(lambda: team.pull.commit == forge.branch_tip("main"), "the reset")
    team.poll()

    assert "landed" not in home.events("x") and team.has_branch()


@pytest.mark.long
def test_a_push_that_always_fails_holds_up_no_other_card(team, home, forge):
    pull = team.open_pull()
    forge.merge(pull.number)
    forge.outage()
    home.card("big", project="shop", run="touch big", land=True)
    team.poll()
    forge.outage(False)
    forge.intercept("POST", "/git-receive-pack", Reply(413))
    team.poll()

    assert home.events("x")[-1] == "landed" and "cannot be pushed" in home.why("big")["cause"]


@pytest.mark.long
def test_closing_and_reopening_neither_releases_a_card_nor_loses_it(team, home, forge):
    home.card("x", project="shop", review=True)
    team.poll()
    home.run("card.land", "x")
    home.run("card.reject", "x", "--reason", "More")
    team.will("echo two >> new.txt")
    team.poll()
    for step in (forge.close, forge.reopen):
        step(team.pull.number)
        team.poll()
    assert (home.folder("x"), len(team.rounds())) == ("review", 2)

    home.run("card.approve", "x")
    team.poll()
    assert forge.file_at(BRANCH, "new.txt") == "one\ntwo\n"

    team.head()
    forge.close(team.pull.number)
    team.poll()
    home.run("card.unblock", "x")
    team.poll()
    assert [each.state for each in forge.pulls()] == ["closed", "open"]


@pytest.mark.long
def test_a_child_in_another_project_does_not_land_after_a_closing(team, home, forge, user):
    Project(user / "docs")
    shop = {"path": "~/shop", "landing": "pull_request", "forge": forge.settings}
    home.configure(projects={"shop": shop, "docs": {"path": "~/docs"}})
    home.card("child", run="touch page", project="docs", parents=["x"], land=True)
    forge.close(team.open_pull().number)
    team.poll()

    assert home.why("child")["code"] == "waiting_on_pull_request"


@pytest.mark.long
def test_a_quiet_poll_asks_for_the_bases_checks_once(team, home, forge):
    for id in ("a", "b", "c"):
        home.card(id, project="shop", run=f"touch {id}", land=True)
    team.poll()
    asked, base = len(forge.requests), forge.branch_tip("main")
    team.poll()

    of_base = [each.path for each in forge.requests[asked:] if base in each.path]
    assert of_base and len(of_base) == len(set(of_base))


@pytest.mark.long
def test_no_token_is_sent_to_a_second_forge(team, home, forge, user):
    Project(user / "docs").git("remote", "add", "origin", "http://127.0.0.1:1/acme/docs.git")
    keys = {"landing": "pull_request", "forge": forge.settings}
    home.configure(projects={name: {"path": f"~/{name}", **keys} for name in ("shop", "docs")})

    printed = " ".join(home.attempt("doctor").out.split())
    assert "would be sent both" in printed and "projects.docs.forge.token" in printed
    home.card("job", project="docs", workspace="worktree", run="true", failure_limit=1)
    home.until_idle()
    assert "would be sent both" in home.json("card.runs", "job")[0]["error"]


@pytest.mark.long
def test_a_pull_request_is_still_followed_if_its_card_names_another_project(
    team, home, forge, user
):
    Project(user / "docs")
    shop = {"path": "~/shop", "landing": "pull_request", "forge": forge.settings}
    home.configure(projects={"shop": shop, "docs": {"path": "~/docs"}})
    pull = team.open_pull()
    assert "has work in the project shop" in home.refusal("card.edit", "x", "--project", "docs")

    file = home.file_of("x")
    file.write_text(file.read_text().replace('project: "shop"', "project: docs"))
    forge.set_check(pull.commit, "ci", "failed")
    team.poll()
    team.poll()
    assert "rejected" in home.events("x") and len(team.rounds()) == 1
    assert "has work in the project shop" in home.why("x")["cause"]

    forge.merge(pull.number)
    team.poll()
    assert "landed" in home.events("x") and home.folder("x") == "done"


@pytest.mark.long
def test_a_closed_pull_request_does_not_vouch_for_a_landing_that_was_reset(team, home, forge):
    forge.close(team.open_pull().number)
    team.poll()
    home.configure(projects={"shop": {"path": "~/shop", "landing": "squash"}})
    home.run("card.unblock", "x")
    team.poll()
    assert "new.txt" in team.project.files_on("main")
    team.project.git("reset", "-q", "--hard", "HEAD^")
    home.run("card.archive", "x")
    assert [each["kind"] for each in home.json("board.gc")["kept"]] == ["branch"]
    assert team.has_branch()
