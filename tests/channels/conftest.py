import pytest

from tests.channels.phone import Phone
from tests.channels.telegram_api import TelegramApi


@pytest.fixture
def phone(home):
    api = TelegramApi()
    yield Phone(home, "telegram", api)
    home.kill_everything()
    api.close()
