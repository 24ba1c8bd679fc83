"""Making a home, and finding it again."""

import json
import shutil
import stat
import subprocess
import sys
from contextlib import chdir

import pytest

from hermit.setup.hatch import starter_files
from tests.support.rig import TempHome, run_here

OWN_TASKS = "from invoke import task\n\n@task\ndef build(c):\n    print('built')\n"


def git(folder, *arguments):
    identity = ("-c", "user.name=user", "-c", "user.email=user@example.invalid")
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True).strip()


def invoke(folder, *arguments):
    command = [sys.executable, "-m", "invoke", *arguments]
    return subprocess.check_output(command, cwd=folder, text=True)


def hatch(folder, *flags):
    made = run_here("hatch", "--path", folder, "--yes", *flags)
    assert made.status == 0, made.err
    return made.out


def contents(folder):
    """Hermit's locks and caches are no change to a project."""
    paths = (path for path in folder.rglob("*") if ".git/hermit" not in str(path))
    return {path: path.is_file() and path.read_bytes() for path in paths}


def refusal(user, *arguments):
    before = contents(user)
    result = run_here(*arguments)
    assert result.status == 1
    assert contents(user) == before
    (line,) = result.err.splitlines()
    return line


def commit(project, path, text):
    (project / path).parent.mkdir(parents=True, exist_ok=True)
    (project / path).write_text(text)
    git(project, "add", path)
    git(project, "commit", "-m", path)


@pytest.fixture
def project(user):
    git(user, "init", "--quiet", "--initial-branch=trunk", "project")
    commit(user / "project", "README", "A project.\n")
    return user / "project"


@pytest.mark.parametrize("state", ["new", "empty", "just initialised", "left by a killed hatch"])
def test_a_new_or_empty_folder_becomes_its_own_repository_with_no_git_identity(user, state):
    root = user / "deep" / "my home's 100% [é]"
    if state != "new":
        root.mkdir(parents=True)
    if state not in ("new", "empty"):
        git(root, "init", "--quiet")
    if state == "left by a killed hatch":
        (root / "board/todo").mkdir(parents=True)

    assert f"Made a home in {root}\n" in hatch(root)
    assert git(root, "rev-parse", "--show-toplevel") == str(root)
    assert git(root, "log", "--format=%an|%s") == "operator|home: hatched"
    assert git(root, "status", "--porcelain") == ""
    assert len(git(root, "ls-files", "board/*/.gitkeep").splitlines()) == 9
    home = TempHome(root)
    assert home.problems() == []
    assert home.json("watcher.status")["running"] is False
    assert home.json("watcher.status")["installed"] is None


def test_in_a_project_the_home_is_hidden_and_invoke_finds_it(project):
    (project / ".git/info/exclude").write_text("mine")
    hatch(project)

    assert git(project / ".hermit", "rev-parse", "--show-toplevel") == str(project / ".hermit")
    assert json.loads(invoke(project, "board.show", "--json"))["home"] == str(project / ".hermit")
    assert git(project, "status", "--porcelain") == ""
    assert git(project, "log", "--format=%s") == "README"
    assert (project / ".git/info/exclude").read_text() == "mine\n/.hermit/\n/tasks.py\n"
    assert "\nproject: ..\n" in (project / ".hermit/state/config.yaml").read_text()

    shutil.rmtree(project / ".hermit")
    hatch(project)
    assert (project / ".git/info/exclude").read_text() == "mine\n/.hermit/\n/tasks.py\n"


def test_a_folder_with_files_and_no_repository_gets_a_nested_home(user):
    (user / "notes/tasks").mkdir(parents=True)
    (user / "notes/tasks/monday.txt").touch()

    assert starter_files.TASKS_LINE not in hatch(user / "notes")
    assert sorted(path.name for path in (user / "notes").iterdir()) == [
        ".hermit",
        "tasks",
        "tasks.py",
    ]


@pytest.mark.parametrize(
    ("file", "text", "flags"),
    [
        ("tasks.py", OWN_TASKS, []),
        ("tasks.py", OWN_TASKS + "from invoke import Collection\nns = Collection(build)\n", []),
        ("tasks/__init__.py", OWN_TASKS, ["--here"]),
    ],
    ids=["plain", "namespace", "package"],
)
def test_the_line_for_a_projects_own_tasks_adds_hermits_and_hides_none(project, file, text, flags):
    commit(project, file, text)

    assert starter_files.TASKS_LINE in hatch(project, *flags)
    assert git(project, "status", "--porcelain") == ""
    assert (project / file).read_text() == text

    (project / file).write_text(f"{text}{starter_files.TASKS_LINE}\n")
    built, board = invoke(project, "build", "board.show", "--json").splitlines()
    assert (built, json.loads(board)["cards"]) == ("built", [])


def test_a_projects_task_keeps_its_name_when_hermit_has_the_same(project):
    commit(project, "tasks.py", OWN_TASKS.replace("build", "pause") + starter_files.TASKS_LINE)
    hatch(project)
    assert invoke(project, "pause") == "built\n"


@pytest.mark.parametrize("folder", [".", "tools/agent"])
def test_here_shares_the_repository_and_leaves_staged_work_alone(project, folder):
    root = project / folder
    root.mkdir(parents=True, exist_ok=True)
    (project / "README").write_text("Staged.\n")
    git(project, "add", "README")
    hatch(root, "--here")

    with TempHome(root) as home:
        home.card("a", run="true")
        home.until_idle()
        assert home.folder("a") == "done"
    assert git(project, "status", "--porcelain") == "M  README"
    assert git(project, "log", "--reverse", "--format=%s").startswith("README\nhome: hatched\n")
    assert git(project, "branch", "--format=%(refname:short)") == "trunk"


@pytest.mark.parametrize("used", [False, True])
def test_a_home_in_a_projects_subfolder_leaves_its_status_clean(project, used):
    folder = project / "odd [name]*"
    if used:
        commit(project, "odd [name]*/code.py", "")
    hatch(folder)

    assert (folder / (".hermit" if used else "") / ".git").is_dir()
    assert git(project, "status", "--porcelain") == ""


def test_a_home_in_a_linked_worktree_is_hidden_there(user, project):
    git(project, "worktree", "add", "--quiet", user / "linked")
    hatch(user / "linked")
    assert git(user / "linked", "status", "--porcelain") == ""


@pytest.mark.parametrize("flags", [[], ["--here"]])
def test_hatching_twice_changes_nothing(user, project, flags):
    hatch(project, *flags)
    before = contents(user)
    assert "is already a home" in hatch(project)
    assert "is already a home" in hatch(project, "--here")
    assert contents(user) == before


def test_without_a_yes_nothing_is_made(user):
    assert "--yes" in refusal(user, "hatch", "--path", "new")


@pytest.mark.parametrize(
    ("there", "flags", "said"),
    [
        ("board/plan.txt", ["--here"], "board already exists"),
        ("state", ["--here"], "state already exists"),
        ("schemas", ["--here"], "schemas already exists"),
        ("schemas/card.schema.json", ["--here"], "card.schema.json already exists"),
        (".git/index.lock", ["--here"], "index.lock"),
        (".git/MERGE_HEAD", ["--here"], "merge is in progress"),
        (".hermit/another-tools-file", [], ".hermit already exists"),
        (".hermit", [], ".hermit already exists"),
    ],
)
def test_what_is_in_the_way_is_named_and_nothing_is_made(user, project, there, flags, said):
    (project / there).parent.mkdir(exist_ok=True)
    (project / there).touch()
    assert said in refusal(user, "hatch", "--path", project, "--yes", *flags)


def test_a_place_that_cannot_be_a_home_is_refused(user, home):
    (user / "file").touch()
    (user / "plain").mkdir()

    def refused(path, *flags):
        return refusal(user, "hatch", "--yes", "--path", user / path, *flags)

    assert "is a file" in refused("file")
    assert "Not a directory" in refused("file/below")
    assert "git init" in refused("plain", "--here")
    assert "does not exist" in refused("missing", "--here")
    assert "cannot be shown" in refused("two\nlines")
    assert "is a part of the home" in refused("home/board/todo")


@pytest.mark.parametrize("path", ["new/deeper", "project", "project/new"])
def test_a_hatch_whose_commit_fails_leaves_nothing(user, project, monkeypatch, path):
    failing = user / "bin/git"
    failing.parent.mkdir()
    real = shutil.which("git")
    failing.write_text(f'#!/bin/sh\ncase "$*" in *update-ref*) exit 9;; esac\nexec {real} "$@"\n')
    failing.chmod(0o755)
    monkeypatch.setenv("PATH", str(failing.parent), prepend=":")
    assert "git update-ref failed" in refusal(user, "hatch", "--yes", "--path", path)


def test_without_git_nothing_is_made(user, monkeypatch):
    monkeypatch.setenv("PATH", str(user))
    assert "git is not on the PATH" in refusal(user, "hatch", "--yes", "--path", "new")


def test_a_worker_cannot_hatch(user, monkeypatch):
    monkeypatch.setenv("HERMIT_SESSION", "some-session")
    assert "inside a session" in refusal(user, "hatch", "--yes", "--path", "new")


def test_commands_find_their_home_by_hermit_home_or_else_by_walking_up(user, project, monkeypatch):
    def found_from(folder):
        with chdir(folder):
            return json.loads(run_here("board.show", "--json").out)["home"]

    hatch(project)
    hatch(user / "other")
    (project / "src/deep").mkdir(parents=True)
    assert found_from(project / "src/deep") == str(project / ".hermit")
    assert found_from(user / "other/board/todo") == str(user / "other")
    monkeypatch.setenv("HERMIT_HOME", "~/project")
    assert found_from(user / "other") == str(project / ".hermit")


def test_no_home_is_one_clear_line(user, monkeypatch):
    assert refusal(user, "board.show") == (
        f"hermit: there is no home in or above {user}; run `hermit hatch`, or set HERMIT_HOME"
    )
    monkeypatch.setenv("HERMIT_HOME", "nowhere")
    assert "HERMIT_HOME is nowhere, which is not a home" in refusal(user, "watcher.start")


def test_secrets_are_private_and_never_committed_even_without_the_ignore_rule(home):
    assert stat.S_IMODE((home.root / "state/secrets.env").stat().st_mode) == 0o600
    home.write("state/.gitignore", "")
    home.write("state/secrets.env", "KEY=made-up-value\n")
    home.write("state/secrets.env.old", "KEY=made-up-value\n")
    home.card("a", run="true")
    home.until_idle()

    assert home.folder("a") == "done"
    assert "secrets.env" not in home.git("ls-files")
    assert "made-up-value" not in home.git("log", "--patch")


def test_the_settings_in_a_new_config_are_the_defaults_when_uncommented(user):
    home = TempHome.hatch(user / "home")
    lines = (home.root / "state/config.yaml").read_text().splitlines()
    settings = [line[2:] for line in lines[1:] if line[2:3].islower()]
    assert {"max_workers: 4", "settle: 10s", "archive_after: 7d"} <= set(settings)
    home.write("state/config.yaml", "\n".join(settings))
    assert home.problems() == []
