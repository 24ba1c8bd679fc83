import re

from tests.importers.test_hermes import folders, gaps
from tests.support.import_sources import claude_hermit, files_in, proposal, report, spend, write


def routine(id, skill, schedule="0 9 * * 1", **more):
    return {"id": id, "skill": skill, "schedule": schedule, "enabled": True} | more


def costs(home, by):
    shown = home.json("cost.show", "--since", "2026-01-01")
    return {each["name"]: each["cost_usd"] for each in shown[f"by_{by}"]}


def test_proposals_are_history_and_keep_their_numbers_where_they_can(home, user, imported):
    home.write(
        "state/proposals/dismissed/PROP-001.yaml", "title: Mine\ncategory: bug\nproblem: x\n"
    )
    home.step()
    root = claude_hermit(user / "kiln")
    proposal(root, "PROP-001-glaze-100000", "accepted", body='## Config\n{"id": "x"}\n')
    proposal(root, "PROP-002-clay-100000", body="See PROP-001, and PROP-002-wheel-110000.\n")
    proposal(root, "PROP-002-wheel-110000", "dismissed", "created: 2026-03-03T10:00:00Z\n")
    write(root / "proposals/PROP-003.md", "# Proposal: PROP-003 — Old\n- **Status:** resolved\n")
    proposal(root, "PROP-004-torn-100000", "maybe")
    before = files_in(user / "kiln")

    result = imported(user / "kiln")

    assert files_in(user / "kiln") == before
    assert "PROP-004-torn-100000.md: its status must be" in gaps(result, "damaged")
    listed = home.json("proposal.list")
    assert sorted((each["id"], each["title"], each["status"]) for each in listed) == [
        ("PROP-001", "Mine", "dismissed"),
        ("PROP-002", "About clay-100000", "proposed"),
        ("PROP-003", "Old", "resolved"),
        ("PROP-004", "About glaze-100000", "accepted"),
        ("PROP-005", "About wheel-110000", "dismissed"),
    ]
    assert "See PROP-004, and PROP-005." in home.run("proposal.show", "2")
    commits = home.subjects()
    home.step()
    assert "not applied again" in home.run("proposal.accept", "4")
    assert imported(root)["added"] == {}
    assert home.subjects() == commits and folders(home) == {}
    assert "became the card" in home.run("proposal.accept", "2")


def test_cost_counts_once_and_on_its_own_day(home, user, imported):
    project = user / "kiln"
    root = claude_hermit(project)
    report(root, "S-001", "2026-03-01T12:00:00Z", "cost_usd: 4.00\n")
    lessons = "## Lessons\n<!-- a hint -->\n- Let the porcelain cool overnight.\n"
    report(root, "S-002", "2026-03-09T12:00:00Z", "duration: ~170h\ncost_usd: 99\n", lessons)
    write(root / "sessions/S-002-REPORT-20260309.md", "a stub")
    for _ in range(2):
        spend(project, "2026-03-03T23:59:00Z", 0.25, source="heartbeat")
    spend(project, "2026-03-08T00:01:00Z", 1, source="routine:x", source_attribution_version=2)
    with open(project / ".claude/cost-log.jsonl", "a") as log:
        log.write('{"timestamp": "2026-03-0\n')

    result = imported(project)

    assert gaps(result, "damaged") == "cost-log.jsonl:4: this row is torn, or has no time"
    assert costs(home, "day") == {"2026-03-01": 4, "2026-03-03": 0.5, "2026-03-08": 1}
    assert costs(home, "card") == {"S-001": 4, "S-002": 1.5}
    assert costs(home, "source") == {"import": 4.5, "import:routine:x": 1}
    (found,) = home.json("recall", "porcelain")
    assert "a hint" not in home.run("session.show", found["id"])

    spend(project, "2026-03-08T09:00:00Z", 2)
    assert imported(project)["added"] == {"cost_records": 1}
    assert costs(home, "day")["2026-03-08"] == 3


def test_routines_arrive_disabled_until_they_are_released(home, user, imported):
    home.write("state/routines/doctor.yaml", "schedule: 0 9 * * 1\nreport: doctor\n")
    home.step()
    routines = [
        routine("heartbeat-restart", "claude-code-hermit:heartbeat start"),
        routine("morning", "claude-code-hermit:brief --morning"),
        routine("doctor", "claude-code-hermit:hermit-doctor"),
        routine("prices", "shop:prices --all", None, time="07:30", days=["mon", "fri"]),
        routine("off", "shop:off", enabled="true"),
        routine("never", "shop:x", "0 0 30 2 *"),
        "nonsense",
    ]
    claude_hermit(user / "kiln", routines=routines, timezone="Asia/Tokyo", model="opus")

    def enabled():
        return [each["name"] for each in home.json("routine.list") if each["enabled"]]

    result = imported(user / "kiln")
    assert result["added"] == {"routines": 4} and enabled() == ["doctor"]
    assert [each["where"] for each in result["damaged"]] == ["routine never", "routine 7"]
    for words in ("heartbeat-restart", "stays disabled", "timezone Asia/Tokyo", "left out: model"):
        assert words in gaps(result)
    assert "30 7 * * mon,fri" in (home.root / "state/routines/prices.yaml").read_text()

    released = home.json("board.release")
    assert released["requests"] == [
        {"powers": {"workspace": str(user / "kiln")}, "cards": [], "routines": ["prices"]}
    ]
    assert enabled() == ["doctor", "morning"]
    home.run("board.release", "--approve", released["code"])
    home.run("routine.disable", "morning")
    home.run("board.release")
    assert enabled() == ["doctor", "prices"]


def test_knowledge_memory_and_open_work(home, user, imported):
    home.write("state/knowledge/compiled/glazes.md", "# Mine\n")
    home.step()
    root = claude_hermit(user / "kiln", env={"SHOP_TOKEN": "made-up-words"})
    write(root / "compiled/glazes.md", "---\ntitle: Glazes\ntags: [foundational]\n---\nCeladon.\n")
    write(root / "raw/.archive/old.md", "The token is made-up-words")
    write(root / "HEARTBEAT.md", "- Check the kiln\n")
    write(root / "sessions/SHELL.md", "## Task\n<!-- what -->\nMend the wheel\n")
    memory = user / ".claude/projects" / re.sub(r"\W|_", "-", str(user / "kiln")) / "memory"
    write(memory / "MEMORY.md", f"# Index\n- The kiln is electric\n- {'long' * 200}\n")
    checklist = (home.root / "state/HEARTBEAT.md").read_text()

    result = imported(user / "kiln")

    assert result["added"] == {"cards": 1, "pages": 4, "facts": 1}
    assert "is only on its page" in gaps(result)
    assert (home.root / "state/knowledge/compiled/glazes.md").read_text() == "# Mine\n"
    assert (home.root / "state/knowledge/archive/old.md").read_text() == "The token is [redacted]"
    assert (home.root / "state/HEARTBEAT.md").read_text() == checklist
    assert "- The kiln is electric\n" in (home.root / "state/MEMORY.md").read_text()
    assert [*folders(home).values()] == ["triage"]
    assert home.json("recall", "celadon")
    assert imported((user / "kiln").rename(user / "moved"))["added"] == {}
