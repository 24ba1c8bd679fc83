"""Makes a board with each real tool, and compares its import with what the tool itself lists.

    python -m tools.compare_imports PATH_OF_HERMES PATH_OF_BACKLOG

Each tool runs with a scratch HOME, in a network namespace from which nothing can be reached.
"""

import json
import os
import subprocess
import sys
from datetime import datetime

from tests.support.import_sources import files_in, write
from tests.support.rig import TempHome
from tools.scratch_user import scratch_user

AWKWARD = 'Fix: "Höhe" label #12 — 潮汐, in a title that is so long that YAML has to fold it in two'
BODY = "First line\n## A heading\n---\nlast: line"


def tool(command, folder):
    def run(*arguments):
        enclosed = ["unshare", "--map-root-user", "--net", *command, *map(str, arguments)]
        done = subprocess.run(enclosed, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, (arguments, done.stdout, done.stderr)
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return run


def imported(home, source):
    before = files_in(source)
    print(home.run("board.import", source))
    assert files_in(source) == before
    assert home.json("board.check") == []
    assert home.json("board.import", source)["added"] == {}
    return {card["id"]: card for card in home.json("board.export")["cards"]}


def same(id, **pairs):
    for name, (theirs, ours) in pairs.items():
        assert theirs == ours, f"{id}, {name}: the tool has {theirs!r}, and Hermit {ours!r}"


def comments(card):
    return [(e["by"], e["text"]) for e in card["events"] if e["event"] == "commented"]


def created(card):
    return datetime.fromisoformat(card["events"][0]["at"])


def check_hermes(program, user, home):
    kanban = tool([program, "kanban"], user)

    def create(*arguments):
        return kanban("create", *arguments, "--json")["id"]

    kanban("init")
    first = create(AWKWARD, "--body", BODY, "--assignee", "coder", "--priority", "3")
    kanban("claim", first)
    kanban("attach", first, write(user / "notes.md", "All in UTC."))
    kanban("complete", first, "--summary", "Both dialects.\nTested.")
    asked = create("no", "--assignee", "coder", "--parent", first, "--skill", "tdd")
    kanban("claim", asked)
    kanban("block", asked, "Which datum?")
    kanban("comment", asked, "Mean sea level.\n\nSurely.")
    create("Waits", "--parent", first, "--parent", asked, "--tenant", "north")
    kanban("claim", create("Runs", "--assignee", "coder"))
    kanban("schedule", create("Later", "--assignee", "coder"), "after the tide")
    kanban("archive", create("Dropped"))
    create("An idea", "--triage")

    ours = imported(home, user / ".hermes")
    listed = kanban("list", "--archived", "--json")
    assert sorted(each["id"] for each in listed) == sorted(ours)
    for id, card in ours.items():
        shown = kanban("show", id, "--json")
        task, runs = shown["task"], card["sessions"]
        is_finished = task["status"] in ("done", "archived")
        assert f"where it was {task['status']}" in card["events"][0]["text"]
        endings = {None: "interrupted", "scheduled": "interrupted"}
        same(
            id,
            **{name: (task[name], card[name]) for name in ("title", "body", "priority", "skills")},
            status=(task["status"] if is_finished else "triage", card["status"]),
            assignee=(task["assignee"] or "claude", card["assignee"]),
            created=(task["created_at"], created(card).timestamp()),
            parents=(sorted(shown["parents"]), sorted(card["parents"])),
            comments=([(c["author"], c["body"]) for c in shown["comments"]], comments(card)),
            runs=(
                [(endings.get(r["outcome"], r["outcome"]), r["summary"]) for r in shown["runs"]],
                [(run["outcome"], run.get("summary")) for run in runs],
            ),
        )
    assert (home.root / ours[first]["attachments"][0]).read_text() == "All in UTC."
    print(f"Hermes: all {len(listed)} cards match.\n")


def check_backlog(program, user, home):
    project = user / "project"
    subprocess.run(["git", "init", "-q", project], check=True)
    backlog = tool([program], project)
    backlog("init", "Kiln", "--defaults", "--integration-mode", "none")
    details = ("-d", BODY, "-a", "@potter", "-l", "x,y", "--priority", "high")
    backlog("task", "create", AWKWARD, *details, "--ac", "holds heat", "--plan", "Stack it")
    backlog("task", "create", "Second", "--dep", "1", "-s", "In Progress")
    backlog("task", "create", "no", "-p", "1")
    backlog("task", "create", "Shipped", "-s", "Done")
    backlog("task", "create", "Cleaned up", "-s", "Done")
    backlog("task", "complete", "4")
    backlog("task", "create", "Dropped")
    backlog("task", "archive", "5")
    backlog("task", "create", "Takes its id", "--dep", "2,3")
    backlog("task", "edit", "2", "--comment", "Hello\n\nthere", "--comment-author", "@helper")
    backlog("task", "edit", "2", "--comment", "Unsigned", "-t", "Retitled", "--notes", "Noted")
    backlog("draft", "create", "Teapots")
    backlog("doc", "create", "Glazes")
    backlog("decision", "create", "Use gas")

    ours = imported(home, project / "backlog")
    listed = [each["id"] for each in backlog("task", "list", "--json")["tasks"]]
    others = sorted(card["title"] for id, card in ours.items() if id not in listed)
    assert others == ["Cleaned up", "Dropped", "Teapots"], others
    for id in listed:
        task, card = backlog("task", "view", id, "--json")["task"], ours[id]
        assert f"where it was {task['status']}" in card["events"][0]["text"]
        texts = [
            task[name] for name in ("description", "implementationPlan", "implementationNotes")
        ]
        texts += [each["text"] for each in task["acceptanceCriteria"]]
        said = [((c["author"] or "import").lstrip("@"), c["body"]) for c in task["comments"]]
        same(
            id,
            title=(task["title"], card["title"]),
            status=("done" if task["status"] == "Done" else "triage", card["status"]),
            assignee=([*task["assignees"], "claude"][0].lstrip("@"), card["assignee"]),
            tags=(task["labels"], card["tags"]),
            priority=({None: 0, "high": 3}[task["priority"]], card["priority"]),
            created=(datetime.fromisoformat(task["createdAt"]), created(card)),
            parents=(task["dependencies"], card["parents"]),
            whole=(task["parentTaskId"] or "", card["own"].get("x-part-of", "").partition(" ")[2]),
            comments=(said, comments(card)),
            missing=([], [text for text in texts if text and text not in card["body"]]),
        )
    backlog("draft", "promote", "1")
    backlog("task", "edit", "1", "-t", "Another title")
    assert home.json("board.import", project)["added"] == {}
    print(f"Backlog.md: all {len(listed)} listed cards match.")


def main(hermes, backlog):
    with scratch_user(DO_NOT_TRACK="1") as user:
        for check, program in ((check_hermes, hermes), (check_backlog, backlog)):
            with TempHome.hatch(user / check.__name__) as home:
                check(program, user, home)


if __name__ == "__main__":
    main(*map(os.path.abspath, sys.argv[1:]))
