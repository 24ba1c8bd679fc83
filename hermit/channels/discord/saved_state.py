"""What the Discord line keeps over a restart, since Discord keeps no place for a bot."""

import json
import logging
from contextlib import suppress
from pathlib import Path

from hermit.channels.transport import ChatAddress, IncomingMessage
from hermit.system.atomic_writes import replace_synced

_log = logging.getLogger(__name__)


class DiscordState:
    """A file that is missing or damaged makes a first start."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self.read_up_to: dict[ChatAddress, int] = {}  # a message's id
        self.presses: dict[str, IncomingMessage] = {}  # not yet passed on, and in no history
        with suppress(OSError, ValueError, TypeError, KeyError):
            self._load()

    def _load(self) -> None:
        kept = json.loads(self._file.read_bytes())
        self.read_up_to = {ChatAddress(*chat): int(last) for chat, last in kept["read_up_to"]}
        for id, user, chat, data in kept["presses"]:
            self.presses[id] = IncomingMessage(
                id=id, user=user, chat=ChatAddress(*chat), button=data
            )

    def follow(self, chat: ChatAddress, after: int) -> None:
        if chat not in self.read_up_to:
            self.read_up_to[chat] = after
            self.save()

    def save(self) -> None:
        """A full disk must not cut the operator off, so it is only logged."""
        presses = [(each.id, each.user, each.chat, each.button) for each in self.presses.values()]
        kept = {"read_up_to": list(self.read_up_to.items()), "presses": presses}
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            replace_synced(self._file, json.dumps(kept).encode())
        except OSError as error:
            _log.warning("cannot save how far Discord has been read: %s", error)
