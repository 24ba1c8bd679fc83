"""Whatever Hermit cannot hear, or does not act on, is said."""

import json
from contextlib import suppress

from tests.support.channels.phone import ME
from tests.support.channels.telegram_api import Refusal
from tests.support.rig import wait_for

GROUP = -1001234


def test_an_edit_is_answered_in_its_topic_and_a_second_poller_raises_an_alert(home, phone):
    home.start_watcher()
    in_topic = {"chat": GROUP, "topic": 7}
    id = phone.api.say(ME, "/extend 5", **in_topic)
    phone.api.edit(ME, id, "/extend 5", **in_topic)  # such as for a reaction
    phone.api.edit(ME, id, "/pause", **in_topic)
    extended, refused = phone.next(), phone.next()
    assert "$30.00" in extended.text and "Send it as a new one" in refused.text
    assert {(each.to, each.message["message_thread_id"]) for each in phone.api.sent} == {(GROUP, 7)}
    assert not (home.root / "state/pauses/operator.yaml").exists()

    def is_alerted():
        with suppress(Refusal):  # Hermit's next poll may end this one in turn
            phone.api.answer(f"/bot{phone.api.TOKEN}/getUpdates", {})
        return phone.api.sent[2:]

    wait_for(is_alerted)
    alert = phone.next()
    assert alert.to == ME and "Another program reads" in alert.text and "`pause`" in alert.text


def test_doctor_warns_of_privacy_mode_in_the_group_for_notices(home, phone):
    phone.api.privacy_mode = True
    home.configure(channels={"telegram": phone.bot | {"chat": GROUP}})
    findings = json.loads(home.attempt("doctor", "--quick", "--json").out)["findings"]
    [finding] = (each for each in findings if each["check"] == "channels")
    assert finding["level"] == "warning" and "privacy mode hides mentions" in finding["message"]


def test_a_file_that_the_chat_refuses_is_said_to_be_missing(home, phone):
    home.card("poem", run="echo roses > poem.txt", review=True)
    phone.api.fail_next(1, (413, b"<html>"))
    home.until_idle()
    review = phone.next()
    assert review.text.endswith("(poem.diff could not be attached.)") and review.buttons
