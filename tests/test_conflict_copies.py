"""What a file-sync tool leaves after a conflict is reported, and never run."""

import pytest

from hermit.store.conflict_copies import is_conflict_copy
from hermit.store.home import Home
from hermit.store.index import Index
from hermit.store.pages import read_pages
from hermit.store.transaction import look
from hermit.workers.skills import skills_of
from tests.crashing import come_to_rest

SYNCTHING = ".sync-conflict-20270102-101010-ABCDEFG"
MARKED = [
    SYNCTHING,
    " (Ann's conflicted copy 2027-01-02)",
    " (conflicted copy 2027-01-02 101010)",
    " (Case Conflict)",
    " (Copie en conflit de Ann 2027-01-02)",
    " (In Konflikt stehende Kopie von Ann 2027-01-02)",
    " (SFConflict ann@example.org 2027-01-02-10-10-10)",
    " (conflict #1_on_2027-01-02)",
    " (# Edit conflict 2027-01-02 abc123C #)",
    " (conflicted)",
    "[Conflict]",
    "_conflict-20270102-101010",
    "_NAS_Jan-02-101010-2027_Conflict",
    ".conflict1",
    "-DESKTOP-AB12CD3",
    "_REMOTE_1234",
]
NUMBERED = [" 2", " (1)", "(1)", " (ann@example.org)", "-Ann’s MacBook Pro"]  # noqa: RUF001


def reported(home):
    return {each["path"] for each in home.problems() if "conflict" in each["message"]}


def test_no_copy_of_a_card_a_routine_a_watch_or_a_profile_is_in_force(home):
    records = {
        "board/todo": "title: Pay\nrun: 'true'\n",
        "state/routines": "every: 1d\nrun: 'true'\n",
        "state/watches": "poll: 'true'\nevery: 1d\n",
        "state/profiles": "kind: shell\n",
    }
    for folder, text in records.items():
        for mark in ("", *MARKED, *NUMBERED):
            home.write(f"{folder}/pay{mark}.yaml", text)
    come_to_rest(home)

    copies = {f"{folder}/pay{mark}.yaml" for folder in records for mark in MARKED + NUMBERED}
    assert reported(home) == copies
    with Index(Home.at(home.root)) as index:
        survey = look(index)
    profiles = [name for name in survey.board.profiles if name.startswith("pay")]
    assert [*survey.board.cards, *survey.routines, *survey.watches, *profiles] == ["pay"] * 4
    assert len(list(home.root.glob("state/sessions/2*/*.yaml"))) == 1

    (home.root / "board/todo/pay 2.yaml").rename(home.root / "board/todo/pay-again.yaml")
    home.wait_until_in("pay-again", "todo")
    home.until_idle()
    assert home.outcomes("pay-again") == ["completed"]


def test_no_copy_of_a_skill_or_a_page_reaches_a_worker(home):
    paths = {f"state/skills/pay{SYNCTHING}/SKILL.md", f"state/knowledge/compiled/pay{SYNCTHING}.md"}
    for path in paths:
        home.write(path, "# Pay\n")
    home.step()
    with Index(Home.at(home.root)) as index:
        survey = look(index, cold=True)
        assert (skills_of(survey), read_pages(survey).readable) == ([], [])
    assert all(path in home.attempt("board.check").out for path in paths)


@pytest.mark.parametrize("name", ["fix (merge conflict)", "conflict-2", "my_conflict", "part 2"])
def test_a_name_that_a_person_would_choose_is_a_card(home, name):
    assert not is_conflict_copy(f"board/todo/{name}.yaml")
    home.card(name, run="true")
    come_to_rest(home)
    assert home.folder(name) == "done"
