"""A month with a planted failure, a planted procedure and noise, through the real Claude Code.

The month's own sessions are written as files, day by day. Every reflection, judge and triage is a
real session, started by the watcher's own duties on a simulated clock.
"""

import random
import re
from datetime import timedelta

import pytest

from hermit.model.cards.events import EventType
from hermit.model.sessions.session import Session
from hermit.store.layout import ended_session_path
from hermit.store.yaml.rendering import render
from tests.support.agents.messages_api import finish, use
from tests.support.reflections import script_reflections

FULL = "No space left on device"
HOW = "Bumped the version, wrote the changelog, tagged it and built the wheel"
FLAKY = "Connection reset by the mirror"
SKILL = "---\nname: release\ndescription: Cut a release.\n---\nBump, log, tag, then build.\n"
WORDS = [
    first + last for first in ("ash", "elm", "oak", "yew") for last in ("ford", "by", "ton", "ley")
]


def cited(request, words):
    """The sessions in a reflection's brief that hold these words."""
    parts = re.split(r"\n> (?=\d{8}-\d{6}-)", request.text)[1:]
    ids = (id for part in parts if words in part for id in re.findall(r"\d{8}-\d{6}-\w+", part))
    return [{"session": id, "quote": words} for id in ids][:3]


def reflect(request):
    """As a model might: it sees both patterns, makes one up, and rewords what was dismissed."""
    prune = {"name": "prune", "schedule": "0 2 * * *", "run": "true"}
    signal = {"measure": "error", "error": FULL, "source": "routine:backup", "sessions": 3}
    ideas = {
        FULL: {"title": "Prune the cache", "category": "bug", "routine": prune, "signal": signal},
        HOW: {"title": "A release skill", "category": "capability"},
        FLAKY: {"title": "Be patient with mirrors", "category": "bug", "guidance": "Wait a bit."},
    }
    ideas[HOW]["skill"] = {"name": "release", "content": SKILL}
    found = [
        idea | {"problem": "It keeps happening.", "evidence": cited(request, words)}
        for words, idea in ideas.items()
        if len(cited(request, words)) > 1 and f") {idea['title']}." not in request.text
    ]
    if found and found[0]["title"] == "Prune the cache":
        made_up = [each | {"quote": "Everyone hates Mondays"} for each in found[0]["evidence"]]
        found.append(found[0] | {"title": "Skip Mondays", "evidence": made_up})
    return found


def plant(home, at, name, **fields):
    id = f"{at:%Y%m%d-%H%M%S}-{name}"
    usual = {"card": f"{name}-{at:%d}", "profile": "claude", "source": "operator"}
    fields = usual | {"outcome": EventType.COMPLETED} | fields
    session = Session(id=id, started_at=at, ended_at=at, **fields)
    home.write(ended_session_path(id), render(session))


@pytest.mark.long
def test_a_month(claude, enclosure, calendar, home, monkeypatch):
    enclosure.hold_supervisors(monkeypatch)
    api, chance = claude.api, random.Random(7)
    home.write("state/config.yaml", "settle: 0s\ntimezone: UTC\nheartbeat: {enabled: false}\n")
    home.write("state/routines/reflection.yaml", "schedule: 0 7 * * *\nchore: reflect\n")
    home.write(
        "state/proposals/dismissed/PROP-001.yaml",
        "title: Retry downloads\ncategory: bug\nproblem: Mirrors drop us.\n"
        f"evidence: [{{session: 20200101-000000-old, quote: {FLAKY}}}]\n",
    )
    script_reflections(api, reflect)
    api.script(*finish())
    home.card("start")
    calendar.settle()

    for day in range(1, 31):
        at = calendar.now + timedelta(minutes=5)
        plant(home, at, "noise", summary=" ".join(chance.sample(WORDS, 6)))
        is_mended = (home.root / "state/routines/prune.yaml").exists()
        full = {"outcome": EventType.FAILED, "error": f"exit 1: /var/{day}: {FULL}"}
        fails = day % 4 == 0 and not is_mended
        plant(home, at, "backup", profile="shell", source="routine:backup", **full if fails else {})
        if day in (3, 10, 15):
            plant(home, at, "release", summary=f"{HOW} for 1.{day}")
        if day in (5, 6):
            plant(home, at, "fetch", outcome=EventType.FAILED, error=FLAKY)
        calendar.settle(full_scan=True)
        calendar.run_for(days=1)
        if day == 20:
            assert not is_mended and not (home.root / "state/skills/release").exists()
            for id in ("2", "3"):
                home.run("proposal.accept", id)

    assert [(each["title"], each["status"]) for each in home.json("proposal.list")] == [
        ("Retry downloads", "dismissed"),
        ("Prune the cache", "resolved"),
        ("A release skill", "accepted"),
    ]
    measured = home.json("proposal.show", "2")["measurement"]
    assert measured["before"] > 0 and measured["after"] == 0
    stops = {each["title"]: each["why"] for each in home.json("proposal.stopped")}
    assert "'Everyone hates Mondays' is not in" in stops.pop("Skip Mondays")
    assert "evidence of PROP-001, which is dismissed" in stops.pop("Be patient with mirrors")
    assert stops == {}
    reflections = [each for each in api.requests_with("Look for a pattern") if not each.results]
    assert len(reflections) <= 8 and "Bash" not in reflections[0].tools
    assert "haiku" in api.requests_with("Decide whether")[0].body["model"]

    api.script(use("Skill", skill="hermit:release"), *finish())
    home.card("x")
    calendar.settle()
    assert "Bump, log, tag, then build." in api.requests[-1].text
    assert home.json("card.runs", "x")[0]["skills"] == ["release"]
