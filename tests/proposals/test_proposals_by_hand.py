"""Proposals that are written, moved and saved by hand, or that arrive through git."""

import os
import shutil
import time

from hermit.store.home import Home
from hermit.store.scan import proposal_changes
from hermit.store.scan.index import Index
from hermit.store.scan.scan import Scanner
from hermit.store.transaction.transaction import read_home
from tests.support.proposal_files import (
    GUIDANCE,
    HEAD,
    ROUTINE,
    file_of,
    folder_of,
    move,
    path,
    propose,
    steps,
    text,
    told,
    write,
)
from tests.support.rig import TempHome, wait_for


def applied(home):
    return text(home, "OPERATOR.md").count("Fridays")


def test_a_move_applies_it_at_once_in_one_commit_and_only_once(home):
    propose(home, GUIDANCE)
    move(home, "deferred")
    home.step(settle=600)
    count = len(home.subjects())
    move(home, "accepted")
    home.step(settle=600)
    assert (applied(home), len(home.subjects())) == (1, count + 1)
    home.write("state/OPERATOR.md", "")
    for folder in ("proposed", "accepted"):
        move(home, folder)
        home.step()
    assert applied(home) == 0
    assert steps(home) == ["proposed", "deferred", "accepted", "moved", "moved"]
    home.assert_sound()


def test_a_real_watcher_is_woken_by_a_move_between_the_closed_folders(home):
    propose(home, GUIDANCE)
    home.run("proposal.dismiss", "1")
    home.start_watcher()
    move(home, "accepted")
    wait_for(lambda: applied(home), "the change")


def test_one_that_is_written_and_moved_with_no_watcher_is_applied(home):
    write(home, GUIDANCE)
    move(home, "accepted")
    home.until_idle()
    assert (applied(home), steps(home)) == (1, ["proposed", "accepted"])


def test_a_move_asks_again_if_the_target_changed_even_before_hermit_saw_the_file(home):
    os.utime(write(home, GUIDANCE), (time.time() - 60,) * 2)
    home.write("state/OPERATOR.md", "Be brief.\n")
    move(home, "accepted")
    assert "changed since" in home.refusal("proposal.accept", "1")
    assert (applied(home), folder_of(home), len(told(home))) == (0, "proposed", 1)
    move(home, "accepted")
    home.step()
    assert text(home, "OPERATOR.md") == "Be brief.\nNever push on Fridays.\n"
    home.assert_sound()


def test_a_move_of_what_cannot_apply_goes_back_and_says_why(home):
    propose(home, "config: {max_workers: -1}\n")
    move(home, "accepted")
    home.step()
    assert folder_of(home) == "proposed"
    assert "minimum" in told(home)[0]
    home.assert_sound()


def test_a_pull_or_a_reset_is_no_yes(home, tmp_path):
    propose(home, GUIDANCE)
    home.git("clone", "-q", ".", tmp_path / "other")
    other = TempHome(tmp_path / "other")
    other.git("mv", path("proposed"), path("accepted"))
    other.git("commit", "-m", "yes")
    home.git("pull", "-q", other.root)
    home.step()
    assert (applied(home), folder_of(home)) == (0, "proposed")
    assert "through git" in told(home)[0]
    home.git("reset", "--hard", "HEAD~")
    home.step()
    assert (applied(home), folder_of(home)) == (0, "proposed")
    home.assert_sound()


def test_an_acceptance_in_another_clone_arrives_whole_and_is_not_applied_again(home, tmp_path):
    propose(home)
    home.git("clone", "-q", ".", tmp_path / "other")
    TempHome(tmp_path / "other").run("proposal.accept", "1")
    home.git("pull", "-q", tmp_path / "other")
    home.run("pause")
    home.step()
    assert (folder_of(home), len(home.json("board.show")["cards"])) == ("accepted", 1)


def test_the_operators_own_commit_of_a_move_is_a_yes(home):
    propose(home, GUIDANCE)
    home.git("mv", path("proposed"), path("accepted"))
    home.git("commit", "-m", "yes")
    home.step()
    assert (applied(home), folder_of(home)) == (1, "accepted")
    home.git("reset", "HEAD~2")
    home.run("pause")
    home.step()
    assert (applied(home), folder_of(home)) == (1, "accepted")
    home.assert_sound()


def test_a_file_that_a_worker_puts_in_accepted_is_no_yes(home):
    source = home.write("../mine.yaml", HEAD + GUIDANCE)
    home.card("sly", run=f"cp {source} {home.root / path('accepted')}")
    home.until_idle()
    home.step()
    assert (applied(home), folder_of(home)) == (0, "proposed")
    assert "while a worker ran" in told(home)[0]


def test_a_copy_of_an_accepted_one_is_no_yes_and_a_rename_stays_accepted(home):
    propose(home, GUIDANCE)
    home.run("proposal.accept", "1")
    shutil.copy(file_of(home), home.root / path("accepted", "PROP-002"))
    home.step()
    assert folder_of(home, "PROP-002") == "proposed"
    file_of(home).rename(home.root / path("accepted", "fridays"))
    home.step()
    assert home.json("proposal.show", "fri")["applied"]


def test_a_save_on_the_old_path_is_an_edit(home):
    file = propose(home, GUIDANCE)
    buffer = file.read_text()
    home.run("proposal.accept", "1")
    file.write_text(buffer.replace("untidy", "a mess"))
    home.step()
    assert (folder_of(home), told(home)) == ("accepted", [])
    file.write_text(buffer.replace("untidy", "a mess").replace("Fridays", "Mondays"))
    home.step()
    shown = home.json("proposal.show", "1")
    assert (shown["problem"], shown["guidance"]) == ("It is a mess.", "Never push on Mondays.")
    assert (applied(home), folder_of(home)) == (1, "accepted")
    assert "that is not applied" in told(home)[0]
    home.assert_sound()


def test_a_save_right_after_the_move_neither_loses_the_yes_nor_slips_into_it(home):
    file = propose(home, GUIDANCE)
    buffer = file.read_text()
    move(home, "accepted")
    file.write_text(buffer.replace("Fridays", "Mondays"))
    home.step()
    assert (applied(home), folder_of(home)) == (1, "accepted")
    assert "Mondays" in file_of(home).read_text()
    home.assert_sound()


def test_a_save_that_lands_in_the_replaced_file_is_taken(home):
    file = propose(home, GUIDANCE)
    buffer = file.read_text()
    os.link(file, held := home.root.parent / "held")
    home.run("proposal.defer", "1")
    held.write_text(buffer.replace("untidy", "a mess"))
    home.step()
    assert (folder_of(home), "a mess" in file_of(home).read_text()) == ("deferred", True)
    home.assert_sound()


def test_a_stale_buffer_does_not_make_a_changed_target_pass(home):
    propose(home, GUIDANCE)
    home.write("state/OPERATOR.md", "Be brief.\n")
    propose(home, GUIDANCE + "# saved again, without its log\n")
    assert "changed since" in home.refusal("proposal.accept", "1")


def test_another_proposal_under_a_taken_number_gets_the_next(home):
    propose(home, GUIDANCE)
    home.run("proposal.dismiss", "1")
    home.write(path("proposed"), "title: Other\ncategory: bug\nproblem: Other.\n")
    home.step()
    listed = [(each["title"], each["status"]) for each in home.json("proposal.list")]
    assert listed == [("Tidy up", "dismissed"), ("Other", "proposed")]
    home.assert_sound()


def test_a_broken_one_is_a_problem_with_its_line_and_hides_no_other(home):
    write(home, "routine: {name: ../x}\n", folder="accepted")
    propose(home, ROUTINE, "PROP-002")
    assert [(each["path"], each["line"]) for each in home.problems()] == [(path("accepted"), 4)]
    assert [each["id"] for each in home.json("proposal.list")] == ["PROP-002", "PROP-001"]
    assert "PROP-001.yaml:4" in home.refusal("proposal.accept", "1")
    home.run("proposal.accept", "2")
    home.assert_sound()
    write(home, GUIDANCE, folder="accepted")
    home.step()
    assert (applied(home), folder_of(home), home.problems()) == (0, "proposed", [])


def test_a_look_lists_old_proposals_only_when_a_folder_has_changed(home, monkeypatch):
    monkeypatch.setattr(proposal_changes, "_CLOCK_GRAIN_NS", 0)
    write(home, folder="dismissed")
    propose(home, id="PROP-002")
    listed, under = [], Scanner.under
    monkeypatch.setattr(
        Scanner, "under", lambda self, tops, **how: listed.extend(tops) or under(self, tops, **how)
    )
    with Index(Home.at(home.root)) as index:
        assert [each.id for each in read_home(index).proposals.open] == ["PROP-002"]
        assert "state/proposals" not in listed
        move(home, "deferred")
        assert list(read_home(index).proposals.changes) == ["PROP-001"]
