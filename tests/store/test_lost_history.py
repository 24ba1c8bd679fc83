"""Git can put an older board in place, or another clone's. Nothing runs again or goes missing."""

from tests.support.rig import TempHome


def test_a_card_that_two_resets_bring_back_unrun_is_not_run_again(home, user):
    before = home.git("rev-parse", "HEAD")
    home.card("pay", run=f"echo paid >> {user}/ledger")
    home.until_idle()
    created = home.git("log", "--format=%H", "--grep=^Event: created pay$")
    for commit in (before, created):
        home.git("reset", "--quiet", "--hard", commit)
        home.until_idle()

    assert (user / "ledger").read_text() == "paid\n"
    assert (home.folder("pay"), home.why("pay")["code"]) == ("triage", "rewound")
    home.run("card.move", "pay", "todo")
    home.until_idle()
    assert (user / "ledger").read_text() == "paid\npaid\n"


def test_a_comment_from_another_clone_outlives_the_merge(home, user):
    home.card("job", "triage", run="true")
    home.step()
    home.git("clone", "--quiet", ".", str(user / "laptop"))
    with TempHome(user / "laptop") as clone:
        clone.run("card.comment", "job", "Use Postgres")
    home.run("card.move", "job", "todo")
    home.until_idle()

    home.git(
        "pull", "--no-rebase", "--no-commit", "-Xno-renames", str(user / "laptop"), check=False
    )
    home.git("add", "--all")
    home.git("commit", "--quiet", "--message", "Merge")
    home.until_idle()
    texts = [event.get("text") for event in home.json("card.show", "job")["events"]]
    assert texts.count("Use Postgres") == 1
    assert (home.folder("job"), home.outcomes("job")) == ("done", ["completed"])
    home.assert_sound()


def test_a_cards_tail_goes_back_past_its_rename(home):
    home.card("old", "triage")
    home.step()
    home.file_of("old").rename(home.root / "board/triage/new.yaml")
    home.step()
    events = home.json("board.tail", "--card", "new")
    assert [(each["event"], each["id"]) for each in events] == [
        ("created", "old"),
        ("renamed", "new"),
    ]
