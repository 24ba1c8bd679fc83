"""One home works on several repositories, and keeps each one's settings to itself."""

import pytest

from tests.support.project import COMPLETE, Project, answering, brief_of, last_run


@pytest.fixture
def shop(home, user):
    return Project(user / "shop", {"shop.txt": "shop\n", ".gitignore": ".env\n"})


@pytest.fixture
def docs(home, user, shop):
    docs = Project(user / "docs", {"docs.txt": "docs\n", ".gitignore": ".env\n"})
    projects = {
        "shop": {"path": "~/shop", "verify": "test -e shop.txt"},
        "Docs": {"path": "~/docs", "verify": "test -e docs.txt", "landing": "squash"},
    }
    home.configure(project="shop", projects=projects)
    return docs


def test_a_card_works_is_checked_and_lands_in_the_project_that_it_names(home, shop, docs):
    home.profile("writer", kind="shell", project="docs")
    home.card("a", run="touch a", project="DOCS", land=True)
    home.card("b", run="touch b", assignee="writer", land=True)
    home.card("c", run="touch c", workspace="worktree", land=True)
    home.card("d", run="true")
    home.until_idle()

    assert docs.files_on("main") == {"docs.txt", "a", "b"}
    assert shop.files_on("main") == {"shop.txt", "c"}
    checks = [home.json("card.runs", id)[0]["verify"] for id in "abcd"]
    assert checks == ["test -e docs.txt", "test -e docs.txt", "test -e shop.txt", None]
    listed = home.json("board.show", "--project", "docs")["cards"]
    assert sorted((each["id"], each["project"]) for each in listed) == [
        ("a", "docs"),
        ("b", "docs"),
    ]
    assert "did you mean" in home.refusal("board.show", "--project", "doc")


@pytest.mark.long
def test_a_routines_cards_work_in_the_project_that_it_names(home, shop, docs):
    home.write("state/routines/r.yaml", "every: 1h\nrun: touch r\nproject: docs\nland: true\n")
    home.step()
    home.run("routine.run", "r")
    home.until_idle()

    assert "r" in docs.files_on("main") and "r" not in shop.files_on("main")


def test_what_the_config_and_a_profile_say_of_code_holds_in_no_other_project(home, user, shop):
    docs = Project(user / "docs")
    home.configure(project="~/shop", setup="echo shop", base="main", copy=[".env"])
    home.configure(projects={"docs": {"path": "~/docs"}})
    home.script_profile("coder", COMPLETE, workspace="worktree", verify="test -e shop.txt")
    home.profile("local", kind="shell", workspace=str(shop.root), verify="test -e shop.txt")
    home.card("named", assignee="coder", project="docs")
    home.card("inside", assignee="coder", workspace=str(docs.root))
    home.card("led", assignee="local", project="docs", run="test -e a.txt")
    home.card("own", assignee="coder", project="shop")
    home.until_idle()

    runs = {id: last_run(home, id) for id in ("named", "inside", "led", "own")}
    assert {run["outcome"] for run in runs.values()} == {"completed"}
    assert [id for id, run in runs.items() if run["verify"]] == ["own"]
    assert "echo shop" not in home.run("card.log", "named")


def test_an_unknown_project_is_a_problem_and_nothing_runs(home, docs):
    home.card("x", run="true", project="doc")
    home.profile("lost", kind="shell", project="nowhere")
    home.card("y", run="true", assignee="lost")
    home.write("state/routines/r.yaml", "every: 1h\nrun: 'true'\nproject: nowhere\n")
    home.until_idle()

    assert home.outcomes("x") == home.outcomes("y") == []
    problems = {each["path"]: each for each in home.problems()}
    assert "no project doc (did you mean docs?)" in problems["board/todo/x.yaml"]["message"]
    assert problems["state/routines/r.yaml"]["line"] == 3
    assert "no project nowhere" in home.why("y")["cause"]
    assert "no project doc" in home.refusal("card.add", "Z", "--project", "doc")
    assert "not in `projects`" in home.refusal("config.set", "project", "shp")


def test_a_card_that_has_run_keeps_its_project_when_the_default_changes(home, shop, docs):
    home.card("x", run="touch x", workspace="worktree")
    home.until_idle()
    home.run("config.set", "project", "docs")
    home.run("card.land", "x")

    assert "x" in shop.files_on("main") and "x" not in docs.files_on("main")


@pytest.mark.long
def test_a_card_with_work_cannot_move_to_another_project(home, shop, docs):
    home.profile("local", kind="shell", workspace=str(docs.root))
    home.card("x", run="touch x", project="shop")
    home.card("y", run="touch y", workspace="worktree")
    home.until_idle()
    home.run("card.edit", "y", "--project", "shop")
    home.run("card.edit", "y", "--project", "", "--workspace", "")
    for command in (
        ("card.edit", "x", "--project", "docs"),
        ("card.edit", "x", "--workspace", str(docs.root)),
        ("card.assign", "y", "local"),
    ):
        assert "has work in the project shop" in home.refusal(*command)

    file = home.file_of("x")
    file.write_text(file.read_text().replace('project: "shop"', "project: docs"))
    home.until_idle()
    (problem,) = home.problems()
    assert "has work in the project shop" in problem["message"]
    assert file.read_text().splitlines()[problem["line"] - 1] == "project: docs"
    assert home.json("card.diff", "x")["created"] == ["x"]
    assert "has work in the project shop" in home.refusal("card.land", "x")
    home.until_idle()
    assert "x" not in shop.files_on("main") | docs.files_on("main")

    home.run("card.edit", "x", "--project", "shop")
    home.until_idle()
    assert "x" in shop.files_on("main") and home.problems() == []


@pytest.mark.long
def test_a_card_that_changed_nothing_moves_and_takes_the_other_projects_base(home, shop, docs):
    docs.git("branch", "-m", "trunk")
    home.card("x", run="test -e docs.txt && touch x", project="shop", land=True, failure_limit=1)
    home.until_idle()
    home.run("card.edit", "x", "--project", "docs")
    home.run("card.unblock", "x")
    home.until_idle()

    assert docs.files_on("trunk") == {"docs.txt", "x"}


@pytest.mark.long
def test_a_running_card_cannot_move_to_another_project(home, user, docs):
    home.card("x", run=f"touch x; until test -e {user}/go; do sleep 0.1; done", project="shop")
    home.step()

    assert "has work in the project shop" in home.refusal("card.edit", "x", "--project", "docs")
    (user / "go").touch()
    home.until_idle()


def test_a_child_reads_the_summary_and_diff_of_a_parent_in_another_project(home, user, shop, docs):
    api = "echo 'GET /orders' > api.txt; hermit worker.complete --summary 'Added orders'"
    home.script_profile("coder", api)
    home.script_profile("writer", f"touch page; {COMPLETE}")
    home.card("api", assignee="coder", project="shop")
    home.card("page", assignee="writer", project="docs", parents=["api"], land=True)
    home.card("last", run="test -e api.txt", project="shop", parents=["page"])
    home.until_idle()

    brief = brief_of(home, user, home.json("card.runs", "page")[0])
    assert "> Added orders" in brief and "> +GET /orders" in brief
    assert docs.files_on("main") == {"docs.txt", "page"}
    assert home.outcomes("last") == ["completed"]
    assert home.why("api")["code"] == "not_landed"


def test_a_plan_spans_projects_and_each_piece_has_its_own_settings(home, user, shop, docs):
    pieces = [
        {"name": "a", "title": "Code", "assignee": "coder"},
        {"name": "b", "title": "Manual", "assignee": "coder", "project": "docs", "after": ["a"]},
    ]
    home.script_profile("planner", answering({"pieces": pieces}), may_assign=["coder"])
    home.script_profile("coder", f"touch $HERMIT_CARD; {COMPLETE}")
    home.run("config.set", "projects.Docs.description", "The users' manual.")
    home.card("whole", "triage", assignee="coder", project="shop", land=True)
    home.run("card.decompose", "whole", "--assignee", "planner")
    home.until_idle()

    def words(project):
        return {name.partition("-")[0] for name in project.files_on("main")}

    assert words(shop) == {"shop.txt", "code", "whole"}
    assert words(docs) == {"docs.txt", "manual"}
    brief = next(b for b in user.glob(".local/**/brief.md") if "Your answer" in b.read_text())
    assert "this card's is shop" in brief.read_text()
    assert "- shop: no description. Its check is `test -e shop.txt`.\n" in brief.read_text()
    assert "- docs: The users' manual. Its check is `test -e docs.txt`.\n" in brief.read_text()


@pytest.mark.long
def test_a_piece_of_an_issues_plan_does_not_land_in_another_project(home, user, shop, docs):
    (user / "issues").write_text('[{"id": 7, "title": "Export"}]')
    issues = {"command": f"cat {user}/issues", "assignee": "coder", "land": True}
    projects = {"shop": {"path": "~/shop", "issues": issues}, "docs": {"path": "~/docs"}}
    pieces = [{"name": "a", "title": "Code"}, {"name": "b", "title": "Manual", "project": "docs"}]
    home.script_profile("planner", answering({"pieces": pieces}))
    home.script_profile("coder", f"touch $HERMIT_CARD; {COMPLETE}")
    home.configure(projects=projects, max_workers=0)
    home.until_idle()
    home.run("card.decompose", "shop-7", "--assignee", "planner")
    home.configure(max_workers=2)
    home.until_idle()

    piece = home.json("card.show", "manual")
    assert (piece["project"], piece["status"], piece["land"]) == ("docs", "done", False)
    assert home.why("manual")["code"] == "not_landed" and docs.files_on("main") == {"docs.txt"}
    assert "shop-7" in shop.files_on("main")


def test_a_workers_card_stays_in_its_project_unless_the_operator_approves(home, shop, docs):
    create = "hermit worker.create Same --assignee plain; "
    create += "hermit worker.create Other --assignee plain --project shop"
    home.script_profile("maker", f"{create}; {COMPLETE}", may_assign=["plain"])
    home.script_profile("plain", f"test -e docs.txt && {COMPLETE}")
    home.card("x", assignee="maker", project="docs")
    home.until_idle()

    assert home.json("card.show", "same")["status"] == "done"
    assert "the project shop" in home.why("other")["cause"]
    assert home.json("card.show", "other")["verify"] is None


def test_the_secrets_of_every_project_are_redacted(home, shop, docs):
    docs.write({".env": "DB_PASSWORD=correct-horse-battery\n"})
    home.run("card.add", "Uses correct-horse-battery")

    assert "correct-horse" not in home.git("log", "-p")


def test_a_confined_worker_sees_no_other_project_and_shares_no_cache_with_it(home, shop, docs):
    home.profile("confined", kind="shell", sandbox="on")
    for id in ("shop", "docs"):
        look = f"cat {shop.root}/.git/HEAD {docs.root}/.git/HEAD | wc -l; echo $XDG_CACHE_HOME"
        home.card(id, assignee="confined", project=id, run=f"{{ {look}; }} 2>/dev/null")
    home.until_idle()

    first, second = (last_run(home, id)["summary"].split() for id in ("shop", "docs"))
    assert first[0] == second[0] == "1" and first[1] != second[1]


def test_adding_a_project_suggests_its_settings_and_keeps_the_default(home, user, shop):
    home.configure(project="../shop" if home.root.parent == user else str(shop.root))
    Project(user / "My.Docs", {"Makefile": "test:\n\ttrue\n"})

    assert "make test" in home.run("project.add", str(user / "My.Docs"))
    rows = {row["name"]: row for row in home.json("project.list")}
    assert rows["shop"]["default"] and rows["my-docs"]["verify"] == "make test"
    assert home.json("config.get", "projects.my-docs.path")["value"] == "~/My.Docs"
    assert "already" in home.refusal("project.add", str(user / "My.Docs"))
    assert "not a git checkout" in home.refusal("project.add", str(user))
    home.run("project.add", str(shop.root), "--name", "store")
    assert [row["name"] for row in home.json("project.list") if row["default"]] == ["store"]


def test_an_added_project_has_a_line_for_each_key(home, user):
    for name in ("one", "two"):
        home.run("project.add", str(Project(user / name).root))
    home.run("config.set", "projects.two.issues.tags", "a b,c")
    home.run("config.set", "projects.two.landing", "squash")

    text = (home.root / "state/config.yaml").read_text()
    assert 'projects:\n  one:\n    path: "~/one"\n  two:\n    path: "~/two"\n    issues:\n' in text
    assert "\n    landing: squash\n" in text


def test_doctor_tries_each_projects_own_check(home, docs):
    home.script_profile("coder", COMPLETE)
    home.configure(default_profile="coder")
    home.run("config.set", "projects.Docs.verify", "false")

    printed = home.attempt("doctor").out
    assert "in shop: `verify` passes" in printed and "in docs: `verify` exited 1" in printed
