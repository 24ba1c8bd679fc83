"""Saves how far each Discord chat has been read, since Discord does not track that for a bot."""

import json
import logging
from contextlib import suppress
from pathlib import Path

from hermit.channels.transport import ChatAddress, IncomingMessage
from hermit.system.atomic_writes import replace_synced

_log = logging.getLogger(__name__)


class DiscordState:
    """The read position in each chat and the unhandled button presses, kept in a file.

    A missing or damaged file is treated as a first start.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self.read_up_to: dict[ChatAddress, int] = {}  # the id of each chat's last read message
        self.presses: dict[str, IncomingMessage] = {}  # unhandled; no chat's history has them
        with suppress(OSError, ValueError, TypeError, KeyError):
            self._load()

    def _load(self) -> None:
        kept = json.loads(self._file.read_bytes())
        self.read_up_to = {ChatAddress(*chat): int(last) for chat, last in kept["read_up_to"]}
        for id, user, chat, data in kept["presses"]:
            self.presses[id] = IncomingMessage(
                id=id, user=str(user), chat=ChatAddress(*chat), button=data
            )

    def follow(self, chat: ChatAddress, after: int) -> None:
        """Start tracking a chat from the message id `after`, unless it is tracked already."""
        if chat not in self.read_up_to:
            self.read_up_to[chat] = after
            self.save()

    def save(self) -> None:
        """Write the file. A failure is only logged: a full disk must not cut the operator off."""
        presses = [(each.id, each.user, each.chat, each.button) for each in self.presses.values()]
        kept = {"read_up_to": list(self.read_up_to.items()), "presses": presses}
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            replace_synced(self._file, json.dumps(kept).encode())
        except OSError as error:
            _log.warning("cannot save how far Discord has been read: %s", error)
