"""A rejection or a reply goes on in the real Claude Code's own conversation."""

import pytest

from tests.channels.test_board_notices import told
from tests.support.agents.messages_api import bash, finish


def test_a_rejection_and_replies_go_on_before_and_after_landing(claude, home, project):
    claude.profile(workspace="worktree")
    first = claude.work(
        bash("echo only-$((6 * 7))-knows; echo one > a.txt"), *finish("Wrote one"), review=True
    )

    def go_on(command, *replies):
        claude.api.requests.clear()
        claude.api.script(*replies)
        home.run(*command)
        claude.until_idle()
        run = home.json("card.runs", "x")[-1]
        assert run["conversation"] == first["conversation"] and run["outcome"] == "completed"
        assert "only-42-knows" in claude.api.requests[0].text
        return claude.api.requests[0].text

    reject = ["card.reject", "x", "--at", "a.txt:1: Make it two"]
    assert "> Make it two" in go_on(reject, bash("echo two > a.txt"), *finish("Two"))
    assert go_on(["card.reply", "x", "Why two?"], *finish("You asked")).count("> Why two?") == 1
    assert home.folder("x") == "review"
    home.run("card.land", "x")
    project.commit({"b.txt": "newer\n"})
    claude.until_idle()
    assert project.worktrees() == []
    assert "card.reply x" in home.refusal("card.reject", "x", "--reason", "No")

    assert "has landed" in go_on(["card.reply", "x", "Is it safe?"], *finish("It is"))
    assert home.folder("x") == "done" and "NEEDS YOU" not in home.run("board.show")
    assert "It is" in home.run("card.show", "x")
    assert told(home) == ["result"]

    go_on(["card.reply", "x", "Copy b"], bash("cp b.txt c.txt"), *finish("Copied"))
    assert home.folder("x") == "review"
    diff = home.json("card.diff", "x")
    assert (diff["created"], diff["changed"]) == (["c.txt"], [])
    home.run("card.land", "x")
    assert (project.show("main", "c.txt"), project.show("main", "a.txt")) == ("newer", "two")
    home.assert_sound()


@pytest.mark.long
def test_approved_work_stays_approved_while_its_agent_only_answers(claude, home, project):
    claude.profile(workspace="worktree")
    claude.work(bash("echo one > a.txt"), *finish("Wrote one"), review=True)
    home.run("card.approve", "x")

    def folder_after(*replies):
        claude.api.script(*replies, *finish("So"))
        home.run("card.reply", "x", "Why?")
        claude.until_idle()
        return home.folder("x")

    assert [folder_after(), folder_after()] == ["done", "done"]
    assert [each["topic"] for each in home.json("channel.outbox")] == ["result"] * 2
    commit = "git -c user.name=b -c user.email=b@b commit -qam"
    hidden = f"echo two > a.txt; {commit} two; echo one > a.txt; {commit} one"
    assert folder_after(bash(hidden)) == "review"


@pytest.mark.long
def test_an_answer_does_not_restart_a_landing_that_was_refused(claude, home, project):
    claude.profile(workspace="worktree")
    project.write({"a.txt": "the operator's, and not committed\n"})
    claude.work(bash("echo one > a.txt"), *finish("Wrote one"), land=True)
    assert home.events("x")[-1] == "not_landed"
    project.git("checkout", "a.txt")
    claude.api.script(*finish("Because"))
    home.run("card.reply", "x", "Why?")
    claude.until_idle()
    assert (home.folder("x"), project.show("main", "a.txt")) == ("review", "a")


def test_a_reply_in_the_file_of_a_done_card_finds_its_files_again(claude, home):
    first = claude.work(bash("echo draft > notes.md"), *finish("Written"))
    home.card("child", run="true", parents=["x"])
    claude.until_idle()
    claude.api.script(bash("echo more >> notes.md"), *finish("Added"))
    with open(home.file_of("x"), "a") as file:
        print("reply: Add more", file=file)
    claude.until_idle()

    last = home.json("card.runs", "x")[-1]
    assert last["resumes"] == first["id"] and home.folder("x") == "done"
    assert (home.root / last["artifacts"][0]).read_text() == "draft\nmore\n"
    assert home.outcomes("child") == ["completed"]
    home.assert_sound()


def test_a_reply_that_nobody_would_answer_is_refused(home):
    home.card("shell", run="true")
    home.card("dropped", "triage")
    home.card("draft", "triage")
    home.until_idle()
    home.run("card.move", "dropped", "archived")
    assert "no agent has worked on it" in home.refusal("card.reply", "shell", "Why?")
    assert "was cancelled" in home.refusal("card.reply", "dropped", "Why?")
    assert "empty" in home.refusal("card.reply", "draft", " ")
    home.run("card.reply", "draft", "Keep it short")
    assert (home.events("draft")[-1], home.folder("draft")) == ("commented", "triage")

    buffer = home.file_of("shell").read_text() + "reply: Why?\n"
    for _ in range(2):  # the second save is from an editor that has not reloaded the file
        home.file_of("shell").write_text(buffer)
        home.step()
    assert home.events("shell")[-3:] == ["completed", "commented", "commented"]
    assert "no agent has worked on it" in home.json("card.show", "shell")["events"][-1]["text"]
