"""board.undo adds a commit, and never starts work."""

import pytest

from tests.support.rig import wait_for


def saved(home, id, folder="todo", **fields):
    home.card(id, folder, **fields)
    home.step()


def head(home):
    return home.git("rev-parse", "HEAD")


def refused(home, *arguments):
    before = head(home)
    line = home.refusal("board.undo", *arguments)
    assert head(home) == before
    home.assert_sound()
    return line


@pytest.fixture
def ledger(user):
    return user / "ledger"


def assert_nothing_runs(home, ledger):
    home.step()
    assert home.json("session.list") == []
    assert not ledger.exists()
    home.assert_sound()


def test_an_edit_is_undone_by_a_new_commit_and_the_log_only_grows(home):
    home.write("board/triage/a.yaml", "# mine\ntitle:   'Old'  # why\nx-own: 1\n")
    home.step()
    home.run("card.edit", "a", "--title", "New", "--priority", "3")
    edit = head(home)

    undone = home.json("board.undo")

    assert (undone["commit"], undone["cards"]) == (edit, {"a": "triage"})
    assert home.git("rev-parse", "HEAD~") == edit
    assert home.git("log", "-1", "--format=%an") == "operator"
    assert home.file_of("a").read_text().startswith("# mine\ntitle:   'Old'  # why\nx-own: 1\nlog:")
    assert home.events("a") == ["created", "edited", "undone"]
    home.assert_sound()


def test_undoing_again_goes_further_back_until_nothing_is_left(home):
    id = home.json("card.add", "One", "--status", "triage")["id"]
    home.run("card.edit", id, "--title", "Two")
    home.run("card.block", id)

    home.run("board.undo")
    assert home.folder(id) == "triage"
    home.run("board.undo")
    assert home.json("card.show", id)["title"] == "One"
    assert "is removed" in home.run("board.undo")
    assert home.files_of(id) == []
    assert "state/config.yaml is as it was" in home.run("board.undo")
    assert "no change of yours" in refused(home)


def test_an_undo_can_itself_be_undone_by_naming_it(home):
    id = home.json("card.add", "One", "--status", "triage")["id"]
    home.run("board.undo")
    home.run("board.undo", "--commit", "HEAD")
    assert home.events(id) == ["created", "undone"]
    home.run("board.undo")
    assert home.files_of(id) == []


@pytest.mark.parametrize(
    "change",
    [
        ("card.block",),
        ("card.archive",),
        ("card.complete",),
        ("card.move", "triage"),
        ("card.assign", "human"),
        ("card.link", "other"),
        ("card.edit", "--not-before", "2999-01-01"),
        ("card.edit", "--run", "true"),
    ],
    ids=" ".join,
)
def test_a_card_that_an_undo_would_let_start_goes_to_triage(home, ledger, change):
    saved(home, "other", "triage", run="true")
    id = home.json("card.add", "Work", "--run", f"touch {ledger}")["id"]
    home.run(change[0], id, *change[1:])

    assert f"hermit card.move {id} todo" in home.run("board.undo")

    card = home.json("card.show", id)
    assert (card["status"], card["run"], card["parents"]) == ("triage", f"touch {ledger}", [])
    assert (card["assignee"], card["not_before"]) == ("shell", None)
    assert home.why(id)["code"] == "undone"
    assert_nothing_runs(home, ledger)


def test_undoing_a_harmless_edit_leaves_a_card_in_the_queue(home):
    id = home.json("card.add", "Work", "--run", "true")["id"]
    home.run("card.edit", id, "--tags", "a")
    assert home.json("board.undo")["cards"] == {id: "ready"}


def test_a_pause_does_not_hide_that_an_undo_would_release_a_card(home, ledger):
    saved(home, "parent", "triage", run="true")
    id = home.json("card.add", "Work", "--run", f"touch {ledger}")["id"]
    home.run("card.link", id, "parent")
    link = head(home)
    home.run("pause")
    home.run("board.undo", "--commit", link)
    home.run("resume")
    assert_nothing_runs(home, ledger)


@pytest.mark.parametrize("folder", ["done", "archived"])
def test_a_parent_that_returns_to_being_done_does_not_release_its_child(home, ledger, folder):
    saved(home, "parent", "done", run="true")
    if folder == "archived":
        home.run("card.archive", "parent")
    home.run("card.move", "parent", "blocked")
    reopening = head(home)
    saved(home, "child", run=f"touch {ledger}", parents=["parent"])

    undone = home.json("board.undo", "--commit", reopening)

    assert (undone["cards"], undone["held"]) == ({"parent": folder, "child": "triage"}, ["child"])
    assert home.why("parent")["code"] == "completed"
    assert_nothing_runs(home, ledger)


def test_undoing_a_completion_makes_the_child_wait_again(home, ledger):
    saved(home, "parent", "review", run="true")
    saved(home, "child", run=f"touch {ledger}", parents=["parent"])
    home.run("card.approve", "parent")
    assert home.folder("child") == "ready"
    home.run("board.undo")
    assert (home.folder("parent"), home.folder("child")) == ("review", "todo")
    assert_nothing_runs(home, ledger)


def test_a_pause_is_never_undone_but_a_resume_is(home):
    home.run("pause", "--reason", "night")
    assert "hermit resume" in refused(home)
    home.run("resume")
    home.run("board.undo")
    assert "night" in home.json("status")["holds"][-1]["cause"]


def test_a_setting_is_not_undone_if_that_would_start_a_card(home, ledger):
    home.configure(max_workers=0)
    setting = head(home)
    saved(home, "work", run=f"touch {ledger}")
    assert "could start work" in refused(home, "--commit", setting)
    assert_nothing_runs(home, ledger)


def test_a_profile_is_not_brought_back_if_that_would_start_a_card(home, ledger):
    home.script_profile("tool", f"touch {ledger}")
    home.step()
    home.profile("tool", kind="nonsense")
    home.step()
    breaking = head(home)
    saved(home, "work", assignee="tool")
    assert "could start work" in refused(home, "--commit", breaking)


def test_a_deleted_card_comes_back_with_its_log_also_with_no_watcher(home, ledger):
    id = home.json("card.add", "Work", "--run", f"touch {ledger}")["id"]
    home.run("card.comment", id, "keep me")
    home.file_of(id).unlink()

    wait_for(lambda: home.attempt("board.undo").status == 0)

    assert home.folder(id) == "triage"
    assert home.events(id) == ["created", "commented", "undone"]
    assert_nothing_runs(home, ledger)
    assert home.folder(id) == "triage"


def test_a_rename_is_undone_with_its_childrens_links(home):
    saved(home, "old", "blocked", run="true")
    saved(home, "child", run="true", parents=["old"])
    home.file_of("old").rename(home.root / "board/blocked/new.yaml")
    home.step()
    home.run("board.undo")
    home.step()
    assert (home.folder("old"), home.files_of("new")) == ("blocked", [])
    assert home.events("old") == ["created", "renamed", "undone"]
    assert home.json("card.show", "child")["parents"] == ["old"]
    home.assert_sound()


def test_a_save_that_broke_a_card_is_undone(home):
    saved(home, "a", "blocked", run="true")
    home.write("board/blocked/a.yaml", "title: [\n")
    home.step()
    home.run("board.undo")
    assert home.problems() == []
    assert home.events("a") == ["created", "undone"]
    home.assert_sound()


def test_a_comment_stays_in_the_log_and_is_taken_back_there(home):
    saved(home, "a", "triage")
    home.run("card.comment", "a", "use production")
    home.run("board.undo")
    texts = [e["text"] for e in home.json("card.show", "a")["events"] if e["event"] == "commented"]
    assert texts == ["use production", "Disregard this: use production"]


def test_later_changes_are_kept_or_the_undo_is_refused(home):
    saved(home, "a", "triage", body="first")
    creation = head(home)
    home.run("card.edit", "a", "--title", "Second")
    retitling = head(home)
    home.run("card.edit", "a", "--body", "second")
    rewriting = head(home)
    home.run("card.edit", "a", "--body", "third")

    assert "`body` of a has changed since" in refused(home, "--commit", rewriting)
    assert "a has changed since" in refused(home, "--commit", creation)
    home.run("board.undo", "--commit", retitling[:8])
    card = home.json("card.show", "a")
    assert (card["title"], card["body"]) == ("a", "third")
    assert "already undone" in refused(home, "--commit", retitling)


def test_what_has_run_since_is_not_undone(home):
    id = home.json("card.add", "Work", "--run", "true")["id"]
    home.until_idle()
    assert "claimed, completed" in refused(home)
    assert "only your own" in refused(home, "--commit", "HEAD")
    assert home.folder(id) == "done"


def test_a_card_that_another_waits_for_is_not_removed(home):
    saved(home, "parent", "triage")
    creation = head(home)
    saved(home, "child", parents=["parent"], run="true")
    assert "hermit card.unlink child parent" in refused(home, "--commit", creation)


def test_a_save_that_is_still_settling_is_neither_skipped_nor_taken(home):
    home.configure(settle="1h")
    home.card("half", run="rm -rf")
    assert "half.yaml was just changed" in home.refusal("board.undo")
    assert home.git("status", "--porcelain") == "?? board/todo/half.yaml"


def test_what_is_not_a_commit_is_refused(home):
    for name in ("nothing", "--all", "HEAD~99", "HEAD:state"):
        assert "not a commit" in refused(home, f"--commit={name}")


def test_a_commit_of_another_branch_and_the_first_commit_are_refused(home):
    first = home.git("rev-list", "--max-parents=0", "HEAD")
    assert "Hermit's own" in refused(home, "--commit", first)
    saved(home, "a", "triage")
    lost = head(home)
    home.git("reset", "--hard", "HEAD~")
    home.step()
    assert "not a commit of this home" in refused(home, "--commit", lost)


@pytest.mark.parametrize("how", ["blocked", "deleted"])
def test_a_card_whose_worker_was_ended_comes_back_held(home, ledger, how):
    saved(home, "slow", run=f"echo once >> {ledger}; exec sleep 600")
    wait_for(ledger.exists)
    if how == "blocked":
        home.run("card.block", "slow")
    else:
        home.file_of("slow").unlink()
    home.until_idle()

    home.run("board.undo")
    home.step()

    assert (home.folder("slow"), home.outcomes("slow")) == ("triage", ["interrupted"])
    assert ledger.read_text() == "once\n"
    home.assert_sound()


def test_undoing_an_answer_blocks_the_card_again(home):
    saved(home, "a", "triage", run="true")
    home.run("card.block", "a", "--reason", "which database?")
    home.run("card.unblock", "a", "--reply", "production")
    home.run("board.undo")
    assert home.folder("a") == "blocked"
    assert "which database?" in home.why("a")["cause"]
    assert home.json("card.show", "a")["events"][-1]["text"] == "Disregard this: production"


def test_a_child_that_is_being_typed_is_neither_released_nor_moved(home):
    home.configure(settle="1h")
    parent = home.json("card.add", "Parent", "--status", "done")["id"]
    home.run("card.move", parent, "triage")
    home.card("child", run="true", parents=[parent])
    assert "could start child" in home.refusal("board.undo", "--commit", "HEAD")


def test_an_edit_from_a_stale_buffer_is_undone_in_the_real_card(home):
    saved(home, "a", "triage", body="old")
    buffer = home.file_of("a").read_text()
    home.run("card.block", "a")
    home.write("board/triage/a.yaml", buffer.replace("old", "new"))
    home.step()
    assert home.json("card.show", "a")["body"] == "new"

    home.run("board.undo")
    assert (home.folder("a"), home.json("card.show", "a")["body"]) == ("blocked", "old")
    home.run("board.undo")
    assert home.folder("a") == "triage"
    home.assert_sound()
