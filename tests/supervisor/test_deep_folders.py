"""A worker's deep, long or read-only folders stop nothing, and what is not kept is named."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from hermit.cluster.files.mirror import Mirror
from hermit.model.secrets.redaction import Redactor
from hermit.supervisor.workspaces import artifacts
from hermit.supervisor.workspaces.file_changes import DirectorySnapshot
from hermit.system.folders import TOO_DEEP, TOO_LONG, remove_folder, walk_files
from tests.support.deep_folders import DEEP, LONG, nest, nesting

both_shapes = pytest.mark.parametrize("shape", [DEEP, LONG], ids=["deep", "long"])
_NOBODY = 65534


def last_run(home, id):
    return home.json("card.runs", id)[-1]


# Cards


@both_shapes
def test_a_card_completes_and_says_what_was_not_kept_and_gc_keeps_that(home, shape):
    home.card("deep", run=f"echo hello > top.txt; {nesting(shape)}")
    home.card("next", run="true", parents=["deep"])
    home.until_idle()

    session = last_run(home, "deep")
    assert (home.folder("deep"), home.folder("next")) == ("done", "done")
    assert session["artifacts"] == ["state/artifacts/deep/top.txt"]
    [reason] = session["not_kept"]
    assert reason.startswith(f"{session['workspace']}/{shape[0][:20]}")
    assert reason.endswith(": its path has over 400 characters")
    assert "(not all of its files were kept)" in " ".join(home.run("card.show", "deep").split())
    assert "[hermit] not kept:" in home.run("card.runs", "deep")

    [kept] = home.json("board.gc")["kept"]
    assert kept["path"] == session["workspace"]
    assert kept["reason"].endswith("was never saved") and len(kept["reason"]) < 200
    home.assert_sound()


def test_gc_removes_deep_folders_that_are_empty_and_those_in_an_old_log(home):
    home.card("deep", run=nesting(DEEP, file=""))
    home.until_idle()
    session = last_run(home, "deep")
    [log] = home.json("board.gc", "--dry-run", "--keep-logs", "0")["removed"][1:]
    nest(Path(log["path"], "sandbox"), DEEP)  # as a supervisor that is killed leaves it

    removed = home.json("board.gc", "--keep-logs", "0")["removed"]

    assert [each["path"] for each in removed] == [session["workspace"], log["path"]]
    assert not any(os.path.exists(each["path"]) for each in removed)


@both_shapes
def test_a_directory_that_has_deep_folders_still_gets_its_other_changes_listed(home, user, shape):
    nest(user / "place", shape)
    (user / "place/old").touch()
    home.card("edit", run="rm old; echo hello > new", workspace=str(user / "place"))
    home.until_idle()

    session = last_run(home, "edit")
    assert (session["created_files"], session["deleted_files"]) == (["new"], ["old"])
    assert (session["outcome"], len(session["remarks"])) == ("completed", 1)


def test_the_deepest_file_that_is_kept_is_committed(home):
    home.card("deep", run=nesting(("d", 199), file="x"))
    home.until_idle()

    assert home.git("show", f"HEAD:state/artifacts/deep/{'d/' * 199}x") == "deep"
    assert not os.path.exists(last_run(home, "deep")["workspace"])
    home.assert_sound()


def test_deep_folders_among_the_knowledge_pages_are_a_problem_and_no_crash(home):
    nest(home.root / "state/knowledge", DEEP)
    [problem] = home.json("status")["problems"]
    assert problem["path"].startswith("state/knowledge/d/d/")


def test_the_watcher_has_file_events_for_a_folder_that_is_deep(home):
    nest(home.root / "board/triage", DEEP, file="")
    home.card("job", run="true")
    printed = home.until_idle()
    assert "job: completed" in printed and "recursion" not in printed


def test_no_part_of_a_secret_shows_in_a_path_that_is_shortened(user):
    secret = "hush" * 40
    nest(user / "place", (secret, 3))
    [reason] = artifacts.select(str(user / "place"), Redactor([secret])).reasons
    assert "400 characters" in reason and "hush" not in reason


def test_a_listing_that_was_cut_short_claims_no_deletion(user, monkeypatch):
    for name in "abc":
        (user / "place" / name).mkdir(parents=True)
        (user / "place" / name / "file").touch()
    before = DirectorySnapshot(str(user / "place"))
    monkeypatch.setattr("hermit.supervisor.workspaces.file_changes._MOST_ENTRIES", 4)
    after = DirectorySnapshot(str(user / "place"))

    assert (list(after.stamps), after.is_complete) == (["a/file"], False)
    assert after.since(before).deleted == []


def test_a_mirror_sends_what_a_path_can_reach_and_names_the_rest(user):
    ours, theirs = Mirror("work", user / "ours"), Mirror("work", user / "theirs")
    ours.root.mkdir()
    nest(theirs.root, LONG)
    (theirs.root / "top.txt").write_text("hello")
    for each in theirs.changes(lambda name: False):
        ours.receive(each)

    assert (ours.root / "top.txt").read_text() == "hello"
    [remark] = theirs.take_remarks()
    assert remark.startswith("it could not send this (File name too long): nnn")


# Walking and removing


@pytest.mark.parametrize(("shape", "reason"), [(DEEP, TOO_DEEP), (LONG, TOO_LONG)], ids=str)
def test_a_walk_goes_in_order_and_names_the_folder_that_it_leaves_out(user, shape, reason):
    top, unread = user / "top", []
    for name in ("z", "b/file", "a/file", "skipped/file"):
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).touch()
    (top / "link").symlink_to("a")
    nest(top, shape)
    files = walk_files(
        top, skip=lambda folder: folder.name == "skipped", unread=lambda *why: unread.append(why)
    )

    assert [os.path.relpath(file, top) for file in files] == ["link", "z", "a/file", "b/file"]
    [(folder, why)] = unread
    assert why == reason and os.path.isdir(folder)


@pytest.fixture
def shared():
    """A folder that any user can reach."""
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    yield folder
    remove_folder(folder)


@contextmanager
def as_its_owner(folder):
    """Act as the folder's owner. Root, whom no mode stops, first gives it to `nobody`."""
    me = os.geteuid()
    if me == 0:
        subprocess.run(["chown", "-R", str(_NOBODY), folder], check=True)
    os.seteuid(me or _NOBODY)
    try:
        yield
    finally:
        os.seteuid(me)


@pytest.mark.parametrize("shape", [("d", 3), DEEP, LONG], ids=["shallow", "deep", "long"])
@pytest.mark.parametrize("mode", ["555", "000"])
def test_locked_folders_are_removed_and_what_they_link_to_is_untouched(shared, shape, mode):
    top, outside = shared / "top", shared / "outside"
    nest(top, shape)
    outside.mkdir()
    (outside / "file").touch(0o400)
    (top / "hard").hardlink_to(outside / "file")
    (top / "soft").symlink_to(outside)
    outside.chmod(0o500)
    with as_its_owner(shared):
        last_three = ["-mindepth", str(shape[1] - 2), "-depth", "-type", "d"]
        lock = ["find", top, *last_three, "-execdir", "/bin/chmod", mode, "{}", ";"]
        subprocess.run(lock, env={"PATH": os.defpath}, cwd=shared, check=True)
        top.chmod(int(mode, 8))
        remove_folder(top)

    assert list(shared.iterdir()) == [outside]
    assert [each.stat().st_mode & 0o777 for each in (outside, outside / "file")] == [0o500, 0o400]


def test_a_folder_that_cannot_be_removed_is_an_error_and_a_missing_one_is_not(shared):
    (shared / "top").mkdir()
    shared.chmod(0o500)
    with as_its_owner(shared):
        remove_folder(shared / "missing")
        with pytest.raises(OSError, match=r"top.*Permission denied"):
            remove_folder(shared / "top")
