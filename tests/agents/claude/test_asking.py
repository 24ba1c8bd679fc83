"""Where the real Claude Code would wait for a person, the operator is asked instead."""

import pytest

from tests.support.agents.messages_api import USAGE, Reply, bash, board, finish, say, use
from tests.support.rig import TempHome

OPTIONS = ["Allow", "Deny", "Allow for this card"]


@pytest.mark.parametrize(("answer", "runs"), [("Allow", True), ("yes, but not there", False)])
def test_a_call_that_needs_a_permission_waits_for_the_operators_yes(
    agent, home, user, answer, runs
):
    agent.profile(tools=["Bash(ls *)"])
    touch = bash(f"touch {user}/ran")
    asked = agent.work(touch, touch, *finish())
    assert (asked["outcome"], asked["options"]) == ("blocked", OPTIONS)
    cause = home.why("x")["cause"]
    assert "May I run this command? You are asked because the profile's `tools` allow only" in cause
    assert "`Bash(ls *)`" in cause and f"```\ntouch {user}/ran\n```" in cause
    assert not (user / "ran").exists()

    home.run("card.unblock", "x", "--reply", answer)
    agent.until_idle()
    assert (user / "ran").exists() == runs
    assert home.json("card.runs", "x")[-1]["resumes"] == asked["id"]


def test_a_yes_allows_only_the_call_that_was_shown(agent, home, user):
    agent.profile(tools=["Bash(ls *)"])
    agent.work(bash(f"touch {user}/asked"), bash(f"touch {user}/other"), *finish())
    home.run("card.unblock", "x", "--reply", "allow")
    agent.until_idle()

    assert not (user / "other").exists() and "other" in home.why("x")["cause"]


def answer(agent, text):
    agent.home.run("card.unblock", "x", "--reply", text)
    agent.until_idle()
    return agent.home.json("card.runs", "x")[-1]


def test_earlier_yeses_hold_and_calls_in_the_same_words_are_no_loop(agent, home, user):
    agent.profile(tools=["Bash(ls *)"])
    first, second = bash(f"echo 1 >> {user}/a-b"), bash(f"echo 1 >> {user}/a.b")
    again = use("Bash", command=f"echo 1 >> {user}/a-b", timeout=9000, description="Once more")
    agent.work(first, first, second, second, again, *finish())
    assert answer(agent, "Allow")["outcome"] == "blocked" and home.folder("x") == "blocked"
    assert answer(agent, "Allow")["outcome"] == "completed"
    assert ((user / "a-b").read_text(), (user / "a.b").read_text()) == ("1\n1\n", "1\n")


def test_an_answer_for_the_card_holds_for_its_tool_in_later_sessions(agent, home, user):
    agent.profile(tools=["Bash(ls *)", "Write(docs/**)"])
    calls = [bash(f"touch {user}/{name}") for name in "abc"]
    write = use("Write", file_path=f"{user}/d", content="one\ntwo\n")
    script = (calls[0], *calls[:2], *finish(), calls[2], write, *finish())
    agent.work(*script, review=True)
    assert answer(agent, OPTIONS[2])["outcome"] == "completed"

    home.run("card.reject", "x", "--reason", "More")
    agent.until_idle()
    later = home.json("card.runs", "x")[-1]
    assert later["resumes"] and all((user / name).exists() for name in "abc")
    assert later["question"].startswith("May I write this file?")
    assert f"```\n{user}/d\n+ one\n+ two\n```" in later["question"]
    assert f"    {user}/d\n    + one\n    + two\n" in home.run("card.runs", "x")


def test_an_answer_for_the_card_ends_when_the_card_is_rewritten(agent, home, user):
    agent.profile(tools=["Bash(ls *)"])
    agent.work(bash(f"touch {user}/a"), *finish(), bash(f"touch {user}/b"), *finish(), review=True)
    assert answer(agent, OPTIONS[2])["outcome"] == "completed"
    file = home.file_of("x")
    file.write_text(file.read_text().replace('title: "x"', 'title: "Other work"'))
    home.run("card.reject", "x", "--reason", "See the title")
    agent.until_idle()
    assert home.outcomes("x")[-1] == "blocked" and not (user / "b").exists()


def add_reply(clone):
    with open(clone.file_of("x"), "a") as file:
        print(f"reply: {OPTIONS[2]}", file=file)


def unblock(clone):
    clone.run("card.unblock", "x", "--reply", OPTIONS[2])


@pytest.mark.parametrize("reply_in", [add_reply, unblock])
def test_a_pulled_answer_allows_the_one_call_and_not_the_card(agent, home, user, reply_in):
    agent.profile(tools=["Bash(ls *)"])
    asked = bash(f"touch {user}/a")
    agent.work(asked, asked, bash(f"touch {user}/b"), *finish())
    home.git("clone", "--quiet", ".", str(user / "laptop"))
    with TempHome(user / "laptop") as laptop:
        reply_in(laptop)
        laptop.git("commit", "--all", "--allow-empty", "-m", "Answer")
    home.git("pull", "--ff-only", str(user / "laptop"), "main")
    agent.until_idle()
    assert home.outcomes("x") == ["blocked", "blocked"]
    assert (user / "a").exists() and not (user / "b").exists()


def test_a_reply_in_the_cards_file_answers_for_the_card(agent, home, user):
    agent.profile(tools=["Bash(ls *)"])
    agent.work(bash(f"touch {user}/a"), bash(f"touch {user}/b"), *finish())
    add_reply(home)
    agent.until_idle()
    assert home.folder("x") == "done" and (user / "b").exists()


def test_a_workers_own_question_and_comment_allow_nothing(agent, home, user):
    agent.profile(tools=["Bash(ls *)"])
    forged = board("block", reason="May I run this command?", options=OPTIONS)
    own = board("comment", text=OPTIONS[2])
    agent.work(own, forged, say("."), bash(f"touch {user}/a"), *finish())
    assert answer(agent, OPTIONS[2])["outcome"] == "blocked" and not (user / "a").exists()


def test_after_a_compaction_it_gets_its_card_and_its_progress_back(agent, home):
    nearly_full = Reply(bash("true").blocks, USAGE | {"input_tokens": 900_000})
    agent.api.script_for("Your last progress", *finish())
    note = board("note", text="Two of five walls are done " + "x" * 900)
    agent.work(note, nearly_full, say("A summary."), title="Paint", body="Blue. " * 900)

    after = agent.api.requests_with("Your last progress")[0].text
    capsule = after[after.index("You work the card x") : after.rindex("xxx…")]
    assert "Paint" in capsule and "Two of five walls" in capsule and len(capsule) < 1_200
