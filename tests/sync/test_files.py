"""What becomes of the other files that two clones have changed."""

from tests.support import proposal_files
from tests.support.clones import converge, other_version, replace_in, sync


def test_two_proposals_that_took_one_number_both_survive(home, laptop):
    proposal_files.propose(home, proposal_files.GUIDANCE)
    proposal_files.propose(laptop, "guidance: Write short commits.\n")
    laptop.run("proposal.accept", "1")

    (told,) = converge(home, laptop)["merged"]
    assert told["id"] == "PROP-002" and "it was PROP-001" in told["text"]
    listed = {each["id"]: each["status"] for each in home.json("proposal.list")}
    assert listed == {"PROP-001": "proposed", "PROP-002": "accepted"}
    assert "Fridays" in proposal_files.file_of(home).read_text()

    home.run("proposal.revert", "2")
    home.run("proposal.accept", "1")
    notes = proposal_files.text(home, "OPERATOR.md")
    assert "Fridays" in notes and "short commits" not in notes


def test_a_yes_wins_over_a_no_that_did_not_know_of_it(home, laptop):
    proposal_files.propose(home, proposal_files.GUIDANCE)
    sync(home, laptop)
    home.run("proposal.accept", "1")
    proposal_files.move(laptop, "dismissed")

    converge(home, laptop)
    assert proposal_files.folder_of(home) == "accepted"
    assert {"accepted", "dismissed", "merged"} <= set(proposal_files.steps(home))
    assert proposal_files.text(home, "OPERATOR.md").count("Fridays") == 1


def test_settings_are_merged_by_key_and_notes_by_line(home, laptop):
    page = "state/knowledge/compiled/page.md"
    home.write(page, "one\ntwo\nthree\n")
    sync(home, laptop)
    for clone, name, limit in ((home, "max_workers", "1"), (laptop, "max_sessions", "2")):
        clone.run("config.set", name, limit)
        clone.run("config.set", "failure_limit", limit)
        clone.write("state/MEMORY.md", f"- {clone.root.name} knows this\n")
        replace_in(clone.root / page, "two", clone.root.name)

    told = {each["id"]: each["text"] for each in converge(home, laptop)["merged"]}
    assert told.keys() == {"state/config.yaml", page}
    config = proposal_files.text(home, "config.yaml").splitlines()
    assert {"max_workers: 1", "max_sessions: 2", "failure_limit: 2"} <= set(config)
    assert "two clones changed failure_limit" in told["state/config.yaml"]
    memory = proposal_files.text(home, "MEMORY.md").splitlines()
    assert sorted(memory) == ["- home knows this", "- laptop knows this"]
    assert (home.root / page).read_text() == "one\nlaptop\nthree\n"
    assert other_version(home, told[page]) == "one\nhome\nthree"


def test_a_resume_does_not_lift_a_pause_that_it_did_not_know_of(home, laptop):
    home.run("pause", "--reason", "first")
    sync(home, laptop)
    home.run("resume")
    laptop.run("pause", "--reason", "second")

    converge(laptop, home)
    assert "second" in home.json("board.show")["holds"][-1]["cause"]


def test_secrets_and_links_do_not_reach_the_disk(home, laptop, user):
    home.write("state/secrets.env", "TOKEN=the-servers\n").chmod(0o600)
    laptop.write("state/secrets.env", "TOKEN=the-laptops\n")
    (laptop.root / "state/knowledge/raw/link.md").symlink_to(user / "private")
    laptop.git("add", "--force", "state")
    laptop.git("commit", "-m", "Too much")
    laptop.git("push")

    told = {each["id"] for each in sync(home)["merged"]}
    assert told == {"state/secrets.env", "state/knowledge/raw/link.md"}
    assert proposal_files.text(home, "secrets.env") == "TOKEN=the-servers\n"
    assert not (home.root / "state/knowledge/raw/link.md").is_symlink()
    assert "the-servers" not in home.git("log", "--all", "--patch")
    home.assert_sound()


def test_the_users_own_staged_and_unstaged_work_stays_as_it_was(home, laptop):
    home.write("staged.txt", "staged\n")
    home.git("add", "staged.txt")
    replace_in(home.root / "tasks.py", "namespace", "namespace ")
    before = home.git("status", "--porcelain")
    home.card("here", "blocked")
    laptop.card("there", "blocked")

    sync(laptop, home)
    assert (home.folder("there"), home.git("status", "--porcelain")) == ("blocked", before)


def test_each_extension_of_the_budget_counts_once(home, hub, laptop):
    def cap():
        return home.json("budget.show")["caps"][0]["cap_usd"]

    home.run("config.set", "budget.daily_usd", "100")
    home.run("budget.extend", "5")
    sync(home, laptop)
    laptop.run("home.approve")
    before = hub.git("rev-parse", "main")
    home.run("budget.extend", "5")
    laptop.run("budget.extend", "1")
    converge(laptop, home)
    assert cap() == 110
    home.run("home.approve")
    assert cap() == 111

    laptop.git("reset", "--soft", before)
    laptop.git("commit", "-m", "Squashed")
    laptop.git("push", "--force")
    home.run("budget.extend", "20")
    home.run("board.sync", "--rejoin")
    assert cap() == 131
