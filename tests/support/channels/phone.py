"""The operator's end of a stand-in chat service: it sends messages, and reads Hermit's."""

from tests.support.rig import wait_for

ME, STRANGER = 42, 666


class Phone:
    def __init__(self, home, service, api, **settings):
        self.home, self.service, self.api = home, service, api
        self._read = 0
        with open(home.root / "state/secrets.env", "a") as file:
            print(f"{service.upper()}_BOT_TOKEN={api.TOKEN}", file=file)
        (home.root / "state/secrets.env").chmod(0o600)
        self.bot = {"allowed_users": [ME], "api_url": api.url}
        home.configure(channels={service: self.bot}, active_hours="always", **settings)

    def wait_until_heard(self):
        wait_for(lambda: getattr(self.api, "is_listened_to", True), "the bot to come online")

    def wait_until_delivered(self):
        wait_for(lambda: not list(self.home.private.glob("outbox/*.json")), "an empty outbox")

    def say(self, text, replies_to=None):
        if replies_to:
            # A person cannot reply before the bot has noted what it sent, but a test can.
            self.wait_until_delivered()
        self.api.say(ME, text, replies_to and replies_to.id)

    def press(self, message, label):
        # The bot may send before it listens, and Discord fails a press that nobody hears.
        self.wait_until_heard()
        self.api.press(ME, message, label)

    def next(self):
        wait_for(lambda: len(self.api.sent) > self._read, "a message")
        self._read += 1
        return self.api.sent[self._read - 1]

    def ask(self, text, replies_to=None):
        self.say(text, replies_to)
        return self.next().text

    def assert_no_more(self):
        """Messages are handled in order, so anything that was due comes before this answer."""
        self.wait_until_delivered()
        assert "These cost nothing" in self.ask("help")
