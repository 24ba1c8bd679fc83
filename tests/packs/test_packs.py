"""Installing, updating and removing a pack, and what its commands can do."""

import json
import subprocess

import pytest

from hermit.store.home import Home
from hermit.store.secrets.secrets_file import save_secret
from tests.support.agents.messages_api import bash, finish
from tests.support.packs.pack_commands import as_worker, asking, attempt, run

DOOR = '''

@task(for_workers=True, which="The door.")
def unlock(pack: Pack, which: str) -> None:
    """Unlock a door."""
    if pack.is_approved(f"Unlock {which}", "It is the real one."):
        with open(pack.data / "unlocked", "a") as file:
            print(which, file=file)
        print("used", pack.secret("DOOR_TOKEN"))
'''
ROUTINE = "title: Tidy\nevery: 1d\n\n# what\n\nrun: echo one\n\n# how\n\npriority: 1\n"


@pytest.fixture
def pack(home, user):
    folder = user / "house"
    home.run("pack.new", folder)
    (folder / "tasks.py").write_text((folder / "tasks.py").read_text() + DOOR)
    (folder / "routines/tidy.yaml").write_text(ROUTINE)
    save_secret(Home.at(home.root), "DOOR_TOKEN", "made-up-door-token")
    return folder


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_it_shows_what_it_will_install_and_changes_nothing_without_a_yes(home, pack):
    before = home.subjects()
    shown = home.attempt("pack.add", pack)
    assert shown.status == 1 and "add --yes" in shown.err and home.subjects() == before
    assert all(
        words in shown.out for words in ("routines/tidy.yaml", "run: echo one", "runs as you")
    )

    home.run("pack.add", pack, "--yes")
    assert len(home.subjects()) == len(before) + 1
    assert run(home, "house.hello", "--who", "Bo") == "Hello, Bo.\n"
    assert "house.unlock" in run(home, "--list")
    findings = json.loads(home.attempt("doctor", "--quick", "--json").out)["findings"]
    assert [each["message"] for each in findings if each["check"] == "packs"] == [
        "house: it says Hello"
    ]
    home.step()
    assert home.problems() == []
    home.assert_sound()


def test_an_update_from_git_keeps_your_changes_and_shows_a_conflict(home, pack):
    def publish():
        identity = ("-c", "user.name=a", "-c", "user.email=a@example.invalid")
        for words in (("init", "-q"), ("add", "-A"), (*identity, "commit", "-qm", "v")):
            subprocess.run(["git", *words], cwd=pack, check=True)

    publish()
    home.run("pack.add", pack.as_uri(), "--yes")
    tidy, settings = (
        home.root / "state/routines/tidy.yaml",
        home.root / "state/packs/house/settings.yaml",
    )
    edit(tidy, "every: 1d", "every: 2d")
    edit(settings, "Hello", "Hi")
    (home.root / "state/routines/house-hello.yaml").unlink()
    edit(pack / "routines/tidy.yaml", "priority: 1", "priority: 5")
    edit(pack / "routines/house-hello.yaml", "0 9", "0 8")
    edit(pack / "settings.yaml", "Hello", "Greetings")
    (pack / "skills/house/SKILL.md").unlink()
    publish()
    files = {each["path"]: each for each in home.json("pack.update", "house", "--yes")["files"]}

    assert sorted(each["fate"] for each in files.values()) == [
        "conflict",
        "kept",
        "merged",
        "removed",
    ]
    assert "every: 2d" in tidy.read_text() and "priority: 5" in tidy.read_text()
    assert settings.read_text() == "greeting: Hi\n"
    assert "+greeting: Greetings" in files["state/packs/house/settings.yaml"]["missed"]
    assert "up to date" in home.run("pack.update", "house")


def test_removing_it_leaves_what_was_yours_or_what_you_changed(home, pack):
    mine = home.write("state/routines/House-hello.yml", "every: 1h\nrun: echo mine\n")
    home.run("pack.add", pack, "--yes")
    edit(home.root / "state/routines/tidy.yaml", "one", "two")
    home.run("pack.remove", "house")
    home.step()

    assert mine.read_text() == "every: 1h\nrun: echo mine\n"
    assert {r["name"]: r["enabled"] for r in home.json("routine.list")} == {
        "house-hello": True,
        "tidy": False,
    }
    assert (
        home.git("ls-files", "state/packs", "state/shipped/pack-house", "state/skills/house") == ""
    )
    home.assert_sound()


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("pack.yaml", "name: house\nversion: 1\ndescription: d\nhermit: 99\n", "needs Hermit >=99"),
        ("pack.yaml", "name: ../x\nversion: 1\ndescription: d\nhermit: 0.1\n", "pack.yaml:1"),
        ("pack.yaml", "name: card\nversion: 1\ndescription: d\nhermit: 0.1\n", "another name"),
        ("routines/bad.yaml", "every: 1d\nschedul: x\n", "routines/bad.yaml:2"),
        ("flows/bad.yaml", "steps:\n  a: {parents: [b]}\n", "flows/bad.yaml:2"),
        ("flows/list.yaml", "steps:\n  a:\n", "one of Hermit's own commands"),
        ("big.bin", "x" * 6_000_000, "5 MB"),
        ("link", None, "is a link"),
    ],
    ids=["version", "name", "taken", "routine", "flow", "flow-name", "size", "link"],
)
def test_a_bad_pack_is_refused_whole(home, pack, name, text, words):
    (pack / name).parent.mkdir(exist_ok=True)
    if text:
        (pack / name).write_text(text)
    else:
        (pack / name).symlink_to(home.root / "state/secrets.env")
    assert words in home.refusal("pack.add", pack, "--yes")
    assert not (home.root / "state/packs").exists()


def test_its_flows_are_shown_installed_updated_and_removed(home, pack):
    flow = pack / "flows/sweep.yaml"
    flow.parent.mkdir()
    flow.write_text("defaults: {verify: ls}\n\nsteps:\n  floor: {run: echo one}\n")
    shown = home.run("pack.add", pack, "--yes")
    assert all(words in shown for words in ("step floor", "verify: ls", "run: echo one"))

    edit(home.root / "state/flows/sweep.yaml", "verify: ls", "verify: pwd")
    edit(flow, "echo one", "echo two")
    assert "run: echo two" in home.run("pack.update", "house", "--yes")
    step = home.json("flow.show", "sweep")["steps"]["floor"]
    assert (step["verify"], step["run"]) == ("pwd", "echo two")

    edit(home.root / "state/flows/sweep.yaml", "verify: pwd", "verify: ls")
    home.run("pack.remove", "house")
    assert home.json("flow.list") == []


def test_the_path_of_its_manifest_stands_for_its_folder(home, pack):
    home.run("pack.add", pack / "pack.yaml", "--yes")
    assert run(home, "house.hello", "--who", "Bo") == "Hello, Bo.\n"


def test_a_workers_call_waits_for_a_yes_that_covers_only_that_call(home, pack, user):
    home.run("pack.add", pack, "--yes")
    script = (
        "hermit house.unlock 'the $(back) door'; hermit house.unlock --which='the $(back) door'"
    )
    assert "Not done yet" in as_worker(home, "x", script)["summary"]
    assert "not allowed" in as_worker(home, "y", "hermit house.check")["summary"]
    (card,) = asking(home)
    assert not list(user.glob(".local/state/hermit/*/packs/house/unlocked"))

    home.run("card.approve", card["id"])
    home.until_idle()
    (unlocked,) = user.glob(".local/state/hermit/*/packs/house/unlocked")
    assert unlocked.read_text() == "the $(back) door\n"
    assert home.json("card.runs", card["id"])[0]["summary"] == "used [redacted]"

    home.run("card.edit", card["id"], "--run", "hermit house.unlock --which=front")
    home.run("card.move", card["id"], "todo")
    home.until_idle()
    assert "front" not in unlocked.read_text() and len(asking(home)) == 1


def test_a_sandboxed_agent_uses_it_under_its_guard_rules(claude, home, pack):
    edit(
        pack / "pack.yaml",
        "checks:",
        "guard_rules: [{deny: whoami, reason: Not in this house.}]\nchecks:",
    )
    home.run("pack.add", pack, "--yes")
    claude.work(bash("hermit house.hello; env | grep -c DOOR"), bash("whoami"), *finish())

    greeted, denied, _ = claude.api.requests[-1].results
    assert "Hello, world.\n0" in greeted and "Not in this house." in denied


def test_its_agent_logs_in_as_the_default_profile_does(claude, home, pack):
    (pack / "profiles").mkdir()
    (pack / "profiles/butler.yaml").write_text("kind: claude\nmodel: sonnet")
    assert "default_login: True" in home.run("pack.add", pack, "--yes")
    claude.profile(pass_env=["ANTHROPIC_API_KEY", "DOOR_TOKEN"])

    session = claude.work(bash("env | grep -c DOOR"), *finish(), assignee="butler")

    assert (session["profile"], session["outcome"]) == ("butler", "completed")
    assert claude.api.requests[-1].results[0].splitlines()[-1] == "0"
    home.run("pack.remove", "house")
    assert not (home.root / "state/profiles/butler.yaml").exists()


def test_a_broken_pack_is_named_and_hides_nothing_else(home, pack):
    home.run("pack.add", pack, "--yes")
    home.write("state/packs/house/tasks.py", "def (")
    assert "house/tasks.py cannot be loaded" in attempt(home, "house.hello").err
    home.write("state/packs/house/pack.yaml", "name: house\nguard_rule: x\n")
    assert [(each["path"], each["line"]) for each in home.problems()] == [
        ("state/packs/house/pack.yaml", 2)
    ]
    assert "Removed house" in home.run("pack.remove", "house")


def test_an_update_claims_nothing_that_is_not_so(home, pack):
    own = home.root / "state/packs/house"
    comments = "# a\n# b\n# c\n# d\n"
    (pack / "settings.yaml").write_text(comments)
    home.run("pack.add", pack, "--yes")
    before = home.subjects()
    assert "up to date" in home.run("pack.update", "house") and home.subjects() == before

    (own / "settings.yaml").write_text(comments + "greeting: Mine\n")
    (pack / "settings.yaml").write_text("greeting: Theirs\n" + comments)
    edit(own / "pack.yaml", "version: ", "version: 1")
    edit(pack / "pack.yaml", "version: ", "guard_rules: [{deny: terraform apply}]\nversion: 2")
    shown = home.run("pack.update", "house", "--yes")
    assert "Not in force, since your pack.yaml lacks it, deny: terraform apply" in shown
    assert "For every agent" not in shown
    assert (own / "settings.yaml").read_text() == comments + "greeting: Mine\n"

    edit(own / "tasks.py", "the real one", "mine")
    edit(home.root / "state/routines/tidy.yaml", "one", "two")
    home.run("pack.remove", "house")
    shown = home.run("pack.add", pack, "--yes")
    assert "conflict state/packs/house/tasks.py" in shown and "the real one" in shown
    assert "Your routine tidy is disabled" in shown


@pytest.mark.parametrize("command", ["pack.add", "board.import"])
def test_a_tilde_that_names_nobody_is_a_plain_path(home, command):
    assert "~nobody-here" in home.refusal(command, "~nobody-here/x")
