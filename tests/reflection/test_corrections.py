"""A correction in the chat becomes a proposal, and the chat stays out of git."""

import pytest

from tests.support.agents.messages_api import finish, say
from tests.support.channels.terminal_chat import chat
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
