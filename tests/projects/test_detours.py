"""Whatever state a worker leaves git in, the card's earlier work and the base's are kept."""

import pytest

from tests.support.project import COMPLETE, Project, brief_of, last_run
from tests.support.rig import run_here

WT = {"workspace": "worktree"}
COMMIT = 'commit() { echo "$1" > "$1"; git add -A; git commit -qm "Add $1"; }'


@pytest.fixture(params=["off", "on"])
def bot(request, home):
    """Gives a card to a script, which gets the number of its session in `$n`."""

    def run(script, **keys):
        count = "n=$(grep -c 'event: claimed' $HERMIT_HOME/board/*/job.yaml)"
        home.script_profile("bot", f"{COMMIT}; {count}; {script}", sandbox=request.param)
        home.card("job", assignee="bot", **WT, **keys)
        home.until_idle()

    return run


def asides(project):
    return project.git("for-each-ref", "--format=%(refname)", "refs/hermit/aside").split()


@pytest.mark.parametrize(
    "leave",
    ["git bisect start HEAD HEAD~3", "git checkout -q HEAD~2", "git checkout -q --detach release"],
)
def test_only_what_it_changed_on_another_commit_reaches_the_branch(home, project, bot, leave):
    project.git("switch", "-qc", "release")
    project.commit({"of-the-release": "x"})
    project.git("switch", "-q", "main")
    for name in ("one", "two", "three"):
        project.commit({name: name})
    bot(f"commit own; {leave}; commit committed; touch unsaved; {COMPLETE}")
    home.run("card.land", "job")

    added = {"one", "two", "three", "own", "committed", "unsaved"}
    assert project.files_on("main") == {"a.txt", "b.txt", *added}
    assert "is back on hermit/job" in home.json("card.runs", "job")[0]["remarks"][0]


def test_a_change_on_another_commit_that_conflicts_is_set_aside_and_fails(home, project, bot):
    project.commit({"a.txt": "newer\n"})
    bot(f"git checkout -q HEAD~; echo mine > a.txt; {COMPLETE}", failure_limit=1)

    assert home.outcomes("job") == ["verify_failed"]
    assert project.show("hermit/job", "a.txt") == "newer"
    (ref,) = asides(project)
    assert project.show(ref, "a.txt") == "mine" and ref in last_run(home, "job")["error"]


@pytest.mark.parametrize("end", ["exit 1", f"echo both > a.txt; git add -A; {COMPLETE}"])
def test_an_unfinished_rebase_loses_no_commit_and_the_next_worker_is_told(
    home, project, user, bot, end
):
    project.git("switch", "-qc", "other")
    project.commit({"a.txt": "theirs\n"})
    project.git("switch", "-q", "main")
    first = f"echo mine > a.txt; commit one; commit two; git rebase other; {end}"
    bot(f"if [ $n = 1 ]; then {first}; else git status; {COMPLETE}; fi")

    assert home.outcomes("job")[1:] == ["completed"]
    assert project.files_on("hermit/job") == {"a.txt", "b.txt", "one", "two"}
    assert project.show("hermit/job", "a.txt") == "mine"
    brief = brief_of(home, user, last_run(home, "job"))
    assert brief.startswith("# Git was put back") and asides(project)[0] in brief


def test_a_finished_rebase_under_another_name_is_the_cards_work(home, project, bot):
    project.git("switch", "-qc", "other")
    project.commit({"theirs": "x"})
    project.git("switch", "-q", "main")
    bot(f"commit one; git switch -qc mine; git rebase -q other; git rm -q one; {COMPLETE}")

    assert home.outcomes("job") == ["completed"]
    assert project.files_on("hermit/job") == {"a.txt", "b.txt", "theirs"}


def test_markers_from_the_workers_own_conflict_fail_the_check(home, project, bot):
    script = "echo 1 > a.txt; git stash -q; echo 2 > a.txt; git commit -qam Two; git stash pop"
    bot(f"{script}; {COMPLETE}", failure_limit=1)

    assert last_run(home, "job")["error"] == "conflict markers are left in a.txt"
    assert project.show("hermit/job", "a.txt") == "2"


def test_a_landing_is_refused_while_the_operator_has_an_older_commit_checked_out(home, project):
    home.card("job", run="touch x; mkdir out; touch out/keeps-the-worktree", **WT)
    home.until_idle()
    (worktree,) = project.worktrees()
    project.git("checkout", "-q", "HEAD~", at=worktree)
    refused = run_here("card.land", "job")
    assert refused.status == 1 and "git switch hermit/job" in refused.out + refused.err

    project.git("switch", "-q", "hermit/job", at=worktree)
    home.run("card.land", "job")
    assert "x" in project.files_on("main")


def test_what_setup_installed_is_not_committed_and_comes_back_after_git_clean(home, project, bot):
    setup = "mkdir -p .venv/bin; touch .venv/pyvenv.cfg .venv/bin/python"
    home.configure(setup=setup)
    bot(f"commit own; git clean -qfdx; {COMPLETE}", verify="test -f .venv/bin/python")

    assert home.outcomes("job") == ["completed"]
    assert project.files_on("hermit/job") == {"a.txt", "b.txt", "own"}


def test_an_environment_that_the_worker_made_and_committed_does_not_land(home, project, bot):
    make = "mkdir -p env/bin; touch env/pyvenv.cfg env/bin/python env/bin/pip"
    bot(f"{make}; commit own; {COMPLETE}")

    assert project.files_on("hermit/job") == {"a.txt", "b.txt", "own"}
    assert last_run(home, "job")["remarks"][-1].endswith("tools make them again: env")


def test_a_landing_names_a_folder_that_was_taken_for_a_cache(home, project):
    make = "mkdir -p tests/node_modules; touch x tests/node_modules/.package-lock.json"
    home.card("job", run=make, **WT)
    home.until_idle()
    assert "tools make them again: tests/node_modules" in home.run("card.land", "job")


def test_a_hook_finds_the_message_where_git_would_put_it(home, project, bot):
    project.hook("commit-msg", 'grep -q "^fix:" "$(git rev-parse --git-path COMMIT_EDITMSG)"')
    bot(f"touch x; {COMPLETE} --commit-message 'fix: x'")
    assert home.outcomes("job") == ["completed"]


def test_a_child_does_not_inherit_a_base_that_origin_has_renamed(home, user):
    origin = Project(user / "origin")
    origin.git("branch", "-m", "master")
    origin.git("clone", "-q", ".", user / "clone")
    home.configure(project=str(user / "clone"))
    home.card("parent", run="touch x", land=True, **WT)
    home.until_idle()
    origin.git("branch", "-m", "main")
    origin.git("fetch", "-q", "--prune", at=user / "clone")
    home.card("child", run="test -f x && touch y", parents=["parent"], **WT)
    home.until_idle()

    assert "merged into main" in home.run("card.land", "child")
    assert {"x", "y"} <= set(origin.git("ls-tree", "main", at=user / "clone").split())
