"""Code decides whether to reflect, and three gates decide what the operator sees."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from hermit.model.cards.events import Event, EventType
from hermit.model.money.usage import Usage
from hermit.model.proposals.corrections import sends_work_back
from hermit.model.proposals.evidence import fault_in_evidence, repeat_of
from hermit.model.proposals.proposal import Evidence, Proposal, ProposalEntry, ProposalStatus, Skill
from hermit.model.sessions.session import Session
from hermit.reflection.triggers import LastReflection, RecentWork, after_showing, current_triggers
from tests.support.project import brief_of, last_run
from tests.support.reflections import YES

NOW = datetime(2027, 3, 20, 7, tzinfo=UTC)
FULL = "No space left on device"
HOW = "Bumped the version, wrote the changelog, tagged it and built the wheel"


def ended(number, hours_ago=1, **fields):
    at = NOW - timedelta(hours=hours_ago)
    usual = {"card": f"c{number}", "profile": "claude", "source": "operator"}
    fields = usual | {"outcome": EventType.COMPLETED} | fields
    return Session(id=f"s{number}", started_at=at, ended_at=at, **fields)


def failed(number, hours_ago=1, **fields):
    error = f"exit 1: /tmp/run{number}: {FULL}"
    return ended(number, hours_ago, outcome=EventType.FAILED, error=error, **fields)


def past(*sessions, reflected_hours_ago=24, shown=None, now=NOW):
    reflected = LastReflection(at=NOW - timedelta(hours=reflected_hours_ago), shown=shown or {})
    return RecentWork(
        sessions=[ended(0, 24 * 20), *sessions],
        proposals=[],
        thinkers=frozenset({"claude"}),
        reflected=reflected,
        least=2,
        now=now,
        zone=UTC,
    )


def paid(number, days_ago, usd):
    usage = (Usage(day=(NOW - timedelta(days=days_ago)).date(), model="m", cost_usd=usd),)
    return ended(number, 24 * days_ago + 1, usage=usage)


@pytest.mark.parametrize(
    ("sessions", "words"),
    [
        ([ended(1), ended(2), failed(3), ended(4, lessons=("Once",))], None),
        ([failed(1, 50), failed(2, 30)], None),
        ([failed(1, source="reflection"), failed(2, source="heartbeat")], None),
        ([failed(1, 50), failed(2)], "2 sessions met this"),
        ([ended(n, denials=("sudo ls: no sudo",)) for n in (1, 2)], "sudo"),
        ([ended(1, 50, lessons=("Old",)), ended(2, lessons=("New",))], "new lessons"),
        ([ended(n, 50 if n < 3 else 1, lessons=(f"Wait {n}s",)) for n in (1, 2, 3)], None),
        ([ended(n, summary=f"{HOW} for 1.{n}") for n in (1, 2, 3)], "much the same way"),
        ([ended(n, summary=HOW, source="routine:x") for n in (1, 2, 3)], None),
        ([ended(n, sent_back="Too long") for n in (1, 2)], "2 cards was sent back"),
        ([ended(n, card="a", sent_back="Too long") for n in (1, 2)], None),
        ([paid(1, 4, 0.5), paid(2, 3, 0.5), paid(3, 0, 9)], "cost $9.00"),
        (
            [ended(n, card="a", skills=("ship",), sent_back=n > 1 and "Wrong") for n in (1, 2, 3)],
            "the skill ship was corrected",
        ),
    ],
)
def test_what_is_worth_a_reflection(sessions, words):
    found = [each.text for each in current_triggers(past(*sessions))]
    assert len(found) == bool(words) and (not words or words in found[0])


@pytest.mark.parametrize(("reply", "sends_back"), [("No, in euros", True), ("And glaze?", False)])
def test_a_reply_sends_work_back_only_if_it_corrects_it(reply, sends_back):
    event = Event(at=NOW, event=EventType.REOPENED, by="operator", text=reply)
    assert sends_work_back(event) == sends_back


def test_a_week_of_work_is_and_a_home_of_shell_cards_never_is():
    work = [ended(n) for n in (1, 2, 3)]
    assert current_triggers(past(*work, reflected_hours_ago=24 * 7))[0].text == "a week has passed"
    shell = past(failed(1, profile="shell"), failed(2, profile="shell"))
    assert current_triggers(shell) and not current_triggers(replace(shell, thinkers=frozenset()))


def test_a_fault_that_lasts_wakes_the_model_only_as_it_doubles():
    shown, woken = {}, []
    for count in range(1, 31):
        state = past(*(failed(n) for n in range(1, count + 1)), shown=shown)
        if due := current_triggers(state):
            woken.append(count)
            shown = after_showing(state, due).shown
    assert woken == [2, 4, 8, 16]
    assert after_showing(past(), []).shown == after_showing(past(shown=shown), []).shown == {}


def test_a_procedure_is_not_new_when_its_first_session_is_forgotten():
    runs = [ended(n, summary=f"{HOW} for {who}") for n, who in enumerate("abcd", 1)]
    first = past(*runs[:3])
    shown = after_showing(first, current_triggers(first)).shown
    assert shown and current_triggers(past(*runs[1:], shown=shown)) == []


@pytest.mark.parametrize(
    ("cited", "words"),
    [
        ([("s1", FULL), ("s2", "no  space LEFT\non device")], None),
        ([("s1", FULL), ("s2", "The disk was quite full")], "is not in s2"),
        ([("s1", FULL), ("s2", FULL), ("s1", "An invented extra quote")], "is not in s1"),
        ([("s1", FULL), ("s1", FULL)], "cites 1 of the 2"),
        ([("s1", FULL), ("s9", FULL)], "no ended session s9"),
        ([("s1", FULL), ("s3", FULL)], "a reflection's own"),
        ([("s1", "No"), ("s2", "No")], "too short"),
        ([], "cites 0"),
    ],
)
def test_evidence_must_really_be_there(cited, words):
    known = {each.id: each for each in (failed(1), failed(2), failed(3, source="reflection"))}
    evidence = [Evidence(session=id, quote=quote) for id, quote in cited]
    fault = fault_in_evidence(evidence, known.get, 2, {})
    assert words in fault if words else fault is None


def proposal(title, session="s1", quote="Something quite unrelated", **change):
    evidence = (Evidence(session=session, quote=quote),)
    return Proposal(title=title, category="bug", problem="p", evidence=evidence, **change)


SKILL = Skill(name="ship", content="Steps")
OLD = proposal("Prune the cache", quote=FULL, guidance="Delete old builds first.", skill=SKILL)


@pytest.mark.parametrize(
    ("status", "new", "words"),
    [
        ("dismissed", proposal("Free some room", "s7", f"/tmp/9: {FULL}"), "evidence"),
        ("deferred", proposal("Tidy", guidance="First, delete the old builds"), "change"),
        ("proposed", proposal("Tidy", skill=Skill(name="ship", content="Other")), "change"),
        ("dismissed", proposal("Quote the paths", guidance="Quote every path."), None),
        ("accepted", proposal("Free some room", "s1", FULL), "evidence"),
        (
            "accepted",
            proposal("Revise it", "s7", FULL, skill=Skill(name="ship", content="x")),
            None,
        ),
    ],
)
def test_code_knows_a_rewording_by_its_evidence_or_its_change(status, new, words):
    earlier = [ProposalEntry(id="PROP-001", status=ProposalStatus(status), path="", proposal=OLD)]
    found = repeat_of(new, earlier)
    assert f"the {words} of PROP-001" in found if words else found is None


THINKER = """
brief=$(cat)
case "$brief" in
  *'"candidates"'*) gate=reflect;; *'"shows_pattern"'*) gate=judge;; *'"recurs"'*) gate=triage;;
  *) hermit worker.note 'Run the tests from the root' --kind lesson; gate=work;;
esac
[ $gate = work ] || hermit worker.create --title 'Past the gates'
hermit worker.complete --summary ok --answer "$(cat ~/$gate.json)" || true
"""


def two_lessons(home):
    home.script_profile("thinker", THINKER)
    home.configure(default_profile="thinker", violation_limit=1)
    home.add_starter_routines()
    for id in "ab":
        home.card(id)
    home.until_idle()
    assert home.json("board.show", "--search", "Reflect")["cards"] == []
    return [{"session": s["id"], "quote": s["lessons"][0]} for s in home.json("session.list")]


def reflect(home, user, candidates, judge, triage):
    answers = {"reflect": {"candidates": candidates}, "judge": judge, "triage": triage}
    for name, answer in answers.items():
        (user / f"{name}.json").write_text(json.dumps(answer))
    assert "is on the board" in home.run("routine.run", "reflection")
    home.until_idle()


def test_a_no_is_not_asked_again_and_twins_meet_in_triage(home, user):
    evidence, agreed = two_lessons(home), {"shows_pattern": True, "reasons": "r"}

    def idea(title, quote):
        cited = [each | {"quote": quote} for each in evidence]
        return {"title": title, "category": "bug", "problem": "p", "evidence": cited}

    broken = home.write("state/proposals/dismissed/PROP-001.yaml", "title: [")
    home.step()
    assert "PROP-001 cannot be read" in home.refusal("routine.run", "reflection")
    broken.unlink()
    refused = idea("Say where", "Run the tests")
    reflect(home, user, [refused], agreed | {"shows_pattern": False}, YES)

    home.script_profile("thinker", THINKER.replace("from the root", "with care"))
    home.card("c")
    home.until_idle()
    duplicates = [idea("Test first", "Run the tests"), idea("Mind the folder", "from the root")]
    reflect(home, user, [refused, *duplicates], agreed, YES)

    assert "was turned down in" in home.json("proposal.stopped")[0]["why"]
    first, second = home.json("proposal.list")
    triages = home.json("board.show", "--all", "--search", f"Triage: {second['title']}")["cards"]
    assert any(first["id"] in home.json("card.show", each["id"])["body"] for each in triages)


@pytest.mark.parametrize(
    ("judge", "triage", "gate", "words"),
    [
        ({"shows_pattern": False, "reasons": "Chance"}, YES, "judge", "Chance"),
        ("Looks fine to me!", YES, "judge", "no readable verdict"),
        ({"shows_pattern": True, "reasons": "r"}, YES | {"is_new": False}, "triage", "not new"),
    ],
)
@pytest.mark.first_case
def test_a_no_or_an_unreadable_verdict_stops_a_candidate(home, user, judge, triage, gate, words):
    evidence = two_lessons(home)
    candidate = {"title": "Say where", "category": "bug", "problem": "p", "evidence": evidence}
    reflect(home, user, [candidate], judge, triage)

    (stop,) = home.json("proposal.stopped")
    assert (stop["gate"], stop["title"]) == (gate, "Say where") and words in stop["why"]
    assert home.json("proposal.list") == []
    assert home.json("board.show", "--all", "--search", "Past the gates")["cards"] == []
    assert "Nothing is due" in home.run("routine.run", "reflection")


def test_chat_and_notes_are_distilled_once_and_the_chat_stays_out_of_git(home):
    script = """
    case "$(cat)" in
      *Distil*'> I take my tea, psst, green'*)
        echo psst > notes.txt
        hermit worker.jot --title Later --text 'Look at this next week'
        hermit worker.remember 'Likes green tea' --replaces coffee &&
         hermit worker.complete --summary ok;;
      *) echo Noted;;
    esac"""
    home.script_profile("thinker", script)
    home.configure(default_profile="thinker", verify="false")
    home.add_starter_routines()
    home.write("state/MEMORY.md", "- Likes coffee\n")
    home.step()
    assert "Nothing is due" in home.run("routine.run", "distillation")
    home.run("chat", "--message", "I take my tea, psst, green")
    home.run("routine.run", "distillation")
    home.until_idle()

    assert (home.root / "state/MEMORY.md").read_text() == "- Likes green tea\n"
    assert "psst" not in home.git("log", "-p", "--", ":!state/profiles")
    home.write("state/knowledge/raw/ahead.md", "---\ncreated: 2999-01-01\n---\nSome day.\n")
    assert "Nothing is due" in home.run("routine.run", "distillation")


def test_a_forgotten_fact_stays_forgotten_until_it_is_said_again(home, user):
    script = """
    case "$(cat)" in
      *Distil*) hermit worker.remember 'The operator drinks green teas'
                hermit worker.complete --summary ok;;
      *) echo Noted;;
    esac"""
    home.script_profile("thinker", script)
    home.configure(default_profile="thinker")
    home.add_starter_routines()
    home.step()

    def distilled():
        card = home.json("routine.run", "distillation")["id"]
        home.until_idle()
        return brief_of(home, user, last_run(home, card)), home.root / "state/MEMORY.md"

    for said in ("remember Drinks green tea", "My tea is green", "forget green tea", "Hello"):
        home.run("chat", "--message", said)
    brief, memory = distilled()
    assert "> Hello" in brief and "My tea" not in brief and "green" not in memory.read_text()
    home.run("chat", "--message", "I do drink green tea after all")
    assert "green teas" in distilled()[1].read_text()
