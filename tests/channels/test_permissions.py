"""A request for a permission, from the real Claude Code to a phone and back."""

import pytest

from tests.support.agents.messages_api import bash, finish
from tests.support.channels.discord_api import DiscordApi
from tests.support.channels.phone import Phone
from tests.support.channels.telegram_api import TelegramApi

PORT = 8903


@pytest.mark.parametrize("service", ["telegram", "discord"])
@pytest.mark.first_case
def test_a_button_allows_a_tool_for_the_whole_card(service, claude, enclosure, home, user):
    api = enclosure.apis[PORT] = {"telegram": TelegramApi, "discord": DiscordApi}[service](PORT)
    phone = Phone(home, service, api)
    claude.profile(tools=["Bash(ls *)"])
    claude.api.script(bash("touch a\nrm *.o"), bash(f"touch {user}/other"), *finish())
    home.card("x", assignee="claude")
    claude.start_watcher()

    question = phone.next()
    assert "\ntouch a\nrm *.o\n" in question.text
    assert question.buttons == ["Allow", "Deny", "Allow for this card"]
    phone.press(question, "Allow for this card")
    home.wait_until_in("x", "done")
    assert (user / "other").exists()
