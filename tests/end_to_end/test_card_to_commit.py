"""A card saved by hand is worked by a real process, and git tells the story."""

from tests.support.rig import wait_for


def test_a_saved_card_is_worked_and_the_history_reads_as_its_story(home):
    home.start_watcher()
    home.write("board/todo/greet.yaml", "title: Say hello\nrun: echo hello\n")
    home.wait_until_in("greet", "done")

    (session,) = home.json("card.runs", "greet")
    assert (session["outcome"], session["summary"]) == ("completed", "hello")
    story = home.git("log", "--reverse", "--format=%an|%s", "--", "*/greet.yaml").splitlines()
    assert story == [
        "operator|greet: created, Say hello",
        "watcher|greet: claimed",
        "shell|greet: completed, hello",
    ]
    assert home.git("log", "--format=%s", "--grep=^Event: claimed greet$") == "greet: claimed"
    assert "run: echo hello" in home.git("show", f"{session['commit']}:board/todo/greet.yaml")
    wait_for(lambda: not (home.private / "transaction").exists())
    home.assert_sound()


def test_a_child_starts_in_the_commit_that_completes_its_parent(home):
    home.card("parent", run="echo the answer is 42; echo data > result.txt")
    home.card("child", run='cat "$HERMIT_BRIEF" > brief.txt', parents=["parent"])
    home.until_idle()

    assert "parent: completed, the answer is 42; child: claimed" in home.subjects()
    brief = (home.root / "state/artifacts/child/brief.txt").read_text()
    assert "> the answer is 42" in brief
    assert f"{home.root}/state/artifacts/parent/result.txt" in brief
    home.assert_sound()
