"""Moving over from hermitd, with made-up folders that follow its source code."""

import json

import pytest

from tests.importers.test_claude_hermit import costs, routine
from tests.importers.test_hermes import folders, gaps
from tests.support.import_sources import (
    claude_hermit,
    files_in,
    hermitd,
    hermitd_task,
    proposal,
    spend,
    write,
)
from tests.support.project import Project
from tests.support.rig import TempHome, run_here

CLOSED = {"closed_at": "2026-03-03T10:00:00.000Z"}
HISTORY = """## Progress
- 2026-03-02T11:00:00.000Z discord:42: Use made-up-Xk29fLq8: it works

## Decisions

## Lessons
- 2026-03-02T12:00:00.000Z operator: Dry it first

## Outcome
Half of it is done.
"""


def decision(purpose, **more):
    text = json.dumps({"purpose": purpose, "authority": "admin", "generation": 1} | more)
    return {"waiting_on": "admin", "decision": text}


@pytest.fixture
def root(user):
    return hermitd(user / "kiln")


def test_a_home_is_made_beside_its_folder_which_stays_as_it_is(user, monkeypatch):
    project = Project(user / "kiln")
    folder = project.root
    root = hermitd(folder)
    id = hermitd_task(root, 1, "Fire the kiln")
    project.commit({".gitignore": ".hermit/config.json\n.hermit/state/\n.hermit/tasks/\n"})
    before = files_in(root)
    monkeypatch.delenv("HERMIT_HOME", raising=False)
    monkeypatch.chdir(root / "tasks")
    assert "is hermitd's folder" in run_here("hatch", "--yes").err
    monkeypatch.chdir(folder)

    assert "hermit board.import .hermit" in run_here("hatch", "--yes").out
    assert "already a home" in run_here("hatch", "--yes").out
    assert run_here("board.import", ".hermit").status == 0
    monkeypatch.chdir(root)
    assert "Fire the kiln" in run_here("card.show", id).out

    assert files_in(root) == before and project.git("status", "--porcelain") == ""
    assert TempHome(folder / ".hermit-board").json("board.check") == []


def test_a_home_in_the_projects_repository_commits_no_ignored_record_unasked(home):
    hermitd_task(hermitd(home.root), 1, "Private")
    write(home.root / ".git/info/exclude", ".hermit/\n")
    commits = home.subjects()
    assert "--commit-ignored" in home.refusal("board.import", home.root)
    assert home.subjects() == commits
    assert home.json("board.import", home.root, "--commit-ignored")["added"] == {"cards": 1}


def test_each_task_becomes_a_card_in_the_status_that_it_had(home, root, imported):
    asked = decision("input", options=["red", "blue"])
    wanted = {
        hermitd_task(root, 1, "Open", check="touch ran"): "ready",
        hermitd_task(root, 2, "In hand", owner="worker:a5670124"): "ready",
        hermitd_task(root, 3, "Stuck", waiting_on="clay", stall_status="None left"): "blocked",
        hermitd_task(root, 4, "Which glaze?", result="Mixed", **asked): "blocked",
        hermitd_task(root, 5, "Unconfirmed", result="Two\nlines"): "review",
        hermitd_task(root, 6, "To confirm", **decision("result")): "review",
        hermitd_task(root, 7, "Done", closed_by="check", result="Fired", **CLOSED): "archived",
        hermitd_task(root, 8, "Dropped", closed_by="cancelled", **CLOSED): "archived",
    }
    hermitd_task(root, 9, "Odd", status="paused")
    write(root / "tasks/old/T-1.md", "torn")

    result = imported(root.parent)
    home.run("board.release")

    assert result["tool"] == "hermitd" and folders(home) == wanted
    assert "must be open or closed" in gaps(result, "damaged")
    assert "old/T-1.md: it has no title" in gaps(result, "damaged")
    cards = list(home.json("board.export")["cards"])
    texts = {each["title"]: each["text"] for each in cards}
    assert "None left" in texts["Stuck"] and "red / blue" in texts["Which glaze?"]
    assert "Result: Two" in texts["Unconfirmed"] and "Fired" in texts["Done"]
    assert "cancelled" in texts["Dropped"] and "completed" not in texts["Dropped"]
    assert "touch ran" in texts["Open"] and not any(each.get("verify") for each in cards)


def test_a_tasks_history_arrives_once_and_without_secrets(home, root, imported):
    write(root.parent / ".claude.local/channels/discord/.env", "BOT_TOKEN=made-up-Xk29fLq8\n")
    title, keys = 'Say "no" # twice', {"summary": "It shines", "tags": '["glaze, red"]'}
    id = hermitd_task(root, 1, title, HISTORY, **keys)
    assert imported(root)["added"] == {"cards": 1, "comments": 2}
    (card,) = home.json("board.export")["cards"]
    assert (card["title"], card["tags"]) == (title, ["glaze, red"])
    assert card["body"] == "Done when: It shines\n\n## Outcome\nHalf of it is done.\n"
    assert 'by: "discord:42"' in card["text"] and "Lesson: Dry it first" in card["text"]
    assert "made-up-Xk29fLq8" not in home.git("log", "--patch")

    more = f"{HISTORY}- 2026-03-03T09:00:00.000Z hermit: Fired\n"
    hermitd_task(root, 1, title, more, closed_by="confirmed", **keys, **CLOSED)
    assert imported(root)["added"] == {"comments": 1, "finished_cards": 1}
    assert folders(home) == {id: "archived"}


def test_a_proposal_arrives_once_in_its_latest_status(home, root, imported):
    def migrated(number, stem, status, **keys):
        text = proposal(root, f"archive/{stem}", status).read_text()
        key, body = f"proposal:{stem[:8]}", f"## Progress\n\n## Proposal\n{text}"
        return hermitd_task(root, number, stem, body, kind="proposal", dedupe_key=key, **keys)

    migrated(1, "PROP-001-glaze", "accepted", **decision("consent"))
    accepted = migrated(2, "PROP-002-clay", "proposed", approved_rev="1", approved_by="operator")
    proposal(root, "archive/PROP-003-wheel", "resolved")
    hermitd_task(root, 4, "New", kind="proposal", closed_by="cancelled", **CLOSED)

    imported(root)

    listed = home.json("proposal.list")
    assert sorted((each["id"], each["status"]) for each in listed) == [
        ("PROP-001", "proposed"),
        ("PROP-002", "accepted"),
        ("PROP-003", "resolved"),
        ("PROP-004", "dismissed"),
    ]
    assert "The glaze cracks." in home.run("proposal.show", "1")
    assert folders(home) == {accepted: "triage"}
    assert imported(root)["added"] == {}


def test_what_was_imported_before_the_plugins_migration_is_not_imported_again(home, user, imported):
    old = claude_hermit(user / "kiln", routines=[routine("brief", "claude-code-hermit:brief")])
    file = proposal(old, "PROP-001-glaze")
    spend(old.parent, "2026-03-02T10:00:00Z", 1.5)
    imported(old)

    root = old.rename(old.with_name(".hermit"))
    hermitd(root.parent, routines=[routine("hermitd:brief", "hermitd:brief")])
    (root / "proposals/archive").mkdir()
    (root / "proposals" / file.name).rename(root / "proposals/archive" / file.name)
    hermitd_task(root, 1, "Glaze", kind="proposal", dedupe_key="proposal:PROP-001")
    assert imported(root)["added"] == {}


def test_its_routines_costs_and_pages(home, root, imported):
    skills = ("hermitd:dream", "hermitd:later run", "hermitd:hermit-doctor --maintainer", "fire")
    hermitd(root.parent, routines=[routine(each.split()[0], each) for each in skills])
    one, two = hermitd_task(root, 1, "One"), hermitd_task(root, 2, "Two")
    spend(root.parent, "2026-03-02T10:00:00Z", 3, bucket="tasks", task_id=one, task_ids=[one, two])
    spend(root.parent, "2026-03-02T11:00:00Z", 1, bucket="tasks", task_id=one)
    write(root / "cost-log.jsonl", (root.parent / ".claude/cost-log.jsonl").read_text())
    spend(root.parent, "2026-03-02T12:00:00Z", 0.25, bucket="duties")
    write(root / "TASKS.md", "Keep a record of every order.\n")
    write(root / "helper-reports/clay.md", "Clay is dear.\n")
    write(root / "compiled/all.md", "---\ntitle: All\naudience: shared\n---\nFor all.\n")
    write(root / "compiled/one.md", '---\ntitle: One\naudience: "discord:42"\n---\nA diagnosis.\n')

    result = imported(root)

    assert costs(home, "card") == {one: 2.5, two: 1.5, "import": 0.25}
    assert (result["added"]["routines"], result["added"]["pages"]) == (3, 3)
    assert "chore: distil" in (home.root / "state/routines/dream.yaml").read_text()
    assert "only one chat may see it" in json.dumps(result)
    assert "A diagnosis" not in home.git("log", "--patch")
