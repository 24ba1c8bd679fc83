import pytest

from hermit.importers.sources.backlog_statuses import Statuses
from hermit.importers.sources.front_matter import read_keys
from hermit.importers.sources.values import moment
from tests.importers.test_hermes import cards, folders, gaps
from tests.support.import_sources import backlog, backlog_task, files_in, write

BODY = """## Description

<!-- SECTION:DESCRIPTION:BEGIN -->
Cone six.
## Not a section
---
<!-- SECTION:DESCRIPTION:END -->

## Acceptance Criteria
<!-- AC:BEGIN -->
- [x] #1 holds heat
<!-- AC:END -->

## Comments

<!-- COMMENTS:BEGIN -->
author: @potter
created: 2026-03-03 08:00
---
Two lines,

and a gap.
---

created: 2026-03-04 08:00
---
Unsigned.
---
<!-- COMMENTS:END -->
"""


def test_a_project_that_has_lived_a_while(home, user, imported):
    root = backlog(user / "kiln", 'project_name: "Kiln"\nstatuses: ["Open", "Shipped"]\n')
    more = "assignee: [@potter, @helper]\nlabels: glaze\npriority: high\nonStatusChange: touch x\n"
    backlog_task(root, "KILN-1", "Fire it", "open", more, BODY)
    backlog_task(root, "KILN-1.10", "Load it", "Open", "parent_task_id: kiln-001\n")
    backlog_task(root, "KILN-2", "Sell it", "Open", "dependencies:\n  - task-1.10\n  - kiln-03\n")
    backlog_task(root, "KILN-3", "Dig clay", "Open", folder="completed")
    backlog_task(root, "KILN-4", "Muse", "Someday", "dependencies: [KILN-99]\n")
    backlog_task(root, "KILN-2", "Dropped", "Open", folder="archive/tasks")
    backlog_task(root, "DRAFT-1", "Teapots", "Draft", folder="drafts")
    windows = backlog_task(root, "KILN-5", "Sweep", "SHIPPED")
    windows.write_bytes(b"\xef\xbb\xbf" + windows.read_bytes().replace(b"\n", b"\r\n"))
    write(root / "tasks/kiln-6 - Torn.md", "---\nid: KILN-6\ntit")
    write(root / "tasks/readme.md", "About this folder")
    (root / "tasks/link.md").symlink_to(windows)
    write(
        root / "docs/doc-1 - Glazes.md", "---\ntitle: Glazes: a list\nowner: @potter\n---\nCeladon"
    )
    before = files_in(user / "kiln")

    result = imported(user / "kiln")

    assert files_in(user / "kiln") == before
    damaged = [each["where"] for each in result["damaged"]]
    assert damaged == ["tasks/kiln-6 - Torn.md", "tasks/link.md"]
    for words in ("never run", "'Someday' is not in the config", "link to KILN-99"):
        assert words in gaps(result)
    board = cards(home)
    first = board["KILN-1"]
    assert (first["assignee"], first["tags"], first["priority"]) == ("potter", ["glaze"], 3)
    assert first["run"] is None and "@helper" in first["own"]["x-imported"]
    assert "Cone six.\n## Not a section\n---\n" in first["body"] and "<!--" not in first["body"]
    said = [(e["by"], e["text"]) for e in first["events"] if e["event"] == "commented"]
    assert said == [("potter", "Two lines,\n\nand a gap."), ("import", "Unsigned.")]
    assert board["KILN-1.10"]["own"]["x-part-of"] == "x-part-of: KILN-1"
    assert board["KILN-2"]["parents"] == ["KILN-1.10", "KILN-3"]
    assert board[result["renamed"][0]["to"]]["title"] == "Dropped"
    assert [home.why(id)["code"] for id in ("KILN-3", "KILN-5")] == ["completed"] * 2
    assert "Glazes: a list" in home.run("knowledge.list")
    assert home.json("board.release")["cards"] == {"KILN-1.10": "ready", "KILN-2": "todo"}


def test_a_card_is_known_again_wherever_it_went_and_another_projects_is_not(home, user, imported):
    root = backlog(user / "kiln")
    file = backlog_task(root, "TASK-1", "Fire it")
    draft = backlog_task(root, "DRAFT-1", "Teapots", "Draft", folder="drafts")
    imported(root)
    write(root / "archive/tasks" / file.name, file.read_text().replace("Fire it", "Retitled"))
    file.unlink()
    draft.unlink()
    backlog_task(root, "TASK-2", "Teapots")
    backlog_task(root, "TASK-1", "Reuses the id")
    moved = (user / "kiln").rename(user / "moved")
    assert imported(moved)["added"] == {"cards": 1, "finished_cards": 1, "changed_cards": 1}
    assert folders(home)["TASK-1"] == "archived"

    write(user / "loom/backlog.config.yml", "project_name: Loom\nbacklog_directory: work/cards\n")
    backlog_task(user / "loom/work/cards", "TASK-1", "Weave")
    assert imported(user / "loom")["added"] == {"cards": 1}
    assert len(cards(home)) == 4


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("no", "no"),
        ("1.10", "1.10"),
        ("Fix: bug #42", "Fix: bug #42"),
        ("done  # a remark", "done"),
        ("'it''s'", "it's"),
        ('"a \\"b\\""', 'a "b"'),
        ('"" # empty', ""),
        (">-\n  long\n  title", "long title"),
        ("null", None),
        ("[]", ()),
        ("[a, 'b, c']", ("a", "b, c")),
        ("[@a, @b]", ("@a", "@b")),
        ("\n  - @a\n  - 'y'", ("@a", "y")),
        ("\n- a\n- 'it''s'", ("a", "it's")),
        ("[WIP] a title", "[WIP] a title"),
    ],
)
def test_front_matter_is_read_as_meant(typed, value):
    assert read_keys(f"key: {typed}\nnext: 1\n") == {"key": value, "next": "1"}


@pytest.mark.parametrize(
    "typed", ["2026-03-02", "2026-03-02 00:00", "02.03.26", 1772409600, "2026-03-02T01:00+01:00"]
)
def test_times(typed):
    assert moment(typed).isoformat() == "2026-03-02T00:00:00+00:00"


@pytest.mark.parametrize("typed", [None, "", "soon", 0, -5, 1e30, "nan", "0001-01-01T00:00+01:00"])
def test_what_is_no_time(typed):
    assert moment(typed) is None


@pytest.mark.parametrize(
    ("configured", "folder", "status", "goes_to"),
    [
        ("To Do,Done,Cancelled", "completed", "Cancelled", "archived"),
        ("To Do,Won't Do,Done", "tasks", "won\u2019t do", "archived"),
        ("Open,Live", "tasks", "DONE", "done"),
        ("Open,Live,Canceled", "tasks", "Live", "done"),
        ("Open,Completed,Icebox", "tasks", "Completed", "done"),
        ("To Do,On Hold,Done", "tasks", "On Hold", "blocked"),
    ],
)
def test_what_a_status_means(configured, folder, status, goes_to):
    assert Statuses(tuple(configured.split(","))).place(folder, status) == (goes_to, None)


def test_done_need_not_be_the_last_status(home, user):
    statuses = ["To Do", "Done", "Icebox", "Cancelled"]
    root = backlog(user / "kiln", f"statuses: {statuses}\n")
    for number, status in enumerate(statuses):
        backlog_task(root, f"K-{number}", f"Pot {number}", status, "updated_date: 2999-01-01\n")

    assert "'Icebox' comes after done" in gaps(home.json("board.import", root))
    home.run("board.release")
    assert [home.folder(f"K-{n}") for n in range(4)] == ["ready", "done", "triage", "archived"]


def test_keys_typed_by_hand_are_keys():
    typed = "labels:\n  - a\ndependencies:[k-1]\nPriority:high\nsee: at\n10:30 on\nhttp://x\n"
    assert read_keys(typed) == {
        "labels": ("a",),
        "dependencies": ("k-1",),
        "priority": "high",
        "see": "at 10:30 on http://x",
    }


def test_what_cannot_be_read_as_typed_is_named(home, user):
    root = backlog(user / "kiln")
    backlog_task(root, "K-1", "Twice", more="status: Done\n")
    odd = backlog_task(root, "K-2", "Odd", more="priority: urgent\n")
    odd.write_text(odd.read_text().replace("2026-03-02 09:15", "03/06/2026"))
    assert f"a Backlog.md project; import {root}" in home.refusal("board.import", odd)

    result = home.json("board.import", root)
    assert "`status` is given twice" in gaps(result, "damaged")
    told = gaps(result)
    assert "priority 'urgent'" in told
    assert "created_date '03/06/2026'" in told
