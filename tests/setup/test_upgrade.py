"""A home moves to a later Hermit with all that its user did, and a watcher moves with the code."""

import json
import shutil
import subprocess
import sys
from collections import Counter

import psutil
import pytest

import hermit
from hermit.model.cards.events import Status
from hermit.model.proposals.proposal import ProposalStatus
from hermit.packs import sources
from hermit.setup.hatch import starter_files
from hermit.setup.upgrade import migrations
from hermit.setup.upgrade.migrations import Migration
from hermit.store import home_version
from hermit.store.home import Home
from hermit.store.local import outbox
from hermit.store.local.watcher_status import WatcherStatusFiles
from hermit.system.programs import python_command
from tests.support.hand_edits import append, change, step_until_in
from tests.support.rig import CHECKOUT, PATIENCE, TempHome, is_alive, run_here, wait_for

CLAUDE, SHELL = "state/profiles/claude.yaml", "state/profiles/shell.yaml"
NEWER = [
    "format: 2\ndispatchers: [a, b]\ngrants: {daily: 3}\n",
    'format: 1\nversion: "99.0"\nhosts: [far]\n',
    "\ufeffformat: 10\r\n",
]


def cloned(bundle, user):
    root = user / "shop/.hermit"
    subprocess.run(
        ["git", "clone", "-q", CHECKOUT / f"tests/support/homes/{bundle}.bundle", root], check=True
    )
    return TempHome(root)


def text(home, path):
    return (home.root / path).read_text()


def fates(told):
    return {each["path"]: each["fate"] for each in told["files"]}


def is_due(home):
    findings = json.loads(home.attempt("doctor", "--quick", "--json").out)["findings"]
    return any(each["fix"] == "hermit upgrade" for each in findings)


def untouched_state(home):
    return home.git("rev-parse", "HEAD"), home.git("status", "--porcelain", "--ignored", "-uall")


@pytest.fixture
def release(monkeypatch):
    """Installs a later Hermit, whose templates have these words replaced."""

    def install(changes=(), version="0.99.0"):
        def altered(files):
            for path, old, new in changes:
                if path in files:
                    assert old.encode() in files[path]
                    files[path] = files[path].replace(old.encode(), new.encode(), 1)
            return files

        templates, beside = starter_files.templates, starter_files.templates_beside
        monkeypatch.setattr(starter_files, "templates", lambda *a, **k: altered(templates(*a, **k)))
        monkeypatch.setattr(starter_files, "templates_beside", lambda: altered(beside()))
        monkeypatch.setattr(hermit, "__version__", version)

    return install


def test_a_new_home_is_up_to_date(home):
    before = untouched_state(home)
    assert "up to date" in home.run("upgrade")
    assert untouched_state(home) == before
    assert not is_due(home)


def test_one_commit_brings_the_new_templates_and_keeps_what_the_user_did(home, release):
    change(home.root / CLAUDE, "model: sonnet", "model: opus")
    change(home.root / SHELL, "Runs the", "Executes the")
    append(home.root / "tasks.py", "# Mine.\n")
    append(home.root / "state/.gitignore", "*.mine\n")
    home.write("schemas/card.schema.json", "{}")
    release(
        [
            (CLAUDE, "mcp_servers]", "mcp_servers, hooks]"),
            (SHELL, "/bin/sh", "a shell"),
            ("tasks.py", "Hermit's commands", "The commands"),
            ("state/.gitignore", "/*secrets*", "/*secrets*\nkeys"),
            ("state/HEARTBEAT.md", "For example", "Such as"),
            ("state/routines/reflection.yaml", "0 7", "0 6"),
        ]
    )
    before, commits = untouched_state(home), len(home.subjects())
    shown = home.json("upgrade", "--dry-run")
    assert is_due(home) and untouched_state(home) == before
    assert fates(shown) == {
        **dict.fromkeys((CLAUDE, "tasks.py", "state/.gitignore"), "merged"),
        SHELL: "conflict",
        "state/HEARTBEAT.md": "updated",
        "state/routines/reflection.yaml": "kept",
    }

    told = home.run("upgrade")
    assert "+description: Runs the card's `run` with a shell." in told and "1 conflict" in told
    assert "model: opus" in text(home, CLAUDE) and "hooks]" in text(home, CLAUDE)
    assert "Executes the card's `run` with /bin/sh" in text(home, SHELL)
    assert "The commands" in text(home, "tasks.py") and "# Mine." in text(home, "tasks.py")
    assert not (home.root / "state/routines/reflection.yaml").exists()
    edits = [f"{path}: edited" for path in ("state/.gitignore", CLAUDE, "tasks.py")]
    assert home.subjects()[commits:] == [*edits, "home: upgraded, to 0.99.0"]

    home.step()
    home.assert_sound()
    before = untouched_state(home)
    assert home.json("upgrade")["due"] is False
    assert untouched_state(home) == before and not is_due(home)


def test_what_hatch_filled_in_survives_and_a_shared_repository_keeps_its_own(user, release):
    own = {"tasks.py": starter_files.TASKS, "package.json": '{"scripts": {"test": "true"}}'}
    subprocess.run(["git", "init", "-q", user / "shop"], check=True)
    home = TempHome(user / "shop")
    for path, content in own.items():
        home.write(path, content)
    home.git("add", ".")
    home.git("commit", "-m", "Start")
    flags = ("--here", "--yes", "--agent", "codex", "--max-workers", "2", "--name", "the cook")
    assert run_here("hatch", "--path", home.root, *flags).status == 0
    home.write("staged.txt", "mine")
    home.git("add", "staged.txt")
    coder, before = starter_files.CODER_FILE, home.json("profile.show", "coder")
    release(
        [
            ("tasks.py", "Hermit's commands", "The commands"),
            ("state/config.yaml", "Every key is optional", "No key is needed"),
            ("state/OPERATOR.md", "What you write", "All that is"),
            (coder, "Changes the project's code", "Changes the project's\n  code"),
        ]
    )
    expected = dict.fromkeys(("state/config.yaml", "state/OPERATOR.md", coder), "merged")
    assert fates(home.json("upgrade")) == expected
    assert home.json("profile.show", "coder") == before and "\nverify: " in text(home, coder)
    assert home.json("config.get", "max_workers")["value"] == 2
    assert "the cook" in text(home, "state/OPERATOR.md")
    assert text(home, "tasks.py") == starter_files.TASKS
    assert home.git("status", "--porcelain") == "A  staged.txt"


def test_with_its_pristine_copies_deleted_no_file_of_a_home_is_replaced(home):
    change(home.root / CLAUDE, "compact_at: 65", "compact_at: 50")
    home.git("rm", "-rq", "state/shipped")
    home.git("commit", "-qam", "Tidy up")
    found = fates(home.json("upgrade"))
    assert set(found.values()) == {"kept"}
    assert found[CLAUDE] == found["state/routines/reflection.yaml"] == "kept"
    assert "compact_at: 50" in text(home, CLAUDE) and not is_due(home)


def test_a_template_that_became_a_link_is_left_alone(home, user, release):
    (home.root / "tasks.py").rename(user / "tasks.py")
    (home.root / "tasks.py").symlink_to(user / "tasks.py")
    release([("tasks.py", "Hermit's commands", "The commands")])
    assert fates(home.json("upgrade")) == {"tasks.py": "kept"}
    assert (home.root / "tasks.py").is_symlink() and text(home, "tasks.py") == starter_files.TASKS


def test_migrations_run_in_order_and_once_after_hand_edits_are_committed(home, monkeypatch):
    def renaming(old, new):
        return lambda files: {path: data.replace(old, new) for path, data in files.items()}

    def moving(files):
        return {path.replace("raw/note", "compiled/note"): data for path, data in files.items()}

    table = (
        Migration(1, "long done", renaming(b"x-one", b"x-wrong")),
        Migration(2, "one is two", renaming(b"x-one", b"x-two")),
        Migration(3, "two is three", renaming(b"x-two", b"x-three")),
        Migration(4, "notes move", moving),
    )
    monkeypatch.setattr(migrations, "MIGRATIONS", table)
    for module in (home_version, sys.modules["hermit.store.scan.home_state"]):
        monkeypatch.setattr(module, "FORMAT", 4)
    home.card("draft", "triage", **{"x-one": "kept"})
    home.write("state/knowledge/raw/note.md", "A note.\n")

    assert [each["format"] for each in home.json("upgrade")["migrations"]] == [2, 3, 4]
    assert "x-three: " in home.file_of("draft").read_text()
    assert "x-one: " in home.git("show", "HEAD~:board/triage/draft.yaml")
    assert home.git("show", "HEAD~:state/knowledge/raw/note.md") == "A note."
    assert text(home, "state/knowledge/compiled/note.md") == "A note.\n"
    assert "format: 4" in text(home, "state/home.yaml")
    home.assert_sound()
    assert home.json("upgrade")["due"] is False


def test_each_format_after_the_first_has_its_migration():
    assert [each.format for each in migrations.MIGRATIONS] == [*range(2, home_version.FORMAT + 1)]


def test_a_built_in_pack_with_a_newer_version_is_named(home, user, monkeypatch):
    home.run("pack.new", user / "built-in/garden")
    monkeypatch.setattr(sources, "BUILT_IN", user / "built-in")
    home.run("pack.add", "garden", "--yes")
    assert home.json("upgrade")["packs"] == []
    change(user / "built-in/garden/pack.yaml", 'version: "0.1"', 'version: "0.10"')
    assert "0.10 is here: hermit pack.update garden" in home.run("upgrade")


@pytest.mark.parametrize("record", NEWER)
def test_a_newer_home_is_refused_untouched(home, record):
    home.write("state/home.yaml", record)
    home.card("job", run="true")
    before = untouched_state(home)
    commands = (
        *("upgrade", "upgrade --dry-run", "status", "pause", "card.add x", "recall x", "board.gc"),
        *("watcher.run", "watcher.start", "watcher.ensure", "home.takeover", "board.undo"),
        *("config.set max_workers 1", "hatch --yes --max-workers 1", "doctor --update-schemas"),
    )
    for command in commands:
        assert "install a newer Hermit" in home.refusal(*command.split()), command
    assert "install a newer Hermit" in home.attempt("doctor").out
    assert untouched_state(home) == before


def open_whole(home):
    assert home.problems() == []
    cards = home.json("board.show", "--all")["cards"]
    assert {card["status"] for card in cards} == set(Status)
    report = home.json("card.show", "report")
    assert [each["event"] for each in report["events"]][-1] == "completed"
    assert "# A comment of my own." in home.file_of("report").read_text()
    outcomes = Counter(each["outcome"] for each in home.json("session.list"))
    assert outcomes == {"completed": 5, "landed": 1, "failed": 2, "blocked": 1, None: 1}
    assert home.json("cost.show", "--since", "2026-01-01")["total"]["cost_usd"] == 0.25
    assert {each["status"] for each in home.json("proposal.list")} == set(ProposalStatus)
    assert len(home.json("knowledge.list", "--all")) == 2
    assert home.json("recall", "smoke test")[0]["id"] == "deploying"
    assert {"backup", "garden-hello"} <= {each["name"] for each in home.json("routine.list")}
    assert [each["name"] for each in home.json("watch.list")] == ["invoices"]
    assert [each["name"] for each in home.json("pack.list") if each["installed"]] == ["garden"]
    assert "the key was refused" in home.run("profile.list")
    assert "Moving house" in home.run("status")
    assert home.json("board.tail", "--limit", "500")[0]["event"] == "hatched"


@pytest.mark.parametrize("upgraded", [False, True])
def test_the_format_1_home_opens_whole_and_works(user, release, upgraded):
    with cloned("format-1", user) as home:
        if upgraded:
            release()
            home.run("upgrade")
            assert home.subjects()[-1] == "home: upgraded, to 0.99.0"
        open_whole(home)
        home.run("home.takeover", "--force")
        home.run("resume")
        home.run("card.approve", "reviewed")
        step_until_in(home, "child", "done")
        assert home.json("card.runs", "child")[0]["summary"].strip() == "after"


class Installed:
    """A copy of the package, which a test may change under the processes that run on it."""

    def __init__(self, folder):
        self.package = folder / "hermit"
        shutil.copytree(CHECKOUT / "hermit", self.package)
        # Or its programs would find the checkout first.
        change(self.package / "system/programs.py", "path.append(", "path.insert(0, ")
        change(self.package / "watcher/new_code.py", "QUIET = 10.0", "QUIET = 0.3")
        change(self.package / "watcher/loop.py", "RESCAN_EVERY = 30.0", "RESCAN_EVERY = 0.5")
        code = f"import sys; sys.path.insert(0, {str(folder)!r}); import hermit.__main__ as m"
        self.program = [sys.executable, "-P", "-c", f"{code}; m.main()"]


def test_a_watcher_restarts_on_new_code_once_that_works_and_its_workers_go_on(home, user):
    installed, presence, log = (
        Installed(user / "site"),
        WatcherStatusFiles(home.private),
        user / "log",
    )
    for name in ("early", "late"):
        home.card(name, run=f"touch ~/{name}; until test -e ~/end-{name}; do sleep 0.05; done")
    with open(log, "w") as output:
        watcher = home.spawn("watcher.run", program=installed.program, stdout=output)
    wait_for(lambda: (user / "early").exists() and (user / "late").exists(), "the workers")
    first = presence.running()

    # Half-way through an install, nothing of the supervisor's is there.
    (installed.package / "supervisor").rename(user / "supervisor")
    trouble = wait_for(lambda: presence.running().trouble, "the watcher to say so")
    assert "No module named 'hermit.supervisor'" in trouble and "no card starts" in trouble
    wait_for(lambda: trouble in [each.text for each in outbox.notices(Home.at(home.root))])
    home.card("waiting", "ready", run="true")
    wait_for(lambda: "waiting: created" in log.read_text(), "the card to be taken")
    (user / "end-early").touch()
    home.wait_until_in("early", "done")
    assert home.events("waiting") == ["created"]
    supervisors = [each.pid for each in psutil.Process(watcher.pid).children()]

    def has_restarted():
        assert presence.running(), "cron's check would have started a second watcher"
        return "guarding" in log.read_text()

    change(installed.package / "watcher/loop.py", 'f"watching ', 'f"guarding ')
    (user / "supervisor").rename(installed.package / "supervisor")
    wait_for(has_restarted, "the new code")
    check = [*python_command("hermit.watcher.check", stdlib_only=True), home.private, home.root]
    subprocess.run(check, check=True)
    assert (presence.running().pid, presence.running().trouble) == (first.pid, None)
    home.wait_until_in("waiting", "done")
    assert home.folder("late") == "running"
    (user / "end-late").touch()
    home.wait_until_in("late", "done")
    assert [home.outcomes(id) for id in ("early", "late", "waiting")] == [["completed"]] * 3
    wait_for(lambda: not any(map(psutil.pid_exists, supervisors)), "the old ones to be reaped")

    # A pull brings a later version's home.
    home.write("state/home.yaml", NEWER[0])
    wait_for(lambda: "newer Hermit" in (presence.running().trouble or ""), "the refusal")
    assert home.git("status", "--porcelain") == " M state/home.yaml"
    assert log.read_text().count("restarting on new code") == 1 and is_alive(watcher.pid)
    watcher.terminate()
    assert watcher.wait(PATIENCE) == 0 and not presence.running()


def test_a_supervisor_has_all_of_the_guard_before_its_agent_starts():
    code = "import sys, hermit.supervisor.main as m; m.import_ahead(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=CHECKOUT, text=True).split()
    guard = CHECKOUT.glob("hermit/supervisor/guard/[a-z]*.py")
    assert {"psutil", *(f"hermit.supervisor.guard.{file.stem}" for file in guard)} <= {*loaded}
