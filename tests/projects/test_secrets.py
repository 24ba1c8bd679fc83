"""The secrets of the files that `copy` brings stay out of the home and off every branch."""

import re
from pathlib import Path

import pytest

from tests.support.project import COMPLETE, Project, last_run

ENV = "DEBUG=true\nPORT=8000\nAPP_ENV=development\nDB_PASSWORD=hunter22\n"
WT = {"workspace": "worktree"}
LOAD = ". ./.env"


@pytest.fixture
def project(home, user):
    made = Project(user / "project")
    made.write({".env": ENV})
    home.configure(project=str(made.root), copy=[".env"])
    return made


def history(project):
    return project.git("log", "--all", "--patch", "--cc", "--text", "--format=%B")


def test_what_a_failing_check_prints_is_redacted_everywhere(home, project, user):
    verify = f"{LOAD}; echo $DB_PASSWORD $DEBUG $PORT $APP_ENV; false"
    home.card("job", run="touch x", verify=verify, failure_limit=1, **WT)
    home.until_idle()
    assert last_run(home, "job")["error"].endswith("[redacted] true 8000 development")
    home.run("card.comment", "job", "is it hunter22?")
    home.run("board.export", "--html", user / "pages")
    files = (*user.glob(".local/state/hermit/*/sessions/*/*"), *user.glob("pages/*"))
    assert not [each for each in files if each.is_file() and "hunter22" in each.read_text()]
    assert "hunter22" not in home.git("log", "--patch")


@pytest.mark.parametrize("password", ["hunter22", "abc", "postgres"])
@pytest.mark.parametrize("then", ["true", "git add -A; git commit -m all"])
def test_a_copy_of_the_env_file_does_not_land(home, project, password, then):
    project.commit({"README": "Start postgres, then abc.\n"})
    project.write({".env": ENV.replace("hunter22", password)})
    home.card("job", run=f"cp .env .env.bak; echo postgres abc DEBUG=true > x; {then}", **WT)
    home.until_idle()
    assert ".env.bak: it holds a secret" in home.run("card.land", "job")
    assert project.files_on("main") == {"README", "a.txt", "b.txt", "x"}


def test_a_placeholder_that_the_project_tracks_is_no_secret(home, project):
    example = "SECRET_KEY=dev-only-0123456789abcdef\nPOSTGRES_PASSWORD=app\n"
    project.commit({".env.example": example})
    project.write({".env": f"{ENV}{example}OTHER_PASSWORD=app\n"})
    work = "cat .env.example | tee docs.md; tail -1 .env >> .env.example"
    home.card("job", run=work, body="It is dev-only-0123456789abcdef.", **WT)
    home.until_idle()
    assert example in home.run("card.log", "job")
    home.run("card.land", "job")
    assert project.show("main", "docs.md") == example.strip()
    assert project.show("main", ".env.example").endswith("OTHER_PASSWORD=app")


def test_a_worktrees_copy_stays_secret_when_the_project_gets_a_new_password(home, project):
    home.card("job", run=f"{LOAD}; echo is $DB_PASSWORD; false", failure_limit=1, **WT)
    home.until_idle()
    project.write({".env": "DB_PASSWORD=other333\n"})
    home.run("card.unblock", "job")
    home.until_idle()
    assert len(home.outcomes("job")) > 1 and "hunter22" not in home.git("log", "--patch")


@pytest.mark.parametrize("then", ["true", "git add -A; git commit -m all"])
def test_a_secret_in_a_name_a_link_or_an_lfs_file_does_not_land(home, project, then):
    project.git("lfs", "install", "--local")
    project.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"})
    leaks = "touch $DB_PASSWORD.txt; ln -s $DB_PASSWORD link; echo $DB_PASSWORD > dump.bin"
    home.card("job", run=f"{LOAD}; {leaks}; echo fine > x.bin; {then}", **WT)
    home.until_idle()
    said = home.run("card.diff", "job") + last_run(home, "job")["error"]
    assert project.files_on("hermit/job") == {".gitattributes", "a.txt", "b.txt", "x.bin"}
    assert "[redacted].txt: its name holds a secret" in said
    for name in ("[redacted].txt", "link", "dump.bin"):
        assert f"{name} holds a secret (from DB_PASSWORD)" in said
    assert "hunter22" not in said + history(project) + home.git("log", "--patch")


@pytest.mark.parametrize("name", ["a.txt", "new.py", ".env.example"])
@pytest.mark.parametrize("then", ["true", "git add -A; git commit -m all"])
def test_work_that_holds_a_secret_fails_its_check_and_nothing_lands(home, project, name, then):
    work = f"{LOAD}; echo $DB_PASSWORD >> {name}; echo uses >> b.txt; {then}"
    home.card("job", run=work, land=True, failure_limit=1, **WT)
    home.until_idle()
    error = last_run(home, "job")["error"]
    assert home.outcomes("job") == ["verify_failed"] and home.folder("job") == "blocked"
    assert f"{name} holds a secret (from DB_PASSWORD)" in error and "`not_secret`" in error
    home.run("card.complete", "job")
    home.until_idle()
    assert f"{name} holds a secret" in home.refusal("card.land", "job")
    assert project.show("main", "b.txt") == "b" and "hunter22" not in history(project)


def test_a_worker_is_told_which_file_holds_a_secret_and_its_mended_work_lands(home, project):
    script = f"""{LOAD}
    if grep -q 'a.txt holds a secret (from DB_PASSWORD)' $HERMIT_BRIEF; then echo getenv > a.txt
    else echo $DB_PASSWORD > a.txt; echo uses > b.txt; fi; {COMPLETE}"""
    home.script_profile("coder", script)
    home.card("job", assignee="coder", land=True, **WT)
    home.until_idle()
    file = home.file_of("job")
    file.write_text(f"body: Take it out.\n{file.read_text()}")
    home.run("card.unblock", "job")
    home.until_idle()
    assert (project.show("main", "a.txt"), project.show("main", "b.txt")) == ("getenv", "uses")
    assert "hunter22" not in history(project)


def test_a_variable_that_the_config_calls_no_secret_lands_and_stays_readable(home, project):
    project.write({".env": f"{ENV}THEME_KEY=dark-2024\n"})
    home.write("state/secrets.env", "BUCKET=assets-of-the-shop-2024\n")
    home.profile("shell", kind="shell", pass_env=["BUCKET"])
    work = f"{LOAD}; echo $THEME_KEY $BUCKET | tee a.txt; echo $DB_PASSWORD"
    home.card("job", run=work, land=True, failure_limit=1, **WT)
    home.until_idle()
    assert "a.txt holds a secret (from BUCKET, THEME_KEY)" in last_run(home, "job")["error"]
    assert "`not_secret`" in home.refusal("card.add", "x", "--run", "echo dark-2024")
    home.run("config.set", "not_secret", "THEME_KEY,BUCKET")
    home.run("card.unblock", "job", "--reply", "dark-2024 is fine")
    home.until_idle()
    assert project.show("main", "a.txt") == "dark-2024 assets-of-the-shop-2024"
    assert "dark-2024 is fine" in home.run("card.show", "job")
    assert "hunter22" not in home.git("log", "--patch")


def test_typed_text_is_cleared_of_the_secrets_that_a_cards_own_copy_brings(home, project):
    project.write({"out/a/b/one.ini": "password = first111\n", "out/two.ini": "token = second22\n"})
    home.card("job", assignee="human", copy=["**/one.ini"])
    home.until_idle()
    home.run("card.comment", "job", "is it first111?")
    home.write("board/triage/saved.yaml", "title: second22\ncopy: [out/two.ini]\n")
    home.until_idle()
    assert "saved.yaml:1: this line holds a secret" in home.attempt("board.check").out
    assert not {"first111", "second22"} & set(re.findall(r"\w+", home.git("log", "--patch")))


@pytest.mark.parametrize("then", ["true", "git add -A", "git commit -am merged"])
def test_a_conflict_that_is_resolved_with_a_secret_goes_back_to_its_worker(home, project, then):
    script = f"""{LOAD}
    if grep -q $DB_PASSWORD a.txt; then echo both > a.txt
    elif grep -q '<<<' a.txt; then echo both $DB_PASSWORD > a.txt; {then}
    else echo mine > a.txt; fi; {COMPLETE}"""
    home.script_profile("coder", script)
    home.card("first", run="echo first > a.txt", **WT)
    home.card("second", run="echo second > a.txt", **WT)
    home.card("job", assignee="coder", parents=["first", "second"], **WT)
    home.until_idle()
    assert "a.txt was resolved with a secret" in home.json("card.runs", "job")[0]["error"]
    home.run("card.land", "job")
    assert project.show("main", "a.txt") == "both" and "hunter22" not in history(project)


def test_a_file_that_has_always_held_a_secret_can_be_changed(home, project):
    home.write("state/secrets.env", "OLD=made-up-0123456789abcdef\n")
    project.commit({"a.txt": "made-up-0123456789abcdef\n"})
    home.card("job", run="echo more >> a.txt", **WT)
    home.until_idle()
    assert project.show("hermit/job", "a.txt").endswith("more")


@pytest.mark.parametrize("landing", ["merge", "squash", "rebase"])
def test_a_message_from_before_a_value_was_a_secret_lands_redacted(home, project, landing):
    work = "touch y; git add y; git commit -m 'Try later-0123'; touch x"
    home.card("job", title="Use later-0123", run=work, landing=landing, **WT)
    home.until_idle()
    home.write("state/secrets.env", "NEW_TOKEN=later-0123\n")
    home.run("card.land", "job")
    assert project.subjects("main")[-1].endswith("Use [redacted]")
    assert "later-0123" not in project.git("log", "main")


def on_a_side_branch(home, work, **fields):
    """Run a card whose unconfined worker commits on a branch of its own, and merges that."""
    home.profile("shell", kind="shell", sandbox="off")
    merge = "git checkout -q -; git merge --no-ff --no-edit side"
    home.card("job", run=f"{LOAD}; git checkout -qb side; touch x; {work}; {merge}", **WT, **fields)
    home.until_idle()


@pytest.mark.parametrize(
    ("work", "landing", "cause"),
    [
        ("cp .env bak; git add -A; git commit -m s", "merge", "a secret (from DB_PASSWORD) to bak"),
        ("git add -A; git commit -m $DB_PASSWORD", "merge", "in its message"),
        ('git add -A; git commit -m s --author "$DB_PASSWORD <a@b>"', "merge", "author"),
        ("git add -A; GIT_COMMITTER_NAME=$DB_PASSWORD git commit -m s", "merge", "committer"),
        ("truncate -s 30M big; git add -A; git commit -m s", "merge", "brings big"),
        ("truncate -s 30M big; git add -A; git commit -m s", "squash", "brings big"),
    ],
)
def test_what_a_merged_side_branch_brings_is_screened(home, project, work, landing, cause):
    before = project.git("rev-parse", "main")
    on_a_side_branch(home, work, landing=landing)
    assert cause in home.refusal("card.land", "job")
    assert project.git("rev-parse", "main") == before


def test_what_a_remote_has_already_lands(home, project):
    on_a_side_branch(home, "truncate -s 30M big; cp .env bak; git add -A; git commit -m s")
    project.git("update-ref", "refs/remotes/origin/side", "side")
    home.run("card.land", "job")
    assert {"big", "bak"} <= project.files_on("main")


def test_a_secret_in_an_author_or_a_committer_lands_redacted(home, project):
    one = 'touch x; git add x; git commit -m x --author "$DB_PASSWORD <$DB_PASSWORD@b>"'
    two = "touch y; git add y; GIT_COMMITTER_NAME=$DB_PASSWORD git commit -m y"
    home.card("job", run=f"{LOAD}; {one}; {two}", **WT)
    home.until_idle()
    home.run("card.land", "job")
    assert "hunter22" not in project.git("log", "--all", "--format=fuller")


@pytest.mark.parametrize("password", ["hunter22", "sunshine"])
def test_a_password_that_the_project_has_committed_stays_out_of_the_home(home, project, password):
    project.write({".env": f"DB_PASSWORD={password}\n"})
    project.commit({"compose.yml": f"DB_PASSWORD: {password}\n"})
    home.card("job", run="cat compose.yml | tee other.yml", land=True, **WT)
    home.until_idle()
    home.run("card.add", f"Use {password}", "--assignee", "human")
    assert password not in home.git("log", "--patch") + home.run("card.log", "job")
    assert "other.yml" in project.files_on("main")


@pytest.mark.parametrize("leak", ["echo $DB_PASSWORD > out", "tar czf out .env"])
def test_a_command_whose_work_holds_a_secret_is_blocked_and_runs_once(home, project, leak):
    home.card("job", run=f"{LOAD}; echo paid >> paid; {leak}", land=True, **WT)
    home.until_idle()
    assert home.outcomes("job") == ["verify_failed"] and home.folder("job") == "blocked"
    assert "out holds a secret (from DB_PASSWORD)" in home.json("card.why", "job")["cause"]
    home.run("card.unblock", "job")
    home.until_idle()
    assert home.folder("job") == "blocked"
    Path(last_run(home, "job")["workspace"], "out").unlink()
    home.run("card.unblock", "job", "--reply", "I deleted it")
    home.until_idle()
    assert project.show("main", "paid") == "paid"


def test_a_branch_or_a_stash_that_is_set_aside_keeps_no_secret(home, project):
    home.profile("shell", kind="shell", sandbox="on")
    side = (
        "git checkout -qb side; cp .env bak; touch x; git add -A; git commit -m s; git checkout -"
    )
    home.card("job", run=f"{side}; cp .env other; touch y; git stash -u", **WT)
    home.until_idle()
    refs = project.git("for-each-ref", "--format=%(refname)", "refs/hermit/aside").split()
    assert len(refs) == 2 and "x" in project.files_on(refs[0])
    assert "hunter22" not in history(project)


def test_hermits_own_words_and_paths_stay_readable(home, user):
    project = Project(user / "shop2024")
    project.write({".env": "DB_PASSWORD=shop2024\nMAIL_PASSWORD=review\n"})
    home.configure(project=str(project.root), copy=[".env"])
    home.card("job", run="cat .env; touch x", review=True, **WT)
    home.until_idle()
    assert home.run("card.why", "job").startswith("review: ")
    assert str(project.root) in home.run("config.get", "project")
    assert "DB_PASSWORD=[redacted]\nMAIL_PASSWORD=[redacted]" in home.run("card.log", "job")
