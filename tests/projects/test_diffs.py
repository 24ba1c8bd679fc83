"""What `card.diff` shows, comments on its lines, and what has changed since a review."""

import pytest

from hermit.actions.commands import change
from hermit.dispatch.landing import queue_landing
from hermit.model.cards.line_comments import LineComment
from hermit.model.errors import Refusal
from hermit.store.home import Home
from tests.support.project import COMPLETE, brief_of, last_run
from tests.support.rig import wait_for
from tests.support.terminal import converse

TEN = "".join(f"line {number}\n" for number in range(1, 11))


def work(home, script, id="job"):
    home.script_profile("bot", f"{script}; {COMPLETE}", workspace="worktree")
    if not home.files_of(id):
        home.card(id, assignee="bot", review=True)
    home.until_idle()


def test_each_file_has_its_counts_and_is_folded_by_itself(home, project, monkeypatch):
    project.commit({"old name.txt": TEN})
    lock = "seq 3500 > package-lock.json; seq 700 > huge.txt; printf '\\0' > logo.bin"
    lock += "; printf 'caf\\351\\r\\n' > latin.txt"
    work(home, f"{lock}; echo 'def f(): pass' > größe.py; mv 'old name.txt' новое.txt; rm b.txt")
    files = {each.pop("name"): each for each in home.json("card.diff", "job")["files"]}
    assert {name: tuple(each.values()) for name, each in files.items()} == {
        "b.txt": (None, 0, 1, None),
        "größe.py": (None, 1, 0, None),
        "huge.txt": (None, 700, 0, "a large change"),
        "latin.txt": (None, 1, 0, None),
        "logo.bin": (None, None, None, None),
        "package-lock.json": (None, 3500, 0, "a lock file"),
        "новое.txt": ("old name.txt", 0, 0, None),
    }

    monkeypatch.chdir(home.root)
    screen = converse(["card.diff", "job"])[1]
    assert "    1 + def f(): pass" in screen and "old name.txt → новое.txt" in screen
    assert "Folded, as a lock file" in screen and "3499" not in screen
    assert " 3499 + 3499" in converse(["card.diff", "job", "--full"])[1]

    listed = home.run("card.diff", "job", "--names").splitlines()
    assert [line for line in listed if "name" in line or "новое" in line] == [
        "  renamed  old name.txt → новое.txt  +0 -0"
    ]

    with open(project.root.parent / "patch", "wb") as patch:
        assert home.spawn("card.diff", "job", stdout=patch).wait() == 0
    project.git("apply", "--index", "--whitespace=nowarn", "../patch")
    assert project.git("write-tree") == project.git("rev-parse", "hermit/job^{tree}")


def test_comments_reach_the_worker_and_then_only_the_change_is_shown(home, project, user):
    work(home, "seq 10 > n.txt; echo other > other.txt")
    assert "no earlier review" in home.attempt("card.diff", "job", "--since-review").err
    at = ["--at", "n.txt:3", "--at", "./n.txt:7-8: see a.py:3: it has these"]
    home.run("card.reject", "job", *at, "--reason", "Spell it out")
    project.commit({"base.txt": "meanwhile\n"})
    work(home, "git -c user.name=b -c user.email=b@b merge -q main; sed -i s/3/three/ n.txt")

    brief = brief_of(home, user, last_run(home, "job"))
    assert "on n.txt:3, which begins `3`:\n> Spell it out" in brief
    assert "on n.txt:7-8, which begins `7 8`:\n> see a.py:3: it has these" in brief
    new = home.json("card.diff", "job", "--since-review")
    assert "base.txt" in project.files_on("hermit/job")
    assert (new["created"], new["changed"]) == ([], ["n.txt"])
    assert "-3\n+three\n" in new["diff"]
    assert new["comments"][0] == {"at": "n.txt:3", "text": "Spell it out"}
    assert home.json("card.diff", "job")["created"] == ["n.txt", "other.txt"]
    home.run("card.land", "job")
    home.assert_sound()


def test_work_that_was_sent_back_unseen_is_not_left_out_of_the_next_review(home, project):
    work(home, "echo unseen > unseen.txt; seq 3 > n.txt")
    home.run("card.reject", "job", "--at", "n.txt:3: The check needs four")
    work(home, "seq 4 > n.txt")
    new = home.json("card.diff", "job", "--since-review")
    assert (new["since"], new["created"]) == (None, ["n.txt", "unseen.txt"])


def test_a_worker_is_told_to_disregard_a_rejection_that_was_undone(home, project, user):
    work(home, "seq 3 > n.txt")
    home.run("card.reject", "job", "--reason", "Meant for another card")
    home.run("board.undo")
    assert home.folder("job") == "review"
    home.run("card.reject", "job", "--reason", "Count to four")
    work(home, "seq 4 > n.txt")
    brief = brief_of(home, user, last_run(home, "job"))
    assert "Disregard this rejection, and any comments on lines with it: Meant for" in brief


def test_a_landed_card_keeps_its_diff_after_a_session_that_changed_nothing(home, project):
    work(home, "seq 3 > n.txt")
    home.run("card.land", "job")
    home.run("card.move", "job", "todo")
    work(home, "true")
    assert home.json("card.diff", "job")["created"] == ["n.txt"]


def test_a_reply_does_not_run_a_program_again_that_waits_to_land(home, project):
    work(home, "seq 3 > n.txt")
    home.run("card.approve", "job")
    change(Home.at(home.root), lambda draft: queue_landing(draft, "job"))
    assert "no agent has worked on it" in home.refusal("card.reply", "job", "Why?")

    with open(home.move("job", "todo"), "a") as file:
        print("reply: Why?", file=file)
    home.until_idle()
    assert home.outcomes("job") == ["completed", "landed"]
    assert "only kept as a comment, since nobody would answer" in home.run("card.show", "job")


@pytest.mark.long
def test_a_reply_in_the_file_does_not_run_a_program_again_that_is_landing(home, project, user):
    work(home, "seq 3 > n.txt")
    home.run("card.edit", "job", "--verify", f"touch {user}/checking; exec sleep 600")
    home.run("card.approve", "job")
    change(Home.at(home.root), lambda draft: queue_landing(draft, "job"))
    home.start_watcher()
    wait_for((user / "checking").exists)
    assert "is being landed" in home.refusal("card.reply", "job", "Stop")
    with open(home.file_of("job"), "a") as file:
        print("reply: Stop", file=file)
    home.wait_until_in("job", "done")  # like any comment, it stops the landing
    assert [each["stage"] for each in home.json("card.runs", "job")] == ["work", "land"]
    assert "since job is being landed" in home.run("card.show", "job")


@pytest.mark.long
def test_a_comment_on_removed_lines_is_checked_against_the_diff(home, project):
    project.commit({"ten.txt": TEN})

    def quoted(at):
        return home.json("card.reject", "job", "--at", f"{at}: x", "--dry-run")["events"][-2][
            "code"
        ]

    work(home, "sed 2,3d ten.txt > eight.txt; rm ten.txt b.txt")
    assert quoted("eight.txt:old 2-3") == quoted("ten.txt:old 2-3") == "line 2\nline 3"
    assert quoted("b.txt:old 1") == "b"
    for at in ("eight.txt:old 4", "eight.txt:old 3-4", "b.txt:old 2", "a.txt:old 1", "../x:old 1"):
        assert "no such line" in home.refusal("card.reject", "job", "--at", f"{at}: x")

    home.run("card.diff", "job")
    home.run("card.reject", "job", "--reason", "Fewer")
    work(home, "sed -i 6d eight.txt")
    assert quoted("eight.txt:old 6") == quoted("eight.txt:old 8") == "line 8"


def test_a_comment_on_lines_that_are_not_there_is_refused(home, project):
    work(home, "mkdir src; seq 3 > src/n.txt")
    for at, cause in {
        "n.txt:1": "src/n.txt",
        "src/n.txt:4": "only 3 lines",
        "src/n.txt": "PATH:LINE",
        "../x:1": "has no file",
        "src:1": "has no file",
    }.items():
        assert cause in home.refusal("card.reject", "job", "--at", at, "--reason", "x")
    assert "is empty" in home.refusal("card.reject", "job", "--at", "src/n.txt:1")
    assert home.folder("job") == "review"


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("a b.py:12", ("a b.py", 12, 12, False, "")),
        ("a.py:old 1-3: two\nlines", ("a.py", 1, 3, True, "two\nlines")),
        ("a.py:12:5", ("a.py", 12, 12, False, "")),
        ("a.py:12:5: 3 is enough", ("a.py", 12, 12, False, "3 is enough")),
        ("c:d.py:5: as at x.py:9", ("c:d.py", 5, 5, False, "as at x.py:9")),
    ],
)
def test_a_place_is_read_as_typed(typed, read):
    assert LineComment.read(typed)[:5] == read


@pytest.mark.parametrize("typed", ["a.py", "a.py:0", "a.py:5-3", ":4", "a.py:x"])
def test_what_names_no_lines_is_refused(typed):
    with pytest.raises(Refusal, match="PATH:LINE"):
        LineComment.read(typed)
