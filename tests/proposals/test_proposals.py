"""Proposing, answering by command, and reverting."""

import pytest

from hermit.actions.commands import change
from hermit.model.errors import Refusal, Unreadable
from hermit.proposals import proposals
from hermit.store.home import Home
from hermit.store.yaml.proposal_text import read_proposal
from tests.support.proposal_files import (
    GUIDANCE,
    HEAD,
    ROUTINE,
    file_of,
    folder_of,
    path,
    propose,
    steps,
    text,
    write,
)

EVERYTHING = f"""{ROUTINE}{GUIDANCE}\
watch: {{name: errors, poll: cat log, every: 5m}}
heartbeat: "- Is the disk full?"
config: {{max_workers: 2, budget: {{daily_usd: 5}}, copy: [.env, .envrc]}}
skill:
  name: release
  content: |
    ---
    name: release
    description: How to release.
    ---
    Tag it.
"""


def add(home, change_text, **limits):
    proposal = read_proposal(HEAD + change_text)
    return change(Home.at(home.root), lambda d: proposals.propose(d, proposal, "critic", **limits))


def outside_proposals(home, *commits):
    return home.git("diff", *commits, "--", ".", ":!state/proposals")


def test_accepting_makes_the_diff_that_was_shown_in_one_commit_that_revert_undoes(home):
    start = home.git("rev-parse", "HEAD")
    assert add(home, EVERYTHING) == "PROP-001"
    assert "\n    Tag it.\n" in file_of(home).read_text()
    diff = home.json("proposal.show", "1")["diff"]
    assert "+run: make tidy" in home.run("proposal.show", "prop-1")
    assert outside_proposals(home, start) == ""

    count = len(home.subjects())
    assert len(home.json("proposal.accept", "PROP-001")["files"]) == 6
    assert len(home.subjects()) == count + 1
    assert (folder_of(home), home.problems()) == ("accepted", [])
    assert [each["name"] for each in home.json("routine.list") if each["name"] == "nightly"]
    assert "copy: [.env, .envrc]" in text(home, "config.yaml")
    home.git("apply", "--reverse", home.write("../shown.diff", diff))
    assert outside_proposals(home, start) == ""
    home.git("checkout", ".")

    assert "accepted already" in home.run("proposal.accept", "1")
    assert "proposal.revert" in home.refusal("proposal.dismiss", "1")
    home.run("proposal.revert", "1")
    assert len(home.subjects()) == count + 2
    assert (folder_of(home), outside_proposals(home, start)) == ("proposed", "")
    assert "nothing to undo" in home.refusal("proposal.revert", "1")
    home.run("proposal.accept", "1")
    assert text(home, "OPERATOR.md").count("Fridays") == 1
    home.assert_sound()


def test_one_with_no_exact_change_becomes_one_card_which_a_revert_cancels(home):
    add(home, "evidence: [{session: s1, quote: it broke}]\n")
    card = home.json("proposal.accept", "1")["card"]
    home.run("proposal.accept", "1")
    assert [each["id"] for each in home.json("board.show")["cards"]] == [card]
    assert "> it broke" in home.json("card.show", card)["body"]
    home.run("proposal.revert", "1")
    assert home.folder(card) == "archived"
    home.run("card.complete", home.json("proposal.accept", "1")["card"])
    assert "which is done" in home.refusal("proposal.revert", "1")


def test_deferring_and_dismissing_keep_the_reason_and_the_authors_layout(home):
    typed = "# mine\r\nTitle:   Tidy up  # short\r\ncategory: Bug\r\nproblem: x\r\nx-by: me\r\n"
    home.write(path("proposed"), typed)
    home.run("proposal.defer", "1", "--reason", "not: now #2")
    home.run("proposal.dismiss", "1")
    assert file_of(home).read_bytes().startswith(typed.encode())
    assert home.json("proposal.show", "1")["log"][1]["text"] == "not: now #2"
    (listed,) = home.json("proposal.list")
    assert (listed["id"], listed["title"], listed["status"]) == ("PROP-001", "Tidy up", "dismissed")
    assert home.json("proposal.list", "--status", "proposed") == []
    home.run("board.undo")
    assert folder_of(home) == "deferred"


def test_a_number_is_not_used_again_and_stands_for_no_other(home):
    propose(home, id="PROP-010")
    assert "no proposal '1'" in home.refusal("proposal.show", "1")
    home.git("rm", "-q", path("proposed", "PROP-010"))
    home.git("commit", "-m", "gone")
    assert home.json("proposal.add", home.write("../new.yaml", HEAD))["id"] == "PROP-011"


def test_proposing_is_refused_past_the_cap_and_for_a_change_that_would_not_apply(home):
    home.write("state/secrets.env", "TOKEN=a-made-up-value-1234567890\n")
    for typed, cause in {
        "config: {max_workers: -1}\n": "minimum",
        "config: {max_workers: }\n": "would change nothing",
        "guidance: Use a-made-up-value-1234567890.\n": "holds a secret",
    }.items():
        with pytest.raises(Refusal, match=cause):
            add(home, typed)
    assert add(home, GUIDANCE, most_open=1) == "PROP-001"
    with pytest.raises(Refusal, match="as many open proposals"):
        add(home, ROUTINE, most_open=1)


def test_a_target_that_changed_is_asked_about_again_and_then_taken_as_it_is(home):
    propose(home, GUIDANCE)
    home.write("state/OPERATOR.md", b"\xef\xbb\xbfBe brief.\r\nBe kind.")
    assert "first yes only asks again" in " ".join(home.run("proposal.show", "1").split())
    assert "state/OPERATOR.md changed since" in home.refusal("proposal.accept", "1")
    assert (folder_of(home), steps(home)) == ("proposed", ["proposed", "asked_again"])
    home.run("proposal.accept", "1")
    expected = b"\xef\xbb\xbfBe brief.\r\nBe kind.\r\nNever push on Fridays.\r\n"
    assert (home.root / "state/OPERATOR.md").read_bytes() == expected
    home.run("proposal.revert", "1")
    assert text(home, "OPERATOR.md").endswith("Be kind.")
    home.assert_sound()


def test_of_the_config_only_the_proposed_settings_are_targets(home):
    add(home, "config: {max_workers: 2}\n")
    add(home, "config: {max_workers: 3}\n")
    home.run("config.set", "archive_after", "3d")
    home.run("proposal.accept", "1")
    assert "config.max_workers changed" in home.refusal("proposal.accept", "2")


def test_a_routine_that_exists_keeps_its_comments_and_own_keys(home):
    home.write("state/routines/Nightly.yml", "# mine\nevery: 1d\nrun: make tidy # fast\nx-by: me\n")
    propose(home, ROUTINE)
    home.run("proposal.accept", "1")
    expected = '# mine\nrun: make tidy # fast\nx-by: me\nschedule: "0 3 * * *"\n'
    assert text(home, "routines/Nightly.yml") == expected


def test_a_revert_keeps_later_edits_or_refuses(home):
    add(home, f"{GUIDANCE}config: {{max_workers: 2}}\n")
    add(home, ROUTINE)
    home.run("proposal.accept", "1")
    home.run("proposal.accept", "2")
    home.run("config.set", "archive_after", "3d")
    home.write("state/OPERATOR.md", text(home, "OPERATOR.md") + "Be brief.\n")
    home.run("proposal.revert", "1")
    assert text(home, "OPERATOR.md").endswith("-->\nBe brief.\n")
    assert "archive_after: 3d" in text(home, "config.yaml")
    assert "max_workers" not in text(home, "config.yaml")
    home.assert_sound()

    home.write("state/routines/nightly.yaml", "every: 1h\nrun: mine\n")
    assert "reverting would lose that" in home.refusal("proposal.revert", "2")
    assert folder_of(home, "PROP-002") == "accepted"


def test_a_skill_that_was_never_committed_comes_back_with_a_revert(home):
    home.write("state/skills/release/SKILL.md", "mine\n")
    add(home, "skill: {name: release, content: new}\n")
    home.run("proposal.accept", "1")
    home.run("proposal.revert", "1")
    assert text(home, "skills/release/SKILL.md") == "mine\n"


@pytest.mark.parametrize("key", ["routine", "watch", "skill"])
@pytest.mark.parametrize("name", ["../config", "a/b", "/etc/x", "..", ".git", "a\\b", "x" * 61])
def test_a_name_cannot_hold_a_path(key, name):
    with pytest.raises(Unreadable, match="cannot name a file"):
        read_proposal(f"{HEAD}{key}: {{name: '{name}'}}\n")


def test_a_link_is_neither_read_nor_written_through(home, tmp_path):
    outside = home.write("../outside/SKILL.md", "private\n")
    (home.root / "state/skills/out").symlink_to(outside.parent)
    (home.root / "state/routines/nightly.yaml").symlink_to(outside)
    write(home, "skill: {name: out, content: new}\n")
    write(home, ROUTINE, "PROP-002")
    for number in "12":
        assert "private" not in home.run("proposal.show", number)
        assert "link" in home.refusal("proposal.accept", number)
    assert outside.read_text() == "private\n"


@pytest.mark.parametrize(
    ("typed", "line", "cause"),
    [
        ("status: accepted\n", 4, "the folder is the status"),
        ("guidence: x\n", 4, "did you mean `guidance`"),
        ("\nroutine: {name: a, run: x}\n", 5, "say when it runs"),
        ("routine:\n  name: a\n  every: 1h\n  prompt: x\n", 7, "would not be saved"),
        ("watch: {name: a}\n", 4, "say what to watch"),
        ("skill: {name: a}\n", 4, "`content:` is missing"),
        ("config: {max_worker: 2}\n", 4, "did you mean max_workers"),
        ("config: {settle: soon}\n", 4, "settle"),
        ("config: {budget.action: pause, budget: {action: pause}}\n", 4, "given twice"),
        ("signal: {measure: error}\n", 4, "say which error"),
        ("signal: {measure: cost, routine: a}\n", 4, "not a key"),
        ("signal: {measure: cost, sessions: 0}\n", 4, "minimum"),
        ("evidence: [{session: a}]\n", 4, "`quote:` is missing"),
    ],
)
def test_what_cannot_be_read_names_its_line(typed, line, cause):
    with pytest.raises(Unreadable, match=cause) as error:
        read_proposal(HEAD + typed)
    assert error.value.line == line


def test_the_diff_spells_out_what_a_terminal_would_hide(home):
    write(home, 'guidance: "a\\e[8mb\\u202ec"\n')
    assert "+a\\x1b[8mb\\u202ec" in home.run("proposal.show", "1")


def test_a_session_cannot_answer(home, monkeypatch):
    write(home, GUIDANCE)
    monkeypatch.setenv("HERMIT_SESSION", "s")
    assert "only reads" in home.refusal("proposal.accept", "1")


def test_a_revert_goes_by_setting_in_the_config_and_by_line_in_a_skill(home):
    home.configure(retry_delay="1m")
    home.write("state/skills/a/SKILL.md", "1\n2\n3\n4\n")
    skill = 'skill: {name: a, content: "one\\n2\\n3\\n4\\n"}\n'
    add(home, skill + "config: {budget.daily_usd: 5, retry_delay: 2m}\n")
    home.run("proposal.accept", "1")
    home.run("config.set", "budget.weekly_usd", "50")
    home.run("config.set", "retry_delay", "3m")
    home.write("state/skills/a/SKILL.md", "one\n2\n3\nfour\n")
    assert "config.yaml was edited since" in home.refusal("proposal.revert", "1")
    home.run("config.set", "retry_delay", "2m")
    home.run("proposal.revert", "1")
    assert text(home, "config.yaml").endswith('retry_delay: "1m"\nbudget: {weekly_usd: 50}\n')
    assert text(home, "skills/a/SKILL.md") == "1\n2\n3\nfour\n"
    home.assert_sound()
