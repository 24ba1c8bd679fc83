"""What a file-sync tool leaves after a conflict is reported, and never run."""

import pytest

from hermit.store.home import Home
from hermit.store.pages import read_pages
from hermit.store.scan.conflict_copies import is_conflict_copy
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import read_home
from hermit.workers.skills import skills_of
from tests.support.crashing import come_to_rest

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
    " (# Name clash 2027-01-02 abc123C #)",
    " (# Name Clash 1a2b3c4d #)",
    "-laptop-safeBackup-0001",
    "_Ann-PC_Jan-02-1010-2027_CaseConflict_1",
    " (conflicted)",
    "[Conflict]",
    "_conflict-20270102-101010",
    "-conflict-20270102-101010",
    "_NAS_Jan-02-101010-2027_Conflict",
    ".conflict1",
    "-DESKTOP-AB12CD3",
    "_REMOTE_1234",
]
NUMBERED = [" 2", " (1)", "(1)", " (ann@example.org)", "-Ann’s MacBook Pro"]  # noqa: RUF001
NAMED = ["-WORKPC", "-WORKPC-2", " (Created by Ann)", " (raspberrypi)"]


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
        state = read_home(index)
    profiles = [name for name in state.board.profiles if name.startswith("pay")]
    assert [*state.board.cards, *state.routines, *state.watches, *profiles] == ["pay"] * 4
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
        state = read_home(index, cold=True)
        assert (skills_of(state), read_pages(state).readable) == ([], [])
    assert all(path in home.attempt("board.check").out for path in paths)


@pytest.mark.parametrize("name", ["fix (merge conflict)", "conflict-2", "my_conflict", "part 2"])
def test_a_name_that_a_person_would_choose_is_a_card(home, name):
    assert not is_conflict_copy(f"board/todo/{name}.yaml")
    home.card(name, run="true")
    come_to_rest(home)
    assert home.folder(name) == "done"


def in_force(home):
    with Index(Home.at(home.root)) as index:
        state = read_home(index)
    return sorted([*state.board.cards, *state.routines, *state.watches])


@pytest.mark.parametrize("mark", NAMED)
@pytest.mark.parametrize(
    ("folder", "original", "copy"),
    [
        ("board/triage", "title: Pay\nrun: pay 1\n", "title: Pay\nrun: pay 2\n"),
        ("board/triage", "title: Pay\nrun: pay\n", "title: Pay Ann\nrun: pay\n"),
        ("state/routines", "every: 1d\nrun: pay\n", "every: 2d\nrun: pay\n"),
        ("state/watches", "poll: date\nevery: 1d\n", "poll: date\nevery: 2d\n"),
    ],
)
def test_a_copy_that_is_named_after_a_machine_is_not_in_force(home, mark, folder, original, copy):
    home.write(f"{folder}/pay.yaml", original)
    home.write(f"{folder}/pay{mark}.yaml", copy)
    home.step()
    assert (in_force(home), reported(home)) == (["pay"], {f"{folder}/pay{mark}.yaml"})


@pytest.mark.parametrize(
    ("name", "text", "is_copy"),
    [
        ("backup-laptop", "every: 1d\nrun: save\ntitle: Save\n", True),
        ("backup-db", "every: 1d\nrun: save db\n", False),
        ("backup-DB", "every: 1d\nrun: save db\n", False),
        ("backup-weekly", "every: 7d\nrun: save\n", False),
        ("backup-files", "every: 1d\nrun: save\nworkspace: ~/files\n", False),
        ("backup-NAS", "every: 1d\nrun: save\nworkspace: ~/nas\n", False),
        ("backup 2", "every: 2d\nrun: save more\n", False),
    ],
)
def test_a_routine_that_does_other_work_is_no_copy(home, name, text, is_copy):
    home.write("state/routines/backup.yaml", "every: 1d\nrun: save\n")
    home.write(f"state/routines/{name}.yaml", text)
    home.step()
    assert in_force(home) == ["backup"] + [name.lower()] * (not is_copy)


@pytest.mark.parametrize("mark", [" 2", "-WORKPC"])
@pytest.mark.parametrize("copied", ["before it ran", "with its log"])
def test_a_copy_is_still_held_once_its_original_is_gone(home, mark, copied):
    routine = home.write("state/routines/pay.yaml", "every: 1d\nrun: 'true'\n")
    text = home.card("pay", run="true").read_text()
    come_to_rest(home)
    text = home.file_of("pay").read_text() if copied == "with its log" else text
    copies = {f"board/todo/pay{mark}.yaml": text}
    copies[f"state/routines/pay{mark}.yaml"] = routine.read_text()
    for path, text in copies.items():
        home.write(path, text)
    home.step()
    assert f"pay{mark}: saved, but it looks like a conflict copy" in home.subjects()

    home.file_of("pay").unlink()
    routine.unlink()
    home.until_idle()
    assert (in_force(home), reported(home)) == ([], copies.keys())


def test_a_card_that_is_numbered_by_hand_runs_and_one_that_is_renamed_keeps_its_log(home):
    home.card("Step", run="echo 1")
    home.card("Step 2", run="echo 2")
    home.card("pay", run="true")
    come_to_rest(home)
    home.file_of("pay").rename(home.root / "board/done/pay 2.yaml")
    home.until_idle()
    assert [home.outcomes(id) for id in ("Step", "Step 2", "pay 2")] == [["completed"]] * 3


def test_a_worker_may_leave_a_file_that_is_named_after_a_conflict(home):
    home.card("a", run="echo 1 > merge.conflict; echo 1 > app_BASE_12.py")
    come_to_rest(home)
    assert len(home.json("card.runs", "a")[0]["artifacts"]) == 2
    assert home.attempt("board.check").status == 0
    home.assert_sound()

    home.write(f"state/artifacts/a/out{SYNCTHING}.txt", "")
    assert SYNCTHING in home.attempt("board.check").out


@pytest.mark.parametrize("mark", ["_Conflict", ".conflicted-copy", ".20270102-101010.conflict"])
def test_a_name_with_conflict_beside_an_original_is_a_copy_whatever_it_holds(home, mark):
    for name, run in (("pay", "pay"), (f"pay{mark}", "pay more")):
        home.write(f"board/triage/{name}.yaml", f"title: {run}\nrun: {run}\n")
        home.write(f"state/routines/{name}.yaml", f"every: {len(run)}d\nrun: {run}\n")
    home.step()
    copies = {f"{folder}/pay{mark}.yaml" for folder in ("board/triage", "state/routines")}
    assert (in_force(home), reported(home)) == (["pay", "pay"], copies)


def test_a_card_that_a_command_names_with_conflict_is_no_copy(home):
    home.card("fix", run="true")
    id = home.json("card.add", "Fix conflict", "--run", "true")["id"]
    come_to_rest(home)
    assert home.outcomes(id) == ["completed"]


@pytest.mark.parametrize(
    ("folder", "text"),
    [
        ("state/routines", "every: 1d\ntitle: Pay the rent\n"),
        ("state/routines", "every: 1d\nrun: pay\n"),
        ("state/watches", "every: 1d\npoll: date\n"),
    ],
)
def test_an_identical_routine_or_watch_with_any_suffix_is_a_copy(home, folder, text):
    for name in ("pay", "pay-laptop"):
        home.write(f"{folder}/{name}.yaml", text)
    home.step()
    assert (in_force(home), reported(home)) == (["pay"], {f"{folder}/pay-laptop.yaml"})
