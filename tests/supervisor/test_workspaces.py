"""Where workers work, and what is kept of it."""

from pathlib import Path


def worked(home, **fields):
    home.card("job", **fields)
    home.until_idle()
    session = home.json("card.runs", "job")[-1]
    return session, Path(session["workspace"])


def test_what_is_left_in_scratch_is_committed_and_the_folder_is_removed(home):
    script = "mkdir -p a/b; echo x > 'a/b/naïve \"file\".txt'; echo true > run.sh; chmod +x run.sh"
    session, workspace = worked(home, run=script)
    assert session["artifacts"] == [
        'state/artifacts/job/a/b/naïve "file".txt',
        "state/artifacts/job/run.sh",
    ]
    assert home.git("ls-files", "--stage", "state/artifacts/job/run.sh").startswith("100755")
    assert not workspace.exists()
    home.assert_sound()


def test_git_in_a_scratch_folder_does_not_find_the_home(home):
    session, _ = worked(home, run="! git rev-parse --show-toplevel")
    assert session["outcome"] == "completed"


def test_output_that_cannot_be_kept_stays_where_the_session_says(home):
    script = "head -c 26000000 /dev/zero > big; ln -s /etc link; git init -q repo; echo x > small"
    session, workspace = worked(home, run=script)
    assert session["artifacts"] == ["state/artifacts/job/small"]
    assert f"{workspace}/big: over the limit of 25 MB" in session["not_kept"]
    assert len(session["not_kept"]) == 3
    assert (workspace / "big").exists() and (workspace / "repo/.git").exists()
    home.assert_sound()


def test_too_many_files_all_stay_in_the_workspace(home):
    session, workspace = worked(home, run="seq 1001 | xargs touch")
    assert session["artifacts"] == []
    assert session["not_kept"] == [f"all of it is in {workspace}: over 1,000 files"]
    assert len(list(workspace.iterdir())) == 1001


def test_a_retry_may_turn_a_file_into_a_folder_and_back(home):
    script = """
        if [ -f x ]; then rm -r x y; mkdir x; echo 2 > x/in; echo 2 > y
        else echo 1 > x; mkdir y; echo 1 > y/in; exit 1; fi
    """
    session, workspace = worked(home, run=script)
    assert (session["outcome"], len(session["not_kept"])) == ("completed", 2)
    assert (workspace / "x/in").exists()
    home.assert_sound()


def test_a_directory_of_the_users_is_worked_in_and_never_cleaned_up(home, user):
    project = user / "project"
    project.mkdir()
    (project / "untouched").touch()
    session, workspace = worked(home, run="echo x > made", workspace="~/project")
    assert (workspace, session["artifacts"]) == (project, [])
    assert (session["created_files"], session["changed_files"]) == (["made"], [])
    home.run("card.archive", "job")
    home.until_idle()
    assert (project / "made").exists()


def test_a_relative_directory_starts_from_the_project(home, user):
    (user / "project/src").mkdir(parents=True)
    home.configure(project="../project")
    _, workspace = worked(home, run="true", workspace="src")
    assert workspace == user / "project/src"


def test_a_file_that_the_retry_deleted_is_not_kept(home):
    worked(home, run="if [ -e bad ]; then rm bad; touch good; else touch bad; exit 1; fi")
    assert home.git("ls-files", "state/artifacts/job") == "state/artifacts/job/good"
    home.assert_sound()


def test_two_names_for_one_directory_do_not_let_two_workers_in(home, user):
    (user / "real").mkdir()
    (user / "link").symlink_to("real")
    home.card("first", run="sleep 600", workspace="~/real", priority=1)
    home.card("second", run="sleep 600", workspace="~/link")
    home.step()
    assert (home.folder("first"), home.folder("second")) == ("running", "ready")


def test_a_directory_inside_another_is_not_shared(home, user):
    for folder in ("top/inner", "topic"):
        (user / folder).mkdir(parents=True)
    home.card("first", run="sleep 600", workspace="~/top", priority=1)
    home.card("inner", run="sleep 600", workspace="~/top/inner")
    home.card("apart", run="sleep 600", workspace="~/topic")
    home.step()
    assert [home.folder(id) for id in ("first", "inner", "apart")] == [
        "running",
        "ready",
        "running",
    ]


def test_the_session_lists_what_was_created_changed_and_deleted(home, user):
    (user / "dir").mkdir()
    for name in ("kept", "changed", "deleted"):
        (user / "dir" / name).touch()
    session, _ = worked(home, run="touch created; echo x > changed; rm deleted", workspace="~/dir")
    for how in ("created", "changed", "deleted"):
        assert session[f"{how}_files"] == home.json("card.diff", "job")[how] == [how]
