"""Code counts the times that a job was done, and only then may a reflection propose a flow."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import Event, EventType, Status
from hermit.model.errors import Refusal
from hermit.model.flows.flow import Flow, Step
from hermit.model.sessions.answers import AnswerType, ExpectedAnswer, read_answer
from hermit.reflection.repeated_jobs import repeated_jobs
from hermit.reflection.triggers import current_triggers
from tests.reflection.test_reflection import HOW, ended, past, reflect
from tests.support.flows import run_flow, save_flow
from tests.support.reflections import AGREED, YES

LONG_AGO = datetime.now(UTC) - timedelta(days=1)


def card(id, title, *parents, status=Status.DONE, flow=None, **keys):
    created = Event(at=LONG_AGO, event=EventType.CREATED, by="operator", to=status, flow=flow)
    return Entry.of(id, status, "", Card(title=title, parents=parents, log=(created,), **keys))


def release(number, **keys):
    notes = card(f"notes{number}", f"Write the notes for 1.{number}", flow=keys.get("flow"))
    return [notes, card(f"tag{number}", "Tag it", notes.id, run=f"git tag v1.{number}", **keys)]


def releases(*numbers, **keys):
    return [each for number in numbers for each in release(number, **keys)]


def repeats(entries, flows=(), without_session=(), **session):
    worked = (each for each in entries if each.id not in without_session)
    sessions = [ended(n, card=each.id, **session) for n, each in enumerate(worked, 1)]
    return repeated_jobs(sessions, {each.id: each for each in entries}, flows)


def test_three_times_make_a_repeated_job_with_its_steps_in_order():
    (jobs,) = repeats([*releases(1, 2, 3)[::-1], card("other", "Add CSV export")])
    assert [[step.id for step in job.steps] for job in jobs] == [
        [f"notes{n}", f"tag{n}"] for n in (3, 2, 1)
    ]
    assert repeats([card(name, f"Do {name}") for name in "abc"], summary=HOW)


PIECES = [card(f"p{n}", f"Translate page {n}") for n in (1, 2, 3)]
WRITTEN = Flow(
    steps={
        "notes": Step(title="Write the notes for {{version}}"),
        "tag": Step(title="Tag it", run='git tag "v$version"'),
    }
)


@pytest.mark.parametrize(
    ("entries", "options"),
    [
        (releases(1, 2), {}),
        ([*releases(1, 2), *release(3, status=Status.TODO)], {"without_session": ["tag3"]}),
        (releases(1, 2, 3), {"without_session": ["notes3", "tag3"]}),
        ([*PIECES, card("whole", "Translate the site", "p1", "p2", "p3")], {}),
        (releases(1, 2, 3, flow="release"), {"source": "issue:shop", "summary": HOW}),
        (releases(1, 2, 3), {"source": "routine:weekly"}),
        (releases(1, 2, 3), {"flows": [WRITTEN]}),
        ([card(name, "Back up", run="backup") for name in "abc"], {}),
    ],
    ids=["twice", "unfinished", "up-to-date", "pieces", "flow", "routine", "saved", "command"],
)
def test_what_is_not_a_repeated_job(entries, options):
    assert repeats(entries, **options) == []


def test_the_runs_of_a_flow_are_no_procedure():
    runs = [ended(n, summary=HOW, source="flow:release") for n in (1, 2, 3)]
    assert current_triggers(past(*runs)) == []


NOTES = {"name": "notes", "title": "Write the notes for {{version}}", "body": "Be brief.\nThanks."}
TAG = {"name": "tag", "parents": ["notes"], "run": 'echo "tagged the version $version"'}
FLOW = {
    "name": "release",
    "description": "Cut a release",
    "params": [{"name": "version", "help": "The new version"}],
    "steps": [NOTES, TAG],
}
IDEA = {"title": "Make releasing a flow", "category": "capability", "problem": "It is retyped."}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"name": "list"}, "one of Hermit's own commands"),
        ({"params": []}, "notes: `{{version}}` is no parameter"),
        ({"params": [{"name": "Version", "help": "h"}]}, "use lower-case letters"),
        ({"steps": [NOTES, TAG | {"run": "git tag {{version}}"}]}, 'write "$version"'),
        ({"steps": [NOTES | {"parents": ["tag"]}, TAG]}, "wait"),
        ({"steps": [TAG]}, "notes"),
        ({"steps": [NOTES, NOTES]}, "the same name"),
        ({"steps": [NOTES | {"land": True}]}, "no argument land"),
    ],
)
def test_the_agent_is_told_what_to_mend_in_its_flow(change, words):
    candidate = IDEA | {"evidence": [{"session": "s", "quote": "q"}], "flow": FLOW | change}
    asked = ExpectedAnswer(shape=AnswerType.CANDIDATES)
    with pytest.raises(Refusal) as refusal:
        read_answer(asked, json.dumps({"candidates": [candidate]}))
    assert words in str(refusal.value)


THINKER = """
case "$(cat)" in
  *'"candidates"'*) gate=reflect;; *'"shows_pattern"'*) gate=judge;; *'"recurs"'*) gate=triage;;
  *) exec hermit worker.complete --summary "Wrote the notes in $HERMIT_CARD";;
esac
hermit worker.complete --summary ok --answer "$(cat ~/$gate.json)"
"""


@pytest.fixture
def thinker(home):
    home.script_profile("thinker", THINKER)
    home.configure(default_profile="thinker")
    home.add_starter_routines()


def evidence_in(home):
    sessions = (each for each in home.json("session.list") if each["profile"] == "thinker")
    return [{"session": each["id"], "quote": each["summary"]} for each in sessions]


@pytest.mark.long
def test_a_job_done_three_times_becomes_a_flow_with_the_operators_yes(home, user, thinker):
    for n in (1, 2, 3):
        home.card(f"notes-{n}", title=f"Write the notes for 1.{n}")
        home.card(f"tag-{n}", title="Tag it", parents=[f"notes-{n}"], run=f"echo tagged 1.{n}")
    home.until_idle()
    reflect(home, user, [IDEA | {"evidence": evidence_in(home), "flow": FLOW}], AGREED, YES)

    for title in ("Reflect on", "Judge:"):
        (asked,) = (c for c in home.json("board.show")["cards"] if c["title"].startswith(title))
        assert (
            "after step: 1\n>     run: echo tagged 1.3"
            in home.json("card.show", asked["id"])["body"]
        )
    assert f"+    run: {TAG['run']}" in home.run("proposal.show", "1")
    assert home.json("flow.list") == []
    assert home.json("proposal.accept", "1")["files"] == ["state/flows/release.yaml"]
    run = run_flow(home, "release", "--version", "2.0")
    assert (run["state"], run["cards"][0]["title"]) == ("done", "Write the notes for 2.0")
    home.run("proposal.revert", "1")
    assert home.json("flow.list") == [] and home.problems() == []
    home.assert_sound()


@pytest.mark.long
def test_the_runs_of_a_flow_lead_to_no_other_flow_or_skill(home, user, thinker):
    save_flow(home, "notes", {"notes": {"title": "Write the notes"}})
    for _ in range(3):
        run_flow(home, "notes")
    idea = IDEA | {"evidence": evidence_in(home)}
    skill = {"name": "notes", "content": "Write them."}
    changes = [{"flow": FLOW}, {"flow": FLOW | {"name": "notes"}}, {"skill": skill}]
    reflect(home, user, [idea | each for each in changes], AGREED, YES)

    assert sorted(each["why"] for each in home.json("proposal.stopped")) == [
        "it cites only runs of the flow notes, which are meant to repeat",
        "its evidence is not from a job that was done 3 times by hand",
        "the flow notes exists already",
    ]


@pytest.mark.long
def test_cards_that_were_up_to_date_wake_no_reflection(home, user, thinker):
    (user / "site").mkdir()
    (user / "site/page.md").write_text("text")
    for n in range(4):
        home.card(f"c{n}", title="Proofread", workspace=str(user / "site"), sources=["*.md"])
        home.until_idle()
    assert len(home.json("session.list")) == 1 and "up_to_date" in home.events("c3")
    assert "is on the board" not in home.attempt("routine.run", "reflection").out
