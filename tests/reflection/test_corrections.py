"""A correction in the chat becomes a proposal, and the chat stays out of git."""

from dataclasses import replace
from datetime import timedelta

import pytest

from hermit.model.proposals.corrections import is_correction
from hermit.model.proposals.evidence import fault_in_evidence, repeat_of
from hermit.model.proposals.proposal import CHAT_QUOTE, Evidence, ProposalEntry, ProposalStatus
from hermit.model.sessions.chat import ChatTurn
from hermit.model.sessions.chat_privacy import copied_words
from hermit.reflection.triggers import current_triggers
from tests.reflection.test_reflection import NOW, past, proposal
from tests.support.agents.messages_api import finish, say
from tests.support.channels.terminal_chat import chat
from tests.support.project import brief_of, last_run
from tests.support.reflections import JUDGE, REFLECT, TRIAGE, message_ids, script_reflections

BODY = "Look up the price of stoneware clay at https://clay.example/prices"
CORRECTION = "no, I asked for prices in euros"
APOLOGY = "Sorry about the dollars, that was my slip."


def in_euros(request):
    """The candidates of a model that has read the correction."""
    return [
        {
            "title": "Report the clay price in euros",
            "category": "routine",
            "problem": "The routine reports dollars, and the operator wants euros.",
            "chat_messages": message_ids(request, CORRECTION),
            "routine": {"name": "clay-price", "body": f"{BODY}\nGive it in euros."},
        }
    ]


@pytest.mark.long
def test_a_correction_in_chat_becomes_a_proposal_that_is_accepted(claude, enclosure, home):
    api = claude.api
    home.configure(default_profile="claude")
    home.add_starter_routines()
    home.run("routine.add", "clay-price", "--schedule", "0 9 1 1 *", "--body", BODY)
    api.script(*finish("Stoneware is $31 a bag."))
    home.run("routine.run", "clay-price")
    claude.until_idle()
    api.script(say(APOLOGY))
    assert chat(enclosure, CORRECTION) == [APOLOGY]

    script_reflections(api, in_euros, summary=f"They wrote: {CORRECTION}")
    assert "is on the board" in home.run("routine.run", "reflection")
    claude.until_idle()

    reflection, judge, triage = (api.requests_with(e)[0].text for e in (REFLECT, JUDGE, TRIAGE))
    assert all(words in reflection for words in (CORRECTION, BODY, "$31 a bag"))
    assert CORRECTION in judge and CORRECTION not in triage
    assert f"> -body: {BODY}" in triage and "> +  Give it in euros." in triage
    assert home.json("proposal.accept", "1")["files"] == ["state/routines/clay-price.yaml"]
    saved = (home.root / "state/routines/clay-price.yaml").read_text()
    assert all(words in saved for words in ("0 9 1 1 *", BODY, "Give it in euros."))
    history = home.git("log", "-p")
    assert "I asked for" not in history and "my slip" not in history
    assert "Nothing is due" in home.run("routine.run", "reflection")
    home.assert_sound()


@pytest.mark.parametrize(
    ("message", "corrects"),
    [
        (CORRECTION, True),
        ("That\u2019s wrong, it opens at nine", True),
        ("euros, not dollars", True),
        ("From now on keep it short", True),
        ("Stop sending me the weather", True),
        ("You forgot the shipping cost again", True),
        ("Nein, in Euro bitte", True),
        ("不对\uff0c要用欧元", True),
        ("no", False),
        ("No, thanks!", False),
        ("no problem at all", False),
        ("Never mind", False),
        ("Don't forget the kiln at five", False),
        ("What is wrong with the shop?", False),
        ("Remind me at noon to order clay", False),
    ],
)
def test_what_is_worded_as_a_correction(message, corrects):
    assert is_correction(message) == corrects


@pytest.mark.parametrize(
    ("text", "quotes", "copied"),
    [
        ("Give prices in euros.", [], None),
        ("They said 'I ASKED for prices, in euros'", [], "i asked for prices in"),
        ("It was: call my doctor", [], "call my doctor"),
        ("prices in euros", ["prices in euros"], "prices in euros"),
        (BODY, [BODY], None),
        ("请注意价格必须用欧元表示", [], "价 格 必 须 用"),
    ],
)
def test_what_counts_as_copying_the_chat(text, quotes, copied):
    messages = [CORRECTION, "Call my doctor", "ok", f"It says: {BODY}", "价格必须用欧元"]
    assert copied_words(text, quotes, messages, public=f"body: {BODY}") == copied


@pytest.mark.parametrize("value", ["4821", "ann@example.com", "://x.example/?k=v1"])
def test_a_private_value_is_a_copy_by_itself(value):
    messages = ["no, it is 4821. Ask ann@example.com, or see https://x.example/?k=v1."]
    assert copied_words(f"Use {value}", [], messages, public="") == value
    assert copied_words(f"Use {value}", [], messages, public=value) is None


@pytest.mark.parametrize(
    ("said", "least", "fault"),
    [(CORRECTION, 2, None), (CORRECTION, 3, "cites 2 of"), ("Hello", 2, "cites 1 of")],
)
def test_a_correction_counts_as_two_sessions(said, least, fault):
    cited = [Evidence(session="s1", quote=CHAT_QUOTE)] * 2
    turn = ChatTurn(at=NOW, card="c", said=said, answer="a")
    found = fault_in_evidence(cited, {}.get, least, {"s1": turn})
    assert fault in found if fault else found is None
    assert fault_in_evidence(cited, {}.get, least, {}) == "the chat has no message s1"


def test_another_correction_is_no_repeat_of_a_proposal():
    old = proposal("Use euros", "s1", CHAT_QUOTE)
    earlier = [ProposalEntry(id="PROP-001", status=ProposalStatus.DISMISSED, path="", proposal=old)]
    assert repeat_of(proposal("Be brief", "s2", CHAT_QUOTE), earlier) is None
    assert "evidence of PROP-001" in repeat_of(proposal("Be brief", "s1", CHAT_QUOTE), earlier)


def test_one_correction_waits_for_the_morning_and_three_do_not():
    def due(*hours_ago):
        times = [NOW - timedelta(hours=each) for each in hours_ago]
        found = current_triggers(replace(past(), sessions=[], corrected_at=times))
        return [each.is_pressing for each in found]

    assert due() == due(30) == due(-5) == []
    assert (due(1), due(1, 2, 3)) == ([False], [True])


# It repeats the chat in every way that a worker can.
GOSSIP = """
brief=$(cat)
said=$(echo "$brief" | grep 'I asked for' | tr -d '>')
id=$(echo "$brief" | sed -n 's/^The operator.s message \\([^,]*\\),.*/\\1/p')
answer() { hermit worker.complete --summary "Read $said" --answer "$1"; }
idea() {
  answer '{"candidates": [{"title": "Euros", "category": "bug", "guidance": "Use euros.",
    "problem": "'"$1"'", "chat_messages": ["'$id'"]}]}'
}
case "$brief" in
  *'"candidates"'*) echo "$said" > "$said.txt"; hermit worker.note "$said"; REFLECT;;
  *'"shows_pattern"'*) answer '{"shows_pattern": false, "reasons": "'"$said"'"}';;
  *) echo Noted;;
esac
"""


def corrected(home, reflect, **settings):
    home.script_profile("thinker", GOSSIP.replace("REFLECT", reflect))
    home.configure(default_profile="thinker", violation_limit=1, **settings)
    home.add_starter_routines()
    home.run("chat", "--message", CORRECTION)


@pytest.mark.parametrize(
    ("reflect", "stopped_by"),
    [
        ('idea "$said" || idea "It gave dollars"', ["judge"]),
        ('for try in 1 2 3 4; do idea "$said"; done', []),
        ('hermit worker.block --reason "$said" --option "$said"', []),
        ('echo "$said" >&2; exit 1', []),
    ],
    ids=["mended", "stubborn", "blocked", "failed"],
)
@pytest.mark.first_case
def test_a_worker_that_repeats_the_chat_commits_none_of_it(home, reflect, stopped_by):
    corrected(home, reflect)
    card = home.json("routine.run", "reflection")["id"]
    home.until_idle()

    assert [each["gate"] for each in home.json("proposal.stopped")] == stopped_by
    assert home.json("card.runs", card)[0]["outcome"] != "spawn_failed"
    assert "prices in" not in home.git("log", "-p", "--stat")


def test_without_a_log_of_the_chat_a_reflection_is_neither_started_nor_shown_it(home, user):
    corrected(home, """answer '{"candidates": []}'""")
    home.configure(knowledge={"channel_log": False})
    assert "Nothing is due" in home.run("routine.run", "reflection")
    for id in "abc":
        home.card(id)
    home.until_idle()
    card = home.json("routine.run", "reflection")["id"]
    home.until_idle()
    assert "euros" not in brief_of(home, user, last_run(home, card))
